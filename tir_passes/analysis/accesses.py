"""The element reads and writes under a statement, with the loops and conditions around each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.traverse import collect, statements, substitute, visit
from ascend_lang.tir_passes.ir.values import element_type

# In nodes. A larger value keeps its name, since a chain of names may double at each step.
_LARGEST_NAMED = 200


@dataclass(frozen=True, eq=False)
class Access:
    buffer: ir.Var
    indices: tuple[ir.Expr, ...]  # with the values of named integers put in
    writes: bool
    stmt: tirx.Stmt
    loops: tuple[tirx.For, ...]  # outermost first
    guards: tuple[ir.Expr, ...]  # conditions that hold


@dataclass(frozen=True)
class _Place:
    loops: tuple[tirx.For, ...] = ()
    guards: tuple[ir.Expr, ...] = ()
    names: Mapping[ir.Var, ir.Expr] = field(default_factory=dict)

    def resolved(self, expr: ir.Expr) -> ir.Expr:
        return substitute(expr, self.names) if self.names else expr

    def naming(self, bind: tirx.Bind) -> "_Place":
        value = self.resolved(bind.value)
        if len(collect(value, ir.Expr)) > _LARGEST_NAMED:
            return self
        return replace(self, names={**self.names, bind.var: value})

    def when(self, condition: ir.Expr) -> "_Place":
        return replace(self, guards=(*self.guards, self.resolved(condition)))

    def access(self, node: ir.TensorLoad | tirx.BufferStore, stmt: tirx.Stmt) -> Access:
        writes = isinstance(node, tirx.BufferStore)
        buffer = node.buffer if writes else node.source
        indices = tuple(map(self.resolved, node.indices))
        return Access(buffer, indices, writes, stmt, self.loops, self.guards)


def accesses(stmt: tirx.Stmt) -> list[Access]:
    """In program order. Tile operations and intrinsics are not looked into."""
    return list(_in_block(stmt, _Place()))


def _in_block(block: tirx.Stmt | None, place: _Place) -> Iterator[Access]:
    for stmt in statements(block):
        if isinstance(stmt, tirx.For):
            yield from _reads(stmt.extent, stmt, place)
            yield from _in_block(stmt.body, replace(place, loops=(*place.loops, stmt)))
        elif isinstance(stmt, tirx.IfThenElse):
            yield from _reads(stmt.condition, stmt, place)
            yield from _in_block(stmt.then_case, place.when(stmt.condition))
            yield from _in_block(stmt.else_case, place.when(tirx.Not(stmt.condition)))
        elif isinstance(stmt, tirx.While):
            yield from _reads(stmt.condition, stmt, place)
            yield from _in_block(stmt.body, place)
        elif isinstance(stmt, tirx.AttrStmt):
            yield from _in_block(stmt.body, place)
        else:
            yield from _reads(stmt, stmt, place)
            if isinstance(stmt, tirx.BufferStore):
                yield place.access(stmt, stmt)
            elif isinstance(stmt, tirx.Bind) and not element_type(stmt.var).is_float:
                place = place.naming(stmt)


def _reads(node: ir.Expr | tirx.Stmt, stmt: tirx.Stmt, place: _Place) -> list[Access]:
    if not collect(node, tirx.Select):
        return [place.access(load, stmt) for load in collect(node, ir.TensorLoad)]
    found: list[Access] = []

    def on_load(load: ir.TensorLoad, _visitor: object) -> None:
        for index in load.indices:
            found.extend(_reads(index, stmt, place))
        found.append(place.access(load, stmt))

    def on_select(select: tirx.Select, _visitor: object) -> None:
        found.extend(_reads(select.condition, stmt, place))
        found.extend(_reads(select.true_value, stmt, place.when(select.condition)))
        found.extend(_reads(select.false_value, stmt, place.when(tirx.Not(select.condition))))

    visit(node, (ir.TensorLoad, on_load), (tirx.Select, on_select))
    return found


def conjuncts(condition: ir.Expr) -> list[ir.Expr]:
    if isinstance(condition, tirx.And):
        return [*conjuncts(condition.a), *conjuncts(condition.b)]
    return [condition]


def declared(stmt: tirx.Stmt) -> set[ir.Var]:
    """The counters, names and buffers that `stmt` introduces."""
    found = set()
    for node in collect(stmt, (tirx.For, tirx.Bind, tirx.AllocBuffer, tirx.DeclBuffer)):
        is_loop, is_name = isinstance(node, tirx.For), isinstance(node, tirx.Bind)
        found.add(node.loop_var if is_loop else node.var if is_name else node.buffer)
    return found


def stored(stmt: tirx.Stmt) -> list[ir.Var]:
    """The buffers and variables that `stmt` assigns to, each once, in order."""
    return list(dict.fromkeys(store.buffer for store in collect(stmt, tirx.BufferStore)))
