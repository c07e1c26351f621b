"""The mask register and its two modes, and the checks that every call shares."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import scalar
from tests.emulator.ops.tensor.forms import SIZE, leading

RISING = np.arange(SIZE, dtype="f4")
BY_REGISTER = "Adds<float, false>(tout, ta, 0.0f, MASK_PLACEHOLDER, 2, {1, 1, 8, 8});"
SPARE = "LocalTensor<float> spare(TPosition::VECCALC, 65536, 256);"
MODES = pytest.mark.parametrize("mode", ["reference", "fast"])


def copies(code, *written):
    expected = np.full(SIZE, 7, "f4")
    expected[np.r_[written]] = RISING[np.r_[written]]
    return scalar(code, expected, a=RISING)


CASES = [
    copies(BY_REGISTER, slice(128)),
    copies(f"SetVectorMask<float>(3); {BY_REGISTER}", slice(3), slice(64, 67)),
    copies(f"SetVectorMask<float>(0, 0x12); {BY_REGISTER}", 1, 4, 65, 68),
    copies(f"SetVectorMask<float>(3); ResetMask(); {BY_REGISTER}", slice(128)),
    copies(f"SetVectorMask<float>(3); InitSocState(); {BY_REGISTER}", slice(128)),
    copies(
        f"SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(200); {BY_REGISTER}", slice(200)
    ),
    copies("SetMaskCount(); Adds(tout, ta, 0.0f, 130, 1, {1, 1, 8, 8});", slice(130)),
    copies("SetMaskCount(); SetMaskNorm(); Abs(tout, ta, 130, 1, {1, 1, 8, 8});", slice(64)),
    copies(
        "SetVectorMask<float>(1); Abs<float, false>(tout, ta, MASK_PLACEHOLDER_LIST, 1, {});", 0
    ),
    # A mask of bits stays in the register.
    copies(f"uint64_t bits[1] = {{6}}; Abs(tout, ta, bits, 1, {{}}); {BY_REGISTER}", 1, 2, 65, 66),
    copies("auto t = ta; t.SetSize(9); Abs(tout, ta, t.GetSize());", slice(9)),
    copies("auto t = ta[8]; t.SetBufferLen(12); Abs(tout[8], t, t.GetSize());", slice(8, 11)),
    copies("auto t = tout[8]; t.SetBufferLen(12); Abs(t, ta[8], 12);", slice(8, 20)),
    copies("LocalTensor<float> t; t.SetAddrWithOffset(ta, 8); Abs(tout[8], t, 2);", 8, 9),
    # A shape goes along with copies and slices of its tensor, and with no other.
    copies(
        "uint32_t a[2] = {3, 4}, b[1] = {5}; auto t = ta; t.SetShapeInfo(ShapeInfo(1, b));"
        "ta.SetShapeInfo(ShapeInfo(2, a, 1, b, DataFormat::NZ)); auto s = ta[8].GetShapeInfo();"
        "Abs(tout, ta, GetShapeSize(s) + s.originalShape[0] + (s.dataFormat == DataFormat::NZ));"
        "Abs(tout[64], ta[64], t.GetShapeInfo().shape[0]);",
        slice(18),
        slice(64, 69),
    ),
    # Each repeat may add to the result of the one before.
    scalar(
        "Add(tout, ta, tout, 8, 4, {1, 1, 1, 0, 1, 0});",
        leading(RISING[:32].reshape(4, 8).sum(axis=0) + 7),
        a=RISING,
    ),
    # Only the active lanes need be defined.
    scalar(
        f"{SPARE} Duplicate(spare, 1.0f, 5); Add(tout, ta, spare, 5, 1, {{}});",
        leading(RISING[:5] + 1),
        a=RISING,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()


FAULTS = {
    "Abs(tout[1000], ta, 64);": "out-of-bounds",
    "Abs(tout, ta, 64, 2, {1, 1, 128, 8});": "out-of-bounds",
    "Abs(tout, ta, 64, 2, {1, 1, 8, 128});": "out-of-bounds",
    "auto t = tout; t.SetSize(8); Abs(t, ta, 9);": "out-of-bounds",
    "Abs(tout, ta, ta.GetShapeInfo().shape[0]);": "uninitialized",
    "Abs(tout, ta, -1);": "out-of-bounds",
    "SetMaskCount(); Abs(tout, ta, 4000000000u, 1, {1, 1, 0, 0});": "out-of-bounds",
    "Abs(tout[1], ta, 8);": "misaligned",
    "Abs(tout, ta[1], 8, 1, {});": "misaligned",
    f"{SPARE} Duplicate(spare, 1.0f, 5); Add(tout, ta, spare, 6, 1, {{}});": "uninitialized",
    "DataCopy(ta, ga, 64); Abs(tout, ta, 64, 1, {});": "race",
    "Abs(tout[64], tout, 256);": "race",
    "Cast(tout, tout.ReinterpretCast<half>(), RoundMode::CAST_NONE, 256);": "race",
}


@MODES
@pytest.mark.parametrize("code", FAULTS)
def test_fault(code, mode):
    with pytest.raises(emulator.Fault) as caught:
        scalar(code, RISING, a=RISING).run(mode)
    assert caught.value.code == FAULTS[code]


@MODES
@pytest.mark.parametrize(
    ("code", "reason", "expected"),
    [
        ("Abs(ta, ta[8], 64);", "only in part", np.r_[8:72, 64:128]),
        ("Abs(ta[64], ta, 64, 2, {});", "an earlier one", np.r_[0:64, 0:64, 0:64]),
    ],
)
def test_an_unsupported_overlap_with_one_result_is_a_warning(code, reason, expected, mode):
    with pytest.warns(emulator.DeviceWarning, match=reason):
        (result,) = scalar(f"{code} Abs(tout, ta, 256);", RISING, a=RISING).run(mode)
    np.testing.assert_array_equal(result[: len(expected)], expected)


@pytest.mark.parametrize(
    ("code", "is_valid"),
    [
        ("ShiftRight(tout, ta, 1, 8, 1, {}, true);", True),
        ("Reciprocal(tout.ReinterpretCast<int64_t>(), ta.ReinterpretCast<int64_t>(), 8);", True),
        ("tout.ReinterpretCast<int4b_t>().GetSize();", True),
        ("auto t = ta.ReinterpretCast<int4b_t>(); DataCopy(t, t[64], 64);", True),
        ("SetDeqScale(1.0f, 0, true);", True),
        ("Abs(tout.ReinterpretCast<int8_t>(), ta.ReinterpretCast<int8_t>(), 8, 1, {});", False),
        ("Adds(tout, 1, 2, 8);", False),
    ],
)
def test_refusal(code, is_valid):
    with pytest.raises(emulator.SourceError) as caught:
        scalar(code, RISING.astype("i4"), a=RISING.astype("i4")).run()
    assert caught.value.unsupported == is_valid


def test_cores_may_differ_in_their_masks_and_scalars():
    text = """#include "kernel_operator.h"
    using namespace AscendC;
    __global__ __vector__ void k(__gm__ float* X) {
        GlobalTensor<float> x; x.SetGlobalBuffer(X + 64 * GetBlockIdx());
        LocalTensor<float> t(TPosition::VECCALC, 0, 64);
        Duplicate(t, 0.0f, 64);
        SetVectorMask<float>(8 + GetBlockIdx() / 2);
        Adds<float, false>(t, t, (float)(int32_t)GetBlockIdx(), MASK_PLACEHOLDER, 1, {});
        PipeBarrier<PIPE_ALL>(); DataCopy(x, t, 64); PipeBarrier<PIPE_ALL>();
    }"""
    x, blocks = np.ones((5, 64), "f4"), np.arange(5)[:, None]
    emulator.load(text).launch("k", x, blocks=5)
    np.testing.assert_array_equal(x, blocks * (np.arange(64) < 8 + blocks // 2))
