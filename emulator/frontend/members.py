"""Fields and methods, after `.`, `->` or an implicit `this`."""

from __future__ import annotations

from dataclasses import replace

from ascend_lang.emulator.frontend import (
    classes,
    expressions,
    functions,
    names,
    places,
    templates,
    tensors,
    vendor_names,
)
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Class, FieldDeclaration, Functions, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, invalid


def used_at(value: Value, location: Location) -> Value:
    """What a name stands for, at one of its uses. A fault in memory points to the use."""
    expr = value.expr
    if isinstance(expr, tree.Deref):
        expr = tree.Deref(expr.type, location, expr.pointer)
    return Value(expr, location, value.lvalue, value.const)


def this(p: Parser, location: Location) -> Value:
    found = names.find(p, "this")
    if not isinstance(found, Value):
        raise invalid("this needs an object, and there is no `this` here", location)
    return used_at(found, location)


def access(p: Parser, object_: Value) -> Value:
    """Parse the member's name, and the arguments if it is a method."""
    p.accept("template")
    location = p.location
    name = names.operator_name(p) if p.text == "operator" else p.identifier()
    type_ = object_.type
    if isinstance(type_, ctype.TensorHandle):
        given = templates.parse_arguments(p) if p.text == "<" else ()
        return tensors.call(p, object_, name.text, given, expressions.arguments(p), location)
    if isinstance(type_, Class):
        found = classes.find_member(p, type_, name)
        symbol = found and names.force(p, found)
    else:
        symbol = vendor_names.static_member(type_, name)
    if isinstance(symbol, Functions):
        methods = replace(symbol, arguments=templates.parse_arguments(p) if p.text == "<" else None)
        return functions.call(p, methods, expressions.arguments(p), location, object_)
    if isinstance(symbol, FieldDeclaration):
        return field(object_, symbol, location)
    if isinstance(symbol, Value):
        return used_at(symbol, location)
    if type(type_) is ctype.Struct:
        for index, candidate in enumerate(type_.fields):
            if candidate.name == name.text:
                return replace(object_, expr=places.part(object_.expr, index, location))
    raise invalid(f"`{type_}` has no member `{name.text}`", location)


def field(object_: Value, member: FieldDeclaration, location: Location) -> Value:
    owner = member.owner
    if not classes.derives(object_.type, owner) or owner.state != "complete":
        raise invalid(f"`{member.name.text}` needs an object of type `{owner}`", location)
    whole = places.as_base(object_, owner).expr
    written = owner.member_types[member.name.text]
    if owner.is_union:
        expr = places.union_member(whole, written.type, location)
    else:
        expr = places.part(whole, owner.members.index(member) + (owner.base is not None), location)
    if written.reference:
        return places.dereference(expr, location)
    return Value(expr, location, object_.lvalue, written.const or object_.const)
