"""A signal is preceded by a barrier on all pipes only if one may still be using GM."""

import re

import pytest

from tests.kernels.cases import kernel

LOAD, STORE, SIGNAL = "T.copy(X, x)", "T.copy(x, X)", "T.signal(0)"
THREADS = "with T.SimtVF(threads=32):\n  for i in T.Parallel(8):\n    {}[i] = 1"


@pytest.mark.parametrize(
    ("lines", "drained"),
    [
        ([SIGNAL], [False]),
        ([STORE, SIGNAL, SIGNAL], [True, False]),
        ([LOAD, SIGNAL, STORE, SIGNAL], [True, True]),
        ([THREADS.format("X"), SIGNAL], [True]),
        ([THREADS.format("x"), SIGNAL], [False]),
        (["T.atomic_add(X, x)", SIGNAL], [True]),
        ([STORE, "T.sync_all()", SIGNAL], [False]),
        ([f"if n > 0: {STORE}", SIGNAL], [True]),
        ([STORE, f"if n > 0: {SIGNAL}", SIGNAL], [True, True]),
        ([STORE, f"if n > 0: {SIGNAL}", "else: T.signal(1)", SIGNAL], [True, True, False]),
        ([STORE, f"for i in range(n): {SIGNAL}", SIGNAL], [True, True]),
        ([STORE, f"for i in range(2): {SIGNAL}", SIGNAL], [True, False]),
        (["for i in range(n):", f"  {SIGNAL}", f"  {STORE}"], [True]),
        (
            ["for i in range(4):", f"  {STORE}", "  if i == n: break", f"  {SIGNAL}", SIGNAL],
            [True, True],
        ),
        (
            ["for i in range(4):", f"  {STORE}", "  if i == n: continue", f"  {SIGNAL}", SIGNAL],
            [True, True],
        ),
    ],
)
def test_barriers_before_signals(lines, drained):
    body = "\n".join(["x = T.alloc_shared((8,), 'float32')", "T.clear(x)", *lines])
    source = kernel("X: T.Tensor((8,)), n: T.int32", body).source
    code = re.sub(r"//.*|DataSyncBarrier.*", "", source.partition("__global__")[2])
    barriers = re.findall(r"(PipeBarrier<PIPE_ALL>\(\);\s+)?ASCEND_LANG_SIGNAL", code)
    assert list(map(bool, barriers)) == drained
