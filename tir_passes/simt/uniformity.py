"""Which values may differ between the threads of a block, and where the threads keep together."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.ops import op_name
from ascend_lang.tir_passes.ir.traverse import collect, statements, variables
from ascend_lang.tir_passes.parallel.dependence import is_variable
from ascend_lang.tir_passes.parallel.nests import is_parallel
from ascend_lang.tir_passes.simt import ops


@dataclass(frozen=True)
class Place:
    """The surroundings of a statement."""

    loops: tuple[tirx.For, ...] = ()  # the parallel ones, outermost first
    divergent: bool = False  # only some threads may get here
    # Every loop around runs equally often in all threads, so that a barrier put here can be moved
    # out of the branches around it.
    in_step: bool = True


def bodies(stmt: tirx.Stmt) -> list[tirx.Stmt | None]:
    if isinstance(stmt, tirx.IfThenElse):
        return [stmt.then_case, stmt.else_case]
    return [stmt.body] if isinstance(stmt, tirx.For | tirx.While) else []


def header(stmt: tirx.Stmt) -> ir.Expr:
    """What a loop or a branch decides by."""
    return stmt.extent if isinstance(stmt, tirx.For) else stmt.condition


class Uniformity:
    """Treats each variable as one value for the whole region, and memory as free of races."""

    def __init__(self, body: tirx.Stmt, thread: ir.Var, private: Collection[ir.Var]) -> None:
        self.private = private
        self.varying = {thread}
        known = 0
        while known < len(self.varying):
            known = len(self.varying)
            self._spread(body, Place())

    def varies(self, node: Any) -> bool:
        return not self.varying.isdisjoint(variables(node))

    def inside(self, stmt: tirx.Stmt, place: Place) -> Place:
        """The place of the bodies of a loop or a branch."""
        varies = self.varies(header(stmt))
        if isinstance(stmt, tirx.IfThenElse):
            return replace(place, divergent=place.divergent or varies)
        if place.divergent:  # threads that skip the branch must be able to count along
            varies = (
                varies or isinstance(stmt, tirx.While) or bool(collect(stmt.extent, ir.TensorLoad))
            )
        loops = (*place.loops, stmt) if is_parallel(stmt) else place.loops
        return Place(loops, place.divergent or varies or bool(loops), place.in_step and not varies)

    def _spread(self, body: tirx.Stmt | None, place: Place) -> None:
        for stmt in statements(body):
            if bodies(stmt):
                inner = self.inside(stmt, place)
                if is_parallel(stmt) or (isinstance(stmt, tirx.For) and not inner.in_step):
                    self.varying.add(stmt.loop_var)
                for part in bodies(stmt):
                    self._spread(part, inner)
            elif isinstance(stmt, tirx.Bind):
                is_own = op_name(stmt.value) in (ops.ATOMIC, ops.WARP_REDUCE, ops.ALL_REDUCE)
                if place.divergent or is_own or self.varies(stmt.value):
                    self.varying.add(stmt.var)
            elif isinstance(stmt, tirx.AllocBuffer):
                if place.divergent and is_variable(stmt.buffer):
                    self.varying.add(stmt.buffer)
            elif isinstance(stmt, tirx.BufferStore) and is_variable(stmt.buffer):
                # What a parallel loop leaves in an outer variable, it leaves there for all threads.
                is_result = place.loops and stmt.buffer not in self.private
                if not is_result and (place.divergent or self.varies(stmt)):
                    self.varying.add(stmt.buffer)
