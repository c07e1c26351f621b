"""Nests of parallel loops: taking them apart, building them and renaming their counters."""

from collections.abc import Callable, Mapping, Sequence

from tvm import ir, tirx

from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.ops.simt import THREAD_BITS
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.values import known_int


def is_parallel(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.For) and stmt.kind == PARALLEL


def parallel_loops(stmt: tirx.Stmt) -> list[tirx.For]:
    return [loop for loop in traverse.collect(stmt, tirx.For) if loop.kind == PARALLEL]


def perfect_nest(loop: tirx.For) -> list[tirx.For]:
    """`loop` and the parallel loops directly inside it that may be put in any order."""
    nest = [loop]
    while len(body := traverse.statements(nest[-1].body)) == 1 and is_parallel(inner := body[0]):
        used = set(traverse.collect(inner.extent, ir.Var))
        is_marked = any(key != THREAD_BITS for key in inner.annotations)
        if is_marked or any(outer.loop_var in used for outer in nest):
            break
        nest.append(inner)
    return nest


def nested(loops: Sequence[tirx.For], body: tirx.Stmt) -> tirx.Stmt:
    """`body` inside the heads of `loops`, outermost first."""
    for loop in reversed(loops):
        body = traverse.with_body(loop, body)
    return body


def with_kind(loop: tirx.For, kind: tirx.ForKind, annotations: Mapping[str, int] = {}) -> tirx.For:
    head = (loop.loop_var, loop.min, loop.extent, kind)
    return tirx.For(*head, loop.body, None, dict(annotations), span=loop.span)


def with_branches(stmt: tirx.IfThenElse, rule: Callable[[tirx.Stmt], tirx.Stmt]) -> tirx.IfThenElse:
    """`stmt` with `rule` applied to each side that it has."""
    otherwise = None if stmt.else_case is None else rule(stmt.else_case)
    return tirx.IfThenElse(stmt.condition, rule(stmt.then_case), otherwise, stmt.span)


def with_fresh_names(stmt: tirx.Stmt, given: Mapping[ir.Var, ir.Expr] = {}) -> tirx.Stmt:
    """A copy of `stmt` that can stand beside it, with the `given` variables replaced."""
    fresh = {var: ir.Var(var.name, var.ty, var.span) for var in traverse.defined_variables(stmt)}
    return traverse.substitute(stmt, fresh | dict(given))


def without_single_trips(stmt: tirx.Stmt) -> tirx.Stmt:
    """Replace each loop that runs once by its body."""

    def on_loop(loop: tirx.For) -> tirx.Stmt:
        is_single = known_int(loop.extent) == 1
        return traverse.substitute(loop.body, {loop.loop_var: loop.min}) if is_single else loop

    return traverse.rewrite(stmt, (tirx.For, on_loop))
