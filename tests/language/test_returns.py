"""`return` under a run-time condition leaves the kernel or the macro, as in Python."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.kernels.cases import UNITS, cell, kernel, on_tiles, same
from tests.language.refusals import refused

VECTORS = "X: T.Tensor((8,), 'int32'), Y: T.Tensor((8,), 'int32')"


def run(body, x=range(8), blocks=1, **names):
    y = np.full(8, -1, "int32")
    kernel(VECTORS, body, blocks=blocks, **names)(np.array(x, "int32"), y)
    return y.tolist()


def test_a_guard_becomes_a_branch_that_proves_the_index():
    k = kernel(VECTORS, "if core >= 8:\n    return\nY[core] = X[core]", out=1, blocks=11)
    same(k(np.arange(8, dtype="int32")), range(8))
    assert "returned" not in k.source and "ASCEND_LANG_INDEX" not in k.source


def test_return_leaves_nested_loops():
    body = """
        for i in range(4):
            for j in range(2):
                if X[2 * i + j] == 5:
                    return
                Y[2 * i + j] = 1
            Y[2 * i] = 2
        Y[7] = 3
    """
    assert run(body) == [2, 1, 2, 1, 1, -1, -1, -1]
    assert run(body, [0] * 8) == [2, 1, 2, 1, 2, 1, 2, 3]


def test_an_arm_that_returns_gives_no_value_to_a_name():
    body = """
        a = "unused"
        if X[core] % 3 == 0:
            return
        else:
            a = X[core] * 2
            if a > 10:
                return
        Y[core] = a
    """
    assert run(body, blocks=8) == [-1, 2, 4, -1, 8, 10, -1, -1]


@pytest.mark.parametrize("stop", [0, 1, 4, 9])
def test_return_from_a_pipelined_loop_leaves_no_flag_raised(stop):
    body = """
        x = T.alloc_shared((8,), "int32")
        for t in T.Pipelined(6, num_stages=3):
            T.copy(X[t, :], x)
            if t == stop:
                return
            for j in T.Parallel(8):
                x[j] += 1
            T.copy(x, Y[t, :])
        T.copy(X[0, :], Y[6, :])
    """
    x, y = np.ones((6, 8), "int32"), np.zeros((7, 8), "int32")
    kernel("X: T.Tensor((6, 8), 'int32'), Y: T.Tensor((7, 8), 'int32'), stop: T.int32", body)(
        x, y, stop
    )
    assert y[:, 0].tolist() == [2 * (t < stop) for t in range(6)] + [stop > 5]


def test_a_core_that_returns_before_a_barrier_is_a_deadlock():
    with pytest.raises(al.emulator.Fault, match="deadlock"):
        run("if core == 1:\n    return\nT.sync_all()", blocks=2)
    body = "Y[core] = 0\nT.sync_all()\nif core == 1:\n    return\nY[7] = Y[1]"
    assert run(body, blocks=2) == [0, 0, *[-1] * 5, 0]


MACROS = """
@T.macro
def first_factor(n):
    if n < 2:
        return 0, n
    for k in range(2, 4):
        if n % k == 0:
            return k, n // k
    return n, 1

@T.macro
def first_above(X, limit):
    at = T.alloc_var("int32", 0)
    while True:
        found = X[at]
        if found > limit:
            return found
        at += 1

@T.macro
def maybe(n):
    if n > 0:
        return n

@T.macro
def noted(n, log):
    if n > 0:
        return
    log.append(n)
"""


@pytest.mark.parametrize("unit", UNITS)
def test_a_macro_returns_values_on_every_unit(unit):
    loop = "range" if unit == "scalar" else "T.Parallel"
    body = f"for j in {loop}(70):\n    a, b = first_factor(x[j])\n    y[j] = a * 100 + b"
    x = np.arange(70, dtype="int32")
    factors = [n and next((k for k in (2, 3) if n % k == 0), n) for n in range(70)]
    expected = [k * 100 + n // k if n > 1 else n for n, k in enumerate(factors)]
    same(on_tiles(x, "int32", body, unit, **cell(MACROS))(x), expected)


def test_an_endless_loop_needs_no_last_return():
    assert run("Y[core] = first_above(X, core)", blocks=3, **cell(MACROS))[:3] == [1, 2, 3]


def test_threads_leave_the_last_region_one_by_one():
    body = """
        with T.SimtVF(threads=32):
            t = T.get_thread_binding()
            if t >= 8 or X[t] == 3:
                return
            Y[t] = t
    """
    assert run(body) == [0, 1, 2, -1, 4, 5, 6, 7]


def test_an_assertion_after_a_return_waits_for_run_time():
    assert run("if X[0] == 0:\n    return\nassert False") == [-1] * 8
    with pytest.raises(al.emulator.Fault, match="assert"):
        run("if X[0] == 1:\n    return\nassert False")


@pytest.mark.parametrize(
    ("body", "code", "line", "words"),
    [
        ("if core:\n    return 1", "unsupported", "return 1", "cannot return a value"),
        ("for j in T.Parallel(8):\n    return", "misplaced", "return", "T.Parallel"),
        (
            "with T.SimtVF(8):\n    if core:\n        return\nY[0] = 1",
            "misplaced", "return", "nothing runs after",
        ),
        ("Y[0] = maybe(X[0])", "type-mismatch", "maybe(X[0])", "some paths"),
        ("noted(X[0], [])", "rebinding", "log.append", "`log`"),
        (
            "for n in T.unroll(200, explicit=True):\n    if X[0] == n:\n        return",
            "too-large", "| return", "`return`s",
        ),
    ],
)  # fmt: skip
def test_refusals(body, code, line, words):
    with pytest.raises(al.KernelError) as caught:
        run(body, **cell(MACROS))
    assert caught.value.code == code and line in str(caught.value) and words in str(caught.value)


def test_return_cannot_skip_the_end_of_a_with():
    class Adding:
        def __enter__(self):
            T.set_atomic("add", "int32")

        def __exit__(self, *_):
            T.set_atomic_none()

    with refused("unsupported", "with Adding()", "would skip"):

        @T.prim_func
        def main(X: T.Tensor(4, "int32")):
            with T.Kernel(2) as core:
                with Adding():
                    if core:
                        return
                X[0] = 1
