"""Reading, writing and pointing to places: variables, their parts, and memory.

The typed tree touches GM and UB one scalar at a time, and knows a union only as an integer. So
structs in memory and the members of unions are taken apart here.
"""

from dataclasses import replace

from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning
from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.typecheck.checker import COPY, Checker
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import Class, FieldDeclaration
from ascend_lang.emulator.frontend.types.values import Braces, CValue, UnionPart
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Array, Pointer, Scalar, Space, Struct, Type
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.semantics import folding
from ascend_lang.emulator.source import Location, invalid, unsupported


def is_constant(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Aggregate):
        return all(map(is_constant, expr.items))
    return isinstance(expr, tree.Constant) or _constant_target(expr) is not None


def into_constant(array: tree.Expr, index: int, type_: Pointer, at: Location) -> tree.Expr:
    """A pointer to an item of a constant array. It is itself a constant."""
    item = tree.Item(type_.pointee, at, array, tree.Constant(ctype.S64, at, index))
    return tree.AddressOf(type_, at, item)


def _constant_target(pointer: tree.Expr) -> tuple[tree.Aggregate, int] | None:
    """The array and the index, if the pointer is from `into_constant`."""
    match pointer:
        case tree.AddressOf(place=tree.Item(base=tree.Aggregate() as array, index=index)):
            if isinstance(index, tree.Constant) and is_constant(array):
                return array, int(index.value)
    return None


def retyped(pointer: tree.Expr, type_: Pointer) -> tree.Expr:
    """The same address as another pointer type."""
    if isinstance(pointer, tree.Convert) and isinstance(pointer.operand.type, Pointer):
        pointer = pointer.operand
    if pointer.type == type_:
        return pointer
    if isinstance(pointer, tree.AddressOf | tree.Constant | tree.BufferStart):
        return replace(pointer, type=type_)
    return tree.Convert(type_, pointer.location, pointer)


def pointing_to(pointer: tree.Expr, pointee: Type) -> tree.Expr:
    old = tree.pointer_type(pointer)
    return retyped(pointer, Pointer(pointee, old.space, old.const, old.volatile))


def offset(pointer: tree.Expr, count: tree.Expr, at: Location) -> tree.Expr:
    if isinstance(count, tree.Constant) and count.value == 0:
        return pointer
    if isinstance(count, tree.Constant) and (target := _constant_target(pointer)):
        array, index = target
        return into_constant(array, index + int(count.value), tree.pointer_type(pointer), at)
    return tree.Offset(pointer.type, at, pointer, count)


def dereference(pointer: tree.Expr, at: Location) -> CValue:
    type_ = tree.pointer_type(pointer)
    if type_.pointee == ctype.VOID:
        raise invalid("a pointer to void cannot be dereferenced", at)
    if (target := _constant_target(pointer)) and 0 <= target[1] < len(target[0].items):
        return CValue(target[0].items[target[1]], at, const=True)
    if isinstance(pointer, tree.AddressOf):
        return CValue(pointer.place, at, True, type_.const)
    return CValue(tree.Deref(type_.pointee, at, pointer), at, True, type_.const)


def address_of(value: CValue) -> tree.Expr:
    """The place's address. `address_taken` is set on a variable only once this is loaded."""
    expr = value.expr
    if isinstance(expr, tree.Conditional):
        arms = [address_of(replace(value, expr=arm)) for arm in (expr.if_true, expr.if_false)]
        for arm in arms:
            if isinstance(arm, tree.AddressOf):
                _note_address(arm.place, value.location)
        return tree.Conditional(arms[0].type, value.location, expr.condition, *arms)
    if isinstance(expr, tree.Deref):
        old = tree.pointer_type(expr.pointer)
        return retyped(expr.pointer, Pointer(expr.type, old.space, value.const, old.volatile))
    return tree.AddressOf(Pointer(expr.type, Space.LOCAL, value.const), value.location, expr)


def pointer_to(c: Checker, place: CValue) -> tree.Expr:
    """The place's address, loaded."""
    return load(c, CValue(address_of(place), place.location))


def conditional_place(
    c: Checker, condition: tree.Expr, a: CValue, b: CValue, at: Location
) -> CValue:
    """`condition ? a : b` on two places. Variables get addresses only if it is used as a place."""
    const = a.const or b.const
    if tree.space_of(a.expr) is Space.LOCAL is tree.space_of(b.expr):
        return CValue(tree.Conditional(a.type, at, condition, a.expr, b.expr), at, True, const)
    x, y = (address_of(replace(arm, const=const)) for arm in (a, b))
    if x.type == y.type:
        return dereference(tree.Conditional(x.type, at, condition, x, y), at)
    return CValue(tree.Conditional(a.type, at, condition, load(c, a), load(c, b)), at)


def _at_byte(whole: tree.Expr, start: int, type_: Type, at: Location) -> tree.Deref:
    """What lies `start` bytes into a struct or an array in memory."""
    assert isinstance(whole, tree.Deref)
    count = tree.Constant(ctype.S64, at, start)
    moved = offset(pointing_to(whole.pointer, ctype.U8), count, at)
    return tree.Deref(type_, at, pointing_to(moved, type_))


def part(whole: tree.Expr, index: int, at: Location) -> tree.Expr:
    """A field of a struct or an item of an array, by position."""
    type_ = whole.type
    if isinstance(type_, Struct):
        part_type, start = type_.fields[index].type, type_.fields[index].offset
    else:
        assert isinstance(type_, Array)
        part_type, start = type_.item, index * ctype.size_of(type_.item)
    if tree.is_in_memory(whole):
        return _at_byte(whole, start, part_type, at)
    if isinstance(whole, UnionPart):
        return within_union(whole, tree.Constant(ctype.S32, at, start), 1, part_type)
    if isinstance(whole, tree.Aggregate) and not has_effects(whole):
        return whole.items[index]
    if isinstance(type_, Struct):
        return tree.Member(part_type, at, whole, index)
    return tree.Item(part_type, at, whole, tree.Constant(ctype.S32, at, index))


def part_place(whole: CValue, index: int) -> CValue:
    """A field or an item of an object that is being constructed or destroyed."""
    return CValue(part(whole.expr, index, whole.location), whole.location, lvalue=True)


def union_member(union: tree.Expr, type_: Type, at: Location) -> tree.Expr:
    if tree.is_in_memory(union):
        return _at_byte(union, 0, type_, at)
    return _in_bits(part(union, 0, at), tree.Constant(ctype.S32, at, 0), type_)


def low_bytes(number: tree.Expr, type_: Type, at: Location) -> tree.Expr:
    """The start of a number, seen as a type that is no larger. It is a place, as in a union."""
    bits = folding.reinterpreted(number, ctype.UNSIGNED[ctype.size_of(number.type)], at)
    return _in_bits(bits, tree.Constant(ctype.S32, at, 0), type_)


def _in_bits(bits: tree.Expr, shift: tree.Expr, type_: Type) -> tree.Expr:
    """What lies at bit `shift` of a union's integer."""
    at = shift.location
    if isinstance(type_, Array | Struct):
        return UnionPart(type_, at, bits, shift)
    if not isinstance(type_, Scalar):
        raise unsupported(f"a union member of type `{type_}`", at)
    if not isinstance(shift, tree.Constant) or shift.value:
        bits = folding.binary(">>", bits, shift, at)
    narrow = folding.converted(bits, ctype.UNSIGNED[type_.element.bytes], at)
    return folding.reinterpreted(narrow, type_, at)


def within_union(whole: UnionPart, count: tree.Expr, size: int, type_: Type) -> tree.Expr:
    """What lies `count` times `size` bytes into a part of a union."""
    at = count.location
    step = folding.scaled("*", folding.converted(count, ctype.S32, at), 8 * size, at)
    return _in_bits(whole.bits, folding.binary("+", step, whole.shift, at), type_)


def decayed(c: Checker, value: CValue) -> CValue:
    """An array as a pointer to its first item. Anything else is unchanged."""
    if not isinstance(value.type, Array):
        return value
    is_shared = value.const and c.out.context is CodeContext.SCALAR
    if is_shared and isinstance(value.expr, tree.Aggregate) and is_constant(value.expr):
        pointer, at = Pointer(value.type.item, Space.LOCAL, const=True), value.location
        return CValue(into_constant(value.expr, 0, pointer, at), at)
    whole = value if value.lvalue else materialised(c, value)
    first = CValue(part(whole.expr, 0, value.location), value.location, True, whole.const)
    return CValue(address_of(first), value.location)


def materialised(c: Checker, value: CValue) -> CValue:
    """A copy in a variable of its own."""
    return CValue(c.out.temporary(load(c, value), COPY), value.location, True, value.const)


def load(c: Checker, value: CValue) -> tree.Expr:
    """The value, as an expression that the typed tree allows."""
    expr = value.expr
    if isinstance(expr, tree.Variable | tree.Constant):
        return expr
    if _constant_target(expr):
        if c.out.context is not CodeContext.SCALAR:
            raise unsupported(
                f"a pointer to a constant array in {c.out.context.value}", value.location
            )
    elif isinstance(expr, tree.AddressOf):
        _note_address(expr.place, value.location)
    elif isinstance(expr, Braces):
        raise invalid("a braced list needs a type to initialise", value.location)
    elif expr.type == ctype.VOID:
        raise invalid("this expression has no value", value.location)
    elif _is_scalar_wise(expr):
        whole = stabilised(c, value, only_effects=True).expr
        _check_whole_access(c, whole, value.location, is_store=False)
        parts = [part(whole, i, value.location) for i in _scalar_parts(expr.type, value.location)]
        items = [load(c, CValue(item, value.location)) for item in parts]
        return tree.Aggregate(expr.type, value.location, items)
    elif isinstance(expr, tree.Deref) and isinstance(choice := expr.pointer, tree.Conditional):
        # Load on each side of the `?:`. In SIMT code, a pointer has one buffer for all threads.
        sides = [replace(expr, pointer=pointer) for pointer in (choice.if_true, choice.if_false)]
        arms = [load(c, CValue(side, value.location)) for side in sides]
        return tree.Conditional(expr.type, value.location, choice.condition, *arms)
    return expr


def _check_whole_access(c: Checker, place: tree.Expr, at: Location, is_store: bool) -> None:
    """A device moves a short vector, such as `float2`, in one aligned access, and no struct at all.

    A struct's implicit copy takes no address space. The vendor says so for kernels with threads.
    A pure SIMT source has no address spaces, so it may copy.
    """
    if not (isinstance(place, tree.Deref) and isinstance(type_ := place.type, Struct)):
        return
    if type_ in vendor.SHORT_VECTORS:
        address = tree.Convert(ctype.U64, at, place.pointer)
        size, zero = (tree.Constant(ctype.U64, at, n) for n in (type_.size, 0))
        is_aligned = folding.binary("==", folding.binary("%", address, size, at), zero, at)
        message = f"the address of a `{type_}` is not a multiple of {type_.size}"
        c.out.emit(tree.Assert(at, is_aligned, message, "alignment"))
    elif not (c.stream.built_in or c.stream.is_pure_simt):
        where = f"{'to' if is_store else 'from'} {tree.space_of(place).name}"
        reason = f"the device's compiler does not copy a whole `{type_}` {where}"
        report = DeviceRuleError if c.out.context is CodeContext.SIMT else DeviceWarning
        c.out.reports.append(report("struct-copy", reason, at, "copy it field by field"))


def _scalar_parts(type_: Type, at: Location) -> range:
    classes.require_object(type_, at)
    if not ctype.is_plain_data(type_):
        raise unsupported(f"keeping a `{type_}` in GM or UB", at)
    limits.LOCAL_ITEMS.check(ctype.scalar_count(type_), at)
    return range(len(ctype.part_types(type_)))


def _note_address(place: tree.Expr, at: Location) -> None:
    if isinstance(place, tree.Reinterpret) and isinstance(place.type, Pointer):
        place = place.operand
    while isinstance(place, tree.Member | tree.Item):
        place = place.base
    if isinstance(place, tree.Variable):
        place.address_taken = True
    elif not isinstance(place, tree.Deref):
        raise unsupported("a pointer or reference to this kind of expression", at)


def note_write(c: Checker, place: tree.Expr) -> None:
    if variable := tree.root_of(place):
        c.out.written.append(variable)


def store(c: Checker, place: tree.Expr, value: tree.Expr, at: Location) -> None:
    """Assign a loaded value of the place's own type."""
    if isinstance(place, tree.Reinterpret) and isinstance(place.type, Scalar):
        bits = folding.reinterpreted(value, place.operand.type, at)
        store(c, place.operand, bits, at)
    elif isinstance(place, tree.Convert):  # some bytes of a union
        _store_in_union(c, place.operand, value, at)
    elif _is_scalar_wise(place):
        parts = _scalar_parts(place.type, at)
        place = stabilised(c, CValue(place, at)).expr
        _check_whole_access(c, place, at, is_store=True)
        source = c.out.temporary(value)
        for index in parts:
            store(c, part(place, index, at), part(source, index, at), at)
    else:
        note_write(c, place)
        c.out.emit(tree.Assign(at, place, value))


def _store_in_union(c: Checker, bits: tree.Expr, value: tree.Expr, at: Location) -> None:
    shift: tree.Expr = tree.Constant(ctype.S32, at, 0)
    if isinstance(bits, tree.Binary):
        shift, bits = bits.right, bits.left
    assert isinstance(bits.type, Scalar)
    ones = tree.Constant(ctype.U64, at, (1 << 8 * ctype.size_of(value.type)) - 1)
    kept = tree.Unary(ctype.U64, at, "~", folding.binary("<<", ones, shift, at))
    rest = folding.binary("&", folding.converted(bits, ctype.U64, at), kept, at)
    moved = folding.binary("<<", folding.converted(value, ctype.U64, at), shift, at)
    store(c, bits, folding.converted(folding.binary("|", rest, moved, at), bits.type, at), at)


def _is_scalar_wise(expr: tree.Expr) -> bool:
    """Whether it is a struct or an array that the tree can reach only scalar by scalar."""
    is_compound = not isinstance(expr.type, Scalar | ctype.Enum)
    return isinstance(expr, UnionPart) or (is_compound and tree.is_in_memory(expr))


def has_effects(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Variable | tree.Constant):
        return False
    return any(isinstance(node, tree.Call | tree.Intrinsic) for node in tree.walk(expr))


def stabilised(c: Checker, value: CValue, only_effects: bool = False) -> CValue:
    """The same place, with its indices and pointers in temporaries, so that it can be used twice.

    `a[f()] += 1` must call `f` once. With `only_effects`, operands that call nothing stay put.
    """
    if isinstance(value.expr, tree.Variable):
        return value

    def fixed(operand: tree.Expr) -> tree.Expr:
        if isinstance(operand, tree.Constant) or (only_effects and not has_effects(operand)):
            return operand
        return c.out.temporary(operand)

    def stable(place: tree.Expr) -> tree.Expr:
        match place:
            case tree.Member():
                return replace(place, base=stable(place.base))
            case tree.Item():
                return replace(place, base=stable(place.base), index=fixed(place.index))
            case tree.Deref():
                return replace(place, pointer=fixed(place.pointer))
            case UnionPart():
                return replace(place, bits=stable(place.bits), shift=fixed(place.shift))
            case tree.Binary():  # a shift, within a union
                return replace(place, left=stable(place.left), right=fixed(place.right))
            case tree.Conditional():
                pointer = c.out.temporary(address_of(CValue(place, value.location)))
                return tree.Deref(place.type, value.location, pointer)
            case tree.Reinterpret() | tree.Convert():
                return replace(place, operand=stable(place.operand))
        return place

    return replace(value, expr=stable(value.expr))


def as_base(value: CValue, base: Type) -> CValue:
    """The part of an object that is its base class."""
    expr = value.expr
    if expr.type == base:
        return value
    assert isinstance(expr.type, Class)
    classes.require_object(expr.type, value.location)
    for index in classes.path_to(expr.type, base, value.location):
        expr = part(expr, index, value.location)
    return replace(value, expr=expr, declared=None)


def as_derived(value: CValue) -> list[CValue]:
    """The object, and then each one that it is known to be a base of."""
    chain = [value]
    while isinstance(expr := chain[-1].expr, tree.Member):
        if not isinstance(expr.base.type, Class) or expr.index >= len(expr.base.type.bases):
            break
        chain.append(replace(value, expr=expr.base, declared=None))
    return chain


def downcast(value: CValue, derived: Type) -> CValue:
    """`static_cast` from a base to the object that it is a part of."""
    for whole in as_derived(value):
        if whole.type is derived:
            return whole
    what = f"a cast from `{value.type}` to `{derived}`, where the whole object is not in sight"
    raise unsupported(what, value.location)


def used_at(value: CValue, at: Location) -> CValue:
    """What a name stands for, at one of its uses. A fault in memory then points to that use."""
    expr = value.expr
    if isinstance(expr, tree.Deref):
        expr = tree.Deref(expr.type, at, expr.pointer)
    return CValue(expr, at, value.lvalue, value.const, False, value.declared)


def this(c: Checker, at: Location) -> CValue:
    found = c.find("this")
    if not isinstance(found, CValue):
        raise invalid("this needs an object, and there is no `this` here", at)
    return used_at(found, at)


def field(object_: CValue, member: FieldDeclaration, at: Location) -> CValue:
    owner = member.owner
    if owner.anonymous_field and object_.type is not owner:
        object_ = field(object_, owner.anonymous_field, at)
    classes.completed(owner)
    if not classes.derives(object_.type, owner) or owner.state != "complete":
        raise invalid(f"`{member.name.text}` needs an object of type `{owner}`", at)
    whole = as_base(object_, owner).expr
    written = owner.member_types[member.name.text]
    if owner.is_union:
        expr = union_member(whole, written.type, at)
    else:
        expr = part(whole, owner.members.index(member) + len(owner.bases), at)
    if written.reference:
        return replace(dereference(expr, at), declared=written)
    const = written.const or (object_.const and member not in owner.mutable)
    return CValue(expr, at, object_.lvalue, const, declared=written)
