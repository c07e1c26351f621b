"""Buffers that a run-time value chooses, lists of variables, and indices from the end."""

from types import SimpleNamespace

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.kernels.cases import UNITS, kernel, on_tiles, same

N, M = T.dynamic("n, m")
THREE = "A: T.Tensor((N, 8), 'int32'), B: T.Tensor((M, 8), 'int32'), Y: T.Tensor((6, 8), 'int32')"
A, B = np.arange(24, dtype="int32").reshape(3, 8), -np.arange(40, dtype="int32").reshape(5, 8)
X = np.arange(70, dtype="int32")
CHOICES = [
    "src = A if k == 0 else B",
    "src = T.if_then_else(k == 0, A, B)",
    "src = [A, B][k]",
    "if k == 0:\n    src = A\nelse:\n    src = B",
    "src = B\nif A[0, 0] == k:\n    src = A",
    "src = B\nif k < 5:\n    src = A if A[0, 0] == k else B",
    "src, _ = (A, 1) if k == 0 else (B, 2)",
    f"src = {'B if k == 7 else ' * 10}A if k == 0 else B",
]


def with_tensors(body, out=2):
    return kernel(f"{THREE}, k: T.int32", body, out, N=N, M=M)


def loop_of(unit):
    return "range" if unit == "scalar" else "T.Parallel"


@pytest.mark.parametrize("choice", CHOICES)
def test_a_chosen_tensor_has_its_own_shape_and_clips(choice):
    body = """
x = T.alloc_shared((2, 8), "int32")
for t in T.Pipelined(3, num_stages=2):
    T.copy(src[2 * t, 0], x, pad_value=src.shape[0] + src[-1, 1])
    T.copy(x, Y[2 * t, 0])
"""
    k = with_tensors(choice + body)
    for at, source in enumerate([A, B]):
        padding = len(source) + source[-1, 1]
        same(k(A, B, at), np.pad(source, [(0, 6 - len(source)), (0, 0)], constant_values=padding))


def test_a_chosen_slice_is_written_and_checked_against_its_own_tensor():
    k = with_tensors("row = A[k, :] if k % 2 else B[k, 2:]\nrow[0] = 99\nrow[-1] = 98", None)
    a, b, y = A.copy(), B.copy(), np.zeros((6, 8), "int32")
    k(a, b, y, 1), k(a, b, y, 4)
    assert (a[1, 0], a[1, 7], b[4, 2], b[4, 7]) == (99, 98, 99, 98)
    assert (a != A).sum() == (b != B).sum() == 2
    with pytest.raises(al.emulator.Fault, match="out-of-bounds"):
        k(a, b, y, 3)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "choice",
    [
        "src, dst = (x, y) if k % 2 == 0 else (y, x)",
        "src, dst = [x, y][k % 2], [x, y][1 - k % 2]",
        "src, dst = y, x\n    if k % 2 == 0:\n        src, dst = x, y",
    ],
)
def test_two_tiles_swap_roles(unit, choice):
    step = f"for j in {loop_of(unit)}(70):\n        dst[j] = src[69 - j] * 2"
    same(
        on_tiles(X, "int32", f"for k in range(3):\n    {choice}\n    {step}", unit)(X), X[::-1] * 8
    )


@pytest.mark.parametrize("unit", UNITS)
def test_each_element_chooses_its_tile(unit):
    body = f"for j in {loop_of(unit)}(70):\n    (x if j % 3 else y)[j] += 5\n    y[j] += x[j]"
    same(on_tiles(X, "int32", body, unit)(X), X + 5)


@pytest.mark.parametrize("unit", UNITS)
def test_a_list_of_variables_carries_values(unit):
    body = f"""
        for j in {loop_of(unit)}(70):
            acc = [[T.alloc_var("int32", a + b) for a in range(2)] for b in range(2)]
            for k in range(3):
                acc[0][0], acc[0][1] = acc[0][1], acc[0][0] + acc[0][1]
                acc[1][(j + k) % 2] += x[j] * [1, 10, 100][k]
            y[j] = acc[0][1] + acc[j % 2][0] - acc[-1][-1]
    """
    odd = X % 2 == 1
    expected = 3 + np.where(odd, 1 + 10 * X, 2) - np.where(odd, 2 + 101 * X, 2 + 10 * X)
    same(on_tiles(X, "int32", body, unit)(X), expected)


def test_variables_in_dicts_and_objects_and_read_by_a_region():
    body = """
        x, named = T.alloc_shared((8,), "int32"), {"a": T.alloc_var("int32", 1)}
        state = SimpleNamespace(b=T.alloc_var("int32", 2))
        both, before = [named["a"], state.b], state.b
        acc = [T.alloc_var("int32", 0) for _ in range(2)]
        for i in range(k):
            named["a"] += i
            state.b = state.b * 2
            acc[i % 2] += i
        for j in T.Parallel(8):
            x[j] = named["a"] + state.b + both[0] + before + 100 * acc[j % 2]
        T.copy(x, Y)
    """

    k = kernel("Y: T.Tensor(8, 'int32'), k: T.int32", body, 0, SimpleNamespace=SimpleNamespace)
    same(k(4), [7 + 32 + 3 + 200, 7 + 32 + 3 + 400] * 4)


def test_a_run_time_index_into_a_list_is_checked():
    k = kernel("Y: T.Tensor(1), k: T.int32", "scales = [0.5, 2, 4]\nY[0] = k < 9 and scales[k]", 0)
    assert [k(at)[0] for at in (0, 2, 9)] == [0.5, 4, 0]
    for at in (-1, 3):
        with pytest.raises(al.emulator.Fault, match=r"out-of-bounds.*scales"):
            k(at)


def test_constant_indices_count_from_the_end():
    body = """
        x = T.alloc_shared((6, 8), "int32")
        T.clear(x)
        T.copy(A[-1, :], x[-6, :])
        T.copy(B[-2:, 1:-1], x[-4:-2, -6:])
        x[1:4, :][-3, -1] = A[-2, np.int64(-3)]
        T.copy(x, Y)
    """
    k, expected = with_tensors(body), np.zeros((6, 8))
    expected[0], expected[2:4, 2:], expected[1, 7] = A[-1], B[-2:, 1:-1], A[-2, -3]
    same(k(A, B, 0), expected)
    with pytest.raises(al.emulator.Fault, match="out-of-bounds"):
        k(A[:1], B, 0)


TILES = "x, y = T.alloc_shared(8, 'int32'), T.alloc_shared(9, 'int32')\n"


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (f"{TILES}z = x if k else y", "type-mismatch", "different shapes"),
        (f"{TILES}z = x if k else A", "type-mismatch", "different memories"),
        ("z = A if k else T.view(B, None, 'float32')", "type-mismatch", "different types"),
        ("z = A[0, :] if k else B", "type-mismatch", "same axes"),
        ("z = A if k else None", "type-mismatch", "cannot choose between"),
        ("z = T.view(A if k else B, None, 'float32')", "unsupported", "choose among views"),
        ("z = A\nif k:\n    z = T.view(B)\nz[0, 0] = 1", "rebinding", "before the branch"),
        ("z = A\nfor i in range(k):\n    z = B if i else z", "rebinding", "carries a value"),
        ("z = [1, 2]\nz[k] = 3", "not-constant", "must be variables"),
        ("z = list(range(300))[k]", "not-constant", "T.constant"),
        ("z = Y[-7, 0]", "out-of-range", "index -7"),
        ("z = Y[T.int32(-1), 0]", "out-of-range", "only a Python integer"),
    ],
)
def test_refusals(body, code, words):
    with pytest.raises(al.KernelError) as caught:
        with_tensors(body)
    assert (caught.value.code, "z" in caught.value.text) == (code, True)
    assert words in str(caught.value)


def test_a_comprehension_in_a_loop_may_choose_by_its_own_name():
    body = "for i in range(70):\n    y[i] = sum(x[i] if x[i] % j else 0 for j in (2, 3))"
    same(on_tiles(X, "int32", body, "scalar")(X), X * (X % 2 > 0) + X * (X % 3 > 0))
