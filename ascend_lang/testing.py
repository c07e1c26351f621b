"""Inputs and comparisons for tests of kernels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ascend_lang.hardware import small_types
from ascend_lang.hardware.dtypes import ALL_TYPES, S4X2, STORAGE_TYPES, ElementType
from ascend_lang.host.arrays import Array, as_numpy, is_torch
from ascend_lang.philox import rand, randint, randint4x, randn

__all__ = ["assert_close", "decode", "encode", "rand", "randint", "randint4x", "randn", "random"]

_SHOWN = 8
# The default tolerances by a float's size: (rtol, atol) for float32, and (ulps, atol) for the rest.
_TOLERANCES = {4: (1e-5, 1e-6), 2: (2.0, 1e-5), 1: (1.0, 0.0)}


def random(
    shape: int | Sequence[int],
    dtype: Any = "float32",
    *,
    seed: int = 0,
    low: float | None = None,
    high: float | None = None,
    whole: bool = False,
) -> Array:
    """A seeded array of any of the chip's types. That of a small type is as `encode` gives it.

    Floats are standard normal, and integers cover their type. With `low` and `high`, values are
    uniform from one to the other, both included. `whole` gives whole numbers, by default from -8
    to 8, whose float sums are exact in any order.
    """
    element, generator = _element(dtype, ALL_TYPES), np.random.default_rng(seed)
    if element.is_small:
        read_as = "int8" if element is S4X2 else "float32"
        values = random(shape, read_as, seed=seed, low=low, high=high, whole=whole)
        return small_types.encode(values, element)
    if (low is None) != (high is None):
        raise ValueError("give both `low` and `high`, or neither")
    if low is None or high is None:
        if element.is_float and not whole:
            return generator.standard_normal(shape, np.float32).astype(element.numpy)
        low, high = (-8, 8) if whole else (element.lowest, element.highest)
        low, high = max(low, element.lowest), min(high, element.highest)
    if not element.lowest <= low <= high <= element.highest:
        limits = f"{element.lowest} to {element.highest}"
        raise ValueError(f"{low} to {high} is not a range within {element} ({limits})")
    if element.is_float and not whole:
        return np.asarray(generator.uniform(low, high, shape)).astype(element.numpy)
    wide = np.uint64 if element.kind == "uint" else np.int64
    values = generator.integers(math.ceil(low), math.floor(high), shape, wide, endpoint=True)
    return np.asarray(values).astype(element.numpy)


def _element(dtype: Any, known: Mapping[str, ElementType]) -> ElementType:
    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name.removesuffix("_x2") not in known:
        raise ValueError(f"dtype must be one of {', '.join(known)}, got {name!r}")
    return known[name.removesuffix("_x2")]


def encode(values: Any, dtype: Any) -> Array:
    """The array that a kernel would store for `values`, in fp4, int4, e8m0 or hifloat8."""
    return small_types.encode(_array(values), _element(dtype, STORAGE_TYPES))


def decode(stored: Any, dtype: Any) -> Array:
    """The values that a kernel would read from such an array: float32, or for int4 int8."""
    array = _array(stored)
    if array.itemsize != 1:
        raise TypeError(f"`stored` must be an array of bytes, got {array.dtype}")
    return small_types.decode(array, _element(dtype, STORAGE_TYPES))


def assert_close(
    actual: Any,
    expected: Any,
    *,
    ulps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Assert that `actual` is `expected`, within a tolerance that suits `actual`'s type.

    An element may be off by `ulps` units in the last place of that type, plus `rtol * |expected|`,
    plus `atol`. Once one of them is given, the others are 0. Integers must be equal by default.
    NaN matches only NaN. `expected` may have any type, and is best left in float64.
    """
    __tracebackhide__ = True
    got, wanted = _array(actual), _array(expected)
    if wanted.ndim and got.shape != wanted.shape:
        raise AssertionError(f"the result has shape {got.shape}, expected {wanted.shape}")
    wanted = np.broadcast_to(wanted, got.shape)
    is_float = got.dtype.kind not in "biu"
    if is_float and ulps is rtol is atol is None:
        amount, atol = _TOLERANCES[min(got.itemsize, 4)]
        ulps, rtol = (None, amount) if got.itemsize >= 4 else (amount, None)
    with np.errstate(all="ignore"):
        error, spacing = absolute_error(got, wanted), ulp_of(wanted, got.dtype) if is_float else 1
        size = np.nan_to_num(np.abs(wanted.astype(np.float64)), posinf=0)
        is_bad = error > (ulps or 0) * spacing + (rtol or 0) * size + (atol or 0)
    if is_bad.any():
        given = {"ulps": ulps, "rtol": rtol, "atol": atol}
        tolerance = ", ".join(f"{name}={value:g}" for name, value in given.items() if value)
        raise AssertionError(difference_report(got, wanted, is_bad, error / spacing, tolerance))


def _array(value: Any) -> Array:
    if is_torch(value):
        is_wide = str(value.dtype) == "torch.float64"
        return value.detach().numpy() if is_wide else as_numpy(value, "tensor")
    return np.asarray(value)


def absolute_error(got: Array, wanted: Array) -> Array:
    """0 where they match, and inf where only one is NaN or infinite."""
    if got.dtype.kind in "biu" and wanted.dtype.kind in "biu":  # float64 would round int64
        differs, error = got != wanted, np.zeros(got.shape)
        error[differs] = np.abs(got[differs].astype(object) - wanted[differs].astype(object))
        return error
    a, b = got.astype(np.float64), wanted.astype(np.float64)
    overflows_alike = np.isinf(a) & (a == wanted.astype(got.dtype).astype(np.float64))
    matches = (a == b) | (np.isnan(a) & np.isnan(b)) | overflows_alike
    return np.where(matches, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def ulp_of(values: Array, dtype: np.dtype[Any]) -> Array:
    """The distance between neighbouring numbers of `dtype` at each value."""
    info = ml_dtypes.finfo(dtype)
    size = np.nan_to_num(np.abs(values.astype(np.float64))).clip(float(info.tiny), float(info.max))
    return np.ldexp(1.0, np.frexp(size)[1] - 1 - int(info.nmant))


def difference_report(got: Array, wanted: Array, is_bad: Array, ulps: Array, tolerance: str) -> str:
    got, wanted, is_bad, ulps = np.atleast_1d(got, wanted, is_bad, ulps)
    places, unit = np.argwhere(is_bad), "" if got.dtype.kind in "biu" else " ulp"

    def line(place: Array) -> str:
        at = tuple(place.tolist())
        return f"{list(at)}: got {got[at]}, expected {wanted[at].item()} ({ulps[at]:.3g}{unit} off)"

    lines = [
        f"{len(places)} of {got.size} {got.dtype} elements differ ({tolerance or 'no tolerance'})",
        *(
            f"  axis {axis} ({extent} long): at {_runs(np.unique(places[:, axis]))}"
            for axis, extent in enumerate(got.shape)
        ),
        f"  worst {line(places[np.argmax(ulps[is_bad])])}",
        *(f"  {line(place)}" for place in places[:_SHOWN]),
    ]
    return "\n".join(lines + ["  ..."] * (len(places) > _SHOWN))


def _runs(indices: Array) -> str:
    """`0-3, 7`: a tail or a single bad row is plain to see."""
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:_SHOWN]]
    return ", ".join(texts + ["..."] * (len(runs) > _SHOWN))
