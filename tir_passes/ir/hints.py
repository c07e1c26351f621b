"""Statements that tell the scheduling passes something, and print as nothing."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.ops import Effect, call_stmt, define_op, op_name
from ascend_lang.tir_passes.ir.traverse import statements

COORDINATES = define_op("coordinates", Effect.WRITES)
VERSIONS = define_op("versions", Effect.WRITES)


def tile_coordinates(
    coordinates: Sequence[ir.Expr], sizes: Sequence[ir.Expr], span: ir.Span | None
) -> tirx.Stmt:
    """In a loop's body: `coordinates` lie in a grid of `sizes`, and differ between iterations."""
    return call_stmt(COORDINATES, [*coordinates, *sizes], span)


def coordinates_of(loop: tirx.For) -> list[tuple[ir.Expr, ir.Expr]]:
    """The coordinates that a loop's body states, if any, each with the size of its axis."""
    hints = (stmt for stmt in statements(loop.body) if op_name(stmt) == COORDINATES)
    args = next((list(hint.value.args) for hint in hints), [])
    return list(zip(args[: len(args) // 2], args[len(args) // 2 :], strict=True))


def buffer_versions(buffer: ir.Var, count: int, span: ir.Span | None) -> tirx.Stmt:
    """Keep `count` copies of a UB buffer, whatever `num_stages` says."""
    return call_stmt(VERSIONS, [buffer], span, count=count)
