"""What each operator and cast means, from numpy and from Python's exact integers."""

import math
import operator

import ml_dtypes
import numpy as np

from tests.tir_passes.simd.select.harness import ALL_TYPES, FLOATS, numpy_type, rounded

COMPARISONS = {
    "a == b": operator.eq,
    "a != b": operator.ne,
    "a < b": operator.lt,
    "a <= b": operator.le,
    "a > b": operator.gt,
    "a >= b": operator.ge,
}
SMALLEST_NORMAL = 2.0**-126


def meanings(a, b, precision):
    """Each expression of `a` and `b` that has one right answer, and that answer."""
    with np.errstate(all="ignore"):
        if a.dtype.name in FLOATS:
            return _of_floats(a, b, precision)
        return _of_bools(a, b) if a.dtype == bool else _of_integers(a, b)


def casts(a):
    return {f"T.cast(a, '{name}')": converted(a, name) for name in ALL_TYPES}


def _to_precision(number, bits):
    """An integer rounded to `bits` significant bits, ties to even."""
    dropped = abs(number).bit_length() - bits
    if dropped <= 0:
        return number
    kept, rest = divmod(number, 1 << dropped)
    half = 1 << (dropped - 1)
    return (kept + (rest > half or (rest == half and kept % 2))) << dropped


def _wrapped(numbers, dtype):
    return np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)


def converted(values, target):
    is_float = values.dtype.name in FLOATS
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.float64).tolist() if is_float else list(map(int, values))
    dtype = numpy_type(target)
    if target == values.dtype.name:
        return values
    if target == "bool":
        return np.array([number != 0 for number in numbers])
    if target in FLOATS:
        bits = ml_dtypes.finfo(dtype).nmant + 1
        exact = numbers if is_float else [float(_to_precision(n, bits)) for n in numbers]
        return rounded(np.array(exact), target)
    info = np.iinfo(dtype)
    if is_float:
        numbers = [0 if math.isnan(n) else int(max(info.min, min(info.max, n))) for n in numbers]
    return _wrapped(numbers, dtype)


def _of_bools(a, b):
    x, y = a.astype("int32"), b.astype("int32")
    logic = {"a & b": a & b, "a | b": a | b, "a ^ b": a ^ b, "~a": ~a, "abs(a)": a}
    arithmetic = {"a + b": x + y, "a - b": x - y, "a * b": x * y, "-a": -x, "a << b": x << y}
    arithmetic |= {"a // b": x // y, "a % b": x % y, "T.max(a, b)": a | b, "T.min(a, b)": a & b}
    return logic | arithmetic | {text: f(a, b) for text, f in COMPARISONS.items()}


def _towards_zero(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def _of_integers(a, b):
    bits, pairs = 8 * a.itemsize, list(zip(a.tolist(), b.tolist(), strict=True))
    functions = {
        "a + b": operator.add,
        "a - b": operator.sub,
        "a * b": operator.mul,
        "a // b": lambda x, y: y and x // y,
        "a % b": lambda x, y: y and x % y,
        "T.truncdiv(a, b)": lambda x, y: y and _towards_zero(x, y),
        "T.truncmod(a, b)": lambda x, y: y and x - _towards_zero(x, y) * y,
        "a & b": operator.and_,
        "a | b": operator.or_,
        "a ^ b": operator.xor,
        "a << b": lambda x, y: x << (y if 0 <= y < bits else bits),
        "a >> b": lambda x, y: x >> (y if 0 <= y < bits else bits),
        "T.max(a, b)": max,
        "T.min(a, b)": min,
        "T.clamp(a, b, 100)": lambda x, y: min(max(x, y), 100),
        "a if a > 5 else b": lambda x, y: x if x > 5 else y,
        "-a": lambda x, _: -x,
        "~a": lambda x, _: ~x,
        "abs(a)": lambda x, _: abs(x),
        "a ** 3": lambda x, _: x**3,
    }
    found = {text: _wrapped([f(*pair) for pair in pairs], a.dtype) for text, f in functions.items()}
    return found | {text: f(a, b) for text, f in COMPARISONS.items()}


def _larger(x, y):
    return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))


def _smaller(x, y):
    return -_larger(-x, -y)


def _of_floats(a, b, precision):
    def flushed(values):
        tiny = (precision != "exact") & (np.abs(values) < SMALLEST_NORMAL)
        return np.where(tiny, np.copysign(np.float32(0), values), values)

    x, y = a.astype(np.float32), b.astype(np.float32)
    wide_x, wide_y = x.astype(np.float64), y.astype(np.float64)
    to_round = {
        "a + b": wide_x + wide_y,
        "a - b": wide_x - wide_y,
        "a * b": wide_x * wide_y,
        "a / b": flushed(flushed(x) / flushed(y)),
        "a / 4": wide_x / 4,
        "a // b": x // y,
        "a % b": x % y,
        "T.truncdiv(a, b)": np.copysign(abs(x) // abs(y), np.copysign(1, x) * np.copysign(1, y)),
        "T.truncmod(a, b)": np.fmod(x, y),
        "T.sqrt(a)": np.sqrt(flushed(x)),
        "a ** 2": wide_x * wide_x,
    }
    if precision == "fast":
        del to_round["a / b"], to_round["a / 4"]
    exact = {
        "-a": -x,
        "abs(a)": abs(x),
        "T.max(a, b)": _larger(x, y),
        "T.min(a, b)": _smaller(x, y),
        "T.clamp(a, b, 2)": _smaller(_larger(x, y), np.float32(2)),
        "a if a > 1 else b": np.where(x > 1, x, y),
        "T.floor(a)": np.floor(x),
        "T.ceil(a)": np.ceil(x),
        "T.round(a)": np.rint(x),
        "T.trunc(a)": np.trunc(x),
    }
    return {
        **{text: rounded(v.astype(np.float64), a.dtype.name) for text, v in to_round.items()},
        **{text: values.astype(a.dtype) for text, values in exact.items()},
        **{text: f(x, y) for text, f in COMPARISONS.items()},
        **{f"T.{name}(a)": getattr(np, name)(x) for name in ("isnan", "isinf", "isfinite")},
        "a == float('inf')": x == np.inf,
        f"T.reinterpret(a, 'uint{8 * a.itemsize}') >> 7": a.view(f"u{a.itemsize}") >> 7,
    }
