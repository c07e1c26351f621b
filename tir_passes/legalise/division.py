"""Floor division and modulo, as Python and numpy mean them. Dividing by 0 gives 0, as in numpy."""

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import S32, U32
from ascend_lang.tir_passes.legalise.casts import Value, convert
from ascend_lang.tir_passes.legalise.vectors import Vector
from ascend_lang.tir_passes.legalise.wide import WORD, Wide, full_product, wide_quotient


def _is_power_of_two(number: int | None) -> bool:
    return number is not None and number > 0 and number & (number - 1) == 0


def floor_divide(a: Value, b: Value) -> Value:
    if _is_power_of_two(b.number):
        return a >> (b.number.bit_length() - 1)
    if a.element.bits < WORD:
        return convert(floor_divide(convert(a, S32), convert(b, S32)), a.element)
    if b.number is not None and b.number > 0:
        return _by_nonzero(a, b)
    nonzero = b.compare("NE", 0)
    return _by_nonzero(a, b.where(nonzero, 1)).where(nonzero, 0)


def floor_modulo(a: Value, b: Value) -> Value:
    if _is_power_of_two(b.number):
        return a & (b.number - 1)
    if a.element.bits < WORD:
        return convert(floor_modulo(convert(a, S32), convert(b, S32)), a.element)
    remainder = a - floor_divide(a, b) * b
    return remainder if b.number else remainder.where(b.compare("NE", 0), 0)


def _by_nonzero(a: Value, b: Value) -> Value:
    if a.element.kind == "uint":
        return _unsigned_quotient(a, b, WORD)
    if (b.number or 0) > 0:
        # For a negative a, a // b is ~(~a // b).
        sign = a >> (a.element.bits - 1)
        magnitude = _unsigned_quotient((a ^ sign).unsigned(), b.unsigned(), WORD - 1)
        return magnitude.signed() ^ sign
    # The same, on magnitudes: as unsigned numbers they also hold the lowest integer's.
    zero = a.like(0)
    top, bottom = (x.maximum(zero - x).unsigned() for x in (a, b))
    sign = ((a ^ b) >> (a.element.bits - 1)).where(a.compare("NE", 0), 0).unsigned()
    return (_unsigned_quotient(top + sign, bottom, WORD) ^ sign).signed()


def _unsigned_quotient(a: Value, b: Value, bits: int) -> Value:
    """A 32-bit `a` has at most `bits` significant bits."""
    if isinstance(a, Wide):
        return wide_quotient(a, b)
    return a.apply(isa.DIV, b) if b.number is None else _by_constant(a, b.number, bits)


def _by_constant(a: Vector, divisor: int, bits: int) -> Vector:
    """Multiply by a rounded-up reciprocal, and keep the high bits (Granlund and Montgomery)."""
    length = (divisor - 1).bit_length()
    reciprocal = -(-(1 << (bits + length)) // divisor)
    _, high = full_product(a, a.like(reciprocal))
    if reciprocal <= U32.highest:
        return high >> (bits + length - WORD)
    return (((a - high) >> 1) + high) >> (length - 1)  # adds back the reciprocal's 33rd bit
