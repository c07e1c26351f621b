import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import scalar
from tests.emulator.ops.tensor.forms import BITS, SIZE, active_lanes, leading, numbers

A, B = numbers("f4", 0, 4), numbers("f4", 0, 4, seed=1)
CHOICE = numbers("u1", 0, 256, size=128)
CHOSEN = np.unpackbits(CHOICE, bitorder="little").astype(bool)
MODES = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}
TENSORS, SCALAR = "SELMODE::VSEL_TENSOR_TENSOR_MODE", "SELMODE::VSEL_TENSOR_SCALAR_MODE"
SPARE = (
    "LocalTensor<float> spare(TPosition::VECCALC, 65536, 64);"
    "LocalTensor<uint8_t> m(TPosition::VECCALC, 66560, 32), m2(TPosition::VECCALC, 67584, 32);"
)
SOME = np.isin(np.arange(128) % 64, active_lanes(64))


def compares(code, flags, dtype="f4"):
    expected = leading(np.packbits(flags, bitorder="little"), size=64)
    return scalar(code, expected, a=A.astype(dtype), b=B.astype(dtype))


def selects(code, values, dtype="f4"):
    return scalar(code, leading(values, dtype), a=A.astype(dtype), b=B.astype(dtype), c=CHOICE)


def with_undefined_tail(selected):
    """As the vendor's manual asks, it compares whole repeats, here of 37 defined elements."""
    return (
        f"{SPARE} Abs(spare, ta, 37); Compares(m, spare, 0.0f, CMPMODE::GT, 64);"
        "Compares(m2, spare, 3.0f, CMPMODE::LT, 64); auto words = m.ReinterpretCast<uint16_t>();"
        "And(words, words, m2.ReinterpretCast<uint16_t>(), 4);"
        f"Select(tout, m, tb, 9.0f, {SCALAR}, {selected});"
    )


CASES = [
    *(
        compares(f"Compare(tout, ta, tb, CMPMODE::{m}, 128);", f(A, B)[:128])
        for m, f in MODES.items()
    ),
    *(
        compares("Compare(tout, ta, tb, CMPMODE::LT, 256);", (A < B)[:256], x)
        for x in ("i1", "f2", "i8")
    ),
    compares("Compare(tout, ta, tb, CMPMODE::LT, 70);", (A < B)[:128] & (np.arange(128) < 70)),
    compares(f"{BITS} Compare(tout, ta, tb, CMPMODE::LE, bits, 2, {{}});", (A <= B)[:128] & SOME),
    *(
        case
        for name in ("Compares", "CompareScalar")
        for case in (
            compares(f"{name}(tout, ta, 2.0f, CMPMODE::LT, 64);", A[:64] < 2),
            compares(
                f"{name}(tout, 2.0f, ta, CMPMODE::LT, 64, 2, {{1, 1, 8, 0}});",
                np.tile(A[:64] > 2, 2),
            ),
        )
    ),
    compares("Compares(tout, ta, tb[3], CMPMODE::EQ, 64);", A[:64] == B[3]),
    *(
        selects(f"Select(tout, tc, ta, tb, {TENSORS}, 300);", np.where(CHOSEN, A, B)[:300], dtype)
        for dtype in ("u1", "f2", "f4", "i8")
    ),
    selects(f"Select(tout, tc, ta, 9.0f, {SCALAR}, 70);", np.where(CHOSEN, A, 9)[:70]),
    selects(f"Select(tout, tc, 9.0f, tb, {SCALAR}, 70);", np.where(CHOSEN, 9, B)[:70]),
    selects(
        "Select(tout, tc, ta, tb, SELMODE::VSEL_CMPMASK_SPR, 128);",
        np.where(np.tile(CHOSEN[:64], 2), A[:128], B[:128]),
    ),
    selects(
        f"{BITS} Select(tout, tc, ta, tb, {TENSORS}, bits, 2, {{1, 1, 1, 8, 8, 0}});",
        np.where(SOME, np.where(CHOSEN[:128], A[:128], np.tile(B[:64], 2)), 7),
    ),
    selects(with_undefined_tail(37), np.where((A > 0) & (A < 3), B, 9)[:37]),
    # The compare register holds a result, the bits of a choice, a scalar or an address.
    compares("Compare(ta, tb, CMPMODE::GT, 128, {}); GetCmpMask(tout);", (A > B)[:128], "f2"),
    selects(
        "Compare(ta, tb, CMPMODE::GT, 64, {});"
        "Select<float, SELMODE::VSEL_CMPMASK_SPR>(tout, ta, tb, 1, {});",
        np.maximum(A, B)[:64],
    ),
    selects(
        f"{SPARE} Duplicate(spare, 9.0f, 1); SetCmpMask(spare); Select(tout, tc, ta, 2, {{}});",
        np.where(CHOSEN, A, 9)[:128],
    ),
    selects(
        f"{SPARE} Duplicate(m.ReinterpretCast<uint32_t>(), (uint32_t)tc.GetPhyAddr(), 1);"
        f"SetCmpMask(m); Select<float, {TENSORS}>(tout, ta, tb, 2, {{}});",
        np.where(CHOSEN, A, B)[:128],
    ),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()


FAULTS = {
    with_undefined_tail(38): "uninitialized",
    "GetCmpMask(tout);": "uninitialized",
    f"Select(tout, tc, ta, tb, {SCALAR}, 8);": "undefined-behaviour",
    f"Select(tout, tc[8], ta, tb, {TENSORS}, 8);": "misaligned",
    f"Compare(tc[96], ta, tb, CMPMODE::EQ, {SIZE});": "out-of-bounds",
}


@pytest.mark.parametrize("mode", ["reference", "fast"])
@pytest.mark.parametrize("code", FAULTS, ids=lambda code: code[-60:])
def test_fault(code, mode):
    with pytest.raises(emulator.Fault) as caught:
        selects(code, []).run(mode)
    assert caught.value.code == FAULTS[code]
