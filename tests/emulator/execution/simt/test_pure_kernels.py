"""Kernels that threads run from the start, with pointers that name no memory."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import edited, fault_of, kernel, line_of, run

SUMS = """
#include "simt_api/asc_simt.h"

template <typename T> __aicore__ T Total(const T* items, uint32_t count) {
    T total = 0;
    for (uint32_t i = 0; i < count; ++i) total += items[i];
    return total;
}
__host__ __aicore__ inline void Bump(float& place) { place += 1.0f; }

__global__ __launch_bounds__(64) void k(float* x, float* y, uint32_t rows) {
    __ubuf__ float parts[32];
    const uint32_t row = blockIdx.x, lane = threadIdx.x;
    if (row >= rows) return;
    float own[2] = {Total(x + row * 128 + lane * 4, 2), Total(&x[row * 128 + lane * 4 + 2], 2)};
    float* mine = parts + lane;
    *mine = Total(own, 2);
    Bump(*(float*)mine);
    asc_syncthreads();
    if (lane == 0) { y[row] = Total(parts, blockDim.x); Bump(y[row]); }
}
int main() { k<<<3, 32, 0, nullptr>>>(nullptr, nullptr, 0); }
"""
X = np.arange(3 * 128, dtype=np.float32).reshape(3, 128)


def test_a_pointer_may_be_into_gm_the_ub_or_a_variable():
    y = np.zeros(3, np.float32)
    run(SUMS, X, y, 3, blocks=4, threads=32)
    np.testing.assert_array_equal(y, X.sum(axis=1) + 33)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [("asc_syncthreads();", "", "race"), ("parts[32]", "parts[16]", "out-of-bounds")],
)
def test_the_checks_are_on(old, new, code):
    y = np.zeros(3, np.float32)
    assert fault_of(edited(SUMS, old, new), X, y, 3, blocks=3, threads=32).code == code


def test_a_grid_and_its_blocks_have_three_axes():
    source = """__global__ void k(uint32_t* out) {
        uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        uint32_t* own = out + block * 8 + threadIdx.y * blockDim.x + threadIdx.x;
        *own = blockIdx.z * 1000 + blockIdx.y * 100 + blockIdx.x * 10 + threadIdx.y; }"""
    out = np.zeros((2, 3, 4, 2, 4), np.uint32)
    run(source, out, blocks=(4, 3, 2), threads=(4, 2))
    z, y, x, thread, _ = np.indices(out.shape)
    np.testing.assert_array_equal(out, z * 1000 + y * 100 + x * 10 + thread)


def test_threads_are_given_to_these_kernels_alone():
    program, arguments = emulator.load(SUMS), (X, np.zeros(3, np.float32), 3)
    with pytest.raises(TypeError, match="needs `threads`"):
        program.launch("k", *arguments)
    with pytest.raises(emulator.SourceError, match="takes 1 to 64"):
        program.launch("k", *arguments, threads=65)
    with pytest.raises(ValueError, match="number of threads"):
        program.launch("k", *arguments, threads=(64, 64))
    with pytest.raises(TypeError, match="takes no `threads`"):
        emulator.load(kernel("", "")).launch("k", threads=32)


def test_a_variable_that_points_into_two_memories_is_not_emulated():
    source = edited(SUMS, "    *mine =", "    mine = y;\n    *mine =")
    with pytest.raises(emulator.SourceError, match="not emulated") as caught:
        emulator.load(source)
    assert caught.value.line == line_of(source, "mine = y")


LAST_BLOCK = """__global__ void k(int32_t* parts, uint32_t* tickets, int32_t* total) {
    __ubuf__ uint32_t ticket;
    if (threadIdx.x == 0) asc_stcg(parts + blockIdx.x, int32_t(blockIdx.x + 1));
    asc_threadfence();
    if (threadIdx.x == 0) ticket = asc_atomic_add(tickets, 1);
    asc_syncthreads();
    if (ticket == gridDim.x - 1) asc_atomic_add(total, asc_ldcg(parts + threadIdx.x));
}"""


def test_the_block_with_the_last_ticket_comes_after_the_others():
    def arguments():
        return np.zeros(4, np.int32), np.zeros(1, np.uint32), np.zeros(1, np.int32)

    run(LAST_BLOCK, *(given := arguments()), blocks=4, threads=4)
    assert given[2][0] == 10
    fence, barrier = "asc_threadfence();", "asc_syncthreads();"
    for changes in (
        (fence, ""),
        (fence, "", barrier, fence + barrier),
        ("gridDim.x - 1", "gridDim.x - 2"),
    ):
        fault = fault_of(edited(LAST_BLOCK, *changes), *arguments(), blocks=4, threads=4)
        assert (fault.code in ("race", "missing-barrier"), fault.buffer) == (True, "parts")
