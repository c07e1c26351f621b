"""Walk and rewrite TIR.

These wrap TVM's structural traversals, which rebuild a callback's exception from its message
alone. Here it arrives whole. No traversal enters `Call.attrs` or loop annotations.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tvm_ffi
from tvm import ir, tirx

from ascend_lang.tir_passes.ir.memoise import memoised

Rule = tuple[Any, Callable[..., Any]]  # a node type or a tuple of them, and its callback

# `tvm_ffi.structural_walk` and the rest inspect their callbacks, which costs more than most walks.
_WALK, _VISIT, _MAP, _MUTATE = (
    tvm_ffi.get_global_func(f"ffi.Structural{name}") for name in ("Walk", "Visit", "Map", "Mutate")
)
_SIZE, _ITEM = (tvm_ffi.get_global_func(f"ffi.Array{name}") for name in ("Size", "GetItem"))
_CHILDREN_FIRST = int(tvm_ffi.structural.WalkOrder.POSTORDER)


def through_tvm(run: Callable[..., Any], *callbacks: Callable[..., Any]) -> Any:
    """Call `run(*callbacks)`, where TVM calls back, and raise a callback's own exception."""
    raised: list[BaseException] = []

    def guarded(callback: Callable[..., Any]) -> Callable[..., Any]:
        def call(node: Any, walker: Any = None) -> Any:
            try:
                return callback(node) if walker is None else callback(node, walker)
            except BaseException as error:
                raised.append(error)
                raise

        return call

    try:
        return run(*map(guarded, callbacks))
    except BaseException:
        if not raised:
            raise
    raise raised[0]


@functools.cache
def _type_indices(kind: Any) -> list[int]:
    kinds = kind if isinstance(kind, tuple) else [kind]
    return [tvm_ffi.core.TypeSchema.from_annotation(each).origin_type_index for each in kinds]


def _entries(*rules: Rule) -> list[Rule]:
    return [(index, callback) for kind, callback in rules for index in _type_indices(kind)]


def _traverse(traversal: Callable[[list[Rule]], Any], rules: tuple[Rule, ...]) -> Any:
    def run(*callbacks: Callable[..., Any]) -> Any:
        return traversal(_entries(*((r[0], c) for r, c in zip(rules, callbacks, strict=True))))

    return through_tvm(run, *(callback for _, callback in rules))


def visit(node: Any, *rules: Rule) -> None:
    """Call `f(node, visitor)`, which descends with `visitor.default_visit` or `.visit`."""
    _traverse(lambda entries: _VISIT(node, entries), rules)


def rewrite(node: Any, *rules: Rule) -> Any:
    """Replace each matching node by `f(node)`, children first."""
    return _traverse(lambda entries: _MAP(node, entries, (), _CHILDREN_FIRST), rules)


def mutate(node: Any, *rules: Rule) -> Any:
    """Replace each match by `f(node, mutator)`, which descends with `mutator.default_mutate`."""
    in_place = False
    return _traverse(lambda entries: _MUTATE(node, [(*e, in_place) for e in entries]), rules)


def collect(node: Any, kind: Any) -> list[Any]:
    """Every occurrence of a node type (or tuple of types), children first."""
    return _collect(node, kind).copy()


@memoised
def _collect(node: Any, kind: Any) -> list[Any]:
    if kinds := _statement_kinds(kind):  # one memoised walk serves every type of statement
        return [stmt for stmt in _collect(node, tirx.Stmt) if type(stmt) in kinds]
    return walk(node, kind)


def walk(node: Any, kind: Any) -> list[Any]:
    """Like `collect`, but not memoised: for a question that is asked only once."""
    found: list[Any] = []
    _WALK(node, _entries((kind, found.append)), (), _CHILDREN_FIRST)
    return found


@functools.cache
def _statement_kinds(kind: Any) -> frozenset[type]:
    """The types that `kind` names, if each is one kind of statement."""
    kinds = frozenset(kind if isinstance(kind, tuple) else [kind])
    return kinds if all(tirx.Stmt in each.__bases__ for each in kinds) else frozenset()


def items(array: Any) -> list[Any]:
    """The items of one of TVM's arrays. Its own iterator takes several times as long."""
    return [_ITEM(array, at) for at in range(_SIZE(array))]


def depth_of(expr: ir.Expr) -> int:
    """How many nodes the longest path from `expr` to a leaf has."""
    depth = deepest = 0

    def descend(node: ir.Expr, visitor: Any) -> None:
        nonlocal depth, deepest
        depth += 1
        deepest = max(deepest, depth)
        if not isinstance(node, ir.Var):
            visitor.default_visit(node)
        depth -= 1

    visit(expr, (ir.Expr, descend))
    return deepest


def variables(node: Any) -> list[ir.Var]:
    """Each scalar variable and buffer that `node` mentions, once, in order."""
    return _variables(node).copy()


@memoised
def _variables(node: Any) -> list[ir.Var]:
    if isinstance(node, ir.Var) and isinstance(node.ty, ir.PrimType):
        return [_one_wrapper(node)]
    distinct = {var.__chandle__(): var for var in walk(node, ir.Var)}
    return list(map(_one_wrapper, distinct.values()))


@memoised
def _one_wrapper(var: ir.Var) -> ir.Var:
    """One Python object for each variable. TVM makes many, and sets compare those slowly."""
    return var


def free_variables(stmt: tirx.Stmt) -> list[ir.Var]:
    """The variables and buffers that `stmt` uses and does not define."""
    defined = defined_variables(stmt)
    return [var for var in _variables(stmt) if var not in defined]


@memoised
def defined_variables(stmt: tirx.Stmt) -> frozenset[ir.Var]:
    """The counters, names and buffers that `stmt` introduces."""
    definitions = _collect(stmt, (tirx.For, tirx.Bind, tirx.AllocBuffer, tirx.DeclBuffer))
    return frozenset(map(_defined_by, definitions))


def _defined_by(stmt: tirx.Stmt) -> ir.Var:
    field = {tirx.For: "loop_var", tirx.Bind: "var"}.get(type(stmt), "buffer")
    return _one_wrapper(getattr(stmt, field))


def uses(node: Any, var: ir.Var) -> bool:
    return any(var.same_as(found) for found in _variables(node))


def substitute(node: Any, mapping: Mapping[ir.Var, ir.Expr]) -> Any:
    """Replace variables or buffers. Nothing is folded or type-checked."""
    return _MAP(node, _entries((ir.Var, lambda var: mapping.get(var, var))), (), _CHILDREN_FIRST)


def renamed(stmt: tirx.Stmt, names: dict[ir.Var, ir.Expr]) -> tirx.Stmt:
    """A second copy of `stmt`, with `names` replaced. What it defines is new, and joins `names`."""
    names.update((var, ir.Var(var.name, var.ty, var.span)) for var in defined_variables(stmt))

    def in_annotations(allocation: tirx.AllocBuffer) -> tirx.Stmt:
        found = {k: v for k, v in allocation.annotations.items() if isinstance(v, ir.Expr)}
        return annotated(allocation, {key: substitute(v, names) for key, v in found.items()})

    return rewrite(substitute(stmt, names), (tirx.AllocBuffer, in_annotations))


def same(a: Any, b: Any) -> bool:
    """Whether two nodes have the same structure and the same free variables."""
    return bool(tvm_ffi.structural_equal(a, b))


def statements(stmt: tirx.Stmt | None) -> list[tirx.Stmt]:
    """The statements of a body, in order, without those that do nothing."""
    return _statements(stmt).copy()


def _statements(stmt: tirx.Stmt | None) -> list[tirx.Stmt]:
    if type(stmt) is tirx.SeqStmt:
        return _flattened(stmt)
    if stmt is None or (type(stmt) is tirx.Evaluate and type(stmt.value) is tirx.IntImm):
        return []
    return [stmt]


@memoised
def _flattened(block: tirx.SeqStmt) -> list[tirx.Stmt]:
    return [inner for part in items(block.seq) for inner in _statements(part)]


def bodies(stmt: tirx.Stmt) -> list[tirx.Stmt | None]:
    """The body of a loop, or both sides of a branch. Any other statement has none."""
    if isinstance(stmt, tirx.IfThenElse):
        return [stmt.then_case, stmt.else_case]
    return [stmt.body] if isinstance(stmt, tirx.For | tirx.While) else []


def header(stmt: tirx.Stmt) -> ir.Expr:
    """The extent of a `for` loop, or the condition of a branch or a `while` loop."""
    return stmt.extent if isinstance(stmt, tirx.For) else stmt.condition


def sequence(parts: Iterable[tirx.Stmt | None]) -> tirx.Stmt:
    """One statement that runs `parts` in order. There may be none."""
    flat = [stmt for part in parts for stmt in _statements(part)]
    if not flat:
        return tirx.Evaluate(tirx.IntImm("int32", 0))
    return flat[0] if len(flat) == 1 else tirx.SeqStmt(flat)


def same_statements(a: tirx.Stmt | None, b: tirx.Stmt | None) -> bool:
    """Whether two bodies are made of the very same nodes."""
    first, second = _statements(a), _statements(b)
    return len(first) == len(second) and all(map(tirx.Stmt.same_as, first, second))


def with_body(node: Any, body: tirx.Stmt) -> Any:
    """A function, loop or region with another body. It is `node` itself if nothing changes."""
    if same_statements(node.body, body):
        return node
    if isinstance(node, tirx.PrimFunc):
        return node.with_body(body, node.span)
    if isinstance(node, tirx.AttrStmt):
        return tirx.AttrStmt(node.node, node.attr_key, node.value, body, node.span)
    if isinstance(node, tirx.While):
        return tirx.While(node.condition, body, node.span)
    head = (node.loop_var, node.min, node.extent, node.kind)
    return tirx.For(*head, body, node.thread_binding, node.annotations, node.step, node.span)


def with_bodies(stmt: tirx.Stmt, bodies: list[tirx.Stmt]) -> tirx.Stmt:
    """`stmt` with new bodies, in the order that the function `bodies` gives."""
    if isinstance(stmt, tirx.IfThenElse):
        if all(map(same_statements, bodies, (stmt.then_case, stmt.else_case))):
            return stmt
        otherwise = bodies[1] if statements(bodies[1]) else None
        return tirx.IfThenElse(stmt.condition, bodies[0], otherwise, stmt.span)
    return with_body(stmt, bodies[0])


def with_header(stmt: tirx.For | tirx.IfThenElse, value: ir.Expr) -> tirx.Stmt:
    """A loop with another extent, or a branch with another condition."""
    if isinstance(stmt, tirx.IfThenElse):
        return tirx.IfThenElse(value, stmt.then_case, stmt.else_case, stmt.span)
    head = (stmt.loop_var, stmt.min, value, stmt.kind)
    return tirx.For(*head, stmt.body, stmt.thread_binding, stmt.annotations, stmt.step, stmt.span)


def annotated(stmt: tirx.For | tirx.AllocBuffer, annotations: Mapping[str, Any]) -> tirx.Stmt:
    """A loop or an allocation with these annotations beside those that it has."""
    merged = {**stmt.annotations, **annotations}
    if isinstance(stmt, tirx.AllocBuffer):
        return tirx.AllocBuffer(stmt.buffer, merged, stmt.span)
    head = (stmt.loop_var, stmt.min, stmt.extent, stmt.kind)
    return tirx.For(*head, stmt.body, stmt.thread_binding, merged, stmt.step, stmt.span)
