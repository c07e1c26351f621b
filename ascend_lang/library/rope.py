"""Rotary position embedding."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler, integers
from ascend_lang.library import tiling


@compiler.jit(out_idx=[3])
def rope(heads: int, dim: int, dtype: Any = "bfloat16", interleaved: bool = True) -> Any:
    """`Y = kernel(X, Cos, Sin)`: X and Y are (tokens, heads, dim), the rest (tokens, dim // 2).

    Angle k turns elements 2k and 2k + 1 or, if not `interleaved`, k and k + dim // 2.
    """
    tiling.require_positive(heads=heads, dim=dim)
    if dim % 2:
        raise ValueError(f"dim must be even, got {dim}")
    half, padded = dim // 2, integers.next_power_of_2(dim)
    row_bytes = heads * padded * tiling.float_bytes(dtype)
    tile, stages, in_place = tiling.overwriting_tiles(row_bytes + 4 * padded, row_bytes)
    rows = T.dynamic("rows")
    Heads, Angles = T.Tensor((rows, heads, dim), dtype), T.Tensor((rows, half), "float32")

    @T.prim_func
    def main(X: Heads, Cos: Angles, Sin: Angles, Y: Heads) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((tile, heads, dim), dtype)
            y = x if in_place else T.alloc_shared((tile, heads, dim), dtype)
            cos = T.alloc_shared((tile, half), "float32")
            sin = T.alloc_shared((tile, half), "float32")
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(X[t * tile, 0, 0], x)
                T.copy(Cos[t * tile, 0], cos)
                T.copy(Sin[t * tile, 0], sin)
                for i, h, k in T.Parallel(tile, heads, half):
                    first, second = (2 * k, 2 * k + 1) if interleaved else (k, k + half)
                    a, b = T.float32(x[i, h, first]), T.float32(x[i, h, second])
                    y[i, h, first] = a * cos[i, k] - b * sin[i, k]
                    y[i, h, second] = a * sin[i, k] + b * cos[i, k]
                T.copy(y, Y[t * tile, 0, 0])

    return main
