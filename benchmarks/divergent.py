"""Kernels whose work depends on their data or on the trip before, each beside its numpy formula."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from benchmarks.workloads import Workload, normal
from examples.kernels import CORES


def lengths_of(rows: int, cols: int) -> Any:
    """A fifth of the rows are empty."""
    return np.random.default_rng(1).integers(-cols // 4, cols + 1, rows, np.int32).clip(0)


def numpy_ragged_exp(x: Any, lengths: Any) -> Any:
    return np.where(np.arange(x.shape[1]) < lengths[:, None], np.exp(x), 0)


def ragged_exp(kind: str, rows: int, cols: int = 1024) -> Workload:
    """exp of the first `L[r]` elements of each row, and 0 after, written in several ways."""

    @T.prim_func
    def main(X: T.Tensor((rows, cols)), L: T.Tensor((rows,), "int32"), Y: T.Tensor((rows, cols))):
        with T.Kernel(CORES) as core:
            x, y = T.alloc_shared((cols,), "float32"), T.alloc_shared((cols,), "float32")
            length = T.alloc_shared((1,), "int32")
            for r in T.Persistent([rows], CORES, core, num_stages=2):
                n = r % cols + 1 if kind == "causal" else L[r]
                if kind == "copy":
                    T.copy(X[r, :n], x[:n])
                else:
                    T.copy(X[r, :], x)
                T.clear(y)
                if kind == "branch":
                    if n > 0:
                        for j in T.Parallel(cols):
                            y[j] = T.if_then_else(j < n, T.exp(x[j]), 0)
                elif kind == "in the UB":
                    T.copy(L[r : r + 1], length)
                    with T.SimdVF():
                        for j in T.Parallel(length[0]):
                            y[j] = T.exp(x[j])
                else:
                    for j in T.Parallel(n):
                        y[j] = T.exp(x[j])
                T.copy(y, Y[r, :])

    causal = np.arange(rows, dtype=np.int32) % cols + 1
    lengths = causal if kind == "causal" else lengths_of(rows, cols)
    return Workload(al.compile(main, out_idx=2), (normal(rows, cols), lengths), numpy_ragged_exp)


def ragged_tiles(rows: int, cols: int = 8192, tile: int = 1024) -> Workload:
    """The same, with a pipelined loop over each row's tiles. It leaves the rest of `Y` alone."""

    @T.prim_func
    def main(X: T.Tensor((rows, cols)), L: T.Tensor((rows,), "int32"), Y: T.Tensor((rows, cols))):
        with T.Kernel(CORES) as core:
            x, y = T.alloc_shared((tile,), "float32"), T.alloc_shared((tile,), "float32")
            for r in T.Persistent([rows], CORES, core):
                for t in T.Pipelined(T.ceildiv(L[r], tile), num_stages=2):
                    n = T.min(tile, L[r] - t * tile)
                    T.copy(X[r, t * tile : t * tile + n], x[:n])
                    for j in T.Parallel(n):
                        y[j] = T.exp(x[j])
                    T.copy(y[:n], Y[r, t * tile : t * tile + n])

    kernel, y = al.compile(main), np.zeros((rows, cols), np.float32)

    def in_place(x: Any, lengths: Any) -> Any:
        kernel(x, lengths, y)
        return y

    in_place.profile = lambda *arguments: kernel.profile(*arguments, y)
    return Workload(in_place, (normal(rows, cols), lengths_of(rows, cols)), numpy_ragged_exp)


def embedding(rows: int, cols: int = 1024) -> Workload:
    @T.prim_func
    def main(W: T.Tensor((rows, cols)), Ids: T.Tensor((rows,), "int32"), Y: T.Tensor((rows, cols))):
        with T.Kernel(CORES) as core:
            x = T.alloc_shared((cols,), "float32")
            for r in T.Persistent([rows], CORES, core, num_stages=2):
                if Ids[r] >= 0:
                    T.copy(W[Ids[r], :], x)
                else:
                    T.clear(x)
                T.copy(x, Y[r, :])

    def formula(table: Any, ids: Any) -> Any:
        return np.where(ids[:, None] >= 0, table[ids], 0)

    ids = np.random.default_rng(1).integers(-rows // 9, rows, rows, np.int32)
    return Workload(al.compile(main, out_idx=2), (normal(rows, cols), ids), formula)


def recurrence(rows: int) -> Workload:
    @T.prim_func
    def main(X: T.Tensor((rows, 64)), Y: T.Tensor((rows, 64))):
        with T.Kernel(1):
            x, state = T.alloc_shared((64, 64), "float32"), T.alloc_shared((64,), "float32")
            T.clear(state)
            for t in range(rows // 64):
                T.copy(X[t * 64, 0], x)
                with T.SimdVF():
                    for i in range(64):
                        for j in T.Parallel(64):
                            state[j] = state[j] * 0.5 + x[i, j]
                            x[i, j] = state[j]
                T.copy(x, Y[t * 64, 0])

    def formula(x: Any) -> Any:
        y = x.copy()
        for i in range(1, rows):
            y[i] += y[i - 1] * np.float32(0.5)
        return y

    return Workload(al.compile(main, out_idx=1), (normal(rows, 64),), formula)


def scalar_histogram(count: int, from_gm: bool = False) -> Workload:
    """Its formula is the same loop in plain Python."""

    @T.prim_func
    def main(Ids: T.Tensor((count,), "int32"), H: T.Tensor((256,), "int32")):
        with T.Kernel(1):
            ids, h = T.alloc_shared((count,), "int32"), T.alloc_shared((256,), "int32")
            if not from_gm:
                T.copy(Ids, ids)
            source = Ids if from_gm else ids
            T.clear(h)
            for t in range(count):
                h[source[t]] = h[source[t]] + 1
            T.copy(h, H)

    def formula(ids: Any) -> Any:
        h = np.zeros(256, np.int32)
        for t in range(count):
            h[ids[t]] = h[ids[t]] + 1
        return h

    ids = np.random.default_rng(1).integers(0, 256, count, np.int32)
    return Workload(al.compile(main, out_idx=1), (ids,), formula)


# Each takes a number of rows. It has its usual one, and the most it may cost over its formula.
DIVERGENT: dict[str, tuple[Callable[[int], Workload], int, float]] = {
    "a loop to a length from GM": (partial(ragged_exp, "loop"), 2048, 8),
    "a causal loop": (partial(ragged_exp, "causal"), 2048, 8),
    "a loop to a length in the UB": (partial(ragged_exp, "in the UB"), 2048, 8),
    "a copy and a loop to a length": (partial(ragged_exp, "copy"), 2048, 8),
    "a loop to a length, 4096 wide": (partial(ragged_exp, "loop", cols=4096), 1024, 8),
    "a pipelined loop of ragged copies": (ragged_tiles, 512, 8),
    "a branch on data": (partial(ragged_exp, "branch"), 2048, 8),
    "an embedding with `if id >= 0`": (embedding, 16384, 8),
    "a recurrence on one core": (recurrence, 8192, 8),
    "a scalar histogram": (scalar_histogram, 16384, 10),
    "a scalar histogram of ids in GM": (partial(scalar_histogram, from_gm=True), 16384, 10),
}
