"""The template arguments that host code, which is never parsed, gives to a kernel."""

from collections.abc import Iterator

from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream
from ascend_lang.emulator.frontend.preprocess.lexer import Token

_MAX_TOKENS = 1000  # of one constant, once those that it uses are spelt out


def template_arguments(stream: Stream, kernel: str) -> Iterator[str]:
    """The text of each `kernel<...>`, with the host's own constants and aliases spelt out."""
    for at, token in enumerate(stream.tokens):
        is_use = token.text == kernel and stream.tokens[at + 1].text == "<"
        if is_use and (arguments := Cursor(stream, at + 1).skip_angles()):
            texts = _spelt_out(arguments.tokens, _constants_at(stream, at))
            yield " ".join(texts).replace(" ,", ",").replace(" :: ", "::")


def _constants_at(stream: Stream, use: int) -> dict[str, list[str]]:
    """The constants and aliases of the blocks that are open at a token."""
    found: dict[str, list[str]] = {}
    cursor, keyword, depth = Cursor(stream), "", 0
    while cursor.index < use:
        if stream.closer.get(cursor.index, use) < use:
            cursor.skip()
            keyword = ""
            continue
        token = cursor.take()
        depth += token.text == "{"
        if token.text in ("const", "constexpr", "using", ";", "{", "("):
            keyword = token.text
        elif depth and cursor.text == "=" and keyword in ("const", "constexpr", "using"):
            cursor.take()
            value = _spelt_out(cursor.skip_until(",", ";", end=use).tokens, found)
            if len(value) <= _MAX_TOKENS:
                found[token.text] = (
                    value if keyword == "using" or len(value) == 1 else ["(", *value, ")"]
                )
    return found


def _spelt_out(tokens: list[Token], constants: dict[str, list[str]]) -> list[str]:
    texts: list[str] = []
    for token in tokens:
        if token.text in (">", ">=") and texts[-1:] == [">"] and not token.spaced:
            texts[-1] += token.text  # the lexer splits `>>`
        else:
            is_member = texts[-1:] in (["::"], ["."])
            texts += [token.text] if is_member else constants.get(token.text, [token.text])
    return texts
