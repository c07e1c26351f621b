"""Splits text into lines of tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.source import Location, invalid


@dataclass(slots=True)
class Token:
    kind: str  # name, number, string, char, symbol, stray or end
    text: str
    location: Location
    spaced: bool = True  # white space comes before it
    hidden: frozenset[str] = frozenset()  # the macros that it came out of, which it cannot call


# `>>` is two tokens, because it may close two template argument lists.
_TOKEN = re.compile(
    r"""(?P<space>[ \t\f\v]*)(?:
      (?P<raw>(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\()
    | (?P<name>[^\W\d]\w*)
    | (?P<newline>\n)
    | (?P<comment>//(?:[^\n\\]+|\\[ \t]*\n|\\)*+)
    | (?P<block>/\*)
    | (?P<number>\.?[0-9](?:[eEpP][+-]|'?\w|\.)*+)
    | (?P<symbol>::|->|\+\+|--|<<=?|&&|\|\||\.\.\.|\#\#|[-+*/%&|^!=<>]=
                |[-+*/%&|^!=<>~?:;,.#(){}\[\]])
    | (?P<string>"(?:[^"\\\n]|\\.)*+")
    | (?P<char>'(?:[^'\\\n]|\\.)++')
    | (?P<splice>\\[ \t]*\n)
    | (?P<stray>["'][^\n]*|.)
    )""",
    re.VERBOSE | re.DOTALL,
)
_ORIGIN = re.compile(r"//\s*([^|\n]+:\d+ \|.*)")  # as in `// softmax.py:14 | T.copy(...)`
_PLAIN = frozenset(("name", "symbol", "number", "stray"))
# In GBK, the second byte of some characters is a backslash. It must not join two lines.
_FALSE_CONTINUATION = re.compile(r"^(?=.*\ufffd)(.*[^\x00-\x7f])\\(?=[ \t]*$)", re.MULTILINE)


def lines_of(text: str, file: str) -> Iterator[list[Token]]:
    """The tokens of each logical line that has any."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") + "\n"
    if "\ufffd" in text:
        text = _FALSE_CONTINUATION.sub(r"\1", text)
    physical = text.split("\n")
    tokens: list[Token] = []
    origin = None
    position = line_start = row = 0
    gap = True  # whether white space or a comment comes before the next token
    while match := _TOKEN.match(text, position):
        kind = match.lastgroup or ""
        start, position = match.span(kind)
        if kind == "newline":
            if tokens:
                yield tokens
                tokens = []
            row, line_start, gap = row + 1, position, True
            continue
        at = Location(file, row + 1, start - line_start + 1, physical[row], origin)
        spaced, gap = gap or start > match.start(), False
        if kind in _PLAIN:
            tokens.append(Token(kind, text[start:position], at, spaced))
            if start == line_start and text[start] == "}":  # the end of a function
                origin = None
            if len(tokens) > limits.TOKENS.most:  # tested here first, since this loop is hot
                limits.TOKENS.check(len(tokens), at)
            continue
        if kind == "block":
            position, gap = _past(text, "*/", position, "comment", at), True
        elif kind == "raw":
            closer = f'){match["fence"]}"'
            body, position = position, _past(text, closer, position, "string", at)
            tokens.append(Token("string", quote(text[body : position - len(closer)]), at))
        elif kind in ("string", "char"):
            tokens.append(Token(kind, text[start:position].replace("\\\n", ""), at, spaced))
        elif kind == "splice":
            gap = spaced
        elif not tokens and (note := _ORIGIN.match(text, start)):
            origin = note[1].rstrip()
        if breaks := text.count("\n", start, position):
            row, line_start = row + breaks, text.rindex("\n", start, position) + 1
    if tokens:
        yield tokens


def _past(text: str, closer: str, start: int, what: str, at: Location) -> int:
    """The position after the next `closer`."""
    found = text.find(closer, start)
    if found < 0:
        raise invalid(f"this {what} is never closed", at)
    return found + len(closer)


def tokens_of(text: str, file: str) -> list[Token]:
    return [token for line in lines_of(text, file) for token in line]


def spell(tokens: list[Token]) -> str:
    """The tokens as text again."""
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
