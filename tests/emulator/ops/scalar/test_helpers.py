"""Scalar helpers, limits, fills of GM, and synchronisation through GM."""

import ml_dtypes
import numpy as np
import pytest

from tests.emulator.ops.copy.test_copies import DATA, copy
from tests.emulator.ops.harness import BF16, C_NAMES, leading, scalar
from tests.emulator.ops.scalar.test_calls import ordered, value
from tests.emulator.running import edited, fault_of, flag, kernel, run


def each(names, operands, expected):
    return [value("", f"{name}({operands})", expected) for name in names.split()]


def limits(dtype, **expected):
    type_ = C_NAMES[np.dtype(dtype)]
    code = [f"out[{n}] = NumericLimits<{type_}>::{name}();" for n, name in enumerate(expected)]
    return scalar("".join(code), leading(dtype, *expected.values(), rest=7))


def float_limits(dtype):
    info = ml_dtypes.finfo(dtype)
    special = {"Infinity": np.inf, "NegativeInfinity": -np.inf, "QuietNaN": np.nan}
    tiny = {"Min": info.smallest_normal, "DeNormMin": info.smallest_subnormal}
    return limits(dtype, Max=info.max, Lowest=info.min, **tiny, **special)


CASES = [
    *each("ScalarCountLeadingZero", "5", 61),
    *each("ScalarGetCountOfValue<0> bcnt0 asc_zero_bits_cnt", "0xF1", 59),
    *each("ScalarGetSFFValue<0> sff0 asc_ffz", "0x17", 3),
    *each("sff1", "0x28", 3),
    *each("CountBitsCntSameAsSignBit asc_sflbits sflbits", "0x0100000000000020", 6),
    value("", "sflbits(-1) + 100 * sflbits(-2)", 6199),
    *each("sbitset1 asc_set_nthbit", "1, -62", 5),
    *each("sbitset0 asc_clear_nthbit", "7, 1", 5),
    *each("Ceil ConstCeil Std::ceil_division", "gm_a[1], 10", 11),
    value("uint32_t magic, shift; GetUintDivMagicAndShift(magic, shift, 7u);", "magic", 0x24924925),
    value("SetNextTaskStart(); WaitPreTaskEnd(); bfloat16_t b = Cast(259.0f);", "Cast(b)", 260),
    *each("Std::ceil_align", "gm_a[1], 10", 110),
    value("", "ScalarCast<float, int32_t, RoundMode::CAST_FLOOR>(-2.25f)", -3),
    value("", "4 * sqrt(6.25f) + abs(-gm_a[0])", 110),
    value("", "Std::min(gm_a[0], 1L << 40) + 2 * Std::max(1, 2.5f)", 105),
    *each("GetSubBlockNum asc_get_sub_block_num get_subblockdim GetTaskRatio GetTaskRation", "", 1),
    *each("get_subblockid GetICachePreloadStatus", "", 0),
    value("ICachePreLoad(2); Nop<3>();", "GetRuntimeUBSize()", 248 * 1024),
    value("set_ctrl(sbitset1(get_ctrl(), 59));", "GetCtrlSpr<59, 59>()", 1),
    value("ResetCtrlSpr<60, 60>(); ResetCtrlSpr<48, 48>();", "get_ctrl() >> 48", 0x1004),
    value(
        "MutexID a = AllocMutexID(), b = AllocMutexID(); ReleaseMutexID(a);",
        "100 * b + 10 * AllocMutexID() + AllocMutexID()",
        102,
    ),
    *map(float_limits, ("f2", "f4", BF16)),
    limits("i2", Max=32767, Lowest=-32768, Min=-32768),
    limits("u1", Max=255, Lowest=0, Min=0),
    copy("NumericLimits<int32_t>::Max(tout, 2);", 2**31 - 1, 2**31 - 1),
    ordered("TQueSync<PIPE_MTE2, PIPE_MTE3> sync; sync.SetFlag(0); sync.WaitFlag(0);"),
    ordered("asc_sync_mte2(0);"),
    ordered("static constexpr SyncAllConfig c{PIPE_MTE2, PIPE_MTE3}; SyncAll<true, c>();"),
    copy("DataCopy(gout, ta, 8); asc_sync_mte3(0); DataCopy(ta, ga[8], 8);", *DATA[:8]),
    *(copy(f"asc_copy_ub2ub{end}(out, pa + 8, 32);", *DATA[8:16]) for end in ("", "_sync")),
    copy("asc_copy_ub2ub(out, pa, 2, 1, 1, 0);", *DATA[:8], *DATA[16:24]),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()


def division_constants(type_):
    body = f"""{type_} magic, shift; __gm__ {type_}* row = X + 16 * GetBlockIdx();
    GetUintDivMagicAndShift(magic, shift, row[0]); row[1] = magic; row[2] = shift;"""
    return kernel(f"__gm__ {type_}* X", body)


@pytest.mark.parametrize("bits", [32, 64])
def test_division_constants_divide(bits):
    highest = 2 ** (bits - 1) - 1
    table = np.zeros((8, 16), f"uint{bits}")
    table[:, 0] = 1, 2, 3, 7, 64, 1000, highest // 2 + 2, highest
    run(division_constants(f"uint{bits}_t"), table, blocks=8)
    for divisor, magic, shift in table[:, :3].tolist():
        for x in (0, divisor - 1, divisor, 12345, highest - 1, highest):
            assert (x + (x * magic >> bits)) >> shift == x // divisor


def test_division_constants_of_zero():
    assert (
        fault_of(division_constants("uint32_t"), np.zeros(16, "u4")).code == "undefined-behaviour"
    )


def filling(body):
    start = "TPipe pipe; TBuf<> taken; pipe.InitBuffer(taken, 1024); GlobalTensor<half> x;"
    return kernel("__gm__ half* X", f"{start} x.SetGlobalBuffer(X); {body}")


@pytest.mark.parametrize("name", ["InitOutput", "InitGlobalMemory", "Fill"])
@pytest.mark.parametrize("size", [0, 3, 70001])
def test_fills_write_exactly_their_elements(name, size):
    x = np.ones((2, size + 1), "f2")
    body = f"auto own = x[GetBlockIdx() * {size + 1}]; {name}(own, {size}, half(2.5));"
    run(filling(body), x, blocks=2)
    np.testing.assert_array_equal(x, [[2.5] * size + [1]] * 2)


def test_two_fills_race_only_with_different_values():
    x, twice = np.ones(32, "f2"), "InitOutput<half>(x, 16); InitOutput<half>(x[16], 16, {});"
    run(filling(twice.format(0)), x)
    assert not x.any()
    assert fault_of(filling(twice.format(1)), x).code == "race"


def passing_on(after_store, before_load):
    """Each core stores its number, and then copies that of the next core to Y."""
    body = f"""GlobalTensor<int32_t> slots, x, y; slots.SetGlobalBuffer(S);
    x.SetGlobalBuffer(X); y.SetGlobalBuffer(Y);
    LocalTensor<int32_t> t(TPosition::VECCALC, 0, 8), ub(TPosition::VECCALC, 32, 24);
    const int32_t own = GetBlockIdx(), next = (own + 1) % 3;
    for (int32_t round = 0; round < 2; ++round) {{
        Duplicate(t, own + 10 * round, 8); {flag("V_MTE3")} DataCopy(x[24 * round + 8 * own], t, 8);
        {after_store} {before_load} PipeBarrier<PIPE_ALL>();
        DataCopy(t, x[24 * round + 8 * next], 8); {flag("MTE2_MTE3")}
        DataCopy(y[24 * round + 8 * own], t, 8); PipeBarrier<PIPE_ALL>();
    }}"""
    return kernel("__gm__ int32_t* S, __gm__ int32_t* X, __gm__ int32_t* Y", body)


@pytest.mark.parametrize(
    "calls",
    [("SyncAll(slots, ub);", ""), ("IBSet(slots, ub, own, 0);", "IBWait(slots, ub, next, 0);")],
)
def test_synchronisation_through_gm(calls):
    slots, x, y = np.zeros((3, 6, 8), "i4").copy()
    run(passing_on(*calls), slots.copy(), x.copy(), y, blocks=3)
    assert y[:, 0].tolist() == [1, 2, 0, 11, 12, 10]
    assert fault_of(passing_on("", ""), slots.copy(), x.copy(), y, blocks=3).code == "race"


def test_blocks_take_turns_in_order():
    body = f"""GlobalTensor<int32_t> slots, x; slots.SetGlobalBuffer(S); x.SetGlobalBuffer(X);
    LocalTensor<int32_t> t(TPosition::VECCALC, 0, 8), ub(TPosition::VECCALC, 32, 32);
    InitDetermineComputeWorkspace(slots, ub);
    for (int32_t round = 0; round < 2; ++round) {{
        WaitPreBlock(slots, ub);
        DataCopy(t, x, 8); {flag("MTE2_V")}
        Muls(t, t, 10, 8); Adds(t, t, int32_t(GetBlockIdx() + 1), 8); {flag("V_MTE3")}
        DataCopy(x, t, 8);
        NotifyNextBlock(slots, ub);
    }}"""
    source = kernel("__gm__ int32_t* S, __gm__ int32_t* X", body)
    slots, x = np.full(24, 9, "i4"), np.zeros(8, "i4")
    run(source, slots, x, blocks=3)
    assert (x.tolist(), slots.any()) == ([123123] * 8, False)
    unordered = edited(source, "WaitPreBlock(slots, ub);", "Duplicate(ub, 0, 8);")
    assert fault_of(unordered, slots, x, blocks=3).code == "race"
