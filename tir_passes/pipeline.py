"""The one ordered list of passes, and the runner that verifies and reports each stage."""

from collections.abc import Callable
from dataclasses import replace

import tvm
from tvm import tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes import simd, simt
from ascend_lang.tir_passes.analysis.effects import declare_accesses
from ascend_lang.tir_passes.checks.indices import check_indices
from ascend_lang.tir_passes.checks.kernel import check_kernel
from ascend_lang.tir_passes.checks.windows import check_windows
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import through_tvm
from ascend_lang.tir_passes.ir.verify import verify, verify_lowered
from ascend_lang.tir_passes.loops.jumps import remove_jumps
from ascend_lang.tir_passes.loops.parallelise import find_parallel_loops
from ascend_lang.tir_passes.memory.copies.emit import lower_copies
from ascend_lang.tir_passes.memory.copies.staging import stage_copies
from ascend_lang.tir_passes.memory.lifetimes import narrow_lifetimes
from ascend_lang.tir_passes.memory.plan_ub import plan_ub
from ascend_lang.tir_passes.memory.row_pitch import choose_row_pitch
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.scalar.floats import lower_scalars
from ascend_lang.tir_passes.scalar.integers import lower_integers
from ascend_lang.tir_passes.simd.select import legalise
from ascend_lang.tir_passes.sync.insert import insert_flags
from ascend_lang.tir_passes.sync.scalar_cache import bypass_scalar_cache
from ascend_lang.tir_passes.sync.scalar_flow import simplify_scalar_flow

Pass = Callable[[tirx.PrimFunc, Options], tirx.PrimFunc]

PASSES: dict[str, Pass] = {
    "CheckKernel": check_kernel,
    "CheckWindows": check_windows,
    "LocaliseFragments": simt.localise_fragments,
    "FindParallelLoops": find_parallel_loops,
    "RemoveJumps": remove_jumps,
    "SimplifyScalarFlow": simplify_scalar_flow,
    "ChooseRowPitch": choose_row_pitch,
    "StageCopies": stage_copies,  # after the pitch, which decides what DMA can do alone
    "NarrowLifetimes": narrow_lifetimes,
    "DeclareAccesses": declare_accesses,  # while regions still show whole tiles
    **simd.LOOP_PASSES,
    "CheckIndices": check_indices,  # after fusion, which the checks would only hinder
    **simd.VECTOR_PASSES,
    "Legalise": legalise,
    "LowerSimt": simt.lower_simt,
    "PlanUB": plan_ub,  # after every pass that adds or drops a buffer
    "InsertFlags": insert_flags,  # shared addresses make hazards that names do not show
    "BypassScalarCache": bypass_scalar_cache,
    "LowerCopies": lower_copies,
    "LowerScalars": lower_scalars,
    "LowerIntegers": lower_integers,  # last: every pass may add index arithmetic
}


def lower(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    """Run every pass. Returns each stage by its pass's name, from "input" to lowered TIR."""
    try:
        return _run_passes(func, options)
    except KernelError as error:
        if error.code != "ub-overflow" or options.pack_rows:
            raise
    return _run_passes(func, replace(options, pack_rows=True))


def _run_passes(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    stages = {"input": func}
    for name, transform in PASSES.items():
        try:
            stages[name] = _run_as_tvm_pass(name, transform, func, options)
        except RecursionError as error:
            message = "a chain of values, each made from the one before, is too long to analyse"
            raise error_at(func, "too-large", message, help="use a run-time loop") from error
        if not stages[name].same_as(func):
            verify(stages[name], name)
        func = stages[name]
    verify_lowered(func)
    return stages


def _run_as_tvm_pass(
    name: str, transform: Pass, func: tirx.PrimFunc, options: Options
) -> tirx.PrimFunc:
    """Go through TVM's pass manager, so that its instruments see our passes too."""

    def run(apply: Callable[[tirx.PrimFunc], tirx.PrimFunc]) -> tirx.PrimFunc:
        tvm_pass = tirx.transform.prim_func_pass(lambda f, _m, _c: apply(f), opt_level=0, name=name)
        return tvm_pass(tvm.IRModule({"kernel": func}))["kernel"]

    return through_tvm(run, lambda current: transform(current, options))
