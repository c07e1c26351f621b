"""The passes that take SIMD regions from tile TIR to vector TIR. docs/simd.md describes them."""

from collections.abc import Callable
from functools import partial

from tvm import tirx

from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import check_independent
from ascend_lang.tir_passes.analysis.walk import rewrite_regions
from ascend_lang.tir_passes.ir.regions import SIMD, with_regions
from ascend_lang.tir_passes.loops.nests import without_single_trips
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.loops.tile_loops import lower_tile_ops, tile_op_as_loops
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.barriers import insert_barriers
from ascend_lang.tir_passes.simd.optimise.forwarding import drop_unread, forward_stores
from ascend_lang.tir_passes.simd.optimise.fusion import fuse_loops
from ascend_lang.tir_passes.simd.optimise.interleave import interleave_rows
from ascend_lang.tir_passes.simd.optimise.reuse import reuse_loads
from ascend_lang.tir_passes.simd.regions import (
    has_own_intrinsics,
    with_buffers_first,
)
from ascend_lang.tir_passes.simd.vectorise.arrays import split_local_arrays
from ascend_lang.tir_passes.simd.vectorise.serial import parallelise_serial_loops
from ascend_lang.tir_passes.simd.vectorise.statements import vectorise


def tile_ops_to_loops(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: no tile operation, no loop of one iteration, and UB buffers declared first."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        loops = lower_tile_ops(body, context, partial(tile_op_as_loops, target=options.target))
        return with_buffers_first(without_single_trips(loops))

    return _on_bodies(func, rule)


def split_arrays(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: a variable for each element of a local array, since registers have no index."""
    return with_regions(func, SIMD, lambda region: split_local_arrays(region.body))


def isolate_lane_reductions(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: parallel loops that are independent but for their accumulators."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        body = isolate_reductions(body, context)
        check_independent(body, context)
        return body

    return _on_bodies(func, rule)


def parallelise(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Make serial loops parallel where that keeps their meaning."""
    reorder_sums = options.precision != "exact"
    return _on_bodies(func, partial(parallelise_serial_loops, reorder_sums=reorder_sums))


def fuse(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Merge neighbouring parallel loops."""
    return _on_bodies(func, fuse_loops) if options.optimise else func


def forward(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Pass stored values straight to the loads that follow, and delete what is then unread."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        return drop_unread(forward_stores(body, context), context)

    return _on_bodies(func, rule) if options.optimise else func


def lower_parallel(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: vector TIR."""
    return _on_bodies(func, lambda body, context: vectorise(body, context, options.optimise))


def keep_in_registers(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Load nothing twice, and delete the stores that are then unread."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        if has_own_intrinsics(body):
            return body
        return drop_unread(reuse_loads(body, context), context)

    return _on_bodies(func, rule) if options.optimise else func


def interleave(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Fill the registers that are left with further rows."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        return body if has_own_intrinsics(body) else interleave_rows(body, context, options.target)

    return _on_bodies(func, rule) if options.optimise else func


def order_memory(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: a barrier wherever one access to the UB must wait for another."""
    return _on_bodies(func, insert_barriers)


def _on_bodies(
    func: tirx.PrimFunc, rule: Callable[[tirx.Stmt, Context], tirx.Stmt]
) -> tirx.PrimFunc:
    return rewrite_regions(func, SIMD, lambda region, context: rule(region.body, context))
