"""Operations across lanes: reductions, broadcasts and shuffles, for every type."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, S32, U32, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.updates import identity
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.select import vectors
from ascend_lang.tir_passes.simd.select.arithmetic import compute
from ascend_lang.tir_passes.simd.select.masks import LaneMask, PrefixMask, full_mask
from ascend_lang.tir_passes.simd.select.values import Value, convert
from ascend_lang.tir_passes.simd.select.vectors import Vector, part_count
from ascend_lang.tir_passes.simd.select.wide import WideVector

_IN_HARDWARE = {"sum": "add", "max": "max", "min": "min"}  # each with its lane-wise operation
_OPERATIONS = _IN_HARDWARE | {"bitand": "bit_and", "bitor": "bit_or", "bitxor": "bit_xor"}
# Bools are reduced as the integers 0 and 1. Any other kind is "max".
_ON_BOOLS: dict[str, Any] = {"bitand": "min", "min": "min", "fmin": "min", "bitxor": "sum"}


def move_lanes(function: Callable[..., Vector], *values: Value) -> Value:
    """Apply a function that only moves the lanes of vectors to values of any type."""
    first = values[0]
    if isinstance(first, WideVector):
        return first.by_word(function, *values[1:])
    if isinstance(first, LaneMask):
        unit = UNSIGNED_OF_BYTES[first.slot]
        return convert(function(*(convert(value, unit) for value in values)), BOOL)
    return function(*values)


def broadcast_first(value: Value, lanes: int) -> Value:
    def spread(vector: Vector) -> Vector:
        first = Vector(vector.code, vector.lanes, vector.parts[:1])
        if vector.scalar is None:
            first = first.apply(isa.DUPLICATE)
        return Vector(vector.code, lanes, first.parts * part_count(vector.element, lanes))

    return move_lanes(spread, value)


def shuffle(value: Value, indices: Value) -> Value:
    def permute(vector: Vector) -> Vector:
        data, count = vector.slots(), len(vector.parts)
        lane = convert(indices, UNSIGNED_OF_BYTES[vector.width])
        position = lane >> (count.bit_length() - 1)

        def from_part(p: int) -> Vector:
            source = data.with_parts([data.parts[p]] * count)
            return data.with_parts(source.each_part(isa.PERMUTE, position, masked=False)[0])

        result = from_part(0)
        for p in range(1, count):
            result = from_part(p).where((lane & (count - 1)).compare("EQ", p), result)
        return result.viewed_as(vector.element)

    return move_lanes(permute, value)


def spread(value: Value, width: int, lanes: int) -> Value:
    """Lane i of `lanes` is lane `i // width`. `value` has as many lanes, or half as many."""

    def rows(count: int, each: int) -> Vector:
        numbers = vectors.ramp(value.code, S32, count, as_index(0), as_index(1))
        return numbers >> (each.bit_length() - 1)

    def doubled(vector: Vector) -> Vector:
        if part_count(vector.element, lanes) > 1:  # the even lanes and the odd ones are alike
            half = shuffle(vector, rows(vector.lanes, width // 2))
            return Vector(vector.code, lanes, half.parts * 2)
        return shuffle(Vector(vector.code, lanes, vector.parts), rows(lanes, width) * 2)

    return (
        shuffle(value, rows(lanes, width)) if lanes == value.lanes else move_lanes(doubled, value)
    )


def combine(kind: LaneReduction, a: Value, b: Value) -> Value:
    return compute(_OPERATIONS.get(kind, kind), a, b)


def reduce(kind: LaneReduction, value: Value, mask: LaneMask, group: int, lanes: int) -> Value:
    """Lane g of `lanes` combines the active lanes of the g-th run of `group` lanes."""
    element = value.element
    if element is BOOL:
        counted = reduce(_ON_BOOLS.get(kind, "max"), convert(value, U32), mask, group, lanes)
        return convert(counted & 1, BOOL)
    if kind in ("fmax", "fmin"):
        return _reduce_skipping_nan("max" if kind == "fmax" else "min", value, mask, group, lanes)
    resized = partial(_with_lanes, lanes=lanes, only_first=group == value.lanes)
    if kind not in _IN_HARDWARE or isinstance(value, WideVector):
        totals = _by_tree(kind, value.where(mask, neutral(kind, element)), group)
        return move_lanes(resized, totals)
    working = _reduction_type(kind, value)
    if working is not element and element.is_integer and kind != "sum" and not mask.is_full:
        # The wider type's identity would not survive narrowing.
        value, mask = value.where(mask, neutral(kind, element)), full_mask(mask.code, mask.lanes)
    return convert(resized(_in_hardware(kind, convert(value, working), mask, group)), element)


def _with_lanes(vector: Vector, lanes: int, only_first: bool) -> Vector:
    """The leading lanes of `vector`, in a vector with more or fewer."""
    code, element = vector.code, vector.element
    if only_first:
        return Vector(code, lanes, vector.parts[:1] * part_count(element, lanes))
    while vector.lanes < lanes:
        vector = vectors.concatenate(vector, vector)
    while vector.lanes > lanes:
        if len(vector.parts) > 1:
            vector = vectors.interleave(*vectors.even_and_odd(vector), 0)
        else:
            vector = Vector(code, vector.lanes // 2, vectors.interleave(vector, vector, 0).parts)
    return vector


def neutral(kind: LaneReduction, element: ElementType) -> float:
    """Inactive lanes of a float sum hold -0.0, as 0.0 would change a sum of -0.0."""
    return -0.0 if kind == "sum" and element.is_float else identity(kind, element).value


def _reduction_type(kind: LaneReduction, value: Vector) -> ElementType:
    """A type that the chip reduces, that fills its slots, and whose sums keep their type."""
    element = value.element
    fills_slots = element.bytes == value.width
    if element in isa.REDUCE.types and fills_slots and (kind != "sum" or not element.is_narrow):
        return element
    return F32 if element.is_float else S32


def _reduce_skipping_nan(
    kind: LaneReduction, value: Value, mask: LaneMask, group: int, lanes: int
) -> Value:
    if not value.element.is_float:
        return reduce(kind, value, mask, group, lanes)
    floats = convert(value, F32)
    numbers = mask & floats.compare("EQ", floats)
    every = full_mask(mask.code, mask.lanes)
    found = convert(reduce("max", convert(numbers, U32), every, group, lanes), BOOL)
    extremes = reduce(kind, floats, numbers, group, lanes)
    return convert(extremes.where(found, math.nan), value.element)


def _by_tree(kind: LaneReduction, value: Value, group: int) -> Value:
    """Combine neighbouring lanes, then neighbouring results, until each group is one lane."""
    for _ in range(group.bit_length() - 1):
        if kind == "sum" and value.element in isa.REDUCE_PAIRS.types and len(value.parts) == 1:
            value = value.apply(isa.REDUCE_PAIRS, template=["Reg::PairReduce::SUM"])
            continue
        even = move_lanes(lambda v: vectors.deinterleave(v, v, 0), value)
        odd = move_lanes(lambda v: vectors.deinterleave(v, v, 1), value)
        value = combine(kind, even, odd)
    return value


def _in_hardware(kind: LaneReduction, value: Vector, mask: LaneMask, group: int) -> Vector:
    """The result has fewer lanes than `value`, if that takes several registers."""
    per_block = value.element.per_block
    if len(value.parts) > 1 and group > 1 and isinstance(mask, PrefixMask):
        count = known_int(mask.count)
        if count is not None and count % 2 == 0:  # the two lanes of a pair are alike active or not
            paired = combine(kind, *vectors.even_and_odd(value))
            halved = PrefixMask(value.code, paired.lanes, count // 2)
            return _in_hardware(kind, paired, halved, group // 2)
    if len(value.parts) > 1 or group < per_block:
        value = value.where(mask, neutral(kind, value.element))
    if group == 1:
        return value
    if len(value.parts) > 1:
        paired = combine(kind, *vectors.even_and_odd(value))
        return _in_hardware(kind, paired, full_mask(value.code, paired.lanes), group // 2)
    if group < per_block:
        return _by_tree(kind, value, group)
    whole = group * value.element.bytes == REGISTER_BYTES
    instruction = isa.REDUCE if whole else isa.REDUCE_BLOCKS
    template = [f"Reg::ReduceType::{kind.upper()}"]
    (parts,) = value.each_part(instruction, mask, template=template, masked=False)
    result = value.with_parts(parts)
    return result if whole else _by_tree(kind, result, group // per_block)
