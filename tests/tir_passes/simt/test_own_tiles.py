"""Tile operations whose operands depend on the thread, and shared work that must not."""

import textwrap

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator
from tests.kernels.cases import kernel, same

THREADS = 64
X = np.random.default_rng(0).integers(-50, 50, (THREADS, 8)).astype("int32")
ORDER = np.random.default_rng(1).permutation(THREADS).astype("int32")
ROWS, COLUMNS = np.indices(X.shape)


def compiled(body, out="int32", threads=THREADS):
    """`X` and `x` hold the data. The result is `Y + y`, and both start as zeros."""
    return kernel(
        f"X: T.Tensor((64, 8), 'int32'), Order: T.Tensor((64,), 'int32'), "
        f"Y: T.Tensor((64, 8), '{out}'), Z: T.Tensor((64, 8), '{out}')",
        f"x, y = T.alloc_shared((64, 8), 'int32'), T.alloc_shared((64, 8), '{out}')\n"
        f"T.copy(X, x)\nT.clear(y)\nwith T.SimtVF({threads}):\n    t = T.get_thread_binding()\n"
        + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        + "\nT.copy(y, Z)",
    )


def run(body, out="int32", threads=THREADS):
    tensor, tile = np.zeros(X.shape, out), np.zeros(X.shape, out)
    compiled(body, out, threads)(X.copy(), ORDER, tensor, tile)
    return tensor + tile


def shifted(by, pad=0):
    return np.where(COLUMNS + by < 8, X[ROWS, np.minimum(COLUMNS + by, 7)], pad)


def in_column_0(values):
    return np.where(COLUMNS == 0, values[:, None], 0)


LOCAL = "own = T.alloc_local((8,), 'int32')\n"
CASES = {
    "T.copy(X[t, :], Y[t, :])": X,
    "T.copy(x[Order[t], :], y[t, :])": X[ORDER],
    "T.copy(X[t, 0], y[t, :])": X,
    "T.copy(x[t, : t % 9], Y[t, : t % 9])": X * (COLUMNS < ROWS % 9),
    "T.copy(X[t, t % 4 : t % 4 + 8], y[t, :], pad_value=t)": shifted(ROWS % 4, ROWS),
    "T.copy(x[t, :], Y[t, 5])": np.where(COLUMNS >= 5, np.roll(X, 5, 1), 0),
    "T.copy(x[t, 0:7], x[t, 1:8])\nT.copy(x[:, 1:], y[:, 1:])": np.roll(X, 1, 1) * (COLUMNS > 0),
    "T.copy(X[t, 4:12], X[t, 0:8])\nT.copy(X, y)": shifted(4, X),
    LOCAL + "T.copy(X[3, :], own)\nT.copy(own, Y[t, :])": X[3],
    LOCAL + "T.copy(X[t, 4], own)\nT.copy(own[:4], y[t, :4])": shifted(4),
    LOCAL + "T.copy(x[t, :], own)\nif t == 5:\n    T.copy(own, y[0, :])": X[5] * (ROWS == 0),
    LOCAL + "T.copy(x[t, :], own)\nT.cumsum(own)\nT.copy(own, Y[t, :])": X.cumsum(1),
    "s = T.alloc_var('int32')\nT.reduce_sum(x[t, :], s)\nT.fill(y[t, :], s)": X.sum(1)[:, None],
    "T.fill(y[t, :], t)": ROWS,
    "T.fill(Y[t, 6:12], x[t, 0])": X[:, :1] * (COLUMNS >= 6),
    "T.fill(Y[60:70, 6:12], 1)": (ROWS >= 60) & (COLUMNS >= 6),
    "y[t, 0] = 1\nT.fill(y[t, y[t, 0] - 1 : y[t, 0] + 2], 5)": 5 * (COLUMNS < 3),
    "T.reduce_absmax(x[t, :], y[t, 0:1])": in_column_0(abs(X).max(1)),
    "T.reduce_argmin(x[t, :], y[t, 0:1])": in_column_0(X.argmin(1)),
    "y[t, 0] = t\nT.reduce_sum(x[t, : t % 9], y[t, 0:1], clear=False)": in_column_0(
        (X * (COLUMNS < ROWS % 9)).sum(1) + np.arange(64)
    ),
    "T.reduce_max(x, y[t, :], dim=0)": X.max(0),
    "T.cummax(x[t, :], y[t, :], dim=-1, reverse=True)": np.maximum.accumulate(X[:, ::-1], 1)[
        :, ::-1
    ],
    "T.atomic_add(Y[0, :], x[t, :])": X.sum(0) * (ROWS == 0),
    "T.atomic_add(y[t // 32, :], 1)": 32 * (ROWS < 2),
    "T.atomic_max(y[0, :], t)": 63 * (ROWS == 0),
    "T.atomic_add(Y[t, 6], x[t, :])": np.where(COLUMNS >= 6, np.roll(X, 6, 1), 0),
    "T.atomic_add(Y[0, :], x[1, :])": X[1] * (ROWS == 0),
    # Ways to depend on the thread.
    "r = T.alloc_var('int32', init=0)\nif t > 0:\n    r = t\nT.copy(x[r, :], Y[r, :])": X,
    "if t < 5:\n    for r in range(t, 64, 5):\n        T.copy(X[r, :], y[r, :])": X,
    "for k in range(t):\n    T.atomic_add(y[k, :], 1)": 63 - ROWS,
    "r = T.atomic_add(Y[0, 0], 1, return_prev=True)\nT.copy(x[r, 1:], y[r, 1:])": np.where(
        COLUMNS > 0, X, 64 * (ROWS == 0)
    ),
    "r = T.warp_reduce_max(t)\nif t % 32 == 0:\n    T.copy(x[r, :], y[r, :])": X
    * (ROWS % 32 == 31),
    # Barriers against shared work and against other threads' operations.
    "T.fill(y, 3)\nT.fill(y[63 - t, :4], t)\nT.copy(y, x)\nT.copy(x[t, :], y[63 - t, :])": np.where(
        COLUMNS < 4, ROWS, 3
    ),
    "T.copy(X[t, :], y[t, :])\nT.copy(y[63 - t, :], Y[t, :])": X + X[::-1],
    "f = T.alloc_fragment((64, 8), 'int32')\nT.copy(x[63 - t, :], f[t, :])\nT.copy(f, Y)": X[::-1],
    "f = T.alloc_fragment((64, 8), 'int32')\nT.copy(x, f)\nT.cumsum(f[t], y[t], -1)": X.cumsum(1),
}


@pytest.mark.parametrize("body", CASES)
def test_each_thread_does_its_own(body):
    same(run(body), CASES[body])


def test_a_copy_converts_and_a_sum_rounds_once():
    body = "T.copy(X[t, 1:], Y[t, 1:])\nT.reduce_sum(x[t, :], y[t, 0:1])"
    same(run(body, "float16"), np.where(COLUMNS == 0, X.sum(1)[:, None], X))


@pytest.mark.parametrize(
    "body", ["T.fill(y, t)", "T.copy(x[t, :], x[t // 8 * 8 : t // 8 * 8 + 8, t % 8])"]
)
def test_threads_that_collide_are_a_race(body):
    with pytest.raises(emulator.Fault, match="race"):
        run(body)


@pytest.mark.parametrize(
    "body",
    [
        "for j in T.Parallel(8):\n    Y[t, j] = X[t, j]",
        "for j in T.Parallel(t % 8):\n    y[0, j] = 1",
        "r = Order[t]\nfor j in T.Parallel(8):\n    y[0, j] += x[r, j]",
        "own = T.alloc_local((8,), 'int32')\nfor j in T.Parallel(8):\n    own[j] = x[t, j]",
        LOCAL + "for j in T.Parallel(8):\n    own[j] = x[0, j]\nT.copy(own, y[t, :])",
        "f = T.alloc_fragment((8,), 'int32')\nT.copy(x[t, :], f)",
        "if t == 0:\n    T.copy(x, y)",
    ],
)
def test_shared_work_cannot_depend_on_the_thread(body):
    with pytest.raises(al.KernelError, match="misplaced"):
        compiled(body)


WHOLE_BLOCK = "v = T.simt.AllReduce(T.simt.SumOp, 64).run(v)"
BY_HAND = """v = T.warp_reduce_sum(v)
if t % 32 == 0:
    x[t // 32, 1] = v
v = T.warp_reduce_sum(x[t % 32, 1] if t % 32 < 2 else 0)"""
USES = ["T.fill(y, v)", "for i, j in T.Parallel(64, 8):\n    y[i, j] = v"]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("total", [WHOLE_BLOCK, BY_HAND])
def test_shared_work_may_use_a_total_that_all_threads_have(total, use):
    same(run(f"v = T.alloc_var('int32', init=x[t, 0])\n{total}\n{use}"), X[:, 0].sum())


@pytest.mark.parametrize("use", USES)
def test_totals_that_differ_between_warps_are_reported(use):
    with pytest.raises(emulator.Fault, match="differs between them"):
        run(f"v = T.warp_reduce_sum(t)\n{use}")


@pytest.mark.parametrize("use", ["T.copy(X[0, :], own)", "with T.SimtVF(8):\n    X[0, 0] = own[p]"])
def test_a_local_array_of_the_scalar_unit_stays_there(use):
    with pytest.raises(al.KernelError, match="misplaced"):
        kernel("X: T.Tensor((4, 8), 'int32'), p: T.int32", LOCAL + use)
