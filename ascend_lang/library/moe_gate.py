"""DeepSeek-V3's gate: each token's best experts, from only its best groups of experts."""

import math
from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit(out_idx=[2, 3])
def moe_gate(experts: int, k: int, groups: int, top_groups: int, dtype: Any = "float32") -> Any:
    """`Weights, Indices = kernel(Logits, Bias, scale=1.0)`: (tokens, experts) to (tokens, k).

    Experts are ranked by `sigmoid(Logits) + Bias`, and groups by the sum of their best two. The
    weights are the chosen experts' sigmoids, scaled to add up to `scale`. They and `Bias` are
    float32. The best expert comes first, and ties go to the lower index.
    """
    tiling.require_positive(experts=experts, k=k, groups=groups, top_groups=top_groups)
    members, left = divmod(experts, groups)
    if left or top_groups > groups:
        sizes = f"{groups} groups, {experts} experts and top_groups={top_groups}"
        raise ValueError(f"groups must divide experts and be at least top_groups, got {sizes}")
    if k > top_groups * members:
        raise ValueError(f"k must be at most the {top_groups * members} experts in the top groups")
    moved = experts * tiling.float_bytes(dtype) + 8 * k
    held = 5 * experts + experts // 4 + 32 * groups  # the scores, and what `T.topk` needs
    tile, stages = tiling.row_tiles(moved, held, 4 * experts, wanted=tiling.TOP_K_ROWS)
    rows, leading = T.dynamic("rows"), min(2, members)

    @T.prim_func
    def main(
        Logits: T.Tensor((rows, experts), dtype),
        Bias: T.Tensor((experts,), "float32"),
        Weights: T.Tensor((rows, k), "float32"),
        Indices: T.Tensor((rows, k), "int32"),
        scale: T.float32 = 1.0,
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            logits, bias = (
                T.alloc_shared((tile, experts), dtype),
                T.alloc_shared(experts, "float32"),
            )
            scores = T.alloc_shared((tile, experts), "float32")
            leaders = T.alloc_shared((tile * groups, leading), "float32")
            group_scores = T.alloc_shared((tile, groups), "float32")
            best = T.alloc_shared((tile, top_groups), "float32")
            chosen = T.alloc_shared((tile, top_groups), "int32")
            is_open = T.alloc_shared((tile, groups), "int32")
            weights, indices = (
                T.alloc_shared((tile, k), "float32"),
                T.alloc_shared((tile, k), "int32"),
            )
            total = T.alloc_shared((tile,), "float32")
            T.copy(Bias, bias)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(Logits[t * tile, 0], logits, pad_value=0)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, experts):
                        scores[i, j] = T.sigmoid(T.float32(logits[i, j])) + bias[j]
                    T.topk(T.reshape(scores, (tile * groups, members)), leaders, None)
                    T.reduce_sum(leaders, T.reshape(group_scores, (tile * groups,)))
                    T.topk(group_scores, best, chosen)
                    T.clear(is_open)
                    for i, g, rank in T.Parallel(tile, groups, top_groups):
                        is_open[i, g] += chosen[i, rank] == g
                with T.SimdVF():  # a region of its own, so that it reuses the first one's scratch
                    for i, j in T.Parallel(tile, experts):
                        scores[i, j] = scores[i, j] if is_open[i, j // members] else -math.inf
                    T.topk(scores, weights, indices)
                    for i, j in T.Parallel(tile, k):
                        weights[i, j] = T.sigmoid(T.float32(logits[i, indices[i, j]]))
                    T.reduce_sum(weights, total)
                    for i, j in T.Parallel(tile, k):
                        weights[i, j] *= scale / (total[i] + 1e-20)
                T.copy(weights, Weights[t * tile, 0])
                T.copy(indices, Indices[t * tile, 0])

    return main
