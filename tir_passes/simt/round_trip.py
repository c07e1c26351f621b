"""Let a reduction use UB directly where a fragment of its round trip would not fit in registers."""

import math
from collections import Counter
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import FRAGMENT, UB, scope_of, static_shape
from ascend_lang.tir_passes.ir.tile_ops import Copy, Reduce, TileOp, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, same, sequence, statements
from ascend_lang.tir_passes.ir.values import element_type

REGISTER_FILE_WORDS = 32768  # shared by the threads of a block
MOST_REGISTERS = 128  # of one thread


def skip_large_fragments(body: tirx.Stmt, threads: int) -> tirx.Stmt:
    """The round trip is: copy in, with `clear=False` copy the old output, reduce, copy out."""
    mentions = Counter(collect(body, ir.Var))
    room = min(MOST_REGISTERS * threads, REGISTER_FILE_WORDS) // 2

    def stands_in(part: ir.TensorRegion, tile: ir.TensorRegion | None, copies: int) -> bool:
        """Whether `part` is a large fragment that holds `tile` for one reduction only."""
        return (
            tile is not None
            and (scope_of(part.source), scope_of(tile.source)) == (FRAGMENT, UB)
            and math.prod(static_shape(part.source)) > room
            and element_type(part.source) is element_type(tile.source)
            and same([r.extent for r in part.region], [r.extent for r in tile.region])
            and mentions[part.source] == copies + 2  # with its allocation and the reduction
        )

    def on_block(block: tirx.SeqStmt) -> tirx.Stmt:
        parts: dict[int, tirx.Stmt] = dict(enumerate(statements(block)))
        steps = {at: tile_op(stmt) for at, stmt in parts.items()}
        skipped = set()
        for at, op in steps.items():
            if not isinstance(op, Reduce):
                continue
            old = None if op.clear else _loaded_from(steps.get(at - 1), op.dst)
            loading = at - 1 if old is None else at - 2
            source = _loaded_from(steps.get(loading), op.src)
            target = _stored_to(steps.get(at + 1), op.dst)
            if stands_in(op.src, source, 1):
                skipped.add(op.src.source)
                op = replace(op, src=source)
                del parts[loading]
            in_place = op.clear or (old is not None and target is not None and same(old, target))
            if in_place and stands_in(op.dst, target, 1 if op.clear else 2):
                skipped.add(op.dst.source)
                op = replace(op, dst=target)
                for copy in [at + 1] if op.clear else [at - 1, at + 1]:
                    del parts[copy]
            parts[at] = op.stmt()
        return sequence(
            stmt
            for stmt in parts.values()
            if not (isinstance(stmt, tirx.AllocBuffer) and stmt.buffer in skipped)
        )

    return rewrite(body, (tirx.SeqStmt, on_block))


def _loaded_from(op: TileOp | None, part: ir.TensorRegion) -> ir.TensorRegion | None:
    return op.src if isinstance(op, Copy) and same(op.dst, part) else None


def _stored_to(op: TileOp | None, part: ir.TensorRegion) -> ir.TensorRegion | None:
    return op.dst if isinstance(op, Copy) and same(op.src, part) else None
