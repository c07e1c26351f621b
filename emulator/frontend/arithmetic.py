"""C++'s rules for scalars: promotion, the common type, and arithmetic on constants."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.frontend import ctype
from ascend_lang.emulator.frontend.ctype import Enum, Scalar, Type

Number: TypeAlias = bool | int | float

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: n for n, level in enumerate(_LEVELS, 1) for symbol in level.split()}
COMPARISONS = frozenset(("==", "!=", "<", ">", "<=", ">="))

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": operator.and_,
    "||": operator.or_,
}


def scalar_of(type_: Type) -> Scalar | None:
    """The type as an operand of arithmetic, if it can be one."""
    if isinstance(type_, Scalar):
        return type_
    return type_.underlying if isinstance(type_, Enum) and not type_.scoped else None


def is_integral(type_: Type) -> bool:
    scalar = scalar_of(type_)
    return scalar is not None and not scalar.element.is_float


def promote(type_: Scalar) -> Scalar:
    return ctype.S32 if type_.element.bytes < 4 and not type_.element.is_float else type_


def common_type(left: Scalar, right: Scalar) -> Scalar | None:
    """The usual arithmetic conversions. There is none for `half` with `bfloat16_t`."""
    left, right = promote(left), promote(right)
    a, b = left.element, right.element
    if a is b:
        return left
    if a.is_float != b.is_float:
        return left if a.is_float else right
    if a.bytes != b.bytes:
        return left if a.bytes > b.bytes else right
    if a.is_float:
        return None
    return left if a.kind == "uint" else right


def fit(value: Number, type_: Scalar | Enum) -> Number | None:
    """The value converted to the type, or None if C++ leaves that undefined."""
    element = (type_.underlying if isinstance(type_, Enum) else type_).element
    if element.kind == "bool":
        return bool(value)
    if element.is_float:
        with np.errstate(all="ignore"):
            exact = np.array(value, np.uint64 if isinstance(value, int) and value > 0 else None)
            return float(exact.astype(element.numpy))
    if isinstance(value, float):
        fits = math.isfinite(value) and element.lowest <= int(value) <= element.highest
        return int(value) if fits else None
    bits = element.bits
    value &= (1 << bits) - 1
    return value - (1 << bits) if element.kind == "int" and value >> (bits - 1) else value


def unary(symbol: str, value: Number, type_: Scalar) -> Number | None:
    if symbol == "!":
        return not value
    return fit(-value if symbol == "-" else ~int(value), type_)


def binary(symbol: str, left: Number, right: Number, type_: Scalar) -> Number | None:
    """The result, of type `type_`. None for a division by zero or a shift that is out of range."""
    if symbol == "/" and type_.element.is_float:
        with np.errstate(all="ignore"):
            return fit(float(np.float64(left) / np.float64(right)), type_)
    if symbol in ("/", "%"):
        if right == 0:
            return None
        quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
        return fit(quotient if symbol == "/" else left - quotient * right, type_)
    if symbol in ("<<", ">>") and not 0 <= right < type_.element.bits:
        return None
    return fit(_OPERATIONS[symbol](left, right), type_)


def reinterpret(value: Number, source: Scalar, target: Scalar) -> Number | None:
    """The same bits as another type. None for a NaN whose bits a Python float would not keep."""
    with np.errstate(all="ignore"):
        bits = np.array(value, source.element.numpy)
        viewed = bits.view(target.element.numpy)
        result: Number = float(viewed) if target.element.is_float else viewed.item()
        kept = np.array(result, target.element.numpy).tobytes() == bits.tobytes()
    return result if kept else None
