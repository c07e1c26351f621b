"""Division, roots, exponentials and logarithms, with their precision modes.

The chip promises these to 1 ulp. We give the correctly rounded float32, narrowed for a half, and
flush subnormal operands and results wherever the chip does.
"""

import math
from functools import cache

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats, integers
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, INTEGERS_FROM_16_BITS
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.costs import Cost
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import datapath, entries
from ascend_lang.emulator.ops.register.datapath import Formula, lanewise
from ascend_lang.emulator.ops.register.entries import BINARY, UNARY, ZEROING, RegisterCall
from ascend_lang.emulator.values import Array, Mask, RegTensor, pure
from ascend_lang.hardware.dtypes import F16, F32, ElementType

table = entries.RegisterTable(reads="own lane")

_ANY_MODE = "auto mode = ZEROING"  # a MaskMergeMode, or a struct that also chooses the precision
_KEEPS_SUBNORMALS = ("PRECISION_1ULP_FTZ_FALSE", "PRECISION_0ULP_FTZ_FALSE")
_COMPENSATED = ("PRECISION_0ULP_FTZ_TRUE", "PRECISION_0ULP_FTZ_FALSE")
# The steps with which the vendor's library scales a subnormal operand up, and the result back.
_SCALE_UP = (costs.COMPARE, costs.MULTIPLY, costs.SIMPLE)
_SCALE_BACK = (costs.MULTIPLY, costs.SIMPLE)

_exp, _ln = floats.through_double(np.exp), floats.through_double(np.log)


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
def _formula(name: str, element: ElementType, keeps_subnormals: bool) -> Formula:
    if element.is_integer:
        return integers.quotient
    if keeps_subnormals:
        return _FUNCTIONS[name]
    if name == "Exp":  # it gives 1 for a subnormal, flushed or not
        return lambda x: floats.flush_result(_exp(x), element)
    return floats.flushing(_FUNCTIONS[name], element)


@cache
def _tabulate(formula: Formula, saturate: bool) -> Array:
    return datapath.evaluate(formula, F16, saturate, floats.every_value(F16))


@pure
def _of_half(formula: Formula, saturate: bool, mask: Mask, source: RegTensor) -> RegTensor:
    """By a table of every half, which is faster than computing it."""
    result = floats.look_up(_tabulate(formula, saturate), source.lanes(F16.numpy))
    return mask.zeroing(result, source.taint_of(result.shape[-1]))


def _algorithm(call: RegisterCall, precise: str = "") -> str:
    """The algorithm that the `mode` argument asks for; `precisionMode` stands for `precise`."""
    mode = call["mode"]
    if isinstance(mode, str):
        call.require_zeroing()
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


def _function_steps(name: str, element: ElementType, algorithm: str) -> tuple[Cost, ...]:
    """What the vendor's library expands each function into, in each precision mode."""
    exp_or_log, divide = costs.EXP_OR_LOG, costs.DIVIDE_OR_ROOT
    steps: tuple[Cost, ...] = (divide if name == "Sqrt" else exp_or_log,)
    if name in ("Log2", "Log10"):
        steps += (costs.MULTIPLY,) if element is F32 else (exp_or_log, *(costs.HALF_RATE,) * 14)
    if algorithm == "PRECISION_0ULP_FTZ_FALSE":
        return (*_SCALE_UP, divide, divide, *(costs.MULTIPLY,) * 21)
    if algorithm not in _KEEPS_SUBNORMALS:
        return steps
    if name == "Exp":  # where the result is subnormal, it squares exp(x / 2)
        return (exp_or_log, costs.COMPARE, costs.SHUFFLE, divide, exp_or_log, *_SCALE_BACK)
    return (*_SCALE_UP, *steps, *_SCALE_BACK)


@table.define("Sqrt Ln Log Log2 Log10", UNARY.replace(ZEROING, _ANY_MODE))
@table.define("Exp", UNARY.replace(ZEROING, _ANY_MODE), sampled=True)
def _function(call: RegisterCall) -> Instruction:
    """Subnormal operands and results are flushed, unless the mode is `FTZ_FALSE`."""
    algorithm = _algorithm(call, "PRECISION_0ULP_FTZ_FALSE")
    element = call.element((F32,) if algorithm in _COMPENSATED else HALF_AND_FLOAT)
    # A half's logarithm to base 2 or 10 is taken as a float32, where it is not subnormal.
    widened = element is F16 and call.name in ("Log2", "Log10")
    formula = _formula(call.name, element, widened or algorithm in _KEEPS_SUBNORMALS)

    def run(unit: VectorUnit, source: RegTensor, mask: Mask) -> RegTensor:
        if element is F16:
            return _of_half(formula, saturates(unit, F16), mask, source)
        return lanewise(formula, element, False, mask, source)

    return Instruction(run, _function_steps(call.name, element, algorithm))


# How many instructions the vendor's library takes for a division, without its constants.
_DIVISION_LENGTHS = {
    "PRECISION_0ULP_FTZ_TRUE": 39,
    "PRECISION_1ULP_FTZ_FALSE": 70,
    "PRECISION_0ULP_FTZ_FALSE": 108,
}
_WIDE_DIVISION_LENGTH = 190
_DIVISION_CHAINS = 3  # the longest path through the 108 instructions takes about 120 cycles


@table.define("Div", BINARY.replace(ZEROING, _ANY_MODE), sampled=True)
def _divide(call: RegisterCall) -> Instruction:
    """Subnormal operands and results are flushed, unless the mode is `FTZ_FALSE`."""
    algorithm = _algorithm(call, "PRECISION_0ULP_FTZ_TRUE")
    keeps_subnormals = algorithm in _KEEPS_SUBNORMALS
    types = HALF_AND_FLOAT if keeps_subnormals else (*INTEGERS_FROM_16_BITS, *HALF_AND_FLOAT)
    element = call.element((F32,) if algorithm in _COMPENSATED else types)
    formula = _formula("Div", element, keeps_subnormals)

    def run(unit: VectorUnit, a: RegTensor, b: RegTensor, mask: Mask) -> RegTensor:
        return lanewise(formula, element, element is F16 and saturates(unit, F16), mask, a, b)

    if element.is_wide:
        steps = call.wide_steps("dst", costs.ADD, _WIDE_DIVISION_LENGTH)
        return Instruction(run, steps, chains=_DIVISION_CHAINS)
    corrections = (costs.ADD,) * (_DIVISION_LENGTHS.get(algorithm, 1) - 1)
    return Instruction(run, (costs.DIVIDE_OR_ROOT, *corrections), chains=_DIVISION_CHAINS)


def _exp_of_difference(a: Array, b: Array) -> Array:
    return floats.flush(_exp(a - b), F32)


@pure
def _widen_halves(offset: int, source: RegTensor) -> RegTensor:
    halves = datapath.rearranged(source, F16.numpy, lambda lanes: lanes[..., offset::2])
    return RegTensor(floats.widen(halves.data, F16), halves.taint)


@table.define(
    "ExpSub",
    f"<T, U, RegLayout layout = ZERO, {ZEROING}>"
    "(out Reg<T> dst, Reg<U>& src0, Reg<U>& src1, Mask& mask)",
    sampled=True,
)
def _exp_sub(call: RegisterCall) -> Instruction:
    """`Exp` of a difference, in float32."""
    call.element((F32,))
    call.require_zeroing()
    if call.element(HALF_AND_FLOAT, "U") is F32:
        on_floats = entries.under_mask(lanewise, _exp_of_difference, F32, False)
        return Instruction(on_floats, (costs.EXP_OR_LOG,))
    offset = call.layout_offset(call["layout"], 2)

    def run(unit: VectorUnit, a: RegTensor, b: RegTensor, mask: Mask) -> RegTensor:
        mask = datapath.mask_slice(mask, F16.lanes, offset, None, 2)
        operands = _widen_halves(offset, a), _widen_halves(offset, b)
        return lanewise(_exp_of_difference, F32, False, mask, *operands)

    return Instruction(run, (costs.EXP_OR_LOG,))
