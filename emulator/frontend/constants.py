"""Values that must be known at compile time, as trees and as the vendor library sees them."""

from __future__ import annotations

from ascend_lang.emulator.frontend import conversions, expressions
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct, Enumerator, Known
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.source import Location, SourceError, invalid


def is_constant(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Aggregate):
        return all(map(is_constant, expr.items))
    return isinstance(expr, tree.Constant)


def known(expr: tree.Expr) -> Known | None:
    type_ = expr.type
    if isinstance(expr, tree.Constant):
        if not isinstance(type_, ctype.Enum):
            return expr.value
        name = next((n for n, value in type_.members.items() if value == expr.value), None)
        return Enumerator(type_, name or str(expr.value), int(expr.value))
    if not isinstance(expr, tree.Aggregate):
        return None
    parts = []
    for index, item in enumerate(expr.items):
        if (part := known(item)) is None:
            return None
        parts.append((type_.fields[index].name if isinstance(type_, ctype.Struct) else "", part))
    return ConstantStruct(type_, tuple(parts))


def expression(value: Known, location: Location, type_: ctype.Type | None = None) -> tree.Expr:
    """The tree for a constant. A plain number takes `type_`, or else the type of such a literal."""
    if isinstance(value, Enumerator):
        return tree.Constant(value.type, location, value.value)
    if isinstance(value, ConstantStruct):
        parts = zip(value.fields, ctype.part_types(value.type), strict=True)
        items = [expression(part, location, part_type) for (_, part), part_type in parts]
        return tree.Aggregate(value.type, location, items)
    if isinstance(value, str):
        return tree.Constant(ctype.STRING, location, value)
    if not isinstance(type_, ctype.Scalar | ctype.Enum):
        choices = (ctype.BOOL,) if isinstance(value, bool) else (ctype.S32, ctype.S64, ctype.U64)
        exact = (choice for choice in choices if nodes.fit(value, choice) == value)
        type_ = ctype.F64 if isinstance(value, float) else next(exact)
    return tree.Constant(type_, location, nodes.fit(value, type_))


def _not_constant(value: Value, what: str) -> SourceError:
    reason = nodes.why_not_folded(value.expr)
    return invalid(f"{what} must be a constant" + f", but {reason}" * bool(reason), value.location)


def require(value: Value, what: str) -> Known:
    result = known(value.expr)
    if result is None:
        raise _not_constant(value, what)
    return result


def integer(value: Value, what: str) -> int:
    if not isinstance(value.expr, tree.Constant):
        raise _not_constant(value, what)
    if not promotion.is_integral(value.type):
        raise invalid(f"{what} must be an integer, not `{value.type}`", value.location)
    return int(value.expr.value)


def integer_in(p: Parser, what: str) -> int:
    """The constant that all of the parser's tokens spell."""
    value = expressions.conditional(p)
    p.finish()
    return integer(value, what)


def truth(p: Parser, value: Value, what: str) -> bool:
    return bool(require(Value(conversions.condition(p, value), value.location), what))


def exactly(p: Parser, value: Value, type_: ctype.Type) -> tree.Expr:
    """Convert a constant to a type that can hold it."""
    conversions.refuse_narrowing(value, type_)
    return conversions.implicit(p, value, type_)
