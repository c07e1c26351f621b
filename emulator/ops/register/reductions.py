"""Reductions across the lanes of one register."""

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, INTEGERS_FROM_16_BITS
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register.datapath import BLOCKS, evaluate, padded
from ascend_lang.emulator.ops.register.entries import ZEROING, RegisterCall, RegisterTable
from ascend_lang.emulator.values import UNSIGNED, Array, Mask, RegTensor, pure, regroup, tidy
from ascend_lang.hardware.dtypes import F16, S16, S32, U16, U32, ElementType

table = RegisterTable(reads="all lanes")

_TYPES = (*INTEGERS_FROM_16_BITS, *HALF_AND_FLOAT)
_SUM_TYPES = {S16: S32, U16: U32}
_SUM_LATENCY = {"Reduce": 20, "ReduceDataBlock": 13, "PairReduceElem": 8}
_EXTREME_LATENCY = {"Reduce": 13, "ReduceDataBlock": 10}


def _one_nan(values: Array) -> Array:
    """numpy picks between two NaNs by the shape of the array, so give them all the same bits."""
    return np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values


def _result(values: Array, groups: int, source: RegTensor, size: int) -> RegTensor:
    """A register that begins with `values`, which come evenly from `groups` parts of `source`."""
    lanes = size // values.itemsize
    taint = None
    if source.taint is not None:
        by_group = regroup(source.taint, groups)
        taint = tidy(padded(regroup(by_group, values.shape[-1]), lanes))
    return RegTensor(padded(values, lanes), taint)


@pure
def _tree_sum(
    element: ElementType, groups: int, saturate: bool, mask: Mask, source: RegTensor
) -> RegTensor:
    """Neighbours are added, then neighbouring sums, until one is left for each group."""
    lanes = source.lanes(element.numpy)
    active = mask.zeroing(lanes, source.taint_of(lanes.shape[-1]))
    total = _SUM_TYPES.get(element, element)
    sums = active.data.astype(total.numpy, copy=False)
    while sums.shape[-1] > groups:
        sums = evaluate(np.add, total, saturate, sums[..., 0::2], sums[..., 1::2])
    return _result(_one_nan(sums), groups, active, source.size)


def _ranks(lanes: Array, element: ElementType, highest: bool) -> Array:
    """Integers that order as the lanes do, with -0 below +0 and NaN at the winning end."""
    if not element.is_float:
        return lanes
    bits = lanes.view(f"int{element.bits}")
    limits = np.iinfo(bits.dtype)
    ranks = bits ^ ((bits >> element.bits - 1) & limits.max)
    np.copyto(ranks, limits.max if highest else limits.min, where=np.isnan(lanes))
    return ranks


@pure
def _extreme(
    element: ElementType, groups: int, highest: bool, saturate: bool, mask: Mask, source: RegTensor
) -> RegTensor:
    """Each group's maximum or minimum. One of a whole register is followed by its first index."""
    lanes = source.lanes(element.numpy)
    count = lanes.shape[-1]
    if element.is_float:
        identity = -np.inf if highest else np.inf
    else:
        identity = element.lowest if highest else element.highest
    active = mask.select(lanes, source.taint_of(count), np.full(count, identity, lanes.dtype), None)
    grouped = active.data.reshape(*active.data.shape[:-1], groups, -1)
    ranks = _ranks(grouped, element, highest)
    index = (np.argmax if highest else np.argmin)(ranks, axis=-1, keepdims=True)
    values = np.take_along_axis(grouped, index, axis=-1)[..., 0]
    if saturate:
        values = floats.saturate(values, element)
    if groups == 1 and not element.is_wide:
        raw_index = index[..., 0].astype(UNSIGNED[element.bytes]).view(values.dtype)
        values = np.concatenate((values, raw_index), axis=-1)
    return _result(values, groups, active, source.size)


def _reduction(call: RegisterCall, element: ElementType, groups: int) -> Instruction:
    call.require_zeroing()
    kind = call.choice("type", "SUM", "MAX", "MIN")
    total = _SUM_TYPES.get(element, element) if kind == "SUM" else element
    if call.element() is not total:
        call.refuse(f"of {element.c_name} gives {total.c_name}, which must be the type of `dst`")

    def run(unit: VectorUnit, source: RegTensor, mask: Mask) -> RegTensor:
        saturate = element is F16 and saturates(unit, F16)
        if kind == "SUM":
            return _tree_sum(element, groups, saturate, mask, source)
        return _extreme(element, groups, kind == "MAX", saturate, mask, source)

    latencies = _SUM_LATENCY if kind == "SUM" else _EXTREME_LATENCY
    step = Cost(Port.CROSS_LANE, 1, latencies[call.name])
    if element.is_wide:
        return Instruction(run, (step, step, *call.wide_steps("dst", costs.ADD, 9)))
    return Instruction(run, (step,))


_ONE_TYPE = f"<{{}} type = SUM, T, {ZEROING}>(out Reg<T> dst, Reg<T> src, Mask mask)"
_TWO_TYPES = f"<ReduceType type = SUM, T, U, {ZEROING}>(out Reg<T> dst, Reg<U> src, Mask mask)"


@table.define("Reduce", _TWO_TYPES, sampled=True)
def _whole(call: RegisterCall) -> Instruction:
    """A sum is a tree over neighbouring lanes. A maximum or minimum has its first index next."""
    return _reduction(call, call.element(_TYPES, "U"), 1)


@table.define("ReduceDataBlock", _ONE_TYPE.format("ReduceType"), _TWO_TYPES, sampled=True)
def _by_block(call: RegisterCall) -> Instruction:
    """`Reduce` of each 32-byte block, with no index."""
    types = [element for element in _TYPES if not element.is_wide]
    element = call.element(types, "U" if "U" in call.arguments else "T")
    return _reduction(call, element, BLOCKS)


@table.define("PairReduceElem", _ONE_TYPE.format("PairReduce"), sampled=True)
def _by_pair(call: RegisterCall) -> Instruction:
    """The sum of each pair of lanes."""
    return _reduction(call, call.element(HALF_AND_FLOAT), call.lane_count("dst") // 2)
