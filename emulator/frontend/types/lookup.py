"""Declares names in scopes, and looks them up.

A whole namespace is outlined before any of its bodies is parsed. So each name there has a
*position*, the index of its token, and a lookup ignores the names that come after its own.
"""

import sys
from dataclasses import replace
from typing import TypeGuard

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types import symbols
from ascend_lang.emulator.frontend.types.symbols import OverloadSet, Scope, Symbol
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.source import invalid

ANYWHERE = sys.maxsize  # a position after every declaration
BUILT_IN = -1  # a position before every declaration of the program


def declare(scope: Scope, name: Token, symbol: Symbol, position: int) -> None:
    if name.text in keywords.RESERVED:
        raise invalid(f"`{name.text}` is a reserved word", name.location)
    if name.text in scope.symbols and not _may_replace(scope, name.text, symbol):
        raise invalid(f"`{name.text}` is already declared in this scope", name.location)
    scope.symbols[name.text] = symbol
    if scope.prefix is not None:
        scope.positions[name.text] = position


def _may_replace(scope: Scope, name: str, symbol: Symbol) -> bool:
    """A type alias may be repeated. A built-in name may be from a header that is not included."""
    return scope.positions.get(name) == BUILT_IN or all(
        isinstance(each, symbols.Lazy) and isinstance(each.definition, symbols.AliasDefinition)
        for each in (symbol, scope.symbols[name])
    )


def declare_function(scope: Scope, function: symbols.FunctionDeclaration) -> None:
    name = function.name.text
    earlier = scope.symbols.get(name) or (scope.vendor and scope.vendor(scope, name))
    earlier = _as_overloads(name, earlier)
    scope.symbols[name] = replace(earlier, declared=(*earlier.declared, function))
    if scope.prefix is not None and not earlier.vendor:
        scope.positions.setdefault(name, function.position)


def declare_using(scope: Scope, using: symbols.Lazy, position: int) -> None:
    """`using a::name`. If it names functions, they join the others of that name."""
    name = using.name.text
    earlier = scope.symbols.get(name)
    if earlier is None:
        declare(scope, using.name, using, position)
    elif isinstance(earlier, OverloadSet) or _is_using(earlier):
        functions = _as_overloads(name, earlier)
        scope.symbols[name] = replace(functions, imported=(*functions.imported, using))


def _is_using(symbol: Symbol | None) -> TypeGuard[symbols.Lazy]:
    definition = symbol.definition if isinstance(symbol, symbols.Lazy) else None
    return isinstance(definition, symbols.UsingDeclaration)


def _as_overloads(name: str, symbol: Symbol | None) -> OverloadSet:
    if isinstance(symbol, OverloadSet):
        return symbol
    return OverloadSet(name, imported=(symbol,) if _is_using(symbol) else ())


def own_symbol(scope: Scope, name: str) -> Symbol | None:
    """What the scope itself declares by that name, or the vendor's headers declare in it."""
    if name in scope.on_demand:
        scope.on_demand.pop(name)()
    symbol = scope.symbols.get(name)
    if symbol is None and scope.vendor is not None:
        symbol = scope.vendor(scope, name)
        if symbol is not None:
            scope.symbols[name] = symbol
    return symbol


def find_in(scope: Scope, name: str, before: int = ANYWHERE, merges: bool = True) -> Symbol | None:
    """Look in one scope, with its base classes and the namespaces that it uses.

    Unless it `merges`, as after `::`, the scope's own functions hide those of the others.
    """
    found = own_symbol(scope, name)
    if found is not None and scope.positions.get(name, BUILT_IN) > before:
        found = scope.vendor(scope, name) if scope.vendor else None
    if _is_using(found) and found.in_progress:  # `using a::name` inside `a` is not its own target
        found = None
    if found is None and scope.owner:
        return _inherited(scope.owner.bases, name)
    if not scope.used or (found is not None and not (merges and isinstance(found, OverloadSet))):
        return found
    reached, has_own = [scope], found is not None
    for user in reached:
        reached += [used for used, at in user.used if at <= before and used not in reached]
    for used in reached[1:]:
        other = own_symbol(used, name) if used.positions.get(name, BUILT_IN) <= before else None
        if found is None:
            found = other
        elif isinstance(found, OverloadSet) and isinstance(other, OverloadSet):
            if has_own and scope not in used.outwards():  # they count as declared further out
                kept = tuple(each for each in other.declared if each.position == BUILT_IN)
                other = replace(other, declared=kept)
            found = merged(found, other)
    return found


def _inherited(bases: list[symbols.Class], name: str) -> Symbol | None:
    if name in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR, "operator="):
        return None
    for base in bases:
        if (found := find_in(base.scope, name)) is not None:
            return found
        if name == base.name:
            return Qualified(base)
    return None


def find(innermost: Scope, name: str, before: int) -> Symbol | None:
    """Look up an unqualified name, from a scope outwards.

    C++ does not look in a base that depends on a template parameter. We do, but last.
    """
    functions: OverloadSet | None = None  # what `using namespace` brings in hides no overload
    skipped: list[symbols.Class] = []
    outer: Scope | None = innermost
    while (scope := outer) is not None:  # not `outwards`, since this loop is hot
        found, outer = scope.symbols.get(name), scope.parent
        if scope.prefix is not None or scope.used:
            found = find_in(scope, name, before)
        elif found is None and (owner := scope.owner) and owner.bases:
            skipped += owner.dependent_bases
            found = _inherited([base for base in owner.bases if base not in skipped], name)
        if found is None:
            continue
        if not isinstance(found, OverloadSet):
            return functions or found
        functions = merged(functions, found) if functions else found
        if name in scope.symbols or scope.owner:
            break
    return functions or _inherited(skipped, name)


def merged(a: OverloadSet, b: OverloadSet) -> OverloadSet:
    declared = tuple(dict.fromkeys(a.declared + b.declared))
    return OverloadSet(a.name, declared, a.vendor + b.vendor, imported=a.imported + b.imported)


def namespace_of(scope: Scope) -> Scope:
    return next(each for each in scope.outwards() if each.prefix is not None)


def associated(root: Scope, arguments: list[CValue]) -> list[Scope]:
    """The namespaces of the arguments' types, and of their bases and template arguments."""
    namespaces: dict[Scope, None] = {}
    types = [argument.type for argument in arguments]
    given = [a for type_ in types if isinstance(type_, symbols.Class) for a in type_.arguments]
    for type_ in types + [each.type for each in given if isinstance(each, Qualified)]:
        if isinstance(type_, ctype.TensorHandle) or ctype.is_register(type_):
            vendor = own_symbol(root, "AscendC")
            if isinstance(vendor, Scope) and ctype.is_register(type_):
                vendor = own_symbol(vendor, "Reg")
            if isinstance(vendor, Scope):
                namespaces[vendor] = None
        pointee = type_.pointee if isinstance(type_, ctype.Pointer) else type_
        family = [pointee] if isinstance(pointee, symbols.Class) else []
        for class_ in family:
            family += [base for base in class_.bases if base not in family]
            namespaces[namespace_of(class_.scope)] = None
    return list(namespaces)


def with_associated(root: Scope, functions: OverloadSet, arguments: list[CValue]) -> OverloadSet:
    """Argument-dependent lookup: add the overloads in the namespaces of the arguments' types."""
    if not functions.unqualified or any(declaration.owner for declaration in functions.declared):
        return functions
    found = [scope.symbols.get(functions.name) for scope in associated(root, arguments)]
    added = [d for each in found if isinstance(each, OverloadSet) for d in each.declared]
    if not added:
        return functions
    declared = tuple(dict.fromkeys((*functions.declared, *added)))
    return replace(functions, declared=declared, last_visible=ANYWHERE)
