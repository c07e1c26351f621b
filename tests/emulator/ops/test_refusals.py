"""What the vendor's compiler rejects, what it wrongly lets through, and faults in operands."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import BF16, counting, f16, f32, repeated, s32, scalar, vector
from tests.emulator.ops.register.test_casts import trait

FLOATS, HALVES, BYTES = f32(1), f16(1), repeated("i1", 1)


def on(code, a, result=None):
    return vector(code, a if result is None else result, a=a)


INVALID = [
    (on("Exp(d, a, all);", repeated(BF16, 1)), "does not take bfloat16_t; it takes half, float"),
    (on("Muls(d, a, 2, all);", repeated(BF16, 1)), "does not take bfloat16_t"),
    (on("Mul(d, a, a, all);", BYTES), "does not take int8_t"),
    (on("And(d, a, a, all);", FLOATS), "does not take float"),
    (on("Arange(d, 0);", repeated("u4", 0)), "does not take uint32_t"),
    (on("Reduce(d, a, all);", repeated(BF16, 1)), "does not take bfloat16_t"),
    (on("Reduce(d, a, all);", repeated("i2", 1)), "of int16_t gives int32_t"),
    (
        on("Add(d, a, a, all);", HALVES, FLOATS),
        r"`src0` must be RegTensor<float>, not RegTensor<half>",
    ),
    (on("Add<half>(d, a, a, all);", FLOATS), r"must be RegTensor<half>"),
    (on("LoadAlign(d, pa);", HALVES, FLOATS), r"must be __ubuf__ float\*"),
    (on("Add(d, a, a);", FLOATS), "no emulated form with 3 arguments"),
    (on("Mul<float, MaskMergeMode::MERGING>(d, a, a, all);", FLOATS), "does not take MERGING"),
    (on("Move<float, MaskMergeMode::ZEROING>(d, a, all);", FLOATS), "does not take ZEROING"),
    (on("Add(d, a, a, CreateMask<float>());", FLOATS), "`mask` is a reference"),
    (on("m = UpdateMask<float>(5u);", FLOATS), "`count` is a reference"),
    (on("int32_t n = 5; m = UpdateMask<float>(n);", FLOATS), "variable of type uint32_t"),
    (on("m = CreateMask();", FLOATS), "needs an element type"),
    (on("LocalMemBar<MemType::VEC_LOAD, MemType::VEC_LOAD>();", FLOATS), "not VEC_LOAD"),
    (on("Gather(d, pa, a, all);", s32(0)), "does not take int32_t; it takes uint32_t"),
    (on("ShiftLefts(d, a, 1, all);", s32(0)), "it takes int16_t"),
    (on("LoadAlign<float, LoadDist::DIST_BRC_B16>(d, pa);", FLOATS), "cannot use DIST_BRC_B16"),
    (on("LoadAlign<float, LoadDist::DIST_DINTLV_B32>(d, pa);", FLOATS), "not take DIST_DINTLV_B32"),
    (
        on("StoreAlign<float, StoreDist::DIST_PACK_B16>(out, a, all);", FLOATS),
        "cannot use DIST_PACK_B16",
    ),
    (on("Interleave(d, d2, a, a);", repeated("i8", 1)), "needs RegTraitNumTwo"),
    (
        on("RegTensor<int64_t, RegTraitNumTwo> x; Add(d, x, a, all);", repeated("i8", 1)),
        "same RegTrait",
    ),
    (on(trait() + "Cast<float, int8_t, trait>(d, a, all);", BYTES, FLOATS), "does not exist"),
    (
        on(trait("UNKNOWN") + "Cast<float, half, trait>(d, a, all);", HALVES, FLOATS),
        "needs RegLayout ZERO or ONE",
    ),
    (on(trait("TWO") + "Cast<float, half, trait>(d, a, all);", HALVES, FLOATS), "not TWO"),
    (on(trait() + "Cast<half, float, trait>(d, a, all);", FLOATS, HALVES), "needs SatMode"),
    (
        on(trait("ZERO", "SAT") + "Cast<half, float, trait>(d, a, all);", FLOATS, HALVES),
        "needs RoundMode",
    ),
    (on("Cast<float, half>(d, a, all);", HALVES, FLOATS), "a CastTrait, is missing"),
    (
        on("static constexpr ExpSpecificMode mode = {}; Sqrt<float, &mode>(d, a, all);", FLOATS),
        "SqrtSpecificMode",
    ),
    (on("asc_mul(d, a, a, all);", BYTES), "called as `asc_mul`"),
    (on("PipeBarrier<PIPE_V>();", FLOATS), "belongs in scalar code"),
    (
        scalar("Reg::LocalMemBar<Reg::MemType::VEC_ALL, Reg::MemType::VEC_ALL>();", FLOATS),
        "belongs in a SIMD",
    ),
    (scalar("PipeBarrier<PIPE_S>();", FLOATS), "does not take PIPE_S"),
    (scalar("pipe_barrier(PIPE_V);", FLOATS), "does not take PIPE_V"),
    (scalar("asc_sync_pipe(PIPE_V);", FLOATS), "does not take PIPE_V"),
    (scalar("CrossCoreSetFlag<0, PIPE_S>(1);", FLOATS), "does not take PIPE_S"),
    (scalar("SetCtrlSpr<48, 48>(2);", FLOATS), "cannot fit 2"),
    (scalar("SetAtomicAdd<uint32_t>();", FLOATS), "does not take uint32_t"),
    (scalar("DataCopy(tout, ga, 64);", FLOATS, a=HALVES), "must be GlobalTensor<float>"),
]


@pytest.mark.parametrize(("case", "reason"), INVALID, ids=[repr(case) for case, _ in INVALID])
def test_invalid_call(case, reason):
    with pytest.raises(emulator.SourceError, match=reason):
        emulator.load(case.source)


def pad_in(params, pad="false, 0, 0, 0"):
    return scalar(
        f"DataCopyPad(tout, ga, DataCopyExtParams{{{params}, 0}}, {{{pad}}});", FLOATS, a=FLOATS
    )


WORDS = counting("u4", 256)
FAULTS = [
    (on("LoadAlign(d, pa + 1);", WORDS), "misaligned"),
    (on("StoreAlign(out + 4, a, all);", WORDS), "misaligned"),
    (on("Gather(d, pa + 1, a, all);", WORDS), "misaligned"),
    (on("GatherB(d, pa, a, all);", WORDS), "misaligned"),
    (on("Muls(a, a, 5, all); Gather(d, pa, a, all);", WORDS), "out-of-bounds"),
    (on("Store(out, a, 65);", WORDS), "out-of-bounds"),
    (on("UnalignRegForLoad u; LoadUnAlign(d, u, pa + 1);", WORDS), "uninitialized"),
    (
        on("UnalignRegForLoad u; LoadUnAlignPre(u, pa); LoadUnAlign(d, u, pa + 9);", WORDS),
        "uninitialized",
    ),
    (
        on(
            "UnalignRegForStore u; StoreUnAlign(out, a, u, 3); out += 1; "
            "StoreUnAlign(out, a, u, 3);",
            WORDS,
        ),
        "misaligned",
    ),
    (on("AddrReg at; LoadAlign(d, pa, at);", WORDS), "uninitialized"),
    (pad_in("4096, 4, -4, 0"), "out-of-bounds"),
    (pad_in("1, 6, 0, 0"), "misaligned"),
    (pad_in("2, 32, -64, 0"), "out-of-bounds"),
    (pad_in("1, 4, 0, 0", "true, 9, 0, 0"), "out-of-bounds"),
    # With no pads and no value, the rest of the block is undefined.
    (pad_in("1, 4, 0, 0", "false, 0, 0, 0"), "uninitialized"),
    (scalar("DataCopy(tout[1], ga, 8);", np.tile(FLOATS, 2), a=FLOATS), "misaligned"),
]


@pytest.mark.parametrize("mode", ["reference", "fast"])
@pytest.mark.parametrize(("case", "code"), FAULTS, ids=[repr(case) for case, _ in FAULTS])
def test_faulty_operand(case, code, mode):
    with pytest.raises(emulator.Fault) as caught:
        case.run(mode)
    assert caught.value.code == code
