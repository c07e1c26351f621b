"""Collects the statements of the kernel that is being parsed."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from tvm import ir, tirx
from tvm_ffi import StructuralKey

from ascend_lang.errors import KernelError, MissingName, PythonLine, spelling_hint
from ascend_lang.language.base.object_watch import ObjectWatch
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.inspections import Inspection
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT, loop
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, statements

MAX_STATEMENTS = 20_000  # after unrolling Python's own loops and expanding macros
MAX_NESTING = 48  # loops, branches and regions inside each other
MAX_VALUES = 20_000  # operands and results in one statement

_NOT_THE_CALLER = ("ascend_lang", "contextlib")  # packages whose lines are never to blame
_OBJECT_REMEDY = (
    "keep run-time state in T.alloc_var or T.alloc_local, or unroll a loop with "
    "T.unroll(n, explicit=True)"
)


@dataclass(eq=False)
class Gap:
    """The insertion point between two statements. It stays open until parsing ends.

    In `a = x[0]; x[0] = 1; y[0] = a`, only the third statement shows that `a` needs a variable.
    Its binding is then added to the gap before the second.
    """

    statements: list[tirx.Stmt] = field(default_factory=list)
    variables: dict[StructuralKey, ir.Var] = field(default_factory=dict)  # by their values

    def append(self, stmt: tirx.Stmt) -> None:
        self.statements.append(stmt)

    def bind(self, name: str, value: ir.Expr, span: Any) -> ir.Var:
        """A new variable, which holds what `value` is worth here."""
        var = ir.Var(name, value.ty, span)
        self.append(tirx.Bind(var, value, span))
        self.variables.setdefault(StructuralKey(value), var)
        if builder := _active.get():
            builder.definitions[var] = value, self
            builder.facts.define(var, value)
        return var

    def bind_once(self, name: str, value: ir.Expr) -> ir.Var:
        """Like `bind`, but reuses a variable that has the same value in this gap."""
        known = self.variables.get(StructuralKey(value))
        return self.bind(name, value, value.span) if known is None else known


@dataclass(eq=False)
class Block:
    """The body of a kernel, region, loop or branch.

    It becomes TIR only when parsing ends, because its gaps may still be filled.
    """

    kind: Literal["function", "kernel", "region", "loop", "parallel", "branch"]
    region: str | None = None  # SIMD or SIMT, on a block of kind "region"
    threads: tuple[int, ...] = ()  # along each dimension, on a SIMT region
    counter: ir.Var | None = None  # on a loop, and on the kernel, which loops over its blocks
    parts: list[Gap | Callable[[], tirx.Stmt]] = field(default_factory=list)
    gap: Gap = field(default_factory=Gap)  # the one after its last statement so far
    prologue: list[tirx.Stmt] = field(default_factory=list)  # to come first inside it
    epilogue: list[tirx.Stmt] = field(default_factory=list)  # and to follow it

    def append(self, build: Callable[[], tirx.Stmt]) -> None:
        self.parts += [self.gap, build]
        self.gap = Gap()

    def append_branch(self, condition: ir.Expr, then: "Block", other: "Block", span: Any) -> None:
        def build() -> tirx.Stmt:
            otherwise = other.build()
            else_case = otherwise if statements(otherwise) else None
            return tirx.IfThenElse(condition, then.build(), else_case, span)

        self.append(build)

    def build(self) -> tirx.Stmt:
        parts = [*self.parts, self.gap]
        built = (part.statements if isinstance(part, Gap) else [part()] for part in parts)
        return sequence(itertools.chain(self.prologue, *built))


@dataclass(eq=False)
class Guard:
    """A short-circuit condition: the operand being parsed runs only if `condition` is `truth`."""

    condition: Any
    truth: bool
    is_open: bool = True  # the operand is still being parsed
    is_applied: bool = False  # some value was bound so that it is right only under this guard


class Choice(NamedTuple):
    """The buffer at `position` among `options`. That value is in scope to the end of `block`."""

    position: ir.Expr
    options: tuple[ir.Var, ...]
    block: Block


class Builder:
    """The state of one parse, which a kernel shares with the macros that it calls."""

    def __init__(self) -> None:
        self.blocks = [Block("function")]
        self.span: Any = None  # of the statement being parsed, with the macro calls that led to it
        self.objects = ObjectWatch()
        self.facts = Facts()  # of the loops around the statement being parsed
        self.definitions: dict[ir.Var, tuple[ir.Expr, Gap]] = {}  # of the variables in gaps
        self.placeholders: dict[ir.Var, Choice] = {}  # each buffer that stands for others
        self.is_threaded = False  # `T.Kernel` has `threads`, so its whole body is a region
        self.address_parameters: list[ir.Var] = []  # those that are declared as `T.ptr`
        self.constants: dict[tuple[Any, ...], tuple[ir.Var, tirx.Stmt]] = {}  # each with its load
        self.inspections: list[Inspection] = []
        self.guards: tuple[Guard, ...] = ()
        self._statements = self._values = 0

    @property
    def gap(self) -> Gap:
        return self.blocks[-1].gap

    @property
    def region_block(self) -> Block | None:
        return next((block for block in self.blocks if block.kind == "region"), None)

    @property
    def region(self) -> str | None:
        """`SIMD`, `SIMT`, or None outside any vector region."""
        block = self.region_block
        return block.region if block else None

    @property
    def gap_outside_region(self) -> Gap:
        """The gap just before the open region, or else the current one."""
        block = self.region_block
        return self.blocks[self.blocks.index(block) - 1].gap if block else self.gap

    def inside(self, kind: str) -> bool:
        return any(block.kind == kind for block in self.blocks)

    def emit(self, stmt: tirx.Stmt) -> None:
        """Add a statement that may change memory. This starts a new gap."""
        self.require_kernel()
        self.blocks[-1].append(lambda: stmt)

    def bind(self, value: ir.Expr, name: str = "value") -> ir.Var:
        """Evaluate `value` here, once. For calls that have an effect and a result."""
        var = ir.Var(name, value.ty, self.span)
        self.emit(tirx.Bind(var, value, self.span))
        return var

    def require_kernel(self) -> None:
        if not self.inside("kernel"):
            message = "this statement must be inside `with T.Kernel(...):`"
            raise mistake("misplaced", message, help="only plain Python may stand outside it")

    def inside_region(self, what: str, region: str, hint: str) -> KernelError:
        """The error for something that a vector region cannot hold."""
        if self.is_threaded:
            region = "a T.Kernel with `threads`, which is one vector region"
            hint = "drop `threads`, and put the threads' work into `with T.SimtVF(threads):`"
        return mistake("misplaced", f"{what} cannot be inside {region}", help=hint)

    def count_statement(self) -> None:
        self._statements, self._values = self._statements + 1, 0
        if self._statements > MAX_STATEMENTS:
            message = f"the kernel expands to more than {MAX_STATEMENTS} statements"
            raise mistake("too-large", message, help="use `range` or T.serial for long loops")

    def count_value(self) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            message = f"this statement has more than {MAX_VALUES} operands and operations"
            raise mistake("too-large", message, help="use a run-time loop")

    @contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        outer, self.guards = self.guards, (*self.guards, guard)
        try:
            yield
        finally:
            self.guards, guard.is_open = outer, False

    @contextmanager
    def run_time_body(self) -> Iterator[None]:
        """Parse code that may run any number of times. It must not change older Python objects."""
        with self.objects.body():
            yield
            self.check_objects(force=True)

    def check_objects(self, force: bool = False) -> None:
        if use := self.objects.changed(force):
            message = (
                f"a run-time loop or branch cannot change a Python object from outside it, "
                f"and this changes `{use.name}` or something that it refers to"
            )
            raise mistake("rebinding", message, help=_OBJECT_REMEDY)

    def check_large_objects(self) -> None:
        if use := self.objects.large.changed():
            message = (
                f"`{use.name}` is or refers to a large Python object, which cannot change once "
                f"a run-time loop or branch has used it"
            )
            raise error_at(use.span, "rebinding", message, help=_OBJECT_REMEDY)

    @contextmanager
    def entered(self, block: Block) -> Iterator[Block]:
        """Collect statements in `block`. The caller adds it to its parent."""
        if len(self.blocks) > MAX_NESTING:
            raise mistake("too-large", f"blocks are nested more than {MAX_NESTING} deep")
        self.blocks.append(block)
        try:
            yield block
        finally:
            self.blocks.pop()

    @contextmanager
    def nested(self, block: Block, wrap: Callable[[tirx.Stmt], tirx.Stmt]) -> Iterator[None]:
        """Collect statements in `block`, and emit `wrap` of them."""
        if block.kind != "kernel":
            self.require_kernel()
        with self.entered(block):
            yield
        self.blocks[-1].append(lambda: sequence([wrap(block.build()), *block.epilogue]))

    @contextmanager
    def looping(self, block: Block, counter: ir.Var, count: ir.Expr, **how: Any) -> Iterator[None]:
        """Collect the body of a loop in `block`, with the fact that `0 <= counter < count`."""
        block.counter = counter
        with self.nested(block, partial(loop, counter, count, span=self.span, **how)):
            outer, self.facts = self.facts, self.facts.with_range(counter, count)
            try:
                yield
            finally:
                self.facts = outer


_active: ContextVar[Builder | None] = ContextVar("builder", default=None)


@contextmanager
def building() -> Iterator[Builder]:
    token = _active.set(builder := Builder())
    try:
        yield builder
    finally:
        _active.reset(token)


def active_builder() -> Builder | None:
    return _active.get()


def current() -> Builder:
    builder = _active.get()
    if builder is None:
        raise mistake("misplaced", "this can only be used in the body of a `@T.prim_func`")
    return builder


def current_span() -> Any:
    builder = _active.get()
    return builder.span if builder else None


def known_facts() -> Facts:
    builder = _active.get()
    return builder.facts if builder else Facts()


def require_region(kind: str, what: str) -> None:
    if current().region != kind:
        opener = {SIMD: "T.SimdVF()", SIMT: "T.SimtVF(threads)"}[kind]
        hint = "or give T.Kernel `threads`, as on a GPU" if kind == SIMT else None
        raise mistake("misplaced", f"{what} must be inside `with {opener}:`", help=hint)


def mistake(code: str, message: str, *, help: str | None = None) -> KernelError:
    """A `KernelError` on the line being parsed or, outside a kernel, on the caller's line."""
    if (span := current_span()) is not None:
        return error_at(span, code, message, help=help)
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_CALLER:
        frame = frame.f_back
    caller = [PythonLine.at(frame.f_code.co_filename, frame.f_lineno)] if frame else []
    return KernelError(code, message, locations=caller, help=help)


def missing_name(prefix: str, name: str, names: Sequence[str]) -> MissingName:
    """The error for a name that the module called `prefix` does not have."""
    error = mistake("unsupported", f"the language has no `{prefix}.{name}`")
    hint = spelling_hint(name, names, f"{prefix}.")
    return MissingName(error.code, error.message, locations=error.locations, help=hint)
