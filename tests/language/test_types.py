"""Type promotion, and numbers as values of the chip's types."""

import math

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import kernel_running, refused


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ("float16", 2.0, "float16"),
        ("bfloat16", 2, "bfloat16"),
        ("int8", 2, "int8"),
        ("int64", 0.5, "float32"),
        ("bool", 2, "int32"),
        ("bool", "bool", "int32"),
        ("int8", "int32", "int32"),
        ("uint8", "int16", "int16"),
        ("int32", "uint32", "uint32"),
        ("int64", "float16", "float16"),
        ("float16", "float32", "float32"),
        ("float16", "bfloat16", "float32"),
        ("float8_e4m3fn", "bfloat16", "bfloat16"),
        ("float8_e4m3fn", "float8_e5m2", "float32"),
    ],
)
def test_promotion(a, b, result):
    left, right = T.cast(1, a), T.cast(1, b) if isinstance(b, str) else b
    assert (left + right).dtype == (right * left).dtype == result


@pytest.mark.parametrize(
    ("number", "dtype", "value"),
    [
        (2.1, "float16", 2.099609375),
        (65520, "float16", math.inf),
        (2.0**-25, "float16", 0),
        (1 + 2.0**-8 + 2.0**-40, "bfloat16", 1 + 2.0**-7),  # through float32 it would be 1
        (-1e9, "float8_e4m3fn", -448),
        (math.inf, "float8_e5m2", 57344),
        (10**400, "float32", math.inf),
        (-2.9, "int8", -2),
        (1e9, "uint8", 255),
        (math.nan, "int32", 0),
        (300, "int8", 44),
        (-1, "uint64", 2**64 - 1),
    ],
    ids=lambda value: str(value)[:12],
)
def test_casting_a_number(number, dtype, value):
    assert (float if "float" in dtype else int)(T.cast(number, dtype)) == value


def test_types_have_many_spellings():
    assert T.dtype(np.float16) == T.dtype("half") == T.dtype(np.dtype("f2")) == T.float16
    assert T.dtype(ml_dtypes.bfloat16).bytes == 2
    assert (T.float32x64.lanes, T.float32x64.bytes) == (64, 256)
    assert float(T.max_value(T.float8_e4m3fn)) == 448 and int(T.min_value("int8")) == -128


def test_two_float_literals_fold_in_their_type():
    assert float(T.float16(2048) + 1) == 2048 and float(T.float32(1) / 0) == math.inf
    assert float(T.max_value(T.float4_e2m1fn) * 2**-126) == 6 * 2**-126
    assert T.float32(math.nan) != T.float32(math.nan)


def test_run_time_floats_are_never_folded():
    @T.macro
    def body(_, x, y):
        for j in T.Parallel(8):
            y[0, j] = x[0, j] * 0.0
            y[1, j] = x[0, j] + 0.0
            y[2, j] = (x[0, j] + 1e30) - 1e30
            y[3, j] = -x[0, j]

    row = np.array([np.nan, np.inf, -0.0, 0.0, -1, 1, 2, 3], "float32")
    with np.errstate(invalid="ignore"):
        expected = np.array([row * 0, row + 0, (row + np.float32(1e30)) - np.float32(1e30), -row])
    y = kernel_running(body)(np.tile(row, (4, 1)))
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(np.signbit(y[:, 2:]), np.signbit(expected[:, 2:]))


def test_float_floor_division_and_modulo_are_pythons(rng):
    @T.macro
    def body(_, x, y):
        for j in T.Parallel(512):
            y[0, j] = x[0, j] // x[1, j]
            y[1, j] = x[0, j] % x[1, j]

    x = rng.standard_normal((2, 512)) * 10.0 ** rng.integers(-2, 3, (2, 512))
    x[:, :9] = [[1, -1, 6, -6, 0, 7.5, -1, 1, 3e9], [0.1, 0.1, 3, 3, -2, -2, np.inf, 0, 0.7]]
    x = x.astype("float32")
    with np.errstate(all="ignore"):
        quotient, remainder = np.divmod(*x.astype("float64"))
    y = kernel_running(body, (2, 512))(x)
    np.testing.assert_array_equal(y[1], remainder.astype("float32"))
    np.testing.assert_allclose(y[0], quotient, rtol=2e-7)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        (lambda v: v**3, lambda v: v**3),
        (lambda v: v**-2, lambda v: v**-2),
        (lambda v: v**0.5, np.sqrt),
        (lambda v: 2**v, np.exp2),
        (T.log1p, np.log1p),
        (lambda v: T.clamp(v, 0.01, 2), lambda v: np.clip(v, 0.01, 2)),
        (lambda v: np.float32(2) * v + T.isinf(v), lambda v: 2 * v),
    ],
)
def test_composed_functions(function, reference):
    @T.macro
    def body(_, x, y):
        for i, j in T.Parallel(4, 8):
            y[i, j] = function(x[i, j])

    x = np.geomspace(1e-9, 50, 32, dtype="float32").reshape(4, 8)
    np.testing.assert_allclose(kernel_running(body)(x), reference(x.astype("float64")), rtol=1e-6)


def test_truncating_division():
    @T.macro
    def body(_, x, y):
        for j in T.Parallel(4):
            y[0, j], y[1, j] = T.truncdiv(x[0, j], x[1, j]), T.truncmod(x[0, j], x[1, j])

    x = np.array([[7, -7, 7, -6], [2, 2, -2, 2]], "int32")
    assert kernel_running(body, (2, 4), "int32")(x).tolist() == [[3, -3, -3, -3], [1, -1, 1, 0]]


@pytest.mark.parametrize(
    ("function", "dtype", "code", "words"),
    [
        (lambda v: v / 2, "int32", "type-mismatch", "`/` on two integers"),
        (lambda v: v + 300, "int8", "type-mismatch", "300 does not fit int8"),
        (lambda v: v * -1, "uint8", "type-mismatch", "-1 does not fit uint8"),
        (lambda v: v & 1, "float32", "type-mismatch", "`&` needs integers"),
        (lambda v: v // 0, "int32", "bad-argument", "by zero"),
        (lambda v: v << -1, "int32", "bad-argument", "negative count"),
        (lambda v: v**-1, "int32", "bad-argument", "cannot be raised"),
        (lambda v: T.zeta(v), "float32", "unsupported", "no `T.zeta`"),
        (lambda v: T.sigmod(v), "float32", "unsupported", "did you mean `T.sigmoid`"),
        (math.exp, "float32", "not-constant", "known only at run time"),
        (lambda v: 1 if v > 0 else 2, "float32", "not-constant", "T.if_then_else"),
        (lambda v: None, "float32", "type-mismatch", "got `None`"),
        (lambda v: "one", "float32", "type-mismatch", "expected a number"),
        (lambda v: T.cast(v, "float64"), "float32", "bad-dtype", "no type 'float64'"),
        (lambda v: T.reinterpret(v, "int16"), "float32", "type-mismatch", "one size"),
        (lambda v: [][0], "float32", "python-error", "IndexError"),
    ],
)
def test_unsupported_expressions(function, dtype, code, words):
    @T.macro
    def body(_, x, y):
        for i, j in T.Parallel(4, 8):
            y[i, j] = function(x[i, j])

    with refused(code, "y[i, j] = function(x[i, j])", words):
        kernel_running(body, dtype=dtype)


def test_a_bad_annotation_names_its_line():
    with refused("bad-dtype", 'X: T.Tensor((4,), "double")', "float32"):

        @T.prim_func
        def main(X: T.Tensor((4,), "double")):
            pass

    assert not hasattr(T, "wgmma") and issubclass(al.KernelError, ValueError)
