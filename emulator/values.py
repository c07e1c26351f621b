"""What vector and mask registers hold.

Values are immutable. The last axis of their arrays is lanes; any axes before it are a batch of
cores and loop iterations, and broadcast against each other.

A *taint* says which lanes are undefined. It is None if none are. Otherwise it is a uint8 array
whose last axis splits the value evenly, at any width: 0 for a defined part, and for an undefined
one the number of its origin. Taints combine by maximum. A taint's batch axes broadcast against its
value's, and are often smaller.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.scalars import UNSET, ScalarValue, UndefinedScalar, raw_value
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]
Taint: TypeAlias = Bytes | None
Function = TypeVar("Function", bound=Callable[..., Any])

POISON = 0xFF  # NaN in every float type
# The origins of a byte of comparison results whose low 7, 6, ... or 1 bits alone are defined.
PARTLY_DEFINED = range(248, 255)
UNSIGNED = {size: np.dtype(f"uint{8 * size}") for size in (1, 2, 4, 8)}
_FEW_LANES = 1024
_ONES = {size: UNSIGNED[size].type(int.from_bytes(b"\1" * size)) for size in (2, 4, 8)}


@dataclass(eq=False, slots=True)
class RegTensor:
    """A run of bytes, held as lanes of any type: 256 for a register, any number in transit."""

    data: Array
    taint: Taint = None
    loads: int = 0  # the loads that it was computed from, a bit each, for the barrier check

    @property
    def size(self) -> int:
        return self.data.shape[-1] * self.data.itemsize

    def lanes(self, dtype: np.dtype[Any]) -> Array:
        """The same bytes as lanes of another type. Never write to the result."""
        data = self.data
        if data.dtype == dtype:
            return data
        if data.itemsize != dtype.itemsize and data.strides[-1] != data.itemsize:
            data = np.ascontiguousarray(data)
        return data.view(dtype)

    def taint_of(self, lanes: int) -> Taint:
        """The taint over this many lanes. A lane is undefined if any part of it is."""
        return None if self.taint is None else regroup(self.taint, lanes)


class Mask:
    """256 bits, held at any width: of n entries, entry i is bit i * 256 / n. The rest are 0."""

    __slots__ = ("_full", "data", "loads", "taint")

    def __init__(self, data: NDArray[np.bool_], taint: Taint = None, loads: int = 0) -> None:
        self.data = data
        self.taint = taint  # as wide as `data`
        self.loads = loads
        self._full: dict[int, bool] = {}

    def active(self, lanes: int) -> NDArray[np.bool_]:
        """The bit that each of this many lanes reads."""
        return _lane_bits(self.data, lanes)

    def taint_of(self, lanes: int) -> Taint:
        return None if self.taint is None else _lane_bits(self.taint, lanes)

    def is_full(self, lanes: int) -> bool:
        """Whether every lane is active and defined, so that the mask changes nothing."""
        full = self._full.get(lanes)
        if full is None:
            full = self._full[lanes] = self.taint is None and bool(self.active(lanes).all())
        return full

    def zeroing(self, data: Array, taint: Taint) -> RegTensor:
        """The result of an instruction in ZEROING mode. `taint` has one entry for each lane."""
        lanes = data.shape[-1]
        if self.is_full(lanes):
            return RegTensor(data, taint)
        bits = UNSIGNED[data.itemsize]
        # Multiplying the bits is several times faster than np.where.
        zeroed = data.view(bits) * self.active(lanes).astype(bits)
        return RegTensor(zeroed.view(data.dtype), self.select_taint(lanes, taint, None))

    def select(self, data: Array, taint: Taint, other: Array, other_taint: Taint) -> RegTensor:
        """`data` in the active lanes and `other`, of the same type, in the rest."""
        lanes = data.shape[-1]
        if self.is_full(lanes):
            return RegTensor(data, taint)
        chosen = blend(self.active(lanes), data, other)
        return RegTensor(chosen, self.select_taint(lanes, taint, other_taint))

    def select_taint(self, lanes: int, taint: Taint, other: Taint) -> Taint:
        """The taint of a choice. Where the mask is undefined, the result depends on both sides."""
        if taint is None and other is None:
            return self.taint_of(lanes)
        active = self.active(lanes)
        own = self.taint_of(lanes)
        unsure = False if own is None else own != 0
        taint = None if taint is None else taint * (active | unsure)
        other = None if other is None else other * (~active | unsure)
        return tidy(join(own, taint, other))


Value: TypeAlias = RegTensor | Mask


class Placeholder:
    """Takes the place of a register or a mask while a vector function runs without its data."""

    __slots__ = ()

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        """What a `pure` function gives when this is among its arguments."""
        raise NotImplementedError

    def splat(self, element: ElementType, lanes: int) -> Any:
        """What `splat` gives, for a placeholder that is a scalar."""
        raise NotImplementedError


def blend(condition: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for two sides of one type. On large arrays it is several times faster."""
    if max(condition.size, chosen.size, other.size) <= _FEW_LANES:
        return np.where(condition, chosen, other)
    bits = UNSIGNED[chosen.itemsize]
    keep = other.view(bits)
    changes = (chosen.view(bits) ^ keep) * condition
    changes ^= keep
    return changes.view(chosen.dtype)


def regroup(taint: Bytes, lanes: int) -> Bytes:
    """A taint over another number of equal parts."""
    have = taint.shape[-1]
    # A few bytes are quicker to handle as one word, which `_ONES` makes from one of them.
    if have < lanes and lanes // have in _ONES:
        return np.multiply(taint, _ONES[lanes // have], order="C").view(np.uint8)
    if have < lanes:
        return np.repeat(taint, lanes // have, axis=-1)
    if have // lanes in _ONES and have % lanes == 0 and taint.strides[-1] == 1:
        words = taint.view(UNSIGNED[have // lanes])
        if ((first := words.astype(np.uint8)) * _ONES[have // lanes] == words).all():
            return first
    while taint.shape[-1] > lanes and (taint.shape[-1] // lanes) % 2 == 0:
        taint = np.maximum(taint[..., 0::2], taint[..., 1::2])
    if taint.shape[-1] > lanes:
        taint = taint.reshape(*taint.shape[:-1], lanes, -1).max(axis=-1)
    return taint


def join(*taints: Taint) -> Taint:
    """The taint of something computed, lane by lane, from values with these taints."""
    joined = None
    for taint in taints:
        if taint is not None:
            joined = taint if joined is None else np.maximum(joined, taint)
    return joined


def joint_taint(lanes: int, *values: Value) -> Taint:
    return join(*[value.taint_of(lanes) for value in values if value.taint is not None])


def tidy(taint: Taint) -> Taint:
    """None in place of a taint that is all zeros, which spares later instructions the work."""
    return taint if taint is not None and taint.any() else None


def _lane_bits(bits: Array, lanes: int) -> Array:
    have = bits.shape[-1]
    if have >= lanes:
        return bits if have == lanes else bits[..., :: have // lanes]
    spread = np.zeros((*bits.shape[:-1], lanes), bits.dtype)
    spread[..., :: lanes // have] = bits
    return spread


def splat(
    value: ScalarValue | Placeholder, element: ElementType, lanes: int | None = None
) -> RegTensor:
    """A scalar, already of this type, in every lane (of one register, by default)."""
    lanes = lanes or element.lanes
    if isinstance(value, Placeholder):
        return value.splat(element, lanes)
    origin = value.origin if isinstance(value, UndefinedScalar) else 0
    raw = np.asarray(raw_value(value), element.numpy).tobytes()
    return _splat(raw, element.numpy, lanes, origin)


@functools.lru_cache(maxsize=1024)
def _splat(raw: bytes, dtype: np.dtype[Any], lanes: int, origin: int) -> RegTensor:
    taint = np.full(lanes, origin, np.uint8) if origin else None
    return RegTensor(np.frombuffer(raw * lanes, dtype), taint)


@functools.lru_cache(maxsize=1024)
def first_lanes(count: int, lanes: int) -> Mask:
    """The mask that enables the first `count` of this many lanes."""
    return Mask(np.arange(lanes) < count)


@functools.cache
def unset_register(size: int = REGISTER_BYTES) -> RegTensor:
    """What a register holds before its first write."""
    return RegTensor(np.full(size, POISON, np.uint8), np.full(1, UNSET, np.uint8))


@functools.cache
def unset_mask() -> Mask:
    return Mask(np.ones(REGISTER_BYTES, np.bool_), np.full(REGISTER_BYTES, UNSET, np.uint8))


@overload
def pure(function: Function, /) -> Function: ...
@overload
def pure(*, results: int) -> Callable[[Function], Function]: ...
def pure(function: Any = None, /, *, results: int = 1) -> Any:
    """Mark a function as the data path of an instruction.

    Its arguments, all positional, are registers, masks and hashable constants. It returns a new
    register or mask, or a tuple of `results` of them, and has no other effect. Only such functions
    may look inside a value: the fast mode records the call instead of making it, and later makes
    one call for a whole batch.
    """

    def decorate(compute: Function) -> Function:
        @functools.wraps(compute)
        def call(*arguments: Any) -> Any:
            loads = 0
            for argument in arguments:
                if isinstance(argument, RegTensor | Mask):
                    loads |= argument.loads
                elif isinstance(argument, Placeholder):
                    return argument.apply(compute, arguments, results)
            result = compute(*arguments)
            if not loads:
                return result
            if results == 1:
                return _derived(result, loads)
            return tuple(_derived(value, loads) for value in result)

        return cast(Function, call)

    return decorate(function) if function else decorate


def _derived(value: Value, loads: int) -> Value:
    """A copy, since `value` may be an operand or a shared constant."""
    return type(value)(value.data, value.taint, loads)
