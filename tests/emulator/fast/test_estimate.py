"""`kernel.estimate` gives what `kernel.profile` does, or names the line that depends on data."""

import tracemalloc

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from examples.kernels import rms_norm, softmax


def by_row(kind):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 192)), L: T.Tensor((rows,), "int32"), Y: T.Tensor((rows, 192))):
        with T.Kernel(3) as core:
            x, scale = T.alloc_shared((192,), "float32"), T.alloc_shared((1,), "int32")
            for r in T.Persistent([rows], 3, core, num_stages=2):
                T.copy(X[r, :], x)
                T.copy(L[r : r + 1], scale)
                factor = L[r]
                n = factor if kind == "ragged" else r % 192
                with T.SimtVF(threads=32) if kind == "threads" else T.SimdVF():
                    for j in T.Parallel(scale[0] if kind == "length in the UB" else n):
                        x[j] = x[j] * T.float32(factor if kind == "scaled" else scale[0])
                T.copy(x, Y[r, :])

    return al.compile(main, out_idx=2)


@pytest.mark.parametrize("rows", [0, 5, 1301])
def test_it_equals_the_profile(rows):
    kernel = softmax(100)
    expected = kernel.profile(np.ones((rows, 100), np.float32)).to_dict()
    assert kernel.estimate(rows=rows).to_dict() == expected


@pytest.mark.parametrize("kind", ["causal", "scaled"])
def test_lengths_may_vary_and_data_may_be_loaded(kind):
    kernel = by_row(kind)
    found = kernel.estimate(rows=200)
    expected = kernel.profile(np.ones((200, 192), np.float32), np.arange(200, dtype=np.int32))
    assert (found.instructions, found.time_us) == (expected.instructions, expected.time_us)


def test_a_models_size_takes_little_memory_and_needs_no_eps():
    kernel = rms_norm(512)
    small = kernel.estimate(rows=128, eps=1e-6)
    tracemalloc.start()
    large = kernel.estimate(rows=128 * 256)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert large.instructions["StoreAlign"] == 256 * small.instructions["StoreAlign"]
    assert peak < 128 * 256 * 512  # a quarter of the tensors


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("ragged", "data of a tensor"),
        ("length in the UB", "data of a tensor"),
        ("threads", "threads"),
    ],
)
def test_a_time_that_depends_on_data_is_refused_with_its_line(kind, reason):
    with pytest.raises(ValueError, match=rf"(?s){reason}.*from test_estimate.py:\d+ .*`profile`"):
        by_row(kind).estimate(rows=50)


@pytest.mark.parametrize(
    ("sizes", "error", "message"),
    [
        ({}, ValueError, "give rows="),
        ({"row": 4}, TypeError, "no dynamic size or scalar `row`.*rows"),
        ({"rows": -1}, ValueError, r"the shape \(-1, 100\)"),
        ({"rows": 2.5}, TypeError, "rows"),
    ],
)
def test_bad_sizes(sizes, error, message):
    with pytest.raises(error, match=message):
        softmax(100).estimate(**sizes)
