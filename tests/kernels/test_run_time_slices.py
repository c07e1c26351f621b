"""Slices whose two ends are reads of the same variable or element."""

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import UNITS, on_tiles, same

X = np.arange(512, dtype="float32").reshape(8, 64)
REGIONS = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": "with T.SimtVF(64)"}
STARTS = """
a, b, c = (T.alloc_var(dtype, init=p) for dtype in ("int32", "int64", "uint8"))
d, e = T.alloc_shared((1,), "uint32"), T.alloc_local((2,), "int32")
d[0] = e[1] = p
end = a + 1
"""


def run(unit, *lines):
    body = f"{STARTS}{REGIONS[unit]}:\n    " + "\n    ".join(lines)
    return on_tiles(X, "float32", body, "scalar", ", p: T.int32")(X, 2)


@pytest.mark.parametrize("unit", UNITS)
def test_both_ends_are_one_read(unit):
    rows = ["a:end", "a:a + 1", "b:b + 1", "c:c + 1", "d[0]:d[0] + 1", "e[1]:e[1] + 1"]
    sums = [f"T.reduce_sum(x[{row}, :], y[0, {k}:{k + 1}])" for k, row in enumerate(rows)]
    got = run(
        unit,
        *sums,
        "first, last = d[0], d[0] + 2",
        "T.copy(x[first:last, :], y[1:3, :])",
        "T.cumsum(x[4, :a], y[4, :a], dim=-1)",
    )
    same(got[0, :6], X[2].sum())
    same(got[1:3], X[2:4])
    same(got[4, :3], [256, 513, 0])


@pytest.mark.parametrize("unit", ["simd", "simt"])
def test_a_row_chosen_by_a_variable_is_updated_in_place(unit):
    got = run(unit, "for j in T.Parallel(32):", "    y[0, a + j] = y[0, a + j] * 2 + x[a, j]")
    same(got[0, 2:34], X[2, :32])


def test_reads_on_either_side_of_a_store_differ():
    with pytest.raises(al.KernelError, match="shape-mismatch"):
        run("scalar", "a = 0", "T.reduce_sum(x[a:end, :], y[0, 0:1])")


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("T.fill(y[0, :X[0]], X[1] + 1)", [5, 5, 5, 0]),
        ("T.fill(y, X[p] if p < 4 else X[2])", 5),
        ("T.copy(x[X[0] - 1:X[0] + 1], y[0, :2])", [5, 6, 0, 0]),
        ("T.copy(X[2], y[0, :], pad_value=X[0])", [5, 6, 3, 3]),
    ],
)
def test_operands_from_gm_outside_a_region(statement, expected):
    x = np.arange(3, 7, dtype="int32")
    same(on_tiles(x, "int32", statement, "scalar", ", p: T.int32", (1, 4))(x, 9)[0], expected)
