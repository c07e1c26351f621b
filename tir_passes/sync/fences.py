"""Makes threads complete their accesses to GM before another pipe or core relies on them.

A flag on the vector pipe says that a region has ended, but not that its accesses have reached GM.
"""

from collections.abc import Collection, Sequence

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory, Pipe
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.barriers import BarrierPlacer, Order
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, called
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, with_body
from ascend_lang.tir_passes.sync.hazards import PipeHazard
from ascend_lang.tir_passes.sync.reader import Reader
from ascend_lang.tir_passes.sync.releases import Releases

_FENCE = "asc_threadfence"
_THREAD_BARRIERS = ("asc_syncthreads", "asc_threadfence_block", "simt/named_barrier")
_ORDERS = frozenset([("data", "signal")])


def add_thread_fences(program: Reader, hazards: Sequence[PipeHazard], releases: Releases) -> None:
    """Fence each region at its end if a hazard starts in it, and before its own signals."""
    awaited = 0
    for use in program.uses:
        awaited |= use.releases
    for hazard in hazards:
        awaited |= 1 << hazard.earlier.number | hazard.older
    for task in program.tasks:
        in_gm = [u for u in task.uses if u.pipe is Pipe.V and u.storage.memory is Memory.GM]
        if not in_gm:
            continue
        body = task.stmt.body
        if data := releases.inside.get(task):
            body = _fenced_before_signals(body, data, releases.flags, program.context)
        if any(awaited >> use.number & 1 for use in in_gm):
            body = sequence([body, api_stmt(_FENCE, span=task.stmt.span)])
        task.stmt = with_body(task.stmt, body)


def _fenced_before_signals(
    body: tirx.Stmt, data: Collection[ir.Var], flags: Collection[ir.Var], context: Context
) -> tirx.Stmt:
    """A fence serves only its own thread. So one also precedes each barrier before a signal."""
    found = accesses(body, context)
    signals = [access for access in found if access.writes and access.base in flags]
    outermost = signals[-1].path[0][0] if signals[-1].path else signals[-1].stmt
    parts = statements(body)
    leading = collect(sequence(parts[: parts.index(outermost) + 1]), tirx.Evaluate)
    barriers = [stmt for stmt in leading if called(stmt) in _THREAD_BARRIERS]
    handed_over = [access.stmt for access in found if access.base in data]
    # To the walk, the data reads one place, and whatever must wait for the data writes it.
    sides = (False, handed_over), (True, [signal.stmt for signal in signals] + barriers)
    place = signals[0].base
    both = [Access(place, None, writes, s, s, context) for writes, stmts in sides for s in stmts]
    return _Fences(both, _ORDERS).place(body, True)


class _Fences(BarrierPlacer[bool]):
    """A fence makes no thread wait for another, so it may stand anywhere."""

    def kind(self, access: Access) -> str:
        return "signal" if access.writes else "data"

    def conflict(self, earlier: Access, later: Access, loop: tirx.Stmt | None) -> bool:
        return True

    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        return [api_stmt(_FENCE, span=span)]

    def enforced_by(self, stmt: tirx.Stmt, scope: bool) -> frozenset[Order]:
        return _ORDERS if called(stmt) == _FENCE else frozenset()

    def inside(self, stmt: tirx.Stmt, scope: bool) -> bool:
        return scope

    def may_carry(self, loop: tirx.Stmt, scope: bool) -> bool:
        return True
