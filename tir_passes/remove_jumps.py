"""`break` and `continue` inside vector regions, as flags and branches."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, with_body
from ascend_lang.tir_passes.ir.values import as_index, constant
from ascend_lang.tir_passes.options import Options

_JUMPS = (tirx.Break, tirx.Continue)


def remove_jumps(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: no jump in a region, where lanes may disagree on whether to take it."""
    if not collect(func.body, _JUMPS):
        return func

    def in_region(stmt: tirx.AttrStmt) -> tirx.Stmt:
        return rewrite(stmt, ((tirx.For, tirx.While), _without_jumps)) if is_region(stmt) else stmt

    return rewrite(func, (tirx.AttrStmt, in_region))


def _without_jumps(loop: Any) -> tirx.Stmt:
    """Inner loops are done first, so every jump that is left is this loop's."""
    if not collect(loop.body, _JUMPS):
        return loop
    looping, running = (
        new_buffer(name, [1], BOOL.name, VARIABLE) for name in ("looping", "running")
    )

    def put(flag: ir.Var, value: ir.Expr) -> tirx.Stmt:
        return tirx.BufferStore(flag, value, [as_index(0)], loop.span)

    def when(flag: ir.Var, body: tirx.Stmt) -> tirx.Stmt:
        return tirx.IfThenElse(flag[0], body, None, loop.span)

    def guarded(body: tirx.Stmt | None) -> tirx.Stmt:
        parts = statements(body)
        at = next((at for at, stmt in enumerate(parts) if collect(stmt, _JUMPS)), None)
        if at is None:
            return sequence(parts)
        stmt, rest = parts[at], parts[at + 1 :]
        if isinstance(stmt, _JUMPS):
            flags = [running, looping] if isinstance(stmt, tirx.Break) else [running]
            return sequence([*parts[:at], *(put(flag, constant(False, BOOL)) for flag in flags)])
        otherwise = None if stmt.else_case is None else guarded(stmt.else_case)
        branch = tirx.IfThenElse(stmt.condition, guarded(stmt.then_case), otherwise, stmt.span)
        after = when(running, guarded(sequence(rest))) if rest else None
        return sequence([*parts[:at], branch, after])

    start = [tirx.AllocBuffer(running, span=loop.span), put(running, constant(True, BOOL))]
    body = sequence([*start, guarded(loop.body)])
    if isinstance(loop, tirx.While):
        loop = tirx.While(tirx.And(looping[0], loop.condition), body, loop.span)
    else:
        loop = with_body(loop, when(looping, body))
    declared = tirx.AllocBuffer(looping, span=loop.span)
    return sequence([declared, put(looping, constant(True, BOOL)), loop])
