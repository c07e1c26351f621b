"""Index checks in a SIMD function, and the steps that only they need. A device runs neither."""

from itertools import pairwise

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import S32, S64
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.simd.allocate.liveness import live_after
from ascend_lang.tir_passes.simd.allocate.program import Block, Step, steps
from ascend_lang.tir_passes.simd.select.builder import Builder
from ascend_lang.tir_passes.simd.select.masks import Mask
from ascend_lang.tir_passes.simd.select.values import Value, convert
from ascend_lang.tir_passes.simd.select.wide import Wide

CHECK_LANES = isa.Instruction("CheckLanes", isa.Form.OTHER, frozenset(isa.INTEGERS), frozenset())


def check_lanes(code: Builder, call: ir.Call, indices: Value, sizes: Value, mask: Mask) -> None:
    """An index of 64 bits is given as its low and high words."""
    indices = convert(indices, S32 if indices.element.bits <= S32.bits else S64)
    words = [indices.low, indices.high] if isinstance(indices, Wide) else [indices]
    subject = ir.StringImm(attribute(call, "subject")), as_index(attribute(call, "axis"))
    operands = [*(word.viewed_as(S32).parts for word in words), sizes.parts, mask.governing(S32)]
    for registers in zip(*operands, strict=True):
        code.emit(CHECK_LANES, [], [*subject, *registers])


def steps_for_checks(program: Block) -> set[Step]:
    """The checks, and the steps whose results nothing else needs."""
    ordered = list(steps(program))
    checks = {step for step in ordered if step.instruction is CHECK_LANES}
    if not checks:
        return checks
    found = set(ordered) - live_after(program, without=checks).keys()
    pairs = pairwise(ordered)
    return found | {a for a, b in pairs if a.instruction is isa.LOAD_UNALIGNED_PRE and b in found}
