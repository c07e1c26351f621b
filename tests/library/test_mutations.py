"""Removing a flag or a barrier from a ready kernel is reported."""

import numpy as np
import pytest

from ascend_lang import library
from ascend_lang.testing import random
from examples.kernels import reduce_tile, rms_norm, softmax
from tests.tir_passes.sync.mutations import survivors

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
    "softmax in place": lambda: (library.softmax(16000), random((200, 16000))),
    "softmax in pieces": lambda: (library.softmax(70000), random((130, 70000))),
    "quantize_per_token": lambda: (library.quantize_per_token(7168), halves(520, 7168)),
    "quantize_per_group": lambda: (library.quantize_per_group(7168), halves(520, 7168)),
    "swiglu": lambda: (library.swiglu(4096), halves(520, 8192)),
    "swiglu_backward": lambda: (
        library.swiglu_backward(4096),
        halves(260, 4096),
        halves(260, 8192),
    ),
    "gelu": lambda: (library.gelu(7168), halves(520, 7168)),
    "rope": lambda: (library.rope(64, 128), halves(520, 64, 128), *random((2, 520, 64))),
    "top_k": lambda: (library.top_k(256, 8), random((8200, 256))),
    "write_cache": lambda: (
        library.write_cache(1, 64, 16),
        *halves(2, 2200, 1, 64),
        *halves(2, 140, 16, 1, 64),
        np.arange(2200, dtype="int32"),
    ),
    "merge_states": lambda: (
        library.merge_states(64, 128),
        *[halves(130, 64, 128), random((130, 64))] * 2,
    ),
    "unpermute": lambda: (
        library.unpermute(4096, 4),
        halves(9, 4096),
        random((260, 4), "int32", low=0, high=8),
        random((260, 4)),
    ),
    "threads, long rows": lambda: on_threads((2, 1000), 1),
    "threads, short rows": lambda: on_threads((100, 7), 0),
}
QUICK = ("softmax", "threads, short rows")
# The barriers between scatters are there for any indices, and these runs' indices need none.
SPARE = {"top_k": ("Reg::LocalMemBar",)}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.sweep] * (name not in QUICK)) for name in RUNS]
)
def test_removing_any_flag_or_barrier_is_reported(name):
    kernel, *arguments = RUNS[name]()
    assert not survivors(kernel, lambda broken: broken(*arguments), SPARE.get(name, ()))
