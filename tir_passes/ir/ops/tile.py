"""The operations on whole tiles, as records that convert to and from TIR statements.

Operands are `TensorRegion`s with one range for each axis of their buffer. An axis that the user
indexed has extent 1. Starts and extents may be known only at run time.
"""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.calls import (
    Effect,
    Takes,
    attribute,
    call_stmt,
    define_op,
    op_name,
)
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import items

COPY = define_op("copy", Effect.WRITES, Takes.TILE, Takes.TILE)
FILL = define_op("fill", Effect.WRITES, Takes.TILE, Takes.ELEMENTS)
REDUCE = define_op("reduce", Effect.WRITES, Takes.TILE, Takes.TILE)
SCAN = define_op("scan", Effect.WRITES, Takes.TILE, Takes.TILE)
OPS = (COPY, FILL, REDUCE, SCAN)

BIT_REDUCTIONS = ("bitand", "bitor", "bitxor")
REDUCTIONS = ("sum", "max", "min", "abssum", "absmax", *BIT_REDUCTIONS)
INDEX_REDUCTIONS = ("argmax", "argmin")


@dataclass(frozen=True, eq=False)
class Copy:
    """Copy in row-major order, converting the type.

    Without their axes of extent 1, both sides have the same extents, unless both are whole
    buffers with equally many elements. A GM side may overhang, and is clipped.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    pad_value: ir.Expr | None = None  # of `dst`'s type, for all that a load leaves unwritten
    span: ir.Span | None = None
    atomic: str | None = None  # on threads: "add", "max" or "min", to combine into `dst`
    round_trip: bool = False  # it fills or empties a fragment that exists for one reduction

    def stmt(self) -> tirx.Stmt:
        padding = [] if self.pad_value is None else [self.pad_value]
        return call_stmt(COPY, [self.src, self.dst, *padding], self.span, **_marks(self))


@dataclass(frozen=True, eq=False)
class Fill:
    dst: ir.TensorRegion
    value: ir.Expr  # a scalar of `dst`'s type
    span: ir.Span | None = None
    atomic: str | None = None  # as for a copy

    def stmt(self) -> tirx.Stmt:
        return call_stmt(FILL, [self.dst, self.value], self.span, **_marks(self))


@dataclass(frozen=True, eq=False)
class Reduce:
    """Reduce `src` along `axis` of its buffer.

    The other axes of `src` whose extent is not 1 pair, in order, with such axes of `dst`.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    kind: str
    axis: int
    clear: bool = True
    batch: int = 1
    nan_propagate: bool = True
    span: ir.Span | None = None

    def stmt(self) -> tirx.Stmt:
        attrs = {name: getattr(self, name) for name in _REDUCE_ATTRIBUTES}
        return call_stmt(REDUCE, [self.src, self.dst], self.span, **attrs)


@dataclass(frozen=True, eq=False)
class Scan:
    """An inclusive "sum" or "max" scan along `axis` of `src`'s buffer.

    Axes whose extent is not 1 pair in order. `dst` may be `src`.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    kind: str
    axis: int
    reverse: bool = False
    span: ir.Span | None = None

    def stmt(self) -> tirx.Stmt:
        attrs = {name: getattr(self, name) for name in _SCAN_ATTRIBUTES}
        return call_stmt(SCAN, [self.src, self.dst], self.span, **attrs)


TileOp = Copy | Fill | Reduce | Scan

_REDUCE_ATTRIBUTES = ("kind", "axis", "clear", "batch", "nan_propagate")
_SCAN_ATTRIBUTES = ("kind", "axis", "reverse")
_MARKS = ("atomic", "round_trip")  # attributes that are left out unless they are set


def _marks(op: TileOp) -> dict[str, Any]:
    return {name: value for name in _MARKS if (value := getattr(op, name, None))}


def reads_target(op: TileOp) -> bool:
    """Whether the result depends on what `dst` held before."""
    return not op.clear if isinstance(op, Reduce) else "atomic" in _marks(op)


@memoised
def tile_op(stmt: Any) -> TileOp | None:
    """The tile operation that a statement performs, if any."""
    name = op_name(stmt) if isinstance(stmt, tirx.Evaluate) else None
    if name not in OPS:
        return None
    args = items(stmt.value.args)
    marks = {key: value for key in _MARKS if (value := attribute(stmt.value, key))}
    if name == COPY:
        return Copy(args[0], args[1], args[2] if len(args) > 2 else None, stmt.span, **marks)
    if name == FILL:
        return Fill(args[0], args[1], stmt.span, **marks)
    record, keys = (Reduce, _REDUCE_ATTRIBUTES) if name == REDUCE else (Scan, _SCAN_ATTRIBUTES)
    attrs = {key: attribute(stmt.value, key) for key in keys}
    return record(args[0], args[1], span=stmt.span, **attrs)
