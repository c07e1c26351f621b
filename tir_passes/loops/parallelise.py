"""Runs the ordered loops of a stock TVMScript kernel in parallel, where that changes nothing."""

from typing import Any

from tvm import tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import check_independent, dependences
from ascend_lang.tir_passes.ir.regions import PARALLEL, SERIAL, TRY_PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import collect, mutate, with_body
from ascend_lang.tir_passes.loops.nests import with_kind
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.options import Options


def find_parallel_loops(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: no `TRY_PARALLEL` loop. Each is parallel if it is independent or a reduction."""
    if not any(TRY_PARALLEL in each.annotations for each in collect(func.body, tirx.For)):
        return func
    return with_body(func, _marked(func.body, Context().unpromised()))


def _marked(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    def on_loop(stmt: tirx.For, _mutator: Any) -> tirx.Stmt:
        inner = _marked(stmt.body, context.inside(stmt))
        if TRY_PARALLEL not in stmt.annotations:
            return with_body(stmt, inner)
        parallel = loop(stmt.loop_var, stmt.extent, inner, stmt.span, PARALLEL)
        jumps = collect(parallel, (tirx.Break, tirx.Continue))
        is_valid = not jumps and isolated_if_independent(parallel, context) is not None
        return parallel if is_valid else with_kind(parallel, SERIAL)

    return mutate(body, (tirx.For, on_loop))


def isolated_if_independent(parallel: tirx.For, context: Context) -> tirx.Stmt | None:
    """An ordered loop that was made parallel, with its reductions isolated, if that is valid."""
    if any(found.is_scatter for found in dependences(parallel, context)):
        return None  # its indices may repeat, and then the last store counts
    try:
        check_independent(isolated := isolate_reductions(parallel, context), context)
    except KernelError:
        return None
    return isolated
