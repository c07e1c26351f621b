import numpy as np
import pytest

from tests.emulator.ops.harness import (
    INF,
    NAN,
    counting,
    f16,
    f32,
    first,
    leading,
    repeated,
    s64,
    vector,
)

SUM, MAX, MIN = (f"Reduce<ReduceType::{kind}>(d, a, m);" for kind in ("SUM", "MAX", "MIN"))
FULL, NONE = "m = all;", "m = CreateMask<uint8_t, MaskPattern::ALLF>();"


def with_index(dtype, value, index):
    lanes = leading(dtype, value)
    lanes.view(f"u{lanes.itemsize}")[1] = index
    return lanes


CASES = [
    vector(FULL + SUM, leading("f4", 2016), a=counting("f4")),
    vector(first(3, "float") + SUM, leading("f4", 6), a=leading("f4", 1, 2, 3, rest=NAN)),
    # From left to right, 2**24 would absorb each 1 in turn.
    vector(FULL + SUM, leading("f4", 2**24 + 2), a=leading("f4", 2**24, 0, 1, 1)),
    vector(FULL + SUM, leading("f4", 2**24), a=leading("f4", 2**24, 1, 1, 0)),
    vector(FULL + SUM, leading("f2", 2048), a=leading("f2", 2048, 1, 1, 0)),
    vector(FULL + SUM, leading("f4", -0.0), a=f32(-0.0)),
    vector(NONE + SUM, f32(0), a=f32(-1)),
    vector(FULL + SUM, leading("i4", 128 * 32767), a=repeated("i2", 32767)),
    vector(FULL + SUM, leading("i8", 2**45), a=s64(2**40)),
    vector(FULL + MAX, with_index("f4", 5, 2), a=f32(1, -7, 5, 5)),
    vector(FULL + MIN, with_index("f2", -7, 1), a=f16(1, -7, 5, -7)),
    vector(FULL + MAX, with_index("f4", NAN, 2), a=f32(1, INF, NAN)),
    vector(FULL + MIN, with_index("f4", NAN, 2), a=f32(1, -INF, NAN)),
    vector(FULL + MAX, with_index("f4", 0, 1), a=f32(-0.0, 0)),
    vector(FULL + MIN, with_index("f4", -0.0, 1), a=f32(0, -0.0)),
    vector(first(2, "float") + MAX, with_index("f4", -1, 1), a=f32(-2, -1, 9)),
    vector(NONE + MAX, leading("f4", -INF), a=f32(1)),
    vector(NONE + MIN, leading("i2", 32767), a=repeated("i2", 1)),
    vector(FULL + MAX, leading("u4", 2**31, 1), a=repeated("u4", 5, 2**31)),
    vector(
        "ReduceDataBlock(d, a, all);", leading("f4", *(28 + 64 * np.arange(8))), a=counting("f4")
    ),
    vector(
        "ReduceDataBlock(d, a, all);", leading("u4", *[16 * 65535] * 8), a=repeated("u2", 65535)
    ),
    vector(
        first(20, "half") + "ReduceDataBlock<ReduceType::MAX>(d, a, m);",
        leading("f2", 15, 19, *[-INF] * 6),
        a=counting("f2"),
    ),
    vector("PairReduceElem(d, a, all);", leading("f4", *(1 + 4 * np.arange(32))), a=counting("f4")),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()
