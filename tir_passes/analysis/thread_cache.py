"""Which tensors may be stale in the threads' data cache.

Threads read GM through a cache that sees their own stores, but not copies, atomics, the scalar
unit's stores or other cores.
"""

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.polling import WAITS, atomic_targets, polled_tensors
from ascend_lang.tir_passes.ir.buffers import GM, scope_of
from ascend_lang.tir_passes.ir.calls import attribute, calls_of
from ascend_lang.tir_passes.ir.ops.lowered import API
from ascend_lang.tir_passes.ir.ops.tile import is_atomic, tile_ops_in
from ascend_lang.tir_passes.ir.regions import SIMT, regions, with_regions
from ascend_lang.tir_passes.ir.traverse import sequence


def changed_behind_cache(func: tirx.PrimFunc, context: Context) -> set[ir.Var]:
    """The tensors that a kernel changes other than by the plain stores of a core's own threads."""
    waits = any(attribute(call, "name") in WAITS for call in calls_of(func.body, API))
    sees_others = waits or any(polled_tensors(func, context))
    targets = [*written(func.body if sees_others else without_threads(func.body))]
    for region in regions(func.body, SIMT):
        targets += atomic_targets(region)
        targets += [op.dst.source for op in tile_ops_in(region) if is_atomic(op)]
    return {context.base(buffer) for buffer in targets if scope_of(buffer) == GM}


def without_threads(body: tirx.Stmt) -> tirx.Stmt:
    """`body` with its SIMT regions emptied."""
    return with_regions(body, SIMT, lambda _: sequence([]))
