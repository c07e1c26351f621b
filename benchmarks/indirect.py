"""Kernels that pick rows by index: estimated time, over the time that GM needs for their bytes.

    python -m benchmarks.indirect [WORD ...]

With words, only the kernels whose label holds one of them are run.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ml_dtypes import bfloat16

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import library
from benchmarks.library import over_least

DIM, PAGE = 128, 16
Run = tuple[al.Kernel, list[Any], int]  # a kernel, its arguments, and the bytes that it must move


def ones(*shape: int) -> Any:
    return np.ones(shape, bfloat16)


def distinct(count: int, among: int) -> Any:
    return np.random.default_rng(0).permutation(among)[:count].astype("int32")


def write_cache(kv_heads: int, tokens: int) -> Run:
    new, caches = ones(2, tokens, kv_heads, DIM), ones(2, 2 * tokens // PAGE, PAGE, kv_heads, DIM)
    arguments = [*new, *caches, distinct(tokens, 2 * tokens)]
    return library.write_cache(kv_heads, DIM, PAGE), arguments, 2 * new.nbytes


def paged_decode(heads: int, batch: int = 64, longest: int = 1024, kv_heads: int = 8) -> Run:
    lengths = np.random.default_rng(0).integers(1, longest, batch, "int32", endpoint=True)
    table = distinct(batch * longest // PAGE, batch * longest // PAGE).reshape(batch, -1)
    q, cache = ones(batch, heads, DIM), ones(table.size, PAGE, kv_heads, DIM)
    moved = 2 * q.nbytes + 2 * int(lengths.sum()) * cache[0, 0].nbytes
    return (
        library.paged_decode(heads, kv_heads, DIM, PAGE),
        [q, cache, cache.copy(), table, lengths],
        moved,
    )


def merge_states(tokens: int = 2048, heads: int = 32) -> Run:
    out, lse = ones(tokens, heads, DIM), np.zeros((tokens, heads), "float32")
    arguments = [out, lse, out.copy(), lse.copy()]
    return library.merge_states(heads, DIM), arguments, 3 * (out.nbytes + lse.nbytes)


def permute(cols: int, experts: int, tokens: int, k: int = 8) -> Run:
    x, chosen = ones(tokens, cols), np.random.default_rng(0).random((tokens, experts)).argsort()
    return library.permute(cols, experts, k), [x, np.int32(chosen[:, :k])], x.nbytes * (k + 1)


def unpermute(cols: int, tokens: int, k: int = 8) -> Run:
    x, rows = ones(tokens * k, cols), distinct(tokens * k, tokens * k).reshape(tokens, k)
    arguments = [x, rows, np.ones((tokens, k), "float32")]
    return library.unpermute(cols, k), arguments, x.nbytes // k * (k + 1)


def plain_loop(in_place: bool, promised: bool, width: int = 512, tokens: int = 8192) -> Run:
    """Halves rows of a table that a list picks, one row in each iteration."""
    Table = T.Tensor((2 * tokens, width), "bfloat16")

    @T.prim_func
    def main(State: Table, At: T.Tensor((tokens,), "int32"), Other: Table) -> None:
        with T.Kernel(T.num_cores()) as core:
            s, Out = T.alloc_shared((width,), "bfloat16"), State if in_place else Other
            for i in T.Persistent([tokens], T.num_cores(), core, num_stages=3):
                if promised:
                    T.assume_no_conflict(Out)
                T.copy(State[At[i], :], s)
                for j in T.Parallel(width):
                    s[j] *= 0.5
                T.copy(s, Out[At[i], :])

    state, other = ones(2, 2 * tokens, width)
    return al.compile(main), [state, distinct(tokens, 2 * tokens), other], state.nbytes


CASES: dict[str, Callable[[], Run]] = {
    "write_cache, 1 KV head, 8192 tokens": partial(write_cache, 1, 8192),
    "write_cache, 1 KV head, 65536 tokens": partial(write_cache, 1, 65536),
    "write_cache, 8 KV heads, 4096 tokens": partial(write_cache, 8, 4096),
    "paged_decode, 32 heads": partial(paged_decode, 32),
    "paged_decode, 64 heads": partial(paged_decode, 64),
    "merge_states, 32 heads, 2048 tokens": merge_states,
    "permute, 7168 wide, 8 of 256, 1024 tokens": partial(permute, 7168, 256, 1024),
    "permute, 2048 wide, 8 of 128, 2048 tokens": partial(permute, 2048, 128, 2048),
    "unpermute, 7168 wide, 512 tokens": partial(unpermute, 7168, 512),
    "plain loop, to another tensor": partial(plain_loop, False, False),
    "plain loop, to another tensor, promised": partial(plain_loop, False, True),
    "plain loop, in place": partial(plain_loop, True, False),
    "plain loop, in place, promised": partial(plain_loop, True, True),
}


def main(words: list[str]) -> None:
    print("| Kernel | Estimated us | Time / bandwidth bound |\n|---|---|---|")
    for label, case in CASES.items():
        if not words or any(word in label for word in words):
            kernel, arguments, moved = case()
            profile = kernel.profile(*arguments)
            print(
                f"| {label} | {profile.time_us:.1f} | {over_least(profile, moved):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
