"""Parses names, with their qualifiers and template arguments, and gives their meaning."""

import difflib
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, packs, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token, spell
from ascend_lang.emulator.frontend.typecheck import constants, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import deduction, lookup, symbols
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.frontend.vendor import not_emulated, predefined, standard_names
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import SourceError, invalid, unsupported


def parse(p: Parser) -> symbols.Symbol:
    """Parse a name such as `a`, `Reg::Add<float>` or `Traits<T>::value`, and give its meaning."""
    start = p.index
    if start in p.names:
        symbol, end = p.names[start]
        p.seek(end)
        return symbol
    outer: symbols.Symbol | None = p.unit.root if p.accept("::") else None
    while True:
        if outer is not None:
            p.accept("template")
        if p.text == "decltype" and outer is None:
            symbol = typenames.decltype(p)
        elif p.text in keywords.RESERVED and p.text != "operator":
            raise p.expected("a name")
        else:
            name = operator_name(p) if p.text == "operator" else p.identifier()
            symbol = _component(p, outer, name, start)
        if p.text != "::" or p.index == p.end or isinstance(symbol, CValue | symbols.OverloadSet):
            break
        if p.peek().text == "*":
            raise unsupported("a pointer to a member", p.location)
        p.take()
        outer = symbol
    p.names[start] = symbol, p.index
    return symbol


def _component(p: Parser, outer: symbols.Symbol | None, name: Token, start: int) -> symbols.Symbol:
    """One name between `::`s, with its template arguments. `outer` is what comes before it."""
    found = p.find(name.text) if outer is None else _member(p, outer, name)
    if outer is None and p.text == "::" and p.index < p.end:
        found = _qualifier(p, name.text) or found
    if found is None and outer is None and p.text in ("(", "<"):
        found = predefined.by_arguments_only(p, name.text)
    if found is None and not isinstance(outer, Qualified) and _is_element_type(name.text):
        found = Qualified(symbols.NamedOnly(name.text))
    if found is None:
        raise _unknown(p, outer, name, spell(p.since(start).tokens))
    symbol = p.force(found)
    if isinstance(symbol, symbols.PackName):
        symbol = packs.item_of(p, symbol, name)
    if isinstance(symbol, symbols.Unavailable):
        raise invalid(f"`{name.text}` {symbol.reason}", name.location)
    if isinstance(symbol, symbols.OverloadSet):
        if symbol.arguments is not None:  # a template parameter, which stands for `f<int>`
            return symbol
        given, unqualified = template_arguments(p), outer is None
        last = p.last_visible if symbol.name == name.text else lookup.ANYWHERE
        return symbols.OverloadSet(
            symbol.name, symbol.declared, symbol.vendor, given, last, unqualified
        )
    if p.text != "<":
        return symbol
    class_ = symbol.type if isinstance(symbol, Qualified) else None
    if isinstance(class_, symbols.Class) and class_.template and class_.template.name == name.text:
        symbol = class_.template  # within its own body, the name also means the instance
    template = class_ if isinstance(class_, symbols.Wildcard) else symbol
    if isinstance(template, symbols.AnyTemplate | symbols.Wildcard):
        at = p.frame.call_site or name.location
        return templates.apply(p, template, template_arguments(p) or (), at)
    return symbol


def _is_element_type(name: str) -> bool:
    return "element type" in (not_emulated.reason(name, [""]) or "")


def _qualifier(c: Checker, name: str) -> symbols.Symbol | None:
    """What a name before `::` means. Variables and functions do not hide it."""
    for scope in c.scope.outwards():
        found = lookup.find(scope, name, c.last_visible)
        meaning = found and c.force(found)
        if not isinstance(meaning, CValue | symbols.OverloadSet | symbols.FieldDeclaration):
            return found
    return None


def _member(c: Checker, outer: symbols.Symbol, name: Token) -> symbols.Symbol | None:
    if isinstance(outer, symbols.Scope):
        return lookup.find_in(outer, name.text, c.last_visible, merges=outer.parent is None)
    if isinstance(outer, Qualified) and isinstance(outer.type, symbols.Class):
        return class_definitions.find_member(c, outer.type, name)
    if isinstance(outer, Qualified) and isinstance(outer.type, ctype.Enum):
        is_member = name.text in outer.type.members
        return constants.enumerator(outer.type, name.text, name.location) if is_member else None
    if isinstance(outer, Qualified) and deduction.is_dependent(outer):
        raise invalid("nothing is deduced from what comes before `::`", name.location)
    if isinstance(outer, Qualified):
        return predefined.static_member(outer.type, name)
    raise invalid(f"what comes before `::{name.text}` is not a namespace or a type", name.location)


def _unknown(p: Parser, outer: symbols.Symbol | None, name: Token, written: str) -> SourceError:
    """The error for a name that is not found, with the best explanation that there is."""
    at = p.frame.call_site or name.location
    scopes = [outer] if isinstance(outer, symbols.Scope) else []
    if outer is None:
        scopes = list(p.scope.outwards())
    if isinstance(outer, Qualified) and not isinstance(outer.type, ctype.Enum):
        is_own = isinstance(outer.type, symbols.Class | ctype.Scalar | ctype.Pointer | ctype.Void)
        return (invalid if is_own else unsupported)(f"`{written}` is not declared", at)
    scopes += [used for scope in scopes for used, _ in scope.used]
    if any(name.text in scope.symbols for scope in scopes):
        return invalid(f"`{written}` is used before it is declared", at)
    if reason := not_emulated.reason(name.text, [str(scope) for scope in scopes]):
        return unsupported(f"`{written}` {reason}", at)
    if outer is None and p.text == ":" and p.stream.tokens[p.index - 2].text in (";", "{", "}"):
        return unsupported("a label", at)
    if name.text in ("noexcept", "typeof"):
        return unsupported(f"`{name.text}` in an expression", at)
    if standard_names.is_from_c(name.text):
        return unsupported(f"`{written}` is in the C standard library", at)
    known = [key for scope in scopes for key in scope.symbols]
    if isinstance(outer, Qualified) and isinstance(outer.type, ctype.Enum):
        known = list(outer.type.members)
    close = difflib.get_close_matches(name.text[:80], known[:2000], 1, 0.8)
    hint = f"; did you mean `{close[0]}`?" if close else ""
    if outer is None and p.unit.library.declares(f"AscendC::{name.text}"):
        hint = f"; did you mean `AscendC::{name.text}`?"
    namespaces = [scope.prefix for scope in scopes if scope.prefix is not None]
    if not hint and not_emulated.may_be_vendors(name.text, namespaces):
        return unsupported(f"`{written}` is misspelt, or a vendor API that has no emulation", at)
    return invalid(f"`{written}` is not declared{hint}", at)


def template_arguments(p: Parser) -> tuple[symbols.Argument, ...] | None:
    """Parse `<a, b>`, if it is here."""
    if not p.accept("<"):
        return None
    p.descend()
    arguments = p.listed(_listed_arguments, ">")
    p.nesting -= 1
    return tuple(argument for each in arguments for argument in each)


def argument_list(p: Parser) -> tuple[symbols.Argument, ...]:
    """Parse template arguments up to the parser's end."""
    arguments: list[symbols.Argument] = []
    while p.index < p.end:
        arguments += _listed_arguments(p)
        if p.index < p.end:
            p.expect(",")
    return tuple(arguments)


def _listed_arguments(p: Parser) -> list[symbols.Argument]:
    """One template argument, or those that an expansion gives."""
    start, nesting, in_angles = p.index, p.nesting, p.in_angles
    if p.peek().text in (",", ">") and (known := _parameter_value(p.find(p.text))) is not None:
        p.take()
        return [known]
    pattern = packs.take_pattern(p)
    pack = p.find(pattern.tokens[0].text) if pattern and pattern.end == start + 1 else None
    if isinstance(pack, symbols.PackName) and not pack.is_open:  # `T...` needs no parsing
        types: list[symbols.Argument] = [each for each in pack.items if type(each) is Qualified]
        if len(types) == len(pack.items):
            return types
    try:
        if pattern is None:
            return [_template_argument(p)]
        arguments, is_open = packs.expand(p, pattern, _template_argument)
    except SourceError as error:
        if error.is_final or not p.scope.is_pattern:
            raise
        arguments, is_open = [symbols.NOT_DEDUCED], pattern is not None
        if pattern is None:
            p.seek(start)
            p.skip_until(",", ">", end=p.end)
            p.nesting, p.in_angles = nesting, in_angles
    return [*arguments[:-1], symbols.Expansion(arguments[-1])] if is_open else arguments


def _parameter_value(symbol: symbols.Symbol | None) -> symbols.Argument | None:
    """The commonest argument is just the name of a type or a number, and needs no parsing."""
    if type(symbol) is CValue and type(symbol.expr) is tree.Constant:
        return templates.argument_of(symbol)
    return symbol if type(symbol) is Qualified else None


def _template_argument(p: Parser) -> symbols.Argument:
    start = p.index
    is_type = typenames.starts_type(p)
    symbol, end = p.names.get(start, (None, start))
    is_whole = end == p.end or p.stream.tokens[end].text in (",", ">")
    if is_whole and isinstance(symbol, Qualified | symbols.AnyTemplate):
        p.seek(end)
        return symbol
    if is_whole and isinstance(symbol, CValue) and isinstance(symbol.expr, tree.Constant):
        p.seek(end)
        return templates.argument_of(symbol)
    outer, p.in_angles = p.in_angles, True
    argument = typenames.type_id(p) if is_type else _value_argument(p)
    p.in_angles = outer
    return argument


def _value_argument(p: Parser) -> symbols.Argument:
    is_address = p.accept("&")  # the address of a constant stands for the constant
    start = p.index
    if start in p.names or (is_address and p.token.kind == "name"):
        symbol = parse(p)
        if isinstance(symbol, symbols.OverloadSet) and p.text != "(":
            return symbol
        p.seek(start)
    value = expressions.constant(p)
    if isinstance(value.type, symbols.Wildcard):
        return value.type
    return templates.argument_of(value)


def namespace(c: Checker, span: TokenSpan) -> symbols.Scope:
    """The namespace that a span names. An unknown one may be a host library's, and is empty."""
    path = [token for token in span.tokens if token.text != "::"]
    if not path or any(token.kind != "name" for token in path):
        raise invalid("expected the name of a namespace", span.location)
    target = follow(Parser(c, span), path)
    if target is None:
        return symbols.Scope(None, f"{path[-1].text}::")
    if not isinstance(target, symbols.Scope):
        raise invalid(f"`{path[-1].text}` is not a namespace", span.location)
    return target


def follow(p: Parser, path: list[Token]) -> symbols.Symbol | None:
    """What `a::b::c` names, with templates left unapplied."""
    symbol = p.find(path[0].text)
    for name in path[1:]:
        symbol = symbol and p.force(symbol)
        symbol = _member(p, symbol, name) if isinstance(symbol, symbols.Scope | Qualified) else None
    return symbol and p.force(symbol)


def operator_name(p: Cursor) -> Token:
    """Parse `operator+`, `operator()` or `operator float`, into one name."""
    keyword = p.take()
    start = p.index
    p.skip()
    while p.text not in ("(", ";"):
        p.skip()
    tokens = p.since(start).tokens
    gap = " " * (tokens[0].kind == "name")  # so that `operator int` is no identifier
    return replace(keyword, text=f"operator{gap}" + gap.join(token.text for token in tokens))
