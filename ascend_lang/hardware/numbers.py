"""Python numbers, rounded and compared as the chip does it."""

import math
from fractions import Fraction

import ml_dtypes

from ascend_lang.hardware.dtypes import ElementType

Number = bool | int | float


def rounded(number: Number, element: ElementType) -> float:
    """Round once, to nearest even. `float` and ml_dtypes would each round on the way."""
    if isinstance(number, float) and (math.isnan(number) or number == 0):
        return number
    exact = Fraction(min(abs(number), 2 * element.highest))
    info = ml_dtypes.finfo(element.numpy)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    spacing = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    size = float(round(exact / spacing) * spacing)
    if size > element.highest:
        size = element.highest if element.is_fp8 else math.inf
    return -size if number < 0 else size


def larger(a: Number, b: Number) -> Number:
    """What `T.max` gives at run time: NaN if either is NaN, and +0 above -0."""
    return math.nan if a != a or b != b else max(a, b, key=_in_order)


def smaller(a: Number, b: Number) -> Number:
    return math.nan if a != a or b != b else min(a, b, key=_in_order)


def _in_order(number: Number) -> tuple[Number, float]:
    return number, math.copysign(1, number) if number == 0 else 0
