"""`return` in a run-time loop or branch. It becomes branches, `break`s and at most one flag."""

from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language.base.builder import MAX_NESTING, Block, Builder, mistake
from ascend_lang.language.base.choices import ByArm, chosen
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer
from ascend_lang.tir_passes.ir.calls import Effect, call_stmt, calls_of, define_op, op_name
from ascend_lang.tir_passes.ir.regions import BLOCKS, is_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import (
    bodies,
    sequence,
    statements,
    uses,
    with_bodies,
    with_body,
)
from ascend_lang.tir_passes.ir.values import constant

_RETURN = define_op("return", Effect.WRITES)  # marks the place, until the function is parsed

EARLY = object()  # stands for the value of a `return` that `EarlyReturns` has recorded


class EarlyReturns:
    """The run-time `return`s of a kernel, or of one call of a macro."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._block = builder, builder.blocks[-1]
        self._before, self._start = builder.gap, len(self._block.parts) + 1
        self.in_kernel = builder.inside("kernel")  # so there is a caller to take a value
        self.sites: list[tuple[Block, Any]] = []  # where each value is stored, and the value

    def add(self, value: Any) -> None:
        builder = self._builder
        if value is not None and not self.in_kernel:
            hint = "write results to a tensor, and leave with a bare `return`"
            raise mistake("unsupported", "a kernel cannot return a value at run time", help=hint)
        for block in builder.blocks[builder.blocks.index(self._block) + 1 :]:
            if block.kind == "parallel" or (block.kind == "region" and value is not None):
                what = "a T.Parallel" if block.kind == "parallel" else "a region with a value"
                hint = "put the rest of the body under an `if`, or into a T.macro that returns"
                raise mistake("misplaced", f"`return` cannot leave {what}", help=hint)
        self._add_site(value)
        builder.emit(call_stmt(_RETURN, [], builder.span))

    def _add_site(self, value: Any) -> None:
        self.sites.append((site := Block("branch"), value))
        self._builder.blocks[-1].append(site.build)

    def result(self, last: Any) -> Any:
        """End the function, whose last statement returns `last`, and give its value."""
        if not self.sites:
            return last
        if self.in_kernel and last is not EARLY:
            self._add_site(last)
        body = Block("branch", parts=self._block.parts[self._start :])
        self._block.parts[self._start :] = [lambda: _without_returns(body.build())]
        if not self.in_kernel:
            return None if last is EARLY else last
        sites, values = zip(*self.sites, strict=True)
        if len({value is None for value in values}) > 1:
            hint = "end it with a `return` of a value"
            raise mistake(
                "type-mismatch", "the macro returns a value on some paths only", help=hint
            )
        return chosen(ByArm(sites, self._before), values, "result")


def _without_returns(body: tirx.Stmt) -> tirx.Stmt:
    flag = new_buffer("returned", [1], BOOL.name, VARIABLE, body.span)
    lowered = _Lowering(flag).block(statements(body), in_loop=False, is_tested=False)
    if not uses(lowered, flag):
        return lowered
    span = calls_of(body, _RETURN)[0].span
    start = [tirx.AllocBuffer(flag, span=span), assign(flag, constant(False, BOOL), span)]
    return sequence([*start, lowered])


class _Lowering:
    """`in_loop` says that a `return` must break. `is_tested` says that it must set the flag."""

    def __init__(self, flag: ir.Var) -> None:
        self._flag, self._depth = flag, 0

    def block(self, parts: Sequence[tirx.Stmt], in_loop: bool, is_tested: bool) -> tirx.Stmt:
        at = next((at for at, stmt in enumerate(parts) if calls_of(stmt, _RETURN)), None)
        if at is None:
            return sequence(parts)
        self._depth += 1
        if self._depth > MAX_NESTING:
            message = "too many `return`s follow each other, as each nests the rest of the function"
            raise error_at(parts[at], "too-large", message, help="use `elif`, or a run-time loop")
        tail = self._from(parts[at], parts[at + 1 :], in_loop, is_tested)
        self._depth -= 1
        return sequence([*parts[:at], *tail])

    def _from(
        self, stmt: tirx.Stmt, rest: Sequence[tirx.Stmt], in_loop: bool, is_tested: bool
    ) -> list[tirx.Stmt | None]:
        """A statement that may return, and those after it."""
        span, returned = stmt.span, self._flag[0]
        if op_name(stmt) == _RETURN:
            note = assign(self._flag, constant(True, BOOL), span)
            return [note if is_tested else None, tirx.Break(span) if in_loop else None]
        if is_region(stmt):
            if rest or in_loop or is_tested:
                message = "`return` can leave a region only if nothing runs after that region"
                hint = "test the condition before the region, or put the rest under an `if`"
                raise error_at(calls_of(stmt, _RETURN)[0], "misplaced", message, help=hint)
            return [with_body(stmt, _without_returns(stmt.body))]
        arms, is_branch = list(map(statements, bodies(stmt))), isinstance(stmt, tirx.IfThenElse)
        if is_branch and not in_loop and any(map(_always_returns, arms)):
            # The rest moves into the other arm, where the passes then know the condition.
            arms, rest = [arm if _always_returns(arm) else [*arm, *rest] for arm in arms], []
        is_loop = not is_branch and not (isinstance(stmt, tirx.For) and stmt.kind == BLOCKS)
        needs_test = is_loop if in_loop else bool(rest)
        inner = [self.block(arm, in_loop or is_loop, is_tested or needs_test) for arm in arms]
        after = self.block(rest, in_loop, is_tested)
        if needs_test and in_loop:
            after = sequence([tirx.IfThenElse(returned, tirx.Break(span), None, span), after])
        elif needs_test:
            after = tirx.IfThenElse(tirx.Not(returned), after, None, span)
        return [with_bodies(stmt, inner), after]


def _always_returns(parts: Sequence[tirx.Stmt]) -> bool:
    if parts and isinstance(parts[-1], tirx.IfThenElse):
        return all(_always_returns(statements(arm)) for arm in bodies(parts[-1]))
    return bool(parts) and op_name(parts[-1]) == _RETURN
