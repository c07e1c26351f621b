"""Sorting tokens by expert, and bringing them back."""

import numpy as np

from ascend_lang import library
from ascend_lang.testing import random
from tests.library.test_kernels import assert_rounds_to, normal, wide
from tests.library.test_paged import assert_fails, quick_first


@quick_first(
    ("cols", "k", "dtype"),
    (7168, 8, "bfloat16"),
    (77, 3, "float16"),
    (1, 1, "float32"),
    (300, 20, "float32"),
)
def test_unpermute(cols, k, dtype):
    kernel, x = library.unpermute(cols, k, dtype), normal((30, cols), dtype)
    rows, weights = random((9, k), "int32", low=-1, high=29), random((9, k))
    rows[4] = -1
    exact = np.einsum("tj,tjd->td", wide(weights) * (rows >= 0), wide(x)[rows])
    weights[rows < 0] = np.nan
    assert_rounds_to(kernel(x, rows, weights), exact)
    assert kernel(x[:0], rows[:0], weights[:0]).shape == (0, cols)
    rows[8, 0] = 30
    assert_fails("past the end of X", kernel, x, rows, weights)


@quick_first(
    ("tokens", "cols", "experts", "k", "dtype"),
    (150, 5, 3, 2, "float32"),
    (9, 7168, 256, 8, "bfloat16"),
    (700, 33, 384, 6, "float8_e4m3fn"),
    (1, 1, 1, 1, "float16"),
)
def test_permute(tokens, cols, experts, k, dtype):
    kernel, x = library.permute(cols, experts, k, dtype), random((tokens, cols), dtype)
    chosen = random((tokens, k), "int32", low=-1, high=experts - 1)
    chosen[tokens // 2] = -1
    y, rows, counts = kernel(x, chosen)
    flat, used = chosen.ravel(), (chosen >= 0).sum()
    order = np.argsort(np.where(flat < 0, experts, flat), kind="stable")
    assert y[:used].tobytes() == x[order[:used] // k].tobytes() and not y[used:].any()
    np.testing.assert_array_equal(rows.ravel(), np.where(flat < 0, -1, order.argsort()))
    np.testing.assert_array_equal(counts, np.bincount(flat[flat >= 0], minlength=experts))
    assert kernel(x[:0], chosen[:0])[2].tolist() == [0] * experts
    chosen[0, 0] = experts
    assert_fails("too large", kernel, x, chosen)
