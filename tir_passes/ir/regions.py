"""The structure of a kernel: its block loop, its vector regions and its loops."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.calls import plain
from ascend_lang.tir_passes.ir.traverse import collect, mutate, statements, with_body
from ascend_lang.tir_passes.ir.values import as_index

SIMD = "ascend.simd_vf"  # an `AttrStmt` key
SIMT = "ascend.simt_vf"  # an `AttrStmt` key; the value is the thread count

SERIAL = tirx.ForKind.SERIAL
PARALLEL = tirx.ForKind.PARALLEL  # `T.Parallel(a, b)` is two such loops, directly nested
UNROLLED = tirx.ForKind.UNROLLED  # a serial loop that the user asks to have unrolled
BLOCKS = tirx.ForKind.THREAD_BINDING

NUM_STAGES = "num_stages"  # annotates a serial loop whose iterations may overlap
TRY_PARALLEL = "try_parallel"  # annotates a serial loop that is to be parallel if it can be


def simd_region(body: tirx.Stmt, span: ir.Span | None) -> tirx.AttrStmt:
    return tirx.AttrStmt(0, SIMD, as_index(1), body, span)


def simt_region(threads: int, body: tirx.Stmt, span: ir.Span | None) -> tirx.AttrStmt:
    return tirx.AttrStmt(0, SIMT, as_index(threads), body, span)


def is_region(stmt: Any, kind: str | None = None) -> bool:
    """Whether `stmt` is a vector region: of either kind, or of `SIMD` or `SIMT` only."""
    return isinstance(stmt, tirx.AttrStmt) and stmt.attr_key in ((kind,) if kind else (SIMD, SIMT))


def regions(node: Any, kind: str | None = None) -> list[tirx.AttrStmt]:
    return [stmt for stmt in collect(node, tirx.AttrStmt) if is_region(stmt, kind)]


def with_regions(node: Any, kind: str, body_of: Callable[[tirx.AttrStmt], tirx.Stmt]) -> Any:
    """A function or a statement, with `body_of(region)` as the body of each region of one kind."""

    def on_region(stmt: tirx.AttrStmt, _mutator: Any) -> tirx.Stmt:
        return with_body(stmt, body_of(stmt)) if is_region(stmt, kind) else stmt

    return mutate(node, (tirx.AttrStmt, on_region)) if regions(node, kind) else node


def loop(
    var: ir.Var,
    extent: int | ir.Expr,
    body: tirx.Stmt,
    span: ir.Span | None = None,
    kind: tirx.ForKind = SERIAL,
    **annotations: Any,
) -> tirx.For:
    """A loop from 0 in steps of 1, as all of ours are. An extent below 1 runs no iteration."""
    start = tirx.IntImm(str(var.ty.dtype), 0)
    count = tirx.IntImm(str(var.ty.dtype), extent) if isinstance(extent, int) else extent
    binding = tirx.IterVar(None, var, 1, "blockIdx.x") if kind == BLOCKS else None
    return tirx.For(var, start, count, kind, body, binding, annotations, span=span)


def block_loop(func: tirx.PrimFunc) -> tirx.For:
    """The loop over cores: a kernel's whole body. Its extent uses only parameters and sizes."""
    (blocks,) = statements(func.body)
    return blocks


def num_stages(stmt: tirx.For) -> int:
    return int(plain(stmt.annotations.get(NUM_STAGES, 1)))
