"""Bring reductions written as loops into one form: a variable that a loop only combines into.

    for i, j in T.Parallel(m, n):          for i in T.Parallel(m):
        out[i] += x[i, j]            ->        out_sum = 0
                                               for j in T.Parallel(n):
                                                   out_sum += x[i, j]
                                               out[i] += out_sum

Float sums are kept in float32 and rounded once.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, F32, S32, U8, ElementType
from ascend_lang.tir_passes.analysis.accesses import Access, changes_in, element_accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import SCAN, dependences
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import ANY_DISTANCE, may_overlap
from ascend_lang.tir_passes.analysis.updates import (
    Update,
    combine,
    finished,
    identity,
    match_update,
)
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer, scope_of
from ascend_lang.tir_passes.ir.ops.checks import checks_in
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.regions import PARALLEL, SERIAL, loop
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, same, sequence, uses
from ascend_lang.tir_passes.ir.values import (
    as_index,
    ceildiv,
    conjuncts,
    converted,
    element_type,
    known_int,
)
from ascend_lang.tir_passes.loops.nests import nested, perfect_nest, with_kind

_DEEPEST_UPDATE = 100  # putting names back into a statement stops at this depth
_DIVISIONS = (tirx.FloorDiv, tirx.FloorMod, tirx.RShift)


@dataclass(frozen=True)
class Accumulator:
    variable: ir.Var
    kind: LaneReduction
    span: ir.Span | None

    @staticmethod
    def new(
        name: str, kind: LaneReduction, element: ElementType, span: ir.Span | None
    ) -> "Accumulator":
        return Accumulator(new_buffer(name, [1], element.name, VARIABLE, span), kind, span)

    @property
    def value(self) -> ir.Expr:
        return self.variable[0]

    def start(self) -> tirx.Stmt:
        first = assign(self.variable, identity(self.kind, element_type(self.variable)), self.span)
        return sequence([tirx.AllocBuffer(self.variable, span=self.span), first])

    def take(self, term: ir.Expr, span: ir.Span | None = None) -> tirx.Stmt:
        term = converted(term, element_type(self.variable))
        return assign(self.variable, combine(self.kind, self.value, term), span or self.span)

    def with_old(self, old: ir.Expr) -> ir.Expr:
        return combine(self.kind, converted(old, element_type(self.variable)), self.value)


def isolate_reductions(stmt: tirx.Stmt, context: Context) -> tirx.Stmt:
    """Give an accumulator to each element that a parallel loop under `stmt` only combines into."""

    def on_loop(head: tirx.For, _mutator: Any) -> tirx.Stmt:
        is_plain = head.kind == PARALLEL and SCAN not in head.annotations
        if is_plain and _updates(head := rewrite(head, (tirx.SeqStmt, _with_updates_inlined))):
            head = _kept_axes_first(_split_into_groups(head))
            if (isolated := _isolate_one(head, context)) is not None:
                return isolate_reductions(isolated, context)
            head = _serial_if_it_carries_updates(head, context)
        return traverse.with_body(head, isolate_reductions(head.body, context.inside(head)))

    return mutate(stmt, (tirx.For, on_loop))


def _updates(stmt: tirx.Stmt) -> list[tirx.BufferStore]:
    """The updates under `stmt` that are not yet in the wanted form."""
    return [s for s in collect(stmt, tirx.BufferStore) if match_update(s) and not _is_isolated(s)]


def _with_updates_inlined(block: tirx.Stmt) -> tirx.Stmt:
    """Turn `new = out[i] + x; out[i] = new` into the one statement `out[i] = out[i] + x`."""
    body = traverse.statements(block)
    for position, store in enumerate(body):
        if not isinstance(store, tirx.BufferStore) or match_update(store):
            continue
        earlier, inlined, later = body[:position], store, body[position + 1 :]
        for at in reversed(range(position)):
            if not isinstance(name := body[at], tirx.Bind):
                break
            others = [*earlier[at + 1 :], *later, *store.indices]
            # A name that is used twice stays, or a chain of them would double at each step.
            count = sum(map(name.var.same_as, collect(inlined, ir.Var)))
            if count == 1 and not uses(others, name.var):
                inlined = traverse.substitute(inlined, {name.var: name.value})
                del earlier[at]
                if traverse.depth_of(inlined.value) > _DEEPEST_UPDATE:
                    break
                if match_update(inlined):
                    return _with_updates_inlined(sequence([*earlier, inlined, *later]))
    return block


def _is_isolated(store: tirx.BufferStore) -> bool:
    update, element = match_update(store), element_type(store.buffer)
    if update is None or scope_of(store.buffer) != VARIABLE:
        return False
    return element_type(update.term) is element is _accumulator_type(update)


def _accumulator_type(update: Update) -> ElementType:
    return accumulator_type(update.kind, element_type(update.term))


def accumulator_type(kind: LaneReduction, element: ElementType) -> ElementType:
    """The type in which values of `element` are combined. Maxima lose nothing in 16 bits."""
    if element.is_fp8 or (element.is_float and kind == "sum"):
        return F32
    return U8 if element is BOOL else element


def _split_into_groups(head: tirx.For) -> tirx.For:
    """Split a counter that a target uses as `j // c` or `j % c` into two."""
    nest = perfect_nest(head)
    indices = [index for store in _updates(head) for index in store.indices]
    for division in collect(indices, _DIVISIONS):
        size = _divisor(division)
        for position, split in enumerate(nest):
            if size > 1 and split.loop_var.same_as(division.a):
                inner = nested(nest[position + 1 :], nest[-1].body)
                parts = _split(traverse.with_body(split, inner), size)
                return _split_into_groups(nested(nest[:position], parts))
    return head


def _divisor(division: ir.Expr) -> int:
    """The constant that one of the `_DIVISIONS` divides by, or else 0."""
    if not isinstance(division, tirx.RShift):
        return known_int(division.b) or 0
    count = known_int(division.b)
    return 1 << count if count is not None and 0 <= count < 31 else 0


def _split(head: tirx.For, size: int) -> tirx.For:
    counter = head.loop_var
    group, member = (ir.Var(f"{counter.name}_{part}", counter.ty) for part in ("group", "member"))

    def on_division(node: ir.Expr) -> ir.Expr:
        if _divisor(node) != size or not counter.same_as(node.a):
            return node
        return member if isinstance(node, tirx.FloorMod) else group

    nest = perfect_nest(head)
    body = rewrite(nest[-1].body, (_DIVISIONS, on_division))
    whole = group * size + member
    body = traverse.substitute(body, {counter: whole})
    count = known_int(head.extent)
    if count is None or count % size:
        body = tirx.IfThenElse(tirx.LT(whole, head.extent), body, None, head.span)
    members = loop(member, size, nested(nest[1:], body), head.span, PARALLEL)
    return loop(group, ceildiv(head.extent, size), members, head.span, PARALLEL)


def _kept_axes_first(head: tirx.For) -> tirx.For:
    """Reorder a nest so that its first reduction's loops are innermost."""
    nest = perfect_nest(head)
    for store in _updates(head):
        kept = [each for each in nest if uses(store.indices, each.loop_var)]
        if 0 < len(kept) < len(nest):
            reduced = [each for each in nest if not uses(store.indices, each.loop_var)]
            return nested([*kept, *reduced], nest[-1].body)
    return head


def _isolate_one(head: tirx.For, context: Context) -> tirx.Stmt | None:
    """Move one target that is the same element throughout `head` into an accumulator."""
    found, private = element_accesses(head, context), traverse.defined_variables(head)
    for store in _updates(head):
        if store.buffer in private or _changes(head, store.indices, context):
            continue
        target = next(access for access in found if access.writes and access.stmt.same_as(store))
        touching = [access for access in found if may_overlap(target, access, head, ANY_DISTANCE)]
        # An update that can never happen touches nothing, not even its own target.
        if touching and _all_update(touching, store):
            return _with_accumulator(head, [a for a in touching if a.writes], context)
    return None


def _changes(head: tirx.For, node: Any, context: Context) -> bool:
    return any(changes_in(head, var, context) for var in traverse.variables(node))


def _all_update(touching: list[Access], like: tirx.BufferStore) -> bool:
    """Whether these accesses are just the reads and writes of updates like this one."""

    def form(store: tirx.BufferStore) -> object:
        update = match_update(store)
        return update and (update.kind, _accumulator_type(update))

    stores = [access.stmt for access in touching if access.writes]
    return len(touching) == 2 * len(stores) and all(
        store.buffer.same_as(like.buffer)
        and same(store.indices, like.indices)
        and form(store) == form(like)
        for store in stores
    )


def _with_accumulator(head: tirx.For, writes: list[Access], context: Context) -> tirx.Stmt:
    first = writes[0].stmt
    by_store = {write.stmt: update for write in writes if (update := match_update(write.stmt))}
    kind, element = by_store[first].kind, _accumulator_type(by_store[first])
    total = Accumulator.new(f"{first.buffer.name}_{kind}", kind, element, first.span)
    conditions, suffice = _conditions_for_finish(head, writes, context)
    seen = None if suffice else Accumulator.new(f"{first.buffer.name}_seen", "max", S32, first.span)

    def on_store(store: tirx.BufferStore, _mutator: Any) -> tirx.Stmt:
        if store not in by_store:
            return store
        take = total.take(by_store[store].term, store.span)
        return sequence([take, seen and seen.take(as_index(1), store.span)])

    old = first.buffer[tuple(first.indices)]
    terms = {element_type(update.term) for update in by_store.values()}
    source = terms.pop() if len(terms) == 1 else element
    value = finished(kind, total.with_old(old), source, element_type(first.buffer))
    finish = tirx.BufferStore(first.buffer, value, first.indices, first.span)
    for condition in reversed(conditions if seen is None else [seen.value > 0]):
        finish = tirx.IfThenElse(condition, finish, None, first.span)
    loops = mutate(head, (tirx.BufferStore, on_store))
    return sequence([total.start(), seen and seen.start(), loops, finish])


def _conditions_for_finish(
    head: tirx.For, writes: list[Access], context: Context
) -> tuple[list[ir.Expr], bool]:
    """When to store the total, and whether that is enough to keep the store inside its buffer.

    A target that no iteration updates may be outside it, as in `if i < rows: out[i] += x[i, j]`.
    """
    target = writes[0]

    def shared(needs: list[list[ir.Expr]]) -> list[ir.Expr]:
        fixed = [need for need in needs[0] if not _changes(head, need, context)]
        return [need for need in fixed if all(any(same(need, n) for n in own) for own in needs)]

    guards = [[part for guard in write.guards for part in conjuncts(guard)] for write in writes]
    known = reduce(Facts.assuming, shared(guards), context.facts)
    pairs = zip(target.indices, target.buffer.shape, strict=True)
    is_inside = all(known.proves(tirx.And(index >= 0, index < size)) for index, size in pairs)
    if is_inside and not checks_in(list(target.indices)):
        return shared(guards), True
    runs = [[each.extent > 0 for each in write.loops] for write in writes]
    needs = [
        [*(test for test in tests if not context.facts.proves(test)), *own]
        for tests, own in zip(runs, guards, strict=True)
    ]
    conditions = shared(needs)
    return conditions, any(len(own) == len(conditions) for own in needs)


def _serial_if_it_carries_updates(head: tirx.For, context: Context) -> tirx.For:
    """Make `head` serial if its only dependences are reductions into elements that all trips share.

    An example is `i` in a nest with both `rows[i] += x[i, j]` and `columns[j] += x[i, j]`.
    """
    found = list(dependences(head, context))
    is_serial = found and all(_is_shared_update(each.write, each.other, head) for each in found)
    return with_kind(head, SERIAL) if is_serial else head


def _is_shared_update(write: Access, other: Access, head: tirx.For) -> bool:
    """Whether both are part of updates of one kind, to an element that all trips share."""
    if not (isinstance(other.stmt, tirx.BufferStore) and other.stmt.buffer.same_as(write.buffer)):
        return False
    first, second, indices = match_update(write.stmt), match_update(other.stmt), list(write.indices)
    if not (first and second and first.kind == second.kind):
        return False
    is_shared = not uses(indices, head.loop_var) and not collect(indices, ir.TensorLoad)
    return is_shared and other.buffer.same_as(write.buffer) and same(indices, list(other.indices))
