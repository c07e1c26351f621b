"""Making mask registers, and computing with them."""

from functools import cache
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import ALL_LANES, VECTOR_MASK
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import datapath, entries
from ascend_lang.emulator.ops.register.datapath import Formula
from ascend_lang.emulator.ops.register.entries import RegisterCall, calling, under_mask
from ascend_lang.emulator.ops.register.logic import BITWISE
from ascend_lang.emulator.scalars import Symbolic, left_after, lift
from ascend_lang.emulator.values import (
    UNSIGNED,
    Array,
    Mask,
    Placeholder,
    RegTensor,
    first_lanes,
    join,
    pure,
    splat,
    tidy,
)
from ascend_lang.hardware.dtypes import U8, U32
from ascend_lang.hardware.programming_model import REGISTER_BYTES

table = entries.RegisterTable()

BITS = REGISTER_BYTES  # a mask has a bit for each byte of a vector


def _lanes(call: RegisterCall) -> int:
    element = call.element()
    registers = 1 if call["trait"] == "one" else call["trait"]["REG_NUM"]
    return element.lanes * (registers if element.is_wide else 1)


def _steps(lanes: int) -> tuple[Cost, ...]:
    """The chip makes no mask for 64-bit lanes, so the library spreads one of 32-bit lanes."""
    return (costs.SIMPLE, costs.MASK_SHUFFLE) if lanes < 64 else (costs.SIMPLE,)


@cache
def _every(step: int, lanes: int) -> Mask:
    return Mask(np.arange(lanes) % step == 0)


@table.define(
    "CreateMask", "<T, MaskPattern pattern = ALL, RegTrait trait = one>() -> Mask", sampled=True
)
def _create(call: RegisterCall) -> Instruction:
    """A mask from a pattern."""
    lanes, pattern = _lanes(call), call["pattern"]
    if pattern in ("M3", "M4"):
        mask = _every(int(pattern[1]), lanes)
    else:
        counts = {"ALL": lanes, "ALLF": 0, "H": lanes // 2, "Q": lanes // 4}
        count = counts[pattern] if pattern in counts else int(pattern.removeprefix("VL"))
        if count > max(lanes, 64):
            call.refuse(f"cannot enable {count} of {lanes} lanes")
        mask = first_lanes(min(count, lanes), lanes)
    return Instruction(lambda unit: mask, _steps(lanes))


@pure
def _below(lanes: int, count: RegTensor) -> Mask:
    return Mask(np.arange(lanes) < count.data)


@table.define("UpdateMask", "<T, RegTrait trait = one>(inout uint32_t count) -> Mask", sampled=True)
def _update(call: RegisterCall) -> Instruction:
    """A mask of the first `count` lanes. It takes those off `count`."""
    lanes = _lanes(call)

    def run(unit: VectorUnit, count: Any) -> tuple[Any, Mask]:
        if isinstance(count, Symbolic) and isinstance(count, Placeholder):  # a trace for all counts
            some = lift(min, count, lanes)
            return lift(left_after, count, lanes), _below(lanes, splat(some, U32, 1))
        remaining = int(count)
        enabled = min(remaining, lanes)
        return remaining - enabled, first_lanes(enabled, lanes)

    return Instruction(run, _steps(lanes))


@table.define("MoveMask", "<T>() -> Mask")
def _from_mask_register(call: RegisterCall) -> Instruction:
    """The mask that `SetVectorMask` has set."""
    element = call.element(of_width(2, 4))

    def run(unit: VectorUnit) -> Mask:
        bits = unit.special.get(VECTOR_MASK, ALL_LANES)
        return Mask(np.array([bits >> (n // element.bytes) & 1 for n in range(BITS)], np.bool_))

    return Instruction(run, (costs.SIMPLE,))


@pure
def _combine(formula: Formula, mask: Mask, *operands: Mask) -> Mask:
    width = max(x.data.shape[-1] for x in (mask, *operands))
    bits = [x.active(width) for x in operands]
    taints = [x.taint_of(width) for x in operands]
    if formula in (np.bitwise_and, np.bitwise_or) and any(x is not None for x in taints):
        # One defined operand can settle the result, whatever the other is.
        deciding = formula is np.bitwise_or
        settled = np.False_
        for value, taint in zip(bits, taints, strict=True):
            settled = settled | ((value == deciding) & (True if taint is None else taint == 0))
        taints = [None if taint is None else taint * ~settled for taint in taints]
    result = formula(*bits) & mask.active(width)
    return Mask(result, mask.select_taint(width, join(*taints), None))


@table.define("And Or Xor", "(out Mask dst, Mask& src0, Mask& src1, Mask& mask)")
@table.define("Not Move", "(out Mask dst, Mask& src, Mask& mask)")
def _logic(call: RegisterCall) -> Instruction:
    """It also works on masks."""
    return Instruction(under_mask(_combine, BITWISE.get(call.name, np.asarray)), (costs.SIMPLE,))


@pure
def _choose(mask: Mask, a: Mask, b: Mask) -> Mask:
    width = max(x.data.shape[-1] for x in (mask, a, b))
    bits = np.where(mask.active(width), a.active(width), b.active(width))
    return Mask(bits, mask.select_taint(width, a.taint_of(width), b.taint_of(width)))


table.add("Move", "(out Mask dst, Mask& src)", Instruction(lambda unit, src: src, (costs.SIMPLE,)))


@table.define("Select", "(out Mask dst, Mask& src0, Mask& src1, Mask& mask)")
def _select(call: RegisterCall) -> Instruction:
    """It also works on masks."""
    return Instruction(under_mask(_choose), (costs.SIMPLE,))


@pure
def _repacked(packs: bool, high: bool, mask: Mask) -> Mask:
    """The even bits gathered into one half, or one half spread over the even bits."""

    def move(bits: Array) -> Array:
        if packs:
            return np.roll(datapath.padded(bits[..., ::2], BITS), high * BITS // 2, -1)
        return datapath.spread(np.split(bits, 2, axis=-1)[high], 2)

    taint = mask.taint_of(BITS)
    return Mask(move(mask.active(BITS)), None if taint is None else tidy(move(taint)))


@table.define("Pack UnPack", "<HighLowPart part = LOWEST>(out Mask dst, Mask& src)")
def _repack(call: RegisterCall) -> Instruction:
    """It also works on masks."""
    run = calling(_repacked, call.name == "Pack", call["part"] == "HIGHEST")
    return Instruction(run, (costs.MASK_SHUFFLE,))


@pure(results=2)
def _shuffle(interleave: bool, group: int, a: Mask, b: Mask) -> tuple[Mask, Mask]:
    def shuffled(first: Array, second: Array) -> list[Array]:
        groups = (np.ascontiguousarray(x).view(UNSIGNED[group]) for x in (first, second))
        return [x.view(first.dtype) for x in datapath.shuffled(interleave, *groups)]

    low, high = shuffled(a.active(BITS), b.active(BITS))
    taints = datapath.both_taints(a, b, BITS)
    low_taint, high_taint = map(tidy, shuffled(*taints)) if taints else (None, None)
    return Mask(low, low_taint), Mask(high, high_taint)


@table.define(
    "Interleave DeInterleave", "<T>(out Mask dst0, out Mask dst1, Mask& src0, Mask& src1)"
)
def _interleave(call: RegisterCall) -> Instruction:
    """It also works on masks."""
    group, interleave = call.element(of_width(1, 2, 4)).bytes, call.name == "Interleave"
    return Instruction(calling(_shuffle, interleave, group), (costs.MASK_SHUFFLE,))


@pure
def from_bytes(start: int, size: int, repeat: int, skip: int, source: RegTensor) -> Mask:
    """Every `skip`th bit of some bytes, lowest first, each `repeat` times."""

    def resampled(bits: Array) -> Array:
        return np.repeat(bits[..., ::skip], repeat, axis=-1)

    part = datapath.rearranged(source, U8.numpy, lambda raw: raw[..., start : start + size])
    bits = np.unpackbits(part.data, axis=-1, bitorder="little").view(np.bool_)
    taint = part.taint_of(8 * size)
    return Mask(resampled(bits), None if taint is None else tidy(resampled(taint)))


@pure
def to_bytes(skip: int, mask: Mask) -> RegTensor:
    """Every `skip`th bit, packed lowest first."""
    lanes = BITS // skip
    taint = mask.taint_of(lanes)
    return RegTensor(np.packbits(mask.active(lanes), axis=-1, bitorder="little"), taint)


@table.define("MaskGenWithRegTensor", "<T, int offset>(out Mask dst, Reg<T>& src)", sampled=True)
def _from_register(call: RegisterCall) -> Instruction:
    """A mask from a register's bits."""
    width, offset = call.element(of_width(2, 4)).bytes, call["offset"]
    size = BITS // 8 // width
    if not 0 <= offset < REGISTER_BYTES // size:
        call.refuse(f"needs an offset from 0 to {REGISTER_BYTES // size - 1}, not {offset}")
    return Instruction(calling(from_bytes, offset * size, size, width, 1), (costs.PERMUTE,))
