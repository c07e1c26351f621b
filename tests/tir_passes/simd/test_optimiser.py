"""What the optimiser saves on plain loops, and that the values at the edges survive it."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from benchmarks import further_kernels, plain_kernels
from tests.kernels.cases import on_tiles, same
from tests.kernels.programs import Program, small


def counted(body, temporaries=None, **tiles):
    """The instructions of a region, which must agree with its plain meaning."""
    program = Program(body, tiles, temporaries=temporaries or {})
    program.check(optimise=[True])
    return program.instructions()


@pytest.mark.parametrize(
    "case", plain_kernels.CASES + further_kernels.CASES, ids=lambda case: case.name
)
def test_the_benchmarks_kernels_agree_with_numpy(case):
    assert plain_kernels.check(case, case.build(), case.inputs(case.small))


@pytest.mark.parametrize("cols", [1024, 1100])
def test_argmax_of_long_rows_leaves_the_rows_past_the_end_alone(cols, rng):
    x = rng.integers(0, 300, (7, cols)).astype("bfloat16")
    x[1, [700, 900]], x[2], x[3, -1] = np.nan, 0, 512
    assert plain_kernels.argmax(cols)(x).tolist() == x.astype("f4").argmax(1).tolist()


def test_cleared_totals_need_no_barrier():
    body = """
        T.fill(a, 0)
        T.fill(b, 0)
        for i, j in T.Parallel(2, 256):
            a[i] += x[i, j]
            b[i] += x[i, j] * x[i, j]
    """
    assert not counted(body, x=small((2, 256)), a=small(2), b=small(2))["LocalMemBar"]


@pytest.mark.parametrize("rows", [3, 12])
def test_weights_are_loaded_once(rows):
    body = f"for i, j in T.Parallel({rows}, 640):\n    x[i, j] = x[i, j] * w[j] - 1"
    found = counted(body, x=small((rows, 640)), w=small(640))
    assert found["LoadAlign"] == (rows + 1) * 10 and not found["Mul"]


def test_row_constants_leave_a_loop_over_columns():
    body = "for i, j in T.Parallel(3, 1024):\n    y[j] += x[i, j] - r[i] * 3"
    assert counted(body, x=small((3, 1024)), r=small(3), y=small(1024))["Muls"] == 3


def test_a_total_of_the_rows_results_crosses_lanes_once():
    body = "T.reduce(x, r, 'absmax', 1, True)\nT.reduce(r, y, 'max', 0, True)"
    found = counted(body, {"r": small(9)}, x=small((9, 128), "bfloat16"), y=small(1))
    assert found["Reduce"] == found["Cast"] == 1


def test_and_so_does_a_total_over_padded_rows():
    body = "for i, j in T.Parallel(9, 100):\n    y[0] += x[i, j] * w[j]"
    assert counted(body, x=small((9, 100)), w=small(100), y=small(1))["Reduce"] == 1


@pytest.mark.parametrize("cols", [96, 126, 97])
def test_a_ragged_row_of_halves_is_masked_only_as_it_crosses_lanes(cols):
    found = counted("T.reduce(x, r, 'sum', 1, True)", x=small((3, cols), "float16"), r=small(3))
    assert found["Select"] == 6 * (cols % 2)


def test_the_exponential_of_a_negation_is_one_instruction():
    x = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1.5, -80])
    kernel = on_tiles(x, "float32", f"for j in T.Parallel({len(x)}):\n    y[j] = T.exp(-x[j])")
    np.testing.assert_allclose(kernel(x), np.exp(-x), 1e-6)
    assert "ExpSub" in kernel.source and "Neg" not in kernel.source


@pytest.mark.parametrize(
    ("rows", "cols", "loads"), [(16, 640, 18 * 10), (11, 600, 13 * 10), (19, 70, 25 * 2)]
)
def test_a_window_down_the_rows_stays_in_registers(rows, cols, loads):
    x, window = small((rows + 2, cols)), "x[i, j] - x[i + 1, j] + x[i + 2, j]"
    body = f"for i, j in T.Parallel({rows}, {cols}):\n    y[i, j] = {window}"
    kernel = on_tiles(x, "float32", body, out_shape=(rows, cols))
    same(kernel(x), x[:-2] - x[1:-1] + x[2:])
    assert kernel.profile(x).instructions["LoadAlign"] == loads


@pytest.mark.parametrize(
    ("search", "barriers"),
    [
        ("for j in T.Parallel(1000):\n    r[0] += x[j]", 0),
        ("for j in T.Parallel(1000):\n    y[j] = x[j]", 1),
        ("for j in T.Parallel(1000):\n    r[0] += z[j]\n    y[j] = x[j]", 1),
    ],
)
def test_a_store_that_needs_a_total_of_the_loads_needs_no_barrier(search, barriers):
    body = f"{search}\nfor j in T.Parallel(999):\n    x[j + 1] = r[0]"
    found = counted(body, x=small(1000), y=small(1000), z=small(1000, seed=1), r=small(1))
    assert found["LocalMemBar"] == barriers


def test_short_columns_are_loaded_once():
    body = """
        T.reduce(x, r, 'max', 0, True)
        for i, j in T.Parallel(13, 200):
            x[i, j] -= r[j]
    """
    assert counted(body, {"r": small(200)}, x=small((13, 200)))["LoadAlign"] == 13 * 4


def test_rows_of_three_blocks_fill_their_registers():
    body = "T.reduce(x, r, 'max', 1, True)\nfor i, j in T.Parallel(16, 24):\n    x[i, j] -= r[i]"
    assert counted(body, {"r": small(16)}, x=small((16, 24)))["Sub"] == 16 * 24 // 64


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_a_magnitude_in_16_bits_keeps_nan_and_an_empty_row(dtype):
    x = np.ones((4, 256), dtype)
    x[0, 7], x[1, 200], x[2, 255] = -np.nan, -np.inf, -3
    body = """
        T.fill(y, -T.infinity("float32"))
        for i, j in T.Parallel(4, 256):
            if i < 3:
                y[i] = T.max(y[i], T.abs(T.float32(x[i, j])))
    """
    same(on_tiles(x, "float32", body, out_shape=(4,))(x), [np.nan, np.inf, 3, -np.inf])


@pytest.mark.parametrize("low", [-127, -127.5, -300])
@pytest.mark.parametrize("rounding", ["round", "floor", "ceil"])
def test_a_cast_does_the_rounding_before_it(rounding, low):
    x = np.float32([np.nan, np.inf, -np.inf, 0.5, 1.5, -2.5, 126.5, -127.25, -127.75, -200, 3e9])
    body = f"for j in T.Parallel({len(x)}):\n    y[j] = T.clamp(T.{rounding}(x[j]), {low}, 127)"
    kernel = on_tiles(x, "int8", body)
    clamped = np.clip(getattr(np, rounding)(x), max(low, -128), 127)
    same(kernel(x), np.trunc(np.nan_to_num(clamped)))
    assert ("Truncate" in kernel.source) == (low != int(low))


def test_a_transposed_tile_is_padded_off_the_banks():
    def cycles(width):
        x, body = small((64, width)), "for i, j in T.Parallel(64, 64):\n    y[i, j] = x[j, i]"
        kernel = on_tiles(x, "float32", body, out_shape=(64, 64))
        same(kernel(x), x.T[:64])
        return kernel.profile(x).vector_cycles

    assert cycles(64) == cycles(128) == cycles(72)


@pytest.mark.parametrize("length", [1024, 1700])
@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("argmax", bfloat16), ("argmin", np.float32), ("argmin", np.int16), ("argmax", np.uint32)],
)
def test_a_long_row_is_searched_in_one_pass(rng, kind, dtype, length):
    x = rng.integers(1, 50, (9, length)).astype(dtype)  # with many ties
    best = 99 if kind == "argmax" else 0
    x[1, -1], x[2, [length - 300, length - 3]], x[3, [130, 129, 700]], x[4] = best, best, best, 7
    if dtype in (bfloat16, np.float32):
        x[5, [5, 640, 900]], x[6] = (best, np.nan, np.nan), np.inf * (1 if best == 0 else -1)
        x[7] *= -1 if best else 1
        x[7, [3, 131, 259]] = -0.0, 0.0, -0.0
    kernel = on_tiles(x, "int32", f"T.reduce_{kind}(x, y, dim=1)", out_shape=(9,))
    same(kernel(x), getattr(np, kind)(x.astype("float64"), axis=1))
    assert kernel.profile(x).instructions["LoadAlign"] < 1.3 * x.nbytes / 256
    assert kernel.ub_bytes < x.nbytes + 512
