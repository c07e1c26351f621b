"""Whether a load's padding would overwrite live data next to its slice.

A load writes whole 32-byte blocks, so it may go straight into its tile only if the rest of those
blocks holds nothing that is read later.
"""

from dataclasses import replace
from functools import cached_property

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.boxes import Box, Interval
from ascend_lang.tir_passes.analysis.clipping import with_axes
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.walk import scalar_statements
from ascend_lang.tir_passes.ir.buffers import is_on_chip, static_shape
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.memory.copies.bursts import block_elements, has_aligned_rows


def loops_around(write: Access) -> list[tirx.Stmt]:
    """The loops around a write, without the one over the cores."""
    return [stmt for stmt, _ in write.path[1:] if not isinstance(stmt, tirx.IfThenElse)]


def in_opposite_arms(a: Access, b: Access) -> bool:
    return any(x.same_as(y) and j != k for (x, j), (y, k) in zip(a.path, b.path, strict=False))


def _overlapping(load: Access, box: Box, writes: list[Access]) -> list[Access]:
    """The writes that reach into a box of the load's buffer. Of those with equal boxes, one."""
    probe = load.with_box(box)
    return [write for write in {w.box: w for w in writes}.values() if may_overlap(probe, write)]


def _open_axes(tile: ir.TensorRegion) -> dict[int, int]:
    """The start of each axis that has a constant start and a run-time length."""
    starts = {k: known_int(a.min) for k, a in enumerate(tile.region) if known_int(a.extent) is None}
    return {k: start for k, start in starts.items() if start is not None}


class Neighbours:
    """Answers for the loads of one kernel, each given by its statement."""

    def __init__(self, func: tirx.PrimFunc) -> None:
        self._func = func

    def tile(self, load: tirx.Stmt, dst: ir.TensorRegion, facts: Facts) -> ir.TensorRegion:
        """The part of the buffer whose old contents a load discards: at least its destination.

        `x[:n]` is a tile clipped by hand, unless the kernel has put something else into `x`
        first. What an earlier, longer tile left after it counts as undefined.
        """
        shape, starts = static_shape(dst.source), _open_axes(dst)
        if not starts or dst.source not in self._writes:
            return dst
        longest = {k: facts.extremes(dst.region[k].extent)[1] for k in starts}
        tile = with_axes(dst, {k: (s, min(longest[k], shape[k] - s)) for k, s in starts.items()})
        box = boxes.constant_hull(boxes.box_of(tile), boxes.whole_box(dst.source), facts)
        own, earlier, _ = self._others(load, dst.source)
        # What an earlier loop over such clipped tiles wrote counts as undefined too.
        firsts = {loop: write for write in reversed(earlier) for loop in loops_around(write)}
        over_tiles = {
            loop
            for loop, write in firsts.items()
            if isinstance(op := tile_op(write.stmt), Copy) and _open_axes(op.dst)
        }.difference(loops_around(own))
        kept = [write for write in earlier if over_tiles.isdisjoint(loops_around(write))]
        return dst if _overlapping(own, box, kept) else tile

    def are_unused(self, load: tirx.Stmt, tile: ir.TensorRegion, facts: Facts) -> bool:
        """Whether nothing is ever kept in the rest of the blocks that `tile` touches."""
        buffer, block = tile.source, block_elements(tile.source)
        if buffer not in self._writes:
            return False
        box, limits = boxes.box_of(tile), boxes.whole_box(buffer)
        sharing = [len(box) - 1] if has_aligned_rows(buffer) else range(len(box))
        if any(box[k].expressions for k in sharing):
            return False
        hull, reach = boxes.constant_hull(box, limits, facts), limits
        if has_aligned_rows(buffer):
            start, end = hull[-1]
            reach = (*hull[:-1], Interval(start - start % block, end + -end % block))
        own, earlier, later = self._others(load, buffer)
        around = set(loops_around(own))
        live = earlier + [write for write in later if not around.isdisjoint(loops_around(write))]
        return all(
            hull[k].start <= write.box[k].start and write.box[k].end <= hull[k].end
            for write in _overlapping(own, reach, live)
            for k in sharing
        )

    def _others(self, load: tirx.Stmt, buffer: ir.Var) -> tuple[Access, list[Access], list[Access]]:
        """A load's own write, the writes to its buffer that lead up to it, and the others."""
        writes = self._writes[buffer]
        position = next(k for k, write in enumerate(writes) if write.stmt.same_as(load))
        own, earlier, later = writes[position], list[Access](), writes[position + 1 :]
        for write in writes[:position]:
            (later if in_opposite_arms(write, own) else earlier).append(write)
        return own, earlier, later

    @cached_property
    def _writes(self) -> dict[ir.Var, list[Access]]:
        """The writes to each UB buffer as boxes of constants, in the order of the text.

        A region counts as one statement. Views have no entry.
        """
        effects = EffectAnalysis(self._func)
        found: dict[ir.Var, list[Access]] = {}
        for stmt, facts, path in scalar_statements(self._func.body, Facts.of_kernel(self._func)):
            for write in effects.of(stmt, facts).writes:
                if is_on_chip(write.buffer):
                    hull = boxes.constant_hull(write.box, boxes.whole_box(write.buffer), facts)
                    placed = replace(write, footprint=hull, stmt=stmt, path=path)
                    found.setdefault(write.buffer, []).append(placed)
        return found
