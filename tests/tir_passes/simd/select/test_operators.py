"""Every operator on every type, against numpy."""

import operator

import numpy as np
import pytest

import ascend_lang.language as T
from ascend_lang.language.base.value import Value
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from tests.tir_passes.simd.select.harness import (
    FLOATS,
    INTEGERS,
    LANES,
    assert_same,
    awkward_values,
    lanewise,
    numpy_type,
    rounded,
    types_and_lanes,
)

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ON_INTEGERS = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod),
    *(operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift),
    *COMPARISONS,
]


def operands(name):
    rng = np.random.default_rng(1)
    a = np.tile(awkward_values(name, rng, 256), 4)
    with np.errstate(all="ignore"):
        small = rng.integers(-3, 70, 256).astype(a.dtype)
    return a, np.concatenate([a[:256], small, rng.permutation(a[:256]), np.roll(a[:256], 1)])


def check(pairs, inputs, **options):
    """Each pair is a kernel's function of the inputs, and its expected result."""
    results = lanewise(lambda *x: [ours(*x) for ours, _ in pairs], *inputs, **options)
    for number, (result, (ours, expected)) in enumerate(zip(results, pairs, strict=True)):
        assert_same(result, expected, f"function {number}, {ours.__name__}")


@types_and_lanes(INTEGERS)
def test_integer_operators(name, lanes):
    a, b = operands(name)
    with np.errstate(all="ignore"):
        pairs = [(function, function(a, b)) for function in ON_INTEGERS]
    pairs += [(T.max, np.maximum(a, b)), (T.min, np.minimum(a, b))]
    pairs += [(lambda x, _: -x, -a), (lambda x, _: ~x, ~a), (lambda x, _: abs(x), abs(a))]
    pairs += [(lambda x, y: T.if_then_else(x > 5, x, y), np.where(a > 5, a, b))]
    check(pairs, (a, b), lanes=lanes)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operators_with_a_constant(name):
    a, info = operands(name)[0][:256], np.iinfo(numpy_type(name))
    divisors = [
        n
        for n in (2, 3, 7, 10, 641, info.max, -1, -3, -8, info.min)
        if info.min <= n <= info.max and n
    ]
    counts = [n for n in (1, 7, 8, 31, 32, 33, 63, 64, 100) if n <= info.max]
    cases = [(function, n) for function in (operator.floordiv, operator.mod) for n in divisors]
    cases += [(function, n) for function in (operator.lshift, operator.rshift) for n in counts]
    cases += [(function, 5) for function in (operator.sub, operator.mul, operator.lt)]
    with np.errstate(all="ignore"):
        pairs = [(lambda x, f=f, n=n: f(x, n), f(a, a.dtype.type(n))) for f, n in cases]
        pairs += [
            (lambda x: 5 - x, 5 - a),
            (lambda x: 100 // x, 100 // a),
            (lambda x: x > 5, a > 5),
        ]
    check(pairs, (a,))


def skipping_nan(name):
    return lambda x, y: Value(maths_call(name, x.expr, y.expr))


@types_and_lanes(FLOATS)
def test_float_operators_round_to_their_type(name, lanes):
    a, b = operands(name)
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float64), b.astype(np.float64)
        arithmetic = (operator.add, operator.sub, operator.mul, operator.truediv)
        pairs = [(function, rounded(function(x, y), name)) for function in arithmetic]
        pairs += [(function, function(x, y)) for function in COMPARISONS]
        pairs += [(lambda p, _: p - 1.5, rounded(x - 1.5, name))]
        pairs += [(lambda p, _: p / 4, rounded(x / 4, name))]
        pairs += [(lambda p, _: 3 / p, rounded(3 / x, name))]
        pairs += [
            (lambda p, _: -p, (-x).astype(a.dtype)),
            (lambda p, _: abs(p), abs(x).astype(a.dtype)),
        ]
        for ours, theirs in ((T.floor, np.floor), (T.ceil, np.ceil), (T.round, np.rint)):
            pairs += [(lambda p, _, ours=ours: ours(p), theirs(x).astype(a.dtype))]
    check(pairs, (a, b), lanes=lanes, precision="exact")


@pytest.mark.parametrize("name", FLOATS)
def test_max_and_min_keep_or_skip_nan(name):
    a = np.array([np.nan, 1, np.nan, 2, -0.0], numpy_type(name))
    b = np.array([3, np.nan, np.nan, 4, 0.0], numpy_type(name))
    expected = {
        T.max: [np.nan, np.nan, np.nan, 4, 0.0],
        T.min: [np.nan, np.nan, np.nan, 2, -0.0],
        skipping_nan("fmax"): [3, 1, np.nan, 4, 0.0],
        skipping_nan("fmin"): [3, 1, np.nan, 2, -0.0],
    }
    check([(f, np.array(values, a.dtype)) for f, values in expected.items()], (a, b))


@pytest.mark.parametrize("lanes", LANES)
def test_conditions_govern_values_of_any_width(lanes):
    rng = np.random.default_rng(2)
    arrays = [rng.integers(-9, 9, 256).astype(name) for name in ("int8", "int16", "int32", "int64")]
    flags = rng.integers(0, 2, 256).astype(bool)
    pairs = [
        (
            lambda *x, c=c, v=v: T.if_then_else(x[c] > 0, x[v], 3),
            np.where(arrays[c] > 0, arrays[v], 3),
        )
        for c in range(4)
        for v in range(4)
    ]
    a, b, c, _ = arrays
    pairs += [(lambda *x: (x[0] > 0) & (x[2] < 0) | ~x[4], (a > 0) & (c < 0) | ~flags)]
    pairs += [(lambda *x: (x[1] > 0) ^ x[4], (b > 0) ^ flags)]
    pairs += [(lambda *x: T.if_then_else(x[4], x[2] > 0, x[0] > 0), np.where(flags, c > 0, a > 0))]
    check(pairs, (*arrays, flags), lanes=lanes)
