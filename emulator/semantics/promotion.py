"""The types that operands are converted to before an operator applies."""

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Enum, Scalar, Type


def scalar_of(type_: Type) -> Scalar | None:
    """The type as an operand of arithmetic, if it can be one."""
    if isinstance(type_, Scalar):
        return type_
    return type_.underlying if isinstance(type_, Enum) and not type_.scoped else None


def is_integral(type_: Type) -> bool:
    scalar = scalar_of(type_)
    return scalar is not None and not scalar.element.is_float


def promote(type_: Scalar) -> Scalar:
    return ctype.S32 if type_.element.is_narrow and not type_.element.is_float else type_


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
