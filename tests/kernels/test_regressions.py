"""The kinds of mismatch that the random kernels have found. Each runs on both paths."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.programs import Program, on_both_paths, small

pytestmark = on_both_paths

SET_BY_ONE_ITERATION = [
    "for j in {loop}(i % 2): v = x[i, j + 1] - v",
    "for j in {loop}(16):\n        if j == 3: v = x[i, j]",
    "for j in {loop}(i % 2):\n        v += x[i, j + 1]\n        x[i, 0] = v",
]


def with_a_variable(rows, inner):
    body = f"for i in {rows}(8):\n    v = T.alloc_var('float32', init=x[i, 0])\n    {inner}"
    return Program(body + "\n    y[i] = v", {"x": small((8, 16)), "y": small(8)})


@pytest.mark.parametrize("rows", ["range", "T.Parallel"])
@pytest.mark.parametrize("inner", SET_BY_ONE_ITERATION)
def test_a_serial_loop_sets_a_variable_in_just_one_iteration(region, rows, inner):
    with_a_variable(rows, inner.format(loop="range")).check(region)


@pytest.mark.parametrize("inner", SET_BY_ONE_ITERATION)
def test_a_parallel_loop_may_not(region, inner):
    with pytest.raises(al.KernelError, match="`v`") as caught:
        with_a_variable("range", inner.format(loop="T.Parallel")).compile(region)
    assert caught.value.code == "dependence"


def test_a_scan_that_narrows_leaves_no_undefined_bytes_in_its_elements(region):
    tiles = {"x": small(5, "int32"), "y": small(7, "int16")}
    Program("T.cummax(x, y[2:7], dim=0)", tiles).check(region)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
def test_a_choice_between_elements_of_different_buffers(region, dtype):
    choice = "T.if_then_else(a[j] > 0, a[j], T.if_then_else(j % 2 == 0, b[69 - j], y[j]))"
    tiles = {"a": small(70, dtype), "b": small(70, dtype) + small(70, dtype), "y": small(70, dtype)}
    Program(f"for j in T.Parallel(70): y[j] = {choice}", tiles).check(region)


@pytest.mark.parametrize(
    "update", ["n += T.cast(x[0], 'int32')", "if x[0] < x[1]: n += 3", "n = T.cast(a[2], 'int32')"]
)
def test_a_variable_behind_an_index_may_come_from_any_float(region, update):
    body = f"n = T.alloc_var('int32', init=1)\n{update}\nfor j in T.Parallel(9): y[j] = a[n % 9]"
    x = np.array([2, 4], ml_dtypes.float8_e5m2)
    Program(body, {"x": x, "a": small(9), "y": small(9)}).check(region)
