"""Finds where a long row has its extreme in one pass over it, where the plain way takes two.

Each lane keeps its own extreme, and the first group of four values that holds it. No address
depends on the data, since the rows past a tensor's end are undefined.
"""

from functools import partial, reduce
from typing import cast

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, U16, U32
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.updates import combine
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, assign, new_buffer
from ascend_lang.tir_passes.ir.ops.tile import INDEX_REDUCTIONS, Reduce
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import collect, sequence
from ascend_lang.tir_passes.ir.values import as_index, constant, converted, element_type, known_int
from ascend_lang.tir_passes.loops.operands import TileOperand, over
from ascend_lang.tir_passes.loops.reductions import Accumulator
from ascend_lang.tir_passes.loops.tile_loops import is_in_place

_GROUP = 4  # registers


def suits_one_pass(op: Reduce, context: Context) -> bool:
    if op.kind not in INDEX_REDUCTIONS or not op.nan_propagate or is_in_place(op, context):
        return False
    if collect([op.src, op.dst], ir.TensorLoad):  # the result could move a start that is read
        return False
    element, extents = element_type(op.src.source), [known_int(a.extent) for a in op.src.region]
    if element.bytes not in (2, 4) or op.axis != len(extents) - 1 or not all(extents):
        return False
    return 2 * _GROUP * element.lanes <= cast(int, extents[-1]) <= U16.highest


def in_one_pass(op: Reduce) -> tirx.Stmt:
    src = TileOperand.of(op.src, op.axis).along(op.axis)
    name, element, span = f"{op.src.source.name}_{op.kind}", src.element, op.span
    kind, lanes = cast(LaneReduction, op.kind.removeprefix("arg")), element.lanes
    # Each lane's findings. The optimiser keeps them in registers, so they take no UB.
    shape = [*map(int, src.extents[:-1]), lanes]
    bests = new_buffer(f"{name}_values", shape, element.name, UB, span)
    places = new_buffer(f"{name}_places", shape, S32.name, UB, span)

    def row(at: list[ir.Var]) -> tirx.Stmt:
        extreme = Accumulator.new(f"{name}_value", kind, element, span)
        first = Accumulator.new(name, "min", S32, span)
        lane, other = ir.Var("lane", "int32"), ir.Var("lane", "int32")
        search, best, place = _in_lane(src, at, lane, kind, span)
        keep = [
            tirx.BufferStore(bests, best, [*at, lane], span),
            tirx.BufferStore(places, place, [*at, lane], span),
            extreme.take(best),
        ]
        loses = _differs(bests[(*at, other)], extreme.value)
        choose = first.take(tirx.Select(loses, as_index(S32.highest), places[(*at, other)]))
        return sequence(
            [
                extreme.start(),
                loop(lane, lanes, sequence([search, *keep]), span, PARALLEL),
                first.start(),
                loop(other, lanes, choose, span, PARALLEL),
                TileOperand.of(op.dst).write(at, first.value, span),
            ]
        )

    scratch = (tirx.AllocBuffer(buffer, span=span) for buffer in (bests, places))
    return sequence([*scratch, over(src.extents[:-1], row, span)])


def _differs(value: ir.Expr, extreme: ir.Expr) -> ir.Expr:
    """Whether `value` is not the extreme of some values that it is among. A NaN always is."""
    unequal = tirx.NE(value, extreme)
    return tirx.And(unequal, tirx.EQ(value, value)) if element_type(value).is_float else unequal


def _in_lane(
    src: TileOperand, at: list[ir.Var], lane: ir.Var, kind: LaneReduction, span: ir.Span
) -> tuple[tirx.Stmt, ir.Expr, ir.Expr]:
    """Statements that search one lane of a row. Then its extreme, and where that first is."""
    element, length = src.element, int(src.extents[-1])
    lanes, counts = element.lanes, U16 if element.is_narrow else U32
    best = Accumulator.new("best", kind, element, span)
    start = new_buffer("register_start", [1], counts.name, VARIABLE, span)
    kept = [new_buffer("kept", [1], element.name, VARIABLE, span) for _ in range(_GROUP - 1)]
    size = _GROUP * lanes

    def group(first: ir.Expr) -> tirx.Stmt:
        members = [ir.Var("member", element.name) for _ in range(_GROUP)]
        steps: list[tirx.Stmt] = [
            tirx.Bind(member, src.read([*at, first + number * lanes + lane]), span)
            for number, member in enumerate(members)
        ]
        own, loses = ir.Var("group_best", element.name), ir.Var("loses", "bool")
        steps += [tirx.Bind(own, reduce(partial(combine, kind), members), span), best.take(own)]
        steps.append(tirx.Bind(loses, _differs(own, best.value), span))
        news = zip([start, *kept], [converted(first, counts), *members[:-1]], strict=True)
        steps += [assign(old, tirx.Select(loses, old[0], new), span) for old, new in news]
        return sequence(steps)

    # From the end of the row, so that the first of equal groups stays. The last may overlap.
    trip, trips = ir.Var("group", "int32"), length // size
    steps = [best.start()]
    for variable in (start, *kept):
        steps.append(tirx.AllocBuffer(variable, span=span))
        steps.append(assign(variable, constant(0, element_type(variable)), span))
    steps += [group(as_index(length - size))] if length % size else []
    steps.append(loop(trip, trips, group((trips - 1 - trip) * size), span))
    offset = constant(size - lanes, counts)
    for number, member in reversed(list(enumerate(kept))):
        here = constant(number * lanes, counts)
        offset = tirx.Select(_differs(member[0], best.value), offset, here)
    return sequence(steps), best.value, converted(start[0] + offset, S32) + lane
