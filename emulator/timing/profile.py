"""What a launch executed, and how long it is estimated to take."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ascend_lang.emulator.execution.events import (
    CopyEvent,
    CubeEvent,
    EventLog,
    Product,
    SimdEvent,
    SimtEvent,
    ThreadWork,
)
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.garbage import collector_paused
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import caches, cube, threads, vector
from ascend_lang.emulator.timing.chrome_trace import chrome_trace
from ascend_lang.emulator.timing.kinds import by_kind
from ascend_lang.emulator.timing.parameters import Fitted
from ascend_lang.emulator.timing.report import format_html, format_report
from ascend_lang.emulator.timing.stream import stream_of
from ascend_lang.emulator.timing.timeline import Machine, Placement, blocks_per_round, place_blocks
from ascend_lang.emulator.timing.unmeasured import SCALAR_ARITHMETIC, unmeasured_in
from ascend_lang.emulator.timing.vector import LoopTiming, VectorTiming
from ascend_lang.hardware.target import Memory, Pipe, Route, Target

DATA_VERSION = 1

_UNITS = {Pipe.S: "scalar code", Pipe.V: "the vector pipe", Pipe.M: "the cube unit"}
_SATURATED = 0.7  # of the time after the launch, for a pipe or for GM to count as the limit


@dataclass(eq=False)
class Profile:
    """Counts are exact. Cycles and times are estimates, worked out when first asked for."""

    name: str
    target: Target
    instructions: Counter[str]  # executed `Reg::` instructions, over all cores
    barriers: int  # `asc_syncthreads` calls, over all cores
    fallbacks: tuple[str, ...]  # each reason why the fast mode took a slower way
    _logs: Sequence[EventLog]
    _shape: tree.BlockShape = tree.VECTOR_ONLY
    is_sampled: bool = False  # an estimate has scaled all up from some of the blocks or trips
    _fitted: Fitted = field(default_factory=Fitted)
    _timings: dict[Hashable, VectorTiming] = field(default_factory=dict)

    @property
    def unmeasured(self) -> tuple[str, ...]:
        """What the launch does that has no published measurement, so that its time is a guess."""
        timings = (self._timing(event) for event, _ in self._calls)
        found = unmeasured_in(self._logs, timings, self.target)
        return found + (SCALAR_ARITHMETIC,) * (self._bound() == _UNITS[Pipe.S])

    @property
    def vector_cycles(self) -> int:
        """The cycles for which the busiest core's vector pipe works."""
        return round(self._busiest[Pipe.V])

    @property
    def cube_cycles(self) -> int:
        """The cycles for which the busiest cube core multiplies."""
        return round(self._busiest_cube[Pipe.M])

    @property
    def time_us(self) -> float:
        """The whole launch, in microseconds."""
        cycles = max((x.start + x.timeline.cycles for x in self._placements), default=0)
        return cycles / self.target.clock_mhz

    def report(self) -> str:
        """Time per pipe, what bounds the kernel, each loop's instructions, and a map of UB."""
        return format_report(self.to_dict(), self.target)

    def to_dict(self) -> dict[str, Any]:
        """All that the report says, as data that `json.dumps` takes."""
        return {
            "version": DATA_VERSION,
            "kernel": self.name,
            "blocks": len(self._placements) // self._shape.size,
            "cores": len({x.core for x in self._placements}),
            "devices": max(len(self._l2s), 1),
            "time_us": self.time_us,
            "vector_cycles": self.vector_cycles,
            "bound": self._bound(),
            "gm_bytes": self._gm_bytes,
            "gm_us": self._gm_cycles / self.target.clock_mhz,
            "l2_hit_rate": self._hit_rate,
            "unmeasured": list(self.unmeasured),
            "pipes": self._pipes(self._busiest),
            "instructions": dict(self.instructions.most_common()),
            "barriers": self.barriers,
            "functions": [_function(x, n, self._timing(x), self.target) for x, n in self._calls],
            "thread_functions": self._thread_functions(),
            "ub": self._buffers(Memory.UB),
            **({"is_sampled": True} if self.is_sampled else {}),
            **({"cube": self._cube()} if self._shape.cube else {}),
        }

    def trace(self) -> dict[str, Any]:
        """Each core's timeline, in the Chrome trace format."""
        return chrome_trace(self.name, self._machine, self._placements)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the trace to a file that Perfetto opens."""
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def __str__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return format_html(self.to_dict(), self.target)

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {self.instructions.total():,} vector instructions>"

    def _timing(self, event: SimdEvent) -> VectorTiming:
        key = _kind_of(event)
        if key not in self._timings:
            stream = stream_of(event, self.target)
            self._timings[key] = vector.time_stream(stream, self.target, self._fitted)
        return self._timings[key]

    @cached_property
    def _l2s(self) -> dict[int, caches.L2Use]:
        """Of each device."""
        by_device = defaultdict(list)
        for log in self._logs:
            by_device[log.device].append(log)
        width = blocks_per_round(self.target, self._shape)
        return {n: caches.l2_use(logs, self.target, width) for n, logs in by_device.items()}

    @property
    def _hit_rate(self) -> float:
        return sum(x.hit_rate for x in self._l2s.values()) / max(len(self._l2s), 1)

    @cached_property
    def _machine(self) -> Machine:
        target = self.target
        return Machine(
            target,
            self._shape,
            self._fitted,
            {device: l2.bytes_per_cycle for device, l2 in self._l2s.items()},
            caches.scalar_miss_rates(self._logs, target),
            threads.busiest_line_share(self._logs),
            lambda event: self._timing(event).cycles,
        )

    @cached_property
    def _placements(self) -> list[Placement]:
        with collector_paused():
            return place_blocks(by_kind(self._logs), self._machine)

    @cached_property
    def _busiest(self) -> dict[Pipe, float]:
        return self._most_work(self.target.pipes, is_cube=False)

    @cached_property
    def _busiest_cube(self) -> dict[Pipe, float]:
        return self._most_work(self.target.cube_pipes, is_cube=True)

    def _most_work(self, pipes: Sequence[Pipe], is_cube: bool) -> dict[Pipe, float]:
        """For each pipe, its cycles of work on the core of this kind that has most."""
        by_core: dict[Pipe, dict[int, float]] = {pipe: defaultdict(float) for pipe in pipes}
        for placement in self._placements:
            if self._machine.is_cube(placement.core) == is_cube:
                for pipe, cycles in placement.timeline.busy.items():
                    by_core[pipe][placement.core] += cycles
        return {pipe: max(cycles.values(), default=0) for pipe, cycles in by_core.items()}

    def _pipes(self, busy: dict[Pipe, float]) -> dict[str, Any]:
        clock = self.target.clock_mhz
        return {x.name: {"cycles": round(time), "us": time / clock} for x, time in busy.items()}

    def _cube(self) -> dict[str, Any]:
        products: dict[tuple[Location, Product], float] = defaultdict(float)
        for log in self._logs:
            for event, weight in log.weighted(CubeEvent):
                if isinstance(event.work, Product):
                    products[event.location, event.work] += weight * len(log.blocks)
        needed = sum(cube.cycles_at_peak(each) * count for (_, each), count in products.items())
        available = self.time_us * self.target.clock_mhz * self.target.cube_cores
        memories = (memory for memory, spec in self.target.memories.items() if spec.is_cube)
        return {
            "vector_cores_per_block": self._shape.vector,
            "share_of_peak": needed / available if needed else 0,
            "l2_hit_rate": self._hit_rate,
            "pipes": self._pipes(self._busiest_cube),
            "products": [_product(*key, round(count)) for key, count in products.items()],
            "memories": {x.name: found for x in memories if (found := self._buffers(x))},
        }

    @cached_property
    def _gm_bytes(self) -> int:
        return round(sum(placement.timeline.gm_bytes for placement in self._placements))

    @property
    def _gm_cycles(self) -> float:
        return self._gm_bytes / (sum(self._machine.bandwidths.values()) or 1)

    def _bound(self) -> str:
        """What limits the launch, in words."""
        launch = self._placements[0].start if self._placements else 0
        working = self.time_us * self.target.clock_mhz - launch
        if working <= launch:
            return "the launch"
        if self._gm_cycles >= max(_SATURATED * working, self._busiest[Pipe.V], self.cube_cycles):
            return "GM bandwidth"
        kinds = (self._busiest, False), (self._busiest_cube, True)
        busy = {(pipe, on_cube): own[pipe] for own, on_cube in kinds for pipe in own}
        pipe, on_cube = busiest = max(busy, key=busy.__getitem__)
        if busy[busiest] >= _SATURATED * working:
            return _UNITS.get(pipe) or _copies_on(self.target.routes_on(pipe, on_cube))
        if launch + max(x.timeline.start_up for x in self._placements) > (launch + working) / 2:
            return "start-up"
        return f"{'devices and pipes' if len(self._l2s) > 1 else 'pipes'} waiting for each other"

    @cached_property
    def _calls(self) -> list[tuple[SimdEvent, int]]:
        """A call of each kind, and how many there are."""
        calls: dict[Hashable, float] = defaultdict(float)
        examples: dict[Hashable, SimdEvent] = {}
        for log in self._logs:
            for event, weight in log.weighted(SimdEvent):
                calls[_kind_of(event)] += weight * len(log.blocks)
                examples.setdefault(_kind_of(event), event)
        return [(event, round(calls[key])) for key, event in examples.items()]

    def _thread_functions(self) -> list[dict[str, Any]]:
        calls: dict[tuple[str, Location], dict[ThreadWork, float]] = {}
        for log in self._logs:
            for event, weight in log.weighted(SimtEvent):
                works = calls.setdefault((event.name, event.location), defaultdict(float))
                for work, blocks in Counter(event.work[x] for x in log.blocks).items():
                    works[work] += weight * blocks
        return [_thread_function(*key, works, self._machine) for key, works in calls.items()]

    def _buffers(self, memory: Memory) -> list[dict[str, Any]]:
        events = [event for log in self._logs for event in log.events]
        found = {event.buffer for event in events if isinstance(event, CopyEvent)}
        tasks = (event for event in events if isinstance(event, CubeEvent))
        found.update(each.buffer for task in tasks for each in task.traffic)
        found.update(*(event.buffers for event in events if isinstance(event, SimtEvent)))
        calls = (event.call for event in events if isinstance(event, SimdEvent))
        for call in calls:
            found.update(x.buffer for x in call.arguments if isinstance(x, BufferPointer))
        own = sorted((x for x in found if x.memory is memory), key=lambda x: (x.start, x.name))
        return [{"name": x.name, "start": x.start, "bytes": x.size} for x in own]


def profile_of(name: str, target: Target, launch: LaunchState, fallbacks: Iterable[str]) -> Profile:
    logs = [log._replace(device=device.index) for device in launch.devices for log in device.logs]
    counts = launch.instructions, launch.thread_barriers
    return Profile(name, target, *counts, tuple(fallbacks), logs, launch.shape, launch.is_sampled)


def refitted(profile: Profile, fitted: Fitted) -> Profile:
    """The same launch under other parameters, for fitting them."""
    return replace(profile, _fitted=fitted, _timings={})


def _copies_on(routes: Sequence[Route]) -> str:
    """What a pipe does, as seen from the core's own memories: "copies into UB"."""
    ways = [
        f"out of {x.source}" if x.destination is Memory.GM else f"into {x.destination}"
        for x in routes
    ]
    return f"copies {' and '.join(ways)}"


def _kind_of(event: SimdEvent) -> Hashable:
    """Calls of one kind are taken to last equally long."""
    return event.location, event.call.function, event.size


def _place(location: Location | None) -> dict[str, Any]:
    return {"line": location and location.line, "python": location and location.origin}


def _product(location: Location, product: Product, calls: int) -> dict[str, Any]:
    sizes = {"m": product.m, "k": product.k, "n": product.n, "dtype": product.element.name}
    return {**_place(location), **sizes, "calls": calls, "cycles": cube.product_cycles(product)}


def _function(event: SimdEvent, calls: int, timing: VectorTiming, target: Target) -> dict[str, Any]:
    return {
        "name": event.name,
        **_place(event.location),
        "calls": calls,
        "cycles": round(timing.cycles),
        "bound": timing.bound,
        "loops": [
            _loop(loop, totals, target)
            for loop, totals in timing.loops.items()
            if totals.instructions
        ],
    }


def _thread_function(
    name: str, location: Location, works: dict[ThreadWork, float], machine: Machine
) -> dict[str, Any]:
    """The mean over its calls, without their waits for other cores' use of GM."""
    fitted, total = machine.fitted, sum(works.values())
    causes: dict[str, float] = defaultdict(float)
    for work, calls in works.items():
        own = threads.cycles_on_core(work, fitted) | threads.cycles_in_gm(work, fitted)
        own["atomics on GM"] = threads.atomic_cycles(work, fitted)[0] * machine.busiest_line
        for cause, cycles in own.items():
            causes[cause] += cycles * calls / total
    return {
        "name": name,
        **_place(location),
        "calls": round(total),
        "cycles": round(sum(causes.values())),
        "bound": max(causes, key=causes.__getitem__),
        "causes": {cause: round(cycles) for cause, cycles in causes.items() if cycles},
    }


def _loop(loop: tree.Loop | None, totals: LoopTiming, target: Target) -> dict[str, Any]:
    return {
        **_place(loop.location if loop else None),
        "hardware": loop is not None and vector.is_hardware_loop(loop, target),
        "trips": totals.trips,
        "cycles": round(totals.cycles),
        "instructions": dict(totals.instructions.most_common()),
    }
