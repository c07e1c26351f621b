"""How a repeat loads and stores its part of a tensor."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, VectorUnit
from ascend_lang.emulator.numerics.elements import PAIRS
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register.datapath import padded
from ascend_lang.emulator.ops.tensor import moves
from ascend_lang.emulator.ops.tensor.entries import Step, pinned, register_call
from ascend_lang.emulator.values import PARTLY_DEFINED, Mask, RegTensor, pure, tidy
from ascend_lang.hardware.dtypes import U8, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES


class TensorAccess(NamedTuple):
    """In a register, elements that are narrower than the call's lanes lie in their low bytes."""

    size: int  # the bytes of one repeat
    load: Step  # takes the address and the block stride
    store: Step  # takes those, and the value

    def of(
        self, start: BufferPointer, block_stride: Any = 1, repeat_stride: Any = None
    ) -> "Tensor":
        """Strides are in blocks. By default, each repeat follows the one before."""
        step = self.size if repeat_stride is None else int(repeat_stride) * BLOCK_BYTES
        return Tensor(self, pinned(start), int(block_stride), step)


class Tensor(NamedTuple):
    """An operand, with its strides."""

    access: TensorAccess
    start: BufferPointer
    block_stride: int
    repeat_bytes: int

    def load(self, unit: VectorUnit, repeat: int, mask: Mask) -> Any:
        return self.access.load(unit, self._at(unit, repeat), self.block_stride, mask)

    def store(self, unit: VectorUnit, repeat: int, value: Any, mask: Mask) -> None:
        self.access.store(unit, self._at(unit, repeat), self.block_stride, value, mask)

    def row(self, number: int) -> "Tensor":
        """For a call whose every repeat is a count of elements: that repeat, as a tensor."""
        start = self.start.moved(number * self.repeat_bytes)
        return self._replace(start=start, repeat_bytes=self.block_stride * self.access.size)

    def _at(self, unit: VectorUnit, repeat: int) -> BufferPointer:
        if not repeat:
            unit.require_aligned(self.start, BLOCK_BYTES)
        return self.start.moved(repeat * self.repeat_bytes)


def _size(element: ElementType, lanes: int) -> int:
    return lanes // 2 if element in PAIRS else lanes * element.bytes


def _operands(width: int) -> tuple[ctype.Register, ctype.Pointer]:
    element = UNSIGNED_OF_BYTES[width]
    return ctype.Register(element), ctype.Pointer(ctype.Scalar(element), ctype.Space.UB)


@cache
def contiguous(element: ElementType, lanes: int) -> TensorAccess:
    """Consecutive elements, as the calls with a count take them."""
    size, bits = _size(element, lanes), element.bits
    vector, pointer = _operands(element.bytes)
    unpack, pack = {
        1: ("NORM", "NORM"),
        2: (f"UNPACK_B{bits}", f"PACK_B{2 * bits}"),
        4: ("UNPACK4_B8", "PACK4_B32"),
    }[REGISTER_BYTES // size]
    load = register_call("LoadAlign", [vector, pointer], None, f"LoadDist::DIST_{unpack}")
    store = register_call(
        "StoreAlign", [pointer, vector, ctype.MASK], None, f"StoreDist::DIST_{pack}"
    )
    return TensorAccess(
        size,
        lambda unit, at, stride, mask: unit.perform(load, at),
        lambda unit, at, stride, value, mask: unit.perform(store, at, value, mask),
    )


@lru_cache(maxsize=1024)
def _over_bytes(mask: Mask, size: int, width: int) -> Mask:
    """A mask of lanes, as one of the first `size` bytes of a register."""
    return Mask(padded(np.repeat(mask.active(size // width), width), REGISTER_BYTES))


@cache
def strided(element: ElementType, lanes: int) -> TensorAccess:
    """Up to eight blocks that lie a stride apart, as the calls with a mask take them."""
    size, width = _size(element, lanes), element.bytes
    vector, pointer = _operands(min(width, 4))
    mode = None, "DataCopyMode::DATA_BLOCK_COPY"
    read = register_call("LoadAlign", [vector, pointer, ctype.U32, ctype.MASK], *mode)
    write = register_call("StoreAlign", [pointer, vector, ctype.U32, ctype.MASK], *mode)
    narrower = [width * ratio for ratio in (1, 2) if size * ratio < REGISTER_BYTES]
    pairs = [(_operands(each)[0], _operands(2 * each)[0]) for each in narrower]
    unpacks = [register_call("UnPack", pair[::-1]) for pair in pairs]
    packs = [register_call("Pack", pair) for pair in reversed(pairs)]

    def load(unit: VectorUnit, at: BufferPointer, stride: int, mask: Mask) -> Any:
        value = unit.perform(read, at, stride, _over_bytes(mask, size, width))
        for unpack in unpacks:
            value = unit.perform(unpack, value)
        return value

    def store(unit: VectorUnit, at: BufferPointer, stride: int, value: Any, mask: Mask) -> None:
        for pack in packs:
            value = unit.perform(pack, value)
        unit.perform(write, at, value, stride, _over_bytes(mask, size, width))

    return TensorAccess(size, load, store)


@pure
def _to_bits(lanes: int, mask: Mask) -> RegTensor:
    """A byte whose low bits alone are defined says how many, so that a tail does not spoil it."""
    data = np.packbits(mask.active(lanes), axis=-1, bitorder="little")
    taint = mask.taint_of(lanes)
    if taint is None:
        return RegTensor(data)
    by_byte = taint.reshape(*taint.shape[:-1], -1, 8)
    origin, defined = by_byte.max(axis=-1), (by_byte != 0).argmax(axis=-1).astype(np.uint8)
    is_partial = (defined > 0) & (origin < PARTLY_DEFINED.stop)
    return RegTensor(data, np.where(is_partial, PARTLY_DEFINED.stop - defined, origin))


@pure
def _from_bits(raw: RegTensor) -> Mask:
    data = np.unpackbits(raw.lanes(U8.numpy), axis=-1, bitorder="little").view(np.bool_)
    origin = raw.taint_of(raw.size)
    if origin is None:
        return Mask(data)
    defined = np.where(origin >= PARTLY_DEFINED.start, PARTLY_DEFINED.stop - origin, 0)
    taint = origin[..., None] * (np.arange(8) >= defined[..., None])
    return Mask(data, tidy(taint.reshape(*origin.shape[:-1], -1)))


@cache
def bits(lanes: int) -> TensorAccess:
    """A bit for each lane, lowest first: what `Compare` writes and `Select` reads."""
    size = lanes // 8
    load = Instruction(
        lambda unit, at: _from_bits(unit.load(at, size, 1)),
        (costs.LOAD, costs.MASK_SHUFFLE),
        "LoadAlign",
    )
    store = Instruction(
        lambda unit, at, value: unit.store(ContiguousParts(at, size, 1), _to_bits(lanes, value)),
        (costs.STORE,),
        "StoreUnAlign",
    )
    return TensorAccess(
        size,
        lambda unit, at, stride, mask: unit.perform(load, at),
        lambda unit, at, stride, value, mask: unit.perform(store, at, value),
    )


# These take an address, a size in bytes and an alignment. The store then takes the value.
LOAD_BYTES = Instruction(
    lambda unit, at, size, align: unit.load(at, size, align), (costs.LOAD,), "LoadAlign"
)
STORE_BYTES = Instruction(
    lambda unit, at, size, align, value: unit.store(ContiguousParts(at, size, align), value),
    (costs.STORE,),
    "StoreUnAlign",
)
# One element of this width, in every lane.
BROADCAST = Instruction(
    lambda unit, at, width: moves.repeated(
        width, REGISTER_BYTES // width, unit.load(at, width, width)
    ),
    (costs.LOAD,),
    "LoadAlign",
)
