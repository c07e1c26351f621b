"""Allocating on-chip buffers and variables."""

import math
from typing import Any

from tvm import tirx

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import as_shape, stored_extents
from ascend_lang.language.base.tile import UNNAMED, MutableValue, Tile
from ascend_lang.language.base.value import DType, scalar_dtype, whole_number
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.regions import SIMD

_MAX_BYTES = 1 << 30  # far past any UB; keeps byte counts within TIR's integers


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Tile:
    """A tile in the UB. Its contents start undefined."""
    _require_scope(scope, "shared.dyn", buffers.UB)
    return allocate(shape, scalar_dtype(dtype), buffers.UB)


def alloc_fragment(shape: Any, dtype: Any, scope: str = buffers.FRAGMENT) -> Tile:
    """A tile that is spread over the threads of a `T.SimtVF`."""
    _require_scope(scope, buffers.FRAGMENT)
    if current().region == SIMD:
        raise fragment_in_simd("a fragment")
    return allocate(shape, scalar_dtype(dtype), buffers.FRAGMENT)


def alloc_local(shape: Any, dtype: Any, scope: str = buffers.LOCAL) -> Tile:
    """An array that is private to a thread."""
    _require_scope(scope, buffers.LOCAL)
    return allocate(shape, DType(dtype), buffers.LOCAL)


def alloc_var(dtype: Any, init: Any = None, scope: str = buffers.VARIABLE) -> MutableValue:
    """A mutable value. Assigning to its name changes it."""
    if isinstance(init, str):  # tilelang also takes the scope second
        init, scope = None, init
    _require_scope(scope, buffers.VARIABLE)
    variable = MutableValue(allocate(1, DType(dtype), buffers.VARIABLE)[0].place)
    if init is not None:
        variable.place.store(init)
    return variable


def _require_scope(scope: Any, *allowed: str) -> None:
    if scope not in allowed:
        raise mistake("unsupported", f"the scope must be {allowed[0]!r} here, not {scope!r}")


def allocate(shape: Any, dtype: DType, scope: str, name: str = UNNAMED) -> Tile:
    builder = current()
    builder.require_kernel()
    extents = [whole_number(size, "the size of an on-chip buffer") for size in as_shape(shape)]
    if math.prod(extents) * dtype.bytes > _MAX_BYTES:
        message = f"a {dtype} buffer of shape {tuple(extents)} is far larger than the UB"
        raise mistake("ub-overflow", message, help="work on one tile at a time")
    buffer = buffers.new_buffer(
        name, stored_extents(extents, dtype), str(dtype), scope, builder.span
    )
    # An allocation changes no memory, so values read before it need no variables.
    builder.gap.append(tirx.AllocBuffer(buffer, span=builder.span))
    return Tile.of(buffer, builder.blocks[-1])


def fragment_in_simd(what: str) -> Exception:
    hint = "use T.alloc_shared, or move this into a T.SimtVF"
    return mistake("misplaced", f"{what} cannot be used inside T.SimdVF", help=hint)
