"""`T.copy`, `T.fill` and `T.clear`."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.language.base import arithmetic, indices, small_types
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.dtypes import require_arithmetic
from ascend_lang.language.base.indices import Index, element_count, saturated, without_ones
from ascend_lang.language.base.tile import Tile, TileAxis, as_tile
from ascend_lang.language.base.value import Value, operand
from ascend_lang.language.debug import device_assert
from ascend_lang.language.loops import Parallel, grid
from ascend_lang.language.memory import allocate, fragment_in_simd
from ascend_lang.language.picked_rows import copy_operand, row_by_row
from ascend_lang.language.regions import in_a_region
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, UB, region_of, scope_of, unflattened
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, TileOp
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite
from ascend_lang.tir_passes.ir.values import element_type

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
    for name, value in hints.items():
        if name not in _COPY_HINTS and value not in (None, False):
            raise mistake("unsupported", f"T.copy has no `{name}` on the vector core")
    source = copy_operand(src, "the source of T.copy")
    target = copy_operand(dst, "the target of T.copy")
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
    """A copy from or to a small type is a parallel loop, with a tile in place of a tensor."""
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
        with Parallel(*shape).entered(["at"]) as given:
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
    whole = allocate(room or [1], tensor.dtype, UB, f"{tile.name}_staged")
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


def _require_whole_bytes(tile: Tile) -> None:
    """A constant was checked when it was converted to bytes. This checks the others."""
    for count in (tile.axes[-1].start, tile.axes[-1].extent):
        if isinstance(count, Value) and not current().facts.is_multiple(count.expr, 2):
            message = f"{tile.dtype} comes in pairs, so a slice of `{tile.name}` must be even"
            if current().region == SIMD:
                raise mistake("bad-argument", message, help="write it as `2 * k`")
            device_assert(count % 2 == 0, message)


def fill(buffer: Any, value: Any) -> None:
    """Set every element of a buffer or slice."""
    tile = as_tile(buffer, "the operand of T.fill")
    if tile.is_private:
        with grid(*tile.shape or [1]).entered(["at"]) as at:
            (tile[at].place if tile.shape else tile).store(value)
        return
    filler = small_types.filler(operand(value), tile.dtype.element)
    emit_tile_op(Fill(tile.region(), filler, current().span), tile)


def clear(buffer: Any) -> None:
    fill(buffer, 0)


def emit_tile_op(op: TileOp, *tiles: Tile) -> None:
    """Emit `op` where its operands can be reached, opening a region if it needs one."""
    builder, scopes = current(), {tile.scope for tile in tiles}
    if builder.inside("parallel"):
        message = "an operation on whole tiles cannot be inside a T.Parallel loop"
        raise mistake("misplaced", message, help="use `range` for the outer loop")
    for tile in tiles:
        if not isinstance(op, Copy | Fill) or op.atomic:
            require_arithmetic(tile.dtype.element)
        elif tile.dtype.per_element > 1:
            _require_whole_bytes(tile)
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
    stmt = op.stmt() if scopes == {GM} else _narrowed(op.stmt(), by_dma)
    stmt = stmt if builder.region else _with_gm_read_first(stmt)
    with nullcontext() if is_transfer else in_a_region(SIMD if scopes == {UB} else SIMT):
        builder.emit(stmt)


def _with_gm_read_first(stmt: tirx.Stmt) -> tirx.Stmt:
    """Read the scalar operands that are in GM now, since the SIMD unit may do the operation."""

    def read(value: ir.Expr, _mutator: Any) -> ir.Expr:
        tensors = [x.source for x in collect(value, ir.TensorLoad) if scope_of(x.source) == GM]
        return current().gap.bind_once(f"{tensors[0].name}_value", value) if tensors else value

    return mutate(stmt, ((ir.TensorLoad, tirx.Select, tirx.And, tirx.Or), read))


def _narrowed(stmt: tirx.Stmt, is_checked: bool) -> tirx.Stmt:
    """Convert extents to int32, and on-chip starts too if a bounds check has seen them whole."""
    facts = current().facts

    def narrowed(part: ir.TensorRegion) -> ir.TensorRegion:
        starts, extents = [a.min for a in part.region], [a.extent for a in part.region]
        if is_checked and scope_of(part.source) != GM:
            starts = [arithmetic.cast(start, S32) for start in starts]
        extents = [n if element_type(n) is S32 else saturated(n, S32, facts) for n in extents]
        return region_of(part.source, starts, extents)

    return rewrite(stmt, (ir.TensorRegion, narrowed))


def grown_from_corner(source: Tile, target: Tile) -> tuple[Tile, Tile]:
    """The two sides of a copy, where a single element takes its extent from the other side."""
    if not source.shape:
        return _from_corner(source, target), target
    return source, target if target.shape else _from_corner(target, source)


def _from_corner(corner: Tile, other: Tile) -> Tile:
    """The tile that starts at `corner` and whose last axes have the shape of `other`."""
    rank = len(corner.axes)
    shape = list(other.shape if len(other.shape) <= rank else without_ones(other.shape))
    if len(shape) > rank:
        message = f"`{other}` has shape {other.shape}, but `{corner.name}` has only {rank} axes"
        raise mistake("shape-mismatch", message, help="use T.reshape, or copy row by row")
    whole = Tile.of(corner.buffer)
    first = rank - len(shape)
    axes = zip(whole.axes[first:], corner.axes[first:], shape, strict=True)
    grown = [whole.checked_axis(full, axis.start, extent) for full, axis, extent in axes]
    return replace(corner, axes=(*corner.axes[:first], *grown), is_corner=True)


def matched(source: Tile, target: Tile) -> tuple[Tile, Tile]:
    """Check that the two sides of a copy fit. A tile is cut down to a smaller slice of a tensor."""
    if indices.same_shape(without_ones(source.shape), without_ones(target.shape)):
        return source, target
    are_whole = source.is_whole and target.is_whole
    if are_whole and indices.same_extent(element_count(source.shape), element_count(target.shape)):
        return source, target
    if (source.scope == GM) != (target.scope == GM):
        tensor, tile = (source, target) if source.scope == GM else (target, source)
        if (fitted := _fitted(tensor, tile)) is not None:
            return (source, fitted) if tile is target else (fitted, target)
    shapes = f"`{source}` has shape {source.shape}, but `{target}` has shape {target.shape}"
    raise mistake("shape-mismatch", shapes, help="slice the two sides to one shape")


def _fitted(tensor: Tile, tile: Tile) -> Tile | None:
    """The start of `tile`, cut to a smaller slice of a tensor, if the slice may fit."""
    for wanted in (tensor.shape, without_ones(tensor.shape)):
        for axes in (_shape_axes(tile, True), _shape_axes(tile, False)):
            pairs = dict(zip(axes, wanted, strict=False))
            if len(axes) == len(wanted) and all(_may_fit(n, a.extent) for a, n in pairs.items()):
                cut = {a: tile.checked_axis(a, 0, n) for a, n in pairs.items()}
                return tile.with_axes([cut.get(axis, axis) for axis in tile.axes])
    return None


def _shape_axes(tile: Tile, with_ones: bool) -> Sequence[TileAxis]:
    return [a for a in tile.axes if not a.indexed and (with_ones or without_ones([a.extent]))]


def _may_fit(extent: Index, room: Index) -> bool:
    return not (isinstance(extent, int) and isinstance(room, int)) or extent <= room
