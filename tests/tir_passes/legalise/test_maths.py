"""The maths functions: within 8 ulp everywhere, and right on special values."""

import ml_dtypes
import numpy as np
import pytest

from benchmarks.accuracy import REFERENCES, apply, samples, worst_ulps
from tests.tir_passes.legalise.harness import assert_same, rounded

SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize("precision", ["default", "exact"])
@pytest.mark.parametrize("name", REFERENCES)
def test_float32_error(name, precision):
    # The chip's own functions may be 1 ulp off where the emulator's are not, so leave room.
    assert worst_ulps(name, np.concatenate([samples(8192), SPECIAL]), precision) <= 4


@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_odd_functions_keep_tiny_inputs_and_the_sign_of_zero(name):
    x = np.array([0.0, -0.0, 1e-30, -1e-40, np.inf, -np.inf], np.float32)
    assert_same(apply(name, x), REFERENCES[name](x.astype(np.float64)).astype(np.float32))


def test_powers_of_two_are_exact():
    exponents = np.arange(-126, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))  # numpy's exp2 is inexact on some CPUs
    assert_same(apply("exp2", exponents), powers)
    assert_same(apply("log2", powers), exponents)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["exp", "rsqrt", "tanh"])
def test_16_bit_types_are_computed_in_float32(name, dtype):
    x = np.linspace(-16, 8, 4096).astype(dtype)
    once = rounded(apply(name, x.astype(np.float32)).astype(np.float64), x.dtype.name)
    assert_same(apply(name, x), once)
