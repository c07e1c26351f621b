"""Structs and arrays part by part: their zero values, and which arguments go to which part."""

from ascend_lang.emulator.frontend.typecheck import constants, conversions
from ascend_lang.emulator.frontend.types.symbols import Class
from ascend_lang.emulator.frontend.types.values import Arguments, Braces, CValue, types_of
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Array, Struct, Type
from ascend_lang.emulator.source import Location, SourceError, invalid


def braces_of(arguments: Arguments) -> Braces | None:
    """The braced list, if that is all that the arguments are."""
    only = arguments[0].expr if arguments and len(arguments) == 1 else None
    return only if isinstance(only, Braces) else None


def items_of(arguments: Arguments) -> list[CValue]:
    """The arguments, without the braces if they are one braced list."""
    braces = braces_of(arguments)
    return braces.items if braces else arguments or []


def unconstructed(type_: Type, at: Location) -> tree.Expr:
    """An object before its constructor runs. A union is 0, so that it can be written in part."""
    if isinstance(type_, Class) and type_.is_union:
        return zero(type_, at)
    if isinstance(type_, Struct):
        return tree.Aggregate(type_, at, [unconstructed(field.type, at) for field in type_.fields])
    return tree.Undefined(type_, at)


def zero(type_: Type, at: Location) -> tree.Expr:
    if isinstance(type_, Array | Struct):
        return tree.Aggregate(type_, at, [zero(part, at) for part in ctype.part_types(type_)])
    if isinstance(type_, ctype.Scalar | ctype.Enum):
        return constants.expression(0, at, type_)
    if conversions.is_pointer(type_):
        return tree.Constant(type_, at, 0)
    return tree.Undefined(type_, at)


def distribute(
    type_: Struct | Array, arguments: Arguments, at: Location, direct: bool
) -> list[Arguments]:
    """The arguments for each field or item: None or [] for those that are left out."""
    parts = ctype.part_types(type_)
    braces = braces_of(arguments)
    if braces is None:
        is_vendor_struct = type(type_) is Struct  # those have constructors that take every field
        if not arguments:
            return [arguments] * len(parts)
        if not (is_vendor_struct and direct and len(arguments) == len(parts)):
            raise no_constructor(type_, arguments, at)
        return [[argument] for argument in arguments]
    pending = list(zip(braces.items, braces.designators, strict=True))[::-1]
    result: list[Arguments] = []
    for index, part in enumerate(parts):
        name = type_.fields[index].name if isinstance(type_, Struct) else None
        if not pending or ((designator := pending[-1][1]) and designator.text != name):
            result.append([])
            continue
        item = pending.pop()[0]
        is_elided = isinstance(part, Array) and not isinstance(item.expr, Braces)
        if is_elided:  # `{1, 2, 3, 4}` for `{{1, 2}, {3, 4}}`
            count = min(ctype.scalar_count(part) - 1, len(pending))
            items = [item, *(pending.pop()[0] for _ in range(count))]
            item = CValue(Braces(ctype.BRACES, at, items, [None] * len(items)), at)
        conversions.refuse_narrowing(item, part)
        result.append([item])
    if pending:
        item, designator = pending[-1]
        if designator:
            raise invalid(f"`{type_}` has no later field `{designator.text}`", designator.location)
        raise invalid(f"too many initial values for `{type_}`", item.location)
    return result


def no_constructor(type_: Type, arguments: list[CValue], at: Location) -> SourceError:
    return invalid(f"`{type_}` cannot be made from {types_of(arguments)}", at)


def union_choice(union: Class, arguments: Arguments, at: Location) -> tuple[str, Arguments] | None:
    """The member of a union that the arguments initialise, and that member's arguments."""
    braces = braces_of(arguments)
    if not arguments or (braces and not braces.items):
        return None
    if braces is None or len(braces.items) > 1:
        raise invalid(f"`{union}` takes one initial value, in braces", at)
    name = braces.designators[0].text if braces.designators[0] else union.members[0].name.text
    if name not in union.member_types:
        raise invalid(f"`{union}` has no member `{name}`", at)
    return name, braces.items
