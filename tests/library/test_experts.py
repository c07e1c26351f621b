"""Sorting tokens by expert, and bringing them back."""

import numpy as np
import pytest

from ascend_lang import library
from ascend_lang.testing import random
from tests.library.test_kernels import assert_rounds_to, normal, wide
from tests.library.test_paged import assert_fails


@pytest.mark.parametrize(
    ("cols", "k", "dtype"),
    [(7168, 8, "bfloat16"), (77, 3, "float16"), (1, 1, "float32"), (300, 20, "float32")],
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
