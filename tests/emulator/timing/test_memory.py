"""Copies, caches and threads. Each launch is timed in both modes, which must agree."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.timing.parameters import FIRST_CALL_CYCLES, FIRST_READ_CYCLES, Fitted
from ascend_lang.emulator.timing.unmeasured import SCALAR_ARITHMETIC
from benchmarks.timings.case import with_l2_scaled
from examples.kernels import softmax
from tests.emulator.timing.programs import HEADER, profile_stream

CLOCK, LATENCY = 1650, 600
pytestmark = pytest.mark.filterwarnings("ignore:.*places its own tensors")


def profile(source, *arguments, blocks=1):
    program = emulator.load(HEADER + source)
    fast, reference = (
        program.profile("k", *arguments, blocks=blocks, mode=mode) for mode in ("fast", "reference")
    )
    assert fast.time_us == pytest.approx(reference.time_us)
    assert fast.unmeasured == reference.unmeasured
    return fast


def copies(statements, blocks=1):
    source = f"""__global__ __vector__ void k(__gm__ float* in) {{
        InitSocState();
        GlobalTensor<float> X;
        X.SetGlobalBuffer(in);
        LocalTensor<float> x(TPosition::VECCALC, 0, 32768);
        {statements}
    }}"""
    return profile(source, np.ones(1 << 17, np.float32), blocks=blocks)


def test_a_copy_has_a_latency_and_the_first_also_a_start():
    one = "DataCopy(x, X, 64); PipeBarrier<PIPE_ALL>();"
    none, first, second = (copies(one * count).time_us * CLOCK for count in range(3))
    assert LATENCY < second - first < LATENCY + 100
    assert first - none == pytest.approx(second - first + FIRST_READ_CYCLES)


def test_short_bursts_cost_whole_lines():
    def moving_32_kib(burst, gap=1):
        return copies(f"DataCopy(x, X, DataCopyParams({1024 // burst}, {burst}, {gap}, 0));")

    profiles = moving_32_kib(1), moving_32_kib(4), moving_32_kib(64), moving_32_kib(1, gap=0)
    of_32, of_128, of_2048, joined = (
        x.to_dict()["pipes"]["MTE2"]["cycles"] - FIRST_READ_CYCLES for x in profiles
    )
    assert of_32 == pytest.approx(4 * of_128, rel=0.01)
    assert of_128 > 1.05 * of_2048 > joined
    assert [x.unmeasured for x in profiles[:2]] == [("copies in bursts of under 128 bytes",), ()]
    assert "No published measurement covers\n  copies in bursts" in profiles[0].report()


@pytest.mark.parametrize(
    ("tile", "l2_kib", "hit_rate"),
    [("i % 8", 256, 0.75), ("i % 8", 64, 0), ("i / 4", 64, 0.75)],
)
def test_the_l2_serves_what_was_read_recently(tile, l2_kib, hit_rate):
    body = f"DataCopy(x, X[({tile}) * 4096], 4096); PipeBarrier<PIPE_MTE2>();"
    reads = copies(f"for (int i = 0; i < 32; ++i) {{ {body} }}")
    assert with_l2_scaled(reads, l2_kib / 2**17).to_dict()["l2_hit_rate"] == hit_rate


def test_cores_that_read_the_same_lines_fetch_them_once():
    assert copies("DataCopy(x, X, 4096);", blocks=4).to_dict()["l2_hit_rate"] == 0.75


@pytest.mark.parametrize(("l2_kib", "hit_rate"), [(512, 0.5), (288, 0.375), (96, 0.125)])
def test_the_last_writes_stay_in_the_l2(l2_kib, hit_rate):
    stream = profile_stream(blocks=3, tiles=4)  # 192 KiB in, and as much out
    assert with_l2_scaled(stream, l2_kib / 2**17).to_dict()["l2_hit_rate"] == hit_rate


@pytest.mark.parametrize(("l2_kib", "hit_rate"), [(128, 0.5), (64, 0.25)])
def test_an_update_in_place_is_written_back_too(l2_kib, hit_rate):
    tile = "DataCopy(x, X[i], 4096); PipeBarrier<PIPE_ALL>(); DataCopy(X[i], x, 4096);"
    update = f"for (int i = 0; i < 32768; i += 4096) {{ {tile} PipeBarrier<PIPE_ALL>(); }}"
    assert with_l2_scaled(copies(update), l2_kib / 2**17).to_dict()["l2_hit_rate"] == hit_rate


@pytest.mark.parametrize(("step", "misses"), [(1, 2), (16, 32)])
def test_a_scalar_load_waits_for_each_new_line(step, misses):
    loop = f"for (int i = 0; i < 32; ++i) sum += in[GetBlockIdx() * 512 + i * {step}];"
    loads = copies(f"float sum = 0; {loop}", blocks=2)
    assert 0 < loads.to_dict()["pipes"]["S"]["cycles"] - misses * LATENCY < 1000
    assert "scalar loads from GM" in loads.unmeasured
    assert (SCALAR_ARITHMETIC in loads.unmeasured) == (step == 16)  # where that pipe is the limit


def test_a_hint_keeps_a_tensor_out_of_the_l2():
    read = "X.SetL2CacheHint(CacheMode::CACHE_MODE_{}); DataCopy(x, X, 4096);"
    profiles = (copies(read.format(mode), blocks=4) for mode in ("DISABLE", "NORMAL"))
    assert [each.to_dict()["l2_hit_rate"] for each in profiles] == [0, 0.75]


def test_scalar_arithmetic_takes_time_but_none_of_the_step_limit():
    source = """__global__ __vector__ void k(float y) {{
        for (int i = 0; i < 100; ++i) if (i < 50) y = {};
    }}"""
    programs = [emulator.load(HEADER + source.format(x)) for x in ("y", "y * y + y", "3 / y")]
    none, two, divided = (x.profile("k", 1.0, step_limit=110).time_us * CLOCK for x in programs)
    assert two - none == pytest.approx(50 * 2 * Fitted().scalar_step)
    assert divided - none > 10 * (two - none)


def test_both_modes_count_the_same_arithmetic_where_cores_part():
    loop = """float y = GetBlockIdx();
        for (int i = 0; i < 9; ++i) {
            if (i * y > 5) break;
            if (i == 0) y += 1; else if (3 / y > 2) y -= 0.5f; else y = 1 / y;
        }"""
    assert copies(loop, blocks=3).to_dict()["pipes"]["S"]["cycles"] > 200


def test_a_short_launch_is_bound_by_its_start_up_which_the_trace_shows():
    short = softmax(1000).estimate(rows=512)
    assert short.to_dict()["bound"] == "start-up"
    assert "starting the first SIMD function" in {x["name"] for x in short.trace()["traceEvents"]}
    assert short.vector_cycles < FIRST_CALL_CYCLES


def threads(body, count=64, blocks=1):
    """The profile, and the cycles of a call by their cause."""
    source = f"""__simt_vf__ inline void work(__gm__ int* x, __gm__ int* y, __ubuf__ int* u) {{
        int t = threadIdx.x, own = blockIdx.x * 4096 + t;
        {body}
    }}
    __global__ __vector__ void k(__gm__ int* x, __gm__ int* y) {{
        __ubuf__ int u[4096];
        asc_vf_call<work>(dim3({count}), x, y, u);
    }}"""
    found = profile(source, np.ones(1 << 15, np.int32), np.ones(1 << 15, np.int32), blocks=blocks)
    (function,) = found.to_dict()["thread_functions"]
    return found, function["causes"]


@pytest.mark.parametrize(("pitch", "lines"), [(1, 2), (2, 4), (32, 64)])
def test_a_warp_pays_for_each_line_that_it_touches(pitch, lines):
    assert threads(f"y[t * {pitch}] = 1;")[1]["lines of GM"] == round(lines * Fitted().gm_line)


@pytest.mark.parametrize(("pitch", "passes"), [(32, 16), (40, 4), (34, 1)])
def test_a_warp_waits_for_its_busiest_sub_bank(pitch, passes):
    causes = threads(f"u[t * {pitch}] = 1;", 96)[1]
    assert causes["UB accesses"] == round(3 * passes * Fitted().ub_pass)


@pytest.mark.parametrize(
    ("value", "waits"), [("x[t] + x[t + 999]", 1), ("x[x[t] * 999 + t]", 2), ("x[x[t]]", 1)]
)
def test_only_dependent_loads_that_miss_wait_one_after_another(value, waits):
    cycles = threads(f"int a = {value}; y[t] = a;")[1]["the latency of GM"]
    assert cycles == pytest.approx(waits * Fitted().threads_wait, rel=0.01)


def test_more_threads_hide_more_latency():
    body = "for (int i = t; i < 1024; i += blockDim.x) y[i] = x[i];"
    assert threads(body, 64)[0].vector_cycles > 3 * threads(body, 1024)[0].vector_cycles


def test_a_lone_warp_has_only_its_own_scheduler():
    body = "int a = t; for (int i = 0; i < 50; ++i) a ^= a >> 1; y[t] = a;"
    one, four, eight = (threads(body, count)[1]["arithmetic"] for count in (32, 128, 256))
    assert one == four == eight / 2


def test_an_unrolled_loop_costs_what_its_copies_do():
    loop = "\n#pragma unroll\nfor (int i = 0; i < 3; ++i) y[t + i * 2 * 64] = 1;"
    written_out = "y[t + 64] = 1; y[t + 128] = 1; y[t + 256] = 1;"
    assert threads(loop)[1]["arithmetic"] == threads(written_out)[1]["arithmetic"]


def test_the_map_of_the_ub_has_what_only_threads_use():
    assert [x["name"] for x in threads("u[t] = 1;")[0].to_dict()["ub"]] == ["u"]


def test_division_is_slow_unless_the_divisor_is_a_constant():
    plain, slow = (threads(f"y[t] = t / {by};", 1024)[1]["arithmetic"] for by in ("7", "(own + 1)"))
    assert slow - plain == pytest.approx(32 * Fitted().division, abs=40)


def test_a_launch_lasts_as_long_as_the_block_whose_threads_do_most():
    body = "for (int i = 0; i <= {}; ++i) y[own + i * 64] = x[own + i * 64];"
    uneven, even = (threads(body.format(x), blocks=4)[0] for x in ("blockIdx.x", 3))
    assert uneven.vector_cycles == pytest.approx(even.vector_cycles, rel=0.01)


def test_atomics_on_the_ub_take_a_turn_for_each_thread():
    causes = threads("u[t] = 0; if (t < 40) asc_atomic_add(u + t, 1);")[1]
    assert causes["atomics on the UB"] == 40 * Fitted().ub_atomic


def test_atomics_of_all_cores_queue_at_one_line():
    shared, apart = (
        threads(f"asc_atomic_add(y + {at}, 1);", blocks=4)[0] for at in ("0", "blockIdx.x * 32")
    )
    extra = shared.vector_cycles - apart.vector_cycles
    assert extra == pytest.approx(3 * 64 * Fitted().gm_atomic, rel=0.02)


def test_a_sample_of_the_lines_stands_for_a_large_launch():
    for rows, hit_rate in (2048, 0.5), (4096, 0.5), (6144, 1 / 3):  # 64, 128 and 192 MiB
        data = softmax(4096).estimate(rows=rows).to_dict()
        assert data["l2_hit_rate"] == pytest.approx(hit_rate, abs=0.02)
