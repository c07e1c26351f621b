"""Whether anything of value lies beside the slice that a load writes."""

from dataclasses import dataclass
from functools import cached_property

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.boxes import Box, Interval
from ascend_lang.tir_passes.analysis.clipping import with_axes
from ascend_lang.tir_passes.analysis.effects import Footprints
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, static_shape, view_bases
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import statements
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.memory.copies.bursts import block_elements, has_aligned_rows


@dataclass(frozen=True, eq=False)
class _Write:
    stmt: tirx.Stmt
    box: Box  # of constants
    path: tuple[tuple[tirx.Stmt, int], ...]  # the loops and branches around it, and which body

    @property
    def loops(self) -> list[tirx.Stmt]:
        """Those within one core."""
        return [stmt for stmt, _ in self.path[1:] if not isinstance(stmt, tirx.IfThenElse)]

    def excludes(self, other: "_Write") -> bool:
        """Whether the two lie in opposite arms of a branch."""
        return any(
            a.same_as(b) and j != k for (a, j), (b, k) in zip(self.path, other.path, strict=False)
        )


def _open_axes(tile: ir.TensorRegion) -> dict[int, int]:
    """The start of each axis that has a constant start and a run-time length."""
    starts = {k: known_int(a.min) for k, a in enumerate(tile.region) if known_int(a.extent) is None}
    return {k: start for k, start in starts.items() if start is not None}


def _within(inner: Interval, outer: Interval) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


class Neighbours:
    """Answers for the loads of one kernel, each given by its statement."""

    def __init__(self, func: tirx.PrimFunc) -> None:
        self._func = func

    def tile(self, load: tirx.Stmt, dst: ir.TensorRegion, facts: Facts) -> ir.TensorRegion:
        """The tile that a load starts afresh. That is its destination, and sometimes more.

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
        # What an earlier loop over such tiles wrote is leftovers too.
        firsts = {loop: write for write in reversed(earlier) for loop in write.loops}
        over_tiles = {
            loop
            for loop, write in firsts.items()
            if isinstance(op := tile_op(write.stmt), Copy) and _open_axes(op.dst)
        }.difference(own.loops)
        kept = [write for write in earlier if not over_tiles.intersection(write.loops)]
        return tile if all(boxes.apart(box, write.box, Facts()) for write in kept) else dst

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
        return all(
            boxes.apart(reach, write.box, Facts())
            or all(_within(write.box[k], hull[k]) for k in sharing)
            for write in earlier + [w for w in later if set(w.loops).intersection(own.loops)]
        )

    def _others(self, load: tirx.Stmt, buffer: ir.Var) -> tuple[_Write, list[_Write], list[_Write]]:
        """A load's own write, the writes to its buffer that lead up to it, and the others."""
        writes = self._writes[buffer]
        position = next(k for k, write in enumerate(writes) if write.stmt.same_as(load))
        own = writes[position]
        earlier = [write for write in writes[:position] if not write.excludes(own)]
        return (
            own,
            earlier,
            [write for write in writes if write is not own and write not in earlier],
        )

    @cached_property
    def _writes(self) -> dict[ir.Var, list[_Write]]:
        """The writes to each UB buffer, in the order of the text. Views have no entry."""
        footprints, views = Footprints(self._func), view_bases(self._func)
        found: dict[ir.Var, list[_Write]] = {}

        def walk(body: tirx.Stmt, facts: Facts, path: tuple[tuple[tirx.Stmt, int], ...]) -> None:
            for stmt in statements(body):
                bodies = scalar_bodies(stmt, facts)
                for number, (inner, inside) in enumerate(bodies):
                    walk(inner, inside, (*path, (stmt, number)))
                for write in () if bodies else footprints.of(stmt, facts).writes:
                    if scope_of(write.buffer) == UB and write.buffer not in views:
                        hull = boxes.constant_hull(write.box, boxes.whole_box(write.buffer), facts)
                        found.setdefault(write.buffer, []).append(_Write(stmt, hull, path))

        walk(self._func.body, Facts.of_kernel(self._func), ())
        return found
