"""`T.simt`, warp reductions and atomics."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.programs import Program, assert_same, small
from tests.tir_passes.simt.regions import refusal, scheduled, simt, threaded, zeros

REDUCERS = {
    "SumOp": np.add,
    "MaxOp": np.fmax,
    "MinOp": np.fmin,
    "BitAndOp": np.bitwise_and,
    "BitOrOp": np.bitwise_or,
    "BitXorOp": np.bitwise_xor,
}
POWERS = [1 << shift for shift in range(11)]


def grouped(combine, x, threads, scale):
    groups = x.reshape(-1, threads // scale, scale)
    totals = combine.reduce(groups, axis=1, keepdims=True, dtype=x.dtype)
    return np.broadcast_to(totals, groups.shape).ravel()


def sparse_bits(count, reducer):
    rng = np.random.default_rng(count)
    if not reducer.startswith("Bit"):
        return rng.integers(-(10**6), 10**6, count).astype("int32")
    x = np.where(rng.random(count) < 0.1, 1 << rng.integers(0, 31, count), 0).astype("int32")
    return ~x if reducer == "BitAndOp" else x


def all_reduce_cases():
    for number, reducer in enumerate(REDUCERS):
        for position, threads in enumerate(POWERS):
            marks = [] if position % len(REDUCERS) == number else [pytest.mark.sweep]
            yield pytest.param(reducer, threads, marks=marks)


@pytest.mark.parametrize(("reducer", "threads"), list(all_reduce_cases()))
def test_all_reduce_at_every_scale(reducer, threads):
    block, scales = min(max(2 * threads, 32), 1024), POWERS[: threads.bit_length()]
    lines = [
        f"y[{row}, t] = T.simt.AllReduce(T.simt.{reducer}, {threads}, {scale}, 0).run(x[t])"
        for row, scale in enumerate(scales)
    ]
    x = sparse_bits(block, reducer)
    program = threaded("\n".join(lines), x=x, y=zeros((len(scales), block), "int32"))
    expected = [grouped(REDUCERS[reducer], x, threads, scale) for scale in scales]
    np.testing.assert_array_equal(program.emulated(simt(block))["y"], expected)


@pytest.mark.parametrize(
    ("dtype", "reducer"),
    [
        ("float32", "MaxOp"),
        ("float16", "SumOp"),
        ("bfloat16", "MinOp"),
        ("int8", "SumOp"),
        ("uint32", "MaxOp"),
        ("int64", "MinOp"),
        ("bool", "BitXorOp"),
    ],
)
def test_all_reduce_of_each_kind_of_type(dtype, reducer):
    x = small(128, dtype)
    if "float" in dtype and reducer != "SumOp":
        x[::5] = np.nan
    elif "int" in dtype:
        x = ~(x * 15)
    body = f"x[t] = T.simt.AllReduce(T.simt.{reducer}(), 64, 2, 0).run(x[t])"
    assert_same(threaded(body, x=x).emulated(simt(128))["x"], grouped(REDUCERS[reducer], x, 64, 2))


@pytest.mark.parametrize("call", ["run", "run_hopper"])
@pytest.mark.parametrize(("threads", "offset"), [(64, 32), (64, 96), (8, 40)])
def test_all_reduce_from_a_thread_offset(call, threads, offset):
    body = f"""
        if t >= {offset} and t < {offset + threads}:
            x[t] = T.simt.AllReduce(T.simt.SumOp, {threads}, 1, {offset}).{call}(x[t])
    """
    x = small(160)
    expected = x.copy()
    expected[offset : offset + threads] = x[offset : offset + threads].sum()
    np.testing.assert_array_equal(threaded(body, x=x).emulated(simt(160))["x"], expected)


HALVES = {
    "a call for each": """
        if t < 64:
            for r in range(3):
                low = T.simt.AllReduce(T.simt.SumOp, 64, 1, 0, T.simt.NamedBarrier(64))
                x[r, t] = low.run(x[r, t])
        else:
            for r in range(5):
                x[r, t] = T.simt.AllReduce(T.simt.SumOp, 64, 1, 64).run_hopper(x[r, t])
    """,
    "one call for both": """
        for r in range(3 + t // 64 * 2):
            x[r, t] = T.simt.AllReduce(T.simt.SumOp, 64, 1, t // 64 * 64).run_hopper(x[r, t])
    """,
}


@pytest.mark.parametrize("body", HALVES.values(), ids=HALVES)
def test_two_halves_reduce_independently_under_100_schedules(body):
    x = small((5, 128))
    expected = grouped(np.add, x, 64, 1).reshape(5, 128).copy()
    expected[3:, :64] = x[3:, :64]
    for tiles in scheduled(threaded(body, x=x), 128, range(100)):
        np.testing.assert_array_equal(tiles["x"], expected)


@pytest.mark.parametrize("fence", [0, 1])
def test_the_named_barrier_needs_each_of_its_fences(fence):
    program = threaded(HALVES["one call for both"], x=small((5, 128)))
    kernel = program.compile(simt(128))
    parts = kernel.source.split("asc_threadfence_block();")
    parts[fence : fence + 2] = ["".join(parts[fence : fence + 2])]
    with pytest.raises(emulator.Fault, match="race"):
        kernel.with_source("asc_threadfence_block();".join(parts))(program.tiles["x"])


def test_a_producer_and_a_consumer_meet_at_named_barriers():
    body = """
        for r in range(4):
            if t < 32:
                box[t] = x[r, t]
                T.simt.bar_sync(1, 64)
                T.simt.bar_sync_ptx(2, 64)
            if t >= 64:
                T.simt.bar_sync(1, 64)
                y[r, t - 64] = box[95 - t]
                T.simt.bar_sync_ptx(2, 64)
    """
    x = small((4, 32))
    for tiles in scheduled(threaded(body, x=x, y=zeros((4, 32)), box=zeros(32)), 96, range(10)):
        np.testing.assert_array_equal(tiles["y"], x[:, ::-1])


@pytest.mark.parametrize("count", [32, 64, 128])
@pytest.mark.parametrize("same_id", [False, True])
def test_bar_sync_with_an_id_for_each_group(count, same_id):
    which = "3" if same_id and count != 64 else f"t // {count}"
    body = f"""
        if t >= 0:
            x[t] = t
            T.simt.bar_sync({which}, {count})
            y[t] = x[t ^ {count - 1}]
    """
    for tiles in scheduled(threaded(body, x=zeros(128), y=zeros(128)), 128, range(5)):
        np.testing.assert_array_equal(tiles["y"], np.arange(128) ^ count - 1)


def test_a_barrier_that_waits_for_too_many_is_a_deadlock():
    for call in ("T.simt.bar_sync(1, 96)", "T.sync_threads()"):
        with pytest.raises(emulator.Fault, match="deadlock"):
            threaded(f"if t < 64:\n    {call}\nx[t] = 1", x=zeros(128)).emulated(simt(128))


def test_min_and_max_go_by_type_and_skip_nan():
    body = """
        f[t] = T.simt.max(f[t], T.simt.MinOp()(g[t], 5.0), -3.0)
        u[t] = T.simt.min(u[t], ~u[t])
        s[t] = T.simt.BitXorOp()(T.simt.min(s[t], ~s[t], 0), T.simt.SumOp()(s[t], 1))
    """
    f, g, u, s = small(32), small(32, seed=1), small(32, "uint32"), small(32, "int8")
    f[::2], g[::3] = np.nan, np.nan
    out = threaded(body, f=f, g=g, u=u, s=s).emulated(simt(32))
    np.testing.assert_array_equal(out["f"], np.fmax(np.fmax(f, np.fmin(g, 5)), -3))
    np.testing.assert_array_equal(out["u"], u)
    np.testing.assert_array_equal(out["s"], np.minimum(s, ~s) ^ s + 1)


def suffix_or_prefix(combine, x, axis, reverse):
    flip = (lambda a: np.flip(a, axis)) if reverse else (lambda a: a)
    return flip(combine.accumulate(flip(x), axis, dtype=x.dtype))


@pytest.mark.parametrize("length", [1, 31, 32, 33, 1000])
@pytest.mark.parametrize("reverse", [False, True])
def test_scans_of_each_length_on_both_axes(length, reverse):
    body = f"""
        T.simt.CumSum1D(32, {reverse}).run(a, a, {length})
        T.simt.CumSum2D(128, 1, {reverse}).run(b, c, 5, {length})
        T.simt.CumSum2D(64, 0, {reverse}).run(d, d, {length}, 3)
        T.cummax(e, dim=0, reverse={reverse})
    """
    a, b, d = small(length + 2), small((5, length), "int32"), small((length, 3))
    e = (small((length, 40), "int16") + np.arange(length)[:, None] % 90).astype("int16")
    out = Program(body, {"a": a, "b": b, "c": b * 0, "d": d, "e": e}).emulated(simt(128))
    np.testing.assert_array_equal(out["a"][:-2], suffix_or_prefix(np.add, a[:-2], 0, reverse))
    np.testing.assert_array_equal(out["a"][-2:], a[-2:])
    np.testing.assert_array_equal(out["c"], suffix_or_prefix(np.add, b, 1, reverse))
    np.testing.assert_array_equal(out["d"], suffix_or_prefix(np.add, d, 0, reverse))
    np.testing.assert_array_equal(out["e"], suffix_or_prefix(np.maximum, e, 0, reverse))


def test_a_2d_scan_takes_a_flat_buffer():
    x = small(100)
    out = Program("T.simt.CumSum2D(32, 1).run(x, x, 3, 30)", {"x": x}).emulated(simt(32))["x"]
    np.testing.assert_array_equal(out, [*x[:90].reshape(3, 30).cumsum(1).ravel(), *x[90:]])


@pytest.mark.parametrize(
    ("kind", "combine", "dtype"),
    [
        ("sum", np.add, "float16"),
        ("sum", np.add, "int64"),
        ("max", np.maximum, "float32"),
        ("min", np.minimum, "uint32"),
        ("bitor", np.bitwise_or, "uint8"),
    ],
)
def test_warp_reductions(kind, combine, dtype):
    x = small(96, dtype)
    if dtype == "float32":
        x[40] = np.nan
    out = threaded(f"x[t] = T.warp_reduce_{kind}(x[t])", x=x).emulated(simt(96))
    assert_same(out["x"], grouped(combine, x, 32, 1))


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "int16"])
def test_a_warp_reduction_covers_the_threads_that_make_the_call(dtype):
    x = small(40, dtype)
    out = threaded("if t % 3:\n    x[t] = T.warp_reduce_sum(x[t])", x=x).emulated(simt(40))["x"]
    calls = np.arange(40) % 3 != 0
    sums = np.add.reduceat(x * calls, [0, 32]).repeat([32, 8])
    np.testing.assert_array_equal(out, np.where(calls, sums, x))


@al.jit
def histogram(bins):
    n = T.dynamic("n")

    @T.prim_func
    def main(
        X: T.Tensor((n,), "int32"), Counts: T.Tensor((bins,), "int32"), Top: T.Tensor((1,), "int32")
    ):
        with T.Kernel(3) as core:
            counts = T.alloc_shared((bins,), "int32")
            with T.SimtVF(threads=96):
                T.clear(counts)
                for i in T.Parallel(T.ceildiv(n - core, 3)):
                    T.atomic_add(counts[X[i * 3 + core]], 1)
                    T.atomic_max(Top[0], X[i * 3 + core])
                T.atomic_add(Counts, counts)

    return main


def test_atomics_in_ub_and_gm():
    x = np.random.default_rng(0).integers(0, 20, 1000).astype("int32")
    counts, top = np.ones(23, "int32"), zeros(1, "int32")
    histogram(23)(x, counts, top)
    np.testing.assert_array_equal(counts, np.bincount(x, minlength=23) + 1)
    assert top == 19
    assert_valid_cxx(histogram(23).source)


def test_each_iteration_makes_its_atomic_once():
    body = """
        for i in T.Parallel(20):
            if x[i] > 0:
                kept[T.atomic_add(count[0], 1, return_prev=True)] = x[i]
    """
    x = small(20)
    out = Program(body, {"x": x, "kept": zeros(20), "count": zeros(1, "int32")}).emulated(simt(128))
    assert sorted(out["kept"][: out["count"][0]]) == sorted(x[x > 0])


def test_threads_in_three_dimensions():
    body = (
        "i, j, k = (T.get_thread_binding(d) for d in (0, 1, 2))\nx[k, j, i] = 100 * k + 10 * j + i"
    )
    out = Program(body, {"x": zeros((2, 3, 5))}).emulated(simt((5, 3, 2)))["x"]
    np.testing.assert_array_equal(out, np.tensordot([100, 10, 1], np.indices(out.shape), 1))


@pytest.mark.parametrize(
    ("statement", "threads", "says"),
    [
        ("x[0] = 1", 4096, "1 to 2048"),
        ("x[0] = 1", 0, "1 to 2048"),
        ("T.simt.AllReduce(T.simt.SumOp, 96, 1, 0)", 128, "64, 128"),
        ("T.simt.AllReduce(T.simt.SumOp, 64, 3, 0)", 128, "1, 2, 4, 8, 16, 32, 64"),
        ("T.simt.AllReduce(T.simt.SumOp, 8, 16, 0)", 128, "1, 2, 4, 8"),
        ("T.simt.AllReduce(T.simt.SumOp, 256, 1, 0).run(x[t])", 128, "block of 128"),
        ("T.simt.AllReduce(T.simt.SumOp, 64, 1, 16).run(x[t])", 128, "multiple of 32"),
        ("T.simt.AllReduce(T.simt.SumOp, 64, 1, t).run(x[t])", 128, "multiple of 64"),
        ("T.simt.AllReduce(T.simt.SumOp, 64, 1, 0, 96).run_hopper(x[t])", 128, "multiple of 64"),
        ("T.simt.AllReduce(T.max, 64, 1, 0)", 128, "SumOp, MaxOp"),
        ("T.simt.AllReduce(T.simt.BitOrOp, 64, 1, 0).run(x[t])", 128, "integer"),
        ("T.simt.NamedBarrier(48)", 128, "multiple of 32"),
        ("T.simt.bar_sync(1, 160)", 128, "32 to 128"),
        ("T.simt.bar_sync(16, 64)", 128, "0 to 15"),
        ("T.simt.CumSum1D(48, False)", 128, "32, 64, 128"),
        ("T.simt.CumSum1D(256, False).run(x, x, 8)", 128, "at most 128"),
        ("T.simt.CumSum1D(32, False).run(x, x, 500)", 128, "128 elements"),
        ("T.atomic_add(T.alloc_shared((1,), 'int64')[0], 1)", 128, "int32, uint32"),
        ("T.atomic_add(T.alloc_fragment((1,), 'int32')[0], 1)", 128, "T.alloc_shared"),
        ("for i in T.Parallel(4): T.sync_threads()", 128, "after the loop"),
        ("if t < 64: T.fill(x, 0)", 128, "out of the branch"),
        (
            "for r in range(t): x[t] = T.simt.AllReduce(T.simt.SumOp, 64, 1, 0).run(x[t])",
            128,
            "NamedBarrier",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_what_can(statement, threads, says):
    error = refusal(threaded(statement, x=zeros(128)), threads)
    assert says in str(error)
    assert error.locations
