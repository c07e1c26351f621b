"""The language's cast, wherever a float is on either side.

To a float: round once, to nearest even. fp8 saturates, from infinity too, and keeps NaN. To an
integer: truncate and clamp, and NaN gives 0. To bool: whether the value is not 0.

Every unit casts between integers and bools, between float16 and float32, and from int32 and int64
to float32. From float32 to those two integers it has either the cast or `truncate`, which takes
only values that fit.
"""

import math

from ascend_lang.hardware.dtypes import BF16, BOOL, E5M2, F16, F32, S32, U8, U16, U32, ElementType
from ascend_lang.tir_passes.ir.ops.maths import KEEP_INFINITY, define_function
from ascend_lang.tir_passes.numerics.operators import EXPONENT_BIAS, MANTISSA_BITS, maximum, minimum
from ascend_lang.tir_passes.numerics.terms import Term, apply, defines, select

TRUNCATE = define_function("truncate")
_FP8_NAN = 0x7F


@defines("cast")
def cast(x: Term) -> Term:
    source, target = x.element, x.expansion.result
    if target is BOOL:
        return x != 0
    if source is BOOL:
        return select(x, x.like(1, target), 0)
    if source.is_integer:
        return _from_integer(x, target)
    if source is not F32:
        return _widened(x) if target is F32 else x.to(F32).to(target)
    if target.is_integer:
        return _to_integer(x, target)
    return _to_bfloat16(x) if target is BF16 else _to_fp8(x, target)


@defines(KEEP_INFINITY)
def keep_infinity(x: Term) -> Term:
    """float32 to e5m2, without saturating infinity. Its bits are the highest value's plus one."""
    return (x.to(E5M2).unsigned() + (abs(x) == math.inf).to(U8)).viewed_as(E5M2)


def _widened(x: Term) -> Term:
    """bfloat16 is the top half of a float32, and e5m2 that of a float16."""
    if x.element is BF16:
        return (x.unsigned().to(U32) << 16).viewed_as(F32)
    bits = x.unsigned().to(U32).named("bits")
    if x.element is E5M2:
        return (bits << 8).to(U16).viewed_as(F16).to(F32)
    # As a float16, the fields are right but for the exponent's bias.
    size = (bits & 0x7F).named("size")
    scaled = (((bits & 0x80) << 8) | (size << 7)).to(U16).viewed_as(F16).to(F32)
    return select(size == _FP8_NAN, math.nan, scaled * 256)


def _rounded_shift(bits: Term, count: int) -> Term:
    """`bits / 2**count`, to nearest even."""
    return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count


def _to_bfloat16(x: Term) -> Term:
    bits = x.unsigned().named("bits")
    return select(x == x, _rounded_shift(bits, 16), 0x7FC0).to(U16).viewed_as(BF16)


def _to_fp8(x: Term, target: ElementType) -> Term:
    magnitude = small_magnitude(x, target.highest, *target.precision)
    signed = ((x.unsigned() >> 24) & 0x80) | magnitude
    return select(x == x, signed, _FP8_NAN).to(U8).viewed_as(target)


def small_magnitude(x: Term, highest: float, lowest_exponent: int, kept: int) -> Term:
    """The bits, but for the sign, of the nearest float that has `kept` bits of mantissa."""
    size = minimum(abs(x), highest).named("size")
    bits = size.unsigned().named("bits")
    rebias = (EXPONENT_BIAS - 1 + lowest_exponent) << kept
    normal = (_rounded_shift(bits, MANTISSA_BITS - kept) - rebias).named("normal")
    # Adding a float whose last place is the smallest subnormal rounds to a count of those.
    subnormal = (size + 2.0 ** (lowest_exponent - kept + MANTISSA_BITS)).unsigned() & 0xFF
    return select(size < 2.0**lowest_exponent, subnormal, normal).named("magnitude")


def _to_integer(x: Term, target: ElementType) -> Term:
    if target.is_narrow:
        return x.to(S32).clamped(target.lowest, target.highest).to(target)
    top = 1 << (target.bits - 1)
    if target.kind == "uint":
        # The upper half of the range goes through the signed cast, less its top bit.
        is_high = (x >= top).named("is_high")
        low = select(is_high, x - top, maximum(x, 0))
        rest = low.to(target.signed).unsigned().named("rest")
        return select(is_high, rest | top, rest)
    below = select(x == x, x.like(target.lowest, target), 0)
    inside = select(x > -top, apply(TRUNCATE, x, result=target), below)
    return select(x >= top, target.highest, inside)


def _from_integer(x: Term, target: ElementType) -> Term:
    if x.element.is_narrow:
        return x.to(S32).to(F32).to(target)
    if target is BF16:
        return _rounded_to_odd(x).to(F32).to(BF16)
    if target is not F32:
        return x.to(F32).to(target)  # any integer that float32 rounds is past the target's range
    # Halve what the signed cast would misread. The lost bit stays, as a sticky bit.
    is_high = (x.signed() < 0).named("is_high")
    signed = select(is_high, (x >> 1) | (x & 1), x).signed().to(F32).named("rounded")
    return select(is_high, signed + signed, signed)


def _rounded_to_odd(x: Term) -> Term:
    """An integer that float32 holds exactly, and that rounds to the same bfloat16 as `x`.

    It keeps 10 to 24 significant bits, and the last is set if any dropped bit was.
    """
    size, bits = abs(x.to(F32)).named("size"), x.unsigned().named("bits")
    dropped = bits.like(0)
    for exponent in range(MANTISSA_BITS + 1, x.element.bits, 14):
        dropped = select(size >= 2.0**exponent, (1 << (exponent - 10)) - 1, dropped)
    dropped = dropped.named("dropped")
    return ((bits | ((bits & dropped) + dropped)) & ~dropped).viewed_as(x.element)
