"""Tile loops that are long enough for their trips to run side by side."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.fast.plans import plan, tracer
from tests.emulator.running import TILES, edited, fault_of, flag, run, tile_arguments

SUMS = ("Reg::Adds(b, a, 1.0f, mask);", "Reg::LoadAlign(b, y + j * 64); Reg::Add(b, b, a, mask);")
ZEROED = (
    "for (int32_t t",
    "LocalTensor<float> all(TPosition::VECCALC, 1024, 208); "
    "Duplicate(all, 0.0f, 208);\nfor (int32_t t",
)


@pytest.fixture
def plan_runs(monkeypatch):
    """The number of rows in each run of a plan."""
    sizes, original = [], plan.VectorPlan.run

    def counted(self, ub, *rest):
        sizes.append(len(ub.data))
        original(self, ub, *rest)

    monkeypatch.setattr(plan.VectorPlan, "run", counted)
    return sizes


@pytest.mark.parametrize("blocks", [1, 3])
def test_independent_trips_run_together(plan_runs, blocks):
    x, y, tiles = tile_arguments(101, blocks)
    profile = run(TILES, x, y, tiles, blocks=blocks, outputs=[1])
    np.testing.assert_array_equal(y, x + 1)
    assert profile.instructions["Adds"] == 2 * 101 * blocks
    assert not profile.fallbacks
    assert len(plan_runs) < 10


def test_so_do_those_that_work_in_place(plan_runs):
    x, y, tiles = tile_arguments(50, 2)
    run(edited(TILES, "SetGlobalBuffer(Y)", "SetGlobalBuffer(X)"), x, y, tiles, blocks=2)
    np.testing.assert_array_equal(x, np.arange(x.size) + 1)
    assert len(plan_runs) < 10


def test_the_estimate_does_not_depend_on_how_they_ran():
    program = emulator.load(TILES)
    fast, reference = (
        program.profile("k", *tile_arguments(40, 2), blocks=2, mode=m)
        for m in ("fast", "reference")
    )
    assert (fast.vector_cycles, fast.time_us) == (reference.vector_cycles, reference.time_us)


def test_a_sum_carried_in_ub():
    x, y, tiles = tile_arguments(40, 1)
    (reason,) = run(edited(TILES, *SUMS, *ZEROED), x, y, tiles).fallbacks
    assert "one trip at a time, as a trip uses what the one before it left" in reason
    np.testing.assert_array_equal(y.reshape(20, 200), x.reshape(20, 200).cumsum(axis=0))


def test_a_sum_that_is_stored_only_after_the_loop():
    store = "DataCopyPad(gy[first], y, DataCopyExtParams{1, 400, 0, 0, 0});"
    after = f"{flag('V_MTE3')} DataCopy(gy, all, 96);\nWaitFlag<HardEvent::V_MTE2>(0);"
    x, y, tiles = tile_arguments(40, 1)
    run(
        edited(TILES, *SUMS, *ZEROED, store, "", "\nWaitFlag<HardEvent::V_MTE2>(0);", after),
        x,
        y,
        tiles,
    )
    np.testing.assert_array_equal(y[:96], x.reshape(20, 200).sum(axis=0)[:96])


@pytest.mark.parametrize("distance", [1, 2, 7])
def test_a_value_carried_through_gm(distance):
    source = edited(
        TILES,
        "SetGlobalBuffer(Y)",
        f"SetGlobalBuffer(X + {distance * 100})",
        "DataCopyPad(x,",
        f"{flag('MTE3_MTE2')} DataCopyPad(x,",
    )
    x = np.zeros((40 + distance) * 100, np.float32)
    run(source, x, x[:0].copy(), 40)
    np.testing.assert_array_equal(x[::100], np.arange(40 + distance) // distance)


def test_a_trip_in_the_middle_that_differs():
    x, y, tiles = tile_arguments(60, 2)
    run(edited(TILES, "DataCopyPad(gy", "if (t != 33) DataCopyPad(gy"), x, y, tiles, blocks=2)
    np.testing.assert_array_equal(y, np.where(np.arange(x.size) // 200 == 33, 0, x + 1))


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (
            (
                "SetFlag<HardEvent::V_MTE3>(t % 2); Wait",
                "if (t < 20 || t > 50) SetFlag<HardEvent::V_MTE3>(t % 2); "
                "if (t < 20 || t > 50) Wait",
            ),
            "race",
        ),
        (("gy[first]", "gy[t == 33 ? 700 : first]"), "race"),
        (("gx[first]", "gx[t == 33 ? -1 : first]"), "out-of-bounds"),
        (
            ("DataCopyPad(gy", "if (t == 33) { ASCEND_LANG_UNDEFINED(y, 1); } DataCopyPad(gy"),
            "uninitialized",
        ),
    ],
)
def test_a_fault_in_the_middle_is_found(change, code):
    assert fault_of(edited(TILES, *change), *tile_arguments(60, 2), blocks=2).code == code


def test_cores_may_part_ways_after_a_batch_of_trips():
    source = edited(
        TILES,
        "t < tiles",
        "t < mine",
        "for (int32_t t",
        "int32_t mine = tiles - GetBlockIdx();\nfor (int32_t t",
    )
    x, y, tiles = tile_arguments(40, 3)
    assert not run(source, x, y, tiles, blocks=3).fallbacks
    tile, core = np.divmod(np.arange(x.size) // 100, 3)
    np.testing.assert_array_equal(y, np.where(tile < 40 - core, x + 1, 0))


def test_a_scalar_that_differs_on_every_tile_needs_no_trace_of_its_own(plan_runs):
    source = edited(
        TILES,
        "__ubuf__ float* y)", "__ubuf__ float* y, int32_t first)",
        "1.0f", "(float)(first + j * 64)",
        "y.GetPhyAddr())", "y.GetPhyAddr(), first)",
    )  # fmt: skip
    x, y, tiles = tile_arguments(50, 3)
    run(source, x, y, tiles, blocks=3, ignore=["scalar-in-vector-loop"])
    np.testing.assert_array_equal(y, 2 * x - x % 100 % 64)
    assert len(plan_runs) < 10


def test_a_scalar_that_decides_a_branch_gets_one():
    source = edited(
        TILES,
        "__ubuf__ float* y)", "__ubuf__ float* y, uint32_t n)",
        "1.0f, mask);", "1.0f, mask); if (n == 1) Reg::Neg(b, b, mask);",
        "y.GetPhyAddr())", "y.GetPhyAddr(), first / 100 % 5)",
    )  # fmt: skip
    x, y, tiles = tile_arguments(20, 3)
    assert not run(source, x, y, tiles, blocks=3).fallbacks
    np.testing.assert_array_equal(y, np.where(x // 100 % 5 == 1, -x - 1, x + 1))


@pytest.mark.parametrize("length", [100, 6400, 6401, 20_000])
def test_one_trace_serves_all_the_tiles_that_give_a_bound_the_same_value(monkeypatch, length):
    source = edited(
        TILES,
        "y.GetPhyAddr());",
        f"y.GetPhyAddr(), {length} - first);",
        "__ubuf__ float* y)\n",
        "__ubuf__ float* y, int32_t left)\n",
        "    for (uint16_t j = 0; j < 2; ++j) {\n",
        """    const int32_t kept = left < 0 ? 0 : left > 100 ? 100 : left;
    for (uint16_t k = 0; k < kept; ++k) Reg::Duplicate(b, 0.0f);
    for (uint16_t j = 0; j < 2; ++j) {
""",
    )
    plans, trace = [], tracer.Tracer.trace
    monkeypatch.setattr(tracer.Tracer, "trace", lambda self: plans.append(1) or trace(self))
    x, y, tiles = tile_arguments(40, blocks=5)
    profile = run(source, x, y, tiles, blocks=5)
    assert profile.instructions["Duplicate"] == length
    assert not profile.fallbacks
    assert len(plans) <= 8  # two copies of the buffers; full, ragged and empty tiles
