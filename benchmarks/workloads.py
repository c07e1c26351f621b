"""The kernels that the emulator is timed on, each beside its plain numpy formula."""

from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from benchmarks import plain_kernels
from benchmarks.plain_kernels import normal, softmax_numpy
from examples.kernels import FP8_MAX, quantize_fp8, rms_norm, softmax


class Workload(NamedTuple):
    kernel: Any
    arguments: tuple[Any, ...]
    formula: Callable[..., Any]
    tolerance: float = 1e-4

    def emulate(self) -> Any:
        return self.kernel(*self.arguments)

    def compute(self) -> Any:
        return self.formula(*self.arguments)

    def verify(self) -> None:
        results = [
            result if isinstance(result, tuple) else (result,)
            for result in (self.emulate(), self.compute())
        ]
        for got, wanted in zip(*results, strict=True):
            np.testing.assert_allclose(
                got.astype(np.float32),
                wanted.astype(np.float32),
                self.tolerance,
                self.tolerance / 10,
            )


def numpy_rms_norm(x: Any, w: Any, eps: float) -> Any:
    wide = x.astype(np.float32)
    scale = 1 / np.sqrt((wide * wide).mean(axis=-1, keepdims=True) + eps)
    return (wide * scale * w.astype(np.float32)).astype(x.dtype)


def numpy_quantize(x: Any) -> Any:
    scale = np.maximum(np.abs(x).max(axis=-1), 1e-4) / FP8_MAX
    return (x / scale[:, None]).astype(ml_dtypes.float8_e4m3fn), scale


@al.jit(out_idx=[-1])
def row_sum(cols, tile):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows,), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((tile, cols), "float32")
            y = T.alloc_shared((tile,), "float32")
            for t in T.Pipelined(T.ceildiv(rows, tile), num_stages=2):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_sum(x, y, dim=1)
                T.copy(y, Y[t * tile])

    return main


def simt_softmax(cols, tile=2, threads=256):
    return plain_kernels.softmax(cols, tile, threads=threads)


def softmax_of(rows: int, cols: int, **options: int) -> Workload:
    return Workload(softmax(cols, **options), (normal(rows, cols),), softmax_numpy)


def rms_norm_of(rows: int, cols: int) -> Workload:
    x, w = (normal(*shape).astype(ml_dtypes.bfloat16) for shape in ((rows, cols), (cols,)))
    return Workload(rms_norm(cols), (x, w, 1e-6), numpy_rms_norm, 2**-6)


def row_sum_of(rows: int, cols: int, tile: int) -> Workload:
    return Workload(row_sum(cols, tile), (normal(rows, cols),), lambda x: x.sum(axis=1), 1e-2)


def matmul_of(side: int) -> Workload:
    """numpy is given its operands as float32 already. Small integers make both sums exact."""
    wide = np.random.default_rng(0).integers(-4, 5, (2, side, side), np.int8).astype(np.float32)
    kernel, operands = al.library.matmul(side, side), tuple(wide.astype(ml_dtypes.bfloat16))
    return Workload(kernel, operands, lambda *_: wide[0] @ wide[1].T, 2**-8)


REGULAR: dict[str, Callable[[], Workload]] = {
    "softmax 4096x4096": lambda: softmax_of(4096, 4096),
    "softmax 8192x1001, ragged": lambda: softmax_of(8192, 1001),
    "softmax 81920x100, 2 rows a tile": lambda: softmax_of(81920, 100),
    "softmax 81920x100, 64 rows a tile": lambda: softmax_of(81920, 100, tile=64),
    "rms_norm bfloat16 2048x7168": lambda: rms_norm_of(2048, 7168),
    "quantize_fp8 131072x128": lambda: Workload(
        quantize_fp8(), (normal(131072, 128),), numpy_quantize, 2**-3
    ),
    "row sum 1024x4096, one core, 4 rows a tile": lambda: row_sum_of(1024, 4096, 4),
    "row sum 4096x1024, one core, 8 rows a tile": lambda: row_sum_of(4096, 1024, 8),
}
ON_THREADS: dict[str, Callable[[], Workload]] = {
    "SIMT softmax 1024x4096": lambda: Workload(
        simt_softmax(4096), (normal(1024, 4096),), softmax_numpy
    ),
}
ON_THE_CUBE: dict[str, Callable[[], Workload]] = {
    "matmul bfloat16 4096x4096x4096": lambda: matmul_of(4096)
}
