"""An index that leaves its axis is reported on every unit, and a device pays nothing for it."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator
from tests.kernels.cases import UNITS, kernel, on_tiles, same

X = np.arange(256, dtype="int32").reshape(4, 64)
LENGTHS = np.array([3, 0, 64, 17], "int32")


def each(unit, extent, statement):
    return f"for j in {'range' if unit == 'scalar' else 'T.Parallel'}({extent}):\n    {statement}"


def assert_outside(run, axis, name, value, line):
    with pytest.raises(emulator.Fault) as caught:
        run()
    fault = caught.value
    assert fault.code == "out-of-bounds"
    assert f"axis {axis} of `{name}`" in fault.reason
    assert f" {value}" in fault.reason
    assert line in fault.python_line


ACCESSES = [  # the statement, a good and a bad `p`, and the report
    ("y[0, j] = x[1, j + p]", 32, 33, (1, "x", 64)),
    ("y[0, j] = x[1, j + p]", 0, -1, (1, "x", -1)),
    ("y[0, j + p] = x[1, j]", 32, 33, (1, "y", 64)),
    ("y[0, j] = x[1, p]", 63, 70, (1, "x", 70)),
    ("y[0, j] = x[p, j]", 3, 4, (0, "x", 4)),
    ("y[0, j] = x[1, x[0, j] + p]", 32, 33, (1, "x", 64)),
    ("y[0, x[0, j] + p] = j", 32, 33, (1, "y", 64)),
    ("y[0, j] = x[1, (j ^ 1) + p]", 32, 33, (1, "x", 64)),
    ("y[0, j] = x[1, j + p] if j < 8 else 0", 56, 57, (1, "x", 64)),
    ("if x[0, j] == 5: y[1, j + p] = 1", 58, 59, (1, "y", 64)),
]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("statement", "good", "bad", "report"), ACCESSES)
def test_an_index_outside_its_axis_but_inside_the_tile(unit, statement, good, bad, report):
    run = on_tiles(X, "int32", each(unit, 32, statement), unit, ", p: T.int32")
    x, y = X, np.zeros_like(X)
    exec(each("scalar", 32, statement).replace(": y", ":\n        y"), {"x": x, "y": y, "p": good})
    same(run(X, good), y)
    assert_outside(lambda: run(X, bad), *report, statement)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("dtype", "bad"), [("int64", 2**32 + 3), ("int64", 3 - 2**32), ("uint32", 2**32 - 1)]
)
@pytest.mark.parametrize("index", ["p", "p + x[0, j] // 64"])
def test_a_wide_index_is_not_cut_to_32_bits(unit, dtype, bad, index):
    statement = f"y[0, j] = x[{index}, j]"
    run = on_tiles(X, "int32", each(unit, 64, statement), unit, f", p: T.{dtype}")
    same(run(X, 3)[0], X[3])
    assert_outside(lambda: run(X, bad), 0, "x", bad, statement)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "statement",
    [
        "T.copy(x[1, p:p + 16], y[0, :16])",
        "T.reduce_sum(x[1, p:p + 16], y[0, :1])",
        "T.cumsum(x[1, p:p + 16], y[0, :16], dim=-1)",
    ],
)
def test_a_slice_of_a_tile_that_runs_into_the_next_row(unit, statement):
    run = on_tiles(X, "int32", statement, unit, ", p: T.int32")
    assert run(X, 48)[0, 0] == (X[1, 48:].sum() if "reduce" in statement else X[1, 48])
    assert_outside(lambda: run(X, 56), 1, "x", "", statement)


@pytest.mark.parametrize("unit", ["simd", "simt"])
@pytest.mark.parametrize("outer", ["T.Parallel", "range"])
@pytest.mark.parametrize("too_long", [65, 2**16 + 3])
def test_a_length_from_memory_that_is_longer_than_the_row(unit, outer, too_long):
    region = {"simd": "T.SimdVF()", "simt": "T.SimtVF(threads=64)"}[unit]
    run = kernel(
        "N: T.Tensor((4,), 'int32'), Y: T.Tensor((4, 64), 'int32')",
        f"""
        n, y = T.alloc_shared((4,), 'int32'), T.alloc_shared((4, 64), 'int32')
        T.copy(N, n)
        T.clear(y)
        with {region}:
            for i in {outer}(4):
                for j in T.Parallel(n[i]):
                    y[i, j] = 1
        T.copy(y, Y)
        """,
        out=1,
    )
    same(run(LENGTHS), np.arange(64) < LENGTHS[:, None])
    assert_outside(lambda: run(np.array([3, too_long, 0, 0], "int32")), 1, "y", 64, "j")


@pytest.mark.parametrize("unit", ["scalar", "simt"])
def test_a_column_outside_a_tensor_with_dynamic_sizes(unit):
    region = {"scalar": "if True", "simt": "with T.SimtVF(threads=32)"}[unit]
    run = kernel(
        "X: T.Tensor((rows, cols), 'int32'), Y: T.Tensor((1,), 'int32'), p: T.int32",
        f"{region}:\n    Y[0] = X[0, p]",
        out=1,
        rows=al.language.dynamic("rows"),
        cols=al.language.dynamic("cols"),
    )
    same(run(X, 63), 63)
    assert_outside(lambda: run(X, 64), 1, "X", 64, "Y[0] = X[0, p]")


def test_a_slot_of_a_cache_beyond_32_bits():
    run = kernel(
        "Cache: T.Tensor((4, 64), 'int32'), Slot: T.Tensor((1,), 'int64')",
        "row = T.alloc_shared((64,), 'int32')\nT.fill(row, -1)\nT.copy(row, Cache[Slot[0], :])",
    )
    cache = X.copy()
    assert_outside(lambda: run(cache, np.array([2**32 + 3])), 0, "Cache", 2**32 + 3, "T.copy")
    same(cache, X)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("statement", [statement for statement, *_ in ACCESSES[1::2]])
def test_the_checks_cost_a_device_nothing(unit, statement):
    run = on_tiles(X, "int32", each(unit, 32, statement), unit, ", p: T.int32")
    checks = ["INDEX", "CHECK_RANGE", "CHECK_LANES", "FOR_CHECKS"]
    on_device = "".join(f"#undef ASCEND_LANG_{name}\n" for name in checks) + run.source
    profiles = [
        emulator.load(text).profile(run.name, X, np.zeros_like(X), 0, blocks=1)
        for text in (run.source, on_device)
    ]
    assert profiles[0].instructions == profiles[1].instructions
    assert profiles[0].time_us == profiles[1].time_us


@pytest.mark.parametrize("unit", UNITS)
def test_an_int64_offset_in_a_store(unit):
    run = on_tiles(X, "int32", each(unit, 8, "y[0, j + p] = 1"), unit, ", p: T.int64")
    same(run(X, 56)[0, 55:57], [0, 1])
    assert_outside(lambda: run(X, 2**63 - 8), 1, "y", "", "y[0, j + p] = 1")
