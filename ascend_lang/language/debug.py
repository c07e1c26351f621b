"""`T.print` and `T.device_assert`."""

from typing import Any

from ascend_lang.hardware.dtypes import BOOL, F32, S32
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe, expression, operand
from ascend_lang.language.loops import grid
from ascend_lang.tir_passes.ir.buffers import FRAGMENT
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, assertion, print_function
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.spans import locations
from ascend_lang.tir_passes.ir.values import converted, element_type

__all__ = ["device_assert"]


def print_value(obj: Any = None, msg: str = "") -> None:
    """Print a message, a scalar, or a buffer or slice with one row on each line."""
    _refuse_in_simd("T.print")
    if isinstance(obj, str) and not msg:
        obj, msg = None, obj
    label = _text(msg)
    if obj is None:
        _printf("%s\n", label)
    elif isinstance(obj, Tile):
        if obj.scope == FRAGMENT:
            hint = "copy it to a UB buffer first"
            raise mistake("unsupported", f"the fragment `{obj.name}` cannot be printed", help=hint)
        _printf("%s:\n", label or obj.name)
        _print_rows(obj)
    else:
        conversion, value = _printable(obj)
        name = obj.name if isinstance(obj, Value) else None
        label = label or name or ""
        _printf(f"%s{conversion}\n", f"{label}: " if label else "", value)


def device_assert(condition: Any, msg: str = "", no_stack_info: bool = False) -> None:
    """Stop the kernel unless `condition` holds, in any build. It is the fault `assert`."""
    _refuse_in_simd("T.device_assert")
    holds, builder = arithmetic.coerce(operand(condition), BOOL), current()
    message = _text(msg) if msg else f"failed: {locations(builder.span)[-1]}"
    builder.emit(assertion(holds, message, builder.region == SIMT, builder.span))


def _print_rows(tile: Tile) -> None:
    is_row = len(tile.shape) == 1
    with grid(tile.shape[0]).entered(["column" if is_row else "row"]) as index:
        if is_row:
            conversion, value = _printable(tile[index])
            _printf(f" {conversion}", value)
        else:
            _print_rows(tile[index])
    if is_row:
        _printf("\n")


def _printable(value: Any) -> tuple[str, Any]:
    """printf's conversion for a scalar, and the scalar in a type that it takes."""
    expr = expression(value)
    element = element_type(expr)
    if element.is_float:
        return "%f", converted(expr, F32)
    conversion = f"%{'l' * element.is_wide}{'u' if element.kind == 'uint' else 'd'}"
    return conversion, converted(expr, S32) if element is BOOL else expr


def _printf(layout: str, *values: Any) -> None:
    """The user's text goes among `values`, where a `%` means nothing."""
    builder = current()
    name = print_function(builder.region == SIMT)
    builder.emit(api_stmt(name, (), [layout, *values], builder.span))


def _text(message: Any) -> str:
    if not isinstance(message, str):
        raise mistake("bad-argument", f"`msg` must be a string, not {describe(message)}")
    return message


def _refuse_in_simd(what: str) -> None:
    if current().region == SIMD:
        hint = "store the values in a UB buffer, and look at that after the region"
        raise mistake("misplaced", f"{what} cannot be inside T.SimdVF", help=hint)
