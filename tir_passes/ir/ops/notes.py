"""Statements that inform the passes on memory and synchronisation, and print as nothing."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, S64
from ascend_lang.tir_passes.ir import calls
from ascend_lang.tir_passes.ir.calls import Effect, Takes, call_stmt, define_op
from ascend_lang.tir_passes.ir.traverse import statements
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type

# The language emits these.
COORDINATES = define_op("coordinates", Effect.WRITES)
VERSIONS = define_op("versions", Effect.WRITES, Takes.BUFFER)
NO_CONFLICT = define_op("no_conflict", Effect.WRITES, Takes.BUFFER)
HINTS = (COORDINATES, VERSIONS, NO_CONFLICT)

# One pass leaves these for a later one.
FORGET = define_op("forget", Effect.WRITES, Takes.TILE)
ACCESSES = define_op("accesses", Effect.WRITES)
TURN = define_op("turn", Effect.WRITES, Takes.INDEX)
LAG = define_op("lag", Effect.WRITES, Takes.INDEX)
NOTES = (FORGET, ACCESSES, TURN, LAG)

COPIES = "copies"  # annotates the `AllocBuffer` of a buffer whose versions are decided
BASE = "ub_base"  # annotates a placed `AllocBuffer`: the address of its first version
SPILL = "spill"  # annotates the `AllocBuffer` of a `spill_buffer`: what it holds, and the remedy


def forget(region: ir.TensorRegion, span: ir.Span | None) -> tirx.Stmt:
    """From here on, `region` is undefined. No memory is touched."""
    return call_stmt(FORGET, [region], span)


def accesses(
    reads: Sequence[ir.TensorRegion], writes: Sequence[ir.TensorRegion], span: ir.Span | None
) -> tirx.Stmt:
    """All that the next region may read and write of the buffers outside it."""
    return call_stmt(ACCESSES, [*reads, *writes], span, reads=len(reads))


def declared_accesses(note: tirx.Evaluate) -> list[tuple[ir.TensorRegion, bool]]:
    """Each region of an `accesses` note, and whether it is written."""
    reads = calls.attribute(note.value, "reads")
    return [(region, index >= reads) for index, region in enumerate(note.value.args)]


def in_turn(count: ir.Expr, choices: int) -> ir.Expr:
    """Which of several flags, or versions of a buffer, run number `count` uses. It has 32 bits."""
    return converted(count % choices, S32) if element_type(count) is S64 else count % choices


def turn(count: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    """This body has run `count` times before. Its buffers and flags rotate with that count."""
    return call_stmt(TURN, [count], span)


def lag(iterations: int, span: ir.Span | None) -> tirx.Stmt:
    """This branch of a loop's body uses the versions that the body had so many iterations ago."""
    return call_stmt(LAG, [as_index(iterations)], span)


def copies_of(allocation: tirx.AllocBuffer) -> int | None:
    return calls.plain(allocation.annotations.get(COPIES))


def spill_buffer(buffer: ir.Var, contents: str, remedy: str) -> tirx.Stmt:
    """Allocate UB for what a stack cannot hold. The words are for an error, if the UB is full."""
    return tirx.AllocBuffer(buffer, {SPILL: [contents, remedy]}, buffer.span)


def tile_coordinates(
    coordinates: Sequence[ir.Expr], sizes: Sequence[ir.Expr], span: ir.Span | None
) -> tirx.Stmt:
    """In a loop's body: `coordinates` lie in a grid of `sizes`, and differ between iterations."""
    return call_stmt(COORDINATES, [*coordinates, *sizes], span)


def coordinates_of(loop: tirx.For) -> list[tuple[ir.Expr, ir.Expr]]:
    """The coordinates that a loop's body states, if any, each with the size of its axis."""
    hints = (stmt for stmt in statements(loop.body) if calls.op_name(stmt) == COORDINATES)
    args = next((list(hint.value.args) for hint in hints), [])
    return list(zip(args[: len(args) // 2], args[len(args) // 2 :], strict=True))


def no_conflict(
    tensor: ir.Var, is_whole: bool, level: int | None, span: ir.Span | None
) -> tirx.Stmt:
    """In this body, iterations touch different parts of a tensor. See `sync/indirect.py`."""
    levels = {} if level is None else {"level": level}
    return call_stmt(NO_CONFLICT, [tensor], span, is_whole=is_whole, **levels)


def buffer_versions(buffer: ir.Var, count: int, span: ir.Span | None) -> tirx.Stmt:
    """Keep `count` copies of a UB buffer, whatever `num_stages` says."""
    return call_stmt(VERSIONS, [buffer], span, count=count)
