"""Lambdas. Each is an object of a class of its own, whose fields are what it captures.

A SIMD function has no pointers to its registers. There a lambda is inlined, and the names that it
captures by reference keep their meaning.
"""

from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck import constants, initializers, places
from ascend_lang.emulator.frontend.types import classes, lookup, symbols, values
from ascend_lang.emulator.frontend.types.symbols import Class, FieldDeclaration, Scope
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import invalid, unsupported

_NOT_CAPTURED = symbols.Unavailable("is not captured by this lambda")


class _Capture(NamedTuple):
    value: CValue | symbols.PackName
    by_reference: bool


def parse(p: Parser) -> CValue:
    start = p.token
    captures, default = _captures(p, p.group("["))
    definition = symbols.ClassDefinition("(lambda)", start.location, "struct", p.since(p.index))
    scope = _snapshot(p.scope)
    closure = classes.create(definition, scope, class_definitions.Loader(p, start.location))
    function = _call_operator(p, replace(start, text="operator()"), closure)
    assert function.body is not None and function.closure is not None
    for name in _outer_variables(p, function.body):
        if name not in captures and default:
            captures[name] = _Capture(
                _variable(p, replace(start, text=name)), default == "&" or name == "this"
            )
        scope.symbols[name] = _NOT_CAPTURED
    given: list[tree.Expr] = []
    for name, (value, by_reference) in captures.items():
        token = replace(start, text=name)
        if by_reference and p.out.context is CodeContext.SIMD:
            scope.symbols[name], function.closure.home = value, p.out
        elif isinstance(value, CValue):
            function.closure.fields[name] = _add_field(
                p, closure, token, value, by_reference, given
            )
        else:
            items = [(replace(token, text=f"{name}[{n}]"), v) for n, v in enumerate(value.items)]
            function.closure.fields[name] = [
                _add_field(p, closure, each, item, by_reference, given)
                for each, item in items
                if isinstance(item, CValue)
            ]
    layout = ctype.struct_of(
        "", [(name, t.stored, None) for name, t in closure.member_types.items()]
    )
    closure.fields, closure.size, closure.alignment = layout.fields, layout.size, layout.alignment
    closure.state = "complete"
    lookup.declare_function(closure.scope, function)
    return CValue(tree.Aggregate(closure, start.location, given), start.location)


def _captures(outer: Parser, span: TokenSpan) -> tuple[dict[str, _Capture], str]:
    """What the square brackets list, and their default: `&`, `=` or nothing."""
    captures, default = {}, ""
    for part in split(span):
        p = Parser(outer, part)
        if part.end == part.start + 1 and p.text in ("&", "="):
            default = p.text
            continue
        by_reference = p.accept("&") or p.text == "this"
        p.accept("*")
        name = p.identifier()
        p.accept("...")
        value = expressions.assignment(p) if p.accept("=") else _variable(p, name)
        p.finish()
        is_constant = isinstance(value, CValue) and not value.lvalue
        captures[name.text] = _Capture(value, by_reference and not is_constant)
    return captures, default


def _variable(p: Parser, name: Token) -> CValue | symbols.PackName:
    found = p.find(name.text)
    if not isinstance(found, CValue | symbols.PackName):
        raise invalid(f"`{name.text}` is not a variable that a lambda can capture", name.location)
    return found


def _outer_variables(p: Parser, body: TokenSpan) -> list[str]:
    """The variables around the lambda that its body names. A member stands for `this`."""
    names: dict[str, None] = {}
    for before, token in zip(
        body.stream.tokens[body.start - 1 : body.end], body.tokens, strict=False
    ):
        is_plain = token.kind == "name" and before.text not in (".", "->")
        found = p.find(token.text) if is_plain else None
        is_method = isinstance(found, symbols.OverloadSet) and any(d.owner for d in found.declared)
        if is_method or isinstance(found, FieldDeclaration) or before.text == "::":
            if isinstance(p.find("this"), CValue):
                names["this"] = None
            continue
        items = found.items if isinstance(found, symbols.PackName) else [found]
        if any(isinstance(v, CValue) and not constants.is_constant(v.expr) for v in items):
            names[token.text] = None
    return list(names)


def _snapshot(innermost: Scope) -> Scope:
    """The names that are visible now. The body is parsed later, when its block may have more."""
    blocks = list(takewhile(lambda s: s.prefix is None and not s.owner, innermost.outwards()))
    scope = blocks[-1].parent if blocks else innermost
    for block in reversed(blocks):
        cursor = block.cursor and replace(block.cursor)
        scope = replace(block, parent=scope, symbols=dict(block.symbols), cursor=cursor)
    return Scope(scope)


def _call_operator(p: Parser, name: Token, closure: Class) -> symbols.FunctionDeclaration:
    """Parse the parameters, the specifiers and the body."""
    words = {"constexpr"}  # so that it runs wherever it is called
    while p.text in keywords.SPECIFIERS:
        p.take()
    parameters = p.group("(") if p.text == "(" else p.since(p.index)
    while p.text in keywords.SPECIFIERS or p.text == "noexcept":
        words |= {p.take().text} & {"mutable"}
    result = p.skip_until("{") if p.accept("->") else p.since(p.index)
    invented = [
        symbols.TemplateParameter(typenames.auto_name(index), None, None, _is_pack(p, index))
        for index, token in enumerate(parameters.tokens, parameters.start)
        if token.text == "auto"
    ]
    function = symbols.FunctionDeclaration(
        name, closure.scope, frozenset(words), invented or None, result, parameters, p.position
    )
    function.body, function.is_const = p.group("{"), "mutable" not in words
    function.owner, function.closure = closure, symbols.Closure({})
    return function


def _is_pack(p: Parser, auto: int) -> bool:
    after = [token.text for token in p.stream.tokens[auto + 1 : auto + 3]]
    return after[0] == "..." or (after[0] in ("&", "&&", "*") and after[1] == "...")


def _add_field(
    p: Parser,
    closure: Class,
    name: Token,
    value: CValue,
    by_reference: bool,
    given: list[tree.Expr],
) -> FieldDeclaration:
    """Give the closure a field for one value, and add its initial value to `given`."""
    if by_reference:
        type_ = replace(values.category_of(value), reference="&")
        given.append(places.pointer_to(p, value))
    else:
        type_ = Qualified(value.type)
        classes.refuse_destructor(value.type, "a captured copy", name.location)
        is_array = isinstance(value.type, ctype.Array)
        copy = (
            places.load(p, value)
            if is_array
            else initializers.value_of(p, value.type, [value], name.location, False)
        )
        given.append(copy)
    nothing = p.since(p.index)
    closure.members.append(FieldDeclaration(name, nothing, nothing, None, closure))
    closure.member_types[name.text] = type_
    return closure.members[-1]


def enter(p: Parser, closure: symbols.Closure, this: CValue) -> None:
    """At the start of a lambda's body, make the names that it captured mean its fields."""
    if closure.home is not None and closure.home is not p.out:
        what = "a lambda in SIMD code that cannot be inlined where it was made"
        raise unsupported(what, this.location)
    scope, at = p.scope, this.location
    for name, fields in closure.fields.items():
        symbol: symbols.Symbol
        if isinstance(fields, list):
            symbol = symbols.PackName([places.field(this, each, at) for each in fields])
        else:
            symbol = places.field(this, fields, at)
        scope.symbols.setdefault(name, symbol)  # a parameter may hide it
