"""Stores the keys and values of new tokens in a paged cache."""

from typing import Any

import ascend_lang.language as T
from ascend_lang import compiler
from ascend_lang.library import tiling


@compiler.jit
def write_cache(
    kv_heads: int, dim: int, page: int, dtype: Any = "bfloat16", slot_dtype: Any = "int32"
) -> Any:
    """`kernel(K, V, KCache, VCache, Slots)`, which writes the two caches in place.

    K and V are (tokens, kv_heads, dim), and the caches (pages, page, kv_heads, dim).
    Token t goes to place `Slots[t] % page` of page `Slots[t] // page`, or nowhere if its slot is
    negative. A slot past the cache fails an assertion. No two tokens may have the same slot.
    """
    tiling.require_positive(kv_heads=kv_heads, dim=dim, page=page)
    if str(T.dtype(slot_dtype)) not in ("int32", "int64"):
        raise ValueError(f"slot_dtype must be int32 or int64, got {slot_dtype}")
    width = kv_heads * dim
    tile, stages = tiling.scattered_tiles(2 * width * T.dtype(dtype).bytes, stores=2)
    tokens, pages = T.dynamic("tokens, pages")
    New = T.Tensor((tokens, kv_heads, dim), dtype)
    Cache = T.Tensor((pages, page, kv_heads, dim), dtype)

    @T.prim_func
    def main(
        K: New, V: New, KCache: Cache, VCache: Cache, Slots: T.Tensor((tokens,), slot_dtype)
    ) -> None:
        with T.Kernel(T.num_cores()) as core:
            k, v = (T.alloc_shared((tile, width), dtype) for _ in range(2))
            KRows, VRows = (T.reshape(each, (pages * page, width)) for each in (KCache, VCache))
            T.assume_no_conflict(KCache)
            T.assume_no_conflict(VCache)
            for t in T.Persistent(
                [T.ceildiv(tokens, tile)], T.num_cores(), core, num_stages=stages
            ):
                T.copy(T.reshape(K, (tokens, width))[t * tile, 0], k)
                T.copy(T.reshape(V, (tokens, width))[t * tile, 0], v)
                for i in range(T.min(tile, tokens - t * tile)):
                    slot = Slots[t * tile + i]
                    T.device_assert(slot < KRows.shape[0], "a slot is past the end of the cache")
                    if slot >= 0:
                        T.copy(k[i], KRows[slot])
                        T.copy(v[i], VRows[slot])

    return main
