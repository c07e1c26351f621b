"""Puts the work of every core's pipes on one clock."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.execution import events
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import graph, parameters
from ascend_lang.emulator.timing.graph import TimedTask
from ascend_lang.hardware.target import Memory, Pipe, Route, Target

_CyclesOf: TypeAlias = Callable[[events.SimdEvent], float]


class TimeSpan(NamedTuple):
    """A piece of work on one pipe, in cycles from the start of its round."""

    pipe: Pipe
    name: str
    location: Location
    tasks: tuple[TimedTask, ...]  # they start together

    @property
    def start(self) -> float:
        return self.tasks[0].start

    @property
    def end(self) -> float:
        return max(task.end for task in self.tasks)


@dataclass
class CoreTimeline:
    """One block on its core."""

    busy: dict[Pipe, float]  # cycles
    spans: list[TimeSpan] = field(default_factory=list)
    flags: list[tuple[TimeSpan, TimeSpan]] = field(default_factory=list)  # each set, and its wait
    gm_bytes: int = 0
    cycles: float = 0


class Placement(NamedTuple):
    block: int
    core: int
    start: float  # in cycles from the start of the launch
    timeline: CoreTimeline


def place_blocks(
    logs: Sequence[events.EventLog], target: Target, cycles_of: _CyclesOf
) -> list[Placement]:
    """Blocks beyond the number of cores run in later rounds, each after the whole one before."""
    log_of = {block: index for index, log in enumerate(logs) for block in log.blocks}
    blocks, width = sorted(log_of), target.vector_cores
    launch_us = parameters.LAUNCH_US + parameters.LAUNCH_US_PER_CORE * len(blocks[1:width])
    start = launch_us * target.clock_mhz
    rounds: dict[Hashable, dict[int, CoreTimeline]] = {}  # equal rounds are timed once
    placements = []
    for first in range(0, len(blocks), width):
        together = blocks[first : first + width]
        cores = Counter(log_of[block] for block in together)
        key = frozenset(cores.items())
        if key not in rounds:
            rounds[key] = _time_round(logs, cores, target, cycles_of)
        for core, block in enumerate(together):
            placements.append(Placement(block, core, start, rounds[key][log_of[block]]))
        start += max(timeline.cycles for timeline in rounds[key].values())
        start += parameters.ROUND_US * target.clock_mhz
    return placements


def _time_round(
    logs: Sequence[events.EventLog], cores: Counter[int], target: Target, cycles_of: _CyclesOf
) -> dict[int, CoreTimeline]:
    """A timeline for each log, by its index. `cores` says how many cores follow each log."""
    origin = TimedTask()
    barriers: dict[Hashable, TimedTask] = defaultdict(lambda: TimedTask().after([origin]))
    builders = {}
    for index, count in cores.items():
        builders[index] = _TimelineBuilder(target, origin, count, barriers, cycles_of)
        for event in logs[index].events:
            builders[index].add(event)
    graph.schedule(origin, target)
    return {index: builder.finish() for index, builder in builders.items()}


@dataclass
class _TimelineBuilder:
    """Turns the events of some cores that all do the same into tasks."""

    _target: Target
    _origin: TimedTask
    _cores: int
    _barriers: dict[Hashable, TimedTask]  # each use of a barrier over all cores; builders share it
    _cycles_of: _CyclesOf

    def __post_init__(self) -> None:
        pipes, origin = self._target.pipes, self._origin
        self._timeline = CoreTimeline(dict.fromkeys(pipes, 0.0))
        self._steps = 0
        self._free = {pipe: [origin] for pipe in pipes}  # what a pipe's next task starts after
        self._done = dict.fromkeys(pipes, origin)  # when all its work so far is complete
        self._raised: dict[Hashable, deque[TimeSpan]] = defaultdict(deque)
        self._unlocked: dict[int, TimedTask] = {}
        self._released: dict[int, TimedTask] = {}  # by the id of a queue's buffer
        self._barrier_uses: Counter[Hashable] = Counter()

    def add(self, event: events.Event) -> None:
        location = event.location
        steps, self._steps = max(event.steps - self._steps, 0), event.steps
        scalar = TimedTask(steps * parameters.SCALAR_CYCLES_PER_STEP)
        self._start(Pipe.S, "scalar code", location, scalar)
        match event:
            case events.CopyEvent():
                self._copy(event)
            case events.SimdEvent():
                self._start(Pipe.V, event.name, location, TimedTask(self._cycles_of(event)))
            case events.SimtEvent():
                self._threads(event)
            case events.SyncEvent():
                self._synchronise(event)

    def finish(self) -> CoreTimeline:
        timeline = self._timeline
        for span in timeline.spans:
            timeline.busy[span.pipe] += span.end - span.start
        timeline.cycles = max(task.end for task in self._done.values())
        return timeline

    def _start(
        self, pipe: Pipe, name: str, location: Location, *tasks: TimedTask, latency: int = 0
    ) -> None:
        """The pipe is busy until all the tasks end, and their work is complete `latency` later."""
        earlier = dict.fromkeys([*self._free[pipe], *self._free[Pipe.S]])
        self._free[pipe] = [task.after(earlier) for task in tasks]
        is_simple = not latency and len(tasks) == 1
        self._done[pipe] = tasks[0] if is_simple else TimedTask(latency).after(tasks)
        if tasks[0].cycles:
            self._timeline.spans.append(TimeSpan(pipe, name, location, tasks))

    def _transfer(self, size: int, route: Route) -> TimedTask:
        """Moving bytes along a route. To or from GM, it shares that bandwidth with all cores."""
        if not graph.uses_gm(route):
            return TimedTask(size / route.bytes_per_cycle)
        self._timeline.gm_bytes += size
        return TimedTask(size=size, cores=self._cores, most_per_cycle=route.bytes_per_cycle)

    def _copy(self, copy: events.CopyEvent) -> None:
        route, buffer = copy.route, copy.buffer
        size = copy.rows * self._target.memories[buffer.memory].aligned(copy.row_bytes)
        name = f"copy {'into' if buffer.memory is route.destination else 'from'} {buffer.name}"
        tasks = TimedTask(route.issue_cycles), self._transfer(size, route)
        if copy.gm_bytes is not None:  # short rows keep the pipe busy, but GM sees each byte once
            busy = TimedTask(max(route.issue_cycles, size / route.bytes_per_cycle))
            tasks = busy, self._transfer(copy.gm_bytes, route)
        self._start(route.pipe, name, copy.location, *tasks, latency=route.latency_cycles)

    def _threads(self, event: events.SimtEvent) -> None:
        """Threads are taken to reach GM as fast as a copy into the UB does."""
        route = self._target.route(Memory.GM, Memory.UB)
        assert route is not None
        work = event.warp_operations * parameters.SIMT_CYCLES_PER_WARP_OPERATION
        task = TimedTask(parameters.SIMT_START_CYCLES + work)
        self._start(Pipe.V, event.name, event.location, task, self._transfer(event.gm_bytes, route))

    def _drained(self, *pipes: Pipe) -> TimedTask:
        """The moment when these pipes have done all that has been issued to them."""
        earlier = [task for pipe in pipes for task in (*self._free[pipe], self._done[pipe])]
        return TimedTask().after(dict.fromkeys([*earlier, *self._free[Pipe.S]]))

    def _hold(self, pipe: Pipe, until: TimedTask) -> TimedTask:
        """Keep the pipe's later work waiting. Returns the moment when it may go on."""
        gate = TimedTask().after(dict.fromkeys([*self._free[pipe], *self._free[Pipe.S], until]))
        self._free[pipe] = [gate]
        return gate

    def _barrier(self, sync: events.SyncEvent) -> TimedTask:
        self._barrier_uses[sync.kind, sync.number] += 1
        return self._barriers[sync.number, self._barrier_uses[sync.kind, sync.number]]

    def _synchronise(self, sync: events.SyncEvent) -> None:
        pipe = Pipe.S if sync.pipe is None else sync.pipe
        raised = self._raised[pipe, sync.target, sync.number]
        match sync.kind:
            case "set":
                raised.append(TimeSpan(pipe, "set", sync.location, (self._drained(pipe),)))
            case "wait" if raised and sync.target is not None:
                source = raised.popleft()
                gate = self._hold(sync.target, source.tasks[0])
                wait = TimeSpan(sync.target, "wait", sync.location, (gate,))
                self._timeline.flags.append((source, wait))
            case "barrier":
                pipes = self._target.pipes if sync.pipe is None else (pipe,)
                self._hold(pipe, self._drained(*pipes))
            case "lock" if sync.number in self._unlocked:
                self._hold(pipe, self._unlocked[sync.number])
            case "unlock":
                self._unlocked[sync.number] = self._drained(pipe)
            case "acquire" if sync.number in self._released:
                self._hold(pipe, self._released[sync.number])
            case "release":
                earlier = self._released.get(sync.number, self._origin)
                self._released[sync.number] = TimedTask().after([earlier, self._drained(pipe)])
            case "cross-core set":
                self._barrier(sync).after([self._drained(pipe)])
            case "cross-core wait":
                self._hold(pipe, self._barrier(sync))
