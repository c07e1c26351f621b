"""Structured bindings: what the names in `auto [a, b] = value` stand for."""

from ascend_lang.emulator.frontend.typecheck import places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, symbols
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.source import Location, invalid, unsupported


def as_array(value: CValue) -> CValue:
    """The array inside a `std::array`. Anything else is unchanged."""
    class_ = classes.outlined(value.type)
    items = class_.scope.symbols.get("__items") if class_ else None
    if isinstance(items, symbols.FieldDeclaration):
        return places.field(value, items, value.location)
    return value


def parts_of(c: Checker, whole: CValue, at: Location) -> list[CValue]:
    """The items of an array, the elements of a tuple or the fields of a struct."""
    whole = as_array(whole)
    type_ = whole.type
    if isinstance(type_, symbols.Class):
        if type_.name == "tuple" and type_.template:
            return [_element(c, whole, type_, n, at) for n in range(len(type_.arguments))]
        owners = [each for each in classes.with_bases(type_) if each.members]
        if len(owners) != 1 or type_.is_union or owners[0].private & owners[0].member_types.keys():
            raise unsupported(f"a structured binding of a `{type_}`", at)
        return [places.field(whole, member, at) for member in owners[0].members]
    if not isinstance(type_, ctype.Array | ctype.Struct):
        raise invalid(f"a `{type_}` has no parts to bind", at)
    parts = (places.part(whole.expr, n, at) for n in range(len(ctype.part_types(type_))))
    return [CValue(part, at, whole.lvalue, whole.const) for part in parts]


def _element(c: Checker, whole: CValue, type_: symbols.Class, index: int, at: Location) -> CValue:
    """`get<index>(whole)`."""
    get = symbols.OverloadSet("get", arguments=(index,), unqualified=True)
    value = c.call(symbols.Invocation(get, [whole], at))
    return places.stabilised(c, value) if value.lvalue else places.materialised(c, value)
