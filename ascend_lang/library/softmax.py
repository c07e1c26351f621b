"""Softmax over rows of any length."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.long_rows import peak_and_total


@compiler.jit(out_idx=[1])
def softmax(cols: int, dtype: Any = "float32") -> Any:
    """`Y = kernel(X)`, both (tokens, cols). A row too long for the UB is read twice, in pieces."""
    tiling.require_positive(cols=cols)
    size = tiling.float_bytes(dtype)
    moved, held = 2 * cols * size, 0 if size == 4 else 4 * cols
    if tiling.fits_twice(moved, held):
        return _whole_rows(cols, dtype, *tiling.row_tiles(moved, held))
    if stages := tiling.copies_that_fit(cols * size):
        return _in_place(cols, dtype, stages)
    return _in_pieces(cols, dtype, tiling.piece_length(cols, 2 * size))


def _whole_rows(cols: int, dtype: Any, tile: int, stages: int) -> Any:
    rows = T.dynamic("rows")

    @T.prim_func
    def softmax(X: T.Tensor((rows, cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((tile, cols), dtype)
            y = T.alloc_shared((tile, cols), dtype)
            weights = y if y.dtype == T.float32 else T.alloc_shared((tile, cols), "float32")
            peak = T.alloc_shared((tile,), "float32")
            total = T.alloc_shared((tile,), "float32")
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_max(x, peak, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        weights[i, j] = T.exp(x[i, j] - peak[i])
                    T.reduce_sum(weights, total, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        y[i, j] = weights[i, j] * (1 / total[i])
                T.copy(y, Y[t * tile, 0])

    return softmax


def _in_place(cols: int, dtype: Any, stages: int) -> Any:
    """With no room for the exponentials, they are worked out twice."""
    rows = T.dynamic("rows")

    @T.prim_func
    def softmax(X: T.Tensor((rows, cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((cols,), dtype)
            peak = T.alloc_shared((1,), "float32")
            total = T.alloc_shared((1,), "float32")
            for row in T.Persistent([rows], T.num_cores(), core, num_stages=stages):
                T.copy(X[row, :], x)
                with T.SimdVF():
                    T.reduce_max(x, peak)
                    T.clear(total)
                    for j in T.Parallel(cols):
                        total[0] += T.exp(x[j] - peak[0])
                    for j in T.Parallel(cols):
                        x[j] = T.exp(x[j] - peak[0]) * (1 / total[0])
                T.copy(x, Y[row, :])

    return softmax


def _in_pieces(cols: int, dtype: Any, piece: int) -> Any:
    rows = T.dynamic("rows")

    @T.prim_func
    def softmax(X: T.Tensor((rows, cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((piece,), dtype)
            y = T.alloc_shared((piece,), dtype)
            for row in T.Persistent([rows], T.num_cores(), core):
                peak, total = peak_and_total(X, row, x)
                for p in T.Pipelined(T.ceildiv(cols, piece), num_stages=2):
                    T.copy(X[row, p * piece], x)
                    for j in T.Parallel(piece):
                        y[j] = T.exp(x[j] - peak[0]) * (1 / total[0])
                    T.copy(y, Y[row, p * piece])

    return softmax
