"""Keeps the live masks, and as far as it can the live vectors, within the register files."""

from collections import Counter
from dataclasses import replace

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, U8
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.simd.allocate.liveness import Liveness, remove_dead_ops
from ascend_lang.tir_passes.simd.allocate.program import (
    Block,
    MachineOp,
    RegisterOperand,
    VirtualRegister,
    blocks,
)

_CAREFUL_EVICTIONS = 8


def relieve_pressure(body: Block, masks: int, vectors: int) -> Liveness:
    """Rematerialise constants at their uses, and spill other masks to vector registers.

    At most `masks` stay live, but vectors may still exceed `vectors`. Returns what is live.
    """
    minimal: set[VirtualRegister] = set()  # their live ranges are as short as they can be
    evicted = 0
    while True:
        live = remove_dead_ops(body)
        # A few evictions are chosen one op at a time. Many go in growing batches, to save rounds.
        crowded = 1 + evicted // _CAREFUL_EVICTIONS
        victims = _victims(live, minimal, crowded, masks, masks=True)
        victims = victims or _victims(live, minimal, crowded, vectors, masks=False)
        if not victims:
            return live
        minimal |= _split_live_ranges(body, victims)
        evicted += len(victims)


def _victims(
    live: Liveness, minimal: set[VirtualRegister], crowded: int, limit: int, masks: bool
) -> list[VirtualRegister]:
    """Masks or vectors to evict, least used first, at the first `crowded` ops over the limit."""
    # Counting in a fixed order also breaks ties the same way on every run.
    uses = Counter(r for op in live for r in op.reads() if r.is_mask == masks)
    ranked = sorted(uses, key=lambda r: (not r.is_constant, uses[r]))
    ranks = {r: at for at, r in enumerate(ranked) if masks or r.is_constant}
    staying, victims = set(uses), list[VirtualRegister]()
    for op, after in live.items():
        if len(after) + len(op.outputs) + len(op.args) <= limit:
            continue
        own = {r for r in (*op.reads(), *op.writes()) if r.is_mask == masks}
        others = (after & staying) - own
        if (excess := len(others) + len(own) - limit) <= 0:
            continue
        if chosen := sorted((others - minimal) & ranks.keys(), key=ranks.__getitem__)[:excess]:
            victims += chosen
            staying.difference_update(chosen)
            crowded -= 1
            if not crowded:
                break
    return victims


def _split_live_ranges(body: Block, victims: list[VirtualRegister]) -> set[VirtualRegister]:
    """Give each op that touches a victim a register of its own. Returns the new registers.

    Ops in a row that use the same constant share it.
    """
    parked = {victim: RegisterOperand.of(VirtualRegister(U8, "parked_mask")) for victim in victims}
    order = {victim: at for at, victim in enumerate(victims)}
    created: set[VirtualRegister] = set()
    for block in blocks(body):
        rebuilt: Block = []
        remade: dict[VirtualRegister, VirtualRegister] = {}  # the constant of the op just before
        for node in block:
            before, after = list[MachineOp](), list[MachineOp]()
            used = (*node.reads(), *node.writes()) if isinstance(node, MachineOp) else ()
            touched = sorted(order.keys() & used, key=order.__getitem__)
            if isinstance(node, MachineOp) and touched == list(remade):
                node.replace(remade)
            elif isinstance(node, MachineOp):
                for victim in touched:
                    created |= _evict(node, victim, parked[victim], before, after)
                is_alone = len(touched) == len(before) == 1 and touched[0].is_constant
                remade = {touched[0]: before[0].outputs[0].register} if is_alone else {}
            else:
                remade = {}
            rebuilt += [*before, node, *after]
        block[:] = rebuilt
    return created


def _evict(
    op: MachineOp,
    victim: VirtualRegister,
    parked: RegisterOperand,
    before: list[MachineOp],
    after: list[MachineOp],
) -> set[VirtualRegister]:
    """Replace `victim` in `op` by a new register, which is filled `before` and saved `after`."""
    source = victim.source if victim.is_constant else None
    if op is source:
        return set()
    is_read, is_written = victim in op.reads(), victim in op.writes()
    local = RegisterOperand.of(VirtualRegister(victim.element, victim.name))
    op.replace({victim: local.register})
    created = {local.register}
    if source:
        before.append(replace(source, outputs=(local,), span=op.span))
    elif is_read:
        everything = RegisterOperand.of(VirtualRegister(BOOL))
        created.add(everything.register)
        args = (parked, constant(0, U8), everything)
        before += [
            MachineOp(isa.CREATE_MASK, (U8.c_name,), (everything,), (), op.span),
            MachineOp(isa.COMPARES, (U8.c_name, "CMPMODE::NE"), (local,), args, op.span),
        ]
    if is_written:
        after.insert(0, MachineOp(isa.DUPLICATE, (), (parked,), (constant(1, U8), local), op.span))
    return created
