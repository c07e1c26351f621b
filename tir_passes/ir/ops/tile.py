"""The operations on whole tiles, as records that convert to and from TIR statements.

Operands are `TensorRegion`s with one range for each axis of their buffer. An axis that the user
indexed has extent 1. Starts and extents may be known only at run time.
"""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.calls import Effect, Takes, attributes, call_stmt, define_op, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import collect, items

COPY = define_op("copy", Effect.WRITES, Takes.TILE, Takes.TILE)
FILL = define_op("fill", Effect.WRITES, Takes.TILE, Takes.ELEMENTS)
REDUCE = define_op("reduce", Effect.WRITES, Takes.TILE, Takes.TILE)
SCAN = define_op("scan", Effect.WRITES, Takes.TILE, Takes.TILE)
SORT = define_op("sort", Effect.WRITES, Takes.TILE, Takes.TILE)
HISTOGRAM = define_op("histogram", Effect.WRITES, Takes.TILE, Takes.TILE)
OPS = (COPY, FILL, REDUCE, SCAN, SORT, HISTOGRAM)
_TILES = ("src", "dst", "indices")
_OPERANDS = (*_TILES, "value", "pad_value")

BIT_REDUCTIONS = ("bitand", "bitor", "bitxor")
REDUCTIONS = ("sum", "max", "min", "abssum", "absmax", *BIT_REDUCTIONS)
INDEX_REDUCTIONS = ("argmax", "argmin")


class _TileRecord:
    """Its tiles and expressions are the operands of a call, and its other fields the attributes."""

    def stmt(self) -> tirx.Stmt:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        operands = [fields.pop(name) for name in _OPERANDS if name in fields]
        span = fields.pop("span", None)
        return call_stmt(type(self).__name__.lower(), operands, span, **fields)


@dataclass(frozen=True, eq=False)
class Copy(_TileRecord):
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


@dataclass(frozen=True, eq=False)
class Fill(_TileRecord):
    dst: ir.TensorRegion
    value: ir.Expr  # a scalar of `dst`'s type
    span: ir.Span | None = None
    atomic: str | None = None  # as for a copy


@dataclass(frozen=True, eq=False)
class Reduce(_TileRecord):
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


@dataclass(frozen=True, eq=False)
class Scan(_TileRecord):
    """An inclusive "sum" or "max" scan along `axis` of `src`'s buffer.

    Axes whose extent is not 1 pair in order. `dst` may be `src`.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    kind: str
    axis: int
    reverse: bool = False
    span: ir.Span | None = None


@dataclass(frozen=True, eq=False)
class Sort(_TileRecord):
    """The start of each line of `src` in stable order, as much of it as `dst` has room for.

    `axes` has the sorted axis of each operand's buffer. Their other axes pair as for a reduction.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    indices: ir.TensorRegion | None = None  # where in its line each element of `dst` was
    axes: tuple[int, ...] = ()
    descending: bool = False
    span: ir.Span | None = None


@dataclass(frozen=True, eq=False)
class Histogram(_TileRecord):
    """Count the elements of `src` that round down to each index of `dst`, which has one axis."""

    src: ir.TensorRegion
    dst: ir.TensorRegion
    clear: bool = True
    span: ir.Span | None = None


TileOp = Copy | Fill | Reduce | Scan | Sort | Histogram
_RECORDS = {COPY: Copy, FILL: Fill, REDUCE: Reduce, SCAN: Scan, SORT: Sort, HISTOGRAM: Histogram}


def tiles_of(op: TileOp) -> dict[str, ir.TensorRegion]:
    """The operands that are tiles, by the names of their fields."""
    return {name: tile for name in _TILES if (tile := getattr(op, name, None)) is not None}


def targets_of(op: TileOp) -> list[ir.TensorRegion]:
    return [tile for name, tile in tiles_of(op).items() if name != "src"]


def reads_target(op: TileOp) -> bool:
    """Whether the result depends on what `dst` held before."""
    return not op.clear if isinstance(op, Reduce | Histogram) else is_atomic(op)


def is_atomic(op: TileOp) -> bool:
    return isinstance(op, Copy | Fill) and op.atomic is not None


@memoised
def tile_op(stmt: Any) -> TileOp | None:
    """The tile operation that a statement performs, if any."""
    if not isinstance(stmt, tirx.Evaluate) or (name := op_name(stmt)) not in _RECORDS:
        return None
    return _RECORDS[name](*items(stmt.value.args), span=stmt.span, **attributes(stmt.value))


def tile_ops_in(node: Any) -> list[TileOp]:
    return list(filter(None, map(tile_op, collect(node, tirx.Evaluate))))
