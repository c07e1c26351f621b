"""The Open Compute Project's MX formats: each block of 32 values shares a power of two."""

import math
from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling

_BLOCK = 32
_FP8 = ("float8_e4m3fn", "float8_e5m2")


@compiler.jit(out_idx=[1, 2])
def quantize_mxfp8(cols: int, dtype: Any = "bfloat16", out_dtype: Any = _FP8[0]) -> Any:
    """`Q, Scale = kernel(X)`: X is about Q times the e8m0 Scale of each run of 32."""
    if T.dtype(out_dtype) not in _FP8:
        raise ValueError(f"out_dtype must be {' or '.join(_FP8)}, got {out_dtype}")
    return _quantize(cols, dtype, T.dtype(out_dtype))


@compiler.jit(out_idx=[1, 2])
def quantize_mxfp4(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Q, Scale = kernel(X)`, as `quantize_mxfp8`. Each byte of Q holds two float4_e2m1fn."""
    return _quantize(cols, dtype, T.float4_e2m1fn)


def _quantize(cols: int, dtype: Any, narrow: Any) -> Any:
    tiling.require_positive(cols=cols)
    if cols % _BLOCK:
        raise ValueError(f"cols must be a multiple of {_BLOCK}, got {cols}")
    headroom = int(math.log2(float(T.max_value(narrow))))  # the highest exponent of `narrow`
    tile, stages = tiling.row_tiles(_BLOCK * tiling.float_bytes(dtype) + _BLOCK * narrow.bits // 8)
    rows = T.dynamic("rows")
    blocks = rows * (cols // _BLOCK)

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Q: T.Tensor((rows, cols), narrow),
        Scale: T.Tensor((rows, cols // _BLOCK), "float8_e8m0fnu"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, q = T.alloc_shared((tile, _BLOCK), dtype), T.alloc_shared((tile, _BLOCK), narrow)
            peak, inverse = T.alloc_shared(tile, dtype), T.alloc_shared(tile, "float32")
            scale = T.alloc_shared(tile, "float8_e8m0fnu")
            for t in T.Persistent(
                [T.ceildiv(blocks, tile)], T.num_cores(), core, num_stages=stages
            ):
                T.copy(T.reshape(X, (blocks, _BLOCK))[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_absmax(x, peak, dim=1)
                for i in T.Parallel(tile):
                    # A scale is a float32's exponent field, in which 255 stands for NaN.
                    field = T.reinterpret(T.float32(peak[i]), "int32") >> 23 & 255
                    code = T.max(field - headroom, 0)
                    scale[i] = T.reinterpret(T.uint8(255 if field == 255 else code), scale.dtype)
                    inverse[i] = T.reinterpret((254 - code) << 23, "float32")
                for i, j in T.Parallel(tile, _BLOCK):
                    q[i, j] = x[i, j] * inverse[i]
                T.copy(q, T.reshape(Q, (blocks, _BLOCK))[t * tile, 0])
                T.copy(scale, T.reshape(Scale, (blocks,))[t * tile])

    return main
