"""Which loops are refused for a dependence between their iterations, and which are not."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator
from tests.kernels.programs import Program, on_both_paths, small


def program(body, order=None):
    order = np.arange(200, dtype="int32") if order is None else order
    tiles = {"a": small(200), "b": small(200, seed=1), "m": small((8, 8)), "order": order}
    return Program(body, tiles | {"narrow": small(8, "int8")}, {"n": 20})


@pytest.mark.parametrize(
    "statement",
    [
        "a[j] = a[j + 1]",
        "a[j] = a[j ^ 1]",
        "a[j] = a[99 - j]",
        "a[j] = a[0]",
        "a[j // 2] = b[j]",
        "a[j >> 31] += b[j]",
        "a[0] = b[j]",
        "a[j + n] = a[j]",
        "a[j] = a[order[j]]",
        "a[order[j]] += b[j]",
        "a[0] *= b[j]",
        "a[0] = b[j] - a[0]",
        "a[0] += b[j] * a[0]",
        "a[0] += b[j]; b[j] = a[0]",
        "a[0] += b[j]; a[0] = T.max(a[0], b[j])",
        "narrow[0] = T.max(narrow[0], order[j])",
    ],
)
def test_a_dependence_is_refused_on_its_line(statement):
    with pytest.raises(al.KernelError, match="not independent") as caught:
        program(f"for j in T.Parallel(100):\n    {statement}").compile()
    assert (caught.value.code, caught.value.text) == ("dependence", statement)


@pytest.mark.parametrize(
    "body",
    [
        "for i, j in T.Parallel(8, 8): m[i, j] = m[j, i]",
        "for i, j in T.Parallel(8, 8): a[i + j] += m[i, j]",
        "for i, j in T.Parallel(8, 8): a[order[j]] = m[i, j]",
        "last = T.alloc_var('float32')\nfor j in T.Parallel(8): last = a[j]\nb[0] = last",
        "s = T.alloc_var('float32')\nfor j in T.Parallel(8): s += a[j]; b[j] = s",
        "v = T.reshape(m, (64,))\nfor j in T.Parallel(8): m[0, j] = v[j + 1]",
    ],
)
def test_a_dependence_through_rows_variables_or_views_is_refused(body):
    with pytest.raises(al.KernelError, match="not independent"):
        program(body).compile()


@pytest.mark.parametrize(
    "body",
    [
        "for j in T.Parallel(100): a[j] = a[j + 100]",
        "for j in T.Parallel(100): a[2 * j] = a[2 * j + 1]",
        "for j in T.Parallel(100): a[j ^ 1] = a[j ^ 1] * 2",
        "for j in T.Parallel(n): a[j] = a[j + n]",
        "for j in T.Parallel(100): a[j + n] = a[j + n] + 1",
        "for j in T.Parallel(100):\n    if j % 4 == 0: a[j // 4] = b[j]",
        "for j in T.Parallel(100):\n    if j == 70: a[0] = b[j]",
        "for j in T.Parallel(100):\n    if j < 8: a[j % 8] = b[j]",
        "for i, j in T.Parallel(8, 8):\n    if j < i: m[i, j] = m[j, i]",
        "for k in range(5):\n    for j in T.Parallel(32 >> k): a[j] += a[j + (32 >> k)]",
        "for j in range(100): a[order[j] // 3] += b[j]",
        "for j in range(100): a[order[j] // 3] = b[j]",
    ],
)
def test_independent_or_ordered_iterations_are_accepted(body):
    program(body).check(optimise=[True])


def test_the_refusal_names_the_other_access():
    body = "for j in T.Parallel(100):\n    a[j] = 1\n    b[j] = a[j + 1]"
    with pytest.raises(al.KernelError, match="an element of `a`") as caught:
        program(body).compile()
    assert caught.value.details == (f"the other read is on line {caught.value.line + 1}",)


@pytest.mark.parametrize("repeated", [1, 70, 199])
def test_a_repeated_index_in_a_scatter_is_a_fault(repeated):
    order = np.arange(200, dtype="int32")
    order[repeated] = 0
    with pytest.raises(emulator.Fault, match=r"a\[order\[j\]\]"):
        program("for j in T.Parallel(200): a[order[j]] = j", order).emulated()


@on_both_paths
@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_equal_values_may_go_to_one_index(region, dtype):
    tiles = {"seen": np.zeros(90, dtype), "at": np.arange(300, dtype="int32") ** 2 % 83}
    body = "for j in T.Parallel(300): seen[at[j]] = at[j] + 1"
    Program(body, tiles).check(region, optimise=[True])
    with pytest.raises(emulator.Fault, match="race"):
        Program(f"{body} + j // 299", tiles).emulated(region)


def test_a_load_sees_a_store_whose_index_wraps_to_its_own():
    body = "for j in T.Parallel(8): m[j, 3 * n] = 1; m[j, 3 * k + 1] = 2; b[j] = m[j, 3 * n]"
    Program(body, {"m": small((8, 8)), "b": small(8)}, {"n": 0, "k": 2**32 // 3}).check()


@pytest.mark.parametrize("guard", ["j >= 1024", "j // 128 == 8", "j == 3 or j > 1024"])
def test_a_dependence_that_a_guard_puts_off_is_refused(guard):
    with pytest.raises(al.KernelError, match="not independent"):
        program(f"for j in T.Parallel(n):\n    if {guard}: a[j - 1023] = a[j - 1024]").compile()
