"""Bit operations, shifts, comparisons and selection, on vector registers."""

from typing import Any

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import (
    HALF_AND_FLOAT,
    INTEGERS,
    NUMBERS,
    SIGNED_OF_WIDTH,
    UNSIGNED_OF_WIDTH,
)
from ascend_lang.emulator.ops.register import simd
from ascend_lang.emulator.ops.register.simd import BINARY, UNARY, ZEROING, Formula, lanewise
from ascend_lang.emulator.ops.registry import Instruction, VendorCall
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.values import Mask, Register, join, joint_taint, pure, splat, tidy
from ascend_lang.hardware.dtypes import BOOL, S16, ElementType

table = simd.RegisterTable()

BITWISE: dict[str, Formula] = {
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "Not": np.invert,
}
COMPARISONS: dict[str, Formula] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@table.define("And Or Xor", BINARY)
@table.define("Not", UNARY)
def _bitwise(call: VendorCall) -> Instruction:
    element = call.element(
        (*INTEGERS, *HALF_AND_FLOAT) if call.name == "Not" else (BOOL, *INTEGERS)
    )
    simd.is_merging(call)
    formula, bits = BITWISE[call.name], UNSIGNED_OF_WIDTH[element.bytes]
    return Instruction(
        lambda unit, *given: lanewise(formula, bits, False, given[-1], *given[:-1]),
        simd.wide_steps(call, "dst", call.name),
    )


@pure
def _shift(
    left: bool,
    element: ElementType,
    count_type: ElementType,
    mask: Mask,
    source: Register,
    counts: Register,
) -> Register:
    """numpy already gives 0, or -1, for a count beyond the width. A negative one is undefined."""
    count = counts.lanes(count_type.numpy)
    lanes = source.lanes((UNSIGNED_OF_WIDTH[element.bytes] if left else element).numpy)
    bounded = np.clip(count, 0, element.bits).astype(lanes.dtype)
    negative = tidy((count < 0) * np.uint8(UNSET))
    taint = join(joint_taint(lanes.shape[-1], source, counts), negative)
    return mask.zeroing(lanes << bounded if left else lanes >> bounded, taint)


@table.define(
    "ShiftLeft ShiftRight",
    f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Reg<U>& counts, Mask& mask)",
)
def _shift_by_lanes(call: VendorCall) -> Instruction:
    element = call.element(INTEGERS)
    count_type = call.element((SIGNED_OF_WIDTH[element.bytes],), "U")
    simd.is_merging(call)
    if simd.lane_count(call, "counts") != simd.lane_count(call, "dst"):
        call.refuse("needs `counts` and `dst` to have the same RegTrait")
    left = call.name == "ShiftLeft"
    return Instruction(
        lambda unit, src, counts, mask: _shift(left, element, count_type, mask, src, counts),
        simd.wide_steps(call, "dst", call.name, 10),
    )


@table.define(
    "ShiftLefts ShiftRights",
    f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, U count, Mask& mask)",
)
def _shift_by_scalar(call: VendorCall) -> Instruction:
    element = call.element(INTEGERS)
    call.element((S16,), "U")
    simd.is_merging(call)
    left, lanes = call.name == "ShiftLefts", simd.lane_count(call, "dst")

    def run(unit: VectorUnit, source: Register, count: Any, mask: Mask) -> Register:
        return _shift(left, element, S16, mask, source, splat(count, S16, lanes))

    return Instruction(run, simd.wide_steps(call, "dst", call.name, 4))


@pure
def _compare(formula: Formula, element: ElementType, mask: Mask, a: Register, b: Register) -> Mask:
    holds = formula(*(floats.widen(x.lanes(element.numpy), element) for x in (a, b)))
    lanes = holds.shape[-1]
    if not mask.is_full(lanes):
        holds = holds & mask.active(lanes)
    return Mask(holds, mask.select_taint(lanes, joint_taint(lanes, a, b), None))


@table.define(
    "Compare", "<T, CMPMODE mode = EQ>(out Mask dst, Reg<T>& src, Reg<T>& src1, Mask& mask)"
)
def _compare_registers(call: VendorCall) -> Instruction:
    element, formula = call.element(NUMBERS), COMPARISONS[call["mode"]]
    return Instruction(
        lambda unit, a, b, mask: _compare(formula, element, mask, a, b),
        simd.wide_steps(call, "src", call.name, 4),
    )


@table.define("Compares", "<T, CMPMODE mode = EQ>(out Mask dst, Reg<T>& src, T scalar, Mask& mask)")
def _compare_with_scalar(call: VendorCall) -> Instruction:
    element, formula = call.element(NUMBERS), COMPARISONS[call["mode"]]
    broadcast = simd.broadcaster(call, "src")
    return Instruction(
        lambda unit, a, scalar, mask: _compare(formula, element, mask, a, broadcast(scalar)),
        simd.wide_steps(call, "src", call.name, 6),
    )


@table.define("Select", "<T>(out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)")
def _select(call: VendorCall) -> Instruction:
    element = call.element((BOOL, *NUMBERS))
    return Instruction(
        lambda unit, a, b, mask: simd.select(element, mask, a, b),
        simd.wide_steps(call, "dst", call.name),
    )
