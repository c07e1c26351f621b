"""Sums up the accesses of a statement as boxes, and finds which reads can see earlier values.

This is liveness analysis on parts of buffers: a read is *exposed* unless an earlier write in the
same statement is sure to have replaced all that it reads.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element
from ascend_lang.tir_passes.analysis.integers.affine import atom_of
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index, scalar_bodies
from ascend_lang.tir_passes.ir.buffers import is_memory, is_on_chip, storage_bytes, view_bases
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    defined_variables,
    header,
    same,
    statements,
    substitute,
    uses,
    variables,
)

# Of one buffer's replaced boxes, so many of the first and of the latest are kept. Forgetting one
# is safe, and keeps the work linear.
_KEPT_BOXES = 16


@dataclass(frozen=True)
class Effects:
    """Each access is of a box in a base buffer, in terms that mean something outside."""

    reads: list[Access] = field(default_factory=list)  # all that may be read
    writes: list[Access] = field(default_factory=list)  # all that may be written
    exposed: list[Access] = field(default_factory=list)  # reads that may see earlier values
    replaced: list[Access] = field(default_factory=list)  # earlier values are certainly gone

    def of(self, buffer: ir.Var) -> "Effects":
        return self._by_buffer.get(buffer) or Effects()

    @cached_property
    def _by_buffer(self) -> dict[ir.Var, "Effects"]:
        found: dict[ir.Var, Effects] = defaultdict(Effects)
        for name in ("reads", "writes", "exposed", "replaced"):
            for access in getattr(self, name):
                getattr(found[access.buffer], name).append(access)
        return found


class EffectAnalysis:
    """Finds the effects of the statements of one kernel. Each is summed up once."""

    def __init__(self, func: tirx.PrimFunc, written: Mapping[ir.Var, Box] | None = None) -> None:
        """`written` bounds all writes to some buffers: a read outside it sees no value at all."""
        self.context = Context(view_bases(func))
        self._written = written or {}
        self._known: dict[tirx.Stmt, Effects] = {}

    def of(self, stmt: tirx.Stmt, facts: Facts) -> Effects:
        if stmt not in self._known:
            self._known[stmt] = self._summarise(stmt, facts)
        return self._known[stmt]

    def in_order(self, parts: Iterable[Effects], facts: Facts) -> Effects:
        """The effects of statements that run one after another."""
        reads, writes, exposed = [], [], []
        replaced: dict[ir.Var, list[Access]] = defaultdict(list)
        for part in parts:
            exposed += [r for r in part.exposed if not self.is_hidden(r, replaced[r.buffer], facts)]
            reads += part.reads
            writes += part.writes
            for write in part.replaced:
                _add_joined(replaced[write.buffer], write, facts)
                del replaced[write.buffer][_KEPT_BOXES:-_KEPT_BOXES]
        certain = [write for each in replaced.values() for write in each]
        return Effects(distinct(reads), distinct(writes), distinct(exposed), certain)

    def is_hidden(self, read: Access, replaced: list[Access], facts: Facts) -> bool:
        """Whether one of these writes to its buffer replaces all that `read` could see."""
        limits = self._written.get(read.buffer) or boxes.whole_box(read.buffer)
        certain = (write for write in replaced if _implied(write.guards, read.guards))
        return any(boxes.covers(write.box, read.box, limits, facts) for write in certain)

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
        return not self._of_simple(first).of(buffer).reads

    def _touches(self, stmt: tirx.Stmt, buffer: ir.Var) -> bool:
        declares = isinstance(stmt, tirx.DeclBuffer)
        return not declares and buffer in set(map(self.context.base, variables(stmt)))

    def _summarise(self, stmt: tirx.Stmt, facts: Facts) -> Effects:
        if isinstance(stmt, tirx.SeqStmt):
            return self.in_order((self.of(part, facts) for part in statements(stmt)), facts)
        if isinstance(stmt, tirx.AttrStmt):
            return _without_names(self.of(stmt.body, facts), stmt)
        bodies = [self.of(body, inner) for body, inner in scalar_bodies(stmt, facts)]
        if not bodies:
            return self._of_simple(stmt)
        if isinstance(stmt, tirx.IfThenElse):
            inside = self._of_branch(stmt.condition, bodies, facts)
        elif isinstance(stmt, tirx.For):
            inside = _of_loop(stmt, bodies[0], facts)
        else:
            inside = replace(bodies[0], replaced=[])
        first = self._of_simple(tirx.Evaluate(header(stmt)))
        return self.in_order([first, _without_names(inside, stmt)], facts)

    def _of_branch(self, condition: ir.Expr, arms: list[Effects], facts: Facts) -> Effects:
        then, otherwise = arms
        both = [
            w for w in then.replaced if self.is_hidden(w, otherwise.of(w.buffer).replaced, facts)
        ]
        total = Effects(then.reads + otherwise.reads, then.writes + otherwise.writes, [], both)
        for arm, guard in ((then, condition), (otherwise, tirx.Not(condition))):
            if is_index(condition):
                total.exposed.extend(replace(a, guards=(*a.guards, guard)) for a in arm.exposed)
                total.replaced.extend(replace(a, guards=(*a.guards, guard)) for a in arm.replaced)
            else:
                total.exposed.extend(arm.exposed)
        return total

    def _of_simple(self, stmt: tirx.Stmt) -> Effects:
        """Those of a statement that has no body."""
        if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            return Effects()
        if op_name(stmt) == notes.FORGET:
            (region,) = stmt.value.args
            mark = Access(region.source, boxes.box_of(region), True, stmt.value, stmt, self.context)
            return Effects(replaced=_exactly(mark))
        found = [access for access in accesses(stmt, self.context) if is_memory(access.buffer)]
        reads = [_around(access) for access in found if not access.writes]
        writes = [access for access in found if access.writes]
        replaced = [each for write in writes for each in _exactly(write)]
        return Effects(reads, list(map(_around, writes)), reads, replaced)


def _around(access: Access) -> Access:
    """A box that holds the access, and whose bounds read no memory."""
    axes = zip(access.base_box, boxes.whole_box(access.base), strict=True)
    box = tuple(axis if boxes.is_plain(axis) else limit for axis, limit in axes)
    return access.with_box(box, guards=())


def _exactly(write: Access) -> list[Access]:
    """A box of nothing but what a write to an on-chip buffer replaces, if there is one."""
    is_by_axes = isinstance(write.footprint, Element | tuple)
    if not (is_by_axes and is_on_chip(write.buffer) and all(map(boxes.is_plain, write.box))):
        return []
    if not write.has_base_layout:
        is_whole = boxes.equal_boxes(write.box, boxes.whole_box(write.buffer))
        if not is_whole or storage_bytes(write.buffer) != storage_bytes(write.base):
            return []
    return [write.with_box(write.base_box)]


def _implied(needed: tuple[ir.Expr, ...], known: tuple[ir.Expr, ...]) -> bool:
    return all(any(same(guard, fact) for fact in known) for guard in needed)


def distinct(found: Iterable[Access]) -> list[Access]:
    """The first of each set of accesses that have the same buffer, box and guards."""
    firsts: dict[Hashable, Access] = {}
    for access in found:
        box = tuple(at if isinstance(at, int) else atom_of(at) for at in chain(*access.box))
        firsts.setdefault((access.buffer, box, frozenset(map(atom_of, access.guards))), access)
    return list(firsts.values())


def _add_joined(replaced: list[Access], new: Access, facts: Facts) -> None:
    """Add a box, joined with those that it touches, so that two halves count as a whole."""
    guards = new.guards
    alike = [w for w in replaced if _implied(w.guards, guards) and _implied(guards, w.guards)]
    for old in alike:
        if union := boxes.joined(old.box, new.box, facts):
            replaced.remove(old)
            _add_joined(replaced, new.with_box(union), facts)
            return
    if not any(boxes.equal_boxes(old.box, new.box) for old in alike):
        replaced.append(new)


def _generalised(
    effects: Effects,
    names: set[ir.Var],
    around: Callable[[Access], Box],
    within: Callable[[Access], Box | None],
) -> Effects:
    """`effects` without the variables `names`. What may happen grows, and what must shrinks."""

    def depends(guard: ir.Expr) -> bool:
        return any(var in names for var in variables(guard))

    @cache
    def grown(access: Access) -> Access:
        guards = tuple(guard for guard in access.guards if not depends(guard))
        return access.with_box(around(access), guards)

    possible = effects.reads, effects.writes, effects.exposed
    reads, writes, exposed = (list(map(grown, each)) for each in possible)
    certain = [access for access in effects.replaced if not any(map(depends, access.guards))]
    replaced = [access.with_box(box) for access in certain if (box := within(access)) is not None]
    return Effects(reads, writes, exposed, replaced)


def _of_loop(loop: tirx.For, body: Effects, facts: Facts) -> Effects:
    # A `break` can cut the loop short, so nothing is certainly written.
    complete = not collect(loop.body, (tirx.Break, tirx.Continue))
    inside = facts.inside(loop)
    exposed = (_in_first_trip(read, body, loop, facts) for read in body.exposed)
    return _generalised(
        replace(body, exposed=list(filter(None, exposed))) if complete else body,
        {loop.loop_var},
        lambda a: boxes.hull_over_loop(a.box, boxes.whole_box(a.buffer), loop, facts, inside),
        lambda a: boxes.union_over_loop(a.box, loop, facts, inside) if complete else None,
    )


def _in_first_trip(read: Access, body: Effects, loop: tirx.For, facts: Facts) -> Access | None:
    """A guarded read of a box that every trip replaces sees older values only in the first trip.

    None if it does not happen then, as when a product clears its accumulator `if k == 0`.
    """
    if not any(uses(guard, loop.loop_var) for guard in read.guards):
        return read
    own = defined_variables(loop)
    writes = (write for write in body.of(read.buffer).replaced if not write.guards)
    is_fixed = not any(boxes.mentions(axis, own) for axis in read.box)
    if not (is_fixed and any(boxes.equal_boxes(write.box, read.box) for write in writes)):
        return read
    guards = tuple(substitute(guard, {loop.loop_var: loop.min}) for guard in read.guards)
    is_skipped = any(facts.proves(tirx.Not(guard)) for guard in guards)
    return None if is_skipped else replace(read, guards=guards)


def _without_names(effects: Effects, stmt: tirx.Stmt) -> Effects:
    """`effects` without the names that are bound in `stmt`, and mean nothing after it."""
    names = {bind.var for bind in collect(stmt, tirx.Bind)}
    if not names:
        return effects

    def around(access: Access) -> Box:
        axes = zip(access.box, boxes.whole_box(access.buffer), strict=True)
        return tuple(limit if boxes.mentions(axis, names) else axis for axis, limit in axes)

    def within(access: Access) -> Box | None:
        return None if any(boxes.mentions(axis, names) for axis in access.box) else access.box

    return _generalised(effects, names, around, within)
