"""A pickled kernel is its text and its signature."""

import ast
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.runtime.kernel import unpickle

VERSION_1 = Path(__file__).with_name("pickle_version_1.txt")  # the arguments of `unpickle`
X = np.arange(12, dtype="float32").reshape(3, 4)


def halves():
    rows, pitch = T.dynamic("rows, pitch")

    @T.prim_func
    def main(
        X: T.StridedTensor((rows, 2), (pitch, 1)),
        Y: T.Tensor((T.ceildiv(rows, 2),)),
        *,
        scale: T.float32 = 0.5,
    ):
        with T.Kernel(T.min(T.num_cores(), T.ceildiv(rows, 2))) as core:
            for i in T.Persistent([T.ceildiv(rows, 2)], T.num_cores(), core):
                Y[i] = X[2 * i, 1] * scale

    return al.compile(main, out_idx=1, target="Ascend950PR_9579")


@al.jit
def doubled(X):
    X: T.Tensor((3, 4))
    Y = T.empty((3, 4))
    with T.Kernel(1):
        for i, j in T.grid(3, 4):
            Y[i, j] = 2 * X[i, j]
    return Y


def test_a_kernel_comes_back_the_same():
    kernel = halves()
    kernel(X[:, :2])
    loaded = pickle.loads(pickle.dumps(kernel))
    for field in ("source", "name", "target", "ub_bytes", "is_cooperative"):
        assert getattr(loaded, field) == getattr(kernel, field)
    assert repr(loaded) == repr(kernel)
    assert loaded(X[:, :2]).tolist() == [0.5, 4.5]
    assert pickle.loads(pickle.dumps(loaded))(X[:, 2:], scale=1).tolist() == [3, 11]
    with pytest.raises(AttributeError, match="a pickle keeps no stages"):
        _ = loaded.stages


def test_jit_functions_go_by_their_names():
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert pickle.loads(pickle.dumps(al.library.softmax)) is al.library.softmax


def test_a_pickle_runs_without_tvm():
    script = """
import pickle, sys
kernel, x = pickle.load(sys.stdin.buffer)
print(kernel(x).tolist(), "tvm" in sys.modules)
"""
    stored = pickle.dumps((halves(), X[:, :2]))
    ran = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True)
    assert ran.stdout.strip() == b"[0.5, 4.5] False", ran.stderr


def test_version_1_loads_and_a_later_one_is_refused():
    version, *state = ast.literal_eval(VERSION_1.read_text())
    assert unpickle(version, *state)(X[:, :2]).tolist() == [0.5, 4.5]
    with pytest.raises(ValueError, match="has version 2: upgrade"):
        unpickle(2, *state)
