"""Softmax over the elements of each row that a mask keeps."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.long_rows import load_piece, peak_and_total


@compiler.jit(out_idx=[2])
def masked_softmax(cols: int, dtype: Any = "float32") -> Any:
    """`Y = kernel(X, Keep)`, all (tokens, cols). Y is 0 wherever the bool `Keep` is false.

    A row too long for the UB is read twice, in pieces.
    """
    tiling.require_positive(cols=cols)
    moved = 2 * tiling.float_bytes(dtype) + 1
    if tiling.fits_twice(cols * moved, held=4 * cols):
        return _whole_rows(cols, dtype, *tiling.row_tiles(cols * moved, held=4 * cols))
    return _in_pieces(cols, dtype, tiling.piece_length(cols, moved))


def _whole_rows(cols: int, dtype: Any, tile: int, stages: int) -> Any:
    shape = (T.dynamic("rows"), cols)

    @T.prim_func
    def main(
        X: T.Tensor(shape, dtype), Keep: T.Tensor(shape, "bool"), Y: T.Tensor(shape, dtype)
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((tile, cols), dtype)
            keep = T.alloc_shared((tile, cols), "bool")
            y = T.alloc_shared((tile, cols), dtype)
            scores = T.alloc_shared((tile, cols), "float32")
            peak = T.alloc_shared((tile,), "float32")
            total = T.alloc_shared((tile,), "float32")
            tiles = T.ceildiv(shape[0], tile)
            for t in T.Persistent([tiles], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0], x)
                T.copy(Keep[t * tile, 0], keep)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, cols):
                        scores[i, j] = T.if_then_else(keep[i, j], x[i, j], -T.infinity("float32"))
                    T.reduce_max(scores, peak, dim=1)
                    # The bounds matter only to a row with nothing kept, which comes out as zeros.
                    for i, j in T.Parallel(tile, cols):
                        scores[i, j] = T.exp(scores[i, j] - T.max(peak[i], T.min_value("float32")))
                    T.reduce_sum(scores, total, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        y[i, j] = scores[i, j] * (1 / T.max(total[i], 0.5))
                T.copy(y, Y[t * tile, 0])

    return main


def _in_pieces(cols: int, dtype: Any, piece: int) -> Any:
    shape = (T.dynamic("rows"), cols)

    @T.prim_func
    def main(
        X: T.Tensor(shape, dtype), Keep: T.Tensor(shape, "bool"), Y: T.Tensor(shape, dtype)
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, y = T.alloc_shared(piece, dtype), T.alloc_shared(piece, dtype)
            for row in T.Persistent([shape[0]], T.num_cores(), core):
                peak, total = peak_and_total(X, row, x, Keep)
                for p in T.Pipelined(T.ceildiv(cols, piece), num_stages=2):
                    load_piece(X, row, p * piece, x, Keep)
                    for j in T.Parallel(piece):
                        y[j] = T.exp(x[j] - peak[0]) * (1 / T.max(total[0], 0.5))
                    T.copy(y, Y[row, p * piece])

    return main
