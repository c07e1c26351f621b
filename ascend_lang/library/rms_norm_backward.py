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
    tile, stages = tiling.row_tiles(3 * row_bytes, shared=row_bytes + 4 * cols)
    rows = T.dynamic("rows")
    Rows, Weights = T.Tensor((rows, cols), dtype), T.Tensor((cols,), dtype)

    @T.prim_func
    def main(
        dY: Rows, X: Rows, W: Weights, dX: Rows, dW: T.Tensor((cols,)), eps: T.float32
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            w, dw = T.alloc_shared((cols,), dtype), T.alloc_shared((cols,), "float32")
            dy, x, dx = (T.alloc_shared((tile, cols), dtype) for _ in range(3))
            squares, dots = (T.alloc_shared((tile,), "float32") for _ in range(2))
            T.clear(dw)
            if core == 0:
                T.copy(dw, dW)
            T.sync_all()
            T.copy(W, w)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(dY[t * tile, 0], dy)
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    T.clear(squares)
                    T.clear(dots)
                    for i in range(T.min(tile, rows - t * tile)):
                        for j in T.Parallel(cols):
                            value = T.float32(x[i, j])
                            squares[i] += value * value
                            dots[i] += value * dy[i, j] * w[j]
                        for j in T.Parallel(cols):
                            scale = T.rsqrt(squares[i] / cols + eps)
                            unit, grad = x[i, j] * scale, T.float32(dy[i, j])
                            dx[i, j] = (grad * w[j] - unit * (dots[i] * scale / cols)) * scale
                            dw[j] = dw[j] + grad * unit
                T.copy(dx, dX[t * tile, 0])
            T.atomic_add(dW, dw)

    return main
