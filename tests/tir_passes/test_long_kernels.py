"""Kernels past the sizes at which the analyses stop comparing every pair of accesses."""

import gc

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.tir_passes.analysis import overlap
from tests.kernels.cases import func, kernel, on_tiles, same

COUNT = 12
TILES = "x, y = T.alloc_shared((64,), 'int32'), T.alloc_shared((64,), 'int32')\n"
GROUP = """T.copy(X[t, {k}, :], x)
with T.SimdVF():
    for j in T.Parallel(64):
        y[j] = x[j] + {k}
T.copy(y, Y[t, {k}, :])
"""


def indented(text):
    return "".join(f"    {line}\n" for line in text.splitlines())


def groups(each, count=COUNT):
    return "".join(each.format(k=k) for k in range(count))


def parameters(count):
    tensor = f"T.Tensor((3, {count}, 64), 'int32')"
    return f"X: {tensor}, Y: {tensor}, n: T.int32"


@pytest.mark.parametrize(
    "body",
    [
        TILES + "for t in range(3):\n" + indented(groups(GROUP)),
        TILES + "for t in T.Pipelined(3, num_stages=2):\n" + indented(groups(GROUP)),
        "for t in range(3):\n" + indented(groups(TILES + GROUP)),
        TILES + groups("for t in range(n):\n" + indented(GROUP)),
        TILES + "for t in range(3):\n" + indented(groups("if n != {k}:\n" + indented(GROUP))),
    ],
    ids=["one loop", "pipelined", "own tiles", "own loops", "branches"],
)
def test_many_copy_and_compute_groups_do_not_race(body):
    x = np.arange(3 * COUNT * 64, dtype="int32").reshape(3, COUNT, 64)
    y, expected = np.zeros_like(x), x + np.arange(COUNT, dtype="int32")[:, None]
    expected[:, 3] *= "n !=" not in body
    kernel(parameters(COUNT), body)(x, y, 3)
    same(y, expected)


@pytest.mark.parametrize("unit", ["simd", "simt"])
def test_a_barrier_reaches_back_past_many_other_accesses(unit):
    x = np.arange(40 * 64, dtype="int32").reshape(40, 64)
    rows = groups("for j in T.Parallel(64):\n    y[{k}, j] = x[{k}, j] + 1\n", 39)
    last = "for j in T.Parallel(64):\n    y[39, j] = y[0, 63 - j]"
    same(on_tiles(x, "int32", rows + last, unit)(x), np.vstack([x[:39], x[0, ::-1]]) + 1)


def test_a_tile_stays_live_through_many_separate_reads_and_writes():
    x = np.arange(80, dtype="int32")
    expected = np.zeros_like(x)
    expected[::2] = np.cumsum(x[::2])
    steps = "y[0] = x[0]\n" + groups("y[2 * {k} + 2] = y[2 * {k}] + x[2 * {k} + 2]\n", 39)
    same(on_tiles(x, "int32", steps, "scalar")(x), expected)


def test_twice_the_groups_take_about_twice_the_overlap_tests(monkeypatch):
    calls, paired = [], overlap._paired_extents
    monkeypatch.setattr(overlap, "_paired_extents", lambda *pair: calls.append(0) or paired(*pair))

    def tests_for(count):
        calls.clear()
        kernel(parameters(count), "t = 0\n" + TILES + groups(GROUP, count))
        return len(calls)

    assert 0 < tests_for(40) < 2.5 * tests_for(20)


@pytest.mark.parametrize("was_on", [True, False])
def test_compiling_leaves_the_garbage_collector_as_it_was(was_on):
    too_large = func(
        "Y: T.Tensor((1 << 20,), 'int32')", "y = T.alloc_shared((1 << 20,), 'int32')\nT.copy(y, Y)"
    )
    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(al.KernelError, match="ub-overflow"):
            al.compile(too_large)
        assert gc.isenabled() == was_on
    finally:
        gc.enable()
