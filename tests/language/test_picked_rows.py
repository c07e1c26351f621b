"""`X[rows, :]` in a copy means what it does in numpy, except that a negative index is no row."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from ascend_lang.testing import random

count = T.dynamic("count")


@al.jit(out_idx=[2])
def gather(width, dtype="float32", index="int32", staged=False, pad=None):
    @T.prim_func
    def main(
        X: T.Tensor((50, width), dtype), At: T.Tensor((count,), index), Y: T.Tensor((count, width))
    ):
        with T.Kernel(2) as core:
            x, at = T.alloc_shared((4, width), "float32"), T.alloc_shared((4,), index)
            for t in T.Persistent([T.ceildiv(count, 4)], 2, core, num_stages=2):
                if staged:
                    T.copy(At[t * 4], at, pad_value=0)
                T.copy(X[at if staged else At[t * 4 : t * 4 + 4]], x, pad_value=pad)
                T.copy(x, Y[t * 4, 0])

    return main


@pytest.mark.parametrize(
    "case",
    [(64,), (3, "float32", "int64"), (77, "float16", "uint8"), (1, "float32", "int16", True)],
)
def test_a_gather_of_any_width_type_and_count(case):
    width, dtype, index = (*case, "float32", "int32")[:3]
    for length in (0, 1, 23):
        x, at = random((50, width), dtype), random(length, index, low=0, high=49)
        np.testing.assert_array_equal(gather(*case)(x, at), x[at])


def test_a_gather_has_no_barrier_and_keeps_two_copies_of_its_tile():
    assert "PIPE_MTE2" not in gather(64).source
    assert gather(64).ub_bytes == 2 * 4 * 256


def test_a_negative_index_is_no_row_and_one_past_the_end_is_reported():
    x, at = random((50, 64)), np.int32([3, -1, 49, -7, 0])
    np.testing.assert_array_equal(gather(64, pad=9)(x, at), np.where(at[:, None] < 0, 9, x[at]))
    with pytest.raises(emulator.Fault, match="uninitialized"):
        gather(64)(x, at)
    with pytest.raises(emulator.Fault, match="index 50 is outside axis 0 of `X`"):
        gather(64)(x, np.int32([1, 50]))


def test_two_lists_an_inner_axis_an_atomic_sum_and_two_tensors():
    Cube, Four = T.Tensor((5, 6, 10), "int32"), T.Tensor((4,), "int32")

    @T.prim_func
    def main(X: Cube, A: Four, B: Four, Y: Cube, Z: Cube, n: T.int32):
        with T.Kernel(1):
            x, wide = T.alloc_shared((4, 10), "int32"), T.alloc_shared((5, 4, 7), "int32")
            T.copy(X[A, B], x)
            T.atomic_add(Y[2, B, :], x)
            T.copy(X[:, B, 3:], wide)
            T.copy(wide, Z[0, 0, 0])
            T.copy(X[A[:n], 0], Z[A[:n], 5])
            T.copy(X[0, B[1:2]], Z[0, 4])

    x, (y, z, sums, moved) = (
        random((5, 6, 10), "int32", low=0, high=99),
        np.zeros((4, 5, 6, 10), "i4"),
    )
    a, b = np.int32([4, 0, 2, 2]), np.int32([1, 5, 1, 0])
    al.compile(main)(x, a, b, y, z, 2)
    np.add.at(sums[2], b, x[a, b])
    moved[:, :4, :7], moved[a[:2], 5], moved[0, 4] = x[:, b, 3:], x[a[:2], 0], x[0, 5]
    np.testing.assert_array_equal([y, z], [sums, moved])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (lambda X, At, x: T.copy(X[x[0, :4]], x), "indices must be integers"),
        (lambda X, At, x: T.copy(X[At], x), "needs one axis"),
        (lambda X, At, x: T.copy(X[At[0], At[1, :3]], x[0]), "equally long"),
        (lambda X, At, x: T.copy(X[At[0]], x[:3]), "has shape"),
        (lambda X, At, x: T.copy(X[2:6][At[0]], x), "a whole axis"),
        (lambda X, At, x: T.copy(x[At[0]], X[0, 0]), "only of a GM tensor"),
        (lambda X, At, x: T.fill(X[At[0]], 0), "must be a buffer or a slice"),
        (lambda X, At, x: T.assume_no_conflict(3), "must be a buffer or a slice"),
    ],
)
def test_refusals(statement, message):
    with pytest.raises(al.KernelError, match=message):

        @T.prim_func
        def main(X: T.Tensor((9, 8)), At: T.Tensor((2, 4), "int32")):
            with T.Kernel(1):
                statement(X, At, T.alloc_shared((4, 8), "float32"))
