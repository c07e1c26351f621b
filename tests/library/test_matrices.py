"""`matmul` and `attention` against numpy."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import library
from ascend_lang.hardware.target import reported_target
from examples import split_attention
from tests.cxx.syntax import assert_valid_cxx
from tests.tir_passes.cube.matrices import product, whole
from tests.tir_passes.sync.mutations import survivors

SMALL = reported_target("one cube core", 2)


def test_ragged_sizes(rng):
    a, b = whole(rng, (40, 70)), whole(rng, (130, 70))
    result = library.matmul(130, 70, "float16").with_target(SMALL)(a, b)
    np.testing.assert_array_equal(result, product(a, b))
    q, k = al.testing.random((20, 2, 24), "float16"), al.testing.random((150, 1, 24), "float16")
    result = library.attention(2, 1, 24, True, "float16").with_target(SMALL)(q, k, k[::-1])
    np.testing.assert_allclose(result, split_attention.reference(q, k, k[::-1], True), atol=2**-9)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("n", "k", "dtype", "out_dtype", "result"),
    [
        (300, 520, "bfloat16", None, "bfloat16"),
        (1, 1, "float32", None, "float32"),
        (2100, 33, "float16", "float32", "float32"),
        (130, 1100, "int8", None, "int32"),
        (17, 64, "float8_e4m3fn", None, "bfloat16"),
    ],
)
def test_matmul(rng, n, k, dtype, out_dtype, result):
    kernel, b = library.matmul(n, k, dtype, out_dtype), whole(rng, (n, k), dtype)
    for rows in (0, 3, 257):
        a = whole(rng, (rows, k), dtype)
        c = kernel(a, b)
        assert c.dtype.name == result
        np.testing.assert_array_equal(c, product(a, b).astype("float32").astype(c.dtype))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("heads", "kv_heads", "dim", "causal", "dtype"),
    [
        (4, 2, 128, True, "bfloat16"),
        (2, 1, 64, False, "float16"),
        (1, 1, 3, True, "float32"),
        (1, 1, 200, False, "float32"),
        (2, 2, 576, True, "bfloat16"),
    ],
)
def test_attention(heads, kv_heads, dim, causal, dtype):
    kernel = library.attention(heads, kv_heads, dim, causal, dtype)
    for tokens, keys in ((1, 1), (130, 300), (70, 5), (2, 0), (0, 3)):
        shapes = (tokens, heads, dim), (keys, kv_heads, dim), (keys, kv_heads, dim)
        q, k, v = (al.testing.random(shape, dtype, seed=at) for at, shape in enumerate(shapes))
        expected = split_attention.reference(q, k, v, causal)
        tolerance = {"bfloat16": 2**-6, "float16": 2**-9, "float32": 1e-5}[dtype]
        np.testing.assert_allclose(kernel(q, k, v).astype("float64"), expected, atol=tolerance)
    assert_valid_cxx(kernel.source)


@pytest.mark.sweep
def test_every_flag_of_attention_is_needed():
    kernel = library.attention(3, 1, 32, True).with_target(SMALL)
    q, k = al.testing.random((70, 3, 32), "bfloat16"), al.testing.random((650, 1, 32), "bfloat16")
    assert survivors(kernel, lambda broken: broken(q, k, k)) == []


@pytest.mark.sweep
@pytest.mark.sweep
def test_attention_over_keys_that_are_split_between_devices():
    q, k, v = (al.testing.random((n, 2, 32), "bfloat16", seed=n) for n in (5, 150, 150))
    merged = split_attention.attention_on(al.Mesh(3), q, k[:, :1], v[::-1, :1])
    expected = split_attention.reference(q, k[:, :1], v[::-1, :1])
    np.testing.assert_allclose(merged, expected, atol=2**-7)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: library.matmul(0, 8), "n must be a positive integer"),
        (lambda: library.matmul(8, 8, "int16"), "dtype must be one of"),
        (lambda: library.matmul(8, 8, "float16", "int32"), "out_dtype for float16"),
        (lambda: library.attention(3, 2, 64), "multiple of kv_heads"),
        (lambda: library.attention(2, 2, 2048), "at most 1024"),
    ],
)
def test_bad_sizes_and_types(make, words):
    with pytest.raises(ValueError, match=words):
        make()
