"""Order the UB accesses of a vector function, which the chip does not do by itself.

A barrier goes before the later of two accesses that overlap, outside every loop that holds only
that one. A store needs none after a load that its value is computed from.
"""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import conjuncts, stored
from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.intrinsics import memory_accesses
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    same,
    sequence,
    statements,
    variables,
    with_body,
)
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.simd.footprints import (
    MEMORY_OPS,
    Footprint,
    Kind,
    Place,
    contested_footprints,
)
from ascend_lang.tir_passes.simd.vectorise.emitter import INDEPENDENT
from ascend_lang.tir_passes.simd.vectorise.statements import SITE

_Order = tuple[Kind, Kind]
_Indices = tuple[int | None, ...]
_HAZARDS: frozenset[_Order] = frozenset(
    [
        ("store", "load"),
        ("load", "store"),
        ("store", "store"),
        ("store", "scalar_load"),
        ("scalar_load", "store"),
    ]
)
_AMONG_VECTORS = frozenset(order for order in _HAZARDS if "scalar_load" not in order)


@dataclass(frozen=True, eq=False)
class _Pending:
    """An earlier access, and the kinds of access that no barrier yet holds back from it."""

    footprint: Footprint
    open: frozenset[_Order]
    across: tirx.For | None = None  # it happened in an earlier iteration of this loop


def insert_barriers(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    barriers = _Barriers()
    for bind in collect(body, tirx.Bind):
        barriers.trace(bind)
    return barriers.block(body, Place.of(body, context), [])[0]


@dataclass
class _Barriers:
    # The loads behind each name, and behind each mutable register by its indices.
    sources: dict[ir.Var, dict[_Indices, frozenset[ir.Expr]]] = field(default_factory=dict)

    def block(
        self, block: tirx.Stmt, place: Place, pending: list[_Pending]
    ) -> tuple[tirx.Stmt, list[_Pending]]:
        done = []
        for stmt in statements(block):
            if _is_barrier(stmt):
                pending = _after(pending, _ordered_by(stmt.value))
                done.append(stmt)
                continue
            if isinstance(stmt, tirx.For):
                self._forget(stmt)
            own = contested_footprints(stmt, place)
            needed = {order for later in own for order in self._hazards(pending, later)}
            if isinstance(stmt, tirx.For):
                stmt, left = self._loop(stmt, place)
                self._forget(stmt)
                needed -= _opening_orders(stmt, place)
            else:
                self.trace(stmt)
                left = list(map(_just_done, own))
            barriers = _barriers(needed, stmt.span)
            done += [*barriers, stmt]
            if isinstance(stmt, tirx.For) and (known_int(stmt.extent) or 0) > 0:
                barriers += filter(_is_barrier, statements(stmt.body))
            for barrier in barriers:
                pending = _after(pending, _ordered_by(barrier.value))
            pending = [*pending, *left]
        return sequence(done), pending

    def _loop(self, loop: tirx.For, place: Place) -> tuple[tirx.Stmt, list[_Pending]]:
        inside = place.inside(loop)
        body, left = self.block(loop.body, inside, [])
        repeats = place.context.facts.highest(loop.extent) > 1
        if repeats and INDEPENDENT not in loop.annotations:
            self._forget(loop)
            body, _ = self.block(body, inside, [replace(each, across=loop) for each in left])
        return with_body(loop, body), left

    def trace(self, stmt: tirx.Stmt) -> None:
        if isinstance(stmt, tirx.Bind):
            self.sources[stmt.var] = {(): self._loads_behind(stmt.value)}
        elif isinstance(stmt, tirx.BufferStore):
            at, loads = tuple(map(known_int, stmt.indices)), self._loads_behind(stmt.value)
            others = self.sources.get(stmt.buffer, {})
            self.sources[stmt.buffer] = {} if None in at else {**others, at: loads}

    def _forget(self, loop: tirx.For) -> None:
        """What a register holds at the start or the end of a loop depends on the trip."""
        for register in stored(loop):
            self.sources.pop(register, None)

    def _loads_behind(self, value: Any) -> frozenset[ir.Expr]:
        found: set[ir.Expr] = set()
        for node in collect(value, (ir.Var, ir.TensorLoad, ir.Call)):
            if isinstance(node, ir.Var):
                found.update(self.sources.get(node, {}).get((), ()))
            elif isinstance(node, ir.TensorLoad):
                at = tuple(map(known_int, node.indices))
                found.update(self.sources.get(node.source, {}).get(at, ()))
            elif vector.op_name(node) in MEMORY_OPS or memory_accesses(node):
                found.add(node)
        return frozenset(found)

    def _hazards(self, pending: list[_Pending], later: Footprint) -> set[_Order]:
        found: set[_Order] = set()
        for entry in pending:
            earlier = entry.footprint
            order = earlier.kind, later.kind
            if order not in entry.open or order in found or not earlier.base.same_as(later.base):
                continue
            is_safe = entry.across is None and self._is_safe(earlier, later)
            if not is_safe and earlier.overlaps(later, entry.across):
                found.add(order)
        return found

    def _is_safe(self, earlier: Footprint, later: Footprint) -> bool:
        """Whether the two need no barrier, wherever they land."""
        if "scalar_load" in (earlier.kind, later.kind):
            return False
        if (earlier.kind, later.kind) == ("load", "store"):
            value = later.node.args[3 if vector.op_name(later.node) == "scatter" else 2]
            if earlier.node in self._loads_behind(value):
                return True
        # One parallel scatter is left unordered, so that a repeated index is a fault when run.
        site = attribute(later.node, SITE)
        if site is not None and site == attribute(earlier.node, SITE):
            return True
        return _take_turns(earlier, later)


def _is_barrier(stmt: tirx.Stmt) -> bool:
    return vector.op_name(getattr(stmt, "value", None)) == "barrier"


def _opening_orders(loop: tirx.For, place: Place) -> set[_Order]:
    """What the loop's own barriers put in order, before any access of it that could matter."""
    opening = takewhile(lambda s: place.written.isdisjoint(variables(s)), statements(loop.body))
    return {order for stmt in filter(_is_barrier, opening) for order in _ordered_by(stmt.value)}


def _take_turns(a: Footprint, b: Footprint) -> bool:
    """Whether these are stores to the same lanes' elements on the two sides of a branch."""
    if not vector.op_name(a.node) == vector.op_name(b.node) == "store":
        return False
    if vector.pattern_of(a.node) != vector.pattern_of(b.node) or a.offset != b.offset:
        return False
    if a.size != b.size or any(map(tirx.is_buffer_var, a.offset.variables)):
        return False
    first, second = conjuncts(a.node.args[-1]), conjuncts(b.node.args[-1])
    return any(isinstance(q, tirx.Not) and same(p, q.a) for p in first for q in second)


def _just_done(footprint: Footprint) -> _Pending:
    return _Pending(footprint, frozenset(o for o in _HAZARDS if o[0] == footprint.kind))


def _after(pending: list[_Pending], ordered: frozenset[_Order]) -> list[_Pending]:
    return [replace(each, open=each.open - ordered) for each in pending if each.open - ordered]


def _ordered_by(barrier: ir.Call) -> frozenset[_Order]:
    def kinds(name: str) -> tuple[str, ...]:
        wide = {"all": ("load", "store"), "scalar_all": ("scalar_load",)}
        return wide.get(name, (name,))

    earlier, later = kinds(attribute(barrier, "earlier")), kinds(attribute(barrier, "later"))
    return frozenset(order for order in _HAZARDS if order[0] in earlier and order[1] in later)


def _barriers(needed: set[_Order], span: ir.Span | None) -> list[tirx.Stmt]:
    if len(needed & _AMONG_VECTORS) > 1:
        return [vector.barrier("all", "all", span), *_barriers(needed - _AMONG_VECTORS, span)]
    return [vector.barrier(earlier, later, span) for earlier, later in sorted(needed)]
