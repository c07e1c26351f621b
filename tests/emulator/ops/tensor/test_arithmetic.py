import numpy as np
import pytest

from tests.emulator.ops.harness import BF16, scalar
from tests.emulator.ops.tensor.forms import SIZE, in_forms, label, leading, numbers

A, B = numbers("f4", -20), numbers("f4", seed=1)
POSITIVE = numbers("f4", seed=2)
HALF_A, HALF_B = A.astype("f2"), B.astype("f2")
INT_A, INT_B = numbers("i4", -99, 99), numbers("i4", 0, 9, seed=1)


def relu(x):
    return np.maximum(x, 0) + 0


def in_double(function):
    return lambda x: function(x.astype("f8"))


BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
    "AddRelu": lambda a, b: relu(a + b),
    "SubRelu": lambda a, b: relu(a - b),
    "MulAddDst": lambda a, b: a * b + 7,
    "FusedMulAdd": lambda a, b: a * 7 + b,
    "MulAddRelu": lambda a, b: relu(a * 7 + b),
    "FusedMulAddRelu": lambda a, b: relu(a * 7 + b),
}
COUNT_ONLY = {
    "Prelu": lambda a, b: np.where(a < 0, a * b, a),
    "AbsSub": lambda a, b: abs(a - b),
    "FusedAbsSub": lambda a, b: abs(a - b),
    "ExpSub": lambda a, b: np.exp((a - b).astype("f8")),
    "FusedExpSub": lambda a, b: np.exp((a - b).astype("f8")),
}
UNARY = {
    "Abs": (np.abs, A),
    "Relu": (relu, A),
    "Exp": (in_double(np.exp), A),
    "Ln": (in_double(np.log), POSITIVE),
    "Sqrt": (np.sqrt, POSITIVE),
    "Rsqrt": (lambda x: 1 / np.sqrt(x), POSITIVE),
    "Reciprocal": (lambda x: 1 / x, POSITIVE),
    "Not": (np.invert, INT_A),
}
WITH_SCALAR = {
    "Adds": (np.add, A),
    "Subs": (np.subtract, A),
    "Muls": (np.multiply, A),
    "Divs": (np.divide, POSITIVE),
    "Maxs": (np.maximum, A),
    "Mins": (np.minimum, A),
    "Ands": (np.bitwise_and, INT_A),
    "Ors": (np.bitwise_or, INT_A),
    "LeakyRelu": (lambda a, s: np.where(a < 0, a * s, a), A),
    "ShiftLeft": (np.left_shift, INT_A),
    "ShiftRight": (np.right_shift, INT_A),
}
TINY = np.full(SIZE, 2.0**-130, "f4")
KEEP = "PRECISION_1ULP_FTZ_FALSE"
LEFT = "static constexpr BinaryConfig left = {0};"


def scalar_cases():
    for name, (function, x) in WITH_SCALAR.items():
        type_ = "float" if x.dtype.kind == "f" else "int32_t"
        for head in (name, f"{name}<{type_}, {type_}, true>"):
            yield in_forms(f"{head}(OUT, ta, 3, #)", lambda a, f=function: f(a, 3), x.dtype, x)


CASES = [
    *(in_forms(f"{name}(OUT, ta, tb, #)", f, "f4", A, B) for name, f in BINARY.items()),
    *(in_forms(f"{n}(OUT, ta, tb, #)", f, "f4", A, B, masked=False) for n, f in COUNT_ONLY.items()),
    *(in_forms(f"{name}(OUT, ta, #)", f, x.dtype, x) for name, (f, x) in UNARY.items()),
    *scalar_cases(),
    in_forms("Add(OUT, ta, tb, #)", np.add, "f2", HALF_A, HALF_B),
    in_forms(
        "Sub(OUT, ta, tb, #)",
        np.subtract,
        "i8",
        INT_A.astype("i8") << 33,
        INT_B.astype("i8"),
        masked=False,
    ),
    in_forms("Neg(OUT, ta, #)", np.negative, "i1", INT_A.astype("i1"), masked=False),
    in_forms("And(OUT, ta, tb, #)", np.bitwise_and, "i2", INT_A.astype("i2"), INT_B.astype("i2")),
    in_forms("Or(OUT, ta, tb, #)", np.bitwise_or, "i4", INT_A, INT_B),
    in_forms("ShiftLeft(OUT, ta, tb, #)", np.left_shift, "i4", INT_A, INT_B, masked=False),
    in_forms("ShiftRight(OUT, ta, tb, #)", np.right_shift, "i4", INT_A, INT_B, masked=False),
    in_forms("Muls(OUT, ta, 3, #)", lambda a: a * 3, BF16, A.astype(BF16)),
    # The scalar may be on the left, or be the first element of a tensor.
    in_forms("Subs(OUT, 3.0f, ta, #)", lambda a: 3 - a, "f4", A),
    in_forms("Divs(OUT, ta, ta[5], #)", lambda a: a / POSITIVE[5], "f4", POSITIVE),
    in_forms(
        "Subs<BinaryDefaultType, true, left>(OUT, ta[5], ta, #)",
        lambda a: A[5] - a,
        "f4",
        A,
        before=LEFT,
    ),
    # The sources are narrower or wider than the result.
    in_forms("MulAddDst(OUT, ta, tb, #)", lambda a, b: a * b + 7, "f4", HALF_A, HALF_B),
    in_forms("Axpy(OUT, ta, 2.0f, #)", lambda a: 2 * a + 7, "f4", A),
    in_forms("Axpy(OUT, ta, (half)2, #)", lambda a: 2 * a + 7, "f4", HALF_A),
    in_forms("AddReluCast(OUT, ta, tb, #)", lambda a, b: relu(a + b), "f2", A, B),
    in_forms(
        "SubReluCast(OUT, ta, tb, #)",
        lambda a, b: np.clip(a - b, 0, 127),
        "i1",
        (3 * INT_A).astype("i2"),
        INT_B.astype("i2"),
    ),
    in_forms(
        "MulCast(OUT, ta, tb, #)", lambda a, b: np.clip(a * b, -128, 127), "i1", HALF_A, HALF_B
    ),
    *(
        scalar(f"{name}(tout, ta, 683.0f, 1);", leading([2050], "f2"), a=np.full(SIZE, 3, "f4"))
        for name in ("MulsCast", "FusedMulsCast")  # 2049 is a tie, which goes away from zero
    ),
    scalar(
        "Mull(tout, tout[128], ta, ta, 70);",
        np.r_[leading([1] * 70, "u4", 128), leading([2**32 - 2] * 70, "u4", 128)],
        a=np.full(128, 2**32 - 1, "u4"),
    ),
    # Subnormal numbers are flushed, unless the configuration keeps them.
    scalar("Sqrt(tout, ta, 1);", leading([0], "f4"), a=TINY),
    *(
        scalar(
            f"static constexpr {name}Config keep = {{{name}Algo::{KEEP}}}; "
            f"{name}<float, keep>(tout, {operands}, 1);",
            leading([result], "f4"),
            a=TINY,
        )
        for name, operands, result in [
            ("Sqrt", "ta", 2.0**-65),
            ("Rsqrt", "ta", 2.0**65),
            ("Div", "ta, ta", 1),
        ]
    ),
]


@pytest.mark.parametrize("case", CASES, ids=label)
def test_call(case):
    case.check()
