"""The state that parsing carries along.

Parsing and checking are one pass, since C++ cannot be parsed without knowing what its names mean.
`outline` first sorts the text into declarations. Each body is then parsed when it is needed, once
for each set of template arguments, straight into the typed tree.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.cursor import Cursor, Span
from ascend_lang.emulator.frontend.symbols import (
    Argument,
    Class,
    FunctionDeclaration,
    Qualified,
    Scope,
    Signature,
    Symbol,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, VendorLibrary
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Target

TEMPORARY = "(temporary)"  # a value that is used once
COPY = "(copy)"  # one that a reference may be bound to


@dataclass
class Translation:
    """What is shared by everything parsed from one source."""

    library: VendorLibrary
    target: Target
    root: Scope
    functions: list[FunctionDeclaration] = field(default_factory=list)  # outside classes
    classes: list[Class] = field(default_factory=list)  # outside classes and templates
    checked: set[FunctionDeclaration] = field(default_factory=set)
    built_in: dict[str, Symbol] = field(default_factory=dict)
    signatures: dict[tuple[FunctionDeclaration, tuple[Argument, ...]], Signature] = field(
        default_factory=dict
    )
    depth: int = 0
    tokens: int = 0
    steps: int = 0

    @contextmanager
    def instantiating(self, tokens: int, location: Location) -> Iterator[None]:
        self.tokens += tokens + 30  # even an empty instance takes time
        if self.tokens > limits.INSTANTIATED_TOKENS:
            raise limits.exceeded(
                "the number of tokens in all instances", limits.INSTANTIATED_TOKENS, location
            )
        if self.depth >= limits.INSTANTIATION_DEPTH:
            raise limits.exceeded(
                "the depth of templates and calls", limits.INSTANTIATION_DEPTH, location
            )
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1


class Kernel:
    """The functions and static UB arrays that one entry point reaches."""

    def __init__(self) -> None:
        self.vector_only = True
        self.functions: dict[tuple[Signature, CodeContext], tree.Function] = {}
        self.unfinished: list[tree.Function] = []
        self.recursive: dict[tree.Function, Location] = {}
        self.static_arrays: dict[object, int] = {}
        # Later arrays move it up, in place, so it is hidden from constant folding.
        self._static_end = tree.Constant(ctype.U64, Location("<built-in>", 1, 1), 0)

    def static_address(self, key: object, size: int, alignment: int) -> int:
        if key not in self.static_arrays:
            address = ctype.round_up(int(self._static_end.value), max(alignment, BLOCK_BYTES))
            self.static_arrays[key] = address
            self._static_end.value = ctype.round_up(address + size, BLOCK_BYTES)
        return self.static_arrays[key]

    def dynamic_start(self, location: Location) -> tree.Expr:
        return tree.Convert(ctype.U32, location, self._static_end)


@dataclass
class Builder:
    """The tree function that statements are added to."""

    kernel: Kernel
    context: CodeContext
    block: tree.Block = field(default_factory=list)
    written: list[tree.Variable] = field(default_factory=list)  # a log of assignments
    counted_loops: list[tuple[tree.Loop, set[tree.Variable]]] = field(default_factory=list)
    inlining: list[Signature] = field(default_factory=list)
    counters: list[tree.Variable | None] = field(default_factory=list)  # of the open loops
    label: str = "UB buffer"  # the name for a buffer that is made now
    state: tree.Variable | None = None
    is_for_checks: bool = False  # inside `ASCEND_LANG_FOR_CHECKS`, which a device leaves out

    def core_state(self, pointer: ctype.Type, location: Location) -> tree.Variable:
        """The pointer to what the vendor's library keeps per core: a hidden last parameter."""
        self.state = self.state or tree.Variable(pointer, location, "(core state)")
        return self.state

    def emit(self, statement: tree.Stmt) -> None:
        self.block.append(statement)

    def void_call(self, statement: tree.Stmt) -> Value:
        """Add the statement that a call stands for, and give the call's void value."""
        self.emit(statement)
        return Value(tree.Undefined(ctype.VOID, statement.location), statement.location)

    @contextmanager
    def aside(self) -> Iterator[tree.Block]:
        """Collect statements in a block of their own."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    def temporary(self, value: tree.Expr, name: str = TEMPORARY) -> tree.Variable:
        variable = tree.Variable(value.type, value.location, name)
        self.emit(tree.Declare(value.location, variable, value))
        return variable

    def reclaim(self, value: tree.Expr) -> tree.Expr:
        """Undo `temporary`, if that was the last step, for a value that is used just once."""
        last = self.block[-1] if self.block else None
        is_fresh = isinstance(last, tree.Declare) and last.variable is value
        if isinstance(last, tree.Declare) and is_fresh and last.variable.name == TEMPORARY:
            self.block.pop()
            return last.value
        return value


@dataclass
class Jump:
    """A loop or `switch` that `break` and `continue` can leave."""

    cleanups: int  # how many were pending when it began
    continued: tree.Variable | None = None  # a `switch` sets this to pass `continue` on


@dataclass
class Frame:
    """The C++ function being parsed, which may be inlined into another."""

    result: Qualified
    signature: Signature | None = None
    inlined: bool = False
    returned: Value | None = None  # an inlined function's value
    site: Location | None = None  # stands for every location in a built-in function
    jumps: list[Jump] = field(default_factory=list)
    cleanups: list[Value] = field(default_factory=list)  # live objects that have destructors


class Parser(Cursor):
    def __init__(
        self, span: Span, scope: Scope, translation: Translation, out: Builder, frame: Frame
    ) -> None:
        super().__init__(span.stream, span.start)
        self.end = span.end
        self.scope = scope
        self.translation = translation
        self.out = out
        self.frame = frame
        self.nesting = 0
        self.in_angles = False  # so `>` closes a template argument list
        self.names: dict[int, tuple[Symbol, int]] = {}  # by start: looking ahead costs nothing

    @property
    def location(self) -> Location:
        return self.frame.site or self.token.location

    def at(self, span: Span, scope: Scope | None = None) -> Parser:
        """A parser for other tokens, whose statements go to the same place."""
        frame = self.frame
        if span.stream.built_in != (frame.site is not None):
            frame = Frame(frame.result, site=self.location if span.stream.built_in else None)
        return Parser(span, scope or self.scope, self.translation, self.out, frame)

    def apart(self, scope: Scope) -> Parser:
        """A parser for declarations in `scope`, which adds nothing to the current function."""
        out = Builder(self.out.kernel, CodeContext.SCALAR)
        span = Span(self.stream, self.index, self.index)
        return Parser(
            span, scope, self.translation, out, Frame(self.frame.result, site=self.frame.site)
        )

    @contextmanager
    def labelling(self, name: str | None) -> Iterator[None]:
        """Name the UB buffers that are made meanwhile after a variable of the program."""
        outer = self.out.label
        if name and not self.stream.built_in:
            self.out.label = name
        yield
        self.out.label = outer

    def finish(self) -> None:
        if self.index != self.end:
            raise self.expected(f"`{self.stream.tokens[self.end].text or ';'}`")

    def descend(self) -> None:
        self.nesting += 1
        if self.nesting > limits.NESTING:
            raise limits.exceeded("nesting", limits.NESTING, self.location)
