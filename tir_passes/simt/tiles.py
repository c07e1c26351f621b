"""Write a region's tile operations as loops over elements, clipped to their tensors."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.ir.buffers import GM, LOCAL, UB, scope_of, storage_bytes
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, Reduce, TileOp
from ascend_lang.tir_passes.ir.regions import PARALLEL, SERIAL
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, sequence
from ascend_lang.tir_passes.loops.nests import is_parallel, with_kind
from ascend_lang.tir_passes.loops.tile_loops import tile_op_as_loops, with_scalars_read
from ascend_lang.tir_passes.simt.layouts import PRIVATE_BYTES


def shared_loops(op: TileOp, context: Context) -> tirx.Stmt:
    """Parallel loops, which the threads divide among them."""
    loops = _loops(op, context, UB)
    if isinstance(op, Reduce) and op.batch > 1 and is_parallel(loops):
        return with_kind(loops, PARALLEL, {simt.BATCH: op.batch})
    return loops


def own_loops(op: TileOp, context: Context) -> tirx.Stmt:
    """Serial loops, which each thread runs in full."""
    loops = _loops(op, context, LOCAL)
    if any(storage_bytes(a.buffer) > PRIVATE_BYTES for a in collect(loops, tirx.AllocBuffer)):
        message = (
            "the result may overlap the input, and a thread cannot set aside more than "
            f"{PRIVATE_BYTES} bytes of it"
        )
        raise error_at(op.span, "unsupported", message, help="write the result to another buffer")
    return rewrite(loops, (tirx.For, lambda loop: with_kind(loop, SERIAL, {simt.OWN_TILE: 1})))


def _loops(op: TileOp, context: Context, scratch_scope: str) -> tirx.Stmt:
    reads, op = with_scalars_read(op, context)
    loops = tile_op_as_loops(op, context, scratch_scope)
    if isinstance(op, Copy | Fill):
        for loop in reversed(collect(loops, tirx.For)):
            context = context.inside(loop)

        def on_store(store: tirx.BufferStore, _mutator: Any) -> tirx.Stmt:
            return _element(store, op, context)

        loops = mutate(loops, (tirx.BufferStore, on_store))
    return sequence([*reads, loops])


def _element(store: tirx.BufferStore, op: Copy | Fill, context: Context) -> tirx.Stmt:
    """One element of a copy or a fill, left out where it overhangs a tensor."""
    buffer, indices, span = store.buffer, store.indices, store.span
    readable = _readable(store, op, context) if isinstance(op, Copy) else None
    stmt, leftover = store, None
    if op.atomic and buffer.same_as(op.dst.source):
        stmt = tirx.Evaluate(simt.atomic(op.atomic, buffer, indices, store.value, span), span)
    elif scope_of(buffer) != GM:
        leftover = tirx.BufferStore(buffer, simt.leftover(str(buffer.dtype)), indices, span)
    if readable is not None and isinstance(op, Copy) and op.pad_value is not None:
        value = tirx.Select(readable, store.value, op.pad_value)
        stmt = tirx.BufferStore(buffer, value, indices, span)
    elif readable is not None:
        stmt = tirx.IfThenElse(readable, stmt, leftover, span)
    writable = _inside_tensor(buffer, indices, context)
    return stmt if writable is None else tirx.IfThenElse(writable, stmt, None, span)


def _readable(store: tirx.BufferStore, op: Copy, context: Context) -> ir.Expr | None:
    load = store.value.value if isinstance(store.value, tirx.Cast) else store.value
    indices = list(load.indices)
    if not load.source.same_as(op.src.source):  # the input was set aside
        indices = [axis.min + index for axis, index in zip(op.src.region, indices, strict=True)]
    return _inside_tensor(op.src.source, indices, context)


def _inside_tensor(buffer: ir.Var, indices: Sequence[ir.Expr], context: Context) -> ir.Expr | None:
    """The test that an element exists, or None if it is known to."""
    tests = []
    for index, size in zip(indices, buffer.shape, strict=True) if scope_of(buffer) == GM else ():
        ends = index >= 0, index < size
        tests += [test for test in ends if not context.facts.proves(test)]
    return reduce(tirx.And, tests) if tests else None
