"""The scalar unit computes what the language means, not what C does."""

import operator

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.cxx.syntax import assert_valid_cxx

FLOATS = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 3.3, -300.7, 6e4, 1e10, -np.inf, np.inf, np.nan]


def on_the_scalar_unit(functions, a, b, result):
    """Each function of each pair of elements, one at a time."""

    @T.prim_func
    def main(
        A: T.Tensor(a.shape, a.dtype),
        B: T.Tensor(b.shape, b.dtype),
        Y: T.Tensor((len(functions), len(a)), result),
    ):
        with T.Kernel(1):
            for k in range(len(a)):
                for row, function in enumerate(functions):
                    Y[row, k] = function(A[k], B[k])

    kernel = al.compile(main, out_idx=2)
    assert_valid_cxx(kernel.source)
    return kernel(a, b)


def pairs(values, dtype):
    with np.errstate(over="ignore"):
        return [grid.ravel().astype(dtype) for grid in np.meshgrid(*[np.array(values)] * 2)]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64"])
def test_integers(dtype):
    limits = np.iinfo(dtype)
    a, b = pairs([limits.min, -7, -1, 0, 1, 3, 40, limits.max], dtype)
    shared = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
    shared += [operator.lshift, operator.rshift, operator.xor]
    shared += [lambda a, b: -a // 4 + ~b % 8, lambda a, b: abs(a) // 3]
    with np.errstate(all="ignore"):
        expected = [f(a, b) for f in [*shared, np.maximum, np.minimum]]
    np.testing.assert_array_equal(
        on_the_scalar_unit([*shared, T.max, T.min], a, b, dtype), expected
    )


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16])
def test_floats(dtype):
    a, b = pairs(FLOATS, dtype)
    shared = [operator.add, operator.mul, operator.truediv, operator.lt, lambda a, b: -a - abs(b)]
    names = ["floor", "ceil", "round", "trunc", "sqrt"]
    ours = [T.max, T.min, *(lambda a, b, name=name: getattr(T, name)(a) for name in names)]
    with np.errstate(all="ignore"):
        expected = [f(a, b) for f in [*shared, np.maximum, np.minimum]]
        expected += [getattr(np, name)(a.astype("float32")).astype(dtype) for name in names]
    y = on_the_scalar_unit([*shared, *ours], a, b, dtype)
    np.testing.assert_array_equal(y.astype("float32"), np.array(expected, "float32"))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64"])
def test_a_float_clamps_to_an_integer(dtype):
    a, limits = np.array([*FLOATS, 2.0**31, 2.0**63], "float32"), np.iinfo(dtype)
    expected = [0 if np.isnan(v) else int(max(limits.min, min(limits.max, v))) for v in a.tolist()]
    assert on_the_scalar_unit([lambda a, b: a], a, a, dtype).tolist() == [expected]


def test_fp8_widens_and_bits_are_kept():
    a = np.array([0.5, -448, 3], ml_dtypes.float8_e4m3fn)
    b = np.array([1.0, 2.0, -4.0], "float32")
    functions = [lambda a, b: a * b, lambda a, b: T.reinterpret(b, "int32") >> 23]
    y = on_the_scalar_unit(functions, a, b, "float32")
    assert y.tolist() == [[0.5, -896, -12], [127, 128, -127]]


def test_maths_that_it_lacks_moves_into_the_region():
    @T.prim_func
    def main(Rate: T.Tensor(1), Y: T.Tensor(8)):
        with T.Kernel(1):
            y = T.alloc_shared(8, "float32")
            decay = T.exp(-Rate[0])
            twice = decay * 2
            Rate[0] = 100
            for j in T.Parallel(8):
                y[j] = twice * j + decay
            T.copy(y, Y)

    y = al.compile(main, out_idx=1)(np.array([0.5], "float32"))
    np.testing.assert_allclose(y, np.exp(-0.5) * (2 * np.arange(8) + 1), rtol=1e-6)
