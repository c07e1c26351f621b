"""Kernels that run on the cube core alone."""

import random

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from ascend_lang.hardware.dtypes import ALL_TYPES
from tests.cxx.syntax import assert_valid_cxx
from tests.tir_passes.cube.matrices import assert_equal, product, sum_type, whole
from tests.tir_passes.sync.mutations import survivors

TYPES = ("float16", "bfloat16", "float32", "int8", "float8_e4m3fn", "float8_e5m2")
# Where an operand that has K as its first axis gets turned.
WAYS = ("plain", "in gemm", "to L1", "to L0", "plain L0", "L0 in gemm")


def turned(shape, is_turned):
    return shape[:: -1 if is_turned else 1]


@T.macro
def operand(X, start, step, size, depth, way, alloc_l0):
    """A tile of `X`, and whether T.gemm gets it with K first."""
    k_first, in_l1 = "plain" not in way, way not in ("plain", "plain L0", "to L1")
    tile = T.alloc_l1(turned((size, depth), in_l1), X.dtype)
    T.copy(X[turned((start, step * depth), k_first)], tile, transpose=way == "to L1")
    if "L0" in way:
        loaded = alloc_l0(turned((size, depth), way == "L0 in gemm"), X.dtype)
        T.copy(tile, loaded, transpose=way == "to L0")
        tile = loaded
    return tile, "in gemm" in way


def tiled(tile, dtype="float16", ways=("plain", "plain"), stages=2, turns_result=False):
    """`A @ B.T` for any sizes."""
    (m, n, k), (height, width, depth) = map(T.dynamic, "mnk"), tile
    shapes = [turned((size, k), "plain" not in way) for size, way in zip((m, n), ways, strict=True)]

    @T.prim_func
    def main(
        A: T.Tensor(shapes[0], dtype),
        B: T.Tensor(shapes[1], dtype),
        C: T.Tensor(turned((m, n), turns_result), sum_type(dtype)),
    ):
        with T.Kernel(2) as core:
            total = T.alloc_l0c((height, width), sum_type(dtype))
            for i, j in T.Persistent([T.ceildiv(m, height), T.ceildiv(n, width)], 2, core):
                for step in T.Pipelined(T.ceildiv(k, depth), num_stages=stages):
                    a, a_turned = operand(A, i * height, step, height, depth, ways[0], T.alloc_l0a)
                    b, b_turned = operand(B, j * width, step, width, depth, ways[1], T.alloc_l0b)
                    T.gemm(a, b, total, a_turned, not b_turned, clear_accum=step == 0)
                corner = turned((i * height, j * width), turns_result)
                T.copy(total, C[corner], transpose=turns_result)

    return al.compile(main, out_idx=2)


def check_tiled(rng, sizes, tile, dtype="float16", ways=("plain", "plain"), **how):
    kernel = tiled(tile, dtype, ways, **how)
    for m, n, k in sizes:
        pair = whole(rng, (m, k), dtype), whole(rng, (n, k), dtype)
        given = [x if "plain" in way else x.T.copy() for x, way in zip(pair, ways, strict=True)]
        result = kernel(*given)
        assert_equal(result.T if how.get("turns_result") else result, product(*pair))
    return kernel


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.sweep) for n in range(2, 100))]
)
def test_random_shapes_tails_and_types(rng, seed):
    pick = random.Random(seed)
    tile = [pick.choice([1, 2, 8, 16, 17, 32, 40, 48, 64, 100, 128]) for _ in range(3)]
    sizes = [[pick.randint(1, 3 * size) for size in tile] for _ in range(2)]
    how = {"stages": pick.randint(1, 3), "turns_result": pick.random() < 0.25}
    check_tiled(rng, sizes, tile, pick.choice(TYPES), pick.choices(WAYS, k=2), **how)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("tile", "dtype", "ways"),
    [
        ((256, 256, 200), "bfloat16", ("plain", "in gemm")),
        ((4096, 16, 12), "float16", ("plain", "plain")),
        ((16, 4096, 12), "float16", ("plain", "plain")),
        ((1500, 32, 20), "float32", ("in gemm", "plain")),
        ((16, 16, 3000), "int8", ("in gemm", "in gemm")),
        ((20, 2000, 33), "int8", ("plain", "in gemm")),
    ],
)
def test_a_tile_too_large_for_l0_is_multiplied_in_pieces(rng, tile, dtype, ways):
    check_tiled(rng, [(tile[0] - 1, tile[1], tile[2] + 1)], tile, dtype, ways)


@pytest.mark.sweep
def test_every_flag_is_needed_and_the_text_is_valid(rng):
    kernel = check_tiled(rng, [(40, 70, 100)], (16, 32, 32), ways=("plain", "in gemm"))
    a, b = whole(rng, (48, 160)), whole(rng, (160, 64))
    assert survivors(kernel, lambda broken: broken(a, b)) == []
    assert "__cube__" in kernel.source
    assert_valid_cxx(kernel.source)


def product_then(finish, shape=(40, 24), dtype="float16", result="float32", **gemm):
    """A kernel that multiplies, and runs `finish(total, C, s)`."""
    m, n = shape

    @T.prim_func
    def main(
        A: T.Tensor((m, 32), dtype),
        B: T.Tensor((n, 32), dtype),
        C: T.Tensor(shape, result),
        s: T.float32,
    ):
        with T.Kernel(1):
            a, b = T.alloc_l1((m, 32), dtype), T.alloc_l1((n, 32), dtype)
            total = T.alloc_l0c(shape, sum_type(dtype))
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, total, transpose_B=True, clear_accum=True)
            finish(total, C, s)

    return al.compile(main)


@pytest.mark.parametrize(
    ("dtype", "result", "scale"),
    [
        ("float16", "bfloat16", None),
        ("int8", "float16", None),
        ("float16", "float32", -0.25),
        ("float16", "float16", 0.5),
        ("float16", "bfloat16", 3.0),
        ("float16", "float8_e4m3fn", 0.125),
        ("float16", "int8", 9.0),
        ("int8", "bfloat16", 0.5),
        ("int8", "uint8", 2.0),
    ],
)
@pytest.mark.parametrize("relu", [False, True])
def test_the_copy_out_scales_rectifies_and_converts(rng, dtype, result, scale, relu):
    def finish(total, C, s):
        T.copy(total, C, scale=None if scale is None else s, relu=relu)

    kernel, element = product_then(finish, dtype=dtype, result=result), ALL_TYPES[result]
    a, b, c = whole(rng, (40, 32), dtype), whole(rng, (24, 32), dtype), whole(rng, (40, 24), result)
    kernel(a, b, c, scale or 1.0)
    exact = product(a, b)
    exact = (np.maximum(exact, 0) if relu else exact) * (scale or 1)
    assert_equal(
        c, np.clip(exact, element.lowest, element.highest).astype(element.numpy).astype("f8")
    )


@pytest.mark.sweep
def test_an_accumulator_adds_into_a_tensor(rng):
    kernel = product_then(lambda total, C, _: T.atomic_add(C, total))
    a, b, c = whole(rng, (40, 32)), whole(rng, (24, 32)), np.ones((40, 24), "float32")
    kernel(a, b, c, 0.0)
    assert_equal(c, product(a, b) + 1)


@pytest.mark.parametrize(
    ("n", "dtype", "bias_type"),
    [(24, "float16", "float32"), (40, "bfloat16", "bfloat16"), (1100, "int8", "int32")],
)
def test_a_bias_is_added_once(rng, n, dtype, bias_type):
    @T.prim_func
    def main(
        A: T.Tensor((20, 96), dtype),
        B: T.Tensor((n, 96), dtype),
        Bias: T.Tensor((n,), bias_type),
        C: T.Tensor((20, n), sum_type(dtype)),
    ):
        with T.Kernel(1):
            a, b = T.alloc_l1((20, 32), dtype), T.alloc_l1((n, 32), dtype)
            bias, total = T.alloc_l1((n,), bias_type), T.alloc_l0c((20, n), sum_type(dtype))
            T.copy(Bias, bias)
            for k in T.Pipelined(3, num_stages=2):
                T.copy(A[0, k * 32], a)
                T.copy(B[0, k * 32], b)
                T.gemm(a, b, total, transpose_B=True, clear_accum=k == 0, bias=bias)
            T.copy(total, C)

    a, b, bias = (
        whole(rng, (20, 96), dtype),
        whole(rng, (n, 96), dtype),
        whole(rng, n, bias_type, 50),
    )
    assert_equal(al.compile(main, out_idx=3)(a, b, bias), product(a, b) + bias.astype("f8"))


def test_slices_stacks_fills_and_a_result_that_goes_back_to_l1(rng):
    @T.prim_func
    def main(
        A: T.Tensor((2, 64, 32), "float16"),
        B: T.Tensor((48, 32), "float16"),
        depth: T.int32,
        C: T.Tensor((2, 64, 48), "float32"),
        Sums: T.Tensor((64, 5), "float32"),
    ):
        with T.Kernel(1):
            a, b = T.alloc_l1((2, 64, 32), "float16"), T.alloc_l1((48, 32), "float16")
            again, ones = T.alloc_l1((64, 48), "float16"), T.alloc_l1((5, 48), "float16")
            total, sums = T.alloc_l0c((2, 64, 48)), T.alloc_l0c((64, 5))
            T.copy(A, a)
            T.copy(B, b)
            T.clear(total)
            T.gemm(a[0, :32], b[16:], total[0, 32:, :32], transpose_B=True)
            T.gemm(a[1, :, :depth], b[:, :depth], total[1], transpose_B=True)
            T.copy(total, C)
            T.copy(total[1], again)
            T.fill(ones, 1)
            T.gemm(again, ones, sums, transpose_B=True, clear_accum=True)
            T.copy(sums, Sums)

    kernel, a, b = al.compile(main, out_idx=[3, 4]), whole(rng, (2, 64, 32)), whole(rng, (48, 32))
    for depth in (0, 7, 32):
        expected = np.zeros((2, 64, 48))
        expected[0, 32:, :32] = product(a[0, :32], b[16:])
        expected[1] = product(a[1, :, :depth], b[:, :depth])
        c, sums = kernel(a, b, depth)
        assert_equal(c, expected)
        assert_equal(sums, expected[1].sum(axis=1, keepdims=True).repeat(5, axis=1))


@pytest.mark.sweep
def test_what_lies_outside_a_tensor_loads_as_zeros(rng):
    @T.prim_func
    def main(
        A: T.Tensor((20, 20), "float16"),
        B: T.Tensor((40, 40), "float16"),
        Rows: T.Tensor((4,), "int32"),
        row: T.int32,
        column: T.int32,
        C: T.Tensor((36, 40), "float32"),
    ):
        with T.Kernel(1):
            a, b = T.alloc_l1((36, 40), "float16"), T.alloc_l1((40, 40), "float16")
            total = T.alloc_l0c((36, 40))
            T.copy(A[row, column], a[:32])
            T.copy(B[Rows, :], a[32:])
            T.copy(B, b)
            T.gemm(a, b, total, clear_accum=True)
            T.copy(total, C)

    kernel, a, identity = al.compile(main, out_idx=5), whole(rng, (20, 20)), np.eye(40, dtype="f2")
    rows, padded = np.array([3, -1, 39, 3], "int32"), np.pad(a, 100)
    for row, column in ((-5, 3), (11, 19), (-40, 0), (25, 0), (0, 60)):
        c = kernel(a, identity, rows, row, column)
        assert_equal(c[:32], padded[100 + row : 132 + row, 100 + column : 140 + column])
        assert_equal(c[32:], identity[rows] * (rows >= 0)[:, None])
    with pytest.raises(emulator.Fault, match="the columns of `a` start before `A`"):
        kernel(a, identity, rows, 0, -1)


def test_an_accumulator_that_is_never_cleared_is_reported(rng):
    @T.prim_func
    def main(A: T.Tensor((16, 16), "float16"), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(1):
            a, total = T.alloc_l1((16, 16), "float16"), T.alloc_l0c((16, 16))
            T.copy(A, a)
            T.gemm(a, a, total)
            T.copy(total, C)

    with pytest.raises(emulator.Fault) as caught:
        al.compile(main, out_idx=1)(whole(rng, (16, 16)))
    assert caught.value.code == "uninitialized"


def test_cube_cores_meet_at_a_barrier_before_they_add_their_parts(rng):
    @T.prim_func
    def main(A: T.Tensor((16, 64), "float32"), C: T.Tensor((16, 16), "float32")):
        with T.Kernel(4) as core:
            a, total = T.alloc_l1((16, 16), "float32"), T.alloc_l0c((16, 16))
            T.set_hf32_mode("nearest_even")
            T.copy(A[0, core * 16], a)
            T.gemm(a, a, total, transpose_B=True, clear_accum=True)
            if core == 0:
                T.copy(total, C)
            T.ascend_sync_inter_arrive("PIPE_FIX", 0)
            T.ascend_sync_inter_wait("PIPE_FIX", 0)
            if core != 0:
                T.atomic_add(C, total)

    kernel, a = al.compile(main, out_idx=1), whole(rng, (16, 64), "float32")
    assert kernel.is_cooperative and "__mix__(1, 0)" in kernel.source
    assert_equal(kernel(a * np.float32(1 + 2**-13)), product(a, a))  # HF32 rounds that away


@pytest.mark.parametrize(
    ("dtype", "scale_type", "in_l0", "k_first"),
    [
        ("float8_e4m3fn", "float8_e8m0fnu", False, False),
        ("float8_e5m2", "uint16", True, False),
        ("float4_e2m1fn", "uint8", False, False),
        ("float8_e4m3fn", "uint16", False, True),
        ("float8_e4m3fn", "uint8", True, True),
    ],
)
def test_block_scaled_products(rng, dtype, scale_type, in_l0, k_first):
    m, n, k, depth = 250, 40, 448, 128 if in_l0 else 256
    run = 32 * ALL_TYPES[scale_type].bytes

    @T.macro
    def factor(X, S, step, alloc, alloc_scales):
        size = S.shape[0]
        x, s = (
            T.alloc_l1(turned((size, depth), k_first), dtype),
            T.alloc_l1((size, depth // run), scale_type),
        )
        T.copy(X[turned((0, step * depth), k_first)], x)
        T.copy(S[0, step * (depth // run)], s)
        if in_l0:
            loaded = alloc(x.shape, dtype)
            beside = alloc_scales(loaded, scale_type, s.shape)
            T.copy(x, loaded)
            T.copy(s, beside)
            x, s = loaded, beside
        return x, s

    @T.prim_func
    def main(
        A: T.Tensor(turned((m, k), k_first), dtype),
        B: T.Tensor(turned((n, k), k_first), dtype),
        SA: T.Tensor((m, k // run), scale_type),
        SB: T.Tensor((n, k // run), scale_type),
        C: T.Tensor((m, n), "float32"),
    ):
        with T.Kernel(1):
            total = T.alloc_l0c((m, n))
            for step in T.Pipelined(al.cdiv(k, depth), num_stages=2):
                a, sa = factor(A, SA, step, T.alloc_l0a, T.alloc_l0a_sf)
                b, sb = factor(B, SB, step, T.alloc_l0b, T.alloc_l0b_sf)
                T.gemm_blockscaled(a, b, total, sa, sb, k_first, not k_first, step == 0)
            T.copy(total, C)

    values, given, scales = [], [], []
    for size in (m, n):
        x, exponents = rng.integers(-2, 3, (size, k)), rng.integers(125, 130, (size, k // 32))
        values.append(x * np.exp2(exponents - 127.0).repeat(32, axis=1))
        scales.append(exponents.astype("uint8").view(ALL_TYPES[scale_type].numpy))
        codes = (2 * abs(x) + 8 * (x < 0)).astype("uint8")  # of 0, 1 and 2 in E2M1
        packed = codes[:, ::2] | codes[:, 1::2] << 4
        stored = packed if "float4" in dtype else x.astype("float32").astype(ALL_TYPES[dtype].numpy)
        given.append(stored.T.copy() if k_first else stored)
    kernel = al.compile(main, out_idx=4)
    assert_equal(kernel(*given, *scales), product(*values))
    assert_valid_cxx(kernel.source)
