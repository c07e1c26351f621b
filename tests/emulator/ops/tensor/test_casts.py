import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import BF16, E4M3, scalar
from tests.emulator.ops.tensor.forms import SIZE, in_forms, label, leading, numbers

QUARTERS = numbers("f4", -40, 40) / 4
WHOLE = numbers("i4", -100, 100)
ROUNDINGS = {
    "RINT": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ROUND": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
}
EXACT = [
    ("f2", "f4"),
    (BF16, "f4"),
    ("i1", "f2"),
    ("i1", "i4"),
    ("i4", "i2"),
    ("i4", "i8"),
    ("i8", "i4"),
]
SCALE = "SetDeqScale((half)0.5f);"


def cast(mode, function, dtype, source):
    return in_forms(f"Cast(OUT, ta, RoundMode::CAST_{mode}, #)", function, dtype, source)


def exact(source, target):
    call, masked = "Cast(OUT, ta, RoundMode::CAST_NONE, #)", "i8" not in (source, target)
    return in_forms(call, lambda x: x, target, WHOLE.astype(source), masked=masked)


CASES = [
    *(cast(mode, f, dtype, QUARTERS) for mode, f in ROUNDINGS.items() for dtype in ("f4", "i2")),
    *(exact(source, target) for source, target in EXACT),
    cast("NONE", lambda x: np.clip(x, 0, 255), "u1", 5 * WHOLE),
    cast("RINT", lambda x: x, E4M3, QUARTERS),
    scalar(
        "Cast(tout, ta, RoundMode::CAST_NONE, 5, 2, {1, 1, 2, 1});",
        np.r_[leading(WHOLE[:5], "i8", 8), leading(WHOLE[8:13], "i8", 8)],
        a=WHOLE,
    ),
    # The mode is known only at run time, and a cast that the chip lacks is never reached.
    scalar(
        "RoundMode mode = GetBlockIdx() ? RoundMode::CAST_NONE : RoundMode::CAST_CEIL;"
        "Cast(tout, ta, mode, 9); if (GetBlockIdx()) Cast(ta, ta, RoundMode::CAST_NONE, 9);",
        leading(np.ceil(QUARTERS[:9]), "i4"),
        a=QUARTERS,
    ),
    # An index into 4-bit integers counts half bytes. -8 is 0x8, where -20 saturates.
    scalar(
        "Cast(tout.ReinterpretCast<int4b_t>()[64], ta, RoundMode::CAST_CEIL, 6);",
        leading([7] * 32 + [0x83] * 3, "u1"),
        a=np.resize([2.5, -20], SIZE).astype("f2"),
    ),
    # Two 4-bit floats to a byte: 1.0 is 0x2, and -6.0 is 0xF.
    scalar(
        "Cast(tout.ReinterpretCast<fp4x2_e2m1_t>(), ta, RoundMode::CAST_RINT, 140);",
        leading([0xF2] * 70, "u1"),
        a=np.resize([1, -6], SIZE).astype(BF16),
    ),
    scalar(
        "auto pairs = ta.ReinterpretCast<fp4x2_e2m1_t>();"
        "Cast(tout, pairs, RoundMode::CAST_NONE, 128, 2, {1, 1, 8, 2});",
        leading([1, -6] * 128, BF16),
        a=np.full(SIZE, 0xF2, "u1"),
    ),
    in_forms(
        "Truncate<float, RoundMode::CAST_CEIL>(OUT, ta, #)", np.ceil, "f4", QUARTERS, masked=False
    ),
    *(
        in_forms(call, lambda x: x / 2, "f2", WHOLE, before=SCALE)
        for call in (
            "Cast(OUT, ta, RoundMode::CAST_NONE, #)",
            "CastDeq(OUT, ta, #)",
            "CastDequant(OUT, ta, #)",
        )
    ),
    in_forms(
        "AddDeqRelu(OUT, ta, tb, #)",
        lambda a, b: np.maximum(a + b, 0) / 2,
        "f2",
        WHOLE,
        WHOLE[::-1],
        before=SCALE,
    ),
    scalar(
        f"{SCALE} AddDeqRelu<true>(tout, ta, ta, 3, 1, {{}});",
        leading(np.maximum(WHOLE[:3], 0), "f2"),
        a=WHOLE,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=label)
def test_call(case):
    case.check()


@pytest.mark.parametrize(
    ("source", "mode", "message"),
    [
        ("f2", "NONE", "no `Cast` from half to half"),
        ("i1", "RINT", "use CAST_NONE"),
        ("i4", "NONE", "SetDeqScale"),
    ],
)
def test_a_cast_that_cannot_run_is_a_fault(source, mode, message):
    code = f"Cast(tout, ta, RoundMode::CAST_{mode}, 8);"
    with pytest.raises(emulator.Fault, match=message):
        scalar(code, WHOLE.astype("f2"), a=WHOLE.astype(source)).run()
