"""Shuffles and votes within a warp."""

import numpy as np
import pytest

import ascend_lang as al
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import kernel, same

THREADS = np.arange(64)


def on_threads(body, x, out=None):
    tensors = f"X: T.Tensor(64, '{x.dtype.name}'), Y: T.Tensor(64, '{out or x.dtype.name}')"
    start = "t = T.thread_binding(0, 64, thread='threadIdx.x')"
    return kernel(tensors, f"{start}\n{body}", out=1, blocks="1, threads=64")


@pytest.mark.parametrize(
    ("call", "dtype", "source"),
    [
        ("shfl_sync(X[t], t * 3, 16)", "int8", THREADS // 16 * 16 + THREADS * 3 % 16),
        ("shfl_xor(X[t], 5)", "int64", THREADS ^ 5),
        (
            "shfl_up(X[t], 2, width=8)",
            "float8_e4m3fn",
            np.where(THREADS % 8 < 2, THREADS, THREADS - 2),
        ),
        ("shfl_down(X[t], 1)", "bfloat16", np.where(THREADS % 32 == 31, THREADS, THREADS + 1)),
    ],
)
def test_shuffles(call, dtype, source):
    x = al.testing.random(64, dtype)
    k = on_threads(f"Y[t] = T.{call}", x)
    assert k(x).tobytes() == x[source].tobytes()
    assert_valid_cxx(k.source)


def test_a_sum_by_hand_starts_from_each_threads_share():
    body = """
total = T.alloc_var("int32", 0)
for j in T.Parallel(64):
    total += X[j]
for step in range(5):
    total += T.shfl_xor(total, 1 << step)
halves = T.alloc_shared(2, "int32")
if t % 32 == 0:
    halves[t // 32] = total
Y[t] = halves[0] + halves[1]
"""
    x = THREADS.astype("int32")
    same(on_threads(body, x)(x), x.sum())


def test_votes_count_the_lanes_that_run_them():
    body = """
Y[t] = 0
if t % 2:
    Y[t] = T.activemask() << 32 | T.ballot_sync(X[t] > 20, 0x0FFFFFFF)
T.sync_warp()
"""
    x = THREADS.astype("int32")
    k, votes = on_threads(body, x, "uint64"), [0x0AA00000, 0x0AAAAAAA]
    assert k(x).tolist() == [t % 2 * (0xAAAAAAAA << 32 | votes[t // 32]) for t in range(64)]
    assert_valid_cxx(k.source)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("Y[t] = T.shfl_xor(X[t], 1, 12)", "power of two"),
        ("for j in T.Parallel(64): Y[j] = T.ballot(X[j])", "inside T.Parallel"),
        ("Y[T.thread_binding(32)] = 0", "the threads have the extents"),
    ],
)
def test_refusals(body, words):
    with pytest.raises(al.KernelError, match=words):
        on_threads(body, THREADS)
