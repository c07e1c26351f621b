"""`T.copy`, `T.fill` and `T.clear`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from tvm import ir, tirx

from ascend_lang.language.base import indices, small_types
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.dtypes import require_arithmetic
from ascend_lang.language.base.indices import Index, element_count, without_ones
from ascend_lang.language.base.matching import (
    grown_from_corner,
    matched,
    require_whole_bytes,
    with_int32_extents,
)
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import operand
from ascend_lang.language.loops import Parallel, grid
from ascend_lang.language.matrices import copy_matrix, fill_matrix
from ascend_lang.language.memory import allocate, fragment_in_simd
from ascend_lang.language.picked_rows import copy_operand, row_by_row
from ascend_lang.language.regions import in_a_region
from ascend_lang.tir_passes.ir.buffers import (
    FRAGMENT,
    GM,
    LOCAL,
    UB,
    is_cube_tile,
    scope_of,
    unflattened,
)
from ascend_lang.tir_passes.ir.fractals import out_of_reach
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, TileOp
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.traverse import collect, mutate

__all__ = ["clear", "copy", "fill"]

_COPY_HINTS = (
    "coalesced_width",
    "disable_tma",
    "eviction_policy",
    "l2_cache_ctrl",
    "annotations",
    "loop_layout",
)


def copy(src: Any, dst: Any, *, pad_value: Any = None, **hints: Any) -> None:
    """Copy a tile, converting its type. A corner takes its extent from the other side.

    A tile that overhangs a tensor is clipped. After such a load the rest of the tile is
    undefined, or `pad_value`.

    `X[rows, :]`, with a tile of indices, gathers or scatters rows of a tensor. A negative index
    moves nothing, like a clipped row.
    """
    source = copy_operand(src, "the source of T.copy")
    target = copy_operand(dst, "the target of T.copy")
    if is_cube_tile(source.buffer) or is_cube_tile(target.buffer):
        with row_by_row((src, dst), (source, target)) as (source, target):
            copy_matrix(source, target, {"pad_value": pad_value, **hints})
        return
    for name, value in hints.items():
        if name not in _COPY_HINTS and value not in (None, False):
            raise mistake("unsupported", f"T.copy has no `{name}` on the vector core")
    source, target = grown_from_corner(source, target)
    requested, padding = target, None
    source, target = matched(source, target)
    if source.dtype != target.dtype and any(t.dtype.element.is_small for t in (source, target)):
        with row_by_row((src, dst), (source, target)) as (source, target):
            return _convert(source, target, pad_value)
    if pad_value is not None:
        if source.scope != GM or target.scope == GM:
            raise mistake("bad-argument", "`pad_value` is only for a load from a GM tensor")
        padding = small_types.filler(operand(pad_value), target.dtype.element)
        if target is not requested:
            fill(requested, pad_value)
    elif current().is_threaded and source.scope == GM != target.scope:  # as tilelang does on a GPU
        padding = small_types.filler(0, target.dtype.element)
    with row_by_row((src, dst), (source, target)) as (source, target):
        op = Copy(source.region(), target.region(), padding, current().span)
        emit_tile_op(op, source, target)


def _convert(source: Tile, target: Tile, pad_value: Any) -> None:
    """A copy from or to a small type is a loop, with a tile in place of a tensor."""
    if source.scope == target.scope == GM or pad_value is not None:
        what = "from GM to GM" if pad_value is None else "with `pad_value`"
        message = f"a copy {what} cannot convert {source.dtype} to {target.dtype}"
        raise mistake("unsupported", message, help=f"copy to a tile of {source.dtype} first")
    if GM in (source.scope, target.scope):
        tensor, tile = (source, target) if source.scope == GM else (target, source)
        staged = _staging_tile(tensor, tile)
        copy(source, staged)
        copy(staged, target)
        return
    shape = target.shape or (1,)
    with in_a_region(SIMD if source.scope == target.scope == UB else SIMT):
        source.check_bounds(slices=False)
        loops = grid if source.is_private or target.is_private else Parallel
        with loops(*shape).entered(["at"]) as given:
            at = given if isinstance(given, tuple) else (given,)
            target[at] = source[_same_element(at, shape, source.shape)]


def _staging_tile(tensor: Tile, tile: Tile) -> Tile:
    """A new tile with the type of `tensor` and the shape of `tile`, which may be dynamic."""
    shape, step = tile.shape or (1,), tensor.dtype.per_element
    limits = [
        n for n, a in zip(Tile.of(tile.buffer).extents, tile.axes, strict=True) if not a.indexed
    ]
    room = [
        n if isinstance(n, int) else most + -most % step
        for n, most in zip(shape, limits, strict=False)
    ]
    whole = allocate(
        room or [1], tensor.dtype, LOCAL if tile.is_private else UB, f"{tile.name}_staged"
    )
    staged: Tile = whole[tuple(slice(None) if isinstance(n, int) else slice(n) for n in shape)]
    return staged


def _same_element(
    at: Sequence[Any], shape: Sequence[Index], other: Sequence[Index]
) -> tuple[Any, ...]:
    """The indices in shape `other` of the element that has the indices `at` in `shape`."""
    if indices.same_shape(without_ones(shape), without_ones(other)):
        moving = iter(index for index, n in zip(at, shape, strict=True) if without_ones([n]))
        return tuple(next(moving) if without_ones([n]) else 0 for n in other)
    number = sum(index * element_count(shape[axis + 1 :]) for axis, index in enumerate(at))
    return tuple(unflattened(number, other))


def fill(buffer: Any, value: Any) -> None:
    """Set every element of a buffer or slice."""
    tile = as_tile(buffer, "the operand of T.fill")
    if is_cube_tile(tile.buffer):
        fill_matrix(tile, value)
        return
    if tile.is_private:
        with grid(*tile.shape or [1]).entered(["at"]) as at:
            (tile[at].place if tile.shape else tile).store(value)
        return
    filler = small_types.filler(operand(value), tile.dtype.element)
    emit_tile_op(Fill(tile.region(), filler, current().span), tile)


def clear(buffer: Any) -> None:
    """Set every element to zero."""
    fill(buffer, 0)


def emit_tile_op(op: TileOp, *tiles: Tile) -> None:
    """Emit `op` where its operands can be reached, opening a region if it needs one."""
    builder, scopes = current(), {tile.scope for tile in tiles}
    if builder.inside("parallel"):
        message = "an operation on whole tiles cannot be inside a T.Parallel loop"
        raise mistake("misplaced", message, help="use `range` for the outer loop")
    for tile in tiles:
        if is_cube_tile(tile.buffer):
            raise out_of_reach(tile.buffer, builder.span)
        if not isinstance(op, Copy | Fill) or op.atomic:
            require_arithmetic(tile.dtype.element)
        elif tile.dtype.per_element > 1:
            require_whole_bytes(tile)
        if tile.is_private and (builder.region is None or tile.is_outside_region()):
            message = f"`{tile.name}` is private to the scalar unit, which has no tile operations"
            hint = "declare it inside the region, use T.alloc_shared, or write a `range` loop"
            raise mistake("misplaced", message, help=hint)
        if builder.region == SIMD and tile.scope == FRAGMENT:
            raise fragment_in_simd(f"the fragment `{tile.name}`")
        if builder.region == SIMD and tile.scope == GM:
            message = f"`{tile.name}` is in GM, which T.SimdVF cannot reach"
            raise mistake("misplaced", message, help="copy it to or from the UB outside the region")
    is_transfer = isinstance(op, Copy) and GM in scopes and all(tile.memory for tile in tiles)
    by_dma = is_transfer and builder.region is None
    for tile in tiles:
        tile.check_bounds(slices=by_dma)
    stmt = op.stmt() if scopes == {GM} else with_int32_extents(op.stmt(), by_dma)
    stmt = stmt if builder.region else _with_gm_read_first(stmt)
    with nullcontext() if is_transfer else in_a_region(SIMD if scopes == {UB} else SIMT):
        builder.emit(stmt)


def _with_gm_read_first(stmt: tirx.Stmt) -> tirx.Stmt:
    """Read the scalar operands that are in GM now, since the SIMD unit may do the operation."""

    def read(value: ir.Expr, _mutator: Any) -> ir.Expr:
        tensors = [x.source for x in collect(value, ir.TensorLoad) if scope_of(x.source) == GM]
        return current().gap.bind_once(f"{tensors[0].name}_value", value) if tensors else value

    return mutate(stmt, ((ir.TensorLoad, tirx.Select, tirx.And, tirx.Or), read))
