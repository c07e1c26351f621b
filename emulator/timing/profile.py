"""What a launch executed, and how long it is estimated to take."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ascend_lang.emulator.execution.events import CopyEvent, EventLog, SimdEvent
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Buffer, BufferPointer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import vector
from ascend_lang.emulator.timing.chrome_trace import chrome_trace
from ascend_lang.emulator.timing.graph import gm_bytes_per_cycle
from ascend_lang.emulator.timing.parameters import Fitted
from ascend_lang.emulator.timing.report import format_report
from ascend_lang.emulator.timing.stream import stream_of
from ascend_lang.emulator.timing.timeline import Placement, place_blocks
from ascend_lang.emulator.timing.vector import LoopTiming, VectorTiming
from ascend_lang.hardware.target import Memory, Pipe, Target

DATA_VERSION = 1

_UNITS = {Pipe.S: "scalar code", Pipe.V: "the vector pipe"}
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
    _fitted: Fitted = field(default_factory=Fitted)
    _timings: dict[Hashable, VectorTiming] = field(default_factory=dict)

    @property
    def vector_cycles(self) -> int:
        """The cycles for which the busiest core's vector pipe works."""
        return round(self._busiest[Pipe.V])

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
        pipes = {
            pipe.name: {"cycles": round(cycles), "us": cycles / self.target.clock_mhz}
            for pipe, cycles in self._busiest.items()
        }
        return {
            "version": DATA_VERSION,
            "kernel": self.name,
            "blocks": len(self._placements),
            "cores": len({x.core for x in self._placements}),
            "time_us": self.time_us,
            "vector_cycles": self.vector_cycles,
            "bound": self._bound(),
            "gm_bytes": self._gm_bytes,
            "gm_us": self._gm_cycles / self.target.clock_mhz,
            "pipes": pipes,
            "instructions": dict(self.instructions.most_common()),
            "barriers": self.barriers,
            "functions": self._functions(),
            "ub": [{"name": x.name, "start": x.start, "bytes": x.size} for x in self._buffers()],
        }

    def trace(self) -> dict[str, Any]:
        """Each core's timeline, in the Chrome trace format."""
        return chrome_trace(self.name, self.target, self._placements)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the trace to a file that Perfetto opens."""
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {self.instructions.total():,} vector instructions>"

    def _timing(self, event: SimdEvent) -> VectorTiming:
        key = _kind_of(event)
        if key not in self._timings:
            stream = stream_of(event, self.target)
            self._timings[key] = vector.time_stream(stream, self.target, self._fitted)
        return self._timings[key]

    @cached_property
    def _placements(self) -> list[Placement]:
        return place_blocks(self._logs, self.target, lambda event: self._timing(event).cycles)

    @cached_property
    def _busiest(self) -> dict[Pipe, float]:
        """For each pipe, its cycles of work on the core that has most."""
        by_core: dict[Pipe, dict[int, float]] = {x: defaultdict(float) for x in self.target.pipes}
        for placement in self._placements:
            for pipe, cycles in placement.timeline.busy.items():
                by_core[pipe][placement.core] += cycles
        return {pipe: max(cycles.values(), default=0) for pipe, cycles in by_core.items()}

    @cached_property
    def _gm_bytes(self) -> int:
        return sum(placement.timeline.gm_bytes for placement in self._placements)

    @property
    def _gm_cycles(self) -> float:
        return self._gm_bytes / gm_bytes_per_cycle(self.target)

    def _bound(self) -> str:
        """What limits the launch, in words."""
        launch = self._placements[0].start if self._placements else 0
        working = self.time_us * self.target.clock_mhz - launch
        if working <= launch:
            return "the launch"
        pipe = max(self._busiest, key=self._busiest.__getitem__)
        if self._gm_cycles >= max(_SATURATED * working, self._busiest[Pipe.V]):
            return "GM bandwidth"
        if self._busiest[pipe] >= _SATURATED * working:
            return _UNITS.get(pipe) or _copies_on(pipe, self.target)
        return "pipes waiting for each other"

    def _functions(self) -> list[dict[str, Any]]:
        calls: Counter[Hashable] = Counter()
        examples: dict[Hashable, SimdEvent] = {}
        for log in self._logs:
            for event in log.events:
                if isinstance(event, SimdEvent):
                    calls[_kind_of(event)] += len(log.blocks)
                    examples.setdefault(_kind_of(event), event)
        return [
            _function(event, calls[key], self._timing(event), self.target)
            for key, event in examples.items()
        ]

    def _buffers(self) -> list[Buffer]:
        events = [event for log in self._logs for event in log.events]
        found = {event.buffer for event in events if isinstance(event, CopyEvent)}
        calls = (event.call for event in events if isinstance(event, SimdEvent))
        for call in calls:
            found.update(x.buffer for x in call.arguments if isinstance(x, BufferPointer))
        return sorted((x for x in found if x.memory is Memory.UB), key=lambda x: (x.start, x.name))


def refitted(profile: Profile, fitted: Fitted) -> Profile:
    """The same launch under other parameters, for fitting them."""
    return replace(profile, _fitted=fitted, _timings={})


def _copies_on(pipe: Pipe, target: Target) -> str:
    """What a pipe does, as seen from the core's own memories: "copies into UB"."""
    ways = [
        f"out of {x.source}" if x.destination is Memory.GM else f"into {x.destination}"
        for x in target.routes_on(pipe)
    ]
    return f"copies {' and '.join(ways)}"


def _kind_of(event: SimdEvent) -> Hashable:
    """Calls of one kind are taken to last equally long."""
    return event.location, event.call.function, event.size


def _place(location: Location | None) -> dict[str, Any]:
    return {"line": location and location.line, "python": location and location.origin}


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


def _loop(loop: tree.Loop | None, totals: LoopTiming, target: Target) -> dict[str, Any]:
    return {
        **_place(loop.location if loop else None),
        "hardware": loop is not None and vector.is_hardware_loop(loop, target),
        "trips": totals.trips,
        "cycles": round(totals.cycles),
        "instructions": dict(totals.instructions.most_common()),
    }
