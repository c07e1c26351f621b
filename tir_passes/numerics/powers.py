"""`pow` and `log10`, which need a logarithm with more bits than a float32 has.

As in fdlibm, such a number is a head of 12 bits plus a tail. The product of two heads is exact.
"""

import math

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.tir_passes.numerics import operators
from ascend_lang.tir_passes.numerics.division import flushing_div
from ascend_lang.tir_passes.numerics.functions import flushing_exp, flushing_log, split_for_log
from ascend_lang.tir_passes.numerics.terms import Term, defines, float_function, select

_ROOT_OF_THREE_QUARTERS_BITS = 0x3F5DB3D7
_SERIES = [2 / math.log(2) / n for n in (3, 5, 7, 9)]  # of 2 * atanh(s) / log(2), from s**3 on
_PAST_ANY_FLOAT = 200  # as a power of two


def _head(x: Term, name: str) -> Term:
    return (x.unsigned() & 0xFFFFF000).viewed_as(F32).named(name)


def _split(number: float) -> tuple[float, float]:
    """The head and the tail of a constant below 4."""
    head = round(number * 1024) / 1024
    return head, number - head


def _long_log2(x: Term) -> tuple[Term, Term]:
    """The head and the tail of `log2(x)`. If it is not finite, the head alone says so.

    With `x = factor * 2**exponent`, and a centre of 1 or 1.5 that is near the factor, it is a
    series in `(factor - centre) / (factor + centre)`.
    """
    scaled, shift = operators.normalised(x, "x")
    factor, exponent = split_for_log(scaled, _ROOT_OF_THREE_QUARTERS_BITS)
    factor = factor.named("factor")
    is_high = (factor > math.sqrt(1.5)).named("is_high")
    centre = select(is_high, x.like(1.5), 1).named("centre")
    top, bottom = (factor - centre).named("top"), (factor + centre).named("bottom")
    ratio = flushing_div(top, bottom).named("ratio")
    ratio_head, bottom_head = _head(ratio, "ratio_head"), _head(bottom, "bottom_head")
    remainder = (top - ratio_head * bottom_head) - ratio_head * (factor - (bottom_head - centre))
    ratio_tail, square = flushing_div(remainder, bottom), (ratio * ratio).named("square")

    slope = _split(2 / math.log(2))
    offset = [select(is_high, x.like(part), 0) for part in _split(math.log2(1.5))]
    whole = ((exponent - shift).to(F32) + offset[0]).named("whole")
    linear = (ratio_head * slope[0]).named("linear")
    series = ratio * (square * operators.polynomial(square, _SERIES) + slope[1])
    rest = (series + (ratio_tail * slope[0] + offset[1])).named("rest")
    head = _head(whole + linear + rest, "head")
    tail = (rest - ((head - whole) - linear)).named("tail")
    return select((x > 0) & (x < math.inf), head, flushing_log(scaled)).named("log_head"), tail


@float_function
def log10(x: Term) -> Term:
    """A series for `log2` with extra bits, times a constant. Exact for powers of ten."""
    if x.unit.precision == "fast":
        return flushing_log(x) * (1 / math.log(10))
    (head, tail), scale = _long_log2(x), _split(math.log10(2))
    return head * scale[0] + (tail * math.log10(2) + head * scale[1])


@float_function
def pow(x: Term, y: Term) -> Term:
    """`exp2(y * log2(x))`, with extra bits in the product. It has C's special cases."""
    size = abs(x).named("size")
    (head, tail), y_head = _long_log2(size), _head(y, "y_head")
    rough = (y * head).clamped(-_PAST_ANY_FLOAT, _PAST_ANY_FLOAT).named("rough")
    whole = operators.round(rough).named("whole")
    fraction = (y_head * head - whole) + ((y - y_head) * head + y * tail)
    fraction = select(abs(rough) == _PAST_ANY_FLOAT, 0, fraction)
    result = operators.ldexp(flushing_exp(fraction * math.log(2)), whole.to(S32))
    result = select((size == 1) | (y == 0), 1, result).named("result")
    is_whole = (operators.round(y) == y).named("is_whole")
    is_odd = is_whole & (operators.round(y * 0.5) != y * 0.5)
    is_complex = (x < 0) & (x > -math.inf) & ~is_whole
    return select(is_complex, math.nan, select(is_odd, operators.copysign(result, x), result))


@defines("integer_power")
def integer_power(base: Term, exponent: Term) -> Term:
    """By squaring, and it wraps. A negative exponent gives 0, unless the base is 1 or -1."""
    if base.number == 2:
        return base.like(1) << exponent
    result, square = select(exponent & 1 == 0, 1, base), base
    for place in range(1, base.element.bits - base.element.is_signed):
        square = (square * square).named("square")
        result = (result * select((exponent >> place) & 1 == 0, 1, square)).named("result")
    return (
        select((exponent < 0) & (abs(base) != 1), 0, result) if base.element.is_signed else result
    )
