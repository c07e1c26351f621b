"""Calls on tensors where cores and trips run as one batch, and in the cycle model."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.tensor import (
    test_addressing,
    test_arithmetic,
    test_casts,
    test_compare,
    test_moves,
    test_reductions,
)
from tests.emulator.ops.tensor.forms import label

CORES, TILES, TILE = 3, 10, 256
KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void k(__gm__ float* X, __gm__ float* Y) {
    GlobalTensor<float> x, y; x.SetGlobalBuffer(X); y.SetGlobalBuffer(Y);
    LocalMemAllocator<> ub;
    auto a = ub.Alloc<float>(256), b = ub.Alloc<float>(256), w = ub.Alloc<float>(1024);
    auto index = ub.Alloc<uint32_t>(256); auto m = ub.Alloc<uint8_t>(32);
    for (int32_t tile = 0; tile < 10; ++tile) {
        int32_t at = (GetBlockIdx() * 10 + tile) * 256; uint64_t n;
        DataCopy(a, x[at], 256); PipeBarrier<PIPE_ALL>();
        Duplicate(b, 0.0f, 256);
        %s
        PipeBarrier<PIPE_ALL>(); DataCopy(y[at], b, 256); PipeBarrier<PIPE_ALL>();
    }
}"""
COUNT_UP = "CreateVecIndex(index.ReinterpretCast<int32_t>(), 0, 256);"
BODIES = {
    "Compares(m, a, 0.0f, CMPMODE::GT, 256);"
    "Select(b, m, a, 1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);": lambda a: np.where(
        a > 0, a, 1
    ),
    "Compares(m, a, 0.0f, CMPMODE::GT, 256);"
    "GatherMask(b, a, m.ReinterpretCast<uint32_t>(), true, 256, {1, 1, 0, 0}, n);": lambda a: a[
        a > 0
    ],
    "GatherMask(b, a, 1, false, 0, {1, 4, 8, 0}, n);"
    "GatherMask(b[n], a, 2, false, 0, {1, 4, 8, 0}, n);": lambda a: np.r_[a[::2], a[1::2]],
    f"{COUNT_UP} Sort<float, true>(w, a, index, w[512], 8); Extract(w[512], index, w, 8);"
    "ShiftLeft(index, index, 2, 256); Gather(b, a, index, 0, 256);": lambda a: -np.sort(-a),
    f"{COUNT_UP} Sort32(w, a, index, 4); uint16_t each[4] = {{32, 32, 32, 32}};"
    "MrgSort<float>(w[512], {w, w[64], w[128], w[192]}, {each, false, 15, 1});"
    "Extract(b, index, w[512], 4);": lambda a: -np.sort(-a[:128]),
    "ReduceMax(b, a, w, 250, true);": lambda a: [
        a[:250].max(),
        np.uint32(a[:250].argmax()).view("f4"),
    ],
    "DeInterleave(w, w[128], a, 256); Interleave(b, b[64], w, w[128], 64);": lambda a: a[:128],
}


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body[-50:])
def test_each_tile_of_each_core_gets_its_own_result(body):
    x = np.random.default_rng(0).integers(-99, 99, (CORES * TILES, TILE)).astype("f4")
    y, expected = np.ones_like(x), np.zeros_like(x)
    for row, tile in zip(expected, x, strict=True):
        result = BODIES[body](tile)
        row[: len(result)] = result
    emulator.load(KERNEL % body).launch("k", x, y, blocks=CORES)
    np.testing.assert_array_equal(y, expected)


def profile_of(case):
    arrays = [array.copy() for array in (*case.inputs.values(), case.expected)]
    return emulator.load(case.source).profile("test", *arrays)


FAMILIES = test_addressing, test_arithmetic, test_casts, test_compare, test_moves, test_reductions
EVERY_CALL = [
    pytest.param(case, marks=[pytest.mark.sweep] * bool(number % 12), id=label(case)[-50:])
    for family in FAMILIES
    for number, case in enumerate(family.CASES)
]


@pytest.mark.parametrize("case", EVERY_CALL)
def test_every_call_takes_cycles(case):
    profile = profile_of(case)
    assert sum(profile.instructions.values()) > 0
    assert profile.vector_cycles > 0
