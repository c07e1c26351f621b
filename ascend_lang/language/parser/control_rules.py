"""The dialect's rules for control flow. What is known while parsing runs as Python."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from tvm import ir, tirx
from tvm.script.parser.core import dispatch, doc

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language import arithmetic, loops
from ascend_lang.language.builder import Block, mistake
from ascend_lang.language.parser.expressions import is_run_time
from ascend_lang.language.parser.kernel_parser import TOKEN, Jump, KernelParser
from ascend_lang.language.parser.names import rename
from ascend_lang.language.parser.statement_rules import assign
from ascend_lang.language.value import Value, describe, operand
from ascend_lang.tir_passes.ir.traverse import sequence, statements
from ascend_lang.tir_passes.ir.values import constant


@dispatch.register(TOKEN, "With")
def visit_with(parser: KernelParser, node: doc.With) -> None:
    with ExitStack() as stack:
        for item in node.items:
            manager = parser.eval_expr(item.context_expr)
            if not hasattr(type(manager), "__enter__"):
                hint = "use T.Kernel(n), T.SimdVF() or T.SimtVF(threads)"
                raise mistake("bad-argument", f"{describe(manager)} opens no block", help=hint)
            value = stack.enter_context(manager)
            if isinstance(value, Value) and isinstance(item.optional_vars, doc.Name):
                rename(value.expr, item.optional_vars.id)
            if item.optional_vars is not None:
                assign(parser, item.optional_vars, value, fresh=True)
        parser.visit_body(node.body)


@dispatch.register(TOKEN, "If")
def visit_if(parser: KernelParser, node: doc.If) -> None:
    test = parser.eval_expr(node.test)
    if not is_run_time(test):
        parser.visit_body(node.body if test else node.orelse)
        return
    builder, names = parser.builder, parser.names
    builder.require_kernel()
    condition, before, bound = _condition(test), builder.gap, names.bound
    arms = []
    for body in (node.body, node.orelse):
        with builder.entered(Block("branch")) as block, names.run_time_arm(bound):
            with parser.within("branch"):
                parser.visit_body(body)
            arms.append((block, names.bound))
    builder.emit_branch(condition, *(block for block, _ in arms))
    names.merge(arms, before, builder.gap)


@dispatch.register(TOKEN, "For")
def visit_for(parser: KernelParser, node: doc.For) -> None:
    _refuse_else(node)
    iterable = _iterable(parser, node.iter)
    if not isinstance(iterable, loops.Loop):
        _unroll(parser, node, iterable)
        return
    targets = node.target.elts if isinstance(node.target, doc.Tuple | doc.List) else [node.target]
    names = [target.id for target in targets if isinstance(target, doc.Name)]
    with iterable.entered(names) as indices, parser.names.run_time_loop(), parser.within("loop"):
        assign(parser, node.target, indices, fresh=True)
        parser.visit_body(node.body)


def _iterable(parser: KernelParser, node: doc.expr) -> Any:
    """A `range` right after `in` is a run-time loop, and may have run-time bounds."""
    is_plain_call = isinstance(node, doc.Call) and isinstance(node.func, doc.Name)
    if is_plain_call and parser.names.load(node.func.id) is range and not node.keywords:
        arguments: list[Any] = []
        for argument in node.args:
            is_starred = isinstance(argument, doc.Starred)
            value = parser.eval_expr(argument.value if is_starred else argument)
            arguments += value if is_starred else [value]
        return loops.serial(*arguments)
    return parser.eval_expr(node)


def _unroll(parser: KernelParser, node: doc.For, items: Iterable[Any]) -> None:
    for item in items:
        assign(parser, node.target, item, fresh=True)
        if not _run_iteration(parser, node.body):
            break


def _run_iteration(parser: KernelParser, body: list[doc.stmt]) -> bool:
    """Parse one iteration of an unrolled loop. Returns whether the loop goes on."""
    with parser.within("unrolled"):
        parser.visit_body(body)
    jump = parser.jump
    if jump and jump.kind != "return":
        parser.jump = None
    return jump is None or jump.kind == "continue"


@dispatch.register(TOKEN, "While")
def visit_while(parser: KernelParser, node: doc.While) -> None:
    _refuse_else(node)
    builder = parser.builder
    is_endless = isinstance(node.test, doc.Constant) and bool(node.test.value)
    while not is_endless:
        with builder.entered(Block("branch")):  # a trial, whose statements are dropped
            test = parser.eval_expr(node.test)
        if is_run_time(test):
            break
        if not test or not _run_iteration(parser, node.body):
            return
    builder.require_kernel()
    span, head, body = builder.span, Block("branch"), Block("loop")
    with parser.names.run_time_loop(), parser.within("loop"):
        with builder.entered(head):
            condition = _condition(parser.eval_expr(node.test))
        with builder.entered(body):
            parser.visit_body(node.body)

    def build() -> tirx.Stmt:
        preamble = head.build()
        if not statements(preamble):
            return tirx.While(condition, body.build(), span)
        leave = tirx.IfThenElse(tirx.Not(condition), tirx.Break(span), None, span)
        return tirx.While(constant(1, BOOL), sequence([preamble, leave, body.build()]), span)

    builder.blocks[-1].append(build)


def _condition(test: Any) -> ir.Expr:
    return arithmetic.coerce(arithmetic.truth(operand(test)), BOOL)


def _refuse_else(node: doc.For | doc.While) -> None:
    if node.orelse:
        raise mistake("unsupported", "a loop cannot have an `else`")


@dispatch.register(TOKEN, "Break")
def visit_break(parser: KernelParser, node: doc.Break) -> None:
    if _leaves_unrolled_loop(parser):
        parser.jump = Jump("break")
    else:
        loops.emit_jump(tirx.Break, "break")


@dispatch.register(TOKEN, "Continue")
def visit_continue(parser: KernelParser, node: doc.Continue) -> None:
    if _leaves_unrolled_loop(parser):
        parser.jump = Jump("continue")
    else:
        loops.emit_jump(tirx.Continue, "continue")


def _leaves_unrolled_loop(parser: KernelParser) -> bool:
    if next(kind for kind in reversed(parser.enclosing) if kind != "branch") == "loop":
        return False
    if parser.enclosing[-1] == "branch":
        message = "a run-time condition cannot leave a loop that is unrolled while parsing"
        raise mistake("unsupported", message, help="loop over `range`")
    return True


@dispatch.register(TOKEN, "Return")
def visit_return(parser: KernelParser, node: doc.Return) -> None:
    if set(parser.enclosing) - {"unrolled"}:
        hint = "use T.if_then_else for a value, or put the remaining statements under `else`"
        raise mistake("unsupported", "`return` is inside a run-time loop or branch", help=hint)
    parser.jump = Jump("return", None if node.value is None else parser.eval_expr(node.value))
