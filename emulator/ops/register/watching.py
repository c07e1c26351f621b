"""Shows the result of each float instruction to the watch of a launch with `stop_at`."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.machine import VectorUnit
from ascend_lang.emulator.ops.overloads import Instruction, VendorCall
from ascend_lang.emulator.scalars import raw_value
from ascend_lang.emulator.values import Array, RegTensor

Reads = Literal["own lane", "all lanes"]


def watched(call: VendorCall, instruction: Instruction, reads: Reads | None) -> Instruction:
    target = call.operands["dst"].type if "dst" in call.operands else None
    if not (reads and isinstance(target, ctype.Register) and target.element.is_float):
        return instruction
    access = {**call.access, **(instruction.access or {})}
    types = [call.operands[name].type for name in access if access[name] is not OperandUse.WRITE]
    dtype = target.element.numpy

    def run(unit: VectorUnit, *operands: Any) -> Any:
        result = instruction.run(unit, *operands)
        if unit.watch is None:
            return result
        lanes = result.lanes(dtype)
        given: list[Array] = []
        for type_, operand in zip(types, operands, strict=False):
            if isinstance(type_, ctype.Register):
                data = operand.lanes(type_.element.numpy)
                if call.name == "Select" and not operand.loads and np.isnan(data).all():
                    given = []  # to choose a constant NaN is to make one, from operands long gone
                    break
                if reads == "all lanes":
                    given.append(data[None, operands[-1].active(len(data))])
                else:
                    given.append(_lined_up(data, lanes))
            elif isinstance(type_, ctype.Scalar):
                given.append(np.full(1, raw_value(operand), type_.element.numpy))
        taint = unit.watch.marked(unit, f"`{call.name}`", lanes, result.taint_of(len(lanes)), given)
        return RegTensor(result.data, taint, result.loads)

    return replace(instruction, run=run)


def _lined_up(operand: Array, result: Array) -> Array:
    """For each lane of a result, the operand's lanes in the same bytes of their register."""
    if len(operand) > len(result):
        return operand.reshape(len(result), -1)
    return operand.repeat(len(result) // len(operand))
