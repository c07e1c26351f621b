"""RMSNorm."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@T.macro
def normalise_rows(x: Any, w: Any, y: Any, eps: Any) -> None:
    """Inside a region: `y = x / sqrt(mean(x**2) + eps) * w`, computed in float32."""
    tile, cols = x.shape
    total = T.alloc_shared((tile,), "float32")
    T.clear(total)
    for i, j in T.Parallel(tile, cols):
        value = T.float32(x[i, j])
        total[i] += value * value
    for i, j in T.Parallel(tile, cols):
        y[i, j] = x[i, j] * T.rsqrt(total[i] / cols + eps) * w[j]


@compiler.jit(out_idx=[2])
def rms_norm(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Y = kernel(X, W, eps)`, where X and Y are (tokens, cols) and W is (cols,)."""
    tiling.require_positive(cols=cols)
    row_bytes = cols * tiling.float_bytes(dtype)
    tile, stages, in_place = tiling.overwriting_tiles(row_bytes, row_bytes, shared=row_bytes)
    rows = T.dynamic("rows")
    Rows = T.Tensor((rows, cols), dtype)

    @T.prim_func
    def main(X: Rows, W: T.Tensor((cols,), dtype), Y: Rows, eps: T.float32) -> None:
        with T.Kernel(T.num_cores()) as core:
            w = T.alloc_shared((cols,), dtype)
            x = T.alloc_shared((tile, cols), dtype)
            y = x if in_place else T.alloc_shared((tile, cols), dtype)
            T.copy(W, w)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    normalise_rows(x, w, y, eps)
                T.copy(y, Y[t * tile, 0])

    return main
