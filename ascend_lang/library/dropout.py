"""Dropout, whose mask is a function of the seed and so needs no storing."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling

_RUN = 128  # four runs of elements share their offsets, and each takes one of Philox's four words


@compiler.jit(out_idx=[1])
def dropout(cols: int, dtype: Any = "bfloat16") -> Any:
    """`Y = kernel(X, p, seed)`: 0 with probability `p`, and otherwise `X / (1 - p)`.

    The same seed drops the same places, so `kernel(dY, p, seed)` is the backward pass.
    """
    tiling.require_positive(cols=cols)
    tile, stages = tiling.row_tiles(4 * _RUN * 2 * tiling.float_bytes(dtype))
    rows, length = T.dynamic("rows"), tile * 4 * _RUN
    count = T.int64(rows) * cols

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Y: T.Tensor((rows, cols), dtype),
        p: T.float32,
        seed: T.int64,
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, y = T.alloc_shared(length, dtype), T.alloc_shared(length, dtype)
            T.device_assert(0 <= p <= 1, "p must be from 0 to 1")
            least, factor = T.uint32(p * 2.0**32), 1 / (1 - p) if p < 1 else 0.0
            for t in T.Persistent(
                [T.ceildiv(count, length)], T.num_cores(), core, num_stages=stages
            ):
                T.copy(T.reshape(X, (count,))[t * length], x)
                first = T.int64(t) * (tile * _RUN)
                for i, j in T.Parallel(tile, _RUN):
                    for k, word in enumerate(T.randint4x(seed, first + (i * _RUN + j))):
                        at = (4 * i + k) * _RUN + j
                        y[at] = T.float32(x[at]) * factor if word >= least else 0.0
                T.copy(y, T.reshape(Y, (count,))[t * length])

    return main
