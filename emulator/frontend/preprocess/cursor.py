"""A list of tokens with its brackets paired, and a position in it."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.source import Location, SourceError, invalid

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LOOKAHEAD = 4
_SCALAR_WORDS = ("AscendC", "__vector__", "__mix__", "__cube__", "__simd_vf__", "__simt_vf__")


class Stream:
    def __init__(self, tokens: list[Token], start: Location, built_in: bool = False) -> None:
        end = Token("end", "", tokens[-1].location if tokens else start)
        self.length = len(tokens)
        self.tokens = tokens + [end] * _LOOKAHEAD
        self.built_in = built_in  # it is the emulator's own header
        self.precedes_source = built_in  # so all of the source sees its declarations
        self.follows_source = False  # so it sees every declaration, as a launch's `k<T>` does
        self.closer: dict[int, int] = {}  # the index of each opening bracket's partner
        self.expansions: dict[int, int] | None = None  # see `packs.take_pattern`
        self.skips: dict[object, int] = {}  # where `Cursor.skip_until` ends: each instance asks
        opened: list[int] = []
        for index, token in enumerate(tokens):
            if token.text in _CLOSERS:
                opened.append(index)
                limits.NESTING.check(len(opened), token.location)
            elif token.text in (")", "]", "}"):
                if not opened:
                    raise invalid(f"this `{token.text}` closes nothing", token.location)
                opener = tokens[opened[-1]]
                if _CLOSERS[opener.text] != token.text:
                    problem = f"this `{opener.text}` is not closed before the `{token.text}`"
                    raise invalid(f"{problem} on line {token.location.line}", opener.location)
                self.closer[opened.pop()] = index
            elif token.kind == "stray":
                what = "quote is never closed" if token.text[0] in "\"'" else "character is not C++"
                raise invalid(f"this {what}: {token.text[0]!r}", token.location)
        if opened:
            token = tokens[opened[-1]]
            raise invalid(f"this `{token.text}` is never closed", token.location)

    @cached_property
    def is_pure_simt(self) -> bool:
        """Whether its kernels are run by threads, as the compiler's `--enable-simt` has it.

        Such a source has kernels, and no word that belongs to a vector core's scalar code.
        """
        texts = [token.text for token in self.tokens]
        words = set(texts)
        if "__global__" not in words or not words.isdisjoint(_SCALAR_WORDS):
            return False
        is_marked = any({*pair} == {"__global__", "__aicore__"} for pair in pairwise(texts))
        return not is_marked and ("threadIdx" in words or "__gm__" not in words)


class TokenSpan(NamedTuple):
    """Tokens that are put aside, to be parsed once their names have a meaning."""

    stream: Stream
    start: int
    end: int

    @property
    def tokens(self) -> list[Token]:
        return self.stream.tokens[self.start : self.end]

    @property
    def location(self) -> Location:
        return self.stream.tokens[self.start].location


class Cursor:
    def __init__(self, stream: Stream, index: int = 0) -> None:
        self.stream = stream
        self.seek(index)

    def seek(self, index: int) -> None:
        self.index = index
        self.token = token = self.stream.tokens[index]
        self.text = token.text

    def peek(self, ahead: int = 1) -> Token:
        return self.stream.tokens[self.index + ahead]

    def take(self) -> Token:
        token = self.token
        if token.kind == "end":
            raise invalid("the text ends too early", token.location)
        self.seek(self.index + 1)
        return token

    def accept(self, text: str) -> bool:
        if self.text != text:
            return False
        self.seek(self.index + 1)
        return True

    def expect(self, text: str) -> Token:
        if self.text != text:
            raise self.expected(f"`{text}`")
        return self.take()

    def identifier(self) -> Token:
        if self.token.kind != "name":
            raise self.expected("a name")
        return self.take()

    def expected(self, what: str) -> SourceError:
        found = f"`{self.text[:40]}`" if self.text else "the end of the text"
        at = self.token.location
        if what == "`;`" and self.index:  # it is missing from the line before
            before = self.stream.tokens[self.index - 1]
            if before.location.line != at.line:
                at = before.location
        return invalid(f"expected {what}, found {found}", at)

    def operator(self) -> str:
        """The token here, with `>>` and `>>=` put back together."""
        if self.text == ">" and self.peek().text in (">", ">=") and not self.peek().spaced:
            return ">" + self.peek().text
        return self.text

    def take_operator(self) -> None:
        self.seek(self.index + (1 if self.operator() == self.text else 2))

    def since(self, start: int) -> TokenSpan:
        return TokenSpan(self.stream, start, self.index)

    def skip(self) -> None:
        """Pass one token, or a whole bracketed group."""
        if self.index in self.stream.closer:
            self.seek(self.stream.closer[self.index] + 1)
        elif self.text in (")", "]", "}"):
            raise self.expected("`;`")
        else:
            self.take()

    def group(self, opener: str) -> TokenSpan:
        """Pass a bracketed group, and give what is inside it."""
        if self.text != opener:
            raise self.expected(f"`{opener}`")
        start = self.index
        self.skip()
        return TokenSpan(self.stream, start + 1, self.index - 1)

    def skip_angles(self, counts_spaced: bool = True) -> TokenSpan | None:
        """Pass `<...>` and give what is inside it, unless the `<` turns out to be a comparison.

        Names have no meaning yet, so an inner `<` is told by what is around it. Unless
        `counts_spaced`, one with a space on both sides is a comparison.
        """
        start, depth, tokens = self.index, 0, self.stream.tokens
        has_defaults = tokens[start - 1].text == "template"
        while self.text not in (";", ")", "]", "}", ""):
            before = tokens[self.index - 1]
            if self.text == "<":
                is_spaced = self.token.spaced and self.peek().spaced
                depth += not depth or (before.kind == "name" and (counts_spaced or not is_spaced))
            elif self.text == ">":
                depth -= 1
            elif (self.text == "=" and (depth > 1 or not has_defaults)) or (
                self.text == "{" and before.text == ")"
            ):
                break
            self.skip()
            limits.NESTING.check(depth, self.token.location)
            if depth == 0:
                return TokenSpan(self.stream, start + 1, self.index - 1)
        self.seek(start)
        return None

    def angles(self) -> TokenSpan:
        if (inside := self.skip_angles() or self.skip_angles(counts_spaced=False)) is None:
            raise invalid("this `<` is never closed", self.token.location)
        return inside

    def skip_until(self, *stops: str, end: int | None = None) -> TokenSpan:
        """Pass tokens up to one of `stops` that is outside all brackets, or up to `end`."""
        start = self.index
        self.seek(self.stream.skips.get((start, stops, end), start))
        while self.text not in stops and (end is None or self.index < end):
            here = self.index
            opens = self.text == "<" and self.stream.tokens[here - 1].kind == "name"
            is_spaced = opens and self.token.spaced and self.peek().spaced
            is_passed = opens and self.skip_angles(counts_spaced=is_spaced)
            if not (is_passed and (end is None or self.index <= end)):
                self.seek(here)
                self.skip()
        self.stream.skips[start, stops, end] = self.index
        return self.since(start)


def split(span: TokenSpan) -> list[TokenSpan]:
    """The parts between a span's commas."""
    cursor = Cursor(span.stream, span.start)
    parts = []
    while cursor.index < span.end:
        parts.append(cursor.skip_until(",", end=span.end))
        if cursor.index < span.end:
            cursor.take()
    return parts


def split_default(span: TokenSpan) -> tuple[TokenSpan, TokenSpan | None]:
    """A parameter's declaration, and the default after its `=` if it has one."""
    head = Cursor(span.stream, span.start).skip_until("=", end=span.end)
    return head, span._replace(start=head.end + 1) if head.end < span.end else None
