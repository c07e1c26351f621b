"""The state that checking carries along: the source's, the kernel's and the function's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

from ascend_lang.emulator.device_rules import Report
from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types import lookup, symbols, values
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Scope, Symbol
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.ops.overloads import CallRegistry
from ascend_lang.emulator.source import BUILT_IN, Location, SourceError, invalid
from ascend_lang.hardware.target import MemorySpec, Target

TEMPORARY = "(temporary)"  # a value that is used once
COPY = "(copy)"  # a value that a reference may be bound to


class StaticArrays:
    """Lays a kernel's static arrays out in one memory, in the order of their first use."""

    def __init__(self) -> None:
        self._addresses: dict[object, int] = {}
        self._end = tree.Constant(ctype.U64, BUILT_IN, 0)

    def address(self, key: object, size: int, alignment: int, memory: MemorySpec) -> int:
        if key not in self._addresses:
            address = ctype.round_up(int(self._end.value), max(alignment, memory.alignment))
            self._addresses[key] = address
            self._end.value = ctype.round_up(address + size, memory.alignment)
        return self._addresses[key]

    @property
    def size(self) -> int:
        return int(self._end.value)

    def end(self, at: Location) -> tree.Expr:
        """Where the dynamic region starts. It is not folded, since later arrays still move it."""
        return tree.Convert(ctype.U32, at, self._end)


class KernelState:
    """The functions and static arrays that one entry point reaches."""

    def __init__(self) -> None:
        self.cores: tree.BlockShape | None = None  # if the kernel says which run it
        self.functions: dict[tuple[BoundSignature, CodeContext, object], tree.Function] = {}
        self.unfinished: list[tree.Function] = []  # whose bodies are being parsed
        self.recursive: dict[tree.Function, Location] = {}  # with a call made while unfinished
        self.static_arrays: defaultdict[Space, StaticArrays] = defaultdict(StaticArrays)


@dataclass
class TreeBuilder:
    """Collects the statements of one function."""

    kernel: KernelState
    context: CodeContext
    block: tree.Block = field(default_factory=list)
    written: list[tree.Variable] = field(default_factory=list)  # a log of assignments
    counted_loops: list[tuple[tree.Loop, set[tree.Variable]]] = field(default_factory=list)
    inlining: list[BoundSignature] = field(default_factory=list)  # the calls being inlined
    counters: list[tree.Variable | None] = field(default_factory=list)  # of the open loops
    reports: list[Report] = field(default_factory=list)  # for `tree.Function.reports`
    label: str = "UB buffer"  # the name for a buffer that is made now
    state: tree.Variable | None = None  # see `core_state`
    is_for_checks: bool = False  # inside `ASCEND_LANG_FOR_CHECKS`, which a device leaves out
    is_unevaluated: bool = False  # inside `decltype` or `sizeof`, where a call needs no body

    def core_state(self, pointer: Type, at: Location) -> tree.Variable:
        """The pointer to what the vendor's library keeps per core: a hidden last parameter."""
        self.state = self.state or tree.Variable(pointer, at, "(core state)")
        return self.state

    def emit(self, statement: tree.Stmt) -> None:
        if self.is_for_checks:
            statement.is_for_checks = True
        self.block.append(statement)

    def void_call(self, statement: tree.Stmt) -> CValue:
        """Add the statement that a call stands for, and give the call's void value."""
        self.emit(statement)
        return values.void(statement.location)

    @contextmanager
    def collecting(self) -> Iterator[tree.Block]:
        """Divert statements into a new block, which the caller then places or drops."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    @contextmanager
    def unevaluated(self, holds: bool = True) -> Iterator[None]:
        """Meanwhile only types matter, so what we lack must not pass for a substitution failure."""
        outer, self.is_unevaluated = self.is_unevaluated, holds
        try:
            yield
        except SourceError as error:
            error.is_final |= error.unsupported
            raise
        finally:
            self.is_unevaluated = outer

    def temporary(self, value: tree.Expr, name: str = TEMPORARY) -> tree.Variable:
        variable = tree.Variable(value.type, value.location, name)
        self.emit(tree.Declare(value.location, variable, value))
        return variable

    def inline_temporary(self, value: tree.Expr) -> tree.Expr:
        """Undo `temporary`, if that was the last step, for a value that is used just once."""
        match self.block[-1:]:
            case [tree.Declare(_, last, initial)] if last is value and last.name == TEMPORARY:
                self.block.pop()
                return initial
        return value


class DeferredParser(Protocol):
    """Parses tokens that the outline has put aside, when the type checker first needs them."""

    def declaration(self, c: Checker, span: TokenSpan, named: bool) -> Declaration:
        """A parameter if it may be `named`, and otherwise just a type."""

    def parameter_pack(self, c: Checker, span: TokenSpan) -> tuple[list[Declaration], bool]:
        """The parameters that `T... name` gives, and whether the last stands for any number."""

    def template_arguments(self, c: Checker, span: TokenSpan) -> tuple[symbols.Argument, ...]: ...

    def class_loader(self, c: Checker, at: Location) -> symbols.ClassLoader: ...

    def initializer(
        self, c: Checker, span: TokenSpan, scope: Scope
    ) -> tuple[values.Arguments, bool]:
        """The arguments in `= a`, `(a, b)` or `{a, b}`, and whether they are direct."""

    def meaning(self, c: Checker, definition: symbols.Definition) -> Symbol: ...

    def call(self, c: Checker, call: symbols.Invocation) -> CValue:
        """Call the overload that fits. The first call of a function parses its body."""


@dataclass
class UnitState:
    """What is shared by everything parsed from one source."""

    library: CallRegistry
    target: Target
    parser: DeferredParser
    root: Scope
    functions: list[symbols.FunctionDeclaration] = field(default_factory=list)  # outside classes
    classes: list[symbols.Class] = field(default_factory=list)  # outside classes and templates
    checked: set[symbols.FunctionDeclaration] = field(default_factory=set)  # bodies now parsed
    dim3: Type = ctype.VOID  # from the built-in headers, whatever the program declares later
    signatures: dict[object, BoundSignature] = field(default_factory=dict)  # see `signature_of`
    patterns: dict[object, tuple[symbols.Argument, ...]] = field(default_factory=dict)
    parameter_lists: dict[TokenSpan, symbols.ParameterList] = field(default_factory=dict)
    # These count against `limits`.
    depth: int = 0
    tokens: int = 0
    steps: int = 0

    def charge(self, tokens: int, at: Location) -> None:
        self.tokens += tokens
        limits.INSTANTIATED_TOKENS.check(self.tokens, at)

    def instantiating(self, tokens: int, at: Location) -> UnitState:
        """For a `with`: charge a nested piece of work, of so many tokens, to the limits."""
        self.charge(tokens + 10, at)  # even an empty instance takes time
        limits.INSTANTIATION_DEPTH.check(self.depth + 1, at)
        return self

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *error: object) -> None:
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
    origin: str | None = None  # the Python line of an inlined call, for lines that have none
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
        at = self.frame.call_site or self.stream.tokens[self.index].location
        origin = self.frame.origin
        return at._replace(origin=origin) if origin and not at.origin else at

    @property
    def position(self) -> int:
        """Where a declaration made here stands among the others."""
        return lookup.BUILT_IN if self.stream.precedes_source else self.index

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
        if isinstance(symbol, symbols.OverloadSet) and symbol.imported:
            return self._with_imported(symbol)
        if not isinstance(symbol, symbols.Lazy):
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

    def _with_imported(self, functions: symbols.OverloadSet) -> Symbol:
        result = replace(functions, imported=())
        for using in functions.imported:
            if using.in_progress:  # `using a::name` inside `a`
                continue
            other = self.force(using)
            if isinstance(other, symbols.OverloadSet):
                result = lookup.merged(result, other)
            elif not result.declared:
                return other  # one type or constant, which `using` named twice
        return result

    def call(self, call: symbols.Invocation) -> CValue:
        return self.unit.parser.call(self, call)

    def call_built_in(
        self, name: str, arguments: list[CValue], at: Location, *given: symbols.Argument
    ) -> CValue:
        """Call a function of the built-in headers. `given` are its template arguments."""
        functions = self.unit.root.symbols[name]
        assert isinstance(functions, symbols.OverloadSet)
        return self.call(symbols.Invocation(replace(functions, arguments=given), arguments, at))

    def detached(self, scope: Scope) -> Checker:
        """A checker for declarations in `scope`, which adds nothing to the current function."""
        out = TreeBuilder(self.out.kernel, CodeContext.SCALAR)
        frame = FunctionFrame(self.frame.result, call_site=self.frame.call_site)
        return Checker(self.stream, self.index, scope, self.unit, out, frame)
