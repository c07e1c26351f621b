"""What a launch executed, and how long it is estimated to take."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ascend_lang.emulator.execution.events import Copy, Run, VectorTask
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Buffer, Pipe, Pointer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing.chrome_trace import chrome_trace
from ascend_lang.emulator.timing.parameters import CLOCK_MHZ, GM_BYTES_PER_CYCLE, Fitted
from ascend_lang.emulator.timing.report import format_report
from ascend_lang.emulator.timing.stream import stream_of
from ascend_lang.emulator.timing.timeline import Placement, place_blocks
from ascend_lang.emulator.timing.vector import (
    LoopTiming,
    VectorTiming,
    is_hardware_loop,
    time_stream,
)

DATA_VERSION = 1

_BOUNDS = {
    Pipe.S: "scalar code",
    Pipe.V: "the vector pipe",
    Pipe.MTE2: "copies into UB",
    Pipe.MTE3: "copies out of UB",
}
_SATURATED = 0.7  # of the time after the launch, for a pipe or for GM to count as the limit


class Profile:
    """Counts are exact. Cycles and times are estimates, worked out when first asked for."""

    def __init__(
        self,
        name: str,
        instructions: Counter[str],
        runs: Sequence[Run],
        barriers: int = 0,
        fallbacks: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.instructions = instructions  # executed `Reg::` instructions, over all cores
        self.barriers = barriers  # `asc_syncthreads` calls, over all cores
        self.fallbacks = tuple(fallbacks)  # each reason why the fast mode took a slower way
        self._runs = runs
        self._fitted = Fitted()
        self._timings: dict[Hashable, VectorTiming] = {}

    @property
    def vector_cycles(self) -> int:
        """The cycles for which the busiest core's vector pipe works."""
        return round(self._busiest[Pipe.V])

    @property
    def time_us(self) -> float:
        """The whole launch, in microseconds."""
        return max((x.start + x.timeline.cycles for x in self._placements), default=0) / CLOCK_MHZ

    def report(self) -> str:
        """Time per pipe, what bounds the kernel, each loop's instructions, and a map of UB."""
        return format_report(self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """All that the report says, as data that `json.dumps` takes."""
        pipes = {
            pipe.name: {"cycles": round(cycles), "us": cycles / CLOCK_MHZ}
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
            "gm_us": self._gm_bytes / GM_BYTES_PER_CYCLE / CLOCK_MHZ,
            "pipes": pipes,
            "instructions": dict(self.instructions.most_common()),
            "barriers": self.barriers,
            "functions": self._functions(),
            "ub": [{"name": x.name, "start": x.start, "bytes": x.size} for x in self._buffers()],
        }

    def trace(self) -> dict[str, Any]:
        """Each core's timeline, in the Chrome trace format."""
        return chrome_trace(self.name, self._placements)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the trace to a file that Perfetto opens."""
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<Profile of {self.name}: {self.instructions.total():,} vector instructions>"

    def _timing(self, task: VectorTask) -> VectorTiming:
        key = _kind_of(task)
        if key not in self._timings:
            self._timings[key] = time_stream(stream_of(task), self._fitted)
        return self._timings[key]

    @cached_property
    def _placements(self) -> list[Placement]:
        return place_blocks(self._runs, lambda task: self._timing(task).cycles)

    @cached_property
    def _busiest(self) -> dict[Pipe, float]:
        totals: dict[int, dict[Pipe, float]] = {}
        for placement in self._placements:
            busy = totals.setdefault(placement.core, dict.fromkeys(Pipe, 0.0))
            for pipe, cycles in placement.timeline.busy.items():
                busy[pipe] += cycles
        return {pipe: max((busy[pipe] for busy in totals.values()), default=0) for pipe in Pipe}

    @cached_property
    def _gm_bytes(self) -> int:
        return sum(placement.timeline.gm_bytes for placement in self._placements)

    def _bound(self) -> str:
        launch = self._placements[0].start if self._placements else 0
        working = self.time_us * CLOCK_MHZ - launch
        if working <= launch:
            return "the launch"
        pipe = max(Pipe, key=self._busiest.__getitem__)
        gm_cycles = self._gm_bytes / GM_BYTES_PER_CYCLE
        if gm_cycles >= max(_SATURATED * working, self._busiest[Pipe.V]):
            return "GM bandwidth"
        if self._busiest[pipe] >= _SATURATED * working:
            return _BOUNDS[pipe]
        return "pipes waiting for each other"

    def _functions(self) -> list[dict[str, Any]]:
        calls: Counter[Hashable] = Counter()
        examples: dict[Hashable, VectorTask] = {}
        for run in self._runs:
            for task in run.events:
                if isinstance(task, VectorTask):
                    calls[_kind_of(task)] += len(run.blocks)
                    examples.setdefault(_kind_of(task), task)
        return [_function(task, calls[key], self._timing(task)) for key, task in examples.items()]

    def _buffers(self) -> list[Buffer]:
        found = set()
        for run in self._runs:
            for event in run.events:
                if isinstance(event, Copy):
                    found.add(event.buffer)
                elif isinstance(event, VectorTask):
                    found.update(x.buffer for x in event.call.arguments if isinstance(x, Pointer))
        return sorted((x for x in found if x.memory is None), key=lambda x: (x.start, x.name))


def refitted(profile: Profile, fitted: Fitted) -> Profile:
    """The same launch under other parameters, for fitting them."""
    result = Profile(profile.name, profile.instructions, profile._runs)
    result._fitted = fitted
    return result


def _kind_of(task: VectorTask) -> Hashable:
    return task.call.location, task.call.function, task.size


def _place(location: Location | None) -> dict[str, Any]:
    return {"line": location and location.line, "python": location and location.origin}


def _function(task: VectorTask, calls: int, timing: VectorTiming) -> dict[str, Any]:
    return {
        "name": task.name,
        **_place(task.call.location),
        "calls": calls,
        "cycles": round(timing.cycles),
        "bound": timing.bound,
        "loops": [
            _loop(loop, totals) for loop, totals in timing.loops.items() if totals.instructions
        ],
    }


def _loop(loop: tree.Loop | None, totals: LoopTiming) -> dict[str, Any]:
    return {
        **_place(loop.location if loop else None),
        "hardware": loop is not None and is_hardware_loop(loop),
        "trips": totals.trips,
        "cycles": round(totals.cycles),
        "instructions": dict(totals.instructions.most_common()),
    }
