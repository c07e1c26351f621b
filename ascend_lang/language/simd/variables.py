"""What `T.simd` code keeps in variables: addresses in the UB, mutable registers, and pairs."""

from dataclasses import dataclass
from typing import Any

from tvm import ir

from ascend_lang.hardware.dtypes import S32, ElementType
from ascend_lang.language import memory
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import mistake
from ascend_lang.language.base.tile import MutableValue, Tile
from ascend_lang.language.base.value import Value, describe, scalar_dtype, whole_number
from ascend_lang.language.simd.operands import Operands
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.ops.intrinsics import MemoryAccess, register_type
from ascend_lang.tir_passes.ir.values import element_type

__all__ = ["alloc_local", "alloc_var", "make_ubuf_ptr", "pair_get"]


@dataclass(frozen=True, eq=False)
class UbAddress:
    buffer: ir.Var
    offset: ir.Expr  # in the buffer's own elements
    element: ElementType  # what it points at

    def advanced(self, given: Operands, count: Any, unit: int) -> "UbAddress":
        """The address `count` times `unit` bytes on."""
        size, steps = element_type(self.buffer).bytes, given.scalar(count, S32)
        if unit % size:
            reason = f"cannot step through `{self.buffer.name}` by less than one of its elements"
            raise given.refusal(reason, "unsupported", help="point into a T.view of it")
        offset = arithmetic.binary("+", self.offset, arithmetic.binary("*", steps, unit // size))
        return UbAddress(self.buffer, offset, self.element)

    def access(self, size: int | None, is_write: bool = False) -> MemoryAccess:
        return MemoryAccess(self.buffer, self.offset, size, is_write)


class PointerValue(Value):
    """What a pointer holds. To the rest of the language it is an integer: the offset."""

    def __init__(self, target: UbAddress, variable: Tile | None = None) -> None:
        super().__init__(target.offset, variable)
        self._target = target

    def target(self) -> UbAddress:
        return UbAddress(self._target.buffer, self.expr, self._target.element)


class PointerVariable(MutableValue):
    def __init__(self, start: UbAddress) -> None:
        super().__init__(memory.alloc_var("int32", Value(start.offset)).place)
        self._start = start

    def load(self) -> PointerValue:
        offset = super().load().expr
        return PointerValue(UbAddress(self._start.buffer, offset, self._start.element), self.place)


def address_of(given: Operands, address: Any) -> UbAddress:
    if isinstance(address, PointerVariable):
        address = address.load()
    if isinstance(address, PointerValue):
        return address.target()
    tile = address.place if isinstance(address, Value) else address
    if not isinstance(tile, Tile) or tile.scope != buffers.UB:
        hint = "write an element of a T.alloc_shared buffer, such as `x[row, 64]`"
        raise given.refusal(f"needs an address in the UB, not {describe(address)}", help=hint)
    offset = buffers.flat_offset(tile.buffer, tile.indices())
    return UbAddress(tile.buffer, offset, tile.dtype.element)


def access_ptr(
    base: Any, access_type: Any = "r", *extents: Any, offset: Any = 0, extent: Any = None
) -> PointerValue:
    """The address `offset` elements past `base`. The compiler needs no access type or extent."""
    given = Operands("access_ptr")
    start = address_of(given, base)
    return PointerValue(start.advanced(given, offset, start.element.bytes))


def make_ubuf_ptr(buf_access: Any, dtype: Any) -> PointerVariable:
    """A mutable pointer, for `vld(post_inc=...)` and `vsstb(update=True)`."""
    given, element = Operands("make_ubuf_ptr"), scalar_dtype(dtype).element
    start = address_of(given, buf_access)
    return PointerVariable(UbAddress(start.buffer, start.offset, element))


def alloc_var(dtype: Any) -> Any:
    """A mutable register of an element type, or a mask for "bool"."""
    return memory.alloc_var(register_type(scalar_dtype(dtype).element))


def alloc_local(shape: Any, dtype: Any) -> Tile:
    """An array of mutable registers. A loop whose counter indexes it is unrolled."""
    return memory.alloc_local(shape, register_type(scalar_dtype(dtype).element))


def pair_get(pair: Any, index: Any) -> Any:
    """`pair[index]`."""
    position = whole_number(index, "the index of a pair")
    if not isinstance(pair, tuple) or position not in (0, 1):
        raise mistake("bad-argument", f"{describe(pair)} has no result {position}")
    return pair[position]
