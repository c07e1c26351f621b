"""Histograms as loops. `simd/sorting/` counts with the SIMD unit's instruction instead."""

from collections.abc import Callable

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32, S32, U32
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import UB, new_buffer, region_of, scope_of
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.tile import Histogram
from ascend_lang.tir_passes.ir.regions import SERIAL
from ascend_lang.tir_passes.ir.traverse import rewrite, sequence
from ascend_lang.tir_passes.ir.values import as_index, constant, converted, element_type
from ascend_lang.tir_passes.loops.nests import with_kind
from ascend_lang.tir_passes.loops.operands import TileOperand, over

Counting = Callable[[Histogram, Facts], tirx.Stmt]  # one way to lower a histogram


def bins_of(op: Histogram) -> TileOperand:
    """The counts, as an operand of one axis even if there is only one."""
    counts = TileOperand.of(op.dst)
    return counts if counts.axes else counts.along(0)


def bin_of(value: ir.Expr, bins: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
    """Whether `value` is counted, and if so where."""
    element = element_type(value)
    wide = F32 if element.is_float else element if element.bits >= S32.bits else S32
    value, end = converted(value, wide), converted(tirx.max(bins, 0), wide)
    return tirx.And(value >= constant(0, wide), value < end), converted(value, S32)


def cleared(counts: TileOperand, span: ir.Span) -> tirx.Stmt:
    return over(
        counts.extents, lambda at: counts.write(at, constant(0, counts.element), span), span
    )


def added(counts: TileOperand, at: ir.Expr, more: ir.Expr, span: ir.Span) -> tirx.Stmt:
    return counts.write([at], counts.read([at]) + converted(more, counts.element), span)


def _for_each_counted(op: Histogram, count: Callable[[ir.Expr], tirx.Stmt]) -> tirx.Stmt:
    src, (bins,) = TileOperand.of(op.src), bins_of(op).extents

    def element(at: list[ir.Var]) -> tirx.Stmt:
        value = ir.Var("value", src.element.name)
        is_counted, where = bin_of(value, bins)
        counted = tirx.IfThenElse(is_counted, count(where), None, op.span)
        return sequence([tirx.Bind(value, src.read(at), op.span), counted])

    return over(src.extents or [as_index(1)], lambda at: element(at[: len(src.axes)]), op.span)


def count_in_turn(op: Histogram, facts: Facts) -> tirx.Stmt:
    """One element after another."""
    counts = bins_of(op)
    loops = _for_each_counted(op, lambda at: added(counts, at, as_index(1), op.span))
    serial = rewrite(loops, (tirx.For, lambda loop: with_kind(loop, SERIAL)))
    return sequence([cleared(counts, op.span) if op.clear else None, serial])


def count_with_atomics(op: Histogram, facts: Facts) -> tirx.Stmt:
    """For threads. Counts that their atomics cannot reach are first gathered in the UB."""
    counts, span = bins_of(op), op.span

    def tallied(tally: TileOperand) -> tirx.Stmt:
        buffer, one = tally.region.source, constant(1, tally.element)
        return _for_each_counted(
            op,
            lambda at: tirx.Evaluate(
                simt.atomic("add", buffer, tally.indices([at]), one, span), span
            ),
        )

    start = cleared(counts, span) if op.clear else None
    if scope_of(op.dst.source) == UB and counts.element in (S32, U32):
        return sequence([start, tallied(counts)])
    scratch = new_buffer(f"{op.dst.source.name}_tally", counts.limits(facts), S32.name, UB, span)
    tally = TileOperand(region_of(scratch, [0], counts.extents), [0])
    finish = over(counts.extents, lambda at: added(counts, at[0], tally.read(at), span), span)
    steps = [tirx.AllocBuffer(scratch, span=span), cleared(tally, span), tallied(tally)]
    return sequence([*steps, start, finish])
