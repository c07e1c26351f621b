"""Indices, ranges, views and axes past 2**31. The arrays are large, but barely touched."""

import numpy as np
import pytest

import ascend_lang.language as T
from ascend_lang import emulator
from tests.kernels.cases import kernel, same

SIZE = 2**32 + 256
FAR = 2**32 + 64
SIZES = {"fixed": SIZE, "dynamic": T.dynamic("n", "int64")}


@pytest.fixture
def x():
    array = np.zeros(SIZE, "uint8")
    array[FAR : FAR + 64] = np.arange(1, 65)
    return array


READS = {
    "scalar": "for j in range(64):\n    Y[j] = X[at + j]",
    "range": "for i in range(at, at + 64):\n    Y[i - at] = X[i]",
    "literal": f"for i in range({FAR}, {FAR + 64}):\n    Y[i - {FAR}] = X[i]",
    "threads": "with T.SimtVF(32):\n    for j in T.Parallel(64):\n        Y[j] = X[at + j]",
    "own": "with T.SimtVF(64):\n    t = T.get_thread_binding()\n    T.copy(X[at + t], Y[t:t + 1])",
    "corner": "y = T.alloc_shared((64,), 'uint8')\nT.copy(X[at], y)\nT.copy(y, Y)",
    "int32": "for t in range(2**26 + 1, 2**26 + 2):\n    T.copy(X[t * 64:(t + 1) * 64], Y)",
    "named": "v = T.alloc_var('int32', init=at // 64)\nk = v * 64\nv = 0\nT.copy(X[k], Y)",
    "slice": "T.copy(X[at:at + 64], Y)",
    "tiles": "for t in range(at, at + 64, 32):\n    T.copy(X[t:t + 32], Y[t - at])",
}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("way", READS)
def test_an_axis_past_32_bits(x, size, way):
    parameters = "X: T.Tensor((n,), 'uint8'), Y: T.Tensor((64,), 'uint8'), at: T.int64"
    same(kernel(parameters, READS[way], 1, n=SIZES[size])(x, FAR), np.arange(1, 65))


@pytest.mark.parametrize("rows", [SIZE // 256, T.dynamic("rows")], ids=SIZES)
@pytest.mark.parametrize("way", ["scalar", "threads", "int32"])
def test_a_flat_view_past_32_bits(x, rows, way):
    parameters = "M: T.Tensor((rows, 256), 'uint8'), Y: T.Tensor((64,), 'uint8'), at: T.int64"
    run = kernel(parameters, f"X = T.view(M, (rows * 256,))\n{READS[way]}", 1, rows=rows)
    same(run(x.reshape(-1, 256), FAR), np.arange(1, 65))


def test_a_store_is_clipped_at_the_end_of_a_long_axis(x):
    body = "y = T.alloc_shared((64,), 'uint8')\nT.fill(y, 9)\nT.copy(y, X[n - 3])\nX[n - 4] = 8"
    kernel("X: T.Tensor((n,), 'uint8')", body, n=SIZES["dynamic"])(x)
    same(x[-5:], [0, 8, 9, 9, 9])
    assert not x[:256].any()


@pytest.mark.parametrize("start", [2**32, -(2**32), 2**63 - 1, -(2**63)])
def test_a_corner_far_outside_moves_nothing(start):
    body = "y = T.alloc_shared((8,), 'int32')\nT.copy(X[at], y, pad_value=-1)\nT.copy(y, Y)"
    run = kernel("X: T.Tensor((8,), 'int32'), Y: T.Tensor((8,), 'int32'), at: T.int64", body, 1)
    same(run(np.arange(8, dtype="int32"), start), -1)


def test_a_product_of_sizes_that_overflows_in_a_bound(x):
    parameters = "M: T.Tensor((rows, cols), 'uint8'), Y: T.Tensor((1,), 'int32')"
    body = "Y[0] = 0\nfor i in range(rows * cols // 2**20):\n    Y[0] += 1"
    run = kernel(parameters, body, 1, rows=T.dynamic("rows"), cols=T.dynamic("cols"))
    same(run(x[: 2**22].reshape(-1, 256)), 4)
    with pytest.raises(emulator.Fault, match=f"is {SIZE}, which does not fit an int32"):
        run(x.reshape(-1, 256))
