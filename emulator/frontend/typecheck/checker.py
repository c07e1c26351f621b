"""The state that checking carries along."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck.builder import TreeBuilder
from ascend_lang.emulator.frontend.types import lookup
from ascend_lang.emulator.frontend.types.definitions import Definition
from ascend_lang.emulator.frontend.types.symbols import (
    Argument,
    BoundSignature,
    Class,
    FunctionDeclaration,
    Invocation,
    Lazy,
    Scope,
    Symbol,
)
from ascend_lang.emulator.frontend.types.values import Arguments, CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, VendorLibrary
from ascend_lang.emulator.ir.ctype import Type
from ascend_lang.emulator.source import Location, invalid
from ascend_lang.hardware.target import Target


class DeferredParser(Protocol):
    """Parses tokens that the outline has put aside, when the type checker first needs them."""

    def declaration(self, c: Checker, span: TokenSpan, named: bool) -> Declaration:
        """A parameter if it may be `named`, and otherwise just a type."""

    def template_argument(self, c: Checker, span: TokenSpan) -> Argument: ...

    def initializer(self, c: Checker, span: TokenSpan, scope: Scope) -> tuple[Arguments, bool]:
        """The arguments in `= a`, `(a, b)` or `{a, b}`, and whether they are direct."""

    def meaning(self, c: Checker, definition: Definition) -> Symbol: ...

    def call(self, c: Checker, call: Invocation) -> CValue:
        """Call the overload that fits. The first call of a function parses its body."""


@dataclass
class UnitState:
    """What is shared by everything parsed from one source."""

    library: VendorLibrary
    target: Target
    parser: DeferredParser
    root: Scope
    functions: list[FunctionDeclaration] = field(default_factory=list)  # outside classes
    classes: list[Class] = field(default_factory=list)  # outside classes and templates
    checked: set[FunctionDeclaration] = field(default_factory=set)  # whose bodies have been parsed
    dim3: Type = ctype.VOID  # from the built-in headers, whatever the program declares later
    signatures: dict[object, BoundSignature] = field(default_factory=dict)  # see `signature_of`
    # These count against `limits`.
    depth: int = 0
    tokens: int = 0
    steps: int = 0

    @contextmanager
    def instantiating(self, tokens: int, location: Location) -> Iterator[None]:
        """Charge a nested piece of work, of so many tokens, to the limits."""
        self.tokens += tokens + 30  # even an empty instance takes time
        limits.INSTANTIATED_TOKENS.check(self.tokens, location)
        limits.INSTANTIATION_DEPTH.check(self.depth + 1, location)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1


@dataclass
class JumpTarget:
    """A loop or `switch` that `break` and `continue` can leave."""

    cleanups: int  # the length of the frame's `cleanups` when it began
    continued: tree.Variable | None = None  # a `switch` sets this to pass `continue` on


@dataclass
class FunctionFrame:
    """The C++ function being parsed, which may be inlined into another."""

    result: Qualified
    signature: BoundSignature | None = None
    inlined: bool = False
    returned: CValue | None = None  # an inlined function's value
    call_site: Location | None = None  # of a built-in function: all its errors point there
    jumps: list[JumpTarget] = field(default_factory=list)
    cleanups: list[CValue] = field(default_factory=list)  # live objects that have destructors


@dataclass(eq=False)
class Checker:
    """A point in the text: the names that are visible there, and where its statements go."""

    stream: Stream
    index: int
    scope: Scope
    unit: UnitState
    out: TreeBuilder
    frame: FunctionFrame

    @property
    def location(self) -> Location:
        return self.frame.call_site or self.stream.tokens[self.index].location

    @property
    def position(self) -> int:
        """Where a declaration made here stands among the others."""
        return lookup.BUILT_IN if self.stream.built_in else self.index

    @property
    def last_visible(self) -> int:
        """The position up to which declarations can be seen from here."""
        return lookup.ANYWHERE if self.stream.follows_source else self.position

    def declare(self, name: Token, symbol: Symbol) -> None:
        lookup.declare(self.scope, name, symbol, self.position)

    def find(self, name: str) -> Symbol | None:
        return lookup.find(self.scope, name, self.last_visible)

    def force(self, symbol: Symbol) -> Symbol:
        """What a symbol means, with a `Lazy` one parsed now if this is its first use."""
        if not isinstance(symbol, Lazy):
            return symbol
        if symbol.result is None:
            if symbol.in_progress:
                raise invalid(f"`{symbol.name.text}` is defined in terms of itself", self.location)
            symbol.in_progress = True
            try:
                with self.unit.instantiating(0, self.location):
                    inner = self.detached(symbol.scope)
                    symbol.result = self.unit.parser.meaning(inner, symbol.definition)
            finally:
                symbol.in_progress = False
        return symbol.result

    def call(self, call: Invocation) -> CValue:
        return self.unit.parser.call(self, call)

    def detached(self, scope: Scope) -> Checker:
        """A checker for declarations in `scope`, which adds nothing to the current function."""
        out = TreeBuilder(self.out.kernel, CodeContext.SCALAR)
        frame = FunctionFrame(self.frame.result, call_site=self.frame.call_site)
        return Checker(self.stream, self.index, scope, self.unit, out, frame)
