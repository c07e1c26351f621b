"""Gives virtual registers the variables that the emitted function declares.

The vendor's compiler assigns the physical registers. The aim here is text that reads well: no
needless copies, few variables, and names from the user's code.
"""

import math
from collections import defaultdict

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import MASK_REGISTERS, VECTOR_REGISTERS
from ascend_lang.tir_passes.simd.allocate.liveness import Live
from ascend_lang.tir_passes.simd.allocate.program import Block, Register, Step, blocks, steps

Conflicts = dict[Register, set[Register]]

_CONSTANT_NAMES = {0: "zero", 1: "one", math.inf: "infinity", -math.inf: "minus_infinity"}


def allocate(program: Block, live: dict[Step, Live]) -> list[Register]:
    """Rewrite the steps onto as few registers as reads well, and return those."""
    conflicts = _conflicts(live)
    _rename(program, _coalesce(program, conflicts))
    chosen = _share(program, conflicts)
    _rename(program, chosen)
    return list(dict.fromkeys(chosen.values()))


def _is_copy(step: Step) -> bool:
    return step.instruction is isa.MOVE and len(step.args) == 1


def _may_overwrite_source(step: Step) -> bool:
    """Not so for the vendor's software sequences, nor where lanes change places or sizes."""
    instruction = step.instruction
    if instruction.form is isa.Form.OTHER:
        return instruction in (isa.MOVE, isa.DUPLICATE)
    is_exact_form = any(argument.startswith("&") for argument in step.template)
    return not is_exact_form and step.outputs[0].element not in instruction.software


def _conflicts(live: dict[Step, Live]) -> Conflicts:
    conflicts: Conflicts = defaultdict(set)
    for step, after in live.items():
        for written in step.writes():
            others = set(after).union(step.writes())
            if _is_copy(step):
                others -= set(step.reads())
            elif not _may_overwrite_source(step):
                others.update(step.reads())
            for other in others - {written}:
                conflicts[written].add(other)
                conflicts[other].add(written)
    return conflicts


def _merge(kept: Register, gone: Register, conflicts: Conflicts) -> None:
    for other in conflicts.pop(gone, ()):
        conflicts[other].discard(gone)
        conflicts[other].add(kept)
        conflicts[kept].add(other)


def _coalesce(program: Block, conflicts: Conflicts) -> dict[Register, Register]:
    """Make the two sides of each copy one register, unless they differ while both are needed."""
    merged: dict[Register, Register] = {}

    def survivor(register: Register) -> Register:
        while register in merged:
            register = merged[register]
        return register

    for step in filter(_is_copy, steps(program)):
        pair = [survivor(register) for register in (*step.reads(), *step.writes())]
        # A mutable register keeps its name: it has no one source.
        kept, gone = sorted(pair, key=lambda r: (r.name is None, r.source is not None))
        if kept is not gone and gone not in conflicts[kept]:
            merged[gone] = kept
            _merge(kept, gone, conflicts)
    return {register: survivor(register) for register in merged}


def _rename(program: Block, registers: dict[Register, Register]) -> None:
    for step in steps(program):
        step.replace(registers)
    for block in blocks(program):
        block[:] = (
            node
            for node in block
            if not (isinstance(node, Step) and _is_copy(node) and node.reads() == node.writes())
        )


def _share(program: Block, conflicts: Conflicts) -> dict[Register, Register]:
    """Let each register take the place of an earlier one, where that suits its name."""
    chosen: dict[Register, Register] = {}
    declared: list[Register] = []
    for step in steps(program):
        for register in (*step.reads(), *step.writes()):
            if register in chosen:
                continue
            register.name = register.name or _constant_name(register)
            alike = [r for r in declared if r.is_mask == register.is_mask]
            free = [
                r for r in alike if r.element is register.element and r not in conflicts[register]
            ]
            suitable = [r for r in free if r.name == register.name]
            if register.name is None:  # an intermediate value updates its operand in place
                operands = [chosen.get(r) for r in step.reads()]
                suitable = [r for r in operands if r in free and r and not _is_fixed(r)] + suitable
            if len(alike) >= (MASK_REGISTERS if register.is_mask else VECTOR_REGISTERS):
                suitable += free
            chosen[register] = suitable[0] if suitable else register
            if suitable:
                _merge(suitable[0], register, conflicts)
            else:
                declared.append(register)
    return chosen


def _is_fixed(register: Register) -> bool:
    """Whether its name says what it holds, so that another value in it would mislead."""
    return register.source is not None and register.source.pure and not register.source.reads()


def _constant_name(register: Register) -> str | None:
    scalar = register.splat
    if isinstance(scalar, tirx.IntImm | tirx.FloatImm):
        return _CONSTANT_NAMES.get(scalar.value, "constant")
    return str(scalar.name) if isinstance(scalar, ir.Var) else None
