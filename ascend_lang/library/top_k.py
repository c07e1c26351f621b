"""Top-k routing: the best experts for each token."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[1, 2])
def top_k(experts: int, k: int, dtype: Any = "float32") -> Any:
    """`Values, Indices = kernel(Scores)`: (tokens, experts) to (tokens, k), the best first.

    Indices are int32, and ties go to the lower one. NaN is the largest value.
    """
    tiling.require_positive(experts=experts, k=k)
    if k > experts:
        raise ValueError(f"k must be at most the number of experts, got {k} and {experts}")
    moved = (experts + k) * tiling.float_bytes(dtype) + 4 * k
    tile, stages = tiling.row_tiles(moved, held=2 * experts, wanted=tiling.TOP_K_ROWS)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        Scores: T.Tensor((rows, experts), dtype),
        Values: T.Tensor((rows, k), dtype),
        Indices: T.Tensor((rows, k), "int32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            scores = T.alloc_shared((tile, experts), dtype)
            values, indices = T.alloc_shared((tile, k), dtype), T.alloc_shared((tile, k), "int32")
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(Scores[t * tile, 0], scores)
                T.topk(scores, values, indices)
                T.copy(values, Values[t * tile, 0])
                T.copy(indices, Indices[t * tile, 0])

    return main
