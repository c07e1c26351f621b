"""Norms, losses, quantisers, windows and columns."""

import numpy as np
from ml_dtypes import float8_e4m3fn

import ascend_lang as al
import ascend_lang.language as T
from benchmarks.further_kernels.frame import F16, by_tiles, case, rows_of
from benchmarks.plain_kernels import (
    BF16,
    EPS,
    F32,
    FP8,
    FP8_MAX,
    f32,
)


def silu(x, exp=T.exp):
    return x / (1 + exp(-x))


# Norms.


@al.jit(out_idx=[2])
def head_norm(cols=128, tile=64):
    """RMSNorm of each head of a query."""
    Rows = rows_of(cols, dtype=BF16)

    @T.macro
    def body(x, w, y):
        squares, total = T.alloc_shared((tile, cols), F32), T.alloc_shared((tile,), F32)
        for i, j in T.Parallel(tile, cols):
            squares[i, j] = T.float32(x[i, j]) * T.float32(x[i, j])
        T.reduce_sum(squares, total, dim=1)
        for i, j in T.Parallel(tile, cols):
            y[i, j] = x[i, j] * T.rsqrt(total[i] / cols + EPS) * w[j]

    @T.prim_func
    def main(X: Rows, W: T.Tensor((cols,), BF16), Y: Rows):
        by_tiles(body, tile, [X], [Y], [W])

    return main


def head_norm_numpy(x, w):
    return f32(x) / np.sqrt((f32(x) ** 2).mean(1, keepdims=True) + EPS) * f32(w)


@al.jit(out_idx=[3])
def narrow_layer_norm(cols=96, tile=64):
    Rows, Weights = rows_of(cols, dtype=F16), T.Tensor((cols,), F16)

    @T.macro
    def body(x, w, b, y):
        mean, variance = (T.alloc_shared((tile,), F32) for _ in range(2))
        T.reduce_sum(x, mean, dim=1)
        for i in T.Parallel(tile):
            mean[i] /= cols
        T.clear(variance)
        for i, j in T.Parallel(tile, cols):
            variance[i] += (x[i, j] - mean[i]) * (x[i, j] - mean[i])
        for i, j in T.Parallel(tile, cols):
            y[i, j] = (x[i, j] - mean[i]) / T.sqrt(variance[i] / cols + EPS) * w[j] + b[j]

    @T.prim_func
    def main(X: Rows, W: Weights, B: Weights, Y: Rows):
        by_tiles(body, tile, [X], [Y], [W, B])

    return main


def standardised(x, axes):
    return (f32(x) - f32(x).mean(axes, keepdims=True)) / np.sqrt(
        f32(x).var(axes, keepdims=True) + EPS
    )


@al.jit(out_idx=[3])
def group_norm(channels=8, pixels=256, tile=4):
    """A row is one group of an image's channels. SiLU follows, as in a diffusion model."""
    Rows, Weights = rows_of(channels, pixels, dtype=F16), rows_of(channels)

    @T.macro
    def body(x, w, b, y):
        total, squares = (T.alloc_shared((tile,), F32) for _ in range(2))
        T.clear(total)
        T.clear(squares)
        for i, c, p in T.Parallel(tile, channels, pixels):
            value = T.float32(x[i, c, p])
            total[i] += value
            squares[i] += value * value
        for i, c, p in T.Parallel(tile, channels, pixels):
            mean = total[i] / (channels * pixels)
            scale = T.rsqrt(squares[i] / (channels * pixels) - mean * mean + EPS)
            y[i, c, p] = silu((x[i, c, p] - mean) * scale * w[i, c] + b[i, c])

    @T.prim_func
    def main(X: Rows, W: Weights, B: Weights, Y: Rows):
        by_tiles(body, tile, [X, W, B], [Y])

    return main


@al.jit(out_idx=[1])
def normalise_weights(cols=8, tile=512):
    """Scales a router's weights for each token, so that they add up to 1."""

    @T.macro
    def body(x, y):
        total = T.alloc_shared((tile,), F32)
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(tile, cols):
            y[i, j] = x[i, j] / (total[i] + 1e-20)

    @T.prim_func
    def main(X: rows_of(cols), Y: rows_of(cols)):
        by_tiles(body, tile, [X], [Y])

    return main


# Losses and gradients.


@al.jit(out_idx=[2])
def softmax_backward(cols=2048, tile=4):
    Rows = rows_of(cols, dtype=BF16)

    @T.macro
    def body(y, dy, dx):
        dot = T.alloc_shared((tile,), F32)
        T.clear(dot)
        for i, j in T.Parallel(tile, cols):
            dot[i] += T.float32(y[i, j]) * dy[i, j]
        for i, j in T.Parallel(tile, cols):
            dx[i, j] = y[i, j] * (dy[i, j] - dot[i])

    @T.prim_func
    def main(Y: Rows, dY: Rows, dX: Rows):
        by_tiles(body, tile, [Y, dY], [dX])

    return main


@al.jit(out_idx=[2])
def divergence(cols=1000, tile=8):
    """Kullback and Leibler's, from two rows of logarithms."""

    @T.macro
    def body(p, q, loss):
        terms = T.alloc_shared((tile, cols), F32)
        for i, j in T.Parallel(tile, cols):
            terms[i, j] = T.exp(p[i, j]) * (p[i, j] - q[i, j])
        T.reduce_sum(terms, loss, dim=1)

    @T.prim_func
    def main(P: rows_of(cols), Q: rows_of(cols), Loss: rows_of()):
        by_tiles(body, tile, [P, Q], [Loss])

    return main


def logistic_loss(x, target, m):
    return m.maximum(x, 0) - x * target + m.log(1 + m.exp(-m.abs(x)))


@al.jit(out_idx=[2])
def binary_cross_entropy(cols=512, tile=16):
    Rows = rows_of(cols, dtype=F16)

    @T.macro
    def body(logits, targets, loss):
        T.clear(loss)
        for i, j in T.Parallel(tile, cols):
            x = T.float32(logits[i, j])
            loss[i] += T.max(x, 0) - x * targets[i, j] + T.log(1 + T.exp(-T.abs(x)))

    @T.prim_func
    def main(Logits: Rows, Targets: Rows, Loss: rows_of()):
        by_tiles(body, tile, [Logits, Targets], [Loss])

    return main


# Quantisation.


@al.jit(out_idx=[2, 3])
def smooth_quant(cols=4096, tile=2):
    """To int8 with a scale for each token, after a factor for each channel."""

    @T.macro
    def body(x, factor, q, scale):
        smooth = T.alloc_shared((tile, cols), F32)
        for i, j in T.Parallel(tile, cols):
            smooth[i, j] = x[i, j] * factor[j]
        T.reduce_absmax(smooth, scale, dim=1)
        for i in T.Parallel(tile):
            scale[i] /= 127
        for i, j in T.Parallel(tile, cols):
            q[i, j] = T.int8(T.round(smooth[i, j] / scale[i]))

    @T.prim_func
    def main(
        X: rows_of(cols, dtype=F16),
        F: T.Tensor((cols,)),
        Q: rows_of(cols, dtype="int8"),
        S: rows_of(),
    ):
        by_tiles(body, tile, [X], [Q, S], [F])

    return main


def smooth_quant_numpy(x, factor):
    scale = np.abs(x * factor).max(1) / 127
    return np.rint(x * factor / scale[:, None]), scale


@al.jit(out_idx=[1, 2])
def channel_quant(tokens=32, cols=512):
    """To fp8 with a scale for each channel of 32 tokens."""

    @T.macro
    def body(x, q, scale):
        T.reduce_absmax(x, scale, dim=1)
        for j in T.Parallel(cols):
            scale[0, j] = T.max(scale[0, j], 1e-4) / FP8_MAX
        for i, j in T.Parallel(tokens, cols):
            q[0, i, j] = x[0, i, j] / scale[0, j]

    @T.prim_func
    def main(
        X: rows_of(tokens, cols, dtype=BF16), Q: rows_of(tokens, cols, dtype=FP8), S: rows_of(cols)
    ):
        by_tiles(body, 1, [X], [Q, S])

    return main


def channel_quant_numpy(x):
    scale = np.maximum(np.abs(f32(x)).max(1), 1e-4) / FP8_MAX
    return (f32(x) / scale[:, None]).astype(float8_e4m3fn), scale


@al.jit(out_idx=[2])
def dequantise(cols=7168, group=128, tile=2):
    @T.macro
    def body(q, scale, y):
        for i, j in T.Parallel(tile, cols):
            y[i, j] = T.float32(q[i, j]) * scale[i, j // group]

    @T.prim_func
    def main(Q: rows_of(cols, dtype=FP8), S: rows_of(cols // group), Y: rows_of(cols, dtype=BF16)):
        by_tiles(body, tile, [Q, S], [Y])

    return main


# Windows and columns.


@al.jit(out_idx=[1])
def max_pool(side=112):
    """Over squares of 2 x 2. A row is one channel of an image."""

    @T.macro
    def body(x, y):
        for i, j in T.Parallel(side // 2, side // 2):
            y[0, i, j] = T.max(*(x[0, 2 * i + a, 2 * j + b] for a in (0, 1) for b in (0, 1)))

    @T.prim_func
    def main(X: rows_of(side, side), Y: rows_of(side // 2, side // 2)):
        by_tiles(body, 1, [X], [Y])

    return main


@al.jit(out_idx=[2])
def causal_convolution(tokens=16, cols=1024, taps=4):
    """Each channel by itself, and then SiLU, as in Mamba. A row has the tokens before it too."""

    @T.macro
    def body(x, w, y):
        for i, j in T.Parallel(tokens, cols):
            y[0, i, j] = silu(sum(T.float32(x[0, i + k, j]) * w[k, j] for k in range(taps)))

    @T.prim_func
    def main(
        X: rows_of(tokens + taps - 1, cols, dtype=BF16),
        W: T.Tensor((taps, cols), BF16),
        Y: rows_of(tokens, cols, dtype=BF16),
    ):
        by_tiles(body, 1, [X], [Y], [W])

    return main


@al.jit(out_idx=[1, 2])
def column_moments(tokens=32, cols=1024):
    """BatchNorm's sums and sums of squares, for each 32 tokens."""

    @T.macro
    def body(x, total, squares):
        T.clear(total)
        T.clear(squares)
        for i, j in T.Parallel(tokens, cols):
            value = T.float32(x[0, i, j])
            total[0, j] += value
            squares[0, j] += value * value

    @T.prim_func
    def main(X: rows_of(tokens, cols, dtype=BF16), Total: rows_of(cols), Squares: rows_of(cols)):
        by_tiles(body, 1, [X], [Total, Squares])

    return main


@al.jit(out_idx=[2])
def mix_streams(streams=4, cols=2560, tile=2):
    """A weighted sum of each token's residual streams."""

    @T.macro
    def body(x, mix, y):
        total = T.alloc_shared((tile, cols), F32)
        T.clear(total)
        for k in T.serial(streams):
            for i, j in T.Parallel(tile, cols):
                total[i, j] += mix[i, k] * x[i, k, j]
        T.copy(total, y)

    @T.prim_func
    def main(
        X: rows_of(streams, cols, dtype=BF16), Mix: rows_of(streams), Y: rows_of(cols, dtype=BF16)
    ):
        by_tiles(body, tile, [X, Mix], [Y])

    return main


CASES = [
    case(
        "RMSNorm of heads, 128 wide",
        head_norm,
        head_norm_numpy,
        8.5,
        "A row: load, 2 casts, mul, fma, reduce, spread, fma, sqrt, 2 div, 2 mul, 4 to write.",
        (None, 128, BF16),
        (128, BF16),
    ),
    case(
        "LayerNorm, 96 wide",
        narrow_layer_norm,
        lambda x, w, b: standardised(x, 1) * w + b,
        14.7,
        "A row: 3 to read, add, reduce, spread, 2 fma, mul, fma, reduce, spread, fma, sqrt, "
        "2 div, 2 fma, 4 to write.",
        (None, 96, F16),
        (96, F16),
        (96, F16),
    ),
    case(
        "GroupNorm and SiLU",
        group_norm,
        lambda x, w, b: silu(standardised(x, (1, 2)) * w[..., None] + b[..., None], np.exp),
        12,
        "Read, add, fma. Read, fma, ExpSub, add, div, write, and 1 for a channel's two factors.",
        (None, 8, 256, F16),
        (None, 8, F32),
        (None, 8, F32),
    ),
    case(
        "router's weights, 8 wide",
        normalise_weights,
        lambda x: x / (x.sum(1, keepdims=True, dtype="f8") + 1e-20),
        6,
        "8 rows a register: load, reduce blocks, add, permute, div, store.",
        (None, 8, F32),
    ),
    case(
        "softmax backward",
        softmax_backward,
        lambda y, dy: f32(y) * (f32(dy) - (f32(y) * f32(dy)).sum(1, keepdims=True)),
        11,
        "Read two, fma. Read two, sub, mul, write.",
        (None, 2048, BF16),
        (None, 2048, BF16),
    ),
    case(
        "KL divergence, 1000 wide",
        divergence,
        lambda p, q: (np.exp(p) * (p - q)).sum(1),
        5.3,
        "2 loads, exp, sub, fma, in 16 registers a row; then clear, reduce and store.",
        (None, 1000, F32),
        (None, 1000, F32),
    ),
    case(
        "binary cross-entropy",
        binary_cross_entropy,
        lambda x, target: logistic_loss(f32(x), target, np).sum(1),
        11.6,
        "Read two, abs, ExpSub, add, ln, max, 2 add, fma; and 5 for a row.",
        (None, 512, F16),
        (None, 512, F16),
    ),
    case(
        "SmoothQuant to int8",
        smooth_quant,
        smooth_quant_numpy,
        11,
        "Read, 0.5 for the factor, mul, abs, max, store. Load, div, round, 2 casts, store.",
        (None, 4096, F16),
        (4096, F32),
    ),
    case(
        "fp8 by channel",
        channel_quant,
        channel_quant_numpy,
        5.75,
        "As fp8 in blocks, and 0.25 for the scales.",
        (None, 32, 512, BF16),
    ),
    case(
        "fp8 to bfloat16",
        dequantise,
        lambda q, scale: f32(q) * scale.repeat(128, 1),
        5,
        "Per 128: load, 2 casts, load the scale, 2 mul, 4 to write.",
        (None, 7168, FP8),
        (None, 56, F32),
    ),
    case(
        "max pooling, 112 x 112",
        max_pool,
        lambda x: x.reshape(-1, 56, 2, 56, 2).max((2, 4)),
        1.71,
        "Per 224: 2 de-interleaving loads, 3 max, store.",
        (None, 112, 112, F32),
    ),
    case(
        "causal convolution",
        causal_convolution,
        lambda x, w: silu(sum(f32(x[:, k : k + 16]) * f32(w[k]) for k in range(4)), np.exp),
        9.4,
        "A window in registers. Read 19 tokens and 4 weights; for 16, 4 fma, ExpSub, add, div "
        "and write.",
        (None, 19, 1024, BF16),
        (4, 1024, BF16),
    ),
    case(
        "moments of columns",
        column_moments,
        lambda x: (f32(x).sum(1), (f32(x) ** 2).sum(1)),
        3.6,
        "Read, add, fma; and 4 for 32 tokens.",
        (None, 32, 1024, BF16),
    ),
    case(
        "mixing 4 streams",
        mix_streams,
        lambda x, mix: (f32(x) * mix[..., None]).sum(1),
        3,
        "Read, fma, and a write for every four.",
        (None, 4, 2560, BF16),
        (None, 4, F32),
    ),
]
