"""Liveness of registers, and the removal of dead ops."""

from collections.abc import Collection
from itertools import pairwise

from ascend_lang.hardware import isa
from ascend_lang.tir_passes.simd.allocate.program import (
    CHECK_LANES,
    Block,
    MachineBranch,
    MachineLoop,
    MachineOp,
    VirtualRegister,
    blocks,
    ops_in,
)

Live = frozenset[VirtualRegister]


def live_after(program: Block, without: Collection[MachineOp] = ()) -> dict[MachineOp, Live]:
    """The registers whose contents a later op needs. Steps that are not needed have no entry."""
    found: dict[MachineOp, Live] = {}

    def live_before(block: Block, live: Live) -> Live:
        for node in reversed(block):
            if isinstance(node, MachineOp):
                written = node.writes()
                if (node.has_effect and node not in without) or not live.isdisjoint(written):
                    found[node] = live
                    live = live.difference(written).union(node.reads())
            elif isinstance(node, MachineLoop):
                while not (needed := live_before(node.body, live)) <= live:
                    live |= needed
            elif isinstance(node, MachineBranch):
                live = live_before(node.body, live) | live_before(node.otherwise, live)
        return live

    live_before(program, frozenset())
    return found


def remove_dead_ops(program: Block) -> dict[MachineOp, Live]:
    """Drop the ops that are not needed, and loops that are left empty. Returns `live_after`."""
    live = live_after(program)

    def is_needed(node: object) -> bool:
        if isinstance(node, MachineLoop | MachineBranch):
            return bool(node.body or (isinstance(node, MachineBranch) and node.otherwise))
        return not isinstance(node, MachineOp) or node in live

    for block in reversed(list(blocks(program))):
        block[:] = filter(is_needed, block)
    return live


def ops_for_checks(program: Block) -> set[MachineOp]:
    """The index checks, and the ops that only they need. A device runs neither."""
    ordered = list(ops_in(program))
    checks = {op for op in ordered if op.instruction is CHECK_LANES}
    if not checks:
        return checks
    found = set(ordered) - live_after(program, without=checks).keys()
    pairs = pairwise(ordered)
    return found | {a for a, b in pairs if a.instruction is isa.LOAD_UNALIGNED_PRE and b in found}
