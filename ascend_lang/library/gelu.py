"""GELU."""

import math
from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


def _by_erf(x: Any) -> Any:
    return x * (0.5 + 0.5 * T.erf(x * math.sqrt(0.5)))


def _by_tanh(x: Any) -> Any:
    """`(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which takes one exp and one divide."""
    slope = -2 * math.sqrt(2 / math.pi)
    return x / (1 + T.exp(x * (slope + slope * 0.044715 * (x * x))))


_FORMS = {"none": _by_erf, "tanh": _by_tanh}


@compiler.jit(out_idx=[1])
def gelu(cols: int, dtype: Any = "bfloat16", approximate: str = "none") -> Any:
    """`Y = kernel(X)`, both (tokens, cols). `approximate` is "none" or "tanh", as in PyTorch."""
    tiling.require_positive(cols=cols)
    if approximate not in _FORMS:
        raise ValueError(f"approximate must be 'none' or 'tanh', got {approximate!r}")
    moved = 2 * tiling.float_bytes(dtype)
    piece = tiling.piece_length(cols, moved)
    tile, stages = tiling.row_tiles(piece * moved)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols), dtype), Y: T.Tensor((rows, cols), dtype)) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((tile, piece), dtype)
            y = T.alloc_shared((tile, piece), dtype)
            grid = [T.ceildiv(rows, tile), T.ceildiv(cols, piece)]
            for t, p in T.Persistent(grid, T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, p * piece], x)
                for i, j in T.Parallel(tile, piece):
                    y[i, j] = _FORMS[approximate](T.float32(x[i, j]))
                T.copy(y, Y[t * tile, p * piece])

    return main
