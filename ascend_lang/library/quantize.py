"""Quantisation to fp8, with a float32 scale for each token or for each group of its values."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling

_FP8, _FP8_MAX = "float8_e4m3fn", 448.0
_LEAST_PEAK = 1e-4  # keeps the scale of a group of zeros above 0


@compiler.jit(out_idx=[1, 2])
def quantize_per_token(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Q, Scale = kernel(X)`: X is about `Q * Scale[:, None]`, and Q is float8_e4m3fn."""
    tiling.require_positive(cols=cols)
    return _quantize(cols, cols, (), dtype)


@compiler.jit(out_idx=[1, 2])
def quantize_per_group(cols: int, group: int = 128, dtype: Any = "bfloat16") -> Any:
    """`Q, Scale = kernel(X)`, with a scale for each run of `group`: (tokens, cols // group)."""
    tiling.require_positive(cols=cols, group=group)
    if cols % group:
        raise ValueError(f"group must divide cols, got {group} and {cols}")
    return _quantize(cols, group, (cols // group,), dtype)


def _quantize(cols: int, group: int, scales: tuple[int, ...], dtype: Any) -> Any:
    tile, stages = tiling.row_tiles(group * (tiling.float_bytes(dtype) + 1))
    rows = T.dynamic("rows")
    groups = rows * (cols // group)

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Q: T.Tensor((rows, cols), _FP8),
        Scale: T.Tensor((rows, *scales), "float32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x = T.alloc_shared((tile, group), dtype)
            q = T.alloc_shared((tile, group), _FP8)
            scale = T.alloc_shared((tile,), "float32")
            tiles = T.ceildiv(groups, tile)
            for t in T.Persistent([tiles], T.num_cores(), core, num_stages=stages):
                T.copy(T.reshape(X, (groups, group))[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_absmax(x, scale, dim=1)
                    for i in T.Parallel(tile):
                        scale[i] = T.max(scale[i], _LEAST_PEAK) / _FP8_MAX
                    for i, j in T.Parallel(tile, group):
                        q[i, j] = x[i, j] / scale[i]
                T.copy(q, T.reshape(Q, (groups, group))[t * tile, 0])
                T.copy(scale, T.reshape(Scale, (groups,))[t * tile])

    return main
