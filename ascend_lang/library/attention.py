"""Attention with an online softmax: the cube multiplies, and the vector cores do the rest."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.hardware.dtypes import F32
from ascend_lang.hardware.target import KIB
from ascend_lang.library import tiling

_STAT_COLUMNS = 32  # how `reduce_to_root` takes each sum and each largest score
_TILE_BYTES = 32 * KIB  # of a vector core's float32 values, and half of a tile of keys
_WIDEST_HEAD = 1024


def _tiles(dim: int, element_bytes: int) -> tuple[int, int]:
    """How many queries and keys a tile has."""
    width = max(1 << (dim - 1).bit_length(), 128)
    return 2 * _TILE_BYTES // (width * F32.bytes), min(
        2 * _TILE_BYTES // (width * element_bytes), 128
    )


@T.macro
def _softmax_step(s: Any, p: Any, peak: Any, total: Any, fade: Any, scale: float) -> None:
    """Weights `p` for the scores `s`. `fade` is what all earlier weights must be multiplied by."""
    rows, keys = s.shape
    highest, shift, added = (T.alloc_shared((rows,), "float32") for _ in range(3))
    # Regions of their own let the work on one number per row fill whole registers.
    with T.SimdVF():
        T.reduce_max(s, highest, dim=1)
    with T.SimdVF():
        for i in T.Parallel(rows):
            before = peak[i] * scale
            peak[i] = T.max(peak[i], highest[i])
            shift[i] = peak[i] * scale
            fade[i] = T.exp(before - shift[i])
    with T.SimdVF():
        weights = T.alloc_shared((rows, keys), "float32")
        for i, j in T.Parallel(rows, keys):
            weights[i, j] = T.exp(s[i, j] * scale - shift[i])
            p[i, j] = weights[i, j]
        T.reduce_sum(weights, added, dim=1)
    with T.SimdVF():
        for i in T.Parallel(rows):
            total[i] = total[i] * fade[i] + added[i]


@T.macro
def _store_result(outputs: list[Any], out: Any, total: Any, _peak: Any) -> None:
    rows, dim = out.shape
    result = T.alloc_shared((rows, dim), outputs[0].dtype)
    with T.SimdVF():
        for i in T.Parallel(rows):
            total[i] = T.if_then_else(total[i] == 0, 0, 1 / total[i])
        for i, j in T.Parallel(rows, dim):
            result[i, j] = out[i, j] * total[i]
    T.copy(result, outputs[0])


@T.macro
def _store_state(outputs: list[Any], out: Any, total: Any, peak: Any) -> None:
    T.copy(out, outputs[0])
    for stat, output in zip((total, peak), outputs[1:], strict=True):
        repeated = T.alloc_shared(output.shape, "float32")
        for i, j in T.Parallel(*output.shape):
            repeated[i, j] = stat[i]
        T.copy(repeated, output)


@T.macro
def _attend(Q: Any, K: Any, V: Any, causal: bool, store: Any, outputs: list[Any]) -> None:
    """`store` gets its slices of `outputs`, the weighted values, and each row's sum and maximum."""
    (tokens, heads, dim), (keys, kv_heads, _) = Q.shape, K.shape
    height, width = _tiles(dim, Q.dtype.bytes)
    half, scale = height // 2, dim**-0.5
    with T.MixedKernel(T.num_cube_cores()) as (core, sid):
        q = T.alloc_l1((height, dim), Q.dtype)
        k = T.alloc_l1((width, dim), Q.dtype)
        v = T.alloc_l1((width, dim), Q.dtype)
        weights = T.alloc_l1((height, width), Q.dtype)
        scores = T.alloc_l0c((height, width))
        values = T.alloc_l0c((height, dim))
        s = T.alloc_shared((half, width), "float32")
        p = T.alloc_shared((half, width), Q.dtype)
        part = T.alloc_shared((half, dim), "float32")
        out = T.alloc_shared((half, dim), "float32")
        peak, total, fade = (T.alloc_shared((half,), "float32") for _ in range(3))
        T.annotate_buffer_versions({s: 2, p: 1, part: 2})
        tiles = T.ceildiv(tokens, height)
        for turn, head in T.Persistent([tiles, heads], T.num_cube_cores(), core, group_size=heads):
            first = (tiles - 1 - turn) * height  # under a causal mask, the last tiles take longest
            shift = first + (keys - tokens) if causal else keys  # row i sees keys up to shift + i
            T.copy(Q[first : first + height, head, :], q)
            with T.SimdVF():
                T.fill(peak, F32.lowest)
                T.clear(total)
                T.clear(out)
            seen = T.min(keys, shift + height) if causal else keys
            for step in T.Pipelined(T.ceildiv(seen, width), num_stages=3):
                start, kv_head = step * width, head // (heads // kv_heads)
                T.copy(K[start : start + width, kv_head, :], k)
                T.gemm(q, k, scores, transpose_B=True, clear_accum=True)
                T.dual_copy(scores, s)
                last = T.min(shift + sid * half, keys - 1) - start  # that this core's row 0 sees
                if last < width - 1:
                    for i, j in T.Parallel(half, width):
                        is_seen = j <= last + i and j < keys - start if causal else j <= last
                        s[i, j] = T.if_then_else(is_seen, s[i, j], -T.infinity("float32"))
                _softmax_step(s, p, peak, total, fade, scale)
                T.dual_copy(p, weights)
                T.copy(V[start : start + width, kv_head, :], v)
                T.gemm(weights, v, values, clear_accum=True)
                T.dual_copy(values, part)
                for i, j in T.Parallel(half, dim):
                    out[i, j] = out[i, j] * fade[i] + part[i, j]
            own = first + sid * half
            store([each[own : own + half, head, :] for each in outputs], out, total, peak)


def _tensors(heads: int, kv_heads: int, dim: int, dtype: Any) -> tuple[Any, Any, Any]:
    """The number of queries, and the types of the queries and of the keys."""
    tiling.require_positive(heads=heads, kv_heads=kv_heads, dim=dim)
    tiling.float_bytes(dtype)
    if heads % kv_heads:
        raise ValueError(f"heads must be a multiple of kv_heads, got {heads} and {kv_heads}")
    if dim > _WIDEST_HEAD:
        raise ValueError(f"dim must be at most {_WIDEST_HEAD}, got {dim}")
    tokens, keys = T.dynamic("tokens"), T.dynamic("keys")
    return tokens, T.Tensor((tokens, heads, dim), dtype), T.Tensor((keys, kv_heads, dim), dtype)


@compiler.jit(out_idx=[3])
def attention(
    heads: int, kv_heads: int, dim: int, causal: bool = False, dtype: Any = "bfloat16"
) -> Any:
    """`O = kernel(Q, K, V)`. Q and O are (tokens, heads, dim); K and V are (keys, kv_heads, dim).

    With `causal`, the last query sees every key. A query that sees none gives zeros.
    """
    _, Queries, Keys = _tensors(heads, kv_heads, dim, dtype)

    @T.prim_func
    def main(Q: Queries, K: Keys, V: Keys, O: Queries) -> None:  # noqa: E741
        _attend(Q, K, V, causal, _store_result, [O])

    return main


@compiler.jit(out_idx=[3, 4, 5])
def attention_state(
    heads: int, kv_heads: int, dim: int, causal: bool = False, dtype: Any = "bfloat16"
) -> Any:
    """`L, S, M = kernel(Q, K, V)`: attention to some of the keys, as `reduce_to_root` takes it.

    L is (tokens, heads, dim) weighted values. S and M are (tokens, heads, 32): each sum of weights,
    and each largest score before scaling, 32 times over. All are float32.
    """
    tokens, Queries, Keys = _tensors(heads, kv_heads, dim, dtype)
    Values = T.Tensor((tokens, heads, dim), "float32")
    Stats = T.Tensor((tokens, heads, _STAT_COLUMNS), "float32")

    @T.prim_func
    def main(Q: Queries, K: Keys, V: Keys, L: Values, S: Stats, M: Stats) -> None:
        _attend(Q, K, V, causal, _store_state, [L, S, M])

    return main
