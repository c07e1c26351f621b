"""Shortens `int8(clamp(round(x), low, high))`, and the like, without changing a result.

The cast to an integer can do the rounding, and needs no clamp of its own after the user's.
"""

import math

from tvm import tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.tir_passes.simd.allocate.program import MachineOp, RegisterOperand
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.casts import cast_register
from ascend_lang.tir_passes.simd.select.vectors import Vector

_CLAMPS = {isa.MAXS: max, isa.MINS: min}
_LONGEST_CHAIN = 6  # of instructions that are looked through


def source_of(code: MachineBuilder, part: RegisterOperand) -> MachineOp | None:
    """The op that computed every lane of `part`, as this type."""
    op = part.register.source
    if op is None or not op.pure or op.outputs != (part,) or part.element not in (F32, S32):
        return None
    masks = [arg for arg in op.args[-1:] if isinstance(arg, RegisterOperand)]
    return op if masks == [code.all_lanes(part.element)] else None


def _limit(op: MachineOp) -> float | None:
    """The whole number that `op` clamps to, if it is a clamp."""
    is_constant = op.instruction in _CLAMPS and isinstance(op.args[1], tirx.IntImm | tirx.FloatImm)
    return op.args[1].value if is_constant and float(op.args[1].value).is_integer() else None


def to_int32(value: Vector) -> Vector:
    """A float32 vector, truncated and saturated."""
    code = value.code

    def unrounded(part: RegisterOperand, steps: int) -> tuple[RegisterOperand, str] | None:
        if not steps or (op := source_of(code, part)) is None:
            return None
        if op.instruction is isa.TRUNCATE:
            return op.args[0], op.template[1].removeprefix("RoundMode::CAST_")
        if _limit(op) is None or (inner := unrounded(op.args[0], steps - 1)) is None:
            return None
        return code.compute(op.instruction, [F32], [inner[0], *op.args[1:]])[0], inner[1]

    found = (unrounded(part, _LONGEST_CHAIN) or (part, "TRUNC") for part in value.parts)
    return value.with_parts([cast_register(code, x, S32, 0, way, True) for x, way in found])


def _extremes(code: MachineBuilder, part: RegisterOperand, steps: int) -> tuple[float, float]:
    """Whole numbers or infinities between which each lane lies, unless it is NaN."""
    op = source_of(code, part) if steps else None
    if op is not None and (limit := _limit(op)) is not None:
        low, high = _extremes(code, op.args[0], steps - 1)
        return _CLAMPS[op.instruction](low, limit), _CLAMPS[op.instruction](high, limit)
    if op is not None and op.instruction is isa.CAST and op.args[0].element is F32:
        low, high = _extremes(code, op.args[0], steps - 1)
        if S32.lowest <= low and high <= S32.highest:
            return min(low, 0), max(high, 0)  # NaN becomes 0
    return -math.inf, math.inf


def clamped(instruction: isa.VectorInstruction, value: Vector, limit: Vector) -> Vector:
    """`Max` or `Min` of int32, or nothing where it would change no lane."""
    if limit.number is not None:
        ends = [_extremes(value.code, part, _LONGEST_CHAIN) for part in value.parts]
        choose = _CLAMPS[isa.SCALAR_FORMS[instruction]]
        if all(choose(end, limit.number) == end for pair in ends for end in pair):
            return value
    return value.binary(instruction, limit)
