import pytest

from tests.emulator.ops.harness import (
    NAN,
    f16,
    f32,
    first,
    leading,
    repeated,
    s32,
    s64,
    u32,
    vector,
)

FLAG = "RegTensor<float> one; Duplicate(one, 1.0f); Duplicate(d, 0.0f); Move(d, one, m);"
A, B = f32(1, 2, 3, NAN, -0.0), f32(2, 2, 2, 2, 0)
TRUTHS = {
    "EQ": (0, 1, 0, 0, 1),
    "NE": (1, 0, 1, 1, 0),
    "LT": (1, 0, 0, 0, 0),
    "LE": (1, 1, 0, 0, 1),
    "GT": (0, 0, 1, 0, 0),
    "GE": (0, 1, 1, 0, 1),
}

CASES = [
    vector("And(d, a, b, all);", u32(0b1000), a=u32(0b1100), b=u32(0b1010)),
    vector("Or(d, a, b, all);", s64(2**40 + 1), a=s64(2**40), b=s64(1)),
    vector("Xor(d, a, b, all);", s32(-0b1011), a=s32(-1), b=s32(0b1010)),
    vector(first(1, "int32_t") + "Not(d, a, m);", leading("i4", -6), a=s32(5)),
    vector("Not((RegTensor<uint16_t>&)d, (RegTensor<uint16_t>&)a, all);", f16(-3.998), a=f16(1)),
    vector("ShiftLeft(d, a, b, all);", u32(6, 2**31, 0, 0), a=u32(3), b=s32(1, 31, 32, 200)),
    vector("ShiftRight(d, a, b, all);", s32(-4, -1, -1), a=s32(-8), b=s32(1, 32, 99)),
    vector("ShiftLefts(d, a, (int16_t)7, all);", repeated("u1", 128), a=repeated("u1", 3)),
    vector("ShiftLefts(d, a, (int16_t)256, all);", repeated("u1", 0), a=repeated("u1", 3)),
    vector("ShiftRights(d, a, (int16_t)31, all);", u32(1, 0), a=u32(2**31, 5)),
    vector("ShiftRights(d, a, (int16_t)33, all);", s64(-(2**7)), a=s64(-(2**40))),
    *(
        vector(f"Compare<float, CMPMODE::{mode}>(m, a, b, all);" + FLAG, f32(*truths), a=A, b=B)
        for mode, truths in TRUTHS.items()
    ),
    vector(first(2, "float") + "Compare(m, a, a, m);" + FLAG, leading("f4", 1, 1), a=A),
    vector("Compares<uint32_t, CMPMODE::GT>(m, a, 5, all);" + FLAG, f32(1, 0), a=u32(2**31, 5)),
    vector(
        first(2, "half") + "Select(d, a, b, m);", leading("f2", 1, 1, rest=2), a=f16(1), b=f16(2)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()
