"""Reductions of each pair, block or repeat, and of a whole tensor."""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import Accesses, BufferPointer, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, INTEGERS, INTEGERS_FROM_16_BITS
from ascend_lang.emulator.ops import costs, vendor
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.datapath import BLOCKS
from ascend_lang.emulator.ops.tensor import accesses, entries, moves
from ascend_lang.emulator.ops.tensor.accesses import STORE_BYTES, Tensor
from ascend_lang.emulator.ops.tensor.addressing import (
    MASK,
    SET_MASK,
    Repeats,
    counted,
    is_counter_mode,
    mask_of,
    ones,
    repeats_of,
)
from ascend_lang.emulator.ops.tensor.elementwise import UNARY, require_maskable
from ascend_lang.emulator.ops.tensor.entries import Given, Step, lanewise, pinned, with_scalar
from ascend_lang.emulator.values import Array, Mask, RegTensor, pure
from ascend_lang.hardware.dtypes import U32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.hardware.target import Pipe

table = entries.tensor_table()

_VALUE_INDEX, _INDEX_VALUE, _ONLY_VALUE, _ONLY_INDEX = vendor.ENUMS["ReduceOrder"].members.values()
_MOST_ADDED_FIRST = 4  # a sum adds this many repeats lane by lane; of more, it reduces each


def _reducer(name: str, kind: str, target: ElementType, source: ElementType) -> Step:
    operands = ctype.Register(target), ctype.Register(source), ctype.MASK
    enum = "PairReduce" if name == "PairReduceElem" else "ReduceType"
    return entries.step(entries.register_call(name, operands, f"{enum}::{kind}"))


class _Results(NamedTuple):
    """Where the result of each repeat goes."""

    start: BufferPointer
    size: int
    stride: int = 1  # in results

    def store(self, unit: VectorUnit, repeat: int, value: Any) -> None:
        at = self.start.moved(repeat * self.stride * self.size)
        unit.perform(STORE_BYTES, at, self.size, min(self.size, BLOCK_BYTES), value)


def _reduce_each(
    unit: VectorUnit, reduce: Step, repeats: Repeats, results: _Results, src: Tensor
) -> None:
    for repeat, mask in repeats.masks():
        results.store(unit, repeat, reduce(unit, src.load(unit, repeat, mask), mask))


@pure
def _index_first(width: int, keeps_value: bool, value: RegTensor) -> RegTensor:
    """A value and its index, as the index and then the value or a zero."""

    def swap(lanes: Array) -> Array:
        return lanes[..., 1::-1] * np.array([1, keeps_value], lanes.dtype)

    return moves.moved(width, swap, value)


def _with_index_first(reduce: Step, width: int, keeps_value: bool) -> Step:
    swap = Instruction(
        lambda unit, value, mask: _index_first(width, keeps_value, value),
        (costs.SHUFFLE, costs.SHUFFLE),
        "Interleave",
    )
    return entries.chain(reduce, entries.step(swap))


_STRIDES = "int32_t stride, int32_t blockStride, int32_t repeatStride"
_MASK_FIRST = f"{MASK}, int32_t repeats, {_STRIDES}"
_BY_TYPE = f"<ReduceType kind, T, U, {SET_MASK}>(Local<T> dst, Local<U> src, {_MASK_FIRST}"
_OLDER = f"<U, {SET_MASK}, T>(Local<T> dst, Local<U> src,"
_ORDER = "ReduceOrder order = 0"


@table.define("ReduceRepeat", f"{_BY_TYPE}, {_ORDER})")
@table.define("ReduceDataBlock ReducePairElem", f"{_BY_TYPE})")
@table.define("WholeReduceMax WholeReduceMin", f"{_OLDER} {_MASK_FIRST}, {_ORDER})")
@table.define("WholeReduceSum", f"{_OLDER} {_MASK_FIRST})")
@table.define(
    "BlockReduceSum BlockReduceMax BlockReduceMin PairReduceSum",
    f"{_OLDER} int32_t repeats, {MASK}, {_STRIDES})",
)
@table.define(
    "RepeatReduceSum",
    f"{_OLDER} int32_t repeats, {MASK}, int32_t unused, int32_t blockStride, int32_t stride, "
    "int32_t repeatStride)",
)
def _by_repeat(call: VendorCall) -> Instruction:
    target, source = call.element(), call.element(of="U")
    require_maskable(call, source)
    kind, width = call.arguments.get("kind", call.name[-3:].upper()), target.bytes
    if "Block" in call.name:
        name, size = "ReduceDataBlock", BLOCKS * width
    elif "Pair" in call.name:
        name, size = "PairReduceElem", REGISTER_BYTES // 2
    else:
        name, size = "Reduce", width
    call.element(None if name == "Reduce" else HALF_AND_FLOAT, "U")
    reduce = _reducer(name, kind, target, source)
    by_order = dict.fromkeys(vendor.ENUMS["ReduceOrder"].members.values(), (reduce, size))
    if name == "Reduce" and kind != "SUM":
        by_order[_VALUE_INDEX] = reduce, 2 * width
        by_order[_INDEX_VALUE] = _with_index_first(reduce, width, True), 2 * width
        by_order[_ONLY_INDEX] = _with_index_first(reduce, width, False), U32.bytes
    access = accesses.strided(source, source.lanes)

    def run(core: Core, given: Given) -> None:
        compute, size = by_order.get(int(given.get("order", _VALUE_INDEX)), by_order[_ONLY_VALUE])
        repeats = repeats_of(core, given, source.lanes, call["setMask"])
        results = _Results(pinned(given["dst"]), size, int(given["stride"]))
        src = access.of(given["src"], given["blockStride"], given["repeatStride"])
        entries.run_fixed(core, _reduce_each, compute, repeats, results, src)

    return entries.by_name(call, run)


def _merging(name: str, element: ElementType) -> Step:
    """Combines two registers in the active lanes, and keeps the first in the others."""
    combine = lanewise(name, element, 2, None, "MaskMergeMode::MERGING")
    return lambda unit, total, value, mask: combine(unit, total, total, value, mask)


def _at_least_one(repeats: Repeats) -> Repeats:
    return repeats if repeats.times else Repeats(1, repeats.lanes, 0, 0)


def _used_lanes(repeats: Repeats) -> Mask:
    return mask_of(repeats.bits_of(0), repeats.lanes)


def _add_then_reduce(
    unit: VectorUnit, add: Step, reduce: Step, repeats: Repeats, result: _Results, src: Tensor
) -> None:
    """The repeats are added lane by lane: in pairs and then in turn, as the library does."""
    terms = [(src.load(unit, repeat, mask), mask) for repeat, mask in repeats.masks()]
    pairs = [terms[n : n + 2] for n in range(0, len(terms), 2)]
    sums = [(add(unit, a, *rest[0]) if rest else a, mask) for (a, mask), *rest in pairs]
    total = sums[0][0]
    for value, mask in sums[1:]:
        total = add(unit, total, value, mask)
    result.store(unit, 0, reduce(unit, total, _used_lanes(repeats)))


def _reduce_in_rounds(
    unit: VectorUnit, reduce: Step, repeats: Repeats, result: _Results, src: Tensor, work: Tensor
) -> None:
    """Each round leaves the sum of each repeat in `work`, until only one repeat is left."""
    while repeats.times > 1:
        _reduce_each(unit, reduce, repeats, _Results(work.start, result.size), src)
        unit.barrier(Accesses.VEC_STORE, Accesses.VEC_LOAD)
        repeats, src = counted(repeats.times, repeats.lanes), work
    _reduce_each(unit, reduce, repeats, result, src)


_WHOLE = f"{UNARY}, Local<T> scratch"
_WHOLE_REPEATS = f"{_WHOLE}, {MASK}, int32_t repeats, int32_t repeatStride"


@table.define("ReduceSum", f"<T, {SET_MASK}>({_WHOLE}, int32_t count)", f"<T>({_WHOLE_REPEATS})")
@table.define("__ReduceSum", f"<T, {SET_MASK}>({_WHOLE}, int32_t count)")  # for last_sum.h
def _sum(call: VendorCall) -> Instruction:
    element = call.element((*HALF_AND_FLOAT, *INTEGERS[4:]))
    require_maskable(call, element)
    add, reduce = _merging("Add", element), _reducer("Reduce", "SUM", element, element)
    access = accesses.contiguous(element, element.lanes)

    def run(core: Core, given: Given) -> None:
        repeats = _at_least_one(repeats_of(core, given, element.lanes))
        result = _Results(pinned(given["dst"]), element.bytes)
        src = access.of(given["src"], 1, given.get("repeatStride"))
        is_count = "count" in given or is_counter_mode(core)
        if element.is_wide or (is_count and repeats.times <= _MOST_ADDED_FIRST):
            entries.run_fixed(core, _add_then_reduce, add, reduce, repeats, result, src)
        else:
            work = access.of(given["scratch"])
            entries.run_fixed(core, _reduce_in_rounds, reduce, repeats, result, src, work)
        if "count" in given and element.is_float:  # the library then reads the sum as a scalar
            core.synchronise("drain", Pipe.V)

    return entries.by_name(call, run)


class _Extreme:
    """The maximum or minimum of a whole tensor. As in the library, it starts from a finite end."""

    def __init__(self, kind: str, element: ElementType) -> None:
        vector, index = ctype.Register(element), element.unsigned
        self._element = element
        self._start = element.numpy.type(element.lowest if kind == "Max" else element.highest)
        self._splat = entries.splatter(element)
        self._combine = _merging(kind, element)
        self._reduce = _reducer("Reduce", kind.upper(), element, element)
        self._differs, self._equals = (
            entries.register_call("Compare", [ctype.MASK, vector, vector, ctype.MASK], None, mode)
            for mode in ("CMPMODE::NE", "CMPMODE::EQ")
        )
        signed = ctype.Register(index.signed), ctype.Scalar(index.signed)
        self._count = entries.register_call("Arange", signed)
        self._advance, self._select = with_scalar("Adds", index), lanewise("Select", index, 2)
        self._spread = lanewise("Duplicate", element, 1)
        self._lowest = _reducer("Reduce", "MIN", index, index)

    def value(self, unit: VectorUnit, repeats: Repeats, dst: BufferPointer, src: Tensor) -> None:
        best = unit.perform(self._splat, self._start)
        for repeat, mask in repeats.masks():
            best = self._combine(unit, best, src.load(unit, repeat, mask), mask)
        result = self._reduce(unit, best, _used_lanes(repeats))
        _Results(dst, self._element.bytes).store(unit, 0, result)

    def value_and_index(
        self, unit: VectorUnit, repeats: Repeats, dst: BufferPointer, src: Tensor, step: int
    ) -> None:
        """`step` is the difference between the indices of two neighbouring repeats."""
        width, used = self._element.bytes, _used_lanes(repeats)
        every = mask_of(ones(repeats.lanes), repeats.lanes)
        best = unit.perform(self._splat, self._start)
        where = indices = unit.perform(self._count, 0)
        for repeat, mask in repeats.masks():
            before, best = best, self._combine(unit, best, src.load(unit, repeat, mask), mask)
            where = self._select(
                unit, indices, where, unit.perform(self._differs, before, best, mask)
            )
            indices = self._advance(unit, indices, self._element.unsigned.wrap(step), every)
        result = self._reduce(unit, best, used)
        winners = unit.perform(self._equals, best, self._spread(unit, result, every), used)
        unit.require_aligned(dst, min(2 * width, 8))
        for position, value in enumerate((result, self._lowest(unit, where, winners))):
            _Results(dst, width).store(unit, position, value)


@table.define(
    "ReduceMax ReduceMin",
    f"<T>({_WHOLE}, int32_t count, bool index = 0)",
    f"<T>({_WHOLE_REPEATS}, bool index = 0)",
)
def _extreme(call: VendorCall) -> Instruction:
    element = call.element((*HALF_AND_FLOAT, *INTEGERS_FROM_16_BITS))
    require_maskable(call, element)
    extreme, access = _Extreme(call.name[-3:], element), accesses.contiguous(element, element.lanes)

    def run(core: Core, given: Given) -> None:
        repeats = _at_least_one(repeats_of(core, given, element.lanes))
        dst, src = given["dst"], access.of(given["src"], 1, given.get("repeatStride"))
        if not given.get("index"):
            entries.run_fixed(core, extreme.value, repeats, dst, src)
            return
        step = element.lanes if is_counter_mode(core) else src.repeat_bytes // element.bytes
        entries.run_fixed(core, extreme.value_and_index, repeats, dst, src, step)

    return entries.by_name(call, run)
