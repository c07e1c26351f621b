"""Declaring names, and parsing and looking up qualified ones."""

from __future__ import annotations

import difflib
import sys
from dataclasses import replace

from ascend_lang.emulator.frontend import classes, keywords, not_emulated, templates, vendor_names
from ascend_lang.emulator.frontend.cursor import Cursor, Span
from ascend_lang.emulator.frontend.lexer import Token, spell
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    BuiltinTemplate,
    Class,
    FunctionDeclaration,
    Functions,
    Lazy,
    Qualified,
    Scope,
    Symbol,
    Template,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import SourceError, invalid, unsupported

ANYWHERE = sys.maxsize


def position(p: Parser) -> int:
    """Where a declaration made now stands. The built-in ones come before all others."""
    return -1 if p.stream.built_in else p.index


def declare(p: Parser, name: Token, symbol: Symbol) -> None:
    if name.text in keywords.RESERVED:
        raise invalid(f"`{name.text}` is a reserved word", name.location)
    if name.text in p.scope.symbols and not _may_replace(p.scope, name.text, symbol):
        raise invalid(f"`{name.text}` is already declared in this scope", name.location)
    p.scope.symbols[name.text] = symbol
    if p.scope.prefix is not None:
        p.scope.positions[name.text] = position(p)


def _may_replace(scope: Scope, name: str, symbol: Symbol) -> bool:
    built_in = scope.positions.get(name) == -1  # it may be in a header that was not included
    earlier = scope.symbols[name]
    return built_in or (
        isinstance(symbol, Lazy)
        and symbol.is_type
        and isinstance(earlier, Lazy)
        and earlier.is_type
    )


def declare_function(scope: Scope, function: FunctionDeclaration) -> None:
    name = function.name.text
    earlier = scope.symbols.get(name) or (scope.vendor and scope.vendor(scope, name))
    if not isinstance(earlier, Functions):
        earlier = Functions(name)
    scope.symbols[name] = replace(earlier, declared=(*earlier.declared, function))
    if scope.prefix is not None and not earlier.vendor:
        scope.positions.setdefault(name, function.position)


def own_symbol(scope: Scope, name: str) -> Symbol | None:
    symbol = scope.symbols.get(name)
    if symbol is None and scope.vendor is not None:
        symbol = scope.vendor(scope, name)
        if symbol is not None:
            scope.symbols[name] = symbol
    return symbol


def find_in(scope: Scope, name: str, before: int = ANYWHERE) -> Symbol | None:
    """Look in one scope, with its base classes and the namespaces that it uses."""
    found = own_symbol(scope, name)
    if found is not None and scope.positions.get(name, -1) > before:
        found = scope.vendor(scope, name) if scope.vendor else None
    if found is None and scope.owner and scope.owner.base:
        inherited = name not in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR)
        return find_in(scope.owner.base.scope, name) if inherited else None
    if not scope.used or (found is not None and not isinstance(found, Functions)):
        return found
    reached = [scope]
    for user in reached:
        reached += [used for used, at in user.used if at <= before and used not in reached]
    for used in reached[1:]:
        other = own_symbol(used, name) if used.positions.get(name, -1) <= before else None
        if found is None:
            found = other
        elif isinstance(found, Functions) and isinstance(other, Functions):
            found = _merged(found, other)
    return found


def find(p: Parser, name: str) -> Symbol | None:
    before = horizon(p)
    functions: Functions | None = None  # what `using namespace` brings in hides no overload
    for scope in p.scope.outwards():
        found = find_in(scope, name, before)
        if isinstance(found, Functions):
            functions = _merged(functions, found) if functions else found
            if name in scope.symbols or scope.owner:
                break
        elif found is not None:
            return functions or found
    return functions


def _merged(a: Functions, b: Functions) -> Functions:
    return Functions(a.name, tuple(dict.fromkeys(a.declared + b.declared)), a.vendor + b.vendor)


def horizon(p: Parser) -> int:
    """The position up to which declarations can be seen from here."""
    return ANYWHERE if p.stream.sees_all else position(p)


def force(p: Parser, symbol: Symbol) -> Symbol:
    if not isinstance(symbol, Lazy):
        return symbol
    if symbol.result is None:
        if symbol.in_progress:
            raise invalid(f"`{symbol.name.text}` is defined in terms of itself", p.location)
        symbol.in_progress = True
        try:
            with p.translation.instantiating(0, p.location):
                symbol.result = symbol.check(p.apart(symbol.scope))
        finally:
            symbol.in_progress = False
    return symbol.result


def parse(p: Parser) -> Symbol:
    """Parse a name such as `a`, `Reg::Add<float>` or `Traits<T>::value`, and give its meaning."""
    start = p.index
    if start in p.names:
        symbol, end = p.names[start]
        p.seek(end)
        return symbol
    outer: Symbol | None = p.translation.root if p.accept("::") else None
    while True:
        if outer is not None:
            p.accept("template")
        if p.text in keywords.RESERVED:
            raise p.expected("a name")
        symbol = _component(p, outer, p.identifier(), start)
        if p.text != "::" or isinstance(symbol, Value | Functions):
            break
        p.take()
        outer = symbol
    p.names[start] = symbol, p.index
    return symbol


def _component(p: Parser, outer: Symbol | None, name: Token, start: int) -> Symbol:
    found = find(p, name.text) if outer is None else _member(p, outer, name)
    if found is None and outer is None and p.text in ("(", "<"):
        found = vendor_names.by_arguments_only(p, name.text)
    if found is None:
        raise _unknown(p, outer, name, spell(p.since(start).tokens))
    symbol = force(p, found)
    if isinstance(symbol, Functions):
        arguments = templates.parse_arguments(p) if p.text == "<" else None
        return Functions(
            symbol.name, symbol.declared, symbol.vendor, arguments, horizon(p), outer is None
        )
    if p.text != "<":
        return symbol
    match symbol:
        case Qualified(Class(template=Template() as template)) if template.name == name.text:
            symbol = template  # within its own body, the name also means the instance
    if isinstance(symbol, Template | BuiltinTemplate):
        location = p.frame.site or name.location
        return templates.apply(p, symbol, templates.parse_arguments(p), location)
    return symbol


def _member(p: Parser, outer: Symbol, name: Token) -> Symbol | None:
    if isinstance(outer, Scope):
        return find_in(outer, name.text, horizon(p))
    if isinstance(outer, Qualified) and isinstance(outer.type, Class):
        return classes.find_member(p, outer.type, name)
    if isinstance(outer, Qualified) and isinstance(outer.type, ctype.Enum):
        if name.text not in outer.type.members:
            return None
        constant = tree.Constant(outer.type, name.location, outer.type.members[name.text])
        return Value(constant, name.location)
    if isinstance(outer, Qualified):
        return vendor_names.static_member(outer.type, name)
    raise invalid(f"what comes before `::{name.text}` is not a namespace or a type", name.location)


def _unknown(p: Parser, outer: Symbol | None, name: Token, written: str) -> SourceError:
    location = p.frame.site or name.location
    scopes = [outer] if isinstance(outer, Scope) else [*p.scope.outwards()] * (outer is None)
    scopes += [used for scope in scopes for used, _ in scope.used]
    if any(name.text in scope.symbols for scope in scopes):
        return invalid(f"`{written}` is used before it is declared", location)
    if reason := not_emulated.reason(name.text, [str(scope) for scope in scopes]):
        return unsupported(f"`{written}` {reason}", location)
    known = [key for scope in scopes for key in scope.symbols]
    if isinstance(outer, Qualified) and isinstance(outer.type, ctype.Enum):
        known = list(outer.type.members)
    close = difflib.get_close_matches(name.text[:80], known[:2000], 1, 0.8)
    hint = f"; did you mean `{close[0]}`?" if close else ""
    if outer is None and p.translation.library.declares(f"AscendC::{name.text}"):
        hint = f"; did you mean `AscendC::{name.text}`?"
    return invalid(f"`{written}` is not declared{hint}", location)


def imported(p: Parser, span: Span) -> Symbol:
    """What `using a::b` names."""
    q = p.at(span)
    symbol = parse(q)
    q.finish()
    return symbol


def namespace(p: Parser) -> Scope:
    """The namespace that the parser's tokens name. An unknown one may be a host library's."""
    location = p.location
    path = [token for token in p.stream.tokens[p.index : p.end] if token.text != "::"]
    if not path or any(token.kind != "name" for token in path):
        raise invalid("expected the name of a namespace", location)
    target = follow(p, path)
    if target is None:
        return Scope(None, f"{path[-1].text}::")
    if not isinstance(target, Scope):
        raise invalid(f"`{path[-1].text}` is not a namespace", location)
    return target


def follow(p: Parser, path: list[Token]) -> Symbol | None:
    """What `a::b::c` names, with templates left unapplied."""
    symbol = find(p, path[0].text)
    for name in path[1:]:
        symbol = symbol and force(p, symbol)
        symbol = _member(p, symbol, name) if isinstance(symbol, Scope | Qualified) else None
    return symbol and force(p, symbol)


def operator_name(p: Cursor) -> Token:
    """Parse `operator+`, `operator()` or `operator float`, into one name."""
    keyword = p.take()
    start = p.index
    p.skip()
    while p.text != "(":
        p.skip()
    return replace(keyword, text="operator" + "".join(t.text for t in p.since(start).tokens))
