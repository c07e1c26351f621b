"""Write the tile operations of a region as parallel loops."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, BOOL, F32, S32, ElementType
from ascend_lang.hardware.target import Memory, Target
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import SCAN, dependences
from ascend_lang.tir_passes.analysis.updates import combine, finished
from ascend_lang.tir_passes.ir.buffers import UB, new_buffer, region_of, unflattened
from ascend_lang.tir_passes.ir.ops import tile
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.tile import Copy, Fill, Histogram, Reduce, Scan, Sort, TileOp
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, mutate, same, sequence, with_body
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int
from ascend_lang.tir_passes.loops.histograms import Counting, count_in_turn
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.loops.operands import TileOperand, new_counter, over
from ascend_lang.tir_passes.loops.reductions import Accumulator, accumulator_type
from ascend_lang.tir_passes.loops.sorting import sort_as_loops

_LONG_ROW = 512


def lower_tile_ops(
    body: tirx.Stmt, context: Context, lower: Callable[[TileOp, Context], tirx.Stmt]
) -> tirx.Stmt:
    """Replace each tile operation by `lower(op, context)`."""

    def on_loop(head: tirx.For, _mutator: Any) -> tirx.Stmt:
        return with_body(head, lower_tile_ops(head.body, context.inside(head), lower))

    def on_call(stmt: tirx.Evaluate, _mutator: Any) -> tirx.Stmt:
        op = tile.tile_op(stmt)
        return stmt if op is None else lower(op, context)

    return mutate(body, (tirx.For, on_loop), (tirx.Evaluate, on_call))


def tile_op_as_loops(
    op: TileOp,
    context: Context,
    target: Target,
    scratch_scope: str = UB,
    count: Counting = count_in_turn,
) -> tirx.Stmt:
    """Parallel loops for `op`. If it would overwrite its input, that is first copied to scratch."""
    reads, op = with_scalars_read(op, context)

    def written_out(op: TileOp) -> tirx.Stmt:
        if isinstance(op, Sort):
            return sort_as_loops(op, context.facts, scratch_scope)
        return count(op, context.facts) if isinstance(op, Histogram) else _loops(op)

    loops = written_out(op)
    if _overwrites_its_input(op, loops, context):
        aside, op = with_input_aside(op, context, target, scratch_scope)
        loops = sequence([aside, written_out(op)])
    return sequence([*reads, loops])


def with_scalars_read(op: TileOp, context: Context) -> tuple[list[tirx.Stmt], TileOp]:
    """Read first the starts, extents and padding that `op` itself could overwrite."""

    def reads_target(value: ir.Expr) -> bool:
        sources = {context.base(load.source) for load in collect(value, ir.TensorLoad)}
        return any(context.base(target.source) in sources for target in tile.targets_of(op))

    return with_scalars_named(op, reads_target, reads_target)


def with_scalars_named(
    op: TileOp, for_index: Callable[[ir.Expr], bool], for_padding: Callable[[ir.Expr], bool]
) -> tuple[list[tirx.Stmt], TileOp]:
    """Names for the starts, extents and padding that pass these tests, and `op` using them."""
    names: list[tirx.Stmt] = []

    def named(name: str, value: ir.Expr) -> ir.Expr:
        bind = next((bind for bind in names if same(bind.value, value)), None)
        if bind is None:
            names.append(bind := tirx.Bind(ir.Var(name, value.ty), value, op.span))
        return bind.var

    def renamed(side: ir.TensorRegion) -> ir.TensorRegion:
        starts = [named("start", a.min) if for_index(a.min) else a.min for a in side.region]
        counts = [named("count", n) if for_index(n := a.extent) else n for a in side.region]
        return region_of(side.source, starts, counts)

    changes = {}
    if isinstance(op, Copy) and op.pad_value is not None and for_padding(op.pad_value):
        changes["pad_value"] = named("pad", op.pad_value)
    changes.update({name: renamed(side) for name, side in tile.tiles_of(op).items()})
    return names, replace(op, **changes) if names else op


def _loops(op: TileOp) -> tirx.Stmt:
    writers: dict[type, Any] = {Fill: _fill, Copy: _copy, Scan: _scan, Reduce: _reduce}
    return writers[type(op)](op)


def is_in_place(op: TileOp, context: Context) -> bool:
    """Whether a result goes to the buffer that holds the input."""
    targets = {context.base(target.source) for target in tile.targets_of(op)}
    return not isinstance(op, Fill) and context.base(op.src.source) in targets


def _overwrites_its_input(op: TileOp, loops: tirx.Stmt, context: Context) -> bool:
    if not is_in_place(op, context) or isinstance(op, Sort | Histogram):
        return is_in_place(op, context)
    for head in reversed(collect(loops, tirx.For)):  # outermost first
        if is_parallel(head) and any(dependences(head, context)):
            return True
        context = context.inside(head)
    return False


def with_input_aside(
    op: TileOp, context: Context, target: Target, scope: str
) -> tuple[tirx.Stmt, TileOp]:
    """Loops that copy the input to scratch, and `op` reading it from there."""
    assert not isinstance(op, Fill)
    source, extents = op.src.source, [axis.extent for axis in op.src.region]
    shape = TileOperand(op.src, list(range(len(extents)))).limits(context.facts)
    if math.prod(shape) * element_type(source).bytes > target.memories[Memory.UB].usable_bytes():
        message = "the result may overlap the input, which may be too large to set aside in the UB"
        raise error_at(op.span, "unsupported", message, help="write the result to another buffer")
    aside = new_buffer(f"{source.name}_before", shape, element_type(source).name, scope, op.span)
    part = region_of(aside, [0] * len(extents), extents)
    steps = [tirx.AllocBuffer(aside, span=op.span), _copy(Copy(op.src, part, span=op.span))]
    return sequence(steps), replace(op, src=part)


def _fill(op: Fill) -> tirx.Stmt:
    dst = TileOperand.of(op.dst)
    if not collect(op.value, ir.TensorLoad):
        return over(dst.extents, lambda at: dst.write(at, op.value, op.span), op.span)
    value = ir.Var("fill_value", op.value.ty)  # read once: it may be in the tile that is filled
    loops = over(dst.extents, lambda at: dst.write(at, value, op.span), op.span)
    return sequence([tirx.Bind(value, op.value, op.span), loops])


def _copy(op: Copy) -> tirx.Stmt:
    src, dst = TileOperand.of(op.src), TileOperand.of(op.dst)
    sizes = [[known_int(extent) for extent in side.extents] for side in (src, dst)]
    if sizes[0] == sizes[1] or None in sizes[0] + sizes[1]:
        return over(dst.extents, lambda at: dst.write(at, src.read(at), op.span), op.span)
    src_shape, dst_shape = cast(list[list[int]], sizes)

    def reshaped(at: list[ir.Var]) -> tirx.Stmt:
        flat = sum(counter * math.prod(dst_shape[k + 1 :]) for k, counter in enumerate(at))
        return dst.write(at, src.read(unflattened(flat, src_shape)), op.span)

    return over(dst.extents, reshaped, op.span)


def _accumulator(op: Reduce | Scan, kind: str, skips_nan: bool = False) -> Accumulator:
    source, out = element_type(op.src.source), element_type(op.dst.source)
    # The chip crosses bfloat16 lanes as float32, so only a long row gains by staying narrow.
    is_short = (known_int(op.src.region[op.axis].extent) or _LONG_ROW) < _LONG_ROW
    stays = source.is_float and not (source is BF16 and is_short)
    element = out if not out.is_float else source if stays else F32
    if element is BOOL and kind in ("sum", "max"):  # a scan of bools: whether any so far
        kind = "bitor"
    if skips_nan and element.is_float and kind != "sum":
        kind = f"f{kind}"
    reduction = cast(LaneReduction, kind)
    name = f"{op.src.source.name}_{op.kind}"
    return Accumulator.new(name, reduction, accumulator_type(reduction, element), op.span)


def _term(value: ir.Expr, total: Accumulator, out: ElementType) -> ir.Expr:
    return converted(converted(value, BOOL) if out is BOOL else value, element_type(total.variable))


def _reduce(op: Reduce) -> tirx.Stmt:
    src, dst = TileOperand.of(op.src, op.axis).along(op.axis), TileOperand.of(op.dst)
    row = _index_of_extreme if op.kind in tile.INDEX_REDUCTIONS else _reduce_row
    return over(src.extents[:-1], lambda at: row(op, src, dst, at), op.span)


def _along(
    src: TileOperand, body: Callable[[ir.Var], tirx.Stmt], span: ir.Span, **marks: int
) -> tirx.For:
    counter = new_counter(len(src.axes) - 1, src.extents[-1])
    return loop(counter, src.extents[-1], body(counter), span, PARALLEL, **marks)


def _reduce_row(op: Reduce, src: TileOperand, dst: TileOperand, at: list[ir.Var]) -> tirx.Stmt:
    total = _accumulator(op, op.kind.removeprefix("abs"), not op.nan_propagate)

    def take(position: ir.Var) -> tirx.Stmt:
        term = _term(src.read([*at, position]), total, dst.element)
        is_signed = element_type(term).kind in ("float", "int")
        return total.take(maths_call("abs", term) if "abs" in op.kind and is_signed else term)

    result = total.value
    if not op.clear:
        wide = F32 if dst.element.is_float else element_type(result)
        result = combine(total.kind, converted(dst.read(at), wide), converted(result, wide))
    result = finished(total.kind, result, src.element, dst.element)
    return sequence([total.start(), _along(src, take, op.span), dst.write(at, result, op.span)])


def _index_of_extreme(
    op: Reduce, src: TileOperand, dst: TileOperand, at: list[ir.Var]
) -> tirx.Stmt:
    """Find the extreme, then the least position that holds it. NaN is the most extreme."""
    name, kind = op.src.source.name, op.kind.removeprefix("arg")
    skips_nan = src.element.is_float and not op.nan_propagate
    reduction = cast(LaneReduction, f"f{kind}" if skips_nan else kind)
    element = accumulator_type(reduction, src.element)
    extreme = Accumulator.new(f"{name}_{kind}", reduction, element, op.span)
    first = Accumulator.new(f"{name}_{op.kind}", "min", S32, op.span)

    def take_position(position: ir.Var) -> tirx.Stmt:
        value = converted(src.read([*at, position]), element)
        differs = tirx.NE(value, extreme.value)
        if element.is_float:
            number = extreme.value if skips_nan else value
            differs = tirx.And(differs, tirx.EQ(number, number))
        return first.take(tirx.Select(differs, constant(S32.highest, S32), position))

    find_extreme = _along(src, lambda k: extreme.take(src.read([*at, k])), op.span)
    find_position = _along(src, take_position, op.span)
    steps = [extreme.start(), find_extreme, first.start(), find_position]
    return sequence([*steps, dst.write(at, first.value, op.span)])


@dataclass(frozen=True)
class ScanRow:
    """The parts of a scan along one row. Positions count in the scan's direction."""

    op: Scan
    src: TileOperand
    dst: TileOperand
    total: Accumulator

    @staticmethod
    def of(op: Scan) -> "ScanRow":
        dst_axis = TileOperand.of(op.dst).axes[TileOperand.of(op.src).axes.index(op.axis)]
        src = TileOperand.of(op.src, op.axis).along(op.axis)
        dst = TileOperand.of(op.dst, dst_axis).along(dst_axis)
        return ScanRow(op, src, dst, _accumulator(op, op.kind))

    def _where(self, at: list[ir.Var], position: ir.Expr) -> list[ir.Expr]:
        return [*at, self.src.extents[-1] - 1 - position if self.op.reverse else position]

    def term(self, at: list[ir.Var], position: ir.Expr) -> ir.Expr:
        return _term(self.src.read(self._where(at, position)), self.total, self.dst.element)

    def write(self, at: list[ir.Var], position: ir.Expr) -> tirx.Stmt:
        result = finished(self.total.kind, self.total.value, self.src.element, self.dst.element)
        return self.dst.write(self._where(at, position), result, self.op.span)


def _scan(op: Scan) -> tirx.Stmt:
    if op.axis not in TileOperand.of(op.src).axes:  # the axis has one element
        return _copy(Copy(op.src, op.dst, span=op.span))
    row = ScanRow.of(op)

    def scan(at: list[ir.Var]) -> tirx.Stmt:
        def step(position: ir.Var) -> tirx.Stmt:
            return sequence([row.total.take(row.term(at, position)), row.write(at, position)])

        return sequence([row.total.start(), _along(row.src, step, op.span, **{SCAN: 1})])

    return over(row.src.extents[:-1], scan, op.span)
