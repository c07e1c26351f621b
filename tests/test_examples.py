"""The example kernels, from TVMScript through Ascend C to numpy's answer."""

import re

import ml_dtypes
import numpy as np
import pytest

from examples.kernels import FP8_MAX, quantize_fp8, reduce_tile, rms_norm, softmax
from tests.cxx.syntax import assert_valid_cxx

ROWS = (1, 37, 257)
REDUCTIONS = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "abssum": lambda x, axis: np.abs(x).sum(axis),
    "absmax": lambda x, axis: np.abs(x).max(axis),
}


@pytest.mark.parametrize("cols", [1, 63, 65, 1000, 4096])
def test_softmax(rng, cols):
    for rows in ROWS:
        x = 4 * rng.standard_normal((rows, cols), dtype="float32")
        weights = np.exp(x.astype("float64") - x.max(axis=1, keepdims=True))
        expected = weights / weights.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(softmax(cols)(x), expected, rtol=1e-5)


@pytest.mark.parametrize("rows", ROWS)
def test_rms_norm(rng, rows):
    x, w = (rng.standard_normal(s).astype(ml_dtypes.bfloat16) for s in [(rows, 7168), 7168])
    wide = x.astype("float64")
    expected = wide / np.sqrt((wide**2).mean(axis=1, keepdims=True) + 0.25) * w.astype("float64")
    y = rms_norm(7168)(x, w, 0.25)
    assert y.dtype == ml_dtypes.bfloat16
    np.testing.assert_allclose(y.astype("float64"), expected, rtol=2**-8 * 1.001)


@pytest.mark.parametrize("rows", ROWS)
def test_quantize_fp8(rng, rows):
    x = rng.standard_normal((rows, 128), dtype="float32") * rng.uniform(0, 9, (rows, 1))
    x = x.astype("float32")
    x[1::5] = 0
    q, scale = quantize_fp8()(x)
    expected_scale = np.maximum(np.abs(x).max(axis=1), np.float32(1e-4)) / np.float32(FP8_MAX)
    np.testing.assert_array_equal(scale, expected_scale)
    expected = np.clip(x / scale[:, None], -FP8_MAX, FP8_MAX).astype(ml_dtypes.float8_e4m3fn)
    np.testing.assert_array_equal(q.view("uint8"), expected.view("uint8"))


@pytest.mark.parametrize("shape", [(8, 128), (7, 100)])
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("kind", REDUCTIONS)
def test_reduce_tile(rng, kind, dim, shape):
    x = rng.integers(-900, 700, shape).astype("float32")
    expected = REDUCTIONS[kind](x, axis=dim)
    np.testing.assert_array_equal(
        reduce_tile(shape, expected.shape, "float32", kind, dim)(x), expected
    )


def test_a_row_sum_crosses_lanes_once_per_row():
    kernel = reduce_tile((4, 4096), (4,), "float32", "sum", 1)
    assert kernel.profile(np.ones((4, 4096), "float32")).instructions["Reduce"] == 4


def test_the_text_is_what_runs(rng):
    kernel = reduce_tile((3, 64), (3,), "float32", "max", 1)
    x = rng.standard_normal((3, 64), dtype="float32")
    np.testing.assert_array_equal(kernel(x), x.max(axis=1))
    np.testing.assert_array_equal(
        kernel.with_source(kernel.source.replace("MAX", "MIN"))(x), x.min(axis=1)
    )


def test_comments_carry_no_meaning(rng):
    kernel, x = softmax(65), rng.standard_normal((37, 65), dtype="float32")
    bare = re.sub(r"//.*", "", kernel.source)
    assert len(bare) < len(kernel.source)
    np.testing.assert_array_equal(kernel.with_source(bare)(x), kernel(x))


@pytest.mark.parametrize(
    ("factory", "argument"), [(softmax, 1), (softmax, 1000), (rms_norm, 7168), (quantize_fp8, 128)]
)
def test_emitted_text_is_valid_cxx(factory, argument):
    assert_valid_cxx(factory(argument).source)
