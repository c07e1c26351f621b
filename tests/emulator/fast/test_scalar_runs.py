"""A core that runs by itself checks its scalar accesses to GM a run at a time."""

import random

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.execution.core import PlainCore
from tests.emulator.fast.test_costs import calls_of
from tests.emulator.running import fault_of, flag, kernel

PARAMETERS = "__gm__ int32_t* X, __gm__ int32_t* Y"
FLUSH = "DataCacheCleanAndInvalid<int32_t, CacheLine::{}, DcciDst::CACHELINE_OUT>({});"
SETTLE = "DataSyncBarrier<MemDsbT::ALL>();"


def statement(pick):
    name = pick.choice("XY")
    start = pick.choice(["own", "own", "own", "own + 16", "own + 8", "32 - own"])
    place, tensor = f"{name}[{start} + i]", f"g{name}[{start}]"
    loop = f"for (int32_t i = 0; i < {pick.choice([1, 3, 16])}; ++i)"
    everything = FLUSH.format("ENTIRE_DATA_CACHE", f"g{name}")
    return pick.choice(
        [
            f"{loop} sum += {place} & 7;",
            f"{loop} sum += X[own + (X[own + i] & 15)] & 7;",
            f"{loop} {place} = sum + i;",
            f"{loop} {{ {place} = i; sum += {place}; }}",
            f"{loop} {place} += 1;",
            FLUSH.format("SINGLE_CACHE_LINE", tensor),
            SETTLE,
            f"{everything} {SETTLE} PipeBarrier<PIPE_ALL>();",
            f"{everything} {SETTLE} SyncAll();",
            f"{SETTLE} SyncAll();",
            f"DataCopy(tile, {tensor}, 8); PipeBarrier<PIPE_ALL>();",
            f"PipeBarrier<PIPE_ALL>(); DataCopy({tensor}, tile, 8); PipeBarrier<PIPE_ALL>();",
        ]
    )


def outcome(program, blocks, mode, outputs):
    arrays = [np.arange(64, dtype=np.int32), np.zeros(64, np.int32)]
    options = {"outputs": outputs, "ignore": ["unwritten-output"], "schedule": 1}
    try:
        program.launch("k", *arrays, blocks=blocks, mode=mode, **options)
    except emulator.Fault as fault:
        return str(fault)
    return [array.tolist() for array in arrays]


def check(seed):
    """A seeded schedule keeps the cores apart."""
    pick = random.Random(seed)
    code = "\n".join(statement(pick) for _ in range(pick.randint(2, 6)))
    body = f"""ASCEND_LANG_NO_AUTO_SYNC();
        GlobalTensor<int32_t> gX, gY; gX.SetGlobalBuffer(X); gY.SetGlobalBuffer(Y);
        LocalTensor<int32_t> tile(TPosition::VECCALC, 0, 8); Duplicate(tile, 5, 8);
        int32_t own = GetBlockIdx() * 32, sum = 0;
        PipeBarrier<PIPE_ALL>();\n{code}\nX[own + 31] = sum; PipeBarrier<PIPE_ALL>();"""
    program = emulator.load(kernel(PARAMETERS, body))
    blocks, outputs = pick.choice([1, 2]), pick.choice([[], [], [1]])
    found = outcome(program, blocks, "fast", outputs)
    assert found == outcome(program, blocks, "reference", outputs), code
    return found


@pytest.mark.parametrize("seed", range(30))
def test_both_modes_agree(seed):
    check(seed)


@pytest.mark.sweep
def test_both_modes_agree_on_a_thousand():
    for seed in range(100, 1100):
        check(seed)


def test_an_update_in_the_ub_counts_as_a_store():
    body = f"""ASCEND_LANG_NO_AUTO_SYNC();
        GlobalTensor<int32_t> gY; gY.SetGlobalBuffer(Y);
        LocalTensor<int32_t> tile(TPosition::VECCALC, 0, 8); Duplicate(tile, 5, 8); {flag("V_S")}
        ((__ubuf__ int32_t*)tile.GetPhyAddr())[3] += 1;
        DataCopy(gY, tile, 8);"""
    assert fault_of(kernel(PARAMETERS, body), *np.zeros((2, 8), np.int32)).code == "race"


def test_a_long_run_is_logged_at_once(monkeypatch, rng):
    body = "for (int32_t i = 0; i < 500; ++i) Y[X[i]] += 1;"
    x, y = rng.integers(0, 16, 500, np.int32), np.zeros(16, np.int32)
    logged = calls_of(monkeypatch, PlainCore, "_record_gm")
    emulator.load(kernel(PARAMETERS, body)).launch("k", x, y)
    np.testing.assert_array_equal(y, np.bincount(x))
    assert len(logged) < 10
