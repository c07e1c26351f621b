"""The passes that take SIMD regions from tile TIR to vector TIR. docs/simd.md describes them."""

from tvm import tirx

from ascend_lang.tir_passes.analysis.dependence import Context, check_independent
from ascend_lang.tir_passes.loops.nests import without_single_trips
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.loops.tile_loops import lower_tile_ops
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.barriers import insert_barriers
from ascend_lang.tir_passes.simd.optimise.forwarding import drop_unread, forward_stores
from ascend_lang.tir_passes.simd.optimise.fusion import fuse_loops
from ascend_lang.tir_passes.simd.optimise.interleave import interleave_rows
from ascend_lang.tir_passes.simd.optimise.reuse import reuse_loads
from ascend_lang.tir_passes.simd.regions import (
    has_own_intrinsics,
    rewrite_regions,
    with_buffers_first,
)
from ascend_lang.tir_passes.simd.vectorise.arrays import split_local_arrays
from ascend_lang.tir_passes.simd.vectorise.serial import parallelise_serial_loops
from ascend_lang.tir_passes.simd.vectorise.statements import vectorise


def tile_ops_to_loops(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leave only loops, the parallel ones independent but for their accumulators."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        body = with_buffers_first(without_single_trips(lower_tile_ops(body, context)))
        body = isolate_reductions(split_local_arrays(body), context)
        check_independent(body, context)
        return parallelise_serial_loops(body, context, options.precision != "exact")

    return rewrite_regions(func, rule)


def fuse(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Fuse loops, and delete the temporaries that they passed to each other."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        return drop_unread(forward_stores(fuse_loops(body, context), context), context)

    return rewrite_regions(func, rule) if options.optimise else func


def lower_parallel(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    return rewrite_regions(func, lambda body, context: vectorise(body, context, options.optimise))


def keep_in_registers(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Load nothing twice, and fill the registers that are left with further rows."""

    def rule(body: tirx.Stmt, context: Context) -> tirx.Stmt:
        if has_own_intrinsics(body):
            return body
        return interleave_rows(drop_unread(reuse_loads(body, context), context), context)

    return rewrite_regions(func, rule) if options.optimise else func


def order_memory(func: tirx.PrimFunc, _options: Options) -> tirx.PrimFunc:
    return rewrite_regions(func, insert_barriers)


LOOP_PASSES = {"AscendSimdVFTileOpsToLoops": tile_ops_to_loops, "AscendSimdVFFuseLoops": fuse}
VECTOR_PASSES = {
    "AscendSimdVFLowerParallel": lower_parallel,
    "AscendSimdVFKeepInRegisters": keep_in_registers,
    "AscendSimdVFInsertBarriers": order_memory,  # last: the others remove and move accesses
}
