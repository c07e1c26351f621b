"""`T.constant`: read-only tiles from values that are known while parsing."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, kernel, on_tiles, same


@pytest.mark.parametrize("unit", UNITS)
def test_a_table_is_looked_up_on_every_unit(unit):
    table, x = al.testing.random((3, 37)), al.testing.random(70, "int32", low=0, high=36)
    loop = "range" if unit == "scalar" else "T.Parallel"
    value = "T.constant(table)[j % 3, x[j]] + T.constant(table)[-1, 0]"
    body = f"for j in {loop}(70):\n    y[j] = {value}"
    k = on_tiles(x, "float32", body, unit, table=table)
    same(k(x), table[np.arange(70) % 3, x] + table[-1, 0])
    assert k.source.count("constexpr __gm__") == 1
    if unit == "simd":
        assert_valid_cxx(k.source)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("[1, -2, 3]", np.array([1, -2, 3], "int32")),
        ("[[1, 2**40]]", np.array([[1, 2**40]])),
        ("range(3), 'uint8'", np.arange(3, dtype="uint8")),
        ("(True, False, True)", np.array([True, False, True])),
        ("[T.float32(0.5), 2]", np.array([0.5, 2], "float32")),
        ("np.array([0.1, -0.0, np.inf, np.nan])", np.array([0.1, -0.0, np.inf, np.nan], "float32")),
        ("np.arange(6, dtype='>i2').reshape(2, 3).T", np.arange(6, dtype="int16").reshape(2, 3).T),
        ("[1e9, 0.3], 'float8_e4m3fn'", np.array([448, 0.3], ml_dtypes.float8_e4m3fn)),
        ("[300.7, -1.5], 'int8'", np.array([127, -1], "int8")),
        ("np.float16(7)", np.array([7], "float16")),
    ],
)
def test_types_and_conversions(arguments, expected):
    body = f"c = T.constant({arguments})\nassert c.dtype == Y.dtype\nT.copy(c, Y)"
    actual = kernel(f"Y: T.Tensor({expected.shape}, '{expected.dtype.name}')", body, 0)()
    assert actual.tobytes() == expected.tobytes()


def test_it_is_loaded_once_and_outlives_the_branch_that_names_it():
    rows = T.dynamic("rows")

    @al.jit(out_idx=1)
    def weighted():
        @T.prim_func
        def main(X: T.Tensor((rows, 4)), Y: T.Tensor((rows, 4))):
            w = T.constant(weights)
            with T.Kernel(2) as core:
                x = T.alloc_shared((4,), "float32")
                for t in T.Persistent([rows], 2, core, num_stages=2):
                    T.copy(X[t, :], x)
                    factors = w if t % 3 else T.constant([0.0, 0, 0, 1])
                    for j in T.Parallel(4):
                        x[j] *= factors[j]
                    T.copy(x, Y[t, :])

        return main

    x, weights = np.ones((5, 4), "float32"), np.arange(4.0)
    for _ in range(2):
        weights += 1
        same(weighted()(x), [weights if t % 3 else [0, 0, 0, 1] for t in range(5)])


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("c = T.constant([1, 2]); c[0] = 3", "misplaced"),
        ("c = T.constant([1, 2]); T.clear(T.view(c, 8, 'int8'))", "misplaced"),
        ("T.constant([1, core])", "not-constant"),
        ("T.constant([])", "bad-argument"),
        ("T.constant([[1], [2, 3]])", "python-error"),
        ("T.constant(['a'])", "type-mismatch"),
        ("T.constant(np.ones(2, complex))", "bad-dtype"),
        ("T.constant(np.zeros(10**5))", "ub-overflow"),
    ],
)
def test_refusals(body, code):
    with pytest.raises(al.KernelError) as caught:
        kernel("", body)
    assert (caught.value.code, caught.value.text) == (code, body)
