"""`T.reduce`, its wrappers, the scans, and the one dispatch between the two ways to reduce."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from ascend_lang.hardware.dtypes import BOOL, S32
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index, same_shape, without_ones
from ascend_lang.language.base.tile import Tile, TileAxis, as_tile
from ascend_lang.language.base.value import whole_number
from ascend_lang.language.copy_op import emit_tile_op
from ascend_lang.language.memory import allocate
from ascend_lang.language.regions import in_a_region
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, static_shape
from ascend_lang.tir_passes.ir.ops import tile as tile_ops
from ascend_lang.tir_passes.ir.ops.tile import Copy, Reduce, Scan
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT

__all__ = [
    "cummax", "cumsum", "reduce", "reduce_absmax", "reduce_abssum", "reduce_argmax",
    "reduce_argmin", "reduce_bitand", "reduce_bitor", "reduce_bitxor", "reduce_max", "reduce_min",
    "reduce_sum",
]  # fmt: skip

Annotations = Mapping[str, Any] | None


def reduce(
    buffer: Any,
    out: Any,
    reduce_type: str,
    dim: int,
    clear: bool,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """Combine the elements of `buffer` along `dim` into `out`.

    Both are UB tiles or fragments. `out` has the shape of `buffer` without `dim`, or with 1 in its
    place. With `clear=False`, what `out` already holds is combined into the result.
    """
    source, target = on_chip_operand(buffer, "the input"), on_chip_operand(out, "`out`")
    _check_types(reduce_type, source, target)
    if reduce_type in tile_ops.INDEX_REDUCTIONS and not clear:
        raise mistake("bad-argument", f"{reduce_type} cannot continue from an old `out`")
    op = Reduce(
        source.region(),
        target.region(),
        reduce_type,
        _reduced_axis(source, target, dim),
        clear=bool(clear),
        batch=whole_number(batch, "`batch`", least=1),
        nan_propagate=_nan_propagate(annotations),
        span=current().span,
    )
    if current().region == SIMD or source.is_private or target.is_private:
        emit_tile_op(op, source, target)
    else:
        with in_a_region(SIMT):
            _fragment_round_trip(op, source, target)


def _fragment_round_trip(op: Reduce, source: Tile, target: Tile) -> None:
    """Reduce between fragments, with a copy for each side that is not one already.

    The copies are marked, so that `shorten_round_trips` can drop the fragments that do not help.
    """

    def move(src: Tile, dst: Tile) -> None:
        if src is not dst:
            emit_tile_op(Copy(src.region(), dst.region(), span=op.span, round_trip=True), src, dst)

    values, results = _as_fragment(source), _as_fragment(target)
    move(source, values)
    if not op.clear:
        move(target, results)
    emit_tile_op(replace(op, src=values.region(), dst=results.region()), values, results)
    move(results, target)


def _as_fragment(tile: Tile) -> Tile:
    if tile.scope == FRAGMENT:
        return tile
    bounds = zip(tile.extents, static_shape(tile.buffer), strict=True)
    room = [extent if isinstance(extent, int) else most for extent, most in bounds]
    fragment = allocate(room, tile.dtype, FRAGMENT, f"{tile.name}_frag")
    return fragment.with_axes([TileAxis(0, extent) for extent in tile.extents])


def reduce_sum(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The sums of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "sum", dim, clear, batch, annotations)


def reduce_max(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The largest elements of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "max", dim, clear, batch, annotations)


def reduce_min(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The smallest elements of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "min", dim, clear, batch, annotations)


def reduce_absmax(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The largest magnitudes of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "absmax", dim, clear, batch, annotations)


def reduce_bitand(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The bitwise and of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "bitand", dim, clear, batch, annotations)


def reduce_bitor(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The bitwise or of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "bitor", dim, clear, batch, annotations)


def reduce_bitxor(
    buffer: Any,
    out: Any,
    dim: int = -1,
    clear: bool = True,
    batch: int = 1,
    annotations: Annotations = None,
) -> None:
    """The bitwise xor of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "bitxor", dim, clear, batch, annotations)


def reduce_abssum(
    buffer: Any, out: Any, dim: int = -1, batch: int = 1, annotations: Annotations = None
) -> None:
    """The sums of the magnitudes of `buffer` along `dim`, into `out`. See `T.reduce`."""
    reduce(buffer, out, "abssum", dim, True, batch, annotations)


def reduce_argmax(buffer: Any, out: Any, dim: int = -1, annotations: Annotations = None) -> None:
    """The index of the first largest element."""
    reduce(buffer, out, "argmax", dim, True, 1, annotations)


def reduce_argmin(buffer: Any, out: Any, dim: int = -1, annotations: Annotations = None) -> None:
    """The index of the first smallest element."""
    reduce(buffer, out, "argmin", dim, True, 1, annotations)


def cumsum(src: Any, dst: Any = None, dim: int = 0, reverse: bool = False) -> None:
    """Inclusive sums along `dim`; in place without `dst`."""
    _scan("sum", src, dst, dim, reverse)


def cummax(src: Any, dst: Any = None, dim: int = 0, reverse: bool = False) -> None:
    """Inclusive maxima along `dim`; in place without `dst`."""
    _scan("max", src, dst, dim, reverse)


def _scan(kind: str, src: Any, dst: Any, dim: int, reverse: bool) -> None:
    source = on_chip_operand(src, "the input")
    target = source if dst is None else on_chip_operand(dst, "`dst`")
    if not same_shape(without_ones(source.shape), without_ones(target.shape)):
        message = f"`{target}` has shape {target.shape}, but the input has {source.shape}"
        raise mistake("shape-mismatch", message)
    axis = only_axis(axes_meant(source, dim), source, dim)
    op = Scan(source.region(), target.region(), kind, axis, bool(reverse), current().span)
    emit_tile_op(op, source, target)


def on_chip_operand(value: Any, role: str) -> Tile:
    tile = as_tile(value, role)
    if tile.scope == GM or (tile.is_private and current().region != SIMT):
        place = "in GM" if tile.scope == GM else "a variable outside T.SimtVF"
        message = f"{role} must be a UB tile or a fragment, but `{tile.name}` is {place}"
        raise mistake("misplaced", message, help="go through T.alloc_shared and T.copy")
    return tile


def _check_types(reduce_type: Any, source: Tile, target: Tile) -> None:
    if reduce_type not in (known := (*tile_ops.REDUCTIONS, *tile_ops.INDEX_REDUCTIONS)):
        hint = f"use {', '.join(known)}"
        raise mistake("bad-argument", f"unknown reduce_type {reduce_type!r}", help=hint)
    result = target.dtype.element
    if reduce_type in tile_ops.BIT_REDUCTIONS:
        for tile in (source, target):
            if tile.dtype.element.is_float:
                message = f"{reduce_type} needs integers or bools, but `{tile}` is {tile.dtype}"
                raise mistake("type-mismatch", message, help="T.view shows floats as integers")
    elif reduce_type in tile_ops.INDEX_REDUCTIONS:
        if not result.is_integer or result.bits < S32.bits:
            message = f"{reduce_type} gives indices of 32 or 64 bits, but `{target}` is {result}"
            raise mistake("type-mismatch", message)
    elif result is BOOL:
        hint = "use an integer `out`, or reduce_bitor and reduce_bitand for any and all"
        raise mistake("type-mismatch", f"{reduce_type} cannot accumulate in bool", help=hint)


def _nan_propagate(annotations: Annotations) -> bool:
    options = dict(annotations or {})
    propagate = options.pop("nan_propagate", True)
    if options:
        message = f"unknown annotation {next(iter(options))!r}"
        raise mistake("bad-argument", message, help='the only one is "nan_propagate"')
    if propagate not in (True, False):
        raise mistake("bad-argument", f'"nan_propagate" is True or False, not {propagate!r}')
    return bool(propagate)


def axes_meant(tile: Tile, dim: Any) -> list[int]:
    """The axes of the buffer that `dim` may mean.

    In `x[i, :]` numpy counts one axis and tilelang two. Where only one reading makes sense,
    both work.
    """
    position, every = whole_number(dim, "`dim`"), list(range(len(tile.axes)))
    kept = [axis for axis in every if not tile.axes[axis].indexed] or every
    meant = {axes[position] for axes in (kept, every) if -len(axes) <= position < len(axes)}
    if not meant & set(kept):
        message = f"dim={position} is out of range for `{tile}`, which has shape {tile.shape}"
        raise mistake("bad-argument", message, help=f"use {-len(kept)} to {len(kept) - 1}")
    return sorted(meant & set(kept))


def only_axis(axes: list[int], tile: Tile, dim: int) -> int:
    if len(axes) > 1:
        message = f"dim={dim} may mean axis {axes[0]} or axis {axes[1]} of `{tile.name}`"
        raise mistake("bad-argument", message, help="write an index as the slice `i:i + 1`")
    return axes[0]


def _reduced_axis(source: Tile, target: Tile, dim: int) -> int:
    axes = axes_meant(source, dim)

    def fits(axis: int) -> bool:
        shapes = product(_out_shapes(source, axis), [target.shape or (1,), target.extents])
        return any(same_shape(wanted, given) for wanted, given in shapes)

    if not (fitting := list(filter(fits, axes))):
        wanted = " or ".join(dict.fromkeys(map(str, _out_shapes(source, axes[0])[:2])))
        message = (
            f"reducing shape {source.shape} over dim {dim} gives {wanted}, "
            f"but `{target}` has shape {target.shape}"
        )
        raise mistake("shape-mismatch", message, help=f"give `out` the shape {wanted}")
    return only_axis(fitting, source, dim)


def _out_shapes(source: Tile, axis: int) -> list[tuple[Index, ...]]:
    """With `axis` dropped or set to 1; first without the indexed axes, then with them."""
    shapes = []
    for with_indexed in (False, True):
        before, after = (
            [a.extent for a in part if with_indexed or not a.indexed]
            for part in (source.axes[:axis], source.axes[axis + 1 :])
        )
        shapes += [(*before, *after) or (1,), (*before, 1, *after)]
    return shapes
