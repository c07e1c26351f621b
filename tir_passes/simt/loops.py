"""Check the parallel loops that the user wrote, and find the variables that are private in them."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses, stored
from ascend_lang.tir_passes.analysis.dependence import check_independent
from ascend_lang.tir_passes.analysis.varying import ValueFlow
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import LOCAL, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import calls_of
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.traverse import rewrite, sequence, variables
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.loops.reductions import isolate_reductions
from ascend_lang.tir_passes.simt.layouts import accesses_by_buffer
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass


@region_pass
def isolate_thread_reductions(region: ThreadRegion) -> tirx.Stmt:
    """Leaves: parallel loops that are independent but for their accumulators; `PRIVATE` marks."""
    if not parallel_loops(region.body):
        return region.body
    private, context = private_variables(region.body), region.context
    body = isolate_reductions(_declared_in_loops(region.body, private), context)
    check_independent(body, context)

    def on_declaration(stmt: tirx.AllocBuffer | tirx.DeclBuffer) -> tirx.Stmt:
        if stmt.buffer not in private:
            return stmt
        is_repeat = isinstance(stmt, tirx.DeclBuffer)
        return sequence([]) if is_repeat else traverse.annotated(stmt, {simt.PRIVATE: 1})

    return rewrite(body, ((tirx.AllocBuffer, tirx.DeclBuffer), on_declaration))


def private_variables(body: tirx.Stmt) -> set[ir.Var]:
    """What parallel loops write, but each thread has for itself, though it is declared outside.

    These are local arrays, variables that the user goes on to combine across threads, and
    variables that only serve as temporaries inside the loops.
    """
    loops = parallel_loops(body)
    inner = {var for loop in loops for var in traverse.defined_variables(loop)}
    outer = {var for loop in loops for var in stored(loop)} - inner
    arrays = {var for var in outer if scope_of(var) == LOCAL}
    scalars = {var for var in outer if scope_of(var) == VARIABLE}
    if not scalars:
        return arrays
    combined = named_sources(body, calls_of(body, simt.WARP_EXCHANGE, *simt.REDUCTIONS))
    found = accesses_by_buffer(element_accesses(body))
    return arrays | {var for var in scalars if var in combined or _is_temporary(found[var])}


def named_sources(body: tirx.Stmt, values: list[ir.Expr]) -> set[ir.Var]:
    """The variables that these values read, directly or through names."""
    flow = ValueFlow(body, follows=lambda step: isinstance(step.stmt, tirx.Bind))
    return flow.sources(variables(values))


def _is_temporary(found: list[Access]) -> bool:
    """Whether each of a variable's reads follows a plain assignment in the same iteration."""
    assigned = None
    for access in found:
        nest = list(filter(is_parallel, access.loops))
        if assigned is not None and assigned[0] == nest and _is_dominated(access, assigned[1]):
            continue
        if not access.writes:
            return False
        assigned = (nest, access) if nest else None
    return True


def _is_dominated(access: Access, first: Access) -> bool:
    """Whether all the loops and conditions around `first` are around a later `access` too."""
    pairs = ((access.loops, first.loops), (access.guards, first.guards))
    return all(traverse.same(list(inner[: len(outer)]), list(outer)) for inner, outer in pairs)


def _declared_in_loops(body: tirx.Stmt, private: set[ir.Var]) -> tirx.Stmt:
    """Declare private variables again inside each loop, so that they carry no dependence."""

    def on_outer_loop(root: tirx.For, mutator: Any) -> tirx.Stmt:
        if not is_parallel(root):
            return mutator.default_mutate(root)
        again = [tirx.DeclBuffer(var, data=var.data) for var in variables(root) if var in private]

        def on_loop(loop: tirx.For) -> tirx.Stmt:
            is_innermost = is_parallel(loop) and not parallel_loops(loop.body)
            return traverse.with_body(loop, sequence([*again, loop.body])) if is_innermost else loop

        return rewrite(root, (tirx.For, on_loop))

    return traverse.mutate(body, (tirx.For, on_outer_loop)) if private else body
