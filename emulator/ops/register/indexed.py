"""Loads and stores whose elements or blocks each have an address of their own."""

from functools import lru_cache
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import BufferPointer, IndexedParts, VectorUnit
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import aligned
from ascend_lang.emulator.ops.register.addressing import addressing
from ascend_lang.emulator.ops.register.datapath import BLOCKS, mask_slice, rearranged
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable
from ascend_lang.emulator.values import Array, Mask, RegTensor, pure, regroup
from ascend_lang.hardware.dtypes import U16, U32, U64, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = RegisterTable()

_INDEX_TYPES = {1: (U16,), 2: (U16,), 4: (U32,), 8: (U32, U64)}  # by the data's size in bytes


@pure
def _offsets(index_type: ElementType, lanes: int, scale: int, index: RegTensor) -> RegTensor:
    first = rearranged(index, index_type.numpy, lambda x: x[..., :lanes])
    # Only the low word of a 64-bit index is used.
    return RegTensor(first.data.astype(np.uint32).astype(np.int64) * scale, first.taint)


def _index_type(call: RegisterCall, width: int, lanes: int) -> ElementType:
    index_type = call.element(_INDEX_TYPES[width], "I")
    if call.lane_count("index") < lanes:
        call.refuse(f"needs {lanes} indices, so `index` must be a RegTraitNumTwo register too")
    return index_type


def _steps(call: RegisterCall, access: Cost) -> tuple[Cost, ...]:
    """For a 64-bit type, the library scales the indices and moves the two words apart."""
    return (costs.MULTIPLY, costs.ADD, access, access) if call.element().is_wide else (access,)


@table.define(
    "Gather", "<T, U, I>(out Reg<T> dst, Ub<U> address, Reg<I>& index, Mask& mask)", sampled=True
)
def _gather(call: RegisterCall) -> Instruction:
    """Elements of UB by index."""
    width = call.element(of="U").bytes
    call.element(of_width(max(width, 2)))
    lanes = call.lane_count("dst")
    index_type = _index_type(call, width, lanes)

    def run(unit: VectorUnit, base: BufferPointer, index: RegTensor, mask: Mask) -> RegTensor:
        unit.require_aligned(base, BLOCK_BYTES)
        offsets = _offsets(index_type, lanes, width, index)
        gathered = unit.gather(IndexedParts(base, offsets, mask, lanes, width))
        return aligned.zero_extended(gathered, 1) if width == 1 else gathered

    return Instruction(run, _steps(call, costs.DOUBLE_LOAD))


@table.define(
    "Scatter", "<T, I>(Ub<T> address, Reg<T>& src, Reg<I>& index, Mask& mask)", sampled=True
)
def _scatter(call: RegisterCall) -> Instruction:
    """Elements to UB by index."""
    width = call.element().bytes
    lanes = min(call.lane_count("src"), U16.lanes)
    index_type = _index_type(call, width, lanes)

    def run(
        unit: VectorUnit, base: BufferPointer, source: RegTensor, index: RegTensor, mask: Mask
    ) -> None:
        unit.require_aligned(base, BLOCK_BYTES)
        value = aligned.evens(source, 1) if width == 1 else source
        offsets = _offsets(index_type, lanes, width, index)
        unit.scatter(IndexedParts(base, offsets, mask, lanes, width), value)

    return Instruction(run, _steps(call, costs.DOUBLE_STORE))


@table.define(
    "GatherB", "<T>(out Reg<T> dst, Ub<T> address, Reg<uint32_t>& index, Mask& mask)", sampled=True
)
def _gather_blocks(call: RegisterCall) -> Instruction:
    """Blocks of UB by index."""
    call.require_single_register("dst")

    def run(unit: VectorUnit, base: BufferPointer, index: RegTensor, mask: Mask) -> RegTensor:
        unit.require_aligned(base, BLOCK_BYTES)
        offsets = _offsets(U32, BLOCKS, 1, index)
        blocks = mask_slice(mask, U32.lanes, 0, BLOCKS, 1)  # a bit for each of the eight indices
        return unit.gather(IndexedParts(base, offsets, blocks, BLOCKS, BLOCK_BYTES))

    return Instruction(run, (costs.DOUBLE_LOAD,))


@lru_cache(maxsize=256)
def _strided(block_stride: int, width: int) -> RegTensor:
    """The offsets of parts of `width` bytes, in eight blocks that are `block_stride` apart."""
    starts: Array = np.arange(BLOCKS)[:, None] * (block_stride & 0xFFFF) * BLOCK_BYTES
    return RegTensor((starts + np.arange(0, BLOCK_BYTES, width)).ravel())


@pure
def _any_in_block(lanes: int, mask: Mask) -> Mask:
    active, taint = mask.active(lanes), mask.taint_of(lanes)
    blocks: Array = active.reshape(*active.shape[:-1], BLOCKS, -1).max(axis=-1)
    return Mask(blocks, None if taint is None else regroup(taint, BLOCKS))


_BLOCK_COPY = "<T, DataCopyMode mode>"
_BLOCK_COPY_POST = "<T, DataCopyMode mode, PostLiteral post>"


@table.define(
    "LoadAlign",
    _BLOCK_COPY + "(out Reg<T> dst, Ub<T> address, uint32_t blockStride, Mask& mask)",
    _BLOCK_COPY_POST
    + "(out Reg<T> dst, Ub<T>& address, uint32_t blockStride, uint32_t stride, Mask& mask)",
)
def _load_blocks(call: RegisterCall) -> Instruction:
    """It also loads eight strided blocks."""
    lanes = call.element(of_width(1, 2, 4)).lanes
    where = addressing(call, BLOCK_BYTES)

    def run(unit: VectorUnit, pointer: BufferPointer, block_stride: Any, *rest: Any) -> Any:
        base, following = where.locate(pointer, *rest[:-1])
        offsets, blocks = _strided(int(block_stride), BLOCK_BYTES), _any_in_block(lanes, rest[-1])
        value = unit.gather(IndexedParts(base, offsets, blocks, BLOCKS, BLOCK_BYTES))
        return (value, following) if where.advances else value

    return Instruction(run, (costs.DOUBLE_LOAD,), access=where.access)


@table.define(
    "StoreAlign",
    _BLOCK_COPY + "(Ub<T> address, Reg<T>& src, uint32_t blockStride, Mask& mask)",
    _BLOCK_COPY_POST
    + "(Ub<T>& address, Reg<T>& src, uint32_t blockStride, uint32_t stride, Mask& mask)",
)
def _store_blocks(call: RegisterCall) -> Instruction:
    """It also stores eight strided blocks."""
    width = call.element(of_width(1, 2, 4)).bytes
    where = addressing(call, BLOCK_BYTES)

    def run(
        unit: VectorUnit, pointer: BufferPointer, source: RegTensor, block_stride: Any, *rest: Any
    ) -> BufferPointer | None:
        base, following = where.locate(pointer, *rest[:-1])
        unit.require_aligned(base, BLOCK_BYTES)
        offsets = _strided(int(block_stride), width)
        unit.scatter(IndexedParts(base, offsets, rest[-1], REGISTER_BYTES // width, width), source)
        return following if where.advances else None

    return Instruction(run, (costs.DOUBLE_STORE,), access=where.access)
