"""Operations on the lanes of registers, which carry along the taint of undefined lanes."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator import values
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.values import UNSIGNED, Array, Mask, RegTensor, Taint, pure
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

Formula: TypeAlias = Callable[..., Array]  # on float32 lanes, or on integers of the lanes' type

BLOCKS = REGISTER_BYTES // BLOCK_BYTES  # in one register


def rearranged(value: RegTensor, dtype: np.dtype[Any], move: Callable[[Array], Array]) -> RegTensor:
    """Apply, to a value's lanes and to its taint, a function that only moves and zeroes lanes."""
    lanes = value.lanes(dtype)
    taint = value.taint_of(lanes.shape[-1])
    return RegTensor(move(lanes), None if taint is None else move(taint))


@pure
def words(index: int, pair: RegTensor) -> RegTensor:
    """One of a pair of registers: 0 has the low words of its 64-bit lanes, and 1 the high."""
    return rearranged(pair, UNSIGNED[1], lambda raw: np.split(raw, 2, axis=-1)[index].copy())


@pure
def with_words(index: int, new: RegTensor, pair: RegTensor) -> RegTensor:
    """The pair, with that register replaced."""
    is_new = np.arange(pair.size) // REGISTER_BYTES == index
    data = np.where(is_new, np.tile(new.lanes(UNSIGNED[1]), 2), pair.lanes(UNSIGNED[1]))
    taint = np.where(is_new, np.tile(byte_taints(new, 1), 2), byte_taints(pair, 1))
    return RegTensor(data, values.tidy(taint))


def byte_taints(value: RegTensor, width: int) -> Array:
    """The taint of each byte, packed into lanes of `width` so that it can move as they do."""
    if value.taint is None:
        return np.zeros(value.size // width, UNSIGNED[width])
    return np.ascontiguousarray(values.regroup(value.taint, value.size)).view(UNSIGNED[width])


def is_partly_defined(value: RegTensor, width: int) -> bool:
    """Whether the taint is finer than lanes of `width` bytes, which hold narrower elements."""
    return value.taint is not None and value.taint.shape[-1] * width > value.size


def unpacked_taint(packed: Array) -> Taint:
    """The inverse of `byte_taints`."""
    return values.tidy(np.ascontiguousarray(packed).view(np.uint8))


def spread(lanes: Array, ratio: int, offset: int = 0) -> Array:
    """Lane i at `i * ratio + offset`, with zeros between."""
    result = np.zeros((*lanes.shape[:-1], lanes.shape[-1] * ratio), lanes.dtype)
    result[..., offset::ratio] = lanes
    return result


def every_nth(lanes: Array, ratio: int, offset: int) -> Array:
    """The inverse of `spread`. Cutting down wider words is quicker than a strided copy."""
    size = lanes.itemsize
    if size * ratio not in UNSIGNED or lanes.strides[-1] != size or lanes.shape[-1] % ratio:
        return lanes[..., offset::ratio].copy()
    words = lanes.view(UNSIGNED[size * ratio])
    words = words >> 8 * size * offset if offset else words
    return words.astype(UNSIGNED[size]).view(lanes.dtype)


def padded(lanes: Array, count: int) -> Array:
    """The lanes, then zeros up to `count`."""
    result = np.zeros((*lanes.shape[:-1], count), lanes.dtype)
    result[..., : lanes.shape[-1]] = lanes
    return result


def interleaved(a: Array, b: Array) -> Array:
    both = np.empty((*np.broadcast(a, b).shape, 2), np.result_type(a, b))
    both[..., 0], both[..., 1] = a, b
    return both.reshape(*both.shape[:-2], -1)


def shuffled(interleave: bool, a: Array, b: Array) -> list[Array]:
    """Two registers' lanes, merged alternately into two, or else split into evens and odds."""
    if interleave:
        half = a.shape[-1] // 2
        return [interleaved(a[..., n : n + half], b[..., n : n + half]) for n in (0, half)]
    both = np.concatenate(np.broadcast_arrays(a, b), axis=-1)
    return [every_nth(both, 2, offset) for offset in (0, 1)]


def both_taints(a: RegTensor | Mask, b: RegTensor | Mask, lanes: int) -> tuple[Array, Array] | None:
    """The taints of two values, as arrays, unless neither has one."""
    first, second = a.taint_of(lanes), b.taint_of(lanes)
    if first is None and second is None:
        return None
    clean = np.zeros(lanes, np.uint8)
    return clean if first is None else first, clean if second is None else second


def evaluate(formula: Formula, element: ElementType, saturate: bool, *lanes: Array) -> Array:
    """A formula on lanes of a type, rounded or wrapped to it."""
    if saturate and element.is_integer:
        exact = formula(*(x.astype(np.float64) for x in lanes))
        return floats.saturate(exact, element).astype(element.numpy)
    result = formula(*[floats.widen(x, element) for x in lanes])
    return floats.narrow(floats.saturate(result, element) if saturate else result, element)


@pure
def lanewise(
    formula: Formula, element: ElementType, saturate: bool, mask: Mask, *operands: RegTensor
) -> RegTensor:
    result = evaluate(formula, element, saturate, *[x.lanes(element.numpy) for x in operands])
    return mask.zeroing(result, values.joint_taint(result.shape[-1], *operands))


@pure
def select(element: ElementType, mask: Mask, chosen: RegTensor, other: RegTensor) -> RegTensor:
    lanes = chosen.lanes(element.numpy)
    count = lanes.shape[-1]
    return mask.select(
        lanes, chosen.taint_of(count), other.lanes(element.numpy), other.taint_of(count)
    )


@pure
def mask_slice(mask: Mask, lanes: int, start: int, stop: int | None, step: int) -> Mask:
    """A slice of a mask of `lanes` lanes, as a mask of fewer and wider lanes."""
    taint, picked = mask.taint_of(lanes), slice(start, stop, step)
    return Mask(mask.active(lanes)[..., picked], None if taint is None else taint[..., picked])
