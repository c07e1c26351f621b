"""SwiGLU."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[1])
def swiglu(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Y = kernel(X)`: `silu(X[:, :cols]) * X[:, cols:]`, where X is (tokens, 2 * cols)."""
    tiling.require_positive(cols=cols)
    moved = 3 * tiling.float_bytes(dtype)
    piece = tiling.piece_length(cols, moved)
    tile, stages = tiling.row_tiles(piece * moved)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 2 * cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(T.num_cores()) as core:
            gate = T.alloc_shared((tile, piece), dtype)
            up = T.alloc_shared((tile, piece), dtype)
            y = T.alloc_shared((tile, piece), dtype)
            grid = [T.ceildiv(rows, tile), T.ceildiv(cols, piece)]
            for t, p in T.Persistent(grid, T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, p * piece], gate)
                T.copy(X[t * tile, cols + p * piece], up)
                for i, j in T.Parallel(tile, piece):
                    value = T.float32(gate[i, j])
                    y[i, j] = value * up[i, j] / (1 + T.exp(-value))
                T.copy(y, Y[t * tile, p * piece])

    return main
