"""Puts the work of every core's four pipes on one clock."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_lang.emulator.execution.events import Copy, Event, Run, Sync, ThreadTask, VectorTask
from ascend_lang.emulator.ir.ctype import round_up
from ascend_lang.emulator.machine import Pipe
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import graph, parameters
from ascend_lang.emulator.timing.graph import Task
from ascend_lang.hardware.chip import VECTOR_CORES
from ascend_lang.hardware.programming_model import BLOCK_BYTES

_LATENCIES = {
    Pipe.MTE2: parameters.LOAD_LATENCY_CYCLES,
    Pipe.MTE3: parameters.STORE_LATENCY_CYCLES,
}
_UB_COPY_BYTES_PER_CYCLE = 256


class Span(NamedTuple):
    """A stretch of work on one pipe, in cycles from the start of its round."""

    pipe: Pipe
    name: str
    location: Location
    tasks: tuple[Task, ...]  # they start together

    @property
    def start(self) -> float:
        return self.tasks[0].start

    @property
    def end(self) -> float:
        return max(task.end for task in self.tasks)


@dataclass
class CoreTimeline:
    """One block on its core."""

    spans: list[Span] = field(default_factory=list)
    flags: list[tuple[Span, Span]] = field(default_factory=list)  # each set, and its wait
    gm_bytes: int = 0
    busy: dict[Pipe, float] = field(default_factory=lambda: dict.fromkeys(Pipe, 0.0))
    cycles: float = 0


class Placement(NamedTuple):
    block: int
    core: int
    start: float  # in cycles from the start of the launch
    timeline: CoreTimeline


def place_blocks(runs: Sequence[Run], cycles_of: Callable[[VectorTask], float]) -> list[Placement]:
    """Blocks beyond the number of cores run in later rounds, each after the whole one before."""
    run_of = {block: index for index, run in enumerate(runs) for block in run.blocks}
    blocks = sorted(run_of)
    launch_us = parameters.LAUNCH_US + parameters.LAUNCH_US_PER_CORE * len(blocks[1:VECTOR_CORES])
    start = launch_us * parameters.CLOCK_MHZ
    rounds: dict[Hashable, dict[int, CoreTimeline]] = {}
    placements = []
    for first in range(0, len(blocks), VECTOR_CORES):
        together = blocks[first : first + VECTOR_CORES]
        cores = Counter(run_of[block] for block in together)
        key = frozenset(cores.items())
        if key not in rounds:
            rounds[key] = _time_round(runs, cores, cycles_of)
        for core, block in enumerate(together):
            placements.append(Placement(block, core, start, rounds[key][run_of[block]]))
        start += max(timeline.cycles for timeline in rounds[key].values())
        start += parameters.ROUND_US * parameters.CLOCK_MHZ
    return placements


def _time_round(
    runs: Sequence[Run], cores: Counter[int], cycles_of: Callable[[VectorTask], float]
) -> dict[int, CoreTimeline]:
    origin = Task()
    meetings: dict[Hashable, Task] = defaultdict(lambda: Task().after([origin]))
    built = {index: _Core(origin, count, meetings, cycles_of) for index, count in cores.items()}
    for index, core in built.items():
        for event in runs[index].events:
            core.add(event)
    graph.schedule(origin)
    return {index: core.finish() for index, core in built.items()}


class _Core:
    """Turns a core's events into tasks."""

    def __init__(
        self,
        origin: Task,
        cores: int,
        meetings: dict[Hashable, Task],
        cycles_of: Callable[[VectorTask], float],
    ) -> None:
        self._cores = cores
        self._meetings = meetings
        self._cycles_of = cycles_of
        self._timeline = CoreTimeline()
        self._steps = 0
        self._free = {pipe: [origin] for pipe in Pipe}  # what a pipe's next task starts after
        self._done = dict.fromkeys(Pipe, origin)  # when all its work so far is complete
        self._raised: dict[Hashable, deque[Span]] = defaultdict(deque)
        self._unlocked: dict[int, Task] = {}
        self._meetings_so_far: Counter[Hashable] = Counter()

    def add(self, event: Event) -> None:
        location = event.call.location if isinstance(event, VectorTask) else event.location
        steps, self._steps = max(event.steps - self._steps, 0), event.steps
        scalar = Task(steps * parameters.SCALAR_CYCLES_PER_STEP)
        self._start(Pipe.S, "scalar code", location, scalar)
        match event:
            case Copy():
                self._copy(event)
            case VectorTask():
                self._start(Pipe.V, event.name, location, Task(self._cycles_of(event)))
            case ThreadTask():
                self._threads(event)
            case Sync():
                self._synchronise(event)

    def finish(self) -> CoreTimeline:
        timeline = self._timeline
        for span in timeline.spans:
            timeline.busy[span.pipe] += span.end - span.start
        timeline.cycles = max(task.end for task in self._done.values())
        return timeline

    def _start(self, pipe: Pipe, name: str, location: Location, *tasks: Task) -> None:
        earlier = dict.fromkeys([*self._free[pipe], *self._free[Pipe.S]])
        self._free[pipe] = [task.after(earlier) for task in tasks]
        latency = _LATENCIES.get(pipe, 0)
        self._done[pipe] = Task(latency).after(tasks) if latency or len(tasks) > 1 else tasks[0]
        if tasks[0].cycles:
            self._timeline.spans.append(Span(pipe, name, location, tasks))

    def _transfer(self, size: int) -> Task:
        self._timeline.gm_bytes += size
        return Task(size=size, cores=self._cores)

    def _copy(self, copy: Copy) -> None:
        size = copy.rows * round_up(copy.row_bytes, BLOCK_BYTES)
        name = f"copy {'into' if copy.pipe is Pipe.MTE2 else 'from'} {copy.buffer.name}"
        move = (
            Task(size / _UB_COPY_BYTES_PER_CYCLE) if copy.pipe is Pipe.V else self._transfer(size)
        )
        self._start(copy.pipe, name, copy.location, Task(parameters.COPY_ISSUE_CYCLES), move)

    def _threads(self, task: ThreadTask) -> None:
        work = task.warp_operations * parameters.SIMT_CYCLES_PER_WARP_OPERATION
        compute = Task(parameters.SIMT_START_CYCLES + work)
        self._start(Pipe.V, task.name, task.location, compute, self._transfer(task.gm_bytes))

    def _drained(self, *pipes: Pipe) -> Task:
        """The moment when these pipes have done all that has been issued to them."""
        earlier = [task for pipe in pipes for task in (*self._free[pipe], self._done[pipe])]
        return Task().after(dict.fromkeys([*earlier, *self._free[Pipe.S]]))

    def _hold(self, pipe: Pipe, until: Task) -> Task:
        gate = Task().after(dict.fromkeys([*self._free[pipe], *self._free[Pipe.S], until]))
        self._free[pipe] = [gate]
        return gate

    def _meeting(self, sync: Sync) -> Task:
        self._meetings_so_far[sync.kind, sync.number] += 1
        return self._meetings[sync.number, self._meetings_so_far[sync.kind, sync.number]]

    def _synchronise(self, sync: Sync) -> None:
        pipe = Pipe.S if sync.pipe is None else sync.pipe
        raised = self._raised[pipe, sync.target, sync.number]
        match sync.kind:
            case "set":
                raised.append(Span(pipe, "set", sync.location, (self._drained(pipe),)))
            case "wait" if raised and sync.target is not None:
                source = raised.popleft()
                gate = self._hold(sync.target, source.tasks[0])
                self._timeline.flags.append(
                    (source, Span(sync.target, "wait", sync.location, (gate,)))
                )
            case "barrier":
                self._hold(pipe, self._drained(*Pipe) if sync.pipe is None else self._drained(pipe))
            case "lock" if sync.number in self._unlocked:
                self._hold(pipe, self._unlocked[sync.number])
            case "unlock":
                self._unlocked[sync.number] = self._drained(pipe)
            case "arrive":
                self._meeting(sync).after([self._drained(pipe)])
            case "gather":
                self._hold(Pipe.S, self._meeting(sync))
