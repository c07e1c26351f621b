"""What an instruction can do to the machine. Every check observes the program from here.

A `Reg::` instruction is given a `VectorUnit`, and a call in scalar code a `Core`. Sizes, pitches
and addresses are in bytes.
"""

import enum
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.scalars import Change, IntegerValue, ScalarValue, Symbolic
from ascend_lang.emulator.semantics.operators import Operation
from ascend_lang.emulator.values import Array, Mask, RegTensor, Taint
from ascend_lang.hardware.dtypes import S64, ElementType
from ascend_lang.hardware.target import Memory, Pipe

Waiting: TypeAlias = Generator[Any, None, None]  # an instruction that can block does `yield from`
AtomicOperation: TypeAlias = Literal["add", "max", "min"]
SyncKind: TypeAlias = Literal[
    "set",
    "wait",
    "barrier",
    "data barrier",
    "drain",
    "lock",
    "unlock",
    "acquire",
    "release",
    "cross-core set",
    "cross-core wait",
    "end",
]


class Accesses(enum.IntFlag):
    """Kinds of UB access inside a vector function: the two sides of a `LocalMemBar`."""

    VEC_LOAD = 1
    VEC_STORE = 2
    SCALAR_LOAD = 4
    SCALAR_STORE = 8
    VEC_ALL = 3
    SCALAR_ALL = 12


class Buffer(NamedTuple):
    """A named range of a memory: a tile in the UB, or a tensor in GM."""

    name: str
    start: int
    size: int
    element_bytes: int
    memory: Memory
    # The `GlobalMemory` that holds its bytes, if the cores share them. Otherwise each core has its
    # own, in its `LocalMemory`.
    allocation: Any = None
    slack: int = 0  # the bytes at its end that may be accessed, but that `GetSize` does not count

    @property
    def end(self) -> int:
        return self.start + self.size

    def element_at(self, address: int) -> int:
        return (address - self.start) // self.element_bytes

    def pinpoint(self, fault: Fault, address: int) -> Fault:
        """Make a fault name this buffer, and the element at an address."""
        fault.buffer, fault.element = self.name, self.element_at(address)
        return fault


class AnnotatedBuffer(Buffer):
    """With what a tensor carries besides its address. No check can tell it from the plain one."""

    words: tuple[int, ...] = ()  # of its shape
    given_bytes = 0
    bypasses_l2 = False

    @staticmethod
    def of(buffer: Buffer) -> "AnnotatedBuffer":
        """A copy, with whatever is attached so far."""
        copy = AnnotatedBuffer(*buffer)
        vars(copy).update(getattr(buffer, "__dict__", {}))
        return copy


class BufferPointer(NamedTuple):
    """An address, and the buffer that it was derived from."""

    buffer: Buffer
    address: IntegerValue

    def bypassing_l2(self, bypasses: bool) -> "BufferPointer":
        buffer = AnnotatedBuffer.of(self.buffer)
        buffer.bypasses_l2 = bypasses
        return BufferPointer(buffer, self.address)

    def moved(self, size: IntegerValue) -> "BufferPointer":
        return BufferPointer(self.buffer, self.address + size)


# What scalar code passes to a function. A struct or an array is a list.
Argument: TypeAlias = ScalarValue | BufferPointer | list["Argument"]


@dataclass(frozen=True)
class Padding:
    """What a copy into UB writes around each row. A value of None stands for undefined bytes."""

    left: int = 0
    right: int = 0
    value: bytes | None = None  # one element, repeated over `left` and `right`
    filler: bytes | None = None  # likewise, from there up to the next 32-byte boundary
    last_row_only: bool = False  # for rows that lie back to back


class BorderAxis(NamedTuple):
    """One axis of an N-dimensional copy in the UB. All but the `step` are in elements."""

    left: int
    size: int
    right: int
    step: int


class Border(NamedTuple):
    """What an N-dimensional copy writes around its data. Every such copy has one, if only empty."""

    element_bytes: int
    axes: tuple[BorderAxis, ...]  # outermost first
    value: bytes | None  # one element, or None to repeat the nearest one of the data


class CopyLoop(NamedTuple):
    """A loop that repeats the rows of a copy."""

    trips: int
    target_step: int
    source_step: int


class CopyShape(NamedTuple):
    """The rows that a DMA moves. A pitch runs from the start of one to the start of the next."""

    rows: int
    row_bytes: int
    target_pitch: int
    source_pitch: int
    padding: Padding | Border | None = None  # rows in the UB begin after what it puts on the left
    loops: tuple[CopyLoop, ...] = ()  # outermost first


class ContiguousParts(NamedTuple):
    """Where a store goes: `size` bytes in `lanes` equal parts, of which `mask` picks some."""

    start: BufferPointer
    size: int
    align: int
    mask: Mask | None = None
    lanes: int = 1


class IndexedParts(NamedTuple):
    """Where a gather or a scatter goes: a part of `size` bytes for each lane, aligned to that."""

    base: BufferPointer
    offsets: RegTensor  # in bytes from `base`, as int64
    mask: Mask
    lanes: int
    size: int

    def addresses(self) -> Array:
        """Those of the active lanes."""
        offsets = self.offsets.lanes(S64.numpy)[: self.lanes]
        return int(self.base.address) + offsets[self.mask.active(self.lanes)]


class Watch(Protocol):
    """Looks at the results of float operations, in a launch with `stop_at`."""

    def marked(
        self, unit: Any, name: str, result: Array, taint: Taint, operands: Sequence[Array]
    ) -> Taint:
        """The taint that the result now has. Operands broadcast against it.

        One with a further axis has there all the values that an element is made from.
        """


class Machine(Protocol):
    @property
    def watch(self) -> Watch | None: ...

    @property
    def control(self) -> int:
        """The CTRL register."""

    def report(self, fault: Fault) -> None:
        """Raise the fault, at the running line and core, unless its code is being ignored."""

    def print(self, text: str | Symbolic) -> None: ...

    def require_aligned(self, pointer: BufferPointer, align: int) -> None: ...

    def pointer_into(self, memory: Memory, address: IntegerValue) -> BufferPointer:
        """The pointer that an integer stands for, in one of the core's own memories."""

    def read(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        """A scalar load."""

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> None:
        """A scalar store."""


class VectorUnit(Machine, Protocol):
    """UB as a SIMD vector function sees it. Scalars and addresses are plain numbers here."""

    def load(self, pointer: BufferPointer, size: int, align: int) -> RegTensor:
        """`size` bytes. Those outside the pointer's buffer are undefined."""

    def store(self, where: ContiguousParts, value: RegTensor) -> None:
        """Store the first `where.size` bytes of `value`."""

    def gather(self, where: IndexedParts) -> RegTensor:
        """The parts, back to back. Inactive ones are zero, and cannot fault."""

    def scatter(self, where: IndexedParts, value: RegTensor) -> None:
        """The reverse of `gather`. Unequal lanes with one address are a `race`; the last wins."""

    def perform(self, instruction: Any, *operands: Any) -> Any:
        """Run and count an `overloads.Instruction`, as part of a call that expands into several."""

    def barrier(self, earlier: Accesses, later: Accesses) -> None:
        """`LocalMemBar`."""

    def visible_stores(self) -> int:
        """Stands for the stores that a load is sure to see at this point."""

    def was_read_ahead(self, visible_stores: int) -> None:
        """The last load took its bytes up to a block's end from a read at that earlier point."""

    def number(self, value: RegTensor) -> int:
        """Lane 0 of a value, for use in an address. Fast mode cannot batch such a function."""

    @property
    def special(self) -> dict[str, int]:
        """Special-purpose registers by name. They outlive the vector function."""


class Core(Machine, Protocol):
    """A core, as scalar code sees it. Scalars may be symbolic (see scalars.py)."""

    control: int
    steps: int  # how much scalar code has run
    atomic: tuple[AtomicOperation, ElementType] | None  # how copies to GM combine with it
    special: dict[str, int]  # special-purpose registers by name
    is_cube: bool
    sub_block: int  # its position among its block's cores of its kind
    sub_blocks: int

    @property
    def block_index(self) -> IntegerValue: ...

    @property
    def block_count(self) -> int: ...

    @property
    def ub_bytes(self) -> int:
        """How much of the UB this kernel may use."""

    def warn(self, code: str, reason: str, remedy: str) -> None:
        """Give a `DeviceWarning` at the running line, once for the launch."""

    def operate(self, operation: Operation, *operands: ScalarValue) -> ScalarValue:
        """One of C++'s operations. It is reported if it is undefined."""

    def copy(self, target: BufferPointer, source: BufferPointer, shape: CopyShape) -> None:
        """A DMA, on its route's pipe. UB addresses must be aligned. An empty one does nothing."""

    def run_vector(self, function: Callable[..., None], *arguments: Hashable) -> None:
        """Run `function(vector_unit, *arguments)` as one task of the vector pipe.

        It must be a module-level function that acts only through the unit, since it is traced.
        """

    def read_uncached(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        """A scalar load from GM that goes past the data cache."""

    def write_uncached(
        self, pointer: BufferPointer, element: ElementType, value: ScalarValue
    ) -> None: ...

    def update(self, pointer: BufferPointer, element: ElementType, change: Change) -> ScalarValue:
        """A scalar atomic on GM: store `change(old)`, and return `old`."""

    def watch_atomic_add(self, old: Array, added: Array) -> None:
        """Show the `watch` a sum that is about to be made in GM."""

    def flush(self, pointer: BufferPointer | None) -> None:
        """Write back and invalidate the scalar cache's line at an address of GM, or every line."""

    def preload(self, pointer: BufferPointer) -> None:
        """Bring the line at an address of GM into the scalar cache."""

    def discard_cache(self) -> None:
        """Invalidate every line of the scalar cache, and write none back."""

    def discard_nd_cache(self) -> None:
        """Invalidate every line of the cache that N-dimensional copies read GM through."""

    def synchronise(
        self, kind: SyncKind, pipe: Pipe | None, number: int = 0, target: Pipe | None = None
    ) -> None:
        """Order pipes. `number` is that of a flag, a mutex or a queue's buffer.

        A barrier whose `pipe` is None is `PIPE_ALL`. A "cross-core set" arrives at a barrier over
        all cores, once `pipe` has done its earlier work. A "data barrier" completes the
        scalar pipe's accesses to GM. A "drain" makes the scalar pipe wait for `pipe`. A flag
        goes to `target`.
        """

    def cross_core_wait(self, flag: int, pipe: Pipe) -> Waiting:
        """Hold `pipe` until every core has set the flag. Only the scalar pipe holds the others."""
