"""The passes that take SIMD regions from tile TIR to instructions. See docs/simd.md."""

from collections.abc import Callable

from tvm import tirx

from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import check_independent
from ascend_lang.tir_passes.analysis.walk import rewrite_regions
from ascend_lang.tir_passes.ir.ops.tile import Reduce, TileOp, tile_op
from ascend_lang.tir_passes.ir.regions import SIMD
from ascend_lang.tir_passes.ir.traverse import collect, variables
from ascend_lang.tir_passes.loops.nests import parallel_loops, without_single_trips
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.loops.tile_loops import lower_tile_ops, tile_op_as_loops
from ascend_lang.tir_passes.options import Options, Transform
from ascend_lang.tir_passes.simd.allocate.allocation import allocate
from ascend_lang.tir_passes.simd.allocate.program import MachineFunction
from ascend_lang.tir_passes.simd.barriers import insert_barriers
from ascend_lang.tir_passes.simd.loop_rules.hoisting import with_plain_loops
from ascend_lang.tir_passes.simd.loop_rules.induction import substitute_inductions
from ascend_lang.tir_passes.simd.optimise import argmax
from ascend_lang.tir_passes.simd.optimise.accumulators import simplify_reductions
from ascend_lang.tir_passes.simd.optimise.forwarding import drop_unread, forward_stores
from ascend_lang.tir_passes.simd.optimise.fusion import fuse_loops
from ascend_lang.tir_passes.simd.optimise.interleave import interleave_rows
from ascend_lang.tir_passes.simd.optimise.reuse import reuse_loads
from ascend_lang.tir_passes.simd.regions import (
    has_intrinsics,
    has_own_intrinsics,
    with_buffers_first,
)
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.fusion import fuse_instructions
from ascend_lang.tir_passes.simd.select.statements import StatementSelector
from ascend_lang.tir_passes.simd.vectorise.arrays import split_local_arrays
from ascend_lang.tir_passes.simd.vectorise.serial import parallelise_serial_loops
from ascend_lang.tir_passes.simd.vectorise.statements import vectorise


def _on_bodies(rule: Callable[[tirx.Stmt, Context, Options], tirx.Stmt]) -> Transform:
    """The pass that applies `rule` to the body of each SIMD region."""
    return lambda func, options: rewrite_regions(
        func, SIMD, lambda region, context: rule(region.body, context, options)
    )


@_on_bodies
def tile_ops_to_loops(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Leaves: no tile operation, no loop of one iteration, and UB buffers declared first."""
    # The one-pass search has scratch tiles, which the trips of a parallel loop could not share.
    nested = any(map(tile_op, collect(parallel_loops(body), tirx.Evaluate)))
    has_room = options.optimise and not options.pack_rows and not nested

    def lower(op: TileOp, at: Context) -> tirx.Stmt:
        if has_room and isinstance(op, Reduce) and argmax.suits_one_pass(op, at):
            return argmax.in_one_pass(op)
        return tile_op_as_loops(op, at, options.target)

    return with_buffers_first(without_single_trips(lower_tile_ops(body, context, lower)))


@_on_bodies
def isolate_lane_reductions(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Leaves: parallel loops that are independent but for their accumulators."""
    body = isolate_reductions(body, context)
    check_independent(body, context)
    return body


@_on_bodies
def parallelise(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Make serial loops parallel where that keeps their meaning."""
    return parallelise_serial_loops(body, context, reorder_sums=options.precision != "exact")


@_on_bodies
def fuse(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    return fuse_loops(body, context) if options.optimise else body


@_on_bodies
def forward(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Pass stored values straight to the loads that follow, and delete what is then unread."""
    return drop_unread(forward_stores(body, context), context) if options.optimise else body


@_on_bodies
def merge_reductions(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Cross lanes less often, and in narrower types."""
    if not options.optimise or has_intrinsics(body):
        return body
    return drop_unread(simplify_reductions(body, context), context)


@_on_bodies
def keep_in_registers(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Load nothing twice, and delete the stores that are then unread."""
    if not options.optimise or has_own_intrinsics(body):
        return body
    return drop_unread(reuse_loads(body, context), context)


@_on_bodies
def interleave(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Fill the registers that are left with further rows."""
    if not options.optimise or has_own_intrinsics(body):
        return body
    return interleave_rows(body, context, options.target)


@_on_bodies
def split_arrays(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Leaves: a variable for each element of a local array, since registers have no index."""
    return split_local_arrays(body)


@_on_bodies
def name_inductions(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Compute from the counters what a loop would carry in a scalar variable."""
    return substitute_inductions(body)


@_on_bodies
def lower_parallel(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    return vectorise(body, context, options)


@_on_bodies
def order_memory(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    return insert_barriers(body, context)


def legalise(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Turn each SIMD region into named registers and `Reg::` calls.

    Needs: vector TIR, with its barriers in place.
    Leaves: only instructions and types that the instruction table lists, and in loops no scalar
    work but address arithmetic.
    """
    return rewrite_regions(func, SIMD, lambda region, at: _legalised(region, at, options))


def _legalised(region: tirx.AttrStmt, context: Context, options: Options) -> tirx.Stmt:
    kept = (v for v in variables(region) if (v if tirx.is_buffer_var(v) else v.ty).dtype.lanes == 1)
    function = MachineFunction(taken_names={str(var.name) for var in kept})
    selector = StatementSelector(MachineBuilder(function, options, region.span))
    selector.block(region.body, context.facts)
    if options.optimise and options.precision != "exact":
        fuse_instructions(function.body)
    return with_plain_loops(allocate(function, region.body, context, options))
