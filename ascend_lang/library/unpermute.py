"""Brings the results of a mixture of experts back to their tokens, as a weighted sum."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[3])
def unpermute(cols: int, k: int, dtype: Any = "bfloat16") -> Any:
    """`Y = kernel(X, Rows, Weights)`: Y[t] is the sum over j of `Weights[t, j] * X[Rows[t, j]]`.

    Rows is int32, as `permute` gives it, and Weights is float32. Both are (tokens, k). A negative
    row counts for nothing, whatever its weight. One past the end of X fails an assertion.
    """
    tiling.require_positive(cols=cols, k=k)
    moved = (k + 1) * tiling.float_bytes(dtype)
    piece = tiling.piece_length(cols, moved)
    tile, stages = tiling.row_tiles(moved * max(piece, 64))
    tokens, rows = T.dynamic("tokens, rows")

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Rows: T.Tensor((tokens, k), "int32"),
        Weights: T.Tensor((tokens, k), "float32"),
        Y: T.Tensor((tokens, cols), dtype),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, y = T.alloc_shared((tile, k, piece), dtype), T.alloc_shared((tile, piece), dtype)
            at, weights = T.alloc_shared((tile, k), "int32"), T.alloc_shared((tile, k), "float32")
            tiles = [T.ceildiv(tokens, tile), T.ceildiv(cols, piece)]
            for t, p in T.Persistent(tiles, T.num_cores(), core, num_stages=stages):
                T.copy(Rows[t * tile, 0], at)
                T.copy(Weights[t * tile, 0], weights)
                for i, j in T.grid(tile, k):
                    row = Rows[t * tile + i, j] if t * tile + i < tokens else -1
                    T.device_assert(row < rows, "a row is past the end of X")
                    T.copy(X[row, p * piece], x[i, j])  # a corner, so -1 moves nothing
                for i, d in T.Parallel(tile, piece):
                    y[i, d] = sum(
                        T.if_then_else(at[i, j] >= 0, weights[i, j] * x[i, j, d], 0)
                        for j in range(k)
                    )
                T.copy(y, Y[t * tile, p * piece])

    return main
