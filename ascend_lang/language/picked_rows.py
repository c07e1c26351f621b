"""Gathers and scatters, such as `T.copy(X[rows, :], x)`, written as a loop that copies a row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import (
    Index,
    index_expr,
    index_value,
    plus,
    same_extent,
    same_shape,
    without_ones,
)
from ascend_lang.language.base.tile import PickedRows, Tile, TileAxis, as_tile
from ascend_lang.language.base.value import Value
from ascend_lang.language.loops import grid
from ascend_lang.language.maths import if_then_else
from ascend_lang.tir_passes.ir.buffers import GM
from ascend_lang.tir_passes.ir.ops.checks import check_range

_NO_ROW = -1


def copy_operand(side: Any, role: str) -> Tile:
    """One side of a copy. For picked rows, a tile of their shape, as if they were the first."""
    if not isinstance(side, PickedRows):
        return as_tile(side, role)
    tile, (first, *_) = side.tile, side.lists.values()
    if current().region is not None or tile.scope != GM:
        message = f"`{first}` can list rows only of a GM tensor, in a copy outside any region"
        raise mistake("misplaced", message, help="here, index single elements in a T.Parallel loop")
    axes = list(tile.axes)
    for number, rows in side.lists.items():
        if not rows.dtype.element.is_integer:
            raise mistake(
                "type-mismatch", f"indices must be integers, but `{rows}` is {rows.dtype}"
            )
        if len(rows.shape) != 1:
            message = f"a list of indices needs one axis, but `{rows}` has shape {rows.shape}"
            raise mistake("shape-mismatch", message)
        if not same_extent(rows.shape[0], first.shape[0]):
            raise mistake("shape-mismatch", f"`{first}` and `{rows}` must be equally long")
        if axes[number].is_part:
            message = f"`{rows}` must index a whole axis of `{tile.name}`, and not a slice of one"
            raise mistake("unsupported", message)
        axes[number] = TileAxis(0, 1, indexed=True)
    axes[min(side.lists)] = TileAxis(0, first.shape[0])
    return tile.with_axes(axes)


@contextmanager
def row_by_row(sides: Sequence[Any], tiles: Sequence[Tile]) -> Iterator[Sequence[Tile]]:
    """The two `tiles` of a copy. If one of its `sides` has picked rows: one row, in a loop."""
    picks = [
        (side, tile)
        for side, tile in zip(sides, tiles, strict=True)
        if isinstance(side, PickedRows)
    ]
    if not picks:
        yield tiles
        return
    counts = [tile.axes[min(side.lists)].extent for side, tile in picks]
    places = {len(without_ones(tile.extents[: min(side.lists)])) for side, tile in picks}
    shapes = (without_ones(tile.shape) for tile in tiles)
    if len(places) > 1 or not (same_shape(*shapes) and same_extent(counts[0], counts[-1])):
        message = f"the rows of `{sides[0]}` and `{sides[1]}` do not pair up"
        raise mistake("shape-mismatch", message, help="give both sides one shape")
    for tile in tiles:
        tile.check_bounds(slices=False)
    with grid(counts[0]).entered(["row"]) as at:
        yield [
            _picked_row(side, tile, at)
            if isinstance(side, PickedRows)
            else _row(tile, min(places), at, counts[0])
            for side, tile in zip(sides, tiles, strict=True)
        ]


def _row(tile: Tile, place: int, at: Value, count: Index) -> Tile:
    """Row `at` along a tile's axis number `place`, where axes of extent 1 do not count."""
    if same_extent(count, 1):
        return tile
    number = [k for k, extent in enumerate(tile.extents) if without_ones([extent])][place]
    return _indexed(tile, {number: plus(tile.axes[number].start, at)})


def _picked_row(side: PickedRows, tile: Tile, at: Value) -> Tile:
    builder, chosen = current(), {}
    for number, rows in side.lists.items():
        index = Value(builder.bind(index_expr(_entry(rows, at)), "index"))
        operands = index, (index >= 0).astype("int32"), side.tile.extents[number]
        parts = list(map(index_expr, operands))
        builder.emit(check_range(parts, tile.name, number, builder.span, trusted=False))
        chosen[number] = index
    return _indexed(tile, chosen)


def _entry(rows: Tile, at: Value) -> Index:
    """A slice of a tensor may overhang it, and lists no row there."""
    index = index_value(rows[at])
    if rows.scope != GM:
        return index
    number = next(k for k, axis in enumerate(rows.axes) if not axis.indexed)
    place, size = plus(rows.axes[number].start, at), Tile.of(rows.buffer).extents[number]
    return index_value(if_then_else((place >= 0) & (place < size), index, _NO_ROW))


def _indexed(tile: Tile, indices: dict[int, Any]) -> Tile:
    """A tile with single indices on some axes. As a corner, it is clipped and not reported."""
    axes = [
        TileAxis(indices[k], 1, indexed=True) if k in indices else replace(axis, limits=())
        for k, axis in enumerate(tile.axes)
    ]
    return replace(tile.with_axes(axes), is_corner=True)
