"""Copies between GM and the UB move exactly the elements that they name."""

import re

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator


def counting(shape, dtype="float32"):
    """Distinct values, as far as the type has room."""
    return (np.arange(np.prod(shape)) % 2039 + 1).reshape(shape).astype(dtype)


def dma_calls(kernel):
    return kernel.source.count("DataCopyPad(") + kernel.source.count("DataCopyPad<")


def padded(x, corner, shape, value):
    """The tile of `x` at `corner`, with `value` wherever it lies outside."""
    tile = np.full(shape, value, x.dtype)
    for index in np.ndindex(shape):
        at = tuple(np.add(index, corner))
        if all(0 <= i < n for i, n in zip(at, x.shape, strict=True)):
            tile[index] = x[at]
    return tile


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
@pytest.mark.parametrize("shape", [(1,), (37,), (4, 1), (9, 3), (5, 25), (3, 4, 5), (2, 3, 2, 33)])
def test_a_whole_tile_of_any_shape_takes_one_instruction_each_way(shape, dtype):
    @T.prim_func
    def main(X: T.Tensor(shape, dtype), Y: T.Tensor(shape, dtype)):
        with T.Kernel(1):
            x = T.alloc_shared(shape, dtype)
            T.copy(X, x)
            T.copy(x, Y)

    kernel, x = al.compile(main, out_idx=1), counting(shape, dtype)
    np.testing.assert_array_equal(kernel(x), x)
    assert dma_calls(kernel) == 2
    assert "asc_vf_call" not in kernel.source


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("tile", [(4, 3), (1, 40), (3, 100)])
def test_pad_value_fills_whatever_overhangs_on_any_side(tile, dtype):
    rows, cols = T.dynamic("rows"), T.dynamic("cols")

    @T.prim_func
    def main(X: T.Tensor((rows, cols), dtype), Y: T.Tensor(tile, dtype), i: T.int32, j: T.int32):
        with T.Kernel(1):
            x = T.alloc_shared(tile, dtype)
            T.copy(X[i, j], x, pad_value=7)
            T.copy(x, Y)

    kernel, x = al.compile(main, out_idx=1), counting((6, 110), dtype)
    for corner in [(0, 0), (4, 108), (-1, -2), (2, -37), (5, 60), (6, 0), (0, 110), (-9, -500)]:
        np.testing.assert_array_equal(kernel(x, *corner), padded(x, corner, tile, 7))


@pytest.mark.parametrize("tile", [(4, 3), (1, 40), (3, 100)])
def test_a_store_is_clipped_on_every_side(tile):
    @T.prim_func
    def main(X: T.Tensor(tile, "int16"), Y: T.Tensor((6, 110), "int16"), i: T.int32, j: T.int32):
        with T.Kernel(1):
            x = T.alloc_shared(tile, "int16")
            T.copy(X, x)
            T.copy(x, Y[i, j])

    kernel, x = al.compile(main), counting(tile, "int16")
    for i, j in [(0, 0), (4, 108), (-1, -2), (2, -16), (2, -37), (6, 0), (0, 110), (-9, -500)]:
        y = np.zeros((6, 110), "int16")
        kernel(x, y, i, j)
        np.testing.assert_array_equal(y, padded(x, (-i, -j), y.shape, 0))


def test_tiles_that_are_provably_inside_are_not_clipped():
    @T.prim_func
    def main(X: T.Tensor((200, 64), "float32"), Y: T.Tensor((200, 64), "float32")):
        with T.Kernel(8) as core:
            x = T.alloc_shared((2, 64), "float32")
            for t in T.Persistent([100], 8, core):
                T.copy(X[t * 2, 0], x)
                T.copy(x, Y[t * 2, 0])

    kernel, x = al.compile(main, out_idx=1), counting((200, 64))
    np.testing.assert_array_equal(kernel(x), x)
    entry = kernel.source.partition("__global__")[2]
    assert not re.search(r"Min|\bif\b|UNDEFINED", entry)


@pytest.mark.parametrize(
    ("shape", "part"),
    [
        ((300,), np.s_[0:5]),
        ((300,), np.s_[3:10]),
        ((300,), np.s_[3:290]),
        ((4, 100), np.s_[1:3, 8:99]),
        ((4, 100), np.s_[0:4, 5:6]),
        ((16, 3), np.s_[3:9, 0:3]),
        ((16, 3), np.s_[0:16, 1:3]),
        ((3, 4, 5), np.s_[1:3, 1:3, 1:4]),
    ],
)
def test_a_slice_of_the_ub_is_loaded_and_stored_without_touching_its_neighbours(shape, part):
    expected = -counting(shape)
    inner = expected[part].shape

    @T.prim_func
    def main(
        Old: T.Tensor(shape, "float32"),
        X: T.Tensor(inner, "float32"),
        All: T.Tensor(shape, "float32"),
        Part: T.Tensor(inner, "float32"),
    ):
        with T.Kernel(1):
            x = T.alloc_shared(shape, "float32")
            T.copy(Old, x)
            T.copy(X, x[part])
            T.copy(x, All)
            T.copy(x[part], Part)

    everything, again = al.compile(main, out_idx=[2, 3])(expected, counting(inner))
    expected[part] = counting(inner)
    np.testing.assert_array_equal(everything, expected)
    np.testing.assert_array_equal(again, counting(inner))


def test_a_slice_known_only_at_run_time_keeps_what_lies_around_it():
    @T.prim_func
    def main(
        X: T.Tensor((200,), "float16"), Y: T.Tensor((200,), "float16"), a: T.int32, n: T.int32
    ):
        with T.Kernel(1):
            x = T.alloc_shared((200,), "float16")
            T.fill(x, -1)
            T.copy(X[0:n], x[a : a + n])
            T.copy(x, Y)

    kernel, x = al.compile(main, out_idx=1), counting((200,), "float16")
    for start, count in [(0, 0), (0, 200), (0, 17), (3, 2), (15, 2), (16, 32), (7, 190), (9, -4)]:
        expected = np.full(200, -1, "float16")
        expected[start : start + max(count, 0)] = x[: max(count, 0)]
        np.testing.assert_array_equal(kernel(x, start, count), expected)


def test_a_tile_clipped_by_hand_needs_no_scratch_and_still_rotates():
    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((64,), "float32")
            for t in T.Pipelined(T.ceildiv(n, 64), num_stages=2):
                valid = T.min(64, n - t * 64)
                T.copy(X[t * 64 : t * 64 + valid], x[:valid])
                for j in T.Parallel(64):
                    x[j] = x[j] * 2
                T.copy(x[:valid], Y[t * 64])

    kernel, x = al.compile(main, out_idx=1), counting((203,))
    np.testing.assert_array_equal(kernel(x), x * 2)
    assert kernel.ub_bytes == 2 * 256


@pytest.mark.parametrize("rows", [5, 4096, 9000])
def test_a_column_of_any_height(rows):
    @T.prim_func
    def main(X: T.Tensor((rows, 3), "float16"), Y: T.Tensor((rows, 2), "float16")):
        with T.Kernel(1):
            x = T.alloc_shared((rows,), "float16")
            T.copy(X[:, 2], x)
            T.copy(x, Y[:, 1])

    x, y = counting((rows, 3), "float16"), np.zeros((rows, 2), "float16")
    al.compile(main)(x, y)
    np.testing.assert_array_equal(y, x[:, 1:] * [0, 1])


def test_more_than_4095_padded_rows():
    @T.prim_func
    def main(X: T.Tensor((5000, 12), "int32"), Y: T.Tensor((5000, 8), "int32")):
        with T.Kernel(1):
            x = T.alloc_shared((5000, 8), "int32")
            T.copy(X[0, 2], x)
            T.copy(x, Y)

    x = counting((5000, 12), "int32")
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(x), x[:, 2:10])


def test_tensors_with_run_time_strides_on_both_axes():
    across, down = T.dynamic("across"), T.dynamic("down")

    @T.prim_func
    def main(X: T.StridedTensor((5, 3), (down, across), "float32"), Y: T.Tensor((5, 3), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((5, 3), "float32")
            T.copy(X, x)
            T.copy(x, Y)

    kernel = al.compile(main, out_idx=1)
    for x in (counting((3, 5)).T, counting((10, 9))[::2, ::3]):
        np.testing.assert_array_equal(kernel(x), x)


@pytest.mark.parametrize(
    ("outer", "tile"), [((60,), (4, 15)), ((6, 10), (60,)), ((6, 10), (5, 12))]
)
def test_a_copy_may_change_the_shape(outer, tile):
    @T.prim_func
    def main(X: T.Tensor(outer, "int32"), Y: T.Tensor(tile, "int32"), Z: T.Tensor(outer, "int32")):
        with T.Kernel(1):
            x = T.alloc_shared(tile, "int32")
            T.copy(X, x)
            for row in range(tile[0]):
                T.copy(x[row], Y[row])
            T.copy(x, Z)

    x = counting(outer, "int32")
    y, z = al.compile(main, out_idx=[1, 2])(x)
    np.testing.assert_array_equal(y, x.reshape(tile))
    np.testing.assert_array_equal(z, x)


def test_a_copy_may_change_the_type_of_a_clipped_tile():
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 20), "float16"), Y: T.Tensor((rows, 20), "int32")):
        with T.Kernel(1):
            x = T.alloc_shared((4, 20), "float32")
            for t in T.Pipelined(T.ceildiv(rows, 4), num_stages=2):
                T.copy(X[t * 4, 0], x)
                T.copy(x, Y[t * 4, 0])

    x = counting((10, 20), "float16") / 4
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(x), x.astype("int32"))


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (70, 100), (2, 9000)])
def test_a_copy_from_gm_to_gm_of_any_size(shape):
    rows, cols = shape if shape[0] % 2 else (T.dynamic("rows"), T.dynamic("cols"))

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(1):
            T.copy(X, Y)

    x = counting(shape)
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(x), x)


def test_a_copy_within_one_tensor_reads_before_it_writes():
    def shift(size):
        @T.prim_func
        def main(X: T.Tensor((size + 1,), "int32")):
            with T.Kernel(1):
                T.copy(X[0:size], X[1 : size + 1])

        return al.compile(main)

    x = np.arange(9001, dtype="int32")
    shift(9000)(x)
    np.testing.assert_array_equal(x, [0, *range(9000)])
    with pytest.raises(al.KernelError, match="may overlap its source"):
        shift(90000)


def test_rows_picked_by_an_index_in_gm_are_reported_and_on_a_device_skipped_when_out_of_range():
    @T.prim_func
    def main(X: T.Tensor((9, 10), "float32"), At: T.Tensor((4,), "int32"), Y: T.Tensor((4, 10))):
        with T.Kernel(1):
            x = T.alloc_shared((4, 10), "float32")
            for i in range(4):
                T.copy(X[At[i], :], x[i, :], pad_value=0)
            T.copy(x, Y)

    x, at = counting((9, 10)), np.array([8, -1, 2, 9], "int32")
    expected = [x[8], np.zeros(10), x[2], np.zeros(10)]
    kernel = al.compile(main, out_idx=2)
    with pytest.raises(emulator.Fault, match="index -1 is outside axis 0 of `X`"):
        kernel(x, at)
    on_device = kernel.with_source("#undef ASCEND_LANG_CHECK_RANGE\n" + kernel.source)
    np.testing.assert_array_equal(on_device(x, at), expected)


def test_offsets_past_two_to_the_31_are_computed_in_64_bits():
    rows, cols = 2**16 + 1, 2**15

    @T.prim_func
    def main(X: T.Tensor((rows, cols), "uint8"), Y: T.Tensor((32,), "uint8"), row: T.int32):
        with T.Kernel(1):
            x = T.alloc_shared((32,), "uint8")
            T.copy(X[row, 0], x)
            T.copy(x, Y)

    # The tensor that is passed is tiny, so the report gives away the offset that was computed.
    kernel = al.compile(main)
    with pytest.raises(emulator.Fault, match=str(2**31)) as caught:
        emulator.load(kernel.source).launch(
            kernel.name, np.zeros(64, "uint8"), np.zeros(32, "uint8"), 2**16
        )
    assert caught.value.code == "out-of-bounds"


@al.jit(out_idx=[1])
def column_sum(stages, pad_value):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 40), "float32"), Y: T.Tensor((40,), "float32")):
        with T.Kernel(1):
            x = T.alloc_shared((4, 40), "float32")
            total = T.alloc_shared((40,), "float32")
            T.clear(total)
            for t in T.Pipelined(T.ceildiv(rows, 4), num_stages=stages):
                T.copy(X[t * 4, 0], x, pad_value=pad_value)
                with T.SimdVF():
                    T.reduce_sum(x, total, dim=0, clear=False)
            T.copy(total, Y)

    return main


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("rows", [3, 13])
def test_a_column_sum_over_a_clipped_tile_needs_a_pad_value(rows, stages):
    x = counting((rows, 40))
    np.testing.assert_array_equal(column_sum(stages, 0)(x), x.sum(axis=0))
    with pytest.raises(emulator.Fault) as caught:
        column_sum(stages, None)(x)
    assert caught.value.code == "uninitialized"
    np.testing.assert_array_equal(
        column_sum(stages, None)(counting((8, 40))), counting((8, 40)).sum(0)
    )


def test_a_load_keeps_what_was_stored_beside_it_after_a_branch():
    @T.prim_func
    def main(X: T.Tensor((2,), "int32"), Y: T.Tensor((3,), "int32"), p: T.int32):
        with T.Kernel(1):
            x = T.alloc_shared((16,), "int32")
            Y[0] = 0
            if p >= 4:
                Y[0] = 1
            x[p] = 7
            T.copy(X, x[8:10])
            Y[1] = x[p]
            Y[2] = x[9]

    assert al.compile(main, out_idx=1)(np.int32([4, 5]), 12).tolist() == [1, 7, 5]
