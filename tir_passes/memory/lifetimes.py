"""Moves each on-chip allocation to where the buffer's live range starts.

Leaves: an `AllocBuffer` in a loop means that no value passes from one iteration to the next, so
that iterations may use different versions. A buffer with several separate live ranges becomes
several buffers. One that a single region uses is allocated in that region.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.boxes import Box, Interval
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis, distinct
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import (
    UB,
    declare_view,
    is_cube_tile,
    is_on_chip,
    new_buffer,
    scope_of,
    view_base,
)
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.regions import is_region, num_stages
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, substitute, with_body
from ascend_lang.tir_passes.memory.invariant_writes import has_invariant_writes
from ascend_lang.tir_passes.options import Options

_MOST_READS = 16  # more separate reads of a buffer count as one read of all of it


@dataclass(eq=False)
class _TileBuffer:
    allocation: tirx.AllocBuffer
    home: "_Body"  # where it was allocated
    loops: tuple[tirx.Stmt, ...]  # around that body, within one core
    views: list[tirx.DeclBuffer] = field(default_factory=list)
    request: tirx.Stmt | None = None  # in which the user asks for versions
    rotates: bool = False  # one of its live ranges lies inside a loop or a region

    @property
    def var(self) -> ir.Var:
        return self.allocation.buffer

    @property
    def versions(self) -> int:
        return 1 if self.request is None else int(attribute(self.request.value, "count"))


@dataclass(eq=False)
class _BodyStatement:
    stmt: tirx.Stmt
    facts: Facts
    bodies: list["_Body"]
    uses: set[ir.Var]  # buffers, with each view's base in its place
    starts: list[_TileBuffer] = field(default_factory=list)  # live ranges that start just before it
    holds: list[_TileBuffer] = field(default_factory=list)  # those within it, if it is a region

    @property
    def is_loop(self) -> bool:
        return isinstance(self.stmt, tirx.For | tirx.While)


@dataclass
class _Body:
    nodes: list[_BodyStatement] = field(default_factory=list)
    users: dict[ir.Var, list[_BodyStatement]] = field(default_factory=lambda: defaultdict(list))


def narrow_lifetimes(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    ranges = _LiveRanges(func, split=options.pack_rows)
    body = ranges.read(func.body, Facts.of_kernel(func))
    ranges.place_all()
    return with_body(func, _build(body, {}, set()))


def _written_hulls(func: tirx.PrimFunc, effects: EffectAnalysis) -> dict[ir.Var, Box]:
    """A box around all writes, for each UB buffer of which some part is never written."""
    hulls: dict[ir.Var, Box] = {}
    facts = Facts.of_kernel(func)
    for write in effects.of(func.body, facts).writes:
        if scope_of(write.buffer) == UB:
            box = boxes.constant_hull(write.box, boxes.whole_box(write.buffer), facts)
            pairs = zip(box, hulls.get(write.buffer, box), strict=True)
            hulls[write.buffer] = tuple(
                Interval(min(a.start, b.start), max(a.end, b.end)) for a, b in pairs
            )
    return {buffer: box for buffer, box in hulls.items() if box != boxes.whole_box(buffer)}


def _is_pipelined(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.For) and num_stages(stmt) > 1


class _LiveRanges:
    def __init__(self, func: tirx.PrimFunc, split: bool) -> None:
        """`split` also separates live ranges that follow each other in one body, to save room."""
        self._effects = EffectAnalysis(func)
        if hulls := _written_hulls(func, self._effects):
            self._effects = EffectAnalysis(func, hulls)
        self._split = split
        self._buffers: dict[ir.Var, _TileBuffer] = {}

    def read(self, body: tirx.Stmt, facts: Facts, loops: tuple[tirx.Stmt, ...] = ()) -> _Body:
        """A body as nodes, without the statements that declare on-chip buffers."""
        found = _Body()
        for stmt in statements(body):
            if isinstance(stmt, tirx.AllocBuffer) and is_on_chip(stmt.buffer):
                self._buffers[stmt.buffer] = _TileBuffer(stmt, found, loops[1:])
            elif isinstance(stmt, tirx.DeclBuffer) and view_base(stmt) in self._buffers:
                self._buffers[view_base(stmt)].views.append(stmt)
            elif op_name(stmt) == notes.VERSIONS:
                self._buffers[self._effects.context.base(stmt.value.args[0])].request = stmt
            else:
                inner = (*loops, stmt) if isinstance(stmt, tirx.For | tirx.While) else loops
                bodies = [self.read(*part, inner) for part in scalar_bodies(stmt, facts)]
                uses = {var for nested in bodies for var in nested.users}
                if not bodies:
                    uses.update(map(self._effects.context.base, traverse.variables(stmt)))
                found.nodes.append(node := _BodyStatement(stmt, facts, bodies, uses))
                for var in uses:
                    found.users[var].append(node)
        return found

    def place_all(self) -> None:
        for var, buffer in self._buffers.items():
            self._place(buffer, buffer.home, buffer.loops)
            used_in_loop = any(node.is_loop for node in buffer.home.users[var])
            if buffer.versions > 1 and used_in_loop and not buffer.rotates:
                _report_single_copy(var, buffer.request)

    def _place(self, buffer: _TileBuffer, body: _Body, loops: tuple[tirx.Stmt, ...]) -> None:
        """Place a buffer whose contents are dead before `body`, and after it."""
        users = body.users[buffer.var]
        trusted = self._is_trusted(buffer, users, loops)
        ranges = [[node] for node in users] if trusted else self._separate(buffer.var, users)
        is_open = False
        for first, *rest in ranges:
            if not rest and self._sink(buffer, first, loops, trusted):
                is_open = False
            elif not is_open:
                first.starts.append(buffer)
                buffer.rotates |= bool(loops)
                # In a pipelined loop each range would have versions of its own.
                is_open = not self._split or any(map(_is_pipelined, loops))
                # Nothing retries with separate ranges if a cube core's memory overflows.
                is_open &= not is_cube_tile(buffer.var) or buffer.request is not None

    def _sink(
        self, buffer: _TileBuffer, node: _BodyStatement, loops: tuple[tirx.Stmt, ...], trusted: bool
    ) -> bool:
        """Move a live range into the one statement that it spans, if that can be done."""
        if is_region(node.stmt):
            node.holds.append(buffer)
            buffer.rotates = True
            return True
        if node.is_loop and not trusted and self._carries_values(buffer.var, node):
            return False
        for body in node.bodies:
            self._place(buffer, body, (*loops, node.stmt) if node.is_loop else loops)
        return bool(node.bodies)

    def _separate(self, var: ir.Var, users: list[_BodyStatement]) -> list[list[_BodyStatement]]:
        """Group the statements that use a buffer into live ranges: no value passes between two."""
        ranges: list[list[_BodyStatement]] = []
        pending: list[_BodyStatement] = []
        exposed: list[Access] = []  # the reads from here on that may see earlier values
        for node in reversed(users):
            pending.append(node)
            own = self._effects.of(node.stmt, node.facts).of(var)
            hidden = partial(self._effects.is_hidden, replaced=own.replaced, facts=node.facts)
            exposed = distinct([*own.exposed, *filterfalse(hidden, exposed)])
            if len(exposed) > _MOST_READS:
                exposed = [exposed[0].with_box(boxes.whole_box(var), guards=())]
            if not exposed or node is users[0]:
                ranges.append(pending[::-1])
                pending = []
        return ranges[::-1]

    def _carries_values(self, var: ir.Var, loop: _BodyStatement) -> bool:
        """Whether an iteration may read what an earlier one wrote."""
        (body,) = loop.bodies
        users = body.users[var]
        parts = (self._effects.of(node.stmt, node.facts).of(var) for node in users)
        if not self._effects.in_order(parts, users[0].facts).exposed:
            return False
        names = {var, *(view.buffer for view in self._buffers[var].views)}
        return not (self._writes_first(var, body) and has_invariant_writes(loop.stmt, names))

    def _is_trusted(
        self, buffer: _TileBuffer, users: list[_BodyStatement], loops: tuple[tirx.Stmt, ...]
    ) -> bool:
        """Whether to take the user's word that these loops each fill the buffer afresh.

        Asking for versions says so. It is believed where every iteration starts with a write,
        though which elements that reaches cannot be told. The emulator reports any that it misses.
        """
        if buffer.versions == 1 or not all(node.is_loop for node in users):
            return False
        in_pipeline = any(map(_is_pipelined, loops))
        return all(
            self._writes_first(buffer.var, node.bodies[0])
            and (not in_pipeline or any(map(_is_pipelined, collect(node.stmt, tirx.For))))
            for node in users
        )

    def _writes_first(self, var: ir.Var, body: _Body) -> bool:
        return self._effects.writes_first(var, [node.stmt for node in body.users[var]])


def _declare(
    buffer: _TileBuffer, names: dict[ir.Var, ir.Var], allocated: set[ir.Var]
) -> list[tirx.Stmt]:
    """The statements that start a live range. Each after the first gets new variables."""
    if buffer.var in allocated:
        for var in (buffer.var, *(view.buffer for view in buffer.views)):
            layout = var.shape, str(var.dtype), scope_of(var), var.span, var.strides
            names[var] = new_buffer(var.name, *layout)
    allocated.add(buffer.var)
    base = names.get(buffer.var, buffer.var)
    annotations = {k: v for k, v in buffer.allocation.annotations.items() if k == notes.SPILL}
    if buffer.request is not None:
        annotations[notes.COPIES] = buffer.versions
    views = [declare_view(names.get(v.buffer, v.buffer), base, v.span) for v in buffer.views]
    return [tirx.AllocBuffer(base, annotations, buffer.allocation.span), *views]


def _build(body: _Body, names: dict[ir.Var, ir.Var], allocated: set[ir.Var]) -> tirx.Stmt:
    parts: list[tirx.Stmt] = []
    for node in body.nodes:
        parts += [stmt for buffer in node.starts for stmt in _declare(buffer, names, allocated)]
        if node.bodies:
            bodies = [_build(inner, names, allocated) for inner in node.bodies]
            parts.append(traverse.with_bodies(node.stmt, bodies))
            continue
        inside = [stmt for buffer in node.holds for stmt in _declare(buffer, names, allocated)]
        stmt = substitute(node.stmt, names) if any(v in names for v in node.uses) else node.stmt
        parts.append(with_body(stmt, sequence([*inside, stmt.body])) if inside else stmt)
    return sequence(parts)


def _report_single_copy(tile: ir.Var, request: tirx.Stmt | None) -> None:
    """Kernels for the cube may count on finding an older version again, which would be gone."""
    message = f"`{tile.name}` keeps values across iterations, so it has only one copy"
    if is_cube_tile(tile):
        hint = "to read older tiles again, stack them along a first axis; then ask for one version"
        raise error_at(request, "unsupported", message, help=hint)
    where = locations(request)[-1]
    warnings.warn_explicit(message, UserWarning, where.file, where.line)
