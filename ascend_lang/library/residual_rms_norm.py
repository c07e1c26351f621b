"""A residual connection and the RMSNorm after it, in one pass."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.rms_norm import normalise_rows


@compiler.jit(out_idx=[3, 4])
def residual_rms_norm(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Y, Sum = kernel(X, Residual, W, eps)`. Y is the RMSNorm of `Sum = X + Residual`."""
    tiling.require_positive(cols=cols)
    row_bytes = cols * tiling.float_bytes(dtype)
    tile, stages, in_place = tiling.overwriting_tiles(2 * row_bytes, 2 * row_bytes, row_bytes)
    rows = T.dynamic("rows")
    Rows, Weights = T.Tensor((rows, cols), dtype), T.Tensor((cols,), dtype)

    @T.prim_func
    def main(X: Rows, Residual: Rows, W: Weights, Y: Rows, Sum: Rows, eps: T.float32) -> None:
        with T.Kernel(T.num_cores()) as core:
            w = T.alloc_shared((cols,), dtype)
            x = T.alloc_shared((tile, cols), dtype)
            residual = T.alloc_shared((tile, cols), dtype)
            added = residual if in_place else T.alloc_shared((tile, cols), dtype)
            y = x if in_place else T.alloc_shared((tile, cols), dtype)
            T.copy(W, w)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0], x)
                T.copy(Residual[t * tile, 0], residual)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, cols):
                        added[i, j] = x[i, j] + residual[i, j]
                    normalise_rows(added, w, y, eps)
                T.copy(y, Y[t * tile, 0])
                T.copy(added, Sum[t * tile, 0])

    return main
