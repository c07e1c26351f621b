"""Matrices of small whole numbers, whose products are exact in every type and order."""

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES


def whole(rng, shape, dtype="float16", most=2):
    return rng.integers(-most, most + 1, shape).astype("float32").astype(ALL_TYPES[dtype].numpy)


def product(a, b):
    """`a @ b.T`"""
    return a.astype("float64") @ b.astype("float64").T


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual.astype("float64"), expected)


def sum_type(dtype):
    return "int32" if dtype == "int8" else "float32"
