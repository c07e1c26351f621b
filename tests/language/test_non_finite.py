"""`stop_at`, which finds the first NaN or infinity that a kernel makes."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator, library
from ascend_lang.emulator import Fault
from tests.kernels.cases import UNITS, kernel, on_tiles, same

on_each_unit = pytest.mark.parametrize("unit", UNITS)
EDGES = np.float32([0, 1, -1, 0.5, 12, -12, 89, -89, 200, -200, 1e30, -1e30, -np.inf, np.nan])
FUNCTIONS = "exp exp2 log log2 log1p expm1 log10 sin tan atan sqrt rsqrt sigmoid tanh erf"
LONG = "T.pow(x[j], 2.5)", "3.0 % x[j]"  # the SIMD unit drops an input's NaN, and makes its own
EXPRESSIONS = [
    "x[j] * T.sigmoid(x[j]) + T.min(T.exp(x[j]), 9.0) + T.if_then_else(x[j] > 0, T.log(x[j]), 0)",
    "T.float32(T.float16(1 / x[j]))",
    *(
        pytest.param(each, marks=pytest.mark.sweep)
        for each in [*LONG, *map("T.{}(x[j])".format, FUNCTIONS.split())]
    ),
]


def fault_of(run, *args, stop_at="non-finite", **options):
    with pytest.raises(Fault) as caught:
        run(*args, stop_at=stop_at, **options)
    assert caught.value.code == "non-finite"
    return caught.value


def each(unit, x, *statements):
    loop = f"for j in {'range' if unit == 'scalar' else 'T.Parallel'}({len(x)}):"
    return on_tiles(x, "float32", "\n    ".join([loop, *statements]), unit)


@on_each_unit
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_stops_only_for_a_value_that_the_line_makes_and_keeps(unit, expression):
    run = each(unit, EDGES, f"y[j] = {expression}")
    y = run(EDGES)
    is_made = np.isnan(y) & ~np.isnan(EDGES) | np.isinf(y) & np.isfinite(EDGES)
    harmless = np.where(is_made, np.float32(1), EDGES)
    if unit == "simd" and expression in LONG:
        harmless[~np.isfinite(harmless)] = 1
    same(run(harmless, stop_at="non-finite"), run(harmless))
    for value in EDGES[is_made]:
        assert expression in fault_of(run, np.full_like(EDGES, value)).python_line


@on_each_unit
def test_the_fault_has_the_line_the_operands_and_the_tiles(unit):
    x = np.float32([1, 2, 100, 3, 90])
    run = each(unit, x, "e = T.exp(x[j])", "y[j] = e - e * 0.5")
    fault = fault_of(run, x)
    assert "e = T.exp(x[j])" in fault.python_line
    assert (fault.core, fault.operands) == (0, (100,))
    assert "makes inf from 100.0" in str(fault)
    same(fault.tiles["x"], x)
    fault = fault_of(run, x, stop_at="nan")
    assert "y[j] = e - e * 0.5" in fault.python_line
    assert fault.operands == (np.inf, np.inf)


@on_each_unit
def test_values_that_do_not_matter_hide_no_later_one(unit):
    x = np.float32([*[-1] * 37, 3, 1e30, -1, 2e30])
    run = each(unit, x, "r = T.sqrt(x[j])", "y[j] = T.if_then_else(x[j] > 0, r, 0) * x[j]")
    assert fault_of(run, x).operands == (np.sqrt(x[38]), x[38])


@on_each_unit
def test_an_infinity_that_a_later_line_turns_into_zero_is_found_or_ignored(unit):
    x = np.float32([1, 1e20])
    run = each(unit, x, "square = x[j] * x[j]", "y[j] = T.rsqrt(square)")
    fault = fault_of(run, x)
    assert "square = " in fault.python_line
    same(run(x, stop_at="nan"), [1, 0])
    same(run(x, stop_at="non-finite", ignore=fault.remedy.split('"')[1]), [1, 0])


@pytest.mark.parametrize("region", ["T.SimdVF()", "T.SimtVF(64)"])
def test_a_sum_that_overflows_on_a_later_core(region):
    body = f"""
        x, y = T.alloc_shared((2, 40), "float32"), T.alloc_shared((2,), "float32")
        T.copy(X[core * 2, 0], x)
        with {region}:
            T.reduce_sum(x, y, dim=1)
        T.copy(y, Y[core * 2])
    """
    run = kernel("X: T.Tensor((7, 40)), Y: T.Tensor((7,))", body, out=1, blocks=4)
    x, y = np.ones((7, 40), "float32"), np.zeros(7, "float32")
    x[0, 3], x[5] = np.inf, 1e37
    fault = fault_of(run, x, Y=y)
    assert (fault.core, "T.reduce_sum" in fault.python_line) == (2, True)
    same(fault.tiles["x"], x[4:6])
    same(y, 0)


@pytest.mark.parametrize(
    "statement",
    [
        "T.atomic_add(Y, x)",
        "T.atomic_add(Y[0], x[0])",
        "with T.SimtVF(32):\n    for j in T.Parallel(8):\n        T.atomic_add(Y[j], x[j])",
    ],
)
def test_an_atomic_sum_that_overflows(statement):
    body = f"x = T.alloc_shared((8,), 'float32')\nT.copy(X, x)\n{statement}"
    run, x = kernel("X: T.Tensor((8,)), Y: T.Tensor((8,))", body, blocks=2), np.float32([2e38] * 8)
    fault = fault_of(run, x, np.zeros(8, "float32"))
    assert (fault.core, fault.operands) == (1, (x[0], x[0]))
    run(x / 2, np.zeros(8, "float32"), stop_at="non-finite")


def test_a_product_and_its_cast():
    run, a = library.matmul(24, 40, "float16"), np.ones((20, 40), "float16")
    b = np.ones((24, 40), "float16")
    a[3, 5] = np.nan
    same(run(a, b, stop_at="non-finite"), a @ b.T)
    a[17], b[21] = 50, 60
    assert "the cast to half makes inf from 120000.0" in str(fault_of(run, a, b))
    a[17], a[2, 7], b[19, 7] = 1, np.inf, 0
    row, column = fault_of(run, a, b).operands[:2]
    same(row[:40], a[2])
    same(column[:40], b[19])


def test_text_that_is_written_by_hand():
    program = emulator.load("""
        #include "kernel_operator.h"
        using namespace AscendC;
        __global__ __vector__ void k(__gm__ float* X) {
            GlobalTensor<float> gm;
            gm.SetGlobalBuffer(X);
            LocalTensor<float> x(TPosition::VECCALC, 0, 16);
            DataCopy(x, gm, 16);
            PipeBarrier<PIPE_ALL>();
            Muls(x, x, 4.5e37f, 16);
            PipeBarrier<PIPE_ALL>();
            DataCopy(gm, x, 16);
            PipeBarrier<PIPE_ALL>();
        }
    """)
    x = np.arange(16, dtype="float32")
    fault = fault_of(program.launch, "k", x)
    assert (fault.line, fault.operands) == (10, (8, np.float32(4.5e37)))
    same(fault.tiles["x"], x)


def test_other_faults_and_output_are_as_without_it(capsys):
    body = "x = T.alloc_shared((8,), 'float32')\nT.print('once')\nY[0] = 1 / Y[1]\nY[2] = x[0]"
    with pytest.raises(Fault, match="uninitialized"):
        kernel("Y: T.Tensor((8,))", body)(np.ones(8, "float32"), stop_at="nan")
    assert capsys.readouterr().out == "once\n"


def test_masked_logits_and_a_ragged_tile_draw_no_report():
    x = al.testing.random((3, 100)) * 100
    x[:, ::3] = -np.inf
    run = library.softmax(100)
    same(run(x, stop_at="non-finite"), run(x))
    x[1] = -np.inf
    assert fault_of(run, x).operands == (-np.inf, -np.inf)


def test_its_options_are_checked():
    run = kernel("Y: T.Tensor((1,), 'int32'), stop_at: T.int32", "Y[0] = stop_at", out=0)
    same(run(stop_at=3), 3)
    with pytest.raises(ValueError, match='"nan" or "non-finite", not \'inf\''):
        run(3, stop_at="inf")
    with pytest.raises(ValueError, match="only on its line"):
        run(3, stop_at="nan", ignore=["uninitialized"])
