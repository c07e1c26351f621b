"""Let a reduction work on the UB directly, where its round trip through fragments cannot help.

`T.reduce` marks each copy into or out of such a fragment with `round_trip`, and each fragment
serves one reduction. So the marks alone say which tile a fragment stands for.
"""

import math
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.ir.buffers import is_fragment, static_shape, storage_bytes
from ascend_lang.tir_passes.ir.ops.tile import Copy, Reduce, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence
from ascend_lang.tir_passes.simt.argmax import suits_keys
from ascend_lang.tir_passes.simt.division_of_work import is_per_thread, uniformity_of_tiles
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.stack import private_bytes

_Tiles = dict[ir.Var, ir.TensorRegion]  # the tile that each fragment stands for


@region_pass
def shorten_round_trips(region: ThreadRegion) -> tirx.Stmt:
    """Leaves: only those round trips that the threads share, and that fit half of the registers.

    Together they also fit half of a thread's stack, in case they get no registers.
    """
    body, calls = region.body, collect(region.body, tirx.Evaluate)
    tiles = dict(filter(None, map(_fragment_and_tile, calls)))
    if not tiles:
        return body
    room = region.target.thread_registers(region.threads.count) // 2
    dropped = {fragment for fragment in tiles if math.prod(static_shape(fragment)) > room}
    stack = private_bytes(region.target) // 2
    for fragment in (fragment for fragment in tiles if fragment not in dropped):
        if (share := cdiv(storage_bytes(fragment), region.threads.count)) > stack:
            dropped.add(fragment)
        else:
            stack -= share
    uniformity = uniformity_of_tiles(body, region.threads)
    for stmt in calls:
        op = tile_op(stmt)
        if not isinstance(op, Reduce):
            continue
        is_keyed = region.options.optimise and suits_keys(op)  # it reads each element only once
        if is_keyed or is_per_thread(_on_tiles(op, tiles), stmt, uniformity):
            dropped |= {op.src.source, op.dst.source} & tiles.keys()
    return _without_fragments(body, {f: tiles[f] for f in dropped}) if dropped else body


def _fragment_and_tile(stmt: tirx.Stmt) -> tuple[ir.Var, ir.TensorRegion] | None:
    op = tile_op(stmt)
    if not (isinstance(op, Copy) and op.round_trip):
        return None
    return (op.src.source, op.dst) if is_fragment(op.src.source) else (op.dst.source, op.src)


def _on_tiles(op: Reduce, tiles: _Tiles) -> Reduce:
    """`op` on the tiles themselves, in place of their fragments."""
    src, dst = (tiles.get(side.source, side) for side in (op.src, op.dst))
    return replace(op, src=src, dst=dst)


def _without_fragments(body: tirx.Stmt, tiles: _Tiles) -> tirx.Stmt:
    def on_call(stmt: tirx.Evaluate) -> tirx.Stmt:
        if isinstance(op := tile_op(stmt), Reduce):
            return _on_tiles(op, tiles).stmt()
        found = _fragment_and_tile(stmt)
        return sequence([]) if found and found[0] in tiles else stmt

    def on_allocation(stmt: tirx.AllocBuffer) -> tirx.Stmt:
        return sequence([]) if stmt.buffer in tiles else stmt

    return rewrite(body, (tirx.Evaluate, on_call), (tirx.AllocBuffer, on_allocation))
