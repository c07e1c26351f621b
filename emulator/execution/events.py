"""The record of a launch that the cycle model reads. It holds no times.

Every event has `steps`, the number of scalar steps that its core had run when it was issued.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ascend_lang.emulator.checks.nests import Nest
from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.machine import AnnotatedBuffer, Buffer, SyncKind
from ascend_lang.emulator.scalars import ScalarValue
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Integers
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import Pipe, Route

L2_LINE_BYTES = 128

_Kind = TypeVar("_Kind")


@dataclass(eq=False, slots=True)
class GmTraffic:
    """A `nest` of bytes at each of some addresses. Cores that ran as one share the record."""

    allocation: Any
    starts: Integers  # in the order of the cores
    nest: Nest
    write: bool
    cores: int
    bypasses_l2: bool = False
    weight: float = 1  # how many it stands for, within a call of threads

    @staticmethod
    def of(buffer: Buffer, starts: Integers, nest: Nest, write: bool) -> "GmTraffic":
        """With one start for each core."""
        bypasses = isinstance(buffer, AnnotatedBuffer) and buffer.bypasses_l2
        return GmTraffic(buffer.allocation, starts, nest, write, len(starts), bypasses)


class CopyEvent(NamedTuple):
    steps: int
    location: Location
    route: Route
    rows: int
    row_bytes: int
    buffer: Buffer  # the destination, or the source if the destination is in GM
    gm_runs: Nest | None = None  # what it touches of GM, each byte once
    has_loops: bool = False
    is_remote: bool = False  # it goes to another device
    traffic: GmTraffic | None = None  # in its own device's GM


class LoadEvent(NamedTuple):
    """A scalar load or atomic in GM, by each of some cores that ran as one."""

    steps: int
    location: Location
    allocation: Any
    is_cached: bool
    addresses: Integers
    core_ids: Integers


class SimdEvent(NamedTuple):
    """A SIMD function. The model runs it again, without data, to see its instructions."""

    steps: int
    call: VectorCall
    size: int  # its instructions; calls from one line that have the same size take the same time
    scalars: tuple[ScalarValue, ...]  # what its `read` and `number` calls returned, in order

    @property
    def location(self) -> Location:
        return self.call.location

    @property
    def name(self) -> str:
        """The function's name, as the line that calls it has it."""
        text = self.location.text
        found = re.search(r"asc_vf_call<\s*([\w:]+)", text) or re.search(r"(\w+)\s*[<(]", text)
        return found[1] if found else "vector function"


class ThreadWork(NamedTuple):
    """What one block's threads did in a call. Unless it says otherwise, a count is of all warps."""

    operations: int  # as if every scheduler had as many as the busiest
    divisions: int  # of integers
    calls: int  # of the vendor's functions
    ub_passes: int  # an access takes one for each word that it needs of its busiest sub-bank
    gm_lines: int  # that accesses moved to or from the L2, past the threads' own cache
    gm_bytes: int
    gm_waits: int  # the most that one warp made, one after another
    ub_atomics: int  # one for each thread, since they take turns whatever their addresses
    gm_atomics: int  # one for each set of threads that update a line together
    gm_atomic_turns: int  # that those took at their lines
    barriers: int


class SimtEvent(NamedTuple):
    """A SIMT function."""

    steps: int
    location: Location
    name: str
    work: Mapping[int, ThreadWork]  # by block
    traffic: Sequence[GmTraffic]
    atomics: Sequence[GmTraffic]  # with a start for each turn that an atomic takes at a line
    buffers: frozenset[Buffer]  # those in the UB that it uses


class SyncEvent(NamedTuple):
    """The operands of `Core.synchronise`."""

    steps: int
    location: Location
    kind: SyncKind
    pipe: Pipe | None = None
    number: int = 0
    target: Pipe | None = None


class Product(NamedTuple):
    m: int
    k: int
    n: int
    element: ElementType


class Traffic(NamedTuple):
    """Bytes that a task reads or writes."""

    buffer: Buffer
    address: int
    nest: Nest
    write: bool


class CubeEvent(NamedTuple):
    """A product, a copy that changes a layout, or a fill, whose `work` is None."""

    steps: int
    location: Location
    pipe: Pipe
    tick: int
    work: Product | Route | None
    follows: tuple[Pipe, int] | None  # by its tick, the task whose unit flags it waits for
    traffic: list[Traffic]
    base: Any = None  # in an estimate, what each of some blocks adds to the addresses in GM


class SignalEvent(NamedTuple):
    """A cross-core flag in a block that has a cube core, or a signal in a mesh."""

    steps: int
    location: Location
    pipe: Pipe
    name: Hashable  # it pairs sets and waits, within the block
    is_global: bool  # or else across all blocks
    waits: bool
    is_remote: bool = False  # it passes between two devices


class WeightEvent(NamedTuple):
    """In a sample of a loop's trips, each event that follows stands for this many."""

    steps: int
    location: Location
    weight: float
    starts_trip: bool = False  # of the outermost loop that is sampled


Event: TypeAlias = (
    CopyEvent
    | LoadEvent
    | SimdEvent
    | SimtEvent
    | SyncEvent
    | CubeEvent
    | SignalEvent
    | WeightEvent
)


class EventLog(NamedTuple):
    """Blocks that all did the same things, in the same order. The last event is an "end"."""

    blocks: Sequence[int]
    events: Sequence[Event]
    slot: int = 0  # of the core in each of the blocks
    device: int = 0

    def weighted(self, kind: type[_Kind]) -> Iterator[tuple[_Kind, float]]:
        """The events of a kind, each with how many it stands for in one block."""
        weight = 1.0
        for event in self.events:
            if type(event) is WeightEvent:
                weight = event.weight
            elif isinstance(event, kind):
                yield event, weight
