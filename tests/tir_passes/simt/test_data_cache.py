"""Threads bypass their cache of GM to read what was written past it."""

import re

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.programs import small


def doubling(writer):
    @T.prim_func
    def main(X: T.Tensor((2, 64), "float32"), Y: T.Tensor((2, 64), "float32")):
        with T.Kernel(2) as core:
            x = T.alloc_shared((64,), "float32")
            if writer == "a copy":
                T.copy(X[core, :], x)
                T.copy(x, Y[core, :])
            else:
                row = 1 - core if writer == "another core" else core
                with T.SimtVF(threads=64):
                    T.copy(X[row, :], Y[row, :])
            if writer == "another core":
                T.sync_all()
            with T.SimtVF(threads=64):
                for i in T.Parallel(64):
                    Y[core, i] += X[core, i]

    return al.compile(main, out_idx=1)


@pytest.mark.parametrize(
    ("writer", "count"), [("a copy", 1), ("another core", 1), ("its own threads", 0)]
)
def test_the_cache_is_bypassed_only_where_it_may_be_stale(writer, count):
    kernel, x = doubling(writer), small((2, 64))
    np.testing.assert_array_equal(kernel(x), 2 * x)
    assert re.findall(r"asc_ldcg\(.*?([XY])", kernel.source) == ["Y"] * count
    assert_valid_cxx(kernel.source)
