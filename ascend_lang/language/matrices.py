"""Copies and fills that have a side in a cube core's memories."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from tvm import tirx

from ascend_lang.hardware.dtypes import BF16, F16, F32, S32
from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.hardware.target import Memory
from ascend_lang.language.base import arithmetic, matching
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import index_expr, same_shape, small_index, without_ones
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import describe, known_number, operand
from ascend_lang.language.loops import grid
from ascend_lang.tir_passes.ir.buffers import is_cube_tile
from ascend_lang.tir_passes.ir.ops import cube
from ascend_lang.tir_passes.ir.ops.cube import CubeOp, MatrixFill, Transfer
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK

_TARGETS = {
    Memory.GM: (Memory.L1,),
    Memory.UB: (Memory.L1,),
    Memory.L1: (Memory.L0A, Memory.L0B),
    Memory.L0C: (Memory.GM, Memory.UB, Memory.L1),
}
_HINTS = ("annotations", "coalesced_width", "l0_pitch", "l2_cache_ctrl", "unit_flag_ctrl")
_INSTEAD = {
    "pad_value": "what lies outside the tensor always loads as 0",
    "transpose": "use `transpose_A` or `transpose_B` of T.gemm, or transpose in a T.Parallel loop",
}


def require_cube_side(what: str) -> None:
    if current().region is not None:
        hint = "move it before or after the region, and make an outer T.Parallel a `range`"
        raise current().inside_region(what, "a vector region", hint)


def switch(value: Any, name: str) -> bool:
    if value is not None and known_number(value) not in (0, 1):
        raise mistake("bad-argument", f"`{name}` must be True or False, not {describe(value)}")
    return bool(value)


def is_one_matrix(tile: Tile) -> bool:
    return not without_ones(tile.extents[:-2])


def emit(op: CubeOp, *tiles: Tile) -> None:
    current().emit(_checked(op, *tiles))


def _checked(op: CubeOp, *tiles: Tile) -> tirx.Stmt:
    for tile in tiles:
        tile.check_bounds(slices=True)
        if tile.dtype.per_element > 1:
            matching.require_whole_bytes(tile)
    return matching.with_int32_extents(op.stmt(), is_checked=True)


def fill_matrix(tile: Tile, value: Any) -> None:
    require_cube_side(f"a fill of {tile.memory}")
    number, element = known_number(value), tile.dtype.element
    if number is None or tile.memory not in ((Memory.L1,) if number else (Memory.L1, Memory.L0C)):
        message = f"`{tile.name}` is in {tile.memory}, and cannot be filled with {describe(value)}"
        hint = "L1 takes any constant, and L0C only 0, but T.gemm can start from a `bias`"
        raise mistake("unsupported", message, help=hint)
    literal = arithmetic.coerce(operand(value), element).value if number else 0
    bits = int(np.array(literal, element.numpy).view(element.unsigned.numpy))
    for_each = grid(*tile.shape[:1]).entered(["matrix"]) if not is_one_matrix(tile) else None
    with for_each or nullcontext() as at:
        if for_each:
            fill_matrix(tile[at], value)
        else:
            emit(MatrixFill(tile.region(), current().span, bits), tile)


def copy_matrix(source: Tile, target: Tile, options: Mapping[str, Any]) -> None:
    transpose = switch(options.get("transpose"), "transpose")
    _check_route(source, target, options)
    if transpose and source.dtype.per_element > 1:
        message = f"`{source.name}` holds pairs of 4-bit floats, which cannot be transposed"
        raise mistake("unsupported", message, help="make K its last axis")
    source, target = _matched(source, target, transpose)
    if not all(is_one_matrix(tile) for tile in (source, target) if is_cube_tile(tile.buffer)):
        with grid(without_ones(source.shape)[0]).entered(["matrix"]) as at:
            copy_matrix(_layer(source, at), _layer(target, at), options)
        return
    stmt = _checked(_transfer(source, target, options, transpose=transpose), source, target)
    if (chosen := options.get("sub_blockid")) is not None:
        core = small_index(chosen, "`sub_blockid`")
        if target.memory is not Memory.UB or known_number(core) not in (
            None,
            *range(VECTORS_PER_CUBE),
        ):
            raise mistake("bad-argument", "`sub_blockid` is 0 or 1, on a copy from L0C to the UB")
        stmt = tirx.IfThenElse(tirx.EQ(SUB_BLOCK, index_expr(core)), stmt, None, current().span)
    current().emit(stmt)


def emit_halves(source: Tile, target: Tile, split: int, options: Mapping[str, Any]) -> None:
    """A copy whose side in the UB is half of the other one."""
    _check_route(source, target, options)
    if not (is_one_matrix(source) and is_one_matrix(target)):
        message = f"T.dual_copy moves one matrix, but `{source}` has shape {source.shape}"
        raise mistake("shape-mismatch", message, help="loop over its other axes")
    emit(_transfer(source, target, options, split=split), source, target)


def _layer(tile: Tile, at: Any) -> Tile:
    """One step along the first axis that is longer than 1. A tensor may still be clipped there."""
    ones = next(k for k, extent in enumerate(tile.shape) if without_ones([extent]))
    part: Tile = tile[(*[slice(None)] * ones, slice(at, at + 1))]
    return part


def _check_route(source: Tile, target: Tile, options: Mapping[str, Any]) -> None:
    places = [tile.memory or "registers" for tile in (source, target)]
    require_cube_side(f"a copy from {places[0]} to {places[1]}")
    if target.memory not in _TARGETS.get(source.memory or Memory.L0A, ()):
        message = (
            f"nothing copies from {places[0]} (`{source.name}`) to {places[1]} (`{target.name}`)"
        )
        hint = (
            "operands go from GM or the UB to L1, and from there to L0A or L0B; "
            "results go from L0C to GM, the UB or L1"
        )
        raise mistake("misplaced", message, help=hint)
    padding = options.get("pad_value")
    allowed = {
        "transpose": Memory.UB not in places and places != [Memory.L0C, Memory.L1],
        "scale": source.memory is Memory.L0C,
        "relu": source.memory is Memory.L0C,
        "sub_blockid": source.memory is Memory.L0C,
        "pad_value": source.memory is Memory.GM and (padding is None or known_number(padding) == 0),
    }
    for name, value in options.items():
        is_given = value is not None and value is not False
        if is_given and name not in _HINTS and not allowed.get(name):
            message = f"a copy from {places[0]} to {places[1]} has no `{name}`"
            raise mistake("unsupported", message, help=_INSTEAD.get(name))


def _flipped(tile: Tile) -> Tile:
    """`tile` with the last two axes of its shape exchanged."""
    axes, kept = list(tile.axes), [k for k, axis in enumerate(tile.axes) if not axis.indexed]
    long = [k for k in kept if without_ones([axes[k].extent])]
    if len(pair := long[-2:] if len(long) > 1 else kept[-2:]) == 2:
        axes[pair[0]], axes[pair[1]] = axes[pair[1]], axes[pair[0]]
    return tile.with_axes(axes)


def _matched(source: Tile, target: Tile, transpose: bool) -> tuple[Tile, Tile]:
    """The two sides with their full extents, which agree."""
    tiles = [source, target]
    turned = int(not source.shape or (source.memory is Memory.GM and bool(target.shape)))
    turned = 1 - turned if source.shape and target.shape else turned
    tiles[turned] = _flipped(tiles[turned]) if transpose else tiles[turned]
    tiles = list(matching.matched(*matching.grown_from_corner(*tiles)))
    shapes = [without_ones(tile.shape) for tile in tiles]
    tiles[turned] = _flipped(tiles[turned]) if transpose else tiles[turned]
    if all(is_cube_tile(tile.buffer) for tile in tiles):  # there, a row is not a column
        shapes = [[1, *tile.extents][-2:] for tile in tiles]
        shapes[0] = shapes[0][:: -1 if transpose else 1]
    if not same_shape(*shapes):
        message = f"`{source}` has shape {source.shape}, but `{target}` has shape {target.shape}"
        raise mistake("shape-mismatch", message, help="slice the two sides to one shape")
    return tiles[0], tiles[1]


def _transfer(source: Tile, target: Tile, options: Mapping[str, Any], **how: Any) -> Transfer:
    types, given = (source.dtype.element, target.dtype.element), options.get("scale")
    converts = source.memory in (Memory.UB, Memory.L0C) and not any(t.is_small for t in types)
    if types[0] is not types[1] and not converts:
        message = f"a copy to {target.memory} cannot convert {types[0]} to {types[1]}"
        hint = f"make `{target.name}` {types[0]}, or convert the data in the UB"
        raise mistake("type-mismatch", message, help=hint)
    if source.memory is Memory.L0C:
        if given is None and types[0] is S32 and types[1] in (F16, BF16):
            given = 1.0
        _check_conversion(source, target, given is not None)
    number = None if given is None else known_number(given)
    if number is not None and not abs(number) <= F32.highest:
        raise mistake("bad-argument", f"`scale` must be a finite float32, not {number}")
    scale = None if given is None else arithmetic.cast(operand(given), F32)
    relu = switch(options.get("relu"), "relu")
    return Transfer(source.region(), target.region(), current().span, scale=scale, relu=relu, **how)


def _check_conversion(source: Tile, target: Tile, is_scaled: bool) -> None:
    """In the UB, the vector unit can make any conversion that the fixpipe lacks."""
    total, result = source.dtype.element, target.dtype.element
    table = cube.SCALED_CONVERSIONS if is_scaled else cube.PLAIN_CONVERSIONS
    results = [each for sums, each in table if sums is total]
    results = [F16, BF16] if target.memory is Memory.L1 else results
    if result not in results and (is_scaled or target.memory is not Memory.UB):
        how = f"a copy of {total} from L0C to {target.memory} {'with' if is_scaled else 'without'}"
        message = f"{how} a `scale` gives {', '.join(map(str, results))}, but not {result}"
        needs_scale = not is_scaled and (total, result) in cube.SCALED_CONVERSIONS
        needs_scale &= target.memory is Memory.GM
        hint = "pass `scale=`" if needs_scale else f"copy it to a {total} tile in the UB first"
        raise mistake("type-mismatch", message, help=hint)
