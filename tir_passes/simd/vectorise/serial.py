"""Treat a serial loop as parallel where its order cannot matter, so that it too fills the lanes."""

from typing import Any

from tvm import tirx

from ascend_lang.hardware.dtypes import F32
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.ops.checks import shows
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.traverse import collect, variables
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops, with_kind
from ascend_lang.tir_passes.loops.parallelise import isolated_if_independent
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.scalars import ScalarDemand
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap
from ascend_lang.tir_passes.simd.vectorise.layout import most_trips, trip_limits


def parallelise_serial_loops(body: tirx.Stmt, context: Context, reorder_sums: bool) -> tirx.Stmt:
    if all(map(is_parallel, collect(body, tirx.For))):
        return body
    scalars = ScalarDemand.of(body).required

    def promoted(stmt: tirx.Stmt, context: Context) -> tirx.Stmt:
        def on_loop(loop: tirx.For, _mutator: Any) -> tirx.Stmt:
            loop = traverse.with_body(loop, promoted(loop.body, context.inside(loop)))
            if is_parallel(loop) or any(is_variable(v) and v in scalars for v in stored(loop)):
                return loop
            if has_intrinsics(loop) or shows(loop) or _has_ordered_sum(loop, reorder_sums):
                return loop
            return loop if _holds_unbounded_loop(loop, context) else _as_parallel(loop, context)

        return traverse.mutate(stmt, (tirx.For, on_loop))

    return promoted(body, context.unpromised())


def _holds_unbounded_loop(loop: tirx.For, context: Context) -> bool:
    """Whether lanes would each have their own extent for an inner loop, with no known limit."""
    own = traverse.defined_variables(loop)
    inner = [each for each in collect(loop.body, tirx.For) if own & set(variables(each.extent))]
    if not inner or parallel_loops(loop.body):
        return False
    limits, mapping = trip_limits(loop, context.facts), LaneMap(context.facts)
    return any(most_trips(each, mapping, limits[each.loop_var]) is None for each in inner)


def _as_parallel(loop: tirx.For, context: Context) -> tirx.Stmt:
    """The loop as a parallel one, or as it is if its iterations depend on each other."""
    parallel = isolated_if_independent(with_kind(loop, PARALLEL), context)
    remaining = [] if parallel is None else parallel_loops(parallel)
    return parallel if any(each.loop_var.same_as(loop.loop_var) for each in remaining) else loop


def _has_ordered_sum(loop: tirx.For, reorder_sums: bool) -> bool:
    """Whether it adds up floats in a way that another order or a wider sum would change."""
    for store in collect(loop, tirx.BufferStore):
        update, element = match_update(store), element_type(store.buffer)
        is_sum = update is not None and update.kind == "sum" and element.is_float
        is_kept = element is not F32 or not reorder_sums
        if is_sum and is_kept and not any(i.same_as(loop.loop_var) for i in store.indices):
            return True
    return False
