import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from ascend_lang.emulator.numerics import floats, formats
from ascend_lang.hardware import dtypes
from tests.emulator.ops.harness import (
    BF16,
    C_NAMES,
    E4M3,
    E5M2,
    IEEE,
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


def trait(layout="ZERO", saturation="UNKNOWN", rounding="UNKNOWN"):
    fields = (
        f"RegLayout::{layout}, SatMode::{saturation}, MaskMergeMode::ZEROING, RoundMode::{rounding}"
    )
    return f"static constexpr CastTrait trait = {{{fields}}};"


def cast(source, expected, *fields, control=IEEE, mask="m = all;"):
    types = f"{C_NAMES[expected.dtype]}, {C_NAMES[source.dtype]}"
    code = f"{trait(*fields)} {mask} Cast<{types}, trait>(d, a, m);"
    return vector(code, expected, control, a=source)


def slots(dtype, ratio, *values, at=0):
    """The values, each in a slot of `ratio` lanes."""
    lanes = repeated(dtype, 0)
    lanes[at::ratio] = np.resize(np.array(values, dtype), lanes.size // ratio)
    return lanes


def bytes_as(type_, name):
    return f"(RegTensor<{type_}>&){name}"


HALVES = f32(0.5, 1.5, 2.5, -0.5, -1.5, 2.25, -2.25)
ROUNDED = {
    "CAST_RINT": (0, 2, 2, -0.0, -2, 2, -2),
    "CAST_ROUND": (1, 2, 3, -1, -2, 2, -2),
    "CAST_FLOOR": (0, 1, 2, -1, -2, 2, -3),
    "CAST_CEIL": (1, 2, 3, -0.0, -1, 3, -2),
    "CAST_TRUNC": (0, 1, 2, -0.0, -1, 2, -2),
}
FP4 = (
    f"{trait('ONE', 'UNKNOWN', 'CAST_RINT')} Cast<fp4x2_e2m1_t, bfloat16_t, "
    f"trait>({bytes_as('fp4x2_e2m1_t', 'd')}, a, all);"
)


def to_hifloat8(source, saturation, rounding, *codes):
    target = bytes_as("hifloat8_t", "d")
    code = f"Cast<hifloat8_t, {C_NAMES[source.dtype]}, trait>({target}, a, all);"
    expected = slots("u1", source.itemsize, *codes)
    return vector(f"{trait('ZERO', saturation, rounding)} {code}", expected, IEEE, a=source)


CASES = [
    to_hifloat8(f32(14, -1.0625, 40960, NAN), "NO_SAT", "CAST_ROUND", 0x2E, 0x89, 0x6F, 0x80),
    to_hifloat8(f32(2**-23, -1e-9, -INF, NAN), "SAT", "CAST_ROUND", 0x01, 0, 0xEE, 0),
    # 16 and 20 are neighbours. The last bit of a half makes the threshold a quarter or three.
    to_hifloat8(f16(17, 17 + 2**-6, 19 + 2**-6, 1.03), "SAT", "CAST_HYBRID", 0x41, 0x40, 0x41, 8),
    to_hifloat8(f32(17, 17 + 2**-6), "SAT", "CAST_HYBRID", 0x41, 0x40),
    vector(
        f"{trait()} Cast<half, hifloat8_t, trait>(d, {bytes_as('hifloat8_t', 'a')}, all);",
        f16(14, -INF),
        a=repeated("u1", 0x2E, 0, 0xEF, 0),
    ),
    cast(f16(1, 2), f32(1)),
    cast(f16(1, 2), f32(2), "ONE"),
    cast(f16(1, 2), f32(0), "ONE", mask="m = CreateMask<float>();"),
    cast(f16(1, 2), leading("f4", 1, 1), mask=first(3, "half")),
    cast(repeated(E4M3, 1, 2, 448, NAN), f32(448), "TWO"),
    cast(repeated("i1", -1, 5), repeated("i2", -1)),
    cast(repeated("i2", -1, 0, 5, 0), u32(0, 5)),
    cast(s32(-5, 9), s64(9), "ONE"),
    *(cast(HALVES, s32(*whole), "UNKNOWN", "SAT", mode) for mode, whole in ROUNDED.items()),
    *(
        vector(f"Truncate<float, RoundMode::{mode}>(d, a, all);", f32(*whole), a=HALVES)
        for mode, whole in ROUNDED.items()
    ),
    cast(f32(1, 70000, NAN), slots("f2", 2, 1, INF, NAN, at=1), "ONE", "NO_SAT", "CAST_RINT"),
    cast(f32(1, INF, NAN), slots("f2", 2, 1, 65504, 0), "ZERO", "SAT", "CAST_RINT"),
    cast(f32(70000, -70000), slots("f2", 2, 65504, -INF), "ZERO", "NO_SAT", "CAST_FLOOR"),
    cast(f32(2048.5, 2050.5, 2052), slots("f2", 2, 2050, 2050, 2052), "ZERO", "NO_SAT", "CAST_ODD"),
    cast(f32(257, 259), slots(BF16, 2, 256, 260), "ZERO", "NO_SAT", "CAST_RINT"),
    # By default the control register, not the trait, decides.
    cast(f32(70000), slots("f2", 2, 65504), "ZERO", "NO_SAT", "CAST_RINT", control=""),
    cast(
        f32(70000),
        slots("f2", 2, INF),
        "ZERO",
        "SAT",
        "CAST_RINT",
        control="SetCtrlSpr<48, 48>(1);",
    ),
    cast(s32(256), slots("u1", 4, 255), "ZERO", "NO_SAT", control=""),
    cast(s32(257), slots("u1", 4, 1), "ZERO", "SAT", control="SetCtrlSpr<59, 59>(1);"),
    cast(f32(17, 500, -INF, NAN), slots(E4M3, 4, 16, 448, -448, NAN), "ZERO", "SAT", "CAST_RINT"),
    cast(f32(NAN), slots(E4M3, 4, 0), "ZERO", "SAT", "CAST_RINT", control="SetCtrlSpr<60, 60>(0);"),
    cast(f32(464, 465), slots(E4M3, 4, 448, NAN, at=3), "THREE", "NO_SAT", "CAST_RINT"),
    cast(f32(9, 9.00001, 1e6), slots(E5M2, 4, 8, 10, INF), "ZERO", "NO_SAT", "CAST_RINT"),
    cast(f16(257, INF, -INF, NAN), slots("u1", 2, 1, 255, 0, 0), "ZERO", "NO_SAT", "CAST_RINT"),
    cast(f16(257, -1), slots("u1", 2, 255, 0), "ZERO", "SAT", "CAST_RINT"),
    cast(f32(3e9, -3e9, NAN), s32(2**31 - 1, -(2**31), 0), "UNKNOWN", "SAT", "CAST_TRUNC"),
    cast(f32(2**32 + 512, -1), s32(512, -1), "UNKNOWN", "NO_SAT", "CAST_TRUNC"),
    cast(f32(1e30, 0, -(2**40), 0), s64(2**63 - 1, -(2**40)), "ZERO", "SAT", "CAST_TRUNC"),
    cast(s32(2**24 + 1, -(2**24) - 1), f32(2**24 + 2, -(2**24)), "UNKNOWN", "UNKNOWN", "CAST_CEIL"),
    cast(s64(2**60 + 2**36 + 1), slots("f4", 2, 2**60 + 2**37), "ZERO", "UNKNOWN", "CAST_RINT"),
    cast(s64(2**40, -3), slots("i4", 2, 2**31 - 1, -3), "ZERO", "SAT"),
    vector(
        f"""{trait()} RegTensor<int64_t, RegTraitNumTwo> wide;
        Cast<int64_t, int32_t, trait>(wide, a, all);
        StoreAlign(out, wide, all);""",
        np.arange(-30, 34),
        a=np.arange(-30, 34, dtype=np.int32),
    ),
    vector(FP4, slots("u1", 4, 0xF1, 0x04, at=1), a=repeated(BF16, 0.5, -INF, 2.5, NAN)),
    vector(
        f"{trait()} Cast<bfloat16_t, fp4x2_e2m1_t, trait>(d, {bytes_as('fp4x2_e2m1_t', 'a')}, "
        f"all);",
        repeated(BF16, 1.5, -6),
        a=repeated("u1", 0xF3, 0, 0, 0),
    ),
    vector(
        f"{trait()} Cast<half, int4x2_t, trait>(d, {bytes_as('int4x2_t', 'a')}, all);",
        f16(7, -8),
        a=repeated("u1", 0x87, 0, 0, 0),
    ),
    vector(
        f"{trait()} RegTensor<fp8_e8m0_t> e; Cast<fp8_e8m0_t, bfloat16_t, trait>(e, a, all);"
        "Cast<bfloat16_t, fp8_e8m0_t, trait>(d, e, all);",
        repeated(BF16, 1, 4, NAN),
        a=repeated(BF16, 1.75, -4, NAN),
    ),
    vector(
        "MulsCast<half, float, float, RegLayout::ONE>(d, a, 2.0f, all);",
        slots("f2", 2, 2050, at=1),
        a=f32(1024.5),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_instruction(case):
    case.check()


def boundary_floats(element):
    """Each finite value of a type, each midpoint, and the float32s next to those."""
    values = np.unique(floats.every_value(element).astype(np.float32))
    values = values[np.isfinite(values)]
    overflow = 1.5 * values[-1:].astype(np.float64) - 0.5 * values[-2]
    points = np.r_[values, values[:-1] / 2 + values[1:] / 2, np.float32(overflow)]
    return np.r_[
        points, np.nextafter(points, np.float32(INF)), np.nextafter(points, np.float32(-INF))
    ]


@pytest.mark.parametrize("element", [dtypes.F16, dtypes.BF16, dtypes.E4M3, dtypes.E5M2], ids=str)
def test_narrowing_agrees_with_numpy_at_every_boundary(element):
    with np.errstate(all="ignore"):
        x = boundary_floats(element)
        expected = x.astype(element.numpy)
        fast = formats.convert(formats.Conversion(dtypes.F32, element), x)
        general = floats.round_to(x, element, "CAST_RINT").astype(element.numpy)
    assert fast.tobytes() == general.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("mode", "whole"),
    [("CAST_FLOOR", math.floor), ("CAST_CEIL", math.ceil), ("CAST_TRUNC", math.trunc)],
)
def test_directed_rounding_to_bfloat16(mode, whole):
    x = np.random.default_rng(0).normal(0, 100, 200).astype(np.float32)
    steps = [Fraction(2) ** (math.frexp(value)[1] - 1 - ml_dtypes.finfo(BF16).nmant) for value in x]
    expected = [
        float(whole(Fraction(float(value)) / step) * step)
        for value, step in zip(x, steps, strict=True)
    ]
    result = formats.convert(formats.Conversion(dtypes.F32, dtypes.BF16, mode), x)
    np.testing.assert_array_equal(result.astype(np.float64), expected)
