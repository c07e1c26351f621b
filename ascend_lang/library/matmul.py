"""The matrix product of a linear layer."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.hardware.target import KIB, Target
from ascend_lang.integers import cdiv
from ascend_lang.library import tiling

_FLOATS = ("bfloat16", "float16", "float32")
# The types of the result for each type of operand. The first is the default.
_RESULTS = {
    **{name: (name, *(other for other in _FLOATS if other != name)) for name in _FLOATS},
    "float8_e4m3fn": _FLOATS,
    "float8_e5m2": _FLOATS,
    "int8": ("int32", "float16", "bfloat16"),
}
_L1_TILE_BYTES = 128 * KIB  # two versions of two such tiles fill L1
_SIDE = 256  # of the accumulator that fills L0C
_FEW_ROWS = 32
_USUAL_CORES = Target().cube_cores  # tiles decide the order of sums, so all parts get the same


@T.macro
def _multiply(A: Any, B: Any, C: Any, core: Any, height: int, width: int) -> None:
    (rows, k), n, bytes_each = A.shape, B.shape[0], A.dtype.bytes
    width = min(width, n)
    deepest = _L1_TILE_BYTES // (max(height, width) * bytes_each) // 32 * 32
    depth = min(k, cdiv(k, cdiv(k, deepest) * 32) * 32)
    a = T.alloc_l1((height, depth), A.dtype)
    b = T.alloc_l1((width, depth), A.dtype)
    total = T.alloc_l0c((height, width), "int32" if A.dtype == "int8" else "float32")
    # Tiles that run at the same time form a block, so they share rows of A and B in the L2 cache.
    for i, j in T.Persistent([T.ceildiv(rows, height), cdiv(n, width)], T.num_cube_cores(), core):
        for step in T.Pipelined(cdiv(k, depth), num_stages=2):
            T.copy(A[i * height, step * depth], a)
            T.copy(B[j * width, step * depth], b)
            T.gemm(a, b, total, transpose_B=True, clear_accum=step == 0)
        T.copy(total, C[i * height, j * width])


@compiler.jit(out_idx=[2])
def matmul(n: int, k: int, dtype: Any = "bfloat16", out_dtype: Any = None) -> Any:
    """`C = kernel(A, B)`, which is `A @ B.T`. A is (tokens, k), and B is (n, k)."""
    tiling.require_positive(n=n, k=k)
    if (results := _RESULTS.get(str(T.dtype(dtype)))) is None:
        raise ValueError(f"dtype must be one of {', '.join(_RESULTS)}, got {dtype}")
    result = results[0] if out_dtype is None else str(T.dtype(out_dtype))
    if result not in results:
        raise ValueError(f"out_dtype for {dtype} must be one of {', '.join(results)}, got {result}")
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        A: T.Tensor((rows, k), dtype), B: T.Tensor((n, k), dtype), C: T.Tensor((rows, n), result)
    ) -> None:
        with T.Kernel(T.num_cube_cores()) as core:
            # Large tiles load the least. Smaller ones are for when those would leave cores idle.
            if rows <= _FEW_ROWS:
                _multiply(A, B, C, core, _FEW_ROWS, _SIDE // 2)
            elif T.ceildiv(rows, _SIDE) <= _USUAL_CORES // (2 * cdiv(n, _SIDE)):
                _multiply(A, B, C, core, _SIDE // 2, _SIDE // 2)
            else:
                _multiply(A, B, C, core, _SIDE, _SIDE)

    return main
