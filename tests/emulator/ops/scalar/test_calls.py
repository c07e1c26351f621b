"""Synchronisation, atomics, a core's state and scalar functions."""

import pytest

from tests.emulator.ops.copy.test_copies import DATA, copy, out
from tests.emulator.ops.harness import scalar

DRAIN = "PipeBarrier<PIPE_ALL>();"


def value(code, expression, expected):
    return scalar(f"{code} gm_out[0] = {expression};", out(expected), a=DATA)


def ordered(between):
    """Without what is between them, the two copies race."""
    return copy(f"DataCopy(tout, ga, 8); {between} DataCopy(gout, tout, 8);", *DATA[:8])


def atomic(call, type_, old, new):
    update = call.format(f"(__gm__ {type_}*)gm_out")
    return scalar(f"asc_store_dev(gm_out + 1, (int32_t){update});", out(new, old), a=DATA)


SYNCHRONISATION = [
    ordered("SetFlag<HardEvent::MTE2_MTE3>(1); WaitFlag<HardEvent::MTE2_MTE3>(1);"),
    ordered(
        "asc_sync_notify(PIPE_MTE2, PIPE_MTE3, EVENT_ID0); "
        "asc_sync_wait(PIPE_MTE2, PIPE_MTE3, EVENT_ID0);"
    ),
    ordered(
        "set_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID2); wait_flag(PIPE_MTE2, PIPE_MTE3, EVENT_ID2);"
    ),
    *map(
        ordered,
        (
            DRAIN,
            "asc_sync_pipe(PIPE_ALL);",
            "pipe_barrier(PIPE_ALL);",
            "asc_sync();",
            "asc_sync_vec();",
            "SyncAll();",
        ),
    ),
    ordered("CrossCoreSetFlag<0, PIPE_MTE2>(3); CrossCoreWaitFlag(3);"),
    copy(
        """DataCopy(tout, ga, 8); __release_buffer<PIPE_MTE2>(40);
        __acquire_buffer<PIPE_MTE3>(40); DataCopy(gout, tout, 8);""",
        *DATA[:8],
    ),
    copy(
        """Mutex::Lock<PIPE_MTE2>(0); DataCopy(tout, ga, 8); Mutex::Unlock<PIPE_MTE2>(0);
        asc_lock(PIPE_MTE3, 0, ASC_LOCK_BLOCK); DataCopy(gout, tout, 8);
        asc_unlock(PIPE_MTE3, 0, ASC_LOCK_BLOCK);""",
        *DATA[:8],
    ),
    copy(
        """asc_lock(PIPE_MTE2, 0); DataCopy(tout, ga, 8); asc_unlock(PIPE_MTE2, 0);
        asc_lock(PIPE_MTE3, 0); DataCopy(gout, tout, 8); asc_unlock(PIPE_MTE3, 0);""",
        *DATA[:8],
    ),
    value(
        "out[0] = 5; DataSyncBarrier<MemDsbT::UB>(); asc_sync_data_barrier(mem_dsb_t::DSB_UB);",
        "out[0]",
        5,
    ),
    atomic("AtomicAdd({}, 5)", "int32_t", 7, 12),
    atomic("AtomicMax({}, 9)", "int32_t", 7, 9),
    atomic("AtomicMin({}, -9)", "int32_t", 7, -9),
    atomic("AtomicExch({}, 3u)", "uint32_t", 7, 3),
    atomic("AtomicCas({}, 7u, 3u)", "uint32_t", 7, 3),
    atomic("AtomicCas({}, 8u, 3u)", "uint32_t", 7, 7),
    *(
        atomic(f"asc_atomic_{name}({{}}, {operands})", "uint32_t", 7, new)
        for name, operands, new in [
            ("add", "5u", 12),
            ("sub", "5u", 2),
            ("max", "9u", 9),
            ("min", "3u", 3),
            ("and", "9u", 1),
            ("or", "9u", 15),
            ("xor", "9u", 14),
            ("exch", "4u", 4),
            ("inc", "7u", 0),
            ("dec", "9u", 6),
            ("cas", "7u, 3u", 3),
        ]
    ),
]

STATE = [
    value("", "GetCtrlSpr<60, 60>() + 2 * GetCtrlSpr<48, 48>()", 2),
    value("SetCtrlSpr<53, 53>(1); InitSocState();", "asc_get_ctrl() >> 48", 0x1001),
    value("asc_set_ctrl(0); asc_init();", "asc_get_ctrl() >> 48", 0x1000),
    value("", "GetBlockIdx() + asc_get_block_idx() + get_block_idx()", 0),
    value("", "GetBlockNum() + asc_get_block_num() + get_block_num()", 3),
    value("", "GetVecLen() + asc_get_vf_len() + GetDataBlockSizeInBytes()", 544),
    value("", "GetSpr<SpecialPurposeReg::AR>() + asc_get_squeeze_status() + asc_get_ar_spr()", 0),
    value(
        f"int64_t t0 = GetSystemCycle(); {DRAIN} int64_t t1 = asc_get_system_cycle(); {DRAIN}",
        "t0 < t1 && t1 < clock()",
        1,
    ),
]

FUNCTIONS = [
    *(value("", f"{name}(0xF0)", 56) for name in ("CountLeadingZero", "asc_clz", "clz")),
    *(value("", f"{name}(0xF1)", 5) for name in ("GetBitCount<1>", "asc_popc", "bcnt1")),
    *(value("", f"{name}(0x28)", 3) for name in ("GetSFFValue<1>", "asc_ffs")),
    value("", "GetBitCount<0>(7) + 100 * GetSFFValue<0>(7)", 361),
    value("", "asc_ffs(0)", -1),
    value("", "max(3, gm_a[0]) + min(-2, gm_a[0])", 98),
    value("", "4 * Std::sqrt(6.25f) + Std::abs(-100)", 110),
    value("", "Cast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f)", -3),
    value("", "ToFloat(ToBfloat16(259.0f)) + Cast(ToBfloat16(1.0f))", 261),
    value("", "GetSubBlockIdx() + asc_get_sub_block_id()", 0),
    value("DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(ga);", "gm_a[1]", 101),
    value(
        "GlobalTensor<uint64_t> wide; wide.SetGlobalBuffer((__gm__ uint64_t*)gm_a); "
        "DataCachePreload(wide, 0); asc_datacache_preload((__gm__ uint64_t*)gm_a, -64);",
        "gm_a[1]",
        101,
    ),
    value(
        "asc_dcci_single(gm_a); asc_dcci_entire_all(); asc_dcci_entire_out(); "
        "asc_dcci_entire_atomic(); asc_sync_data_barrier(DSB_ALL); asc_dci();",
        "gm_a[1]",
        101,
    ),
]

CASES = [*SYNCHRONISATION, *STATE, *FUNCTIONS]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()
