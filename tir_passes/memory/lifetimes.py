"""Move each UB allocation to where the buffer's life starts.

Leaves: an `AllocBuffer` in a loop means that no value passes from one iteration to the next, so
that iterations may use different copies. A buffer with several separate lives becomes several
buffers. One that a single region uses is allocated in that region.
"""

import warnings
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.boxes import Box, Interval
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis, distinct
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies, with_bodies
from ascend_lang.tir_passes.ir.buffers import UB, declare_view, new_buffer, scope_of, view_base
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.notes import VERSIONS
from ascend_lang.tir_passes.ir.regions import is_region, num_stages
from ascend_lang.tir_passes.ir.spans import locations
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    sequence,
    statements,
    substitute,
    variables,
    with_body,
)
from ascend_lang.tir_passes.memory.invariant_writes import has_invariant_writes
from ascend_lang.tir_passes.options import Options

_MOST_READS = 16  # more separate reads of a buffer count as one read of all of it


@dataclass(eq=False)
class _Buffer:
    allocation: tirx.AllocBuffer
    views: list[tirx.DeclBuffer] = field(default_factory=list)
    copies: int | None = None  # as the user asks
    rotates: bool = False  # some life of it is inside a loop

    @property
    def var(self) -> ir.Var:
        return self.allocation.buffer


@dataclass(eq=False)
class _Node:
    stmt: tirx.Stmt
    facts: Facts
    bodies: list[list["_Node"]]
    uses: set[ir.Var]  # buffers, with each view's base in its place
    starts: list[_Buffer] = field(default_factory=list)  # lives that start just before it
    holds: list[_Buffer] = field(default_factory=list)  # lives within it, if it is a region

    @property
    def is_loop(self) -> bool:
        return isinstance(self.stmt, tirx.For | tirx.While)


def narrow_lifetimes(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    lives = _Lives(func, split=options.pack_rows)
    nodes = lives.read(func.body, Facts.of_kernel(func))
    lives.place_all()
    return with_body(func, _build(nodes, {}, set()))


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


class _Lives:
    def __init__(self, func: tirx.PrimFunc, split: bool) -> None:
        """`split` also separates lives that follow each other in one body, to save room."""
        self._effects = EffectAnalysis(func)
        if hulls := _written_hulls(func, self._effects):
            self._effects = EffectAnalysis(func, hulls)
        self._split = split
        self._buffers: dict[ir.Var, _Buffer] = {}
        self._homes: dict[ir.Var, tuple[list[_Node], tuple[tirx.Stmt, ...]]] = {}
        self._requests: dict[ir.Var, tirx.Stmt] = {}

    def read(self, body: tirx.Stmt, facts: Facts, loops: tuple[tirx.Stmt, ...] = ()) -> list[_Node]:
        """A body as nodes, without the statements that declare UB buffers."""
        nodes: list[_Node] = []
        for stmt in statements(body):
            if isinstance(stmt, tirx.AllocBuffer) and scope_of(stmt.buffer) == UB:
                self._buffers[stmt.buffer] = _Buffer(stmt)
                self._homes[stmt.buffer] = nodes, loops[1:]
            elif isinstance(stmt, tirx.DeclBuffer) and view_base(stmt) in self._buffers:
                self._buffers[view_base(stmt)].views.append(stmt)
            elif op_name(stmt) == VERSIONS:
                buffer = self._buffers[self._effects.context.base(stmt.value.args[0])]
                buffer.copies, self._requests[buffer.var] = attribute(stmt.value, "count"), stmt
            else:
                inner = (*loops, stmt) if isinstance(stmt, tirx.For | tirx.While) else loops
                bodies = [self.read(*part, inner) for part in scalar_bodies(stmt, facts)]
                uses = {var for nested in bodies for node in nested for var in node.uses}
                uses.update(() if bodies else map(self._effects.context.base, variables(stmt)))
                nodes.append(_Node(stmt, facts, bodies, uses))
        return nodes

    def place_all(self) -> None:
        for var, buffer in self._buffers.items():
            nodes, loops = self._homes[var]
            self._place(buffer, nodes, loops)
            used_in_loop = any(node.is_loop and var in node.uses for node in nodes)
            if (buffer.copies or 1) > 1 and used_in_loop and not buffer.rotates:
                where = locations(self._requests[var])[-1]
                message = f"`{var.name}` keeps values across iterations, so it has only one copy"
                warnings.warn_explicit(message, UserWarning, where.file, where.line)

    def _place(self, buffer: _Buffer, nodes: list[_Node], loops: tuple[tirx.Stmt, ...]) -> None:
        """Place a buffer that holds nothing of value before `nodes`, or after them."""
        users = [node for node in nodes if buffer.var in node.uses]
        trusted = self._is_trusted(buffer, users, loops)
        lives = [[node] for node in users] if trusted else self._separate(buffer.var, users)
        is_open = False
        for first, *rest in lives:
            if not rest and self._sink(buffer, first, loops, trusted):
                is_open = False
            elif not is_open:
                first.starts.append(buffer)
                buffer.rotates |= bool(loops)
                # In a pipelined loop each life would have copies of its own.
                is_open = not self._split or any(map(_is_pipelined, loops))

    def _sink(
        self, buffer: _Buffer, node: _Node, loops: tuple[tirx.Stmt, ...], trusted: bool
    ) -> bool:
        """Move a life into the one statement that it spans, if that can be done."""
        if is_region(node.stmt):
            node.holds.append(buffer)
            buffer.rotates = True
            return True
        if node.is_loop and not trusted and self._carries_values(buffer.var, node):
            return False
        for body in node.bodies:
            self._place(buffer, body, (*loops, node.stmt) if node.is_loop else loops)
        return bool(node.bodies)

    def _separate(self, var: ir.Var, users: list[_Node]) -> list[list[_Node]]:
        """Cut the statements that use a buffer wherever no value passes on."""
        lives: list[list[_Node]] = []
        pending: list[_Node] = []
        exposed: list[Access] = []  # the reads from here on that may see earlier values
        for node in reversed(users):
            pending.append(node)
            own = self._effects.of(node.stmt, node.facts).of(var)
            hidden = partial(self._effects.is_hidden, replaced=own.replaced, facts=node.facts)
            exposed = distinct([*own.exposed, *filterfalse(hidden, exposed)])
            if len(exposed) > _MOST_READS:
                exposed = [exposed[0].with_box(boxes.whole_box(var), guards=())]
            if not exposed or node is users[0]:
                lives.append(pending[::-1])
                pending = []
        return lives[::-1]

    def _carries_values(self, var: ir.Var, loop: _Node) -> bool:
        """Whether an iteration may read what an earlier one wrote."""
        (body,) = loop.bodies
        users = [node for node in body if var in node.uses]
        parts = (self._effects.of(node.stmt, node.facts).of(var) for node in users)
        if not self._effects.in_order(parts, users[0].facts).exposed:
            return False
        names = {var, *(view.buffer for view in self._buffers[var].views)}
        return not (self._writes_first(var, body) and has_invariant_writes(loop.stmt, names))

    def _is_trusted(
        self, buffer: _Buffer, users: list[_Node], loops: tuple[tirx.Stmt, ...]
    ) -> bool:
        """Whether to take the user's word that these loops each fill the buffer afresh.

        Asking for copies says so. It is believed where every iteration starts with a write,
        though which elements that reaches cannot be told. The emulator reports any that it misses.
        """
        if (buffer.copies or 1) == 1 or not all(node.is_loop for node in users):
            return False
        in_pipeline = any(map(_is_pipelined, loops))
        return all(
            self._writes_first(buffer.var, node.bodies[0])
            and (not in_pipeline or any(map(_is_pipelined, collect(node.stmt, tirx.For))))
            for node in users
        )

    def _writes_first(self, var: ir.Var, nodes: list[_Node]) -> bool:
        users = [node for node in nodes if var in node.uses]
        return self._effects.writes_first(var, [node.stmt for node in users])


def _renamed(buffer: ir.Var) -> ir.Var:
    layout = (buffer.shape, str(buffer.dtype), scope_of(buffer), buffer.span, buffer.strides)
    return new_buffer(buffer.name, *layout)


def _declare(buffer: _Buffer, names: dict[ir.Var, ir.Var], born: set[ir.Var]) -> list[tirx.Stmt]:
    """The statements that start a life. Each life after the first gets new variables."""
    if buffer.var in born:
        names.update(
            {var: _renamed(var) for var in (buffer.var, *(v.buffer for v in buffer.views))}
        )
    born.add(buffer.var)
    base = names.get(buffer.var, buffer.var)
    annotations = {} if buffer.copies is None else {notes.COPIES: buffer.copies}
    views = [declare_view(names.get(v.buffer, v.buffer), base, v.span) for v in buffer.views]
    return [tirx.AllocBuffer(base, annotations, buffer.allocation.span), *views]


def _build(nodes: list[_Node], names: dict[ir.Var, ir.Var], born: set[ir.Var]) -> tirx.Stmt:
    parts: list[tirx.Stmt] = []
    for node in nodes:
        parts += [stmt for buffer in node.starts for stmt in _declare(buffer, names, born)]
        if node.bodies:
            parts.append(
                with_bodies(node.stmt, [_build(body, names, born) for body in node.bodies])
            )
            continue
        inside = [stmt for buffer in node.holds for stmt in _declare(buffer, names, born)]
        stmt = substitute(node.stmt, names) if node.uses.intersection(names) else node.stmt
        parts.append(with_body(stmt, sequence([*inside, stmt.body])) if inside else stmt)
    return sequence(parts)
