"""Copies, synchronisation and control registers."""

import numpy as np
import pytest

from tests.emulator.ops.harness import counting, f16, leading, s32, scalar, vector

DATA = counting("i4", start=100)
DRAIN = "PipeBarrier<PIPE_ALL>();"


def out(*values):
    return leading("i4", *values, rest=7)


def copy(code, *values):
    return scalar(code, out(*values), a=DATA)


def value(code, expression, expected):
    return scalar(f"{code} gm_out[0] = {expression};", out(expected), a=DATA)


def ordered(between):
    """Without what is between them, the two copies race."""
    return copy(f"DataCopy(tout, ga, 8); {between} DataCopy(gout, tout, 8);", *DATA[:8])


def atomic(call, type_, old, new):
    return scalar(f"gm_out[1] = {call.format(f'(__gm__ {type_}*)gm_out')};", out(new, old), a=DATA)


COPIES = [
    copy("DataCopy(tout, ga[3], 15);", *DATA[3:11]),
    copy("DataCopy(gout[1], ta, 8);", 7, *DATA[:8]),
    copy("DataCopy(tout, ta[8], 8);", *DATA[8:16]),
    copy("DataCopy(tout, ga, DataCopyParams{2, 1, 2, 1});", *DATA[:8], *[7] * 8, *DATA[24:32]),
    copy("DataCopy(gout, ta, DataCopyParams{2, 1, 1, 0});", *DATA[:8], *DATA[16:24]),
    copy("DataCopy(tout, ta, {2, 1, 1, 0});", *DATA[:8], *DATA[16:24]),
    copy(
        "DataCopyPad(tout, ga, DataCopyExtParams{2, 12, 4, 1, 0}, "
        "DataCopyPadExtParams<int32_t>{true, 1, 2, -1});",
        *(-1, 100, 101, 102, -1, -1, -1, -1),
        *[7] * 8,
        *(-1, 104, 105, 106, -1, -1, -1, -1),
    ),
    copy(
        "SetPadValue(-2); DataCopyPad(tout, ga, DataCopyParams{1, 24, 0, 0}, "
        "DataCopyPadParams{false, 0, 2, 5});",
        *DATA[:6],
        *(-2, -2),
    ),
    copy(
        "DataCopyPad<int32_t, PaddingMode::Compact>(tout, ga, DataCopyExtParams{2, 16, 4, 0, 0}, "
        "{false, 0, 0, 0});",
        *DATA[:4],
        *DATA[5:9],
    ),
    copy(
        "DataCopyPad(tout, ga, DataCopyExtParams{2, 32, -32, 0, 0}, {false, 0, 0, 0});",
        *DATA[:8],
        *DATA[:8],
    ),
    copy("DataCopyPad(tout, ga, DataCopyExtParams{0, 32, 0, 0, 0}, {true, 1, 0, 0});"),
    copy("DataCopyPad(gout, ta, DataCopyExtParams{2, 8, 1, 4, 0});", 100, 101, 7, 116, 117),
    copy(
        "DataCopyPad<int32_t, PaddingMode::Compact>(gout, ta, DataCopyParams{2, 8, 0, 4});",
        100,
        101,
        7,
        102,
        103,
    ),
    copy("SetAtomicAdd<int32_t>(); DataCopy(gout, ta, 8); DisableDmaAtomic();", *DATA[:8] + 7),
    scalar(
        "SetAtomicMax<int32_t>(); DataCopy(gout, ta, 64); SetAtomicNone();", s32(7, 9), a=s32(5, 9)
    ),
    scalar(
        "SetAtomicMin<int32_t>(); DataCopy(gout, ta, 64); DisableDmaAtomic();",
        s32(5, 7),
        a=s32(5, 9),
    ),
]

C_COPIES = [
    *(
        copy(f"asc_copy_gm2ub{end}(out, gm_a + 1, 32);", *DATA[1:9])
        for end in ("", "_sync", "_align", "_align_sync")
    ),
    *(
        copy(f"asc_copy_ub2gm{end}(gm_out, pa, 8);", 100, 101)
        for end in ("", "_sync", "_align", "_align_sync")
    ),
    copy("asc_copy_gm2ub_sync(out, gm_a, 32); asc_copy_ub2gm(gm_out, out, 4);", 100),
    copy("asc_copy_gm2ub(out, gm_a, 2, 32, 36, 64);", *DATA[:8], *[7] * 8, *DATA[9:17]),
    copy("asc_copy_ub2gm(gm_out, pa, 2, 4, 8, 32);", 100, 7, 108),
    *(
        copy(
            f"asc_set_copy_pad_val(-1); asc_copy_gm2ub_align(out, gm_a, 1, 24, 1, 1, true, "
            f"{cache}, 0, 0);",
            -1,
            *DATA[:6],
            -1,
        )
        for cache in ("0", "asc_load_l2_cache_mode::NOTALLOC_KEEP")
    ),
    *(
        copy(f"asc_copy_ub2gm_align(gm_out, pa, 2, 4, {cache}, 8, 64);", 100, 7, 116)
        for cache in ("0", "asc_store_l2_cache_mode::NORMAL_FIRST_VICTIM")
    ),
    *(
        scalar(
            f"asc_set_atomic_{operation}_{name}(); asc_copy_ub2gm(gm_out, pa, 32); "
            f"asc_set_atomic_none();",
            np.resize(np.array(results, dtype), 32 // np.dtype(dtype).itemsize),
            a=np.resize(np.array((5, 9), dtype), 32),
        )
        for operation, results in (("add", (12, 16)), ("max", (7, 9)), ("min", (5, 7)))
        for name, dtype in {
            "float": "f4",
            "float16": "f2",
            "bfloat": "bfloat16",
            "int": "i4",
            "int16": "i2",
            "int8": "i1",
        }.items()
    ),
]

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
        """Mutex::Lock<PIPE_MTE2>(0); DataCopy(tout, ga, 8); Mutex::Unlock<PIPE_MTE2>(0);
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
]

DUMP = vector(
    "asc_dump(a, 1, 2); asc_dump_reg(a, 2, 1); asc_dump(pa + 1, 3, 1); asc_dump_ubuf(pa, 4, 0); "
    "Move(d, a);",
    f16(1.5, -2),
    a=f16(1.5, -2),
)

CASES = [*COPIES, *C_COPIES, *SYNCHRONISATION, *STATE, *FUNCTIONS, DUMP]


def test_dumps_show_the_values(capsys):
    DUMP.run()
    assert capsys.readouterr().out.splitlines()[:4] == [
        "dump 1: half in a register: [1.5, -2.0]",
        "dump 2: half in a register: [1.5]",
        "dump 3: half in ta: [-2.0]",
        "dump 4: half in ta: []",
    ]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()
