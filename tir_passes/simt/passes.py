"""The short passes on SIMT regions. Each longer one has a module beside this one."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.checks.indices import with_checked_indices
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import is_fragment
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.lowered import api_call, thread_number
from ascend_lang.tir_passes.ir.regions import SIMT, with_regions
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence
from ascend_lang.tir_passes.ir.values import INDEX
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simt.exchange import shuffled
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass


def localise_fragments(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: each fragment is allocated in the one region that uses it."""
    used: set[ir.Var] = set()

    def on_allocation(stmt: tirx.AllocBuffer, _mutator: Any) -> tirx.Stmt:
        return sequence([]) if is_fragment(stmt.buffer) else stmt

    def on_region(region: tirx.AttrStmt, _mutator: Any) -> tirx.Stmt:
        fragments = list(filter(is_fragment, traverse.free_variables(region.body)))
        for var in (var for var in fragments if var in used):
            message = f"the fragment `{var.name}` is in registers, which end with their region"
            hint = "put these statements into one `with T.SimtVF(...)`, or use T.alloc_shared"
            raise error_at(region, "misplaced", message, help=hint)
        used.update(fragments)
        allocations = [tirx.AllocBuffer(var, span=var.span) for var in fragments]
        return traverse.with_body(region, sequence([*allocations, region.body]))

    if not any(is_fragment(stmt.buffer) for stmt in collect(func.body, tirx.AllocBuffer)):
        return func
    return traverse.mutate(func, (tirx.AllocBuffer, on_allocation), (tirx.AttrStmt, on_region))


def name_thread_index(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: each region starts by binding the thread's index to a name, and uses only that."""

    def named(region: tirx.AttrStmt) -> tirx.Stmt:
        index = ir.Var("thread", INDEX)
        rule = ir.Call, lambda call: index if op_name(call) == simt.THREAD_INDEX else call
        body = rewrite(region.body, rule)
        return sequence([tirx.Bind(index, simt.thread_index(), region.span), body])

    return with_regions(func, SIMT, named)


@region_pass
def check_indices(region: ThreadRegion) -> tirx.Stmt:
    """Leaves: each index that is not sure to lie inside its axis is marked for the emulator."""
    return with_checked_indices(region.body, region.context.facts)


def lower_thread_calls(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: the vendor's calls for the thread's index, barriers, atomics and shuffles."""

    def on_call(call: ir.Call) -> ir.Expr:
        name = op_name(call)
        if name == simt.ATOMIC:
            kind, dtype = attribute(call, "kind"), str(call.ty.dtype)
            return api_call(f"asc_atomic_{kind}", (), list(call.args), dtype, call.span)
        if name == simt.WARP_EXCHANGE:
            function, is_shuffle = attribute(call, "function"), len(call.args) > 1
            if is_shuffle:
                return shuffled(function, *call.args)
            return api_call(function, (), list(call.args), str(call.ty.dtype), call.span)
        if name == simt.BARRIER:
            return api_call("asc_syncthreads", span=call.span)
        return tirx.Cast(INDEX, thread_number()) if name == simt.THREAD_INDEX else call

    def lowered(region: tirx.AttrStmt) -> tirx.Stmt:
        index, *rest = traverse.statements(rewrite(region.body, (ir.Call, on_call)))
        return sequence([index if traverse.uses(rest, index.var) else None, *rest])

    return with_regions(func, SIMT, lowered)
