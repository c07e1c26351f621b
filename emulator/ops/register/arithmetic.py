"""Lane-wise arithmetic that is exact or correctly rounded."""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import (
    FLOATS,
    HALF_AND_FLOAT,
    NUMBERS,
    SIGNED,
    WIDE_INTEGERS,
)
from ascend_lang.emulator.ops.control import saturates
from ascend_lang.emulator.ops.register import simd
from ascend_lang.emulator.ops.register.simd import (
    BINARY,
    UNARY,
    WITH_SCALAR,
    ZEROING,
    Formula,
    lanewise,
)
from ascend_lang.emulator.ops.registry import Instruction, VendorCall
from ascend_lang.emulator.values import Array, Mask, Register, joint_taint, pure
from ascend_lang.hardware.dtypes import F32, S32, S64, U32, U64, ElementType

table = simd.RegisterTable()


class _Operation(NamedTuple):
    formula: Formula
    types: tuple[ElementType, ...]
    wide_length: int = 2  # instructions for a 64-bit type
    merges: bool = False


def _relu(x: Array) -> Array:
    return floats.maximum(x, np.zeros(x.shape[-1], x.dtype))


def _leaky_relu(x: Array, slope: Array) -> Array:
    return np.where(np.signbit(x), x * slope, x)


def _absolute_difference(a: Array, b: Array) -> Array:
    return np.abs(a - b)


_OPERATIONS = {
    "Add": _Operation(np.add, NUMBERS, merges=True),
    "Sub": _Operation(np.subtract, NUMBERS),
    "Mul": _Operation(np.multiply, (*WIDE_INTEGERS, *FLOATS), 3),
    "Max": _Operation(floats.maximum, NUMBERS, 7, merges=True),
    "Min": _Operation(floats.minimum, NUMBERS, 7, merges=True),
    "Prelu": _Operation(_leaky_relu, HALF_AND_FLOAT),
    "AbsSub": _Operation(_absolute_difference, (*HALF_AND_FLOAT, S64), 8),
    "Adds": _Operation(np.add, NUMBERS, 4),
    "Muls": _Operation(np.multiply, (*WIDE_INTEGERS, *HALF_AND_FLOAT), 5),
    "Maxs": _Operation(floats.maximum, NUMBERS, 9),
    "Mins": _Operation(floats.minimum, NUMBERS, 9),
    "LeakyRelu": _Operation(_leaky_relu, HALF_AND_FLOAT),
    "Abs": _Operation(np.abs, (*SIGNED, *HALF_AND_FLOAT), 6),
    "Neg": _Operation(np.negative, (*SIGNED, *HALF_AND_FLOAT), 4),
    "Relu": _Operation(_relu, (S32, S64, *HALF_AND_FLOAT), 9),
}


@table.define("Add Sub Mul Max Min Prelu AbsSub", BINARY)
@table.define("Abs Neg Relu", UNARY)
def _on_registers(call: VendorCall) -> Instruction:
    formula, types, wide_length, merges = _OPERATIONS[call.name]
    element = call.element(types)

    def run(unit: VectorUnit, *operands: Any) -> Register:
        return lanewise(formula, element, saturates(unit, element), operands[-1], *operands[:-1])

    instruction = Instruction(run, simd.wide_steps(call, "dst", call.name, wide_length))
    return simd.merging(instruction, element) if simd.is_merging(call, merges) else instruction


@table.define("Adds Muls Maxs Mins LeakyRelu", WITH_SCALAR)
def _with_scalar(call: VendorCall) -> Instruction:
    formula, types, wide_length, _ = _OPERATIONS[call.name]
    element = call.element(types)
    simd.is_merging(call)
    broadcast = simd.broadcaster(call, "dst")

    def run(unit: VectorUnit, source: Register, scalar: Any, mask: Mask) -> Register:
        return lanewise(formula, element, saturates(unit, element), mask, source, broadcast(scalar))

    return Instruction(run, simd.wide_steps(call, "dst", call.name, wide_length))


def _integer_multiply_add(a: Array, b: Array, c: Array) -> Array:
    return a * b + c


def _fused(call: VendorCall, types: tuple[ElementType, ...]) -> tuple[Formula, ElementType]:
    element = call.element(types)
    simd.is_merging(call)
    if element.is_integer:
        return _integer_multiply_add, element
    return floats.multiply_add if element is F32 else floats.multiply_add_to_odd, element


_ONTO_DST = f"<T, {ZEROING}>(inout Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)"


@table.define("MulAddDst", _ONTO_DST)
def _multiply_add_dst(call: VendorCall) -> Instruction:
    formula, element = _fused(call, (*WIDE_INTEGERS, *FLOATS))

    def run(unit: VectorUnit, dst: Register, a: Register, b: Register, mask: Mask) -> Register:
        return lanewise(formula, element, saturates(unit, element), mask, a, b, dst)

    return Instruction(run, simd.wide_steps(call, "dst", call.name, 5))


@table.define("MulDstAdd", _ONTO_DST)
def _multiply_dst_add(call: VendorCall) -> Instruction:
    formula, element = _fused(call, FLOATS)

    def run(unit: VectorUnit, dst: Register, a: Register, b: Register, mask: Mask) -> Register:
        return lanewise(formula, element, saturates(unit, element), mask, dst, a, b)

    return Instruction(run)


@table.define("Axpy", f"<T, U, {ZEROING}>(inout Reg<T> dst, Reg<T>& src, T scalar, Mask& mask)")
def _axpy(call: VendorCall) -> Instruction:
    formula, element = _fused(call, (*HALF_AND_FLOAT, S64, U64))
    broadcast = simd.broadcaster(call, "dst")

    def run(unit: VectorUnit, dst: Register, src: Register, scalar: Any, mask: Mask) -> Register:
        saturate = saturates(unit, element)
        return lanewise(formula, element, saturate, mask, src, broadcast(scalar), dst)

    return Instruction(run, simd.wide_steps(call, "dst", call.name, 7))


def _high_product(a: Array, b: Array) -> Array:
    wide = np.int64 if a.dtype == np.int32 else np.uint64
    return (np.multiply(a, b, dtype=wide) >> wide(32)).astype(a.dtype)


@table.define(
    "Mull", "<T>(out Reg<T> low, out Reg<T> high, Reg<T>& src0, Reg<T>& src1, Mask& mask)"
)
def _long_multiply(call: VendorCall) -> Instruction:
    element = call.element((S32, U32))

    def run(unit: VectorUnit, a: Register, b: Register, mask: Mask) -> tuple[Register, ...]:
        return tuple(lanewise(f, element, False, mask, a, b) for f in (np.multiply, _high_product))

    return Instruction(run)


@pure(results=2)
def _add_with_carry(
    subtract: bool, mask: Mask, a: Register, b: Register, *carry: Mask
) -> tuple[Mask, Register]:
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
def _carrying(call: VendorCall) -> Instruction:
    call.element((S32, U32))
    subtract = call.name.startswith("Sub")
    return Instruction(lambda unit, *given: _add_with_carry(subtract, given[-1], *given[:-1]))
