"""Write a region's tile operations as loops over elements, clipped to their tensors."""

from functools import partial

from tvm import ir, tirx

from ascend_lang.hardware.target import Target
from ascend_lang.tir_passes.analysis.clipping import inside_tensor
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.ir.buffers import GM, LOCAL, UB, scope_of
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.tile import (
    INDEX_REDUCTIONS,
    Copy,
    Fill,
    Reduce,
    Scan,
    TileOp,
    tile_ops_in,
)
from ascend_lang.tir_passes.ir.regions import PARALLEL, SERIAL
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, sequence
from ascend_lang.tir_passes.loops import tile_loops
from ascend_lang.tir_passes.loops.histograms import count_in_turn, count_with_atomics
from ascend_lang.tir_passes.loops.nests import is_parallel, with_kind
from ascend_lang.tir_passes.simt import argmax, scans
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass


@region_pass
def share_tile_ops(region: ThreadRegion) -> tirx.Stmt:
    """Leaves: parallel loops, which the threads will divide, in place of each tile operation."""
    if not tile_ops_in(region.body):
        return region.body
    as_loops = partial(_shared_loops, region=region)
    return tile_loops.lower_tile_ops(region.body, region.context, as_loops)


def _shared_loops(op: TileOp, context: Context, region: ThreadRegion) -> tirx.Stmt:
    reads, op = tile_loops.with_scalars_read(op, context)
    faster = _faster_loops(op, context, region) if region.options.optimise else None
    if faster is not None:
        return sequence([*reads, faster])
    loops = _loops(op, context, region.target, UB)
    if isinstance(op, Reduce) and op.kind not in INDEX_REDUCTIONS and is_parallel(loops):
        marks = {simt.BATCH: op.batch} if op.batch > 1 else {}
        marks |= {simt.ALONG_ROWS: 1} if op.axis == len(op.src.region) - 1 else {}
        loops = with_kind(loops, PARALLEL, marks)
    return sequence([*reads, loops])


def _faster_loops(op: TileOp, context: Context, region: ThreadRegion) -> tirx.Stmt | None:
    if isinstance(op, Reduce) and argmax.suits_keys(op):
        return None if tile_loops.is_in_place(op, context) else argmax.by_keys(op)
    if isinstance(op, Scan) and not region.options.pack_rows:  # segments take a little of the UB
        count = scans.segment_count(op, context, region.threads)
        return scans.in_segments(op, count) if count > 1 else None
    return None


def per_thread_loops(op: TileOp, context: Context, target: Target) -> tirx.Stmt:
    """Serial loops, which each thread runs in full."""
    loops = _loops(op, context, target, LOCAL)
    return rewrite(loops, (tirx.For, lambda loop: with_kind(loop, SERIAL, {simt.OWN_TILE: 1})))


def _loops(op: TileOp, context: Context, target: Target, scratch_scope: str) -> tirx.Stmt:
    reads, op = tile_loops.with_scalars_read(op, context)
    count = count_with_atomics if scratch_scope == UB else count_in_turn
    loops = tile_loops.tile_op_as_loops(op, context, target, scratch_scope, count)
    if isinstance(op, Copy | Fill):
        for loop in reversed(collect(loops, tirx.For)):
            context = context.inside(loop)
        loops = mutate(loops, (tirx.BufferStore, lambda store, _: _element(store, op, context)))
    return sequence([*reads, loops])


def _element(store: tirx.BufferStore, op: Copy | Fill, context: Context) -> tirx.Stmt:
    """One element of a copy or a fill, left out where it overhangs a tensor."""
    buffer, indices, span = store.buffer, store.indices, store.span
    readable = _readable(store, op, context) if isinstance(op, Copy) else None
    stmt, leftover = store, None
    if op.atomic and buffer.same_as(op.dst.source):
        stmt = tirx.Evaluate(simt.atomic(op.atomic, buffer, indices, store.value, span), span)
    elif scope_of(buffer) != GM:  # the part of a tile that a load leaves out becomes undefined
        leftover = tirx.BufferStore(buffer, simt.leftover(str(buffer.dtype)), indices, span)
    if readable is not None and isinstance(op, Copy) and op.pad_value is not None:
        value = tirx.Select(readable, store.value, op.pad_value)
        stmt = tirx.BufferStore(buffer, value, indices, span)
    elif readable is not None:
        stmt = tirx.IfThenElse(readable, stmt, leftover, span)
    writable = inside_tensor(buffer, dict(enumerate(indices)), context.facts)
    return stmt if writable is None else tirx.IfThenElse(writable, stmt, None, span)


def _readable(store: tirx.BufferStore, op: Copy, context: Context) -> ir.Expr | None:
    """The test that the element which `store` copies exists, or None if it is known to."""
    load = store.value.value if isinstance(store.value, tirx.Cast) else store.value
    indices = list(load.indices)
    if not load.source.same_as(op.src.source):  # it reads a copy that was set aside
        indices = [axis.min + index for axis, index in zip(op.src.region, indices, strict=True)]
    return inside_tensor(op.src.source, dict(enumerate(indices)), context.facts)
