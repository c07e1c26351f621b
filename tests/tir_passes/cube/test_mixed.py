"""Kernels that have work for both the cube core and the vector cores."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.layout import make_ascend_compact_nz_layout
from tests.cxx.syntax import assert_valid_cxx
from tests.tir_passes.cube import random_kernels
from tests.tir_passes.cube.matrices import assert_equal, product, whole
from tests.tir_passes.sync.mutations import survivors


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.sweep) for n in range(2, 100))]
)
def test_random_kernels_agree_with_numpy(seed):
    steps = random_kernels.program(seed)
    kernel = random_kernels.kernel_of(steps)
    for trips in (0, 7):
        x, p, g = random_kernels.arguments(seed)
        expected = g.copy()
        random_kernels.meaning(steps, x, p, expected, trips)
        kernel(x, p, g, trips)
        assert_equal(g, expected)


def two_layers(half, hidden=(32, 32), ub_type="float32", stages=3):
    """`relu(X @ W.T) @ V`, a tile of rows at a time. `half` is the shape of the tiles in the UB."""
    rows, (height, width) = T.dynamic("rows"), hidden
    copy = T.copy if half == hidden else T.dual_copy

    @T.prim_func
    def main(
        X: T.Tensor((rows, 16), "float16"),
        W: T.Tensor((width, 16), "float16"),
        V: T.Tensor((width, width), "float16"),
        Y: T.Tensor((rows, width), "float32"),
    ):
        with T.Kernel(1):
            x, w = T.alloc_l1((height, 16), "float16"), T.alloc_l1((width, 16), "float16")
            h, v = T.alloc_l1(hidden, "float16"), T.alloc_l1((width, width), "float16")
            first, second = T.alloc_l0c(hidden), T.alloc_l0c(hidden)
            active, y = T.alloc_shared(half, ub_type), T.alloc_shared(half, "float32")
            T.copy(W, w)
            T.copy(V, v)
            for t in T.Pipelined(T.ceildiv(rows, height), num_stages=stages):
                T.copy(X[t * height, 0], x)
                T.gemm(x, w, first, transpose_B=True, clear_accum=True)
                copy(first, active)
                for i, j in T.Parallel(*half):
                    active[i, j] = T.max(active[i, j], 0)
                copy(active, h)
                T.gemm(h, v, second, clear_accum=True)
                copy(second, y)
                copy(y, Y[t * height : (t + 1) * height, :])

    return al.compile(main, out_idx=3)


def check_two_layers(rng, kernel, rows, width):
    x, w, v = whole(rng, (rows, 16)), whole(rng, (width, 16)), whole(rng, (width, width))
    assert_equal(kernel(x, w, v), np.maximum(product(x, w), 0) @ v.astype("float64"))
    return x, w, v


@pytest.mark.parametrize(
    ("half", "hidden", "ub_type"),
    [
        ((16, 32), (32, 32), "float16"),
        ((32, 16), (32, 32), "float32"),
        ((5, 21), (10, 21), "float32"),
        ((3, 24), (6, 24), "int16"),
        ((19, 21), (19, 21), "float16"),
        ((1, 64), (1, 64), "float32"),
    ],
)
def test_tiles_of_any_shape_and_type_pass_between_the_cores(rng, half, hidden, ub_type):
    kernel = two_layers(half, hidden, ub_type)
    for rows in (0, 1, 5 * hidden[0] + 1):
        check_two_layers(rng, kernel, rows, hidden[1])


@pytest.mark.sweep
def test_every_flag_is_needed_and_the_text_is_valid(rng):
    kernel = two_layers((16, 32), ub_type="float16", stages=2)
    inputs = check_two_layers(rng, kernel, 32 * 5, 32)
    # The first step's flag also orders the load of `V`, which the planner cannot know: a later step
    # uses it, in another branch.
    spare = ["SetFlag<HardEvent::MTE2_MTE1>(0);"]
    assert survivors(kernel, lambda broken: broken(*inputs)) == spare
    assert not kernel.is_cooperative
    assert_valid_cxx(kernel.source)


@pytest.mark.sweep
def test_the_cube_works_on_later_tiles_while_it_waits_for_the_vector_cores(rng):
    serial, skewed = (two_layers((32, 64), (64, 64), "float16", stages) for stages in (1, 3))
    inputs = check_two_layers(rng, skewed, 64 * 24, 64)
    assert skewed.profile(*inputs).time_us < 0.6 * serial.profile(*inputs).time_us


def test_vector_cores_take_turns_and_the_cube_stays_near_them(rng):
    """Nothing here reuses memory, so only the limit of a flag's counter holds the cube back."""

    @T.prim_func
    def main(
        A: T.Tensor((40, 16, 16), "float16"),
        Y: T.Tensor((40, 16, 16), "float32"),
        Z: T.Tensor((40, 16, 16), "float32"),
    ):
        with T.MixedKernel(1) as (_, sid):
            a, total = T.alloc_l1((16, 16), "float16"), T.alloc_l0c((16, 16))
            y, z = T.alloc_shared((16, 16), "float32"), T.alloc_shared((8, 16), "float32")
            for t in T.Pipelined(40, num_stages=2):
                T.copy(A[t], a)
                T.gemm(a, a, total, transpose_B=True, clear_accum=True)
                T.copy(total, Y[t])
                T.copy(Y[t, sid * 8, 0], z)
                T.copy(z, Z[t, sid * 8, 0])
            for t in T.Pipelined(9, num_stages=2):
                T.copy(A[t], a)
                T.gemm(a, a, total, clear_accum=True)
                if t % 3 == sid:
                    T.copy(total, y)
                    T.copy(y, Y[t])

    a = whole(rng, (40, 16, 16))
    y, z = al.compile(main, out_idx=[1, 2])(a)
    wide = a.astype("float64")
    assert_equal(z, wide @ wide.swapaxes(1, 2))
    taken = [0, 1, 3, 4, 6, 7]
    z[taken] = wide[taken] @ wide[taken]
    assert_equal(y, z)


@pytest.mark.sweep
def test_all_cores_of_both_kinds_meet_at_a_barrier(rng):
    blocks = T.num_cube_cores()

    @T.prim_func
    def main(X: T.Tensor((blocks, 16, 16), "float16"), Y: T.Tensor((blocks, 16, 16), "float32")):
        with T.Kernel(blocks) as core:
            x = T.alloc_shared((16, 16), "float16")
            a, total = T.alloc_l1((16, 16), "float16"), T.alloc_l0c((16, 16))
            T.copy(X[core], x)
            for i, j in T.Parallel(16, 16):
                x[i, j] += 1
            T.copy(x, X[core])
            T.sync_all()
            T.copy(X[(core + 1) % blocks], a)
            T.gemm(a, a, total, clear_accum=True)
            T.copy(total, Y[core])

    kernel = al.compile(main, out_idx=1, target="Ascend950PR_9579")
    x = whole(rng, (28, 16, 16))
    next_one = np.roll(x, -1, axis=0).astype("float64") + 1
    assert_equal(kernel(x), next_one @ next_one)


@pytest.mark.sweep
def test_scalar_code_reads_a_result_before_the_next_one_arrives(rng):
    @T.prim_func
    def main(A: T.Tensor((4, 16, 16), "float16"), Y: T.Tensor((4,), "float32")):
        with T.Kernel(1):
            a, total = T.alloc_l1((16, 16), "float16"), T.alloc_l0c((16, 16))
            y = T.alloc_shared((16, 16), "float32")
            for t in range(4):
                T.copy(A[t], a)
                T.gemm(a, a, total, clear_accum=True)
                T.copy(total, y)
                Y[t] = y[t, 3]

    kernel, a = al.compile(main, out_idx=1), whole(rng, (4, 16, 16)).astype("float64")
    assert_equal(kernel(a.astype("float16")), (a @ a)[range(4), range(4), 3])
    assert survivors(kernel, lambda broken: broken(a.astype("float16"))) == []


def test_a_tile_that_is_filled_in_the_layout_of_l1_is_moved_as_it_is(rng):
    @T.prim_func
    def main(X: T.Tensor((34, 48), "float16"), Y: T.Tensor((32, 32), "float32")):
        with T.Kernel(1):
            packed = T.alloc_shared((17, 48), "float16")
            a, total = T.alloc_l1((32, 48), "float16"), T.alloc_l0c((32, 32))
            T.annotate_layout({packed: make_ascend_compact_nz_layout(packed)})
            T.dual_copy(X, packed)
            T.dual_copy(packed[:16], a)
            T.gemm(a, a, total, transpose_B=True, clear_accum=True)
            T.copy(total, Y)

    panels = whole(rng, (2, 3, 17, 16))
    a = panels[:, :, :16].swapaxes(1, 2).reshape(32, 48)
    assert_equal(al.compile(main, out_idx=1)(panels.reshape(34, 48)), product(a, a))
