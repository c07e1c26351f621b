"""A launch takes its cores, pipes, memories and rates from its target."""

import enum
from dataclasses import replace

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.machine import CopyShape
from ascend_lang.emulator.timing.parameters import FIRST_READ_CYCLES, Fitted
from ascend_lang.hardware import target as parts
from ascend_lang.hardware.target import Memory, MemorySpec, Pipe, Route, Target
from tests.emulator.running import TILES, edited, fault_of, kernel, run, store, tile_arguments

SMALL, LARGE = "Ascend950PR_9579", "Ascend950PR_9599"  # 56 and 72 vector cores
MEET = kernel("__gm__ int32_t* Y", "SyncAll();" + store("Y + GetBlockIdx()", "GetBlockNum()"))


@pytest.mark.parametrize(("target", "cores"), [(SMALL, 56), (None, 64), (Target(LARGE), 72)])
def test_only_as_many_blocks_as_the_part_has_cores_can_meet(target, cores):
    y = np.zeros(cores, np.int32)
    run(MEET, y, blocks=cores, target=target)
    assert (y == cores).all()
    fault = fault_of(MEET, np.zeros(cores + 8, np.int32), blocks=cores + 8, target=target)
    assert fault.code == "deadlock"
    assert f"{cores} of the {cores + 8} blocks can run at once on {Target(target).name}" in str(
        fault
    )


LAST = "GetBlockIdx() == GetBlockNum() - 1"
FLUSH = "DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(g);"
COUNTED = (
    "GlobalTensor<int32_t> g; g.SetGlobalBuffer(Y); volatile __gm__ int32_t* p = Y; int n = 0;"
)
RAISE = f"if ({LAST}) WriteGmByPassDCache<int32_t>(Y, 1); else"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (f"CrossCoreSetFlag<0, PIPE_MTE3>(1); if ({LAST}) CrossCoreWaitFlag(1);", "deadlock"),
        (f"{RAISE} while (ReadGmByPassDCache<int32_t>(Y) == 0) {{}}", "deadlock"),
        (f"{COUNTED} {RAISE} while (*p == 0) {{ ++n; {FLUSH} }}", "step-limit"),
    ],
    ids=["one block waits", "polling", "polling with a count"],
)
def test_other_ways_to_wait_need_a_core_for_each_block_too(body, code):
    source, options = kernel("__gm__ int32_t* Y", body), {"target": SMALL, "step_limit": 100}
    fault = fault_of(source, np.zeros(1, np.int32), blocks=57, **options)
    assert fault.code == code and f"56 of the 57 blocks can run at once on {SMALL}" in str(fault)
    assert "at most 56 blocks" in fault.remedy
    run(source, np.zeros(1, np.int32), blocks=56, ignore=["unpaired-flag"], **options)


def test_an_unknown_part_is_refused():
    with pytest.raises(ValueError, match=f"unknown target 'Ascend910B'.*{SMALL}"):
        emulator.load(MEET).launch("k", np.zeros(1, np.int32), target="Ascend910B")


def profile_tiles(blocks, target=None):
    return run(TILES, *tile_arguments(2, blocks), blocks=blocks, target=target)


def test_blocks_beyond_the_parts_cores_take_a_second_round():
    small, large = profile_tiles(64, SMALL), profile_tiles(64, LARGE)
    assert (small.to_dict()["cores"], large.to_dict()["cores"]) == (56, 64)
    assert small.vector_cycles == 2 * large.vector_cycles
    assert small.time_us > large.time_us + 0.9
    assert small.target == Target(SMALL)


def test_the_estimate_follows_the_clock_the_bandwidth_and_each_route(monkeypatch):
    before = profile_tiles(1).to_dict()
    load, *others = Target.routes
    monkeypatch.setattr(Target, "routes", (replace(load, bytes_per_cycle=1), *others))
    monkeypatch.setattr(Target, "clock_mhz", 1000)
    monkeypatch.setattr(Target, "gm_bytes_per_second", 0.8e12)
    after = profile_tiles(1).to_dict()
    cycles = FIRST_READ_CYCLES + 2 * (512 + Fitted().burst_bytes)  # each tile takes four lines
    assert after["pipes"]["MTE2"] == pytest.approx({"cycles": cycles, "us": cycles / 1000})
    assert after["pipes"]["MTE3"]["cycles"] == before["pipes"]["MTE3"]["cycles"]
    assert after["gm_us"] == pytest.approx(2 * before["gm_us"])


def test_a_copy_within_the_ub_takes_the_vector_pipe_and_no_bandwidth():
    tiles = "LocalTensor<float> x(TPosition::VECCALC, 0, 8192), y(TPosition::VECCALC, 32768, 8192);"
    profile = run(kernel("", f"{tiles} DataCopy(y, x, 8192);"))
    assert (profile.vector_cycles, profile.to_dict()["gm_bytes"]) == (32768 / 256, 0)
    assert "copy into y" in [event["name"] for event in profile.trace()["traceEvents"]]


# No part has these, and the text cannot name them. The tests add them as rows.
Extra = enum.StrEnum("Extra", {name: name for name in ("L3", "MTE4", "MTE5", "MTE6")})


@pytest.mark.parametrize(
    "mistake",
    [("WaitFlag<HardEvent::MTE2_V>(t % 2);", ""), ("gy[first]", "gy[first % 900]")],
    ids=["on the UB", "on GM"],
)
def test_flags_and_races_do_not_depend_on_the_number_or_order_of_pipes(monkeypatch, mistake):
    def outcome():
        x, y, tiles = tile_arguments(24, 2)
        time_us = run(TILES, x, y, tiles, blocks=2).time_us
        np.testing.assert_array_equal(y, x + 1)
        fault = fault_of(edited(TILES, *mistake), x, y, tiles, blocks=2)
        return time_us, fault.code, str(fault)

    usual = outcome()
    monkeypatch.setattr(
        Target, "pipes", (Extra.MTE4, Extra.MTE5, Extra.MTE6, *reversed(Target.pipes))
    )
    assert outcome() == usual
    assert usual[1] == "race"


@pytest.fixture
def through_l3(monkeypatch):
    """Makes a program whose kernel copies X to Y through L3 and the UB, with the given flags."""
    routes = (
        Route(Memory.GM, Extra.L3, Pipe.MTE2, 100, 39, 90),
        Route(Extra.L3, Memory.UB, Extra.MTE4, 2, 10, 10),
    )
    memories = {**Target().memories, Extra.L3: MemorySpec(1 << 19, 32, is_shared=False)}
    monkeypatch.setattr(parts, "_MEMORIES", memories)
    monkeypatch.setattr(Target, "pipes", (*Target.pipes, Extra.MTE4))
    monkeypatch.setattr(Target, "routes", (*Target.routes, *routes))

    def make(*flags):
        def code(core, x, y):
            # Both start at 0, so they would race if they were taken for one memory.
            staged, tile = (core.declare(m.lower(), m, 0, 256, 4) for m in (Extra.L3, Memory.UB))
            x, y = (pointer.moved(core.block_index * 256) for pointer in (x, y))
            for source, target, flag in zip(
                (x, staged, tile), (staged, tile, y), flags, strict=True
            ):
                core.copy(target, source, CopyShape(1, 256, 256, 256))
                if flag:
                    core.synchronise("set", flag[0], 0, flag[1])
                    core.synchronise("wait", flag[0], 0, flag[1])

        program = emulator.load(kernel("__gm__ float* X, __gm__ float* Y", ""))
        entry = program._cache.entry("k")._replace(run=code)
        monkeypatch.setattr(program._cache, "entry", lambda name, tiling_key: entry)
        monkeypatch.setattr(program._cache.compiled.translator, "function", lambda _: (code, False))
        return program

    return make


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_a_memory_and_a_pipe_are_rows_of_the_target(through_l3, mode):
    x = np.arange(3 * 64, dtype=np.float32)
    y, options = np.zeros_like(x), {"blocks": 3, "mode": mode, "outputs": [1]}
    loaded, moved = (Pipe.MTE2, Extra.MTE4), (Extra.MTE4, Pipe.MTE3)
    profile = through_l3(loaded, moved, None).profile("k", x, y, **options)
    np.testing.assert_array_equal(y, x)
    assert not profile.fallbacks
    assert profile.to_dict()["pipes"]["MTE4"]["cycles"] == 256 / 2
    assert "MTE4 (L3 to UB)" in profile.report()
    with pytest.raises(emulator.Fault, match=r"PIPE_MTE4 reads `l3` while .* PIPE_MTE2"):
        through_l3(None, moved, None).launch("k", x, y, **options)
    with pytest.raises(emulator.Fault, match=r"PIPE_MTE3 reads `ub` while .* PIPE_MTE4"):
        through_l3(loaded, None, None).launch("k", x, y, **options)
