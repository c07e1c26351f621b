"""Loops whose trip count is in a vector register.

A hardware loop cannot jump, and its bound must be a plain scalar. So the vector unit works out the
bound and stores it, and the scalar unit only reads it from the UB.
"""

from collections.abc import Callable
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, U16
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.values import as_index, converted, element_type
from ascend_lang.tir_passes.simd.vectorise.emitter import LoopHead, VariableState
from ascend_lang.tir_passes.simd.vectorise.expressions import ExpressionVectoriser
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue

_FIRST_ROUND = 16
_PIECE = 1 << 15  # a longer round is several hardware loops of this many trips


class VectorBounds:
    def __init__(self, expressions: ExpressionVectoriser) -> None:
        self._out = expressions.out
        self._expressions = expressions
        self._trips = new_buffer("loop_trips", [1], U16.name, UB)
        self._index = new_buffer("loop_index", [1], S32.name, UB)
        self.scratch = (self._trips, self._index)

    def longest(self, extent: LaneValue, mapping: LaneMap) -> ir.Expr:
        """The largest extent of any active lane, or 0, as a scalar."""
        return self._as_scalar(self._largest(extent, mapping), self._index, mapping)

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
        out, most = self._out, head.most or int(S32.highest)
        done = new_buffer(f"{head.name}_done", [1], S32.name, VARIABLE)
        single = LaneMap(mapping.facts)
        out.mutables[done] = VariableState(done.name, S32, single, LaneValue(as_index(0)))
        changes = [*changes, done]

        def counted(name: str, trips: LaneValue, within: LaneMap) -> LoopHead:
            count = converted(self._as_scalar(trips, self._trips, within), S32)
            return replace(head, name=name, trips=Affine.of(count), most=_PIECE)

        def piece(_number: Affine, within: LaneMap) -> None:
            length = tirx.Min(tirx.Max(done[0], as_index(_FIRST_ROUND)), as_index(_PIECE))
            left = tirx.Max(head.trips.expr() - done[0], as_index(0))
            trips = self._while(condition, tirx.Min(length, left), within)
            before = out.named(done.name, out.read(done))
            inner = counted(head.name, trips, within)
            start = Affine.of(self._as_scalar(before, self._index, within))
            after = self._expressions.apply(tirx.Add, [before, trips], LaneMap(within.facts))
            out.write(done, after)
            out.repeat(inner, within, changes, lambda trip, inside: body(start + trip, inside))

        def pieces(_number: Affine, within: LaneMap) -> None:
            count = self._while(condition, tirx.Max(done[0] // _PIECE, as_index(1)), within)
            out.repeat(counted(f"{head.name}_piece", count, within), within, changes, piece)

        rounds = ((most - 1) // _FIRST_ROUND).bit_length() + 1
        outer = LoopHead(f"{head.name}_round", Affine.of(rounds), head.span)
        out.repeat(outer, mapping, changes, pieces if most > 2 * _PIECE else piece)

    def _while(self, condition: ir.Expr, count: ir.Expr, mapping: LaneMap) -> LaneValue:
        """`count` if the condition holds in any lane, or else 0."""
        expressions, single = self._expressions, LaneMap(mapping.facts)
        running = mapping.when(expressions.value(condition, mapping))
        any_runs = self._largest(LaneValue(as_index(1)), running)
        operands = [any_runs, expressions.value(count, single)]
        return self._out.named("trips", expressions.apply(tirx.Mul, operands, single))

    def _largest(self, value: LaneValue, mapping: LaneMap) -> LaneValue:
        lanes, mask = mapping.vector(value), mapping.mask()
        lanes = lanes if mask is None else tirx.Select(mask, lanes, mapping.splat(0))
        largest = self._out.costed(vector.reduce("max", lanes), 2)
        return LaneValue(self._out.bind("largest", largest))

    def _as_scalar(self, value: LaneValue, scratch: ir.Var, mapping: LaneMap) -> ir.Expr:
        out, lanes = self._out, LaneMap(mapping.facts).vector(value)
        element = element_type(scratch)
        if element is not S32:
            lanes = tirx.Cast(vector.vector_type(element.name, vector.lanes_of(lanes)), lanes)
        out.emit(vector.store_first(scratch, as_index(0), lanes, out.span))
        return out.bind(f"{scratch.name}_now", scratch[0])
