"""Kernels that were written after the optimiser had been mended for the first set."""

import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from benchmarks.further_kernels.frame import F16, by_tiles, case, rows_of
from benchmarks.plain_kernels import (
    BF16,
    F32,
    f32,
    softmax_numpy,
)


@al.jit(out_idx=[1])
def log_softmax(cols=160, tile=64):
    Rows = rows_of(cols, dtype=BF16)

    @T.macro
    def body(x, y):
        peak, total = (T.alloc_shared((tile,), F32) for _ in range(2))
        T.reduce_max(x, peak, dim=1)
        T.clear(total)
        for i, j in T.Parallel(tile, cols):
            total[i] += T.exp(x[i, j] - peak[i])
        for i, j in T.Parallel(tile, cols):
            y[i, j] = x[i, j] - (peak[i] + T.log(total[i]))

    @T.prim_func
    def main(X: Rows, Y: Rows):
        by_tiles(body, tile, [X], [Y])

    return main


@al.jit(out_idx=[1])
def column_softmax(rows=16, cols=512):
    Rows = rows_of(rows, cols)

    @T.macro
    def body(x, y):
        peak, total = (T.alloc_shared((1, cols), F32) for _ in range(2))
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(rows, cols):
            y[0, i, j] = T.exp(x[0, i, j] - peak[0, j])
        T.reduce_sum(y, total, dim=1)
        for i, j in T.Parallel(rows, cols):
            y[0, i, j] /= total[0, j]

    @T.prim_func
    def main(X: Rows, Y: Rows):
        by_tiles(body, 1, [X], [Y])

    return main


@al.jit(out_idx=[1])
def sinkhorn_step(side=4, tile=256):
    """Scales the rows of each small matrix to add up to 1, and then its columns."""
    Rows = rows_of(side, side)

    @T.macro
    def body(x, y):
        across, down = (T.alloc_shared((tile, side), F32) for _ in range(2))
        T.reduce_abssum(x, across, dim=2)
        for t, i, j in T.Parallel(tile, side, side):
            y[t, i, j] = x[t, i, j] / (across[t, i] + 1e-6)
        T.reduce_abssum(y, down, dim=1)
        for t, i, j in T.Parallel(tile, side, side):
            y[t, i, j] /= down[t, j] + 1e-6

    @T.prim_func
    def main(X: Rows, Y: Rows):
        by_tiles(body, tile, [X], [Y])

    return main


def sinkhorn_numpy(x):
    x = x / (np.abs(x).sum(2, keepdims=True) + 1e-6)
    return x / (np.abs(x).sum(1, keepdims=True) + 1e-6)


@al.jit(out_idx=[2])
def cosine_similarity(cols=768, tile=16):
    Rows = rows_of(cols, dtype=F16)

    @T.macro
    def body(a, b, y):
        ab, aa, bb = (T.alloc_shared((tile,), F32) for _ in range(3))
        for total in (ab, aa, bb):
            T.clear(total)
        for i, j in T.Parallel(tile, cols):
            p, q = T.float32(a[i, j]), T.float32(b[i, j])
            ab[i] += p * q
            aa[i] += p * p
            bb[i] += q * q
        for i in T.Parallel(tile):
            y[i] = ab[i] / T.sqrt(aa[i] * bb[i])

    @T.prim_func
    def main(A: Rows, B: Rows, Y: rows_of()):
        by_tiles(body, tile, [A, B], [Y])

    return main


def cosine_numpy(a, b):
    a, b = f32(a), f32(b)
    return (a * b).sum(1) / np.sqrt((a * a).sum(1) * (b * b).sum(1))


@al.jit(out_idx=[2])
def huber_loss(cols=2000, tile=4):
    @T.macro
    def body(x, target, loss):
        T.clear(loss)
        for i, j in T.Parallel(tile, cols):
            gap = T.abs(x[i, j] - target[i, j])
            loss[i] += T.if_then_else(gap < 1, 0.5 * gap * gap, gap - 0.5)

    @T.prim_func
    def main(X: rows_of(cols), Target: rows_of(cols), Loss: rows_of()):
        by_tiles(body, tile, [X, Target], [Loss])

    return main


def huber_numpy(x, target):
    gap = np.abs(x - target)
    return np.where(gap < 1, 0.5 * gap * gap, gap - 0.5).sum(1)


@al.jit(out_idx=[3, 4])
def momentum_step(cols=4096):
    Halves = rows_of(cols, dtype=BF16)

    @T.macro
    def body(p, g, m, new_p, new_m):
        for j in T.Parallel(cols):
            new_m[0, j] = 0.9 * m[0, j] + g[0, j]
            new_p[0, j] = p[0, j] - 0.01 * new_m[0, j]

    @T.prim_func
    def main(P: Halves, G: Halves, M: rows_of(cols), NewP: Halves, NewM: rows_of(cols)):
        by_tiles(body, 1, [P, G, M], [NewP, NewM])

    return main


@al.jit(out_idx=[2])
def unpack_nibbles(cols=2048, tile=4):
    """Two 4-bit weights in each byte, with a scale for each 128 weights."""

    @T.macro
    def body(q, scale, y):
        for i, j in T.Parallel(tile, cols):
            y[i, 2 * j] = (T.float16(q[i, j] & 15) - 8) * scale[i, j // 64]
            y[i, 2 * j + 1] = (T.float16(q[i, j] >> 4) - 8) * scale[i, j // 64]

    @T.prim_func
    def main(
        Q: rows_of(cols, dtype="uint8"),
        S: rows_of(cols // 64, dtype=F16),
        Y: rows_of(2 * cols, dtype=F16),
    ):
        by_tiles(body, tile, [Q, S], [Y])

    return main


def unpack_numpy(q, scale):
    return (f32(np.stack([q & 15, q >> 4], 2)).reshape(len(q), -1) - 8) * scale.repeat(128, 1)


@al.jit(out_idx=[1])
def average_pool(rows=32, cols=128):
    """Over squares of 3 x 3, with a stride of 1."""

    @T.macro
    def body(x, y):
        for i, j in T.Parallel(rows, cols):
            y[0, i, j] = sum(x[0, i + a, j + b] for a in range(3) for b in range(3)) / 9

    @T.prim_func
    def main(X: rows_of(rows + 2, cols + 2), Y: rows_of(rows, cols)):
        by_tiles(body, 1, [X], [Y])

    return main


CASES = [
    case(
        "log-softmax, 160 wide",
        log_softmax,
        lambda x: np.log(softmax_numpy(f32(x))),
        12,
        "A row: 3 x (load, cast, ExpSub, sub, cast, store), 2 max, 2 add, 2 select, 2 reduce, "
        "2 spread, ln, add.",
        (None, 160, BF16),
    ),
    case(
        "softmax of columns",
        column_softmax,
        softmax_numpy,
        6,
        "16 rows in registers: load, max, ExpSub, add, div, store.",
        (None, 16, 512, F32),
    ),
    case(
        "Sinkhorn step, 4 x 4",
        sinkhorn_step,
        sinkhorn_numpy,
        20,
        "From TileKernels' sinkhorn_asc.py: load, 2 x (5 to sum and spread, add, div), "
        "2 permutes, store. And 2 abs.",
        (None, 4, 4, F32),
    ),
    case(
        "cosine similarity",
        cosine_similarity,
        cosine_numpy,
        7,
        "Read two, 3 fma; and 12 for a row.",
        (None, 768, F16),
        (None, 768, F16),
    ),
    case(
        "Huber loss",
        huber_loss,
        huber_numpy,
        7.3,
        "2 loads, sub, abs, min, 2 fma, in 32 registers a row; and 4 for a row.",
        (None, 2000, F32),
        (None, 2000, F32),
    ),
    case(
        "SGD with momentum",
        momentum_step,
        lambda p, g, m: (f32(p) - 0.01 * (0.9 * m + f32(g)), 0.9 * m + f32(g)),
        8,
        "Read two, 0.5 each to load and store the momentum, 2 fma, write.",
        (None, 4096, BF16),
        (None, 4096, BF16),
        (None, 4096, F32),
    ),
    case(
        "int4 to float16",
        unpack_nibbles,
        unpack_numpy,
        6,
        "Per 128 bytes: load, and, shift, 2 cast, 2 add, 2 for the scales, 2 mul, store.",
        (None, 2048, "uint8"),
        (None, 32, F16),
    ),
    case(
        "average pooling, 3 x 3",
        average_pool,
        lambda x: sum(x[:, a : a + 32, b : b + 128] for a in range(3) for b in range(3)) / 9,
        8.6,
        "For each of 34 rows: 3 loads, 2 add. For each of 32: 2 add, div, store.",
        (None, 34, 130, F32),
    ),
]
