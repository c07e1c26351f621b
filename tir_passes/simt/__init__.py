"""Lower each SIMT region to the code of one thread."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.thread_cache import changed_behind_cache
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.checks.indices import with_checked_indices
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, scope_of, view_bases
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, thread_number
from ascend_lang.tir_passes.ir.regions import SIMT, is_region, regions
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import (
    free_variables,
    mutate,
    rewrite,
    sequence,
    uses,
    with_body,
)
from ascend_lang.tir_passes.ir.values import INDEX
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simt import data_cache
from ascend_lang.tir_passes.simt.distribute import distribute
from ascend_lang.tir_passes.simt.division_of_work import divide_work
from ascend_lang.tir_passes.simt.hazards import insert_barriers
from ascend_lang.tir_passes.simt.loops import as_parallel_loops, private_variables
from ascend_lang.tir_passes.simt.plan import plan_region
from ascend_lang.tir_passes.simt.threads import Threads


def lower_simt(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Share out tile operations and parallel loops, and order the threads with barriers.

    Needs: each fragment is allocated in the one region that uses it; row pitches are final.
    Leaves: scalar code and the vendor's calls, with any UB scratch allocated in the region.
    """

    if not regions(func.body, SIMT):
        return func
    bases = view_bases(func.body)
    changed = changed_behind_cache(func.body, bases)

    def lowered(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        is_ours = is_region(stmt, SIMT)
        return _lower_region(stmt, Context(bases, facts), changed) if is_ours else stmt

    return rewrite_scalar_side(func, lowered)


def _lower_region(region: tirx.AttrStmt, context: Context, changed: set[ir.Var]) -> tirx.Stmt:
    threads = Threads(int(region.value), ir.Var("thread", INDEX))

    def on_index(call: ir.Call) -> ir.Expr:
        return threads.index if op_name(call) == simt.THREAD_INDEX else call

    def on_barrier(stmt: tirx.Evaluate) -> tirx.Stmt:
        return (
            api_stmt("asc_syncthreads", span=stmt.span) if op_name(stmt) == simt.BARRIER else stmt
        )

    known = Context(context.bases, context.facts.with_range(threads.index, threads.count))
    body = divide_work(rewrite(region.body, (ir.Call, on_index)), threads, known)
    private = private_variables(body)
    body = as_parallel_loops(body, known, private, threads.count)
    plan = plan_region(body, threads, private, known)
    body = with_checked_indices(insert_barriers(body, plan, context), known.facts)
    body = distribute(body, plan, region.span)
    body = sequence([data_cache.refresh(body, changed, threads, region.span), body])
    body = rewrite(body, (tirx.Evaluate, on_barrier))
    if uses(body, threads.index):
        index = tirx.Cast(INDEX, thread_number())
        body = sequence([tirx.Bind(threads.index, index, region.span), body])
    return with_body(region, body)


def localise_fragments(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Move the allocation of each fragment into the region that uses it."""
    homes: dict[ir.Var, tirx.AttrStmt] = {}
    for region in regions(func.body, SIMT):
        for var in filter(_is_fragment, free_variables(region.body)):
            if var in homes:
                message = f"the fragment `{var.name}` is in registers, which end with their region"
                hint = "put these statements into one `with T.SimtVF(...)`, or use T.alloc_shared"
                raise error_at(region, "misplaced", message, help=hint)
            homes[var] = region

    def on_allocation(stmt: tirx.AllocBuffer, _mutator: Any) -> tirx.Stmt:
        return sequence([]) if _is_fragment(stmt.buffer) else stmt

    def on_region(region: tirx.AttrStmt, _mutator: Any) -> tirx.Stmt:
        own = [
            tirx.AllocBuffer(f, span=f.span) for f, home in homes.items() if home.same_as(region)
        ]
        return with_body(region, sequence([*own, region.body])) if own else region

    return mutate(func, (tirx.AllocBuffer, on_allocation), (tirx.AttrStmt, on_region))


def _is_fragment(var: ir.Var) -> bool:
    return bool(tirx.is_buffer_var(var)) and scope_of(var) == FRAGMENT
