"""Puts the work of every core's pipes on one clock."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.execution import events
from ascend_lang.emulator.ir.tree import BlockShape
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import cube, graph, parameters
from ascend_lang.emulator.timing.graph import TimedTask
from ascend_lang.hardware.target import Memory, Pipe, Route, Target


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
    core: int  # a cube core and its vector cores have neighbouring numbers
    start: float  # in cycles from the start of the launch
    timeline: CoreTimeline


class Machine(NamedTuple):
    """What a launch's times depend on, besides its events."""

    target: Target
    shape: BlockShape
    bandwidth: float  # of GM, in bytes a cycle
    cycles_of: Callable[[events.SimdEvent], float]

    def is_cube(self, core: int) -> bool:
        return core % self.shape.size < self.shape.cube

    def pipes(self, core: int) -> tuple[Pipe, ...]:
        return self.target.cube_pipes if self.is_cube(core) else self.target.pipes


_Logs: TypeAlias = tuple[int, ...]  # the indices of those of a block's cores


def place_blocks(logs: Sequence[events.EventLog], machine: Machine) -> list[Placement]:
    """Blocks beyond the number of cores run in later rounds, each after the whole one before."""
    target, shape = machine.target, machine.shape
    logs_of: dict[int, _Logs] = defaultdict(tuple)
    for index, log in enumerate(logs):
        for block in log.blocks:
            logs_of[block] += (index,)
    blocks, width = sorted(logs_of), target.cube_cores if shape.cube else target.vector_cores
    launch_us = parameters.LAUNCH_US + parameters.LAUNCH_US_PER_CORE * len(blocks[1:width])
    start = launch_us * target.clock_mhz
    rounds: dict[Hashable, dict[int, CoreTimeline]] = {}  # equal rounds are timed once
    placements = []
    for first in range(0, len(blocks), width):
        together = blocks[first : first + width]
        counts = Counter(logs_of[block] for block in together)
        key = frozenset(counts.items())
        if key not in rounds:
            rounds[key] = _time_round(logs, counts, machine)
        for position, block in enumerate(together):
            for index in logs_of[block]:
                core = position * shape.size + logs[index].slot
                placements.append(Placement(block, core, start, rounds[key][index]))
        start += max(timeline.cycles for timeline in rounds[key].values())
        start += parameters.ROUND_US * target.clock_mhz
    return placements


def _time_round(
    logs: Sequence[events.EventLog], counts: Counter[_Logs], machine: Machine
) -> dict[int, CoreTimeline]:
    """A timeline for each log, by its index. `counts` says how many blocks follow each."""
    origin = TimedTask()
    delay = parameters.CROSS_CORE_CYCLES * machine.shape.cube
    barriers: dict[Hashable, TimedTask] = defaultdict(lambda: TimedTask(delay).after([origin]))
    builders = {}
    for own, count in counts.items():
        for index in own:
            pipes = machine.pipes(logs[index].slot)
            builders[index] = _TimelineBuilder(machine, pipes, origin, count, barriers, own)
            for event in logs[index].events:
                builders[index].add(event)
    graph.schedule(origin, machine.target, machine.bandwidth)
    return {index: builder.finish() for index, builder in builders.items()}


@dataclass
class _TimelineBuilder:
    """Turns the events of some cores that all do the same into tasks."""

    _machine: Machine
    _pipes: tuple[Pipe, ...]
    _origin: TimedTask
    _cores: int
    _barriers: dict[Hashable, TimedTask]  # each use of a flag between cores; builders share it
    _block: Hashable  # the same for the builders of one block's cores

    def __post_init__(self) -> None:
        self._target, pipes, origin = self._machine.target, self._pipes, self._origin
        self._timeline = CoreTimeline(dict.fromkeys(pipes, 0.0))
        self._steps = 0
        self._free = {pipe: [origin] for pipe in pipes}  # what a pipe's next task starts after
        self._done = dict.fromkeys(pipes, origin)  # when all its work so far is complete
        self._raised: dict[Hashable, deque[TimeSpan]] = defaultdict(deque)
        self._unlocked: dict[int, TimedTask] = {}
        self._released: dict[int, TimedTask] = {}  # by the id of a queue's buffer
        self._barrier_uses: Counter[Hashable] = Counter()
        # For unit flags, by pipe and tick: what a task starts after, and when it is complete.
        self._extents: dict[tuple[Pipe, int], tuple[list[TimedTask], TimedTask]] = {}

    def add(self, event: events.Event) -> None:
        location = event.location
        steps, self._steps = max(event.steps - self._steps, 0), event.steps
        scalar = TimedTask(steps * parameters.SCALAR_CYCLES_PER_STEP)
        self._start(Pipe.S, "scalar code", location, scalar)
        match event:
            case events.CopyEvent():
                self._copy(event)
            case events.SimdEvent():
                self._start(Pipe.V, event.name, location, TimedTask(self._machine.cycles_of(event)))
            case events.SimtEvent():
                self._threads(event)
            case events.SyncEvent():
                self._synchronise(event)
            case events.CubeEvent():
                self._overlapped(event)
            case events.SignalEvent():
                signal = self._barriers[event.name, None if event.is_global else self._block]
                if event.waits:
                    self._hold(event.pipe, signal)
                else:
                    signal.after([self._drained(event.pipe)])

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

    def _overlapped(self, event: events.CubeEvent) -> None:
        """With unit flags, a task starts with the one that it follows, and ends no sooner."""
        pipe, leader = event.pipe, event.follows and self._extents[event.follows]
        if leader:
            self._hold(pipe, TimedTask().after(leader[0]))
        earlier = [*self._free[pipe], *self._free[Pipe.S]]
        self._cube_work(event)
        if leader:
            self._free[pipe] = [*self._free[pipe], leader[1]]
        self._extents[pipe, event.tick] = earlier, self._done[pipe]

    def _cube_work(self, event: events.CubeEvent) -> None:
        written = [each for each in event.traffic if each.write]
        if isinstance(work := event.work, events.Product):
            task = TimedTask(cube.product_cycles(work) + parameters.PRODUCT_ISSUE_CYCLES)
            name, latency = (
                f"product of {work.m} x {work.k} x {work.n}",
                parameters.PRODUCT_LATENCY_CYCLES,
            )
            self._start(Pipe.M, name, event.location, task, latency=latency)
        elif written:  # two halves go to the two UBs side by side
            size, name = max(each.nest.size for each in written), written[0].buffer.name
            if work is None:
                task = TimedTask(size / parameters.FILL_BYTES_PER_CYCLE)
                self._start(event.pipe, f"fill {name}", event.location, task)
                return
            tasks = TimedTask(work.issue_cycles), self._transfer(size, work)
            self._start(
                event.pipe, f"copy into {name}", event.location, *tasks, latency=work.latency_cycles
            )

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
                pipes = self._pipes if sync.pipe is None else (pipe,)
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
