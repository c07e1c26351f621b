"""Addresses in the UB: what is known of their alignment, and of how loops advance them."""

from dataclasses import dataclass, replace
from functools import cached_property

from tvm import ir

from ascend_lang.hardware.dtypes import U32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import storage_bytes
from ascend_lang.tir_passes.ir.ops.lowered import pointer
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.simd.allocate.program import MachineLoop
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder


@dataclass(frozen=True, eq=False)
class Address:
    """`word` elements of type `element` past element `offset` of `buffer`.

    The two types differ where bools are moved as bytes, and 64-bit integers as pairs of words.
    """

    buffer: ir.Var
    offset: ir.Expr
    element: ElementType
    word: int = 0

    @cached_property
    def stored(self) -> ElementType:
        return element_type(self.buffer)

    @property
    def scale(self) -> int:
        """How many of `element` make one element of the buffer."""
        return self.stored.bytes // self.element.bytes

    @property
    def capacity(self) -> int:
        """How many of `element` the whole buffer holds."""
        return storage_bytes(self.buffer) // self.element.bytes

    @cached_property
    def _congruence(self) -> tuple[int, int]:
        modulus, remainder = Facts().congruence(self.offset)
        return modulus * self.stored.bytes, remainder * self.stored.bytes

    def misalignment(self, alignment: int = BLOCK_BYTES) -> int | None:
        """How many bytes past a multiple of `alignment` element `offset` lies, if that is fixed."""
        modulus, base = self._congruence
        return None if modulus % alignment else base % alignment

    def can_point_at(self, distance: int, alignment: int) -> bool:
        """Whether `distance` bytes past element `offset` is an aligned element of the buffer."""
        misalignment = self.misalignment(alignment)
        if misalignment is None or distance % self.stored.bytes:
            return False
        return (misalignment + distance) % alignment == 0

    def advanced(self, elements: int) -> "Address":
        """The address that many of the buffer's own elements on."""
        if not elements:
            return self
        return replace(self, offset=Facts().simplify(self.offset + elements))

    def words(self) -> "tuple[Address, Address]":
        """The low and high words of a 64-bit element."""
        return replace(self, element=U32), replace(self, element=U32, word=1)

    def pointer(self, distance: int = 0) -> ir.Expr:
        """A pointer to `distance` bytes past element `offset`."""
        offset = self.advanced(distance // self.stored.bytes).offset
        cast = None if self.element is self.stored else self.element.c_name
        return pointer(self.buffer, offset, cast)

    def stride_in(self, loop: MachineLoop) -> tuple[int, ir.Expr] | None:
        """How far each iteration moves the offset, and where it starts, if that is linear."""
        return Facts().linear_in(self.offset, loop.header.loop_var)

    def stream_start(self, code: MachineBuilder, elements: int) -> "Address | None":
        """The first trip's address, if the current loop may stream and advances by `elements`."""
        loop = code.scopes[-1].loop
        if loop is None or not loop.may_stream:
            return None
        stride, start = self.stride_in(loop) or (None, None)
        if stride is None or stride * self.scale != elements:
            return None
        depth = code.depth_of(start)
        return replace(self, offset=start) if depth is not None and depth < code.depth else None
