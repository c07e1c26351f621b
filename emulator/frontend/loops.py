"""Parses loops, `switch`, and the jumps out of them."""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    constants,
    conversions,
    declarations,
    expressions,
    names,
    operators,
    places,
    statements,
    typenames,
)
from ascend_lang.emulator.frontend.keywords import UNROLL
from ascend_lang.emulator.frontend.parser import Jump, Parser
from ascend_lang.emulator.frontend.symbols import Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, invalid, unsupported

_PURE = (tree.Constant, tree.Variable, tree.Convert, tree.Unary, tree.Binary, tree.Member)


def _true(location: Location) -> tree.Constant:
    return tree.Constant(ctype.BOOL, location, True)


def _keyword(p: Parser) -> str:
    if p.out.context is CodeContext.SIMD and p.text != "for":
        raise invalid(f"`{p.text}` is not allowed in a SIMD vector function", p.location)
    return p.take().text


def loop(p: Parser) -> None:
    unroll = None
    if p.accept(UNROLL):
        unroll = constants.integer_in(p.at(p.group("(")), "an unroll count")
        if p.text not in ("for", "while", "do"):
            raise p.expected("a loop after `#pragma unroll`")
    location = p.location
    keyword = _keyword(p)
    with statements.scoped(p):
        result = _do(p, location) if keyword == "do" else _tested_first(p, keyword, location)
        result.unroll = unroll
        p.out.emit(result)


def _body(p: Parser) -> tree.Block:
    p.frame.jumps.append(Jump(len(p.frame.cleanups)))
    body = statements.substatement(p)
    p.frame.jumps.pop()
    return body


def _leave_unless(condition: tree.Expr, location: Location) -> tree.Stmt:
    return tree.If(location, operators.negated(condition, location), [tree.Break(location)], [])


def _tested_first(p: Parser, keyword: str, location: Location) -> tree.Loop:
    q = p.at(p.group("("))
    step: tree.Block = []
    if keyword == "for":
        if all(token.text != ";" for token in p.stream.tokens[q.index : q.end]):
            return _over_array(p, q, location)
        statements.simple(q)
    with p.out.aside() as test:
        omitted = keyword == "for" and q.text == ";"
        condition = (
            _true(location) if omitted else conversions.condition(p, statements.condition(q))
        )
    if keyword == "for":
        q.expect(";")
        with p.out.aside() as step:
            if q.index < q.end:
                expressions.effects(q)
    q.finish()
    mark = len(p.out.written)
    stepped = step[0].place if step and isinstance(step[0], tree.Assign) else None
    p.out.counters.append(stepped if isinstance(stepped, tree.Variable) else None)
    body = _body(p)
    p.out.counters.pop()
    if test:
        body = [*test, _leave_unless(condition, location), *body]
        return tree.Loop(location, _true(location), body, step)
    result = tree.Loop(location, condition, body, step)
    _find_counter(p, result, set(p.out.written[mark:]))
    return result


def _over_array(p: Parser, header: Parser, location: Location) -> tree.Loop:
    """`for (T item : array)`."""
    declared = typenames.declarator(header, typenames.specifiers(header))
    header.expect(":")
    array = expressions.initializer(header)
    header.finish()
    if not isinstance(array.type, ctype.Array) or declared.name is None:
        raise unsupported("a range-based `for` over anything but an array", location)
    length = tree.Constant(ctype.S64, location, array.type.length)
    array = places.pinned(p, array) if array.lvalue else places.materialised(p, array)
    counter = p.out.temporary(tree.Constant(ctype.S64, location, 0), "(index)")
    index = Value(counter, location, True)
    with p.out.aside() as step:
        operators.step(p, "++", index, location, postfix=False)
    with p.out.aside() as start:
        item = operators.subscript(p, array, index, location)
        names.declare(p, declared.name, declarations.variable(p, declared, [item], False, location))
    condition = places.folded("<", counter, length, location)
    return tree.Loop(location, condition, start + _body(p), step)


def _do(p: Parser, location: Location) -> tree.Loop:
    body = _body(p)
    p.expect("while")
    p.expect("(")
    with p.out.aside() as step:
        condition = conversions.condition(p, expressions.expression(p))
        p.out.emit(_leave_unless(condition, location))
    p.expect(")")
    p.expect(";")
    return tree.Loop(location, _true(location), body, step)


def _widened(expr: tree.Expr) -> tree.Expr:
    return expr.operand if isinstance(expr, tree.Convert) else expr


def _find_counter(p: Parser, loop: tree.Loop, written: set[tree.Variable]) -> None:
    match loop.condition, loop.step:
        case tree.Binary(_, _, "<", left, bound), [tree.Assign(_, tree.Variable() as counter, new)]:
            increment = _widened(new)
        case _:
            return
    match increment:
        case tree.Binary(_, _, "+", old, tree.Constant(value=int(1))):
            if _widened(old) is not counter or _widened(left) is not counter:
                return
        case _:
            return
    nodes = list(tree.walk(bound))
    variables = {node for node in nodes if isinstance(node, tree.Variable)}
    is_integer = isinstance(bound.type, ctype.Scalar) and bound.type.element.is_integer
    is_fixed = all(isinstance(node, _PURE) for node in nodes) and counter not in variables
    if is_integer and is_fixed and written.isdisjoint(variables | {counter}):
        loop.counter, loop.bound = counter, bound
        p.out.counted_loops.append((loop, variables | {counter}))


def jump(p: Parser) -> None:
    location = p.location
    keyword = p.take().text
    p.expect(";")
    if keyword == "continue":
        _continue(p, location)
    elif not p.frame.jumps:
        raise invalid("`break` is outside any loop or `switch`", location)
    else:
        statements.run_cleanups(p, p.frame.jumps[-1].cleanups)
        p.out.emit(tree.Break(location))


def _continue(p: Parser, location: Location) -> None:
    if all(jump.continued for jump in p.frame.jumps):
        raise invalid("`continue` is outside any loop", location)
    innermost = p.frame.jumps[-1]
    statements.run_cleanups(p, innermost.cleanups)
    if innermost.continued is None:
        p.out.emit(tree.Continue(location))
    else:
        places.store(p, innermost.continued, _true(location), location)
        p.out.emit(tree.Break(location))


def switch(p: Parser) -> None:
    """A loop of one trip. In it, each section runs if its label or an earlier one matched."""
    location = p.location
    _keyword(p)
    p.expect("(")
    value = expressions.expression(p)
    p.expect(")")
    if not isinstance(value.type, ctype.Enum):
        operators.index(p, value)
    subject = places.materialised(p, value)
    false = tree.Constant(ctype.BOOL, location, False)
    entered, continued = p.out.temporary(false), p.out.temporary(false)
    p.frame.jumps.append(Jump(len(p.frame.cleanups), continued))
    with statements.scoped(p):
        sections = _sections(p, subject)
    p.frame.jumps.pop()
    unmatched = p.out.temporary(_true(location))
    body: tree.Block = []
    for test, block in sections:
        if test is not None:
            p.out.emit(tree.If(location, test, [tree.Assign(location, unmatched, false)], []))
        runs = tree.Binary(ctype.BOOL, location, "||", entered, test or unmatched)
        body.append(
            tree.If(location, runs, [tree.Assign(location, entered, _true(location)), *block], [])
        )
    p.out.emit(tree.Loop(location, _true(location), [*body, tree.Break(location)], []))
    if not all(jump.continued for jump in p.frame.jumps):
        with p.out.aside() as block:
            _continue(p, location)
        p.out.emit(tree.If(location, continued, block, []))


def _sections(p: Parser, subject: Value) -> list[tuple[tree.Expr | None, tree.Block]]:
    """Each label's test (None for `default`), and the statements up to the next label."""
    sections: list[tuple[tree.Expr | None, tree.Block]] = []
    seen: set[object] = set()
    p.expect("{")
    while not p.accept("}"):
        location = p.location
        label = test = None
        if p.accept("case"):
            value = expressions.conditional(p)
            label = constants.require(value, "a `case` label")
            test = operators.binary(p, "==", subject, value, location).expr
        elif not p.accept("default"):
            raise p.expected("`case` or `default`")
        if label in seen:
            raise invalid("this label is repeated", location)
        seen.add(label)
        p.expect(":")
        with p.out.aside() as block:
            while p.text not in ("case", "default", "}"):
                statements.statement(p)
        sections.append((test, block))
    return sections
