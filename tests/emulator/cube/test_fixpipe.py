"""The ways out of L0C: layouts, casts, scales and destinations."""

import ml_dtypes
import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.numerics import hifloat8
from tests.emulator.cube.programs import exact, kernel, multiply, nz, operands
from tests.emulator.running import edited, fault_of, flag, run

M, K, N = 16, 32, 64
SIGNED = 1 << 46


def program(code, result=np.float32, dtype=np.float16, layout="ROW_MAJOR", stride=N, **more):
    """`code` may change the parameters `p`, and then copies `c0` out."""
    start = f"FixpipeParamsArch3510<CO2Layout::{layout}> p({N}, {M}, {M}, {stride});"
    tensors = {"a": dtype, "b": dtype, "c": result, **more}
    return kernel(tensors, f"{multiply(M, K, N, dtype)}\n{start}\n{code}")


def product_by(source, result=np.float32, dtype=np.float16, *more):
    """What the program gives, and the true product."""
    a, b, _ = operands(M, K, N, dtype)
    c = np.zeros((M, N), result)
    run(source, a, b, c, *more)
    return c, exact(a, b)


def word(scale, offset=0):
    return int(np.float32(scale).view(np.uint32)) | offset % 512 << 37


@pytest.mark.parametrize(
    ("layout", "stride", "setting", "laid_out"),
    [
        ("NZ", 16 * M, "", lambda c: nz(c, 16)),
        ("NZ", 8 * M, "p.isChannelSplit = true;", lambda c: nz(c, 8)),
        ("COLUMN_MAJOR", M, "p.params.srcNzC0Stride = 1;", lambda c: c.T),
        (
            "ROW_MAJOR",
            32,
            f"p.nSize = 32; p.params = {{2, {2 * M}, {32 * M}}};",
            lambda c: nz(c, 32),
        ),
        ("ROW_MAJOR", N, "p.reluEn = true;", lambda c: c.clip(0)),
    ],
)
def test_layouts(layout, stride, setting, laid_out):
    code = f"{setting} Fixpipe<float, float, CFG_{layout}>(c, c0, p);"
    c, true = product_by(program(code, layout=layout, stride=stride))
    np.testing.assert_array_equal(c.ravel(), laid_out(true).ravel())


@pytest.mark.parametrize(
    ("mode", "dtype", "result", "scale", "wanted"),
    [
        ("F322BF16", np.float16, ml_dtypes.bfloat16, 0, lambda c: c),
        ("DEQF16", np.int8, np.float16, word(0.5), lambda c: c / 2),
        ("QF322F32_PRE", np.float16, np.float32, word(1 + 2**-10 + 2**-11), lambda c: c + c / 1024),
        (
            "REQ8",
            np.int8,
            np.int8,
            word(1.5, -3) | SIGNED,
            lambda c: (np.rint(1.5 * c) - 3).clip(-128, 127),
        ),
        (
            "QF322B8_PRE",
            np.float16,
            np.uint8,
            word(0.5, 9),
            lambda c: (np.rint(c / 2) + 9).clip(0, 255),
        ),
        ("QF322FP8_PRE", np.float16, ml_dtypes.float8_e4m3fn, word(2), lambda c: 2 * c),
    ],
)
def test_casts_and_scales(mode, dtype, result, scale, wanted):
    code = f"p.quantPre = QuantMode_t::{mode}; p.deqScalar = {scale}ULL; Fixpipe(c, c0, p);"
    c, true = product_by(program(code, result, dtype), result, dtype)
    np.testing.assert_array_equal(c, wanted(true).astype(result))


def test_hifloat8_keeps_every_value_and_rounds_ties_away_from_zero():
    codes = np.arange(256, dtype=np.uint8)
    values = hifloat8.decode(codes)
    np.testing.assert_array_equal(hifloat8.encode(values, saturates=False), codes)
    assert np.abs(values[np.isfinite(values)]).max() == 2**15
    ties = np.array([1 + 1 / 16, -18], np.float32)  # 3 bits follow the point near 1, and 2 from 16
    assert hifloat8.decode(hifloat8.encode(ties, saturates=True)).tolist() == [1.125, -20]


def test_each_column_can_have_its_own_scale():
    code = f"""
    LocalTensor<uint64_t> s1(TPosition::C1, 1 << 18, {N});
    DataCopy(s1, s, {N}); {flag("MTE2_FIX")}
    p.quantPre = QuantMode_t::VQF322F32_PRE;
    Fixpipe(c, c0, s1, p);"""
    source, scales = program(code, s=np.uint64), np.array([*map(word, range(N))], np.uint64)
    c, true = product_by(source, np.float32, np.float16, scales)
    np.testing.assert_array_equal(c, true * np.arange(N))
    fault = fault_of(edited(source, flag("MTE2_FIX"), ""), *operands(M, K, N), scales)
    assert fault.code == "race" and "`s1`" in str(fault)


def test_it_can_add_to_gm():
    code = "Fixpipe(c, c0, p); SetAtomicAdd<float>(); Fixpipe(c, c0, p); SetAtomicNone();"
    c, true = product_by(program(code))
    np.testing.assert_array_equal(c, 2 * true)


def test_a_result_can_go_to_l1_and_from_there_to_the_second_vector_core():
    code = f"""
    LocalTensor<half> c1(TPosition::A1, 1 << 18, {M * N}), near(TPosition::VECCALC, 0, {M * N});
    p.quantPre = QuantMode_t::F322F16;
    Fixpipe<half, float, CFG_NZ>(c1, c0, p); {flag("FIX_MTE1")}
    DataCopyL1ToUB<half, 1>(near, c1, {M * N});
    CrossCoreSetFlag<2, PIPE_MTE1>(0);
    if ASCEND_IS_AIV {{
        CrossCoreWaitFlag(0);
        if (GetSubBlockIdx() == 1) DataCopy(c, near, {M * N});
    }}"""
    source = edited(
        program(code, np.float16, layout="NZ", stride=16 * M), "__cube__", "__mix__(1, 2)"
    )
    c, true = product_by(source, np.float16)
    np.testing.assert_array_equal(c.ravel(), nz(true, 16))
    fault = fault_of(edited(source, "Idx() == 1", "Idx() == 0"), *operands(M, K, N)[:2], c)
    assert fault.code == "uninitialized"


WITH_UNIT_FLAGS = edited(
    program("p.unitFlag = 3; Fixpipe(c, c0, p);"),
    flag("M_FIX"),
    "",
    "0, false, true)",
    "3, false, true)",
)


def test_unit_flags_order_a_product_and_its_copy():
    np.testing.assert_array_equal(*product_by(WITH_UNIT_FLAGS))


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("3, false, true)", "2, false, true)", "deadlock", "no product has set"),
        ("Mmad(c0, a0, b0, sizes);", "Mmad(c0, a0, b0, sizes);" * 2, "deadlock", "has not cleared"),
        ("p.unitFlag = 3", "p.unitFlag = 2", "flag-misuse", "still set when the kernel ends"),
        ("p.unitFlag = 3", "p.unitFlag = 0", "race", "`c0`"),
        ("p.unitFlag = 3", "p.unitFlag = 1", "assert", "must be 0, 2 or 3"),
        (
            "Fixpipe(",
            "p.quantPre = QuantMode_t::F322F16; Fixpipe(",
            "assert",
            "does not turn float",
        ),
        ("Fixpipe(", "p.dstStride = 32; Fixpipe(", "race", "twice"),
        ("Fixpipe(", "p.dstStride = 65; Fixpipe(", "out-of-bounds", "`C`"),
    ],
)
def test_misuse_is_reported(old, new, code, words):
    fault = fault_of(edited(WITH_UNIT_FLAGS, old, new), *operands(M, K, N))
    assert fault.code == code and words in str(fault)


def test_stages_that_are_not_emulated_are_refused():
    code = f"""DataCopyCO12DstParams q({N}, {M}, {N}, {M}, NoQuant, 2, false, true);
    DataCopy(c, c0, q);"""
    with pytest.raises(emulator.SourceError, match="other kinds of ReLU"):
        product_by(program(code))
