"""Which registers still matter after each step."""

from collections.abc import Collection

from ascend_lang.tir_passes.simd.allocate.program import Block, Branch, Loop, Register, Step, blocks

Live = frozenset[Register]


def live_after(program: Block, without: Collection[Step] = ()) -> dict[Step, Live]:
    """The registers whose contents a later step needs. Steps that are not needed have no entry."""
    found: dict[Step, Live] = {}

    def live_before(block: Block, live: Live) -> Live:
        for node in reversed(block):
            if isinstance(node, Step):
                written = node.writes()
                if (node.has_effect and node not in without) or not live.isdisjoint(written):
                    found[node] = live
                    live = live.difference(written).union(node.reads())
            elif isinstance(node, Loop):
                while not (needed := live_before(node.body, live)) <= live:
                    live |= needed
            elif isinstance(node, Branch):
                live = live_before(node.body, live) | live_before(node.otherwise, live)
        return live

    live_before(program, frozenset())
    return found


def remove_dead_steps(program: Block) -> dict[Step, Live]:
    """Drop the steps that are not needed, and loops that are left empty. Returns `live_after`."""
    live = live_after(program)

    def is_needed(node: object) -> bool:
        if isinstance(node, Loop | Branch):
            return bool(node.body or (isinstance(node, Branch) and node.otherwise))
        return not isinstance(node, Step) or node in live

    for block in reversed(list(blocks(program))):
        block[:] = filter(is_needed, block)
    return live
