"""Values that must be known at compile time, as trees and as the vendor library sees them."""

from ascend_lang.emulator.frontend.typecheck import conversions
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct, Enumerator, Known
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.source import Location, SourceError, invalid


def is_constant(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Aggregate):
        return all(map(is_constant, expr.items))
    return isinstance(expr, tree.Constant)


def known(expr: tree.Expr) -> Known | None:
    """The value, if the expression is a constant."""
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


def enumerator(enum: ctype.Enum, name: str, location: Location) -> CValue:
    return CValue(tree.Constant(enum, location, enum.members[name]), location)


def boolean(value: bool, location: Location) -> tree.Constant:
    return tree.Constant(ctype.BOOL, location, value)


def _not_constant(value: CValue, what: str) -> SourceError:
    reason = nodes.why_not_folded(value.expr)
    return invalid(f"{what} must be a constant" + f", but {reason}" * bool(reason), value.location)


def require(value: CValue, what: str) -> Known:
    result = known(value.expr)
    if result is None:
        raise _not_constant(value, what)
    return result


def integer(value: CValue, what: str) -> int:
    if not isinstance(value.expr, tree.Constant):
        raise _not_constant(value, what)
    if not promotion.is_integral(value.type):
        raise invalid(f"{what} must be an integer, not `{value.type}`", value.location)
    return int(value.expr.value)


def truth(c: Checker, value: CValue, what: str) -> bool:
    return bool(require(CValue(conversions.condition(c, value), value.location), what))


def exactly(c: Checker, value: CValue, type_: ctype.Type) -> tree.Expr:
    """Convert a constant to a type that can hold it."""
    conversions.refuse_narrowing(value, type_)
    return conversions.standard(c, value, type_)
