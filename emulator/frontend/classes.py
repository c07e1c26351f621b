"""Class definitions: their members, their layout, and who may use them."""

from __future__ import annotations

import sys
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords, names, outline, typenames
from ascend_lang.emulator.frontend.cursor import split
from ascend_lang.emulator.frontend.lexer import Token
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    Class,
    ClassDefinition,
    FunctionDeclaration,
    Functions,
    OutsideMember,
    Qualified,
    Scope,
    Specialisation,
    Symbol,
    Template,
    TemplateParameter,
)
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Field
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

BASE = "(base)"
BITS = "(bits)"  # a union's only field


def define(p: Parser, template: list[TemplateParameter] | None) -> Symbol | None:
    """Parse `struct ... {...}`. If it only mentions a class, pass the keyword and give None."""
    start = p.index
    keyword = p.take()
    definition = ClassDefinition("(unnamed)", keyword.location, keyword.text, None)
    _layout_attributes(p, definition)
    path = [p.take()] if p.token.kind == "name" else []
    while path and p.accept("::"):
        path.append(p.identifier())
    name = path[-1] if path else None
    pattern = outline.angles(p) if name and p.text == "<" else None
    p.accept("final")
    if p.accept(":"):
        definition.bases = p.skip_until("{", ";")
    if p.text != "{" and not (len(path) == 1 and p.text == ";"):
        p.seek(start + 1)
        return None
    if p.text == "{":
        definition.body = p.group("{")
        _layout_attributes(p, definition)
    if name is None and p.text == ";" and p.scope.owner:
        p.scope.owner.unnamed_member = keyword.location
    if start not in p.scope.types_at:
        definition.name = name.text if name else definition.name
        home = _home(p, path)
        earlier = home.scope.symbols.get(definition.name)
        if pattern is None:
            p.scope.types_at[start] = _declare(home, name, definition, template, start)
        elif isinstance(earlier, Template) and template is not None:
            earlier.specialisations.append(Specialisation(template, pattern, definition))
            return earlier
        else:
            raise invalid(f"`{definition.name}` is not a class template", keyword.location)
    return p.scope.types_at[start]


def _home(p: Parser, path: list[Token]) -> Parser:
    """A parser in the scope that `struct A::B {...}` defines its class in."""
    if len(path) < 2:
        return p
    outer = names.follow(p, path[:-1])
    if isinstance(outer, Qualified) and isinstance(outer.type, Class):
        read_members(p, outer.type, path[0].location)
        return p.apart(outer.type.scope)
    return p.apart(outer if isinstance(outer, Scope) else Scope(p.scope))  # else it is the host's


def _layout_attributes(p: Parser, definition: ClassDefinition) -> None:
    while p.text in ("alignas", keywords.PACKED):
        if p.take().text == "alignas":
            definition.alignment = p.group("(")
        else:
            definition.packing = p.group("(")


def _declare(
    p: Parser,
    name: Token | None,
    definition: ClassDefinition,
    template: list[TemplateParameter] | None,
    start: int,
) -> Symbol:
    earlier = p.scope.symbols.get(definition.name)
    if isinstance(earlier, Template) and isinstance(earlier.body, ClassDefinition) and template:
        if earlier.body.body is None:
            pairs = zip(earlier.parameters, template, strict=False)
            earlier.parameters = [replace(b, default=b.default or a.default) for a, b in pairs]
            earlier.body = definition
        if earlier.body is definition or definition.body is None:
            return earlier
    if isinstance(earlier, Qualified) and isinstance(earlier.type, Class):
        if earlier.type.definition.body is None:
            earlier.type.definition = definition
        if earlier.type.definition is definition or definition.body is None:
            return earlier
    symbol: Symbol
    if template is None:
        class_ = create(definition, p.scope)
        symbol = Qualified(class_)
        if p.scope.prefix is not None and not p.stream.built_in:
            p.translation.classes.append(class_)
    else:
        symbol = Template(definition.name, template, p.scope, definition)
    if name:
        names.declare(p, name, symbol)
        if name.text in p.scope.positions and not p.stream.built_in:
            p.scope.positions[name.text] = start  # its own body may use it
    return symbol


def create(definition: ClassDefinition, outer: Scope) -> Class:
    injected = Scope(outer)
    class_ = Class(definition.name, definition=definition, scope=Scope(injected))
    injected.symbols[definition.name] = Qualified(class_)
    class_.scope.owner = class_
    return class_


def attach(class_: Class, member: OutsideMember) -> None:
    """Add a method that is defined after the class."""
    if class_.state == "declared":
        class_.outside.append(member)
        return
    scope = Scope(class_.scope)
    for parameter, argument in zip(member.class_parameters, class_.template_symbols, strict=False):
        scope.symbols[parameter.name] = argument
    function = replace(member.declaration, scope=scope, owner=class_, is_outside=True)
    names.declare_function(class_.scope, function)


def read_members(p: Parser, class_: Class, location: Location) -> None:
    definition = class_.definition
    if class_.state != "declared" or definition.body is None:
        return
    class_.state = "outlined"
    q = p.apart(class_.scope)
    try:
        with p.translation.instantiating(definition.body.end - definition.body.start, location):
            if definition.bases:
                class_.base = _base(q, class_)
            outline.outline(q.at(definition.body))
    except SourceError:  # so that the next use fails in the same way
        class_.state, class_.members = "declared", []
        class_.scope.symbols.clear()
        class_.scope.types_at.clear()
        raise
    for member in class_.template.outside if class_.template else class_.outside:
        attach(class_, member)


def _base(p: Parser, class_: Class) -> Class:
    assert class_.definition.bases
    location = class_.definition.bases.location
    bases = split(class_.definition.bases)
    if len(bases) != 1:
        raise unsupported("a class with several bases", location)
    q = p.at(bases[0])
    if q.text in ("public", "protected", "private"):
        q.take()
    base = typenames.type_id(q).type
    q.finish()
    if not isinstance(base, Class):
        raise unsupported(f"deriving from `{base}`", location)
    typenames.require_object(base, location)
    return base


def complete(p: Parser, class_: Class, location: Location) -> None:
    """Lay the class out, unless that is under way or it has no definition."""
    read_members(p, class_, location)
    if class_.state != "outlined":
        return
    class_.state = "completing"
    try:
        with p.translation.instantiating(0, location):
            _lay_out(p.apart(class_.scope), class_)
        class_.state = "complete"
    finally:
        if class_.state != "complete":
            class_.state = "outlined"


def _lay_out(p: Parser, class_: Class) -> None:
    definition = class_.definition
    if class_.unnamed_member:
        raise unsupported("an anonymous struct or union", class_.unnamed_member)
    for method in methods(class_):
        if "virtual" in method.words:
            raise unsupported("a virtual function", method.name.location)
    packing = (
        typenames.alignment_in(p.at(definition.packing)) if definition.packing else sys.maxsize
    )
    fields: list[Field] = []
    end, alignment = 0, 1
    if base := class_.base:
        fields.append(Field(BASE, base, 0))
        end, alignment = base.size * bool(base.members or base.base), base.alignment
    for member in class_.members:
        location = member.name.location
        if member.initializer and member.initializer.tokens[0].text == ":":
            raise unsupported("a bit-field", location)
        declared = typenames.declared(p, member.specifiers, member.declarator)
        written = class_.member_types[member.name.text] = declared.type
        type_ = written.type
        if written.reference:
            type_ = ctype.Pointer(type_, written.space, written.const)
        elif written.space is not ctype.Space.LOCAL:
            raise invalid(f"a field cannot be `{written.space.qualifier}`", location)
        typenames.require_object(type_, location)
        needed = max(declared.alignment, min(packing, ctype.alignment_of(type_)))
        offset = 0 if class_.is_union else ctype.round_up(end, needed)
        fields.append(Field(member.name.text, type_, offset))
        end, alignment = max(end, offset + ctype.size_of(type_)), max(alignment, needed)
    if definition.alignment:
        alignment = max(alignment, typenames.alignment_in(p.at(definition.alignment)))
    class_.size, class_.alignment = ctype.round_up(max(end, 1), alignment), alignment
    class_.fields = tuple(fields)
    if class_.is_union:
        class_.fields = (Field(BITS, _union_bits(class_, end), 0),)


def _union_bits(union: Class, size: int) -> ctype.Scalar:
    plain = all(ctype.is_plain_data(written.type) for written in union.member_types.values())
    if size not in ctype.UNSIGNED or not plain:
        raise unsupported(
            "a union that holds pointers or does not have 1, 2, 4 or 8 bytes",
            union.definition.location,
        )
    return ctype.UNSIGNED[size]


def methods(class_: Class) -> list[FunctionDeclaration]:
    overloads = [s for s in class_.scope.symbols.values() if isinstance(s, Functions)]
    return [function for functions in overloads for function in functions.declared]


def special(type_: ctype.Type, name: str) -> Functions | None:
    """A class's constructors, destructor or operator of this name, unless all are defaulted."""
    found = names.find_in(type_.scope, name) if isinstance(type_, Class) else None
    if not isinstance(found, Functions) or all("default" in f.words for f in found.declared):
        return None
    return found


def find_member(p: Parser, class_: Class, name: Token) -> Symbol | None:
    location = p.frame.site or name.location
    if class_.definition.body is None:
        raise invalid(f"`{class_}` is an incomplete type", location)
    read_members(p, class_, location)
    for owner in lineage(class_):
        if name.text in owner.scope.symbols:
            if name.text in owner.private and not _has_access(p, owner):
                raise invalid(f"`{name.text}` is not a public member of `{owner}`", location)
            return owner.scope.symbols[name.text]
    if class_.definition.body.stream.built_in and class_.members:
        raise unsupported(f"`{class_.name}::{name.text}`", location)
    return None


def _has_access(p: Parser, class_: Class) -> bool:
    inside = (scope.owner for scope in p.scope.outwards() if scope.owner)
    return class_.has_friends or any(class_ in lineage(owner) for owner in inside)


def lineage(class_: Class) -> list[Class]:
    """The class and its bases, nearest first."""
    chain = [class_]
    while base := chain[-1].base:
        chain.append(base)
    return chain


def derives(derived: ctype.Type, base: ctype.Type) -> bool:
    return isinstance(derived, Class) and base in lineage(derived)
