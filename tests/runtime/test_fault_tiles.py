"""`Fault.tiles`: what the core held when it stopped."""

import pickle

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ascend_lang.emulator import Fault
from tests.kernels.cases import kernel, same

in_both_modes = pytest.mark.parametrize("mode", ["fast", "reference"])


def fault_of(run, *args, **options):
    with pytest.raises(Fault) as caught:
        run(*args, **options)
    return caught.value


@in_both_modes
@pytest.mark.parametrize("row", [0, 61, 62, 99])
def test_they_are_those_of_the_trip_that_faults(mode, row):
    body = """
        half, y = T.alloc_shared((2, 3, 5), "bfloat16"), T.alloc_shared((2, 3, 5), "float32")
        for t in T.Persistent([50], 2, core, num_stages=2):
            T.copy(X[t * 2, 0, 0], half)
            with T.SimdVF():
                for i, j, k in T.Parallel(2, 3, 5):
                    y[i, j, k] = half[i, j, k] * 2.0
            T.device_assert(Bad[t] == 0)
            T.copy(y, Y[t * 2, 0, 0])
    """
    tensors = "X: T.Tensor((99, 3, 5), 'bfloat16'), Y: T.Tensor((99, 3, 5))"
    run = kernel(f"Bad: T.Tensor((50,), 'int32'), {tensors}", body, out=2, blocks=2)
    x, first = np.arange(99 * 15).reshape(99, 3, 5).astype(bfloat16), row // 2 * 2
    fault = fault_of(run, np.int32(np.arange(50) == row // 2), x, mode=mode)
    rows = x[first : first + 2]
    assert (fault.core, fault.tiles["half"].dtype) == (row // 2 % 2, bfloat16)
    same(fault.tiles["half"][: len(rows)], rows)
    same(fault.tiles["y"][: len(rows)], rows.astype("float32") * 2)
    assert fault.tiles["y"].mask.any(axis=(1, 2)).tolist() == [False, len(rows) == 1]
    same(pickle.loads(pickle.dumps(fault)).tiles["y"].mask, fault.tiles["y"].mask)


@in_both_modes
@pytest.mark.parametrize("trips", [40, 41])
def test_after_a_loop_a_tile_has_its_last_values_and_one_whose_room_is_taken_is_gone(mode, trips):
    body = f"""
        early, x = T.alloc_shared((8,), "int32"), T.alloc_shared((8,), "int32")
        T.copy(X[1, :], early)
        T.copy(early, Z)
        for t in T.Pipelined({trips}, num_stages=2):
            T.copy(X[t, :], x)
            T.copy(x, Y[t, :])
        T.device_assert(X[0, 0] == 1)
    """
    rows = f"T.Tensor(({trips}, 8), 'int32')"
    run = kernel(f"X: {rows}, Y: {rows}, Z: T.Tensor((8,), 'int32')", body, out=[1, 2])
    x = np.arange(trips * 8, dtype="int32").reshape(-1, 8)
    tiles = fault_of(run, x, mode=mode).tiles
    same(tiles["x"], x[-1])
    assert list(tiles) == ["x"]


def test_a_call_takes_a_step_limit():
    run = kernel("Y: T.Tensor((1,), 'int32')", "for i in T.serial(Y[0]):\n    Y[0] = i")
    assert "step_limit=" in fault_of(run, np.int32([500]), step_limit=100).remedy
    run(y := np.int32([500]), step_limit=100_000)
    same(y, 499)
