"""Which values may differ between the threads of a block, and where their control flow diverges."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.varying import FlowNode, FlowStep, ValueFlow
from ascend_lang.tir_passes.ir.buffers import storage_elements
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.traverse import bodies, collect, header, variables
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simt.threads import Threads


@dataclass(frozen=True)
class Nesting:
    """What the loops and branches around a statement mean for the threads."""

    loops: tuple[tirx.For, ...] = ()  # the parallel ones, outermost first
    divergent: bool = False  # only some threads may get here
    # Every loop around has the same trip count in all threads. A barrier can be put here, since it
    # can be moved out of the branches around it.
    in_step: bool = True


class VariesBy(IntEnum):
    """Why a value may differ between threads. Of several reasons, the highest counts."""

    REDUCTION = 1  # a reduction over some of the threads; the groups may well agree
    ITERATION = 2  # the iterations of a parallel loop that the thread happened to get
    THREAD = 3  # the thread's index, or the result of an atomic or a shuffle


class Uniformity:
    """The divergence analysis of a SIMT region. It takes memory to be free of races."""

    def __init__(self, body: tirx.Stmt, threads: Threads, private: Collection[ir.Var]) -> None:
        self.threads = threads
        self.private = private
        self._reduced = {
            bind.var for bind in collect(body, tirx.Bind) if op_name(bind.value) in simt.REDUCTIONS
        }
        self._flow = ValueFlow(body, self._follows, self._overwrites)
        self._steps = {step.stmt: step for step in self._flow.steps}
        self._reasons: dict[FlowNode, VariesBy] = {threads.index: VariesBy.THREAD}
        self._nestings: dict[FlowStep | None, Nesting] = {None: Nesting()}  # of each one's bodies
        # Divergence makes values vary, and values that vary make more code divergent.
        count = 0
        while count != len(self._reasons):
            count = len(self._reasons)
            starts = [start for step in self._flow.steps for start in self._starts(step)]
            starts.append((threads.index, VariesBy.THREAD))
            for reason in VariesBy:
                nodes = (node for node, own in starts if own == reason)
                self._reasons.update(dict.fromkeys(self._flow.affected_by(nodes), reason))

    def varies(self, node: Any) -> bool:
        """Whether a variable in `node` differs between threads at any time in the region."""
        return not self._reasons.keys().isdisjoint(variables(node))

    def varying_before(self, stmt: tirx.Stmt, node: Any) -> dict[ir.Var, VariesBy]:
        """The variables in `node` that may differ between threads just before `stmt`."""
        values = self._steps[stmt].reads(node).items()
        return {var: self._reasons[value] for var, value in values if value in self._reasons}

    def is_divergent(self, stmt: tirx.Stmt) -> bool:
        """Whether only some threads may reach a statement."""
        return self._nestings[self._steps[stmt].control].divergent

    def inside(self, stmt: tirx.Stmt, nesting: Nesting) -> Nesting:
        """The nesting of the bodies of a loop or a branch."""
        varies = self.varies(header(stmt))
        if isinstance(stmt, tirx.IfThenElse):
            return replace(nesting, divergent=nesting.divergent or varies)
        if nesting.divergent:  # threads that skip the branch cannot read the trip count from memory
            varies |= isinstance(stmt, tirx.While) or bool(collect(stmt.extent, ir.TensorLoad))
        loops = (*nesting.loops, stmt) if is_parallel(stmt) else nesting.loops
        divergent = nesting.divergent or varies or bool(loops)
        return Nesting(loops, divergent, nesting.in_step and not varies)

    def _follows(self, step: FlowStep) -> bool:
        if isinstance(step.stmt, tirx.Bind):  # a reduction's result does not vary with its operand
            return op_name(step.stmt.value) not in simt.REDUCTIONS
        if isinstance(step.stmt, tirx.BufferStore) and step.stmt.buffer not in self.private:
            # What a parallel loop leaves in an outer variable, it leaves there for all threads.
            return not any(map(is_parallel, step.enclosing()))
        return True

    def _overwrites(self, store: tirx.BufferStore) -> bool:
        """After `a[i] = reduce(a[i])`, the other elements of `a` are taken to be reduced too."""
        is_reduced = not self._reduced.isdisjoint(variables(store.value))
        return is_reduced or storage_elements(store.buffer) == 1

    def _starts(self, step: FlowStep) -> Iterator[tuple[FlowNode, VariesBy]]:
        """The variation that starts at a statement, given what is known to vary so far."""
        stmt = step.stmt
        if bodies(stmt):
            inner = self._nestings[step] = self.inside(stmt, self._nestings[step.control])
            if inner.divergent:
                yield step, VariesBy.ITERATION if inner.loops else VariesBy.REDUCTION
            if is_parallel(stmt) or (isinstance(stmt, tirx.For) and not inner.in_step):
                self._flow.connect(stmt.loop_var, step)
        elif isinstance(stmt, tirx.Bind):
            self._flow.connect(stmt.var, step.control)
            if reason := self._result_varies_by(stmt.value):
                yield stmt.var, reason
        elif isinstance(stmt, tirx.AllocBuffer) and is_variable(stmt.buffer):
            self._flow.connect(stmt.buffer, step.control)
        elif isinstance(stmt, tirx.BufferStore) and self._is_varying_array(stmt.buffer):
            yield step, VariesBy.REDUCTION  # its other elements may still differ

    def _is_varying_array(self, buffer: ir.Var) -> bool:
        return buffer in self._reasons and storage_elements(buffer) > 1

    def _result_varies_by(self, value: ir.Expr) -> VariesBy | None:
        name = op_name(value)
        if name not in simt.REDUCTIONS:
            return VariesBy.THREAD if name in (simt.ATOMIC, simt.WARP_EXCHANGE) else None
        group = WARP_THREADS
        if name == simt.ALL_REDUCE:
            reduction = simt.GroupReduction.of(value)
            group = reduction.threads // reduction.scale
        return VariesBy.REDUCTION if group < self.threads.count else None
