"""Statements that tell the scheduling passes something, and print as nothing."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.ops import Effect, call_stmt, define_op

COORDINATES = define_op("coordinates", Effect.WRITES)
VERSIONS = define_op("versions", Effect.WRITES)


def tile_coordinates(coordinates: Sequence[ir.Expr], span: ir.Span | None) -> tirx.Stmt:
    """In a loop's body: no two iterations of that loop have the same `coordinates`."""
    return call_stmt(COORDINATES, coordinates, span)


def buffer_versions(buffer: ir.Var, count: int, span: ir.Span | None) -> tirx.Stmt:
    """Keep `count` copies of a UB buffer, whatever `num_stages` says."""
    return call_stmt(VERSIONS, [buffer], span, count=count)
