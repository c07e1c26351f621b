"""TVM's parser with the state that our rules need, and with errors turned into `KernelError`."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from tvm import ir
from tvm.script.parser.core import dispatch
from tvm.script.parser.core.parser import Parser

from ascend_lang.errors import CompilerBug, KernelError
from ascend_lang.language.base.builder import Builder, mistake
from ascend_lang.language.parser.expressions import NameResolver, Role, compile_expression
from ascend_lang.language.parser.names import Names
from ascend_lang.language.parser.returns import EarlyReturns
from ascend_lang.language.parser.source import source_of

TOKEN = "ascend"
_KEYWORDS = {"FunctionDef": "def", "ClassDef": "class", "Delete": "del", "TryStar": "try"}
# How Python, numpy and torch refuse an object of a class that they do not know.
_ABOUT_OUR_OBJECTS = re.compile(r"(Type|Attribute)Error: .*('|not )(Value|MutableValue|Tile)\b")
_USE_T = (
    "run-time values and tiles work only with the functions of `T`, "
    "such as T.exp, T.max, T.reduce_sum and T.gemm"
)


@dataclass(frozen=True)
class PendingJump:
    """A `return`, `break` or `continue` after which the statements of a body are skipped."""

    kind: Literal["return", "break", "continue"]
    value: Any = None


class KernelParser(Parser):
    """Parses the body of a kernel, or of one call of a macro."""

    def __init__(self, function: Callable[..., Any], builder: Builder) -> None:
        self.source = source_of(function)
        super().__init__(self.source, {})
        self.builder = builder
        self.names = Names(function, builder)
        self._scope = NameResolver(self.names.load)
        self.jump: PendingJump | None = None
        self.returns = EarlyReturns(builder)
        self._after_returns: ExitStack | None = None  # open from the first run-time `return` on
        # In the eager style, what `name: annotation` does.
        self.declare_parameter: Callable[[str, Any], None] | None = None
        # The constructs around the statement. Those other than "unrolled" act at run time.
        self.enclosing: list[Literal["unrolled", "loop", "branch"]] = []
        call_site = builder.span
        self._callers = list(getattr(call_site, "spans", [call_site] if call_site else []))

    def parse_body(self, part: list[ast.stmt] | None = None) -> Any:
        """Run the function's statements, or a `part` of them, and give what it returns."""
        with self.with_dispatch_token(TOKEN):
            self.visit_body(self.source.definition.body if part is None else part)
        if self._after_returns:
            self._after_returns.close()
        return self.returns.result(self.jump.value if self.jump else None)

    @property
    def is_in_run_time_body(self) -> bool:
        return any(construct != "unrolled" for construct in self.enclosing)

    @property
    def is_conditional(self) -> bool:
        """Whether a run-time condition decides if the statement being parsed is reached."""
        return "branch" in self.enclosing or bool(self.returns.sites)

    def visit_body(self, body: Sequence[ast.stmt]) -> None:
        self.builder.check_objects()  # a change is then blamed on the head of this body
        for statement in body:
            if self.jump is None:
                self.visit(statement)
            may_have_left = self.returns.sites and self.returns.in_kernel
            if may_have_left and not (self._after_returns or self.is_in_run_time_body):
                self._after_returns = ExitStack()  # the rest of a macro is like an arm of a branch
                self._after_returns.enter_context(self.builder.run_time_body())

    def visit(self, node: ast.AST) -> None:
        with self.located(node):
            self.builder.count_statement()
            kind = type(node).__name__
            rule = dispatch.get(TOKEN, kind)
            if rule is None:
                message = f"a kernel cannot contain `{_KEYWORDS.get(kind, kind.lower())}`"
                as_macro = ", and decorate it with @T.macro" * (kind == "FunctionDef")
                raise mistake("unsupported", message, help=f"move it out of the kernel{as_macro}")
            rule(self, node)
            self.builder.check_objects()

    def eval_expr(self, node: ast.expr, role: Role = "value") -> Any:
        if (node, role) not in (compiled := self.source.compiled):
            compiled[node, role] = compile_expression(node, role, self.source.source_name)
        return eval(compiled[node, role], self._scope)

    @contextmanager
    def located(self, node: ast.AST) -> Iterator[None]:
        """Attribute statements and errors to `node`'s line."""
        outer, span = self.builder.span, self.source.to_span(node)
        self.builder.span = ir.SequentialSpan([*self._callers, span]) if self._callers else span
        try:
            yield
        except (KernelError, CompilerBug):
            raise
        except RecursionError:
            raise mistake("too-large", "macros or expressions are nested too deeply") from None
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            hint = _USE_T if _ABOUT_OUR_OBJECTS.match(message) else None
            raise mistake("python-error", message, help=hint) from error
        finally:
            self.builder.span = outer

    @contextmanager
    def within(self, construct: Literal["unrolled", "loop", "branch"]) -> Iterator[None]:
        self.enclosing.append(construct)
        yield
        self.enclosing.pop()
