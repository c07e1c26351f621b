"""Declares names in scopes, and looks them up.

A whole namespace is outlined before any of its bodies is parsed. So each name there has a
*position*, the index of its token, and a lookup ignores the names that come after its own.
"""

import sys
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types import symbols
from ascend_lang.emulator.frontend.types.symbols import OverloadSet, Scope, Symbol
from ascend_lang.emulator.frontend.types.values import CValue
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
    if not isinstance(earlier, OverloadSet):
        earlier = OverloadSet(name)
    scope.symbols[name] = replace(earlier, declared=(*earlier.declared, function))
    if scope.prefix is not None and not earlier.vendor:
        scope.positions.setdefault(name, function.position)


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


def find_in(scope: Scope, name: str, before: int = ANYWHERE) -> Symbol | None:
    """Look in one scope, with its base classes and the namespaces that it uses."""
    found = own_symbol(scope, name)
    if found is not None and scope.positions.get(name, BUILT_IN) > before:
        found = scope.vendor(scope, name) if scope.vendor else None
    if found is None and scope.owner and scope.owner.base:
        inherited = name not in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR)
        return find_in(scope.owner.base.scope, name) if inherited else None
    if not scope.used or (found is not None and not isinstance(found, OverloadSet)):
        return found
    reached = [scope]
    for user in reached:
        reached += [used for used, at in user.used if at <= before and used not in reached]
    for used in reached[1:]:
        other = own_symbol(used, name) if used.positions.get(name, BUILT_IN) <= before else None
        if found is None:
            found = other
        elif isinstance(found, OverloadSet) and isinstance(other, OverloadSet):
            found = _merged(found, other)
    return found


def find(innermost: Scope, name: str, before: int) -> Symbol | None:
    """Look up an unqualified name, from a scope outwards."""
    functions: OverloadSet | None = None  # what `using namespace` brings in hides no overload
    for scope in innermost.outwards():
        found = find_in(scope, name, before)
        if isinstance(found, OverloadSet):
            functions = _merged(functions, found) if functions else found
            if name in scope.symbols or scope.owner:
                break
        elif found is not None:
            return functions or found
    return functions


def _merged(a: OverloadSet, b: OverloadSet) -> OverloadSet:
    return OverloadSet(a.name, tuple(dict.fromkeys(a.declared + b.declared)), a.vendor + b.vendor)


def with_associated(functions: OverloadSet, arguments: list[CValue]) -> OverloadSet:
    """Argument-dependent lookup: add the overloads in the namespaces of the arguments' classes."""
    declared = dict.fromkeys(functions.declared)
    if not functions.unqualified or any(declaration.owner for declaration in declared):
        return functions
    for argument in arguments:
        if isinstance(argument.type, symbols.Class):
            namespace = next(s for s in argument.type.scope.outwards() if s.prefix is not None)
            found = namespace.symbols.get(functions.name)
            declared |= dict.fromkeys(found.declared if isinstance(found, OverloadSet) else ())
    return replace(functions, declared=tuple(declared))
