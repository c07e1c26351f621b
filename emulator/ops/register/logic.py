"""Bit operations, shifts, comparisons and selection, on vector registers."""

from typing import Any

import numpy as np

from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.elements import HALF_AND_FLOAT, INTEGERS, NUMBERS
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register import entries
from ascend_lang.emulator.ops.register.datapath import Formula, lanewise, select
from ascend_lang.emulator.ops.register.entries import ZEROING, RegisterCall, under_mask
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.values import Mask, RegTensor, join, joint_taint, pure, splat, tidy
from ascend_lang.hardware.dtypes import BOOL, S16, ElementType

table = entries.RegisterTable(reads="own lane")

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


@table.define("Or Xor", entries.BINARY)
@table.define("And", entries.BINARY, sampled=True)
@table.define("Not", entries.UNARY)
def _bitwise(call: RegisterCall) -> Instruction:
    """Bit by bit."""
    types = (*INTEGERS, *HALF_AND_FLOAT) if call.name == "Not" else (BOOL, *INTEGERS)
    run = under_mask(lanewise, BITWISE[call.name], call.element(types).unsigned, False)
    call.require_zeroing()
    return Instruction(run, call.wide_steps("dst", costs.SIMPLE))


@pure
def _shift(
    left: bool,
    element: ElementType,
    count_type: ElementType,
    mask: Mask,
    source: RegTensor,
    counts: RegTensor,
) -> RegTensor:
    """numpy already gives 0, or -1, for a count beyond the width. A negative one is undefined."""
    count = counts.lanes(count_type.numpy)
    lanes = source.lanes((element.unsigned if left else element).numpy)
    bounded = np.clip(count, 0, element.bits).astype(lanes.dtype)
    negative = tidy((count < 0) * np.uint8(UNSET))
    taint = join(joint_taint(lanes.shape[-1], source, counts), negative)
    return mask.zeroing(lanes << bounded if left else lanes >> bounded, taint)


@table.define(
    "ShiftLeft ShiftRight",
    f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, Reg<U>& counts, Mask& mask)",
)
def _shift_by_lanes(call: RegisterCall) -> Instruction:
    """By each lane's count."""
    element = call.element(INTEGERS)
    count_type = call.element((element.signed,), "U")
    call.require_zeroing()
    if call.lane_count("counts") != call.lane_count("dst"):
        call.refuse("needs `counts` and `dst` to have the same RegTrait")
    run = under_mask(_shift, call.name == "ShiftLeft", element, count_type)
    return Instruction(run, call.wide_steps("dst", costs.SIMPLE, 10))


@table.define(
    "ShiftLefts ShiftRights", f"<T, U, {ZEROING}>(out Reg<T> dst, Reg<T>& src, U count, Mask& mask)"
)
def _shift_by_scalar(call: RegisterCall) -> Instruction:
    """By an `int16_t`."""
    element = call.element(INTEGERS)
    call.element((S16,), "U")
    call.require_zeroing()
    left, lanes = call.name == "ShiftLefts", call.lane_count("dst")

    def run(unit: VectorUnit, source: RegTensor, count: Any, mask: Mask) -> RegTensor:
        return _shift(left, element, S16, mask, source, splat(count, S16, lanes))

    return Instruction(run, call.wide_steps("dst", costs.SIMPLE, 4))


@pure
def _compare(
    formula: Formula, element: ElementType, mask: Mask, a: RegTensor, b: RegTensor
) -> Mask:
    holds = formula(*(floats.widen(x.lanes(element.numpy), element) for x in (a, b)))
    lanes = holds.shape[-1]
    if not mask.is_full(lanes):
        holds = holds & mask.active(lanes)
    return Mask(holds, mask.select_taint(lanes, joint_taint(lanes, a, b), None))


_COMPARISON = "<T, CMPMODE mode = EQ>(out Mask dst, Reg<T>& src, "


@table.define("Compares", _COMPARISON + "T scalar, Mask& mask)", sampled=True)
@table.define("Compare", _COMPARISON + "Reg<T>& src1, Mask& mask)", sampled=True)
def _comparison(call: RegisterCall) -> Instruction:
    """A register with another, or with a scalar, into a mask."""
    element, formula = call.element(NUMBERS), COMPARISONS[call["mode"]]
    if call.name == "Compare":
        run = under_mask(_compare, formula, element)
        return Instruction(run, call.wide_steps("src", costs.COMPARE, 4))
    broadcast = call.broadcaster("src")
    return Instruction(
        lambda unit, a, scalar, mask: _compare(formula, element, mask, a, broadcast(scalar)),
        call.wide_steps("src", costs.COMPARE, 6),
    )


@table.define("Select", "<T>(out Reg<T> dst, Reg<T>& src0, Reg<T>& src1, Mask& mask)", sampled=True)
def _select(call: RegisterCall) -> Instruction:
    """The first source in the mask's lanes, and the second in the rest."""
    element = call.element((BOOL, *NUMBERS))
    return Instruction(under_mask(select, element), call.wide_steps("dst", costs.SIMPLE))
