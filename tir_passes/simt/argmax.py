"""`argmax` and `argmin` of 16-bit floats as one reduction, where the plain way takes two.

An element's rank and its position share an int32, whose minimum a warp finds in one instruction.
"""

import math

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, F16, S16, S32, U16
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.tile import INDEX_REDUCTIONS, Reduce
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type, known_int
from ascend_lang.tir_passes.loops.operands import TileOperand, over
from ascend_lang.tir_passes.loops.reductions import Accumulator

_POSITIONS = U16.highest + 1


def suits_keys(op: Reduce) -> bool:
    if op.kind not in INDEX_REDUCTIONS or not op.nan_propagate:
        return False
    length = known_int(op.src.region[op.axis].extent) or 0
    return element_type(op.src.source) in (F16, BF16) and 0 < length <= _POSITIONS


def by_keys(op: Reduce) -> tirx.Stmt:
    src, span = TileOperand.of(op.src, op.axis).along(op.axis), op.span
    infinity = int(np.array(math.inf, src.element.numpy).view(np.int16))

    def row(at: list[ir.Var]) -> tirx.Stmt:
        least = Accumulator.new(f"{op.src.source.name}_{op.kind}", "min", S32, span)
        position, bits, size = (ir.Var(name, "int32") for name in ("position", "bits", "size"))
        value = maths_call("reinterpret", src.read([*at, position]), dtype=S16.name)
        # The best element has the lowest rank. The two zeros tie, and NaN beats every number.
        is_behind = bits < 0 if op.kind == "argmax" else bits >= 0
        rank = tirx.Select(is_behind, size, tirx.Sub(as_index(0), size))
        rank = tirx.Select(size > infinity, as_index(S16.lowest), rank)
        steps = [
            tirx.Bind(bits, converted(value, S32), span),
            tirx.Bind(size, bits & S16.highest, span),
            least.take(rank * _POSITIONS + position),
        ]
        search = loop(position, int(src.extents[-1]), sequence(steps), span, PARALLEL)
        found = TileOperand.of(op.dst).write(at, least.value & U16.highest, span)
        return sequence([least.start(), search, found])

    return over(src.extents[:-1], row, span)
