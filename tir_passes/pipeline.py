"""The one ordered list of passes, and the runner that verifies and reports each stage."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import tvm
from tvm import tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes.checks.cores import check_cores
from ascend_lang.tir_passes.checks.indices import check_indices
from ascend_lang.tir_passes.checks.kernel import check_kernel
from ascend_lang.tir_passes.checks.windows import check_windows
from ascend_lang.tir_passes.cube.block_scales import prepare_block_scales
from ascend_lang.tir_passes.cube.checks import check_slices
from ascend_lang.tir_passes.cube.cores import count_vector_cores, split_cores
from ascend_lang.tir_passes.cube.emit import lower_cube_ops
from ascend_lang.tir_passes.cube.hand_offs import stage_hand_offs
from ascend_lang.tir_passes.cube.layout import lay_out_tiles
from ascend_lang.tir_passes.cube.pipelining import address_late_stages, skew_loops
from ascend_lang.tir_passes.cube.products import split_products
from ascend_lang.tir_passes.ir import vocabularies as v
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import through_tvm
from ascend_lang.tir_passes.ir.verify import Verifier
from ascend_lang.tir_passes.loops.jumps import remove_jumps
from ascend_lang.tir_passes.loops.parallelise import find_parallel_loops
from ascend_lang.tir_passes.loops.small_types import lower_small_types
from ascend_lang.tir_passes.memory.copies.emit import lower_copies
from ascend_lang.tir_passes.memory.copies.sorted_rows import pad_sorted_rows
from ascend_lang.tir_passes.memory.copies.staging import stage_copies
from ascend_lang.tir_passes.memory.lifetimes import narrow_lifetimes
from ascend_lang.tir_passes.memory.plan_ub import plan_ub
from ascend_lang.tir_passes.memory.row_pitch import choose_row_pitch
from ascend_lang.tir_passes.memory.stacks import fit_scalar_stack
from ascend_lang.tir_passes.options import Options, Transform
from ascend_lang.tir_passes.scalar.floats import lower_scalars
from ascend_lang.tir_passes.scalar.integers import lower_integers
from ascend_lang.tir_passes.simd import passes as simd
from ascend_lang.tir_passes.simd.loop_rules.splitting import split_functions
from ascend_lang.tir_passes.simd.sorting.histograms import lower_histograms
from ascend_lang.tir_passes.simd.sorting.regions import use_sort_instructions
from ascend_lang.tir_passes.simt import passes as simt
from ascend_lang.tir_passes.simt.distribute import distribute
from ascend_lang.tir_passes.simt.division_of_work import divide_work
from ascend_lang.tir_passes.simt.hazards import insert_barriers
from ascend_lang.tir_passes.simt.loops import isolate_thread_reductions
from ascend_lang.tir_passes.simt.plan import choose_layouts
from ascend_lang.tir_passes.simt.round_trip import shorten_round_trips
from ascend_lang.tir_passes.simt.stack import fit_thread_stacks
from ascend_lang.tir_passes.simt.tiles import share_tile_ops
from ascend_lang.tir_passes.sync.caches import bypass_caches
from ascend_lang.tir_passes.sync.insert import insert_flags
from ascend_lang.tir_passes.sync.reader import declare_accesses
from ascend_lang.tir_passes.sync.scalar_flow import simplify_scalar_flow
from ascend_lang.tir_passes.sync.signals import drain_before_signals


class Pass(NamedTuple):
    name: str
    transform: Transform
    # What the kernel may hold from here on, for each place where that changes.
    leaves: tuple[v.Vocabulary, ...] = ()


# Comments say only why a pass stands where it does.
PASSES = (
    Pass("CheckKernel", check_kernel, (v.SCALAR_PARSED, v.SIMD_PARSED, v.SIMT_PARSED)),
    Pass("LowerSmallTypes", lower_small_types),  # before anything compares iterations
    Pass("CheckWindows", check_windows),
    Pass("CheckCores", check_cores),
    Pass("LocaliseFragments", simt.localise_fragments, (v.SCALAR_COPIES,)),
    Pass("FindParallelLoops", find_parallel_loops),
    Pass("RemoveJumps", remove_jumps, (v.SIMD_TILES, v.SIMT_TILES)),
    Pass("PadSortedRows", pad_sorted_rows),
    Pass("AscendSimdVFUseSortInstructions", use_sort_instructions),  # it adds scalar code
    Pass("FitScalarStack", fit_scalar_stack),  # so that what it moves is a tile like any other
    Pass("SimplifyScalarFlow", simplify_scalar_flow),
    Pass("CountVectorCores", count_vector_cores),  # once it is known what lies in the UB
    Pass("PrepareBlockScales", prepare_block_scales),
    Pass("LayOutCubeTiles", lay_out_tiles),
    Pass("StageHandOffs", stage_hand_offs),
    Pass("SplitProducts", split_products),
    Pass("CheckCubeSlices", check_slices),
    Pass("ChooseRowPitch", choose_row_pitch),
    Pass("StageCopies", stage_copies),  # after the pitch, which decides what DMA can do alone
    Pass("NarrowLifetimes", narrow_lifetimes),
    Pass("SkewLoops", skew_loops),  # live ranges show which tiles belong to one iteration
    Pass("AscendSimtVFNameThreadIndex", simt.name_thread_index),  # so that it stays in its region
    Pass("DeclareAccesses", declare_accesses),  # while regions still show whole tiles
    Pass("AscendSimdVFLowerHistograms", lower_histograms),
    Pass("AscendSimdVFTileOpsToLoops", simd.tile_ops_to_loops, (v.SIMD_LOOPS,)),
    Pass("AscendSimdVFSplitArrays", simd.split_arrays),
    Pass("AscendSimdVFIsolateReductions", simd.isolate_lane_reductions),
    Pass("AscendSimdVFParalleliseLoops", simd.parallelise),
    Pass("AscendSimdVFFuseLoops", simd.fuse),
    Pass("AscendSimdVFForwardStores", simd.forward),
    Pass("AscendSimdVFMergeReductions", simd.merge_reductions),  # once totals pass by name
    Pass("AscendSimdVFNameInductions", simd.name_inductions),
    Pass("CheckIndices", check_indices),  # after fusion, which the checks would only hinder
    Pass("AscendSimdVFLowerParallel", simd.lower_parallel, (v.SIMD_VECTORS,)),
    Pass("AscendSimdVFKeepInRegisters", simd.keep_in_registers),
    Pass("AscendSimdVFInterleaveRows", simd.interleave),
    Pass("AscendSimdVFSplitFunctions", split_functions),  # once the loops are final
    Pass("AscendSimdVFInsertBarriers", simd.order_memory),  # after all that moves accesses
    Pass("Legalise", simd.legalise, (v.SIMD_INSTRUCTIONS,)),
    Pass("AscendSimtVFShortenRoundTrips", shorten_round_trips),
    Pass("AscendSimtVFDivideWork", divide_work),
    Pass("AscendSimtVFIsolateReductions", isolate_thread_reductions),  # only in the user's loops
    Pass("AscendSimtVFTileOpsToLoops", share_tile_ops, (v.SIMT_LOOPS,)),
    Pass("AscendSimtVFChooseLayouts", choose_layouts),
    Pass("AscendSimtVFInsertBarriers", insert_barriers),  # layouts say who touches what
    Pass("AscendSimtVFCheckIndices", simt.check_indices),  # after all that compares indices
    Pass("AscendSimtVFDistribute", distribute, (v.SIMT_ONE_THREAD,)),
    Pass("AscendSimtVFFitStack", fit_thread_stacks),  # once each thread's arrays have their sizes
    Pass("LowerSimt", simt.lower_thread_calls, (v.SIMT_CALLS,)),
    # After every pass that adds or drops a buffer.
    Pass("PlanUB", plan_ub, (v.SCALAR_PLACED, v.SIMD_LOWERED, v.SIMT_LOWERED)),
    Pass("DrainBeforeSignals", drain_before_signals),  # its barriers make some flags needless
    Pass("InsertFlags", insert_flags),  # shared addresses make hazards that names do not show
    Pass("AddressLateStages", address_late_stages),
    Pass("BypassCaches", bypass_caches),
    Pass("LowerCopies", lower_copies, (v.SCALAR_LOWERED,)),
    Pass("LowerCubeOps", lower_cube_ops),
    Pass("SplitCores", split_cores, (v.SCALAR_DIVIDED,)),  # after all that sees one program
    Pass("LowerScalars", lower_scalars),
    Pass("LowerIntegers", lower_integers),  # last: every pass may add index arithmetic
)


def lower(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    """Run every pass. Returns each stage by its pass's name, from "input" to lowered TIR.

    If the UB overflows, all the passes run again with packed rows, and then with fuller stacks.
    """
    packed = replace(options, pack_rows=True)
    for attempt in (options, packed):
        try:
            return _run_passes(func, attempt)
        except KernelError as error:
            if error.code != "ub-overflow":
                raise
    return _run_passes(func, replace(packed, fill_stacks=True))


def _run_passes(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    stages, verifier = {"input": func}, Verifier(func)
    allowed: dict[str | None, v.Vocabulary] = {}
    for name, transform, leaves in PASSES:
        allowed.update((vocabulary.region, vocabulary) for vocabulary in leaves)
        try:
            stages[name] = _run_as_tvm_pass(name, transform, func, options)
            if leaves or not stages[name].same_as(func):
                verifier.verify(stages[name], name, allowed.values())
        except RecursionError as error:
            message = "a chain of values, each made from the one before, is too long to analyse"
            raise error_at(func, "too-large", message, help="use a run-time loop") from error
        func = stages[name]
    return stages


def _run_as_tvm_pass(
    name: str, transform: Transform, func: tirx.PrimFunc, options: Options
) -> tirx.PrimFunc:
    """Go through TVM's pass manager, so that its instruments see our passes too."""

    def run(apply: Callable[[tirx.PrimFunc], tirx.PrimFunc]) -> tirx.PrimFunc:
        tvm_pass = tirx.transform.prim_func_pass(lambda f, _m, _c: apply(f), opt_level=0, name=name)
        return tvm_pass(tvm.IRModule({"kernel": func}))["kernel"]

    return through_tvm(run, lambda current: transform(current, options))
