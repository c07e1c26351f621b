"""Launches with several axes, or with threads."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.kernels.cases import func, same


def test_the_first_axis_varies_fastest():
    @T.prim_func
    def main(Y: T.Tensor((4, 3, 2), "int32")):
        with T.Kernel(2, 3, 4) as (bx, by, bz):
            Y[bz, by, bx] = bx + 10 * by + 100 * bz

    kernel = al.compile(main, out_idx=0)
    z, y, x = np.indices((4, 3, 2))
    same(kernel(), x + 10 * y + 100 * z)
    assert "bx = core % 2;" in kernel.source and "ASCEND_LANG_INDEX" not in kernel.source


def test_a_grid_of_dynamic_sizes_covers_each_tile():
    rows, cols = T.dynamic("rows, cols")

    @T.prim_func
    def main(X: T.Tensor((rows, cols)), Y: T.Tensor((rows, cols))):
        across = T.ceildiv(cols, 16)
        with T.Kernel(across, T.ceildiv(rows, 4)) as (bx, by):
            x = T.alloc_shared((4, 16), "float32")
            T.copy(X[by * 4, bx * 16], x, pad_value=0)
            for i, j in T.Parallel(4, 16):
                x[i, j] += by * across + bx
            T.copy(x, Y[by * 4, bx * 16])

    kernel = al.compile(main, out_idx=1)
    for shape in [(9, 40), (1, 1), (0, 5), (5, 0)]:
        i, j = np.indices(shape)
        same(kernel(np.zeros(shape, "float32")), i // 4 * al.cdiv(shape[1], 16) + j // 16)


def test_negative_sizes_do_not_cancel():
    @T.prim_func
    def main(Y: T.Tensor((2, 2), "int32"), a: T.int32, b: T.int32):
        with T.Kernel(a, b) as at:
            Y[at] = 1

    kernel, y = al.compile(main), np.zeros((2, 2), "int32")
    for sizes in [(-1, -1), (0, -1), (2**16, 2**16)]:
        with pytest.raises(ValueError, match=r"blocks|wrap|fit"):
            kernel(y, *sizes)
    kernel(y, 2, 1)
    same(y, [1, 0])


def test_a_kernel_with_threads_has_fragments_and_pads_with_zeros():
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 50)), Y: T.Tensor((rows, 2))):
        with T.Kernel(T.ceildiv(rows, 4), 2, threads=64) as (bx, by):
            staged, x = T.alloc_shared((4, 16), "float32"), T.alloc_fragment((4, 16), "float32")
            total = T.alloc_fragment((4, 1), "float32")
            if bx == 1 and by == 1:
                return
            T.clear(x)
            for k in T.Pipelined(2, num_stages=2):
                T.copy(X[bx * 4, by * 32 + k * 16], staged)
                for i, j in T.Parallel(4, 16):
                    x[i, j] += staged[i, j]
            T.reduce_sum(x, total)
            T.copy(total, Y[bx * 4, by])

    x, y = al.testing.random((9, 50), whole=True), np.zeros((9, 2), "float32")
    al.compile(main)(x, y)
    expected = np.stack([x[:, :32].sum(1), x[:, 32:].sum(1)], axis=1)
    expected[4:8, 1] = 0
    same(y, expected)


def test_threads_have_up_to_three_dimensions():
    @T.prim_func
    def main(Y: T.Tensor((2, 3, 4), "int32")):
        with T.Kernel(2, threads=(4, 3)) as block:
            x, y = T.get_thread_binding(0), T.get_thread_binding(1)
            Y[block, y, x] = 12 * block + 4 * y + x

    same(al.compile(main, out_idx=0)().ravel(), range(24))


@pytest.mark.parametrize("statement", ["T.sync_all()", "with T.SimdVF(): pass"])
def test_a_kernel_with_threads_is_one_region(statement):
    with pytest.raises(al.KernelError, match="drop `threads`") as caught:
        func("", statement, blocks="2, threads=32")
    assert caught.value.text == statement
