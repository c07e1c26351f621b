import math

import numpy as np
import pytest

from tests.emulator.ops.harness import scalar

COUNT = 70  # more than one register of 32-bit lanes


def on_tensors(call, result, dtype="f4", count=COUNT, **inputs):
    expected = np.full(128, 7, dtype)
    expected[:count] = result
    arrays = {
        k: np.resize(np.asarray(v, getattr(v, "dtype", dtype)), 128) for k, v in inputs.items()
    }
    return scalar(call.replace("#", str(COUNT)) + ";", expected, **arrays)


BINARY = {"Add": 9, "Sub": 3, "Mul": 18, "Div": 2, "Max": 6, "Min": 3, "MulAddDst": 25}
UNARY = {
    "Abs": (-2, 2),
    "Neg": (2, -2),
    "Relu": (-2, 0),
    "Exp": (1, math.e),
    "Ln": (1, 0),
    "Sqrt": (9, 3),
}
WITH_SCALAR = {"Adds": -2, "Muls": -8, "Maxs": 2, "Mins": -4, "LeakyRelu": -8, "Axpy": -1}
RISING = np.arange(128, dtype=np.float32)

CASES = [
    *(on_tensors(f"{name}(tout, ta, tb, #)", x, a=6, b=3) for name, x in BINARY.items()),
    *(on_tensors(f"{name}(tout, ta, #)", y, a=x) for name, (x, y) in UNARY.items()),
    *(on_tensors(f"{name}(tout, ta, 2.0f, #)", x, a=-4) for name, x in WITH_SCALAR.items()),
    on_tensors("And(tout, ta, tb, #)", 2, "u2", a=6, b=3),
    on_tensors("Or(tout, ta, tb, #)", 7 + 8, "u2", a=12, b=3),
    on_tensors("Not(tout, ta, #)", -7, "i2", a=6),
    *(
        on_tensors(f"{name}(tout, ta, tb, 64, 2, {{1, 1, 1, 8, 8, 8}})", x, count=128, a=6, b=3)
        for name, x in BINARY.items()
        if name != "MulAddDst"
    ),
    *(
        on_tensors(f"{name}(tout, ta, 5, 1, {{1, 1, 8, 8}})", y, count=5, a=x)
        for name, (x, y) in UNARY.items()
        if name != "Neg"
    ),
    *(
        on_tensors(f"{name}(tout, ta, 2.0f, 8, 3, {{1, 1, 1, 1}})", x, count=24, a=-4)
        for name, x in WITH_SCALAR.items()
        if name != "Axpy"
    ),
    # Strides of 0 broadcast: the second source is one block for each repeat.
    on_tensors(
        "Sub(tout, ta, ta, 64, 2, {1, 1, 0, 8, 8, 1})",
        RISING - np.r_[np.tile(RISING[:8], 8), np.tile(RISING[8:16], 8)],
        count=128,
        a=RISING,
    ),
    on_tensors("And(tout, ta, tb, #, 1, BinaryRepeatParams())", 2, "u2", a=6, b=3),
    on_tensors("Or(tout, ta, tb, #, 1, BinaryRepeatParams())", 15, "u2", a=12, b=3),
    on_tensors("Not(tout, ta, #, 1, UnaryRepeatParams())", -7, "i2", a=6),
    on_tensors("Duplicate(tout, 1.5f, #)", 1.5),
    on_tensors("Duplicate(tout, ta, #)", 1, a=RISING + 1),
    on_tensors("Cast(tout, ta, RoundMode::CAST_NONE, #)", RISING[:COUNT], a=np.float16(RISING)),
    on_tensors("Cast(tout, ta, RoundMode::CAST_FLOOR, #)", 2048, "f2", a=np.float32(2049.5)),
    on_tensors("ReduceSum(tout, ta, tb, #)", 69 * 35, count=1, a=RISING, b=0),
    on_tensors("ReduceMax(tout, ta, tb, #)", 69, count=1, a=RISING, b=0),
    on_tensors("ReduceMin(tout, ta, tb, 5, false)", -4, count=1, a=-RISING, b=0),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_call(case):
    case.check()
