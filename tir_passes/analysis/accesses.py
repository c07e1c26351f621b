"""What a statement reads and writes, at any stage of lowering.

Every analysis of memory starts from these records: dependences, lifetimes, barriers and flags.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis import boxes, footprints
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element, Extent, Footprint, LaneBytes
from ascend_lang.tir_passes.analysis.walk import Path
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import is_memory, strides_of
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import notes, vector
from ascend_lang.tir_passes.ir.ops.cube import cube_op
from ascend_lang.tir_passes.ir.ops.intrinsics import memory_accesses
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.ops.tile import Fill, reads_target, targets_of, tile_op
from ascend_lang.tir_passes.ir.values import element_type

# In nodes. A larger value keeps its name, since a chain of names may double at each step.
_LARGEST_INLINED = 200


@dataclass(frozen=True, eq=False)
class Access:
    """One read or write of one buffer, which may be a view."""

    buffer: ir.Var
    footprint: Footprint
    writes: bool
    node: Any  # the load, store or call that makes it
    stmt: tirx.Stmt  # the statement that holds `node`, outside its own bodies
    context: Context  # with the ranges of the loops around it
    path: Path = ()  # from the statement whose accesses were asked for
    guards: tuple[ir.Expr, ...] = ()  # it happens only if all of these conditions hold

    @cached_property
    def base(self) -> ir.Var:
        return self.context.base(self.buffer)

    @cached_property
    def loops(self) -> tuple[tirx.For, ...]:
        """The `for` loops of its path."""
        return tuple(stmt for stmt, _ in self.path if isinstance(stmt, tirx.For))

    @property
    def indices(self) -> tuple[ir.Expr, ...]:
        assert isinstance(self.footprint, Element)
        return self.footprint.indices

    @cached_property
    def box(self) -> Box:
        return footprints.box_around(self.buffer, self.footprint)

    @cached_property
    def axis_extents(self) -> list[Extent] | None:
        return footprints.axis_extents(self.footprint, self.context.facts)

    @cached_property
    def byte_extent(self) -> Extent | None:
        return footprints.byte_extent(self.buffer, self.footprint, self.context.facts)

    @property
    def has_base_layout(self) -> bool:
        """Whether its indices mean the same in the buffer behind the view, if there is one."""
        both = self.base, self.buffer
        layouts = ([element_type(each).bytes, *each.shape, *strides_of(each)] for each in both)
        return bool(self.base.same_as(self.buffer)) or traverse.same(*layouts)

    @property
    def base_box(self) -> Box:
        """A box of the base buffer that holds it."""
        return self.box if self.has_base_layout else boxes.whole_box(self.base)

    def with_box(self, box: Box, guards: tuple[ir.Expr, ...] | None = None) -> "Access":
        """The same access, as one to a box of the base buffer."""
        guards = self.guards if guards is None else guards
        place = self.node, self.stmt, self.context, self.path, guards
        return Access(self.base, box, self.writes, *place)


def accesses(stmt: tirx.Stmt, context: Context | None = None, inline: bool = False) -> list[Access]:
    """All that `stmt` reads and writes, in the order of its statements.

    With `inline`, integer names in indices and in intrinsics' offsets give way to their values.
    """
    return list(_Place(context or Context(), False, inline).in_block(stmt))


def element_accesses(stmt: tirx.Stmt, context: Context | None = None) -> list[Access]:
    """Only the loads and stores of single elements.

    Integer names in their indices and guards are replaced by their values, so that after
    `k = i + 1`, `x[k]` shows how it depends on `i`.
    """
    return list(_Place(context or Context(), elements_only=True, inlines=True).in_block(stmt))


@dataclass(frozen=True)
class _Place:
    """Where the walk is."""

    context: Context
    elements_only: bool
    inlines: bool
    path: Path = ()
    guards: tuple[ir.Expr, ...] = ()
    names: Mapping[ir.Var, ir.Expr] = field(default_factory=dict)

    def in_block(self, block: tirx.Stmt | None) -> Iterator[Access]:
        place, names = self, None
        for stmt in traverse.statements(block):
            if isinstance(stmt, tirx.AttrStmt):
                yield from place.in_block(stmt.body)
                continue
            own = traverse.header(stmt) if traverse.bodies(stmt) else stmt
            yield from place._loads(own, stmt)
            if not self.elements_only:
                yield from place._by_calls(own, stmt)
            if isinstance(stmt, tirx.BufferStore):
                yield place._element(stmt, stmt)
            elif self.inlines and (value := place._inlined_value(stmt)) is not None:
                if names is None:  # the block's names end with it
                    place = replace(place, names=(names := dict(place.names)))
                names[stmt.var] = value
            for number, body in enumerate(traverse.bodies(stmt)):
                yield from place._inside(stmt, number).in_block(body)

    def _inside(self, stmt: tirx.Stmt, number: int) -> "_Place":
        inner = replace(self, path=(*self.path, (stmt, number)))
        if isinstance(stmt, tirx.For):
            return replace(inner, context=self.context.inside(stmt))
        if isinstance(stmt, tirx.IfThenElse):
            return inner._when(tirx.Not(stmt.condition) if number else stmt.condition)
        return inner

    def _when(self, condition: ir.Expr) -> "_Place":
        return replace(self, guards=(*self.guards, self._inlined(condition)))

    def _inlined(self, expr: ir.Expr) -> ir.Expr:
        return traverse.substitute(expr, self.names) if self.names else expr

    def _inlined_value(self, stmt: tirx.Stmt) -> ir.Expr | None:
        if not isinstance(stmt, tirx.Bind) or element_type(stmt.var).is_float:
            return None
        if not self.elements_only and reads_state(stmt.value):  # it may change before the use
            return None
        value = self._inlined(stmt.value)
        return value if len(traverse.collect(value, ir.Expr)) <= _LARGEST_INLINED else None

    def _access(
        self, buffer: ir.Var, footprint: Footprint, writes: bool, node: Any, stmt: tirx.Stmt
    ) -> Access:
        return Access(buffer, footprint, writes, node, stmt, self.context, self.path, self.guards)

    def _element(self, node: ir.TensorLoad | tirx.BufferStore, stmt: tirx.Stmt) -> Access:
        writes = isinstance(node, tirx.BufferStore)
        element = Element(tuple(map(self._inlined, node.indices)))
        return self._access(node.buffer if writes else node.source, element, writes, node, stmt)

    def _loads(self, node: Any, stmt: tirx.Stmt) -> list[Access]:
        loads = traverse.collect(node, ir.TensorLoad)
        if not loads or not traverse.collect(node, tirx.Select):
            return [self._element(load, stmt) for load in loads]
        found: list[Access] = []

        def on_load(load: ir.TensorLoad, _visitor: object) -> None:
            for index in load.indices:
                found.extend(self._loads(index, stmt))
            found.append(self._element(load, stmt))

        def on_select(select: tirx.Select, _visitor: object) -> None:
            found.extend(self._loads(select.condition, stmt))
            found.extend(self._when(select.condition)._loads(select.true_value, stmt))
            found.extend(self._when(tirx.Not(select.condition))._loads(select.false_value, stmt))

        traverse.visit(node, (ir.TensorLoad, on_load), (tirx.Select, on_select))
        return found

    def _by_calls(self, node: Any, stmt: tirx.Stmt) -> Iterator[Access]:
        if not isinstance(stmt, tirx.DeclBuffer):  # a view names its base, but touches nothing
            for call in traverse.collect(node, ir.Call):
                yield from (self._access(*each, call, stmt) for each in self._operands(call))
        for region, writes in _tile_operands(stmt):
            yield self._access(region.source, boxes.box_of(region), writes, stmt.value, stmt)

    def _operands(self, call: ir.Call) -> list[tuple[ir.Var, Footprint, bool]]:
        """What a call reaches by address: each buffer, where, and whether it is written."""
        if (name := vector.op_name(call)) in vector.MEMORY_OPS:
            return [(call.args[0], footprints.vector_footprint(call), name in vector.STORES)]
        if known := memory_accesses(call):
            return [
                (tile, LaneBytes(self._inlined(at), size) if size else None, writes)
                for tile, at, size, writes in known
            ]
        return [
            (tile, None, writes) for tile in addressed_buffers(call) for writes in (False, True)
        ]


def addressed_buffers(call: ir.Call) -> list[ir.Var]:
    """The buffers that a call is given whole, with no index on each axis."""
    if maths_name(call) or op_name(call) in notes.HINTS:
        return []
    return [arg for arg in call.args if isinstance(arg, ir.Var) and is_memory(arg)]


def _tile_operands(stmt: tirx.Stmt) -> list[tuple[ir.TensorRegion, bool]]:
    if (matrices := cube_op(stmt)) is not None:
        return [*((region, False) for region in matrices.reads), (matrices.dst, True)]
    if (op := tile_op(stmt)) is None:
        return notes.declared_accesses(stmt) if op_name(stmt) == notes.ACCESSES else []
    reads = ([] if isinstance(op, Fill) else [op.src]) + ([op.dst] if reads_target(op) else [])
    return [*((region, False) for region in reads), *((region, True) for region in targets_of(op))]


@memoised
def written(stmt: tirx.Stmt) -> frozenset[ir.Var]:
    """The buffers and views that `stmt` may change, in any way."""
    return frozenset(access.buffer for access in accesses(stmt) if access.writes)


def is_written(stmt: tirx.Stmt, buffer: ir.Var, context: Context) -> bool:
    """Whether `stmt` may change a buffer, directly or through any view of it."""
    return context.base(buffer) in set(map(context.base, written(stmt)))


def stored(stmt: tirx.Stmt) -> list[ir.Var]:
    """The buffers and variables that `stmt` assigns elements of, each once, in order."""
    return list(dict.fromkeys(store.buffer for store in traverse.collect(stmt, tirx.BufferStore)))


def changes_in(stmt: tirx.Stmt, var: ir.Var, context: Context) -> bool:
    """Whether a counter, a name or the contents of a buffer can change while `stmt` runs."""
    if var in traverse.defined_variables(stmt):
        return True
    return tirx.is_buffer_var(var) and is_written(stmt, var, context)
