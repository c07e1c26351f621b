"""Variables, constants and static assertions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.frontend import (
    constants,
    conversions,
    evaluator,
    expressions,
    initializers,
    names,
    places,
    typenames,
)
from ascend_lang.emulator.frontend.cursor import Span
from ascend_lang.emulator.frontend.lexer import spell
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import AUTO, Braces, Computed, Qualified, Symbol, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Array, Pointer, Space
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported
from ascend_lang.hardware.target import Memory


def local(p: Parser) -> Value:
    """Parse a declaration in a function, up to its semicolon. Give the last variable."""
    location = p.location
    base = typenames.specifiers(p)
    last = Value(tree.Undefined(ctype.VOID, location), location)
    while p.text != ";":
        if p.text == "[" or (p.text == "&" and p.peek().text == "["):
            raise unsupported("a structured binding", p.location)
        declared = typenames.declarator(p, base)
        if declared.name is None:
            raise p.expected("a name")
        if "typedef" in declared.words:
            names.declare(p, declared.name, declared.type)
        else:
            with p.labelling(declared.name.text):
                last = _local_variable(p, declared, p.frame.site or declared.name.location)
            names.declare(p, declared.name, last)
        if not p.accept(","):
            break
    return last


def _local_variable(p: Parser, declared: typenames.Declared, at: Location) -> Value:
    assert declared.name is not None
    name = declared.name.text
    if _is_in_memory(declared):
        if p.out.context is CodeContext.SIMD:
            raise invalid("UB cannot be allocated in a SIMD vector function", at)
        array = _ub_variable(p, declared, (p.stream, p.index, p.frame.signature), at)
        return _held_by(p.out.temporary(array, name), declared, at)
    if p.text == "(" and p.peek().text == ")":
        raise invalid(f"`{name}()` declares a function; drop the parentheses", at)
    with p.out.aside() as prepared:
        arguments, direct = initializers.parse(p)
    return variable(p, declared, arguments, direct, at, prepared)


def variable(
    p: Parser,
    declared: typenames.Declared,
    arguments: initializers.Arguments,
    direct: bool,
    at: Location,
    prepared: Iterable[tree.Stmt] = (),
) -> Value:
    """What a new local stands for. Its arguments need `prepared`, unless it is a constant."""
    assert declared.name is not None
    name, words = declared.name.text, declared.words
    with p.out.aside() as block:
        block += prepared
        written = _completed(declared, arguments, at)
        value = _initial_value(p, written, arguments, direct, name, at)
    is_fixed = written.const and not written.reference and not written.volatile
    if (is_fixed and not block and constants.is_constant(value.expr)) or value.type == ctype.STRING:
        return Value(value.expr, at, const=True)
    if "constexpr" in words:
        return _constant(p, block, value, name)
    if ("static" in words and not written.const) or "extern" in words:
        raise unsupported("a static or extern variable", at)
    p.out.block += block
    if written.reference:
        return places.pinned(p, value)
    if not value.lvalue:
        value = Value(p.out.temporary(p.out.reclaim(value.expr), name), at, True)
    assert isinstance(value.expr, tree.Variable)
    value.expr.location = at
    if initializers.needs_destruction(value.type):
        p.frame.cleanups.append(value)
    return replace(value, const=written.const)


def _is_in_memory(declared: typenames.Declared) -> bool:
    return declared.type.space is not Space.LOCAL and not declared.type.reference


def _completed(
    declared: typenames.Declared, arguments: initializers.Arguments, at: Location
) -> Qualified:
    """The declared type, with `auto` and `[]` filled in from the initial value."""
    written = declared.type
    if "constexpr" in declared.words:
        written = replace(written, const=True)
    type_ = written.type
    is_auto = type_ == AUTO or (isinstance(type_, Pointer) and type_.pointee == AUTO)
    needs_value = (
        is_auto or written.reference or (written.const and isinstance(type_, ctype.Scalar))
    )
    if needs_value and (not arguments or len(arguments) > 1):
        raise invalid(f"a `{written}` needs one initial value", at)
    if not arguments:
        return written
    first = arguments[0]
    items = first.expr.items if isinstance(first.expr, Braces) else []
    if is_auto:
        return deduced(written, items[0] if len(items) == 1 else first)
    if isinstance(type_, Array) and type_.length == typenames.UNSIZED and items:
        is_flat = isinstance(type_.item, Array) and not isinstance(items[0].expr, Braces)
        length = -(-len(items) // (ctype.scalar_count(type_.item) if is_flat else 1))
        return replace(written, type=Array(type_.item, length))
    return written


def deduced(written: Qualified, value: Value) -> Qualified:
    """What `auto`, `auto&` or `auto*` means for this value."""
    if written.reference:
        reference = "&" if value.lvalue else written.reference
        space = places.space_of(value.expr)
        return Qualified(value.type, written.const or value.const, False, space, reference)
    type_ = conversions.decayed_type(value)
    if isinstance(written.type, Pointer):
        if type(type_) is not Pointer:
            raise invalid(f"`auto*` cannot hold a `{type_}`", value.location)
        type_ = replace(type_, const=type_.const or written.type.const)
    return replace(written, type=type_)


def _initial_value(
    p: Parser,
    written: Qualified,
    arguments: initializers.Arguments,
    direct: bool,
    name: str,
    at: Location,
) -> Value:
    """A value; or a place, for a reference and for an object that is built where it lives."""
    type_ = written.type
    if arguments and arguments[0].type == ctype.STRING:
        is_array = isinstance(type_, Array) and type_.item == ctype.S8
        if is_array or type_ == ctype.STRING or conversions.is_text(type_):
            return Value(arguments[0].expr, at)
    if arguments and written.reference:
        return conversions.bind_reference(p, arguments[0], written)
    item = type_
    while isinstance(item, Array):
        item = item.item
    if ctype.is_register(item) and p.out.context is not CodeContext.SIMD:
        raise invalid(f"a `{item}` exists only in a SIMD vector function", at)
    if not initializers.needs_place(type_):
        return Value(initializers.value_of(p, type_, arguments, at, direct), at)
    typenames.require_object(type_, at)
    places.require_local_size(type_, at)
    place = Value(p.out.temporary(initializers.blank(type_, at), name), at, True)
    initializers.construct(p, place, arguments, direct)
    return place


def _constant(p: Parser, block: tree.Block, value: Value, name: str) -> Value:
    problem = f"the value of `{name}` is not a constant expression"
    try:
        constant = evaluator.evaluate_strictly(p.translation, block, value.expr)
    except Fault as fault:
        raise invalid(f"{problem}: {fault.reason}", value.location) from None
    if constant is None:
        raise invalid(problem, value.location)
    return Value(constant, value.location, const=True)


def _ub_variable(p: Parser, declared: typenames.Declared, key: object, at: Location) -> tree.Expr:
    """A pointer to a static `__ubuf__` variable, or to the dynamic region."""
    assert declared.name is not None
    written, kernel = declared.type, p.out.kernel
    if written.space is Space.GM:
        raise unsupported("a variable in GM", at)
    if p.text in ("=", "{", "("):
        raise invalid("a `__ubuf__` variable cannot have an initial value", at)
    type_ = written.type
    pointer = Pointer(type_, Space.UB, written.const, written.volatile)
    if isinstance(type_, Array):
        pointer = replace(pointer, pointee=type_.item)
    if "extern" in declared.words:
        buffer = tree.BufferStart(pointer, at, declared.name.text, kernel.dynamic_start(at), None)
    else:
        typenames.require_object(type_, at)
        size = ctype.size_of(type_)
        address = kernel.static_address(key, size, declared.alignment)
        capacity = p.translation.target.memories[Memory.UB].bytes
        if capacity and address + size > capacity:
            raise invalid(
                f"static arrays need {address + size:,} bytes of UB, and the chip has {capacity:,}",
                at,
            )
        start, length = (tree.Constant(ctype.U32, at, number) for number in (address, size))
        buffer = tree.BufferStart(pointer, at, declared.name.text, start, length)
    return buffer


def _held_by(pointer: tree.Expr, declared: typenames.Declared, at: Location) -> Value:
    return Value(tree.Deref(declared.type.type, at, pointer), at, True, declared.type.const)


def global_variable(p: Parser, specifiers: Span, rest: Span) -> Symbol:
    """What a variable outside functions means to device code."""
    q = p.at(rest)
    declared = typenames.declarator(q, typenames.specifiers_in(p, specifiers))
    if declared.name is None:
        raise q.expected("a name")
    name, at = declared.name.text, declared.name.location
    if _is_in_memory(declared):
        q.finish()
        return Computed(
            lambda user, use: _held_by(_ub_variable(user, declared, rest, use), declared, use)
        )
    arguments, direct = initializers.parse(q)
    q.finish()
    written = _completed(declared, arguments, at)
    if not written.const and not conversions.is_text(written.type):
        raise invalid(f"`{name}` is a host variable; device code can use only constants", at)
    return _constant(q, q.out.block, _initial_value(q, written, arguments, direct, name, at), name)


def static_assert(p: Parser) -> None:
    start, location = p.index, p.location
    value = expressions.conditional(p)
    message = spell(p.since(start).tokens)
    if p.accept(","):
        message = str(constants.require(expressions.conditional(p), "the message"))
    p.finish()
    if not constants.truth(p, value, "the condition of `static_assert`"):
        raise invalid(f"static assertion failed: {message}", location)


def outer_static_assert(p: Parser) -> None:
    """One that is outside functions, and so may be about host code."""
    try:
        static_assert(p)
    except SourceError as error:
        if not error.unsupported or p.scope.prefix is None:
            raise
