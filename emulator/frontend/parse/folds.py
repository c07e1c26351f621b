"""Fold expressions, such as `(a + ...)` and `(true && ... && b)`."""

from typing import NamedTuple

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import expressions, packs
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck import constants, conversions, operators
from ascend_lang.emulator.frontend.types import symbols, values
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.source import Location, invalid

_Operand = tuple[tree.Block, CValue]  # with the statements that it needs


class Fold(NamedTuple):
    """`(left op ... op right)`, where either side may be missing."""

    left: TokenSpan | None
    operator: str
    right: TokenSpan | None


def fold_in(span: TokenSpan) -> Fold | None:
    """The fold that the inside of a pair of parentheses spells, if it is one."""
    stream, index = span.stream, span.start
    tokens = stream.tokens
    while index < span.end:
        if tokens[index].text == "...":
            before, after = _operator(tokens, index, -1), _operator(tokens, index, 1)
            is_first, is_last = index == span.start, index + 1 == span.end
            operator = after if is_first else before
            if operator and (is_first or is_last or before == after):
                left = None if is_first else span._replace(end=index - len(operator))
                right = None if is_last else span._replace(start=index + 1 + len(operator))
                return Fold(left, "".join(operator), right)
        index = stream.closer.get(index, index) + 1
    return None


def _operator(tokens: list[Token], ellipsis: int, step: int) -> list[str]:
    """The tokens of the binary operator beside a `...`. Only `>>` has two."""
    first, second = (tokens[ellipsis + n * step].text for n in (1, 2))
    if first == second == ">":
        return [first, second]
    is_operator = first in keywords.PRECEDENCE or first in keywords.ASSIGNMENTS or first == ","
    return [first] if is_operator else []


def value_of(p: Parser, fold: Fold, at: Location) -> CValue:
    left, symbol, right = fold
    from_right = left is not None and (right is None or _names_pack(p, left))
    pattern, initial = (left, right) if from_right else (right, left)
    assert pattern is not None
    operands, is_open = packs.expand(p, pattern, _operand)
    if is_open:
        return CValue(tree.Undefined(symbols.NOT_DEDUCED, at), at)
    if initial:
        operands.insert(len(operands) if from_right else 0, parse_all(p, initial, _operand))
    if not operands:
        if symbol not in (",", "&&", "||"):
            raise invalid(f"a fold of an empty pack over `{symbol}` has no value", at)
        return (
            values.void(at) if symbol == "," else CValue(constants.boolean(symbol == "&&", at), at)
        )
    from_right &= symbol not in (",", "&&", "||")  # which gives the same, without the nesting
    result, *rest = operands[::-1] if from_right else operands
    for count, operand in enumerate(rest, 1):
        pair = (operand, result) if from_right else (result, operand)
        with p.out.collecting() as block:
            result = block, expressions.shallow(p, _combined(p, symbol, *pair, at), count)
    p.out.block += result[0]
    return result[1]


def _names_pack(p: Parser, span: TokenSpan) -> bool:
    """Whether a pack is named there, other than in `sizeof...` or directly before a `...`."""
    tokens = span.stream.tokens
    return any(
        "..." not in (tokens[index - 2].text, tokens[index + 1].text)
        and isinstance(p.find(tokens[index].text), symbols.PackName)
        for index in range(span.start, span.end)
    )


def _operand(p: Parser) -> _Operand:
    with p.out.collecting() as block:
        return block, expressions.unary(p)


def _combined(p: Parser, symbol: str, left: _Operand, right: _Operand, at: Location) -> CValue:
    (first, a), (second, b) = left, right
    if symbol in keywords.ASSIGNMENTS:
        p.out.block += second + first
        return operators.assign(p, symbol, a, b, at)
    p.out.block += first
    if symbol in ("&&", "||"):
        test = conversions.condition(p, a)
        with p.out.collecting() as block:
            block += second
            other = conversions.condition(p, b)
        return operators.logical(p, symbol, test, block, other, at)
    if symbol == ",":
        conversions.discard(p, a)
    p.out.block += second
    return b if symbol == "," else operators.binary(p, symbol, a, b, at)
