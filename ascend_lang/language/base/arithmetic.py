"""The language's operators on TIR expressions: type promotion, and folding of literals.

TVM's own operators are not used: they widen 16-bit floats and fold away NaN and signed zero.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, F32, S32, S64, U32, U64, ElementType
from ascend_lang.hardware.numbers import Number
from ascend_lang.language.base import literals
from ascend_lang.language.base.builder import current_span, mistake
from ascend_lang.language.base.dtypes import require_arithmetic
from ascend_lang.language.base.literals import cast_number, literal, natural_type
from ascend_lang.tir_passes.ir.ops.maths import ROUNDINGS, maths_call
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS

Operand = Any  # a TIR expression or a Python number

_ARITHMETIC = {
    "+": tirx.Add,
    "-": tirx.Sub,
    "*": tirx.Mul,
    "/": tirx.Div,
    "//": tirx.FloorDiv,
    "%": tirx.FloorMod,
    "max": tirx.Max,
    "min": tirx.Min,
}
_BITWISE = {
    "&": tirx.BitwiseAnd,
    "|": tirx.BitwiseOr,
    "^": tirx.BitwiseXor,
    "<<": tirx.LShift,
    ">>": tirx.RShift,
}
_COMPARISONS = {
    "==": tirx.EQ,
    "!=": tirx.NE,
    "<": tirx.LT,
    "<=": tirx.LE,
    ">": tirx.GT,
    ">=": tirx.GE,
}
_NODES = _ARITHMETIC | _BITWISE | _COMPARISONS
# Any other operator takes a bool as an int32.
_BOOL_NODES = {
    "&": tirx.And,
    "|": tirx.Or,
    "^": tirx.NE,
    "max": tirx.Or,
    "min": tirx.And,
    "==": tirx.EQ,
    "!=": tirx.NE,
}
# TIR has no nodes for these. Each is a function of ours, given with its meaning on constants.
_FLOAT_DIVISIONS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "//": ("float_floor_div", operator.floordiv),
    "%": ("float_floor_mod", operator.mod),
    "truncdiv": (
        "float_trunc_div",
        lambda a, b: abs(a) // abs(b) * np.copysign(1, a) * np.copysign(1, b),
    ),
    "truncmod": ("fmod", np.fmod),
}
_RIGHT_IDENTITY = {"+": 0, "-": 0, "*": 1, "//": 1, "<<": 0, ">>": 0}


def wider_type(a: ElementType, b: ElementType) -> ElementType:
    if a is b or b is BOOL or a is BOOL:
        return b if a is BOOL else a
    if a.is_float != b.is_float:
        return a if a.is_float else b
    if a.bits != b.bits:
        return a if a.bits > b.bits else b
    if a.is_float:
        return F32
    return a if a.kind == "uint" else b


def common_type(a: Operand, b: Operand) -> ElementType:
    """The type that `a + b` is computed in. A Python number takes the other side's, if it can."""
    if isinstance(a, Number) and isinstance(b, Number):
        return wider_type(natural_type(a), natural_type(b))
    if isinstance(a, Number):
        a, b = b, a
    typed = element_type(a)
    if not isinstance(b, Number):
        return wider_type(typed, element_type(b))
    takes_it = typed.is_float or (typed.is_integer and isinstance(b, int))
    return typed if takes_it else natural_type(b)


def lanes_of(value: Operand) -> int:
    return 1 if isinstance(value, Number) else int(value.ty.dtype.lanes)


def cast(value: Operand, element: ElementType) -> ir.Expr:
    if isinstance(value, tirx.IntImm | tirx.FloatImm):
        value = value.value
    if not isinstance(value, Number) and element_type(value) is element:
        return value
    require_arithmetic(element)
    if isinstance(value, Number):
        return cast_number(value, element)
    require_arithmetic(element_type(value))
    lanes = lanes_of(value)
    return tirx.Cast(element.name if lanes == 1 else f"{element}x{lanes}", value, current_span())


def coerce(
    value: Operand, element: ElementType, lanes: int = 1, is_operand: bool = False
) -> ir.Expr:
    """A value in the type that its destination, or the other operand, asks for."""
    if isinstance(value, Number):
        require_arithmetic(element)
        value = literal(value, element, is_operand)
    expr = value if element_type(value) is element else cast(value, element)
    if lanes_of(expr) == lanes:
        return expr
    if lanes_of(expr) != 1:
        wanted = "a scalar" if lanes == 1 else f"{lanes} lanes"
        raise mistake("type-mismatch", f"expected {wanted}, got a {expr.ty.dtype} register")
    return tirx.Broadcast(expr, lanes)


def typed(value: Operand) -> ir.Expr:
    """A Python number as a literal of its default type."""
    return literal(value, natural_type(value)) if isinstance(value, Number) else value


def unify(a: Operand, b: Operand, element: ElementType | None = None) -> tuple[ir.Expr, ir.Expr]:
    element, lanes = element or common_type(a, b), max(lanes_of(a), lanes_of(b))
    return coerce(a, element, lanes, is_operand=True), coerce(b, element, lanes, is_operand=True)


def binary(symbol: str, a: Operand, b: Operand) -> ir.Expr:
    element = common_type(a, b)
    require_arithmetic(element)
    if element.is_float and symbol in _BITWISE:
        hint = "T.reinterpret gives a float's bits as an integer"
        raise mistake("type-mismatch", f"`{symbol}` needs integers, not {element}", help=hint)
    has_infinity = any(isinstance(side, float) and math.isinf(side) for side in (a, b))
    if element.is_fp8 and symbol in _COMPARISONS and has_infinity:
        element = F32  # as fp8, it would saturate
    if element.is_float:
        return _float_operation(symbol, *unify(a, b, element))
    if symbol == "/":
        hint = "use `//` to floor, or cast one side to a float"
        raise mistake("type-mismatch", "`/` on two integers is ambiguous", help=hint)
    if element is BOOL and symbol not in _BOOL_NODES:
        element = S32
    node = (_BOOL_NODES if element is BOOL else _NODES)[symbol]
    a, b = unify(a, b, element)
    left, right = known_int(a), known_int(b)
    if right == 0 and symbol in ("//", "%"):
        raise mistake("bad-argument", f"`{symbol}` by zero")
    if right is not None and right < 0 and symbol in ("<<", ">>"):
        raise mistake("bad-argument", f"`{symbol}` by a negative count, {right}")
    if left is not None and right is not None:
        result = literals.ON_NUMBERS[node](left, right)
        return cast_number(result, BOOL if symbol in _COMPARISONS else element)
    if right is not None and _RIGHT_IDENTITY.get(symbol) == right:
        return a
    if left is not None and symbol in ("+", "*") and _RIGHT_IDENTITY[symbol] == left:
        return b
    return node(a, b, current_span())


def _float_operation(symbol: str, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """Only two literals fold. As at run time, narrower floats are computed in float32."""
    if symbol in _FLOAT_DIVISIONS:
        name, meaning = _FLOAT_DIVISIONS[symbol]
        node = partial(maths_call, name)
    else:
        node, meaning = _NODES[symbol], literals.ON_NUMBERS[_NODES[symbol]]
    if not (isinstance(a, tirx.FloatImm) and isinstance(b, tirx.FloatImm)):
        return node(a, b, span=current_span())
    with np.errstate(all="ignore"):
        result = float(meaning(np.float32(a.value), np.float32(b.value)))
    return cast_number(result, BOOL if symbol in _COMPARISONS else element_type(a))


def truth(value: Operand) -> ir.Expr:
    expr = typed(value)
    return expr if element_type(expr) is BOOL else binary("!=", expr, 0)


def logical_not(value: Operand) -> ir.Expr:
    condition = truth(value)
    known = known_int(condition)
    return tirx.Not(condition, current_span()) if known is None else cast_number(not known, BOOL)


def invert(value: ir.Expr) -> ir.Expr:
    element = element_type(value)
    if element.is_float:
        raise mistake("type-mismatch", f"`~` needs an integer or a bool, not {element}")
    if element is BOOL:
        return logical_not(value)
    known = known_int(value)
    return tirx.BitwiseNot(value, current_span()) if known is None else cast_number(~known, element)


def negate(value: ir.Expr) -> ir.Expr:
    if isinstance(value, tirx.FloatImm):
        return cast_number(-value.value, element_type(value))
    if element_type(value).is_float:
        return maths_call("neg", value, span=current_span())
    return binary("-", 0, value)


def absolute(value: ir.Expr) -> ir.Expr:
    element = element_type(value)
    if isinstance(value, tirx.IntImm | tirx.FloatImm):
        return cast_number(abs(value.value), element)
    if element.kind in ("uint", "bool"):
        return value
    return maths_call("abs", value, span=current_span())


def float_function(name: str, *operands: ir.Expr) -> ir.Expr:
    """A function such as "exp". Integers are converted to float32, except to be rounded."""
    assert name in FLOAT_FUNCTIONS, name
    if not element_type(operands[0]).is_float:
        if name in ROUNDINGS:
            return operands[0]
        operands = tuple(cast(each, F32) for each in operands)
    return maths_call(name, *operands, span=current_span())


def select(condition: Operand, a: Operand, b: Operand) -> ir.Expr:
    condition = truth(condition)
    element, lanes = common_type(a, b), max(map(lanes_of, (condition, a, b)))
    a, b = coerce(a, element, lanes), coerce(b, element, lanes)
    if (known := known_int(condition)) is not None:
        return a if known else b
    return tirx.Select(condition, a, b, current_span())


def as_index(value: Operand, what: str = "an index") -> ir.Expr:
    """An integer as int32, or as int64 if it may need that. A uint64 stops at the top of int64."""
    if isinstance(value, float) or (not isinstance(value, Number) and element_type(value).is_float):
        shown = repr(value) if isinstance(value, float) else f"a {element_type(value)}"
        hint = "divide integers with `//`, or convert a float with T.int32(x)"
        raise mistake("type-mismatch", f"{what} must be an integer, not {shown}", help=hint)
    if (number := known_int(value)) is not None:
        return literal(int(number), S32 if natural_type(number) in (BOOL, S32) else S64)
    element = element_type(value)
    if element is U64:
        value = binary("min", value, int(S64.highest))
    return coerce(value, index_type(element))


def index_type(*integers: ElementType) -> ElementType:
    """int32 if it holds every value of these types, and otherwise int64."""
    return S64 if any(element in (U32, S64, U64) for element in integers) else S32
