"""Choose how a region's work is divided among its threads, and read that choice back.

An outermost parallel loop, a *root*, runs in one of two ways. Either all threads run it: replicas
(see `threads`) repeat the work so that each has the fragments and totals, and only the first of
them writes to memory. Or it is *exclusive*: the first replica alone runs each iteration, and inner
loops are serial.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import SCAN, is_variable
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, is_fragment, is_memory, scope_of
from ascend_lang.tir_passes.ir.calls import attribute, call_in, calls_of, op_name, plain
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import annotated, bodies, collect, defined_variables
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops, perfect_nest
from ascend_lang.tir_passes.simt.layouts import Layouts, LoopConstraints, lay_out
from ascend_lang.tir_passes.simt.loops import named_sources
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.threads import Threads
from ascend_lang.tir_passes.simt.uniformity import Nesting, Uniformity


@dataclass(frozen=True)
class WorkPlan:
    """The choices of `choose_layouts`, as the later passes ask about them."""

    threads: Threads
    uniformity: Uniformity
    layouts: Layouts
    exclusive: set[ir.Var]  # the counters of roots

    @staticmethod
    def of(region: ThreadRegion) -> "WorkPlan":
        """Read the annotations of a region."""
        loops = parallel_loops(region.body)
        layouts = Layouts(
            {loop.loop_var: plain(loop.annotations[simt.THREAD_BITS]) for loop in loops},
            _marked_buffers(region.body, simt.THREAD_BITS),
        )
        exclusive = {loop.loop_var for loop in loops if simt.EXCLUSIVE in loop.annotations}
        return WorkPlan(region.threads, _uniformity(region), layouts, exclusive)

    def written_into(self, body: tirx.Stmt) -> tirx.Stmt:
        """`body` with the annotations that `of` reads."""

        def on_loop(loop: tirx.For) -> tirx.Stmt:
            if not is_parallel(loop):
                return loop
            mode = {simt.EXCLUSIVE: 1} if loop.loop_var in self.exclusive else {}
            return annotated(loop, {simt.THREAD_BITS: self.bits([loop]), **mode})

        def on_allocation(stmt: tirx.AllocBuffer) -> tirx.Stmt:
            masks = self.layouts.fragments.get(stmt.buffer)
            return stmt if masks is None else annotated(stmt, {simt.THREAD_BITS: list(masks)})

        return traverse.rewrite(body, (tirx.For, on_loop), (tirx.AllocBuffer, on_allocation))

    def bits(self, loops: Sequence[tirx.For]) -> int:
        return reduce(or_, (self.layouts.loops[loop.loop_var] for loop in loops), 0)

    def replicas(self, nesting: Nesting) -> int:
        """The bits in which the threads that run one iteration differ."""
        if nesting.loops and nesting.loops[0].loop_var in self.exclusive:
            return 0
        return self.threads.every_bit & ~self.bits(nesting.loops)

    def is_memory(self, buffer: ir.Var) -> bool:
        """Whether the threads share a buffer. A fragment that has no layout is kept in the UB."""
        if is_fragment(buffer):
            return buffer not in self.layouts.fragments
        return is_memory(buffer)

    def runs_once(self, stmt: tirx.Stmt, nesting: Nesting) -> bool:
        """Whether only the first replica makes this change to memory.

        Outside parallel loops, that is so for a store that would be the same in every thread.
        """
        if isinstance(stmt, tirx.BufferStore) and self.is_memory(stmt.buffer):
            return bool(nesting.loops) or not (nesting.divergent or self.uniformity.varies(stmt))
        return bool(nesting.loops) and op_name(stmt) == simt.ATOMIC

    def accumulators(self, loop: tirx.For) -> dict[ir.Var, LaneReduction]:
        return _accumulators(loop, self.uniformity)


@region_pass
def choose_layouts(region: ThreadRegion) -> tirx.Stmt:
    """Needs: no tile operations. Leaves: the annotations `THREAD_BITS` and `EXCLUSIVE`."""
    body, threads = region.body, region.threads
    wanted = [stmt.buffer for stmt in collect(body, tirx.AllocBuffer) if is_fragment(stmt.buffer)]
    if not wanted and not parallel_loops(body):
        return body
    survey = _LoopSurvey(_uniformity(region), region.context)
    survey.block(body, Nesting())
    _refuse_repeated_totals(body, survey)
    in_memory = survey.written_by_some
    while True:
        wanted = [fragment for fragment in wanted if fragment not in in_memory]
        layouts = lay_out(region, survey.constraints, wanted)
        plan = WorkPlan(threads, survey.uniformity, layouts, set())
        # Replicas that skip a loop would miss what it writes to a fragment in their registers.
        in_memory = {
            fragment
            for root in survey.roots
            if root.loop_var in survey.unrepeatable
            and plan.bits(perfect_nest(root)) != threads.every_bit
            for fragment in stored(root)
            if fragment in layouts.fragments
        }
        if not in_memory:
            break
    for root in survey.roots:
        _choose_mode(root, plan, root.loop_var in survey.unrepeatable)
    return plan.written_into(body)


def _marked_buffers(body: tirx.Stmt, key: str) -> dict[ir.Var, Any]:
    """The buffers whose allocations have an annotation, each with its value."""
    marked = (stmt for stmt in collect(body, tirx.AllocBuffer) if key in stmt.annotations)
    return {stmt.buffer: plain(stmt.annotations[key]) for stmt in marked}


def _uniformity(region: ThreadRegion) -> Uniformity:
    return Uniformity(region.body, region.threads, _marked_buffers(region.body, simt.PRIVATE))


def _refuse_repeated_totals(body: tirx.Stmt, survey: "_LoopSurvey") -> None:
    """Refuse an atomic addition of a loop's total by every thread.

    In tilelang such a variable holds one thread's share, so the author surely meant that.
    """
    totals = {var for root in survey.roots for var in _accumulators(root, survey.uniformity)}
    terms = [atomic.args[1] for atomic in survey.added_by_all]
    if not (totals and terms) or totals.isdisjoint(named_sources(body, terms)):
        return
    for atomic in survey.added_by_all:
        for total in totals & named_sources(body, [atomic.args[1]]):
            message = f"`{total.name}` holds the whole loop's result, and every thread would add it"
            hint = "add it in one thread only, or keep each thread's share in a T.alloc_local"
            raise error_at(atomic, "dependence", message, help=hint)


def _choose_mode(root: tirx.For, plan: WorkPlan, is_unrepeatable: bool) -> None:
    """Make a root exclusive if replicas cannot run it, or would gain nothing from it."""
    nest, own, private = perfect_nest(root), defined_variables(root), plan.uniformity.private
    shared = (var for var in stored(root) if var not in own and var not in private)
    is_flat = not parallel_loops(nest[-1].body) and SCAN not in root.annotations
    is_simple = is_flat and all(map(plan.is_memory, shared))
    if is_unrepeatable or is_simple:
        plan.exclusive.add(root.loop_var)
    uses_registers = any(var in plan.layouts.fragments for var in traverse.variables(root))
    has_every_worker = len(nest) == 1 and plan.bits(nest) == plan.threads.workers
    if is_simple and has_every_worker and not uses_registers:
        plan.layouts.loops[root.loop_var] = plan.threads.every_bit  # no thread need be left out


def _accumulators(loop: tirx.For, uniformity: Uniformity) -> dict[ir.Var, LaneReduction]:
    """The outer variables that a loop only combines values into, with their operators."""
    own, kinds = defined_variables(loop), defaultdict(list)
    for store in collect(loop, tirx.BufferStore):
        var = store.buffer
        if scope_of(var) == VARIABLE and var not in own and var not in uniformity.private:
            update = match_update(store)
            kinds[var].append(update and update.kind)
    reads = Counter(load.source for load in collect(loop, ir.TensorLoad)) if kinds else {}
    return {
        var: first
        for var, (first, *others) in kinds.items()
        if first and set(others) <= {first} and reads[var] == 1 + len(others)
    }


class _LoopSurvey:
    """Gathers the constraints of the loops, and refuses shared work that not all threads reach."""

    def __init__(self, uniformity: Uniformity, context: Context) -> None:
        self.uniformity = uniformity
        self.context = context
        self.constraints = LoopConstraints()
        self.roots: list[tirx.For] = []
        self.unrepeatable: set[ir.Var] = set()  # roots that replicas would run differently
        self.written_by_some: set[ir.Var] = set()  # outside loops, and differently in some threads
        self.added_by_all: list[ir.Call] = []  # atomic additions that every thread makes

    def block(self, body: tirx.Stmt | None, nesting: Nesting) -> None:
        for stmt in traverse.statements(body):
            if isinstance(stmt, tirx.BufferStore) and not nesting.loops:
                if nesting.divergent or self.uniformity.varies(stmt):
                    self.written_by_some.add(stmt.buffer)
            elif (atomic := call_in(stmt, simt.ATOMIC)) is not None:
                if not nesting.divergent and attribute(atomic, "kind") == "add":
                    self.added_by_all.append(atomic)
            elif bodies(stmt):
                inner, context = self.uniformity.inside(stmt, nesting), self.context
                if is_parallel(stmt):
                    self._parallel(stmt, nesting, inner)
                if isinstance(stmt, tirx.For):
                    self.context = context.inside(stmt)
                for part in bodies(stmt):
                    self.block(part, inner)
                self.context = context

    def _parallel(self, loop: tirx.For, nesting: Nesting, inner: Nesting) -> None:
        constraints, counter = self.constraints, loop.loop_var
        if not nesting.loops:
            self._root(loop, nesting, inner)
        root = inner.loops[0]
        constraints.extents[counter] = self.context.facts.highest(loop.extent)
        if not parallel_loops(loop.body):
            constraints.nests.append(tuple(each.loop_var for each in inner.loops))
        is_exclusive = root.loop_var in self.unrepeatable
        if is_exclusive and not any(each.same_as(loop) for each in perfect_nest(root)):
            constraints.serial.add(counter)
        elif SCAN in loop.annotations:
            constraints.scanned.add(counter)
        elif assigned := list(self._assigned_outer_variables(loop)):
            if is_exclusive:
                message = f"`{assigned[0].name}` cannot take a value out of this T.Parallel loop"
                raise error_at(loop, "unsupported", message, help="store it in a UB buffer")
            constraints.serial.add(counter)
        elif _accumulators(loop, self.uniformity):
            constraints.reduced.add(counter)
            if simt.ALONG_ROWS in root.annotations:
                constraints.along_rows.add(counter)

    def _assigned_outer_variables(self, loop: tirx.For) -> Iterator[ir.Var]:
        """Those that every thread must compute in full, since there is no way to combine them."""
        fine = {*defined_variables(loop), *_accumulators(loop, self.uniformity)}
        outer = (var for var in stored(loop) if is_variable(var) and var not in fine)
        return (var for var in outer if var not in self.uniformity.private)

    def _root(self, root: tirx.For, nesting: Nesting, inner: Nesting) -> None:
        """Note an outermost parallel loop, and whether replicas can repeat its iterations."""
        if nesting.divergent or not inner.in_step:
            message = (
                "all the threads share the work of a T.Parallel loop, or of a tile operation with "
                "the same operands in each, but here it depends on the thread whether or how "
                "often it runs"
            )
            hint = "move it out of the branch or loop, or write each thread's part with `range`"
            raise error_at(root, "misplaced", message, help=hint)
        self.roots.append(root)
        outer = set(traverse.free_variables(root)).difference(_accumulators(root, self.uniformity))
        results = [bind.value for bind in collect(root, tirx.Bind)]
        if (
            any(var in self.uniformity.private or self.uniformity.varies(var) for var in outer)
            or calls_of(results, simt.ATOMIC, simt.WARP_REDUCE)
            or self._needs_barrier_out_of_step(root.body, inner)
        ):
            self.unrepeatable.add(root.loop_var)

    def _needs_barrier_out_of_step(self, body: tirx.Stmt | None, nesting: Nesting) -> bool:
        """Whether replicas might need a barrier in a loop whose trip counts differ between them."""
        for stmt in filter(bodies, traverse.statements(body)):
            inner = self.uniformity.inside(stmt, nesting)
            if inner.in_step:
                if any(self._needs_barrier_out_of_step(part, inner) for part in bodies(stmt)):
                    return True
            elif parallel_loops(stmt.body) or not all(map(is_variable, stored(stmt))):
                return True
        return False
