"""Kinds of fault that other kernel compilers have had. Each runs on both paths."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.kernels.programs import SIMD, THREADS, Program, assert_same, on_both_paths, small

pytestmark = on_both_paths
NAN = np.nan


def reduced(region, x, kind, dim=-1, out=None, window=":", annotations=None):
    shape = np.delete(eval(f"x[{window}]").shape, dim).tolist() or [1]
    body = f"T.reduce(x[{window}], y, '{kind}', {dim}, True, annotations={annotations})"
    tiles = {"x": x, "y": np.full(shape, 77, out or x.dtype)}
    return Program(body, tiles).emulated(region)["y"].astype("float64")


def floats(values):
    return np.array(values, "float32")


@pytest.mark.parametrize(("width", "total"), [(48, 1176), (100, 5050)])
def test_a_width_that_is_no_power_of_two_keeps_its_last_lanes(region, width, total):
    x = np.stack([np.arange(1, width + 1, dtype="float32"), small(width)])
    assert reduced(region, x[:1], "sum") == [total]
    assert reduced(region, x, "sum").tolist() == [total, x[1].sum()]


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32"])
def test_unsigned_values_are_their_own_absolute_value(region, dtype):
    x = np.array([1, 2, 3, 4], dtype)
    assert reduced(region, x, "absmax") == [4]
    assert reduced(region, x, "abssum") == [10]
    assert reduced(region, ~x, "absmax") == [np.iinfo(dtype).max - 1]


@pytest.mark.parametrize(("window", "total"), [("0:64", 2016), ("64:128", 6112), ("3:10", 42)])
def test_a_slice_can_be_reduced(region, window, total):
    assert reduced(region, np.arange(128, dtype="float32"), "sum", window=window) == [total]


def test_float16_sums_accumulate_in_float32(region):
    x = np.zeros((1, 2176), "float16")
    x[0, ::128], x[0, 0] = 1, 2048
    assert reduced(region, x, "sum") == [2064]
    assert reduced(region, x.reshape(17, 128), "sum", dim=0)[0] == 2064


@pytest.mark.parametrize("columns", [2, 4])
def test_very_short_rows_count_every_lane(region, columns):
    body = """
        T.reduce_sum(x, rows, dim=1)
        T.reduce_sum(x, columns, dim=0)
        T.reduce_sum(rows, total, dim=0)
    """
    for x in (np.ones((512, columns), "int32"), small((512, columns), "int32")):
        outs = {"rows": 512, "columns": columns, "total": 1}
        tiles = {"x": x} | {name: small(size, "int32") for name, size in outs.items()}
        result = Program(body, tiles).emulated(region)
        assert result["rows"].tolist() == x.sum(1).tolist()
        assert result["columns"].tolist() == x.sum(0).tolist()
        assert result["total"] == [x.sum()]


@pytest.mark.parametrize("kind", ["max", "min", "absmax"])
def test_nan_is_kept_wherever_it_sits(region, kind):
    x = np.ones((5, 130), "float32")
    x[range(4), [0, 63, 64, 129]] = NAN
    np.testing.assert_array_equal(reduced(region, x, kind), [NAN, NAN, NAN, NAN, 1])


def test_bfloat16_is_added_as_floats(region):
    x = np.array([range(1, 9), [NAN, *range(2, 9)]], ml_dtypes.bfloat16)
    np.testing.assert_array_equal(reduced(region, x, "sum"), [36, NAN])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_nan_is_skipped_only_on_request(region, dtype):
    x, skip = np.array([[NAN, 6, 8], [NAN] * 3], dtype), {"nan_propagate": False}
    np.testing.assert_array_equal(reduced(region, x, "max"), [NAN, NAN])
    np.testing.assert_array_equal(reduced(region, x, "max", annotations=skip), [8, NAN])
    np.testing.assert_array_equal(reduced(region, x, "min", annotations=skip), [6, NAN])


def test_a_scan_along_dim_0_uses_the_row_count(region):
    for x in (np.ones((32, 64), "float32"), small((32, 64))):
        result = Program("T.cumsum(x, y, dim=0)", {"x": x, "y": -x}).emulated(region)
        assert_same(result["y"], x.cumsum(0))


def test_a_scan_runs_along_the_given_axis(region):
    result = Program("T.cumsum(x, dim=1)", {"x": floats([[1, 2, 3], [4, 5, 6]])}).emulated(region)
    assert result["x"].tolist() == [[1, 3, 6], [4, 9, 15]]


def test_broadcast_then_scan_then_reversal(region):
    body = """
        for j in T.Parallel(32):
            spread[j] = T.cast(x[0], "float32")
        T.cumsum(spread)
        for j in T.Parallel(32):
            y[j] = spread[31 - j]
    """
    tiles = {"x": np.array([0.5], "float16"), "y": small(32)}
    result = Program(body, tiles, temporaries={"spread": small(32)}).emulated(region)
    assert result["y"].tolist() == np.arange(16, 0, -0.5).tolist()


@pytest.mark.parametrize("stored_between", [False, True])
def test_rows_under_32_bytes_are_loaded_in_place(region, stored_between):
    @T.prim_func
    def main(X: T.Tensor((4, 1)), Copy: T.Tensor((4, 1)), Y: T.Tensor((4, 64))):
        with T.Kernel(1):
            x = T.alloc_shared((4, 1), "float32")
            y = T.alloc_shared((4, 64), "float32")
            T.copy(X, x)
            if stored_between:
                T.copy(x, Copy)
            with T.SimdVF() if region == SIMD else T.SimtVF(THREADS[region]):
                for i, j in T.Parallel(4, 64):
                    y[i, j] = x[i, 0]
            T.copy(y, Y)

    x, copy = floats([[1], [2], [3], [4]]), np.zeros((4, 1), "float32")
    assert_same(al.compile(main, out_idx=2)(x, copy), np.tile(x, 64))
    assert_same(copy, x * stored_between)


@pytest.mark.parametrize(("kind", "answer"), [("min", -9), ("absmax", 9), ("abssum", 18)])
def test_each_kind_is_its_own_operation(region, kind, answer):
    assert reduced(region, floats([3, -9, 5, 1]), kind) == [answer]


@pytest.mark.parametrize("width", [1, 5, 100, 1000])
def test_max_and_min_start_from_infinity(region, width):
    assert reduced(region, np.full(width, -np.inf, "float32"), "max") == [-np.inf]
    assert reduced(region, np.full(width, np.inf, "float16"), "min") == [np.inf]


def test_a_column_reduction_keeps_its_extents_apart(region):
    x = np.add(*np.indices((64, 128))).astype("float32")
    np.testing.assert_array_equal(reduced(region, x, "sum", dim=0), 2016 + 64 * np.arange(128))


def test_the_type_of_out_is_used(region):
    assert reduced(region, np.full((1, 128), 1024, "float16"), "sum", out="float32") == [131072]
    assert reduced(region, np.full((1, 128), 100, "int8"), "sum", out="int32") == [12800]


@pytest.mark.parametrize(
    ("index", "count"), [("j ^ 1", 128), ("127 - j", 128), ("j // 2", 128), ("2 * j", 64)]
)
def test_an_index_that_is_not_contiguous_is_not_loaded_as_if_it_were(region, index, count):
    tiles = {"a": np.arange(128, dtype="float32"), "y": small(count)}
    result = Program(f"for j in T.Parallel({count}): y[j] = a[{index}]", tiles).emulated(region)
    assert_same(result["y"], tiles["a"][eval(index, {"j": np.arange(count)})])


def test_a_transpose(region):
    tiles = {"a": np.arange(128, dtype="float32").reshape(8, 16), "y": small((16, 8))}
    result = Program("for i, j in T.Parallel(16, 8): y[i, j] = a[j, i]", tiles).emulated(region)
    assert_same(result["y"], tiles["a"].T)


def test_tiles_that_exceed_the_ub_are_refused(region):
    tiles = {name: np.zeros((16, 4096), "float32") for name in ("first", "second")}
    program = Program("for i, j in T.Parallel(16, 4096): second[i, j] += first[i, j]", tiles)
    with pytest.raises(al.KernelError, match=r"(?s)first.*second|second.*first") as caught:
        program.compile(region)
    assert caught.value.code == "ub-overflow"
