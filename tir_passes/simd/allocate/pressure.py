"""Keeps the live registers within the chip's 8 masks and, as far as it can, its 32 vectors."""

from collections import Counter
from dataclasses import replace

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import MASK_REGISTERS, VECTOR_REGISTERS
from ascend_lang.hardware.dtypes import BOOL, U8
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.simd.allocate.liveness import Live, remove_dead_steps
from ascend_lang.tir_passes.simd.allocate.program import Block, Operand, Register, Step, blocks

_CAREFUL_EVICTIONS = 8


def relieve_pressure(program: Block) -> dict[Step, Live]:
    """Make constants again where they are used, and park other masks in vector registers.

    Vectors beyond that are left for the vendor's compiler to spill. Returns what is live.
    """
    settled: set[Register] = set()  # their lives are as short as they can be
    evicted = 0
    while True:
        live = remove_dead_steps(program)
        # A few evictions are chosen one step at a time. Many go in growing batches, to save rounds.
        crowded_steps = 1 + evicted // _CAREFUL_EVICTIONS
        victims = _victims(live, settled, crowded_steps, masks=True)
        victims = victims or _victims(live, settled, crowded_steps, masks=False)
        if not victims:
            return live
        settled |= _shorten(program, victims)
        evicted += len(victims)


def _is_constant(register: Register) -> bool:
    step = register.source
    return step is not None and step.pure and not step.reads()


def _victims(
    live: dict[Step, Live], settled: set[Register], crowded_steps: int, masks: bool
) -> list[Register]:
    """Masks or vectors to evict at the first steps that have too many, the least used first."""
    limit = MASK_REGISTERS if masks else VECTOR_REGISTERS
    # Counting in a fixed order also breaks ties the same way on every run.
    uses = Counter(r for step in live for r in step.reads() if r.is_mask == masks)
    ranked = sorted(uses, key=lambda r: (not _is_constant(r), uses[r]))
    ranks = {r: at for at, r in enumerate(ranked) if masks or _is_constant(r)}
    staying, victims = set(uses), list[Register]()
    for step, after in live.items():
        if len(after) + len(step.outputs) + len(step.args) <= limit:
            continue
        own = {r for r in (*step.reads(), *step.writes()) if r.is_mask == masks}
        others = (after & staying) - own
        if (excess := len(others) + len(own) - limit) <= 0:
            continue
        if chosen := sorted((others - settled) & ranks.keys(), key=ranks.__getitem__)[:excess]:
            victims += chosen
            staying.difference_update(chosen)
            crowded_steps -= 1
            if not crowded_steps:
                break
    return victims


def _shorten(program: Block, victims: list[Register]) -> set[Register]:
    """Give each step that touches a victim a register of its own. Returns the new registers."""
    parked = {victim: Operand.of(Register(U8, "parked_mask")) for victim in victims}
    order = {victim: at for at, victim in enumerate(victims)}
    created: set[Register] = set()
    for block in blocks(program):
        rebuilt: Block = []
        for node in block:
            before, after = list[Step](), list[Step]()
            if isinstance(node, Step):
                touched = order.keys() & {*node.reads(), *node.writes()}
                for victim in sorted(touched, key=order.__getitem__):
                    created |= _evict(node, victim, parked[victim], before, after)
            rebuilt += [*before, node, *after]
        block[:] = rebuilt
    return created


def _evict(
    step: Step, victim: Register, parked: Operand, before: list[Step], after: list[Step]
) -> set[Register]:
    """Add what must run `before` and `after` a step that does without `victim`."""
    source = victim.source if _is_constant(victim) else None
    if step is source:
        return set()
    is_read, is_written = victim in step.reads(), victim in step.writes()
    local = Operand.of(Register(victim.element, victim.name))
    step.replace({victim: local.register})
    created = {local.register}
    if source:
        before.append(replace(source, outputs=(local,), span=step.span))
    elif is_read:
        everything = Operand.of(Register(BOOL))
        created.add(everything.register)
        args = (parked, constant(0, U8), everything)
        before += [
            Step(isa.CREATE_MASK, (U8.c_name,), (everything,), (), step.span),
            Step(isa.COMPARES, (U8.c_name, "CMPMODE::NE"), (local,), args, step.span),
        ]
    if is_written:
        after.insert(0, Step(isa.DUPLICATE, (), (parked,), (constant(1, U8), local), step.span))
    return created
