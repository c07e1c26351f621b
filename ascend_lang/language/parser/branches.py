"""`if`, `elif` and `else`. A chain of any length is parsed by a loop, and nests only so deep."""

import ast
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, TypeGuard

from tvm import ir, tirx
from tvm.script.parser.core import dispatch

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block
from ascend_lang.language.base.value import is_run_time, operand
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser
from ascend_lang.language.parser.names import NameScope
from ascend_lang.language.parser.operators import CHAIN_GROUP
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.values import as_index, constant


def as_condition(test: Any) -> ir.Expr:
    return arithmetic.coerce(arithmetic.truth(operand(test)), BOOL)


def _is_elif(body: Sequence[ast.stmt]) -> TypeGuard[Sequence[ast.If]]:
    return len(body) == 1 and isinstance(body[0], ast.If)


@dispatch.register(TOKEN, "If")
def visit_if(parser: KernelParser, node: ast.If) -> None:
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
        condition, then, otherwise = as_condition(test), Block("branch"), Block("branch")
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
