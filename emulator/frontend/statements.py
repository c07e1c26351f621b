"""Parses statements."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ascend_lang.emulator.frontend import (
    constants,
    conversions,
    declarations,
    expressions,
    initializers,
    loops,
    outline,
    places,
    typenames,
)
from ascend_lang.emulator.frontend.keywords import UNROLL
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import AUTO, Qualified, Scope, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import invalid


def function_body(p: Parser) -> None:
    while p.index < p.end:
        statement(p)
    if not always_returns(p.out.block) or p.frame.inlined:
        run_cleanups(p, 0)


def always_returns(block: tree.Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, tree.If):
        return always_returns(last.then) and always_returns(last.otherwise)
    return isinstance(last, tree.Return)


def run_cleanups(p: Parser, keep: int) -> None:
    """Call the destructors of all objects but the first `keep`."""
    for place in reversed(p.frame.cleanups[keep:]):
        initializers.destroy(p, place)


@contextmanager
def scoped(p: Parser) -> Iterator[None]:
    outer, pending = p.scope, len(p.frame.cleanups)
    p.scope = Scope(outer)
    p.descend()
    yield
    run_cleanups(p, pending)
    del p.frame.cleanups[pending:]
    p.scope = outer
    p.nesting -= 1


def substatement(p: Parser) -> tree.Block:
    with p.out.aside() as block, scoped(p):
        if p.accept("{"):
            while not p.accept("}"):
                statement(p)
        else:
            statement(p)
    return block


def statement(p: Parser) -> None:
    text = p.text
    if text == "{":
        block = substatement(p)
        p.out.block += block
    elif text == "if":
        _if(p)
    elif text in ("for", "while", "do", UNROLL):
        loops.loop(p)
    elif text == "switch":
        loops.switch(p)
    elif text in ("break", "continue"):
        loops.jump(p)
    elif text == "return":
        _return(p)
    elif text == "using" or text == "namespace":
        outline.declaration(p)
    elif p.accept("static_assert"):
        declarations.static_assert(p.at(p.group("(")))
        p.expect(";")
    else:
        simple(p)


def simple(p: Parser) -> None:
    """A declaration or an expression, with its semicolon."""
    if p.text != ";":
        if typenames.starts_type(p):
            declarations.local(p)
        else:
            expressions.effects(p)
    p.expect(";")


def condition(p: Parser) -> Value:
    """An expression, or a declaration whose variable is tested."""
    return declarations.local(p) if typenames.starts_type(p) else expressions.expression(p)


def _if(p: Parser) -> None:
    location = p.location
    p.take()
    is_static = p.accept("constexpr")
    with scoped(p):
        q = p.at(p.group("("))
        if any(token.text == ";" for token in p.stream.tokens[q.index : q.end]):
            simple(q)
        value = condition(q)
        q.finish()
        if is_static:
            _static_if(p, constants.truth(p, value, "the condition of `if constexpr`"))
            return
        test = conversions.condition(p, value)
        then = substatement(p)
        otherwise = substatement(p) if p.accept("else") else []
        if isinstance(test, tree.Constant):
            p.out.block += then if test.value else otherwise
        else:
            p.out.emit(tree.If(location, test, then, otherwise))


def _static_if(p: Parser, holds: bool) -> None:
    for taken in (holds, not holds):
        if taken:
            block = substatement(p)
            p.out.block += block
        else:
            _skip(p)
        if taken != holds or not p.accept("else"):
            return


def _skip(p: Parser) -> None:
    """Pass a statement without checking it."""
    p.descend()
    if p.text == "{":
        p.skip()
    elif p.text in ("if", "for", "while", "switch", UNROLL):
        keyword = p.take().text
        p.accept("constexpr")
        p.group("(")
        _skip(p)
        if keyword == "if" and p.accept("else"):
            _skip(p)
    else:
        if p.accept("do"):
            _skip(p)
        p.skip_until(";")
        p.take()
    p.nesting -= 1


def _return(p: Parser) -> None:
    location, frame = p.location, p.frame
    p.take()
    value = None
    if p.text != ";":
        value = expressions.initializer(p) if p.text == "{" else expressions.expression(p)
    p.expect(";")
    if frame.result.type == AUTO:
        frame.result = declarations.deduced(frame.result, value) if value else Qualified(ctype.VOID)
    if value and value.type == ctype.VOID:
        conversions.discard(p, value)
        value = None
    if (value is None) != (frame.result.type == ctype.VOID):
        raise invalid(f"this function returns `{frame.result}`", location)
    result = None
    if value and frame.result.reference:
        place = conversions.bind_reference(p, value, frame.result)
        if frame.inlined:
            frame.returned = places.pinned(p, place)
            return
        result = places.load(p, Value(places.address_of(place), location))
    elif value:
        result = initializers.value_of(p, frame.result.type, [value], location, direct=False)
        is_settled = constants.is_constant(result) or not (frame.inlined or frame.cleanups)
        result = result if is_settled else p.out.temporary(result)
    if frame.inlined:
        frame.returned = Value(result, location) if result else None
    else:
        run_cleanups(p, 0)
        p.out.emit(tree.Return(location, result))
