"""Gives virtual registers the variables that the emitted function declares.

The vendor's compiler assigns the physical registers. The aim here is text that reads well: no
needless copies, few variables, and names from the user's code.
"""

import math
from collections import defaultdict

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.target import Target
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.liveness import Liveness
from ascend_lang.tir_passes.simd.allocate.program import Block, MachineOp, VirtualRegister

Conflicts = dict[VirtualRegister, set[VirtualRegister]]  # the interference graph
Renaming = dict[VirtualRegister, VirtualRegister]

_CONSTANT_NAMES = {0: "zero", 1: "one", math.inf: "infinity", -math.inf: "minus_infinity"}


def assign_variables(body: Block, conflicts: Conflicts, target: Target) -> list[VirtualRegister]:
    """Rewrite the ops so that registers share variables. Returns one register for each."""
    chosen = _colour(body, conflicts, target)
    _rename(body, chosen)
    return list(dict.fromkeys(chosen.values()))


def _is_copy(op: MachineOp) -> bool:
    return op.instruction is isa.MOVE and len(op.args) == 1


def _may_overwrite_source(op: MachineOp) -> bool:
    is_exact_form = any(argument.startswith("&") for argument in op.template)  # a software sequence
    return not is_exact_form and op.instruction.may_overwrite_source(op.outputs[0].element)


def _copy_groups(live: Liveness) -> dict[VirtualRegister, set[VirtualRegister]]:
    """For each register that is copied, all those that a chain of copies joins it to."""
    groups: dict[VirtualRegister, set[VirtualRegister]] = {}
    for op in filter(_is_copy, live):
        pair = (groups.setdefault(r, {r}) for r in (*op.reads(), *op.writes()))
        smaller, larger = sorted(pair, key=len)
        if smaller is not larger:
            larger |= smaller
            groups.update(dict.fromkeys(smaller, larger))
    return groups


def interference(live: Liveness, only_copies: bool = False) -> Conflicts:
    """The whole graph, or with `only_copies` the far smaller part that `coalesce` looks at."""
    conflicts: Conflicts = defaultdict(set)
    groups = _copy_groups(live) if only_copies else {}
    for op, after in live.items():
        for written in op.writes():
            rivals = after & groups.get(written, set()) if only_copies else after
            others = set(rivals).union(op.writes())
            if _is_copy(op):
                others -= set(op.reads())
            elif not _may_overwrite_source(op):
                others.update(op.reads())
            for other in others - {written}:
                conflicts[written].add(other)
                conflicts[other].add(written)
    return conflicts


def _merge(kept: VirtualRegister, gone: VirtualRegister, conflicts: Conflicts) -> None:
    for other in conflicts.pop(gone, ()):
        conflicts[other].discard(gone)
        conflicts[other].add(kept)
        conflicts[kept].add(other)


def coalesce(body: Block, conflicts: Conflicts) -> set[VirtualRegister]:
    """Make the two sides of each copy one register, unless they differ while both are needed.

    Returns the registers that have taken others in.
    """
    merged: Renaming = {}

    def survivor(register: VirtualRegister) -> VirtualRegister:
        while register in merged:
            register = merged[register]
        return register

    for op in filter(_is_copy, program.ops_in(body)):
        pair = [survivor(register) for register in (*op.reads(), *op.writes())]
        # A mutable register keeps its name: it has no one source.
        kept, gone = sorted(pair, key=lambda r: (r.name is None, r.source is not None))
        if kept is not gone and gone not in conflicts[kept]:
            merged[gone] = kept
            _merge(kept, gone, conflicts)
    renaming = {register: survivor(register) for register in merged}
    _rename(body, renaming)
    return set(renaming.values())


def _rename(body: Block, registers: Renaming) -> None:
    for op in program.ops_in(body):
        op.replace(registers)
    needless = {op for op in program.ops_in(body) if _is_copy(op) and op.reads() == op.writes()}
    for block in program.blocks(body):
        block[:] = (node for node in block if node not in needless)


def _colour(body: Block, conflicts: Conflicts, target: Target) -> Renaming:
    """Let each register reuse the variable of an earlier one, unless its name would mislead.

    Once there are as many variables as the chip has registers, any free one will do.
    """
    chosen: Renaming = {}
    declared: list[VirtualRegister] = []
    for op in program.ops_in(body):
        for register in (*op.reads(), *op.writes()):
            if register in chosen:
                continue
            register.name = register.name or _constant_name(register)
            alike = [r for r in declared if r.is_mask == register.is_mask]
            taken = conflicts[register]
            free = [r for r in alike if r.element is register.element and r not in taken]
            suitable = [r for r in free if r.name == register.name]
            if register.name is None:  # an intermediate value updates its operand in place
                operands = [chosen.get(r) for r in op.reads()]
                suitable = [r for r in operands if r in free and r and not r.is_constant] + suitable
            limit = target.mask_registers if register.is_mask else target.vector_registers
            if len(alike) >= limit:
                suitable += free
            chosen[register] = suitable[0] if suitable else register
            if suitable:
                _merge(suitable[0], register, conflicts)
            else:
                declared.append(register)
    return chosen


def _constant_name(register: VirtualRegister) -> str | None:
    scalar = register.splat
    if isinstance(scalar, tirx.IntImm | tirx.FloatImm):
        return _CONSTANT_NAMES.get(scalar.value, "constant")
    return str(scalar.name) if isinstance(scalar, ir.Var) else None
