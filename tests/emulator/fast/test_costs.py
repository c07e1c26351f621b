"""What fast mode spends on awkward launches, counted and not timed."""

import tracemalloc

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.simd import interpreter
from ascend_lang.emulator.fast import core
from ascend_lang.emulator.fast.plans import plan, tracer
from tests.emulator.running import (
    TILES,
    around_vector_code,
    edited,
    fault_of,
    flag,
    kernel,
    run,
    tile_arguments,
    vector_arguments,
)

BARRIER = "LocalMemBar<MemType::VEC_ALL, MemType::VEC_ALL>();"
CARRY = f"LoadAlign(a, y); LoadAlign(b, x); Add(a, a, b, all); {BARRIER} StoreAlign(y, a, all);"
CARRY += BARRIER
# Tiles of X, packed with no gaps, whose lengths are in L.
PACKED = (
    *("int32_t tiles", "int32_t tiles, __gm__ int32_t* L"),
    *("for (int32_t t", "int32_t end = GetBlockIdx() * tiles * 100;\nfor (int32_t t"),
    *("    // add.py:7", "uint32_t n = L[first / 100]; first = end; end += n;\n// add.py:7"),
    *("1, 400, 0", "1, n * 4, 0"),
    *("__ubuf__ float* y)\n", "__ubuf__ float* y, uint32_t count)\n"),
    *("    uint32_t count = 100;\n", ""),
    *("y.GetPhyAddr());", "y.GetPhyAddr(), n);"),
)


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args[0]) or original(*args))
    return calls


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_packed_tiles_of_any_length_share_their_plans_and_copies(monkeypatch, rng):
    program, (x, y, tiles) = emulator.load(edited(TILES, *PACKED)), tile_arguments(60, 4)
    lengths = rng.integers(1, 101, (60, 4), np.int32)
    traces = calls_of(monkeypatch, tracer.Tracer, "trace")
    program.launch("k", x, y, tiles, lengths, blocks=4)
    runs = calls_of(monkeypatch, plan.VectorPlan, "run")
    copies = calls_of(monkeypatch, PlainCore, "_copy")
    program.launch("k", x, y, tiles, lengths, blocks=4)
    is_written = np.arange(6000) < lengths.sum(axis=0)[:, None]
    np.testing.assert_array_equal(y, np.where(is_written.ravel(), x + 1, 0))
    assert len(traces) < 12
    assert len(runs) + len(copies) < 5


def test_a_value_that_goes_through_the_ub_takes_one_step_a_trip(monkeypatch):
    code = f"for (uint16_t i = 0; i < 32; ++i) {{ {CARRY} Muls(b, a, 2.0f, all);"
    code += f"StoreAlign(y + 64 + i * 64, b, all); {BARRIER} }}"
    plans, (x, y) = calls_of(monkeypatch, plan.VectorPlan, "run"), vector_arguments(2, 33 * 64)
    run(around_vector_code(code, 33 * 64), x, y, blocks=2)
    np.testing.assert_array_equal(y[:, -64:], 66 * x[:, :64])
    assert len(plans[0]._steps) < 32 + 8


def test_a_long_dependent_loop_takes_no_more_memory_than_a_short_one(monkeypatch):
    monkeypatch.setattr(tracer, "_MAX_BATCHES", 50)

    def peak(trips):
        code = f"for (uint16_t i = 0; i < {trips}; ++i) {{ {CARRY} }}"
        program = emulator.load(around_vector_code(code))
        return peak_bytes(lambda: program.launch("k", *vector_arguments(1)))

    assert peak(500) - peak(100) < 50 * 400


@pytest.mark.parametrize(("blocks", "interpreted"), [(1, 1), (4, 0)])
def test_a_long_function_gets_a_plan_once_it_is_known_to_run_again(
    monkeypatch, blocks, interpreted
):
    monkeypatch.setattr(tracer, "_MAX_STEPS", 1000)
    code = "LoadAlign(a, x); for (uint16_t i = 0; i < 200; ++i) { Adds(a, a, 1.0f, all); }"
    program = emulator.load(around_vector_code(f"{code} StoreAlign(y, a, all);"))
    loads, (x, y) = calls_of(monkeypatch, interpreter.Interpreter, "load"), vector_arguments(blocks)
    for _ in range(3):
        program.launch("k", x, y, blocks=blocks)
    np.testing.assert_allclose(y[:, :64], x[:, :64] + 200, rtol=1e-5)
    assert len(loads) == interpreted


def test_a_vector_loop_that_never_ends_is_not_interpreted(monkeypatch):
    monkeypatch.setattr(tracer, "_MAX_STEPS", 1000)
    code = f"for (uint16_t i = 0; i < n; ++i) {{ {CARRY} }}"
    source = around_vector_code(code, parameters=", uint32_t n", arguments=", 70000")
    loads = calls_of(monkeypatch, interpreter.Interpreter, "load")
    options = {"step_limit": 6100, "ignore": emulator.RULE_CODES}
    assert fault_of(source, *vector_arguments(1), **options).code == "step-limit"
    assert len(loads) == 2 * 100  # all in reference mode


def test_threads_with_a_huge_log_run_one_core_at_a_time(monkeypatch):
    monkeypatch.setattr(core, "_MAX_THREAD_LOG", 1000)
    program = emulator.load("""__global__ void k(int* y) {
        for (int i = 0; i < 16; ++i) y[(i * gridDim.x + blockIdx.x) * 32 + threadIdx.x] = i;
    }""")
    y = np.zeros((16, 4 * 32), np.int32)
    (reason,) = program.profile("k", y, blocks=4, threads=32).fallbacks
    assert "one core at a time" in reason
    assert (y == np.arange(16)[:, None]).all()


def test_many_cores_that_must_take_turns_are_named():
    program = emulator.load("__global__ void k(float* y) { asc_atomic_add(y, 1.0f); }")
    y = np.zeros(1, np.float32)
    (reason,) = program.profile("k", y, blocks=9, threads=32).fallbacks
    assert "one core at a time, as its threads" in reason
    assert not program.profile("k", y, blocks=2, threads=32).fallbacks


def test_a_long_loop_that_is_never_batched_is_named():
    source = edited(TILES, "    // add.py:7", "if (t == tiles) break;\n// add.py:7")
    (reason,) = run(source, *tile_arguments(16, 2), blocks=2).fallbacks
    assert "one trip at a time, as it may leave a trip early; to avoid that" in reason


def test_a_small_write_copies_little_of_a_large_array():
    body = f"""GlobalTensor<float> gy; gy.SetGlobalBuffer(Y);
        LocalTensor<float> x(TPosition::VECCALC, 0, 8);
        Duplicate(x, 1.0f, 8); {flag("V_MTE3")}
        for (int32_t i = 0; i < count; ++i) DataCopy(gy[i * 16384], x, 8);"""
    program = emulator.load(kernel("__gm__ float* Y, int32_t count", body))
    y = np.full((512, 16384), 2, np.float32)
    assert peak_bytes(lambda: program.launch("k", y, 1)) < y.nbytes / 3
    program.launch("k", y, 500, mode="reference")  # which copies the rest part of the way through
    assert (y[:500, :8] == 1).all()
    assert np.count_nonzero(y != 2) == 500 * 8


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("gx[first]", "gx[{late} ? -1 : first]", "out-of-bounds"),
        ("gy[first]", "gy[{late} ? 700 : first]", "race"),
        (
            "DataCopyPad(gy",
            "if {late} {{ ASCEND_LANG_UNDEFINED(y, 1); }} DataCopyPad(gy",
            "uninitialized",
        ),
    ],
)
def test_only_the_core_with_a_late_fault_runs_again_by_itself(monkeypatch, old, new, code):
    source = edited(TILES, old, new.format(late="(t == 10 && GetBlockIdx() == 13)"))
    fault = fault_of(source, *tile_arguments(12, 16), blocks=16)
    plain = calls_of(monkeypatch, PlainCore, "run")
    with pytest.raises(emulator.Fault):
        emulator.load(source).launch("k", *tile_arguments(12, 16), blocks=16)
    assert (fault.code, fault.core) == (code, 13)
    assert [each.blocks for each in plain] in ([], [(13,)])
