"""DeepSeek-V3's gate: each token's best experts, from only its best groups of experts."""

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
    # The scores, and beside them first what `T.topk` needs and then those of the top groups.
    held = 4 * experts + max(5 * experts // 4 + 32 * groups, 4 * top_groups * members + 8 * groups)
    tile, stages = tiling.row_tiles(moved, held, 4 * experts, wanted=tiling.TOP_K_ROWS)
    rows = T.dynamic("rows")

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
            leaders = T.alloc_shared((tile * groups, min(2, members)), "float32")
            group_scores = T.alloc_shared((tile, groups), "float32")
            best = T.alloc_shared((tile, top_groups), "float32")
            ranked, chosen = [T.alloc_shared((tile, top_groups), "int32") for _ in range(2)]
            left = T.alloc_shared((tile, top_groups * members), "float32")
            weights = T.alloc_shared((tile, k), "float32")
            indices = T.alloc_shared((tile, k), "int32")
            total = T.alloc_shared((tile,), "float32")
            T.copy(Bias, bias)
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                T.copy(Logits[t * tile, 0], logits, pad_value=0)
                with T.SimdVF():
                    for i, j in T.Parallel(tile, experts):
                        scores[i, j] = T.sigmoid(T.float32(logits[i, j])) + bias[j]
                    T.topk(T.reshape(scores, (tile * groups, members)), leaders, None)
                    T.reduce_sum(leaders, T.reshape(group_scores, (tile * groups,)))
                    T.topk(group_scores, best, ranked)
                    T.sort(ranked, chosen)  # so that ties between experts go to the lower index
                for i, j in T.Parallel(tile, top_groups * members):
                    left[i, j] = scores[i, chosen[i, j // members] * members + j % members]
                with T.SimdVF():
                    T.topk(left, weights, indices)
                    for i, j in T.Parallel(tile, k):
                        at = indices[i, j]
                        expert = chosen[i, at // members] * members + at % members
                        indices[i, j] = expert
                        weights[i, j] = T.sigmoid(T.float32(logits[i, expert]))
                    T.reduce_sum(weights, total)
                    for i, j in T.Parallel(tile, k):
                        weights[i, j] *= scale / (total[i] + 1e-20)
                T.copy(weights, Weights[t * tile, 0])
                T.copy(indices, Indices[t * tile, 0])

    return main
