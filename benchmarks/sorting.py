"""Estimates the time of the kernels that sort and choose, and of the operations that they use.

    python -m benchmarks.sorting [WORD ...]

With words, only the cases whose label holds one of them are run.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import library
from benchmarks.library import over_least, rows

VOCABULARY = 151_936


def over_gm_bound(kernel: al.Kernel, *arguments: Any, written: int) -> str:
    moved = written + sum(getattr(array, "nbytes", 0) for array in arguments)
    profile = kernel.profile(*arguments)
    return f"{profile.time_us:.1f} us, {over_least(profile, moved):.2f} times the bandwidth bound"


def routing(tokens: int, is_grouped: bool) -> str:
    scores = rows(256, dtype="float32", tokens=tokens)
    if is_grouped:
        gate = library.moe_gate(256, 8, 8, 4)
        return over_gm_bound(gate, scores, scores[0] / 10, written=tokens * 64)
    return over_gm_bound(library.top_k(256, 8), scores, written=tokens * 64)


def sampling(k: int, p: float, dtype: str = "float32") -> str:
    logits = rows(VOCABULARY, dtype=al.testing.random(1, dtype).dtype, tokens=64)
    settings = np.full(64, 0.8, "float32"), np.full(64, k, "int32"), np.full(64, p, "float32")
    return over_gm_bound(library.sample(VOCABULARY, dtype), logits, *settings, 0, written=64 * 4)


def operation(shape: tuple[int, int], k: int, dtype: str = "float32", counts: bool = False) -> str:
    """One `T.topk`, or a histogram of `k` bins."""

    @T.prim_func
    def main(X: T.Tensor(shape, dtype), Y: T.Tensor((shape[0], k), "int32")) -> None:
        with T.Kernel(1):
            x, y = T.alloc_shared(shape, dtype), T.alloc_shared((shape[0], k), "int32")
            T.copy(X, x)
            if counts:
                T.histogram(x, y)
            else:
                T.topk(x, T.alloc_shared((shape[0], k), dtype), y)
            T.copy(y, Y)

    cycles = al.compile(main, out_idx=1).profile(al.testing.random(shape, dtype)).vector_cycles
    return f"{cycles / np.prod(shape):.2f} cycles an element"


CASES: dict[str, Callable[[], str]] = {
    "top 8 of 256, 32768 tokens": partial(routing, 32768, False),
    "top 8 of 256, 4096 tokens": partial(routing, 4096, False),
    "grouped gate, 32768 tokens": partial(routing, 32768, True),
    "grouped gate, 4096 tokens": partial(routing, 4096, True),
    "sample, every token": partial(sampling, 0, 1),
    "sample, top-k 50, top-p 0.9": partial(sampling, 50, 0.9),
    "sample, top-p 0.9": partial(sampling, 0, 0.9),
    "sample, bfloat16, top-k 50, top-p 0.9": partial(sampling, 50, 0.9, "bfloat16"),
    "T.topk, 50 of 32768": partial(operation, (1, 32768), 50),
    "T.sort, 64 lines of 128": partial(operation, (64, 128), 128),
    "T.sort, 4096": partial(operation, (1, 4096), 4096),
    "T.sort, 4096 int32": partial(operation, (1, 4096), 4096, "int32"),
    "T.histogram, 32768 uint8, 256 bins": partial(operation, (1, 32768), 256, "uint8", True),
}


def main(words: list[str]) -> None:
    print("| Case | Estimate |\n|---|---|")
    for label, measure in CASES.items():
        if not words or any(word in label for word in words):
            print(f"| {label} | {measure()} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
