"""Makes buffers: on-chip allocations, variables, and views under another shape or type."""

import math
from typing import Any

from tvm import tirx

from ascend_lang.language.base import indices
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index, as_shape
from ascend_lang.language.base.tile import UNNAMED, MutableValue, Tile, as_tile
from ascend_lang.language.base.value import DType, scalar_dtype, whole_number
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.regions import SIMD

__all__ = ["alloc_fragment", "alloc_local", "alloc_shared", "alloc_var", "reshape", "view"]

_MAX_BYTES = 1 << 30  # far past any UB; keeps byte counts within TIR's integers
_SHARED = ("shared.dyn", buffers.UB)


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Tile:
    """A tile in the UB. Its contents start undefined."""
    _require_scope(scope, *_SHARED)
    return allocate(shape, scalar_dtype(dtype), buffers.UB)


def alloc_fragment(shape: Any, dtype: Any, scope: str = buffers.FRAGMENT) -> Tile:
    """A tile that is spread over the threads of a `T.SimtVF`."""
    if _require_scope(scope, buffers.FRAGMENT, *_SHARED) in _SHARED:
        return alloc_shared(shape, dtype)
    if current().region == SIMD:
        raise fragment_in_simd("a fragment")
    return allocate(shape, scalar_dtype(dtype), buffers.FRAGMENT)


def alloc_local(shape: Any, dtype: Any, scope: str = buffers.LOCAL) -> Tile:
    """An array that is private to a thread."""
    _require_scope(scope, buffers.LOCAL)
    return allocate(shape, DType(dtype), buffers.LOCAL)


def alloc_var(dtype: Any, init: Any = None, scope: str = buffers.VARIABLE) -> Any:
    """A mutable value. Assigning to its name changes it."""
    if isinstance(init, str):  # tilelang also takes the scope second
        init, scope = None, init
    _require_scope(scope, buffers.VARIABLE)
    if DType(dtype).per_element > DType(dtype).lanes:
        hint = f'use a wider variable, and assign it `T.cast(x, "{DType(dtype)}")`'
        raise mistake(
            "bad-dtype", f"{DType(dtype)} comes in pairs, so no variable has it", help=hint
        )
    variable = MutableValue(allocate(1, DType(dtype), buffers.VARIABLE)[0].place)
    if init is not None:
        variable.place.store(init)
    return variable


def _require_scope(scope: Any, *allowed: str) -> Any:
    if scope not in allowed:
        raise mistake("unsupported", f"the scope must be {allowed[0]!r} here, not {scope!r}")
    return scope


def allocate(shape: Any, dtype: DType, scope: str, name: str = UNNAMED) -> Tile:
    builder = current()
    builder.require_kernel()
    extents = [whole_number(size, "the size of an on-chip buffer") for size in as_shape(shape)]
    if math.prod(extents) * dtype.bytes > _MAX_BYTES:
        message = f"a {dtype} buffer of shape {tuple(extents)} is far larger than the UB"
        raise mistake("ub-overflow", message, help="work on one tile at a time")
    stored = indices.stored_extents(extents, dtype)
    buffer = buffers.new_buffer(name, stored, str(dtype), scope, builder.span)
    # An allocation changes no memory, so values read before it need no variables.
    builder.gap.append(tirx.AllocBuffer(buffer, span=builder.span))
    return Tile.of(buffer, builder.blocks[-1])


def fragment_in_simd(what: str) -> Exception:
    hint = "use T.alloc_shared, move this into a T.SimtVF, or give T.Kernel `threads`"
    return mistake("misplaced", f"{what} cannot be used inside T.SimdVF", help=hint)


def view(src: Any, shape: Any = None, dtype: Any = None, strides: Any = None) -> Tile:
    """All the bytes of a buffer. A view of a `T.StridedTensor` needs its own `strides`."""
    tile = as_tile(src, "the operand of a view")
    if tile.buffer.strides and strides is None:
        raise mistake("bad-argument", f"`{tile}` has strides, so its view needs `strides` too")
    shape = tile.shape if shape is None else shape
    result = view_of_start(tile, shape, dtype or tile.dtype, strides)
    if not indices.same_extent(_bits(result), _bits(tile)):
        raise _mismatch(tile, result)
    return result


def reshape(src: Any, shape: Any) -> Tile:
    """The same elements under another shape. Nothing is copied."""
    return view(src, shape)


def view_of_start(src: Any, shape: Any, dtype: Any, strides: Any) -> Tile:
    """A view that may be smaller than its buffer."""
    builder, tile = current(), as_tile(src, "the operand of a view")
    if not tile.is_whole or tile.scope not in (buffers.UB, buffers.GM):
        message = f"`{tile}` is not a whole UB buffer or tensor, as a view needs"
        hint = "copy it to a T.alloc_shared tile first"
        if buffers.is_cube_tile(tile.buffer):
            hint = "allocate it with the shape that the product needs, and view its source instead"
        if tile.scope in (buffers.UB, buffers.GM):
            hint = f"take the view of all of `{tile.name}`, and then slice the view"
        raise mistake("unsupported", message, help=hint)
    target, extents = scalar_dtype(dtype), tuple(map(indices.exact_size, as_shape(shape)))
    steps = () if strides is None else indices.as_strides(strides, len(extents))
    steps = tuple(map(indices.exact_size, steps))
    if tile.scope == buffers.UB:
        extents = tuple(whole_number(size, "the size of an on-chip view") for size in extents)
        if steps:
            raise mistake("unsupported", f"a view of the UB buffer `{tile}` cannot have strides")
    shape, strides = indices.stored_extents(extents, target), indices.stored_strides(steps, target)
    buffer = buffers.new_buffer(UNNAMED, shape, str(target), tile.scope, builder.span, strides)
    base = tile.buffer if tile.base is None else tile.base
    if base.same_as(buffers.ADDRESSED):
        message = f"`{tile}` is from T.make_tensor, so it has no views"
        raise mistake("unsupported", message, help="make another tensor at the same address")
    builder.gap.append(buffers.declare_view(buffer, base, builder.span))
    result = Tile.of(buffer, builder.blocks[-1], base)
    room = indices.simplified(_bits(Tile.of(base)) - _bits(result))
    if isinstance(room, int) and room < 0 and not base.strides:
        raise _mismatch(tile, result)
    return result


def _bits(tile: Tile) -> Index:
    return indices.element_count([*tile.shape, tile.dtype.bits])


def _mismatch(tile: Tile, view: Tile) -> Exception:
    old, new = (f"{each.dtype} {each.shape}" for each in (tile, view))
    return mistake("shape-mismatch", f"`{tile}` is {old}, which is not the size of {new}")
