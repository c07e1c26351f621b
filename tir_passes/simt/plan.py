"""How a region's work is divided among its threads.

An outermost parallel loop runs in one of two ways. Either all threads run it, and replicas repeat
the work so that each has the fragments and totals, while only the first of them writes to memory.
Or it is *exclusive*: the first replica alone runs each iteration, and inner loops are serial.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import accesses, declared, stored
from ascend_lang.tir_passes.analysis.dependence import SCAN, Context, is_variable
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, UB, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import attribute, call_in, calls_of, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import bodies, collect, statements, variables
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops, perfect_nest
from ascend_lang.tir_passes.simt.layouts import Demands, Layouts, choose_layouts
from ascend_lang.tir_passes.simt.loops import sources
from ascend_lang.tir_passes.simt.threads import Threads
from ascend_lang.tir_passes.simt.uniformity import Nesting, Uniformity


@dataclass(frozen=True)
class WorkPlan:
    threads: Threads
    uniformity: Uniformity
    layouts: Layouts
    exclusive: set[ir.Var]  # the counters of outermost loops

    def bits(self, loops: Sequence[tirx.For]) -> int:
        return reduce(or_, (self.layouts.loops[loop.loop_var] for loop in loops), 0)

    def replicas(self, nesting: Nesting) -> int:
        """The bits in which the threads that run one iteration differ."""
        if nesting.loops and nesting.loops[0].loop_var in self.exclusive:
            return 0
        return self.threads.every_bit & ~self.bits(nesting.loops)

    def is_memory(self, buffer: ir.Var) -> bool:
        scope = scope_of(buffer)
        return scope in (UB, GM) or (scope == FRAGMENT and buffer not in self.layouts.fragments)

    def runs_once(self, stmt: tirx.Stmt, nesting: Nesting) -> bool:
        """Whether only the first replica makes this change to memory.

        Outside parallel loops, that is so for a store that would be the same in every thread.
        """
        if isinstance(stmt, tirx.BufferStore) and self.is_memory(stmt.buffer):
            return bool(nesting.loops) or not (nesting.divergent or self.uniformity.varies(stmt))
        return bool(nesting.loops) and op_name(stmt) == simt.ATOMIC

    def accumulators(self, loop: tirx.For) -> dict[ir.Var, LaneReduction]:
        return _accumulators(loop, self.uniformity)


def plan_region(
    body: tirx.Stmt, threads: Threads, private: set[ir.Var], context: Context
) -> WorkPlan:
    uniformity = Uniformity(body, threads, private)
    survey = _Survey(uniformity, context)
    survey.block(body, Nesting())
    _refuse_repeated_totals(body, survey)
    found = accesses(body)
    allocated = (alloc.buffer for alloc in collect(body, tirx.AllocBuffer))
    wanted = [f for f in allocated if scope_of(f) == FRAGMENT and f not in survey.written_by_some]
    while True:
        plan = WorkPlan(
            threads, uniformity, choose_layouts(threads, survey.demands, found, wanted), set()
        )
        missed = {
            fragment
            for root in survey.roots
            if root.loop_var in survey.unrepeatable
            and plan.bits(perfect_nest(root)) != threads.every_bit
            for fragment in stored(root)
            if fragment in plan.layouts.fragments
        }
        if not missed:
            break
        wanted = [fragment for fragment in wanted if fragment not in missed]
    for root in survey.roots:
        _choose_mode(root, plan, root.loop_var in survey.unrepeatable)
    return plan


def _refuse_repeated_totals(body: tirx.Stmt, survey: "_Survey") -> None:
    """In tilelang such a variable holds one thread's share, so this is surely not what is meant."""
    totals = {var for root in survey.roots for var in _accumulators(root, survey.uniformity)}
    for atomic in survey.added_by_all:
        for total in totals & sources(body, [atomic.args[1]]):
            message = f"`{total.name}` holds the whole loop's result, and every thread would add it"
            hint = "add it in one thread only, or keep each thread's share in a T.alloc_local"
            raise error_at(atomic, "dependence", message, help=hint)


def _choose_mode(root: tirx.For, plan: WorkPlan, is_unrepeatable: bool) -> None:
    nest, own = perfect_nest(root), declared(root) | set(plan.uniformity.private)
    only_to_memory = all(plan.is_memory(buffer) or buffer in own for buffer in stored(root))
    is_simple = (
        only_to_memory and not parallel_loops(nest[-1].body) and SCAN not in root.annotations
    )
    if is_unrepeatable or is_simple:
        plan.exclusive.add(root.loop_var)
    uses_registers = any(var in plan.layouts.fragments for var in variables(root))
    if (
        is_simple
        and len(nest) == 1
        and not uses_registers
        and plan.bits(nest) == plan.threads.workers
    ):
        plan.layouts.loops[root.loop_var] = plan.threads.every_bit  # no thread need be left out


def _accumulators(loop: tirx.For, uniformity: Uniformity) -> dict[ir.Var, LaneReduction]:
    """The outer variables that a loop only combines values into, with their operators."""
    found, own = {}, declared(loop)
    for var in stored(loop):
        if scope_of(var) == VARIABLE and var not in own and var not in uniformity.private:
            updates = [
                match_update(s) for s in collect(loop, tirx.BufferStore) if s.buffer.same_as(var)
            ]
            reads = [load for load in collect(loop, ir.TensorLoad) if load.source.same_as(var)]
            kinds = {update and update.kind for update in updates}
            if len(kinds) == 1 and len(reads) == len(updates) and (kind := kinds.pop()):
                found[var] = kind
    return found


class _Survey:
    """Gathers what the loops demand, and refuses collective work that not all threads reach."""

    def __init__(self, uniformity: Uniformity, context: Context) -> None:
        self.uniformity = uniformity
        self.context = context
        self.demands = Demands()
        self.roots: list[tirx.For] = []
        self.unrepeatable: set[ir.Var] = set()  # roots that replicas cannot run
        self.written_by_some: set[ir.Var] = set()  # outside loops, but not alike by all threads
        self.added_by_all: list[ir.Call] = []  # atomic additions that every thread makes

    def block(self, body: tirx.Stmt | None, nesting: Nesting) -> None:
        for stmt in statements(body):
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
        demands, counter = self.demands, loop.loop_var
        if not nesting.loops:
            self._root(loop, nesting, inner)
        root = inner.loops[0]
        demands.extents[counter] = self.context.facts.highest(loop.extent)
        if not parallel_loops(loop.body):
            demands.nests.append(tuple(each.loop_var for each in inner.loops))
        is_exclusive = root.loop_var in self.unrepeatable
        if is_exclusive and not any(each.same_as(loop) for each in perfect_nest(root)):
            demands.serial.add(counter)
        elif SCAN in loop.annotations:
            demands.scanned.add(counter)
        elif assigned := list(self._assigned_outer_variables(loop)):
            if is_exclusive:
                message = f"`{assigned[0].name}` cannot take a value out of this T.Parallel loop"
                raise error_at(loop, "unsupported", message, help="store it in a UB buffer")
            demands.serial.add(counter)
        elif _accumulators(loop, self.uniformity):
            demands.reduced.add(counter)

    def _assigned_outer_variables(self, loop: tirx.For) -> Iterator[ir.Var]:
        """Those that every thread must compute in full, since there is no way to combine them."""
        fine = {*declared(loop), *self.uniformity.private, *_accumulators(loop, self.uniformity)}
        return (var for var in stored(loop) if is_variable(var) and var not in fine)

    def _root(self, root: tirx.For, nesting: Nesting, inner: Nesting) -> None:
        if nesting.divergent or not inner.in_step:
            message = (
                "all the threads share the work of a T.Parallel loop, or of a tile operation with "
                "the same operands in each, but here it depends on the thread whether or how "
                "often it runs"
            )
            hint = "move it out of the branch or loop, or write each thread's part with `range`"
            raise error_at(root, "misplaced", message, help=hint)
        self.roots.append(root)
        outer = set(variables(root)) - declared(root) - set(_accumulators(root, self.uniformity))
        results = [bind.value for bind in collect(root, tirx.Bind)]
        if (
            not outer.isdisjoint({*self.uniformity.varying, *self.uniformity.private})
            or calls_of(results, simt.ATOMIC, simt.WARP_REDUCE)
            or self._shares_out_of_step(root.body, inner)
        ):
            self.unrepeatable.add(root.loop_var)

    def _shares_out_of_step(self, body: tirx.Stmt | None, nesting: Nesting) -> bool:
        """Whether replicas might need a barrier where none can be."""
        for stmt in filter(bodies, statements(body)):
            inner = self.uniformity.inside(stmt, nesting)
            if inner.in_step:
                if any(self._shares_out_of_step(part, inner) for part in bodies(stmt)):
                    return True
            elif parallel_loops(stmt.body) or not all(map(is_variable, stored(stmt))):
                return True
        return False
