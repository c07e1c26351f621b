"""The maths functions on every unit: within 4 ulps everywhere, and right on special values."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from benchmarks.accuracy import FUNCTIONS, REFERENCES, operands, samples, ulps
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, kernel, on_tiles, same
from tests.tir_passes.numerics.running import computed
from tests.tir_passes.simd.select.harness import assert_same, rounded

SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -200, -1], np.float32)


def functions_of(x, unit, names=FUNCTIONS, precision="default"):
    given = {name: operands(name, x) for name in names}
    types = {f"T.{name}({', '.join('ab'[: len(given[name])])})": x.dtype.name for name in names}
    second = max(given.values(), key=len)[-1]
    results = computed(unit, types, x, second, precision=precision)[1]
    return dict(zip(names, results.values(), strict=True))


@pytest.mark.parametrize(
    "precision", ["default", "exact", pytest.param("fast", marks=pytest.mark.sweep)]
)
@pytest.mark.parametrize("unit", UNITS)
def test_float32_error(unit, precision):
    x = np.concatenate([SPECIAL, samples(256 if unit == "scalar" else 8192)])
    for name, result in functions_of(x, unit, precision=precision).items():
        # The chip's own functions may be 1 ulp off where the emulator's are not, so leave room.
        assert ulps(name, x, result, precision).max() <= 4, name
        with np.errstate(all="ignore"):
            expected = REFERENCES[name](*(each[:5].astype(float) for each in operands(name, x)))
        assert_special(result[:5], expected.astype(x.dtype), name)


def assert_special(result, expected, name):
    """Zeros, ones, infinities and NaNs are exact, with their signs. Anything else is close."""
    is_exact = ~np.isfinite(expected) | np.isin(expected, [0, 1, -1])
    assert_same(result[is_exact], expected[is_exact], name)
    al.testing.assert_close(result, expected, ulps=4)


@pytest.mark.parametrize("unit", UNITS)
def test_special_cases_of_two_operands(unit):
    sizes = [0, 1e-30, 0.5, 1, 2, 2.5, 3, 2**24 - 1, 2**24, 3e38, np.inf]
    values = np.float32([np.nan, *sizes, *np.negative(np.float32(sizes))])
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    functions = {"a ** b": np.power, "T.atan2(a, b)": np.arctan2, "T.copysign(a, b)": np.copysign}
    _, results = computed(unit, dict.fromkeys(functions, "float32"), a, b, precision="exact")
    for text, function in functions.items():
        with np.errstate(all="ignore"):
            assert_special(results[text], function(a, b, dtype=float).astype("float32"), text)


@pytest.mark.parametrize("unit", UNITS)
def test_angles_next_to_a_multiple_of_a_quarter_turn(unit, rng):
    nearest_of_all = [7.729179e28, 2.1999385e10, 252.89821]
    quarters = rng.integers(1, 2**24, 125) * (np.pi / 2)
    x = np.float32([*nearest_of_all, *quarters])
    for name, result in functions_of(x, unit, ["sin", "cos", "tan"], "exact").items():
        assert ulps(name, x, result, "exact").max() <= 4, name


@pytest.mark.parametrize("unit", UNITS)
def test_powers_near_the_ends_of_the_range(unit, rng):
    a = rng.uniform(0.5, 2, 256).astype("float32")
    b = (rng.uniform(-126, 128, 256) / np.log2(a)).astype("float32")
    result = computed(unit, {"T.pow(a, b)": "float32"}, a, b)[1]["T.pow(a, b)"]
    al.testing.assert_close(result, np.power(a, b, dtype=float), ulps=2)


@pytest.mark.parametrize(
    "dtype", ["int8", "int32", pytest.param("uint64", marks=pytest.mark.sweep)]
)
@pytest.mark.parametrize("unit", UNITS)
def test_integer_powers_wrap(unit, dtype):
    a, b = al.testing.random((2, 64), dtype)
    a[:32], b[:48] = np.arange(32) % 5 - 2, np.arange(48) - 8

    def power(x, y):
        inverse = int(x) ** (int(y) % 2) if abs(int(x)) == 1 else 0
        return np.uint64(inverse % 2**64 if y < 0 else pow(int(x), int(y), 2**64)).astype(dtype)

    operands = {"a ** b": (a, b), "a ** 21": (a, 21), "2 ** b": (2, b)}
    for text, result in computed(unit, dict.fromkeys(operands, dtype), a, b)[1].items():
        assert_same(result, np.vectorize(power)(*operands[text]), text)


def test_the_operands_of_a_power_keep_their_bits():
    x, n = np.array([-1, 300], ml_dtypes.bfloat16), np.array([257, 0], ml_dtypes.bfloat16)
    texts = dict.fromkeys(["a ** (T.int32(b) + 1)", "a ** 2.7"], "bfloat16")
    odd, fractional = computed("simd", texts, x, n)[1].values()
    same(odd, x)
    assert_same(fractional, rounded(np.array([np.nan, 300**2.7]), "bfloat16"))


@pytest.mark.parametrize("unit", UNITS)
def test_log10_of_a_power_of_ten_is_whole(unit):
    exponents = np.arange(-37, 39)
    same(functions_of(np.float32(10.0**exponents), unit, ["log10"])["log10"], exponents)


@pytest.mark.parametrize("unit", UNITS)
def test_subnormal_operands(unit):
    x = np.array([1e-40, -1e-45], np.float32)
    kept = dict.fromkeys(("tanh", "log1p", "expm1", "sin", "tan", "atan"), x)
    flushed = {"log": np.float32([-np.inf, -np.inf]), "sqrt": np.float32([0, -0.0])}
    for name, result in functions_of(x, unit, kept | flushed).items():
        assert_same(result, (kept | flushed)[name], name)


@pytest.mark.parametrize("unit", UNITS)
def test_powers_of_two_are_exact(unit):
    exponents = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))  # numpy's exp2 is inexact on some CPUs
    types = {"T.exp2(a)": "float32", "T.log2(b)": "float32"}
    raised, logarithms = computed(unit, types, exponents, powers)[1].values()
    assert_same(raised, powers)
    assert_same(logarithms, exponents)


@pytest.mark.parametrize("unit", UNITS)
def test_exact_division_and_roots_round_correctly_and_keep_subnormals(unit, rng):
    count = 2000 if unit == "scalar" else 16000
    a, b = rng.integers(0, 2**32, (2, count)).astype("uint32").view("float32")
    a[::4], b[::4] = rng.uniform(0, 4e-38, count // 4), rng.uniform(1, 8, count // 4)
    with np.errstate(all="ignore"):
        expected = {"a / b": a / b, "T.sqrt(a)": np.sqrt(a)}
    _, results = computed(unit, dict.fromkeys(expected, "float32"), a, b, precision="exact")
    for text, result in results.items():
        assert_same(result, expected[text], text)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_types_are_computed_in_float32(dtype):
    x, names = np.linspace(-16, 8, 4096).astype(dtype), ("exp", "rsqrt", "tanh")
    wide = functions_of(x.astype(np.float32), "simd", names)
    for name, result in functions_of(x, "simd", names).items():
        assert_same(result, rounded(wide[name].astype(np.float64), x.dtype.name), name)


def test_a_power_of_a_narrow_float_does_not_overflow_on_the_way():
    x = np.float16([300, -0.01])
    _, results = computed("simd", {"a ** -2": "float16"}, x, x)
    assert_same(results["a ** -2"], (x.astype(float) ** -2).astype(x.dtype))


def test_scalar_maths_in_a_loop_condition_and_a_guarded_operand():
    body = """
        steps = T.alloc_var("int32", init=0)
        while T.tanh(X[steps] % 7.0) < 0.5:
            steps += 1
        Y[0] = T.log1p(X[steps + 100] // 3.0) if steps > 10 else T.exp2(steps)
    """
    count = kernel("X: T.Tensor(4), Y: T.Tensor(1)", body, 1)
    assert_valid_cxx(count.source)
    same(count(np.float32([0.1, 7.2, 14.3, 5])), 8)


def test_a_region_uses_what_the_scalar_unit_computed():
    body = """
        y = T.alloc_shared(8, "float32")
        decay = T.exp(-Rate[0])
        Rate[0] = 100
        for j in T.Parallel(8):
            y[j] = decay * j
        T.copy(y, Y)
    """
    y = kernel("Rate: T.Tensor(1), Y: T.Tensor(8)", body, 1)(np.float32([0.5]))
    np.testing.assert_allclose(y, np.exp(-0.5) * np.arange(8), rtol=1e-6)


def test_the_scalar_operand_of_an_intrinsic_cannot_be_a_function():
    x, body = np.ones(64, "float32"), "T.simd.vsts(y[0], T.simd.vmuls(T.simd.vld(x[0]), T.exp(p)))"
    with pytest.raises(al.KernelError, match="compute the value before the region"):
        on_tiles(x, "float32", body, extra=", p: T.float32")
    named = f"factor = T.exp(p)\nwith T.SimdVF():\n    {body.replace('T.exp(p)', 'factor')}"
    same(on_tiles(x, "float32", named, "scalar", ", p: T.float32")(x, 0.0), 1)
