"""Reading, writing and pointing to variables and memory.

The typed tree touches GM and UB one scalar at a time, and knows a union only as an integer. So
structs in memory and the members of unions are taken apart here.
"""

from __future__ import annotations

from dataclasses import replace

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.parser import COPY, Parser
from ascend_lang.emulator.frontend.symbols import Braces, Class, UnionPart, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Array, Pointer, Scalar, Space, Struct, Type
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.semantics.operators import ARITHMETIC, COMPARISONS
from ascend_lang.emulator.source import Location, invalid, unsupported


def pointer_type(expr: tree.Expr) -> Pointer:
    assert isinstance(expr.type, Pointer)
    return expr.type


def space_of(expr: tree.Expr) -> Space:
    return pointer_type(expr.pointer).space if isinstance(expr, tree.Deref) else Space.LOCAL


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
    old = pointer_type(pointer)
    return retyped(pointer, Pointer(pointee, old.space, old.const, old.volatile))


def offset(pointer: tree.Expr, count: tree.Expr, location: Location) -> tree.Expr:
    if isinstance(count, tree.Constant) and count.value == 0:
        return pointer
    return tree.Offset(pointer.type, location, pointer, count)


def dereference(pointer: tree.Expr, location: Location) -> Value:
    type_ = pointer_type(pointer)
    if type_.pointee == ctype.VOID:
        raise invalid("a pointer to void cannot be dereferenced", location)
    if isinstance(pointer, tree.AddressOf):
        return Value(pointer.place, location, True, type_.const)
    return Value(tree.Deref(type_.pointee, location, pointer), location, True, type_.const)


def address_of(value: Value) -> tree.Expr:
    expr = value.expr
    if isinstance(expr, tree.Conditional):
        arms = [address_of(replace(value, expr=arm)) for arm in (expr.if_true, expr.if_false)]
        for arm in arms:
            if isinstance(arm, tree.AddressOf):
                _note_address(arm.place, value.location)
        return tree.Conditional(arms[0].type, value.location, expr.condition, *arms)
    if isinstance(expr, tree.Deref):
        old = pointer_type(expr.pointer)
        return retyped(expr.pointer, Pointer(expr.type, old.space, value.const, old.volatile))
    return tree.AddressOf(Pointer(expr.type, Space.LOCAL, value.const), value.location, expr)


def either(p: Parser, condition: tree.Expr, a: Value, b: Value, at: Location) -> Value:
    """`condition ? a : b` on two places. Variables get addresses only if it is used as a place."""
    const = a.const or b.const
    if space_of(a.expr) is Space.LOCAL is space_of(b.expr):
        return Value(tree.Conditional(a.type, at, condition, a.expr, b.expr), at, True, const)
    x, y = (address_of(replace(arm, const=const)) for arm in (a, b))
    if x.type == y.type:
        return dereference(tree.Conditional(x.type, at, condition, x, y), at)
    return Value(tree.Conditional(a.type, at, condition, load(p, a), load(p, b)), at)


def at_byte(whole: tree.Deref, start: int, type_: Type, location: Location) -> tree.Deref:
    """What lies `start` bytes into a struct or an array in memory."""
    count = tree.Constant(ctype.S64, location, start)
    moved = offset(pointing_to(whole.pointer, ctype.U8), count, location)
    return tree.Deref(type_, location, pointing_to(moved, type_))


def part(whole: tree.Expr, index: int, location: Location) -> tree.Expr:
    """A field of a struct or an item of an array, by position."""
    type_ = whole.type
    if isinstance(type_, Struct):
        part_type, start = type_.fields[index].type, type_.fields[index].offset
    else:
        assert isinstance(type_, Array)
        part_type, start = type_.item, index * ctype.size_of(type_.item)
    if isinstance(whole, tree.Deref) and space_of(whole) is not Space.LOCAL:
        return at_byte(whole, start, part_type, location)
    if isinstance(whole, UnionPart):
        return within_union(whole, tree.Constant(ctype.S32, location, start), 1, part_type)
    if isinstance(whole, tree.Aggregate) and not has_effects(whole):
        return whole.items[index]
    if isinstance(type_, Struct):
        return tree.Member(part_type, location, whole, index)
    return tree.Item(part_type, location, whole, tree.Constant(ctype.S32, location, index))


def union_member(union: tree.Expr, type_: Type, location: Location) -> tree.Expr:
    if isinstance(union, tree.Deref) and space_of(union) is not Space.LOCAL:
        return at_byte(union, 0, type_, location)
    return _in_bits(part(union, 0, location), tree.Constant(ctype.S32, location, 0), type_)


def _in_bits(bits: tree.Expr, shift: tree.Expr, type_: Type) -> tree.Expr:
    location = shift.location
    if isinstance(type_, Array | Struct):
        return UnionPart(type_, location, bits, shift)
    if not isinstance(type_, Scalar):
        raise unsupported(f"a union member of type `{type_}`", location)
    if not isinstance(shift, tree.Constant) or shift.value:
        bits = folded(">>", bits, shift, location)
    narrow = converted(bits, ctype.UNSIGNED[type_.element.bytes], location)
    return reinterpreted(narrow, type_, location)


def within_union(whole: UnionPart, count: tree.Expr, size: int, type_: Type) -> tree.Expr:
    """What lies `count` times `size` bytes into a part of a union."""
    at = count.location
    step = folded("*", converted(count, ctype.S32, at), tree.Constant(ctype.S32, at, 8 * size), at)
    return _in_bits(whole.bits, folded("+", step, whole.shift, at), type_)


def folded(symbol: str, left: tree.Expr, right: tree.Expr, at: Location) -> tree.Expr:
    """A `Binary` of converted operands, or its value."""
    type_ = ctype.BOOL if symbol in COMPARISONS else left.type
    return nodes.folded(tree.Binary(type_, at, symbol, left, right))


def converted(expr: tree.Expr, type_: Scalar | ctype.Enum, location: Location) -> tree.Expr:
    """C's conversion of a number, folded if it can be."""
    if expr.type == type_:
        return expr
    if isinstance(expr, tree.Constant):
        return nodes.folded(tree.Convert(type_, expr.location, expr))
    drops_unsigned = (expr.type, type_) in ((ctype.U32, ctype.S32), (ctype.U64, ctype.S64))
    if drops_unsigned and isinstance(expr, tree.Binary) and expr.operator in ARITHMETIC:
        return _wrapping(expr, type_)
    return tree.Convert(type_, location, expr)


def _wrapping(unsigned: tree.Binary, signed: Scalar | ctype.Enum) -> tree.Binary:
    """`(int32_t)((uint32_t)a + (uint32_t)b)` as one sum that wraps, which is quicker to run."""

    def operand(expr: tree.Expr) -> tree.Expr:
        if isinstance(expr, tree.Convert) and promotion.is_integral(expr.operand.type):
            expr = expr.operand
        return converted(expr, signed, expr.location)

    left, right = operand(unsigned.left), operand(unsigned.right)
    return replace(unsigned, type=signed, left=left, right=right, wraps=True)


def reinterpreted(expr: tree.Expr, type_: Type, location: Location) -> tree.Expr:
    if isinstance(expr, tree.Reinterpret):
        expr = expr.operand
    if expr.type == type_:
        return expr
    return nodes.folded(tree.Reinterpret(type_, location, expr))


def decayed(p: Parser, value: Value) -> Value:
    """An array as a pointer to its first item. Anything else is unchanged."""
    if not isinstance(value.type, Array):
        return value
    whole = value if value.lvalue else materialised(p, value)
    first = Value(part(whole.expr, 0, value.location), value.location, True, whole.const)
    return Value(address_of(first), value.location)


def materialised(p: Parser, value: Value) -> Value:
    """A copy in a variable of its own."""
    return Value(p.out.temporary(load(p, value), COPY), value.location, True, value.const)


def load(p: Parser, value: Value) -> tree.Expr:
    """The value, as an expression that the typed tree allows."""
    expr = value.expr
    if isinstance(expr, tree.Variable | tree.Constant):
        return expr
    if isinstance(expr, tree.AddressOf):
        _note_address(expr.place, value.location)
    elif isinstance(expr, Braces):
        raise invalid("a braced list needs a type to initialise", value.location)
    elif expr.type == ctype.VOID:
        raise invalid("this expression has no value", value.location)
    elif _is_scattered(expr):
        whole = pinned(p, value, only_effects=True).expr
        parts = [part(whole, i, value.location) for i in _memory_parts(expr.type, value.location)]
        items = [load(p, Value(item, value.location)) for item in parts]
        return tree.Aggregate(expr.type, value.location, items)
    elif isinstance(expr, tree.Deref) and isinstance(choice := expr.pointer, tree.Conditional):
        # Read each side apart, since threads that share a pointer must share its buffer.
        arms = [
            load(p, Value(replace(expr, pointer=pointer), value.location))
            for pointer in (choice.if_true, choice.if_false)
        ]
        return tree.Conditional(expr.type, value.location, choice.condition, *arms)
    return expr


def _memory_parts(type_: Type, location: Location) -> range:
    if not ctype.is_plain_data(type_):
        raise unsupported(f"keeping a `{type_}` in GM or UB", location)
    require_local_size(type_, location)
    return range(len(ctype.part_types(type_)))


def require_local_size(type_: Type, location: Location) -> None:
    if ctype.scalar_count(type_) > limits.LOCAL_ITEMS:
        raise limits.exceeded("the number of items in one value", limits.LOCAL_ITEMS, location)


def _note_address(place: tree.Expr, location: Location) -> None:
    while isinstance(place, tree.Member | tree.Item):
        place = place.base
    if isinstance(place, tree.Variable):
        place.address_taken = True
    elif not isinstance(place, tree.Deref):
        raise unsupported("a pointer or reference to this kind of expression", location)


def note_write(p: Parser, place: tree.Expr) -> None:
    while isinstance(place, tree.Member | tree.Item | tree.Reinterpret):
        place = place.operand if isinstance(place, tree.Reinterpret) else place.base
    if isinstance(place, tree.Variable):
        p.out.written.append(place)


def store(p: Parser, place: tree.Expr, value: tree.Expr, location: Location) -> None:
    """Assign a loaded value of the place's own type."""
    if isinstance(place, tree.Reinterpret) and isinstance(place.type, Scalar):
        store(p, place.operand, reinterpreted(value, place.operand.type, location), location)
    elif isinstance(place, tree.Convert):  # some bytes of a union
        _store_in_union(p, place.operand, value, location)
    elif _is_scattered(place):
        parts = _memory_parts(place.type, location)
        place = pinned(p, Value(place, location)).expr
        source = p.out.temporary(value)
        for index in parts:
            store(p, part(place, index, location), part(source, index, location), location)
    else:
        note_write(p, place)
        p.out.emit(tree.Assign(location, place, value))


def _store_in_union(p: Parser, bits: tree.Expr, value: tree.Expr, at: Location) -> None:
    shift: tree.Expr = tree.Constant(ctype.S32, at, 0)
    if isinstance(bits, tree.Binary):
        shift, bits = bits.right, bits.left
    assert isinstance(bits.type, Scalar)
    ones = tree.Constant(ctype.U64, at, (1 << 8 * ctype.size_of(value.type)) - 1)
    kept = tree.Unary(ctype.U64, at, "~", folded("<<", ones, shift, at))
    rest = folded("&", converted(bits, ctype.U64, at), kept, at)
    new = folded("|", rest, folded("<<", converted(value, ctype.U64, at), shift, at), at)
    store(p, bits, converted(new, bits.type, at), at)


def _is_scattered(expr: tree.Expr) -> bool:
    """Whether it is a struct or an array that the tree can reach only scalar by scalar."""
    in_memory = space_of(expr) is not Space.LOCAL
    return isinstance(expr, UnionPart) or (
        in_memory and not isinstance(expr.type, Scalar | ctype.Enum)
    )


def has_effects(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Variable | tree.Constant):
        return False
    return any(isinstance(node, tree.Call | tree.Intrinsic) for node in tree.walk(expr))


def pinned(p: Parser, value: Value, only_effects: bool = False) -> Value:
    """The same place, with its indices and pointers worked out now, so that it can be reused."""

    def fixed(operand: tree.Expr) -> tree.Expr:
        if isinstance(operand, tree.Constant) or (only_effects and not has_effects(operand)):
            return operand
        return p.out.temporary(operand)

    def pin(place: tree.Expr) -> tree.Expr:
        match place:
            case tree.Member():
                return replace(place, base=pin(place.base))
            case tree.Item():
                return replace(place, base=pin(place.base), index=fixed(place.index))
            case tree.Deref():
                return replace(place, pointer=fixed(place.pointer))
            case UnionPart():
                return replace(place, bits=pin(place.bits), shift=fixed(place.shift))
            case tree.Binary():  # a shift, within a union
                return replace(place, left=pin(place.left), right=fixed(place.right))
            case tree.Conditional():
                pointer = p.out.temporary(address_of(Value(place, value.location)))
                return tree.Deref(place.type, value.location, pointer)
            case tree.Reinterpret() | tree.Convert():
                return replace(place, operand=pin(place.operand))
        return place

    return replace(value, expr=pin(value.expr))


def as_base(value: Value, base: Type) -> Value:
    """The part of an object that is its base class."""
    expr = value.expr
    while expr.type is not base:
        assert isinstance(expr.type, Class)
        expr = part(expr, 0, value.location)
    return replace(value, expr=expr)
