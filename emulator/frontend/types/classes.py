"""The program's classes: their bases, methods and special members."""

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.types import lookup, symbols
from ascend_lang.emulator.frontend.types.values import AUTO, UNSIZED, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Type
from ascend_lang.emulator.source import Location, invalid, unsupported


def create(
    definition: symbols.ClassDefinition, outer: symbols.Scope, loader: symbols.ClassLoader
) -> symbols.Class:
    """A class that is not yet outlined. Inside it, its own name means it."""
    injected = symbols.Scope(outer)
    scope = symbols.Scope(injected)
    class_ = symbols.Class(definition.name, definition=definition, scope=scope, loader=loader)
    injected.symbols[definition.name] = Qualified(class_)
    scope.owner = class_
    return class_


def outlined(type_: Type) -> symbols.Class | None:
    """The type if it is a class, with its bases and members known."""
    if not isinstance(type_, symbols.Class):
        return None
    if type_.state == "declared":
        type_.loader.outline(type_)
    return type_


def completed(type_: Type) -> symbols.Class | None:
    """The type if it is a class, laid out if it can be."""
    if not isinstance(type_, symbols.Class):
        return None
    if type_.state != "complete":
        type_.loader.complete(type_)
    return type_


def methods(class_: symbols.Class) -> list[symbols.FunctionDeclaration]:
    overloads = [s for s in class_.scope.symbols.values() if isinstance(s, symbols.OverloadSet)]
    return [function for functions in overloads for function in functions.declared]


def special_member(type_: Type, name: str) -> symbols.OverloadSet | None:
    """A class's constructors, destructor or operator of this name, unless all are defaulted."""
    class_ = outlined(type_)
    found = lookup.find_in(class_.scope, name) if class_ else None
    if not isinstance(found, symbols.OverloadSet):
        return None
    return None if all("default" in f.words for f in found.declared) else found


def has_defaulted_constructor(constructors: symbols.OverloadSet) -> bool:
    """Whether `S() = default;` is among them."""
    defaulted = (each.parameters for each in constructors.declared if "default" in each.words)
    return any(span.start == span.end for span in defaulted)


def with_bases(class_: symbols.Class) -> list[symbols.Class]:
    """The class and its bases, nearest first."""
    chain = [class_]
    outlined(class_)
    for each in chain:
        chain += [base for base in each.bases if base not in chain]
    return chain


def derives(derived: Type, base: Type) -> bool:
    """Whether `derived` is the type `base`, or a class that inherits from it."""
    if isinstance(derived, symbols.Class) and isinstance(base, symbols.Class):
        return base is derived or base in with_bases(derived)
    return base == derived


def path_to(derived: symbols.Class, base: Type, at: Location) -> list[int]:
    """The fields that lead from an object to the part of it that is `base`."""
    path = []
    while derived is not base:
        ways = [index for index, each in enumerate(derived.bases) if derives(each, base)]
        if len(ways) != 1:
            raise invalid(f"`{derived}` holds more than one `{base}`", at)
        path.append(ways[0])
        derived = derived.bases[ways[0]]
    return path


def is_empty(class_: symbols.Class) -> bool:
    return not any(each.members for each in with_bases(class_))


def require_object(type_: Type, at: Location) -> None:
    """Check that the type is complete, so that an object can have it."""
    while isinstance(type_, ctype.Array) and type_.length != UNSIZED:
        type_ = type_.item
    if isinstance(type_, symbols.NamedOnly):
        raise type_.refusal(at)
    class_ = completed(type_)
    incomplete = class_ is not None and class_.state != "complete"
    sizeless = ctype.Void, ctype.Array, symbols.Wildcard, symbols.TemplatePattern
    if incomplete or isinstance(type_, sizeless) or type_ in (AUTO, ctype.BRACES):
        raise invalid(f"`{type_}` is an incomplete type", at)


def is_constructed_in_place(type_: Type) -> bool:
    """Whether initialising it runs code that may use the object itself, as a constructor does."""
    type_ = ctype.innermost_item(type_)
    if not isinstance(type_, symbols.Class):
        return False
    if type_.is_constructed_in_place is None:
        completed(type_)
        written = {t.text for m in type_.members if m.initializer for t in m.initializer.tokens}
        type_.is_constructed_in_place = (
            special_member(type_, keywords.CONSTRUCTOR) is not None
            or type_.inherits_constructors is not None
            or not written.isdisjoint(("this", *type_.member_types))
            or any(is_constructed_in_place(field.type) for field in type_.fields)
        )
    return type_.is_constructed_in_place


def has_copy_constructor(type_: Type, source: CValue) -> bool:
    """Whether the class itself says how to copy, or to move, an object such as `source`."""
    constructors = special_member(type_, keywords.CONSTRUCTOR)
    if constructors is None or not isinstance(type_, symbols.Class):
        return False
    ignored = "const", "volatile", tree.space_of(source.expr).qualifier
    references = {"&", "&&"} if source.expiring else {"&"}
    for declaration in constructors.declared:
        texts = [token.text for token in declaration.parameters.tokens]
        texts = [text for text in texts if text not in ignored]
        takes_one = not references.isdisjoint(texts) and "," not in texts
        if declaration.body and takes_one and texts[0] == type_.name:
            return True
    return False


def needs_destruction(type_: Type) -> bool:
    type_ = ctype.innermost_item(type_)
    if not isinstance(type_, symbols.Class):
        return False
    if type_.needs_destruction is None:
        completed(type_)
        own = special_member(type_, keywords.DESTRUCTOR)
        type_.needs_destruction = any(
            d.body and d.body.start < d.body.end for d in (own.declared if own else ())
        ) or any(needs_destruction(field.type) for field in type_.fields)
    return type_.needs_destruction


def refuse_destructor(type_: Type, role: str, at: Location) -> None:
    """Only named variables are destroyed, so an object in another `role` must not need that."""
    if needs_destruction(type_):
        raise unsupported(f"{role} of type `{type_}`, which has a destructor", at)
