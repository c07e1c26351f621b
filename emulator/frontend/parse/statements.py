"""Parses statements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ascend_lang.emulator.frontend.keywords import UNROLL, VECTOR_SCOPE
from ascend_lang.emulator.frontend.parse import declarations, expressions, outline, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess import tiling
from ascend_lang.emulator.frontend.typecheck import (
    bindings,
    constants,
    control_flow,
    conversions,
    initializers,
    operators,
    places,
    variables,
)
from ascend_lang.emulator.frontend.typecheck.checker import JumpTarget, TreeBuilder
from ascend_lang.emulator.frontend.types.symbols import Scope
from ascend_lang.emulator.frontend.types.values import Braces, CValue
from ascend_lang.emulator.frontend.vendor import vector_scopes
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.semantics import folding
from ascend_lang.emulator.source import Location, invalid, unsupported


def function_body(p: Parser) -> None:
    while p.index < p.end:
        _statement(p)
    if not control_flow.always_returns(p.out.block) or p.frame.inlined:
        control_flow.run_cleanups(p, 0)


@contextmanager
def _scoped(p: Parser) -> Iterator[None]:
    """A C++ block: its names end with it, and so do its objects."""
    outer, pending = p.scope, len(p.frame.cleanups)
    p.scope = Scope(outer)
    p.descend()
    yield
    control_flow.run_cleanups(p, pending)
    del p.frame.cleanups[pending:]
    p.scope = outer
    p.nesting -= 1


def _substatement(p: Parser) -> tree.Block:
    with p.out.collecting() as block, _scoped(p):
        if p.accept("{"):
            while not p.accept("}"):
                _statement(p)
        else:
            _statement(p)
    for statement in block:
        if isinstance(statement, tree.Declare) and statement.scope_end is None:
            statement.scope_end = block[-1]
    return block


def _statement(p: Parser) -> None:
    text, at = p.text, p.location
    if text == "{":
        p.out.block += _substatement(p)
    elif text == "if":
        _if(p)
    elif _runs_once(p):
        p.take()
        p.out.block += _substatement(p)
        p.skip_until(";")
        p.take()
    elif text in ("for", "while", "do", UNROLL):
        _loop(p)
    elif p.accept(VECTOR_SCOPE):
        _vector_scope(p, at)
    elif text == "switch":
        with _scoped(p):
            _switch(p)
    elif text in ("case", "default") and any(jump.continued for jump in p.frame.jumps):
        raise unsupported(f"a `{text}` inside another statement", at)
    elif text in ("break", "continue"):
        p.take()
        p.expect(";")
        (control_flow.break_ if text == "break" else control_flow.continue_)(p, at)
    elif p.accept("return"):
        rule = expressions.initializer if p.text == "{" else expressions.expression
        value = None if p.text == ";" else rule(p)
        p.expect(";")
        control_flow.return_(p, value, at)
    elif text in ("using", "namespace", "static_assert"):
        outline.declaration(p)
    elif text in ("asm", "__asm__"):
        _empty_assembly(p)
    else:
        _simple(p)


def _vector_scope(p: Parser, at: Location) -> None:
    """`__VEC_SCOPE__ { ... }`. Within another, it is a plain block."""
    if p.out.context is CodeContext.SIMT:
        raise invalid(f"`{VECTOR_SCOPE}` cannot be used in {p.out.context.value}", at)
    if p.out.context is CodeContext.SIMD:
        _statement(p)
        return
    outer, frame = p.out, p.frame
    p.out = TreeBuilder(outer.kernel, CodeContext.SIMD)
    p.frame = replace(frame, jumps=[], cleanups=[])
    try:
        p.out.block = _substatement(p)
        is_last = p.index == p.end and p.nesting == 0 and not (frame.cleanups or frame.inlined)
        launch = vector_scopes.launch(p, at, may_return=is_last)
    finally:
        p.out, p.frame = outer, frame
    for place in launch.results:
        places.note_write(p, place)
    p.out.emit(launch)


def _empty_assembly(p: Parser) -> None:
    """`__asm__ __volatile__("")` only keeps the device's compiler from moving or dropping code."""
    at = p.location
    p.take()
    _ = p.accept("__volatile__") or p.accept("volatile")
    inside = p.inside("(")
    if not inside.accept('""') or inside.contains("(") or inside.text.startswith('"'):
        raise unsupported("inline assembly", at)
    p.expect(";")


def _simple(p: Parser) -> None:
    """A declaration or an expression, with its semicolon."""
    if p.text != ";":
        if typenames.starts_type(p, is_statement=True):
            declarations.local(p)
        else:
            expressions.effects(p)
    p.expect(";")


def _condition(p: Parser) -> CValue:
    """An expression, or a declaration whose variable is tested."""
    return declarations.local(p) if typenames.starts_type(p) else expressions.expression(p)


def _if(p: Parser) -> None:
    at = p.location
    p.take()
    is_static = p.accept("constexpr")
    with _scoped(p):
        q = p.inside("(")
        tests_key = q.contains(tiling.KEY)  # each tiling key is checked with its own arms only
        if q.contains(";"):
            _simple(q)
        value = _condition(q)
        q.finish()
        if is_static or (tests_key and isinstance(value.expr, tree.Constant)):
            holds = constants.truth(p, value, "the condition of `if constexpr`")
            _static_arm(p, holds)
            if p.accept("else"):
                _static_arm(p, not holds)
            return
        test = conversions.condition(p, value)
        then = _substatement(p)
        otherwise = _substatement(p) if p.accept("else") else []
        if isinstance(test, tree.Constant):
            p.out.block += then if test.value else otherwise
        else:
            p.out.emit(tree.If(at, test, then, otherwise))


def _static_arm(p: Parser, taken: bool) -> None:
    """An arm of `if constexpr`. One that is not taken need not be valid."""
    if taken:
        p.out.block += _substatement(p)
    else:
        _skip(p)


def _skip(p: Parser) -> None:
    """Pass a statement without checking it."""
    p.descend()
    p.accept(VECTOR_SCOPE)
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


def _runs_once(p: Parser) -> bool:
    """Whether this is a macro's `do {...} while (0);`, which is a plain block even in SIMD code."""
    if p.text != "do" or p.peek().text != "{":
        return False
    end, tokens = p.stream.closer[p.index + 1], p.stream.tokens
    tail = "".join(token.text for token in tokens[end + 1 : end + 6])
    jumps = (token.text in ("break", "continue") for token in tokens[p.index : end])
    return tail in ("while(0);", "while(false);") and not any(jumps)


def _loop_keyword(p: Parser) -> str:
    is_simd_function = p.out.context is CodeContext.SIMD and not vector_scopes.is_inside(p)
    if is_simd_function and p.text != "for":
        raise invalid(f"`{p.text}` is not allowed in a SIMD vector function", p.location)
    return p.take().text


def _loop(p: Parser) -> None:
    unroll = None
    if p.accept(UNROLL):
        unroll = expressions.integer_in(p, p.group("("), "an unroll count")
        if p.text not in ("for", "while", "do"):
            raise p.expected("a loop after `#pragma unroll`")
    at = p.location
    keyword = _loop_keyword(p)
    with _scoped(p):
        result = _do(p, at) if keyword == "do" else _for_or_while(p, keyword, at)
        result.unroll = unroll
        p.out.emit(result)


def _loop_body(p: Parser) -> tree.Block:
    p.frame.jumps.append(JumpTarget(len(p.frame.cleanups)))
    body = _substatement(p)
    p.frame.jumps.pop()
    return body


def _for_or_while(p: Parser, keyword: str, at: Location) -> tree.Loop:
    q = p.inside("(")
    true = constants.boolean(True, at)
    step: tree.Block = []
    if keyword == "for":
        if not q.contains(";"):
            return _range_for(p, q, at)
        _simple(q)
    with p.out.collecting() as test:
        omitted = keyword == "for" and q.text == ";"
        condition = true if omitted else conversions.condition(p, _condition(q))
    if keyword == "for":
        q.expect(";")
        with p.out.collecting() as step:
            if q.index < q.end:
                expressions.effects(q)
    q.finish()
    mark = len(p.out.written)
    stepped = step[0].place if step and isinstance(step[0], tree.Assign) else None
    p.out.counters.append(stepped if isinstance(stepped, tree.Variable) else None)
    body = _loop_body(p)
    p.out.counters.pop()
    if test:  # the condition needs statements of its own, so it moves into the body
        body = [*test, control_flow.break_unless(condition, at), *body]
        return tree.Loop(at, true, body, step)
    result = tree.Loop(at, condition, body, step)
    control_flow.find_counter(p, result, set(p.out.written[mark:]))
    return result


def _range_for(p: Parser, header: Parser, at: Location) -> tree.Loop:
    """`for (T item : array)`."""
    declared = typenames.declaration(header)
    header.expect(":")
    array = bindings.as_array(expressions.initializer(header))
    header.finish()
    if isinstance(array.expr, Braces) and (items := array.expr.items):
        listed = ctype.Array(conversions.decayed_type(items[0]), len(items))
        array = CValue(initializers.value_of(p, listed, [array], at, direct=False), at, const=True)
    if not isinstance(array.type, ctype.Array) or declared.name is None:
        raise unsupported("a range-based `for` over anything but an array", at)
    length = tree.Constant(ctype.S64, at, array.type.length)
    array = places.stabilised(p, array) if array.lvalue else places.materialised(p, array)
    counter = p.out.temporary(tree.Constant(ctype.S64, at, 0), "(index)")
    index = CValue(counter, at, True)
    with p.out.collecting() as step:
        operators.step(p, "++", index, at, postfix=False)
    with p.out.collecting() as start:
        item = operators.subscript(p, array, index, at)
        p.declare(declared.name, variables.local(p, declared, [item], False, at))
    condition = folding.binary("<", counter, length, at)
    return tree.Loop(at, condition, start + _loop_body(p), step)


def _do(p: Parser, at: Location) -> tree.Loop:
    body = _loop_body(p)
    p.expect("while")
    p.expect("(")
    with p.out.collecting() as step:
        condition = conversions.condition(p, expressions.expression(p))
        p.out.emit(control_flow.break_unless(condition, at))
    p.expect(")")
    p.expect(";")
    return tree.Loop(at, constants.boolean(True, at), body, step)


def _switch(p: Parser) -> None:
    at = p.location
    _loop_keyword(p)
    q = p.inside("(")
    if q.contains(";"):
        _simple(q)
    value = _condition(q)
    q.finish()
    if p.text != "{" or p.peek().text not in ("case", "default", "}"):
        raise unsupported("a `switch` whose body does not begin with a label", at)
    if not isinstance(value.type, ctype.Enum):
        conversions.index(p, value)
    subject = places.materialised(p, value)
    continued = p.out.temporary(constants.boolean(False, at))
    p.frame.jumps.append(JumpTarget(len(p.frame.cleanups), continued))
    with _scoped(p):
        sections = _sections(p, subject)
    p.frame.jumps.pop()
    control_flow.switch(p, sections, continued, at)


def _sections(p: Parser, subject: CValue) -> list[control_flow.Section]:
    sections: list[control_flow.Section] = []
    seen: set[object] = set()
    p.expect("{")
    while not p.accept("}"):
        at = p.location
        label = test = None
        if p.accept("case"):
            value = expressions.conditional(p)
            if p.text == "...":
                raise unsupported("a range of cases", at)
            label = constants.require(value, "a `case` label")
            test = operators.binary(p, "==", subject, value, at).expr
        elif not p.accept("default"):
            raise p.expected("`case` or `default`")
        if label in seen:
            raise invalid("this label is repeated", at)
        seen.add(label)
        p.expect(":")
        with p.out.collecting() as block:
            while p.text not in ("case", "default", "}"):
                _statement(p)
        sections.append((test, block))
    return sections
