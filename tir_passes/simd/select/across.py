"""Operations across lanes: reductions, broadcasts and shuffles, for every type."""

import math
from collections.abc import Callable

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, S32, U32, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.simd.select import vectors
from ascend_lang.tir_passes.simd.select.arithmetic import compute
from ascend_lang.tir_passes.simd.select.masks import Mask, full_mask
from ascend_lang.tir_passes.simd.select.values import Value, convert
from ascend_lang.tir_passes.simd.select.vectors import Vector, part_count
from ascend_lang.tir_passes.simd.select.wide import Wide

_COMBINE = {
    "sum": "add",
    "max": "max",
    "min": "min",
    "bitand": "bit_and",
    "bitor": "bit_or",
    "bitxor": "bit_xor",
}
_IN_HARDWARE = ("sum", "max", "min")
_ON_BOOLS = {"bitand": "min", "min": "min", "fmin": "min", "bitxor": "sum"}  # the rest are "max"


def moved(function: Callable[..., Vector], *values: Value) -> Value:
    """Apply a function that only moves the lanes of vectors to values of any type."""
    first = values[0]
    if isinstance(first, Wide):
        return first.by_word(function, *values[1:])
    if isinstance(first, Mask):
        unit = isa.UNSIGNED_OF_BYTES[first.slot]
        return convert(function(*(convert(value, unit) for value in values)), BOOL)
    return function(*values)


def broadcast_first(value: Value, lanes: int) -> Value:
    def spread(vector: Vector) -> Vector:
        first = Vector(vector.code, vector.lanes, vector.parts[:1])
        if vector.scalar is None:
            first = first.apply(isa.DUPLICATE)
        return Vector(vector.code, lanes, first.parts * part_count(vector.element, lanes))

    return moved(spread, value)


def shuffle(value: Value, indices: Value) -> Value:
    def permute(vector: Vector) -> Vector:
        data, count = vector.slots(), len(vector.parts)
        lane = convert(indices, isa.UNSIGNED_OF_BYTES[vector.width])
        position = lane >> (count.bit_length() - 1)

        def from_part(p: int) -> Vector:
            source = data.with_parts([data.parts[p]] * count)
            return data.with_parts(source.each_part(isa.PERMUTE, position, masked=False)[0])

        result = from_part(0)
        for p in range(1, count):
            result = from_part(p).where((lane & (count - 1)).compare("EQ", p), result)
        return result.viewed_as(vector.element)

    return moved(permute, value)


def reduce(kind: str, value: Value, mask: Mask, group: int) -> Value:
    """Lane g combines the active lanes of the g-th run of `group` lanes."""
    element = value.element
    if element is BOOL:
        counted = reduce(_ON_BOOLS.get(kind, "max"), convert(value, U32), mask, group)
        return convert(counted & 1, BOOL)
    if kind in ("fmax", "fmin"):
        return _reduce_skipping_nan(kind[1:], value, mask, group)
    if kind not in _IN_HARDWARE or isinstance(value, Wide):
        return _by_halving(kind, value.where(mask, _identity(kind, element)), group)
    working = _reduction_type(kind, value)
    if working is not element and element.is_integer and kind != "sum" and not mask.is_full:
        # The wider type's identity would not survive narrowing.
        value, mask = value.where(mask, _identity(kind, element)), full_mask(mask.code, mask.lanes)
    return convert(_in_hardware(kind, convert(value, working), mask, group), element)


def _identity(kind: str, element: ElementType) -> float:
    if kind == "max":
        return -math.inf if element.is_float else element.lowest
    if kind == "min":
        return math.inf if element.is_float else element.highest
    return -1 if kind == "bitand" else -0.0 if element.is_float else 0


def _reduction_type(kind: str, value: Vector) -> ElementType:
    """A type that the chip reduces, that fills its slots, and whose sums keep their type."""
    element = value.element
    fills_slots = element.bytes == value.width
    if element in isa.REDUCE.types and fills_slots and (kind != "sum" or element.bytes == 4):
        return element
    return F32 if element.is_float else S32


def _reduce_skipping_nan(kind: str, value: Value, mask: Mask, group: int) -> Value:
    if not value.element.is_float:
        return reduce(kind, value, mask, group)
    floats = convert(value, F32)
    numbers = mask & floats.compare("EQ", floats)
    found = convert(
        reduce("max", convert(numbers, U32), full_mask(mask.code, mask.lanes), group), BOOL
    )
    return convert(reduce(kind, floats, numbers, group).where(found, math.nan), value.element)


def _by_halving(kind: str, value: Value, group: int) -> Value:
    """Combine neighbours, and again, until each run is one lane."""
    for _ in range(group.bit_length() - 1):
        if kind == "sum" and value.element in isa.REDUCE_PAIRS.types and len(value.parts) == 1:
            value = value.apply(isa.REDUCE_PAIRS, template=["Reg::PairReduce::SUM"])
            continue
        even = moved(lambda v: vectors.deinterleave(v, v, 0), value)
        odd = moved(lambda v: vectors.deinterleave(v, v, 1), value)
        value = compute(_COMBINE[kind], even, odd)
    return value


def _in_hardware(kind: str, value: Vector, mask: Mask, group: int) -> Vector:
    per_block = BLOCK_BYTES // value.element.bytes
    if len(value.parts) > 1 or group < per_block:
        value = value.where(mask, _identity(kind, value.element))
    if group == 1:
        return value
    if len(value.parts) > 1:
        paired = compute(_COMBINE[kind], *vectors.even_and_odd(value))
        result = _in_hardware(kind, paired, full_mask(value.code, paired.lanes), group // 2)
        if group == value.lanes:
            return value.with_parts(result.parts * 2)
        return vectors.concatenate(result, result)
    if group < per_block:
        return _by_halving(kind, value, group)
    whole = group * value.element.bytes == REGISTER_BYTES
    instruction = isa.REDUCE if whole else isa.REDUCE_BLOCKS
    template = [f"Reg::ReduceType::{kind.upper()}"]
    (parts,) = value.each_part(instruction, mask, template=template, masked=False)
    result = value.with_parts(parts)
    return result if whole else _by_halving(kind, result, group // per_block)
