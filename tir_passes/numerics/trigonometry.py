"""The circular functions, on float32. The polynomials are minimax fits, lowest power first."""

import math

from ascend_lang.hardware.dtypes import F32, S64, U32, U64
from ascend_lang.tir_passes.numerics import operators
from ascend_lang.tir_passes.numerics.operators import MANTISSA_BITS, MANTISSA_MASK, polynomial
from ascend_lang.tir_passes.numerics.terms import Term, float_function, select

_INVERSE_OF_2_PI = 0x28BE60DB_9391054A_7F09D5F4_7D4D3770_36D8A566_4F10E410_7F9458EA  # times 2**224
# The words of the binary fraction 2**-23 / (2 * pi), the highest first.
_TURNS = [_INVERSE_OF_2_PI >> (MANTISSA_BITS + 32 * n) & 0xFFFFFFFF for n in reversed(range(7))]
_SIGN = 1 << 31

# (f(x) / x - 1) / x**2 in x**2, up to 1. For the cosine, (cos(x) - 1) / x**2.
_SINE = (-0.16666667, 0.008333355, -0.00019842655, 2.7281155e-06)
_COSINE = (-0.49999997, 0.041666407, -0.0013881886, 2.4056411e-05)
_TANGENT = (
    0.3333315, 0.13339165, 0.053341825, 0.025080303, -6.0285693e-05, 0.017570533, -0.010450349,
    0.0052025276,
)  # fmt: skip
_ARC_TANGENT = (
    -0.33333153, 0.19993769, -0.14211024, 0.10665892, -0.07551989, 0.04320933, -0.01636643,
    0.0029203282,
)  # fmt: skip


def _turns_per_unit(size: Term, count: int) -> list[Term]:
    """`count` words of the fraction of a turn that the last bit of `size` is worth, from 1 up."""
    place = ((size.unsigned() >> MANTISSA_BITS) - operators.EXPONENT_BIAS).named("place")
    words = [place.like(word) for word in _TURNS[: count + 4]]
    for step in (2, 1):
        skips = ((place & (32 * step)) != 0).named("skips")
        words = [
            select(skips, b, a).named("word") for a, b in zip(words, words[step:], strict=False)
        ]
    shift = (place & 31).named("shift")
    return [(words[n] << shift) | (words[n + 1] >> (32 - shift)) for n in range(count)]


def _reduced(x: Term, is_relative: bool) -> tuple[Term, Term]:
    """An angle from -1 to 1, and the uint32 count of quarter turns from it to `abs(x)`.

    This is Payne and Hanek's reduction: an integer product drops the whole turns exactly. The angle
    is within 1e-8. If `is_relative`, a third word makes even the smallest one right to an ulp.
    """
    size = abs(x).named("size")
    mantissa = ((size.unsigned() & MANTISSA_MASK) | (MANTISSA_MASK + 1)).named("mantissa")
    first, *others = _turns_per_unit(size, 2 + is_relative)
    products = [mantissa.to(U64) * word.to(U64) for word in others]
    lower = (products[0] + (products[1] >> 32) if is_relative else products[0]).named("lower")
    turn = (mantissa * first + (lower >> 32).to(U32)).named("turn")
    if is_relative:
        rest = (((turn.to(U64) << 32) | lower.to(U32).to(U64)) << 2).named("rest")
        scale = round(math.pi / 2 * 2**30)
        radians = (rest.signed() >> 32) * scale + (rest.to(U32).to(U64) * scale >> 32).to(S64)
        angle = radians.to(F32) * 2.0**-62
    else:
        angle = (turn << 2).signed().to(F32) * (math.pi / 2 * 2.0**-32)
    is_small = (size < 1).named("is_small")
    angle = select(is_small, size, angle) + size * 0  # infinity gives NaN
    return angle.named("angle"), select(is_small, 0, (turn + (1 << 29)) >> 30).named("quarters")


def _odd_function(x: Term, fit: tuple[float, ...]) -> Term:
    square = (x * x).named("square")
    return x + x * square * polynomial(square, fit)


def _negated_by(x: Term, word: Term) -> Term:
    """`-x` if the top bit of `word` is set."""
    return (x.unsigned() ^ (word & _SIGN)).viewed_as(F32)


def _sine(angle: Term, quarters: Term) -> Term:
    square = (angle * angle).named("square")
    cosine = square * polynomial(square, _COSINE) + 1
    result = select((quarters & 1) == 0, _odd_function(angle, _SINE), cosine)
    return _negated_by(result, quarters << 30)


@float_function
def sin(x: Term) -> Term:
    """Reduces any finite angle in integer arithmetic, and then evaluates a polynomial."""
    return _negated_by(_sine(*_reduced(x, x.unit.precision == "exact")), x.unsigned())


@float_function
def cos(x: Term) -> Term:
    """As `sin`. On the SIMD unit the two share nearly all their work."""
    angle, quarters = _reduced(x, x.unit.precision == "exact")
    return _sine(angle, quarters + 1)


@float_function
def tan(x: Term) -> Term:
    """As `sin`, with more bits of the angle, so that it is right next to a pole."""
    angle, quarters = _reduced(x, is_relative=True)
    near = _odd_function(angle, _TANGENT).named("near")
    return _negated_by(select((quarters & 1) == 0, near, -1 / near), x.unsigned())


def _slope_to_angle(ratio: Term, is_steep: Term) -> Term:
    """The angle of a slope from 0 to 1, or of its reciprocal if `is_steep`."""
    angle = _odd_function(ratio.named("ratio"), _ARC_TANGENT).named("angle")
    return select(is_steep, math.pi / 2 - angle, angle)


@float_function
def atan(x: Term) -> Term:
    """A polynomial in `x` or `1 / x`."""
    size = abs(x).named("size")
    is_steep = (size > 1).named("is_steep")
    return operators.copysign(_slope_to_angle(select(is_steep, 1 / size, size), is_steep), x)


@float_function
def atan2(y: Term, x: Term) -> Term:
    """The same polynomial, in the smaller operand over the larger."""
    rise, run = abs(y).named("rise"), abs(x).named("run")
    is_steep = (rise > run).named("is_steep")
    less, more = select(is_steep, run, rise), select(is_steep, rise, run).named("more")
    scale = select(more < 1, x.like(2.0**32), 1).named("scale")  # a division may flush subnormals
    # Two zeros or two infinities have no quotient.
    ratio = select(rise == run, (rise != 0).to(F32), less * scale / (more * scale))
    angle = _slope_to_angle(ratio, is_steep).named("angle")
    return operators.copysign(select(x.signed() < 0, math.pi - angle, angle), y)
