"""What makes threads faster: layouts by cost, scans in segments, and argmax by keys."""

import numpy as np
import pytest

from tests.kernels.programs import Program, small
from tests.tir_passes.simt.regions import barriers, simt, zeros


def causes(program, threads):
    arrays = [array.copy() for array in program.tiles.values()]
    (function,) = program.compile(simt(threads)).profile(*arrays).to_dict()["thread_functions"]
    return function["causes"]


@pytest.mark.parametrize(
    ("rows", "cols", "shuffles", "waits"), [(128, 24, 3, 0), (125, 23, 3, 0), (2, 4000, 9, 1)]
)
def test_rows_take_threads_before_a_reduction_does(rows, cols, shuffles, waits):
    x = small((rows, cols))
    program = Program("T.reduce_max(x, y)", {"x": x, "y": zeros(rows)})
    program.check(simt(1024), [True], {"x": x, "y": x.max(1)})
    assert program.compile(simt(1024)).source.count("asc_shfl_xor") == shuffles
    assert barriers(program, 1024) == waits


def test_a_reduction_down_columns_gives_a_warp_neighbouring_ones():
    x = small((600, 32))
    program = Program("T.reduce_sum(x, y, dim=0)", {"x": x, "y": zeros(32)})
    program.check(simt(128), [True], {"x": x, "y": x.sum(0)})
    assert "UB accesses" not in causes(program, 128)  # arithmetic takes longer


@pytest.mark.parametrize("loops", ["i, j", "j, i"])
def test_a_transposition_avoids_the_worst_bank_conflicts(loops):
    x = small((64, 64))
    body = f"for {loops} in T.Parallel(64, 64):\n    y[i, j] = x[j, i]"
    program = Program(body, {"x": x, "y": zeros((64, 64))})
    program.check(simt(1024), [True], {"x": x, "y": x.T})
    assert causes(program, 1024)["UB accesses"] < 1500  # with a warp down a column, 8,000


@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "threads"),
    [
        ((2, 1000), 1, "float32", 1024),
        ((1, 129), 1, "int32", 100),
        ((3, 700), 1, "int16", 512),
        ((515, 2), 0, "float32", 256),
        ((2, 2, 260), 2, "float16", 2048),
    ],
)
@pytest.mark.parametrize(
    ("name", "ufunc", "reverse", "target"),
    [
        ("cumsum", np.add, False, "y"),
        ("cumsum", np.add, True, "x"),
        ("cummax", np.maximum, True, "y"),
    ],
)
def test_warps_share_a_long_scan(shape, dim, dtype, threads, name, ufunc, reverse, target):
    tiles = {"x": small(shape, dtype), "y": zeros(shape, dtype)}
    program = Program(f"T.{name}(x, {target}, dim={dim}, reverse={reverse})", tiles)
    flip = [dim] * reverse
    result = np.flip(ufunc.accumulate(np.flip(tiles["x"], flip), dim, dtype), flip)
    program.check(simt(threads), [True], tiles | {target: result})
    assert "x_segments" in program.compile(simt(threads)).source


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", ["argmax", "argmin"])
@pytest.mark.parametrize(("cols", "threads"), [(7, 32), (1001, 1024)])
def test_argmax_by_keys_keeps_ties_zeros_and_nan(kind, dtype, cols, threads):
    x = small((8, cols), dtype)
    x[0], x[1], x[2], x[3] = -0.0, 0.0, -np.inf, np.inf
    x[0, 3], x[1, 3], x[4, [1, 2, 5]] = 0.0, -0.0, [np.inf, -np.nan, np.nan]
    x[5, -2:] = -np.inf, np.inf
    program = Program(f"T.reduce_{kind}(x, y)", {"x": x, "y": zeros(8, "int32")})
    expected = getattr(x.astype("float32"), kind)(1).astype("int32")
    program.check(simt(threads), expected={"x": x, "y": expected})
    assert barriers(program, threads) <= 1
