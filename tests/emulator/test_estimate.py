"""`kernel.estimate` gives what `kernel.profile` does, or names the line that depends on data."""

import tracemalloc

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.emulator.estimate import blocks, cores, threads
from benchmarks.workloads import simt_softmax
from examples.kernels import rms_norm, softmax


def by_row(kind):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 192)), L: T.Tensor((rows,), "int32"), Y: T.Tensor((rows, 192))):
        with T.Kernel(3) as core:
            x, scale = T.alloc_shared((192,), "float32"), T.alloc_shared((1,), "int32")
            for r in T.Persistent([rows], 3, core, num_stages=2):
                T.copy(X[r, :], x)
                T.copy(L[r : r + 1], scale)
                factor = L[r]
                T.device_assert(0 <= factor < 1000, "an estimate takes this to hold")
                n = factor if kind == "ragged" else r % 192
                with T.SimdVF():
                    for j in T.Parallel(scale[0] if kind == "length in the UB" else n):
                        x[j] = x[j] * T.float32(factor if kind == "scaled" else scale[0])
                T.copy(x, Y[r, :])

    return al.compile(main, out_idx=2)


@pytest.mark.parametrize("rows", [0, 5, 1301])
def test_it_equals_the_profile(rows):
    kernel = softmax(100)
    expected = kernel.profile(np.ones((rows, 100), np.float32)).to_dict()
    assert kernel.estimate(rows=rows).to_dict() == expected


@pytest.mark.parametrize("kind", ["causal", "scaled"])
def test_lengths_may_vary_and_data_may_be_loaded(kind):
    kernel = by_row(kind)
    found = kernel.estimate(rows=200)
    expected = kernel.profile(np.ones((200, 192), np.float32), np.arange(200, dtype=np.int32))
    assert (found.instructions, found.time_us) == (expected.instructions, expected.time_us)


def test_a_models_size_takes_little_memory_and_needs_no_eps():
    kernel = rms_norm(512)
    small = kernel.estimate(rows=128, eps=1e-6)
    tracemalloc.start()
    large = kernel.estimate(rows=128 * 256)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert large.instructions["StoreAlign"] == 256 * small.instructions["StoreAlign"]
    assert peak < 128 * 256 * 512  # a quarter of the tensors


def in_gm(tile=2048, is_masked=False):
    """Threads that read and write GM themselves, in a block for each tile."""
    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n,)), Y: T.Tensor((n,))):
        with T.Kernel(T.ceildiv(n, tile)) as block, T.SimtVF(threads=256):
            for i in T.Parallel(tile):
                if block * tile + i < n and (not is_masked or X[i] > 0):
                    Y[block * tile + i] = T.exp(X[block * tile + i])

    return al.compile(main, out_idx=1)


def running_offset():
    """Each trip is longer than the one before, through a variable."""

    @T.prim_func
    def main(X: T.Tensor((4096,)), Y: T.Tensor((4096,))):
        with T.Kernel(1):
            x, length = T.alloc_shared((4096,), "float32"), T.alloc_var("int32", 8)
            for _ in range(60):
                T.copy(X[:length], x[:length])
                T.copy(x[:length], Y[:length])
                length += 64

    return al.compile(main)


def halves(*shapes):
    return [al.testing.random(shape, "bfloat16", seed=n) for n, shape in enumerate(shapes)]


def attention():
    return al.library.attention(2, 1, 64, causal=True)


SWEEP = pytest.mark.sweep
UNITS = {
    "threads": lambda: (simt_softmax(100), [al.testing.random((1301, 100))], {"rows": 1301}),
    "threads in GM": lambda: (in_gm(), [al.testing.random(70_001)], {"n": 70_001}),
    "cube": lambda: (al.library.matmul(300, 4200), halves((70, 4200), (300, 4200)), {"rows": 70}),
    "cube and vector": lambda: (
        attention(),
        halves((130, 2, 64), (200, 1, 64), (200, 1, 64)),
        {"tokens": 130, "keys": 200},
    ),
}


@pytest.mark.parametrize(
    "unit", [pytest.param(x, marks=[SWEEP] * (x == "cube and vector")) for x in UNITS]
)
def test_it_equals_the_profile_on_every_unit(unit):
    kernel, arguments, sizes = UNITS[unit]()
    assert kernel.estimate(**sizes).to_dict() == kernel.profile(*arguments).to_dict()


@pytest.mark.parametrize(
    ("kernel", "sizes"),
    [
        (lambda: softmax(100), {"rows": 12_801}),
        (lambda: simt_softmax(100), {"rows": 6400}),
        pytest.param(lambda: by_row("causal"), {"rows": 570}, marks=SWEEP),
        (in_gm, {"n": 200_001}),
        (lambda: in_gm(tile=1 << 16), {"n": 131_000}),
        pytest.param(lambda: al.library.matmul(1024, 16384), {"rows": 768}, marks=SWEEP),
        pytest.param(attention, {"tokens": 128, "keys": 4000}, marks=SWEEP),
    ],
)
def test_a_sample_is_close_to_the_whole(kernel, sizes, monkeypatch):
    def estimate(effort):
        monkeypatch.setattr(cores, "LOOP_EFFORT", effort)
        monkeypatch.setattr(blocks, "_EFFORT", 2 * effort)
        monkeypatch.setattr(threads, "_LOOP_STEPS", effort // 50)
        return built.estimate(**sizes)

    built = kernel()
    whole, sample = estimate(10**9), estimate(10_000)
    assert sample.is_sampled and not whole.is_sampled and "a sample" in sample.report()
    for key in "time_us", "vector_cycles", "gm_bytes", "l2_hit_rate":
        assert sample.to_dict()[key] == pytest.approx(whole.to_dict()[key], rel=0.05), key
    assert sample.instructions.total() == pytest.approx(whole.instructions.total(), rel=0.05)


def test_a_loop_whose_trips_need_each_other_is_run_whole(monkeypatch):
    monkeypatch.setattr(cores, "LOOP_EFFORT", 100)
    profile = running_offset().estimate()
    assert profile.to_dict()["gm_bytes"] == 2 * 4 * sum(range(8, 8 + 60 * 64, 64))


def test_a_scalar_that_only_feeds_arithmetic_may_be_left_out():
    kernel = al.library.dropout(64)  # it divides by 1 - p, unless that is 0
    given = kernel.estimate(rows=8, p=0.5, seed=1)
    assert kernel.estimate(rows=8).time_us == pytest.approx(given.time_us, rel=0.02)


def test_a_sampled_trip_finds_in_the_l2_what_it_reads_twice():
    @T.prim_func
    def main(X: T.Tensor((1 << 14, 16, 16384))):
        with T.Kernel(64) as core:
            x = T.alloc_shared((16384,), "float32")
            for t in range(256):
                for piece in range(32):
                    T.copy(X[t * 64 + core, piece % 16, :], x)

    assert al.compile(main).estimate().to_dict()["l2_hit_rate"] == pytest.approx(0.5, abs=0.02)


@SWEEP
def test_a_sample_overlaps_hits_and_misses_as_the_whole_does():
    kernel = al.library.softmax(129280)  # it reads a part of each row twice
    whole, sample = kernel.estimate(rows=1024), kernel.estimate(rows=4096)
    assert sample.is_sampled and sample.time_us == pytest.approx(4 * whole.time_us, rel=0.08)


def test_the_largest_size_costs_no_more():
    rows = 2**31 - 1
    assert simt_softmax(100).estimate(rows=rows).to_dict()["gm_bytes"] == pytest.approx(800 * rows)


def test_a_branch_of_threads_on_data_is_refused():
    with pytest.raises(ValueError, match="data of a tensor"):
        in_gm(is_masked=True).estimate(n=5000)


@pytest.mark.parametrize("kind", ["ragged", "length in the UB"])
def test_a_time_that_depends_on_data_is_refused_with_its_line(kind):
    with pytest.raises(
        ValueError, match=r"(?s)data of a tensor.*from test_estimate.py:\d+ .*`profile`"
    ):
        by_row(kind).estimate(rows=50)


@pytest.mark.parametrize(
    ("sizes", "error", "message"),
    [
        ({}, ValueError, "give rows="),
        ({"row": 4}, TypeError, "no dynamic size or scalar `row`.*rows"),
        ({"rows": -1}, ValueError, r"the shape \(-1, 100\)"),
        ({"rows": 2.5}, TypeError, "rows"),
    ],
)
def test_bad_sizes(sizes, error, message):
    with pytest.raises(error, match=message):
        softmax(100).estimate(**sizes)
