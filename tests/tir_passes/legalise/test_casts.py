"""Every cast pair, against a meaning written with Python's exact integers."""

import math

import ml_dtypes
import numpy as np

import ascend_lang.language as T
from tests.tir_passes.legalise.harness import (
    ALL_TYPES,
    FLOATS,
    assert_same,
    awkward_values,
    lanewise,
    numpy_type,
    rounded,
    types_and_lanes,
)


def to_precision(number, bits):
    """An integer rounded to `bits` significant bits, ties to even."""
    dropped = abs(number).bit_length() - bits
    if dropped <= 0:
        return number
    kept, rest = divmod(number, 1 << dropped)
    half = 1 << (dropped - 1)
    return (kept + (rest > half or (rest == half and kept % 2))) << dropped


def expected_cast(values, target):
    is_float = values.dtype.name in FLOATS
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.float64).tolist() if is_float else list(map(int, values))
    dtype = numpy_type(target)
    if target == values.dtype.name:
        return values
    if target == "bool":
        return np.array([number != 0 for number in numbers])
    if target in FLOATS:
        bits = ml_dtypes.finfo(dtype).nmant + 1
        exact = numbers if is_float else [float(to_precision(n, bits)) for n in numbers]
        return rounded(np.array(exact), target)
    info = np.iinfo(dtype)
    if is_float:
        numbers = [0 if math.isnan(n) else int(max(info.min, min(info.max, n))) for n in numbers]
    return np.array([n % (1 << 64) for n in numbers], np.uint64).astype(dtype)


@types_and_lanes(ALL_TYPES)
def test_cast_to_every_type(name, lanes):
    values = awkward_values(name, np.random.default_rng(0), 512)
    results = lanewise(lambda x: [T.cast(x, name) for name in ALL_TYPES], values, lanes=lanes)
    for target, result in zip(ALL_TYPES, results, strict=True):
        assert_same(result, expected_cast(values, target), f"{name} to {target}")


def test_integer_to_bfloat16_rounds_once():
    just_past_a_tie = (257 << 22) + 1  # float32 would round it onto the tie, and then down
    values = np.array([just_past_a_tie, -just_past_a_tie], np.int32)
    (result,) = lanewise(lambda x: [T.cast(x, "bfloat16")], values)
    assert result.astype(np.float64).tolist() == [258 << 22, -(258 << 22)]
