"""The maths functions, on float32. docs/accuracy.md has their measured errors.

exp, log and the square root each have an exact form, which keeps subnormals, and a flushing form,
which is what the chip's instructions do. `precision` chooses between them. The polynomials are
minimax fits, lowest power first.
"""

import math

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.philox import ROOT_OF_HALF_BITS
from ascend_lang.tir_passes.numerics import operators
from ascend_lang.tir_passes.numerics.division import FMA, exact_div
from ascend_lang.tir_passes.numerics.operators import polynomial
from ascend_lang.tir_passes.numerics.terms import Term, apply, defines, float_function, select

_LN2 = math.log(2)
_LN2_HIGH = 0.693145751953125  # of 15 bits, so that its product with an exponent is exact
_LN2_LOW = _LN2 - _LN2_HIGH

# fdlibm's fits: (2 - r / tanh(r / 2)) / -r**2 in r**2, and (2 * atanh(s) / s - 2) / s**2 in s**2.
_EXP_NEAR_0 = (0.16666625440, -0.0027667332906)
_LOG_NEAR_1 = (0.66666662693, 0.40000972152, 0.28498786688, 0.24279078841)
_TANH_NEAR_0 = (1.0, -0.33333144, 0.13325879, -0.053045493, 0.017241491)  # tanh(x) / x in x**2
# (expm1(x) / x - 1) / x
_EXPM1_NEAR_0 = (
    0.5,
    0.16666672,
    0.04166664,
    0.008332652,
    0.0013889929,
    0.00020093776,
    2.4821235e-05,
)
_ERF_NEAR_0 = (1.1283791, -0.37612325, 0.1128018, -0.026711311, 0.0049175513, -0.0005631422)
_LOG_ERFC_PAST_1 = (-1.8496056, -2.6389592, -0.84322035, -0.041044552, 0.009045742, -0.0011572216)


def _at_precision(name: str, x: Term) -> Term:
    return apply(f"exact_{name}" if x.unit.precision == "exact" else f"flushing_{name}", x)


@float_function
def exp(x: Term) -> Term:
    """One instruction; in threads, scaled for `"exact"`. The scalar unit uses a rational fit."""
    return _at_precision("exp", x)


@float_function
def log(x: Term) -> Term:
    """One instruction. The scalar unit uses a rational fit."""
    return _at_precision("log", x)


@float_function
def sqrt(x: Term) -> Term:
    """One instruction."""
    return _at_precision("sqrt", x)


flushing_exp = defines("flushing_exp")(lambda x: operators.flush(exact_exp(x)))
flushing_log = defines("flushing_log")(lambda x: exact_log(operators.flush(x)))
flushing_sqrt = defines("flushing_sqrt")(lambda x: exact_sqrt(operators.flush(x)))


@defines("exact_exp")
def exact_exp(x: Term) -> Term:
    if "flushing_exp" in x.unit.native:  # a product keeps subnormals
        return select(x < -87, flushing_exp(x + 64) * math.exp(-64), flushing_exp(x))
    x = x.clamped(-105, 90).named("bounded")
    whole = operators.round(x * (1 / _LN2)).named("whole")
    high, low = (x - whole * _LN2_HIGH).named("high"), (whole * _LN2_LOW).named("low")
    rest = (high - low).named("rest")
    square = (rest * rest).named("square")
    bent = (rest - square * polynomial(square, _EXP_NEAR_0)).named("bent")
    return operators.ldexp(1 + (exact_div(rest * bent, 2 - bent) - low + high), whole.to(S32))


def split_for_log(x: Term, least_bits: int = ROOT_OF_HALF_BITS) -> tuple[Term, Term]:
    """A positive normal float as a factor and an int32 power of two.

    The factor is at least the float with `least_bits`, and below twice that.
    """
    bits = (x.unsigned() - least_bits).signed().named("bits")
    factor = ((bits & operators.MANTISSA_MASK) + least_bits).viewed_as(F32)
    return factor, bits >> operators.MANTISSA_BITS


@defines("exact_log")
def exact_log(x: Term) -> Term:
    """Split off the power of two that leaves a factor between sqrt(1/2) and sqrt(2)."""
    scaled, shift = operators.normalised(x, "x")
    factor, power = split_for_log(scaled)
    exponent, rest = (power - shift).to(F32).named("exponent"), (factor - 1).named("rest")
    ratio = exact_div(rest, rest + 2).named("ratio")
    square, second = (ratio * ratio).named("square"), (rest * rest * 0.5).named("second")
    tail = (ratio * (second + square * polynomial(square, _LOG_NEAR_1))).named("tail")
    result = tail + exponent * _LN2_LOW - second + rest + exponent * _LN2_HIGH
    special = select(x == 0, -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), result, special)


@defines("exact_sqrt")
def exact_sqrt(x: Term) -> Term:
    """Correct the 1-ulp root: the remainders show whether a neighbour is nearer.

    A tiny `x` is scaled up first, as its remainders would be subnormal.
    """
    is_tiny = (abs(x) < 2.0**-64).named("is_tiny")
    scaled = select(is_tiny, x * 2.0**64, x).named("scaled")
    rough = flushing_sqrt(scaled).named("rough")
    below = (rough.unsigned() - 1).viewed_as(F32).named("below")
    above = (rough.unsigned() + 1).viewed_as(F32).named("above")
    root = select(apply(FMA, -below, rough, scaled) <= 0, below, rough).named("root")
    root = select(apply(FMA, -above, rough, scaled) > 0, above, root).named("root")
    return select((x > 0) & (x < math.inf), select(is_tiny, root * 2.0**-32, root), rough)


@float_function
def rsqrt(x: Term) -> Term:
    """`1 / sqrt(x)`."""
    return 1 / sqrt(x)


@float_function
def exp2(x: Term) -> Term:
    """`exp` of the fraction, scaled. Exact for whole numbers.

    `exp(x * ln 2)` of the whole `x` would magnify the rounding of that product.
    """
    is_fast = x.unit.precision == "fast"
    x = x.clamped(-operators.EXPONENT_BIAS if is_fast else -160, operators.EXPONENT_BIAS + 1).named(
        "bounded"
    )
    whole = operators.floor(x).named("whole")
    factor, exponent = flushing_exp((x - whole) * _LN2), whole.to(S32)
    return (
        factor * operators.power_of_two(exponent) if is_fast else operators.ldexp(factor, exponent)
    )


@float_function
def log2(x: Term) -> Term:
    """`log` times a constant. Exact for powers of two, so `ceil(log2(x))` finds a scale."""
    if x.unit.precision == "fast":
        return _log2_of_normal(x)
    is_tiny = (x < operators.SMALLEST_NORMAL).named("is_tiny")
    result = _log2_of_normal(select(is_tiny, x * 2.0**32, x).named("scaled")).named("result")
    return select(is_tiny, result - 32, result)


def _log2_of_normal(x: Term) -> Term:
    rough = (flushing_log(x) * (1 / _LN2)).named("rough")
    return select((x.unsigned() & operators.MANTISSA_MASK) != 0, rough, operators.round(rough))


@float_function
def log1p(x: Term) -> Term:
    """`log(1 + x)`, corrected for the rounding of the sum."""
    total = (x + 1).named("total")
    rough = flushing_log(total).named("rough")
    corrected = rough * (x / (total - 1))  # undoes the rounding of the sum
    return select(total == 1, x, select(total > 2.0**24, rough, corrected))


@float_function
def expm1(x: Term) -> Term:
    """A polynomial below 0.7, and `exp(x) - 1` above."""
    near = x * (x * polynomial(x, _EXPM1_NEAR_0) + 1)
    return select(abs(x) < 0.7, near, flushing_exp(x) - 1)


@float_function
def sigmoid(x: Term) -> Term:
    """`1 / (1 + exp(-x))`."""
    if x.unit.precision != "exact":
        return 1 / (exp(-x) + 1)
    small = exp(-abs(x)).named("small")  # cannot overflow, so subnormal results survive
    return select(x < 0, small, 1) / (small + 1)


@float_function
def tanh(x: Term) -> Term:
    """A polynomial below 0.5, and a quotient of `exp` above."""
    square = (x * x).named("square")
    near = (x * polynomial(square, _TANH_NEAR_0)).named("near")  # the quotient cancels near 0
    growth = flushing_exp(operators.minimum(x, 10) * 2).named("growth")
    return select(square < 0.25, near, (growth - 1) / (growth + 1))


@float_function
def erf(x: Term) -> Term:
    """A polynomial below 1, and `exp` of another polynomial above."""
    square = (x * x).named("square")
    near = (x * polynomial(square, _ERF_NEAR_0)).named("near")
    past = (operators.minimum(abs(x), 4) - 1).named("past")
    tail = flushing_exp(polynomial(past, _LOG_ERFC_PAST_1)).named("tail")
    return select(square < 1, near, select(x < 0, tail - 1, 1 - tail))
