"""Gathers and scatters by byte offsets, and `GatherMask`, which keeps the lanes of a pattern."""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import (
    BufferPointer,
    ContiguousParts,
    Core,
    IndexedParts,
    VectorUnit,
)
from ascend_lang.emulator.numerics.elements import NUMBERS, of_width
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import VECTOR_MASK
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.datapath import BLOCKS
from ascend_lang.emulator.ops.tensor import accesses, entries, overlap
from ascend_lang.emulator.ops.tensor.accesses import LOAD_BYTES, STORE_BYTES, Tensor
from ascend_lang.emulator.ops.tensor.addressing import (
    MASK,
    REGISTER_BITS,
    Repeats,
    counted,
    mask_of,
    ones,
    repeats_of,
    whole,
)
from ascend_lang.emulator.ops.tensor.elementwise import UNARY
from ascend_lang.emulator.ops.tensor.entries import Given, Step, pinned
from ascend_lang.emulator.values import Mask, RegTensor, pure, tidy
from ascend_lang.hardware.dtypes import U16, U32, UNSIGNED_OF_BYTES
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

table = entries.tensor_table()


@pure
def _as_offsets(width: int, raw: RegTensor) -> RegTensor:
    """For elements of one or two bytes, the chip's indices have only 16 bits."""
    offsets = raw.lanes(U32.numpy).astype(np.int64)
    wrapped = offsets & (width << U16.bits) - 1 if width <= 2 else offsets
    return RegTensor(wrapped, raw.taint_of(offsets.shape[-1]))


def _load_offsets(unit: VectorUnit, at: BufferPointer, lanes: int, width: int) -> RegTensor:
    return _as_offsets(width, unit.load(at, lanes * U32.bytes, BLOCK_BYTES))


_LOAD_OFFSETS = Instruction(_load_offsets, (costs.LOAD, costs.SIMPLE), "LoadAlign")
_GATHER = Instruction(
    lambda unit, *where: unit.gather(IndexedParts(*where)), (costs.DOUBLE_LOAD,), "Gather"
)
_SCATTER = Instruction(
    lambda unit, value, *where: unit.scatter(IndexedParts(*where), value),
    (costs.DOUBLE_STORE,),
    "Scatter",
)
_STORE = Instruction(
    lambda unit, value, *where: unit.store(ContiguousParts(*where), value),
    (costs.STORE,),
    "StoreAlign",
)


class _Indexed(NamedTuple):
    """The operands of a gather or a scatter. One tensor is `dense`, and the other at `base`."""

    width: int
    repeats: Repeats
    dense: BufferPointer
    repeat_bytes: int
    base: BufferPointer
    offsets: BufferPointer

    def parts(self, unit: VectorUnit, repeat: int, mask: Mask) -> tuple[Any, ...]:
        lanes = self.repeats.lanes
        at = self.offsets.moved(repeat * lanes * U32.bytes)
        offsets = unit.perform(_LOAD_OFFSETS, at, lanes, self.width)
        return self.base, offsets, mask, lanes, self.width


def _gather(unit: VectorUnit, call: _Indexed) -> None:
    lanes = call.repeats.lanes
    for repeat, mask in call.repeats.masks():
        value = unit.perform(_GATHER, *call.parts(unit, repeat, mask))
        at = call.dense.moved(repeat * call.repeat_bytes)
        unit.perform(_STORE, value, at, lanes * call.width, BLOCK_BYTES, mask, lanes)


def _scatter(unit: VectorUnit, call: _Indexed) -> None:
    for repeat, mask in call.repeats.masks():
        at = call.dense.moved(repeat * call.repeat_bytes)
        value = unit.perform(LOAD_BYTES, at, call.repeats.lanes * call.width, BLOCK_BYTES)
        unit.perform(_SCATTER, value, *call.parts(unit, repeat, mask))


_BY_OFFSETS = f"{UNARY}, Local<uint32_t> offsets, uint32_t base"


@table.define(
    "Gather Scatter",
    f"<T>({_BY_OFFSETS}, uint32_t count)",
    f"<T>({_BY_OFFSETS}, {MASK}, uint8_t repeats, uint16_t stride)",
)
def _by_offsets(call: VendorCall) -> Instruction:
    element, gathers = call.element(NUMBERS), call.name == "Gather"
    width, lanes = element.bytes, min(element.lanes, U16.lanes)
    if width == 1 and "mask" in call.operands:
        call.refuse(f"takes {element.c_name} only with a count, and not with a mask")

    def run(core: Core, given: Given) -> None:
        dst, src, offsets = (pinned(given[name]) for name in ("dst", "src", "offsets"))
        dense, sparse = (dst, src) if gathers else (src, dst)
        core.require_aligned(sparse, BLOCK_BYTES)
        if gathers:  # the vector unit finds any other overlap, which depends on the offsets
            overlap.require_apart(core, call.name, dst, 1, src.moved(int(given["base"])), 1)
        step = int(given["stride"]) * BLOCK_BYTES if "stride" in given else lanes * width
        repeats, base = repeats_of(core, given, lanes), sparse.moved(int(given["base"]))
        operands = _Indexed(width, repeats, dense, step, base, offsets)
        entries.run_fixed(core, _gather if gathers else _scatter, operands)

    return entries.by_name(call, run)


def _gather_blocks(
    unit: VectorUnit, repeats: Repeats, dst: Tensor, src: BufferPointer, offsets: BufferPointer
) -> None:
    blocks = _Indexed(BLOCK_BYTES, whole(repeats.times, BLOCKS), dst.start, 0, src, offsets)
    for repeat, mask in repeats.masks():
        parts = blocks.parts(unit, repeat, mask_of(ones(BLOCKS), BLOCKS))
        dst.store(unit, repeat, unit.perform(_GATHER, *parts), mask)


@table.define(
    "Gatherb", f"<T>({UNARY}, Local<uint32_t> offsets, uint8_t repeats, GatherRepeatParams strides)"
)
def _by_blocks(call: VendorCall) -> Instruction:
    def run(core: Core, given: Given) -> None:
        dst, src, (block_stride, repeat_stride) = given["dst"], given["src"], given["strides"]
        overlap.require_apart(core, call.name, dst, 1, src, 1)
        target = accesses.strided(U32, U32.lanes).of(dst, int(block_stride) or 1, repeat_stride)
        repeats = whole(int(given["repeats"]), U32.lanes)
        entries.run_fixed(core, _gather_blocks, repeats, target, src, given["offsets"])

    return entries.by_name(call, run)


# Each fixed pattern of `GatherMask`, as four bits that are repeated over the lanes.
_PATTERNS = {1: 0x5, 2: 0xA, 3: 0x1, 4: 0x2, 5: 0x4, 6: 0x8, 7: 0xF}
_KEPT_BYTES = "AR"  # the special register that counts them


@pure(results=2)
def _kept(lanes: int, pattern: Mask, mask: Mask) -> tuple[Mask, RegTensor]:
    """The lanes that both masks have, and their number."""
    both = pattern.active(lanes) & mask.active(lanes)
    unsure = mask.select_taint(lanes, pattern.taint_of(lanes), None)
    origin = None if unsure is None else tidy(unsure.max(axis=-1, keepdims=True))
    return Mask(both), RegTensor(both.sum(axis=-1, keepdims=True), origin)


def _compress(
    unit: VectorUnit,
    squeeze: Step,
    rows: int,
    repeats: Repeats,
    dst: BufferPointer,
    src: Tensor,
    pattern: Tensor | int,
) -> None:
    """Each of the `rows` has these `repeats`. A fixed pattern needs no look at the data."""
    lanes, size = repeats.lanes, 0
    width = REGISTER_BYTES // lanes
    unit.require_aligned(dst, BLOCK_BYTES)
    for row in range(rows):
        for repeat, mask in repeats.masks():
            if isinstance(pattern, int):
                bits = pattern & repeats.bits_of(repeat)
                chosen, count = mask_of(bits, lanes), bits.bit_count()
            else:
                chosen, number = _kept(lanes, pattern.row(row).load(unit, repeat, mask), mask)
                count = unit.number(number)
            value = squeeze(unit, src.row(row).load(unit, repeat, mask), chosen)
            if count:
                unit.perform(STORE_BYTES, dst.moved(size), count * width, width, value)
            size += count * width
    if not isinstance(pattern, int):
        unit.special[_KEPT_BYTES] = size


def _fixed_pattern(number: int, lanes: int) -> int:
    if number not in _PATTERNS:
        raise Fault("undefined-behaviour", f"`GatherMask` has the patterns 1 to 7, not {number}")
    return _PATTERNS[number] * (ones(lanes) // 0xF)


_COMPRESSION = "bool counts, uint32_t mask, GatherMaskParams strides, out uint64_t kept"


@table.define(
    "GatherMask",
    f"<T, U, auto version = 0>({UNARY}, Local<U> pattern, {_COMPRESSION})",
    f"<T, auto version = 0>({UNARY}, uint8_t pattern, {_COMPRESSION})",
)
def _gather_mask(call: VendorCall) -> Instruction:
    element = call.element(of_width(1, 2, 4))
    unsigned, lanes, is_fixed = (
        UNSIGNED_OF_BYTES[element.bytes],
        element.lanes,
        "U" not in call.arguments,
    )
    if not is_fixed:
        call.element((unsigned,), "U")
    vector = ctype.Register(unsigned)
    squeeze = entries.step(entries.register_call("Squeeze", [vector, vector, ctype.MASK]))

    def run(core: Core, given: Given) -> int:
        block_stride, rows, repeat_stride, pattern_stride = map(int, given["strides"])
        repeats = counted(int(given["mask"]) if given["counts"] else lanes, lanes)
        source = accesses.strided(unsigned, lanes).of(given["src"], block_stride, repeat_stride)
        pattern: Tensor | int
        if is_fixed:
            pattern = _fixed_pattern(int(given["pattern"]), lanes)
            each = sum((pattern & repeats.bits_of(n)).bit_count() for n in range(repeats.times))
            core.special[_KEPT_BYTES] = rows * each * element.bytes
            if pattern != ones(lanes) and lanes <= REGISTER_BITS:
                core.special[VECTOR_MASK] = pattern  # the library leaves it there
        else:
            pattern = accesses.bits(lanes).of(given["pattern"], 1, pattern_stride)
        entries.run_fixed(core, _compress, squeeze, rows, repeats, given["dst"], source, pattern)
        return core.special[_KEPT_BYTES] // element.bytes

    return entries.by_name(call, run)
