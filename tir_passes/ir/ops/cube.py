"""The operations of the cube core, as records that convert to and from TIR statements.

A tile in one of its memories is a stack of matrices, which are its last two axes. A tile of one
axis is a single row. Each operation works on one matrix of each operand.
"""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, E4M3, F16, F32, S8, S32, U8
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.ir.buffers import memory_of
from ascend_lang.tir_passes.ir.calls import Effect, Takes, attributes, call_stmt, define_op, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import collect, items
from ascend_lang.tir_passes.ir.values import known_int

TRANSFER = define_op("transfer", Effect.WRITES, Takes.TILE, Takes.TILE)
MATRIX_FILL = define_op("matrix_fill", Effect.WRITES, Takes.TILE)
PRODUCT = define_op("product", Effect.WRITES, Takes.TILE, Takes.TILE, Takes.TILE)
OPS = (TRANSFER, MATRIX_FILL, PRODUCT)

# A hint from the language: the user's `T.simd` code fills this UB tile in the cube's own layout.
IN_FRACTALS = define_op("in_fractals", Effect.WRITES, Takes.BUFFER)

# The vendor's name for each conversion on the way out of L0C, without a scale and with one.
PLAIN_CONVERSIONS = {
    (F32, F32): "NoQuant",
    (F32, F16): "F322F16",
    (F32, BF16): "F322BF16",
    (S32, S32): "NoQuant",
}
SCALED_CONVERSIONS = {
    (F32, F32): "QF322F32_PRE",
    (F32, F16): "QF322F16_PRE",
    (F32, BF16): "QF322BF16_PRE",
    (F32, E4M3): "QF322FP8_PRE",
    (F32, S8): "QF322B8_PRE",
    (F32, U8): "QF322B8_PRE",
    (S32, F16): "DEQF16",
    (S32, BF16): "QS322BF16_PRE",
    (S32, S8): "REQ8",
    (S32, U8): "REQ8",
}


class _CubeRecord:
    """Its tiles and expressions are the operands of a call, and its other fields the attributes."""

    dst: ir.TensorRegion

    def stmt(self) -> tirx.Stmt:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        span = fields.pop("span", None)
        names = [name for name, value in fields.items() if not isinstance(value, int)]
        operands = [fields.pop(name) for name in names]
        return call_stmt(_NAMES[type(self)], operands, span, operands=names, **fields)

    @property
    def reads(self) -> list[ir.TensorRegion]:
        tiles = (value for name, value in vars(self).items() if name != "dst")
        return [tile for tile in tiles if isinstance(tile, ir.TensorRegion)]


@dataclass(frozen=True, eq=False)
class Transfer(_CubeRecord):
    """Copy a matrix into or out of a cube core's memories.

    A side in GM may overhang its tensor. A store is then clipped, and a load gives zeros.
    """

    src: ir.TensorRegion
    dst: ir.TensorRegion
    span: ir.Span | None = None
    transpose: bool = False
    # 0 or 1 if the side in the UB is half of the other one's rows, or of its columns. The first
    # half is in the first vector core.
    split: int | None = None
    scale: ir.Expr | None = None  # a float32 that multiplies what leaves L0C
    relu: bool = False
    in_fractals: bool = False  # the source is a UB tile that has the layout of L1
    block_scales: ir.TensorRegion | None = None  # these go into L0 beside the matrix

    @property
    def route(self) -> tuple[Memory | None, Memory | None]:
        return memory_of(self.src.source), memory_of(self.dst.source)

    @property
    def is_hand_off(self) -> bool:
        """Whether it passes data between the cube core and the vector cores."""
        return Memory.UB in self.route


@dataclass(frozen=True, eq=False)
class MatrixFill(_CubeRecord):
    dst: ir.TensorRegion
    span: ir.Span | None = None
    bits: int = 0  # of each element


@dataclass(frozen=True, eq=False)
class Product(_CubeRecord):
    """`dst += a @ b.T`. If `clear` holds, `dst` first becomes zeros, or `bias` in every row."""

    a: ir.TensorRegion  # (M, K), or (K, M) if `a_by_columns`
    b: ir.TensorRegion  # (N, K), or (K, N) if `b_by_columns`
    dst: ir.TensorRegion
    clear: ir.Expr
    span: ir.Span | None = None
    a_by_columns: bool = False
    b_by_columns: bool = False
    bias: ir.TensorRegion | None = None
    is_scaled: bool = False  # each run of 32 along K has a scale, which is a power of two
    a_scales: ir.TensorRegion | None = None  # those of an operand in L1
    b_scales: ir.TensorRegion | None = None

    @property
    def reads(self) -> list[ir.TensorRegion]:
        return super().reads + ([] if known_int(self.clear) else [self.dst])


CubeOp = Transfer | MatrixFill | Product
_RECORDS = {TRANSFER: Transfer, MATRIX_FILL: MatrixFill, PRODUCT: Product}
_NAMES = {record: name for name, record in _RECORDS.items()}


@memoised
def cube_op(stmt: Any) -> CubeOp | None:
    """The cube's operation that a statement performs, if any."""
    if not isinstance(stmt, tirx.Evaluate) or (name := op_name(stmt)) not in _RECORDS:
        return None
    fields = dict(attributes(stmt.value))
    operands = dict(zip(fields.pop("operands"), items(stmt.value.args), strict=True))
    return _RECORDS[name](**operands, span=stmt.span, **fields)


def cube_ops_in(node: Any) -> list[CubeOp]:
    return list(filter(None, map(cube_op, collect(node, tirx.Evaluate))))
