"""Initialises objects and references: defaults, braced lists and constructors.

C++ defines an implicit conversion as the initialisation of a temporary, so that is here too.
`arguments` is None where nothing is written (`T x;`). `direct` is `T x(a)` or `T x{a}`, as against
`T x = a`.
"""

from ascend_lang.emulator.frontend import keywords, limits
from ascend_lang.emulator.frontend.typecheck import constants, conversions, overloads, places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.conversions import Rank
from ascend_lang.emulator.frontend.types import classes, values
from ascend_lang.emulator.frontend.types.symbols import Class, Invocation, OverloadSet, Scope
from ascend_lang.emulator.frontend.types.values import Arguments, Braces, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Array, Struct, Type
from ascend_lang.emulator.semantics import folding
from ascend_lang.emulator.source import Location, SourceError, invalid


def convert(c: Checker, value: CValue, target: Type) -> tree.Expr:
    """Load a value and convert it implicitly, with a constructor if it takes one."""
    may_construct = isinstance(target, Class) or isinstance(value.expr, Braces)
    may_construct = may_construct and not conversions.operator_to(c, value, target)
    if may_construct and overloads.rank(c, value, target) is Rank.CONSTRUCTOR:
        return value_of(c, target, [value], value.location, direct=True)
    return conversions.standard(c, value, target)


def bind_reference(c: Checker, value: CValue, target: Qualified) -> CValue:
    """The place that a reference to `value` stands for."""
    if overloads.binds_directly(value, target):
        place = value if value.type == target.type else places.as_base(value, target.type)
        return CValue(place.expr, value.location, True, target.const)
    if overloads.reference_rank(c, value, target, construct=True) is None:
        what = "" if value.assignable else "a const " if value.lvalue else "a temporary "
        raise invalid(f"`{target}` cannot refer to {what}`{value.type}`", value.location)
    converted = c.out.inline_temporary(convert(c, value, target.type))
    return places.materialised(c, CValue(converted, value.location, const=target.const))


def _is_copy(c: Checker, type_: Type, arguments: Arguments) -> bool:
    """Whether the one argument already has the type, so that its value is simply taken."""
    if not arguments or len(arguments) > 1:
        return False
    source = arguments[0]
    if classes.has_copy_constructor(type_, source):
        return False
    if isinstance(source.expr, Braces):
        return isinstance(type_, Struct) and _is_copy(c, type_, source.expr.items)
    if isinstance(type_, Array) or not classes.derives(source.type, type_):
        return False
    # In `Base(*this)`, a constructor that takes the derived class beats a copy of its base.
    return source.type == type_ or not overloads.has_constructor_for(c, type_, source)


def _unwrapped(value: CValue) -> CValue:
    while isinstance(value.expr, Braces):
        value = value.expr.items[0]
    return value


def value_of(
    c: Checker, type_: Type, arguments: Arguments, at: Location, direct: bool
) -> tree.Expr:
    """The value of a new object."""
    _require_local(type_, at)
    if arguments and _is_copy(c, type_, arguments):
        return convert(c, _unwrapped(arguments[0]), type_)
    if classes.is_constructed_in_place(type_):
        return new_object(c, type_, arguments, at, direct).expr
    braces, items = _braces_of(arguments), _items_of(arguments)
    if isinstance(type_, ctype.TensorHandle) and (direct or braces):
        name = keywords.TENSOR_CONSTRUCTOR
        constructor = OverloadSet(name, vendor=(name,), arguments=(Qualified(type_),))
        return c.call(Invocation(constructor, items, at)).expr
    if isinstance(type_, Struct | Array):
        return _aggregate(c, type_, arguments, at, direct)
    if arguments is None:
        return tree.Undefined(type_, at)
    if len(items) > 1:
        raise invalid(f"`{type_}` takes one initial value, not {len(items)}", at)
    if not items:
        return zero(type_, at)
    if braces:
        conversions.refuse_narrowing(items[0], type_)
    if direct and isinstance(type_, ctype.Enum) and braces and items[0].type != type_:
        return folding.converted(constants.exactly(c, items[0], type_.underlying), type_, at)
    return convert(c, items[0], type_)


def new_object(c: Checker, type_: Type, arguments: Arguments, at: Location, direct: bool) -> CValue:
    """A new variable, for a type that is constructed in place."""
    _require_local(type_, at)
    place = CValue(c.out.temporary(_unconstructed(type_, at)), at, True)
    construct(c, place, arguments, direct)
    return place


def _require_local(type_: Type, at: Location) -> None:
    classes.require_object(type_, at)
    limits.LOCAL_ITEMS.check(ctype.scalar_count(type_), at)


def without_constructors(c: Checker, type_: Type, at: Location) -> tree.Expr:
    """An object whose fields hold their own initialisers, or else zero."""
    if isinstance(type_, Array):
        return tree.Aggregate(type_, at, [without_constructors(c, type_.item, at)] * type_.length)
    if not isinstance(type_, Class) or type_.is_union:
        return value_of(c, type_, [], at, direct=True)
    this = CValue(c.out.temporary(zero(type_, at), "this"), at, True)
    for index, field in enumerate(type_.fields):
        if default := _default(c, type_, field.name, _scope_with(this, type_)):
            arguments, direct = default
            value = value_of(c, field.type, arguments, at, direct)
        else:
            value = without_constructors(c, field.type, at)
        places.store(c, places.part(this.expr, index, at), value, at)
    return this.expr


def _scope_with(this: CValue, class_: Class) -> Scope:
    scope = Scope(class_.scope)
    scope.symbols["this"] = this
    return scope


def _aggregate(
    c: Checker, type_: Struct | Array, arguments: Arguments, at: Location, direct: bool
) -> tree.Expr:
    if isinstance(type_, Array) and arguments is None and not isinstance(type_.item, Struct):
        return tree.Undefined(type_, at)
    if isinstance(type_, Class) and type_.is_union:
        union = c.out.temporary(zero(type_, at))
        construct_union(c, CValue(union, at, True), type_, _union_choice(type_, arguments, at))
        return union
    given = _distribute(type_, arguments, at, direct)
    return tree.Aggregate(type_, at, [_part(c, type_, i, g, at) for i, g in enumerate(given)])


def _part(
    c: Checker, whole: Struct | Array, index: int, given: Arguments, at: Location
) -> tree.Expr:
    if isinstance(whole, Array):
        return value_of(c, whole.item, given, at, direct=False)
    field = whole.fields[index]
    if not isinstance(whole, Class):
        if not given and field.default is not None:
            return constants.expression(field.default, at, field.type)
        return value_of(c, field.type, given, at, direct=False)
    direct = False
    if not given and (default := _default(c, whole, field.name, whole.scope)):
        given, direct = default
    return _field_value(c, whole, field, given, at, direct)


def _field_value(
    c: Checker, owner: Class, field: ctype.Field, given: Arguments, at: Location, direct: bool
) -> tree.Expr:
    written = owner.member_types.get(field.name)
    if written is None or not written.reference:
        return value_of(c, field.type, given, at, direct)
    if not given or (isinstance(given[0].expr, Braces) and not given[0].expr.items):
        raise invalid(f"the reference `{field.name}` needs an initial value", at)
    return places.pointer_to(c, bind_reference(c, _unwrapped(given[0]), written))


def _default(c: Checker, class_: Class, name: str, scope: Scope) -> tuple[Arguments, bool] | None:
    """The initial value that the class's definition gives a field, and whether it is direct."""
    span = next((m.initializer for m in class_.members if m.name.text == name), None)
    return span and c.unit.parser.initializer(c, span, scope)


def construct(c: Checker, place: CValue, arguments: Arguments, direct: bool) -> None:
    """Initialise an object where it will live."""
    type_, at = place.type, place.location
    if _is_copy(c, type_, arguments) or not classes.is_constructed_in_place(type_):
        _store(c, place, value_of(c, type_, arguments, at, direct))
    elif isinstance(type_, Class) and _is_inherited(c, type_, place, _items_of(arguments)):
        for index, field in enumerate(type_.fields):
            is_chosen = index < len(type_.bases) and field.type is type_.inherits_constructors
            construct_field(c, place, index, arguments if is_chosen else None, is_chosen)
    elif constructors := classes.special_member(type_, keywords.CONSTRUCTOR):
        call = Invocation(constructors, _items_of(arguments), at, place)
        if call.arguments or not classes.has_defaulted_constructor(constructors):
            conversions.discard(c, c.call(call))
        else:
            for index in range(len(ctype.part_types(type_))):
                construct_field(c, place, index, None if arguments is None else [], False)
    else:
        assert isinstance(type_, Array | Class)
        for index, given in enumerate(_distribute(type_, arguments, at, direct)):
            if isinstance(type_, Array):
                construct(c, places.part_place(place, index), given, False)
            else:
                construct_field(c, place, index, given, False)


def _is_inherited(c: Checker, class_: Class, place: CValue, given: list[CValue]) -> bool:
    """Whether the arguments are for a constructor that came with `using Base::Base`."""
    if class_.inherits_constructors is None:
        return False
    own = classes.special_member(class_, keywords.CONSTRUCTOR)
    if own is None:
        return True
    call = Invocation(own, given, place.location, place)
    return not any(overloads.accepts(c, each, call, construct=True) for each in own.declared)


def construct_field(
    c: Checker, this: CValue, index: int, arguments: Arguments, direct: bool
) -> None:
    """Initialise one field of an object: from the arguments, or else from its default."""
    class_ = this.type
    assert isinstance(class_, Class)
    field, place = class_.fields[index], places.part_place(this, index)
    if not arguments and not direct:
        default = _default(c, class_, field.name, _scope_with(this, class_))
        arguments, direct = default or (arguments, direct)
    if classes.is_constructed_in_place(field.type):
        construct(c, place, arguments, direct)
    else:
        _store(c, place, _field_value(c, class_, field, arguments, this.location, direct))


def _store(c: Checker, place: CValue, value: tree.Expr) -> None:
    value = c.out.inline_temporary(value)
    if not isinstance(value, tree.Undefined):
        places.store(c, place.expr, value, place.location)


def construct_union(
    c: Checker, this: CValue, union: Class, choice: tuple[str, Arguments] | None
) -> None:
    """Initialise the chosen member, or else the one that has a default."""
    for member in union.members if choice is None else ():
        if default := _default(c, union, member.name.text, union.scope):
            choice = member.name.text, default[0]
    if choice is not None:
        at, type_ = this.location, union.member_types[choice[0]].type
        value = value_of(c, type_, choice[1], at, direct=True)
        places.store(c, places.union_member(this.expr, type_, at), value, at)


def _braces_of(arguments: Arguments) -> Braces | None:
    """The braced list, if that is all that the arguments are."""
    only = arguments[0].expr if arguments and len(arguments) == 1 else None
    return only if isinstance(only, Braces) else None


def _items_of(arguments: Arguments) -> list[CValue]:
    """The arguments, without the braces if they are one braced list."""
    braces = _braces_of(arguments)
    return braces.items if braces else arguments or []


def _unconstructed(type_: Type, at: Location) -> tree.Expr:
    """An object before its constructor runs. A union is 0, so that it can be written in part."""
    if isinstance(type_, Class) and type_.is_union:
        return zero(type_, at)
    if isinstance(type_, Struct):
        return tree.Aggregate(type_, at, [_unconstructed(field.type, at) for field in type_.fields])
    return tree.Undefined(type_, at)


def zero(type_: Type, at: Location) -> tree.Expr:
    if isinstance(type_, Array | Struct):
        return tree.Aggregate(type_, at, [zero(part, at) for part in ctype.part_types(type_)])
    if isinstance(type_, ctype.Scalar | ctype.Enum):
        return constants.expression(0, at, type_)
    if conversions.is_pointer(type_):
        return tree.Constant(type_, at, 0)
    return tree.Undefined(type_, at)


def _distribute(
    type_: Struct | Array, arguments: Arguments, at: Location, direct: bool
) -> list[Arguments]:
    """The arguments for each field or item: None or [] for those that are left out."""
    parts = ctype.part_types(type_)
    braces = _braces_of(arguments)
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
        is_elided = isinstance(part, Array) or _is_aggregate_of(part, item)
        is_elided = is_elided and not isinstance(item.expr, Braces)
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


def _is_aggregate_of(part: Type, item: CValue) -> bool:
    """Whether a number begins the fields of a plain struct, whose braces are left out."""
    is_plain = isinstance(part, Class) and not classes.special_member(part, keywords.CONSTRUCTOR)
    return is_plain and isinstance(item.type, ctype.Scalar | ctype.Enum)


def no_constructor(type_: Type, arguments: list[CValue], at: Location) -> SourceError:
    return invalid(f"`{type_}` cannot be made from {values.types_of(arguments)}", at)


def _union_choice(union: Class, arguments: Arguments, at: Location) -> tuple[str, Arguments] | None:
    """The member of a union that the arguments initialise, and that member's arguments."""
    braces = _braces_of(arguments)
    if not arguments or (braces and not braces.items):
        return None
    if braces is None or len(braces.items) > 1:
        raise invalid(f"`{union}` takes one initial value, in braces", at)
    name = braces.designators[0].text if braces.designators[0] else union.members[0].name.text
    if name not in union.member_types:
        raise invalid(f"`{union}` has no member `{name}`", at)
    return name, braces.items
