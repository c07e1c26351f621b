"""Which tensors may be stale in the threads' data cache.

Threads read GM through a cache that sees their own stores, but not copies, atomics, the scalar
unit's stores or other cores.
"""

from collections.abc import Mapping

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.ir.buffers import GM, scope_of
from ascend_lang.tir_passes.ir.calls import attribute, calls_of
from ascend_lang.tir_passes.ir.ops import lowered, simt
from ascend_lang.tir_passes.ir.ops.lowered import API
from ascend_lang.tir_passes.ir.ops.tile import is_atomic, tile_ops_in
from ascend_lang.tir_passes.ir.regions import SIMT, with_regions
from ascend_lang.tir_passes.ir.traverse import sequence

WAITS_FOR_CORES = (lowered.ALL_CORES_BARRIER, lowered.CORE_WAITS)


def changed_behind_cache(body: tirx.Stmt, bases: Mapping[ir.Var, ir.Var]) -> set[ir.Var]:
    """The tensors, and their views, that a kernel changes other than by its own threads' stores."""
    sees_others = any(attribute(call, "name") in WAITS_FOR_CORES for call in calls_of(body, API))
    unseen = body if sees_others else without_threads(body)
    targets = stored(unseen) + [op.dst.source for op in tile_ops_in(unseen)]
    targets += map(simt.atomic_target, calls_of(body, simt.ATOMIC))
    targets += [op.dst.source for op in tile_ops_in(body) if is_atomic(op)]
    changed = {bases.get(buffer, buffer) for buffer in targets if scope_of(buffer) == GM}
    return changed | {view for view, base in bases.items() if base in changed}


def without_threads(body: tirx.Stmt) -> tirx.Stmt:
    """`body` with its SIMT regions emptied."""
    return with_regions(body, SIMT, lambda _: sequence([]))
