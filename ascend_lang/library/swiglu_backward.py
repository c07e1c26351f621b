"""The gradient of SwiGLU."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[2])
def swiglu_backward(cols: int, dtype: Any = "bfloat16") -> Any:
    """`dX = kernel(dY, X)`, where dY is (tokens, cols), and X and dX are (tokens, 2 * cols)."""
    tiling.require_positive(cols=cols)
    moved = 5 * tiling.float_bytes(dtype)
    piece = tiling.piece_length(cols, moved)
    tile, stages = tiling.row_tiles(piece * moved)
    rows = T.dynamic("rows")
    Pairs = T.Tensor((rows, 2 * cols), dtype)

    @T.prim_func
    def main(dY: T.Tensor((rows, cols), dtype), X: Pairs, dX: Pairs) -> None:
        with T.Kernel(T.num_cores()) as core:
            # As (tokens, 2, cols), the last piece of the gates is clipped before the other half.
            halves, d_halves = T.view(X, (rows, 2, cols)), T.view(dX, (rows, 2, cols))
            dy, gate, up, d_gate, d_up = (T.alloc_shared((tile, piece), dtype) for _ in range(5))
            grid = [T.ceildiv(rows, tile), T.ceildiv(cols, piece)]
            for t, p in T.Persistent(grid, T.num_cores(), core, num_stages=stages):
                down, across = slice(t * tile, (t + 1) * tile), slice(p * piece, (p + 1) * piece)
                T.copy(dY[down, across], dy)
                T.copy(halves[down, 0, across], gate)
                T.copy(halves[down, 1, across], up)
                for i, j in T.Parallel(tile, piece):
                    value = T.float32(gate[i, j])
                    sigmoid = 1 / (1 + T.exp(-value))
                    scaled = dy[i, j] * sigmoid
                    d_up[i, j] = scaled * value
                    d_gate[i, j] = scaled * up[i, j] * (1 + value * (1 - sigmoid))
                T.copy(d_gate, d_halves[down, 0, across])
                T.copy(d_up, d_halves[down, 1, across])

    return main
