"""Slices, corners, views and reducers."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import kernel_running

X = np.arange(32, dtype="float32").reshape(4, 8) - 10


def test_slices_of_slices():
    @T.macro
    def body(_, x, y):
        inner = x[1:, 2:]
        row = inner[1]
        assert (inner.shape, row.shape, len(row)) == ((3, 6), (6,), 6)
        for j in T.Parallel(3):
            y[..., 4:][0][j] = row[j + 1]

    expected = np.zeros_like(X)
    expected[0, 4:7] = X[2, 3:6]
    np.testing.assert_array_equal(kernel_running(body)(X), expected)


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_dim_counts_an_indexed_axis_or_not(dim):
    @T.macro
    def body(_, x, y):
        with T.SimdVF():
            for i in range(4):
                T.reduce_sum(x[i, :], y[i, 0], dim)
            T.cumsum(x[0, :], y[0, :], dim)

    y = kernel_running(body)(X)
    np.testing.assert_array_equal(y[1:, 0], X[1:].sum(axis=1))
    np.testing.assert_array_equal(y[0], X[0].cumsum())


def test_a_smaller_slice_of_a_tensor_pads_the_whole_tile():
    y = kernel_running(lambda X, x, y: T.copy(X[1:3, 2:7], y, pad_value=9))(X)
    np.testing.assert_array_equal(y, np.pad(X[1:3, 2:7], [(0, 2), (0, 3)], constant_values=9))


def test_views_share_bytes():
    @T.macro
    def body(_, x, y):
        bits, flat = T.view(x, dtype="int32"), T.reshape(y, 32)
        for i, j in T.Parallel(4, 8):
            bits[i, j] &= 0x7FFFFFFF
        for k in T.Parallel(32):
            flat[31 - k] = T.reshape(bits, (32,))[k] * 0 + T.reshape(x, 32)[k]

    np.testing.assert_array_equal(kernel_running(body)(X), np.abs(X)[::-1, ::-1])


def test_a_view_of_a_tensor():
    n = T.dynamic("n")

    @T.prim_func
    def main(Wide: T.Tensor((n, 2), "int64"), Halves: T.Tensor((n, 4), "int32")):
        narrow = T.view(Wide, (n, 4), T.int32)
        with T.Kernel(n) as core:
            row = T.alloc_shared(4, "int32")
            T.copy(narrow[core], row)
            T.copy(row, Halves[core])

    wide = np.array([[1, -2], [1 << 40, 3]], "int64")
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(wide), wide.view("int32"))


@pytest.mark.parametrize("region", [T.SimdVF, T.SimtVF])
@pytest.mark.parametrize("op", ["sum", "max", "min"])
def test_reducers(region, op):
    @T.macro
    def body(_, x, y):
        with region():
            columns = T.alloc_reducer(8, T.float32, op=op)
            T.reducer_init(columns)
            for half in range(2):
                for i, j in T.Parallel(2, 8):
                    T.reducer_update(columns[j], x[half * 2 + i, j])
            T.finalize_reducer(columns, y[0])

    np.testing.assert_array_equal(kernel_running(body)(X)[0], getattr(X, op)(axis=0))


def test_a_tensor_over_the_start_of_a_buffer():
    @T.macro
    def body(_, x, y):
        halves = T.Tensor((2, 8), "uint16", x.data)
        for i, j in T.Parallel(2, 8):
            y[i, j] = halves[i, j]

    np.testing.assert_array_equal(kernel_running(body)(X)[:2].ravel(), X[0].view("uint16"))


def test_fp4_is_counted_in_values_and_passed_in_pairs():
    @T.prim_func
    def main(X: T.Tensor((2, 128), T.float4_e2m1fn), Y: T.Tensor((64,), T.float4_e2m1fn)):
        with T.Kernel(1):
            x = T.alloc_shared(64, T.float4_e2m1fn)
            T.copy(X[1, 64], x)
            T.copy(x, Y)

    pairs = np.arange(128, dtype="int8").reshape(2, 64)
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(pairs), pairs[1, 32:])
    assert (T.float4_e2m1fn.bits, float(T.max_value(T.float4_e2m1fn))) == (4, 6)
