"""The rules for control flow. What is known while parsing runs as Python."""

import ast
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, TypeGuard

from tvm import ir, tirx
from tvm.script.parser.core import dispatch

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language import loops
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block, mistake
from ascend_lang.language.base.value import Value, describe, is_run_time, operand
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser, PendingJump
from ascend_lang.language.parser.names import NameScope, rename
from ascend_lang.language.parser.operators import CHAIN_GROUP
from ascend_lang.language.parser.statement_rules import assign
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.traverse import sequence, statements
from ascend_lang.tir_passes.ir.values import as_index, constant, known_int


@dispatch.register(TOKEN, "With")
def visit_with(parser: KernelParser, node: ast.With) -> None:
    refusal = None
    with ExitStack() as stack:
        for item in node.items:
            manager = parser.eval_expr(item.context_expr)
            if not hasattr(type(manager), "__enter__"):
                hint = "use T.Kernel(n), T.SimdVF() or T.SimtVF(threads)"
                raise mistake("bad-argument", f"{describe(manager)} opens no block", help=hint)
            value = stack.enter_context(manager)
            if isinstance(value, Value) and isinstance(item.optional_vars, ast.Name):
                rename(value.expr, item.optional_vars.id)
            if item.optional_vars is not None:
                assign(parser, item.optional_vars, value, fresh=True)
        try:
            parser.visit_body(node.body)
        except KernelError as error:
            refusal = error
            raise
    if refusal:  # a manager such as `suppress` would leave half a statement in the kernel
        raise refusal


@dispatch.register(TOKEN, "For")
def visit_for(parser: KernelParser, node: ast.For) -> None:
    iterable = _iterable(parser, node.iter)
    if not isinstance(iterable, loops.LoopNest):
        _unroll(parser, node, iterable)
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
        parser.visit_body(node.body)


def _iterable(parser: KernelParser, node: ast.expr) -> Any:
    """A `range` right after `in` is a run-time loop, and may have run-time bounds."""
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name) or node.keywords:
        return parser.eval_expr(node)
    if parser.names.load(node.func.id) is range:
        arguments: list[Any] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                arguments += parser.eval_expr(argument.value)
            else:
                arguments.append(parser.eval_expr(argument))
        return loops.serial(*arguments)
    return parser.eval_expr(node)


def _unroll(parser: KernelParser, node: ast.For, items: Iterable[Any]) -> None:
    for item in items:
        assign(parser, node.target, item, fresh=True)
        if not _run_iteration(parser, node.body):
            return
    parser.visit_body(node.orelse)


def _run_iteration(parser: KernelParser, body: list[ast.stmt]) -> bool:
    """Parse one iteration of an unrolled loop. Returns whether the loop goes on."""
    with parser.within("unrolled"):
        parser.visit_body(body)
    jump = parser.jump
    if jump and jump.kind != "return":
        parser.jump = None
    return jump is None or jump.kind == "continue"


@dispatch.register(TOKEN, "While")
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
            parser.visit_body(node.body)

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


def visit_jump(parser: KernelParser, node: ast.Break | ast.Continue) -> None:
    is_break = isinstance(node, ast.Break)
    if next(kind for kind in reversed(parser.enclosing) if kind != "branch") == "loop":
        loops.emit_jump(tirx.Break if is_break else tirx.Continue)
    elif parser.enclosing[-1] == "branch":
        message = "a run-time condition cannot leave a loop that is unrolled while parsing"
        raise mistake("unsupported", message, help="loop over `range`")
    else:
        parser.jump = PendingJump("break" if is_break else "continue")


dispatch.register(TOKEN, "Break")(visit_jump)
dispatch.register(TOKEN, "Continue")(visit_jump)


@dispatch.register(TOKEN, "Return")
def visit_return(parser: KernelParser, node: ast.Return) -> None:
    if set(parser.enclosing) - {"unrolled"}:
        hint = "use T.if_then_else for a value, or put the remaining statements under `else`"
        raise mistake("unsupported", "`return` is inside a run-time loop or branch", help=hint)
    parser.jump = PendingJump(
        "return", None if node.value is None else parser.eval_expr(node.value)
    )


def _as_condition(test: Any) -> ir.Expr:
    return arithmetic.coerce(arithmetic.truth(operand(test)), BOOL)


def _is_elif(body: Sequence[ast.stmt]) -> TypeGuard[Sequence[ast.If]]:
    return len(body) == 1 and isinstance(body[0], ast.If)


@dispatch.register(TOKEN, "If")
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
    chain.merge_names()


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
            parser.visit_body(arm.body)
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
            self.pending = new_buffer("pending", [1], "bool", VARIABLE, span)
            self.before.append(tirx.AllocBuffer(self.pending, span=span))
            self.before.append(self._set_pending(False))
        otherwise.gap.append(self._set_pending(True))
        group.gap.append(self._set_pending(False))
        is_pending = tirx.BufferLoad(self.pending, [as_index(0)], span)
        self.outer.append_branch(is_pending, group, Block("branch"), span)
        return group

    def _set_pending(self, value: bool) -> tirx.Stmt:
        return tirx.BufferStore(
            self.pending, constant(value, BOOL), [as_index(0)], self.builder.span
        )

    def merge_names(self) -> None:
        if self.last_arm:
            self.parser.names.merge([*self.arms, self.last_arm], self.before, self.builder.gap)
