"""Removing a flag or a barrier from a ready kernel is reported, unless it is redundant."""

import numpy as np
import pytest

from ascend_lang import library
from ascend_lang.testing import random
from examples.kernels import reduce_tile, rms_norm, softmax
from tests.tir_passes.sync.mutations import FINAL_BARRIER, survivors

EPS = 1e-6


def halves(*shape):
    return random(shape, "bfloat16")


def on_threads(shape, dim):
    return reduce_tile(shape, (shape[1 - dim],), "float32", "sum", dim, simd=False), random(shape)


# Enough rows that some core takes three tiles, and so uses a copy of each buffer again.
RUNS = {
    "softmax": lambda: (softmax(1000, cores=2), random((21, 1000))),
    "rms_norm": lambda: (rms_norm(7168), halves(260, 7168), halves(7168), EPS),
    "masked_softmax": lambda: (
        library.masked_softmax(4096),
        random((260, 4096)),
        random((260, 4096), "bool"),
    ),
    "layer_norm": lambda: (library.layer_norm(4096), halves(260, 4096), *halves(2, 4096), EPS),
    "residual_rms_norm": lambda: (
        library.residual_rms_norm(7168),
        *halves(2, 130, 7168),
        halves(7168),
        EPS,
    ),
    "rms_norm_backward": lambda: (
        library.rms_norm_backward(7168),
        *halves(2, 260, 7168),
        halves(7168),
        EPS,
    ),
    "cross_entropy": lambda: (
        library.cross_entropy(151936),
        halves(130, 151936),
        np.arange(130, dtype="int32"),
    ),
    "top_k": lambda: (library.top_k(256, 8), random((1000, 256))),
    "threads, long rows": lambda: on_threads((2, 1000), 1),
    "threads, short rows": lambda: on_threads((100, 7), 0),
}
REDUNDANT = {
    # `dw` is stored and loaded again through the same registers, which the chip keeps in order.
    "rms_norm_backward": ["VEC_ALL, Reg::MemType::VEC_ALL"],
    # The inner loop's four trips already hold the next load of `picked` behind the vector pipe.
    "cross_entropy": ["V_MTE2"],
    # The scatter's index comes, through `best`, from the loads that it must not overtake.
    "top_k": ["VEC_LOAD, Reg::MemType::VEC_STORE"],
    # The second barrier of a pair guards the scratch against an exchange that never comes.
    "threads, short rows": ["asc_syncthreads"],
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", RUNS)
def test_only_redundant_flags_and_barriers_go_unmissed(name):
    kernel, *arguments = RUNS[name]()
    found = survivors(kernel, lambda broken: broken(*arguments))
    assert found.pop() == FINAL_BARRIER
    for line, expected in zip(found, REDUNDANT.get(name, []), strict=True):
        assert expected in line
