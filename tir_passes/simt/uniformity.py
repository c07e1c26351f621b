"""Which values may differ between the threads of a block, and where the threads keep together."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.ir.buffers import storage_elements
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.tile import tile_op
from ascend_lang.tir_passes.ir.traverse import bodies, collect, header, statements, variables
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simt.threads import Threads


@dataclass(frozen=True)
class Nesting:
    """The surroundings of a statement."""

    loops: tuple[tirx.For, ...] = ()  # the parallel ones, outermost first
    divergent: bool = False  # only some threads may get here
    # Every loop around runs equally often in all threads, so that a barrier put here can be moved
    # out of the branches around it.
    in_step: bool = True


class Origin(IntEnum):
    """Why a value may differ between threads. Of several reasons, the last one counts."""

    UNIFORM = 0
    REDUCTION = 1  # it comes from a reduction over some of the threads, and the others may agree
    SHARE = 2  # it comes from the iterations of a parallel loop that the thread happened to get
    THREAD = 3  # it comes from the thread's index, or from an atomic


Origins = dict[ir.Var, Origin]


class Uniformity:
    """Treats memory as free of races.

    `varies` takes each variable as one value for the whole region. `origins_at` also follows the
    order of the assignments.
    """

    def __init__(self, body: tirx.Stmt, threads: Threads, private: Collection[ir.Var]) -> None:
        self.threads = threads
        self.private = private
        self.varying: Origins = {threads.index: Origin.THREAD}
        self.divergent: set[tirx.Stmt] = set()  # tile operations and parallel loops only
        self._latest: dict[tirx.Stmt, Origins] = {}  # before each of those too
        reductions = (simt.WARP_REDUCE, simt.ALL_REDUCE)
        self._reduced = {b.var for b in collect(body, tirx.Bind) if op_name(b.value) in reductions}
        known: Origins = {}
        while known != self.varying:
            known = dict(self.varying)
            self._spread(body, Nesting(), Origin.UNIFORM, {})

    def origins_at(self, work: tirx.Stmt, node: Any) -> Origins:
        """What may differ between threads in `node`, just before a tile operation or a loop."""
        return self._origins(node, self._latest[work])

    def varies(self, node: Any) -> bool:
        return not self.varying.keys().isdisjoint(variables(node))

    def inside(self, stmt: tirx.Stmt, nesting: Nesting) -> Nesting:
        """The nesting of the bodies of a loop or a branch."""
        varies = self.varies(header(stmt))
        if isinstance(stmt, tirx.IfThenElse):
            return replace(nesting, divergent=nesting.divergent or varies)
        if nesting.divergent:  # threads that skip the branch must be able to count along
            varies = (
                varies or isinstance(stmt, tirx.While) or bool(collect(stmt.extent, ir.TensorLoad))
            )
        loops = (*nesting.loops, stmt) if is_parallel(stmt) else nesting.loops
        return Nesting(
            loops, nesting.divergent or varies or bool(loops), nesting.in_step and not varies
        )

    def _origins(self, node: Any, latest: Origins) -> Origins:
        found = ((var, latest.get(var, self.varying.get(var))) for var in variables(node))
        return {var: origin for var, origin in found if origin}

    def _origin(self, node: Any, latest: Origins, least: Origin = Origin.UNIFORM) -> Origin:
        return max([least, *self._origins(node, latest).values()])

    def _mark(self, var: ir.Var, origin: Origin) -> None:
        if origin > self.varying.get(var, Origin.UNIFORM):
            self.varying[var] = origin

    def _spread(
        self, body: tirx.Stmt | None, nesting: Nesting, control: Origin, latest: Origins
    ) -> None:
        """`control` is the origin of the conditions around `body`.

        `latest` has that of each variable whose last assignment is known. It is updated.
        """
        for stmt in statements(body):
            op = tile_op(stmt)
            if op or is_parallel(stmt):
                self._latest[stmt] = dict(latest)
                self.divergent.update([stmt] if nesting.divergent else [])
            if bodies(stmt):
                self._spread_inside(stmt, nesting, control, latest)
            elif isinstance(stmt, tirx.Bind):
                self._mark(stmt.var, max(control, self._result(stmt.value, latest)))
            elif isinstance(stmt, tirx.AllocBuffer) and is_variable(stmt.buffer):
                self._mark(stmt.buffer, control)
            elif op and is_variable(op.dst.source):
                self._mark(op.dst.source, self._origin(stmt, latest, control))
                latest.pop(op.dst.source, None)
            elif isinstance(stmt, tirx.BufferStore) and is_variable(stmt.buffer):
                self._assign(stmt, nesting, control, latest)

    def _assign(
        self, store: tirx.BufferStore, nesting: Nesting, control: Origin, latest: Origins
    ) -> None:
        # What a parallel loop leaves in an outer variable, it leaves there for all threads.
        if nesting.loops and store.buffer not in self.private:
            return
        origin = self._origin([store.value, store.indices], latest, control)
        self._mark(store.buffer, origin)
        if storage_elements(store.buffer) == 1:
            latest[store.buffer] = origin
        elif store.buffer in self.varying and not self._reduced.isdisjoint(variables(store.value)):
            latest[store.buffer] = max(origin, Origin.REDUCTION)  # so may its other elements be
        else:
            latest.pop(store.buffer, None)

    def _spread_inside(
        self, stmt: tirx.Stmt, nesting: Nesting, control: Origin, latest: Origins
    ) -> None:
        targets = (op.dst.source for op in map(tile_op, collect(stmt, tirx.Evaluate)) if op)
        changed, inner = {*stored(stmt), *targets}, self.inside(stmt, nesting)
        unchanged = {var: origin for var, origin in latest.items() if var not in changed}
        start = latest if isinstance(stmt, tirx.IfThenElse) else unchanged
        least = Origin.SHARE if inner.loops else Origin.REDUCTION if inner.divergent else control
        control = self._origin(header(stmt), start, max(least, control))
        if is_parallel(stmt) or (isinstance(stmt, tirx.For) and not inner.in_step):
            self._mark(stmt.loop_var, control)
        ends = [dict(start) for _ in bodies(stmt)]
        for part, end in zip(bodies(stmt), ends, strict=True):
            self._spread(part, inner, control, end)
        if not isinstance(stmt, tirx.IfThenElse) and (known_int(header(stmt)) or 0) < 1:
            ends.append(latest)  # the loop may run no iteration
        for var in filter(is_variable, changed):
            origins = (end.get(var, self.varying.get(var, Origin.UNIFORM)) for end in ends)
            latest[var] = max(origins)

    def _result(self, value: ir.Expr, latest: Origins) -> Origin:
        name = op_name(value)
        if name == simt.ATOMIC:
            return Origin.THREAD
        if name == simt.WARP_REDUCE:
            group = WARP_THREADS
        elif name == simt.ALL_REDUCE:
            reduction = simt.GroupReduction.of(value)
            group = reduction.threads // reduction.scale
        else:
            return self._origin(value, latest)
        return Origin.UNIFORM if group >= self.threads.count else Origin.REDUCTION
