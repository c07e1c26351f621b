"""Writes staged copies as `DataCopyPad` calls, and `forget` notes as `ASCEND_LANG_UNDEFINED`."""

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware.dtypes import S64, U8, U16, U32
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.analysis.clipping import in_gm, paired_axes, reshapes, with_axes
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.buffers import static_shape
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, field, struct, tensor
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import (
    as_index,
    ceildiv,
    converted,
    element_type,
    known_int,
    widened,
)
from ascend_lang.tir_passes.memory.copies.bursts import (
    Bursts,
    block_elements,
    contiguous_run,
    plan_bursts,
    start_offset,
    ub_strides,
)
from ascend_lang.tir_passes.options import Options

_MAX_ROWS = 4095
_ROWS_AT_ONCE = _MAX_ROWS - _MAX_ROWS % BLOCK_BYTES  # so that compact rows end on a block


def lower_copies(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    def lower(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if isinstance(copy := tile_op(stmt), Copy):
            return _dma(copy, facts)
        return _marker(stmt.value.args[0], stmt.span) if op_name(stmt) == notes.FORGET else stmt

    return rewrite_scalar_side(func, lower)


def _marker(tile: ir.TensorRegion, span: ir.Span | None) -> tirx.Stmt:
    outer, length = contiguous_run(tile, padding=True)
    offset, strides = start_offset(tile), ub_strides(tile.source)
    counters = {k: ir.Var("row", "int32") for k in outer}
    for k, var in counters.items():
        offset = offset + var * strides[k]
    stmt = api_stmt("ASCEND_LANG_UNDEFINED", (), [tensor(tile.source, offset), length], span)
    if known_int(length) is None:
        stmt = tirx.IfThenElse(length > 0, stmt, None, span)
    for k, var in reversed(counters.items()):
        stmt = loop(var, tile.region[k].extent, stmt, span)
    return stmt


def _dma(copy: Copy, facts: Facts) -> tirx.Stmt:
    loads, span = in_gm(copy.src), copy.span
    gm, ub = (copy.src, copy.dst) if loads else (copy.dst, copy.src)
    names: list[tirx.Stmt] = []
    tests, gm_axes, ub_axes = [], {}, {}
    for g, u in () if reshapes(gm, ub) else paired_axes(gm, ub):
        count, most = ub.region[u].extent, facts.extremes(ub.region[u].extent)[1]
        if known_int(count) is not None:
            continue
        positive = facts.proves(count > 0)
        if not isinstance(count, ir.Var):
            kind = "length" if u == len(ub.region) - 1 else "rows"
            var = ir.Var(f"{ub.source.name}_{kind}", str(count.ty.dtype))
            names.append(tirx.Bind(var, count, span))
            facts.define(var, count)
            count = var
        facts = facts.assuming(count <= min(most, static_shape(ub.source)[u]))
        tests += [] if positive else [count > 0]
        gm_axes[g], ub_axes[u] = (gm.region[g].min, count), (ub.region[u].min, count)
    bursts = plan_bursts(with_axes(gm, gm_axes), with_axes(ub, ub_axes), facts)
    if bursts is None or not (loads or bursts.aligned):
        raise CompilerBug(f"a copy of `{ub.source.name}` was not staged for DMA")
    stmt = _instructions(bursts, gm.source, ub.source, loads, facts, span)
    if tests:
        stmt = tirx.IfThenElse(tirx.all(*tests), stmt, None, span)
    return sequence([*names, stmt])


def _instructions(
    bursts: Bursts, gm: ir.Var, ub: ir.Var, loads: bool, facts: Facts, span: ir.Span | None
) -> tirx.Stmt:
    element, block = element_type(ub), block_elements(ub)
    gm_offset, ub_offset, rows = bursts.gm_offset, bursts.ub_offset, bursts.rows
    left = as_index(0)
    if not bursts.aligned:
        left, ub_offset = ub_offset % block, ub_offset // block * block
    loops = [(ir.Var("part", "int32"), axis.count, axis, 1) for axis in bursts.loops]
    count = as_index(1) if rows is None else rows.count
    if rows is not None and facts.extremes(count)[1] > _MAX_ROWS:
        var = ir.Var("part", "int32")
        loops.append((var, facts.simplify(ceildiv(count, _ROWS_AT_ONCE)), rows, _ROWS_AT_ONCE))
        count = tirx.min(_ROWS_AT_ONCE, count - var * _ROWS_AT_ONCE)
    for var, _, axis, step in loops:
        gm_offset = gm_offset + converted(var * step, element_type(gm_offset)) * axis.gm_stride
        ub_offset = ub_offset + var * (step * axis.ub_stride)

    gm_gap = ub_gap = as_index(0)
    if rows is not None:
        gm_gap = (widened(rows.gm_stride) - widened(bursts.length)) * element.bytes
        if not bursts.compact:
            ub_gap = rows.ub_stride // block - (left + bursts.length + (block - 1)) // block
    gaps = (gm_gap, ub_gap) if loads else (ub_gap, gm_gap)
    sizes = [field(count, U16), field(bursts.length * element.bytes, U32)]
    shape = struct("DataCopyExtParams", [*sizes, *(field(gap, S64) for gap in gaps), 0])
    ends = [tensor(ub, ub_offset), tensor(gm, gm_offset)]
    if loads:
        padding = f"DataCopyPadExtParams<{element.c_name}>"
        fields = [] if bursts.aligned else [False, field(left, U8), 0, struct(element.c_name, [])]
        operands = [*ends, shape, struct(padding, fields)]
    else:
        operands = [*reversed(ends), shape]
    template = [element.c_name, "PaddingMode::Compact"] if bursts.compact else []
    stmt = api_stmt("DataCopyPad", template, operands, span)
    for var, trips, _, _ in reversed(loops):
        stmt = loop(var, trips, stmt, span)
    return stmt
