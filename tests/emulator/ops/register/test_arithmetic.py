from fractions import Fraction

import numpy as np
import pytest

from ascend_lang.emulator.numerics import floats
from tests.emulator.ops.harness import (
    BF16,
    INF,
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

LOW, HIGH = -(2**31), 2**31 - 1
SATURATING = "SetCtrlSpr<53, 53>(1);"
CARRY = "RegTensor<uint32_t> one; Duplicate(one, 1u); Duplicate(d, 0u); Move(d, one, m);"
PAIR = """
    RegTensor<int64_t, RegTraitNumTwo> x, y; LoadAlign(x, pa);
    m = CreateMask<int64_t, MaskPattern::ALL,
    RegTraitNumTwo>(); {} StoreAlign(out, y, m);
"""
WIDE = np.arange(64, dtype=np.int64) * (2**33 + 5) - 2**36

CASES = [
    vector("Add(d, a, b, all);", f32(3.5, NAN, -0.0), a=f32(1, INF, -0.0), b=f32(2.5, -INF, -0.0)),
    vector("Add(d, a, a, all);", f32(2**-148), a=f32(2**-149)),
    vector("Add(d, a, a, all);", s32(0, -2), a=s32(LOW, HIGH)),
    vector("Add(d, a, a, all);", s32(LOW, HIGH, 6), SATURATING, a=s32(LOW, HIGH, 3)),
    vector("Add(d, a, a, all);", f16(INF, NAN), a=f16(65504, NAN)),
    vector("Add(d, a, a, all);", f16(65504, 0, -65504), control="", a=f16(65504, NAN, -INF)),
    vector(
        "Add(d, a, b, all);",
        repeated(BF16, 256, 260),
        a=repeated(BF16, 256),
        b=repeated(BF16, 1, 3),
    ),
    vector(first(2, "float") + "Add(d, a, a, m);", leading("f4", 2, 2), a=f32(1)),
    vector(
        first(2, "float") + "Duplicate(d, 9.0f); Add<float, MaskMergeMode::MERGING>(d, a, a, m);",
        leading("f4", 2, 2, rest=9),
        a=f32(1),
    ),
    vector("Add(d, a, b, all);", s64(2**32, -1), a=s64(2**32 - 1, 2**40), b=s64(1, -(2**40) - 1)),
    vector(PAIR.format("Adds(y, x, int64_t(1) << 32, m);"), WIDE + 2**32, a=WIDE),
    vector(
        "Sub(d, a, b, all);", repeated("u1", 255, 2), a=repeated("u1", 0, 3), b=repeated("u1", 1)
    ),
    vector("Mul(d, a, a, all);", repeated("i2", 0, 1), a=repeated("i2", -32768, 32767)),
    vector(
        "Mul(d, a, b, all);",
        f16(2**-24, 0, 2**-23),
        a=f16(2**-12),
        b=f16(2**-12, 2**-13, 3 * 2**-13),
    ),
    vector(
        "Max(d, a, b, all);",
        f32(0, 0, NAN, NAN, -1),
        a=f32(0, -0.0, NAN, 1, -1),
        b=f32(-0.0, 0, 1, NAN, -2),
    ),
    vector(
        "Min(d, a, b, all);", f16(-0.0, -0.0, NAN, 1), a=f16(0, -0.0, NAN, 1), b=f16(-0.0, 0, 1, 2)
    ),
    vector("Max(d, a, b, all);", u32(2**31), a=u32(2**31), b=u32(1)),
    vector(
        "Prelu(d, a, b, all);", f32(2, -1, 0, 0), a=f32(2, -2, 0, -0.0), b=f32(0.5, 0.5, NAN, -1)
    ),
    vector("LeakyRelu(d, a, 0.25f, all);", f32(2, -0.5), a=f32(2, -2)),
    vector("AbsSub(d, a, b, all);", f32(3, 1), a=f32(1, 5), b=f32(4)),
    vector("Adds(d, a, 3, all);", s32(4, LOW + 2), a=s32(1, HIGH)),
    vector("Muls(d, a, 0.1f, all);", f16(np.float16(0.1) * np.float16(3)), a=f16(3)),
    vector("Maxs(d, a, 0, all);", s32(0, 4), a=s32(-4, 4)),
    vector("Mins(d, a, 1.0f, all);", f32(-4, 1, NAN), a=f32(-4, 4, NAN)),
    vector("Abs(d, a, all);", s32(LOW, 5), a=s32(LOW, -5)),
    vector("Neg(d, a, all);", f32(-0.0, 0, -INF), a=f32(0, -0.0, INF)),
    vector("Relu(d, a, all);", f32(0, 0, NAN, 2), a=f32(-0.0, -3, NAN, 2)),
    # (1 + 2**-12)**2 has a term of 2**-24 that a rounded product would lose.
    vector(
        "Duplicate(d, -1.0f); MulAddDst(d, a, a, all);", f32(2**-11 + 2**-24), a=f32(1 + 2**-12)
    ),
    vector("Duplicate(d, 5); MulAddDst(d, a, a, all);", s32(14), a=s32(-3)),
    vector(
        "Move(d, a); MulDstAdd(d, a, b, all);", f16(2**-5 + 2**-12), a=f16(1 + 2**-6), b=f16(-1)
    ),
    vector("Duplicate(d, 1.0f); Axpy(d, a, 3.0f, all);", f32(7, -2), a=f32(2, -1)),
    vector("Mull(d, d2, a, a, all);", u32(1), a=u32(2**32 - 1)),
    vector("Mull(d2, d, a, b, all);", s32(2**30, -(2**30)), a=s32(LOW), b=s32(LOW, HIGH)),
    vector("Add(m, d, a, b, all);" + CARRY, u32(1, 0), a=u32(2**32 - 1, 1), b=u32(1)),
    vector("Sub(m, d, a, b, all);" + CARRY, u32(0, 1, 1), a=u32(0, 1, 2), b=u32(1)),
    vector("AddC(m, d, a, b, all, all);", u32(1, 3), a=u32(2**32 - 1, 1), b=u32(1)),
    vector(
        "Not(m2, all, all); SubC(m, d, a, b, m2, all);", u32(2**32 - 1, 3), a=u32(1, 5), b=u32(1)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()


def nearest_float32(exact):
    guess = np.float32(float(exact))
    around = [np.nextafter(guess, np.float32(way)) for way in (-INF, INF)] + [guess]
    return min(around, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.uint32) & 1))


@pytest.mark.parametrize("scale", [1.0, 2.0**-126])
def test_fused_multiply_add_rounds_once_near_ties(scale):
    rng = np.random.default_rng(0)
    steps = rng.integers(1, 2**8, 500) * 2.0**-23
    a, b = np.float32((1 + steps) * 2.0**-12), np.float32((1 - steps) * 2.0**-12 * scale**0.5)
    a, c = (
        a * np.float32(scale**0.5),
        np.float32(rng.integers(2**22, 2**24, 500) * 2.0**-23 * scale),
    )
    exact = [
        Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z))
        for x, y, z in zip(a, b, c, strict=True)
    ]
    expected = np.array([nearest_float32(value) for value in exact])
    assert (np.float32(np.float64(a) * b + c) != expected).any()
    np.testing.assert_array_equal(floats.multiply_add(a, b, c), expected)
