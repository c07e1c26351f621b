"""The gradients of RMSNorm."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[3, 4])
def rms_norm_backward(cols: int, dtype: Any = "bfloat16") -> Any:
    """`dX, dW = kernel(dY, X, W, eps)`. dW is float32, and cores add to it in no fixed order."""
    tiling.require_positive(cols=cols)
    row_bytes = cols * tiling.float_bytes(dtype)
    tile, stages, in_place = tiling.overwriting_tiles(
        2 * row_bytes, row_bytes, row_bytes + 4 * cols
    )
    rows = T.dynamic("rows")
    Rows, Weights = T.Tensor((rows, cols), dtype), T.Tensor((cols,), dtype)

    @T.prim_func
    def main(
        dY: Rows, X: Rows, W: Weights, dX: Rows, dW: T.Tensor((cols,)), eps: T.float32
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            w, dw = T.alloc_shared((cols,), dtype), T.alloc_shared((cols,), "float32")
            dy, x = (T.alloc_shared((tile, cols), dtype) for _ in range(2))
            dx = dy if in_place else T.alloc_shared((tile, cols), dtype)
            squares, dots, scale, slope = (T.alloc_shared((tile,), "float32") for _ in range(4))
            T.clear(dw)
            if core == 0:
                T.copy(dw, dW)
            T.sync_all()
            T.copy(W, w)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                # Rows past the end add 0 to dW, even if `eps` is 0.
                T.copy(dY[t * tile, 0], dy, pad_value=0)
                T.copy(X[t * tile, 0], x, pad_value=1)
                with T.SimdVF():
                    T.clear(squares)
                    T.clear(dots)
                    for i, j in T.Parallel(tile, cols):
                        value = T.float32(x[i, j])
                        squares[i] += value * value
                        dots[i] += value * (T.float32(dy[i, j]) * w[j])
                with T.SimdVF():  # apart, so that a register holds the factors of 64 rows
                    for i in T.Parallel(tile):
                        scale[i] = T.rsqrt(squares[i] / cols + eps)
                        slope[i] = dots[i] * scale[i] / -cols
                with T.SimdVF():
                    for i, j in T.Parallel(tile, cols):
                        unit, grad = x[i, j] * scale[i], T.float32(dy[i, j])
                        dx[i, j] = (grad * w[j] + unit * slope[i]) * scale[i]
                        dw[j] += grad * unit
                T.copy(dx, dX[t * tile, 0])
            T.atomic_add(dW, dw)

    return main
