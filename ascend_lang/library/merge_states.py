"""Merges two results of attention, each over its own keys, into the result over all of them."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler, integers
from ascend_lang.library import tiling


@compiler.jit(out_idx=[4, 5])
def merge_states(heads: int, dim: int, dtype: Any = "bfloat16") -> Any:
    """`Out, Lse = kernel(A, LseA, B, LseB)`: (tokens, heads, dim) and float32 (tokens, heads).

    An Lse is the log of a softmax's denominator. An infinite one marks a state with no keys, whose
    values are ignored. Two such states give 0 and -inf.
    """
    tiling.require_positive(heads=heads, dim=dim)
    tile, stages = tiling.row_tiles(3 * integers.next_power_of_2(dim) * tiling.float_bytes(dtype))
    tokens = T.dynamic("tokens")
    Values, Logs = T.Tensor((tokens, heads, dim), dtype), T.Tensor((tokens, heads), "float32")

    def share(weight: Any, value: Any) -> Any:
        return T.if_then_else(weight == 0, 0, weight * value)

    @T.prim_func
    def main(A: Values, LseA: Logs, B: Values, LseB: Logs, Out: Values, Lse: Logs) -> None:
        with T.Kernel(T.num_cores()) as core:
            a, b, out = (T.alloc_shared((tile, dim), dtype) for _ in range(3))
            lse_a, lse_b, lse, of_a, of_b = (T.alloc_shared((tile,), "float32") for _ in range(5))
            rows, empty = T.int64(tokens) * heads, -T.infinity("float32")
            for t in T.Persistent([T.ceildiv(rows, tile)], T.num_cores(), core, num_stages=stages):
                for Tensor, Log, values, log in [(A, LseA, a, lse_a), (B, LseB, b, lse_b)]:
                    T.copy(T.reshape(Tensor, (rows, dim))[t * tile, 0], values)
                    T.copy(T.reshape(Log, (rows,))[t * tile], log)
                for i in T.Parallel(tile):
                    x = empty if T.isinf(lse_a[i]) else lse_a[i]
                    y = empty if T.isinf(lse_b[i]) else lse_b[i]
                    peak = T.max(T.max(x, y), T.min_value("float32"))
                    total = T.exp(x - peak) + T.exp(y - peak)  # 0, or from 1 to 2
                    of_a[i] = T.exp(x - peak) / T.max(total, 1)
                    of_b[i] = T.exp(y - peak) / T.max(total, 1)
                    lse[i] = peak + T.log(total)
                for i, j in T.Parallel(tile, dim):
                    out[i, j] = share(of_a[i], a[i, j]) + share(of_b[i], b[i, j])
                T.copy(out, T.reshape(Out, (rows, dim))[t * tile, 0])
                T.copy(lse, T.reshape(Lse, (rows,))[t * tile])

    return main
