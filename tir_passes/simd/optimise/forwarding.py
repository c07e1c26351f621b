"""Store-to-load forwarding, and removal of the stores and names that are then dead."""

from dataclasses import dataclass, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.varying import FlowNode, reachable
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, scope_of
from ascend_lang.tir_passes.ir.calls import Effect
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, variables
from ascend_lang.tir_passes.loops.nests import with_branches
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.scalars import ScalarDemand

_MOST_REMEMBERED = 32  # stores; the values of more would not stay in registers

_Known = list[tuple[Access, ir.Expr]]  # stores, each with a name for its value


def _is_same_element(a: Access, b: Access) -> bool:
    if not a.buffer.same_as(b.buffer):
        return False
    pairs = zip(a.axis_extents or (), b.axis_extents or (), strict=True)
    return all(first.start == second.start for first, second in pairs)


def forward_stores(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    return _Forwarding(context, ScalarDemand.of(body).required).block(body, [])


@dataclass(frozen=True)
class _Forwarding:
    context: Context
    read_by_scalars: frozenset[ir.Var]

    def block(self, block: tirx.Stmt, known: _Known) -> tirx.Stmt:
        done: list[tirx.Stmt | None] = []
        unread: list[tuple[Access, int]] = []  # stores of this block, and where they stand
        for stmt in statements(block):
            is_opaque = has_intrinsics(stmt)
            if is_opaque:
                known, unread = [], []
            if isinstance(stmt, tirx.Bind | tirx.BufferStore):
                stmt = self._with_known(stmt, known)
            else:
                written = set(map(self.context.base, stored(stmt)))
                known = [k for k in known if k[0].base not in written]
                stmt = self._inside(stmt, known)
            read = {self.context.base(load.source) for load in collect(stmt, ir.TensorLoad)}
            unread = [each for each in unread if each[0].base not in read]
            if isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == UB:
                target = self._element(stmt.buffer, stmt)
                known = [each for each in known if not may_overlap(each[0], target)]
                is_fixed = not collect(stmt.indices, ir.TensorLoad)
                if is_fixed and not is_opaque and stmt.buffer not in self.read_by_scalars:
                    for position in [at for store, at in unread if _is_same_element(store, target)]:
                        done[position] = None
                    name = ir.Var(f"{stmt.buffer.name}_value", stmt.value.ty)
                    done.append(tirx.Bind(name, stmt.value, stmt.span))
                    stmt = tirx.BufferStore(stmt.buffer, name, stmt.indices, stmt.span)
                    known.append((target, name))
                    unread.append((target, len(done)))
                    del known[:-_MOST_REMEMBERED], unread[:-_MOST_REMEMBERED]
            done.append(stmt)
        return sequence(done)

    def _inside(self, stmt: tirx.Stmt, known: _Known) -> tirx.Stmt:
        if isinstance(stmt, tirx.For):
            inner = replace(self, context=self.context.inside(stmt))
            return traverse.with_body(stmt, inner.block(stmt.body, known))
        if isinstance(stmt, tirx.IfThenElse):
            stmt = traverse.with_header(stmt, self._with_known(stmt.condition, known))
            return with_branches(stmt, lambda side: self.block(side, known))
        return stmt

    def _element(self, buffer: ir.Var, node: ir.TensorLoad | tirx.BufferStore) -> Access:
        writes = isinstance(node, tirx.BufferStore)
        return Access(buffer, Element(tuple(node.indices)), writes, node, node, self.context)

    def _with_known(self, node: Any, known: _Known) -> Any:
        def on_load(load: ir.TensorLoad) -> ir.Expr:
            wanted = self._element(load.source, load)
            return next((value for store, value in known if _is_same_element(store, wanted)), load)

        return traverse.rewrite(node, (ir.TensorLoad, on_load)) if known else node


def drop_unread(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    """Remove the region's own names and buffers that no result depends on, in either TIR."""
    own = {alloc.buffer for alloc in collect(body, tirx.AllocBuffer)} - {*context.bases.values()}
    needs: dict[FlowNode, set[ir.Var]] = {}  # by target; None stands for the results

    def target(stmt: tirx.Stmt) -> ir.Var | None:
        if isinstance(stmt, tirx.AllocBuffer | tirx.BufferStore):
            return stmt.buffer if stmt.buffer in own else None
        value: Any = getattr(stmt, "value", None)
        if vector.op_name(value) in vector.STORES:
            return value.args[0] if value.args[0] in own else None
        is_pure = isinstance(stmt, tirx.Bind) and not _has_effect(value)
        return stmt.var if is_pure else None

    def survey(block: tirx.Stmt | None, control: list[ir.Var]) -> None:
        for stmt in statements(block):
            if isinstance(stmt, tirx.For | tirx.IfThenElse):
                for inner in traverse.bodies(stmt):
                    survey(inner, control + variables(traverse.header(stmt)))
            else:
                needs.setdefault(target(stmt), set()).update(control, variables(stmt))

    survey(body, [])
    live = reachable([None], needs)

    def kept(stmt: tirx.Stmt) -> tirx.Stmt | None:
        if isinstance(stmt, tirx.For):
            inner = pruned(stmt.body)
            return traverse.with_body(stmt, inner) if statements(inner) else None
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
