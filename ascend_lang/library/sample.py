"""Sampling the next token, with a temperature, top-k and top-p."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling
from ascend_lang.library.sampling import long_rows
from ascend_lang.library.sampling.draws import pick, require_finite, settings, weight

_MOST_SORTED = 4096  # logits that are sorted at once


@compiler.jit(out_idx=[4])
def sample(vocabulary: int, dtype: Any = "float32") -> Any:
    """`Tokens = kernel(Logits, Temperature, TopK, TopP, seed)`, with a setting for each row.

    `Logits` is (rows, vocabulary). `TopK` and `Tokens` are int32, and the other settings float32.
    Tokens are ranked, with ties to the lower index. Top-k keeps the first k, and 0 means all. Of
    those, top-p keeps the fewest that have that share of their probability. A temperature of 0
    takes the first. The same seed gives the same tokens, so use a new one for each step.
    """
    tiling.require_positive(vocabulary=vocabulary)
    tiling.float_bytes(dtype)
    rows = T.dynamic("rows")
    method = _by_sorting if vocabulary <= _MOST_SORTED else long_rows.by_rejection

    @T.prim_func
    def main(
        Logits: T.Tensor((rows, vocabulary), dtype),
        Temperature: T.Tensor((rows,), "float32"),
        TopK: T.Tensor((rows,), "int32"),
        TopP: T.Tensor((rows,), "float32"),
        Tokens: T.Tensor((rows,), "int32"),
        seed: T.int64,
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            method(core, Logits, (Temperature, TopK, TopP), Tokens, seed)

    return main


@T.macro
def _by_sorting(core: Any, Logits: Any, Settings: Any, Tokens: Any, seed: Any) -> None:
    rows, vocabulary = Logits.shape
    tile = min(16, _MOST_SORTED // vocabulary)
    x = T.alloc_shared((tile, vocabulary), Logits.dtype)
    ranked, weights, sums = [T.alloc_shared((tile, vocabulary), "float32") for _ in range(3)]
    order = T.alloc_shared((tile, vocabulary), "int32")
    scale, p, total, uniform = [T.alloc_shared((tile,), "float32") for _ in range(4)]
    k, place, tokens = [T.alloc_shared((tile,), "int32") for _ in range(3)]
    for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=2):
        T.copy(Logits[t * tile, 0], x, pad_value=0)
        T.sort(x, ranked, order, descending=True)
        for i in range(tile):
            scale[i], k[i], p[i] = settings(Settings, T.min(t * tile + i, rows - 1), vocabulary)
            require_finite(ranked[i, 0])
        with T.SimdVF():
            for i, j in T.Parallel(tile, vocabulary):
                weights[i, j] = weight(ranked[i, j], ranked[i, 0], scale[i]) if j < k[i] else 0
            T.cumsum(weights, sums, dim=1)
            T.reduce_sum(weights, total)
            for i, j in T.Parallel(tile, vocabulary):
                is_kept = p[i] >= 1 or sums[i, j] - weights[i, j] < p[i] * total[i]
                weights[i, j] = weights[i, j] if is_kept else 0
            for i in T.Parallel(tile):
                uniform[i] = T.rand(seed, t * tile + i)
            pick(weights, uniform, place)
            for i in T.Parallel(tile):
                tokens[i] = order[i, place[i]]
        T.copy(tokens, Tokens[t * tile])
