"""Let a reduction use UB directly, where the fragments of its round trip are of no use.

The round trip is: copy in, with `clear=False` copy the old output, reduce, copy out.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import FRAGMENT, scope_of, static_shape
from ascend_lang.tir_passes.ir.ops.tile import Copy, Reduce, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence

REGISTER_FILE_WORDS = 32768  # shared by the threads of a block
MOST_REGISTERS = 128  # of one thread

Tiles = dict[ir.Var, ir.TensorRegion]


def round_trip_tiles(body: tirx.Stmt) -> Tiles:
    """Each fragment of a round trip, with the tile of the UB that it stands for."""
    return dict(filter(None, map(_fragment_and_tile, collect(body, tirx.Evaluate))))


def _fragment_and_tile(stmt: tirx.Stmt) -> tuple[ir.Var, ir.TensorRegion] | None:
    op = tile_op(stmt)
    if not (isinstance(op, Copy) and op.round_trip):
        return None
    is_copy_out = scope_of(op.src.source) == FRAGMENT
    return (op.src.source, op.dst) if is_copy_out else (op.dst.source, op.src)


def direct(op: Reduce, tiles: Tiles) -> Reduce:
    """`op` on the tiles themselves, in place of their fragments."""
    src, dst = (tiles.get(side.source, side) for side in (op.src, op.dst))
    return replace(op, src=src, dst=dst)


def skip_fragments(body: tirx.Stmt, fragments: Collection[ir.Var]) -> tirx.Stmt:
    if not fragments:
        return body
    tiles = {f: tile for f, tile in round_trip_tiles(body).items() if f in fragments}

    def on_call(stmt: tirx.Evaluate) -> tirx.Stmt:
        if isinstance(op := tile_op(stmt), Reduce):
            return direct(op, tiles).stmt()
        found = _fragment_and_tile(stmt)
        return sequence([]) if found and found[0] in tiles else stmt

    def on_allocation(stmt: tirx.AllocBuffer) -> tirx.Stmt:
        return sequence([]) if stmt.buffer in tiles else stmt

    return rewrite(body, (tirx.Evaluate, on_call), (tirx.AllocBuffer, on_allocation))


def skip_large_fragments(body: tirx.Stmt, threads: int) -> tirx.Stmt:
    """Skip those that would take over half of the registers."""
    room = min(MOST_REGISTERS * threads, REGISTER_FILE_WORDS) // 2
    large = {f for f in round_trip_tiles(body) if math.prod(static_shape(f)) > room}
    return skip_fragments(body, large)
