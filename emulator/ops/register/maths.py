"""Division, roots, exponentials and logarithms, with their precision modes.

The chip promises these to 1 ulp. We give the correctly rounded float32, narrowed for a half, and
flush subnormal operands and results wherever the chip does.
"""

import math
from functools import cache

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, WIDE_INTEGERS
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.register import simd
from ascend_lang.emulator.ops.register.simd import ZEROING, Formula, lanewise
from ascend_lang.emulator.ops.registry import Instruction, VendorCall
from ascend_lang.emulator.values import Array, Mask, Register, pure
from ascend_lang.hardware.dtypes import F16, F32, ElementType

table = simd.RegisterTable()

_KEEPS_SUBNORMALS = ("PRECISION_1ULP_FTZ_FALSE", "PRECISION_0ULP_FTZ_FALSE")
_COMPENSATED = ("PRECISION_0ULP_FTZ_TRUE", "PRECISION_0ULP_FTZ_FALSE")
_SCALE_UP = ("Compares", "Muls", "Select")
_SCALE_BACK = ("Muls", "Select")


def _through_double(function: np.ufunc, x: Array) -> Array:
    """numpy's own float32 functions are up to 2 ulp out."""
    return function(x, out=np.empty(x.shape, np.float32), dtype=np.float64)


def _exp(x: Array) -> Array:
    return _through_double(np.exp, x)


def _ln(x: Array) -> Array:
    return _through_double(np.log, x)


def _logarithm_to(base: int) -> Formula:
    """As the vendor's library has it: a float32 `Ln`, then a product."""
    scale = np.float32(1 / math.log(base))
    return lambda x: _ln(x) * scale


_FUNCTIONS: dict[str, Formula] = {
    "Exp": _exp,
    "Sqrt": np.sqrt,
    "Ln": _ln,
    "Log": _ln,
    "Log2": _logarithm_to(2),
    "Log10": _logarithm_to(10),
    "Div": np.divide,
}


@cache
def _flushing(formula: Formula, element: ElementType) -> Formula:
    def flushed(*operands: Array) -> Array:
        if formula is not _exp:  # it gives 1 for a subnormal either way
            operands = tuple(floats.flush(x, element) for x in operands)
        result = floats.widen(floats.narrow(formula(*operands), element), element)
        return floats.flush(result, element)

    return flushed


def formula_for(name: str, element: ElementType, keeps_subnormals: bool = False) -> Formula:
    if element.is_integer:
        return _integer_quotient
    return _FUNCTIONS[name] if keeps_subnormals else _flushing(_FUNCTIONS[name], element)


@cache
def _tabulate(formula: Formula, saturate: bool) -> Array:
    return simd.evaluate(formula, F16, saturate, floats.every_value(F16))


@pure
def _of_half(formula: Formula, saturate: bool, mask: Mask, source: Register) -> Register:
    result = floats.look_up(_tabulate(formula, saturate), source.lanes(F16.numpy))
    return mask.zeroing(result, source.taint_of(result.shape[-1]))


def _algorithm(call: VendorCall, precise: str = "") -> str:
    """The algorithm that the `mode` argument asks for; `precisionMode` stands for `precise`."""
    mode = call["mode"]
    if isinstance(mode, str):
        simd.is_merging(call)
        return "INTRINSIC"
    accepted = ("Ln", "Log") if call.name in ("Ln", "Log") else (call.name,)
    if mode.type.name not in [f"{name}SpecificMode" for name in accepted]:
        call.refuse(f"takes a MaskMergeMode or a {call.name}SpecificMode, not a {mode.type}")
    if mode["mrgMode"] != "ZEROING":
        call.refuse(f"does not take {mode['mrgMode']}; it takes ZEROING")
    algorithm: str = mode["algo"]
    if mode.get("precisionMode") and algorithm != "PRECISION_0ULP_FTZ_FALSE":
        return precise
    # The library's `Div` takes this name for the single instruction, despite its documentation.
    return "INTRINSIC" if algorithm == "DIFF_COMPENSATION" else algorithm


def _function_steps(name: str, element: ElementType, algorithm: str) -> tuple[str, ...]:
    steps: tuple[str, ...] = ("Ln",) if name.startswith("L") else (name,)
    if name in ("Log2", "Log10"):
        steps = ("Ln", "Muls") if element is F32 else ("Ln", "Ln", *("Cast",) * 14)
    if algorithm == "PRECISION_0ULP_FTZ_FALSE":
        return (*_SCALE_UP, "Sqrt", "Div", *("Mul",) * 21)
    if algorithm not in _KEEPS_SUBNORMALS:
        return steps
    if name == "Exp":
        return ("Exp", "Compares", "Duplicate", "Div", "Exp", "Mul", "Select")
    return (*_SCALE_UP, *steps, *_SCALE_BACK)


@table.define(
    "Exp Sqrt Ln Log Log2 Log10",
    "<T, auto mode = ZEROING>(out Reg<T> dst, Reg<T>& src, Mask& mask)",
)
def _function(call: VendorCall) -> Instruction:
    algorithm = _algorithm(call, "PRECISION_0ULP_FTZ_FALSE")
    element = call.element((F32,) if algorithm in _COMPENSATED else HALF_AND_FLOAT)
    # A half's logarithm to base 2 or 10 is taken as a float32, where it is not subnormal.
    widened = element is F16 and call.name in ("Log2", "Log10")
    formula = formula_for(call.name, element, widened or algorithm in _KEEPS_SUBNORMALS)

    def run(unit: VectorUnit, source: Register, mask: Mask) -> Register:
        if element is F16:
            return _of_half(formula, saturates(unit, F16), mask, source)
        return lanewise(formula, element, False, mask, source)

    return Instruction(run, _function_steps(call.name, element, algorithm))


def _integer_quotient(a: Array, b: Array) -> Array:
    """Towards zero. Division by zero sets every bit."""
    divisor = b + (b == 0)
    return np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, divisor)) // divisor)


_DIVISION_LENGTHS = {
    "PRECISION_0ULP_FTZ_TRUE": 39,
    "PRECISION_1ULP_FTZ_FALSE": 70,
    "PRECISION_0ULP_FTZ_FALSE": 108,
}
_WIDE_DIVISION_LENGTH = 190


@table.define(
    "Div", "<T, auto mode = ZEROING>(out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)"
)
def _divide(call: VendorCall) -> Instruction:
    algorithm = _algorithm(call, "PRECISION_0ULP_FTZ_TRUE")
    keeps_subnormals = algorithm in _KEEPS_SUBNORMALS
    types = HALF_AND_FLOAT if keeps_subnormals else (*WIDE_INTEGERS, *HALF_AND_FLOAT)
    element = call.element((F32,) if algorithm in _COMPENSATED else types)
    formula = formula_for("Div", element, keeps_subnormals)

    def run(unit: VectorUnit, a: Register, b: Register, mask: Mask) -> Register:
        return lanewise(formula, element, element is F16 and saturates(unit, F16), mask, a, b)

    if element.bytes == 8:
        return Instruction(run, simd.wide_steps(call, "dst", "Add", _WIDE_DIVISION_LENGTH))
    return Instruction(run, ("Div", *("Mul",) * (_DIVISION_LENGTHS.get(algorithm, 1) - 1)))


def _exp_of_difference(a: Array, b: Array) -> Array:
    return floats.flush(_exp(a - b), F32)


@pure
def _widen_halves(offset: int, source: Register) -> Register:
    halves = simd.rearranged(source, F16.numpy, lambda lanes: lanes[..., offset::2])
    return Register(floats.widen(halves.data, F16), halves.taint)


@table.define(
    "ExpSub",
    f"<T, U, RegLayout layout = ZERO, {ZEROING}>"
    "(out Reg<T> dst, Reg<U>& src0, Reg<U>& src1, Mask& mask)",
)
def _exp_sub(call: VendorCall) -> Instruction:
    call.element((F32,))
    simd.is_merging(call)
    if call.element(HALF_AND_FLOAT, "U") is F32:
        return Instruction(
            lambda unit, a, b, mask: lanewise(_exp_of_difference, F32, False, mask, a, b)
        )
    offset = simd.layout_offset(call, call["layout"], 2)

    def run(unit: VectorUnit, a: Register, b: Register, mask: Mask) -> Register:
        mask = simd.mask_of_layout(mask, 128, 2, offset)
        operands = _widen_halves(offset, a), _widen_halves(offset, b)
        return lanewise(_exp_of_difference, F32, False, mask, *operands)

    return Instruction(run)
