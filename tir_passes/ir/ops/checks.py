"""Checks that an index lies inside its axis. The emulator makes them, and a device does not."""

from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir import calls
from ascend_lang.tir_passes.ir.calls import Effect, Takes, call, define_op
from ascend_lang.tir_passes.ir.values import as_index, widened

# (index, size), whose value is the index
CHECKED = define_op("checked", Effect.PURE, Takes.INDEX, Takes.INDEX)
CHECK_RANGE = define_op("check_range", Effect.WRITES, *[Takes.INDEX] * 3)  # (start, length, size)
SHOW = define_op("show", Effect.WRITES)  # in a SIMD region, for `T.print` and `T.inspect`
OPS = (CHECKED, CHECK_RANGE, SHOW)

NO_AXIS = -1  # in a check that a product of sizes fits its type; the name is then its text


def checked(index: ir.Expr, size: int | ir.Expr, name: str, axis: int) -> ir.Call:
    """`index`, reported unless it is from 0 to `size - 1`."""
    return call(CHECKED, str(index.ty.dtype), [index, as_index(size)], None, name=name, axis=axis)


def show(what: str | int, values: Sequence[ir.Expr], span: ir.Span | None) -> tirx.Stmt:
    """The emulator shows the values, by a format or to an inspection with that number.

    In vector TIR they are vectors, and the last is the mask.
    """
    return calls.call_stmt(SHOW, values, span, what=what)


def shows(node: Any) -> bool:
    return bool(calls.calls_of(node, SHOW))


def is_checked(node: Any) -> bool:
    return calls.op_name(node) == CHECKED


def check_range(
    operands: Sequence[int | ir.Expr],
    name: str,
    axis: int,
    span: ir.Span | None,
    trusted: bool = True,
) -> tirx.Stmt:
    """For `start, length, size`: that many indices from there on, if any, are inside the axis.

    Passes may assume that a `trusted` check holds. After any other check, the code must be safe
    even if it fails, since a device does not make it.
    """
    args = list(map(as_index, operands))
    return calls.call_stmt(CHECK_RANGE, args, span, name=name, axis=axis, trusted=trusted)


def passes(start: ir.Expr, length: ir.Expr, size: ir.Expr) -> ir.Expr:
    """The condition under which `check_range` reports nothing."""
    start, length, size = map(widened, (start, length, size))
    return tirx.Or(length <= 0, tirx.And(start >= 0, length <= size - start))


def checks_in(node: Any) -> list[ir.Call]:
    return calls.calls_of(node, CHECKED)


def subject_of(check: ir.Call) -> tuple[str, int]:
    """The user's name for the buffer, and the axis."""
    return calls.attribute(check, "name"), calls.attribute(check, "axis")
