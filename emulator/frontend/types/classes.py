"""The program's classes: their bases, methods and special members."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.types import lookup, symbols
from ascend_lang.emulator.frontend.types.values import AUTO, UNSIZED, Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Type
from ascend_lang.emulator.source import Location, invalid, unsupported

BASE = "(base)"  # the field that holds the base class


def create(definition: symbols.ClassDefinition, outer: symbols.Scope) -> symbols.Class:
    """A class that is not yet outlined. Inside it, its own name means it."""
    injected = symbols.Scope(outer)
    class_ = symbols.Class(definition.name, definition=definition, scope=symbols.Scope(injected))
    injected.symbols[definition.name] = Qualified(class_)
    class_.scope.owner = class_
    return class_


def attach(class_: symbols.Class, member: symbols.OutsideMember) -> None:
    """Add a method that is defined after the class."""
    if class_.state == "declared":
        class_.outside.append(member)
        return
    scope = symbols.Scope(class_.scope)
    for parameter, argument in zip(member.class_parameters, class_.template_symbols, strict=False):
        scope.symbols[parameter.name] = argument
    function = replace(member.declaration, scope=scope, owner=class_, is_outside=True)
    lookup.declare_function(class_.scope, function)


def methods(class_: symbols.Class) -> list[symbols.FunctionDeclaration]:
    overloads = [s for s in class_.scope.symbols.values() if isinstance(s, symbols.OverloadSet)]
    return [function for functions in overloads for function in functions.declared]


def special_member(type_: Type, name: str) -> symbols.OverloadSet | None:
    """A class's constructors, destructor or operator of this name, unless all are defaulted."""
    found = lookup.find_in(type_.scope, name) if isinstance(type_, symbols.Class) else None
    if not isinstance(found, symbols.OverloadSet):
        return None
    return None if all("default" in f.words for f in found.declared) else found


def with_bases(class_: symbols.Class) -> list[symbols.Class]:
    """The class and its bases, nearest first."""
    chain = [class_]
    while base := chain[-1].base:
        chain.append(base)
    return chain


def derives(derived: Type, base: Type) -> bool:
    """Whether `derived` is the type `base`, or a class that inherits from it."""
    return base in with_bases(derived) if isinstance(derived, symbols.Class) else base == derived


def require_object(type_: Type, at: Location) -> None:
    """Check that the type is complete, so that an object can have it."""
    while isinstance(type_, ctype.Array) and type_.length != UNSIZED:
        type_ = type_.item
    incomplete = isinstance(type_, symbols.Class) and type_.state != "complete"
    sizeless = ctype.Void, ctype.Array, symbols.Wildcard, symbols.TemplatePattern
    if incomplete or isinstance(type_, sizeless) or type_ in (AUTO, ctype.BRACES):
        raise invalid(f"`{type_}` is an incomplete type", at)


def is_constructed_in_place(type_: Type) -> bool:
    """Whether initialising it runs code that may use the object itself, as a constructor does."""
    type_ = ctype.innermost_item(type_)
    if not isinstance(type_, symbols.Class):
        return False
    if type_.is_constructed_in_place is None:
        written = {t.text for m in type_.members if m.initializer for t in m.initializer.tokens}
        type_.is_constructed_in_place = (
            special_member(type_, keywords.CONSTRUCTOR) is not None
            or not written.isdisjoint(("this", *type_.member_types))
            or any(is_constructed_in_place(field.type) for field in type_.fields)
        )
    return type_.is_constructed_in_place


def has_copy_constructor(type_: Type, source: ctype.Space) -> bool:
    """Whether the class itself says how to copy an object that lies in the space `source`."""
    constructors = special_member(type_, keywords.CONSTRUCTOR)
    if constructors is None or not isinstance(type_, symbols.Class):
        return False
    for declaration in constructors.declared:
        texts = [token.text for token in declaration.parameters.tokens]
        texts = [text for text in texts if text not in ("const", "volatile", source.qualifier)]
        if declaration.body and "&" in texts and "," not in texts and texts[0] == type_.name:
            return True
    return False


def needs_destruction(type_: Type) -> bool:
    type_ = ctype.innermost_item(type_)
    if not isinstance(type_, symbols.Class):
        return False
    if type_.needs_destruction is None:
        own = special_member(type_, keywords.DESTRUCTOR)
        type_.needs_destruction = any(
            d.body and d.body.start < d.body.end for d in (own.declared if own else ())
        ) or any(needs_destruction(field.type) for field in type_.fields)
    return type_.needs_destruction


def refuse_destructor(type_: Type, role: str, at: Location) -> None:
    """Only named variables are destroyed, so an object in another `role` must not need that."""
    if needs_destruction(type_):
        raise unsupported(f"{role} of type `{type_}`, which has a destructor", at)
