"""Fused instructions: multiply-add, and exp of a difference.

A pair fuses when nothing else reads the intermediate value. Multiply-add overwrites one of its
operands, so it also takes an operand that is needed no longer.
"""

from collections import Counter

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.liveness import Live, live_after
from ascend_lang.tir_passes.simd.allocate.program import MachineOp, RegisterOperand

_Negations = dict[object, list[MachineOp]]  # of invariants, by the op that each is to follow


def fuse_instructions(body: program.Block) -> None:
    live = live_after(body)
    readers = Counter(register for op in live for register in op.reads())
    negations: _Negations = {}
    for block in program.blocks(body):
        here = {node for node in block if isinstance(node, MachineOp) and node in live}
        # An op in an outer block runs less often than its reader would.
        feeding = {
            op.outputs[0]: op
            for op in here
            if op.fusible and op.pure and readers[op.outputs[0].register] == 1
        }
        fused: program.Block = []
        for node in block:
            if isinstance(node, MachineOp) and node in here:
                _fuse_exp(node, feeding)
                _subtract_by_adding(node, feeding, negations)
                fused += _fuse_multiply_add(node, feeding, live[node])
            fused.append(node)
        block[:] = fused
    for block in program.blocks(body) if negations else ():
        block[:] = [each for node in block for each in (node, *negations.get(node, ()))]


def _operands(
    op: MachineOp | None, *instructions: isa.VectorInstruction
) -> tuple[RegisterOperand, RegisterOperand] | None:
    return op.fusible if op and op.instruction in instructions else None


def _fuse_exp(op: MachineOp, feeding: dict[RegisterOperand, MachineOp]) -> None:
    if op.instruction is isa.EXP and op.outputs[0].element is F32 and not op.template:
        argument, mask = op.args
        if operands := _operands(feeding.get(argument), isa.SUB):
            op.instruction, op.args = isa.EXP_SUB, (*operands, mask)


def _subtract_by_adding(
    op: MachineOp, feeding: dict[RegisterOperand, MachineOp], negations: _Negations
) -> None:
    """Write `a - b * c` or `a * b - c` as a sum, if `c` can be negated outside the loop."""
    terms = _operands(op, isa.SUB)
    if terms is None or not op.pure or op.outputs[0].element not in isa.IEEE:
        return
    (first, second), depth, mask = terms, op.outputs[0].register.depth, op.args[-1]

    def negated(operand: RegisterOperand) -> RegisterOperand | None:
        register, source = operand.register, operand.register.source
        if source is None or register.depth >= depth or source.outputs != (operand,):
            return None
        if source not in negations:
            result = RegisterOperand.of(
                program.VirtualRegister(operand.element, None, register.depth)
            )
            negations[source] = [MachineOp(isa.NEG, (), (result,), (operand, mask), source.span)]
        return negations[source][0].outputs[0]

    if factors := _operands(product := feeding.get(second), isa.MUL, isa.MULS):
        varying, fixed = sorted(factors, key=lambda factor: -factor.register.depth)
        if product is None or (opposite := negated(fixed)) is None:
            return
        product.instruction, product.args = isa.MUL, (varying, opposite, mask)
        product.fusible = varying, opposite
    elif _operands(feeding.get(first), isa.MUL, isa.MULS) and (opposite := negated(second)):
        second = opposite
    else:
        return
    op.instruction, op.args, op.fusible = isa.ADD, (first, second, mask), (first, second)


def _fuse_multiply_add(
    op: MachineOp, feeding: dict[RegisterOperand, MachineOp], live: Live
) -> list[MachineOp]:
    """Rewrite `op` if it can fuse. Returns the copy that then has to come before it."""
    terms = _operands(op, isa.ADD, isa.ADDS)
    if terms is None or not op.pure or op.outputs[0].element not in isa.MUL_DST_ADD.types:
        return []

    def is_dead(register: program.VirtualRegister) -> bool:
        is_invariant = register.depth < op.outputs[0].register.depth
        return register not in live and register.splat is None and not is_invariant

    for product, addend in (terms, terms[::-1]):
        factors = _operands(feeding.get(product), isa.MUL, isa.MULS)
        if factors is None:
            continue
        (a, b), mask = factors, op.args[-1]
        if is_dead(addend.register):
            overwritten, op.instruction, op.args = addend, isa.MUL_ADD_DST, (a, b, mask)
            if feeding[product].instruction is isa.MULS and a.element in isa.AXPY.types:
                op.instruction, op.args = isa.AXPY, feeding[product].args
        elif is_dead(a.register) or is_dead(b.register):
            overwritten, other = factors if is_dead(a.register) else factors[::-1]
            op.instruction, op.args = isa.MUL_DST_ADD, (other, addend, mask)
        else:
            continue
        op.accumulates, op.fusible = True, None
        op.outputs[0].register.source = None
        return [MachineOp(isa.MOVE, (), op.outputs, (overwritten,), op.span)]
    return []
