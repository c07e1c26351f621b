"""Exactly the lanes that depend on an undefined lane are undefined."""

from dataclasses import replace

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.harness import counting, first, vector
from tests.emulator.ops.register.test_casts import trait

LANE = np.arange(64)
# Lane 5 of `x` is undefined, and so is that lane's bit of the mask `unsure`.
SETUP = """
    RegTensor<int32_t> x, never; MaskReg unsure; Compares<int32_t, CMPMODE::EQ>(m, a, 5, all);
    Select(x, never, a, m); Compares<int32_t, CMPMODE::GE>(unsure, x, 0, all);
"""

SPREADS = [
    ("Add(d, x, a, all);", [5]),
    (first(5, "float") + "Add(d, x, a, m);", []),
    (first(5, "float") + "Move(d, x); Max<int32_t, MaskMergeMode::MERGING>(d, a, a, m);", [5]),
    ("Add(d, a, a, unsure);", [5]),
    ("Select(d, a, x, all);", []),
    ("Reduce(d, x, all);", [0]),
    (first(5, "float") + "Reduce(d, x, m);", []),
    ("Reduce<ReduceType::MAX>(d, x, all);", [0, 1]),
    ("Interleave(d, d2, a, x); ReduceDataBlock(d, d, all);", [1]),
    ("Duplicate(d, x, all);", []),
    ("Interleave(d, d2, a, x);", [11]),
    ("DeInterleave(d2, d, a, x);", [34]),
    ("Adds(d, a, 2, all); Gather(d, x, (RegTensor<uint32_t>&)d);", [3]),
    ("Gather(d, a, (RegTensor<uint32_t>&)x);", [5]),
    ("m = CreateMask<float, MaskPattern::M4>(); Not(m, m, all); Squeeze(d, x, m);", [3]),
    ("Squeeze(d, a, unsure);", LANE[5:]),
    ("Unsqueeze(d, unsure);", LANE[6:]),
    ("Pack((RegTensor<uint16_t>&)d, x);", [2]),
    (trait() + "Cast<int64_t, int32_t, trait>((RegTensor<int64_t>&)d, x, all);", []),
    (trait("ONE") + "Cast<int64_t, int32_t, trait>((RegTensor<int64_t>&)d, x, all);", [4, 5]),
    (trait("ONE", "SAT") + "Cast<int32_t, int64_t, trait>(d, (RegTensor<int64_t>&)x, all);", [5]),
    (first(5, "float") + "And(m, unsure, m, all); Duplicate(d, 1, m);", []),
    ("Or(m, unsure, all, all); Duplicate(d, 1, m);", []),
    ("Xor(m, unsure, all, all); Duplicate(d, 1, m);", [5]),
    ("Adds(d, a, -2, all); ShiftLeft(d, a, d, all);", [0, 1]),
]


@pytest.mark.parametrize(("code", "lanes"), SPREADS, ids=[code[-50:] for code, _ in SPREADS])
def test_undefined_lanes(code, lanes):
    def storing(chosen):
        store = "Compares<int32_t, CMPMODE::NE>(m, b, 0, all); StoreAlign(out, d, m);"
        case = vector(code + store, counting("i4"), a=counting("i4"), b=chosen.astype("i4"))
        return replace(case, setup=SETUP)

    storing(~np.isin(LANE, lanes)).run()
    for lane in {*lanes[:1], *lanes[-1:]}:
        with pytest.raises(emulator.Fault) as caught:
            storing(lane == LANE).run()
        assert caught.value.code == "uninitialized"
