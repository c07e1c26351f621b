"""What one `DataCopyPad` can move: rows of contiguous bytes, evenly spaced on both sides.

In the UB each row starts on a 32-byte block, or else (compact mode) the rows lie back to back
and only the first does. A load also overwrites the rest of each block that it touches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tvm import ir

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.analysis.clipping import long_axes, paired_axes, reshapes
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int, widened


@dataclass(frozen=True, eq=False)
class CopyAxis:
    count: ir.Expr
    gm_stride: ir.Expr  # in elements, like `ub_stride`
    ub_stride: int


@dataclass(frozen=True, eq=False)
class Bursts:
    """A copy as `loops` around one DMA instruction of `rows`, each of `length` elements."""

    loops: tuple[CopyAxis, ...]
    rows: CopyAxis | None
    length: ir.Expr
    compact: bool
    gm_offset: ir.Expr
    ub_offset: ir.Expr
    aligned: bool  # if not, only a load can do it, and overwrites the start of its first blocks


def block_elements(buffer: ir.Var) -> int:
    return element_type(buffer).per_block


def ub_strides(buffer: ir.Var) -> list[int]:
    return [int(stride) for stride in buffers.strides_of(buffer)]


def pitched_tile(
    name: str, shape: Sequence[int], element: ElementType, pitch: int, span: ir.Span | None
) -> ir.Var:
    """A UB buffer whose rows lie `pitch` elements apart."""
    strides = [math.prod(shape[k + 1 : -1]) * pitch for k in range(len(shape) - 1)]
    return buffers.new_buffer(
        name, shape, element.name, buffers.UB, span, [*strides, 1] if strides else []
    )


def has_aligned_rows(buffer: ir.Var) -> bool:
    """Whether no block holds parts of two rows."""
    outer = zip(ub_strides(buffer)[:-1], buffers.static_shape(buffer), strict=False)
    return all(size == 1 or stride % block_elements(buffer) == 0 for stride, size in outer)


def start_offset(side: ir.TensorRegion) -> ir.Expr:
    return buffers.flat_offset(side.source, [axis.min for axis in side.region])


def contiguous_run(tile: ir.TensorRegion, padding: bool) -> tuple[list[int], ir.Expr]:
    """Split a UB slice into runs of adjacent elements: the axes that count runs, and the length.

    With `padding`, a slice that reaches the end of a row includes the padding after it.
    """
    strides, shape = ub_strides(tile.source), buffers.static_shape(tile.source)
    outer, length = long_axes(tile), as_index(1)
    for k in reversed(range(len(shape))):
        axis = tile.region[k]
        if k in outer:
            if known_int(length) != strides[k]:
                break
            outer.remove(k)
            length = axis.extent * strides[k]
        if padding and k == len(shape) - 1 and known_int(axis.min + axis.extent) == shape[k]:
            length = length + (strides[k - 1] - shape[k] if k else 0)
    return outer, length


def owns_blocks(tile: ir.TensorRegion, facts: Facts) -> bool:
    """Whether every block that a UB slice touches holds only that slice and padding."""
    buffer, block = tile.source, block_elements(tile.source)
    outer, length = contiguous_run(tile, padding=True)
    strides, start = ub_strides(buffer), start_offset(tile)
    if not facts.is_multiple(start, block) or any(strides[k] % block for k in outer):
        return False
    ends_buffer = not outer and facts.equal(start + length, strides[0] * buffer.shape[0])
    last = tile.region[-1]
    ends_row = has_aligned_rows(buffer) and facts.equal(last.min + last.extent, buffer.shape[-1])
    return ends_buffer or ends_row or facts.is_multiple(length, block)


def plan_bursts(gm: ir.TensorRegion, ub: ir.TensorRegion, facts: Facts) -> Bursts | None:
    """How DMA moves between two slices of one type, or None if the UB side is too irregular."""
    gm_strides, gm_offset = gm_layout(gm)
    axes = _axes(gm, gm_strides, ub)
    if axes is None:
        return None
    axes = _merged(axes, facts)
    length = as_index(1)
    if axes and axes[-1].ub_stride == 1 and known_int(axes[-1].gm_stride) == 1:
        length = axes.pop().count
    block, ub_offset = block_elements(ub.source), start_offset(ub)
    aligned = facts.is_multiple(ub_offset, block)
    compact = bool(axes) and axes[-1].ub_stride % block != 0
    if compact and not (aligned and known_int(length) == axes[-1].ub_stride):
        return None
    rows = None
    if axes:
        # The longest axis takes the fewest instructions.
        longest = max(reversed(axes), key=lambda axis: facts.extremes(axis.count)[1])
        rows = axes[-1] if compact else longest
        axes.remove(rows)
    if any(axis.ub_stride % block for axis in axes):
        return None
    return Bursts(tuple(axes), rows, length, compact, gm_offset, ub_offset, aligned)


def gm_layout(gm: ir.TensorRegion) -> tuple[list[ir.Expr], ir.Expr]:
    """The strides of a GM slice and its offset: 64-bit, unless the tensor is known to be small."""
    tensor = gm.source
    small = buffers.is_small(tensor, element_type(tensor).bytes)

    def sized(value: ir.Expr) -> ir.Expr:
        return value if small else widened(value)

    strides = [sized(stride) for stride in tensor.strides]
    if not strides:
        strides = [sized(as_index(1))]
        for size in reversed(list(tensor.shape)[1:]):
            strides.insert(0, strides[0] * sized(size))
    terms = [sized(axis.min) * stride for axis, stride in zip(gm.region, strides, strict=True)]
    return strides, sum(terms[1:], terms[0])


def _axes(
    gm: ir.TensorRegion, gm_strides: list[ir.Expr], ub: ir.TensorRegion
) -> list[CopyAxis] | None:
    if not reshapes(gm, ub):
        strides, pairs = ub_strides(ub.source), paired_axes(gm, ub)
        return [CopyAxis(gm.region[g].extent, gm_strides[g], strides[u]) for g, u in pairs]
    if contiguous_run(ub, padding=False)[0]:
        return None
    axes: list[CopyAxis] = []
    for g in reversed(long_axes(gm)):
        packed = axes[0].ub_stride * int(axes[0].count) if axes else 1
        axes.insert(0, CopyAxis(gm.region[g].extent, gm_strides[g], packed))
    return axes


def _merged(axes: list[CopyAxis], facts: Facts) -> list[CopyAxis]:
    """Join neighbouring axes that are contiguous on both sides."""
    merged: list[CopyAxis] = []
    for axis in reversed(axes):
        count = known_int(merged[0].count) if merged else None
        is_next = count and axis.ub_stride == count * merged[0].ub_stride
        if is_next and facts.equal(axis.gm_stride, merged[0].gm_stride * count):
            merged[0] = replace(merged[0], count=axis.count * count)
        else:
            merged.insert(0, axis)
    return merged


def is_direct(
    gm: ir.TensorRegion, ub: ir.TensorRegion, loads: bool, may_pad: bool, facts: Facts
) -> bool:
    """Whether DMA can do a copy alone. `may_pad` lets a load overwrite the rest of its blocks."""
    if element_type(gm.source) is not element_type(ub.source):
        return False
    if (bursts := plan_bursts(gm, ub, facts)) is None:
        return False
    return may_pad or owns_blocks(ub, facts) if loads else bursts.aligned
