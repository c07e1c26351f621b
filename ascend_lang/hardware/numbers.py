"""Python numbers, rounded and compared as the chip does it."""

import math
from fractions import Fraction

from ascend_lang.hardware.dtypes import ElementType

Number = bool | int | float


def rounded(number: Number, element: ElementType) -> float:
    """Round once, to nearest even. `float` and ml_dtypes would each round on the way."""
    if isinstance(number, float) and (math.isnan(number) or number == 0):
        return number
    size, (least_exponent, fraction_bits) = min(abs(number), 2 * element.highest), element.precision
    exponent = (size.bit_length() if isinstance(size, int) else math.frexp(size)[1]) - 1
    last_bit = max(exponent, least_exponent) - fraction_bits
    # Scaling by a power of two is exact, but a long integer would not survive becoming a float.
    is_long = isinstance(size, int) and last_bit > 0
    scaled = Fraction(size) / 2**last_bit if is_long else math.ldexp(size, -last_bit)
    size = math.ldexp(round(scaled), last_bit)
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
