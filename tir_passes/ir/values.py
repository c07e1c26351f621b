"""Types and constants of TIR expressions."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ALL_TYPES, HIF8, S64, ElementType
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import same

INDEX = "int32"
_BY_TIR_NAME = {element.tir_name: element for element in ALL_TYPES.values()}


@memoised
def element_type(node: ir.Expr) -> ElementType:
    """The type of a scalar, of one lane of a vector, or of one element of a buffer."""
    dtype = node.dtype if tirx.is_buffer_var(node) else node.ty.dtype
    return _BY_TIR_NAME[str(dtype if dtype.lanes == 1 else dtype.with_lanes(1))]


def tir_type(name: str) -> str:
    """A type of scalars or vectors, as TVM spells it."""
    return name.replace(HIF8.name, HIF8.tir_name)


def constant(value: float, element: ElementType) -> ir.Expr:
    """A literal. A float must already be a value of its type."""
    if element.is_float:
        return tirx.FloatImm(element.name, float(value))
    return tirx.const(int(value), element.name)


def as_index(value: int | ir.Expr) -> ir.Expr:
    """A Python integer as an int32, or as an int64 if it needs one."""
    if not isinstance(value, int):
        return value
    return tirx.IntImm(INDEX if -(1 << 31) <= value < 1 << 31 else S64.name, value)


def widened(value: int | ir.Expr) -> ir.Expr:
    """An integer as an int64. Sums and products of two 32-bit integers cannot wrap there."""
    number = known_int(value)
    return converted(value, S64) if number is None else tirx.IntImm(S64.name, number)


def known_int(value: Any) -> int | None:
    """The value of an integer literal, or None for anything else."""
    if type(value) is tirx.IntImm:
        return int(value.value)
    return value if isinstance(value, int) else None


def converted(value: ir.Expr, element: ElementType) -> ir.Expr:
    """A scalar as `element`, by the language's cast."""
    if element_type(value) is element:
        return value
    return tirx.Cast(element.name, value, value.span)


def conjuncts(condition: ir.Expr) -> list[ir.Expr]:
    """The parts of `a and b and ...`."""
    if isinstance(condition, tirx.And):
        return [*conjuncts(condition.a), *conjuncts(condition.b)]
    return [condition]


def without_wrapping(
    expr: ir.Expr,
    through: tuple[type, ...] = (tirx.Add, tirx.Sub, tirx.Mul, tirx.FloorDiv),
    widen: Callable[[ir.Expr], ir.Expr] = widened,
) -> ir.Expr:
    """An integer whose outer operators, those in `through`, are done in int64.

    `widen` converts the operands below them.
    """
    if type(expr) not in through:
        return widen(expr)
    return type(expr)(*(without_wrapping(side, through, widen) for side in (expr.a, expr.b)))


def ceildiv(a: ir.Expr, b: int | ir.Expr) -> ir.Expr:
    """The quotient, rounded up. Unlike `(a + b - 1) // b`, this cannot overflow."""
    element = element_type(a)
    b = constant(b, element) if isinstance(b, int) else b
    if known_int(a) is not None and known_int(b):
        return constant(element.wrap(-(-int(a) // int(b))), element)
    if known_int(b) == 1:
        return a
    is_inexact = tirx.NE(tirx.FloorMod(a, b), constant(0, element))
    return tirx.Add(tirx.FloorDiv(a, b), tirx.Cast(element.name, is_inexact))


def ceiling_operands(expr: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
    """The operands of an expression that `ceildiv` made."""
    if not (isinstance(expr, tirx.Add) and isinstance(expr.b, tirx.Cast)):
        return None
    if not (isinstance(expr.a, tirx.FloorDiv) and same(expr, ceildiv(expr.a.a, expr.a.b))):
        return None
    return expr.a.a, expr.a.b
