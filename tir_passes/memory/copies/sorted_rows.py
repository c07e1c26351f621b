"""Clears the rows that a clipped load leaves out, if a sort would work on them.

Other operations just give undefined results for the spare rows of a short last tile, and a clipped
store drops those. A sort makes addresses from its data, so for it they must be defined. A load that
may leave part of a row out is not padded: zeros would be sorted with the real elements.
"""

from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.clipping import clip, in_gm
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side, scalar_statements
from ascend_lang.tir_passes.ir.buffers import is_on_chip, static_shape
from ascend_lang.tir_passes.ir.calls import calls_of
from ascend_lang.tir_passes.ir.ops.tile import SORT, Copy, Sort, tile_op, tile_ops_in
from ascend_lang.tir_passes.ir.values import constant, element_type
from ascend_lang.tir_passes.options import Options


def pad_sorted_rows(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    if not calls_of(func.body, SORT):
        return func
    analysis = EffectAnalysis(func)
    places = list(scalar_statements(func.body, Facts.of_kernel(func)))
    inputs: set[ir.Var] = set()  # tiles whose rows may reach a sort further on
    padded: dict[tirx.Stmt, ir.Var] = {}  # loads, and their tiles
    for stmt, facts, _ in reversed(places):
        effects = analysis.of(stmt, facts)
        written = {access.buffer for access in effects.writes}
        if isinstance(copy := tile_op(stmt), Copy):
            if written & inputs and _may_lack_only_rows(copy, facts):
                padded[stmt] = analysis.context.base(copy.dst.source)
            continue
        # What was stored in a tile before its load may be the user's own padding.
        padded = {load: tile for load, tile in padded.items() if tile not in written}
        sorts = [op for op in tile_ops_in(stmt) if isinstance(op, Sort) and op.axes[0] > 0]
        fed = (written & inputs) | {analysis.context.base(op.src.source) for op in sorts}
        counts = {static_shape(tile)[0] for tile in fed}
        read = filter(is_on_chip, (access.buffer for access in effects.reads))
        inputs.update(tile for tile in read if static_shape(tile)[0] in counts)

    def with_padding(stmt: tirx.Stmt, _facts: Facts) -> tirx.Stmt:
        if stmt not in padded or not isinstance(copy := tile_op(stmt), Copy):
            return stmt
        return replace(copy, pad_value=constant(0, element_type(copy.dst.source))).stmt()

    return rewrite_scalar_side(func, with_padding)


def _may_lack_only_rows(copy: Copy, facts: Facts) -> bool:
    if not in_gm(copy.src) or copy.pad_value is not None:
        return False
    clipped = clip(copy, facts)
    rows = [list(side.region)[1:] for side in (copy.dst, clipped.dst)]
    return not clipped.complete and all(
        facts.equal(a.extent, b.extent) for a, b in zip(*rows, strict=True)
    )
