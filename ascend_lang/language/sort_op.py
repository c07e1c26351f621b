"""`T.sort`, `T.topk` and `T.histogram`."""

from collections.abc import Sequence
from typing import Any

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import (
    Index,
    index_expr,
    same_extent,
    same_shape,
    without_ones,
)
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe
from ascend_lang.language.copy_op import emit_tile_op
from ascend_lang.language.reduce_op import axes_meant, on_chip_operand, only_axis
from ascend_lang.tir_passes.ir.ops import checks
from ascend_lang.tir_passes.ir.ops.tile import Histogram, Sort
from ascend_lang.tir_passes.ir.traverse import same

__all__ = ["histogram", "sort", "topk"]


def sort(src: Any, dst: Any, indices: Any = None, dim: int = -1, descending: bool = False) -> None:
    """Sort `src` along `dim` into `dst`, and put where each element came from in `indices`.

    Equal elements keep their order. NaN is the largest value, and -0.0 equals 0.0.
    """
    source, target = on_chip_operand(src, "the input"), on_chip_operand(dst, "`dst`")
    if not same_shape(without_ones(source.shape), without_ones(target.shape)):
        message = f"`{target}` has shape {target.shape}, but the input has {source.shape}"
        raise mistake("shape-mismatch", message, help="to keep only the first few, use T.topk")
    _emit_sort(source, target, indices, dim, _flag(descending, "`descending`"))


def topk(src: Any, values: Any, indices: Any, dim: int = -1, largest: bool = True) -> None:
    """The k largest or smallest elements along `dim`, where k is the extent of `values` there.

    The best comes first, and ties go to the lower index. NaN is the largest value.
    """
    if isinstance(values, int):  # as in torch
        message = "T.topk takes a tile for the `values`, and not the number k"
        raise mistake("type-mismatch", message, help=f"give it one of length {values} along `dim`")
    source, target = on_chip_operand(src, "the input"), on_chip_operand(values, "`values`")
    _emit_sort(source, target, indices, dim, _flag(largest, "`largest`"))


def histogram(src: Any, counts: Any, clear: bool = True) -> None:
    """`counts[v]` becomes how many elements of `src` are `v`, or grows by that without `clear`.

    Floats are rounded down. Values outside `0 .. len(counts) - 1` are not counted.
    """
    source, target = on_chip_operand(src, "the input"), on_chip_operand(counts, "`counts`")
    if len(without_ones(target.shape)) > 1:
        message = f"`counts` must have one axis, but `{target}` has shape {target.shape}"
        raise mistake("shape-mismatch", message, help="count each row into `counts[i, :]`")
    if not (element := target.dtype.element).is_integer and element is not F32:
        message = f"counts are integers or float32, but `{target}` is {element}"
        raise mistake("type-mismatch", message)
    op = Histogram(source.region(), target.region(), _flag(clear, "`clear`"), current().span)
    emit_tile_op(op, source, target)


def _flag(value: Any, role: str) -> bool:
    if isinstance(value, Value) or value not in (True, False):
        raise mistake("bad-argument", f"{role} is True or False, not {describe(value)}")
    return bool(value)


def _emit_sort(source: Tile, values: Tile, indices: Any, dim: int, descending: bool) -> None:
    targets = [values] if indices is None else [values, _index_tile(indices, values)]
    meant = axes_meant(source, dim)
    fitting = [axis for axis in meant if _result_axes(source, axis, values)]
    if not fitting:
        message = (
            f"`{values}` has shape {values.shape}, "
            f"but it may differ from the input's {source.shape} only along dim {dim}"
        )
        raise mistake("shape-mismatch", message)
    axis = only_axis(fitting, source, dim)
    axes = [_result_axes(source, axis, target)[0] for target in targets]
    _check_count(source, axis, values.extents[axes[0]])
    indices = targets[1].region() if len(targets) > 1 else None
    sides = source.region(), values.region(), indices
    op = Sort(*sides, axes=(axis, *axes), descending=descending, span=current().span)
    emit_tile_op(op, source, *targets)


def _index_tile(indices: Any, values: Tile) -> Tile:
    tile = on_chip_operand(indices, "`indices`")
    if not (element := tile.dtype.element).is_integer or element.bits < S32.bits:
        message = f"indices are integers of 32 or 64 bits, but `{tile}` is {element}"
        raise mistake("type-mismatch", message)
    if not same_shape(without_ones(tile.shape), without_ones(values.shape)):
        message = f"`{tile}` has shape {tile.shape}, but `{values}` has shape {values.shape}"
        raise mistake("shape-mismatch", message)
    if tile.buffer.same_as(values.buffer) and same(tile.region(), values.region()):
        raise mistake("bad-argument", f"`{tile}` cannot hold both results", help="keep them apart")
    return tile


def _result_axes(source: Tile, axis: int, target: Tile) -> list[int]:
    """The axes of `target` that can stand for `axis`: those around it then match the source's."""

    def around(tile: Tile, at: int) -> list[Sequence[Index]]:
        return [without_ones(tile.extents[:at]), without_ones(tile.extents[at + 1 :])]

    every = range(len(target.axes))
    return [at for at in every if all(map(same_shape, around(source, axis), around(target, at)))]


def _check_count(source: Tile, axis: int, k: Index) -> None:
    """Refuse a k past the end of the sorted axis, or have the emulator report it."""
    length, builder = source.extents[axis], current()
    if isinstance(k, int) and isinstance(length, int) and k > length:
        message = f"k is {k}, but `{source}` has only {length} elements to choose from"
        raise mistake("shape-mismatch", message)
    operands = list(map(index_expr, (0, k, length)))
    if not same_extent(k, length) and not builder.facts.proves(checks.passes(*operands)):
        builder.emit(checks.check_range(operands, source.name, axis, builder.span))
