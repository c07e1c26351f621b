"""Put scalar code in the form that flags can be placed in.

Leaves: outside regions, only a `Bind`, a store or a plain call reads memory, so that the scalar
pipe's reads are statements of their own. A loop that holds a copy or a region is left only at
the end of its body, where every flag of the iteration has been set.
"""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.bounds import Bounds, is_index, scalar_bodies, with_bodies
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer, region_of
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.tile_ops import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, same, sequence, statements, with_body
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.schedule.footprints import is_memory


def simplify_scalar_flow(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    return with_body(func, _block(func.body))


def _block(body: tirx.Stmt) -> tirx.Stmt:
    return sequence(part for stmt in statements(body) for part in _statement(stmt))


def _statement(stmt: tirx.Stmt) -> list[tirx.Stmt]:
    if isinstance(copy := tile_op(stmt), Copy):
        return _with_named_slices(copy)
    bodies = [_block(body) for body, _ in scalar_bodies(stmt, Bounds())]
    if not bodies:
        return [stmt]
    stmt = with_bodies(stmt, bodies)
    if isinstance(stmt, tirx.For | tirx.While) and _uses_other_pipes(stmt.body):
        stmt = with_body(stmt, _with_one_exit(stmt.body, stmt.span))
    if isinstance(stmt, tirx.IfThenElse) and _reads_memory(stmt.condition):
        read = _named("taken", stmt.condition, stmt.span)
        return [read, tirx.IfThenElse(read.var, stmt.then_case, stmt.else_case, stmt.span)]
    if isinstance(stmt, tirx.For) and collect(stmt.extent, ir.TensorLoad):
        read = _named("trips", stmt.extent, stmt.span)
        head = (stmt.loop_var, stmt.min, read.var, stmt.kind, stmt.body, stmt.thread_binding)
        return [read, tirx.For(*head, stmt.annotations, stmt.step, stmt.span)]
    if isinstance(stmt, tirx.While) and _reads_memory(stmt.condition):
        return [_with_test_in_body(stmt)]
    return [stmt]


def _reads_memory(node: Any) -> bool:
    return any(is_memory(load.source) for load in collect(node, ir.TensorLoad))


def _named(name: str, value: ir.Expr, span: ir.Span | None) -> tirx.Bind:
    return tirx.Bind(ir.Var(name, str(value.ty.dtype)), value, span)


def _with_named_slices(copy: Copy) -> list[tirx.Stmt]:
    """Read each index of a copy once, before it. Clipping repeats them."""
    reads: list[tirx.Bind] = []

    def named(name: str, value: ir.Expr) -> ir.Expr:
        read = next((read for read in reads if same(read.value, value)), None)
        if read is None:
            reads.append(read := _named(name, value, copy.span))
        return read.var

    def plain(name: str, value: ir.Expr) -> ir.Expr:
        return value if is_index(value) else named(name, value)

    def renamed(side: ir.TensorRegion) -> ir.TensorRegion:
        starts = [plain("start", axis.min) for axis in side.region]
        return region_of(side.source, starts, [plain("count", a.extent) for a in side.region])

    pad = copy.pad_value
    if pad is not None and _reads_memory(pad):
        pad = named("pad", pad)
    simple = Copy(renamed(copy.src), renamed(copy.dst), pad, copy.span)
    return [*reads, simple.stmt()]


def _with_test_in_body(loop: tirx.While) -> tirx.Stmt:
    going = new_buffer("going", [1], "bool", VARIABLE, loop.span)

    def test() -> tirx.Stmt:
        return tirx.BufferStore(going, loop.condition, [0], span=loop.span)

    # Even a purely scalar loop must reach the test, which a `continue` would skip.
    *body, last = statements(_with_one_exit(loop.body, loop.span)) or [None]
    if last is not None and _exits(last):
        stay = tirx.IfThenElse(tirx.Not(last.condition), test(), None, loop.span)
        body += [stay, last]
    else:
        body += [last, test()]
    repeat = tirx.While(going[0], sequence(body), loop.span)
    return sequence([tirx.AllocBuffer(going, span=loop.span), test(), repeat])


def _uses_other_pipes(body: tirx.Stmt) -> bool:
    return any(is_region(s) or tile_op(s) for s in collect(body, (tirx.AttrStmt, tirx.Evaluate)))


def _exits(stmt: tirx.Stmt | None) -> list[tirx.Stmt]:
    """The `break`s and `continue`s in `stmt` that belong to the loop around it."""
    if isinstance(stmt, tirx.Break | tirx.Continue):
        return [stmt]
    if isinstance(stmt, tirx.IfThenElse):
        return _exits(stmt.then_case) + _exits(stmt.else_case)
    parts = stmt.seq if isinstance(stmt, tirx.SeqStmt) else ()
    return [found for part in parts for found in _exits(part)]


def _with_one_exit(body: tirx.Stmt, span: ir.Span | None) -> tirx.Stmt:
    """Skip the rest of the body by branches, and `break` only as its last statement."""
    exits = _exits(body)
    if not exits:
        return body
    skipping, leaving = (
        new_buffer(n, [1], "bool", VARIABLE, span) for n in ("skipping", "leaving")
    )
    breaks = any(isinstance(stmt, tirx.Break) for stmt in exits)

    def store(flag: ir.Var, value: bool, where: ir.Span | None) -> tirx.Stmt:
        return tirx.BufferStore(flag, tirx.IntImm("bool", int(value)), [0], span=where)

    def guarded(parts: list[tirx.Stmt]) -> tirx.Stmt:
        position = next((k for k, stmt in enumerate(parts) if _exits(stmt)), None)
        if position is None:
            return sequence(parts)
        stmt, rest = parts[position], parts[position + 1 :]
        if isinstance(stmt, tirx.IfThenElse):
            arms = [guarded(statements(arm)) for arm in (stmt.then_case, stmt.else_case)]
            later = tirx.IfThenElse(tirx.Not(skipping[0]), guarded(rest), None, stmt.span)
            return sequence([*parts[:position], with_bodies(stmt, arms), later if rest else None])
        flags = [skipping, leaving] if isinstance(stmt, tirx.Break) else [skipping]
        return sequence([*parts[:position], *(store(flag, True, stmt.span) for flag in flags)])

    flags = [skipping, leaving] if breaks else [skipping]
    start = [s for f in flags for s in (tirx.AllocBuffer(f, span=span), store(f, False, span))]
    end = tirx.IfThenElse(leaving[0], tirx.Break(span), None, span) if breaks else None
    return sequence([*start, guarded(statements(body)), end])
