"""Put a barrier wherever one thread's access to memory must come after another thread's.

Code that the user orders with `bar_sync` is left alone: a barrier of the whole block between two
calls that are meant to meet would be a deadlock.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.analysis.walk import with_bodies
from ascend_lang.tir_passes.ir.calls import attribute, call_in, calls_of, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import bodies, sequence, statements
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops
from ascend_lang.tir_passes.simt.plan import WorkPlan
from ascend_lang.tir_passes.simt.uniformity import Nesting


@dataclass(frozen=True, eq=False)
class Touch:
    base: ir.Var
    writes: bool
    access: Access | None = None  # None for an atomic
    in_loop: bool = False
    # Set if one thread alone touches each element. For each counter that picks the thread: how the
    # element gives its value, or None if it does not.
    owner: dict[ir.Var, Hashable] | None = None


def insert_barriers(body: tirx.Stmt, plan: WorkPlan, context: Context) -> tirx.Stmt:
    return _Hazards(body, plan, context).block(body, Nesting(), [])[0]


def is_block_barrier(stmt: tirx.Stmt, place: Nesting, threads: int) -> bool:
    """Whether this is a barrier of the user's that all the threads reach together."""
    named = call_in(stmt, simt.BAR_SYNC)
    is_whole = named is not None and attribute(named, "threads") == threads
    return (is_whole or op_name(stmt) == simt.SYNC_THREADS) and not place.divergent


def has_named_barrier(stmt: tirx.Stmt) -> bool:
    waits = (simt.GroupReduction.of(call).waiting for call in calls_of(stmt, simt.ALL_REDUCE))
    return any(waits) or bool(calls_of(stmt, simt.BAR_SYNC))


class _Hazards:
    def __init__(self, body: tirx.Stmt, plan: WorkPlan, context: Context) -> None:
        self.plan = plan
        self.context = context
        self.each_thread = loop(plan.threads.index, plan.threads.count, body)
        self.overlap = context.overlap(self.each_thread)
        self.accesses: dict[tirx.Stmt, list[Access]] = {}
        for access in accesses(self.each_thread):
            if plan.is_memory(access.buffer):
                self.accesses.setdefault(access.stmt, []).append(access)
        self.touches: dict[tirx.Stmt, list[Touch]] = {}
        self.verdicts: dict[tuple[Touch, Touch], bool] = {}

    def block(
        self, body: tirx.Stmt | None, place: Nesting, pending: list[Touch]
    ) -> tuple[tirx.Stmt, list[Touch]]:
        """The body with its barriers, and what it touches after the last of them."""
        parts, result = statements(body), []
        by_hand = [at for at, stmt in enumerate(parts) if self._is_ordered_by_hand(stmt, place)]
        for at, stmt in enumerate(parts):
            if is_block_barrier(stmt, place, self.plan.threads.count):
                result.append(stmt)
                pending = []
                continue
            touches = self._all_touches(stmt, place)
            between = by_hand and by_hand[0] < at <= by_hand[-1] and not parallel_loops(stmt)
            if not between and self._conflict(pending, touches, place):
                result.append(simt.barrier(stmt.span))
                pending = []
            result.append(
                stmt if at in by_hand or not bodies(stmt) else self._compound(stmt, place)
            )
            pending = pending + touches
        return sequence(result), pending

    def _compound(self, stmt: tirx.Stmt, place: Nesting) -> tirx.Stmt:
        inner = self.plan.uniformity.inside(stmt, place)
        if not inner.in_step or (inner.divergent and has_named_barrier(stmt)):
            return stmt
        if isinstance(stmt, tirx.For) and simt.OWN_TILE in stmt.annotations:
            return stmt  # one statement of the user's, in which threads do not wait for each other
        head = self._own_touches(stmt, place)
        if isinstance(stmt, tirx.IfThenElse) or is_parallel(stmt):
            return with_bodies(stmt, [self.block(part, inner, head)[0] for part in bodies(stmt)])
        body, carried = self.block(stmt.body, inner, head)
        if carried:
            body, carried = self.block(stmt.body, inner, head + carried)
        if isinstance(stmt, tirx.While) and self._conflict(carried, head, inner):
            body = sequence([body, simt.barrier(stmt.span)])
        return with_bodies(stmt, [body])

    def _is_ordered_by_hand(self, stmt: tirx.Stmt, place: Nesting) -> bool:
        """Whether this is thread-level code with a `bar_sync` that not all threads call."""
        if not bodies(stmt) or not calls_of(stmt, simt.BAR_SYNC) or parallel_loops(stmt):
            return False
        inner = self.plan.uniformity.inside(stmt, place)
        parts = (each for part in bodies(stmt) for each in statements(part))
        return inner.divergent or any(self._is_ordered_by_hand(each, inner) for each in parts)

    def _all_touches(self, stmt: tirx.Stmt, place: Nesting) -> list[Touch]:
        found = list(self._own_touches(stmt, place))
        for body in bodies(stmt):
            inner = self.plan.uniformity.inside(stmt, place)
            found += [t for part in statements(body) for t in self._all_touches(part, inner)]
        return found

    def _own_touches(self, stmt: tirx.Stmt, place: Nesting) -> list[Touch]:
        if stmt not in self.touches:
            self.touches[stmt] = [
                Touch(
                    self.context.base(access.buffer),
                    access.writes,
                    access,
                    bool(place.loops),
                    self._owner(access, place),
                )
                for access in self.accesses.get(stmt, ())
            ]
            if (atomic := call_in(stmt, simt.ATOMIC)) is not None:
                self.touches[stmt].append(
                    Touch(self.context.base(simt.atomic_target(atomic)), True)
                )
        return self.touches[stmt]

    def _owner(self, access: Access, place: Nesting) -> dict[ir.Var, Hashable] | None:
        plan, threads = self.plan, self.plan.threads
        if plan.runs_once(access.stmt, place) or not plan.replicas(place):
            masks = {each.loop_var: plan.layouts.loops[each.loop_var] for each in place.loops}
        elif not place.loops:
            masks = {threads.index: threads.every_bit}
        else:
            return None
        return {var: self._position(access, var, mask) for var, mask in masks.items() if mask}

    def _position(self, access: Access, counter: ir.Var, mask: int) -> Hashable:
        """How an element's index gives the bits of the thread that touches it."""
        count = self.plan.threads.spread(mask)
        for axis, index in enumerate(access.indices):
            form = self.context.facts.affine(index)
            rest = form.part(lambda atom: not atom.expr.same_as(counter))
            if form.coefficient(counter) == 1 and rest.is_multiple_of(count):
                return access.buffer, axis, mask, form.constant % count
        return None

    def _conflict(self, earlier: list[Touch], later: list[Touch], place: Nesting) -> bool:
        return any(
            a.base.same_as(b.base) and (a.writes or b.writes) and self._needs_order(a, b, place)
            for a in earlier
            for b in later
        )

    def _needs_order(self, a: Touch, b: Touch, place: Nesting) -> bool:
        if a.access is None or b.access is None:
            return a.access is not b.access
        if a.owner is not None and b.owner is not None:
            shared = {each.loop_var for each in place.loops}
            first, second = (
                {how for var, how in o.items() if var not in shared} for o in (a.owner, b.owner)
            )
            if first == second and None not in first:
                return False
        if a.in_loop or b.in_loop:
            return True
        if (a, b) not in self.verdicts:
            self.verdicts[a, b] = self.overlap.across_iterations(
                a.access, b.access, self.each_thread
            )
        return self.verdicts[a, b]
