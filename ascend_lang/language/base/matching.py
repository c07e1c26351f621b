"""Fits the two sides of a copy to each other."""

from collections.abc import Sequence
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, S32
from ascend_lang.language.base import arithmetic, indices
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index, element_count, saturated, without_ones
from ascend_lang.language.base.tile import Tile, TileAxis
from ascend_lang.language.base.value import Value, operand
from ascend_lang.tir_passes.ir.buffers import GM, region_of, scope_of
from ascend_lang.tir_passes.ir.ops.lowered import assertion
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.traverse import rewrite
from ascend_lang.tir_passes.ir.values import element_type


def with_int32_extents(stmt: tirx.Stmt, is_checked: bool) -> tirx.Stmt:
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
    are_one_size = indices.same_extent(element_count(source.shape), element_count(target.shape))
    if are_one_size and source.is_whole and target.is_whole:
        return source, target
    if (source.scope == GM) != (target.scope == GM):
        tensor, tile = (source, target) if source.scope == GM else (target, source)
        if (fitted := _fitted(tensor, tile)) is not None:
            return (source, fitted) if tile is target else (fitted, target)
    shapes = f"`{source}` has shape {source.shape}, but `{target}` has shape {target.shape}"
    hint = "slice the two sides to one shape"
    if are_one_size:
        hint = "T.reshape one of the buffers, so that both sides have one shape"
    raise mistake("shape-mismatch", shapes, help=hint)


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


def require_whole_bytes(tile: Tile) -> None:
    """A constant was checked when it was converted to bytes. This checks the others."""
    for count in (tile.axes[-1].start, tile.axes[-1].extent):
        if isinstance(count, Value) and not current().facts.is_multiple(count.expr, 2):
            message = f"{tile.dtype} comes in pairs, so a slice of `{tile.name}` must be even"
            if current().region == SIMD:
                raise mistake("bad-argument", message, help="write it as `2 * k`")
            is_even = arithmetic.coerce(operand(count % 2 == 0), BOOL)
            current().emit(assertion(is_even, message, current().region == SIMT, current().span))
