"""Decide which tile operations each thread does by itself, and check the work that is shared.

Any thread may get any iteration of shared work, so that work must not depend on the thread.
"""

import itertools
from collections import Counter
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import element_accesses, stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.buffers import LOCAL, UB, new_buffer, scope_of
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops.lowered import assertion
from ascend_lang.tir_passes.ir.ops.tile import (
    Copy,
    TileOp,
    is_atomic,
    targets_of,
    tile_op,
    tile_ops_in,
    tiles_of,
)
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, variables
from ascend_lang.tir_passes.ir.values import as_index, element_type
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.simt.branches import branch
from ascend_lang.tir_passes.simt.layouts import parallel_counters
from ascend_lang.tir_passes.simt.loops import private_variables
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.threads import Threads
from ascend_lang.tir_passes.simt.tiles import per_thread_loops
from ascend_lang.tir_passes.simt.uniformity import Uniformity, VariesBy


@region_pass
def divide_work(region: ThreadRegion) -> tirx.Stmt:
    """Leaves: every tile operation and parallel loop that remains is the same for all threads."""
    body = region.body
    if not parallel_loops(body) and not tile_ops_in(body):
        return body
    uniformity = uniformity_of_tiles(body, region.threads)

    def divided(block: tirx.Stmt, context: Context) -> tirx.Stmt:
        def on_loop(loop: tirx.For, _mutator: Any) -> tirx.Stmt:
            if not is_parallel(loop):
                return traverse.with_body(loop, divided(loop.body, context.inside(loop)))
            _refuse_partly_written_arrays(loop, body)
            return _required_uniform(loop, uniformity)

        def on_call(stmt: tirx.Evaluate, _mutator: Any) -> tirx.Stmt:
            if (op := tile_op(stmt)) is None:
                return stmt
            is_round_trip = isinstance(op, Copy) and op.round_trip  # shared, like its reduction
            if is_round_trip or not is_per_thread(op, stmt, uniformity):
                return _required_uniform(stmt, uniformity)
            for target in targets_of(op):
                _refuse_one_fragment_for_all(target, stmt, uniformity)
            return per_thread_loops(op, context, region.target)

        return traverse.mutate(block, (tirx.For, on_loop), (tirx.Evaluate, on_call))

    return divided(body, region.context)


@memoised
def uniformity_of_tiles(body: tirx.Stmt, threads: Threads) -> Uniformity:
    """For a body that still has its tile operations, and so no `PRIVATE` marks yet."""
    return Uniformity(body, threads, private_variables(body))


def is_per_thread(op: TileOp, stmt: tirx.Stmt, uniformity: Uniformity) -> bool:
    """Whether each thread would do `op` by itself, in the place of `stmt`."""
    if any(is_variable(side.source) for side in tiles_of(op).values()):
        return True
    varying = uniformity.varying_before(stmt, op.stmt())
    if set(varying.values()) != {VariesBy.REDUCTION}:
        return bool(varying)
    # The operands differ only if the results of reductions do. If all the threads would write the
    # same elements, then those results are meant to agree.
    has_own_target = not varying.keys().isdisjoint(variables(targets_of(op)))
    return is_atomic(op) or has_own_target or uniformity.is_divergent(stmt)


def _refuse_one_fragment_for_all(
    tile: ir.TensorRegion, stmt: tirx.Stmt, uniformity: Uniformity
) -> None:
    target = tile.source
    is_contested = uniformity.threads.count > 1 and not uniformity.is_divergent(stmt)
    if buffers.is_fragment(target) and is_contested and not uniformity.varying_before(stmt, tile):
        message = (
            f"each thread would write its own values to the same elements of `{target.name}`, "
            "but the threads have one fragment between them"
        )
        raise error_at(stmt, "misplaced", message, help="use T.alloc_local for a thread's own tile")


def _refuse_partly_written_arrays(loop: tirx.For, body: tirx.Stmt) -> None:
    """After `own[j] = x[j]` in a parallel loop, a thread has only the elements that it got."""
    for access in element_accesses(loop):
        array, counters = access.buffer, parallel_counters(access)
        if not access.writes or scope_of(array) != LOCAL or match_update(access.stmt):
            continue
        is_spread = any(traverse.uses(list(access.indices), counter) for counter in counters)
        if is_spread and _reads(body)[array] > _reads(loop)[array]:
            message = (
                f"each thread has its own `{array.name}`, "
                "and would write only the elements of its share of this T.Parallel loop"
            )
            hint = "use `range` for this loop, or T.alloc_fragment for a shared tile"
            raise error_at(access.stmt, "misplaced", message, help=hint)


@memoised
def _reads(stmt: tirx.Stmt) -> Counter[ir.Var]:
    """How many loads and tile operands name each buffer."""
    return Counter(node.source for node in traverse.collect(stmt, (ir.TensorLoad, ir.TensorRegion)))


def _required_uniform(work: tirx.Stmt, uniformity: Uniformity) -> tirx.Stmt:
    """Refuse shared work that depends on the thread. Where only a run can tell, test it first."""
    if uniformity.is_divergent(work):
        return work  # refused when the layouts are chosen
    own = traverse.defined_variables(work) | set(stored(work))
    threads, tests = uniformity.threads, []
    for var, reason in uniformity.varying_before(work, work).items():
        if var not in own and reason == VariesBy.THREAD:
            what = "the thread's index" if var.same_as(threads.index) else f"`{var.name}`"
            message = (
                "any thread may run any iteration of a T.Parallel loop, "
                f"but this one uses {what}, which differs between threads"
            )
            hint = (
                "use `range(n)` for a loop that each thread runs, "
                "or `range(thread, n, threads)` to divide one among them"
            )
            raise error_at(work, "misplaced", message, help=hint)
        if var not in own and reason == VariesBy.REDUCTION:
            tests.append(_assert_uniform(var, threads, work.span))
    return sequence([*tests, work])


def _assert_uniform(var: ir.Var, threads: Threads, span: ir.Span | None) -> tirx.Stmt:
    """Compare each thread's `var` with the first thread's, by way of the UB."""
    values = [var]
    if tirx.is_buffer_var(var):
        values = [var[at] for at in itertools.product(*map(range, buffers.static_shape(var)))]
    first = new_buffer(f"{var.name}_first", [len(values)], element_type(var).name, UB, span)
    message = f"the threads share this work, but `{var.name}` differs between them"
    stores, tests = [], []
    for position, value in enumerate(values):
        stores.append(tirx.BufferStore(first, value, [as_index(position)], span))
        agrees = tirx.EQ(first[position], value)
        if element_type(var).is_float:
            both_nan = tirx.And(tirx.NE(value, value), tirx.NE(first[position], first[position]))
            agrees = tirx.Or(agrees, both_nan)
        tests.append(assertion(agrees, message, in_threads=True, span=span))
    publish = branch(threads.is_first(), sequence(stores), span=span)
    return sequence([tirx.AllocBuffer(first, span=span), publish, *tests])
