"""Initial values: defaults, braced lists, constructors and destructors.

`arguments` is None where nothing is written (`T x;`). `direct` is `T x(a)` or `T x{a}`, as against
`T x = a`.
"""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    classes,
    constants,
    conversions,
    expressions,
    functions,
    keywords,
    places,
    tensors,
    typenames,
)
from ascend_lang.emulator.frontend.cursor import Span, split
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Braces, Class, Scope, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Array, Struct, Type
from ascend_lang.emulator.source import Location, invalid, unsupported

Arguments = list[Value] | None


def parse(p: Parser) -> tuple[Arguments, bool]:
    """Parse what follows a declarator: its arguments, and whether they are direct."""
    if p.accept("="):
        return [expressions.initializer(p)], False
    if p.text == "{":
        return [expressions.initializer(p)], True
    return (expressions.arguments(p), True) if p.text == "(" else (None, False)


def needs_place(type_: Type) -> bool:
    """Whether its initialisation runs code that may use the object itself."""
    if isinstance(type_, Array):
        return needs_place(type_.item)
    if not isinstance(type_, Class):
        return False
    if type_.needs_place is None:
        written = {t.text for m in type_.members if m.initializer for t in m.initializer.tokens}
        type_.needs_place = (
            classes.special(type_, keywords.CONSTRUCTOR) is not None
            or not written.isdisjoint(("this", *type_.member_types))
            or any(needs_place(field.type) for field in type_.fields)
        )
    return type_.needs_place


def _is_copy(type_: Type, arguments: Arguments) -> bool:
    if not arguments or len(arguments) > 1:
        return False
    source = arguments[0]
    if isinstance(source.expr, Braces):
        return isinstance(type_, Struct) and _is_copy(type_, source.expr.items)
    return classes.derives(source.type, type_) or (
        source.type == type_ and not isinstance(type_, Array)
    )


def _unwrapped(value: Value) -> Value:
    while isinstance(value.expr, Braces):
        value = value.expr.items[0]
    return value


def value_of(p: Parser, type_: Type, arguments: Arguments, at: Location, direct: bool) -> tree.Expr:
    """The value of a new object."""
    typenames.require_object(type_, at)
    if isinstance(type_, Array | Struct):
        places.require_local_size(type_, at)
    if arguments and _is_copy(type_, arguments) and not _has_copy_constructor(type_):
        return conversions.implicit(p, _unwrapped(arguments[0]), type_)
    if needs_place(type_):
        variable = p.out.temporary(blank(type_, at))
        construct(p, Value(variable, at, True), arguments, direct)
        return variable
    braces = _braces(arguments)
    if isinstance(type_, ctype.TensorHandle) and (direct or braces):
        return tensors.construct(p, type_, braces.items if braces else arguments or [], at)
    if isinstance(type_, Struct | Array):
        return _aggregate(p, type_, arguments, at, direct)
    if arguments is None:
        return tree.Undefined(type_, at)
    items = braces.items if braces else arguments
    if len(items) > 1:
        raise invalid(f"`{type_}` takes one initial value, not {len(items)}", at)
    if not items:
        return zero(type_, at)
    if braces:
        conversions.refuse_narrowing(items[0], type_)
    if direct and isinstance(type_, ctype.Enum) and braces:
        return places.converted(constants.exactly(p, items[0], type_.underlying), type_, at)
    return conversions.implicit(p, items[0], type_)


def _has_copy_constructor(type_: Type) -> bool:
    constructors = classes.special(type_, keywords.CONSTRUCTOR)
    if constructors is None or not isinstance(type_, Class):
        return False
    for declaration in constructors.declared:
        texts = [token.text for token in declaration.parameters.tokens]
        if declaration.body and "&" in texts and "," not in texts and type_.name in texts[:2]:
            return True
    return False


def _braces(arguments: Arguments) -> Braces | None:
    only = arguments[0].expr if arguments and len(arguments) == 1 else None
    return only if isinstance(only, Braces) else None


def blank(type_: Type, at: Location) -> tree.Expr:
    """An object before its constructor runs. A union is 0, so that it can be written in part."""
    if isinstance(type_, Class) and type_.is_union:
        return zero(type_, at)
    if isinstance(type_, Struct):
        return tree.Aggregate(type_, at, [blank(field.type, at) for field in type_.fields])
    return tree.Undefined(type_, at)


def zero(type_: Type, at: Location) -> tree.Expr:
    if isinstance(type_, Array | Struct):
        return tree.Aggregate(type_, at, [zero(part, at) for part in ctype.part_types(type_)])
    if isinstance(type_, ctype.Scalar | ctype.Enum):
        return constants.expression(0, at, type_)
    if conversions.is_pointer(type_):
        return tree.Constant(type_, at, 0)
    return tree.Undefined(type_, at)


def without_constructors(p: Parser, type_: Type, at: Location) -> tree.Expr:
    """An object whose fields hold their own initialisers, or else zero."""
    if isinstance(type_, Array):
        return tree.Aggregate(type_, at, [without_constructors(p, type_.item, at)] * type_.length)
    if not isinstance(type_, Class) or type_.is_union:
        return value_of(p, type_, [], at, direct=True)
    this = Value(p.out.temporary(zero(type_, at), "this"), at, True)
    for index, field in enumerate(type_.fields):
        if default := _default(type_, field.name):
            arguments, direct = _parse_span(p.at(default, _scope_with(this, type_)))
            value = value_of(p, field.type, arguments, at, direct)
        else:
            value = without_constructors(p, field.type, at)
        places.store(p, places.part(this.expr, index, at), value, at)
    return this.expr


def _scope_with(this: Value, class_: Class) -> Scope:
    scope = Scope(class_.scope)
    scope.symbols["this"] = this
    return scope


def _aggregate(
    p: Parser, type_: Struct | Array, arguments: Arguments, at: Location, direct: bool
) -> tree.Expr:
    if isinstance(type_, Array) and arguments is None and not isinstance(type_.item, Struct):
        return tree.Undefined(type_, at)
    if isinstance(type_, Class) and type_.is_union:
        union = p.out.temporary(blank(type_, at))
        _construct_union(p, Value(union, at, True), type_, _union_choice(type_, arguments, at))
        return union
    given = _distribute(type_, arguments, at, direct)
    return tree.Aggregate(type_, at, [_part(p, type_, i, g, at) for i, g in enumerate(given)])


def _distribute(
    type_: Struct | Array, arguments: Arguments, at: Location, direct: bool
) -> list[Arguments]:
    """The arguments for each field or item: None or [] for those that are left out."""
    parts = ctype.part_types(type_)
    braces = _braces(arguments)
    if braces is None:
        is_vendor_struct = type(type_) is Struct  # those have constructors that take every field
        if not arguments:
            return [arguments] * len(parts)
        if not (is_vendor_struct and direct and len(arguments) == len(parts)):
            given = ", ".join(str(argument.type) for argument in arguments)
            raise invalid(f"`{type_}` cannot be made from ({given})", at)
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
            item = Value(Braces(ctype.BRACES, at, items, [None] * len(items)), at)
        conversions.refuse_narrowing(item, part)
        result.append([item])
    if pending:
        item, designator = pending[-1]
        if designator:
            raise invalid(f"`{type_}` has no later field `{designator.text}`", designator.location)
        raise invalid(f"too many initial values for `{type_}`", item.location)
    return result


def _part(
    p: Parser, whole: Struct | Array, index: int, given: Arguments, at: Location
) -> tree.Expr:
    if isinstance(whole, Array):
        return value_of(p, whole.item, given, at, direct=False)
    field = whole.fields[index]
    if not isinstance(whole, Class):
        if not given and field.default is not None:
            return constants.expression(field.default, at, field.type)
        return value_of(p, field.type, given, at, direct=False)
    direct = False
    if not given and (default := _default(whole, field.name)):
        given, direct = _parse_span(p.at(default, whole.scope))
    return _field_value(p, whole, field, given, at, direct)


def _field_value(
    p: Parser, owner: Class, field: ctype.Field, given: Arguments, at: Location, direct: bool
) -> tree.Expr:
    written = owner.member_types.get(field.name)
    if written is None or not written.reference:
        return value_of(p, field.type, given, at, direct)
    if not given or (isinstance(given[0].expr, Braces) and not given[0].expr.items):
        raise invalid(f"the reference `{field.name}` needs an initial value", at)
    place = conversions.bind_reference(p, _unwrapped(given[0]), written)
    return places.load(p, Value(places.address_of(place), at))


def _default(class_: Class, name: str) -> Span | None:
    return next((m.initializer for m in class_.members if m.name.text == name), None)


def _parse_span(p: Parser) -> tuple[Arguments, bool]:
    result = parse(p)
    p.finish()
    return result


def construct(p: Parser, place: Value, arguments: Arguments, direct: bool) -> None:
    """Initialise an object where it will live."""
    type_, at = place.type, place.location
    constructors = classes.special(type_, keywords.CONSTRUCTOR)
    is_copied = _is_copy(type_, arguments) and not _has_copy_constructor(type_)
    if is_copied or not needs_place(type_):
        value = p.out.reclaim(value_of(p, type_, arguments, at, direct))
        if not isinstance(value, tree.Undefined):
            places.store(p, place.expr, value, at)
    elif constructors:
        braces = _braces(arguments)
        given = braces.items if braces else arguments or []
        conversions.discard(p, functions.call(p, constructors, given, at, place))
    elif isinstance(type_, Array):
        for index, part in enumerate(_distribute(type_, arguments, at, direct)):
            construct(p, Value(places.part(place.expr, index, at), at, True), part, False)
    else:
        assert isinstance(type_, Class)
        parts = zip(type_.fields, _distribute(type_, arguments, at, direct), strict=True)
        _construct_fields(p, place, type_, {field.name: (given, False) for field, given in parts})


def run_member_initializers(p: Parser, this: Value, written: Span | None) -> None:
    """The start of a constructor: `: a(1), b{2}`, and defaults for the other members."""
    class_ = this.type
    assert isinstance(class_, Class)
    spans: dict[str, Span] = {}
    for part in split(written) if written else ():
        q = p.at(part)
        name = q.token
        if name.text in class_.member_types:
            q.take()
            spans[name.text] = Span(q.stream, q.index, q.end)
            continue
        named = typenames.specifiers(q).type.type
        if named is class_:  # it delegates to another constructor
            construct(p, this, *_parse_span(q))
            return
        if named is not class_.base:
            raise invalid(f"`{name.text}` is not a member or the base of `{class_}`", name.location)
        spans[classes.BASE] = Span(q.stream, q.index, q.end)
    if class_.is_union:
        choice = [(name, _parse_span(p.at(span))[0]) for name, span in spans.items()]
        _construct_union(p, this, class_, choice[0] if choice else None)
    else:
        _construct_fields(p, this, class_, spans)


def _construct_fields(
    p: Parser,
    this: Value,
    class_: Class,
    given: dict[str, Span] | dict[str, tuple[Arguments, bool]],
) -> None:
    at = this.location
    scope = _scope_with(this, class_)
    for index, field in enumerate(class_.fields):
        source = given.get(field.name, (None, False))
        arguments, direct = _parse_span(p.at(source)) if isinstance(source, Span) else source
        if not arguments and not direct and (default := _default(class_, field.name)):
            arguments, direct = _parse_span(p.at(default, scope))
        place = Value(places.part(this.expr, index, at), at, True)
        if needs_place(field.type):
            construct(p, place, arguments, direct)
        else:
            value = p.out.reclaim(_field_value(p, class_, field, arguments, at, direct))
            if not isinstance(value, tree.Undefined):
                places.store(p, place.expr, value, at)


def _union_choice(union: Class, arguments: Arguments, at: Location) -> tuple[str, Arguments] | None:
    braces = _braces(arguments)
    if not arguments or (braces and not braces.items):
        return None
    if braces is None or len(braces.items) > 1:
        raise invalid(f"`{union}` takes one initial value, in braces", at)
    name = braces.designators[0].text if braces.designators[0] else union.members[0].name.text
    if name not in union.member_types:
        raise invalid(f"`{union}` has no member `{name}`", at)
    return name, braces.items


def _construct_union(
    p: Parser, this: Value, union: Class, choice: tuple[str, Arguments] | None
) -> None:
    for member in union.members if choice is None else ():
        if member.initializer:
            choice = member.name.text, _parse_span(p.at(member.initializer, union.scope))[0]
    if choice is not None:
        at, type_ = this.location, union.member_types[choice[0]].type
        value = value_of(p, type_, choice[1], at, direct=True)
        places.store(p, places.union_member(this.expr, type_, at), value, at)


def needs_destruction(type_: Type) -> bool:
    if isinstance(type_, Array):
        return needs_destruction(type_.item)
    if not isinstance(type_, Class):
        return False
    if type_.needs_destruction is None:
        own = classes.special(type_, keywords.DESTRUCTOR)
        type_.needs_destruction = any(
            d.body and d.body.start < d.body.end for d in (own.declared if own else ())
        ) or any(needs_destruction(field.type) for field in type_.fields)
    return type_.needs_destruction


def destroy(p: Parser, place: Value) -> None:
    type_, at = place.type, place.location
    if not needs_destruction(type_):
        return
    if destructor := classes.special(type_, keywords.DESTRUCTOR):
        conversions.discard(p, functions.call(p, destructor, [], at, place))
    for index in reversed(range(len(ctype.part_types(type_)))):
        destroy(p, Value(places.part(place.expr, index, at), at, True))


def refuse_destructor(type_: Type, role: str, at: Location) -> None:
    if needs_destruction(type_):
        raise unsupported(f"{role} of type `{type_}`, which has a destructor", at)
