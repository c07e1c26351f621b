"""Puts the work of every core's pipes on one clock."""

import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.checks.nests import Nest
from ascend_lang.emulator.execution import events
from ascend_lang.emulator.ir.tree import BlockShape
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.timing import cube, graph, parameters, threads
from ascend_lang.emulator.timing.graph import Channel, TimedTask
from ascend_lang.emulator.timing.parameters import Fitted
from ascend_lang.hardware.target import Memory, Pipe, Route, Target

_FIRST_READ, _FIRST_WRITE = "starting to read GM", "starting to write GM"
_FIRST_CALL = "starting the first SIMD function"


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
    gm_bytes: float = 0
    cycles: float = 0
    start_up: int = 0  # those of the cycles that only a launch's first round has


class Placement(NamedTuple):
    device: int
    block: int
    core: int  # a cube core and its vector cores have neighbouring numbers
    start: float  # in cycles from the start of the launch
    timeline: CoreTimeline


class Machine(NamedTuple):
    """What a launch's times depend on, besides its events."""

    target: Target
    shape: BlockShape
    fitted: Fitted
    bandwidths: Mapping[int, float]  # of each device's GM, in bytes a cycle
    miss_rates: Mapping[object, float]  # of cached scalar loads, by allocation
    busiest_line: float  # its share of all the turns of atomics on GM
    cycles_of: Callable[[events.SimdEvent], float]

    def is_cube(self, core: int) -> bool:
        return core % self.shape.size < self.shape.cube

    def pipes(self, core: int) -> tuple[Pipe, ...]:
        return self.target.cube_pipes if self.is_cube(core) else self.target.pipes


_Logs: TypeAlias = tuple[int, ...]  # the indices of those of a block's cores


def blocks_per_round(target: Target, shape: BlockShape) -> int:
    return target.cube_cores if shape.cube else target.vector_cores


def place_blocks(logs: Sequence[events.EventLog], machine: Machine) -> list[Placement]:
    """Blocks beyond the number of cores run in later rounds, each after the whole one before.

    The devices of a mesh start together.
    """
    target, shape, fitted = machine.target, machine.shape, machine.fitted
    width = blocks_per_round(target, shape)
    rounds: dict[int, dict[tuple[int, int], _Logs]] = defaultdict(lambda: defaultdict(tuple))
    for index, log in enumerate(logs):
        for block in log.blocks:
            rounds[block // width][log.device, block] += (index,)
    further_cores = max((block for _, block in rounds.get(0, ())), default=0)
    start = (fitted.launch_us + fitted.core_us * further_cores) * target.clock_mhz
    timed: dict[Hashable, dict[int, CoreTimeline]] = {}  # equal rounds are timed once
    placements = []
    for number, together in sorted(rounds.items()):
        counts = Counter(together.values())
        key = frozenset(counts.items()), number == 0
        if key not in timed:
            timed[key] = _time_round(logs, counts, _Round(machine, is_first=number == 0))
        for (device, block), own in sorted(together.items()):
            for index in own:
                core = (device * width + block % width) * shape.size + logs[index].slot
                placements.append(Placement(device, block, core, start, timed[key][index]))
        start += max(timeline.cycles for timeline in timed[key].values())
        start += fitted.round_us * target.clock_mhz
    return placements


class _Round:
    """What the cores of one round share."""

    def __init__(self, machine: Machine, is_first: bool) -> None:
        self.machine, self.is_first = machine, is_first
        self.origin = TimedTask()
        link = parameters.LINK_BYTES_PER_SECOND / 1e6 / machine.target.clock_mhz
        self.gm = {device: Channel(rate) for device, rate in machine.bandwidths.items()}
        self.links = {device: Channel(link) for device in self.gm}
        self.atomics = Channel(1)  # what it moves are cycles
        self._flags: dict[Hashable, TimedTask] = {}

    def flag(self, name: Hashable, is_remote: bool = False) -> TimedTask:
        """One use of a flag between cores. It ends when every set of it has arrived."""
        if name not in self._flags:
            near = parameters.CROSS_CORE_CYCLES * self.machine.shape.cube
            delay = parameters.LINK_LATENCY_CYCLES if is_remote else near
            self._flags[name] = TimedTask(delay).after([self.origin])
        return self._flags[name]


def _time_round(
    logs: Sequence[events.EventLog], counts: Counter[_Logs], shared: _Round
) -> dict[int, CoreTimeline]:
    """A timeline for each log, by its index. `counts` says how many blocks follow each."""
    builders = {}
    for own, count in counts.items():
        for index in own:
            builders[index] = _TimelineBuilder(shared, logs[index], count, own)
            for event in logs[index].events:
                builders[index].add(event)
    graph.schedule(shared.origin, [*shared.gm.values(), *shared.links.values(), shared.atomics])
    return {index: builder.finish() for index, builder in builders.items()}


class _Stretch(NamedTuple):
    """Events that each stand for several, as does the time by which they put off the core's end."""

    weight: float
    start: TimedTask  # it ends when all earlier work is complete
    first_span: int


@dataclass
class _TimelineBuilder:
    """Turns the events of some cores that all do the same into tasks."""

    _round: _Round
    _log: events.EventLog
    _cores: int
    _block: Hashable  # the same for the builders of one block's cores

    def __post_init__(self) -> None:
        self._machine, origin = self._round.machine, self._round.origin
        self._target, self._fitted = self._machine.target, self._machine.fitted
        self._pipes = pipes = self._machine.pipes(self._log.slot)
        self._started: set[str] = set()
        self._timeline = CoreTimeline(dict.fromkeys(pipes, 0.0))
        self._steps = 0
        self._previous: events.Event | None = None
        self._free = {pipe: [origin] for pipe in pipes}  # what a pipe's next task starts after
        self._done = dict.fromkeys(pipes, origin)  # when all its work so far is complete
        self._raised: dict[Hashable, deque[TimeSpan]] = defaultdict(deque)
        self._unlocked: dict[int, TimedTask] = {}
        self._released: dict[int, TimedTask] = {}  # by the id of a queue's buffer
        self._barrier_uses: Counter[Hashable] = Counter()
        # For unit flags, by pipe and tick: what a task starts after, and when it is complete.
        self._extents: dict[tuple[Pipe, int], tuple[list[TimedTask], TimedTask]] = {}
        self._stretches = [_Stretch(1, origin, 0)]

    def add(self, event: events.Event) -> None:
        location = event.location
        steps, self._steps = max(event.steps - self._steps, 0), event.steps
        scalar = TimedTask(steps * self._fitted.scalar_step)
        self._start(Pipe.S, "scalar code", location, scalar)
        match event:
            case events.CopyEvent():
                self._copy(event)
            case events.LoadEvent():
                self._load(event)
            case events.SimdEvent():
                self._call(event)
            case events.SimtEvent():
                self._threads(event)
            case events.SyncEvent():
                self._synchronise(event)
            case events.CubeEvent():
                self._overlapped(event)
            case events.SignalEvent():
                name = event.name, None if event.is_global else self._block
                signal = self._round.flag(name, event.is_remote)
                if event.waits:
                    self._hold(event.pipe, signal)
                else:
                    signal.after([self._drained(event.pipe)])
            case events.WeightEvent():
                self._stretch(event.weight)
                return
        self._previous = event

    def finish(self) -> CoreTimeline:
        timeline = self._timeline
        end = max(self._done.values(), key=lambda task: task.end)
        stretches = [*self._stretches, _Stretch(1, end, len(timeline.spans))]
        for own, following in itertools.pairwise(stretches):
            timeline.cycles += own.weight * (following.start.end - own.start.end)
            for span in timeline.spans[own.first_span : following.first_span]:
                if span.name is not _FIRST_CALL:  # the pipe is idle meanwhile
                    timeline.busy[span.pipe] += own.weight * (span.end - span.start)
        return timeline

    def _stretch(self, weight: float) -> None:
        start = TimedTask().after(dict.fromkeys(self._done.values()))
        self._stretches.append(_Stretch(weight, start, len(self._timeline.spans)))

    def _count_gm(self, size: int) -> None:
        self._timeline.gm_bytes += size * self._stretches[-1].weight

    def _start(
        self, pipe: Pipe, name: str, location: Location, *tasks: TimedTask, latency: int = 0
    ) -> None:
        """The pipe is busy until all the tasks end. The first is complete only `latency` later.

        So a wait for shared bandwidth hides the latency, which is that of an idle memory.
        """
        earlier = dict.fromkeys([*self._free[pipe], *self._free[Pipe.S]])
        first, *others = self._free[pipe] = [task.after(earlier) for task in tasks]
        done = TimedTask(latency).after([first]) if latency else first
        self._done[pipe] = TimedTask().after([done, *others]) if others else done
        if first.cycles:
            self._timeline.spans.append(TimeSpan(pipe, name, location, tasks))

    def _transfer(self, size: float, is_remote: bool = False) -> TimedTask:
        """Moving bytes to or from GM, with a share of the bandwidth."""
        channels = self._round.links if is_remote else self._round.gm
        return TimedTask(channel=channels[self._log.device], size=size, cores=self._cores)

    def _start_up(self, pipe: Pipe, name: str, location: Location, cycles: int) -> None:
        """What only the first work of its kind on a core waits for."""
        if self._round.is_first and name not in self._started:
            self._started.add(name)
            self._timeline.start_up += cycles
            self._start(pipe, name, location, TimedTask(cycles))

    def _move(
        self, route: Route, name: str, location: Location, size: float, *transfers: TimedTask
    ) -> None:
        """A copy that takes `size` bytes through its pipe."""
        if route.source is Memory.GM:
            self._start_up(route.pipe, _FIRST_READ, location, parameters.FIRST_READ_CYCLES)
        elif route.destination is Memory.GM:
            self._start_up(route.pipe, _FIRST_WRITE, location, parameters.FIRST_WRITE_CYCLES)
        busy = TimedTask(max(route.issue_cycles, size / route.bytes_per_cycle))
        self._start(route.pipe, name, location, busy, *transfers, latency=route.latency_cycles)

    def _copy(self, copy: events.CopyEvent) -> None:
        route, buffer = copy.route, copy.buffer
        size: float = copy.rows * self._target.memories[buffer.memory].aligned(copy.row_bytes)
        name = f"copy {'into' if buffer.memory is route.destination else 'from'} {buffer.name}"
        transfers = []
        if runs := copy.gm_runs:
            moved = self._in_bursts(runs)
            size, transfers = max(size, moved), [self._transfer(moved, copy.is_remote)]
            self._count_gm(runs.size)
        if copy.is_remote:
            route = replace(route, latency_cycles=parameters.LINK_LATENCY_CYCLES)
        self._move(route, name, copy.location, size, *transfers)

    def _in_bursts(self, runs: Nest) -> float:
        """GM serves each contiguous run as a burst of whole lines. Gives their cost, in bytes."""
        burst = runs.run_bytes + -runs.run_bytes % events.L2_LINE_BYTES
        return runs.size // runs.run_bytes * (burst + self._fitted.burst_bytes)

    def _load(self, load: events.LoadEvent) -> None:
        """A load that misses its cache holds the scalar pipe for the latency of a copy."""
        route = self._target.route(Memory.GM, Memory.UB)
        assert route is not None
        share = self._machine.miss_rates[load.allocation] if load.is_cached else 1
        self._start(Pipe.S, "load from GM", load.location, TimedTask(share * route.latency_cycles))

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
            in_gm = [each.nest for each in event.traffic if each.buffer.memory is Memory.GM]
            transfers = [self._transfer(self._in_bursts(each.simplified())) for each in in_gm]
            self._count_gm(sum(each.size for each in in_gm))
            self._move(work, f"copy into {name}", event.location, size, *transfers)

    def _call(self, event: events.SimdEvent) -> None:
        self._start_up(Pipe.V, _FIRST_CALL, event.location, parameters.FIRST_CALL_CYCLES)
        previous = self._previous
        repeats = isinstance(previous, events.SimdEvent) and previous.location == event.location
        task = TimedTask(self._machine.cycles_of(event) - self._fitted.repeat * repeats)
        self._start(Pipe.V, event.name, event.location, task)

    def _threads(self, event: events.SimtEvent) -> None:
        work = event.work[self._log.blocks[0]]
        self._count_gm(work.gm_bytes)
        on_core, in_gm = (
            TimedTask(sum(cycles(work, self._fitted).values()))
            for cycles in (threads.cycles_on_core, threads.cycles_in_gm)
        )
        self._start(Pipe.V, event.name, event.location, on_core)
        if work.gm_waits:
            self._start_up(Pipe.V, _FIRST_READ, event.location, parameters.FIRST_READ_CYCLES)
        transfer = self._transfer(work.gm_lines * events.L2_LINE_BYTES)
        self._start(Pipe.V, f"{event.name}: GM", event.location, in_gm, transfer)
        if work.gm_atomics:
            share = self._machine.busiest_line
            own, size = (x * share for x in threads.atomic_cycles(work, self._fitted))
            turns = TimedTask(channel=self._round.atomics, size=size, cores=self._cores)
            self._start(Pipe.V, f"{event.name}: atomics", event.location, TimedTask(own), turns)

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
        use = self._barrier_uses[sync.kind, sync.number]
        return self._round.flag((self._log.device, sync.number, use))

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
                earlier = self._released.get(sync.number, self._round.origin)
                self._released[sync.number] = TimedTask().after([earlier, self._drained(pipe)])
            case "cross-core set":
                self._barrier(sync).after([self._drained(pipe)])
            case "cross-core wait":
                self._hold(pipe, self._barrier(sync))
