"""Layouts: any shape on any number of threads, in registers where the indices allow it."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from tests.kernels.programs import SIMD, Program, small
from tests.kernels.random_programs import random_program
from tests.tir_passes.simt.regions import (
    barriers,
    check_on_fragments,
    refusal,
    simt,
    threaded,
    zeros,
)

CENTRE = """
    T.reduce(x, rows, "max", 1, True)
    T.reduce(x, columns, "sum", 0, False)
    for i, j in T.Parallel({0}, {1}):
        x[i, j] = x[i, j] - rows[i] + columns[j]
"""


def centring(rows, columns):
    tiles = {"x": small((rows, columns)), "rows": zeros(rows), "columns": small(columns)}
    return Program(CENTRE.format(rows, columns), tiles)


def in_ub(program, threads):
    """The fragments that did not stay in registers."""
    lines = program.compile(simt(threads)).source.splitlines()
    return {line.split()[1].split("_part")[0] for line in lines if "_part(TPosition" in line}


@pytest.mark.parametrize(
    ("shape", "threads"),
    [
        ((1, 1), 1),
        ((3, 5), 7),
        ((7, 100), 32),
        ((7, 100), 100),
        ((9, 33), 96),
        ((130, 3), 33),
        ((5, 300), 1000),
        ((40, 70), 2048),
    ],
)
def test_broadcasts_and_reductions_stay_in_registers(shape, threads):
    assert not in_ub(check_on_fragments(centring(*shape), threads), threads)


@pytest.mark.parametrize(
    ("statement", "moved"),
    [
        ("y[i, j] = x[j, i]", set()),
        ("y[i, j] = x[i, j] + x[j, i]", {"x"}),
        ("y[i, j] = x[i, j ^ 1]", {"x"}),
        ("y[i, j] = x[i, i]", {"x"}),
        ("y[i, 39 - j] = x[i, j]", {"y"}),
        ("y[i, j] = x[i, j] * scales[i, j // 10]", set()),
    ],
)
def test_a_fragment_goes_to_ub_only_if_threads_need_each_others_elements(statement, moved):
    tiles = {"x": small((40, 40)), "y": zeros((40, 40)), "scales": small((40, 4))}
    program = Program(f"for i, j in T.Parallel(40, 40):\n    {statement}", tiles)
    assert in_ub(check_on_fragments(program, 128), 128) == moved


def test_fragments_that_would_overflow_the_stack_go_to_ub():
    assert in_ub(check_on_fragments(centring(4, 2500), 32), 32) == {"x"}


def test_the_round_trip_is_visible_in_the_tir():
    program = Program("T.reduce_sum(x, y, dim=1)", {"x": small((8, 128)), "y": zeros(8)})
    kernel = program.compile(simt(128))
    text = kernel.stages["input"]
    region = text[text.index("simt_vf") :]
    assert region.count('scope="local.fragment"') == 2
    assert region.index("copy") < region.index("reduce") < region.rindex("copy")
    assert "float x_frag[8];" in kernel.source


@pytest.mark.parametrize("clear", [True, False])
@pytest.mark.parametrize(("shape", "dim"), [((4, 8000), 1), ((9000, 2), 1), ((3, 9000), 0)])
def test_a_tile_too_large_for_registers_is_reduced_straight_from_ub(shape, dim, clear):
    tiles = {"x": small(shape), "y": small(shape[1 - dim])}
    program = Program(f"T.reduce(x, y, 'sum', {dim}, {clear})", tiles)
    program.check(simt(32), optimise=[True])
    assert "x_frag" not in program.compile(simt(32)).source


@pytest.mark.parametrize("fragments", [[], ["x"], ["y"], ["x", "y"]])
def test_each_pairing_of_ub_and_fragment(fragments):
    tiles = {"x": small((6, 70), "int16"), "y": small(6, "int32")}
    check_on_fragments(Program("T.reduce(x, y, 'absmax', 1, False)", tiles), 128, fragments)


@pytest.mark.parametrize("threads", [64, 100])
def test_every_thread_can_read_a_result(threads):
    body = """
        total = T.alloc_fragment((1,), "float32")
        T.reduce_sum(x, total, dim=0)
        y[t] = total[0] + t
    """
    x = small(300)
    out = threaded(body, x=x, y=zeros(threads)).emulated(simt(threads))
    np.testing.assert_array_equal(out["y"], x.sum() + np.arange(threads))


@pytest.mark.parametrize(
    ("shape", "dim", "threads", "spans_warps"),
    [
        ((8, 1024), 1, 128, True),
        ((7, 100), 1, 128, True),
        ((3, 5, 300), 2, 256, True),
        ((300, 3), 0, 100, False),
        ((16, 32), 1, 128, False),
        ((512, 64), 1, 128, False),
    ],
)
def test_batch_shares_barriers_and_changes_no_bit(shape, dim, threads, spans_warps):
    x = np.random.default_rng(0).standard_normal(shape, "float32")
    tiles = {"x": x, "y": small(tuple(np.delete(shape, dim).tolist()))}
    one, four = (Program(f"T.reduce_sum(x, y, {dim}, False, batch={n})", tiles) for n in (1, 4))
    results = [program.emulated(simt(threads))["y"] for program in (one, four)]
    assert results[0].tobytes() == results[1].tobytes()
    np.testing.assert_allclose(results[0], x.sum(dim) + tiles["y"], atol=1e-4)
    before, after = barriers(one, threads), barriers(four, threads)
    assert after < before if spans_warps else after <= before


def test_batch_outputs_share_one_pair_of_barriers():
    tiles = {"x": small((8, 1024)), "y": zeros(8)}
    counts = [
        barriers(Program(f"T.reduce_max(x, y, batch={n})", tiles), 128) for n in (1, 3, 4, 99)
    ]
    assert counts == [16, 6, 4, 1]  # a single batch needs no barrier after it


@pytest.mark.parametrize("batch", [1, 4])
def test_extents_that_are_known_only_at_run_time(batch):
    body = f"T.reduce(x[0:m, 0:k, 1:n], y[0:m, 0:k], 'sum', 2, True, {batch})"
    tiles = {"x": small((3, 5, 200)), "y": small((3, 5))}
    expected = tiles["y"].copy()
    expected[:2, :3] = tiles["x"][:2, :3, 1:150].sum(axis=2)
    out = Program(body, tiles, {"m": 2, "k": 3, "n": 150}).emulated(simt(128))
    np.testing.assert_array_equal(out["y"], expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("kind", ["max", "min", "absmax"])
def test_extremes_equal_the_simd_paths_bit_for_bit(kind, dtype):
    x = small((6, 130), dtype)
    x[0], x[1], x[2], x[3, 77] = -0.0, 0.0, -np.inf, np.nan
    x[0, 70], x[1, 129] = 0.0, -0.0
    program = Program(f"T.reduce_{kind}(x, y)", {"x": x, "y": small(6, dtype)})
    assert program.emulated(simt(128))["y"].tobytes() == program.emulated(SIMD)["y"].tobytes()


@pytest.mark.parametrize("seed", range(12))
def test_random_kernels_on_fragments(seed):
    check_on_fragments(random_program(seed), [32, 96, 100, 1024][seed % 4])


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(0, 1000, 50))
def test_many_random_kernels_on_fragments(first):
    for seed in range(first, first + 50):
        check_on_fragments(random_program(seed), [1, 7, 32, 96, 100, 128, 1024][seed % 7])


def clipped_rows(pad_value, staging):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 50), "float16"), Y: T.Tensor((50,), "float32")):
        with T.Kernel(1), T.SimtVF(threads=64):
            x = staging((4, 50), "float32")
            total = T.alloc_fragment((50,), "float32")
            T.clear(total)
            for tile in range(T.ceildiv(rows, 4)):
                T.copy(X[tile * 4, 0], x, pad_value=pad_value)
                T.reduce_sum(x, total, dim=0, clear=False)
            T.copy(total, Y)

    return al.compile(main, out_idx=1)


@pytest.mark.parametrize("staging", [T.alloc_fragment, T.alloc_shared])
def test_a_copy_from_gm_is_clipped(staging):
    x = small((10, 50), "float16")
    np.testing.assert_array_equal(clipped_rows(0, staging)(x), x.sum(0))
    with pytest.raises(emulator.Fault, match="uninitialized"):
        clipped_rows(None, staging)(x)


def test_a_fragment_cannot_outlive_its_region():
    def build(second):
        @T.prim_func
        def main(X: T.Tensor((64,), "float32")):
            with T.Kernel(1):
                part = T.alloc_fragment((64,), "float32")
                with T.SimtVF(threads=32):
                    T.fill(part, 3)
                    T.copy(part, X)
                if second:
                    with T.SimtVF(threads=32):
                        T.copy(part, X)

        return al.compile(main, out_idx=0)

    assert set(build(False)()) == {3}
    with pytest.raises(al.KernelError, match="`part`"):
        build(True)


def test_simt_leaves_216_kib_of_ub():
    program = Program("T.fill(x, 1)", {"x": zeros(220 * 256)})
    program.compile(SIMD)
    error = refusal(program)
    assert error.code == "ub-overflow"
    assert "216 KiB" in str(error)
