"""The arithmetic of `#if`, in which every integer has 64 bits and an unknown name is 0."""

from typing import NamedTuple

from ascend_lang.emulator.frontend import keywords, limits
from ascend_lang.emulator.frontend.preprocess import literals
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.semantics import nodes, operators
from ascend_lang.emulator.source import Location, invalid


class _Integer(NamedTuple):
    value: int | None  # None if C++ leaves it undefined, which is harmless in an untaken operand
    type: ctype.Scalar = ctype.S64


def value(tokens: list[Token], at: Location) -> int:
    cursor = Cursor(Stream(tokens, at))
    result = _conditional(cursor, 0)
    if cursor.token.kind != "end":
        raise cursor.expected("the end of the condition")
    if result.value is None:
        raise invalid("this condition divides by zero, overflows or has an undefined shift", at)
    return result.value


def _conditional(cursor: Cursor, depth: int) -> _Integer:
    condition = _binary(cursor, 1, depth)
    if not cursor.accept("?"):
        return condition
    if_true = _conditional(cursor, depth + 1)
    cursor.expect(":")
    if_false = _conditional(cursor, depth + 1)
    return condition if condition.value is None else if_true if condition.value else if_false


def _binary(cursor: Cursor, lowest: int, depth: int) -> _Integer:
    left = _unary(cursor, depth)
    while (level := keywords.PRECEDENCE.get(symbol := cursor.operator(), 0)) >= lowest:
        cursor.take_operator()
        left = _apply(symbol, left, _binary(cursor, level + 1, depth))
    return left


def _apply(symbol: str, left: _Integer, right: _Integer) -> _Integer:
    if left.value is None:
        return left
    if symbol in ("&&", "||"):
        decisive = left if bool(left.value) == (symbol == "||") else right
        return _Integer(None if decisive.value is None else int(decisive.value != 0))
    if right.value is None:
        return right
    type_ = left.type if symbol in ("<<", ">>") or left.type == ctype.U64 else right.type
    a, b = (nodes.fit(value, type_) for value in (left.value, right.value))
    value = _if_defined(operators.binary(symbol, type_.element), a, b)
    return _Integer(value, ctype.S64 if symbol in operators.COMPARISONS else type_)


def _if_defined(operation: operators.Operation, *numbers: nodes.Constant) -> int | None:
    return None if operation.is_undefined(*numbers) else int(operation.value(*numbers))


def _unary(cursor: Cursor, depth: int) -> _Integer:
    token = cursor.token
    limits.NESTING.check(depth, token.location)
    if token.kind not in ("name", "number", "char") and token.text not in ("(", "+", "-", "~", "!"):
        raise cursor.expected("an integer")
    cursor.take()
    if token.text == "(":
        inner = _conditional(cursor, depth + 1)
        cursor.expect(")")
        return inner
    if token.kind == "symbol":
        value, type_ = _unary(cursor, depth + 1)
        if value is not None and token.text != "+":
            value = _if_defined(operators.unary(token.text, type_.element), value)
        return _Integer(value, ctype.S64 if token.text == "!" else type_)
    if token.kind == "name":
        return _Integer(int(token.text == "true"))
    constant = literals.numeric(token)
    if not isinstance(constant.value, int):
        raise invalid("`#if` takes only integers", token.location)
    unsigned = constant.type == ctype.U64 or (token.kind == "number" and "u" in token.text.lower())
    return _Integer(constant.value, ctype.U64 if unsigned else ctype.S64)
