"""Rewrites attributes and alternative spellings, so that the parser meets one form of each."""

from dataclasses import replace

from ascend_lang.emulator.frontend.keywords import PACKED
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream
from ascend_lang.emulator.frontend.preprocess.lexer import Token

_ALTERNATIVE_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "xor": "^"}


def marker(name: str, arguments: list[Token], near: Token) -> list[Token]:
    """The tokens of `name(arguments)`, which stand for a pragma or an attribute."""
    opener, closer = (Token("symbol", text, near.location) for text in "()")
    return [Token("name", name, near.location), opener, *arguments, closer]


def standard_spelling(token: Token) -> Token:
    text = _ALTERNATIVE_SPELLINGS.get(token.text)
    return token if text is None else replace(token, kind="symbol", text=text)


def without_attributes(stream: Stream) -> Stream:
    """Drop attributes, except those that change a layout: `aligned` becomes `alignas`."""
    special = {"__attribute__", "[", *_ALTERNATIVE_SPELLINGS}
    kept: list[Token] = []
    changed = False
    cursor = Cursor(stream)
    for index, token in enumerate(stream.tokens[: stream.length]):
        if index < cursor.index:
            continue
        if token.text not in special or (
            token.text == "[" and stream.tokens[index + 1].text != "["
        ):
            kept.append(token)
            continue
        changed = True
        cursor.seek(index)
        if token.text == "[":
            cursor.skip()
        elif cursor.accept("__attribute__"):
            kept += _layout_attributes(cursor)
        else:
            kept.append(standard_spelling(token))
    return Stream(kept, stream.tokens[-1].location) if changed else stream


def _layout_attributes(cursor: Cursor) -> list[Token]:
    stream, start, end = cursor.group("(")
    kept = []
    for index in range(start, end):
        token = stream.tokens[index]
        if token.text.strip("_") == "packed":
            kept += marker(PACKED, [Token("number", "1", token.location)], token)
        elif token.text.strip("_") == "aligned" and index + 1 in stream.closer:
            amount = stream.tokens[index + 1 : stream.closer[index + 1] + 1]
            kept += [replace(token, text="alignas"), *amount]
    return kept
