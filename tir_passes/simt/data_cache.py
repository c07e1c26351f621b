"""Keep threads from reading stale GM.

They read it through a cache of their own, which sees neither copies, scalar stores nor other cores.
"""

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, pointer
from ascend_lang.tir_passes.ir.traverse import collect, sequence
from ascend_lang.tir_passes.simt.branches import branch
from ascend_lang.tir_passes.simt.threads import Threads


def refresh(
    body: tirx.Stmt, changed: set[ir.Var], threads: Threads, span: ir.Span | None
) -> tirx.Stmt | None:
    """What must come before a region's code, if it reads one of the `changed` tensors."""
    read = (load.source for load in collect(body, ir.TensorLoad) if load.source in changed)
    if (tensor := next(read, None)) is None:
        return None
    invalidate = api_stmt("asc_dcci_entire", (), [pointer(tensor)], span)
    return sequence([branch(threads.is_first(threads.every_bit), invalidate), simt.barrier(span)])
