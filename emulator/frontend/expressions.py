"""Parses expressions."""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    builtin_calls,
    classes,
    conversions,
    functions,
    initializers,
    keywords,
    literals,
    members,
    names,
    operators,
    places,
    templates,
    tensors,
    typenames,
)
from ascend_lang.emulator.frontend.lexer import Token, spell
from ascend_lang.emulator.frontend.parser import COPY, TEMPORARY, Parser
from ascend_lang.emulator.frontend.symbols import (
    NULL,
    Braces,
    BuiltinTemplate,
    Computed,
    FieldDeclaration,
    Functions,
    Qualified,
    Template,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, invalid, unsupported

_ASSIGNMENTS = frozenset(("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="))
_PREFIXES = frozenset(("-", "+", "!", "~", "*", "&", "++", "--", "(", "sizeof", "alignof"))
_DEPTH_STEP = 24
_POSTFIXES = frozenset(("[", "(", ".", "->", "++", "--"))


def expression(p: Parser) -> Value:
    value = assignment(p)
    while p.accept(","):
        conversions.discard(p, value)
        value = assignment(p)
    return value


def effects(p: Parser) -> None:
    """Parse an expression whose value is not used."""
    while True:
        start = len(p.out.block)
        value = assignment(p)
        conversions.discard(p, value)
        match p.out.block[start:]:  # `i++` needs no copy of the old value
            case [tree.Declare(_, old, tree.Variable()), tree.Assign()]:
                if old is value.expr and old.name == TEMPORARY and not value.lvalue:
                    del p.out.block[start]
        if not p.accept(","):
            return


def unevaluated(p: Parser) -> Value:
    """Parse all of the parser's tokens as an expression, for its type only."""
    with p.out.aside():
        value = expression(p)
    p.finish()
    return value


def initializer(p: Parser) -> Value:
    """An expression or a braced list."""
    if p.text != "{":
        return assignment(p)
    location = p.location
    p.take()
    outer, p.in_angles = p.in_angles, False
    items: list[Value] = []
    designators: list[Token | None] = []
    while not p.accept("}"):
        designators.append(p.identifier() if p.accept(".") else None)
        if designators[-1] and p.text != "{":
            p.expect("=")
        items.append(_in_order(p, items))
        if p.text != "}":
            p.expect(",")
    p.in_angles = outer
    return Value(Braces(ctype.BRACES, location, items, designators), location)


def _in_order(p: Parser, earlier: list[Value]) -> Value:
    """The next item of a braced list. If it has effects, earlier scalars are read before them."""
    with p.out.aside() as block:
        item = initializer(p)
    for index, value in enumerate(earlier if block else ()):
        earlier[index] = _read_now(p, value)
    p.out.block += block
    return item


def _read_now(p: Parser, value: Value) -> Value:
    """A scalar's value as it is here, whatever later statements do."""
    is_settled = isinstance(value.expr, tree.Constant) or _name_of(value.expr) in (TEMPORARY, COPY)
    if is_settled or not isinstance(value.type, ctype.Scalar):
        return value
    return places.materialised(p, value)


def arguments(p: Parser) -> list[Value]:
    p.expect("(")
    outer, p.in_angles = p.in_angles, False
    values: list[Value] = []
    while not p.accept(")"):
        if values and not p.accept(","):
            raise p.expected("`,` or `)`")
        values.append(initializer(p))
    p.in_angles = outer
    return values


def assignment(p: Parser) -> Value:
    start = len(p.out.block)
    target = conditional(p)
    symbol = p.operator()
    if symbol not in _ASSIGNMENTS:
        return target
    location = p.location
    p.take_operator()
    p.descend()
    target_effects = p.out.block[start:]  # C++17 runs the right side first
    del p.out.block[start:]
    with p.labelling(
        _name_of(target.expr) if isinstance(target.type, ctype.TensorHandle) else None
    ):
        value = initializer(p)
    p.nesting -= 1
    if target_effects or (symbol != "=" and places.has_effects(value.expr)):
        value = _read_now(p, value)
    p.out.block += target_effects
    return operators.assign(p, symbol, target, value, location)


def _name_of(place: tree.Expr) -> str | None:
    while isinstance(place, tree.Item):
        place = place.base
    if isinstance(place, tree.Member) and isinstance(place.base.type, ctype.Struct):
        return place.base.type.fields[place.index].name
    return place.name if isinstance(place, tree.Variable) else None


def conditional(p: Parser) -> Value:
    value = _binary(p, 1)
    if p.text != "?":
        return value
    location = p.location
    p.take()
    p.descend()
    condition = conversions.condition(p, value)
    with p.out.aside() as first:
        if_true = expression(p)
    p.expect(":")
    with p.out.aside() as second:
        if_false = conditional(p) if p.in_angles else assignment(p)
    p.nesting -= 1
    return operators.conditional(p, condition, [(first, if_true), (second, if_false)], location)


def _binary(p: Parser, lowest: int) -> Value:
    left = _unary(p)
    length = 0
    while (level := keywords.PRECEDENCE.get(symbol := p.operator(), 0)) >= lowest:
        if p.in_angles and p.text == ">":
            break
        location = p.location
        length += 1
        left = _shallow(p, left, length)
        p.take_operator()
        if symbol in ("&&", "||"):
            first = conversions.condition(p, left)
            with p.out.aside() as block:
                second = conversions.condition(p, _binary(p, level + 1))
            left = operators.logical(p, symbol, first, block, second, left.location)
        else:
            left = operators.binary(p, symbol, left, _binary(p, level + 1), location)
    return left


def _unary(p: Parser) -> Value:
    if p.text not in _PREFIXES:
        return _postfix(p, _primary(p))
    location = p.location
    symbol = p.take().text
    p.descend()
    if symbol == "(":
        value = _parenthesised(p, location)
    elif symbol in ("sizeof", "alignof"):
        value = _size(p, symbol, location)
    elif symbol in ("++", "--"):
        value = operators.step(p, symbol, _unary(p), location, postfix=False)
    else:
        value = operators.unary(p, symbol, _unary(p), location)
    value = _shallow(p, value, p.nesting)
    p.nesting -= 1
    return value


def _shallow(p: Parser, value: Value, depth: int) -> Value:
    """Cut a deep expression with a temporary, since Python cannot compile one of any depth."""
    if depth % _DEPTH_STEP or not isinstance(value.expr, tree.Binary | tree.Unary | tree.Offset):
        return value
    return Value(p.out.temporary(value.expr), value.location)


def _parenthesised(p: Parser, location: Location) -> Value:
    """What follows a `(`: the rest of a cast, or of an expression in parentheses."""
    if typenames.starts_type(p):
        type_ = typenames.type_id(p)
        p.expect(")")
        operand = initializer(p) if p.text == "{" else _unary(p)
        return conversions.cast(p, operand, type_, "", location)
    return _postfix(p, _enclosed(p, ")"))


def _enclosed(p: Parser, closer: str) -> Value:
    outer, p.in_angles = p.in_angles, False
    value = expression(p)
    p.in_angles = outer
    p.expect(closer)
    return value


def _size(p: Parser, operator: str, location: Location) -> Value:
    start = p.index
    if p.accept("(") and typenames.starts_type(p):
        type_ = typenames.type_id(p).type
        p.expect(")")
    else:
        p.seek(start)
        with p.out.aside():
            type_ = _unary(p).type
    typenames.require_object(type_, location)
    if type_ == ctype.STRING:
        raise unsupported("the size of a string", location)
    size = ctype.size_of(type_) if operator == "sizeof" else ctype.alignment_of(type_)
    return Value(tree.Constant(ctype.U64, location, size % 2**64), location)


def _postfix(p: Parser, value: Value) -> Value:
    outer = p.nesting
    while p.text in _POSTFIXES:
        location = p.location
        p.descend()
        if p.text == "(":
            value = _call_object(p, value, location)
        elif p.accept("["):
            value = operators.subscript(p, value, _enclosed(p, "]"), location)
        elif p.text in ("++", "--"):
            value = operators.step(p, p.take().text, value, location, postfix=True)
        else:
            arrow = p.take().text == "->"
            value = members.access(p, operators.unary(p, "*", value, location) if arrow else value)
    p.nesting = outer
    return value


def _call_object(p: Parser, value: Value, location: Location) -> Value:
    if isinstance(value.type, ctype.TensorHandle):
        return tensors.element(p, value, arguments(p), location)
    if operator := classes.special(value.type, "operator()"):
        return functions.call(p, operator, arguments(p), location, value)
    raise invalid(f"a `{value.type}` cannot be called", location)


def _primary(p: Parser) -> Value:
    token, location = p.token, p.location
    if (token.kind == "name" and token.text not in keywords.RESERVED) or token.text == "::":
        return _named(p)
    if token.kind in ("number", "char"):
        p.take()
        literal = literals.number(token) if token.kind == "number" else literals.character(token)
        return Value(literal, location)
    if token.kind == "string":
        start = p.index
        while p.token.kind == "string":
            p.take()
        text = literals.string(p.since(start).tokens)
        return Value(tree.Constant(ctype.STRING, location, text), location)
    if token.text in ("true", "false"):
        return Value(tree.Constant(ctype.BOOL, location, p.take().text == "true"), location)
    if p.accept("nullptr"):
        return Value(tree.Constant(NULL, location, 0), location)
    if p.accept("this"):
        return Value(places.address_of(members.this(p, location)), location)
    if token.text in keywords.CASTS:
        p.take()
        p.expect("<")
        type_ = typenames.type_id(p)
        p.expect(">")
        p.expect("(")
        return conversions.cast(p, _enclosed(p, ")"), type_, token.text, location)
    if token.text in keywords.FUNDAMENTAL or token.text in ("typename", "decltype"):
        return _construction(p, typenames.specifiers(p).type, location)
    if token.text in keywords.NOT_EMULATED or token.text == "[":
        raise unsupported("a lambda" if token.text == "[" else f"`{token.text}`", location)
    raise p.expected("an expression")


def _named(p: Parser) -> Value:
    start, location = p.index, p.location
    symbol = names.parse(p)
    if isinstance(symbol, Value):
        return members.used_at(symbol, location)
    if isinstance(symbol, Functions):
        if p.text == "(":
            if builtin_calls.takes_text(symbol):
                return builtin_calls.assertion(p, location)
            return functions.call(p, symbol, arguments(p), location)
        if p.text == "<<":
            raise invalid("only the host can launch a kernel", location)
        raise invalid(f"`{symbol.name}` is a function, and must be called", location)
    if isinstance(symbol, FieldDeclaration):
        return members.field(members.this(p, location), symbol, location)
    if isinstance(symbol, Computed):
        return symbol.value(p, location)
    if isinstance(symbol, Template | BuiltinTemplate) and p.text in ("(", "{"):
        symbol = templates.apply(p, symbol, (), location)
    if isinstance(symbol, Qualified) and p.text in ("(", "{"):
        return _construction(p, symbol, location)
    raise invalid(f"`{spell(p.since(start).tokens)}` is not a value", location)


def _construction(p: Parser, type_: Qualified, location: Location) -> Value:
    """`T(a, b)` or `T{a, b}`."""
    typenames.complete(p, type_.type, location)
    given = [initializer(p)] if p.text == "{" else arguments(p)
    is_cast = len(given) == 1 and not isinstance(given[0].expr, Braces)
    if is_cast and not isinstance(type_.type, ctype.Struct):
        return conversions.cast(p, given[0], type_, "", location)
    initializers.refuse_destructor(type_.type, "a temporary", location)
    with p.out.aside() as block:
        value = initializers.value_of(p, type_.type, given, location, direct=True)
    return Value(functions.constant_or(p, block, value), location)
