"""`/`, `//` and `%`, with numpy's results.

On integers, the operation `div` is the unit's own division. It takes a dividend that is not
negative and a divisor above 0.
"""

import math

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.tir_passes.ir.ops.maths import define_function
from ascend_lang.tir_passes.numerics import operators
from ascend_lang.tir_passes.numerics.terms import Term, apply, defines, select

FMA = define_function("fma")  # a * b + c, rounded once. A unit has it, or else the exact forms.


@defines("div")
def divide(a: Term, b: Term) -> Term:
    if b.number and operators.SMALLEST_NORMAL <= abs(b.number) <= 1 / operators.SMALLEST_NORMAL:
        has_exact_reciprocal = math.frexp(abs(b.number))[0] == 0.5
        if has_exact_reciprocal or a.unit.precision == "fast":
            return a * (1 / b.number)
    return exact_div(a, b) if a.unit.precision == "exact" else flushing_div(a, b)


@defines("flushing_div")
def flushing_div(a: Term, b: Term) -> Term:
    """Within 1 ulp. Subnormal operands and results become zero."""
    return operators.flush(exact_div(operators.flush(a), operators.flush(b)))


@defines("exact_div")
def exact_div(a: Term, b: Term) -> Term:
    """Divide the mantissas, take the neighbour if its remainder is smaller, and scale back."""
    (x, x_shift), (y, y_shift) = operators.normalised(a, "a"), operators.normalised(b, "b")
    difference = (operators.exponent_field(x) - x_shift) - (operators.exponent_field(y) - y_shift)
    exponent = difference.clamped(-160, 160).named("exponent")
    top, bottom = _mantissa(x).named("top"), _mantissa(y).named("bottom")
    rough = flushing_div(top, bottom).named("rough")
    rest = apply(FMA, -rough, bottom, top).named("rest")
    neighbour = select(rest > 0, rough.unsigned() + 1, rough.unsigned() - 1).viewed_as(F32)
    neighbour = neighbour.named("neighbour")
    is_nearer = abs(apply(FMA, -neighbour, bottom, top)) < abs(rest)
    quotient = select(is_nearer, neighbour, rough).named("quotient")
    # A subnormal result is rounded a second time. The remainder settles a tie there.
    lost = (quotient - operators.ldexp(operators.ldexp(quotient, exponent), 0 - exponent)).named(
        "lost"
    )
    half_step = operators.ldexp(a.like(1), operators.maximum(-150 - exponent, -160))
    is_tie = ((exponent < -125) & (abs(lost) == half_step)).named("is_tie")
    is_misrounded = is_tie & (lost * apply(FMA, -quotient, bottom, top) > 0)
    size = operators.ldexp(select(is_misrounded, quotient + lost, quotient), exponent).named("size")
    special = flushing_div(x, y).named("special")
    is_ordinary = (x != 0) & (y != 0) & (abs(x) < math.inf) & (abs(y) < math.inf)
    return select(is_ordinary, operators.copysign(size, special), special)


def _mantissa(x: Term) -> Term:
    """The magnitude of a normal float, scaled to lie in [1, 2)."""
    return (
        (x.unsigned() & operators.MANTISSA_MASK)
        | (operators.EXPONENT_BIAS << operators.MANTISSA_BITS)
    ).viewed_as(F32)


@defines("fmod")
def fmod(a: Term, b: Term) -> Term:
    """C's remainder, which has the sign of `a`. It is exact, and takes a fixed number of steps.

    With `a = top * 2**i` and `b = modulus * 2**j`, it is `top * 2**(i - j) % modulus * 2**j`.
    The power of two is found by squaring.
    """
    (top, i), (modulus, j) = _as_integer(a, "a"), _as_integer(b, "b")
    reciprocal = flushing_div(a.like(1), modulus.to(F32)).named("reciprocal")
    distance, one = (i - j).named("distance"), top.like(1)
    power = (one << ((distance >> 4) & 15)).named("power")
    for _ in range(4):
        power = product_modulo(power, power, modulus, reciprocal).named("power")
    top = product_modulo(top, power, modulus, reciprocal).named("top")
    rest = product_modulo(top, one << (distance & 15), modulus, reciprocal).named("rest")
    size = select(rest < 0, rest + modulus, rest).to(F32)
    remainder = operators.copysign(
        operators.ldexp(size, j - (operators.EXPONENT_BIAS + operators.MANTISSA_BITS)), a
    ).named("remainder")
    is_defined = (abs(a) < math.inf) & (abs(b) > 0)
    return select(is_defined, select(abs(a) < abs(b), a, remainder), math.nan)


def _as_integer(x: Term, name: str) -> tuple[Term, Term]:
    """The integers `m` and `e` for which the magnitude of `x` is `m * 2**(e - 150)`."""
    exponent = operators.maximum(operators.exponent_field(x), 1).named(f"{name}_exponent")
    mantissa = abs(x).signed() - ((exponent - 1) << operators.MANTISSA_BITS)
    return mantissa.named(f"{name}_mantissa"), exponent


@defines("product_modulo")
def product_modulo(x: Term, y: Term, modulus: Term, reciprocal: Term) -> Term:
    """An int32 smaller than `modulus` in magnitude, that differs from `x * y` by a multiple of it.

    Needs a modulus below 2**24 and a quotient of at most 2**30. float32 gets 21 bits of that
    quotient right, so the first remainder fits an int32, even where the products wrap.
    """
    quotient = (x.to(F32) * y.to(F32) * reciprocal).to(S32).named("quotient")
    wrapped = x.unsigned() * y.unsigned() - quotient.unsigned() * modulus.unsigned()
    rest = wrapped.signed().named("rest")
    return rest - operators.round(rest.to(F32) * reciprocal).to(S32) * modulus


def _has_wrong_sign(rest: Term, b: Term) -> Term:
    return ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0))


@defines("float_floor_mod")
def float_floor_mod(a: Term, b: Term) -> Term:
    rest = fmod(a, b).named("rest")
    return operators.copysign(select(_has_wrong_sign(rest, b), rest + b, rest), b)


@defines("float_floor_div")
def float_floor_div(a: Term, b: Term) -> Term:
    """Python's and numpy's steps, so that a quotient too large to be exact rounds as theirs do."""
    rest = fmod(a, b).named("rest")
    towards_zero = exact_div(select(b == 0, a, a - rest), b).named("towards_zero")
    quotient = select(_has_wrong_sign(rest, b), towards_zero - 1, towards_zero).named("quotient")
    below = operators.floor(quotient).named("below")
    return _signed_as_quotient(select(quotient - below > 0.5, below + 1, below), a, b)


@defines("float_trunc_div")
def float_trunc_div(a: Term, b: Term) -> Term:
    return _signed_as_quotient(float_floor_div(abs(a), abs(b)), a, b)


def _signed_as_quotient(size: Term, a: Term, b: Term) -> Term:
    return operators.copysign(size, (a.unsigned() ^ b.unsigned()).viewed_as(F32))


def _log2(number: float | None) -> int | None:
    """The exponent of a constant that is a power of two."""
    whole = int(number or 0)
    return whole.bit_length() - 1 if whole > 0 and whole.bit_count() == 1 else None


@defines("floor_div")
def floor_div(a: Term, b: Term) -> Term:
    """Dividing by 0 gives 0, and the lowest integer over -1 wraps to itself."""
    element = a.element
    if (count := _log2(b.number)) is not None:
        return a >> count
    if element.is_narrow:
        return (a.to(S32) // b.to(S32)).to(element)
    is_positive = (b.number or 0) > 0
    if element.kind == "uint":
        return a / b if is_positive else select(b == 0, 0, a / b)
    if is_positive:  # for a negative a, a // b is ~(~a // b)
        sign = (a >> (element.bits - 1)).named("sign")
        return ((a ^ sign) / b) ^ sign
    # The same on the magnitudes, which as unsigned numbers also hold that of the lowest integer.
    top = select(a < 0, 0 - a, a).unsigned().named("top")
    bottom = select(b < 0, 0 - b, b).unsigned().named("bottom")
    sign = select(a == 0, 0, (a ^ b) >> (element.bits - 1)).unsigned().named("sign")
    return select(b == 0, 0, (((top + sign) / bottom) ^ sign).signed())


@defines("floor_mod")
def floor_mod(a: Term, b: Term) -> Term:
    """The remainder by 0 is 0."""
    if (count := _log2(b.number)) is not None:
        return a & ((1 << count) - 1)
    if a.element.is_narrow:
        return (a.to(S32) % b.to(S32)).to(a.element)
    rest = a - a // b * b
    return rest if b.number else select(b == 0, 0, rest)
