"""Loops whose trip count is in a vector register.

A hardware loop cannot jump, and its bound must be a plain scalar. So the vector unit works out the
bound and stores it, and the scalar unit reads it from the UB. A loop in which that bound changes
is later moved out of the vector function.
"""

from collections.abc import Callable
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, assign, new_buffer
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.values import INDEX, as_index
from ascend_lang.tir_passes.simd.vectorise.emitter import MOST_TRIPS, LoopHead
from ascend_lang.tir_passes.simd.vectorise.expressions import ExpressionVectoriser
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue

_FIRST_ROUND = 16


class VectorBounds:
    def __init__(self, expressions: ExpressionVectoriser) -> None:
        self._out = expressions.out
        self._expressions = expressions
        self.scratch = new_buffer("loop_trips", [1], S32.name, UB)

    def longest(self, extent: LaneValue, mapping: LaneMap) -> ir.Expr:
        """The largest extent of any active lane, or 0, as a scalar."""
        return self._as_scalar(self._largest(extent, mapping), mapping)

    def repeat_while(
        self,
        head: LoopHead,
        condition: ir.Expr,
        mapping: LaneMap,
        changes: list[ir.Var],
        body: Callable[[Affine, LaneMap], None],
    ) -> None:
        """Like `VectorEmitter.repeat`, for a body that does nothing once `condition` is false.

        It runs in rounds of doubling length. Once no lane is left, the remaining rounds are empty.
        """
        out, most, name = self._out, head.most or int(S32.highest), head.name
        done, wanted = (new_buffer(name + n, [1], INDEX, VARIABLE) for n in ("_done", "_wanted"))
        for variable, first in ((done, 0), (wanted, _FIRST_ROUND)):
            out.emit(tirx.AllocBuffer(variable, span=head.span))
            out.emit(assign(variable, as_index(first), head.span))

        def run(start: ir.Expr, trips: ir.Expr, within: LaneMap) -> None:
            inner, first = replace(head, trips=Affine.of(trips)), Affine.of(start)
            out.repeat(inner, within, changes, lambda trip, inside: body(first + trip, inside))
            out.span = head.span
            running = within.when(self._expressions.value(condition, within))
            goes_on = self._as_scalar(self._largest(LaneValue(as_index(1)), running), within)
            out.emit(assign(done, start + trips, head.span))
            out.emit(assign(wanted, goes_on * done[0], head.span))

        def one_round(_number: Affine, within: LaneMap) -> None:
            start = out.bind(f"{name}_start", done[0])
            length = tirx.Min(wanted[0], head.trips.expr() - start)
            # The limit shows later passes whether a 16-bit counter will do.
            length = tirx.Min(length, as_index(most)) if most <= MOST_TRIPS else length
            trips = out.bind(f"{name}_length", length)
            taken = LoopHead("taken", Affine.of(tirx.Cast(INDEX, trips > 0)), head.span, most=1)
            out.repeat(taken, within, changes, lambda _trip, inside: run(start, trips, inside))

        rounds = ((most - 1) // _FIRST_ROUND).bit_length() + 1
        outer = LoopHead(f"{name}_round", Affine.of(rounds), head.span)
        out.repeat(outer, mapping, changes, one_round)

    def _largest(self, value: LaneValue, mapping: LaneMap) -> LaneValue:
        lanes, mask = mapping.vector(value), mapping.mask()
        lanes = lanes if mask is None else tirx.Select(mask, lanes, mapping.splat(0))
        largest = self._out.costed(vector.reduce("max", lanes), 2)
        return LaneValue(self._out.bind("largest", largest))

    def _as_scalar(self, value: LaneValue, mapping: LaneMap) -> ir.Expr:
        out, lanes = self._out, LaneMap(mapping.facts).vector(value)
        out.emit(vector.store_first(self.scratch, as_index(0), lanes, out.span))
        return out.bind(f"{self.scratch.name}_now", self.scratch[0])
