"""Turn every copy outside a region into copies that DMA can do alone.

Leaves: each such copy is between GM and the UB, keeps its type, has no `pad_value` and stays
inside its tensor. A load may overwrite the rest of the blocks that it touches. All else is done by
SIMD regions, on scratch tiles where needed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import FLAG_IDS, REGISTER_BYTES
from ascend_lang.hardware.target import KIB
from ascend_lang.tir_passes.analysis import clipping
from ascend_lang.tir_passes.analysis.accesses import accesses
from ascend_lang.tir_passes.analysis.clipping import in_gm, is_empty, reshapes, with_axes
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.buffers import (
    region_of,
    static_shape,
    storage_bytes,
    view_bases,
    whole,
)
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, tile_op, tile_ops_in
from ascend_lang.tir_passes.ir.regions import NUM_STAGES, loop, simd_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, element_type, known_int, widened
from ascend_lang.tir_passes.memory.copies import bursts
from ascend_lang.tir_passes.memory.copies.cleared import ClearedPadding
from ascend_lang.tir_passes.memory.copies.neighbours import Neighbours
from ascend_lang.tir_passes.options import Options

_RELAY_BYTES = 16 * KIB  # the piece in which a copy from GM to GM passes through the UB
_SHORT_RELAY_BYTES = 4 * KIB  # such a copy spends most of its time waiting


def stage_copies(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    neighbours, padding, bases = Neighbours(func), ClearedPadding(func), view_bases(func)
    versions = 1 if options.pack_rows else _relay_versions(func)

    def stage(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        copy = tile_op(stmt)
        if not isinstance(copy, Copy):
            return stmt
        clipped, builder = clipping.clip(copy, facts), _CopyBuilder(facts, copy.span)
        if not in_gm(copy.dst):
            tile = neighbours.tile(stmt, copy.dst, facts)
            is_filled = clipped.complete and tile.same_as(copy.dst)
            fresh = None if is_filled else notes.forget(tile, copy.span)
            if not clipped.complete and copy.pad_value is None:
                tile, fresh = padding.discarded(stmt, tile, clipped, facts)
            may_pad = bursts.owns_blocks(tile, facts) or neighbours.are_unused(stmt, tile, facts)
            return _load(copy, clipped, fresh, may_pad, builder)
        if not in_gm(copy.src):
            return _branch(clipped.inside, builder.move(clipped.src, clipped.dst), None, copy.span)
        *_, read, write = accesses(Copy(clipped.src, clipped.dst).stmt(), Context(bases, facts))
        relay = builder.relay(clipped.src, clipped.dst, may_overlap(read, write), versions)
        return _branch(clipped.inside, relay, None, copy.span)

    return rewrite_scalar_side(func, stage)


def _relay_versions(func: tirx.PrimFunc) -> int:
    """The versions of the scratch tile of a short copy from GM to GM: one for each free flag id."""
    stores = [op for op in tile_ops_in(func.body) if isinstance(op, Copy) and in_gm(op.dst)]
    return FLAG_IDS // len(stores) if stores and all(in_gm(op.src) for op in stores) else 1


def _branch(
    condition: ir.Expr | None, then: tirx.Stmt, otherwise: tirx.Stmt | None, span: ir.Span | None
) -> tirx.Stmt:
    if condition is None or known_int(condition) == 1:
        return then
    if known_int(condition) == 0:
        return sequence([otherwise])
    return tirx.IfThenElse(condition, then, otherwise, span)


def _load(
    copy: Copy,
    clipped: clipping.Clipped,
    fresh: tirx.Stmt | None,
    may_pad: bool,
    builder: "_CopyBuilder",
) -> tirx.Stmt:
    """`fresh` makes the old contents of the tile undefined."""
    span = copy.span
    moved = builder.move(clipped.src, clipped.dst, may_pad)
    if copy.pad_value is None or clipped.complete:
        return sequence([fresh, _branch(clipped.inside, moved, None, span)])

    def padded(parts: Sequence[ir.TensorRegion]) -> tirx.Stmt:
        return simd_region(sequence(Fill(p, copy.pad_value, span).stmt() for p in parts), span)

    # Padding comes after the load, so that the load need not wait for the vector pipe.
    unwritten = clipping.unwritten_parts(copy.dst, clipped.dst, builder.facts)
    if parts := [part for part in unwritten if not is_empty(part)]:
        tests = [clipping.holds_elements(part, builder.facts) for part in parts]
        needed = None if any(test is None for test in tests) else tirx.any(*tests)
        moved = sequence([moved, _branch(needed, padded(parts), None, span)])
    return sequence([fresh, _branch(clipped.inside, moved, padded([copy.dst]), span)])


def _scratch(name: str, shape: Sequence[int], like: ir.Var, span: ir.Span | None) -> ir.Var:
    """A tile of `like`'s type whose rows start on blocks."""
    pitch = shape[-1] + -shape[-1] % bursts.block_elements(like)
    return bursts.pitched_tile(name, shape, element_type(like), pitch, span)


def _corner(buffer: ir.Var, extents: Sequence[Index]) -> ir.TensorRegion:
    """The start of `buffer`, with `extents` on its first axes."""
    rank = len(buffer.shape)
    return region_of(buffer, [0] * rank, [*extents, *[1] * (rank - len(extents))])


@dataclass(frozen=True)
class _CopyBuilder:
    """Builds the statements for clipped copies at one place in the kernel."""

    facts: Facts
    span: ir.Span | None

    def move(self, src: ir.TensorRegion, dst: ir.TensorRegion, may_pad: bool = False) -> tirx.Stmt:
        """Copy between GM and the UB. `may_pad` lets a load overwrite the rest of its blocks."""
        if is_empty(src):
            return sequence([])
        loads = in_gm(src)
        gm, ub = (src, dst) if loads else (dst, src)
        if bursts.is_direct(gm, ub, loads, may_pad, self.facts):
            return self._copy(src, dst)
        pieces = self._cut_at_blocks(gm, ub, loads)
        if pieces is None:
            return self._staged(gm, ub, loads)
        head, body, *tail = pieces
        direct = self._copy(*(body if loads else body[::-1]))
        edges = [self._staged(*edge, loads, edge=True) for edge in (head, *tail)]
        return sequence([None if is_empty(body[0]) else direct, *edges])

    def _copy(self, src: ir.TensorRegion, dst: ir.TensorRegion) -> tirx.Stmt:
        return Copy(src, dst, span=self.span).stmt()

    def _cut_at_blocks(
        self, gm: ir.TensorRegion, ub: ir.TensorRegion, loads: bool
    ) -> list[tuple[ir.TensorRegion, ir.TensorRegion]] | None:
        """Cut long rows into whole blocks, which need no scratch tile, and their ragged ends.

        Gives the GM and UB slices of the head, the body and, for a load, the tail.
        """
        pairs = [] if reshapes(gm, ub) else clipping.paired_axes(gm, ub)
        if (
            not pairs
            or pairs[-1][1] != len(ub.region) - 1
            or not bursts.has_aligned_rows(ub.source)
        ):
            return None
        (g, u), block = pairs[-1], bursts.block_elements(ub.source)
        start, count = ub.region[u].min, ub.region[u].extent
        fixed = known_int(start) is not None and known_int(count) is not None
        if fixed and int(count) * element_type(ub.source).bytes <= REGISTER_BYTES:
            return None

        def piece(ub_start: ir.Expr, extent: Index) -> tuple[ir.TensorRegion, ir.TensorRegion]:
            gm_start = self.facts.narrowed(widened(gm.region[g].min) + (ub_start - start))
            return with_axes(gm, {g: (gm_start, extent)}), with_axes(ub, {u: (ub_start, extent)})

        aligned = self.facts.is_multiple(start, block)
        first = start if aligned else (start + (block - 1)) // block * block
        lead = as_index(0) if aligned else (0 - start) % block
        pieces = [piece(start, 0 if aligned else tirx.min(lead, count))]
        rest = count - lead
        if loads and not self.facts.is_multiple(rest, block):
            rest = tirx.max(rest, 0)
            whole_blocks = rest // block * block
            pieces += [piece(first, whole_blocks), piece(first + whole_blocks, rest % block)]
        else:
            pieces.append(piece(first, rest))
        return pieces if bursts.is_direct(*pieces[1], loads, False, self.facts) else None

    def _staged(
        self, gm: ir.TensorRegion, ub: ir.TensorRegion, loads: bool, edge: bool = False
    ) -> tirx.Stmt:
        """Copy by way of a scratch tile, which a SIMD region fills or empties."""
        if is_empty(ub):
            return sequence([])
        name = f"{ub.source.name}_{'edge' if edge else 'staged'}"
        if reshapes(gm, ub):
            scratch = _scratch(name, static_shape(gm.source), gm.source, self.span)
            staged = whole(scratch)
        else:
            sizes = static_shape(ub.source)
            extents = {k: ub.region[k].extent for k in clipping.long_axes(ub)}
            shape = [max(1, min(self.facts.extremes(n)[1], sizes[k])) for k, n in extents.items()]
            scratch = _scratch(name, shape or [1], gm.source, self.span)
            staged = _corner(scratch, list(extents.values()))
        if loads:
            steps = [self._copy(gm, staged), simd_region(self._copy(staged, ub), self.span)]
        else:
            steps = [simd_region(self._copy(ub, staged), self.span), self._copy(staged, gm)]
        needed = clipping.holds_elements(ub, self.facts)
        # An edge that only some tiles have is not worth several versions.
        is_rare = edge and needed is not None
        single = notes.buffer_versions(scratch, 1, self.span) if is_rare else None
        body = sequence([tirx.AllocBuffer(scratch, span=self.span), single, *steps])
        return _branch(needed, body, None, self.span)

    def relay(
        self, src: ir.TensorRegion, dst: ir.TensorRegion, overlaps: bool, versions: int
    ) -> tirx.Stmt:
        """Copy from GM to GM, through the UB. `overlaps` if the two sides may share elements."""
        if is_empty(src):
            return sequence([])
        axes = clipping.long_axes(src)
        longest = [max(1, self.facts.extremes(src.region[k].extent)[1]) for k in axes]
        shape = self._relay_shape(longest, src.source)
        if shape != longest and (reshapes(src, dst) or overlaps):
            # Pieces would not line up, or would overwrite what later pieces read.
            shape = longest
            if math.prod(shape) * element_type(src.source).bytes > 8 * _RELAY_BYTES:
                problem = "changes the shape" if reshapes(src, dst) else "may overlap its source"
                message = f"this copy from GM to GM {problem}, and is too large to hold in the UB"
                hint = "copy tile by tile, through a buffer from `T.alloc_shared`"
                raise error_at(self.span, "unsupported", message, help=hint)
        scratch = _scratch(f"{dst.source.name}_relay", shape or [1], src.source, self.span)
        partners = {} if reshapes(src, dst) else dict(clipping.paired_axes(src, dst))
        facts, loops, sources, targets = self.facts, [], {}, {}
        for k, size, most in zip(axes, shape, longest, strict=True):
            if size < most:
                extent = src.region[k].extent
                trips = facts.narrowed(ceildiv(extent, size))
                var = ir.Var("piece", trips.ty)
                loops.append((var, trips))
                facts, done = facts.with_range(var, trips), widened(var) * size
                count = 1 if size == 1 else facts.affine(tirx.min(size, extent - done)).expr()
                sources[k] = facts.narrowed(src.region[k].min + done), count
                targets[partners[k]] = facts.narrowed(dst.region[partners[k]].min + done), count
        src, dst = with_axes(src, sources), with_axes(dst, targets)
        staged = _corner(scratch, [src.region[k].extent for k in axes])
        builder = _CopyBuilder(facts, self.span)
        moves = builder.move(src, staged, may_pad=True), builder.move(staged, dst)
        is_short = not loops and storage_bytes(scratch) <= _SHORT_RELAY_BYTES
        request = [notes.buffer_versions(scratch, versions, self.span)] * (
            is_short and versions > 1
        )
        body = sequence([tirx.AllocBuffer(scratch, span=self.span), *request, *moves])
        for var, trips in reversed(loops):
            body = loop(var, trips, body, self.span, **{NUM_STAGES: 2})
        return body

    @staticmethod
    def _relay_shape(longest: list[int], like: ir.Var) -> list[int]:
        room, shape = _RELAY_BYTES // element_type(like).bytes, []
        for size in reversed(longest):
            shape.append(min(size, room))
            padding = -shape[-1] % bursts.block_elements(like) if len(shape) == 1 else 0
            room //= shape[-1] + padding
        return shape[::-1]
