"""LayerNorm."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[3])
def layer_norm(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Y = kernel(X, W, B, eps)`, where X and Y are (tokens, cols), and W and B are (cols,)."""
    tiling.require_positive(cols=cols)
    row_bytes = cols * tiling.float_bytes(dtype)
    tile, stages, in_place = tiling.overwriting_tiles(row_bytes, row_bytes, shared=2 * row_bytes)
    rows = T.dynamic("rows")
    Rows, Weights = T.Tensor((rows, cols), dtype), T.Tensor((cols,), dtype)

    @T.prim_func
    def main(X: Rows, W: Weights, B: Weights, Y: Rows, eps: T.float32) -> None:
        with T.Kernel(T.num_cores()) as core:
            w, b = T.alloc_shared((cols,), dtype), T.alloc_shared((cols,), dtype)
            x = T.alloc_shared((tile, cols), dtype)
            y = x if in_place else T.alloc_shared((tile, cols), dtype)
            total, spread = T.alloc_shared((tile,), "float32"), T.alloc_shared((tile,), "float32")
            T.copy(W, w)
            T.copy(B, b)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_sum(x, total, dim=1)
                    T.clear(spread)
                    # From the mean, since the mean of the squares cancels when that is large.
                    for i, j in T.Parallel(tile, cols):
                        centred = x[i, j] - total[i] / cols
                        spread[i] += centred * centred
                    for i, j in T.Parallel(tile, cols):
                        scale = T.rsqrt(spread[i] / cols + eps)
                        y[i, j] = (x[i, j] - total[i] / cols) * scale * w[j] + b[j]
                T.copy(y, Y[t * tile, 0])

    return main
