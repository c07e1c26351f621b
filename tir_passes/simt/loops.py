"""Bring all the work of a region into the form of checked parallel loops."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import accesses, declared, stored
from ascend_lang.tir_passes.analysis.dependence import Context, check_independent
from ascend_lang.tir_passes.ir.buffers import LOCAL, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import calls_of
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    rewrite,
    same,
    sequence,
    variables,
    with_body,
)
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.loops.tile_loops import lower_tile_ops
from ascend_lang.tir_passes.simt.round_trip import skip_large_fragments
from ascend_lang.tir_passes.simt.tiles import shared_loops


def private_variables(body: tirx.Stmt) -> set[ir.Var]:
    """What parallel loops write, but each thread has for itself, though it is declared outside.

    These are local arrays, variables that the user goes on to combine across threads, and
    variables that only serve as temporaries inside the loops.
    """
    loops = parallel_loops(body)
    outer = {var for loop in loops for var in stored(loop)}.difference(*map(declared, loops))
    combined = sources(body, calls_of(body, simt.WARP_REDUCE, simt.ALL_REDUCE))
    return {
        var
        for var in outer
        if scope_of(var) == LOCAL
        or (scope_of(var) == VARIABLE and (var in combined or _is_temporary(var, body)))
    }


def sources(body: tirx.Stmt, values: list[ir.Expr]) -> set[ir.Var]:
    """The variables that these values are made of, also by way of named values."""
    found = set(variables(values))
    for bind in reversed(collect(body, tirx.Bind)):
        if bind.var in found:
            found.update(variables(bind.value))
    return found


def _is_temporary(var: ir.Var, body: tirx.Stmt) -> bool:
    """Whether every read follows a plain assignment in the same iteration."""
    assigned = None
    for access in (a for a in accesses(body) if a.buffer.same_as(var)):
        nest = [loop for loop in access.loops if loop.kind == PARALLEL]
        if assigned is not None and assigned[0] == nest and _within(access, assigned[1]):
            continue
        if not access.writes:
            return False
        assigned = (nest, access) if nest else None
    return True


def _within(access: Any, first: Any) -> bool:
    pairs = ((access.loops, first.loops), (access.guards, first.guards))
    return all(same(list(inner[: len(outer)]), list(outer)) for inner, outer in pairs)


def as_parallel_loops(
    body: tirx.Stmt, context: Context, private: set[ir.Var], threads: int
) -> tirx.Stmt:
    """Check the user's loops, give their reductions accumulators, and expand tile operations."""
    if parallel_loops(body):
        body = isolate_reductions(_declaring(body, private), context)
        check_independent(body, context)
        body = _declaring_once(body, private)
    return lower_tile_ops(skip_large_fragments(body, threads), context, shared_loops)


def _declaring(body: tirx.Stmt, private: set[ir.Var]) -> tirx.Stmt:
    """Declare private variables again inside each loop, so that they carry no dependence."""
    again = [tirx.DeclBuffer(var, data=var.data) for var in private]

    def on_loop(loop: tirx.For) -> tirx.Stmt:
        is_innermost = is_parallel(loop) and not parallel_loops(loop.body)
        return with_body(loop, sequence([*again, loop.body])) if is_innermost else loop

    return rewrite(body, (tirx.For, on_loop)) if private else body


def _declaring_once(body: tirx.Stmt, private: set[ir.Var]) -> tirx.Stmt:
    def on_view(view: tirx.DeclBuffer) -> tirx.Stmt:
        return sequence([]) if view.buffer in private else view

    return rewrite(body, (tirx.DeclBuffer, on_view)) if private else body
