"""Runs the ordered loops of a stock TVMScript kernel in parallel, where that changes nothing."""

from typing import Any

from tvm import tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import check_independent, dependences
from ascend_lang.tir_passes.ir.regions import PARALLEL, SERIAL, TRY_PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import collect, mutate, with_body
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
        kind = PARALLEL if _is_valid(parallel, context) else SERIAL
        return loop(stmt.loop_var, stmt.extent, inner, stmt.span, kind)

    return mutate(body, (tirx.For, on_loop))


def _is_valid(parallel: tirx.For, context: Context) -> bool:
    # In order, repeated indices of a scatter are fine: the last store wins.
    if any(found.is_scatter for found in dependences(parallel, context)):
        return False
    try:
        check_independent(isolate_reductions(parallel, context), context)
    except KernelError:
        return False
    return not collect(parallel, (tirx.Break, tirx.Continue))
