"""Padding that a kernel cleared, and that no load touched, is defined. Stale data is not."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from tests.tir_passes.memory.test_copies import counting, padded

TILE = (4, 128)


@al.jit(out_idx=[1])
def tiles(cols, before=None, each=None, dtype="float32"):
    """Shows each tile whole. `before` prepares it once, and `each` in every iteration."""
    rows, count = T.dynamic("rows, count")
    Y = T.Tensor((T.ceildiv(rows, 4), *TILE), dtype)

    @T.prim_func
    def main(X: T.Tensor((rows, cols or count), dtype), Y: Y):
        with T.Kernel(1):
            x = T.alloc_shared(TILE, dtype)
            if before:
                before(x)
            for t in T.Pipelined(T.ceildiv(rows, 4), num_stages=2):
                if each:
                    each(x)
                T.copy(X[t * 4, 0], x)
                T.copy(x, Y[t])

    return main


def check(kernel, x):
    expected = [padded(x, (row, 0), TILE, 7) for row in range(0, len(x), 4)]
    np.testing.assert_array_equal(kernel(x), expected)


def assert_undefined(kernel, x):
    with pytest.raises(emulator.Fault, match="uninitialized"):
        kernel(x)


def fill(x):
    T.fill(x, 7)


def fill_columns(x):
    T.fill(x[:, 72:], 7)


@T.macro
def fill_by_loop(x):
    for i, j in T.Parallel(*TILE):
        x[i, j] = 7


@T.macro
def fill_and_use(x):
    T.fill(x, 3.5)
    for i, j in T.Parallel(*TILE):
        x[i, j] *= 2


@pytest.mark.parametrize(
    ("cols", "dtype", "clear"), [(77, "float16", fill), (None, "int8", fill_by_loop)]
)
def test_a_tile_that_each_iteration_clears_is_defined_and_still_rotates(cols, dtype, clear):
    kernel = tiles(cols, each=clear, dtype=dtype)
    check(kernel, counting((10, 77), dtype))
    assert "% 2" in next(line for line in kernel.source.splitlines() if "> x(" in line)


@pytest.mark.parametrize("cols", [77, None])
def test_a_tile_that_is_cleared_once_keeps_what_no_load_has_touched(cols):
    kernel = tiles(cols, before=fill)
    check(kernel, counting((12, 77)))
    check(kernel, counting((3, 77)))
    assert_undefined(kernel, counting((10, 77)))  # rows of the tile before


def test_clearing_the_columns_does_not_define_the_rows():
    kernel = tiles(72, each=fill_columns)
    check(kernel, counting((12, 72)))
    assert_undefined(kernel, counting((10, 72)))
    assert kernel.ub_bytes == 2 * 4 * 512


def test_what_was_computed_in_a_tile_is_not_padding():
    kernel = tiles(72, before=fill_and_use)
    assert_undefined(kernel, counting((4, 72)))


def test_a_cleared_row_stays_if_its_copy_moves_nothing():
    @T.prim_func
    def main(X: T.Tensor((9, 10)), At: T.Tensor((4,), "int32"), Y: T.Tensor((4, 10))):
        with T.Kernel(1):
            x = T.alloc_shared((4, 10), "float32")
            T.clear(x)
            T.copy(X[At], x)
            T.copy(x, Y)

    x, at = counting((9, 10)), np.int32([8, -1, 2, -1])
    np.testing.assert_array_equal(al.compile(main, out_idx=2)(x, at), x[at] * (at >= 0)[:, None])


@pytest.mark.parametrize(("first", "second"), [(5, 5), (5, 20), (20, 5), (0, 0), (64, 64)])
def test_an_earlier_load_that_was_longer_leaves_stale_data(first, second):
    @T.prim_func
    def main(A: T.Tensor((first,)), B: T.Tensor((second,)), Y: T.Tensor((64,))):
        with T.Kernel(1):
            x = T.alloc_shared((64,), "float32")
            fill(x)
            T.copy(A[0:64], x)
            T.copy(B[0:64], x)
            T.copy(x, Y)

    kernel, b = al.compile(main, out_idx=2), counting((second,))
    if first > second:
        assert_undefined(lambda b: kernel(counting((first,)), b), b)
    else:
        np.testing.assert_array_equal(kernel(counting((first,)), b), padded(b, (0,), (64,), 7))
