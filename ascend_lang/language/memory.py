"""Allocating on-chip buffers and variables, and viewing a buffer under another shape or type."""

import math
from collections.abc import Sequence
from typing import Any

from tvm import tirx

from ascend_lang.language.builder import current, mistake
from ascend_lang.language.dtypes import DType, scalar_dtype
from ascend_lang.language.parameters import as_shape, as_strides
from ascend_lang.language.tile import Index, Tile, Variable, as_tile, index_expr, same_extent
from ascend_lang.language.value import whole_number
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.regions import SIMD

UNNAMED = "scratch"  # until an assignment gives the buffer the user's name
_MAX_BYTES = 1 << 30  # far past any UB; keeps byte counts within TIR's integers


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Tile:
    """A tile in the UB. Its contents start undefined."""
    if scope not in ("shared", "shared.dyn"):
        raise mistake("unsupported", f"scope {scope!r} is not the UB, which is all that we use")
    return allocate(shape, scalar_dtype(dtype), buffers.UB)


def alloc_fragment(shape: Any, dtype: Any) -> Tile:
    """A tile that is spread over the threads of a `T.SimtVF`."""
    if current().region == SIMD:
        raise fragment_in_simd("a fragment")
    return allocate(shape, scalar_dtype(dtype), buffers.FRAGMENT)


def alloc_local(shape: Any, dtype: Any) -> Tile:
    """An array that is private to a thread."""
    return allocate(shape, DType(dtype), buffers.LOCAL)


def alloc_var(dtype: Any, init: Any = None) -> Variable:
    """A mutable value. Assigning to its name changes it."""
    variable = Variable(allocate(1, DType(dtype), buffers.VARIABLE)[0].place)
    if init is not None:
        variable.place.store(init)
    return variable


def allocate(shape: Any, dtype: DType, scope: str, name: str = UNNAMED) -> Tile:
    builder = current()
    builder.require_kernel()
    extents = [whole_number(size, "the size of an on-chip buffer") for size in as_shape(shape)]
    if math.prod(extents) * dtype.bytes > _MAX_BYTES:
        message = f"a {dtype} buffer of shape {tuple(extents)} is far larger than the UB"
        raise mistake("ub-overflow", message, help="work on one tile at a time")
    buffer = buffers.new_buffer(name, extents, str(dtype), scope, builder.span)
    # An allocation changes no value, so it does not end the gap.
    builder.gap.append(tirx.AllocBuffer(buffer, span=builder.span))
    return Tile.of(buffer, builder.blocks[-1])


def fragment_in_simd(what: str) -> Exception:
    hint = "use T.alloc_shared, or move this into a T.SimtVF"
    return mistake("misplaced", f"{what} cannot be used inside T.SimdVF", help=hint)


def view(src: Any, shape: Any = None, dtype: Any = None, strides: Any = None) -> Tile:
    """The bytes of a whole buffer under another shape or type."""
    builder, tile = current(), as_tile(src, "the operand of a view")
    if not tile.is_whole or tile.scope not in (buffers.UB, buffers.GM):
        raise mistake(
            "unsupported", f"`{tile}` is not a whole UB buffer or tensor, as a view needs"
        )
    target = tile.dtype if dtype is None else scalar_dtype(dtype)
    extents = tile.extents if shape is None else as_shape(shape)
    steps = () if strides is None else as_strides(strides, len(extents))
    if tile.scope == buffers.UB:
        extents = tuple(whole_number(size, "the size of an on-chip view") for size in extents)
    if bool(steps) != bool(tile.buffer.strides) and (not steps or tile.scope == buffers.UB):
        message = "a view takes `strides` exactly when it is of a T.StridedTensor"
        raise mistake("bad-argument", message)
    if not same_extent(_bytes(extents, target), _bytes(tile.extents, tile.dtype)):
        old, new = f"{tile.dtype} {tile.shape}", f"{target} {extents}"
        raise mistake("shape-mismatch", f"`{tile}` is {old}, which is not the size of {new}")
    layout = [list(map(index_expr, sizes)) for sizes in (extents, steps)]
    buffer = buffers.new_buffer(
        UNNAMED, layout[0], str(target), tile.scope, builder.span, layout[1]
    )
    base = tile.buffer if tile.base is None else tile.base
    builder.gap.append(buffers.declare_view(buffer, base, builder.span))
    return Tile.of(buffer, builder.blocks[-1], base)


def reshape(src: Any, shape: Any) -> Tile:
    return view(src, shape)


def _bytes(shape: Sequence[Index], dtype: DType) -> Index:
    return math.prod(shape, start=dtype.bytes)
