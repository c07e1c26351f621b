"""Orders the UB accesses of a vector function, which the chip does not do by itself.

A `LocalMemBar` holds back one kind of access until another kind is done. A store needs none after
a load that its value or address is computed from, even by way of a loop's total.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from typing import Any, cast

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.accesses import Access, stored
from ascend_lang.tir_passes.analysis.barriers import BarrierPlacer, Order
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.intrinsics import memory_accesses
from ascend_lang.tir_passes.ir.traverse import (
    bodies,
    collect,
    mutate,
    rewrite,
    same,
    sequence,
    statements,
    uses,
)
from ascend_lang.tir_passes.ir.values import conjuncts, element_type, known_int
from ascend_lang.tir_passes.simd.loop_scalars import GUARDS
from ascend_lang.tir_passes.simd.regions import tile_accesses

_STORE_LOAD, _LOAD_STORE = ("store", "load"), ("load", "store")
_AMONG_VECTORS = frozenset([_STORE_LOAD, _LOAD_STORE, ("store", "store")])
_ORDERS = _AMONG_VECTORS | {("store", "scalar_load"), ("scalar_load", "store")}
_CHAINED = ("used load", "fed store")
_LOADS_STORES = frozenset(product(("load", "used load"), ("store", "fed store")))
_WIDE_KINDS = {"all": ("load", "store"), "scalar_all": ("scalar_load",)}


def insert_barriers(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    found = tile_accesses(body, context)
    if overwritten := _overwritten_scalars(found):
        body = rewrite(body, (tirx.Evaluate, lambda s: _with_names(s, overwritten.get(s, []))))
        found = tile_accesses(body, context)
    changed = {access.base for access in found if access.writes}
    contested = [access for access in found if access.base in changed]
    flow = _DataFlow(body)
    placed = _VectorBarriers(contested, flow).place(body, context.facts)
    # Barriers that make loads wait for stores may also order loads before stores. So once they
    # stand, the barriers that do only the latter are placed again.
    added = set(collect(placed, tirx.Evaluate)) - set(collect(body, tirx.Evaluate))
    again = {stmt for stmt in added if _enforced(stmt) == {_LOAD_STORE}}
    if not again or not any(_STORE_LOAD in _enforced(stmt) for stmt in added):
        return placed
    rest = rewrite(placed, (tirx.Evaluate, lambda stmt: sequence([]) if stmt in again else stmt))
    return _LoadBarriers(contested, flow, rest).place(rest, context.facts)


def _overwritten_scalars(found: list[Access]) -> dict[tirx.Stmt, list[ir.Expr]]:
    """For each store, the scalar loads among its operands that it may overwrite."""
    stores = {access.stmt: access for access in found if access.writes}
    loads = defaultdict(list)
    for access in (each for each in found if isinstance(each.node, ir.TensorLoad)):
        store = stores.get(access.stmt)
        if store is not None and store.base.same_as(access.base) and may_overlap(access, store):
            loads[access.stmt].append(access.node)
    return loads


def _with_names(stmt: tirx.Evaluate, loads: list[ir.Expr]) -> tirx.Stmt:
    """Name these loads first, each with its guard, so that a barrier can follow them."""
    names: list[tirx.Bind] = []

    def on_scalar(node: ir.Expr, mutator: Any) -> ir.Expr:
        if vector.lanes_of(node) > 1 or set(loads).isdisjoint(collect(node, ir.TensorLoad)):
            return mutator.default_mutate(node)
        names.append(tirx.Bind(ir.Var("operand", node.ty), node, stmt.span))
        return names[-1].var

    rest = mutate(stmt, ((ir.TensorLoad, *GUARDS), on_scalar)) if loads else stmt
    return sequence([*names, rest])


def _enforced(stmt: tirx.Stmt) -> frozenset[Order]:
    if not isinstance(stmt, tirx.Evaluate) or vector.op_name(stmt.value) != "barrier":
        return frozenset()
    sides = (attribute(stmt.value, side) for side in ("earlier", "later"))
    earlier, later = (_WIDE_KINDS.get(kind, (kind,)) for kind in sides)
    return frozenset(order for order in _ORDERS if order[0] in earlier and order[1] in later)


class _VectorBarriers(BarrierPlacer[Facts]):
    orders = _ORDERS

    def __init__(self, accesses: list[Access], flow: "_DataFlow") -> None:
        super().__init__(accesses, self.orders)
        self._flow = flow

    def kind(self, access: Access) -> str:
        if isinstance(access.node, ir.TensorLoad):
            return "scalar_load"
        return "store" if access.writes else "load"

    def conflict(self, earlier: Access, later: Access, loop: tirx.Stmt | None) -> bool:
        is_safe = loop is None and self._is_safe(earlier, later)
        return not is_safe and may_overlap(earlier, later, loop)

    def _is_safe(self, earlier: Access, later: Access) -> bool:
        """Whether two accesses of one iteration need no barrier, wherever they land."""
        if later.writes and not earlier.writes:
            return earlier.node in self._flow.loads_behind_store[later.node]
        if not (earlier.writes and later.writes):
            return False
        # One parallel scatter is left unordered, so that a repeated index is a fault when run.
        site = attribute(later.node, vector.SITE)
        if site is not None and site == attribute(earlier.node, vector.SITE):
            return True
        return _are_alternatives(earlier, later)

    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        if len(needed & _AMONG_VECTORS) > 1:
            rest = self.barriers(needed - _AMONG_VECTORS, span)
            return [vector.barrier("all", "all", span), *rest]
        orders = cast(list[tuple[vector.AccessKind, vector.AccessKind]], sorted(needed))
        return [vector.barrier(earlier, later, span) for earlier, later in orders]

    def enforced_by(self, stmt: tirx.Stmt, scope: Facts) -> frozenset[Order]:
        return _enforced(stmt)

    def inside(self, stmt: tirx.Stmt, scope: Facts) -> Facts:
        return scope.inside(stmt) if isinstance(stmt, tirx.For) else scope

    def may_carry(self, loop: tirx.Stmt, scope: Facts) -> bool:
        return vector.INDEPENDENT not in loop.annotations and scope.highest(loop.extent) > 1


class _LoadBarriers(_VectorBarriers):
    """Places only the barriers that hold stores back behind loads.

    A *used* load reaches a store before the next barrier, and a *fed* store needs a load since the
    last one. A barrier from stores to loads orders those two, as it stands within their chain.
    """

    orders = _LOADS_STORES

    def __init__(self, accesses: list[Access], flow: "_DataFlow", body: tirx.Stmt) -> None:
        self._unchained: set[ir.Call] = set()  # one node may stand in several places
        for run in _straight_runs(body):
            chained = set()
            for store, loads in _DataFlow(run).loads_behind_store.items():
                if links := {load for load in loads if _is_link(load, store)}:
                    chained |= {store, *links}
            self._unchained.update(set(collect(run, ir.Call)) - chained)
        super().__init__([each for each in accesses if isinstance(each.node, ir.Call)], flow)

    def kind(self, access: Access) -> str:
        return (_LOAD_STORE if access.node in self._unchained else _CHAINED)[access.writes]

    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        return [vector.barrier("load", "store", span)]

    def enforced_by(self, stmt: tirx.Stmt, scope: Facts) -> frozenset[Order]:
        if _LOAD_STORE in (enforced := _enforced(stmt)):
            return _LOADS_STORES
        return frozenset([_CHAINED] if _STORE_LOAD in enforced else [])


def _straight_runs(block: tirx.Stmt | None) -> Iterator[tirx.Stmt]:
    """The statements between one barrier, loop or branch and the next."""
    for is_break, group in groupby(statements(block), lambda s: bool(bodies(s) or _enforced(s))):
        if not is_break:
            yield sequence(group)
            continue
        yield from (run for stmt in group for body in bodies(stmt) for run in _straight_runs(body))


def _is_link(load: ir.Call, store: ir.Call) -> bool:
    """Whether a store is sure to wait for a load of its value. With no active lane, it may not."""
    if not (_is_one_instruction(load) and _is_one_instruction(store)):
        return False
    masks = [each.args[-1] for each in (load, store) if vector.op_name(each) != "store_first"]
    return all(map(_has_active_lane, masks)) or (len(masks) == 2 and same(*masks))


def _has_active_lane(mask: ir.Expr) -> bool:
    name = vector.op_name(mask) if isinstance(mask, ir.Call) else None
    return name == "all_lanes" or (name == "first_lanes" and (known_int(mask.args[0]) or 0) > 0)


def _is_one_instruction(access: ir.Call) -> bool:
    """Whether it moves a single register. The parts of a wider value need not depend alike."""
    name = vector.op_name(access)
    values = access.args[2:] if name in vector.STORES else [access]
    sizes = (vector.lanes_of(value) * element_type(value).bytes for value in values)
    return name in vector.MEMORY_OPS and max(sizes) <= REGISTER_BYTES


def _are_alternatives(a: Access, b: Access) -> bool:
    """Whether these store to the same lanes' elements, on the two sides of a masked branch."""
    if not vector.op_name(a.node) == vector.op_name(b.node) == "store":
        return False
    ours, theirs = a.byte_extent, b.byte_extent
    assert ours and theirs
    if vector.pattern_of(a.node) != vector.pattern_of(b.node) or ours.width != theirs.width:
        return False
    if ours.start != theirs.start or any(map(tirx.is_buffer_var, ours.start.variables)):
        return False
    first, second = conjuncts(a.node.args[-1]), conjuncts(b.node.args[-1])
    return any(isinstance(q, tirx.Not) and same(p, q.a) for p in first for q in second)


class _DataFlow:
    """Follows loaded values through names and registers, to the stores that use them."""

    def __init__(self, body: tirx.Stmt) -> None:
        self.loads_behind_store: dict[ir.Call, frozenset[ir.Expr]] = {}
        # The loads behind each name, and behind each mutable register by its indices. In a loop,
        # a variable among them stands for what a register held when the trip began.
        self._sources: dict[ir.Var, dict[tuple[int | None, ...], frozenset[ir.Expr]]] = {}
        self._follow(body)

    def _follow(self, block: tirx.Stmt | None) -> None:
        for stmt in statements(block):
            if isinstance(stmt, tirx.For) and not collect(stmt, tirx.Break):
                self._follow_loop(stmt)
                continue
            for body in bodies(stmt):  # what a register holds there depends on the path taken
                self._forget(stmt)
                self._follow(body)
                self._forget(stmt)
            if isinstance(stmt, tirx.Bind):
                self._sources[stmt.var] = {(): self._loads_behind(stmt.value)}
            elif isinstance(stmt, tirx.BufferStore):
                at, loads = tuple(map(known_int, stmt.indices)), self._loads_behind(stmt.value)
                others = self._sources.get(stmt.buffer, {})
                self._sources[stmt.buffer] = {} if None in at else {**others, at: loads}
            elif isinstance(stmt, tirx.Evaluate) and _touches_memory(call := stmt.value):
                is_scatter = vector.op_name(call) == "scatter"  # which has indices before its value
                loads = self._loads_behind(list(call.args[2 : 3 + is_scatter]))
                self.loads_behind_store[call] = loads & self.loads_behind_store.get(call, loads)

    def _follow_loop(self, loop: tirx.For) -> None:
        """A register that each trip computes from itself has the loads of all trips behind it."""
        before = {each: self._sources.get(each, {}).get((0,), frozenset()) for each in stored(loop)}
        last_trip = {register: ir.Var("last_trip", "int32") for register in before}
        self._sources |= {each: {(0,): frozenset([mark])} for each, mark in last_trip.items()}
        self._follow(loop.body)
        after = {each: self._sources.get(each, {}).get((0,), frozenset()) for each in before}
        self._forget(loop)
        for register, sources in after.items():
            if last_trip[register] in sources:
                own = (x for x in sources if uses(x, loop.loop_var) and _is_one_instruction(x))
                self._sources[register] = {(0,): before[register].union(own)}

    def _forget(self, stmt: tirx.Stmt) -> None:
        for register in stored(stmt):
            self._sources.pop(register, None)

    def _loads_behind(self, value: Any) -> frozenset[ir.Expr]:
        found: set[ir.Expr] = set()
        for node in collect(value, (ir.Var, ir.TensorLoad, ir.Call)):
            if isinstance(node, ir.Var):
                found.update(self._sources.get(node, {}).get((), ()))
            elif isinstance(node, ir.TensorLoad):
                at = tuple(map(known_int, node.indices))
                found.update(self._sources.get(node.source, {}).get(at, ()))
            elif _touches_memory(node):
                found.add(node)
        return frozenset(found)


def _touches_memory(call: ir.Call) -> bool:
    return vector.op_name(call) in vector.MEMORY_OPS or bool(memory_accesses(call))
