"""Sorts tokens by the experts that they were routed to, for a mixture of experts."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling

_COUNTED_AT_ONCE = 4096


@compiler.jit(out_idx=[2, 3, 4])
def permute(cols: int, experts: int, k: int, dtype: Any = "bfloat16") -> Any:
    """`Y, Rows, Counts = kernel(X, Experts)`: X is (tokens, cols), and Experts int32 (tokens, k).

    Y has a copy of each token for each of its experts, ordered by expert and then by token.
    Expert e has `Counts[e]` rows, and `Y[Rows[t, j]]` is `X[t]`. A negative expert gets the row -1,
    and leaves a row of zeros at the end of Y. One of `experts` or more fails an assertion.
    """
    tiling.require_positive(cols=cols, experts=experts, k=k)
    tile, stages = tiling.scattered_tiles(cols * T.dtype(dtype).bytes, stores=k)
    tokens = T.dynamic("tokens")
    Choices = T.Tensor((tokens, k), "int32")

    @T.macro
    def count(Flat: Any, start: Any, stop: Any, counts: Any) -> None:
        chosen = T.alloc_shared((_COUNTED_AT_ONCE,), "int32")
        for piece in T.Pipelined(T.ceildiv(stop - start, _COUNTED_AT_ONCE), num_stages=2):
            first = start + piece * _COUNTED_AT_ONCE
            T.copy(Flat[first], chosen)
            for i in T.Parallel(_COUNTED_AT_ONCE):
                chosen[i] = chosen[i] if i < stop - first else -1
            T.histogram(chosen, counts, clear=False)

    @T.prim_func
    def main(
        X: T.Tensor((tokens, cols), dtype),
        Experts: Choices,
        Y: T.Tensor((tokens * k, cols), dtype),
        Rows: Choices,
        Counts: T.Tensor((experts,), "int32"),
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            x, rows = T.alloc_shared((tile, cols), dtype), T.alloc_shared((tile, k), "int32")
            counts, ends, next_row = (T.alloc_shared((experts,), "int32") for _ in range(3))
            # A counting sort. Each core takes a run of tiles, and counts all tokens for itself.
            share = T.alloc_var("int32", T.ceildiv(T.ceildiv(tokens, tile), T.num_cores()))
            start = T.alloc_var("int32", T.min(core * share * tile, tokens))
            Flat = T.reshape(Experts, (tokens * k,))
            T.clear(counts)
            count(Flat, 0, start * k, counts)
            T.copy(counts, next_row)
            count(Flat, start * k, tokens * k, counts)
            with T.SimdVF():
                T.cumsum(counts, ends)
                for e in T.Parallel(experts):
                    next_row[e] += ends[e] - counts[e]
            if core == 0:
                T.copy(counts, Counts)

            used = ends[experts - 1]
            T.assume_no_conflict(Y)
            for t in T.Pipelined(share, num_stages=stages):
                top = start + t * tile
                T.copy(X[top, 0], x)
                for i, j in T.grid(tile, k):
                    expert = Experts[top + i, j] if top + i < tokens else -1
                    T.device_assert(expert < experts, "an expert's number is too large")
                    row = next_row[expert] if expert >= 0 else -1
                    rows[i, j] = row
                    if expert >= 0:
                        next_row[expert] = row + 1
                        T.copy(x[i], Y[row])
                T.copy(rows, Rows[top, 0])
            zeros = T.alloc_shared((cols,), dtype)
            T.clear(zeros)
            for spare in range(used + core, tokens * k, T.num_cores()):
                T.copy(zeros, Y[spare])

    return main
