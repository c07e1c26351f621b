"""Turn the expressions and element accesses of one iteration into those of all the lanes."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom
from ascend_lang.tir_passes.analysis.integers.tabulate import Table, tabulate
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, storage_bytes, strides_of
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import is_checked, subject_of
from ascend_lang.tir_passes.ir.ops.maths import maths_call, maths_name
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, substitute, variables, visit
from ascend_lang.tir_passes.ir.values import INDEX, as_index, converted, element_type
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS
from ascend_lang.tir_passes.simd.scalars import LEAVES, involves_floats
from ascend_lang.tir_passes.simd.vectorise.emitter import Emitter
from ascend_lang.tir_passes.simd.vectorise.frame import LANE, Frame, Level, Value
from ascend_lang.tir_passes.simd.vectorise.patterns import GATHER_CYCLES, access_cycles, fit_pattern

_SLOW_NODES = (tirx.Div, tirx.FloorDiv, tirx.FloorMod)
_SLOW_CYCLES = 4
_WORTH_SIMPLIFYING = (tirx.FloorDiv, tirx.FloorMod, tirx.BitwiseAnd, tirx.BitwiseXor, tirx.RShift)


@dataclass(frozen=True)
class _Index:
    """An integer as the sum of three parts."""

    scalar: Affine  # the same in every lane
    by_lane: Affine  # depends only on the lane's number
    rest: Affine


@dataclass(frozen=True)
class _Regular:
    """An access whose lanes lie at fixed distances from the first."""

    offset: Affine
    pattern: vector.Pattern
    is_inside: bool  # whatever the conditions around it say


@dataclass(frozen=True)
class Expressions:
    out: Emitter
    changed: frozenset[ir.Var]  # the UB buffers that the region writes

    def value(self, expr: ir.Expr, frame: Frame) -> Value:
        if isinstance(expr, tirx.IntImm | tirx.FloatImm):
            return Value(expr)
        if isinstance(expr, ir.Var):
            if expr.same_as(LANE):
                return Value(frame.lane_numbers(), frame.level)
            if expr in frame.counters:
                return self._cast(self._sum(frame.counters[expr], frame), expr, frame)
            return self.out.names.get(expr) or Value(expr)
        if isinstance(expr, ir.TensorLoad):
            return self._read(expr, frame)
        if is_checked(expr):
            return self.value(expr.args[0], frame)
        is_index = isinstance(expr, _WORTH_SIMPLIFYING) and str(expr.ty.dtype) == INDEX
        if is_index and frame.counters.keys() >= set(variables(expr)):
            return self._sum(frame.facts.affine(expr, frame.counters), frame)
        return self._operation(expr, frame)

    def vector(self, expr: ir.Expr, frame: Frame) -> ir.Expr:
        return frame.vector(self.value(expr, frame))

    def scalar(self, expr: Any, frame: Frame, *, at_any_cost: bool = False) -> Any:
        """`expr` for the scalar unit, or None if lanes differ in it or vectors do it better.

        The scalar unit is weak at floats, and waits long for what vector stores wrote.
        """
        known: dict[ir.Var, ir.Expr] = {}
        for var in variables(expr):
            if var in frame.counters:
                if LANE in frame.counters[var].variables:
                    return None
                known[var] = converted(frame.counters[var].expr(), element_type(var))
            elif var in self.out.names:
                if not self.out.names[var].is_scalar:
                    return None
                known[var] = self.out.names[var].expr
            elif (
                var.same_as(LANE)
                or var in self.out.cells
                or (var in self.changed and not at_any_cost)
            ):
                return None
        if not at_any_cost and involves_floats(expr):
            return None
        found = substitute(expr, known) if known else expr
        loads = collect(found, ir.TensorLoad) if frame.conditions else []
        return found if all(_is_inside(load, frame) for load in loads) else None

    def count(self, expr: ir.Expr, frame: Frame) -> Affine:
        """A scalar integer, with its reads of memory done here and now."""
        return self._settled(frame.facts.exact(expr), frame)

    def _settled(self, value: Affine, frame: Frame) -> Affine:
        for atom, coefficient in list(value.terms.items()):
            if loads := collect(atom.expr, ir.TensorLoad):
                name = self.out.bind(f"{loads[-1].source.name}_value", atom.expr)
                frame.facts.define(name, atom.expr)
                value += (Affine.of(name) - Affine({atom: 1})) * coefficient
        return value

    def _operation(self, expr: ir.Expr, frame: Frame) -> Value:
        if isinstance(expr, tirx.Cast):
            return self._cast(self.value(expr.value, frame), expr, frame)
        if isinstance(expr, tirx.Select):
            test, sides = self._guarded(expr.condition, [expr.true_value, expr.false_value], frame)
            return self.apply(tirx.Select, [test, *sides], frame)
        if isinstance(expr, tirx.And | tirx.Or):  # the left side may guard the right
            is_and = isinstance(expr, tirx.And)
            test, sides = self._guarded(expr.a, [expr.b, None] if is_and else [None, expr.b], frame)
            return self.apply(type(expr), [test, *sides], frame)
        if name := maths_name(expr):
            operands = [self.value(arg, frame) for arg in expr.args]
            cycles = _SLOW_CYCLES if name in FLOAT_FUNCTIONS else 1
            return self.apply(
                lambda *v: maths_call(name, *v, dtype=_like(expr, v[0])),
                operands,
                frame,
                cycles,
                on_scalars=False,
            )
        if not hasattr(expr, "a"):
            raise error_at(self.out.span, "unsupported", f"a SIMD region cannot compute `{expr}`")
        operands = [self.value(getattr(expr, side), frame) for side in "ab" if hasattr(expr, side)]
        cycles = _SLOW_CYCLES if isinstance(expr, _SLOW_NODES) else 1
        return self.apply(type(expr), operands, frame, cycles)

    def _guarded(
        self, condition: ir.Expr, sides: list[ir.Expr | None], frame: Frame
    ) -> tuple[Value, list[Value]]:
        """A condition, and the values that are wanted where it holds and where it does not."""
        test = self.value(condition, frame)
        frames = [frame, frame]
        if collect([side for side in sides if side is not None], ir.TensorLoad):
            test = self.out.named("chosen", test)
            frames = [frame.when(test), frame.when(self.apply(tirx.Not, [test], frame, 0))]
        pairs = zip(sides, frames, strict=True)
        return test, [self.value(side, within) for side, within in pairs if side is not None]

    def apply(
        self,
        build: Any,
        operands: list[Value],
        frame: Frame,
        cycles: float = 1,
        *,
        on_scalars: bool = True,
    ) -> Value:
        """`build(*operands)`, at the outermost level where all of them exist."""
        exprs = [operand.expr for operand in operands]
        if on_scalars and all(o.is_scalar and not element_type(o.expr).is_float for o in operands):
            return Value(build(*exprs))
        level = max(operand.level for operand in operands)
        result = build(*frame.vectors(operands))
        uniform = all(operand.is_scalar or operand.uniform for operand in operands)
        return Value(self.out.charge(result, cycles), level, uniform)

    def _cast(self, value: Value, like: ir.Expr, frame: Frame) -> Value:
        element = element_type(like)
        if element_type(value.expr) is element:
            return value
        return self.apply(
            lambda v: tirx.Cast(_like(like, v), v), [value], frame, on_scalars=not element.is_float
        )

    def _split(self, value: Affine, frame: Frame) -> _Index:
        scalar, by_lane, rest = Affine({}, value.constant), Affine(), Affine()
        for atom, coefficient in value.terms.items():
            term = Affine({atom: coefficient})
            if atom.variables == {LANE} and tabulate(term, {LANE: frame.live}) is not None:
                by_lane += term
            elif (found := self.scalar(atom.expr, frame)) is not None:
                scalar += self._settled(frame.facts.affine(found), frame) * coefficient
            else:
                rest += term
        return _Index(scalar, by_lane, rest)

    def _sum(self, value: Affine, frame: Frame) -> Value:
        return self._joined(self._split(value, frame), frame)

    def _joined(self, index: _Index, frame: Frame) -> Value:
        """What depends only on the lane comes first, so that it can leave the loops."""
        scalar, terms = index.scalar, {**index.by_lane.terms, **index.rest.terms}
        if terms.keys() == {Atom(LANE)}:
            ramp = tirx.Ramp(scalar.expr(), as_index(terms[Atom(LANE)]), frame.lanes)
            return Value(self.out.charge(ramp), frame.level)
        parts = []
        for atom, coefficient in terms.items():
            compute = self.value if isinstance(atom.expr, LEAVES) else self._operation
            part = self._cast(compute(atom.expr, frame), LANE, frame)
            if coefficient != 1:
                part = self.apply(tirx.Mul, [part, Value(as_index(coefficient))], frame)
            parts.append(part)
        if scalar.known != 0 or not parts:
            parts.append(Value(scalar.expr()))
        return reduce(lambda a, b: self.apply(tirx.Add, [a, b], frame), parts)

    def _read(self, load: ir.TensorLoad, frame: Frame) -> Value:
        buffer = load.source
        if buffer in frame.partials:
            return self.out.read(frame.partials[buffer].cell)
        if buffer in self.out.cells:
            return self.out.read(buffer)
        if (
            is_variable(buffer)
            and (found := self.scalar(load, frame, at_any_cost=True)) is not None
        ):
            return Value(self.out.bind(f"{buffer.name}_now", found))
        self.check(load.indices, frame)
        regular = self._regular(buffer, load.indices, frame)
        span, name = self.out.span, f"{buffer.name}_vec"
        if regular is None:
            offset, indices = self._irregular(buffer, load.indices, frame)
            found = vector.gather(buffer, offset, indices, frame.mask(), span)
            return Value(self.out.bind(name, found), frame.level)
        uniform = regular.pattern == vector.BROADCAST
        mask = None if uniform else frame.tail_mask() if regular.is_inside else frame.mask()
        found = vector.load(buffer, regular.offset.expr(), frame.lanes, mask, regular.pattern, span)
        return Value(self.out.bind(name, found), frame.level, uniform)

    def store(self, stmt: tirx.BufferStore, value: Value, frame: Frame) -> tirx.Stmt:
        buffer, lanes, span = stmt.buffer, frame.vector(value), self.out.span
        self.check(stmt.indices, frame)
        regular = self._regular(buffer, stmt.indices, frame)
        is_single = len(frame.live) == 1
        if regular is None or not (is_single or _is_one_to_one(regular.pattern, frame)):
            offset, indices = self._irregular(buffer, stmt.indices, frame)
            return vector.scatter(buffer, offset, indices, lanes, frame.mask(), span)
        if is_single and not frame.conditions:
            first = frame.vectors([value])[0] if value.level is Level.SINGLE else lanes
            return vector.store_first(buffer, regular.offset.expr(), first, span)
        pattern = vector.CONTIGUOUS if is_single else regular.pattern
        return vector.store(buffer, regular.offset.expr(), lanes, frame.mask(), pattern, span)

    def check(self, indices: Any, frame: Frame, only_if: ir.Expr | None = None) -> None:
        """Emit the checks that `indices` ask for. They add nothing to the cost of a layout."""
        cost = self.out.cost
        if only_if is not None:
            frame = frame.when(self.value(only_if, frame))

        def on_call(call: ir.Call, visitor: Any) -> None:
            visitor.default_visit(call)
            if is_checked(call):
                index, size = call.args
                lanes = self.vector(index, frame)
                sizes = self.vector(converted(size, S32), frame)
                span, mask = self.out.span, frame.mask()
                self.out.emit(vector.check(lanes, sizes, mask, *subject_of(call), span))

        visit(indices, (ir.Call, on_call), (ir.TensorLoad, lambda _load, _visitor: None))
        self.out.cost = cost

    def _regular(self, buffer: ir.Var, indices: list[ir.Expr], frame: Frame) -> _Regular | None:
        if scope_of(buffer) != UB:
            message = f"a SIMD region reaches only the UB, and `{buffer.name}` is not in it"
            raise error_at(self.out.span, "misplaced", message, help="copy it to `T.alloc_shared`")
        flat = frame.facts.offset(indices, strides_of(buffer), frame.counters)
        varying = flat.part(lambda atom: self.scalar(atom.expr, frame) is None)
        found = tabulate(varying, {LANE: frame.live})
        if found is None:
            self.out.cost += GATHER_CYCLES
            return None
        elements: Table = np.broadcast_to(found, frame.live.shape).astype(np.int32).astype(np.int64)
        first, size = int(elements[0]), element_type(buffer).bytes
        offset = self._split(flat - varying, frame).scalar + first
        elements = elements - first
        pattern = fit_pattern(frame.live, elements)
        is_aligned = (offset * size).is_multiple_of(BLOCK_BYTES)
        self.out.cost += access_cycles(pattern, elements, size, is_aligned)
        if pattern is None:
            return None
        if not frame.conditions:
            return _Regular(offset, pattern, is_inside=True)
        (low, high), count = frame.facts.extremes(offset), storage_bytes(buffer) // size
        if low < 0 or high >= count:  # lane 0 may be one that the conditions leave out
            return None
        return _Regular(
            offset, pattern, low + elements.min() >= 0 and high + elements.max() < count
        )

    def _irregular(
        self, buffer: ir.Var, indices: list[ir.Expr], frame: Frame
    ) -> tuple[ir.Expr, ir.Expr]:
        """A scalar offset and a vector of indices, neither of them negative in an active lane."""
        offset, scalar, by_lane, rest = Affine(), Affine(), Affine(), Affine()
        for index, stride in zip(indices, map(int, strides_of(buffer)), strict=True):
            parts = self._split(frame.facts.affine(index, frame.counters).modulo(S32.bits), frame)
            is_scalar = not parts.by_lane.terms and not frame.conditions
            lowest = min(frame.facts.extremes(part)[0] for part in (parts.scalar, parts.by_lane))
            if not parts.rest.terms and (is_scalar or lowest >= 0):
                offset += parts.scalar * stride
            else:
                scalar += parts.scalar * stride
            by_lane, rest = by_lane + parts.by_lane * stride, rest + parts.rest * stride
        return offset.expr(), frame.vector(self._joined(_Index(scalar, by_lane, rest), frame))


def _like(element: ir.Expr, lanes: ir.Expr) -> str:
    """The type with the first expression's element and the second's number of lanes."""
    name, count = element_type(element).name, vector.lanes_of(lanes)
    return name if count == 1 else vector.vector_type(name, count)


def _is_one_to_one(pattern: vector.Pattern, frame: Frame) -> bool:
    """If not, only the conditions around a store tell apart the lanes that share an element."""
    elements = set(map(pattern.element, frame.live.tolist()))
    return pattern.step != 0 and len(elements) == len(frame.live)


def _is_inside(load: ir.TensorLoad, frame: Frame) -> bool:
    for index, extent in zip(load.indices, load.source.shape, strict=True):
        low, high = frame.facts.extremes(index)
        if low < 0 or high >= int(extent):
            return False
    return True
