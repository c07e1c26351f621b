"""Casts and maths in a thread's code mean what they mean on the SIMD path."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import plain
from tests.kernels.programs import Program, assert_same
from tests.tir_passes.simt.regions import refusal, simt, zeros

TYPES = [
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"),
    *("float16", "bfloat16", "float32", "float8_e4m3fn", "float8_e5m2"),
]
EDGES = [0.0, -0.0, 0.4, -1.5, 2.5, 127.5, -129, 255, 300, 449, 500, 2049, 65519, 65520, -70000]
EDGES += [2**24 + 2**16 + 1, 2**31, -(2**31), 2**32, 2**40 + 2**32 + 1, 1e19, 1e-7, 2**-10, 1e-40]
FUNCTIONS = {
    "exp": (np.exp, -87, 88),
    "exp2": (np.exp2, -126, 127),
    "log": (np.log, 1e-37, 1e38),
    "log2": (np.log2, 1e-37, 1e38),
    "sqrt": (np.sqrt, 1e-37, 1e38),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1e-37, 1e38),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), -87, 100),
    "tanh": (np.tanh, -100, 100),
    "erf": (np.vectorize(math.erf), -100, 100),
}


def applied(expression, precision="default", **inputs):
    count = len(inputs["x"])
    body = f"for i in T.Parallel({count}):\n    y[i] = {expression}"
    return Program(body, inputs | {"y": zeros(count)}).emulated(simt(1024), precision=precision)[
        "y"
    ]


def ulps(actual, exact):
    return np.abs(actual - exact) / np.spacing(np.abs(exact).astype("float32")).astype("float64")


def samples(low, high, count=20000):
    """Evenly spread, evenly over the magnitudes, and around 0 and 1."""
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(np.log(1e-30), np.log(high), count // 4))
    parts = [rng.uniform(low, high, count // 4), sizes, -sizes, rng.uniform(-2, 2, count // 4)]
    return np.concatenate(parts).clip(low, high).astype("float32")


@pytest.mark.parametrize("source", TYPES)
def test_casts_between_all_types(source):
    values = [*EDGES, np.inf, -np.inf, np.nan] if plain.is_float(source) else map(int, EDGES)
    with np.errstate(over="ignore"):
        x = np.array([plain.convert(v, source) for v in values], plain.numpy_type(source))
    stores = "\n".join(f"    y{n}[i] = x[i]" for n in range(len(TYPES)))
    tiles = {f"y{n}": np.zeros(len(x), plain.numpy_type(name)) for n, name in enumerate(TYPES)}
    out = Program(f"for i in T.Parallel({len(x)}):\n{stores}", {"x": x, **tiles}).emulated(simt(32))
    numbers = x.astype("float64").tolist() if plain.is_float(source) else x.tolist()
    for n, name in enumerate(TYPES):
        with np.errstate(over="ignore"):
            expected = [
                nearest_bfloat16(v) if name == "bfloat16" else plain.convert(v, name)
                for v in numbers
            ]
        assert_same(out[f"y{n}"], np.array(expected, plain.numpy_type(name)), f"to {name}")


def nearest_bfloat16(number):
    """With one rounding; numpy would take an integer through float32."""
    if isinstance(number, int) and (dropped := abs(number).bit_length() - 8) > 0:
        number = round(number / 2**dropped) * 2**dropped
    return plain.convert(float(number), "bfloat16")


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_every_8_bit_float_widens_exactly(dtype):
    x = np.arange(256, dtype="uint8").view(dtype)
    np.testing.assert_array_equal(applied("x[i]", x=x), x.astype("float32"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_within_8_ulp_and_right_at_the_edges(name):
    meaning, low, high = FUNCTIONS[name]
    edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -200, 200], "float32")
    x = np.concatenate([edges, samples(low, high)])
    with np.errstate(all="ignore"):
        actual, exact = applied(f"T.{name}(x[i])", x=x), meaning(x.astype("float64"))
        np.testing.assert_allclose(actual[:7], exact[:7].astype("float32"), rtol=1e-6)
    assert np.signbit(actual[1]) == np.signbit(exact[1])
    assert ulps(actual[7:], exact[7:]).max() <= 8


def test_powers_of_two_are_exact():
    x = np.arange(-149, 128).astype("float32")
    powers = np.ldexp(np.float32(1), x.astype(int))
    np.testing.assert_array_equal(applied("T.exp2(x[i])", x=x), powers)
    np.testing.assert_array_equal(applied("T.log2(x[i])", x=powers), x)


def test_exact_division_and_roots_round_correctly_and_keep_subnormals():
    rng = np.random.default_rng(0)
    x, d = rng.integers(0, 2**32, (2, 16000)).astype("uint32").view("float32")
    x[:4000], d[:4000] = rng.uniform(0, 4e-38, 4000), rng.uniform(1, 8, 4000)
    specials = np.array([0.0, -0.0, 1e-45, -1e-40, 2, 3e38, np.inf, np.nan], "float32")
    x[-64:], d[-64:] = specials.repeat(8), np.tile(specials, 8)
    with np.errstate(all="ignore"):
        for expression, expected in {"x[i] / d[i]": x / d, "T.sqrt(x[i])": np.sqrt(x)}.items():
            actual = applied(expression, "exact", x=x, d=d)
            np.testing.assert_array_equal(actual, expected)
            assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("name", ["exp", "sigmoid"])
def test_exact_exponentials_keep_subnormals(name):
    x = np.linspace(-104, 20, 5000, dtype="float32")
    exact = FUNCTIONS[name][0](x.astype("float64"))
    assert ulps(applied(f"T.{name}(x[i])", "exact", x=x), exact).max() <= 3


def test_a_storage_type_cannot_be_converted():
    body = "scales = T.alloc_shared((8,), 'float8_e8m0fnu')\nx[0] = scales[0]"
    assert "float8_e8m0fnu" in str(refusal(Program(body, {"x": zeros(1)})))
