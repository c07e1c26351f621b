"""What a kernel may hold at each stage: outside its regions, and in each kind of region.

A *word* is a type of statement or vector node, a kind of loop, a scope of buffer, the key of an
`AttrStmt`, or the name of one of our operators. `pipeline.py` says which pass leaves which
vocabulary, and `verify.py` holds it to that. Scalar arithmetic is allowed everywhere.
"""

from collections.abc import Hashable, Iterable, Set
from dataclasses import dataclass

from tvm import tirx

from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, LOCAL, SCOPES, UB, VARIABLE
from ascend_lang.tir_passes.ir.cores import CUBE_SIDE, VECTOR_SIDE
from ascend_lang.tir_passes.ir.ops import (
    checks,
    cube,
    intrinsics,
    lowered,
    notes,
    simt,
    tile,
    vector,
)
from ascend_lang.tir_passes.ir.regions import BLOCKS, PARALLEL, SERIAL, SIMD, SIMT, UNROLLED

Word = Hashable

UNPLACED = "an on-chip buffer without an address"  # the word for such an allocation
FREE_SCALARS = "scalar work in loops"  # a SIMD region without this word keeps to `vector_loops.py`


@dataclass(frozen=True)
class Vocabulary:
    region: str | None  # `SIMD`, `SIMT`, or None for the scalar side, which is outside them
    words: Set[Word]

    def changed(self, add: Iterable[Word] = (), drop: Iterable[Word] = ()) -> "Vocabulary":
        return Vocabulary(self.region, {*self.words, *add}.difference(drop))


_JUMPS = {tirx.Break, tirx.Continue}
_EVERYWHERE = {
    *(tirx.Bind, tirx.BufferStore, tirx.Evaluate, tirx.IfThenElse, SERIAL, UNROLLED),
    *(tirx.AllocBuffer, tirx.DeclBuffer, UB, UNPLACED, VARIABLE, LOCAL),
    *checks.OPS,
    *lowered.OPS,  # the user's prints and assertions are the vendor's calls from the start
    *notes.HINTS,
}

# The scalar side.
_OUTSIDE = {BLOCKS, tirx.While, *_JUMPS, SIMD, SIMT, GM, FRAGMENT, tile.COPY}
_CUBE = {*SCOPES.values(), *cube.OPS, cube.IN_FRACTALS}
SCALAR_PARSED = Vocabulary(None, _EVERYWHERE | _OUTSIDE | _CUBE)
SCALAR_COPIES = SCALAR_PARSED.changed(add=notes.NOTES, drop={FRAGMENT})
SCALAR_PLACED = SCALAR_COPIES.changed(drop={UNPLACED})
SCALAR_LOWERED = SCALAR_PLACED.changed(drop={tile.COPY, *notes.NOTES, *notes.HINTS})
SCALAR_DIVIDED = SCALAR_LOWERED.changed(add={CUBE_SIDE, VECTOR_SIDE}, drop=cube.OPS)

# SIMD regions.
_T_SIMD = {*intrinsics.OPS, *vector.OPS_OF_T_SIMD, tirx.Broadcast}
SIMD_PARSED = Vocabulary(SIMD, {*_EVERYWHERE, PARALLEL, *_JUMPS, *tile.OPS, *_T_SIMD, FREE_SCALARS})
SIMD_TILES = SIMD_PARSED.changed(drop=_JUMPS)
SIMD_LOOPS = SIMD_TILES.changed(drop=tile.OPS)
_VECTORS = {*vector.OPS, vector.REGISTER_SCOPE, tirx.Ramp}
SIMD_VECTORS = SIMD_LOOPS.changed(add=_VECTORS, drop={PARALLEL})
SIMD_INSTRUCTIONS = SIMD_VECTORS.changed(
    add={lowered.FOR_CHECKS}, drop={*_VECTORS, *_T_SIMD, FREE_SCALARS}
)
SIMD_LOWERED = SIMD_INSTRUCTIONS.changed(drop={UNPLACED})

# SIMT regions.
_THREADS = {PARALLEL, tirx.While, *_JUMPS, GM, FRAGMENT, *tile.OPS, *simt.USER_OPS}
SIMT_PARSED = Vocabulary(SIMT, _EVERYWHERE | _THREADS)
SIMT_TILES = SIMT_PARSED.changed(add={simt.LEFTOVER}, drop=_JUMPS)
SIMT_LOOPS = SIMT_TILES.changed(add={simt.BARRIER}, drop=tile.OPS)
SIMT_ONE_THREAD = SIMT_LOOPS.changed(
    add={tirx.Break},
    drop={PARALLEL, FRAGMENT, *simt.REDUCTIONS, simt.SYNC_THREADS, simt.BAR_SYNC, simt.LEFTOVER},
)
SIMT_CALLS = SIMT_ONE_THREAD.changed(
    drop={simt.THREAD_INDEX, simt.ATOMIC, simt.BARRIER, simt.WARP_EXCHANGE}
)
SIMT_LOWERED = SIMT_CALLS.changed(drop={UNPLACED})
