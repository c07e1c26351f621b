"""Every cast pair, against a meaning written with Python's exact integers."""

import numpy as np

import ascend_lang.language as T
from tests.tir_passes.numerics.meanings import converted
from tests.tir_passes.simd.select.harness import (
    ALL_TYPES,
    assert_same,
    awkward_values,
    lanewise,
    types_and_lanes,
)


@types_and_lanes(ALL_TYPES)
def test_cast_to_every_type(name, lanes):
    values = awkward_values(name, np.random.default_rng(0), 512)
    results = lanewise(lambda x: [T.cast(x, name) for name in ALL_TYPES], values, lanes=lanes)
    for target, result in zip(ALL_TYPES, results, strict=True):
        assert_same(result, converted(values, target), f"{name} to {target}")


def test_integer_to_bfloat16_rounds_once():
    just_past_a_tie = (257 << 22) + 1  # float32 would round it onto the tie, and then down
    values = np.array([just_past_a_tie, -just_past_a_tie], np.int32)
    (result,) = lanewise(lambda x: [T.cast(x, "bfloat16")], values)
    assert result.astype(np.float64).tolist() == [258 << 22, -(258 << 22)]
