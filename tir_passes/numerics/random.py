"""Random bits, and the normal distribution. Every unit gives the bits of `ascend_lang.philox`."""

import math

from ascend_lang import philox
from ascend_lang.hardware.dtypes import F32, U32, U64
from ascend_lang.tir_passes.numerics.functions import exact_sqrt, split_for_log
from ascend_lang.tir_passes.numerics.operators import polynomial, unfused_mul
from ascend_lang.tir_passes.numerics.terms import Term, defines, select


def _multiply(word: Term, factor: int) -> tuple[Term, Term]:
    product = (word.to(U64) * factor).named("product")
    return product.to(U32), (product >> 32).to(U32)


@defines("philox")
def philox_word(low: Term, high: Term, key_low: Term, key_high: Term, which: Term) -> Term:
    """One of the four words for a counter of 64 bits."""
    zero = low.like(0)
    a, b, c, d = philox.rounds((low, high, zero, zero), (key_low, key_high), _multiply)
    if which.number is not None:
        return (a, b, c, d)[int(which.number)]
    return select(which < 2, select(which == 0, a, b), select(which == 2, c, d))


@defines("box_muller")
def box_muller(first: Term, second: Term) -> Term:
    """A standard normal from two words: `sqrt(-2 * log(u)) * sin(v * pi / 2)`.

    `u` is in (0, 1] and `v` in [-1, 1]. The units' own `log` would differ in the last bits.
    """
    factor, exponent = split_for_log(((first >> 1) | 1).signed().to(F32))
    rest = (factor - 1).named("rest")
    whole = unfused_mul((exponent - 31).to(F32), -2 * math.log(2))
    radius = exact_sqrt(whole + unfused_mul(rest, polynomial(rest, philox.LOG_FIT, unfused_mul)))
    angle = (second.signed().to(F32) * 2.0**-31).named("angle")
    square = (angle * angle).named("square")
    return unfused_mul(radius, angle * polynomial(square, philox.SINE_FIT, unfused_mul))
