"""Writes the cube's operations as the vendor's calls.

Needs: flags already placed, since one operation may become several calls.
"""

from collections.abc import Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import E2M1X2, S8, S32, U8, U16, U32, U64, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis import clipping
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.cores import for_cube, vector_cores_of
from ascend_lang.tir_passes.ir.fractals import (
    FRACTAL_ROWS,
    Span,
    fractal_offset,
    matrix_of,
    matrix_shape,
    panel_width,
    round_up,
    with_matrix,
)
from ascend_lang.tir_passes.ir.ops import cube, lowered
from ascend_lang.tir_passes.ir.ops.cube import CubeOp, MatrixFill, Product, Transfer
from ascend_lang.tir_passes.ir.ops.lowered import api_call, api_stmt, struct, symbol, tensor
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.tile import Copy
from ascend_lang.tir_passes.ir.regions import block_loop, loop
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, sequence, with_body
from ascend_lang.tir_passes.ir.values import as_index, constant, converted, element_type, known_int
from ascend_lang.tir_passes.memory.copies import bursts
from ascend_lang.tir_passes.options import Options

_MOST_BURSTS = 4080  # rows or columns in one call, whose fields end at 4,095
_SIGNED_RESULT = 1 << 46  # in a fixpipe's scale: quantise to int8, and not to uint8
_HALF_SCALE_STEP = 1 << 12  # the fixpipe drops a scale's low 13 bits, so adding this rounds it


def lower_cube_ops(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    def lower(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        op = cube.cube_op(stmt)
        return stmt if op is None else _CallWriter(op.span, facts).statements(op)

    if vector_cores_of(func) is None:
        return func
    func = rewrite_scalar_side(func, lower)
    if lowered.HF32_SWITCH not in map(lowered.called, collect(func.body, tirx.Evaluate)):
        return func
    blocks = block_loop(func)  # the mode would outlive the kernel
    switch_off = api_stmt(lowered.HF32_SWITCH, (), [symbol("HF32Mode::DISABLE")], blocks.span)
    return with_body(func, with_body(blocks, sequence([blocks.body, for_cube(switch_off)])))


def _panels(columns: Any, buffer: ir.Var) -> Any:
    return (columns + (panel_width(buffer) - 1)) // panel_width(buffer)


def _fractals(rows: Any) -> Any:
    return (rows + (FRACTAL_ROWS - 1)) // FRACTAL_ROWS


class _CallWriter:
    """Writes the calls of one operation."""

    def __init__(self, span: ir.Span | None, facts: Facts) -> None:
        self._span, self._facts = span, facts
        self._before: list[tirx.Stmt] = []  # names and assertions

    def statements(self, op: CubeOp) -> tirx.Stmt:
        for tile in (*op.reads, op.dst):
            if not clipping.in_gm(tile):  # the language has checked its bounds
                for axis, size in zip(tile.region, tile.source.shape, strict=True):
                    self._assume(tirx.all(axis.min >= 0, axis.min < size, axis.extent <= size))
        if isinstance(op, Transfer) and op.route == (Memory.UB, Memory.L1):
            return self._from_ub(op)
        if isinstance(op, Product):
            calls = self._multiply(op)
        elif isinstance(op, MatrixFill):
            calls = self._fill(op.dst, *matrix_of(op.dst), op.bits)
        else:
            calls = self._transfer(op)
        return for_cube(sequence([*self._before, calls]))

    def _transfer(self, op: Transfer) -> tirx.Stmt:
        match op.route:
            case Memory.GM, _:
                return self._load(op)
            case Memory.L1, Memory.BT:
                return self._load_bias(op)
            case Memory.L1, _:
                return self._load_operand(op)
            case _, Memory.GM:
                return self._store(op)
        return self._hand_over(op)

    def _assume(self, condition: ir.Expr) -> None:
        if known_int(condition) is None:
            self._facts = self._facts.assuming(condition)

    def _named(self, name: str, value: ir.Expr) -> ir.Expr:
        value = self._facts.narrowed(value)
        if isinstance(value, ir.Var | tirx.IntImm):
            return value
        self._before.append(tirx.Bind(var := ir.Var(name, value.ty), value, self._span))
        self._facts.define(var, value)
        return var

    def _fields(self, *typed: tuple[Index, ElementType]) -> list[Any]:
        return [lowered.field(self._facts.narrowed(value), element) for value, element in typed]

    def _at(self, tile: ir.TensorRegion, c_type: str = "") -> ir.Call:
        return tensor(tile.source, self._facts.narrowed(fractal_offset(tile)), c_type)

    def _operand(self, tile: ir.TensorRegion) -> ir.Call:
        is_fp4 = fractals.values_per_element(element_type(tile.source)) > 1
        return self._at(tile, E2M1X2.c_name if is_fp4 else "")

    def _call(
        self, name: str, args: Sequence[Any], counts: Sequence[Index], template: Sequence[str] = ()
    ) -> tirx.Stmt:
        """A call that is made only if all `counts` are positive."""
        if any(self._facts.proves(count <= 0) for count in counts):
            return sequence([])
        stmt = api_stmt(name, template, args, self._span)
        counts = list(map(self._facts.narrowed, counts))
        tests = [count > 0 for count in counts if not self._facts.proves(count > 0)]
        return tirx.IfThenElse(tirx.all(*tests), stmt, None, self._span) if tests else stmt

    def _multiply(self, op: Product) -> tirx.Stmt:
        counts, sizes = [count for _, count in matrix_of(op.dst)], fractals.product_shape(op)
        depth = matrix_of(op.a)[1].count * fractals.values_per_element(element_type(op.a.source))
        clears = bool(known_int(op.clear)) and op.bias is None
        fields = self._fields(*((size, U16) for size in (*sizes, depth)))
        shape = api_call(lowered.MMAD_PARAMS, (), [*fields, clears], "handle")
        tiles = [op.dst, op.a, op.b, *([] if op.bias is None else [op.bias])]
        name = "MmadMx" if op.is_scaled else "Mmad"
        return self._call(name, [*map(self._operand, tiles), shape], [*counts, depth])

    def _fill(self, matrix: ir.TensorRegion, rows: Span, columns: Span, bits: int) -> tirx.Stmt:
        tile, size = with_matrix(matrix, rows, columns), element_type(matrix.source).bytes
        word = int.from_bytes(bits.to_bytes(size, "little") * (U32.bytes // size), "little")
        panels, gap = _panels(columns.count, tile.source), matrix_shape(tile.source)[0] - rows.count
        fields = self._fields((panels, U16), (rows.count, U16), (gap, U16))
        shape = struct(f"InitConstValueParams<{U32.c_name}>", [*fields, constant(word, U32)])
        return self._call("Fill", [self._at(tile, U32.c_name), shape], [rows.count, columns.count])

    def _load_operand(self, op: Transfer) -> tirx.Stmt:
        rows, columns = matrix_of(fractals.reach(op, op.src))
        steps = _fractals(rows.count), _panels(columns.count, op.src.source)
        strides = [matrix_shape(side.source)[0] // FRACTAL_ROWS for side in (op.src, op.dst)]
        fields = [0, 0, *self._fields(*((n, U16) for n in steps)), *strides, bool(op.transpose), 0]
        tiles = [self._operand(op.dst), self._operand(op.src)]
        shapes = [struct("LoadData2DParamsV2", fields)]
        if (scales := op.block_scales) is not None:
            pairs, across = matrix_of(scales)
            fields = self._fields(
                (_fractals(across.count), U8),
                (pairs.count, U8),
                (matrix_shape(scales.source)[0], U16),
                (pairs.count, U16),
            )
            tiles.append(self._at(scales, "fp8_e8m0_t"))
            shapes.append(struct("LoadData2DMxParams", [0, 0, *fields]))
        return self._call("LoadData", [*tiles, *shapes], [n for _, n in matrix_of(op.src)])

    def _load_bias(self, op: Transfer) -> tirx.Stmt:
        count = matrix_of(op.src)[1].count
        blocks = round_up(_panels(count, op.src.source), 2)
        shape = struct("DataCopyParams", [1, *self._fields((blocks, U16)), 0, 0])
        return self._call("DataCopy", [self._at(op.dst), self._at(op.src), shape], [count])

    def _clipped(self, op: Transfer) -> tuple[Span, Span, ir.Expr, bool, ir.Expr]:
        """What moves between a tile and GM.

        Gives the tile's rows and columns, the tensor's first element, whether those columns are
        contiguous in the tensor rather than the rows, and the stride between them.
        """
        loads = clipping.in_gm(op.src)
        gm, tile = (op.src, op.dst) if loads else (op.dst, op.src)
        gm_axes, tile_axes = clipping.long_axes(gm), clipping.long_axes(tile)
        partner = dict(zip(tile_axes, gm_axes[:: -1 if op.transpose else 1], strict=True))
        last = len(tile.region) - 1
        if last in partner and not self._facts.is_non_negative(gm.region[partner[last]].min):
            holds = gm.region[partner[last]].min >= 0
            message = f"the columns of `{tile.source.name}` start before `{gm.source.name}`"
            self._before.append(lowered.assertion(holds, message, False, self._span))
            self._assume(holds)
        pairs = [(g, t) if loads else (t, g) for t, g in partner.items()]
        cut = clipping.clip(Copy(op.src, op.dst), self._facts, pairs)
        gm, part = (cut.src, cut.dst) if loads else (cut.dst, cut.src)
        (top, rows), (left, columns) = matrix_of(part)
        rows = rows if cut.inside is None else tirx.Select(cut.inside, rows, rows * 0)
        name = tile.source.name
        top, rows = self._named(f"{name}_top", top), self._named(f"{name}_rows", rows)
        columns = self._named(f"{name}_columns", columns)
        strides, offset = bursts.gm_layout(gm)
        down, along = (strides[partner[k]] if k in partner else None for k in (last - 1, last))
        by_columns = along is not None and known_int(along) != 1
        if by_columns and down is not None and known_int(down) != 1:
            message = f"neither axis of this slice of `{gm.source.name}` is contiguous"
            hint = "give one of the two the stride 1, or copy it through the UB"
            raise error_at(op.span, "unsupported", message, help=hint)
        stride = along if by_columns else down
        stride = as_index(matrix_shape(tile.source)[1]) if stride is None else stride
        return Span(top, rows), Span(left, columns), offset, by_columns, stride

    def _load(self, op: Transfer) -> tirx.Stmt:
        (top, rows), (left, columns), offset, by_columns, stride = self._clipped(op)
        part = with_matrix(op.dst, (top, rows), (left, columns))
        sizes = self._fields((rows, U16), (columns, U32))
        fields = [1, *sizes, 0, lowered.field(stride, U64), matrix_shape(part.source)[0], 1, 0]
        shape = struct("Dn2NzParams" if by_columns else "Nd2NzParams", fields)
        operands = [self._at(part), tensor(op.src.source, offset), shape]
        copy = self._call("DataCopy", operands, [rows, columns])

        # The copy pads its last panel. Zeros go above it, below it, and into the other panels.
        wanted_rows, wanted_columns = matrix_of(op.dst)
        above, done = tirx.min(top - wanted_rows.start, wanted_rows.count), wanted_columns.count
        if not self._facts.equal(columns, done):
            done = round_up(tirx.max(columns, 0), panel_width(part.source))
        below = self._named(f"{part.source.name}_end", above + tirx.max(rows, 0))
        first, filled = wanted_rows.start, (wanted_columns.start, done)
        unwritten = [
            ((first, above), filled),
            ((first + below, wanted_rows.count - below), filled),
            (wanted_rows, (wanted_columns.start + done, wanted_columns.count - done)),
        ]
        zeros = [self._fill(op.dst, Span(*down), Span(*along), 0) for down, along in unwritten]
        return sequence([copy, *zeros])

    def _store(self, op: Transfer) -> tirx.Stmt:
        rows, columns, offset, by_columns, stride = self._clipped(op)
        part = with_matrix(op.src, rows, columns)
        layout = "COLUMN_MAJOR" if by_columns else "ROW_MAJOR"
        return self._fixpipe(op, part, offset, stride, layout, stride if by_columns else 1)

    def _hand_over(self, op: Transfer) -> tirx.Stmt:
        """From L0C to the UB or to L1."""
        if op.route[1] is Memory.L1:
            rows = matrix_shape(op.dst.source)[0]
            return self._fixpipe(
                op, op.src, fractal_offset(op.dst), rows * FRACTAL_ROWS, "NZ", rows
            )
        offset = self._facts.narrowed(bursts.start_offset(op.dst))
        return self._fixpipe(op, op.src, offset, _row_pitch(op.dst.source), "ROW_MAJOR", 1)

    def _fixpipe(
        self,
        op: Transfer,
        part: ir.TensorRegion,
        offset: ir.Expr,
        stride: Index,
        layout: str,
        column_step: Index,
    ) -> tirx.Stmt:
        """Copy `part` of an accumulator to `offset` in the target. Columns are a step apart."""
        types = element_type(op.src.source), element_type(op.dst.source)
        conversions = cube.PLAIN_CONVERSIONS if op.scale is None else cube.SCALED_CONVERSIONS
        to_ub, is_dual = op.route[1] is Memory.UB, op.split is not None
        how = [
            symbol(f"QuantMode_t::{conversions[types]}"),
            0 if op.scale is None else _scale_word(op.scale, types[1]),
            bool(op.relu),
            0 if op.split is None else op.split + 1,
            tirx.NE(SUB_BLOCK, 0) if to_ub and not is_dual else False,
        ]
        config = lowered.TO_UB if to_ub else f"CFG_{layout}"
        template = [types[1].c_name, types[0].c_name, config]
        rows, (left, columns) = matrix_of(part)
        if to_ub and not is_dual:
            columns = round_up(columns, max(FRACTAL_ROWS, types[1].per_block))
        elif layout == "NZ":
            columns = round_up(columns, FRACTAL_ROWS)
        height, width = matrix_shape(part.source)
        calls = []
        for done in range(0, width, _MOST_BURSTS):
            count = columns - done
            count = tirx.min(count, _MOST_BURSTS) if width > _MOST_BURSTS else count
            sizes = self._fields((count, U16), (rows.count, U16), (height, U16))
            fields = [*sizes, lowered.field(as_index(stride), U32), *how]
            shape = api_call(lowered.FIXPIPE_PARAMS, [f"CO2Layout::{layout}"], fields, "handle")
            target = tensor(op.dst.source, offset + column_step * done if done else offset)
            source = self._at(with_matrix(part, rows, (left + done, count)))
            calls.append(
                self._call("Fixpipe", [target, source, shape], [rows.count, count], template)
            )
        return sequence(calls)

    def _from_ub(self, op: Transfer) -> tirx.Stmt:
        """The vector core makes these calls."""
        spans = list(matrix_of(op.dst))
        if op.split is not None:
            start, count = spans[op.split]
            spans[op.split] = Span(start + SUB_BLOCK * (count // 2), count // 2)
        (top, rows), (left, columns) = spans
        ub, l1 = op.src.source, op.dst.source
        panels, width = self._facts.narrowed(_panels(columns, l1)), panel_width(l1)
        if op.in_fractals:
            gaps = [(matrix_shape(side)[0] - rows, U16) for side in (ub, l1)]
            shape = struct("DataCopyParams", self._fields((panels, U16), (rows, U16), *gaps))
            target = self._at(with_matrix(op.dst, *spans))
            return self._call("DataCopy", [target, self._at(op.src), shape], [rows, columns])
        panel, pitch, calls = ir.Var("panel", S32.name), _row_pitch(ub), []
        self._facts = self._facts.with_range(panel, panels)
        for done in range(0, matrix_shape(ub)[0], _MOST_BURSTS):
            count = rows - done
            count = tirx.min(count, _MOST_BURSTS) if matrix_shape(ub)[0] > _MOST_BURSTS else count
            gap = pitch * element_type(ub).bytes // BLOCK_BYTES - 1
            shape = struct("DataCopyParams", [*self._fields((count, U16)), 1, gap, 0])
            target = with_matrix(op.dst, (top + done, count), (left + panel * width, width))
            offset = self._facts.narrowed(
                bursts.start_offset(op.src) + done * pitch + panel * width
            )
            calls.append(
                self._call("DataCopy", [self._at(target), tensor(ub, offset), shape], [count])
            )
        return loop(panel, panels, sequence(calls), self._span)


def _row_pitch(ub: ir.Var) -> int:
    return [matrix_shape(ub)[1], *bursts.ub_strides(ub)][-2]


def _scale_word(scale: ir.Expr, result: ElementType) -> ir.Expr:
    bits = maths_call("reinterpret", scale, dtype=U32.name) + constant(_HALF_SCALE_STEP, U32)
    word = converted(bits, U64)
    return word + constant(_SIGNED_RESULT, U64) if result is S8 else word
