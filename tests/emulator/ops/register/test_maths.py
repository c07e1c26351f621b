import math

import numpy as np
import pytest

from tests.emulator.ops.harness import INF, NAN, counting, f16, f32, repeated, s32, s64, vector

TINY = 2.0**-130  # subnormal in float32


def precise(call, algorithm, operands, fields=""):
    mode = f"{{MaskMergeMode::ZEROING, {fields}{call}Algo::{algorithm}}}"
    return (
        f"static constexpr {call}SpecificMode mode = {mode}; {call}<float, &mode>({operands}, all);"
    )


KEEP = "PRECISION_1ULP_FTZ_FALSE"
LAYOUT_ONE = "ExpSub<float, half, RegLayout::ONE>(d, a, b, {});"

CASES = [
    vector("Exp(d, a, all);", f32(1, math.e, 0, INF, NAN, 0), a=f32(-0.0, 1, -INF, 89, NAN, -90)),
    vector(precise("Exp", KEEP, "d, a"), f32(math.exp(-90)), a=f32(-90)),
    vector("Exp(d, a, all);", f16(math.e, INF, 0), a=f16(1, 65504, -12)),
    vector("Exp(d, a, all);", f16(65504, 0), control="", a=f16(65504, NAN)),
    vector("Ln(d, a, all);", f32(0, -INF, NAN, -INF, math.log(10)), a=f32(1, -0.0, -1, TINY, 10)),
    vector(precise("Ln", KEEP, "d, a"), f32(math.log(TINY)), a=f32(TINY)),
    vector("Log(d, a, all);", f16(11.094), a=f16(65504)),
    vector("Log2(d, a, all);", f32(0, 1, 128), a=f32(1, 2, 3.4028235e38)),
    vector("Log10(d, a, all);", f16(4.8164, 2), a=f16(65504, 100)),
    vector("Sqrt(d, a, all);", f32(3, -0.0, NAN, 0), a=f32(9, -0.0, -1, TINY)),
    vector(
        precise("Sqrt", "PRECISION_0ULP_FTZ_FALSE", "d, a", "false, "), f32(2**-65), a=f32(TINY)
    ),
    vector(
        "Div(d, a, b, all);",
        f32(0.75, -INF, NAN, 0),
        a=f32(3, 1, TINY, 2**-126),
        b=f32(4, -TINY, TINY, 2),
    ),
    vector(
        precise("Div", KEEP, "d, a, b", "false, "), f32(0.5, TINY), a=f32(TINY), b=f32(2 * TINY, 1)
    ),
    vector(
        precise("Div", "INTRINSIC", "d, a, b", "true, "), f32(1 / 3, 0), a=f32(1, TINY), b=f32(3, 1)
    ),
    vector(
        precise("Div", "PRECISION_0ULP_FTZ_FALSE", "d, a, b", "true, "),
        f32(TINY),
        a=f32(TINY),
        b=f32(1),
    ),
    vector("Div(d, a, b, all);", f16(0.333251953125), a=f16(1), b=f16(3)),
    vector("Div(d, a, b, all);", s32(3, -3, -3, 3), a=s32(7, -7), b=s32(2, 2, -2, -2)),
    vector("Div(d, a, b, all);", s64(-(2**61), -1), a=s64(-(2**62) - 1, 5), b=s64(2, 0)),
    vector(
        "Div(d, a, b, all);",
        repeated("u8", (2**64 - 1) // 3),
        a=repeated("u8", 2**64 - 1),
        b=repeated("u8", 3),
    ),
    vector(
        "ExpSub(d, a, b, all);", f32(1, math.e, 0, NAN), a=f32(5, 6, -INF, INF), b=f32(5, 5, 5, INF)
    ),
    vector("ExpSub(d, a, b, all);", f32(1), a=f16(2, 3), b=f16(2)),
    vector(LAYOUT_ONE.format("all"), f32(math.e), a=f16(2, 3), b=f16(2)),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()


def test_exp_is_correctly_rounded():
    x = counting(np.float32) * np.float32(-0.317)
    vector("Exp(d, a, all);", np.float32([math.exp(value) for value in x]), a=x).check()
