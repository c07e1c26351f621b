"""Top-k routing: the best experts for each token."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[1, 2])
def top_k(experts: int, k: int, dtype: Any = "float32") -> Any:
    """`Values, Indices = kernel(Scores)`: (tokens, experts) to (tokens, k), the best first.

    Indices are int32, and ties go to the lower one. -inf ties with the lowest finite float32.
    """
    tiling.require_positive(experts=experts, k=k)
    if k > experts:
        raise ValueError(f"k must be at most the number of experts, got {k} and {experts}")
    size = tiling.float_bytes(dtype)
    # Each byte takes k rounds of work, so tiles of a k-th of the usual size are enough.
    tile, stages = tiling.row_tiles(k * experts * size + 8 * k, held=4 * experts)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        Scores: T.Tensor((rows, experts), dtype),
        Values: T.Tensor((rows, k), dtype),
        Indices: T.Tensor((rows, k), "int32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            scores = T.alloc_shared((tile, experts), dtype)
            left = T.alloc_shared((tile, experts), "float32")
            best = T.alloc_shared((tile,), "int32")
            values, indices = T.alloc_shared((tile, k), dtype), T.alloc_shared((tile, k), "int32")
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(Scores[t * tile, 0], scores, pad_value=0)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, experts):  # -inf is kept to mark the chosen
                        left[i, j] = T.max(scores[i, j], T.min_value("float32"))
                    for rank in range(k):
                        T.reduce_argmax(left, best, dim=1)
                        for i in T.Parallel(tile):
                            indices[i, rank] = best[i]
                            values[i, rank] = scores[i, best[i]]
                            left[i, best[i]] = -T.infinity("float32")
                T.copy(values, Values[t * tile, 0])
                T.copy(indices, Indices[t * tile, 0])

    return main
