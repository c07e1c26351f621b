"""The language's meaning as plain Python loops over numbers. It shares nothing with the compiler.

`run(body, tiles, scalars)` executes the text of a region with this module standing in for `T`.
"""

import builtins
import functools
import itertools
import math
import operator
import sys
from fractions import Fraction

import ml_dtypes
import numpy as np

from ascend_lang import testing

FP8 = ("float8_e4m3fn", "float8_e5m2")
SMALL = ("float4_e2m1fn", "int4", "hifloat8", "float8_e8m0fnu")


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def is_float(name):
    return "float" in name


@functools.cache
def bits(name):
    return 8 * numpy_type(name).itemsize


@functools.cache
def limits(name):
    """The lowest and highest value of an integer type."""
    return int(np.iinfo(name).min), int(np.iinfo(name).max)


def _rounded(whole, name):
    """An integer, to the digits of a float type. numpy would round twice, by way of float32."""
    excess = whole.bit_length() - (ml_dtypes.finfo(numpy_type(name)).nmant + 1)
    return float(whole if excess <= 0 else builtins.round(Fraction(whole, 1 << excess)) << excess)


def convert(value, name):
    """A Python number as a value of the type `name`."""
    if name == "bool":
        return bool(value)
    if is_float(name):
        value = _rounded(value, name) if isinstance(value, int) else value
        if name in FP8 and not math.isnan(value):
            limit = float(ml_dtypes.finfo(numpy_type(name)).max)
            value = builtins.max(-limit, builtins.min(limit, value))
        return float(np.asarray(value).astype(numpy_type(name)))
    lowest, highest = limits(name)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(builtins.max(lowest, builtins.min(highest, value)))
    return (int(value) - lowest) % (1 << bits(name)) + lowest


def common_type(a, b):
    if not isinstance(a, Number):
        a, b = b, a
    if not isinstance(b, Number):
        if isinstance(b, float) and not is_float(a.type):
            return "float32"
        return "int32" if a.type == "bool" else a.type
    if a.type == b.type or "bool" in (a.type, b.type):
        return b.type if a.type == "bool" else a.type
    if is_float(a.type) != is_float(b.type):
        return a.type if is_float(a.type) else b.type
    if bits(a.type) != bits(b.type):
        return a.type if bits(a.type) > bits(b.type) else b.type
    return "float32" if is_float(a.type) else a.type if a.type.startswith("u") else b.type


def binary(function, result=None, swap=False):
    def apply(a, b):
        if not isinstance(a, Number) and not isinstance(b, Number):
            return function(a, b)
        name = common_type(a, b)
        x, y = cast(a, name).value, cast(b, name).value
        return Number(function(y, x) if swap else function(x, y), result or name)

    return apply


def _keeping_nan(function):
    return lambda a, b: math.nan if a != a or b != b else function(a, b)


def _divide(a, b):
    return float(np.float64(a) / np.float64(b))


class Number:
    def __init__(self, value, name):
        self.value, self.type = convert(value, name), name

    def __bool__(self):
        return bool(self.value)

    def __index__(self):
        return self.value

    def __neg__(self):
        return Number(-self.value, self.type)

    def __invert__(self):
        return Number(not self.value if self.type == "bool" else ~self.value, self.type)


_OPERATORS = {
    **{
        name: getattr(operator, f"__{name}__") for name in ("add", "sub", "mul", "and", "or", "xor")
    },
    "truediv": _divide,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "pow": lambda a, b: a**b if isinstance(a, float) else pow(a, b, 1 << 64),
    "lshift": lambda a, count: a << (count if 0 <= count < 64 else 64),
    "rshift": lambda a, count: a >> (count if 0 <= count < 64 else 64),
}
for _name, _meaning in _OPERATORS.items():
    setattr(Number, f"__{_name}__", binary(_meaning))
    setattr(Number, f"__r{_name}__", binary(_meaning, swap=True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Number, f"__{_name}__", binary(getattr(operator, _name), "bool"))


class OutOfBounds(Exception):
    """An index is outside its axis."""


class Tile:
    def __init__(self, array):
        self.array, self.type = array, array.dtype.name

    def _position(self, key):
        key = key if isinstance(key, tuple) else (key,)
        for index, size in zip(key, self.array.shape, strict=False):
            if not isinstance(index, slice) and not 0 <= int(index) < size:
                raise OutOfBounds
        return tuple(index if isinstance(index, slice) else int(index) for index in key)

    def __getitem__(self, key):
        found = self.array[self._position(key)]
        return Tile(found) if isinstance(found, np.ndarray) else _number(found, self.type)

    def __setitem__(self, key, value):
        self.array[self._position(key)] = cast(value, self.type).value


def _number(element, name):
    return Number(float(element) if is_float(name) else int(element), name)


def cast(value, name):
    if name in SMALL:
        pair = np.array([value.value] * 2, numpy_type(value.type))
        found = testing.decode(testing.encode(pair, name), name)
        return _number(found[0], found.dtype.name)
    if isinstance(value, Number):
        return value if value.type == name else Number(value.value, name)
    return Number(value, name)


def serial(*limits):
    return (Number(k, "int32") for k in range(*map(int, limits)))


def Parallel(*extents):
    return serial(*extents) if len(extents) == 1 else itertools.product(*map(serial, extents))


def alloc_var(name, init=0):
    return cast(init, name)


def alloc_local(shape, name):
    return Tile(np.zeros(shape, numpy_type(name)))


def if_then_else(condition, a, b):
    return cast(a if condition else b, common_type(a, b))


def _function(function):
    return lambda x: Number(float(function(np.float64(x.value))), x.type)


def _random(twin):
    def draw(seed, offset):
        found = twin(int(seed), int(offset))
        return _number(found, found.dtype.name)

    return draw


def abs(x):
    return Number(builtins.abs(x.value), x.type)


unroll = serial
max, min = binary(_keeping_nan(builtins.max)), binary(_keeping_nan(builtins.min))
floor, ceil, round = map(_function, (np.floor, np.ceil, np.rint))
exp, log, sqrt, tanh, erf = map(_function, (np.exp, np.log, np.sqrt, np.tanh, math.erf))
sin, cos, tan, atan = map(_function, (np.sin, np.cos, np.tan, np.arctan))
expm1, log10, atan2 = _function(np.expm1), _function(np.log10), binary(math.atan2)
rand, randn, randint = map(_random, (testing.rand, testing.randn, testing.randint))
sigmoid, rsqrt = _function(lambda x: 1 / (1 + np.exp(-x))), _function(lambda x: 1 / np.sqrt(x))

_COMBINE = {
    "sum": operator.add,
    "max": max,
    "min": min,
    "bitand": operator.and_,
    "bitor": operator.or_,
    "bitxor": operator.xor,
}


def _lines(tile, dim):
    """Each line of elements along `dim`, read before anything is written."""
    moved = np.moveaxis(tile.array, dim, -1)
    lines = moved.reshape(math.prod(moved.shape[:-1]), moved.shape[-1])
    return [[_number(element, tile.type) for element in line] for line in lines]


def _write(tile, values):
    for position, value in zip(np.ndindex(tile.array.shape), values, strict=True):
        tile[position] = value


def reduce(src, out, kind, dim, clear):
    name = "float32" if is_float(out.type) else out.type
    combine, results = _COMBINE[kind.removeprefix("abs")], []
    for line, old in zip(_lines(src, dim), out.array.flat, strict=True):
        terms = [abs(cast(x, name)) if "abs" in kind else cast(x, name) for x in line]
        terms += [] if clear else [cast(_number(old, out.type), name)]
        *_, total = itertools.accumulate(terms, combine)
        results.append(total)
    _write(out, results)


def _scan(combine):
    def scan(src, dst=None, dim=0, reverse=False):
        dst, order = dst or src, -1 if reverse else 1
        name, results = "float32" if is_float(dst.type) else dst.type, []
        for line in _lines(src, dim):
            terms = [cast(x, name) for x in line[::order]]
            results += list(itertools.accumulate(terms, combine))[::order]
        _write(Tile(np.moveaxis(dst.array, dim, -1)), results)

    return scan


cumsum, cummax = _scan(operator.add), _scan(max)


def topk(src, values, indices, dim=-1, largest=True):
    def best(line):
        numbers = [float(x) if is_float(src.type) else int(x) for x in line]
        keys = [(1, 0) if x != x else (0, x) for x in numbers]
        order = sorted(range(len(line)), key=keys.__getitem__, reverse=largest)
        return order[: values.array.shape[dim]]

    if src.array.size and values.array.size:
        order = np.apply_along_axis(best, dim, src.array)
        chosen = np.take_along_axis(src.array, order, dim)
        if values.type == src.type:
            values.array[...] = chosen
        else:
            copy(Tile(chosen), values)
        if indices is not None:
            indices.array[...] = order


def sort(src, dst, indices=None, dim=-1, descending=False):
    topk(src, dst, indices, dim, descending)


def histogram(src, counts, clear=True):
    totals = [0 if clear else int(old) for old in counts.array.flat]
    for value in (_number(element, src.type).value for element in src.array.flat):
        if 0 <= value < len(totals):
            totals[int(value)] += 1
    _write(counts, totals)


def copy(src, dst):
    _write(dst, [_number(element, src.type) for element in src.array.flat])


def fill(dst, value):
    _write(dst, [value] * dst.array.size)


def run(body, tiles, scalars):
    """Run `body` on the arrays in `tiles`, in place."""
    names = {name: Tile(array) for name, array in tiles.items()}
    for name, value in scalars.items():
        names[name] = Number(value, "float32" if isinstance(value, float) else "int32")
    with np.errstate(all="ignore"):
        exec(body, {"T": sys.modules[__name__], "range": serial, **names})
