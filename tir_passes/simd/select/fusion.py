"""Fused instructions: multiply-add, and exp of a difference.

A pair fuses when nothing else reads the intermediate value. Multiply-add overwrites one of its
operands, so it also takes an operand that is needed no longer.
"""

from collections import Counter

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32
from ascend_lang.tir_passes.simd.allocate.liveness import Live, live_after
from ascend_lang.tir_passes.simd.allocate.program import Block, Operand, Register, Step, blocks


def fuse(program: Block) -> None:
    live = live_after(program)
    readers = Counter(register for step in live for register in step.reads())
    for block in blocks(program):
        here = {node for node in block if isinstance(node, Step) and node in live}
        # A step in an outer block runs less often than its reader would.
        feeding = {
            step.outputs[0]: step
            for step in here
            if step.fusible and step.pure and readers[step.outputs[0].register] == 1
        }
        fused: Block = []
        for node in block:
            if isinstance(node, Step) and node in here:
                _fuse_exp(node, feeding)
                fused += _fuse_multiply_add(node, feeding, live[node])
            fused.append(node)
        block[:] = fused


def _operands(step: Step | None, *instructions: isa.Instruction) -> tuple[Operand, Operand] | None:
    return step.fusible if step and step.instruction in instructions else None


def _fuse_exp(step: Step, feeding: dict[Operand, Step]) -> None:
    if step.instruction is isa.EXP and step.outputs[0].element is F32 and not step.template:
        argument, mask = step.args
        if operands := _operands(feeding.get(argument), isa.SUB):
            step.instruction, step.args = isa.EXP_SUB, (*operands, mask)


def _fuse_multiply_add(step: Step, feeding: dict[Operand, Step], live: Live) -> list[Step]:
    """Rewrite `step` if it can fuse. Returns the copy that then has to come before it."""
    terms = _operands(step, isa.ADD, isa.ADDS)
    if terms is None or not step.pure or step.outputs[0].element not in isa.MUL_DST_ADD.types:
        return []

    def is_spare(register: Register) -> bool:
        return register not in live and register.splat is None

    for product, addend in (terms, terms[::-1]):
        factors = _operands(feeding.get(product), isa.MUL, isa.MULS)
        if factors is None:
            continue
        (a, b), mask = factors, step.args[-1]
        if is_spare(addend.register):
            overwritten, step.instruction, step.args = addend, isa.MUL_ADD_DST, (a, b, mask)
            if feeding[product].instruction is isa.MULS and a.element in isa.AXPY.types:
                step.instruction, step.args = isa.AXPY, feeding[product].args
        elif is_spare(a.register) or is_spare(b.register):
            overwritten, other = factors if is_spare(a.register) else factors[::-1]
            step.instruction, step.args = isa.MUL_DST_ADD, (other, addend, mask)
        else:
            continue
        step.accumulates, step.fusible = True, None
        step.outputs[0].register.source = None
        return [Step(isa.MOVE, (), step.outputs, (overwritten,), step.span)]
    return []
