"""`T.print`, `T.inspect` and `T.device_assert`. See docs/debugging.md."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, F32, S32
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.text import Field, Formatted
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe, expression, operand
from ascend_lang.language.loops import Parallel, grid
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.inspections import Inspection, Shown
from ascend_lang.tir_passes.ir.ops import checks, lowered
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.spans import locations
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type

__all__ = ["device_assert", "inspect", "print"]

_MOST_PRIVATE = 1024  # elements of a thread's own array, in `T.inspect`
_SPEC = re.compile(r"(?P<align>[<>]?)(?P<flags>[+ ]?#?0?\d{0,3}(\.\d{1,2})?)(?P<kind>[dxXefgEG]?)")


class _Number(NamedTuple):
    value: ir.Expr
    conversion: str  # as the emulator shows it, where `%r` is a float that reads back exactly
    on_device: str


_Piece = str | _Number


def print(*items: Any, obj: Any = None, msg: str = "") -> None:
    """Print text, f-strings, scalars and tiles, with spaces between. A tile takes a line a row.

    `msg` is a label to put first. Floats are printed so that they read back exactly.
    """
    if not isinstance(msg, str):
        raise mistake("bad-argument", f"`msg` must be a string, not {describe(msg)}")
    items = items if obj is None else (obj, *items)
    name = items[0].name if len(items) == 1 and isinstance(items[0], Value) else None
    line: list[_Piece] = [*_pieces(msg or name), ":" * bool(items)] if msg or name else []
    for item in items:
        if isinstance(item, Tile):
            _emit_line(line or [f"{item.name}:"])
            _print_rows(item)
            line = []
        else:
            line += [" " * bool(line), *_pieces(item)]
    if line or not items:
        _emit_line(line)


def inspect(function: Callable[..., Any], *values: Any) -> None:
    """Have the emulator call `function` with numpy copies of these tiles and scalars.

    A tile is a masked array, whose mask marks undefined elements. A device runs none of this.
    """
    if not callable(function):
        message = f"T.inspect takes a Python function first, not {describe(function)}"
        raise mistake("bad-argument", message, help="as in `T.inspect(print, x)`")
    builder = current()
    tiles = [value for value in values if isinstance(value, Tile) and not value.is_private]
    if tiles and builder.inside("parallel"):
        message = f"inside T.Parallel, T.inspect takes scalars, and `{tiles[0]}` is a tile"
        raise mistake("misplaced", message, help="inspect it before or after the loop")
    described = [_described(value) for value in values]
    site = len(builder.inspections)
    builder.inspections.append(Inspection(function, tuple(shown for shown, _ in described)))
    # First a row with the scalars and the tiles' extents, and then a row for each element.
    with Parallel(1).entered(["once"]) if tiles and builder.region == SIMT else nullcontext():
        _show(site, [as_index(-1), *(number for _, head in described for number in head)])
    for position, value in enumerate(values):
        if any(value is tile for tile in tiles):
            for index in _each_index(value):
                _show(site, [as_index(position), *map(_widened, (*index, value[index]))])


def device_assert(condition: Any, msg: str = "", no_stack_info: bool = False) -> None:
    """Stop the kernel unless `condition` holds, in any build. It is the fault `assert`."""
    holds, builder = arithmetic.coerce(operand(condition), BOOL), current()
    if not isinstance(msg, str):
        raise mistake("bad-argument", f"`msg` must be a string, not {describe(msg)}")
    span, region = builder.span, builder.region_block
    message = msg or f"failed: {locations(span)[-1]}"
    if region is None or region.region != SIMD:
        builder.emit(lowered.assertion(holds, message, region is not None, span))
        return
    # The SIMD unit cannot stop, so it leaves a mark that scalar code tests after the region.
    failed = buffers.new_buffer("assertion_failed", [1], S32.name, buffers.UB, span)
    builder.gap_outside_region.append(tirx.AllocBuffer(failed, span=span))
    region.prologue.append(buffers.assign(failed, as_index(0), span))
    mark = tirx.Max(failed[0], converted(tirx.Not(holds), S32))
    builder.emit(buffers.assign(failed, mark, span))
    region.epilogue.append(lowered.assertion(tirx.EQ(failed[0], as_index(0)), message, False, span))


def _widened(value: Any) -> ir.Expr:
    """A scalar in a type of 32 or 64 bits that holds it exactly."""
    expr = expression(value)
    if expr.ty.dtype.lanes > 1:
        hint = "store it in a UB buffer, and show that"
        raise mistake("unsupported", "a register of T.simd cannot be shown", help=hint)
    element = element_type(expr)
    return converted(expr, F32 if element.is_float else S32 if element.is_narrow else element)


def _pieces(item: Any) -> list[_Piece]:
    if isinstance(item, Formatted):
        return [piece for part in item.parts for piece in _pieces(part)]
    if isinstance(item, Field):
        return [_number(*item)]
    if isinstance(item, list | tuple) and item:
        listed = (piece for each in item for piece in (", ", *_pieces(each)))
        return ["[", *itertools.islice(listed, 1, None), "]"]
    if isinstance(item, Tile):
        hint = "pass the tile to T.print as an item of its own"
        raise mistake("bad-argument", f"`{item}` is a tile, so it takes whole lines", help=hint)
    return [_number(item) if isinstance(item, Value) else str(item)]


def _number(value: Any, spec: str = "") -> _Number:
    expr = _widened(value)
    element, found = element_type(expr), _SPEC.fullmatch(spec)
    if found is None or (element.is_float and found["kind"] in ("d", "x", "X")):
        message = f"T.print cannot show {element} with the format `{spec}`"
        raise mistake("bad-argument", message, help="use one such as `8.3f`, `.2e`, `4d` or `#x`")
    expr = converted(expr, F32) if found["kind"] and found["kind"] in "efgEG" else expr
    element = element_type(expr)
    plain = "f" if element.is_float else "l" * element.is_wide + "ud"[element.is_signed]
    exact = "g" if "." in spec else "r"
    kind = found["kind"] or (exact if element.is_float else "d")
    return _Number(expr, f"%{'-' * (found['align'] == '<')}{found['flags']}{kind}", f"%{plain}")


def _emit_line(pieces: Sequence[_Piece], end: str = "\n") -> None:
    builder, pieces = current(), [piece for piece in (*pieces, end) if piece != ""]
    layout = "".join(p.replace("%", "%%") if isinstance(p, str) else p.conversion for p in pieces)
    if builder.region == SIMD:
        _show(layout, [piece.value for piece in pieces if isinstance(piece, _Number)])
        return
    # On a device the user's text goes among the values, where a `%` means nothing.
    plain = "".join("%s" if isinstance(piece, str) else piece.on_device for piece in pieces)
    values = [piece if isinstance(piece, str) else piece.value for piece in pieces]
    printf = lowered.symbol(lowered.print_function(builder.region == SIMT), "handle")
    builder.emit(
        lowered.api_stmt(lowered.PRINT_MACRO, (), [printf, plain, layout, *values], builder.span)
    )


def _show(what: str | int, values: Sequence[ir.Expr]) -> None:
    builder = current()
    if builder.region == SIMD:
        builder.emit(checks.show(what, values, builder.span))
    else:
        builder.emit(lowered.api_stmt(lowered.SHOW_MACRO, (), [what, *values], builder.span))


def _print_rows(tile: Tile) -> None:
    if tile.scope == buffers.FRAGMENT:
        hint = f"use `T.inspect(print, {tile.name})`"
        raise mistake("unsupported", f"the fragment `{tile.name}` cannot be printed", help=hint)
    is_row = len(tile.shape) == 1
    with grid(tile.shape[0]).entered(["column" if is_row else "row"]) as index:
        if is_row:
            _emit_line([" ", _number(tile[index])], end="")
        else:
            _print_rows(tile[index])
    if is_row:
        _emit_line([])


def _described(value: Any) -> tuple[Shown, list[ir.Expr]]:
    """What the function gets for an argument of `T.inspect`, and the numbers that come first."""
    if isinstance(value, Value):
        return Shown(element_type(expression(value)), "scalar"), [_widened(value)]
    if not isinstance(value, Tile):
        if isinstance(value, str | int | float | None):
            return Shown(None, "constant", constant=value), []
        message = f"T.inspect shows tiles and scalars, not {describe(value)}"
        raise mistake("bad-argument", message, help="pass each one as an argument of its own")
    element = F32 if value.dtype.element.is_small else value.dtype.element
    if not value.is_private:
        return Shown(element, "tile", (0,) * len(value.shape)), list(map(_widened, value.shape))
    shape = [extent for extent in value.shape if isinstance(extent, int)]
    if len(shape) < len(value.shape) or math.prod(shape) > _MOST_PRIVATE:
        message = (
            f"T.inspect takes up to {_MOST_PRIVATE} elements of a thread's array, of a fixed shape"
        )
        raise mistake("unsupported", message)
    elements = [_widened(value[index]) for index in itertools.product(*map(range, shape))]
    return Shown(element, "array", tuple(shape)), elements


def _each_index(tile: Tile) -> Iterator[tuple[Any, ...]]:
    """Yields once, inside loops over the tile."""
    is_serial = tile.scope == buffers.GM and current().region is None
    loops = (grid if is_serial else Parallel)(*tile.shape)
    with loops.entered(["at"] * len(tile.shape)) as index:
        yield index if isinstance(index, tuple) else (index,)
