"""What the cube's calls can do to the machine, and how they are declared.

A matrix lies in the cube's memories as *fractals*: 16 rows of 32 bytes, or in L0C of 16 elements.
In the *NZ* layout, the fractals of a column of them follow each other, so the matrix is a
series of narrow strips, each with all its rows.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CallError, CodeContext
from ascend_lang.emulator.ir.tree import BlockShape
from ascend_lang.emulator.machine import BufferPointer, Core, Waiting
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Bytes, Taint
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory, Pipe

Make: TypeAlias = Callable[[VendorCall], Callable[..., None]]

FRACTAL_ROWS = 16
FRACTAL_BYTES = FRACTAL_ROWS * BLOCK_BYTES
L0C_ROW_BYTES = 64  # a row of one strip: 16 accumulators
SCALES = {Memory.L0A: Memory.L0A_MX, Memory.L0B: Memory.L0B_MX}
SCALE_ADDRESS_RATIO = 16  # an operand's scales lie at its own address, divided by this
PARTNER_MODE = 4  # of cross-core flags between the cube core and one vector core
PARTNER_IDS = 16  # what the cube core adds to an id, to mean the second vector core


class Strided(NamedTuple):
    """A run of bytes in each trip of some loops: their counts and steps, outermost first."""

    start: BufferPointer
    loops: tuple[tuple[int, int], ...]
    run_bytes: int


class Tracked(NamedTuple):
    """Bytes, and which of them are undefined."""

    data: Bytes
    taint: Taint = None

    def rearranged(self, move: Callable[[Bytes], Bytes]) -> "Tracked":
        """`move` may also pad with zeros, which are then defined."""
        return Tracked(move(self.data), None if self.taint is None else move(self.taint))


class UnitFlags(NamedTuple):
    """The part of L0C that a call waits for by its `unitFlag`, and whether it then hands it on."""

    where: Strided
    hands_on: bool


class Task(Protocol):
    """One piece of work on a pipe. Each access is checked."""

    def read(self, where: Strided, align: int = 0) -> Tracked:
        """As [*trips, byte], maybe a view. The memory's own alignment is the default."""

    def write(self, where: Strided, value: Tracked, sub_block: int = 0) -> None:
        """`value` has the bytes in the order of the trips. `sub_block` chooses between the UBs."""

    def update(self, where: Strided, align: int) -> tuple[Bytes, Bytes]:
        """The bytes and their taint, for the caller to change in place."""

    def undefined(self, cause: str) -> int:
        """The taint of bytes that this task leaves undefined."""


class BlockCore(Core, Protocol):
    """A core of a block that may have a cube core.

    Both kinds of core run the same text, and the vendor's calls do nothing on the wrong kind. The
    methods that start a task then give None.
    """

    at: Location
    shape: BlockShape

    def transfer(
        self, target: BufferPointer, source: BufferPointer, units: UnitFlags | None = None
    ) -> Task | None:
        """Start a copy on its route's pipe."""

    def fill(self, target: BufferPointer) -> Task | None:
        """Start to write a constant."""

    def product(
        self, m: int, k: int, n: int, element: ElementType, units: UnitFlags | None
    ) -> Task | None:
        """Start a product on the M pipe."""

    def peek(self, start: BufferPointer, size: int) -> Bytes | None:
        """Bytes as they are in program order, with no check but of their bounds."""

    def clear_unit_flags(self) -> None: ...

    def cross_core_set(self, mode: int, pipe: Pipe, flag: int) -> None: ...

    def wait_for_partner(self, flag: int, pipe: Pipe) -> Waiting:
        """The wait of mode 4, which has counters of its own."""


class CubeTable(Table):
    """Calls whose instructions are given a `BlockCore`."""

    def __init__(self) -> None:
        super().__init__("", CodeContext.SCALAR, partial=True)

    def calls(self, names: str, *signatures: str) -> Callable[[Make], Make]:
        """Register a function from a `VendorCall` to the `run` of its instruction.

        A C call also has a form that ends in `_sync`, which then waits for every pipe.
        """

        def register(make: Make) -> Make:
            def build(call: VendorCall) -> Instruction:
                try:
                    run = make(call)
                except CallError as error:  # the user never wrote a name of the header's own
                    reason = re.sub(r"^`__\w+`", "this call", error.reason)
                    raise CallError(reason, error.unsupported) from None

                def drained(core: Core, *operands: Any) -> None:
                    run(core, *operands)
                    core.synchronise("barrier", None)

                return Instruction(drained if call.name.endswith("_sync") else run, uses_cube=True)

            waiting = re.findall(r"\basc_(?:copy|fill|mmad)\w*", names)
            self.define(" ".join([names, *(f"{x}_sync" for x in waiting)]), *signatures)(build)
            return make

        return register

    def setter(self, names: str, parameters: str, **fixed: int) -> None:
        """Register calls that store each operand in the special register of its name."""

        def make(call: VendorCall) -> Callable[..., None]:
            registers = list(call.operands)
            return lambda core, *values: core.special.update(
                zip(registers, map(int, values), strict=True), **fixed
            )

        self.calls(names, f"({parameters})")(make)


def require(holds: object, reason: str, remedy: str | None = None) -> None:
    """A rule of the vendor's pages for a call's operands."""
    if not holds:
        raise Fault("assert", reason, remedy=remedy)


def require_in(pointer: BufferPointer, role: str, *memories: Memory) -> None:
    """A `LocalTensor` has one type wherever it lies, so only a running call can tell."""
    buffer = pointer.buffer
    if buffer.memory not in memories:
        reason = (
            f"{role} must be in {' or '.join(memories)}, but `{buffer.name}` is in {buffer.memory}"
        )
        raise Fault("assert", reason, buffer=buffer.name, remedy="check its TPosition")


def setting(core: Core, register: str, setter: str) -> int:
    """A special register that has no default. On a device it holds what an earlier kernel left."""
    if register not in core.special:
        reason = f"this call reads a register that nothing has set: `{register}`"
        raise Fault("uninitialized", reason, remedy=f"call {setter} before it")
    return core.special[register]


def ceil_div(size: int, unit: int) -> int:
    return -(-size // unit)


def padded(array: Bytes, unit: int) -> Bytes:
    """With zeros after each row, up to a multiple of `unit`."""
    missing = -array.shape[-1] % unit
    if not missing:
        return array
    return np.concatenate([array, np.zeros((*array.shape[:-1], missing), array.dtype)], -1)


def transposed(rows: Bytes, width: int = BLOCK_BYTES) -> Bytes:
    """Swap the last two axes, of items of `width` bytes.

    With the width of a strip, that turns [row, a row's bytes] into NZ, as [strip, a strip's bytes],
    and back.
    """
    items = np.ascontiguousarray(rows).view(f"u{width}" if width <= 4 else f"V{width}")
    return np.ascontiguousarray(items.swapaxes(-1, -2)).view(np.uint8)


def unpacked(pairs: Bytes) -> Bytes:
    """A byte for each 4-bit element."""
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], -1)
