import numpy as np
import pytest

from tests.emulator.ops.harness import (
    counting,
    f16,
    f32,
    first,
    leading,
    repeated,
    s32,
    u32,
    vector,
)

LANE = np.arange(64, dtype=np.int32)
OTHER = LANE + 100
MIXED = np.stack([LANE, OTHER], axis=1).ravel()
THIRDS = "m = CreateMask<int32_t, MaskPattern::M3>();"
HISTOGRAM = (
    "Duplicate(d, 1); Histograms<uint8_t, uint16_t, HistogramsBinType::{}, "
    "HistogramsType::{}>(d, a, all);"
)
BYTES = leading("u1", 0, 2, 2, 129, rest=255)

CASES = [
    vector("Move(d, a);", LANE, a=LANE),
    vector(
        first(2, "int32_t") + "Duplicate(d, 9); Move(d, a, m);", leading("i4", 0, 1, rest=9), a=LANE
    ),
    vector("Duplicate(d, 1.5f);", f16(1.5)),
    vector(first(2, "float") + "Duplicate(d, 3, m);", leading("f4", 3, 3)),
    vector(
        first(1, "float")
        + "Move(d, a); Duplicate<float, MaskMergeMode::MERGING, float>(d, 3.0f, m);",
        leading("f4", 3, rest=1),
        a=f32(1),
    ),
    vector(first(3, "int32_t") + "Duplicate(d, a, m);", leading("i4", 100, 100, 100), a=OTHER),
    vector("Arange(d, 100);", OTHER),
    vector("Arange(d, 100);", counting("i1", start=100)),
    vector("Arange<float, IndexOrder::DECREASE_ORDER>(d, 0.5f);", np.float32(63.5 - LANE)),
    vector("Arange(d, 65504.0f);", leading("f2", *[65504] * 16, rest=np.inf)),
    vector("Interleave(d, d2, a, b);", MIXED[:64], a=LANE, b=OTHER),
    vector("Interleave(d2, d, a, b);", MIXED[64:], a=LANE, b=OTHER),
    vector("DeInterleave(d2, d, a, b);", OTHER, a=MIXED[:64], b=MIXED[64:]),
    vector("Pack(d, a);", leading("u2", *[0xFFFF, 2] * 32), a=s32(-1, 0x10002)),
    vector(
        "Pack<uint16_t, uint32_t, HighLowPart::HIGHEST>(d, a);",
        np.repeat(np.uint16([0, 5]), 64),
        a=u32(5),
    ),
    vector("UnPack(d, a);", s32(-1, 2), a=repeated("i2", -1, 2)),
    vector(
        "UnPack<uint32_t, uint16_t, HighLowPart::HIGHEST>(d, a);",
        counting("u4", start=64),
        a=counting("u2"),
    ),
    vector("Gather(d, a, b);", s32(105, 101, 163), a=OTHER, b=u32(5, 65, 63)),
    vector(THIRDS + "Squeeze(d, a, m);", leading("i4", *OTHER[::3]), a=OTHER),
    vector(THIRDS + "Unsqueeze(d, m);", (LANE + 2) // 3),
    vector(HISTOGRAM.format("BIN0", "FREQUENCY"), leading("u2", 2, 1, 3, rest=1), a=BYTES),
    vector(HISTOGRAM.format("BIN1", "ACCUMULATE"), leading("u2", 4, *[5] * 126, 257), a=BYTES),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()
