"""Loops that end early, that never run, or whose bounds come from the UB."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.kernels.cases import on_tiles, same
from tests.kernels.programs import SIMD, Program, on_both_paths, small


def check(body, region):
    lengths = np.int32([3, 0, 12, 7, 1, 16, 5, 2])
    tiles = {"x": small((8, 16), "int32"), "y": small((8, 16), "int32", 1), "n": lengths}
    Program(body, tiles | {"h": small(200, "float16")}, {"p": 3}).check(region, [True])


@on_both_paths
@pytest.mark.parametrize(
    "body",
    [
        "for i, j in T.Parallel(8, T.min(n[0], 12)):\n    y[i, j] = y[i, j] + 1",
        "for i in range(8):\n    for j in T.Parallel(n[i]):\n        y[i, j] = y[i, j] + x[i, j]",
        "for i in T.Parallel(8):\n    for j in T.Parallel(n[i]):\n        y[i, j] = y[i, j] * 2",
        "n[1] = 5\nfor i, j in T.Parallel(n[1], n[3]):\n    y[i, j] = y[i, j] + 1\nn[1] = 0",
        "for i in range(n[3]):\n    T.cumsum(y[i, 0:5], dim=-1)\n    T.fill(x[i, n[4] : n[0]], 1)",
        "for i in range(8):\n    for k in range(n[i]):\n        y[i, 0] = y[i, 0] * 3 + k",
        "if n[0] > 2:\n    for i in range(8):\n        T.copy(y[i, 0:3], y[i, 8:11])",
        "y[0, 0] = 0\nT.fill(y[y[0, 0] : y[0, 0] + 8, :], 4)",
    ],
)
def test_scalars_from_the_ub(body, region):
    check(body, region)


def test_a_missing_barrier_is_still_seen_behind_a_scalar_load():
    x = np.full((2, 16), 3, "int32")
    body = (
        "for i in range(2):\n    for j in T.Parallel(x[0, 0]):\n        y[i, j] = y[1 - i, j] + 1"
    )
    kernel = on_tiles(x, "int32", body)
    same(kernel(x)[:, 0], [1, 2])
    with pytest.raises(emulator.Fault, match="missing-barrier"):
        kernel.with_source(kernel.source.replace("Reg::LocalMemBar", "// "))(x)


@on_both_paths
@pytest.mark.parametrize(
    "body",
    [
        "for i in T.Parallel(8):\n    if i > 8:\n        y[0, 0] += x[0, i]",
        "for i, j in T.Parallel(8, 16):\n    if j < 0:\n        n[i] = T.max(n[i], x[i, j])",
        "for i, j in T.Parallel(8, 0):\n    n[i] += x[i, j]",
        "for i, j in T.Parallel(16, 16):\n    if i < 8 and j < p:\n        n[i] += x[i, j]",
        "for j in T.Parallel(p - 3):\n    n[p + 5] += x[0, j]",
        "for j in T.Parallel(16):\n    if x[0, j] > 99:\n        n[p - 4] += x[0, j]",
    ],
)
def test_a_reduction_that_may_never_happen(body, region):
    check(body, region)


@pytest.mark.parametrize(
    "extent",
    [
        "i ^ 1",
        "i & 3",
        "n[i] % 4",
        "T.cast(n[i], 'int16')",
        "n[i] % 4, -1, -1",
        "T.min(T.cast(h[i], 'int32'), 2)",
        "chosen",
    ],
)
def test_an_inner_loop_whose_extent_is_bounded(extent):
    body = f"""
        for i in T.Parallel(8):
            chosen = 2
            if x[i, 0] > 0:
                chosen = n[i] & 3
            for k in range({extent}):
                y[i, 0] = y[i, 0] * 3 + k
    """
    check(body, SIMD)


def test_an_extent_that_a_condition_bounds():
    loop = "for k in range(length):\n      y[i, 0] = y[i, 0] * 3 + k"
    check(f"for i in T.Parallel(8):\n  length = n[i]\n  if length < 9:\n    {loop}", SIMD)


@pytest.mark.parametrize(
    "body",
    [
        "v = T.alloc_var('int32', init=0)\nfor j in T.Parallel(8):\n    v = T.max(v, n[j])\n"
        "for k in range(v):\n    n[0] = n[0] * 2 + k",
        "if h[0] > -99:\n    for j in T.Parallel(T.min(n[p], 4)):\n        y[0, j ^ 1] += 1",
        "if h[0] > 99:\n    for j in range(n[p + 99]):\n        y[0, 0] = y[0, 0] * 2 + 1",
    ],
)
def test_one_extent_that_is_in_a_vector_register(body):
    check(body, SIMD)


COUNT = """
v = T.alloc_var("int32", init=0)
for k in range({}):
    v += 3
    if {}:
        break
"""


@on_both_paths
@pytest.mark.parametrize(
    "body",
    [
        COUNT.format("10**9", "k >= p") + "n[0] = v",
        COUNT.format("2**31 - 1", "v > n[2] * 9") + "n[0] = v",
        COUNT.format("p * 11", "v < 0") + "n[0] = v",
        COUNT.format("p - 9", "v < 0") + "n[0] = v",
        COUNT.format("300", "v < 0") + "n[0] = v",
        COUNT.format("10**9", "k == n[0]") + "for j in T.Parallel(v):\n    y[0, j] = 1",
        """
        for k in range(10**9):
            for j in T.Parallel(16):
                y[0, j] = y[0, j] + k
            if y[0, 3] > 200:
                break
        """,
        """
        for j in T.Parallel(200):
            for k in range(10**9):
                h[j] = h[j] + 1
                if h[j] > 12:
                    break
        """,
        """
        for i, j in T.Parallel(8, 13):
            if j != 2:
                for k in range(10**9):
                    if k * k > x[i, j] * 50 and j != 2:
                        y[i, j] = k
                        break
        """,
    ],
)
def test_break_ends_a_long_loop(body, region):
    check(body, region)


@pytest.mark.sweep
def test_break_after_more_trips_than_a_hardware_loop_counts():
    x = np.int32([100_000])
    body = COUNT.format("10**9", "k == x[0]") + "y[0] = v"
    kernel = on_tiles(x, "int32", body)
    y = np.zeros(1, "int32")
    emulator.load(kernel.source).launch(kernel.name, x, y, step_limit=10**9)
    same(y, 3 * 100_001)


@pytest.mark.parametrize(("neighbour", "threads"), [("t", 128), ("127 - t", 128), ("127 - t", 40)])
def test_each_thread_breaks_by_itself(neighbour, threads):
    x = small(128, "int32") + 8
    body = f"""
        t = T.get_thread_binding()
        if {"True" if threads == 128 else f"t >= {128 - threads}"}:
            for k in range(10**9):
                if k >= x[t]:
                    break
                seen = y[{neighbour}]
                y[t] = k + 1 + (seen < 0)
    """
    same(on_tiles(x, "int32", body, "simt")(x), x * (np.arange(128) >= 128 - threads))


@pytest.mark.parametrize("unit", ["simd", "simt"])
def test_a_reduction_whose_term_is_a_literal_zero(unit):
    x, body = np.arange(8, dtype="int32"), "T.copy(x, y)\nfor j in T.Parallel(8):\n    y[3] += 0"
    same(on_tiles(x, "int32", body, unit)(x), x)
