"""Enum definitions."""

from __future__ import annotations

from functools import partial

from ascend_lang.emulator.frontend import constants, expressions, names, typenames
from ascend_lang.emulator.frontend.cursor import Span, split
from ascend_lang.emulator.frontend.lexer import Token
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Lazy, Qualified, Scope, Symbol, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import invalid


def define(p: Parser) -> Symbol | None:
    """Parse `enum ... {...}`. If it only mentions an enum, pass the keyword and give None."""
    start = p.index
    keyword = p.take()
    scoped = p.accept("class") or p.accept("struct")
    after_keyword = p.index
    name = p.take() if p.token.kind == "name" else None
    underlying = p.skip_until("{", ";") if p.accept(":") else None
    if p.text == ";" and name:  # declared ahead; the definition will do
        return Qualified(ctype.S32)
    if p.text != "{":
        p.seek(after_keyword)
        return None
    body = p.group("{")
    if start not in p.scope.types_at:
        check = partial(_check, name=name, scoped=scoped, underlying=underlying, body=body)
        enum = p.scope.types_at[start] = Lazy(name or keyword, p.scope, check)
        if name:
            names.declare(p, name, enum)
        for member in [] if scoped else [part.stream.tokens[part.start] for part in split(body)]:
            names.declare(
                p, member, Lazy(member, p.scope, partial(_member, enum=enum, name=member))
            )
    return p.scope.types_at[start]


def _check(
    p: Parser, name: Token | None, scoped: bool, underlying: Span | None, body: Span
) -> Qualified:
    fixed = typenames.whole_type(p, underlying).type if underlying else ctype.S32
    if not isinstance(fixed, ctype.Scalar) or fixed.element.is_float:
        raise invalid(f"an enum cannot be based on `{fixed}`", body.location)
    choices = [fixed] if underlying or scoped else [ctype.S32, ctype.U32, ctype.S64, ctype.U64]
    scope = Scope(p.scope)
    members: dict[str, int] = {}
    value = 0
    for part in split(body):
        q = p.at(part, scope)
        member = q.identifier()
        if q.accept("="):
            value = constants.integer(expressions.conditional(q), "an enumerator")
        q.finish()
        choices = [c for c in choices if c.element.lowest <= value <= c.element.highest]
        if not choices:
            raise invalid(f"{value} does not fit in this enum", member.location)
        constant = tree.Constant(choices[0], member.location, value)
        names.declare(q, member, Value(constant, member.location))
        members[member.text] = value
        value += 1
    return Qualified(ctype.Enum(name.text if name else "(unnamed)", choices[0], scoped, members))


def _member(p: Parser, enum: Lazy, name: Token) -> Value:
    checked = names.force(p, enum)
    assert isinstance(checked, Qualified) and isinstance(checked.type, ctype.Enum)
    constant = tree.Constant(checked.type, name.location, checked.type.members[name.text])
    return Value(constant, name.location)
