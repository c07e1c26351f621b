"""Choose how far apart the rows of each UB buffer lie, and record it as the buffer's strides."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.analysis.accesses import addressed_buffers
from ascend_lang.tir_passes.analysis.clipping import clip, in_gm
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_statements
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, static_shape, view_bases
from ascend_lang.tir_passes.ir.ops.cube import Transfer, cube_ops_in
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, substitute, variables
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.loops.nests import parallel_loops
from ascend_lang.tir_passes.memory.copies.bursts import is_direct, owns_blocks, pitched_tile
from ascend_lang.tir_passes.options import Options


def choose_row_pitch(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Pad rows for speed, unless a copy would then need a scratch tile, or the UB is too full.

    A buffer that a view or an intrinsic addresses stays packed, as its author expects.
    """
    fixed = set(view_bases(func).values())
    fixed.update(each for call in collect(func.body, ir.Call) for each in addressed_buffers(call))
    hand_offs = (op for op in cube_ops_in(func.body) if isinstance(op, Transfer))
    fixed.update(op.src.source for op in hand_offs if op.in_fractals)
    allocated = (allocation.buffer for allocation in collect(func.body, tirx.AllocBuffer))
    tiles = [buffer for buffer in allocated if scope_of(buffer) == UB]
    narrow = {static_shape(tile)[-1] for tile in tiles if element_type(tile).is_narrow}
    transposed = _read_transposed(func)
    choices = {
        tile: pitches
        for tile in tiles
        if tile not in fixed and not tile.strides
        if len(pitches := _pitches(tile, options.pack_rows, narrow, tile in transposed)) > 1
    }
    if not choices:
        return func
    found = scalar_statements(func.body, Facts.of_kernel(func))
    copies = [(op, facts) for stmt, facts, _ in found if isinstance(op := tile_op(stmt), Copy)]
    chosen = {}
    for buffer, pitches in choices.items():
        own = [(op, facts) for op, facts in copies if buffer in {op.src.source, op.dst.source}]
        layouts = [_with_pitch(buffer, pitch) for pitch in pitches]
        staged = [sum(_is_staged(*copy, buffer, layout) for copy in own) for layout in layouts]
        chosen[buffer] = layouts[staged.index(min(staged))]
    return substitute(func, chosen)


def _read_transposed(func: tirx.PrimFunc) -> set[ir.Var]:
    """The tiles that a loop reads down their columns, to write along the rows of another buffer."""

    def counters(indices: Any) -> tuple[set[ir.Var], set[ir.Var]]:
        *rows, column = indices
        return set(variables(rows)), set(variables(column))

    found = set()
    for loop in parallel_loops(func.body):
        if parallel_loops(loop.body):
            continue
        stores = [counters(store.indices) for store in collect(loop.body, tirx.BufferStore)]
        for load in collect(loop.body, ir.TensorLoad) if stores else ():
            down, along = counters(load.indices)
            if any(down & (column - along) and along & rows for rows, column in stores):
                found.add(load.source)
    return found


def _pitches(buffer: ir.Var, pack: bool, narrow: set[int], is_transposed: bool) -> list[int]:
    """The pitches worth trying, in elements, the best first.

    `narrow` holds the widths of the kernel's tiles whose elements have fewer than 32 bits.
    """
    *outer, width = static_shape(buffer)
    size = element_type(buffer).bytes
    row = width * size
    if all(extent == 1 for extent in outer):
        return [width]
    aligned = row + -row % BLOCK_BYTES
    if pack or row < BLOCK_BYTES:
        pitches = [row, aligned]
    elif is_transposed:  # an odd number of blocks puts the elements of a column in different banks
        pitches = [aligned | BLOCK_BYTES, aligned, row]
    elif row <= REGISTER_BYTES // 2 and width in narrow:
        # Rows share a register block by block, but with mixed types only at a power of two.
        pitches = [1 << (row - 1).bit_length(), row]
    else:
        pitches = [aligned, row]
    return [pitch // size for pitch in dict.fromkeys(pitches)]


def _with_pitch(buffer: ir.Var, pitch: int) -> ir.Var:
    shape = static_shape(buffer)
    if pitch == shape[-1]:
        return buffer
    return pitched_tile(buffer.name, shape, element_type(buffer), pitch, buffer.span)


def _is_staged(copy: Copy, facts: Facts, buffer: ir.Var, layout: ir.Var) -> bool:
    """Whether a copy needs a scratch tile, if `buffer` has that layout."""
    copy = Copy(*(substitute(side, {buffer: layout}) for side in (copy.src, copy.dst)))
    clipped, loads = clip(copy, facts), in_gm(copy.src)
    gm, ub = (clipped.src, clipped.dst) if loads else (clipped.dst, clipped.src)
    return not is_direct(gm, ub, loads, loads and owns_blocks(copy.dst, facts), facts)
