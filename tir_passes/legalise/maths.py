"""The language's functions, from the chip's Exp, Ln, Sqrt and Div.

All are computed in float32 and rounded once to a narrower type. docs/accuracy.md has the measured
errors. The polynomials are minimax fits, lowest power first.
"""

import math
from collections.abc import Callable, Sequence

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.tir_passes.legalise.arithmetic import absolute, negate, special
from ascend_lang.tir_passes.legalise.casts import convert
from ascend_lang.tir_passes.legalise.conversions import cast
from ascend_lang.tir_passes.legalise.vectors import Vector

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDINGS = {"floor": "FLOOR", "ceil": "CEIL", "round": "RINT", "trunc": "TRUNC"}

_TANH_NEAR_0 = (1.0, -0.33333144, 0.13325879, -0.053045493, 0.017241491)  # tanh(x) / x in x**2
_ERF_NEAR_0 = (1.1283791, -0.37612325, 0.1128018, -0.026711311, 0.0049175513, -0.0005631422)
_LOG_ERFC_PAST_1 = (-1.8496056, -2.6389592, -0.84322035, -0.041044552, 0.009045742, -0.0011572216)


def evaluate(name: str, x: Vector) -> Vector:
    if name in _ROUNDINGS:
        working = x.element if x.element in isa.TRUNCATE.types else F32
        return convert(_to_integral(convert(x, working), _ROUNDINGS[name]), x.element)
    return convert(_FUNCTIONS[name](convert(x, F32)), x.element)


def _to_integral(x: Vector, rounding: str) -> Vector:
    return x.apply(isa.TRUNCATE, template=[x.element.c_name, f"RoundMode::CAST_{rounding}"])


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def _power_of_two(exponent: Vector) -> Vector:
    """For int32 exponents from -127, which gives 0, to 128, which gives infinity."""
    return ((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS).viewed_as(F32)


def _exp2(x: Vector) -> Vector:
    """Only the fraction goes through Exp, which would magnify the rounding of `x * ln 2`."""
    keeps_subnormals = x.code.options.precision == "exact"
    x = x.maximum(-160 if keeps_subnormals else -_EXPONENT_BIAS).minimum(_EXPONENT_BIAS + 1)
    whole = _to_integral(x, "FLOOR")
    result = ((x - whole) * math.log(2)).apply(isa.EXP)
    exponent = cast(whole, S32, saturate=True)
    if keeps_subnormals:
        half = exponent >> 1
        result, exponent = result * _power_of_two(half), exponent - half
    return result * _power_of_two(exponent)


def _log2(x: Vector) -> Vector:
    """Exact on powers of two, so that `ceil(log2(x))` finds a scale."""
    result = special(isa.LN, x) * (1 / math.log(2))
    has_mantissa = (x.unsigned() << (F32.bits - _MANTISSA_BITS)).compare("NE", 0)
    return result.where(has_mantissa, _to_integral(result, "RINT"))


def _sigmoid(x: Vector) -> Vector:
    if x.code.options.precision != "exact":
        return special(isa.DIV, x.like(1), special(isa.EXP, negate(x)) + 1)
    small = special(isa.EXP, negate(absolute(x)))  # cannot overflow, so subnormal results survive
    return special(isa.DIV, small.where(x.compare("LT", 0), 1), small + 1)


def _tanh(x: Vector) -> Vector:
    square = x * x
    near = x * _polynomial(square, _TANH_NEAR_0)  # the quotient below cancels near 0
    growth = (x.minimum(10) * 2).apply(isa.EXP)
    return near.where(square.compare("LT", 0.25), special(isa.DIV, growth - 1, growth + 1))


def _erf(x: Vector) -> Vector:
    square = x * x
    near = x * _polynomial(square, _ERF_NEAR_0)
    tail = _polynomial(absolute(x).minimum(4) - 1, _LOG_ERFC_PAST_1).apply(isa.EXP)
    far = (tail - 1).where(x.compare("LT", 0), x.like(1) - tail)
    return near.where(square.compare("LT", 1), far)


_FUNCTIONS: dict[str, Callable[[Vector], Vector]] = {
    "exp": lambda x: special(isa.EXP, x),
    "exp2": _exp2,
    "log": lambda x: special(isa.LN, x),
    "log2": _log2,
    "sqrt": lambda x: special(isa.SQRT, x),
    "rsqrt": lambda x: special(isa.DIV, x.like(1), special(isa.SQRT, x)),
    "sigmoid": _sigmoid,
    "tanh": _tanh,
    "erf": _erf,
}
