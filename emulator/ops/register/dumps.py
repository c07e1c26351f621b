"""Printing a register, or a part of UB, from a vector function."""

from typing import Any

import numpy as np

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, VectorUnit
from ascend_lang.emulator.numerics.elements import NUMBERS
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.values import UNSIGNED, RegTensor, pure

table = Table("", CodeContext.SIMD)


@pure
def _lane_bits(width: int, lane: int, source: RegTensor) -> RegTensor:
    """One lane without its taint, as printing an undefined lane is no fault."""
    return RegTensor(source.lanes(UNSIGNED[width])[..., lane : lane + 1])


@table.define("asc_dump asc_dump_reg", "<T>(Reg<T>& source, uint32_t label, uint32_t count)")
@table.define("asc_dump asc_dump_ubuf", "<T>(Ub<T> source, uint32_t label, uint32_t count)")
def _dump(call: VendorCall) -> Instruction:
    element = call.element(NUMBERS)
    width = element.bytes

    def run(unit: VectorUnit, source: Any, label: Any, count: Any) -> None:
        if isinstance(source, BufferPointer):
            place, lanes = source.buffer.name, int(count)
            source = unit.load(source, lanes * width, width) if lanes else None
        else:
            place, lanes = "a register", min(int(count), element.lanes)
        bits = [unit.number(_lane_bits(width, lane, source)) for lane in range(lanes)]
        values = ", ".join(map(str, np.array(bits, UNSIGNED[width]).view(element.numpy)))
        unit.print(f"dump {int(label)}: {element.c_name} in {place}: [{values}]\n")

    return Instruction(run, (costs.NO_PORT,))
