"""Histograms by the instruction `Histograms`, which counts a register's bytes into 128 bins.

Each element's bin is first written out in 16 bits. The high byte picks a *page* of 256 bins. For
each page, the low bytes of the elements that lie in it are counted.
"""

import math

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, U8, U16
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_regions
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, assign, new_buffer, unflattened
from ascend_lang.tir_passes.ir.calls import calls_of
from ascend_lang.tir_passes.ir.ops import intrinsics, vector
from ascend_lang.tir_passes.ir.ops.intrinsics import MemoryAccess, register_type
from ascend_lang.tir_passes.ir.ops.tile import HISTOGRAM, Histogram, TileOp
from ascend_lang.tir_passes.ir.regions import SIMD, loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import INDEX, as_index, ceildiv, constant, converted
from ascend_lang.tir_passes.loops.histograms import added, bin_of, bins_of, cleared, count_in_turn
from ascend_lang.tir_passes.loops.operands import TileOperand, over
from ascend_lang.tir_passes.loops.tile_loops import lower_tile_ops, tile_op_as_loops
from ascend_lang.tir_passes.options import Options

_PAGE = 256
_CHUNK = 4096  # elements at a time. It limits the scratch, and keeps a count within 16 bits
_NO_BIN = int(U16.highest)


def lower_histograms(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: parallel loops and intrinsics in place of each histogram in a SIMD region."""

    def lower(op: TileOp, context: Context) -> tirx.Stmt:
        if not isinstance(op, Histogram):
            return op.stmt()
        return tile_op_as_loops(op, context, options.target, count=_count_with_instruction)

    if not calls_of(func.body, HISTOGRAM):
        return func
    return rewrite_regions(func, SIMD, lambda region, at: lower_tile_ops(region.body, at, lower))


def _count_with_instruction(op: Histogram, facts: Facts) -> tirx.Stmt:
    src, counts, span = TileOperand.of(op.src), bins_of(op), op.span
    (bins,), (most_bins,) = counts.extents, counts.limits(facts)
    if most_bins > _NO_BIN:
        return count_in_turn(op, facts)
    most = math.prod(src.limits(facts))
    total = math.prod((tirx.max(extent, 0) for extent in src.extents), start=as_index(1))
    chunks = cdiv(most, _CHUNK)
    size = cdiv(most, chunks * U8.lanes) * U8.lanes
    name = op.src.source.name
    staged = new_buffer(f"{name}_bins", [size], U16.name, UB, span)
    tally = new_buffer(f"{name}_tally", [_PAGE], U16.name, UB, span)
    chunk, page = ir.Var("chunk", INDEX), ir.Var("page", INDEX)

    def stage(at: list[ir.Var]) -> tirx.Stmt:
        number = chunk * size + at[0]
        value = ir.Var("value", src.element.name)
        read = src.read(unflattened(number, src.extents) if src.axes else [])
        is_counted, where = bin_of(value, bins)
        steps = [tirx.Bind(value, read, span), write(at, tirx.Select(is_counted, where, _NO_BIN))]
        if facts.proves(total >= chunks * size):
            return sequence(steps)
        return tirx.IfThenElse(number < total, sequence(steps), write(at, as_index(_NO_BIN)), span)

    def write(at: list[ir.Var], where: ir.Expr) -> tirx.Stmt:
        return tirx.BufferStore(staged, converted(where, U16), at, span)

    def add(at: list[ir.Var]) -> tirx.Stmt:
        where = page * _PAGE + at[0]
        return tirx.IfThenElse(where < bins, added(counts, where, tally[at[0]], span), None, span)

    width = min(most_bins, _PAGE)
    one_page = [_count_page(staged, page, tally, width, span), over([as_index(width)], add, span)]
    pages = loop(page, cdiv(most_bins, _PAGE), sequence(one_page), span)
    one_chunk = sequence([over([as_index(size)], stage, span), pages])
    return sequence([
        *(tirx.AllocBuffer(buffer, span=span) for buffer in (staged, tally)),
        cleared(counts, span) if op.clear else None,
        loop(chunk, ceildiv(total, size) if chunks > 1 else 1, one_chunk, span),
    ])  # fmt: skip


def _count_page(staged: ir.Var, page: ir.Var, tally: ir.Var, bins: int, span: ir.Span) -> tirx.Stmt:
    """Set the first `bins` of `tally` to the counts of one page."""
    every_lane, part = vector.all_lanes(REGISTER_BYTES), ir.Var("part", INDEX)
    low, high = (ir.Var(name, register_type(U8)) for name in ("low_bytes", "high_bytes"))
    in_page = ir.Var("in_page", register_type(BOOL))
    access = MemoryAccess(staged, part * U8.lanes, 2 * REGISTER_BYTES, False)
    split = [U8.c_name, "Reg::LoadDist::DIST_DINTLV_B8"]
    loads = intrinsics.load(isa.LOAD, [U8, U8], access, U8, [], span, split)
    operands = [high, converted(page, U8), every_lane]
    compared = intrinsics.compute(isa.COMPARES, [BOOL], operands, span, [U8.c_name, "CMPMODE::EQ"])
    named = zip((low, high, in_page), (*loads, *compared), strict=True)
    before, inside, after = [], [tirx.Bind(var, value, span) for var, value in named], []
    for half in range(cdiv(bins, U16.lanes)):
        total = new_buffer("counted", [1], register_type(U16), VARIABLE, span)
        zeros = tirx.Broadcast(constant(0, U16), U16.lanes)
        before += [tirx.AllocBuffer(total, span=span), assign(total, zeros, span)]
        kind = [f"Reg::HistogramsBinType::BIN{half}", "Reg::HistogramsType::FREQUENCY"]
        template, operands = [U8.c_name, U16.c_name, *kind], [total[0], low, in_page]
        (more,) = intrinsics.compute(
            isa.HISTOGRAMS, [U16], operands, span, template, accumulates=True
        )
        inside.append(assign(total, more, span))
        access = MemoryAccess(tally, as_index(half * U16.lanes), REGISTER_BYTES, True)
        after.append(intrinsics.store(isa.STORE, access, U16, [total[0], every_lane], span))
    parts = int(staged.shape[0]) // U8.lanes
    return sequence([*before, loop(part, parts, sequence(inside), span), *after])
