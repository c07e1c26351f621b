"""Keeps the live registers within the chip's 8 masks and, as far as it can, its 32 vectors."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import MASK_REGISTERS, VECTOR_REGISTERS
from ascend_lang.hardware.dtypes import BOOL, U8
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.legalise.liveness import Live, remove_dead_steps
from ascend_lang.tir_passes.legalise.program import Block, Operand, Register, Step, blocks


def relieve_pressure(program: Block) -> dict[Step, Live]:
    """Make constants again where they are used, and park other masks in vector registers.

    Vectors beyond that are left for the vendor's compiler to spill. Returns what is live.
    """
    settled: set[Register] = set()  # their lives are as short as they can be
    while True:
        live = remove_dead_steps(program)
        victims = _victims(live, settled, MASK_REGISTERS, lambda register: register.is_mask)
        victims = victims or _victims(live, settled, VECTOR_REGISTERS, lambda r: not r.is_mask)
        if not victims:
            return live
        for victim in victims:
            settled |= _shorten(program, victim)


def _is_constant(register: Register) -> bool:
    step = register.source
    return step is not None and step.pure and not step.reads()


def _victims(
    live: dict[Step, Live], settled: set[Register], limit: int, counts: Callable[[Register], bool]
) -> list[Register]:
    """Registers to evict at the first step that has too many, the least used first."""
    for step, after in live.items():
        if len(after) + len(step.outputs) + len(step.args) <= limit:
            continue
        own = {*step.reads(), *step.writes()}
        crowd = {register for register in after | own if counts(register)}
        candidates = {r for r in crowd - own - settled if r.is_mask or _is_constant(r)}
        if len(crowd) > limit and candidates:
            # Counting in a fixed order also breaks ties the same way on every run.
            uses = Counter(r for other in live for r in other.reads() if r in candidates)
            return sorted(uses, key=lambda r: (not _is_constant(r), uses[r]))[: len(crowd) - limit]
    return []


def _shorten(program: Block, victim: Register) -> set[Register]:
    """Give each step that touches `victim` a register of its own. Returns the new registers."""
    source = victim.source if _is_constant(victim) else None
    parked = Operand.of(Register(U8, "parked_mask"))
    created = set()
    for block in blocks(program):
        rebuilt: Block = []
        for node in block:
            rebuilt.append(node)
            if not isinstance(node, Step) or node is source:
                continue
            is_read, is_written = victim in node.reads(), victim in node.writes()
            if not (is_read or is_written):
                continue
            local = Operand.of(Register(victim.element, victim.name))
            node.replace({victim: local.register})
            created.add(local.register)
            if source:
                rebuilt[-1:-1] = [replace(source, outputs=(local,), span=node.span)]
            elif is_read:
                everything = Operand.of(Register(BOOL))
                created.add(everything.register)
                args = (parked, constant(0, U8), everything)
                rebuilt[-1:-1] = [
                    Step(isa.CREATE_MASK, (U8.c_name,), (everything,), (), node.span),
                    Step(isa.COMPARES, (U8.c_name, "CMPMODE::NE"), (local,), args, node.span),
                ]
            if is_written:
                rebuilt.append(
                    Step(isa.DUPLICATE, (), (parked,), (constant(1, U8), local), node.span)
                )
        block[:] = rebuilt
    return created
