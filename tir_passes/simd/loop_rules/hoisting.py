"""Moves invariant scalars out of the loops of a vector function, and turns division into shifts."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx
from tvm_ffi import StructuralKey

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.accesses import is_written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import is_memory
from ascend_lang.tir_passes.ir.ops.maths import operation_name
from ascend_lang.tir_passes.ir.ops.vector import lanes_of
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, sequence, statements
from ascend_lang.tir_passes.ir.values import as_index, constant, element_type
from ascend_lang.tir_passes.ir.vector_loops import broken_loop_rule
from ascend_lang.tir_passes.simd.loop_scalars import (
    DIVIDEND_BITS,
    GUARDS,
    LoopScalars,
    divisor_of,
)

_DIVISIONS = (tirx.FloorDiv, tirx.FloorMod)


def with_plain_loops(body: tirx.Stmt) -> tirx.Stmt:
    """For selected instructions, whose scalars in loops are all invariants or addresses.

    A nest that keeps the rules as it is stays unchanged.
    """
    parts = []
    for stmt in statements(body):
        if isinstance(stmt, tirx.For) and broken_loop_rule(stmt, body):
            stmt = _Hoister(stmt, lambda _: False, Facts()).run()
        parts.append(stmt)

    def on_division(node: ir.Expr) -> ir.Expr:
        is_wide = element_type(node).is_wide and divisor_of(node) is not None
        return _by_shifts(node, LoopScalars()) if is_wide else node

    return rewrite(sequence(parts), (_DIVISIONS, on_division))


def with_invariants_first(loop: tirx.For, context: Context) -> tirx.Stmt:
    """For vector TIR. This also hoists the scalar reads that are sure to run, and cannot change."""
    return _Hoister(loop, lambda tile: not is_written(loop, tile, context), context.facts).run()


def has_wide_division(node: Any) -> bool:
    """Whether it divides 64-bit scalars by anything but a power of two."""
    return any(
        lanes_of(each) == 1
        and element_type(each).is_wide
        and (divisor_of(each) or 0).bit_count() != 1
        for each in collect(node, _DIVISIONS)
    )


def with_wide_divisions_named(stmt: tirx.Stmt) -> list[tirx.Stmt]:
    """Names for the 64-bit divisions of a statement outside all loops, and then the statement."""
    names: list[tirx.Stmt] = []

    def on_expression(node: ir.Expr, mutator: Any) -> ir.Expr:
        if not _is_scalar_work(node) or LoopScalars().is_address_step(node):
            return mutator.default_mutate(node)
        if not has_wide_division(node):
            return node
        names.append(tirx.Bind(ir.Var("quotient", node.ty), node, stmt.span))
        return names[-1].var

    if isinstance(stmt, tirx.For):
        stmt = traverse.with_header(stmt, mutate(stmt.extent, (ir.Expr, on_expression)))
    else:
        stmt = mutate(stmt, (ir.Expr, on_expression))
    return [*names, stmt]


def _is_scalar_work(node: ir.Expr) -> bool:
    """Whether its outermost node takes an instruction of the scalar unit."""
    if isinstance(node, tirx.FloatImm):
        return element_type(node).is_fp8  # which is made from its bits
    if isinstance(node, ir.TensorLoad):
        return is_memory(node.source)
    return operation_name(node) is not None and lanes_of(node) == 1


class _Hoister:
    """Rewrites one outermost loop. `is_unchanged` tells the UB buffers whose reads may move."""

    def __init__(
        self, loop: tirx.For, is_unchanged: Callable[[ir.Var], bool], facts: Facts
    ) -> None:
        self._loop, self._facts = loop, facts
        self._is_sure = True  # that the current place runs whenever the loop is reached
        self._scalars = LoopScalars(
            lambda buffer: not is_memory(buffer) or (self._is_sure and is_unchanged(buffer))
        )
        self._before: list[tirx.Stmt] = []
        self._names: dict[StructuralKey, ir.Var] = {}  # of what is hoisted
        self._renamed: dict[ir.Var, ir.Var] = {}
        self._span = loop.span

    def run(self) -> tirx.Stmt:
        loop = self._with_new_body(self._loop)
        return sequence([*self._before, loop])

    def _with_new_body(self, loop: tirx.For) -> tirx.For:
        was_sure = self._is_sure
        self._is_sure = was_sure and self._facts.extremes(loop.extent)[0] > 0
        with self._scalars.inside(loop.loop_var, loop.extent):
            body = sequence([self._statement(stmt) for stmt in statements(loop.body)])
        self._is_sure = was_sure
        return traverse.with_body(loop, body)

    def _statement(self, stmt: tirx.Stmt) -> tirx.Stmt | None:
        self._span = stmt.span or self._span
        if isinstance(stmt, tirx.For):
            return self._with_new_body(traverse.with_header(stmt, self._rewritten(stmt.extent)))
        if isinstance(stmt, tirx.Bind) and lanes_of(stmt.var) == 1:
            self._renamed.pop(stmt.var, None)  # the copies of a loop share their names
            self._scalars.define(stmt.var, stmt.value)
            if not self._scalars.varies(stmt.var):
                self._renamed[stmt.var] = self._hoisted(stmt.value, stmt.var.name)
                return None
        return self._rewritten(stmt)

    def _rewritten(self, node: Any) -> Any:
        return mutate(node, (ir.Expr, self._expression))

    def _expression(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        scalars = self._scalars
        if isinstance(node, ir.Var):
            return self._renamed.get(node, node)
        if not _is_scalar_work(node) or scalars.is_address_step(node):
            return mutator.default_mutate(node)
        if not scalars.varies(node):
            return self._hoisted(node, "invariant")
        was_sure = self._is_sure
        self._is_sure = was_sure and not isinstance(node, GUARDS)
        node = mutator.default_mutate(node)
        self._is_sure = was_sure
        return node if divisor_of(node) is None else _by_shifts(node, scalars)

    def _hoisted(self, value: ir.Expr, name: str) -> ir.Var:
        value = traverse.substitute(value, self._renamed)
        if (key := StructuralKey(value)) not in self._names:
            self._names[key] = ir.Var(name, value.ty)
            self._before.append(tirx.Bind(self._names[key], value, self._span))
        return self._names[key]


def _by_shifts(node: ir.Expr, scalars: LoopScalars) -> ir.Expr:
    """A quotient or remainder by a constant as address arithmetic, if it has such a form."""
    dividend, divisor, element = node.a, divisor_of(node), element_type(node)
    assert divisor is not None
    length = (divisor - 1).bit_length()
    if divisor.bit_count() == 1:
        quotient = tirx.RShift(dividend, constant(length, element))
    else:
        ends = scalars.extremes(dividend) if element is S32 else None
        if ends is None or ends[1] - ends[0] + divisor >= 1 << DIVIDEND_BITS:
            return node
        # Multiply by a rounded-up reciprocal (Granlund and Montgomery), from a start of about 0.
        least, shift = ends[0] // divisor, DIVIDEND_BITS + length
        product = (dividend - least * divisor) * -(-(1 << shift) // divisor)
        quotient = tirx.RShift(product, as_index(shift)) + least
    if isinstance(node, tirx.FloorDiv):
        return quotient
    return tirx.Sub(dividend, tirx.Mul(quotient, constant(divisor, element)))
