import numpy as np
import pytest

from tests.emulator.ops.harness import counting, leading, s32, scalar

DATA = counting("i4", start=100)


def out(*values):
    return leading("i4", *values, rest=7)


def copy(code, *values):
    return scalar(code, out(*values), a=DATA)


COPIES = [
    copy("DataCopy(tout, ga[3], 15);", *DATA[3:11]),
    copy("DataCopy(gout[1], ta, 8);", 7, *DATA[:8]),
    copy("DataCopy(tout, ta[8], 8);", *DATA[8:16]),
    copy("DataCopy(tout, ga, DataCopyParams{2, 1, 2, 1});", *DATA[:8], *[7] * 8, *DATA[24:32]),
    copy("DataCopy(gout, ta, DataCopyParams{2, 1, 1, 0});", *DATA[:8], *DATA[16:24]),
    copy(
        "DataCopyParams p{2, 1, 0, 5}; p.srcGap = 1; p.dstGap = 0; DataCopy(tout, ta, p);",
        *(*DATA[:8], *DATA[16:24]),
    ),
    copy("DataCopy(tout, ta, {2, 1, 1, 0});", *DATA[:8], *DATA[16:24]),
    copy(
        "DataCopyPad(tout, ga, DataCopyExtParams{2, 12, 4, 1, 0}, "
        "DataCopyPadExtParams<int32_t>{true, 1, 2, -1});",
        *(-1, 100, 101, 102, -1, -1, -1, -1),
        *[7] * 8,
        *(-1, 104, 105, 106, -1, -1, -1, -1),
    ),
    copy(
        "DataCopyPad<int32_t, PaddingMode::Compact>(tout, ga, DataCopyExtParams{2, 12, 4, 0, 0}, "
        "{true, 1, 4, -1});",
        *(100, 101, 102, 104, 105, 106, -1, -1),
    ),
    copy(
        "SetPadValue(-2); DataCopyPad<int32_t, PaddingMode::Compact>(tout, ga, "
        "DataCopyExtParams{2, 12, 4, 0, 0}, {false, 0, 0, 0});",
        *(100, 101, 102, 104, 105, 106, -2, -2),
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
    copy(
        "DataCopyPadExtParams<hifloat8_t> p = {true, 0, 0, 0}; GlobalTensor<hifloat8_t> g; "
        "g.SetGlobalBuffer((__gm__ hifloat8_t*)gm_a); "
        "DataCopyPad(tout.ReinterpretCast<hifloat8_t>(), g, DataCopyExtParams{1, 4, 0, 0, 0}, p);",
        *(100, *[0] * 7),
    ),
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
        "SetAtomicMax<half>(); SetAtomicType<int32_t>(); DataCopy(gout, ta, 64); SetAtomicNone();",
        s32(7, 9),
        a=s32(5, 9),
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

CASES = COPIES + C_COPIES


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()
