"""Conversions between values and the uint8 codes of fp4, int4, e8m0 and hifloat8.

The encoder of a 4-bit type takes two values, and puts the first in the low bits. Its decoder reads
only those bits. Every float type saturates, from infinity too.
"""

import math

from ascend_lang.hardware.dtypes import (
    E2M1X2,
    E8M0,
    F32,
    HIF8,
    S4X2,
    S8,
    S32,
    SMALL_RANGES,
    U8,
    U32,
)
from ascend_lang.tir_passes.ir.ops.maths import WITH_HALF
from ascend_lang.tir_passes.numerics import operators
from ascend_lang.tir_passes.numerics.casts import small_magnitude
from ascend_lang.tir_passes.numerics.operators import EXPONENT_BIAS, MANTISSA_BITS
from ascend_lang.tir_passes.numerics.terms import Term, defines, select

_NAMES = {E2M1X2: "fp4", S4X2: "int4", E8M0: "e8m0", HIF8: "hifloat8"}
ENCODERS = {element: f"to_{name}" for element, name in _NAMES.items()}
DECODERS = {element: f"from_{name}" for element, name in _NAMES.items()}

_HALF_BIT = 1 << (MANTISSA_BITS - 1)  # of the mantissa. Alone, it is the subnormal 2**-127
_HIF8_NAN, _HIF8_INFINITY = 0x80, 0x6F
# A normal hifloat8 has a sign, a prefix, an exponent and a mantissa. Each row is the least
# magnitude of its exponents, its prefix in place, and the bits of its mantissa.
_HIF8_RANGES = ((0, 0x08, 3), (1, 0x10, 3), (2, 0x20, 3), (4, 0x40, 2), (8, 0x60, 1))
_HIF8_SUBNORMAL_BIAS = 23  # the codes 1 to 7 are 2**-22 to 2**-16


@defines(WITH_HALF)
def with_half(byte: Term, code: Term, index: Term) -> Term:
    """`byte` with the 4-bit `code` in the half that `index` has: the low one if it is even."""
    return select(index & 1 == 0, (byte & 0xF0) | code, (byte & 0x0F) | (code << 4))


def _pair(low: Term, high: Term) -> Term:
    return (low | (high << 4)).to(U8)


@defines("to_int4")
def to_int4(low: Term, high: Term) -> Term:
    return _pair(low & 15, high)


@defines("from_int4")
def from_int4(code: Term) -> Term:
    return (code << 4).to(S8) >> 4


@defines("to_fp4")
def to_fp4(low: Term, high: Term) -> Term:
    """To nearest even. NaN gives 0."""

    def code(x: Term) -> Term:
        if x.number == 0 and math.copysign(1, x.number) > 0:
            return x.like(0, U32)
        return select(x == x, ((x.unsigned() >> 28) & 8) | small_magnitude(x, 6, 0, 1), 0)

    return _pair(code(low), code(high))


@defines("from_fp4")
def from_fp4(code: Term) -> Term:
    """As a float32 the fields are right but for the exponent's bias. 0.5 is a subnormal there."""
    bits = code.to(U32).named("bits")
    return (((bits & 8) << 28) | ((bits & 7) << 22)).viewed_as(F32) * 2.0 ** (EXPONENT_BIAS - 1)


@defines("to_e8m0")
def to_e8m0(x: Term) -> Term:
    """The power of two that is nearest to the magnitude. A tie goes up."""
    bits = operators.minimum(abs(x), 2.0**EXPONENT_BIAS).unsigned().named("bits")
    code = select(bits < _HALF_BIT * 3 // 2, 0, (bits + _HALF_BIT) >> MANTISSA_BITS)
    return select(x == x, code, 0xFF).to(U8)


@defines("from_e8m0")
def from_e8m0(code: Term) -> Term:
    """The code is the exponent field, but 0 is 2**-127, and 255 is NaN and not infinity."""
    power = (
        operators.maximum(code.to(U32) << MANTISSA_BITS, _HALF_BIT).viewed_as(F32).named("power")
    )
    return power * 0 + power


def _hifloat8_range(key: Term, column: int) -> list[Term]:
    """The last row of `_HIF8_RANGES` whose entry in `column` is at most `key`."""
    row = [key.like(entry) for entry in _HIF8_RANGES[0]]
    for later in _HIF8_RANGES[1:]:
        row = [select(key >= later[column], *pair) for pair in zip(later, row, strict=True)]
    return [x.named(name) for x, name in zip(row, ("least", "prefix", "kept"), strict=True)]


@defines("to_hifloat8")
def to_hifloat8(x: Term) -> Term:
    """To nearest. A tie goes away from zero, which is all that the chip offers."""
    bits = operators.minimum(abs(x), SMALL_RANGES[HIF8][1]).signed().named("bits")
    first = ((bits >> MANTISSA_BITS) - EXPONENT_BIAS).named("first")
    dropped = (MANTISSA_BITS - select(first < -15, 0, _hifloat8_range(abs(first), 0)[2])).named(
        "dropped"
    )
    rounded = (((bits >> (dropped - 1)) + 1) >> 1 << dropped).named("rounded")
    exponent = ((rounded >> MANTISSA_BITS) - EXPONENT_BIAS).named("exponent")
    least, prefix, kept = _hifloat8_range(abs(exponent), 0)
    field = select(exponent < 0, 0 - exponent, exponent - least)  # its top bit is its sign
    mantissa = (rounded & operators.MANTISSA_MASK) >> (MANTISSA_BITS - kept)
    subnormal = operators.maximum(exponent + _HIF8_SUBNORMAL_BIAS, 1)
    size = select(exponent < -15, subnormal, prefix | (field << kept) | mantissa)
    code = select(first < -_HIF8_SUBNORMAL_BIAS, 0, size | ((x.signed() >> 24) & 0x80))
    return select(x == x, code, _HIF8_NAN).to(U8)


@defines("from_hifloat8")
def from_hifloat8(code: Term) -> Term:
    size = (code.to(S32) & 0x7F).named("size")
    least, prefix, kept = _hifloat8_range(size, 1)
    field = ((size - prefix) >> kept).named("field")
    exponent = select(field >= least, 0 - field, field + least)
    mantissa = (size << (MANTISSA_BITS - kept)) & operators.MANTISSA_MASK
    normal = (((exponent + EXPONENT_BIAS) << MANTISSA_BITS) | mantissa).viewed_as(F32)
    finite = select(size < prefix, operators.power_of_two(size - _HIF8_SUBNORMAL_BIAS), normal)
    magnitude = select(size == _HIF8_INFINITY, math.inf, finite).named("magnitude")
    signed = select(code > _HIF8_NAN, -magnitude, magnitude)
    return select(code == 0, 0, select(code == _HIF8_NAN, math.nan, signed))
