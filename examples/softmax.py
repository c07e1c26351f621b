"""Compile a softmax, write its Ascend C, emulate it, and compare with numpy."""

from pathlib import Path

import numpy as np

import ascend_lang as al
import ascend_lang.language as T

CORES = T.num_cores()  # of the part that runs the kernel: 56, 64 or 72


@al.jit(out_idx=[-1])
def softmax(cols, tile=2, cores=CORES):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(cores) as core:
            x = T.alloc_shared((tile, cols), "float32")
            y = T.alloc_shared((tile, cols), "float32")
            peak = T.alloc_shared((tile,), "float32")
            total = T.alloc_shared((tile,), "float32")
            for t in T.Persistent([T.ceildiv(rows, tile)], cores, core, num_stages=2):
                T.copy(X[t * tile, 0], x)
                with T.SimdVF():
                    T.reduce_max(x, peak, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        y[i, j] = T.exp(x[i, j] - peak[i])
                    T.reduce_sum(y, total, dim=1)
                    for i, j in T.Parallel(tile, cols):
                        y[i, j] = y[i, j] / total[i]
                T.copy(y, Y[t * tile, 0])

    return main


if __name__ == "__main__":
    kernel = softmax(1000)
    path = Path("build/softmax.asc")
    path.parent.mkdir(exist_ok=True)
    path.write_text(kernel.source, encoding="utf-8")
    print(f"Wrote {path}: {len(kernel.source.splitlines())} lines, {kernel.ub_bytes} bytes of UB")

    x = np.random.default_rng(0).standard_normal((257, 1000), dtype="float32")
    weights = np.exp(x.astype("float64") - x.max(axis=1, keepdims=True))
    error = np.abs(kernel(x) / (weights / weights.sum(axis=1, keepdims=True)) - 1).max()
    cores = kernel.target.vector_cores
    print(
        f"Emulated 257 x 1000 on {cores} cores. Largest relative error against numpy: {error:.1e}"
    )
    raise SystemExit(0 if error < 1e-5 else 1)
