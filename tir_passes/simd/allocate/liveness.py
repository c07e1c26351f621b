"""Liveness of registers, and the removal of dead ops."""

from collections.abc import Collection
from itertools import pairwise

from ascend_lang.hardware import isa
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.program import Block, MachineOp, VirtualRegister

Live = frozenset[VirtualRegister]
Liveness = dict[MachineOp, Live]  # what is live after each op
Boundaries = dict[object, tuple[Live, Live]]  # what is live before and after each loop and branch


def live_after(
    body: Block, without: Collection[MachineOp] = (), boundaries: Boundaries | None = None
) -> Liveness:
    """The registers whose contents a later op needs. Ops that are not needed have no entry.

    It also fills in `boundaries`, if given.
    """
    found: Liveness = {}

    def live_before(block: Block, live: Live) -> Live:
        for node in reversed(block):
            after = live
            if isinstance(node, MachineOp):
                written = node.writes()
                if (node.has_effect and node not in without) or not live.isdisjoint(written):
                    found[node] = live
                    live = live.difference(written).union(node.reads())
            elif isinstance(node, program.MachineLoop):
                while not (needed := live_before(node.body, live)) <= live:
                    live |= needed
            elif isinstance(node, program.MachineBranch):
                live = live_before(node.body, live) | live_before(node.otherwise, live)
            if boundaries is not None and program.bodies(node):
                boundaries[node] = live, after
        return live

    live_before(body, frozenset())
    return found


def remove_dead_ops(body: Block) -> Liveness:
    """Drop the ops that are not needed, and loops that are left empty. Returns `live_after`."""
    live = live_after(body)

    def is_needed(node: object) -> bool:
        if inner := program.bodies(node):
            return any(inner)
        return not isinstance(node, MachineOp) or node in live

    for block in reversed(list(program.blocks(body))):
        block[:] = filter(is_needed, block)
    return live


def ops_for_checks(body: Block) -> set[MachineOp]:
    """The index checks and the prints, and the ops that only they need. A device runs neither."""
    ordered = list(program.ops_in(body))
    checks = {op for op in ordered if op.instruction in program.FOR_THE_EMULATOR}
    if not checks:
        return checks
    found = set(ordered) - live_after(body, without=checks).keys()
    pairs = pairwise(ordered)
    return found | {a for a, b in pairs if a.instruction is isa.LOAD_UNALIGNED_PRE and b in found}
