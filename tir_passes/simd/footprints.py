"""The bytes of the UB that a statement of vector TIR reads or writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import conjuncts
from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.tabulate import Table, tabulate
from ascend_lang.tir_passes.analysis.overlap import Axis, Overlap
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, storage_bytes, strides_of
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.intrinsics import memory_accesses
from ascend_lang.tir_passes.ir.traverse import collect, statements, variables
from ascend_lang.tir_passes.ir.values import element_type

Kind = Literal["load", "store", "scalar_load"]

MEMORY_OPS: dict[str | None, Kind] = {
    "load": "load",
    "gather": "load",
    "store": "store",
    "store_first": "store",
    "scatter": "store",
}
_RUN, _POSITION = ir.Var("run", "int32"), ir.Var("position", "int32")


@dataclass(frozen=True)
class Place:
    """A point in a region's vector TIR."""

    context: Context
    written: frozenset[ir.Var]  # the buffers that the region stores to, under every name
    path: tuple[tirx.For, ...] = ()  # the region's loops around it
    outside: tuple[Facts, ...] = ()  # what holds outside each of them
    depths: dict[ir.Var, int] = field(default_factory=dict)  # loops around each scalar's definition

    @staticmethod
    def of(body: tirx.Stmt, context: Context) -> "Place":
        """The start of a region."""
        bases = set()
        for call in collect(body, ir.Call):
            if MEMORY_OPS.get(vector.op_name(call)) == "store":
                bases.add(context.base(call.args[0]))
            bases.update(context.base(a.buffer) for a in memory_accesses(call) if a.is_write)
        return Place(context, frozenset(v for v in variables(body) if context.base(v) in bases))

    def inside(self, loop: tirx.For) -> "Place":
        self.depths[loop.loop_var] = len(self.path) + 1
        path, outside = (*self.path, loop), (*self.outside, self.context.facts)
        return replace(self, context=self.context.inside(loop), path=path, outside=outside)

    def define(self, var: ir.Var) -> None:
        self.depths[var] = len(self.path)


@dataclass(frozen=True, eq=False)
class Footprint:
    """`size` bytes at `offset`, repeated over `steps`. Idle lanes are no part of it."""

    kind: Kind
    node: ir.Expr
    base: ir.Var
    place: Place
    offset: Affine
    size: int
    steps: Mapping[ir.Var, tuple[int, int]] = field(default_factory=dict)  # stride and count

    @property
    def reach(self) -> tuple[int, int]:
        """From the first byte to past the last, relative to `offset`."""
        spans = [stride * (count - 1) for stride, count in self.steps.values()]
        return sum(min(s, 0) for s in spans), sum(max(s, 0) for s in spans) + self.size

    def overlaps(self, other: "Footprint", across: tirx.For | None = None) -> bool:
        """Whether they may share a byte, in one iteration of the loops around both.

        With `across`, it is in two different iterations of that loop.
        """
        if not self.base.same_as(other.base):
            return False
        shared = 0
        for mine, theirs in zip(self.place.path, other.place.path, strict=False):
            if not mine.loop_var.same_as(theirs.loop_var) or mine is across:
                break
            if across is not None and mine.loop_var.same_as(across.loop_var):
                break
            shared += 1
        used = self.offset.variables | other.offset.variables
        depths = self.place.depths
        changing = {v for v in used if depths.get(v, 0) > shared or tirx.is_buffer_var(v)}
        if not changing and (distance := (other.offset - self.offset).known) is not None:
            (first, end), (other_first, other_end) = self.reach, other.reach
            if distance + other_first >= end or distance + other_end <= first:
                return False
        inner = {loop.loop_var for each in (self, other) for loop in each.place.path[shared:]}
        outer = (*self.place.outside, self.place.context.facts)[shared]
        (mine_at, my_loops), (theirs_at, their_loops) = self._position(), other._position()
        overlap = Overlap(outer, {*changing, *inner, _RUN, _POSITION})
        axis = Axis((mine_at, theirs_at), (self.size, other.size))
        counter = None if across is None else across.loop_var
        return not overlap.apart(axis, (my_loops, their_loops), counter)

    def _position(self) -> tuple[Affine, Facts]:
        position, facts = self.offset, self.place.context.facts
        for var, (stride, count) in self.steps.items():
            position, facts = position + Affine.of(var) * stride, facts.with_range(var, count)
        return position, facts


def footprints(node: tirx.Stmt | ir.Expr, place: Place) -> list[Footprint]:
    """Those of a simple statement or an expression, in the order in which they happen."""
    return [
        found for inner in collect(node, (ir.Call, ir.TensorLoad)) for found in _of(inner, place)
    ]


def contested_footprints(stmt: tirx.Stmt, place: Place) -> list[Footprint]:
    """Those inside any statement, but for parts that use no buffer which the region writes."""
    if isinstance(stmt, tirx.For):
        inside = place.inside(stmt)
        return [
            each for part in statements(stmt.body) for each in contested_footprints(part, inside)
        ]
    if isinstance(stmt, tirx.Bind):
        place.define(stmt.var)
    return [] if place.written.isdisjoint(variables(stmt)) else footprints(stmt, place)


def _of(node: ir.Expr, place: Place) -> Iterator[Footprint]:
    facts = place.context.facts
    if isinstance(node, ir.TensorLoad):
        if scope_of(node.source) == UB:
            offset = facts.offset(node.indices, strides_of(node.source))
            yield _element("scalar_load", node, node.source, offset, place)
    elif (name := vector.op_name(node)) in MEMORY_OPS:
        buffer, kind = node.args[0], MEMORY_OPS[name]
        found = _element(kind, node, buffer, facts.affine(node.args[1]), place)
        if name in ("gather", "scatter"):
            yield _indexed(found, node.args[2], node.args[-1])
        elif name == "store_first":
            yield found
        else:
            yield _patterned(found, vector.pattern_of(node), active_lanes(node.args[-1], facts))
    else:
        for buffer, offset, size, is_write in memory_accesses(node):
            kind = "store" if is_write else "load"
            found = _element(kind, node, buffer, facts.affine(offset), place)
            yield _anywhere(found) if size is None else replace(found, size=size)


def _element(kind: Kind, node: ir.Expr, buffer: ir.Var, at: Affine, place: Place) -> Footprint:
    size = element_type(buffer).bytes
    return Footprint(kind, node, place.context.base(buffer), place, at * size, size)


def _anywhere(found: Footprint) -> Footprint:
    return replace(found, offset=Affine(), size=storage_bytes(found.base))


def _patterned(first: Footprint, pattern: vector.Pattern, lanes: Table) -> Footprint:
    runs, positions = np.divmod(lanes, pattern.period) if pattern.period else (lanes * 0, lanes)
    steps = {
        _RUN: (pattern.pitch * first.size, int(runs.max(initial=0)) + 1),
        _POSITION: (pattern.step * first.size, int(positions.max(initial=0)) + 1),
    }
    return replace(first, steps=steps)


def _indexed(first: Footprint, indices: ir.Expr, mask: ir.Expr) -> Footprint:
    table = None if variables(indices) else tabulate(indices, {})
    if table is None:
        return _anywhere(first)
    lanes = active_lanes(mask, first.place.context.facts)
    elements = np.broadcast_to(table, vector.lanes_of(indices))[lanes].tolist() or [0]
    count = max(elements) - min(elements) + 1
    return replace(first, offset=first.offset + min(elements) * first.size, size=count * first.size)


def active_lanes(mask: ir.Expr, facts: Facts) -> Table:
    """The numbers of the lanes that `mask` may enable."""
    lanes = np.arange(vector.lanes_of(mask))
    active = np.ones(len(lanes), np.bool_)
    for part in conjuncts(mask):
        if vector.op_name(part) == "first_lanes":
            active &= lanes < min(facts.highest(part.args[0]), len(lanes))
        elif (table := tabulate(part, {})) is not None:
            active &= table
    return lanes[active]
