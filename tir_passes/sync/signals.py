"""Drains the pipes before a signal, wherever one of them may still be at work on GM.

Needs: copies as single statements, and loops that are left only at the end of their bodies.
Leaves: no barrier before a signal that follows another, or that starts the kernel.
"""

from functools import reduce

from tvm import tirx

from ascend_lang.tir_passes.ir.buffers import GM, scope_of
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.mesh import window_positions
from ascend_lang.tir_passes.ir.ops.lowered import (
    ALL_CORES_BARRIER,
    SIGNAL_MACRO,
    api_stmt,
    called,
)
from ascend_lang.tir_passes.ir.ops.tile import tile_op
from ascend_lang.tir_passes.ir.regions import block_loop, is_region
from ascend_lang.tir_passes.ir.traverse import (
    bodies,
    sequence,
    statements,
    variables,
    with_bodies,
    with_body,
)
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.options import Options


def drain_before_signals(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    if window_positions(func) is None:
        return func
    blocks = block_loop(func)
    return with_body(func, with_body(blocks, _drained(blocks.body, is_busy=False)))


def _drained(body: tirx.Stmt | None, is_busy: bool) -> tirx.Stmt:
    """`body` with its barriers. `is_busy` says whether a pipe may be at work on GM before it."""
    parts = []
    for stmt in statements(body):
        if is_busy and called(stmt) == SIGNAL_MACRO:
            parts.append(api_stmt("PipeBarrier", ["PIPE_ALL"], [], stmt.span))
        busy_after = _busy_after(is_busy, stmt)
        if bodies(stmt):
            repeats = isinstance(stmt, tirx.For | tirx.While)
            busy_inside = is_busy or (repeats and busy_after)
            stmt = with_bodies(stmt, [_drained(inner, busy_inside) for inner in bodies(stmt)])
        parts.append(stmt)
        is_busy = busy_after
    return sequence(parts)


def _busy_after(is_busy: bool, stmt: tirx.Stmt) -> bool:
    if is_region(stmt) or tile_op(stmt) is not None:
        buffers = filter(tirx.is_buffer_var, variables(stmt))
        return is_busy or any(scope_of(buffer) == GM for buffer in buffers)
    if not bodies(stmt):
        return is_busy and not _drains(stmt)
    runs = isinstance(stmt, tirx.For) and (known_int(stmt.extent) or 0) > 0
    ends = [] if runs or isinstance(stmt, tirx.IfThenElse) else [is_busy]
    ends += (reduce(_busy_after, statements(body), is_busy) for body in bodies(stmt))
    return any(ends)


def _drains(stmt: tirx.Stmt) -> bool:
    if called(stmt) == "PipeBarrier":
        return "PIPE_ALL" in attribute(stmt.value, "template")
    return called(stmt) in (SIGNAL_MACRO, ALL_CORES_BARRIER)
