"""Signs, extremes, roundings, polynomials, and the parts of a float32."""

import math
import operator
from collections.abc import Sequence

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.tir_passes.numerics.terms import (
    Rewrite,
    Term,
    apply,
    defines,
    float_function,
    select,
)

MANTISSA_BITS, EXPONENT_BIAS = 23, 127
MANTISSA_MASK = (1 << MANTISSA_BITS) - 1
SMALLEST_NORMAL = 2.0**-126


def _sign_bit(x: Term) -> int:
    return 1 << (x.element.bits - 1)


@defines("neg")
def negate(x: Term) -> Term:
    if x.element.is_float:
        return (x.unsigned() ^ _sign_bit(x)).viewed_as(x.element)
    return 0 - x


@defines("abs")
def absolute(x: Term) -> Term:
    if x.element.is_float:
        return (x.unsigned() & (_sign_bit(x) - 1)).viewed_as(x.element)
    return select(x < 0, 0 - x, x) if x.element.is_signed else x


@float_function
def copysign(x: Term, y: Term) -> Term:
    """The magnitude of `x`, with the sign bit of `y`."""
    top = _sign_bit(x)
    return ((x.unsigned() & (top - 1)) | (y.unsigned() & top)).viewed_as(x.element)


# A product that is rounded by itself on every unit, as it never fuses with a sum.
unfused_mul = defines("unfused_mul")(lambda a, b: a * b)


def polynomial(x: Term, coefficients: Sequence[float], multiply: Rewrite = operator.mul) -> Term:
    """By Horner's rule. The lowest power comes first."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = multiply(result, x) + coefficient
    return result


def _extreme(name: str, a: Term, b: Term) -> Term:
    """NaN if either side is NaN. +0 is above -0."""
    beats, tie = (operator.gt, operator.and_) if name == "max" else (operator.lt, operator.or_)
    if not a.element.is_float:
        return select(beats(a, b), a, b)
    if f"f{name}" in a.unit.native:
        return select(a != a, a, select(b != b, b, apply(f"f{name}", a, b)))
    equal = tie(a.unsigned(), b.unsigned()).viewed_as(F32)
    return select(a == b, equal, select(beats(a, b) | (a != a), a, b))


def _skipping_nan(name: str, a: Term, b: Term) -> Term:
    result = apply(name, a, b)
    for x, other in ((a, b), (b, a)):
        if x.element.is_float and (x.number is None or math.isnan(x.number)):
            result = select(x == x, result, other)
    return result


maximum = defines("max")(lambda a, b: _extreme("max", a, b))
minimum = defines("min")(lambda a, b: _extreme("min", a, b))
fmax = defines("fmax")(lambda a, b: _skipping_nan("max", a, b))
fmin = defines("fmin")(lambda a, b: _skipping_nan("min", a, b))


@float_function
def round(x: Term) -> Term:
    """To nearest even, by adding 2**23: floats from there on have no fraction."""
    size, whole = abs(x).named("size"), 2.0**MANTISSA_BITS
    return copysign(select(size < whole, (size + whole) - whole, size), x)


@float_function
def floor(x: Term) -> Term:
    """Towards minus infinity."""
    nearest = round(x).named("nearest")
    return select(nearest > x, nearest - 1, nearest)


@float_function
def ceil(x: Term) -> Term:
    """Towards infinity."""
    return -floor(-x)


@float_function
def trunc(x: Term) -> Term:
    """Towards zero."""
    return copysign(floor(abs(x)), x)


@defines("flush")
def flush(x: Term) -> Term:
    """Zero, with its sign, in place of a subnormal."""
    return select((x < SMALLEST_NORMAL) & (x > -SMALLEST_NORMAL), x * 0, x)


def power_of_two(exponent: Term) -> Term:
    """For int32 exponents from -127, which gives 0, to 128, which gives infinity."""
    return ((exponent + EXPONENT_BIAS).unsigned() << MANTISSA_BITS).viewed_as(F32)


@defines("ldexp")
def ldexp(x: Term, exponent: Term) -> Term:
    """`x * 2**exponent`, for exponents from -252 to 254."""
    total = (exponent.unsigned() + 2 * EXPONENT_BIAS).named("total")  # of two exponent fields
    first = ((total >> 1) << MANTISSA_BITS).named("first")
    return x * first.viewed_as(F32) * ((total << MANTISSA_BITS) - first).viewed_as(F32)


def exponent_field(x: Term) -> Term:
    return (x.viewed_as(S32) >> MANTISSA_BITS) & 0xFF


def normalised(x: Term, name: str) -> tuple[Term, Term]:
    """A float that is not subnormal, and the int32 `n` for which `x` is that float over `2**n`."""
    is_tiny = (abs(x) < SMALLEST_NORMAL).named(f"{name}_is_tiny")
    scaled = select(is_tiny, x * 2.0**32, x).named(f"{name}_scaled")
    return scaled, select(is_tiny, x.like(32, S32), 0)
