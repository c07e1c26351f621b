"""Brings the scales of block-scaled products into the form that one load into L0 takes.

The cube moves scales in pairs, and keeps those of a tile in L0 at an address that follows from the
tile's own. So they are not a tile there.

Leaves: scales only in L1, as uint16. A load into L0 carries those of its matrix.
"""

from dataclasses import replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import U16
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis.clipping import long_axes
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.buffers import memory_of
from ascend_lang.tir_passes.ir.fractals import OPERAND_MEMORIES, matrix_of
from ascend_lang.tir_passes.ir.ops.cube import (
    CubeOp,
    MatrixFill,
    Product,
    Transfer,
    cube_op,
    cube_ops_in,
)
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, statements
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.options import Options


def prepare_block_scales(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    products = [op for op in cube_ops_in(func.body) if isinstance(op, Product) and op.is_scaled]
    if not products:
        return func
    pairs = [pair for op in products for pair in ((op.a, op.a_scales), (op.b, op.b_scales))]
    handles = {
        tile.source: scales.source
        for tile, scales in pairs
        if scales is not None and memory_of(scales.source) in OPERAND_MEMORIES
    }
    func = traverse.with_body(func, _with_loads_joined(func.body, handles))
    tiles = {scales.source for op in cube_ops_in(func.body) for scales in _scales_of(op)}
    return _in_pairs(func, {tile for tile in tiles if element_type(tile).bytes == 1})


def _scales_of(op: CubeOp) -> list[ir.TensorRegion]:
    found = (vars(op).get(name) for name in ("a_scales", "b_scales", "block_scales"))
    return [tile for tile in found if tile is not None]


def _with_loads_joined(body: tirx.Stmt | None, handles: dict[ir.Var, ir.Var]) -> tirx.Stmt:
    """Join the load of each tile in L0 with the load of its scales, which is next to it."""
    parts: list[tirx.Stmt] = []
    waiting: dict[ir.Var, Transfer] = {}  # by their targets
    for stmt in statements(body):
        op = cube_op(stmt)
        if isinstance(op, Transfer) and op.dst.source in {*handles, *handles.values()}:
            _require_none([waiting[op.dst.source]] if op.dst.source in waiting else [])
            waiting[op.dst.source] = op
            for tile, handle in handles.items():
                if tile in waiting and handle in waiting:
                    parts.append(_joined(waiting.pop(tile), waiting.pop(handle)))
            continue
        is_load = isinstance(op, Transfer) and op.route[1] in OPERAND_MEMORIES
        if traverse.bodies(stmt) or isinstance(stmt, tirx.BufferStore) or (op and not is_load):
            _require_none(list(waiting.values()))
        if inner := [_with_loads_joined(each, handles) for each in traverse.bodies(stmt)]:
            stmt = traverse.with_bodies(stmt, inner)
        elif isinstance(op, Product):
            loaded = [name for name in "ab" if getattr(op, name).source in handles and op.is_scaled]
            dropped: dict[str, Any] = {f"{name}_scales": None for name in loaded}
            stmt = replace(op, **dropped).stmt()
        parts.append(stmt)
    _require_none(list(waiting.values()))
    return sequence(parts)


def _require_none(alone: list[Transfer]) -> None:
    for load in alone:
        message = "a tile in L0 and its scales are loaded together, but this copy stands alone"
        hint = "put the two copies next to each other, or pass T.gemm_blockscaled the tiles in L1"
        raise error_at(load.span, "unsupported", message, help=hint)


def _joined(data: Transfer, scales: Transfer) -> tirx.Stmt:
    for load in (data, scales):
        if not traverse.same(
            *(list(map(list, matrix_of(x))) for x in (load.dst, buffers.whole(load.dst.source)))
        ):
            message = (
                f"a block-scaled operand in L0 is loaded whole, and so is `{load.dst.source.name}`"
            )
            raise error_at(load.span, "unsupported", message, help="pass the tiles in L1 instead")
    return replace(data, block_scales=scales.src).stmt()


def _in_pairs(func: tirx.PrimFunc, tiles: set[ir.Var]) -> tirx.PrimFunc:
    """Make uint16 of these tiles of single scales, and of the tensors that they are loaded from."""
    paired = {tile: _paired(tile, tile.span) for tile in tiles}

    def on_statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if (op := cube_op(stmt)) is None or paired.keys().isdisjoint(traverse.variables(stmt)):
            return stmt
        names, views = dict(paired), []
        if isinstance(op, MatrixFill):
            op = replace(op, bits=op.bits * 0x101)
        elif isinstance(op, Transfer) and op.dst.source in paired:
            tensor = op.src.source
            is_plain = memory_of(tensor) is Memory.GM and not op.transpose
            if not is_plain or long_axes(op.src)[-1:] != [len(tensor.shape) - 1]:
                raise _unpaired(op.span, tensor)
            names[tensor] = _paired(tensor, op.span, facts)
            base = buffers.view_bases(func).get(tensor, tensor)
            views.append(buffers.declare_view(names[tensor], base, op.span))

        def halved(tile: ir.TensorRegion) -> ir.TensorRegion:
            if tile.source not in names:
                return tile
            starts, counts = [a.min for a in tile.region], [a.extent for a in tile.region]
            if not (facts.is_multiple(starts[-1], 2) and facts.is_multiple(counts[-1], 2)):
                raise _unpaired(stmt.span, tile.source)
            halves = ([*each[:-1], facts.simplify(each[-1] // 2)] for each in (starts, counts))
            return buffers.region_of(names[tile.source], *halves)

        return sequence([*views, traverse.rewrite(op.stmt(), (ir.TensorRegion, halved))])

    return traverse.substitute(rewrite_scalar_side(func, on_statement), paired) if tiles else func


def _paired(buffer: ir.Var, span: ir.Span | None, facts: Facts | None = None) -> ir.Var:
    facts, (*shape, last), strides = facts or Facts(), buffer.shape, list(buffer.strides)
    is_even = all(facts.is_multiple(n, 2) for n in (last, *strides[:-1]))
    if not is_even or (strides and known_int(strides[-1]) != 1):
        raise _unpaired(span, buffer)
    strides = [*(stride // 2 for stride in strides[:-1]), *strides[-1:]]
    scope = buffers.scope_of(buffer)
    return buffers.new_buffer(buffer.name, [*shape, last // 2], U16.name, scope, span, strides)


def _unpaired(span: ir.Span | None, buffer: ir.Var) -> Exception:
    message = f"the cube moves scales in pairs, which `{buffer.name}` does not line up with here"
    hint = "load them from a tensor whose last axis is K // 32, with an even size, start and length"
    return error_at(span, "shape-mismatch", message, help=hint)
