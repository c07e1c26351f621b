"""Cuts each product into pieces whose operands fit L0A and L0B, and loads those from L1.

Needs: padded tiles.
Leaves: products that are one instruction each. Their operands are in L0, and whether they clear is
a constant. Nothing fills L0C.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, F16, F32, S8
from ascend_lang.hardware.target import Memory, Target
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side, scalar_statements
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.buffers import SCOPES, memory_of, new_buffer, storage_bytes, whole
from ascend_lang.tir_passes.ir.cores import for_cube
from ascend_lang.tir_passes.ir.fractals import FRACTAL_ROWS, matrix_of, round_up, with_matrix
from ascend_lang.tir_passes.ir.ops.cube import MatrixFill, Product, Transfer, cube_op, cube_ops_in
from ascend_lang.tir_passes.ir.ops.lowered import assertion
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, sequence
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, constant, element_type, known_int
from ascend_lang.tir_passes.options import Options

_DEEPEST = 2048  # elements along K in one instruction, whose fields end at 4,095
_MOST_SHARES = 4  # with more products than this in one loop, pieces would get too small
_SCALED_DEPTH = 64  # values along K that one pair of block scales covers


def split_products(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    if not cube_ops_in(func.body):
        return func
    room = _room_for_pieces(func, options.target)

    def split(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        op, before = cube_op(stmt), list[tirx.Stmt]()
        if isinstance(op, MatrixFill) and memory_of(op.dst.source) is Memory.L0C:
            before, op = _product_of_zeros(op)
        if not isinstance(op, Product):
            return stmt
        return sequence([*before, _Splitter(op, facts, room, options.target).statements()])

    return rewrite_scalar_side(func, split)


def _room_for_pieces(func: tirx.PrimFunc, target: Target) -> int:
    """The bytes of one piece, so that the products of one loop can each keep two in L0."""
    size, by_loop = target.memories[Memory.L0A].usable_bytes(), dict[Any, int]()
    for stmt, _, path in scalar_statements(func.body, Facts()):
        loops = [outer for outer, _ in path[1:] if not isinstance(outer, tirx.IfThenElse)]
        if loops and (op := cube_op(stmt)) and memory_of(op.dst.source) is Memory.L0C:
            by_loop[loops[0]] = by_loop.get(loops[0], 0) + 1
    tiles = [each.buffer for each in collect(func.body, tirx.AllocBuffer)]
    taken = max(
        sum(storage_bytes(tile) for tile in tiles if memory_of(tile) is memory)
        for memory in fractals.OPERAND_MEMORIES
    )
    shares = min(max(by_loop.values(), default=1), _MOST_SHARES)
    return max(size - taken, 0) // (2 * shares)


def _product_of_zeros(fill: MatrixFill) -> tuple[list[tirx.Stmt], Product]:
    """Only a product can write to L0C. Gives the statements that make its operands too."""
    element = F16 if element_type(fill.dst.source) is F32 else S8
    shape = max(fractals.matrix_shape(fill.dst.source)), element.per_block
    zeros = new_buffer("zeros", shape, element.name, SCOPES[Memory.L1], fill.span)
    a, b = (with_matrix(whole(zeros), (0, n), (0, shape[1])) for _, n in matrix_of(fill.dst))
    made = [tirx.AllocBuffer(zeros, span=fill.span), MatrixFill(whole(zeros), fill.span).stmt()]
    return made, Product(a, b, fill.dst, constant(True, BOOL), fill.span)


class _Piece(NamedTuple):
    """A part of one of a product's three axes."""

    start: Index
    count: ir.Expr
    size: int  # what a tile in L0 needs for it


@dataclass(frozen=True)
class _Operand:
    tile: ir.TensorRegion
    by_columns: bool
    scales: ir.TensorRegion | None
    memory: Memory  # where the cube reads it

    @property
    def is_loaded(self) -> bool:
        return memory_of(self.tile.source) is self.memory

    @property
    def axes(self) -> tuple[fractals.Span, fractals.Span]:
        """M or N, and then K."""
        rows, columns = matrix_of(self.tile)
        return (columns, rows) if self.by_columns else (rows, columns)

    @property
    def step(self) -> int:
        """What M or N is padded to."""
        return fractals.square(self.tile.source) if self.by_columns else FRACTAL_ROWS

    def part(self, across: _Piece, depth: _Piece) -> ir.TensorRegion:
        pairs = zip(self.axes, (across, depth), strict=True)
        spans = [(axis.start + piece.start, piece.count) for axis, piece in pairs]
        return with_matrix(self.tile, *spans[:: -1 if self.by_columns else 1])


class _Splitter:
    """For each piece of M, of K and of N, in that order: load what is new, and multiply."""

    def __init__(self, op: Product, facts: Facts, room: int, target: Target) -> None:
        self._op, self._facts, self._span = op, facts, op.span
        self._a = _Operand(op.a, op.a_by_columns, op.a_scales, Memory.L0A)
        self._b = _Operand(op.b, op.b_by_columns, op.b_scales, Memory.L0B)
        element = element_type(op.a.source)
        self._scale_step = _SCALED_DEPTH // fractals.values_per_element(element)
        step = self._scale_step if op.is_scaled else element.per_block
        if op.a_by_columns or op.b_by_columns:
            step = max(step, fractals.square(op.a.source))
        tallest = target.memories[Memory.L0A].usable_bytes() // (step * element.bytes)
        self._m, self._n = (self._size(each, tallest) for each in (self._a, self._b))
        if op.bias is not None and not self._b.is_loaded:
            self._n = min(self._n, target.memories[Memory.BT].usable_bytes() // (2 * F32.bytes))
        if self._m != fractals.matrix_shape(op.dst.source)[0] and not self._b.is_loaded:
            # An instruction takes the panels of its result to be as tall as its own M.
            self._n = self._b.step
        heights = [n for n, x in ((self._m, self._a), (self._n, self._b)) if not x.is_loaded]
        fitting = room // (max(heights) * element.bytes) if heights else _DEEPEST
        deepest = max(min(fitting, _DEEPEST) // step, 1) * step
        depth = self._most(self._a, 1)
        if op.is_scaled and (self._a.is_loaded or self._b.is_loaded):
            deepest = depth  # scales in L0 are laid out for the whole of K
        self._k = round_up(cdiv(depth, cdiv(depth, deepest)), step)

    def _most(self, operand: _Operand, axis: int) -> int:
        """The largest that an operand's M, N or K can be."""
        shape = fractals.matrix_shape(operand.tile.source)[:: -1 if operand.by_columns else 1]
        start, count = operand.axes[axis]
        most = min(self._facts.highest(count), shape[axis] - max(self._facts.extremes(start)[0], 0))
        if axis < 1:
            most = min(most, fractals.matrix_shape(self._op.dst.source)[operand is self._b])
        return max(most, 1)

    def _size(self, operand: _Operand, tallest: int) -> int:
        if operand.is_loaded:
            return fractals.matrix_shape(operand.tile.source)[0]
        return min(round_up(self._most(operand, 0), operand.step), tallest)

    def statements(self) -> tirx.Stmt:
        op, depth = self._op, self._a.axes[1].count
        if op.is_scaled and not self._facts.is_multiple(depth, self._scale_step):
            message = f"a block-scaled product needs a K that is a multiple of {_SCALED_DEPTH}"
            hint = "make the tiles that deep; a load pads them with zeros past its tensor's end"
            raise error_at(op.span, "shape-mismatch", message, help=hint)
        check = None
        if known_int(op.clear) != 0 and not self._facts.proves(depth > 0):
            holds = tirx.Or(depth > 0, tirx.Not(op.clear))
            message = "T.gemm cannot clear its accumulator when K is 0"
            check = for_cube(assertion(holds, message, False, op.span))
        return sequence([check, *self._across(self._a, self._m, self._rows)])

    def _across(
        self, operand: _Operand, size: int, body: Callable[[_Piece], tirx.Stmt]
    ) -> Iterator[tirx.Stmt]:
        """A loop over the whole pieces of M or N, and then the rest."""
        count = operand.axes[0].count
        pieces, rest = divmod(round_up(self._most(operand, 0), operand.step), size)
        if operand.is_loaded or (pieces, rest) == (1, 0):
            yield body(_Piece(0, count, size))
            return
        yield self._loop(count, as_index(pieces), size, body)
        if rest:
            yield body(_Piece(pieces * size, self._facts.simplify(count - pieces * size), rest))

    def _loop(
        self, count: ir.Expr, trips: ir.Expr, size: int, body: Callable[[_Piece], tirx.Stmt]
    ) -> tirx.Stmt:
        outer, counter = self._facts, ir.Var("piece", "int32")
        self._facts = outer.with_range(counter, trips)
        left = count - counter * size
        length = as_index(size) if self._facts.proves(left >= size) else tirx.min(left, size)
        stmt = loop(counter, trips, body(_Piece(counter * size, length, size)), self._span)
        self._facts = outer
        return stmt

    def _rows(self, m: _Piece) -> tirx.Stmt:
        def piece(k: _Piece) -> tirx.Stmt:
            load, a = self._in_l0(self._a, m, k)
            columns = self._across(self._b, self._n, lambda n: self._multiply(a, m, n, k))
            return sequence([*load, *columns])

        depth = self._a.axes[1].count
        if self._most(self._a, 1) <= self._k:
            return piece(_Piece(0, depth, self._k))
        return self._loop(depth, self._facts.simplify(ceildiv(depth, self._k)), self._k, piece)

    def _in_l0(
        self, operand: _Operand, across: _Piece, k: _Piece
    ) -> tuple[list[tirx.Stmt], ir.TensorRegion]:
        """The statements that load a piece of an operand, and that piece."""
        part, scales = operand.part(across, k), operand.scales
        if operand.is_loaded:
            return [], part
        source = part.source
        shape, scope = (across.size, k.size), SCOPES[operand.memory]
        tile = new_buffer(f"{source.name}_l0", shape, str(source.dtype), scope, self._span)
        loaded = with_matrix(whole(tile), (0, across.count), (0, k.count))
        if scales is not None:
            pairs, others = matrix_of(scales)
            depth = pairs.start + k.start // self._scale_step, k.count // self._scale_step
            scales = with_matrix(scales, depth, (others.start + across.start, across.count))
        load = Transfer(part, loaded, self._span, operand.by_columns, block_scales=scales)
        return [tirx.AllocBuffer(tile, span=self._span), load.stmt()], loaded

    def _multiply(self, a: ir.TensorRegion, m: _Piece, n: _Piece, k: _Piece) -> tirx.Stmt:
        op, (load, b) = self._op, self._in_l0(self._b, n, k)
        spans = zip(matrix_of(op.dst), (m, n), strict=True)
        dst = with_matrix(op.dst, *((axis.start + part.start, part.count) for axis, part in spans))
        adding = Product(a, b, dst, constant(False, BOOL), op.span, is_scaled=op.is_scaled)
        bias, row = self._bias(n)
        first = sequence([*bias, replace(adding, clear=constant(True, BOOL), bias=row).stmt()])
        clear = op.clear
        if known_int(k.start) != 0 and known_int(clear) != 0:
            is_first = self._facts.simplify(tirx.EQ(k.start, 0))
            clear = is_first if known_int(clear) else tirx.And(clear, is_first)
        if known_int(clear) is None:
            return sequence([*load, tirx.IfThenElse(clear, first, adding.stmt(), op.span)])
        return sequence([*load, first if known_int(clear) else adding.stmt()])

    def _bias(self, n: _Piece) -> tuple[list[tirx.Stmt], ir.TensorRegion | None]:
        """The statements that load a piece of the bias into its table, and that piece."""
        if (bias := self._op.bias) is None:
            return [], None
        shape, dtype = [round_up(n.size, 2 * FRACTAL_ROWS)], str(self._op.dst.source.dtype)
        table = new_buffer(f"{bias.source.name}_table", shape, dtype, SCOPES[Memory.BT], self._span)
        rows, columns = matrix_of(bias)
        part = with_matrix(bias, rows, (columns.start + n.start, n.count))
        row = with_matrix(whole(table), rows, (0, n.count))
        load = Transfer(part, row, self._span)
        return [tirx.AllocBuffer(table, span=self._span), load.stmt()], row
