"""MXFP8 and MXFP4 against the definition in the Open Compute Project's specification."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import library
from ascend_lang.testing import decode

FP4 = "float4_e2m1fn"
TYPES = ["bfloat16", *(pytest.param(t, marks=pytest.mark.sweep) for t in ("float32", "float16"))]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("narrow", [FP4, "float8_e4m3fn", "float8_e5m2"])
def test_quantisation(narrow, dtype):
    info, wide = ml_dtypes.finfo(getattr(ml_dtypes, narrow)), al.testing.random(1, dtype).dtype
    x = al.testing.random((200, 96)) * 2.0 ** al.testing.random((200, 1), "int8", low=-12, high=12)
    x[1], x[2], x[3] = 0, ml_dtypes.finfo(wide).max, ml_dtypes.finfo(wide).smallest_subnormal * 9
    x[0, 0], x[0, 40], x[0, 70] = np.nan, np.inf, -np.inf
    x = x.astype(wide)
    if narrow == FP4:
        q, scale = library.quantize_mxfp4(96, dtype)(x)
    else:
        q, scale = library.quantize_mxfp8(96, dtype, narrow)(x)
    assert np.isnan(scale[0]).all()
    blocks = x[1:].astype(float).reshape(199, 3, 32)
    exponent = np.frexp(np.abs(blocks).max(2).clip(1e-300))[1] - info.maxexp
    np.testing.assert_array_equal(scale[1:].astype(float), 2.0 ** exponent.clip(-127))
    scaled = (blocks / scale[1:, :, None].astype(float)).clip(float(info.min), float(info.max))
    values = decode(q, FP4) if narrow == FP4 else q.astype("float32")
    np.testing.assert_array_equal(
        values[1:], scaled.astype(info.dtype).astype("f4").reshape(199, 96)
    )


def test_refusals():
    with pytest.raises(ValueError, match="multiple of 32"):
        library.quantize_mxfp4(48)
    with pytest.raises(ValueError, match="out_dtype"):
        library.quantize_mxfp8(32, out_dtype="int8")
