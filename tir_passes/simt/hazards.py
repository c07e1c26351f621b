"""Puts a barrier wherever one thread's access to memory must come after another thread's.

Code that the user orders with `bar_sync` is left alone: a barrier of the whole block between two
calls that are meant to meet would be a deadlock.
"""

from collections.abc import Hashable
from functools import reduce

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, accesses, element_accesses
from ascend_lang.tir_passes.analysis.barriers import BarrierPlacer, Order
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element
from ascend_lang.tir_passes.analysis.overlap import ANY_DISTANCE, OTHER_ITERATION, may_overlap
from ascend_lang.tir_passes.ir.calls import attribute, call_in, calls_of, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import bodies, collect, statements
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.simt.plan import WorkPlan
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.uniformity import Nesting

_KINDS = ("load", "store", "atomic")
_ORDERS = frozenset((a, b) for a in _KINDS for b in _KINDS if a != b or a == "store")


@region_pass
def insert_barriers(region: ThreadRegion) -> tirx.Stmt:
    """Needs: layouts."""
    placer = _ThreadBarriers(region.body, WorkPlan.of(region), region.outside)
    return placer.place(region.body, Nesting())


def is_block_barrier(stmt: tirx.Stmt, nesting: Nesting, threads: int) -> bool:
    """Whether this is a barrier of the user's that all the threads reach together."""
    named = call_in(stmt, simt.BAR_SYNC)
    is_whole = named is not None and attribute(named, "threads") == threads
    return (is_whole or op_name(stmt) == simt.SYNC_THREADS) and not nesting.divergent


def has_named_barrier(stmt: tirx.Stmt) -> bool:
    waits = (simt.GroupReduction.of(call).waiting for call in calls_of(stmt, simt.ALL_REDUCE))
    return any(waits) or bool(calls_of(stmt, simt.BAR_SYNC))


class _ThreadBarriers(BarrierPlacer[Nesting]):
    """The threads are seen as the iterations of one loop around the region."""

    def __init__(self, body: tirx.Stmt, plan: WorkPlan, context: Context) -> None:
        self._plan, self._facts = plan, context.facts
        self._each_thread = loop(plan.threads.index, plan.threads.count, body)
        found = element_accesses(self._each_thread, context)
        found = [access for access in found if plan.is_memory(access.buffer)]
        for stmt in collect(body, (tirx.Bind, tirx.Evaluate)):
            if call_in(stmt, simt.ATOMIC) is not None:
                found += [access for access in accesses(stmt, context) if access.writes]
        super().__init__(found, _ORDERS)

    def kind(self, access: Access) -> str:
        if not isinstance(access.footprint, Element):
            return "atomic"
        return "store" if access.writes else "load"

    def conflict(self, earlier: Access, later: Access, loop: tirx.Stmt | None) -> bool:
        # Any thread may get any iteration of a parallel loop.
        is_shared_out = any(map(is_parallel, earlier.loops + later.loops))
        distances = ANY_DISTANCE if is_shared_out else OTHER_ITERATION
        return may_overlap(earlier, later, self._each_thread, distances)

    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        return [simt.barrier(span)]

    def enforced_by(self, stmt: tirx.Stmt, scope: Nesting) -> frozenset[Order]:
        is_own = op_name(stmt) == simt.BARRIER
        is_barrier = is_own or is_block_barrier(stmt, scope, self._plan.threads.count)
        return _ORDERS if is_barrier else frozenset()

    def inside(self, stmt: tirx.Stmt, scope: Nesting) -> Nesting | None:
        inner = self._plan.uniformity.inside(stmt, scope)
        if not inner.in_step or (inner.divergent and has_named_barrier(stmt)):
            return None
        # A thread's own tile operation is one statement of the user's.
        is_own_tile = isinstance(stmt, tirx.For) and simt.OWN_TILE in stmt.annotations
        return None if is_own_tile or self._is_ordered_by_hand(stmt, scope) else inner

    def may_carry(self, loop: tirx.Stmt, scope: Nesting) -> bool:
        return not is_parallel(loop)

    def closed_positions(self, parts: list[tirx.Stmt], scope: Nesting) -> set[int]:
        by_hand = [at for at, stmt in enumerate(parts) if self._is_ordered_by_hand(stmt, scope)]
        between = range(by_hand[0] + 1, by_hand[-1] + 1) if by_hand else ()
        return {at for at in between if not parallel_loops(parts[at])}

    def _is_ordered_by_hand(self, stmt: tirx.Stmt, nesting: Nesting) -> bool:
        """Whether this is thread-level code with a `bar_sync` that not all threads call."""
        if not bodies(stmt) or not calls_of(stmt, simt.BAR_SYNC) or parallel_loops(stmt):
            return False
        inner = self._plan.uniformity.inside(stmt, nesting)
        parts = (each for part in bodies(stmt) for each in statements(part))
        return inner.divergent or any(self._is_ordered_by_hand(each, inner) for each in parts)

    def owner(self, access: Access, scope: Nesting) -> Hashable:
        """How an element's index gives the thread that touches it, if one thread alone does.

        Within one iteration of the parallel loops of `scope`, their counters no longer matter.
        """
        if not isinstance(access.footprint, Element):
            return None
        plan, threads = self._plan, self._plan.threads
        around = (stmt for stmt, _ in access.path[1:])
        nesting = reduce(lambda outer, stmt: plan.uniformity.inside(stmt, outer), around, Nesting())
        if plan.runs_once(access.stmt, nesting) or not plan.replicas(nesting):
            masks = {each.loop_var: plan.layouts.loops[each.loop_var] for each in nesting.loops}
        elif not nesting.loops:
            masks = {threads.index: threads.every_bit}
        else:
            return None
        fixed = {each.loop_var for each in scope.loops}
        parts = frozenset(
            self._thread_bits(access, counter, mask)
            for counter, mask in masks.items()
            if mask and counter not in fixed
        )
        return None if None in parts else parts

    def _thread_bits(self, access: Access, counter: ir.Var, mask: int) -> Hashable:
        """Which axis gives the bits `mask` of the thread's index, and with what offset."""
        count = self._plan.threads.spread(mask)
        for axis, index in enumerate(access.indices):
            form = self._facts.affine(index)
            rest = form.part(lambda atom: not atom.expr.same_as(counter))
            if form.coefficient(counter) == 1 and rest.is_multiple_of(count):
                return access.buffer, axis, mask, form.constant % count
        return None
