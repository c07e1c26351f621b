"""Row pitch, copies of buffers, and sharing of the UB."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from ascend_lang.tir_passes.memory.first_fit import LiveRange, bytes_used, first_fit, live_together
from tests.tir_passes.memory.test_copies import counting

KIB = 1024


@al.jit(out_idx=[1])
def doubled(shape, simt=False):
    @T.prim_func
    def main(X: T.Tensor(shape, "float32"), Y: T.Tensor(shape, "float32")):
        with T.Kernel(1):
            x = T.alloc_shared(shape, "float32")
            T.copy(X, x)
            with T.SimtVF(threads=128) if simt else T.SimdVF():
                for i, j in T.Parallel(*shape):
                    x[i, j] = x[i, j] * 2
            T.copy(x, Y)

    return main


@pytest.mark.parametrize(
    ("width", "pitch"), [(1, 1), (6, 6), (9, 16), (24, 24), (20, 24), (33, 40), (64, 64)]
)
def test_rows_are_padded_for_speed(width, pitch):
    kernel, x = doubled((16, width)), counting((16, width))
    np.testing.assert_array_equal(kernel(x), x * 2)
    assert kernel.ub_bytes == 16 * pitch * 4


def test_rows_are_packed_when_padding_would_overflow():
    kernel, x = doubled((4000, 9)), counting((4000, 9))
    np.testing.assert_array_equal(kernel(x), x * 2)
    assert kernel.ub_bytes == 4000 * 9 * 4


@pytest.mark.parametrize(("simt", "limit"), [(False, 248), (True, 216)])
def test_the_ub_can_be_filled_but_not_by_one_row_more(simt, limit):
    assert doubled((limit, 256), simt).ub_bytes == limit * KIB
    with pytest.raises(al.KernelError, match=f"{limit + 1} KiB.*{limit} KiB") as caught:
        doubled((limit + 1, 256), simt)
    assert caught.value.code == "ub-overflow"


@al.jit(out_idx=[2])
def scaled(width, stages, versions=()):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, width)), W: T.Tensor((width,)), Y: T.Tensor((rows, width))):
        with T.Kernel(1):
            w = T.alloc_shared((width,), "float32")
            x = T.alloc_shared((width,), "float32")
            y = T.alloc_shared((width,), "float32")
            T.annotate_buffer_versions(dict(zip((x, y), versions, strict=False)))
            T.copy(W, w)
            for t in T.Pipelined(rows, num_stages=stages):
                T.copy(X[t, 0], x)
                for j in T.Parallel(width):
                    y[j] = x[j] * w[j]
                T.copy(y, Y[t, 0])

    return main


@pytest.mark.parametrize(
    ("stages", "versions", "copies"),
    [(1, (), 3), (2, (), 5), (4, (), 9), (2, (3, 1), 5), (3, (1,), 5), (1, (2, (3, "auto")), 6)],
)
def test_only_buffers_that_the_loop_copies_get_versions(stages, versions, copies):
    kernel = scaled(64, stages, versions)
    assert kernel.ub_bytes == copies * 256
    for rows in (1, 2, 9):
        x, w = counting((rows, 64)), counting((64,))
        np.testing.assert_array_equal(kernel(x, w), x * w)


def test_stages_overlap_in_time():
    x, w = counting((32, 4096)), counting((4096,))
    serial, overlapped = (scaled(4096, stages).profile(x, w).time_us for stages in (1, 2))
    assert overlapped < 0.8 * serial


def test_more_stages_than_flag_ids_is_not_lowered_silently():
    with pytest.warns(UserWarning, match="at most 6 iterations ahead"):
        kernel = scaled(64, 8)
    x, w = counting((19, 64)), counting((64,))
    np.testing.assert_array_equal(kernel(x, w), x * w)


def test_an_overflow_lists_each_buffer_its_copies_and_its_line():
    with pytest.raises(al.KernelError) as caught:
        scaled(16 * KIB, 2)
    error = caught.value
    assert (error.code, error.text) == ("ub-overflow", 'x = T.alloc_shared((width,), "float32")')
    assert "needs 320 KiB" in error.message
    sizes = [detail.partition(", at test_ub.py:")[0] for detail in error.details]
    assert sizes == [
        "`x`: 128 KiB (2 copies of 64 KiB)",
        "`y`: 128 KiB (2 copies of 64 KiB)",
        "`w`: 64 KiB (1 copy of 64 KiB)",
    ]
    assert all("T.alloc_shared" in detail for detail in error.details)


@al.jit(out_idx=[1])
def two_phases(size, stages, second_length):
    @T.prim_func
    def main(X: T.Tensor((4, size)), Y: T.Tensor((4, size))):
        with T.Kernel(1):
            first = T.alloc_shared((size,), "float32")
            second = T.alloc_shared((size,), "float32")
            for t in T.Pipelined(2, num_stages=stages):
                T.copy(X[t, 0], first)
                T.copy(first, Y[t, 0])
            for t in T.Pipelined(2, num_stages=stages):
                T.copy(X[t + 2, :second_length], second[:second_length])
                T.copy(second, Y[t + 2, 0])

    return main


@pytest.mark.parametrize("stages", [1, 2])
def test_buffers_that_are_never_live_together_share_memory(stages):
    size = 50 * KIB // stages
    kernel, x = two_phases(size, stages, size), counting((4, size))
    np.testing.assert_array_equal(kernel(x), x)
    assert kernel.ub_bytes == 200 * KIB


def test_what_an_earlier_buffer_left_in_shared_memory_is_undefined():
    with pytest.raises(emulator.Fault) as caught:
        two_phases(64, 1, 32)(counting((4, 64)))
    assert caught.value.code == "uninitialized"


def test_a_buffer_with_two_lives_makes_room_between_them():
    size = 40 * KIB

    @T.prim_func
    def main(X: T.Tensor((3, size)), Y: T.Tensor((3, size))):
        with T.Kernel(1):
            a = T.alloc_shared((size,), "float32")
            b = T.alloc_shared((size,), "float32")
            for row, tile in enumerate([a, b, a]):
                T.copy(X[row, 0], tile)
                T.copy(tile, Y[row, 0])

    x = counting((3, size))
    np.testing.assert_array_equal(al.compile(main, out_idx=1)(x), x)


@al.jit(out_idx=[1])
def running_sum(versions):
    @T.prim_func
    def main(X: T.Tensor((7, 64)), Y: T.Tensor((7, 64))):
        with T.Kernel(1):
            x = T.alloc_shared((64,), "float32")
            total = T.alloc_shared((64,), "float32")
            T.annotate_buffer_versions({total: versions} if versions else {})
            for t in T.Pipelined(7, num_stages=2):
                T.copy(X[t, 0], x)
                if t == 0:
                    T.clear(total)
                for j in T.Parallel(64):
                    total[j] = total[j] + x[j]
                T.copy(total, Y[t, 0])

    return main


def test_a_buffer_that_carries_values_keeps_one_copy_even_when_asked_for_more():
    x = counting((7, 64))
    np.testing.assert_array_equal(running_sum(None)(x), x.cumsum(axis=0))
    with pytest.warns(UserWarning, match="`total` keeps values across iterations"):
        kernel = running_sum(2)
    np.testing.assert_array_equal(kernel(x), x.cumsum(axis=0))
    assert kernel.ub_bytes == 3 * 256


def test_a_tile_that_is_written_in_pieces_rotates_unless_a_piece_is_kept():
    def kernel(keeps_odd):
        @T.prim_func
        def main(X: T.Tensor((5, 64)), Y: T.Tensor((5, 128))):
            with T.Kernel(1):
                x = T.alloc_shared((64,), "float32")
                y = T.alloc_shared((128,), "float32")
                T.fill(y, 9)
                for t in T.Pipelined(5, num_stages=2):
                    T.copy(X[t, 0], x)
                    for j in T.Parallel(64):
                        y[2 * j] = x[j]
                        if not keeps_odd:
                            y[2 * j + 1] = 9
                    T.copy(y, Y[t, 0])

        return al.compile(main, out_idx=1)

    x = counting((5, 64))
    expected = np.stack([x, np.full_like(x, 9)], axis=2).reshape(5, 128)
    for keeps_odd, copies in ((False, 2), (True, 1)):
        np.testing.assert_array_equal(kernel(keeps_odd)(x), expected)
        assert kernel(keeps_odd).ub_bytes == 2 * 256 + copies * 512


@pytest.mark.parametrize("same_place", [True, False])
def test_a_tile_that_intrinsics_fill_rotates_if_they_always_write_the_same_place(same_place):
    @T.prim_func
    def main(X: T.Tensor((6, 64)), Y: T.Tensor((6, 128))):
        with T.Kernel(1):
            x = T.alloc_shared((64,), "float32")
            y = T.alloc_shared((2, 64), "float32")
            for t in T.Pipelined(6, num_stages=2):
                T.copy(X[t, 0], x)
                with T.SimdVF():
                    for i in range(2 if same_place else 1):
                        T.simd.vsts(y[i if same_place else t % 2, 0], T.simd.vld(x[0]))
                if t > 0:
                    T.copy(y[0, :], Y[t, :64])
                    T.copy(y[1, :], Y[t, 64:])

    kernel, x, y = al.compile(main), counting((6, 64)), np.zeros((6, 128), "float32")
    kernel(x, y)
    rows = [[t, t] if same_place else [t - t % 2, t - 1 + t % 2] for t in range(1, 6)]
    np.testing.assert_array_equal(y[1:], x[rows].reshape(5, 128))
    assert kernel.ub_bytes == 2 * 256 + (2 if same_place else 1) * 512


def test_a_view_follows_its_buffer_through_the_copies():
    @T.prim_func
    def main(X: T.Tensor((5, 30)), Y: T.Tensor((5, 3, 10), "int32")):
        with T.Kernel(1):
            x = T.alloc_shared((30,), "float32")
            bits = T.view(x, (3, 10), "int32")
            for t in T.Pipelined(5, num_stages=3):
                T.copy(X[t, 0], x)
                T.copy(bits, Y[t, 0, 0])

    kernel, x = al.compile(main, out_idx=1), counting((5, 30))
    np.testing.assert_array_equal(kernel(x), x.view("int32").reshape(5, 3, 10))
    assert kernel.ub_bytes == 3 * 128


def test_first_fit_never_overlaps_lives_that_meet():
    rng = np.random.default_rng(0)
    for _ in range(100):
        lives = [
            LiveRange(int(rng.integers(1, 9)), *sorted(rng.integers(0, 12, 2))) for _ in range(8)
        ]
        addresses = first_fit(lives, live_together(lives))
        owners = np.zeros((12, bytes_used(lives, addresses)), int)
        for life, address in zip(lives, addresses, strict=True):
            owners[life.first : life.last + 1, address : address + life.size] += 1
        assert owners.max() == 1
