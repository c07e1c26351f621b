"""SIMD loops whose trip counts differ between the cores share their traces."""

import random

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.fast.plans import cache
from tests.emulator.fast.test_plans import BARRIER, COUNT, START, statement
from tests.emulator.running import around_vector_code

CORES = 11


def program_of(code, count=COUNT):
    return emulator.load(around_vector_code(code, count, ", int32_t core", ", GetBlockIdx()"))


def outcome(program, x, mode, ignore=()):
    y = np.zeros_like(x)
    ignore = [*ignore, "scalar-in-vector-loop", "varying-bound"]
    try:
        program.launch("k", x, y, blocks=len(x), mode=mode, ignore=ignore)
    except emulator.Fault as fault:
        return str(fault)
    return y.tobytes()


@pytest.fixture
def traces(monkeypatch):
    """The instructions of each trace that has been made."""
    made, plan = [], cache.VectorPlan

    def counted(*arguments):
        made.append((result := plan(*arguments)).instructions)
        return result

    monkeypatch.setattr(cache, "VectorPlan", counted)
    return made


def block(pick, counters):
    parts = []
    for _ in range(pick.randint(1, 2 if counters else 4)):
        if len(counters) < 2 and pick.random() < (0.15 if counters else 0.6):
            i = "ij"[len(counters)]
            trips = pick.choice(["core", "core", "10 - core", "core / 2", "core % 2", "3"])
            loop = f"for (uint16_t {i} = 0; {i} < (uint16_t)({trips}); ++{i})"
            parts.append(f"{loop} {{\n{block(pick, [*counters, i])}\n}}")
        else:
            parts.append(statement(pick, counters + ["core"] * (pick.random() < 0.3)))
        parts[-1] += BARRIER * (pick.random() < (0.03 if counters else 0.7))
    return "\n".join(parts)


def check(seed):
    pick = random.Random(seed)
    ignore = pick.choice([[], [], ["missing-barrier", "race", "uninitialized"]])
    first = "for (uint16_t i = 0; i < (uint16_t)core; ++i) Adds(b, b, 1.0f, all);"
    code = f"{START}{first}{block(pick, [])}\n{BARRIER} StoreAlign(y + 1216, c, all);"
    program = program_of(code)
    x = np.random.default_rng(seed).standard_normal((CORES, COUNT), np.float32)
    assert outcome(program, x, "fast", ignore) == outcome(program, x, "reference", ignore), code


@pytest.mark.parametrize("seed", range(25))
def test_both_modes_agree(seed):
    check(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(100, 2100, 100))
def test_both_modes_agree_on_thousands(first):
    for seed in range(first, first + 100):
        check(seed)


def test_tracing_grows_with_the_longest_row_and_not_with_its_square(rng, traces):
    code = """Duplicate(c, 0.0f); uint32_t left = core % 64;
        for (uint16_t i = 0; i < (uint16_t)core; ++i) {
            LoadAlign(a, x + i * 64); Add(c, c, a, all); StoreAlign(y + i * 64, c, all);
        }
        m = UpdateMask<float>(left); LoadAlign(b, x + core * 64); Add(b, b, c, all);
        StoreAlign(y + core * 64, b, m);"""
    x = rng.standard_normal((60, 60, 64), np.float32)
    y = np.frombuffer(outcome(program_of(code, 60 * 64), x, "fast"), np.float32).reshape(x.shape)
    is_written = np.arange(60 * 64).reshape(60, 64) < 65 * np.arange(60)[:, None, None]
    np.testing.assert_array_equal(y[is_written], x.cumsum(1)[is_written])
    np.testing.assert_array_equal(y[~is_written], x[~is_written])
    assert sum(traces) < 60 * 25  # a trace for each count would have 60 * 90


def test_a_ragged_loop_that_masks_cannot_express_is_named(monkeypatch):
    monkeypatch.setattr(cache, "_MANY_TRACES", 8)
    code = (
        f"for (uint16_t i = 0; i < (uint16_t)core; ++i) {{ LoadAlign(a, x + i * 64); {BARRIER} }}"
    )
    x, options = np.zeros((CORES, COUNT), np.float32), {"ignore": emulator.RULE_CODES}
    (reason,) = program_of(code).profile("k", x, x.copy(), blocks=CORES, **options).fallbacks
    assert "traced again for each length, as such a loop has a barrier" in reason


def test_a_trip_that_a_core_skips_does_not_order_its_other_accesses(rng):
    code = """Duplicate(a, 2.0f); StoreAlign(y, a, all);
        LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
        for (uint16_t i = 0; i < (uint16_t)(10 - core); ++i) LoadAlign(b, y + 64 + i * 64);
        LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>();
        Duplicate(c, 1.0f); StoreAlign(y, c, all);"""
    x = rng.standard_normal((CORES, COUNT), np.float32)
    assert isinstance(outcome(program_of(code), x[:-1], "fast"), bytes)
    report = outcome(program_of(code), x, "fast")
    assert "missing-barrier" in report and report == outcome(program_of(code), x, "reference")
