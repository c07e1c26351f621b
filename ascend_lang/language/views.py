"""A buffer's bytes under another shape or type."""

from typing import Any

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import (
    Index,
    as_shape,
    as_strides,
    element_count,
    exact_size,
    same_extent,
    simplified,
    stored_extents,
    stored_strides,
)
from ascend_lang.language.base.tile import UNNAMED, Tile, as_tile
from ascend_lang.language.base.value import scalar_dtype, whole_number
from ascend_lang.tir_passes.ir import buffers


def view(src: Any, shape: Any = None, dtype: Any = None, strides: Any = None) -> Tile:
    """All the bytes of a buffer. A view of a `T.StridedTensor` needs its own `strides`."""
    tile = as_tile(src, "the operand of a view")
    if tile.buffer.strides and strides is None:
        raise mistake("bad-argument", f"`{tile}` has strides, so its view needs `strides` too")
    result = view_of_start(
        tile, tile.shape if shape is None else shape, dtype or tile.dtype, strides
    )
    if not same_extent(_bits(result), _bits(tile)):
        raise _mismatch(tile, result)
    return result


def reshape(src: Any, shape: Any) -> Tile:
    return view(src, shape)


def view_of_start(src: Any, shape: Any, dtype: Any, strides: Any) -> Tile:
    """A view that may be smaller than its buffer."""
    builder, tile = current(), as_tile(src, "the operand of a view")
    if not tile.is_whole or tile.scope not in (buffers.UB, buffers.GM):
        message = f"`{tile}` is not a whole UB buffer or tensor, as a view needs"
        raise mistake("unsupported", message)
    target, extents = scalar_dtype(dtype), tuple(map(exact_size, as_shape(shape)))
    steps = () if strides is None else as_strides(strides, len(extents))
    steps = tuple(map(exact_size, steps))
    if tile.scope == buffers.UB:
        extents = tuple(whole_number(size, "the size of an on-chip view") for size in extents)
        if steps:
            raise mistake("unsupported", f"a view of the UB buffer `{tile}` cannot have strides")
    layout = stored_extents(extents, target), stored_strides(steps, target)
    buffer = buffers.new_buffer(
        UNNAMED, layout[0], str(target), tile.scope, builder.span, layout[1]
    )
    base = tile.buffer if tile.base is None else tile.base
    builder.gap.append(buffers.declare_view(buffer, base, builder.span))
    result = Tile.of(buffer, builder.blocks[-1], base)
    room = simplified(_bits(Tile.of(base)) - _bits(result))
    if isinstance(room, int) and room < 0 and not base.strides:
        raise _mismatch(tile, result)
    return result


def _bits(tile: Tile) -> Index:
    return element_count([*tile.shape, tile.dtype.bits])


def _mismatch(tile: Tile, view: Tile) -> Exception:
    old, new = (f"{each.dtype} {each.shape}" for each in (tile, view))
    return mistake("shape-mismatch", f"`{tile}` is {old}, which is not the size of {new}")
