"""Filling registers, and moving lanes within and between them."""

import functools
from typing import Any

import numpy as np

from ascend_lang.emulator import values
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import elements
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, NUMBERS, of_width
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import datapath, entries
from ascend_lang.emulator.ops.register.entries import ZEROING, RegisterCall, calling
from ascend_lang.emulator.values import UNSIGNED, Array, Mask, RegTensor, join, pure, tidy
from ascend_lang.hardware.dtypes import BOOL, F16, U8, U16, UNSIGNED_OF_BYTES, ElementType

table = entries.RegisterTable()


@table.define("Move", "<T>(out Reg<T> dst, Reg<T>& src)", sampled=True)
def _move(call: RegisterCall) -> Instruction:
    """A copy."""
    call.element((BOOL, *NUMBERS))
    return Instruction(lambda unit, source: source, (costs.SIMPLE,) * call.register("dst").count)


@table.define("Move", "<T, MaskMergeMode mode = MERGING>(inout Reg<T> dst, Reg<T>& src, Mask mask)")
def _masked_move(call: RegisterCall) -> Instruction:
    """With a mask, it keeps the other lanes."""
    element = call.element((BOOL, *NUMBERS))
    call.choice("mode", "MERGING")
    return Instruction(
        lambda unit, old, source, mask: datapath.select(element, mask, source, old),
        call.wide_steps("dst", costs.SIMPLE),
    )


@table.define("Duplicate", "<T, U>(out Reg<T> dst, T scalar)", sampled=True)
def _fill(call: RegisterCall) -> Instruction:
    """A scalar in every lane."""
    broadcast = call.broadcaster("dst")
    return Instruction(lambda unit, scalar: broadcast(scalar), call.wide_steps("dst", costs.SIMPLE))


@pure
def _repeat_first(width: int, mask: Mask, source: RegTensor) -> RegTensor:
    def repeat(lanes: Array) -> Array:
        return np.repeat(lanes[..., :1], lanes.shape[-1], axis=-1)

    repeated = datapath.rearranged(source, UNSIGNED[width], repeat)
    if datapath.is_partly_defined(source, width) and mask.is_full(source.size // width):
        taints = repeat(datapath.byte_taints(source, width))
        return RegTensor(repeated.data, datapath.unpacked_taint(taints))
    return mask.zeroing(repeated.data, tidy(repeated.taint))


@table.define("Duplicate", f"<T, {ZEROING}, U>(out Reg<T> dst, T scalar, Mask& mask)")
@table.define(
    "Duplicate",
    f"<T, HighLowPart pos = LOWEST, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Mask& mask)",
)
def _duplicate(call: RegisterCall) -> Instruction:
    """With a mask it can merge, and can repeat a register's first lane."""
    element = call.element()
    prepare = call.broadcaster("dst") if "scalar" in call.operands else None
    if not prepare:
        call.choice("pos", "LOWEST")

    def run(unit: VectorUnit, source: Any, mask: Mask) -> RegTensor:
        return _repeat_first(element.bytes, mask, prepare(source) if prepare else source)

    instruction = Instruction(run, call.wide_steps("dst", costs.SHUFFLE))
    return entries.merging(instruction, element, native=True) if call.is_merging() else instruction


@pure
def _count_from(element: ElementType, rising: bool, saturate: bool, start: RegTensor) -> RegTensor:
    first = start.lanes(element.numpy)
    steps = np.arange(first.shape[-1])[:: 1 if rising else -1].astype(element.numpy)
    return RegTensor(datapath.evaluate(np.add, element, saturate, first, steps), start.taint)


@table.define(
    "Arange", "<T, IndexOrder order = INCREASE_ORDER, U>(out Reg<T> dst, T start)", sampled=True
)
def _arange(call: RegisterCall) -> Instruction:
    """Counts up from a scalar, in either order of lanes."""
    element = call.element((*elements.SIGNED, *HALF_AND_FLOAT))
    rising, broadcast = call["order"] == "INCREASE_ORDER", call.broadcaster("dst")

    def run(unit: VectorUnit, start: Any) -> RegTensor:
        saturate = element is F16 and saturates(unit, F16)
        return _count_from(element, rising, saturate, broadcast(start))

    return Instruction(run, call.wide_steps("dst", costs.ADD, 7))


@pure(results=2)
def _shuffle(
    interleave: bool, width: int, a: RegTensor, b: RegTensor
) -> tuple[RegTensor, RegTensor]:
    shuffled = functools.partial(datapath.shuffled, interleave)
    low, high = shuffled(a.lanes(UNSIGNED[width]), b.lanes(UNSIGNED[width]))
    if datapath.is_partly_defined(a, width) or datapath.is_partly_defined(b, width):
        packed = shuffled(datapath.byte_taints(a, width), datapath.byte_taints(b, width))
        low_taint, high_taint = map(datapath.unpacked_taint, packed)
    else:
        taints = datapath.both_taints(a, b, low.shape[-1])
        low_taint, high_taint = map(tidy, shuffled(*taints)) if taints else (None, None)
    return RegTensor(low, low_taint), RegTensor(high, high_taint)


_TWO_BY_TWO = "<T>(out Reg<T> dst0, out Reg<T> dst1, Reg<T>& src0, Reg<T>& src1)"


@table.define("DeInterleave", _TWO_BY_TWO)
@table.define("Interleave", _TWO_BY_TWO, sampled=True)
def _interleave(call: RegisterCall) -> Instruction:
    """Merges the lanes of two registers alternately, or splits them again."""
    width, registers = call.element().bytes, call.register("dst0").count
    if call.element().is_wide and registers == 1:
        call.refuse("needs RegTraitNumTwo registers for a 64-bit type")
    interleave = call.name == "Interleave"
    return Instruction(calling(_shuffle, interleave, width), (costs.SHUFFLE,) * registers)


@pure
def _pack(width: int, lanes: int, high: bool, source: RegTensor) -> RegTensor:
    def pack(halves: Array) -> Array:
        return np.roll(datapath.padded(halves[..., ::2], lanes), high * lanes // 2, axis=-1)

    return datapath.rearranged(source, UNSIGNED[width], pack)


_REPACKING = "<T, U, HighLowPart part = LOWEST>(out Reg<T> dst, Reg<U>& src)"


@table.define("Pack", _REPACKING, sampled=True)
def _pack_register(call: RegisterCall) -> Instruction:
    """The low half of each lane, into one half of the register."""
    width = call.element(elements.INTEGERS_FROM_16_BITS, "U").bytes // 2
    call.element((UNSIGNED_OF_BYTES[width],))
    lanes = call.lane_count("dst")
    high = call["part"] == "HIGHEST" and call.register("src").count == 1
    return Instruction(calling(_pack, width, lanes, high), (costs.SHUFFLE,))


@pure
def _unpack(element: ElementType, start: int, lanes: int, source: RegTensor) -> RegTensor:
    part = datapath.rearranged(source, element.numpy, lambda x: x[..., start : start + lanes])
    return RegTensor(part.data.astype(element.resized(2 * element.bytes).numpy), tidy(part.taint))


@table.define("UnPack", _REPACKING)
def _unpack_register(call: RegisterCall) -> Instruction:
    """One half of the register, with each lane extended."""
    element = call.element(elements.INTEGERS_TO_32_BITS, "U")
    call.element((element.resized(2 * element.bytes),))
    lanes = call.lane_count("dst")
    start = call.lane_count("src") - lanes if call["part"] == "HIGHEST" else 0
    return Instruction(calling(_unpack, element, start, lanes), (costs.SHUFFLE,))


def _take(lanes: Array, index: Array) -> Array:
    if index.size == index.shape[-1]:
        return lanes.take(index.ravel(), axis=-1, mode="clip")
    registers = np.arange(0, lanes.size, lanes.shape[-1]).reshape(*lanes.shape[:-1], 1)
    return lanes.take(registers + index.astype(np.intp))


@pure
def _permute(width: int, source: RegTensor, indices: RegTensor) -> RegTensor:
    index = indices.lanes(UNSIGNED[width])
    lanes = index.shape[-1]
    index = index & (lanes - 1)
    moved = datapath.rearranged(source, UNSIGNED[width], lambda x: _take(x, index))
    taint, unsure = moved.taint, indices.taint_of(lanes)
    if datapath.is_partly_defined(source, width):
        taint = datapath.unpacked_taint(_take(datapath.byte_taints(source, width), index))
        unsure = None if unsure is None else values.regroup(unsure, source.size)
    return RegTensor(moved.data, tidy(join(taint, unsure)))


@table.define("Gather", "<T, U>(out Reg<T> dst, Reg<T>& src, Reg<U>& index)")
def _gather_lanes(call: RegisterCall) -> Instruction:
    """It also permutes a register."""
    width = call.element(of_width(1, 2, 4)).bytes
    call.element((UNSIGNED_OF_BYTES[width],), "U")
    return Instruction(calling(_permute, width), (costs.PERMUTE,))


def _from_first_on(taint: values.Taint) -> values.Taint:
    """Taints every lane from the first undefined one on."""
    return None if taint is None else np.maximum.accumulate(taint, axis=-1)


@pure(results=2)
def _squeeze(width: int, mask: Mask, source: RegTensor) -> tuple[RegTensor, RegTensor]:
    """The active lanes, moved to the front, and their size in bytes."""
    lanes = source.size // width
    active, unsure = mask.active(lanes), mask.taint_of(lanes)
    order = np.argsort(~active, axis=-1, kind="stable")
    count = active.sum(axis=-1, keepdims=True)
    kept = np.arange(lanes) < count
    moved = datapath.rearranged(source, UNSIGNED[width], lambda x: _take(x, order) * kept)
    if unsure is None:
        return RegTensor(moved.data, tidy(moved.taint)), RegTensor(count * width)
    # Only the lanes that come before the first undefined bit of the mask have a known place.
    origin = unsure.max(axis=-1, keepdims=True)
    placed = (active & (_from_first_on(unsure) == 0)).sum(axis=-1, keepdims=True)
    taint = join(moved.taint, origin * (np.arange(lanes) >= placed))
    return RegTensor(moved.data, tidy(taint)), RegTensor(count * width, tidy(origin))


@table.define(
    "Squeeze",
    "<T, GatherMaskMode store = NO_STORE_REG>(out Reg<T> dst, Reg<T>& src, Mask& mask)",
    sampled=True,
)
def _squeeze_register(call: RegisterCall) -> Instruction:
    """The active lanes, moved to the front."""
    width = call.element((*elements.INTEGERS_TO_32_BITS, *HALF_AND_FLOAT)).bytes
    records_size = call["store"] == "STORE_REG"

    def run(unit: VectorUnit, source: RegTensor, mask: Mask) -> RegTensor:
        result, size = _squeeze(width, mask, source)
        if records_size:
            if "squeezed" in unit.special:
                reason = "two Squeezes with STORE_REG have no StoreUnAlign between them"
                remedy = "store the earlier result with StoreUnAlign, or give it NO_STORE_REG"
                unit.report(Fault("undefined-behaviour", reason, remedy=remedy))
            unit.special["squeezed"] = unit.number(size)
        return result

    return Instruction(run, (Cost(Port.CROSS_LANE, 5, 13),))


@pure
def _count_earlier(element: ElementType, lanes: int, mask: Mask) -> RegTensor:
    active, unsure = mask.active(lanes), _from_first_on(mask.taint_of(lanes))
    if unsure is not None:
        unsure = np.roll(unsure, 1, axis=-1) * (np.arange(lanes) > 0)
    return RegTensor((np.cumsum(active, axis=-1) - active).astype(element.numpy), tidy(unsure))


@table.define("Unsqueeze", "<T>(out Reg<T> dst, Mask& mask)")
def _unsqueeze(call: RegisterCall) -> Instruction:
    """Each lane counts the active lanes below it."""
    element, lanes = call.element(elements.INTEGERS_TO_32_BITS), call.lane_count("dst")
    return Instruction(calling(_count_earlier, element, lanes), (costs.PERMUTE,))


@pure
def _histogram(
    first: int, cumulative: bool, mask: Mask, old: RegTensor, src: RegTensor
) -> RegTensor:
    data, active = np.broadcast_arrays(src.lanes(U8.numpy), mask.active(256))
    rows = np.arange(data.size // 256).reshape(*data.shape[:-1], 1)
    counts = np.bincount((rows * 256 + data)[active], minlength=data.size).reshape(data.shape)
    if cumulative:
        counts = counts.cumsum(axis=-1)
    unsure = mask.select_taint(256, src.taint_of(256), None)
    if unsure is not None:
        unsure = np.repeat(unsure.max(axis=-1, keepdims=True), 128, axis=-1)
    total = old.lanes(U16.numpy) + counts[..., first : first + 128].astype(np.uint16)
    return RegTensor(total, join(old.taint_of(128), unsure))


@table.define(
    "Histograms",
    "<T, U, HistogramsBinType bin, HistogramsType type>(inout Reg<U> dst, Reg<T>& src, Mask& mask)",
    sampled=True,
)
def _histograms(call: RegisterCall) -> Instruction:
    """Adds the counts of 128 byte values to `dst`."""
    call.element((U8,))
    call.element((U16,), "U")
    first = 128 * (call.choice("bin", "BIN0", "BIN1") == "BIN1")
    cumulative = call["type"] == "ACCUMULATE"
    return Instruction(entries.under_mask(_histogram, first, cumulative), (costs.PERMUTE,))
