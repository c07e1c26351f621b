"""Builds the tree's operators and conversions on numbers, folded if their operands are known."""

from dataclasses import replace

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Scalar, Type
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.semantics.operators import ARITHMETIC, COMPARISONS
from ascend_lang.emulator.source import Location


def binary(symbol: str, left: tree.Expr, right: tree.Expr, at: Location) -> tree.Expr:
    """A `Binary` of converted operands, or its value."""
    type_ = ctype.BOOL if symbol in COMPARISONS else left.type
    return nodes.folded(tree.Binary(type_, at, symbol, left, right))


def scaled(symbol: str, left: tree.Expr, number: int, at: Location) -> tree.Expr:
    """`left * number` or `left / number`, in the type of `left`."""
    return binary(symbol, left, tree.Constant(left.type, at, number), at)


def negated(condition: tree.Expr, at: Location) -> tree.Expr:
    return nodes.folded(tree.Unary(ctype.BOOL, at, "!", condition))


def converted(expr: tree.Expr, type_: Scalar | ctype.Enum, at: Location) -> tree.Expr:
    """C's conversion of a number, folded if it can be."""
    if expr.type == type_:
        return expr
    if isinstance(expr, tree.Constant):
        return nodes.folded(tree.Convert(type_, expr.location, expr))
    drops_unsigned = (expr.type, type_) in ((ctype.U32, ctype.S32), (ctype.U64, ctype.S64))
    if drops_unsigned and isinstance(expr, tree.Binary) and expr.operator in ARITHMETIC:
        return _wrapping(expr, type_)
    return tree.Convert(type_, at, expr)


def _wrapping(unsigned: tree.Binary, signed: Scalar | ctype.Enum) -> tree.Binary:
    """`(int32_t)((uint32_t)a + (uint32_t)b)` as one sum that wraps, which is quicker to run."""

    def operand(expr: tree.Expr) -> tree.Expr:
        if isinstance(expr, tree.Convert) and promotion.is_integral(expr.operand.type):
            expr = expr.operand
        return converted(expr, signed, expr.location)

    left, right = operand(unsigned.left), operand(unsigned.right)
    return replace(unsigned, type=signed, left=left, right=right, wraps=True)


def reinterpreted(expr: tree.Expr, type_: Type, at: Location) -> tree.Expr:
    if type(expr) is tree.Reinterpret:
        expr = expr.operand
    if expr.type == type_:
        return expr
    return nodes.folded(tree.Reinterpret(type_, at, expr))
