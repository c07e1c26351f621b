"""Prepares the cube's operations for the passes on memory.

Leaves: no operation whose scalar operands read memory, and only copies to and from the UB that one
instruction for each panel can do. The rest go through a scratch tile and a SIMD region.
"""

from dataclasses import replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.clipping import long_axes
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.footprints import Element
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.buffers import UB, memory_of, new_buffer, view_bases, whole
from ascend_lang.tir_passes.ir.calls import calls_of, op_name
from ascend_lang.tir_passes.ir.fractals import matrix_of, matrix_shape, round_up, with_matrix
from ascend_lang.tir_passes.ir.ops import cube
from ascend_lang.tir_passes.ir.ops.cube import Transfer, cube_op
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, tile_op
from ascend_lang.tir_passes.ir.regions import simd_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, mutate, same, sequence
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.options import Options


def stage_hand_offs(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    if not calls_of(func.body, *cube.OPS, cube.IN_FRACTALS):
        return func
    in_fractals = _tiles_in_fractals(func)

    def stage(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if op_name(stmt) == cube.IN_FRACTALS:
            return sequence([])
        if cube_op(stmt) is None:
            return stmt
        names, stmt = _with_loads_named(stmt)
        if isinstance(op := cube_op(stmt), Transfer) and op.is_hand_off:
            stmt = _staged(replace(op, in_fractals=op.src.source in in_fractals), facts)
        return sequence([*names, stmt])

    return rewrite_scalar_side(func, stage)


def _with_loads_named(stmt: tirx.Stmt) -> tuple[list[tirx.Stmt], tirx.Stmt]:
    names: list[tirx.Stmt] = []

    def named(value: ir.Expr, _mutator: Any) -> ir.Expr:
        if not (loads := collect(value, ir.TensorLoad)):
            return value
        bind = next((bind for bind in names if same(bind.value, value)), None)
        if bind is None:
            names.append(
                bind := tirx.Bind(ir.Var(loads[-1].source.name, value.ty), value, stmt.span)
            )
        return bind.var

    # A choice is named whole, since it may guard its loads.
    return names, mutate(stmt, ((ir.TensorLoad, tirx.Select, tirx.And, tirx.Or), named))


def _tiles_in_fractals(func: tirx.PrimFunc) -> set[ir.Var]:
    """The UB tiles that the user has declared to have L1's layout, and fills by their addresses.

    For one that is only used by its indices, the layout makes no difference, and rows are kept.
    """
    hints = {hint.args[0]: hint for hint in calls_of(func.body, cube.IN_FRACTALS)}
    ways: dict[ir.Var, set[bool]] = {tile: set() for tile in hints}
    for access in accesses(func.body, Context(view_bases(func))) if hints else ():
        if access.base in hints and (way := _is_by_address(access)) is not None:
            ways[access.base].add(way)
    for tile in (tile for tile in hints if len(ways[tile]) > 1):
        message = f"`{tile.name}` has the NZ layout, and is used both by index and by address"
        hint = "use either T.simd, views and copies from GM, or T.Parallel and tile operations"
        raise error_at(hints[tile], "unsupported", message, help=hint)
    return {tile for tile in hints if True in ways[tile]}


def _is_by_address(access: Access) -> bool | None:
    """None for an access that means the same in any layout."""
    op, is_view = tile_op(access.stmt), not access.buffer.same_as(access.base)
    if op_name(access.stmt) == cube.IN_FRACTALS or isinstance(op, Fill):
        return None
    if cube_op(access.stmt) is not None:
        return False if access.writes else None
    is_dma = isinstance(op, Copy) and Memory.GM in (
        memory_of(op.src.source),
        memory_of(op.dst.source),
    )
    return is_view or is_dma or not isinstance(access.footprint, Element | tuple)


def _staged(op: Transfer, facts: Facts) -> tirx.Stmt:
    arrives = op.route[1] is Memory.UB
    ub, matrix = (op.dst, op.src) if arrives else (op.src, op.dst)
    element = element_type(matrix.source)
    if op.scale is not None or (arrives and _types(op) in cube.PLAIN_CONVERSIONS):
        element = element_type(ub.source)
    step = max(fractals.panel_width(matrix.source), element.per_block)
    counts = [n // 2 if k == op.split else n for k, (_, n) in enumerate(matrix_of(matrix))]
    is_direct = element is element_type(ub.source) and _has_whole_rows(ub, counts, step, facts)
    if is_direct and (not arrives or facts.is_multiple(counts[1], step)):
        return op.stmt()
    if op.in_fractals:
        message = f"`{ub.source.name}` has the NZ layout, so a copy to L1 must keep its type"
        raise error_at(op.span, "unsupported", f"{message}, and take whole runs of 32 bytes")
    most = [
        max(min(facts.highest(n), size), 1)
        for n, size in zip(counts, matrix_shape(matrix.source), strict=True)
    ]
    shape = most[0], round_up(most[1], step)
    scratch = new_buffer(f"{ub.source.name}_staged", shape, element.name, UB, op.span)
    part = with_matrix(whole(scratch), (0, counts[0]), (0, counts[1]))
    if arrives:
        steps = [
            replace(op, dst=part).stmt(),
            simd_region(Copy(part, ub, span=op.span).stmt(), op.span),
        ]
    else:
        steps = [
            simd_region(Copy(ub, part, span=op.span).stmt(), op.span),
            replace(op, src=part).stmt(),
        ]
    return sequence([tirx.AllocBuffer(scratch, span=op.span), *steps])


def _types(op: Transfer) -> tuple[Any, Any]:
    return element_type(op.src.source), element_type(op.dst.source)


def _has_whole_rows(ub: ir.TensorRegion, counts: list[ir.Expr], step: int, facts: Facts) -> bool:
    """Whether a UB slice is a matrix of that shape, whose rows start on blocks."""
    rows, columns = matrix_of(ub)
    is_matrix = all(k >= len(ub.region) - 2 for k in long_axes(ub))
    block = element_type(ub.source).per_block
    return (
        is_matrix
        and all(map(facts.equal, (rows.count, columns.count), counts))
        and matrix_shape(ub.source)[1] % block == 0
        and facts.is_multiple(columns.start, block)
    )
