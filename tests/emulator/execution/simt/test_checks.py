"""Races, deadlocks, bounds and undefined data, between and within threads."""

import numpy as np
import pytest

from tests.emulator.execution.simt.harness import SHARED, fault, run

T = np.arange(64)
WAIT = "while (*(__ubuf__ volatile int32_t*)flags == 0) {}"
HAND_OVER = f"""
    if (t >= 32) {{
        s[t] = t;
        asc_threadfence_block(); // release
        if (t == 32) asc_atomic_exch(flags, 1);
    }} else {{
        {WAIT}
        asc_threadfence_block(); // acquire
        out[t] = s[t + 32];
    }}"""


@pytest.mark.parametrize("threads", [32, 64, 1000])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("s[t] = t;", "out[t] = s[t ^ 1];"),
        ("s[t] = t;", "s[t ^ 1] = t;"),
        ("out[t] = flags[t % 32];", "if (t == 1) flags[2] = 1;"),
        ("out[t] = t;", "s[t] = out[t ^ 1];"),
        ("asc_atomic_add(flags, 1);", "out[t] = flags[0];"),
        ("if (t == 5) s[0] = 1;", "asc_atomic_add(s, 1);"),
    ],
)
def test_a_missing_barrier_is_a_race(first, second, threads):
    run(f"{first}\nasc_syncthreads();\n{second}", threads)
    found = fault(f"{first}\n{second}", "race", threads=threads)
    assert found.other.line == found.line - 1
    assert "asc_syncthreads" in found.remedy


def test_a_race_is_reported_before_the_undefined_read_that_it_causes():
    found = fault("int v = s[t ^ 33];\ns[t] = t;\nout[t] = v;", "race")
    assert found.buffer == "s"


def test_races_are_exact_to_the_byte():
    bytes_ = "__ubuf__ uint8_t* b = (__ubuf__ uint8_t*)s;"
    assert run(f"{bytes_} b[t] = t; out[t] = b[t];").tolist() == list(T)
    fault(f"{bytes_} b[t] = t; if (t == 0) out[0] = s[0];", "race")


def test_one_statement_may_store_one_value_from_many_threads():
    assert run("out[t / 32] = t / 32 + 7;")[:2].tolist() == [7, 8]
    assert "its own" in fault("out[t / 32] = t;", "race").remedy


def test_a_fence_orders_the_threads_of_one_warp_only():
    body = "s[t] = t; asc_threadfence_block(); out[t] = s[t ^ {}];"
    np.testing.assert_array_equal(run(body.format(31)), T ^ 31)
    fault(body.format(32), "race")


@pytest.mark.parametrize("schedule", range(10))
def test_a_warp_waits_for_a_later_one(schedule):
    assert run(HAND_OVER, schedule=schedule)[:32].tolist() == list(range(32, 64))


@pytest.mark.parametrize("schedule", range(3))
@pytest.mark.parametrize("fence", ["release", "acquire"])
def test_a_hand_over_needs_both_fences(fence, schedule):
    fault(HAND_OVER.replace(f"asc_threadfence_block(); // {fence}", ""), "race", schedule=schedule)


@pytest.mark.parametrize("schedule", range(5))
def test_a_lock_orders_the_warps_that_take_it(schedule):
    body = """
    if (t % 32 == 0) {
        while (asc_atomic_cas(flags, 0, 1) != 0) {}
        flags[1] = flags[1] + t;
        asc_threadfence_block();
        asc_atomic_exch(flags, 0);
    }
    asc_syncthreads();
    out[t] = flags[1];"""
    assert set(run(body, 256, schedule=schedule)) == {sum(range(0, 256, 32))}


def test_schedules_differ_from_each_other_and_repeat():
    def tickets(schedule):
        return tuple(run("out[t] = asc_atomic_add(flags, 1) ;", 128, schedule=schedule))

    assert len({tickets(seed) for seed in range(4)}) == 4
    assert tickets(3) == tickets(3)
    assert sorted(tickets(3)) == list(range(128))


@pytest.mark.parametrize("schedule", [0, 1])
@pytest.mark.parametrize(
    "body",
    [
        "if (t < 32) asc_syncthreads();",
        "if (t == 63) return; asc_syncthreads();",
        "if (t < 32) { asc_syncthreads(); } else { asc_syncthreads(); }",
        "for (int k = 0; k <= t / 32; ++k) asc_syncthreads();",
    ],
)
def test_a_barrier_that_some_threads_skip_is_a_deadlock(body, schedule):
    found = fault(body, "deadlock", schedule=schedule, ignore=["race"])
    assert "asc_syncthreads" in found.location.text


@pytest.mark.parametrize("schedule", [0, 1])
@pytest.mark.parametrize("rest", ["", "if (t == 1) asc_atomic_add(flags, 1);"])
def test_waiting_for_nobody_or_for_ones_own_warp_is_a_deadlock(rest, schedule):
    fault(f"if (t == 0) {{ {WAIT} }} {rest}", "deadlock", schedule=schedule)


@pytest.mark.parametrize(
    ("body", "buffer", "element"),
    [
        (f"s[t + {SHARED - 60}] = 1;", "s", SHARED),
        ("out[t] = flags[t];", "flags", 32),
        ("out[t - 1] = 1;", "out", -1),
        ("if (t == 9) asc_atomic_add(out + 64, 1);", "out", 64),
    ],
)
def test_each_buffer_has_its_own_bounds(body, buffer, element):
    found = fault(body, "out-of-bounds")
    assert (found.buffer, found.element) == (buffer, element)


def test_an_unaligned_element_is_a_fault():
    fault("*(__ubuf__ int32_t*)((__ubuf__ uint8_t*)s + 4 * t + 2) = 1;", "misaligned")


@pytest.mark.parametrize(
    "body",
    [
        "out[t] = s[t] * 0;",
        "int v; if (t < 63) v = 1; out[t] = v;",
        "out[t] = flags[s[t] & 1];",
        "for (int k = 0; k < s[t]; ++k) {}",
        "for (int k = 0; k < 3; ++k) { if (s[t] > 0) break; }",
        "if (s[0] != 0) asc_syncthreads();",
        "int v = 0; if (s[t] == 12345) v = 1; out[t] = v;",
        "if (s[t] == 12345) flags[t % 32] = 1; asc_syncthreads(); out[t] = flags[0];",
        "out[t] = s[t] == 12345 ? 1 : 2;",
        "out[t] = asc_reduce_add(t == 5 ? s[0] : 1);",
        "int v = 0; if (t % 2) v = asc_shfl_xor(t, 1); out[t] = v;",
        "out[t] = 100 / (s[t] + 1);",
        "out[t] = 1 << s[t];",
    ],
)
def test_undefined_data_is_reported_where_it_matters(body):
    fault(body, "uninitialized")


def test_undefined_data_may_be_computed_with_and_dropped():
    body = """
    if (t < 40) s[t] = t;
    int v = s[t];
    if (v > 10) { v = 10; } else { v = -v; }
    s[t] = v;
    int after = 3;
    out[t] = t < 40 ? s[t] : after;"""
    np.testing.assert_array_equal(run(body), np.where(T >= 40, 3, np.where(T > 10, 10, -T)))


def test_an_output_can_be_read_back_once_it_is_written():
    assert run("out[t] = t; out[t] += 1;", outputs=[0]).tolist() == list(T + 1)
    fault("out[t] += 1;", "uninitialized", outputs=[0])
    assert fault("if (t != 9) out[t] = 1;", "unwritten-output", outputs=[0]).element == 9


def test_cores_race_on_gm_unless_they_use_atomics():
    assert set(run("asc_atomic_add(out + t, 1);", blocks=3)) == {3}
    fault("out[t] = blockIdx.x;", "race", blocks=3)
