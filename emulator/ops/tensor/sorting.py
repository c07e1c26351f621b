"""Sorts, in descending order of score. A *record* is 8 bytes: the score, then a 32-bit index."""

from functools import lru_cache

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import BufferPointer, ContiguousParts, Core, VectorUnit
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.ops.register.datapath import byte_taints, spread, unpacked_taint
from ascend_lang.emulator.ops.tensor import entries, moves, overlap
from ascend_lang.emulator.ops.tensor.accesses import LOAD_BYTES, STORE_BYTES
from ascend_lang.emulator.ops.tensor.elementwise import UNARY
from ascend_lang.emulator.ops.tensor.entries import Given, pinned
from ascend_lang.emulator.values import UNSIGNED, Array, RegTensor, join, pure, tidy
from ascend_lang.hardware.dtypes import U32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.hardware.target import Pipe

table = entries.tensor_table()

_RECORD = 8  # bytes
_GROUP = 32  # the records that one repeat of `Sort32` sorts
_WAYS = 4  # of a merge
_MAX_LIST = 4095
_TAKEN = "VMS4_SR"  # the special register: 16 bits for each list of the last merge
# No timings are published. These assume that a merge gives one record a cycle, and `Sort32` two.
_MERGED_PER_CYCLE, _SORTED_PER_CYCLE, _LATENCY = 1, 2, 20


def _cost(cycles: int) -> Cost:
    return Cost(Port.CROSS_LANE, max(cycles, 1), cycles + _LATENCY)


def _keys(element: ElementType, records: RegTensor) -> Array:
    """Integers that rise as the scores fall. NaN comes first, and the two zeros are equal."""
    scores = records.lanes(element.numpy)[..., :: _RECORD // element.bytes].astype(np.float32)
    bits = (scores + np.float32(0)).view(np.int32).astype(np.int64)
    return np.where(np.isnan(scores), -(1 << 32), np.where(bits < 0, bits & 0x7FFF_FFFF, -bits))


def _score_taint(records: RegTensor) -> Array | None:
    taint = records.taint_of(records.size // U32.bytes)
    return None if taint is None else tidy(taint[..., ::2])


def _in_order(keys: Array, group: int, records: RegTensor) -> RegTensor:
    """Each group, sorted. One undefined score makes the whole of its group undefined."""
    order = np.argsort(keys.reshape(*keys.shape[:-1], -1, group), axis=-1, kind="stable")
    order = (order + np.arange(0, keys.shape[-1], group)[:, None]).reshape(keys.shape)
    data = np.take_along_axis(records.lanes(UNSIGNED[_RECORD]), order, axis=-1)
    if records.taint is None:
        return RegTensor(data)
    taints, order = np.broadcast_arrays(byte_taints(records, _RECORD), order)
    unsure = _score_taint(records)
    if unsure is not None:
        by_group = unsure.reshape(*unsure.shape[:-1], -1, group).max(axis=-1)
        unsure = np.repeat(by_group, group * _RECORD, axis=-1)
    return RegTensor(data, join(unpacked_taint(np.take_along_axis(taints, order, axis=-1)), unsure))


@pure
def _sorted(element: ElementType, group: int, scores: RegTensor, indices: RegTensor) -> RegTensor:
    width = element.bytes
    words = moves.moved(width, lambda lanes: spread(lanes, U32.bytes // width), scores)
    records = moves.transposed(U32.bytes, 2, words, indices)
    return _in_order(_keys(element, records), group, records)


@pure(results=2)
def _merged(element: ElementType, *lists: RegTensor) -> tuple[RegTensor, RegTensor]:
    """All the records, and how many each list has given when the first of them runs out.

    A merge takes the best of the lists' heads. That is a stable sort by the worst score so far in
    each record's own list, even if the lists are not sorted.
    """
    keys = moves.side_by_side([np.maximum.accumulate(_keys(element, x), axis=-1) for x in lists])
    records = moves.moved(_RECORD, lambda lanes: lanes, *lists)
    ends = np.cumsum([each.size // _RECORD for each in lists])
    places = np.argsort(np.argsort(keys, axis=-1, kind="stable"), axis=-1)
    is_taken = places <= places[..., ends - 1].min(axis=-1, keepdims=True)
    taken = np.add.reduceat(is_taken, np.r_[0, ends[:-1]], axis=-1, dtype=np.uint64)
    unsure = _score_taint(records)
    origin = None if unsure is None else unsure.max(axis=-1, keepdims=True)
    return _in_order(keys, int(ends[-1]), records), RegTensor(taken, origin)


@lru_cache(maxsize=256)
def _sorter(element: ElementType, repeats: int, is_full: bool) -> Instruction:
    """A full sort merges the groups four at a time, and copies each round's result."""
    count, rounds = repeats * _GROUP, ((repeats - 1).bit_length() + 1) // 2 * is_full
    merge = _cost(count // _MERGED_PER_CYCLE + count * _RECORD // REGISTER_BYTES)

    def run(unit: VectorUnit, scores: BufferPointer, indices: BufferPointer) -> RegTensor:
        values = unit.load(scores, count * element.bytes, BLOCK_BYTES)
        numbers = unit.load(indices, count * U32.bytes, BLOCK_BYTES)
        return _sorted(element, count if is_full else _GROUP, values, numbers)

    steps = (_cost(count // _SORTED_PER_CYCLE), *(merge,) * rounds)
    return Instruction(run, steps, "Sort" if is_full else "Sort32")


def _sort(
    unit: VectorUnit,
    sorter: Instruction,
    size: int,
    scores: BufferPointer,
    indices: BufferPointer,
    *targets: BufferPointer,
) -> None:
    records = unit.perform(sorter, scores, indices)
    for target in targets:
        unit.store(ContiguousParts(target, size, BLOCK_BYTES), records)


_SCORES = f"{UNARY}, Local<uint32_t> indices"


@table.define("Sort32", f"<T>({_SCORES}, int32_t repeats)")
@table.define("Sort", f"<T, bool full>({_SCORES}, Local<T> scratch, int32_t repeats)")
def _sort_groups(call: VendorCall) -> Instruction:
    element, is_full = call.element(HALF_AND_FLOAT), bool(call.arguments.get("full"))

    def run(core: Core, given: Given) -> None:
        if repeats := _repeat_count(call.name, given):
            targets = [given["dst"], given["scratch"]] if is_full else [given["dst"]]
            sorter, size = _sorter(element, repeats, is_full), repeats * _GROUP * _RECORD
            entries.run_fixed(core, _sort, sorter, size, given["src"], given["indices"], *targets)

    return entries.by_name(call, run)


def _repeat_count(name: str, given: Given) -> int:
    repeats = int(given["repeats"])
    if not 0 <= repeats <= 255:
        raise Fault("out-of-bounds", f"`{name}` takes 0 to 255 repeats, not {repeats}")
    return repeats


@lru_cache(maxsize=256)
def _merger(element: ElementType, lengths: tuple[int, ...]) -> Instruction:
    def run(unit: VectorUnit, *lists: BufferPointer) -> tuple[RegTensor, RegTensor]:
        parts = zip(lists, lengths, strict=True)
        return _merged(element, *(unit.load(at, n * _RECORD, _RECORD) for at, n in parts))

    return Instruction(run, (_cost(sum(lengths) // _MERGED_PER_CYCLE),), "MrgSort")


def _merge(
    unit: VectorUnit,
    element: ElementType,
    lengths: tuple[int, ...],
    repeats: int,
    stops: bool,
    dst: BufferPointer,
    *lists: BufferPointer,
) -> None:
    size = sum(lengths) * _RECORD
    for repeat in range(repeats):
        sources = (at.moved(repeat * size) for at in lists)
        records, taken = unit.perform(_merger(element, lengths), *sources)
        if stops:
            counts = [unit.number(moves.sliced(8, n, n + 1, 1, taken)) for n in range(len(lists))]
            unit.special[_TAKEN] = _packed(counts)
            size = sum(counts) * _RECORD
        unit.store(ContiguousParts(dst.moved(repeat * size), size, BLOCK_BYTES), records)


def _packed(counts: list[int]) -> int:
    return sum(count << 16 * position for position, count in enumerate(counts))


def _valid_lists(given: Given) -> list[tuple[BufferPointer, int]]:
    valid = int(given["valid"])
    if valid not in (3, 7, 15):
        raise Fault("undefined-behaviour", f"`MrgSort` needs a validBit of 3, 7 or 15, not {valid}")
    lengths = [int(given["lengths"].moved(n).value) for n in range(valid.bit_count())]
    if max(lengths) > _MAX_LIST:
        reason = f"`MrgSort` takes lists of up to {_MAX_LIST} records, not {max(lengths)}"
        raise Fault("out-of-bounds", reason)
    return [(pinned(given[f"list{n}"]), length) for n, length in enumerate(lengths)]


@table.define(
    "__merge_sort",
    f"<T>(Local<T> dst, {', '.join(f'Local<T> list{n}' for n in range(_WAYS))}, "
    "Array<uint16_t> lengths, bool stops, uint16_t valid, uint8_t repeats)",
)
def _merge_lists(call: VendorCall) -> Instruction:
    """`MrgSort`, once the built-in header has taken its structs apart."""
    element = call.element(HALF_AND_FLOAT)

    def run(core: Core, given: Given) -> None:
        lists, stops, repeats = _valid_lists(given), bool(given["stops"]), int(given["repeats"])
        lengths = [length for _, length in lists]
        if repeats > 1 and (stops or len(lists) < _WAYS or len(set(lengths)) > 1):
            reason = (
                "`MrgSort` repeats only over four lists of one length, which it does not stop in"
            )
            raise Fault("undefined-behaviour", reason)
        is_over = not repeats or not any(lengths) or (stops and not all(lengths))
        core.special[_TAKEN] = 0 if is_over else _packed(lengths)
        if is_over:
            return
        size = 1 if stops else repeats * sum(lengths) * _RECORD
        for start, length in lists:
            overlap.require_apart(core, "MrgSort", given["dst"], size, start, length * _RECORD)
        starts, filled = zip(*((at, length) for at, length in lists if length), strict=True)
        entries.run_fixed(core, _merge, element, filled, repeats, stops, given["dst"], *starts)

    return entries.by_name(call, run)


def _taken(core: Core) -> tuple[int, ...]:
    core.synchronise("drain", Pipe.V)
    return tuple(core.special.get(_TAKEN, 0) >> 16 * n & 0xFFFF for n in range(_WAYS))


table.add(
    "GetMrgSortResult",
    f"({', '.join(f'out uint16_t taken{n}' for n in range(_WAYS))})",
    Instruction(_taken),
)

_SPLIT = Instruction(
    lambda unit, *operands: moves.sliced(*operands), (costs.SHUFFLE,), "DeInterleave"
)


def _split_records(unit: VectorUnit, width: int, repeats: range, *tensors: BufferPointer) -> None:
    scores, indices, src = tensors
    for repeat in repeats:
        records = unit.perform(
            LOAD_BYTES, src.moved(repeat * REGISTER_BYTES), REGISTER_BYTES, BLOCK_BYTES
        )
        for dst, size, first in ((scores, width, 0), (indices, U32.bytes, 1)):
            value = unit.perform(_SPLIT, size, first, None, _RECORD // size, records)
            at = dst.moved(repeat * _GROUP * size)
            unit.perform(STORE_BYTES, at, _GROUP * size, BLOCK_BYTES, value)


@table.define(
    "Extract", "<T>(Local<T> dst, Local<uint32_t> indices, Local<T> src, int32_t repeats)"
)
def _extract(call: VendorCall) -> Instruction:
    width = call.element(HALF_AND_FLOAT).bytes

    def run(core: Core, given: Given) -> None:
        tensors = given["dst"], given["indices"], given["src"]
        entries.run_fixed(
            core, _split_records, width, range(_repeat_count(call.name, given)), *tensors
        )

    return entries.by_name(call, run)


@table.define("Concat", "<T>(out Local<T> dst, Local<T> src, Local<T> scratch, int32_t repeats)")
def _concat(call: VendorCall) -> Instruction:
    """This chip sorts scores where they lie, so `dst` becomes another name for `src`."""
    call.element(HALF_AND_FLOAT)
    return Instruction(lambda core, src, scratch, repeats: src)


@table.define("GetSortLen GetSortOffset", "<T>(uint32_t records) -> uint32_t")
def _sorted_length(call: VendorCall) -> Instruction:
    each = _RECORD // call.element(HALF_AND_FLOAT).bytes
    return Instruction(lambda core, records: records * each & 0xFFFF_FFFF)
