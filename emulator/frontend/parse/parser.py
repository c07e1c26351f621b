"""A checker that also reads tokens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan
from ascend_lang.emulator.frontend.typecheck.checker import Checker, FunctionFrame
from ascend_lang.emulator.frontend.types.symbols import Scope, Symbol

Result = TypeVar("Result")


class Parser(Cursor, Checker):
    """Reads one span. It adds to the same function as `outer`, and by default has its scope."""

    def __init__(self, outer: Checker, span: TokenSpan, scope: Scope | None = None) -> None:
        frame, built_in = outer.frame, span.stream.built_in
        if built_in != (frame.call_site is not None):  # it enters or leaves the built-in headers
            frame = FunctionFrame(frame.result, call_site=outer.location if built_in else None)
        scope = scope or outer.scope
        Checker.__init__(self, span.stream, span.start, scope, outer.unit, outer.out, frame)
        self.seek(span.start)
        self.end = span.end
        self.nesting = 0
        self.in_angles = False  # so `>` closes a template argument list
        # Each parsed name's meaning and end, by its start. Looking ahead then parses it only once.
        self.names: dict[int, tuple[Symbol, int]] = {}

    def inside(self, opener: str) -> "Parser":
        """Pass a bracketed group, and give a parser for what is inside it."""
        return Parser(self, self.group(opener))

    def listed(self, rule: Callable[["Parser"], Result], closer: str) -> list[Result]:
        """Parse items with commas between them, and the `closer` after them."""
        items: list[Result] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                raise self.expected(f"`,` or `{closer}`")
            items.append(rule(self))
        return items

    def contains(self, text: str) -> bool:
        return any(token.text == text for token in self.stream.tokens[self.index : self.end])

    def finish(self) -> None:
        """Check that the whole span has been read."""
        if self.index != self.end:
            raise self.expected(f"`{self.stream.tokens[self.end].text or ';'}`")

    def descend(self) -> None:
        """Count one more level of nesting. The caller takes it off again."""
        self.nesting += 1
        limits.NESTING.check(self.nesting, self.location)

    @contextmanager
    def labelling(self, name: str | None) -> Iterator[None]:
        """Name the buffers that are made meanwhile after a variable of the program."""
        outer = self.out.label
        if name and not self.stream.built_in:
            self.out.label = name
        yield
        self.out.label = outer


def parse_all(
    c: Checker, span: TokenSpan, rule: Callable[[Parser], Result], scope: Scope | None = None
) -> Result:
    """Parse a span with one rule of the grammar, which must read all of it."""
    p = Parser(c, span, scope)
    result = rule(p)
    p.finish()
    return result
