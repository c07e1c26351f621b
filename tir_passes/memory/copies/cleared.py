"""What a clipped load leaves of its tile.

The rest of the tile is undefined, so that stale data is reported, and so that the tile can rotate
through versions. The exception is padding that the kernel has cleared, and that no load
has touched since.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.clipping import (
    Clipped,
    clip,
    in_gm,
    is_empty,
    unwritten_parts,
    with_axes,
)
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis, distinct
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.varying import ValueFlow
from ascend_lang.tir_passes.analysis.walk import Path, scalar_statements
from ascend_lang.tir_passes.ir.buffers import is_memory
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import sequence, variables
from ascend_lang.tir_passes.memory.copies.neighbours import in_opposite_arms, loops_around

# The loops in which an earlier iteration may have loaded into a part of a tile that was cleared.
# None if the part is not known to be cleared at all.
_Loops = list[tirx.Stmt] | None


class Discarded(NamedTuple):
    tile: ir.TensorRegion  # the load's target, without the padding that it must keep
    notes: tirx.Stmt  # which make the rest undefined, before the load


class ClearedPadding:
    def __init__(self, func: tirx.PrimFunc) -> None:
        self._func, self._effects = func, EffectAnalysis(func)
        self._writes, self._clears = cache(self._writes_to), cache(self._only_clears)

    def discarded(
        self, load: tirx.Stmt, tile: ir.TensorRegion, clipped: Clipped, facts: Facts
    ) -> Discarded:
        """What a load that may not fill `tile` makes undefined."""
        moved, span = clipped.dst, load.span
        everything = Discarded(tile, notes.forget(tile, span))
        if self._users[self._effects.context.base(tile.source)][0][0].same_as(load):
            return everything
        kept: dict[int, list[tirx.Stmt]] = {}
        for k, axis in enumerate(tile.region):
            band = with_axes(moved, {k: (axis.min, axis.extent)})
            sides = [part for part in unwritten_parts(band, moved, facts) if not is_empty(part)]
            found = [self._since_cleared(load, side) for side in sides]
            if found and None not in found:
                kept[k] = [loop for loops in found for loop in loops or ()]
        # With an index outside the tensor, nothing moves, and all of the tile is padding.
        skipped = None if clipped.inside is None else self._since_cleared(load, tile, whole=True)
        if not kept and skipped is None:
            return everything

        def without(axes: list[int]) -> ir.TensorRegion:
            return with_axes(tile, {k: (moved.region[k].min, moved.region[k].extent) for k in axes})

        first = without(list(kept))
        parts = [notes.forget(first, span)] if skipped is None else []
        if loops := dict.fromkeys(
            loop for each in (*kept.values(), skipped or ()) for loop in each
        ):
            stale = notes.forget(without([k for k in kept if not kept[k]]), span)
            if all(isinstance(loop, tirx.For) for loop in loops):
                has_repeated = tirx.any(*(loop.loop_var > 0 for loop in loops))
                stale = tirx.IfThenElse(has_repeated, stale, None, span)
            parts.append(stale)
        return Discarded(first, sequence(parts))

    def _since_cleared(self, load: tirx.Stmt, part: ir.TensorRegion, whole: bool = False) -> _Loops:
        """With `whole`, all of `part` must have been cleared, and not just some of it."""
        writes, nearby, positions = self._writes(self._effects.context.base(part.source))
        position = positions[load]
        own = replace(writes[position], footprint=boxes.box_of(part))
        before = (writes[at] for at in members(nearby[position] & (1 << position) - 1))
        for last in before:
            if not in_opposite_arms(last, own) and may_overlap(last, own):
                break
        else:
            return None
        limits, facts = boxes.whole_box(own.base), own.context.facts
        if not self._clears(last.stmt, own.base):
            return None
        if whole and not boxes.covers(last.base_box, own.base_box, limits, facts):
            return None
        loads = [writes[at] for at in members(nearby[position]) if _load_of(writes[at].stmt)]

        def loads_there(loop: tirx.Stmt) -> bool:
            inside = distinct(each for each in loads if loop in set(loops_around(each)))
            return any(may_overlap(each, own, loop) for each in inside)

        shared = set(loops_around(last))
        return [loop for loop in loops_around(own) if loop not in shared and loads_there(loop)]

    def _only_clears(self, stmt: tirx.Stmt, buffer: ir.Var) -> bool:
        """Whether all that a statement stores in a buffer comes from no memory."""
        found, flow = accesses(stmt, self._effects.context), ValueFlow(stmt)
        readers = {access.stmt for access in found if not access.writes and is_memory(access.base)}
        return not any(
            write.stmt in readers
            or any(map(is_memory, flow.sources(set(variables(write.stmt)) - {write.buffer})))
            for write in found
            if write.writes and write.base.same_as(buffer)
        )

    def _writes_to(self, buffer: ir.Var) -> tuple[list[Access], list[int], dict[tirx.Stmt, int]]:
        """The writes in the order of the text, those near each, and the position of each load."""
        writes: list[Access] = []
        reaches: list[Access] = []
        for stmt, facts, path in self._users[buffer]:
            context = Context(self._effects.context.bases, facts)
            for write in self._effects.of(stmt, facts).of(buffer).writes:
                reaches.append(write := replace(write, stmt=stmt, context=context, path=path))
                if (copy := _load_of(stmt)) and copy.pad_value is None:
                    moved = clip(copy, facts).dst
                    write = replace(write, buffer=moved.source, footprint=boxes.box_of(moved))
                writes.append(write)
        return writes, nearby_sets(reaches), {write.stmt: at for at, write in enumerate(writes)}

    @cached_property
    def _users(self) -> dict[ir.Var, list[tuple[tirx.Stmt, Facts, Path]]]:
        """The regions and other statements that use each buffer, or a view of it."""
        found = defaultdict(list)
        for place in scalar_statements(self._func.body, Facts.of_kernel(self._func)):
            if not isinstance(place[0], tirx.AllocBuffer | tirx.DeclBuffer):
                for buffer in set(map(self._effects.context.base, variables(place[0]))):
                    found[buffer].append(place)
        return found


def _load_of(stmt: tirx.Stmt) -> Copy | None:
    return copy if isinstance(copy := tile_op(stmt), Copy) and in_gm(copy.src) else None
