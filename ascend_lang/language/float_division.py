"""Python's `//` and `%` on floats, from operations that the chip has."""

import math

from ascend_lang.language.maths import cast, if_then_else, reinterpret, trunc
from ascend_lang.language.value import Value, named

# Each step takes about 22 bits off the quotient, and leaves an exact remainder.
_STEPS = 2


def float_divmod(a: Value, b: Value) -> tuple[Value, Value]:
    """The remainder is exact while the quotient is below 2**44. Past that it may be NaN."""
    dtype = a.dtype
    a, b = named(cast(a, "float32"), "dividend"), named(cast(b, "float32"), "divisor")
    size, rest = named(abs(b), "size"), named(abs(a), "rest")
    count = cast(0, "float32")
    for _ in range(_STEPS):
        times = named(trunc(rest / size), "times")
        rest = named(if_then_else(times == 0, rest, _minus_product(rest, times, size)), "rest")
        count = count + times
    # The chip's quotient may be one unit in the last place to either side.
    count = named(count + if_then_else(rest < 0, -1.0, cast(rest >= size, "float32")), "count")
    rest = if_then_else(rest < 0, rest + size, if_then_else(rest >= size, rest - size, rest))
    rest = named(rest, "rest")
    rest = named(if_then_else((rest >= 0) & (rest < size), rest, math.nan), "rest")

    opposed = named(_is_negative(a) ^ _is_negative(b), "opposed")
    borrows = named(opposed & (rest != 0), "borrows")
    remainder = named(if_then_else(borrows, size - rest, rest), "remainder")
    count = named(count + cast(borrows, "float32"), "count")
    quotient = if_then_else(b == 0, a / b, if_then_else(opposed, -count, count))
    return cast(quotient, dtype), cast(if_then_else(b < 0, -remainder, remainder), dtype)


def _is_negative(x: Value) -> Value:
    return reinterpret(x, "int32") < 0


def _minus_product(total: Value, a: Value, b: Value) -> Value:
    """`total - a * b` for nearly equal sides, exactly: products of 12-bit halves do not round."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return total - a_high * b_high - a_high * b_low - a_low * b_high - a_low * b_low


def _halves(x: Value) -> tuple[Value, Value]:
    high = named(reinterpret(reinterpret(x, "int32") & -(1 << 12), "float32"), "high")
    return high, named(x - high, "low")
