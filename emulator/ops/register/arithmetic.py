"""Lane-wise arithmetic that is exact or correctly rounded."""

from functools import cache

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import elements, floats
from ascend_lang.emulator.numerics.elements import FLOATS, HALF_AND_FLOAT, NUMBERS
from ascend_lang.emulator.numerics.integers import high_product
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import entries
from ascend_lang.emulator.ops.register.datapath import Formula, lanewise
from ascend_lang.emulator.ops.register.entries import BINARY, UNARY, WITH_SCALAR, RegisterCall
from ascend_lang.emulator.values import Array, Mask, RegTensor, joint_taint, pure
from ascend_lang.hardware.dtypes import F32, S32, S64, U32, U64, ElementType

table = entries.RegisterTable(reads="own lane")


def _relu(x: Array) -> Array:
    return floats.maximum(x, np.zeros(x.shape[-1], x.dtype))


def _leaky_relu(x: Array, slope: Array) -> Array:
    return np.where(np.signbit(x), x * slope, x)


_MULTIPLIABLE = (*elements.INTEGERS_FROM_16_BITS, *FLOATS)
_NEGATABLE = (*elements.SIGNED, *HALF_AND_FLOAT)
_SIGN_CHANGE = Cost(Port.ALU, 1, 2, slower_on_integers=True)
_ROUNDED = "Lane by lane, and correctly rounded."
_EXTREME = "NaN wins, and -0 is below +0."
_LEAKY = "A negative lane is multiplied by the second operand."

# fmt: off
table.lanewise("Add", BINARY, _ROUNDED, np.add, NUMBERS, costs.ADD, merges=True, sampled=True)
table.lanewise("Sub", BINARY, _ROUNDED, np.subtract, NUMBERS, costs.ADD, sampled=True)
table.lanewise("Mul", BINARY, _ROUNDED, np.multiply, _MULTIPLIABLE, costs.MULTIPLY,
               wide_length=3, sampled=True)
table.lanewise("Adds", WITH_SCALAR, _ROUNDED, np.add, NUMBERS, costs.ADD,
               wide_length=4, sampled=True)
table.lanewise("Muls", WITH_SCALAR, _ROUNDED, np.multiply,
               (*elements.INTEGERS_FROM_16_BITS, *HALF_AND_FLOAT), costs.MULTIPLY,
               wide_length=5, sampled=True)
table.lanewise("Max", BINARY, _EXTREME, floats.maximum, NUMBERS, costs.SIMPLE,
               wide_length=7, merges=True, sampled=True)
table.lanewise("Min", BINARY, _EXTREME, floats.minimum, NUMBERS, costs.SIMPLE,
               wide_length=7, merges=True)
table.lanewise("Maxs", WITH_SCALAR, _EXTREME, floats.maximum, NUMBERS, costs.SIMPLE, wide_length=9)
table.lanewise("Mins", WITH_SCALAR, _EXTREME, floats.minimum, NUMBERS, costs.SIMPLE, wide_length=9)
table.lanewise("Abs", UNARY, "The absolute value.", np.abs, _NEGATABLE, _SIGN_CHANGE,
               wide_length=6, sampled=True)
table.lanewise("Neg", UNARY, "The negation.", np.negative, _NEGATABLE, _SIGN_CHANGE, wide_length=4)
table.lanewise("AbsSub", BINARY, "The absolute difference.", lambda a, b: np.abs(a - b),
               (*HALF_AND_FLOAT, S64), costs.ADD, wide_length=8)
table.lanewise("Relu", UNARY, "`Max` with 0.", _relu, (S32, S64, *HALF_AND_FLOAT), costs.SIMPLE,
               wide_length=9)
table.lanewise("Prelu", BINARY, _LEAKY, _leaky_relu, HALF_AND_FLOAT, costs.MULTIPLY)
table.lanewise("LeakyRelu", WITH_SCALAR, _LEAKY, _leaky_relu, HALF_AND_FLOAT, costs.MULTIPLY)
# fmt: on

# The types of each multiply-add, and how many instructions it takes for a 64-bit type.
_MULTIPLY_ADDS = {
    "MulAddDst": (_MULTIPLIABLE, 5),
    "MulDstAdd": (FLOATS, 1),
    "Axpy": ((*HALF_AND_FLOAT, S64, U64), 7),
}


@cache
def _multiply_add_formula(element: ElementType, adds_dst: bool) -> Formula:
    """Of `dst` and the two other operands."""
    fused: Formula = floats.multiply_add if element is F32 else floats.multiply_add_to_odd
    if element.is_integer:
        return lambda dst, a, b: a * b + dst
    return (lambda dst, a, b: fused(a, b, dst)) if adds_dst else fused


@table.define("MulAddDst MulDstAdd", entries.BINARY_INTO)
@table.define("Axpy", entries.WITH_SCALAR_INTO)
def _multiply_add(call: RegisterCall) -> Instruction:
    """Multiply and add, with one rounding."""
    types, wide_length = _MULTIPLY_ADDS[call.name]
    formula = _multiply_add_formula(call.element(types), call.name != "MulDstAdd")
    call.require_zeroing()
    steps = call.wide_steps("dst", costs.MULTIPLY_ADD, wide_length)
    return Instruction(call.lanewise_run(formula), steps)


@table.define(
    "Mull", "<T>(out Reg<T> low, out Reg<T> high, Reg<T>& src0, Reg<T>& src1, Mask& mask)"
)
def _long_multiply(call: RegisterCall) -> Instruction:
    """The low and high words of a product."""
    element = call.element((S32, U32))

    def run(unit: VectorUnit, a: RegTensor, b: RegTensor, mask: Mask) -> tuple[RegTensor, ...]:
        return tuple(lanewise(f, element, False, mask, a, b) for f in (np.multiply, high_product))

    return Instruction(run, (costs.HALF_RATE,))


@pure(results=2)
def _add_with_carry(
    subtract: bool, mask: Mask, a: RegTensor, b: RegTensor, *carry: Mask
) -> tuple[Mask, RegTensor]:
    """Subtraction adds the complement, so its carry means that nothing was borrowed."""
    addend = b.lanes(U32.numpy)
    lanes = addend.shape[-1]
    total = a.lanes(U32.numpy).astype(np.uint64) + (~addend if subtract else addend)
    total = total + (carry[0].active(lanes) if carry else subtract)
    result = mask.zeroing(total.astype(np.uint32), joint_taint(lanes, a, b, *carry))
    return Mask((total >= 1 << 32) & mask.active(lanes), result.taint), result


_CARRYING = "<T>(out Mask carry, out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, "


@table.define("Add Sub", _CARRYING + "Mask& mask)")
@table.define("AddC SubC", _CARRYING + "Mask& carrySrc, Mask& mask)")
def _carrying(call: RegisterCall) -> Instruction:
    """32-bit integers can give a mask of carries, and `AddC` and `SubC` also take one in."""
    call.element((S32, U32))
    subtract = call.name.startswith("Sub")
    return Instruction(entries.under_mask(_add_with_carry, subtract), (costs.HALF_RATE,))
