"""A mask is observed as 256 bytes, one for each of its bits."""

import numpy as np
import pytest

from tests.emulator.ops.harness import leading, repeated, vector

BIT = np.arange(256)
SHOW = "Duplicate(d, 1, m);"
HALF_AND_THIRDS = (
    "m = CreateMask<uint8_t, MaskPattern::H>(); m2 = CreateMask<uint8_t, MaskPattern::M3>();"
)
LOW, THIRD = BIT < 128, BIT % 3 == 0
PAIRS = np.stack([LOW.reshape(-1, 2), THIRD.reshape(-1, 2)], axis=1).ravel()


def bits(code, expected, **inputs):
    return vector(code + SHOW, expected.astype(np.uint8), **inputs)


def lanes(width, enabled):
    return (BIT % width == 0) & enabled(BIT // width)


CASES = [
    bits("m = CreateMask<float>();", lanes(4, lambda i: i >= 0)),
    bits("m = CreateMask<half, MaskPattern::ALLF>();", BIT < 0),
    bits("m = CreateMask<half, MaskPattern::VL3>();", lanes(2, lambda i: i < 3)),
    bits("m = CreateMask<half, MaskPattern::Q>();", lanes(2, lambda i: i < 32)),
    bits("m = CreateMask<float, MaskPattern::M4>();", lanes(4, lambda i: i % 4 == 0)),
    bits("m = CreateMask<int64_t, MaskPattern::H>();", lanes(8, lambda i: i < 16)),
    bits("m = CreateMask<int64_t, MaskPattern::H, RegTraitNumTwo>();", lanes(4, lambda i: i < 32)),
    bits(
        "uint32_t n = 70; m = UpdateMask<float>(n); m = UpdateMask<float>(n);",
        lanes(4, lambda i: i < 6),
    ),
    bits("uint32_t n = 5; m = UpdateMask<float>(n); m = UpdateMask<float>(n);", BIT < 0),
    bits("uint32_t n = 33; m = UpdateMask<int64_t>(n); m = UpdateMask<int64_t>(n);", BIT < 1),
    bits(HALF_AND_THIRDS + "And(m, m, m2, all);", LOW & THIRD),
    bits(HALF_AND_THIRDS + "Or(m, m, m2, all);", LOW | THIRD),
    bits(HALF_AND_THIRDS + "Xor(m, m, m2, all);", LOW ^ THIRD),
    bits(HALF_AND_THIRDS + "Not(m, m2, m);", LOW & ~THIRD),
    bits("m = CreateMask<float>(); Not(m, m, all);", BIT % 4 != 0),
    bits(HALF_AND_THIRDS + "Move(m, m2);", THIRD),
    bits(HALF_AND_THIRDS + "Move(m, m2, m);", LOW & THIRD),
    bits(HALF_AND_THIRDS + "Select(m, m2, all, m);", ~LOW | THIRD),
    bits(HALF_AND_THIRDS + "Pack(m, m2);", LOW & THIRD),
    bits(
        "m = CreateMask<half, MaskPattern::VL2>(); Pack<HighLowPart::HIGHEST>(m, m);",
        BIT // 2 == 64,
    ),
    bits(
        HALF_AND_THIRDS + "UnPack<HighLowPart::HIGHEST>(m, m2);",
        lanes(2, lambda i: (i + 128) % 3 == 0),
    ),
    bits(HALF_AND_THIRDS + "Interleave<half>(m, m2, m, m2);", PAIRS[:256]),
    bits(HALF_AND_THIRDS + "Interleave<half>(m2, m, m, m2);", PAIRS[256:]),
    bits(HALF_AND_THIRDS + "DeInterleave<uint8_t>(m2, m, m, m2);", np.r_[LOW[1::2], THIRD[1::2]]),
    bits(
        "MaskGenWithRegTensor<uint32_t, 1>(m, a);",
        np.isin(BIT // 4, (0, 2, 33)),
        a=leading("u4", 9, 9, 5, 2),
    ),
    bits("LoadAlign(m, pa);", np.isin(BIT, (0, 2, 15)), a=leading("u1", 5, 128)),
    bits("LoadAlign<uint8_t, MaskDist::DIST_US>(m, pa + 16);", BIT % 16 < 2, a=repeated("u1", 1)),
    bits("LoadAlign<uint8_t, MaskDist::DIST_DS>(m, pa);", BIT % 4 == 1, a=repeated("u1", 6)),
    bits(
        "for (uint16_t i = 0; i < 2; ++i) LoadAlign<uint32_t, PostLiteral::POST_MODE_UPDATE>(m, "
        "pa, 32);",
        BIT == 1,
        a=leading("u4", *[0] * 8, 2),
    ),
    bits(
        "for (uint16_t i = 0; i < 2; ++i) LoadAlign(m, pa, CreateAddrReg<uint32_t>(i, 8));",
        BIT == 1,
        a=leading("u4", *[0] * 8, 2),
    ),
    vector(
        "m = MoveMask<half>(); StoreAlign(out, m);",
        leading("u1", 0b110011, *[0] * 15, 0b1100, *[0] * 15, rest=7),
        control="SetVectorMask<half>(2, 5);",
    ),
    vector("m = CreateMask<float>(); StoreAlign(out, m);", leading("u1", *[0x11] * 32, rest=7)),
    vector(
        "m = CreateMask<float>(); for (uint16_t i = 0; i < 2; ++i) "
        "StoreAlign<uint8_t, MaskDist::DIST_PACK>(out, m, CreateAddrReg<uint8_t>(i, 32));",
        leading("u1", *[0x55] * 16, *[7] * 16, *[0x55] * 16, rest=7),
    ),
    vector(
        "for (uint16_t i = 0; i < 2; ++i) StoreAlign<uint32_t, "
        "PostLiteral::POST_MODE_UPDATE>(out, all, 32);",
        leading("u4", *[2**32 - 1] * 16, rest=7),
    ),
    vector(
        """m = CreateMask<float, MaskPattern::VL3>(); UnalignRegForStore u; out += 2;
        StoreUnAlign(out, m, u); StoreUnAlignPost(out, u, 0);""",
        leading("u4", 7, 7, 0b111, 0, rest=7),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()
