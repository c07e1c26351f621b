"""What statements of tile TIR read and write, and which reads can see earlier values."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index, rewrite_scalar_side, scalar_bodies
from ascend_lang.tir_passes.ir.buffers import (
    GM,
    UB,
    scope_of,
    storage_bytes,
    strides_of,
    view_bases,
)
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import intrinsics, notes
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.ops.notes import VERSIONS
from ascend_lang.tir_passes.ir.ops.tile import Fill, reads_target, tile_op
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    free_variables,
    same,
    sequence,
    statements,
    variables,
    visit,
)
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.options import Options


@dataclass(frozen=True, eq=False)
class Access:
    buffer: ir.Var  # never a view
    box: Box
    guards: tuple[ir.Expr, ...] = ()  # it happens only if all of these hold


@dataclass(frozen=True)
class Effects:
    reads: list[Access] = field(default_factory=list)  # all that may be read
    writes: list[Access] = field(default_factory=list)  # all that may be written
    exposed: list[Access] = field(default_factory=list)  # reads that may see earlier values
    replaced: list[Access] = field(default_factory=list)  # earlier values are certainly gone

    def of(self, buffer: ir.Var) -> "Effects":
        lists = (self.reads, self.writes, self.exposed, self.replaced)
        return Effects(*([a for a in accesses if a.buffer.same_as(buffer)] for accesses in lists))


def is_memory(var: ir.Var) -> bool:
    return bool(tirx.is_buffer_var(var)) and scope_of(var) in (UB, GM)


def raw_operands(call: ir.Call) -> list[ir.Var]:
    """The buffers that a call reaches by address, so that no index says which part it touches."""
    if maths_name(call) or op_name(call) == VERSIONS:
        return []
    return [arg for arg in call.args if isinstance(arg, ir.Var) and is_memory(arg)]


class Footprints:
    """Finds the effects of statements. Each is summed up once."""

    def __init__(self, func: tirx.PrimFunc, written: Mapping[ir.Var, Box] | None = None) -> None:
        """`written` bounds all writes to some buffers: a read outside it sees no value at all."""
        self._bases = view_bases(func)
        self._written = written or {}
        self._known: dict[tirx.Stmt, Effects] = {}

    def base(self, buffer: ir.Var) -> ir.Var:
        return self._bases.get(buffer, buffer)

    def box_in_base(self, buffer: ir.Var, box: Box) -> Box | None:
        """`box` in terms of the buffer behind a view, unless the view has axes of its own."""
        base = self.base(buffer)
        if base.same_as(buffer):
            return box
        layouts = [[*each.shape, *strides_of(each)] for each in (base, buffer)]
        alike = element_type(base).bytes == element_type(buffer).bytes and same(*layouts)
        return box if alike else None

    def of(self, stmt: tirx.Stmt, facts: Facts) -> Effects:
        if stmt not in self._known:
            self._known[stmt] = self._summarise(stmt, facts)
        return self._known[stmt]

    def in_order(self, parts: Iterable[Effects], facts: Facts) -> Effects:
        total = Effects()
        for part in parts:
            seen = (read for read in part.exposed if not self._hidden(read, total.replaced, facts))
            _add_new(total.exposed, seen)
            _add_new(total.reads, part.reads)
            _add_new(total.writes, part.writes)
            for write in part.replaced:
                _add_joined(total.replaced, write, facts)
        return total

    def writes_first(self, buffer: ir.Var, body: Iterable[tirx.Stmt]) -> bool:
        """Whether `body` writes some of `buffer` before it reads any, whichever way it goes."""
        users = [stmt for stmt in body if self._touches(stmt, buffer)]
        if not users:
            return False
        first = users[0]
        if isinstance(first, tirx.IfThenElse):
            arms = [arm for arm, _ in scalar_bodies(first, Facts())]
            if len(users) == 1:
                arms = [arm for arm in arms if self._touches(arm, buffer)]
            return all(self.writes_first(buffer, statements(arm)) for arm in arms)
        if isinstance(first, tirx.For | tirx.While | tirx.AttrStmt):
            return self.writes_first(buffer, statements(first.body))
        return not self._of_leaf(first).of(buffer).reads

    def _touches(self, stmt: tirx.Stmt, buffer: ir.Var) -> bool:
        declares = isinstance(stmt, tirx.DeclBuffer)
        return not declares and any(self.base(var).same_as(buffer) for var in variables(stmt))

    def _hidden(self, read: Access, replaced: list[Access], facts: Facts) -> bool:
        limits = self._written.get(read.buffer) or boxes.whole_box(read.buffer)
        return any(
            write.buffer.same_as(read.buffer)
            and _implied(write.guards, read.guards)
            and boxes.covers(write.box, read.box, limits, facts)
            for write in replaced
        )

    def _summarise(self, stmt: tirx.Stmt, facts: Facts) -> Effects:
        if isinstance(stmt, tirx.SeqStmt):
            return self.in_order((self.of(part, facts) for part in statements(stmt)), facts)
        if isinstance(stmt, tirx.AttrStmt):
            return _without_locals(self.of(stmt.body, facts), stmt)
        bodies = [self.of(body, inner) for body, inner in scalar_bodies(stmt, facts)]
        if not bodies:
            return self._of_leaf(stmt)
        if isinstance(stmt, tirx.IfThenElse):
            header, inside = stmt.condition, self._of_branch(stmt.condition, bodies, facts)
        elif isinstance(stmt, tirx.For):
            header, inside = stmt.extent, _of_loop(stmt, bodies[0], facts)
        else:
            header, inside = stmt.condition, replace(bodies[0], replaced=[])
        return self.in_order([self._of_expression(header), _without_locals(inside, stmt)], facts)

    def _of_branch(self, condition: ir.Expr, arms: list[Effects], facts: Facts) -> Effects:
        then, otherwise = arms
        both = [w for w in then.replaced if self._hidden(w, otherwise.replaced, facts)]
        total = Effects(replaced=both)
        for arm, guard in ((then, condition), (otherwise, tirx.Not(condition))):
            _add_new(total.reads, arm.reads)
            _add_new(total.writes, arm.writes)
            if is_index(condition):
                total.exposed.extend(replace(a, guards=(*a.guards, guard)) for a in arm.exposed)
                total.replaced.extend(replace(a, guards=(*a.guards, guard)) for a in arm.replaced)
            else:
                total.exposed.extend(arm.exposed)
        return total

    def _of_leaf(self, stmt: tirx.Stmt) -> Effects:
        if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            return Effects()
        operands = self._of_expression(stmt)
        read: list[tuple[ir.Var, Box]] = []
        if isinstance(stmt, tirx.BufferStore):
            target = stmt.buffer, _element(stmt.indices)
        elif (op := tile_op(stmt)) is not None:
            target = op.dst.source, boxes.box_of(op.dst)
            if not isinstance(op, Fill):
                read.append((op.src.source, boxes.box_of(op.src)))
            if reads_target(op):
                read.append(target)
        elif op_name(stmt) == notes.FORGET:
            (region,) = stmt.value.args
            return Effects(replaced=self._exactly(region.source, boxes.box_of(region)))
        else:
            return operands
        reads = operands.reads + [a for source in read for a in self._around(*source)]
        writes = operands.writes + self._around(*target)
        return Effects(reads, writes, reads, self._exactly(*target))

    def _of_expression(self, node: Any) -> Effects:
        reads: list[Access] = []
        writes: list[Access] = []

        def on_load(load: ir.TensorLoad, visitor: Any) -> None:
            reads.extend(self._around(load.source, _element(load.indices)))
            visitor.default_visit(load)

        def on_call(call: ir.Call, visitor: Any) -> None:
            known = intrinsics.memory_accesses(call)
            for access in known:
                (writes if access.is_write else reads).extend(
                    self._around(access.buffer, _rows_of(access))
                )
            for buffer in () if known else raw_operands(call):
                everything = self._around(buffer, boxes.whole_box(buffer))
                reads.extend(everything)
                writes.extend(everything)
            visitor.default_visit(call)

        visit(node, (ir.TensorLoad, on_load), (ir.Call, on_call))
        return Effects(reads, writes, reads)

    def _around(self, buffer: ir.Var, box: Box) -> list[Access]:
        """An access that holds `box`, if the buffer is memory that pipes share."""
        if not is_memory(buffer):
            return []
        base = self.base(buffer)
        limits = boxes.whole_box(base)
        axes = zip(self.box_in_base(buffer, box) or limits, limits, strict=True)
        return [Access(base, tuple(a if boxes.is_plain(a) else limit for a, limit in axes))]

    def _exactly(self, buffer: ir.Var, box: Box) -> list[Access]:
        """An access of nothing but `box`, if there is a way to say so."""
        if scope_of(buffer) != UB or not all(map(boxes.is_plain, box)):
            return []
        base = self.base(buffer)
        if self.box_in_base(buffer, box):
            return [Access(base, box)]
        full = boxes.equal_boxes(box, boxes.whole_box(buffer))
        spans_base = full and storage_bytes(buffer) == storage_bytes(base)
        return [Access(base, boxes.whole_box(base))] if spans_base else []


def _element(indices: Iterable[ir.Expr]) -> Box:
    return tuple(boxes.interval(index, boxes.folded(index) + 1) for index in indices)


def _rows_of(access: intrinsics.MemoryAccess) -> Box:
    """A box around what an intrinsic touches: a range of its buffer's first axis."""
    everything = boxes.whole_box(access.buffer)
    if access.size is None:
        return everything
    stride = strides_of(access.buffer)[0]
    last = access.offset + (access.size - 1) // element_type(access.buffer).bytes
    return (boxes.interval(access.offset // stride, last // stride + 1), *everything[1:])


def _implied(needed: tuple[ir.Expr, ...], known: tuple[ir.Expr, ...]) -> bool:
    return all(any(same(guard, fact) for fact in known) for guard in needed)


def _alike(a: Access, b: Access) -> bool:
    same_guards = _implied(a.guards, b.guards) and _implied(b.guards, a.guards)
    return bool(a.buffer.same_as(b.buffer)) and same_guards


def _add_new(accesses: list[Access], more: Iterable[Access]) -> None:
    for new in more:
        if not any(_alike(old, new) and boxes.equal_boxes(old.box, new.box) for old in accesses):
            accesses.append(new)


def _add_joined(accesses: list[Access], new: Access, facts: Facts) -> None:
    """Add a box, joined with those that it touches, so that two halves count as a whole."""
    for old in accesses:
        if _alike(old, new) and (union := boxes.joined(old.box, new.box, facts)):
            accesses.remove(old)
            return _add_joined(accesses, replace(new, box=union), facts)
    return _add_new(accesses, [new])


def _generalised(
    effects: Effects,
    names: set[ir.Var],
    around: Callable[[Access], Box],
    within: Callable[[Access], Box | None],
) -> Effects:
    """`effects` without the variables `names`. What may happen grows, and what must shrinks."""

    def depends(guard: ir.Expr) -> bool:
        return any(var in names for var in variables(guard))

    def grown(accesses: list[Access]) -> list[Access]:
        return [
            Access(a.buffer, around(a), tuple(g for g in a.guards if not depends(g)))
            for a in accesses
        ]

    certain = [a for a in effects.replaced if not any(map(depends, a.guards))]
    replaced = [replace(a, box=box) for a in certain if (box := within(a)) is not None]
    return Effects(grown(effects.reads), grown(effects.writes), grown(effects.exposed), replaced)


def _of_loop(loop: tirx.For, body: Effects, facts: Facts) -> Effects:
    # A `break` can cut the loop short, so nothing is certainly written.
    complete = not collect(loop.body, (tirx.Break, tirx.Continue))
    return _generalised(
        body,
        {loop.loop_var},
        lambda a: boxes.hull_over_loop(a.box, boxes.whole_box(a.buffer), loop, facts),
        lambda a: boxes.union_over_loop(a.box, loop, facts) if complete else None,
    )


def _without_locals(effects: Effects, stmt: tirx.Stmt) -> Effects:
    """`effects` in terms that still mean something after `stmt`."""
    names = {bind.var for bind in collect(stmt, tirx.Bind)}
    if not names:
        return effects

    def around(access: Access) -> Box:
        axes = zip(access.box, boxes.whole_box(access.buffer), strict=True)
        return tuple(limit if boxes.mentions(axis, names) else axis for axis, limit in axes)

    def within(access: Access) -> Box | None:
        return None if any(boxes.mentions(axis, names) for axis in access.box) else access.box

    return _generalised(effects, names, around, within)


def declare_accesses(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Note before each region what it reads and writes, while its indices can still be read."""
    footprints = Footprints(func)

    def declare(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if not is_region(stmt):
            return stmt
        effects = footprints.of(stmt, facts)
        outer = {footprints.base(var) for var in free_variables(stmt)}
        own = {allocation.buffer for allocation in collect(stmt, tirx.AllocBuffer)}
        reads, writes = (
            [boxes.as_region(a.buffer, a.box) for a in accesses if a.buffer in outer - own]
            for accesses in (effects.reads, effects.writes)
        )
        return sequence([notes.accesses(reads, writes, stmt.span), stmt])

    return rewrite_scalar_side(func, declare)
