"""Cuts long scans into segments, where there are too few rows to give each warp one."""

import math

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import SCAN
from ascend_lang.tir_passes.analysis.updates import identity
from ascend_lang.tir_passes.ir.buffers import UB, is_fragment, new_buffer
from ascend_lang.tir_passes.ir.ops.tile import Scan
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import same, sequence
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int
from ascend_lang.tir_passes.loops.operands import over
from ascend_lang.tir_passes.loops.tile_loops import ScanRow, is_in_place
from ascend_lang.tir_passes.simt.threads import Threads

_SHORTEST_SEGMENT = 2 * WARP_THREADS


def segment_count(op: Scan, context: Context, threads: Threads) -> int:
    """How many warps should share each row."""
    extents = [known_int(axis.extent) or 0 for axis in op.src.region]
    if not all(extents) or is_fragment(op.src.source) or is_fragment(op.dst.source):
        return 1
    if is_in_place(op, context) and not same(op.src, op.dst):
        return 1
    length = extents.pop(op.axis)
    warps = (threads.workers + 1) // WARP_THREADS // math.prod(extents)
    return 1 << max(min(warps, length // _SHORTEST_SEGMENT), 1).bit_length() - 1


def in_segments(op: Scan, count: int) -> tirx.Stmt:
    """Reduce each segment. Then scan each, from the total of those before it."""
    span, first = op.span, ScanRow.of(op)
    *rows, length = map(int, first.src.extents)
    size = cdiv(length, count * WARP_THREADS) * WARP_THREADS
    count, element = cdiv(length, size), element_type(first.total.variable)
    totals = new_buffer(f"{op.src.source.name}_segments", [*rows, count], element.name, UB, span)

    def segment(at: list[ir.Var], is_final: bool) -> tirx.Stmt:
        row, offset, earlier = ScanRow.of(op), ir.Var("offset", "int32"), ir.Var("earlier", "int32")
        total, position = row.total, at[-1] * size + offset
        term, write = row.term(at[:-1], position), row.write(at[:-1], position)
        if length % size:
            exists = tirx.LT(position, as_index(length))
            term = tirx.Select(exists, term, identity(total.kind, element))
            write = tirx.IfThenElse(exists, write, None, span)
        if not is_final:
            add_up = loop(offset, size, total.take(term), span, PARALLEL)
            return sequence(
                [total.start(), add_up, tirx.BufferStore(totals, total.value, at, span)]
            )
        before = totals[(*at[:-1], earlier)]
        before = tirx.Select(tirx.LT(earlier, at[-1]), before, identity(total.kind, element))
        carry = loop(earlier, count, total.take(before), span, PARALLEL)
        scan = loop(offset, size, sequence([total.take(term), write]), span, PARALLEL, **{SCAN: 1})
        return sequence([total.start(), carry, scan])

    grid = [as_index(extent) for extent in (*rows, count)]
    reductions = over(grid, lambda at: segment(at, is_final=False), span)
    scans = over(grid, lambda at: segment(at, is_final=True), span)
    return sequence([tirx.AllocBuffer(totals, span=span), reductions, scans])
