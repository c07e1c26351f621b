"""Gives each tile in a cube core's memories the shape in which it is stored.

Leaves: K as the last axis of every tile in L0A and L0B, and every tile padded to whole fractals.
Slices keep their extents, so the padding lies outside all of them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.buffers import (
    is_cube_tile,
    memory_of,
    new_buffer,
    scope_of,
    static_shape,
)
from ascend_lang.tir_passes.ir.fractals import FRACTAL_ROWS, OPERAND_MEMORIES, round_up
from ascend_lang.tir_passes.ir.ops.cube import CubeOp, Product, Transfer, cube_op, cube_ops_in
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, substitute
from ascend_lang.tir_passes.options import Options


def lay_out_tiles(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    tiles = [each.buffer for each in collect(func.body, tirx.AllocBuffer)]
    if not (tiles := list(filter(is_cube_tile, tiles))):
        return func
    turned = _stored_transposed(cube_ops_in(func.body))

    def turn(stmt: tirx.Evaluate) -> tirx.Stmt:
        return stmt if (op := cube_op(stmt)) is None else _turned(op, turned).stmt()

    func = rewrite(func, (tirx.Evaluate, turn))
    steps = _padding_steps(cube_ops_in(func.body))
    return substitute(func, {tile: _padded(tile, tile in turned, steps[tile]) for tile in tiles})


def _stored_transposed(ops: list[CubeOp]) -> set[ir.Var]:
    """The tiles that the cube needs the other way round: in L0 with K first, and block scales."""
    ways: dict[ir.Var, bool] = {}
    for op in ops:
        for tile, is_turned in _ways(op):
            if ways.setdefault(tile, is_turned) != is_turned:
                message = f"`{tile.name}` is used both transposed and as it is"
                hint = "a tile in L0 has one layout: load a second one, or pass the tile in L1"
                raise error_at(op.span, "unsupported", message, help=hint)
    return {tile for tile, is_turned in ways.items() if is_turned}


def _ways(op: CubeOp) -> Iterator[tuple[ir.Var, bool]]:
    if isinstance(op, Transfer) and op.block_scales is not None:
        yield op.block_scales.source, True
    if isinstance(op, Product):
        for operand, by_columns in ((op.a, op.a_by_columns), (op.b, op.b_by_columns)):
            is_loaded = memory_of(operand.source) in OPERAND_MEMORIES
            yield operand.source, by_columns and is_loaded
        yield from ((each.source, True) for each in (op.a_scales, op.b_scales) if each is not None)


def _turned(op: CubeOp, turned: set[ir.Var]) -> CubeOp:
    """`op`, once the last two axes of these tiles have changed places."""
    changes = {}
    for name, tile in vars(op).items():
        if isinstance(tile, ir.TensorRegion) and tile.source in turned:
            changes[name] = fractals.with_matrix(tile, *reversed(fractals.matrix_of(tile)))
    if isinstance(op, Transfer) and "dst" in changes:
        if op.route[0] not in (Memory.GM, Memory.L1):
            message = f"`{op.dst.source.name}` holds block scales, which can come only from GM"
            raise error_at(op.span, "unsupported", message, help="store them to a tensor first")
        changes["transpose"] = not op.transpose
    changes |= {f"{name}_by_columns": False for name in ("a", "b") if name in changes}
    return replace(op, **changes)


def _padding_steps(ops: list[CubeOp]) -> dict[ir.Var, list[int]]:
    """For each tile, the numbers that its rows and its columns must be multiples of."""
    steps: dict[ir.Var, list[int]] = defaultdict(lambda: [1, 1])

    def need(tile: ir.TensorRegion, *least: int) -> None:
        steps[tile.source] = list(map(max, steps[tile.source], least))

    for op in ops:
        if isinstance(op, Transfer) and op.route[1] in OPERAND_MEMORIES:
            for tile in (op.src, op.dst):
                need(tile, *fractals.units(op, tile))
    for op in (op for op in ops if isinstance(op, Product)):
        sides = []
        for operand, by_columns in ((op.a, op.a_by_columns), (op.b, op.b_by_columns)):
            side = fractals.square(operand.source) if by_columns else FRACTAL_ROWS
            need(operand, side, side if by_columns else 1)
            is_loaded = memory_of(operand.source) in OPERAND_MEMORIES
            sides.append(steps[operand.source][0] if is_loaded else side)
        need(op.dst, *sides)
    return steps


def _padded(tile: ir.Var, is_turned: bool, steps: list[int]) -> ir.Var:
    rows, columns = fractals.matrix_shape(tile)[:: -1 if is_turned else 1]
    if memory_of(tile) is not Memory.L1:
        rows = round_up(rows, FRACTAL_ROWS)
    if len(tile.shape) == 1:  # a bias leaves L1 in steps of 64 bytes, from any multiple of 32
        columns += fractals.panel_width(tile)
    matrix = round_up(rows, steps[0]), round_up(columns, max(steps[1], fractals.panel_width(tile)))
    shape = [*static_shape(tile)[:-2], *matrix][-len(tile.shape) :]
    return new_buffer(tile.name, shape, str(tile.dtype), scope_of(tile), tile.span)
