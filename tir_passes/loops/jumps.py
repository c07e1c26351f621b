"""`break` and `continue` as flags and branches, for the loops that cannot jump."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer, scope_of
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, with_body
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.loops.nests import with_branches
from ascend_lang.tir_passes.options import Options

SHORT_LOOP = 256  # trips; up to this many run to their end, as leaving early would cost more
_JUMPS = (tirx.Break, tirx.Continue)


def remove_jumps(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: no jump in a region, where lanes may disagree on whether to take it."""
    if not collect(func.body, _JUMPS):
        return func

    def in_region(stmt: tirx.AttrStmt) -> tirx.Stmt:
        return rewrite(stmt, ((tirx.For, tirx.While), _without_jumps)) if is_region(stmt) else stmt

    return rewrite(func, (tirx.AttrStmt, in_region))


def with_one_exit(loop: Any) -> tirx.Stmt:
    """A loop whose only jump, if it needs one, is a `break` at the very end of its body."""
    jumps = _own_jumps(loop.body)
    if not jumps:
        return loop
    looping, start = _new_flag("looping", loop.span)
    body = _guarded_body(loop, looping)
    if not any(isinstance(jump, tirx.Break) for jump in jumps):
        return with_body(loop, body)
    leave = tirx.IfThenElse(tirx.Not(looping[0]), tirx.Break(loop.span), None, loop.span)
    return with_body(loop, sequence([start, body, leave]))


def running_condition(loop: tirx.For, body: list[tirx.Stmt]) -> ir.Expr | None:
    """The condition around all of a loop's `body`, if it may turn false and then stays false.

    An example is the flag that stands for a `break`. Once it is false, the loop can end.
    """
    if len(body) != 1 or not isinstance(body[0], tirx.IfThenElse) or statements(body[0].else_case):
        return None
    used = set(traverse.variables(body[0].condition))
    flags = {var for var in used if tirx.is_buffer_var(var)}
    if loop.loop_var in used or any(scope_of(flag) != VARIABLE for flag in flags):
        return None
    return None if flags.isdisjoint(stored(loop)) else body[0].condition


def _without_jumps(loop: Any) -> tirx.Stmt:
    if not _own_jumps(loop.body):
        return loop
    looping, start = _new_flag("looping", loop.span)
    body = _guarded_body(loop, looping)
    if isinstance(loop, tirx.While):
        return sequence([start, tirx.While(tirx.And(looping[0], loop.condition), body, loop.span)])
    return sequence([start, with_body(loop, tirx.IfThenElse(looping[0], body, None, loop.span))])


def _own_jumps(body: tirx.Stmt | None) -> list[tirx.Stmt]:
    """The jumps in a loop's body that are not those of a loop inside it."""
    found = []
    for stmt in statements(body):
        if isinstance(stmt, _JUMPS):
            found.append(stmt)
        elif isinstance(stmt, tirx.IfThenElse):
            found += _own_jumps(stmt.then_case) + _own_jumps(stmt.else_case)
    return found


def _new_flag(name: str, span: ir.Span | None) -> tuple[ir.Var, tirx.Stmt]:
    """A new flag, and the statements that declare it as true."""
    flag = new_buffer(name, [1], BOOL.name, VARIABLE)
    start = assign(flag, constant(True, BOOL), span)
    return flag, sequence([tirx.AllocBuffer(flag, span=span), start])


def _guarded_body(loop: Any, looping: ir.Var) -> tirx.Stmt:
    """The body, with branches around all that a jump skips. A `break` also clears `looping`."""
    running, start = _new_flag("running", loop.span)

    def guarded(body: tirx.Stmt | None) -> tirx.Stmt:
        parts = statements(body)
        at = next((at for at, stmt in enumerate(parts) if _own_jumps(stmt)), None)
        if at is None:
            return sequence(parts)
        stmt, rest = parts[at], parts[at + 1 :]
        if isinstance(stmt, _JUMPS):
            flags = [running, looping] if isinstance(stmt, tirx.Break) else [running]
            cleared = (assign(flag, constant(False, BOOL), loop.span) for flag in flags)
            return sequence([*parts[:at], *cleared])
        after = tirx.IfThenElse(running[0], guarded(sequence(rest)), None, loop.span)
        return sequence([*parts[:at], with_branches(stmt, guarded), after if rest else None])

    return sequence([start, guarded(loop.body)])
