"""Parameter packs: expansions and `sizeof...`.

The pattern before a `...` is parsed once for each item. Meanwhile a `PackCursor` in the scope says
which item the names of packs stand for.
"""

from collections.abc import Callable
from itertools import count
from typing import TypeVar

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types import symbols
from ascend_lang.emulator.frontend.types.symbols import PackCursor, PackName, Scope
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import invalid

Result = TypeVar("Result")


class _EmptyPackError(Exception):
    """Ends the first reading of a pattern, which turns out to stand for nothing."""


def item_of(p: Parser, pack: PackName, name: Token) -> symbols.Symbol:
    """What the name of a pack stands for here."""
    return pack.items[index_in(p, len(pack.items), name, pack.is_open)]


def index_in(p: Parser, length: int, name: Token, is_open: bool = False) -> int:
    """The item that the innermost expansion has reached, in a pack of that length."""
    cursor = next((scope.cursor for scope in p.scope.outwards() if scope.cursor), None)
    if cursor is None:
        raise invalid(f"the pack `{name.text}` needs a `...`", name.location)
    if cursor.length not in (None, length):
        raise invalid("the packs that this expands have different lengths", name.location)
    cursor.length = length
    cursor.is_open |= is_open
    if length <= 0:
        raise _EmptyPackError
    return cursor.index


def expand(
    p: Parser, span: TokenSpan, rule: Callable[[Parser], Result]
) -> tuple[list[Result], bool]:
    """Parse a pattern for each item. Also gives whether the last stands for any number of them."""
    cursor, results = PackCursor(), []
    while cursor.length is None or cursor.index < cursor.length:
        p.unit.charge(span.end - span.start, span.location)
        q = Parser(p, span, Scope(p.scope, cursor=cursor))
        q.nesting, mark = p.nesting, len(p.out.block)
        try:
            results.append(rule(q))
        except _EmptyPackError:
            del p.out.block[mark:]
            break
        q.finish()
        if cursor.length is None:
            raise invalid("there is no pack for this `...` to expand", span.location)
        cursor.index += 1
    return results, cursor.is_open


def take_pattern(p: Parser) -> TokenSpan | None:
    """If the list item here ends with `...`, pass it and give what comes before that."""
    if p.stream.expansions is None:
        p.stream.expansions = _expansions(p.stream)
    start, end = p.index, p.stream.expansions.get(p.index)
    if end is None or end >= p.end:
        return None
    p.seek(end + 1)
    return TokenSpan(p.stream, start, end)


def _expansions(stream: Stream) -> dict[int, int]:
    """The index of each `...` that ends a list item, by the index where that item starts."""
    tokens, found = stream.tokens, {}
    ends = [index for index, token in enumerate(tokens) if token.text == "..."]
    opener = {close: open_ for open_, close in stream.closer.items()} if ends else {}
    for end in ends:
        after = tokens[end + 1].text
        if after not in (",", ">", ")", "}", "{", "]", ";") or tokens[end - 1].text == ",":
            continue
        index, depth, starts = end - 1, 0, list[int]()
        steps = count()
        stops = (",", "<", "...") if after in (",", ">") else (",", "...")
        while index >= 0 and tokens[index].text not in ("(", "{", "[", ";"):
            text = tokens[index].text
            limits.PATTERN_SIZE.check(next(steps), tokens[end].location)
            if text in stops and depth == 0:
                break
            starts += [index + 1] * (text == ",")
            depth = max(0, depth + (text == ">") - (text == "<"))
            index = opener.get(index, index) - 1
        is_unbalanced = depth and starts  # a `>` was a comparison
        found[starts[0] if is_unbalanced else index + 1] = end
    return found


def listed(p: Parser, rule: Callable[[Parser], Result], closer: str) -> list[Result]:
    """As `Parser.listed`, where an item may be an expansion."""

    def items(p: Parser) -> list[Result]:
        span = take_pattern(p)
        return expand(p, span, rule)[0] if span else [rule(p)]

    return [item for each in p.listed(items, closer) for item in each]


def size(p: Parser) -> CValue:
    """What follows `sizeof...`."""
    p.expect("(")
    name = p.identifier()
    p.expect(")")
    pack, at = p.find(name.text), name.location
    if not isinstance(pack, PackName):
        raise invalid(f"`{name.text}` is not a pack", at)
    if pack.is_open:
        return CValue(tree.Undefined(symbols.NOT_DEDUCED, at), at)
    return CValue(tree.Constant(ctype.U64, at, len(pack.items)), at)
