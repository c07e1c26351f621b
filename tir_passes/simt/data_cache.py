"""Keep threads from reading stale GM.

They read it through a cache of their own, which sees neither copies, scalar stores nor other cores.
"""

from collections.abc import Mapping

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.ir import pipes
from ascend_lang.tir_passes.ir.buffers import GM, scope_of
from ascend_lang.tir_passes.ir.lowered import API, api_stmt, pointer
from ascend_lang.tir_passes.ir.ops import attribute
from ascend_lang.tir_passes.ir.regions import SIMT, is_region
from ascend_lang.tir_passes.ir.tile_ops import Copy, Fill, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, mutate, sequence
from ascend_lang.tir_passes.simt import ops
from ascend_lang.tir_passes.simt.branches import branch
from ascend_lang.tir_passes.simt.threads import Threads

_WAITS_FOR_CORES = (pipes.ALL_CORES_BARRIER, pipes.CORE_WAITS)


def changed_behind_cache(body: tirx.Stmt, bases: Mapping[ir.Var, ir.Var]) -> set[ir.Var]:
    """The tensors, and their views, that a kernel changes other than by its own threads' stores."""
    sees_others = any(attribute(call, "name") in _WAITS_FOR_CORES for call in ops.calls(body, API))
    targets = _written(body if sees_others else mutate(body, (tirx.AttrStmt, _without_threads)))
    targets += map(ops.atomic_target, ops.calls(body, ops.ATOMIC))
    targets += [op.dst.source for op in _moves(body) if op.atomic]
    changed = {bases.get(buffer, buffer) for buffer in targets if scope_of(buffer) == GM}
    return changed | {view for view, base in bases.items() if base in changed}


def _without_threads(stmt: tirx.AttrStmt, _mutator: object) -> tirx.Stmt:
    return sequence([]) if is_region(stmt, SIMT) else stmt


def _written(body: tirx.Stmt) -> list[ir.Var]:
    return stored(body) + [op.dst.source for op in _moves(body)]


def _moves(body: tirx.Stmt) -> list[Copy | Fill]:
    return [op for op in map(tile_op, collect(body, tirx.Evaluate)) if isinstance(op, Copy | Fill)]


def refresh(
    body: tirx.Stmt, changed: set[ir.Var], threads: Threads, span: ir.Span | None
) -> tirx.Stmt | None:
    """What must come before a region's code, if it reads one of the `changed` tensors."""
    read = (load.source for load in collect(body, ir.TensorLoad) if load.source in changed)
    if (tensor := next(read, None)) is None:
        return None
    invalidate = api_stmt("asc_dcci_entire", (), [pointer(tensor)], span)
    return sequence([branch(threads.is_first(threads.every_bit), invalidate), ops.barrier(span)])
