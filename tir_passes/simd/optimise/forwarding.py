"""Hand a stored element straight to its later reads, and drop what nothing reads any more."""

from dataclasses import dataclass, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.dependence import Context
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.buffers import UB, scope_of
from ascend_lang.tir_passes.ir.calls import Effect
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    rewrite,
    sequence,
    statements,
    variables,
    with_body,
)
from ascend_lang.tir_passes.loops.nests import with_branches
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.scalars import ScalarDemand


@dataclass(frozen=True, eq=False)
class _Element:
    buffer: ir.Var
    position: tuple[Affine, ...]

    def is_same(self, other: "_Element") -> bool:
        return self.buffer.same_as(other.buffer) and self.position == other.position

    def is_other(self, other: "_Element", context: Context) -> bool:
        if not self.buffer.same_as(other.buffer):
            return not context.base(self.buffer).same_as(context.base(other.buffer))
        return any((a - b).known for a, b in zip(self.position, other.position, strict=True))


_Known = list[tuple[_Element, ir.Expr]]


def forward_stores(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    return _Forwarding(context, ScalarDemand.of(body).required).block(body, [])


@dataclass(frozen=True)
class _Forwarding:
    context: Context
    read_by_scalars: frozenset[ir.Var]

    def block(self, block: tirx.Stmt, known: _Known) -> tirx.Stmt:
        done: list[tirx.Stmt | None] = []
        unread: list[tuple[_Element, int]] = []  # stores of this block, and where they stand
        for stmt in statements(block):
            is_opaque = has_intrinsics(stmt)
            if is_opaque:
                known, unread = [], []
            if isinstance(stmt, tirx.Bind | tirx.BufferStore):
                stmt = self._with_known(stmt, known)
            else:
                written = set(map(self.context.base, stored(stmt)))
                known = [k for k in known if self.context.base(k[0].buffer) not in written]
                stmt = self._inside(stmt, known)
            read = {self.context.base(load.source) for load in collect(stmt, ir.TensorLoad)}
            unread = [each for each in unread if self.context.base(each[0].buffer) not in read]
            if isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == UB:
                target = self._element(stmt.buffer, stmt.indices)
                known = [each for each in known if each[0].is_other(target, self.context)]
                is_fixed = not collect(stmt.indices, ir.TensorLoad)
                if is_fixed and not is_opaque and stmt.buffer not in self.read_by_scalars:
                    for position in [at for element, at in unread if element.is_same(target)]:
                        done[position] = None
                    name = ir.Var(f"{stmt.buffer.name}_value", stmt.value.ty)
                    done.append(tirx.Bind(name, stmt.value, stmt.span))
                    stmt = tirx.BufferStore(stmt.buffer, name, stmt.indices, stmt.span)
                    known.append((target, name))
                    unread.append((target, len(done)))
            done.append(stmt)
        return sequence(done)

    def _inside(self, stmt: tirx.Stmt, known: _Known) -> tirx.Stmt:
        if isinstance(stmt, tirx.For):
            inner = replace(self, context=self.context.inside(stmt))
            return with_body(stmt, inner.block(stmt.body, known))
        if isinstance(stmt, tirx.IfThenElse):
            condition = self._with_known(stmt.condition, known)
            return with_branches(stmt, lambda side: self.block(side, known), condition)
        return stmt

    def _element(self, buffer: ir.Var, indices: list[ir.Expr]) -> _Element:
        return _Element(buffer, tuple(map(self.context.facts.affine, indices)))

    def _with_known(self, node: Any, known: _Known) -> Any:
        def on_load(load: ir.TensorLoad) -> ir.Expr:
            wanted = self._element(load.source, load.indices)
            return next((value for element, value in known if element.is_same(wanted)), load)

        return rewrite(node, (ir.TensorLoad, on_load)) if known else node


def drop_unread(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    """Remove the region's own names and buffers that no result depends on, in either TIR."""
    own = {alloc.buffer for alloc in collect(body, tirx.AllocBuffer)} - {*context.bases.values()}
    needs: dict[ir.Var | None, set[ir.Var]] = {}

    def target(stmt: tirx.Stmt) -> ir.Var | None:
        if isinstance(stmt, tirx.AllocBuffer | tirx.BufferStore):
            return stmt.buffer if stmt.buffer in own else None
        value: Any = getattr(stmt, "value", None)
        if vector.op_name(value) in ("store", "store_first", "scatter"):
            return value.args[0] if value.args[0] in own else None
        is_pure = isinstance(stmt, tirx.Bind) and not _has_effect(value)
        return stmt.var if is_pure else None

    def survey(block: tirx.Stmt | None, control: list[ir.Var]) -> None:
        for stmt in statements(block):
            if isinstance(stmt, tirx.For):
                survey(stmt.body, control + variables(stmt.extent))
            elif isinstance(stmt, tirx.IfThenElse):
                for side in (stmt.then_case, stmt.else_case):
                    survey(side, control + variables(stmt.condition))
            else:
                needs.setdefault(target(stmt), set()).update(control, variables(stmt))

    survey(body, [])
    live: set[ir.Var | None] = set()
    waiting: list[ir.Var | None] = [None]
    while waiting:
        if (var := waiting.pop()) not in live:
            live.add(var)
            waiting.extend(needs.get(var, ()))

    def kept(stmt: tirx.Stmt) -> tirx.Stmt | None:
        if isinstance(stmt, tirx.For):
            inner = pruned(stmt.body)
            return with_body(stmt, inner) if statements(inner) else None
        if isinstance(stmt, tirx.IfThenElse):
            stmt = with_branches(stmt, pruned)
            return stmt if statements(stmt.then_case) or statements(stmt.else_case) else None
        return stmt if target(stmt) in live else None

    def pruned(block: tirx.Stmt) -> tirx.Stmt:
        return sequence(map(kept, statements(block)))

    return body if needs.keys() <= live else pruned(body)


def _has_effect(value: ir.Expr) -> bool:
    effects = (call.op.get_attr("TCallEffectKind") for call in collect(value, ir.Call))
    return any(int(effect) >= Effect.WRITES for effect in effects)
