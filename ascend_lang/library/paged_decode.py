"""Attention for one new token of each sequence, over a paged cache of keys and values."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.hardware.target import KIB
from ascend_lang.library import tiling

_CHUNK_BYTES, _CHUNK_TOKENS = 32 * KIB, 128  # the most that one step takes of K, and of V
_MOST_HEADS = 8  # that share one load of K and V; more would only wait for the vector unit


@compiler.jit(out_idx=[5, 6])
def paged_decode(heads: int, kv_heads: int, dim: int, page: int, dtype: Any = "bfloat16") -> Any:
    """`Out, Lse = kernel(Q, KCache, VCache, Table, Lengths, scale=dim ** -0.5)`.

    Q and Out are (batch, heads, dim), and the caches (pages, page, kv_heads, dim). Row b of the
    int32 `Table` lists the pages that hold the `Lengths[b]` tokens of sequence b. Lse is the log of
    each softmax's denominator. An empty sequence gives 0 and -inf.
    """
    tiling.require_positive(heads=heads, kv_heads=kv_heads, dim=dim, page=page)
    if heads % kv_heads:
        raise ValueError(f"heads must be a multiple of kv_heads, got {heads} and {kv_heads}")
    group = _largest_divisor(heads // kv_heads, _MOST_HEADS)
    most = max(1, min(_CHUNK_TOKENS, _CHUNK_BYTES // (dim * tiling.float_bytes(dtype))))
    run = _largest_divisor(page, most)  # the tokens of one copy
    chunk = most // run * run
    batch, pages, width = T.dynamic("batch, pages, width")
    Heads = T.Tensor((batch, heads, dim), dtype)
    Cache = T.Tensor((pages, page, kv_heads, dim), dtype)

    @T.macro
    def score(q: Any, k: Any, scores: Any) -> None:
        with T.SimdVF():
            for t in T.Parallel(chunk):
                dots = [T.alloc_var("float32", 0) for _ in range(group)]
                for d in T.Parallel(dim):
                    for g in T.unroll(group, explicit=True):
                        dots[g] += T.float32(q[g, d]) * k[t, d]
                for g in T.unroll(group, explicit=True):
                    scores[g, t] = dots[g]

    @T.macro
    def accumulate(scores: Any, v: Any, count: Any, scale: Any, state: Any) -> None:
        """One step of an online softmax, over the first `count` tokens."""
        weighted, total, peak = state
        old_peak = T.alloc_shared((group,), "float32")
        with T.SimdVF():
            for g, t in T.Parallel(group, chunk):
                scores[g, t] = scores[g, t] * scale if t < count else -T.infinity("float32")
            T.copy(peak, old_peak)
            T.reduce_max(scores, peak, clear=False)
            for g, t in T.Parallel(group, chunk):
                scores[g, t] = T.exp(scores[g, t] - peak[g])
            for g in T.Parallel(group):
                total[g] *= T.exp(old_peak[g] - peak[g])
            T.reduce_sum(scores, total, clear=False)
            for g, d in T.Parallel(group, dim):
                weighted[g, d] *= T.exp(old_peak[g] - peak[g])
        with T.SimdVF():
            for d in T.Parallel(dim):
                for t in range(count):
                    for g in T.unroll(group, explicit=True):
                        weighted[g, d] += scores[g, t] * v[t, d]

    @T.prim_func
    def main(
        Q: Heads,
        KCache: Cache,
        VCache: Cache,
        Table: T.Tensor((batch, width), "int32"),
        Lengths: T.Tensor((batch,), "int32"),
        Out: Heads,
        Lse: T.Tensor((batch, heads), "float32"),
        scale: T.float32 = dim**-0.5,
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            q, out = (T.alloc_shared((group, dim), dtype) for _ in range(2))
            k, v = (T.alloc_shared((chunk, dim), dtype) for _ in range(2))
            scores = T.alloc_shared((group, chunk), "float32")
            weighted = T.alloc_shared((group, dim), "float32")
            peak, total, lse = (T.alloc_shared((group,), "float32") for _ in range(3))
            T.annotate_buffer_versions({k: 2, v: 2})
            for b, part in T.Persistent([batch, heads // group], T.num_cores(), core, num_stages=2):
                length, first = Lengths[b], part * group
                head = first // (heads // kv_heads)
                fits = length >= 0 and T.ceildiv(length, page) <= width
                T.device_assert(fits, "a length is negative, or needs more pages than Table has")
                T.copy(Q[b, first, 0], q)
                with T.SimdVF():
                    T.fill(peak, T.min_value("float32"))
                    T.clear(total)
                    T.clear(weighted)
                for c in T.Pipelined(T.ceildiv(length, chunk), num_stages=2):
                    count = T.min(chunk, length - c * chunk)
                    for t in range(0, count, run):
                        column, slot = divmod(c * chunk + t, page)
                        at, n = Table[b, column], T.min(run, count - t)
                        T.device_assert(0 <= at < pages, "a page is outside the cache")
                        T.copy(KCache[at, slot : slot + n, head], k[t : t + n])
                        T.copy(VCache[at, slot : slot + n, head], v[t : t + n])
                    score(q, k, scores)
                    accumulate(scores, v, count, scale, (weighted, total, peak))
                with T.SimdVF():
                    for g, d in T.Parallel(group, dim):
                        out[g, d] = weighted[g, d] / total[g] if length > 0 else 0
                    for g in T.Parallel(group):
                        lse[g] = peak[g] + T.log(total[g])
                T.copy(out, Out[b, first, 0])
                T.copy(lse, Lse[b, first])

    return main


def _largest_divisor(number: int, most: int) -> int:
    return max(each for each in range(1, most + 1) if number % each == 0)
