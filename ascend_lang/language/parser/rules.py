"""The rule for each of Python's statements. What is known while parsing runs as Python."""

import ast
import itertools
import operator
from collections.abc import Callable, Sequence, Sized
from contextlib import ExitStack
from typing import Any, TypeGuard

from tvm import ir, tirx
from tvm.script.parser.core import dispatch

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language import loops
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block, mistake
from ascend_lang.language.base.value import DType, Value, cast, describe, is_run_time, operand
from ascend_lang.language.debug import device_assert
from ascend_lang.language.parameters import TensorType
from ascend_lang.language.parser.containers import (
    label_of,
    set_attribute,
    set_item,
    update_item,
    value_of,
)
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser, PendingJump
from ascend_lang.language.parser.names import NameScope, rename
from ascend_lang.language.parser.operators import ARITHMETIC, CHAIN_GROUP
from ascend_lang.language.parser.returns import EARLY
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements
from ascend_lang.tir_passes.ir.values import as_index, constant, known_int


def _rule(*kinds: type[ast.stmt]) -> Callable[[Callable[[KernelParser, Any], None]], None]:
    """Has TVM's parser call a function for these kinds of statement."""

    def register(function: Callable[[KernelParser, Any], None]) -> None:
        for kind in kinds:
            dispatch.register(TOKEN, kind.__name__)(function)

    return register


def assign(parser: KernelParser, target: ast.expr, value: Any, fresh: bool = False) -> None:
    """Assign to any target. A `fresh` name is bound anew even if it was a variable's."""
    if isinstance(target, ast.Name):
        (parser.names.bind if fresh else parser.names.assign)(target.id, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for part, item in _unpacked(target.elts, value):
            assign(parser, part, item, fresh)
    elif isinstance(target, ast.Subscript):
        container, key = parser.eval_expr(target.value), parser.eval_expr(target.slice)
        set_item(container, key, value, label_of(target))
    else:
        assert isinstance(target, ast.Attribute)
        set_attribute(parser.eval_expr(target.value), target.attr, value)


def _unpacked(targets: list[ast.expr], value: Any) -> list[tuple[ast.expr, Any]]:
    star = next((at for at, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
    source = [value] if isinstance(value, Value) and not hasattr(value, "__iter__") else value
    is_lazy = star is None and not isinstance(source, Sized)  # so it may be endless
    items = list(itertools.islice(source, len(targets) + 1 if is_lazy else None))
    if star is not None and len(items) >= len(targets) - 1:
        end = star + len(items) - len(targets) + 1
        items[star:end] = [items[star:end]]
        targets = [part.value if isinstance(part, ast.Starred) else part for part in targets]
    if len(items) != len(targets):
        raise mistake("bad-argument", f"{len(targets)} names are given {len(items)} values")
    return list(zip(targets, items, strict=True))


@_rule(ast.Assign)
def visit_assign(parser: KernelParser, node: ast.Assign) -> None:
    value = parser.eval_expr(node.value)
    for target in node.targets:
        assign(parser, target, value)


@_rule(ast.AnnAssign)
def visit_annotated_assign(parser: KernelParser, node: ast.AnnAssign) -> None:
    annotation = parser.eval_expr(node.annotation)
    if parser.declare_parameter and node.value is None and isinstance(node.target, ast.Name):
        parser.declare_parameter(node.target.id, annotation)
    elif isinstance(annotation, TensorType) and node.value is None:
        hint = "for the eager style, decorate the function with `@al.jit` alone"
        raise mistake("misplaced", "a T.prim_func declares tensors in its signature", help=hint)
    elif node.value is not None:
        value = parser.eval_expr(node.value)
        assign(parser, node.target, cast(value, annotation) if type(annotation) is DType else value)


@_rule(ast.AugAssign)
def visit_augmented_assign(parser: KernelParser, node: ast.AugAssign) -> None:
    update, target = getattr(operator, f"i{ARITHMETIC[type(node.op).__name__]}"), node.target
    if isinstance(target, ast.Subscript):
        container, key = parser.eval_expr(target.value), parser.eval_expr(target.slice)
        update_item(
            container, key, lambda old: update(old, parser.eval_expr(node.value)), label_of(target)
        )
    elif isinstance(target, ast.Name):
        assign(parser, target, update(parser.names.load(target.id), parser.eval_expr(node.value)))
    else:
        owner, name = parser.eval_expr(target.value), target.attr
        old = value_of(getattr(owner, name))
        set_attribute(owner, name, update(old, parser.eval_expr(node.value)))


@_rule(ast.Expr)
def visit_expression(parser: KernelParser, node: ast.Expr) -> None:
    value = parser.eval_expr(node.value)
    if isinstance(value, loops.LoopNest) or hasattr(type(value), "__enter__"):
        keyword = "for" if isinstance(value, loops.LoopNest) else "with"
        raise mistake("misplaced", f"this does nothing on its own: it belongs after `{keyword}`")


@_rule(ast.Assert)
def visit_assert(parser: KernelParser, node: ast.Assert) -> None:
    condition = parser.eval_expr(node.test, "condition")
    if is_run_time(condition) or parser.is_conditional:
        device_assert(condition, str(parser.eval_expr(node.msg, "message")) if node.msg else "")
    elif not condition:
        reason = f": {parser.eval_expr(node.msg, 'message')}" if node.msg else ""
        raise mistake("assertion", f"assertion failed{reason}")


@_rule(ast.Raise)
def visit_raise(parser: KernelParser, node: ast.Raise) -> None:
    if parser.is_conditional:
        hint = "use `assert` or T.device_assert"
        raise mistake("unsupported", "`raise` cannot wait for a run-time condition", help=hint)
    if node.exc is None:
        raise RuntimeError("no exception to raise again")
    raise parser.eval_expr(node.exc, "message")


@_rule(ast.Import, ast.ImportFrom)
def visit_import(parser: KernelParser, node: ast.Import | ast.ImportFrom) -> None:
    imported: dict[str, Any] = {}
    package = parser.names.function.__globals__.get("__package__")
    exec(ast.unparse(node), {"__package__": package}, imported)
    for name, value in imported.items():
        parser.names.bind(name, value, is_imported=True)


@_rule(ast.Pass)
def visit_pass(parser: KernelParser, node: ast.Pass) -> None:
    pass


@_rule(ast.With)
def visit_with(parser: KernelParser, node: ast.With) -> None:
    refusal, returns = None, len(parser.returns.sites)
    with ExitStack() as stack:
        for item in node.items:
            manager = parser.eval_expr(item.context_expr)
            if not hasattr(type(manager), "__enter__"):
                hint = "use T.Kernel(n), T.SimdVF() or T.SimtVF(threads)"
                raise mistake("bad-argument", f"{describe(manager)} opens no block", help=hint)
            value = stack.enter_context(manager)
            if item.optional_vars is not None:
                _name_indices(item.optional_vars, value)
                assign(parser, item.optional_vars, value, fresh=True)
        try:
            parser.visit_body(node.body)
        except KernelError as error:
            refusal = error
            raise
        block, end = parser.builder.blocks[-1], parser.builder.gap
    if refusal:  # a manager such as `suppress` would leave half a statement in the kernel
        raise refusal
    if block.gap is not end and len(parser.returns.sites) > returns:
        message = "a run-time `return` would skip the statements that end this `with`"
        raise mistake("unsupported", message, help="put the rest of its body under an `if`")


def _name_indices(target: ast.expr, value: Any) -> None:
    """Give the indices of a block the names that follow `as`."""
    if isinstance(target, ast.Name) and isinstance(value, Value) and isinstance(value.expr, ir.Var):
        rename(value.expr, target.id)
    elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, tuple):
        for part, item in zip(target.elts, value, strict=False):
            _name_indices(part, item)


@_rule(ast.For)
def visit_for(parser: KernelParser, node: ast.For) -> None:
    iterable = _iterable(parser, node.iter)
    if not isinstance(iterable, loops.LoopNest):
        for item in iterable:
            assign(parser, node.target, item, fresh=True)
            if not _run_iteration(parser, node.body):
                return
        parser.visit_body(node.orelse)
        return
    _refuse_else(node)
    targets = node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    is_sure_to_run = all((known_int(each.count) or 0) > 0 for each in iterable.ranges)
    with (
        iterable.entered(names) as indices,
        parser.names.run_time_loop(is_sure_to_run),
        parser.within("loop"),
    ):
        assign(parser, node.target, indices, fresh=True)
        _parse_run_time_body(parser, node.body)


def _parse_run_time_body(parser: KernelParser, body: Sequence[ast.stmt]) -> bool:
    """Returns whether every path through it ends in a `return`."""
    parser.visit_body(body)
    jump, parser.jump = parser.jump, None
    return jump is not None


def _iterable(parser: KernelParser, node: ast.expr) -> Any:
    """A `range` right after `in` is a run-time loop, and may have run-time bounds."""
    match node:
        case ast.Call(ast.Name(name), given, []) if parser.names.load(name) is range:
            bounds: list[Any] = []
            for argument in given:
                if isinstance(argument, ast.Starred):
                    bounds += parser.eval_expr(argument.value)
                else:
                    bounds.append(parser.eval_expr(argument))
            return loops.serial(*bounds)
    return parser.eval_expr(node)


def _run_iteration(parser: KernelParser, body: list[ast.stmt]) -> bool:
    """Parse one iteration of an unrolled loop. Returns whether the loop goes on."""
    with parser.within("unrolled"):
        parser.visit_body(body)
    jump = parser.jump
    if jump and jump.kind != "return":
        parser.jump = None
    return jump is None or jump.kind == "continue"


@_rule(ast.While)
def visit_while(parser: KernelParser, node: ast.While) -> None:
    builder = parser.builder
    is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
    while not is_endless:
        with builder.entered(Block("branch")) as trial:
            test = parser.eval_expr(node.test, "condition")
        if is_run_time(test):
            break  # the trial's statements are dropped, and parsed again inside the loop
        if trial.parts:
            builder.blocks[-1].append(trial.build)
        if not test:
            parser.visit_body(node.orelse)
        if not test or not _run_iteration(parser, node.body):
            return
    _refuse_else(node)
    builder.require_kernel()
    span, head, body = builder.span, Block("branch"), Block("loop")
    with parser.names.run_time_loop(is_endless), parser.within("loop"):
        with builder.entered(head):
            condition = _as_condition(parser.eval_expr(node.test, "condition"))
        with builder.entered(body):
            _parse_run_time_body(parser, node.body)
    if is_endless and parser.returns.sites and not collect(body.build(), tirx.Break):
        parser.jump = PendingJump("return", EARLY)

    def build() -> tirx.Stmt:
        preamble = head.build()
        if not statements(preamble):
            return tirx.While(condition, body.build(), span)
        leave = tirx.IfThenElse(tirx.Not(condition), tirx.Break(span), None, span)
        return tirx.While(constant(1, BOOL), sequence([preamble, leave, body.build()]), span)

    builder.blocks[-1].append(build)


def _refuse_else(node: ast.For | ast.While) -> None:
    if node.orelse:
        hint = "set a T.alloc_var before `break`, and test it after the loop"
        raise mistake("unsupported", "a run-time loop cannot have an `else`", help=hint)


@_rule(ast.Break, ast.Continue)
def visit_jump(parser: KernelParser, node: ast.Break | ast.Continue) -> None:
    is_break = isinstance(node, ast.Break)
    if next(kind for kind in reversed(parser.enclosing) if kind != "branch") == "loop":
        loops.emit_jump(tirx.Break if is_break else tirx.Continue)
    elif parser.enclosing[-1] == "branch":
        message = "a run-time condition cannot leave a loop that is unrolled while parsing"
        raise mistake("unsupported", message, help="loop over `range`")
    else:
        parser.jump = PendingJump("break" if is_break else "continue")


@_rule(ast.Return)
def visit_return(parser: KernelParser, node: ast.Return) -> None:
    value = None if node.value is None else parser.eval_expr(node.value)
    if parser.is_in_run_time_body:
        parser.returns.add(value)
        value = EARLY
    parser.jump = PendingJump("return", value)


def _as_condition(test: Any) -> ir.Expr:
    return arithmetic.coerce(arithmetic.truth(operand(test)), BOOL)


def _is_elif(body: Sequence[ast.stmt]) -> TypeGuard[Sequence[ast.If]]:
    return len(body) == 1 and isinstance(body[0], ast.If)


@_rule(ast.If)
def visit_if(parser: KernelParser, node: ast.If) -> None:
    """A chain of `elif` of any length is parsed by a loop, and nests only so deep."""
    chain = _IfChain(parser)
    rest: Sequence[ast.stmt] = [node]
    with ExitStack() as stack:
        while _is_elif(rest):
            arm = rest[0]
            with parser.located(arm):
                if arm is not node:
                    parser.builder.count_statement()
                test = parser.eval_expr(arm.test, "condition")
                parser.builder.check_objects()
                if is_run_time(test):
                    chain.add_arm(test, arm, stack)
                    rest = arm.orelse
                elif test:
                    rest = arm.body
                    break
                else:
                    rest = arm.orelse
        parser.visit_body(rest)
    if chain.last_arm:
        chain.last_arm[1].has_returned = parser.jump is not None
        arms = [*chain.arms, chain.last_arm]
        parser.names.merge(arms, chain.before)
        if not all(scope.has_returned for _, scope in arms):
            parser.jump = None


class _IfChain:
    """The run-time arms of one `if` statement.

    After each group of arms, the chain goes on beside the first group instead of inside it:

        pending = False
        if a: ...
        elif b: ...
        else: pending = True
        if pending:
            pending = False
            if c: ...
    """

    def __init__(self, parser: KernelParser) -> None:
        self.parser, self.builder = parser, parser.builder
        self.outer, self.before = self.builder.blocks[-1], self.builder.gap
        self.arms: list[tuple[Block, NameScope]] = []  # those with a test
        self.last_arm: tuple[Block, NameScope] | None = None  # the `else`, even if it is empty
        self.pending: ir.Var | None = None

    def add_arm(self, test: Any, arm: ast.If, stack: ExitStack) -> None:
        """Parse an arm, and leave its `else` open on `stack`."""
        builder, parser = self.builder, self.parser
        builder.require_kernel()
        condition, then, otherwise = _as_condition(test), Block("branch"), Block("branch")
        builder.blocks[-1].append_branch(condition, then, otherwise, builder.span)
        names = parser.names.run_time_body(condition)
        with builder.entered(then), names as scope, parser.within("branch"):
            scope.has_returned = _parse_run_time_body(parser, arm.body)
        self.arms.append((then, scope))
        if len(self.arms) % CHAIN_GROUP == 0 and _is_elif(arm.orelse):
            stack.close()
            otherwise = self._next_group(otherwise)
        stack.enter_context(builder.entered(otherwise))
        self.last_arm = otherwise, stack.enter_context(parser.names.run_time_body())
        stack.enter_context(parser.within("branch"))

    def _next_group(self, otherwise: Block) -> Block:
        span, group = self.builder.span, Block("branch")
        if self.pending is None:
            self.pending = buffers.new_buffer("pending", [1], "bool", buffers.VARIABLE, span)
            self.before.append(tirx.AllocBuffer(self.pending, span=span))
            self.before.append(self._set_pending(False))
        otherwise.gap.append(self._set_pending(True))
        group.gap.append(self._set_pending(False))
        is_pending = tirx.BufferLoad(self.pending, [as_index(0)], span)
        self.outer.append_branch(is_pending, group, Block("branch"), span)
        return group

    def _set_pending(self, value: bool) -> tirx.Stmt:
        return buffers.assign(self.pending, constant(value, BOOL), self.builder.span)
