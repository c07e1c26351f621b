"""Kernels written with TVM's own `T`."""

import numpy as np
import pytest
from tvm.script import tirx as T

import ascend_lang as al
from tests.language.refusals import refused


@pytest.fixture
def a(rng):
    return rng.integers(-9, 9, (7, 100)).astype("float32")


def vector_instructions(kernel, *args):
    return kernel.profile(*args).instructions.total()


def test_a_grid_is_vectorised(a):
    @T.prim_func
    def main(A: T.Buffer((7, 100), "float32"), B: T.Buffer((7, 100), "float32"), s: T.float32):
        for i, j in T.grid(7, 100):
            mirrored = 99 - j
            value = A[i, mirrored] * s
            B[i, j] = T.if_then_else(value > 0, T.sqrt(value), T.abs(value)) + T.Cast("float32", j)

    kernel, value = al.compile(main, out_idx=1), a[:, ::-1] * 2
    expected = np.where(value > 0, np.sqrt(np.abs(value)), np.abs(value)) + np.arange(100)
    np.testing.assert_allclose(kernel(a, 2.0), expected, rtol=1e-6)
    assert vector_instructions(kernel, a, 2.0) < a.size / 2


def test_softmax_with_scratch_buffers(a):
    @T.prim_func
    def softmax(A: T.Buffer((7, 100), "float32"), B: T.Buffer((7, 100), "float32")):
        peak = T.alloc_buffer((7,), "float32")
        for i in T.parallel(7):
            peak[i] = T.min_value("float32")
            for j in range(100):
                peak[i] = T.max(peak[i], A[i, j])
            total = T.float32(0)
            for j in range(100):
                B[i, j] = T.exp(A[i, j] - peak[i])
                total = total + B[i, j]
            for j in T.vectorized(100):
                B[i, j] = B[i, j] / total

    kernel, weights = al.compile(softmax, out_idx=1), np.exp(a.astype("float64"))
    np.testing.assert_allclose(kernel(a), weights / weights.sum(1, keepdims=True), rtol=1e-5)
    assert kernel.name == "softmax" and vector_instructions(kernel, a) < a.size


def test_a_reduction_adds_to_what_the_output_holds(a):
    @T.prim_func
    def main(A: T.Buffer((7, 100), "float32"), B: T.Buffer((9,), "float32")):
        for i, j in T.grid(7, 100):
            B[i + 1] += A[i, j]

    b = np.ones(9, "float32")
    assert al.compile(main).profile(a, b).instructions["Reduce"] == 7
    np.testing.assert_array_equal(b, [1, *(1 + a.sum(axis=1)), 1])


def test_blocks_with_an_init(a):
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((7, 100), "float32"), B: T.Buffer((100,), "float32")):
        for j, k in T.grid(100, 7):
            with T.sblock("B"):
                vj, vk = T.axis.remap("SR", [j, k])
                with T.init():
                    B[vj] = T.float32(0)
                B[vj] = B[vj] + A[vk, vj]

    np.testing.assert_array_equal(al.compile(main, out_idx=1)(a), a.sum(axis=0))


def test_an_ordered_loop_keeps_its_order(a):
    @T.prim_func
    def main(A: T.Buffer((7, 100), "float32")):
        for i in range(1, 7):
            for j in range(100):
                A[i, j] = A[i - 1, j] + A[i, j]

    expected = a.cumsum(axis=0)
    al.compile(main)(a)
    np.testing.assert_array_equal(a, expected)


def test_a_parallel_loop_must_be_independent():
    @T.prim_func
    def main(A: T.Buffer((100,), "float32")):
        for j in T.parallel(99):
            A[j + 1] = A[j]

    with refused("dependence", "A[j + 1] = A[j]"):
        al.compile(main)


def test_buffers_beyond_the_ub_are_told_how_to_tile():
    @T.prim_func
    def main(A: T.Buffer((256, 256), "float32")):
        for i, j in T.grid(256, 256):
            A[i, j] = 0.0

    with refused("ub-overflow", "T.grid(256, 256)", "`A` 256 KiB", "T.Persistent"):
        al.compile(main)


def test_functions_that_the_chip_lacks():
    @T.prim_func
    def main(A: T.Buffer((8,), "float32")):
        for j in range(8):
            A[j] = T.sinh(A[j])

    with refused("unsupported", "T.sinh(A[j])", "sinh"):
        al.compile(main)
