"""Cores without data. They allocate no memory, and their work only leaves its events."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ascend_lang.emulator.estimate.followers import Followers
from ascend_lang.emulator.estimate.threads import BlindThreads, SamplingBuilder
from ascend_lang.emulator.estimate.trips import sample
from ascend_lang.emulator.execution import copies
from ascend_lang.emulator.execution.copies import LocalRows
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.events import (
    CopyEvent,
    CubeEvent,
    Event,
    EventLog,
    LoadEvent,
    SimtEvent,
    Traffic,
    WeightEvent,
)
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL, VectorCall
from ascend_lang.emulator.execution.simd.interpreter import Interpreter
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.simt import entry as simt
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.cache import PlanCache, agreed_argument
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.rows import agreed, objects
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Argument, BufferPointer
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import (
    UNSET,
    IntegerValue,
    ScalarValue,
    UndefinedScalar,
    UndefinedUse,
    fingerprint,
)
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import WARP_THREADS

# Effort is counted in scalar steps, of which a vendor call is ten.
LOOP_EFFORT = 80_000  # an outermost loop that would take more is sampled
_INNER_SHARE = 4  # a loop inside it may take a quarter of that
_FEWEST_TRIPS = 8, 16  # in a sample of an outermost loop, and of any other
_THREAD_STEP = 60  # the effort of a basic block of threads


class TooLong(Exception):
    """A loop has turned out to need sampling, so the block must start again."""


@dataclass
class Sampling:
    """What the runs of one estimate share."""

    blocks: int  # of the launch
    plans: PlanCache
    kept: dict[int, int] = field(default_factory=dict)  # the trips in a sample, by a loop's depth
    may_shorten: bool = True
    effort: int = 0
    has_skipped: bool = False  # trips of scalar code, in the latest run
    threads_have_skipped: bool = False
    thread_calls: dict[Hashable, SimtEvent] = field(default_factory=dict)
    cube_traffic: dict[Hashable, list[Traffic]] = field(default_factory=dict)

    def shorten(self, depth: int, trips: int, period: int, effort_per_trip: float) -> None:
        """Raise `TooLong` if a loop should run fewer trips than it does."""
        allowed = LOOP_EFFORT / _INNER_SHARE**depth
        if self.may_shorten and effort_per_trip * trips > allowed:
            kept = max(int(allowed / 2 / effort_per_trip), _FEWEST_TRIPS[depth > 0])
            if kept + period <= trips and kept < self.kept.get(depth, math.inf):
                self.kept[depth] = kept
                raise TooLong


def unknown(element: ElementType) -> UndefinedScalar:
    return UndefinedScalar(element.numpy.type(0) if element.is_float else 0, UNSET)


class BlindCore(PlainCore):
    """It is block 0 of a launch of its own, but its block index is that of the `Followers`.

    Until `log`, an event holds an address in GM as a scalar with a value for each of them.
    """

    events: list[Event]

    def __init__(self, sampling: Sampling, followers: Followers, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._sampling, self._followers = sampling, followers
        self._weight, self._depth, self._counted_steps = 1.0, 0, 0
        self.counts: Counter[str] = Counter()  # its instructions, each with its trip's weight
        self.barriers = 0.0
        self._is_in_sample = False

    @property
    def block_index(self) -> IntegerValue:
        index: IntegerValue = self._followers.block_index
        return index

    @property
    def block_count(self) -> int:
        return self._sampling.blocks

    def finish(self) -> None:
        self._count_effort()
        self._weigh(1)
        super().finish()

    def log(self, blocks: list[int]) -> EventLog:
        """What it has done, as the log of some blocks. Only its followers' addresses are known."""
        own = [self._for_followers(event, blocks) for event in self.events]
        return EventLog(blocks, own, self.slot)

    def _for_followers(self, event: Event, blocks: list[int]) -> Event:
        followers = self._followers
        if isinstance(event, CopyEvent) and (traffic := event.traffic):
            traffic.starts = followers.values(traffic.starts[0])
            traffic.cores = len(traffic.starts)
        elif isinstance(event, LoadEvent):
            addresses = followers.values(event.addresses[0])
            core_ids = followers.blocks * self.launch.shape.size + self.slot
            return event._replace(addresses=addresses, core_ids=core_ids)
        elif isinstance(event, SimtEvent):
            return event._replace(work=dict.fromkeys(blocks, *event.work.values()))
        elif isinstance(event, CubeEvent) and event.base is not None:
            return event._replace(base=followers.values(event.base))
        return event

    # Loops

    def trips(self, start: IntegerValue, end: IntegerValue, period: int) -> Iterator[IntegerValue]:
        """The values of a loop's counter: all of them, or a sample."""
        sampling, depth, outer = self._sampling, self._depth, self._weight
        count = int(end - start)
        is_sampled = count >= sampling.kept.get(depth, math.inf) + period
        chosen = sample(count, sampling.kept[depth], period) if is_sampled else None
        sampling.has_skipped |= is_sampled
        is_outermost = is_sampled and not self._is_in_sample
        self._is_in_sample |= is_sampled
        self._depth, before = depth + 1, self._count_effort()
        for done in range(len(chosen) if chosen else count):
            if done:
                trips = len(chosen) if chosen else count
                sampling.shorten(depth, trips, period, (self._count_effort() - before) / done)
            if chosen:
                self._weigh(outer * chosen[done].weight, starts_trip=is_outermost)
            yield start + (chosen[done].number if chosen else done)
        self._depth = depth
        self._is_in_sample &= not is_outermost

    def _count_effort(self) -> int:
        self._sampling.effort += self.steps - self._counted_steps
        self._counted_steps = self.steps
        return self._sampling.effort

    def _weigh(self, weight: float, starts_trip: bool = False) -> None:
        """Give a weight to all that follows."""
        for name, count in self.instructions.items():
            self.counts[name] += count * self._weight  # type: ignore[assignment]
        self.instructions.clear()
        if starts_trip or weight != self._weight:
            self._weight = weight
            self.events.append(WeightEvent(self.steps, self.at, weight, starts_trip))

    # Scalars and copies

    def unless_unknown(self, value: Callable[[], ScalarValue], unset: ScalarValue) -> ScalarValue:
        at = self.at
        try:
            return value()
        except UndefinedUse:
            self.at, self._choices = at, []
            return unset

    def _addresses(self, pointer: BufferPointer) -> Integers:
        if isinstance(pointer.address, UndefinedScalar):
            raise UndefinedUse(pointer.address.origin)
        self._sampling.effort += self._followers.active.count  # to follow them through the L2
        return objects([pointer.address])

    def _agreed(self, value: ScalarValue) -> ScalarValue:
        scalar: ScalarValue = agreed(value)
        return scalar

    def declare(self, *operands: Any) -> BufferPointer:
        pointer: BufferPointer = super().declare(*operands)
        self.memories[pointer.buffer.memory].declared_end = 0
        return pointer

    def read(self, pointer: BufferPointer, element: ElementType, cached: bool = True) -> Any:
        self.steps += STEPS_PER_CALL
        return self._loaded(pointer, element, cached)

    def update(self, pointer: BufferPointer, element: ElementType, change: object) -> Any:
        return self._loaded(pointer, element, cached=False)

    def _loaded(self, pointer: BufferPointer, element: ElementType, cached: bool) -> Any:
        """A load from an address that depends on data is taken to miss its cache."""
        is_known = not isinstance(pointer.address, UndefinedScalar)
        self._log_load(
            pointer.buffer, objects([pointer.address if is_known else 0]), cached and is_known
        )
        return unknown(element)

    def write(self, *operands: Any, **named: Any) -> None:
        self.steps += STEPS_PER_CALL

    def _skip(self, *operands: object) -> None:
        pass

    mark_undefined = flush = preload = print = log_local = _skip  # type: ignore[assignment]

    def _copy(self, target: copies.Rows, source: copies.Rows, padding: object) -> None:
        route = copies.route_of(self, target, source)
        local, other = (target, source) if isinstance(target, LocalRows) else (source, target)
        assert isinstance(local, LocalRows)
        self.events.append(copies.event_of(self, route, local, other))

    # Vector functions

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        scalars = _UnknownLoads(self, arguments, self._followers)
        call, outcome = self._sampling.plans.find(self, function, scalars)
        if not isinstance(outcome, BailOut):
            return self.log_vector_call(call, outcome[1])
        call = call._replace(arguments=tuple(map(agreed_argument, arguments)))
        unit = _BlindInterpreter(call, self)
        unit.run(call.arguments)
        self._sampling.effort += unit.steps
        return self.log_vector_call(call, Summary(unit, {}))

    def _run_threads(
        self, function: tree.Function, shape: tuple[int, int, int], arguments: Sequence[Argument]
    ) -> None:
        """A call that leaves GM alone does the same whenever its arguments are the same."""
        arguments = [places.map_scalars(agreed, each) for each in arguments]
        block = int(self.block_index) if _reads_block_index(function) else None
        key = function, shape, block, fingerprint(arguments)
        if (known := self._sampling.thread_calls.get(key)) is None:
            known = self._thread_call(function, shape, arguments, block or 0)
            if not known.traffic:
                self._sampling.thread_calls[key] = known
        self.events.append(known._replace(steps=self.steps, location=self.at))
        (work,) = known.work.values()
        self.barriers += work.barriers / math.ceil(math.prod(shape) / WARP_THREADS) * self._weight

    def _thread_call(
        self, function: tree.Function, shape: tuple[int, int, int], arguments: list[Any], block: int
    ) -> SimtEvent:
        self.blocks = (block,)
        task = BlindThreads(self, function, shape)
        _, steps = simt.run(function, shape, arguments, task, SamplingBuilder)
        self.blocks = (0,)
        self._sampling.effort += steps * _THREAD_STEP
        self._sampling.threads_have_skipped |= task.has_skipped
        assert task.meter is not None
        return task.meter.event(self.steps, self.at, function.name, [block])


@functools.lru_cache(maxsize=256)
def _reads_block_index(function: tree.Function) -> bool:
    nodes = tree.reachable(*function.body)
    return any(isinstance(x, tree.ThreadValue) and x.name == "blockIdx" for x in nodes)


class _UnknownLoads(Evaluation):
    def __init__(self, core: BlindCore, arguments: Sequence[Any], followers: Followers) -> None:
        super().__init__(core, arguments)
        self._group, self._rows = followers, followers.active

    def _loaded(self, address: int, element: ElementType) -> UndefinedScalar:
        return unknown(element)


class _BlindInterpreter(Interpreter):
    """Runs a function that has no plan, on a UB of its own that holds nothing defined."""

    def __init__(self, call: VectorCall, core: BlindCore) -> None:
        super().__init__(call, core)
        self._ub = LocalMemory.empty(1)

    def enter_branch(self, condition: UndefinedScalar) -> NoReturn:
        raise UndefinedUse(condition.origin)

    def print(self, text: object) -> None:
        pass
