"""What a kernel takes for granted about its tensors.

Each parameter is compiled as memory of its own, though a call may pass overlapping arrays. The
emulator sees a flag or a barrier that is then missing. It cannot see the reads that are found here.
"""

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import GM, scope_of, view_bases
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.tile_ops import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence
from ascend_lang.tir_passes.simt.data_cache import changed_behind_cache


def unordered_reads(parsed: tirx.PrimFunc, lowered: tirx.PrimFunc) -> frozenset[ir.Var]:
    """The tensors whose reads need not see, in program order, a write through another parameter.

    These are read through a cache that the write may pass by, or are copied straight to a tensor,
    in pieces that may overwrite the source of later ones.
    """
    bases = view_bases(parsed) | view_bases(lowered)
    changed = changed_behind_cache(parsed.body, bases)
    # The threads' cache sees their own stores, and is refreshed for the tensors in `changed`.
    body = lowered.body if changed else _without_regions(lowered.body)
    cached = [load.source for load in collect(body, ir.TensorLoad) if load.source not in changed]
    moves = map(tile_op, collect(parsed.body, tirx.Evaluate))
    copied = [m.src.source for m in moves if isinstance(m, Copy) and scope_of(m.dst.source) == GM]
    return frozenset(bases.get(each, each) for each in cached + copied if scope_of(each) == GM)


def _without_regions(body: tirx.Stmt) -> tirx.Stmt:
    return rewrite(body, (tirx.AttrStmt, lambda stmt: sequence([]) if is_region(stmt) else stmt))
