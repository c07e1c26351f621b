"""Turn the expressions and element accesses of one iteration into those of all the lanes."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom
from ascend_lang.tir_passes.analysis.integers.tabulate import tabulate
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, storage_bytes, strides_of
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import is_checked, subject_of
from ascend_lang.tir_passes.ir.ops.maths import maths_call, maths_name, operands_of
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, substitute, variables, visit
from ascend_lang.tir_passes.ir.values import INDEX, as_index, converted, element_type
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS
from ascend_lang.tir_passes.simd.scalars import LEAVES, involves_floats
from ascend_lang.tir_passes.simd.vectorise.emitter import VectorEmitter
from ascend_lang.tir_passes.simd.vectorise.lane_map import LANE, LaneMap, LaneValue, Level
from ascend_lang.tir_passes.simd.vectorise.patterns import GATHER_CYCLES, access_cycles, fit_pattern

_SLOW_NODES = (tirx.Div, tirx.FloorDiv, tirx.FloorMod)
_SLOW_CYCLES = 4
_WORTH_SIMPLIFYING = (tirx.FloorDiv, tirx.FloorMod, tirx.BitwiseAnd, tirx.BitwiseXor, tirx.RShift)


@dataclass(frozen=True)
class _SplitIndex:
    """An integer as the sum of three parts."""

    scalar: Affine  # the same in every lane
    by_lane: Affine  # depends only on the lane's number
    rest: Affine


@dataclass(frozen=True)
class _RegularAccess:
    """An access whose lanes lie at fixed distances from the first."""

    offset: Affine
    pattern: vector.Pattern
    is_inside: bool  # it stays in the buffer even in lanes that a condition disables


@dataclass(frozen=True)
class ExpressionVectoriser:
    out: VectorEmitter
    changed: frozenset[ir.Var]  # the UB buffers that the region writes

    def value(self, expr: ir.Expr, mapping: LaneMap) -> LaneValue:
        if isinstance(expr, tirx.IntImm | tirx.FloatImm):
            return LaneValue(expr)
        if isinstance(expr, ir.Var):
            if expr.same_as(LANE):
                return LaneValue(mapping.lane_numbers(), mapping.level)
            if expr in mapping.counters:
                return self._cast(self._sum(mapping.counters[expr], mapping), expr, mapping)
            return self.out.names.get(expr) or LaneValue(expr)
        if isinstance(expr, ir.TensorLoad):
            return self._read(expr, mapping)
        if is_checked(expr):
            return self.value(expr.args[0], mapping)
        is_index = isinstance(expr, _WORTH_SIMPLIFYING) and str(expr.ty.dtype) == INDEX
        if is_index and mapping.counters.keys() >= set(variables(expr)):
            return self._sum(mapping.facts.affine(expr, mapping.counters), mapping)
        return self._operation(expr, mapping)

    def vector(self, expr: ir.Expr, mapping: LaneMap) -> ir.Expr:
        return mapping.vector(self.value(expr, mapping))

    def scalar(self, expr: Any, mapping: LaneMap, *, at_any_cost: bool = False) -> Any:
        """`expr` as a scalar, or None if it differs between lanes or is cheaper as a vector.

        The scalar unit is weak at floats, waits long for what vector stores wrote, and in a loop
        computes only addresses.
        """
        known: dict[ir.Var, ir.Expr] = {}
        slow = () if at_any_cost else self.changed
        for var in variables(expr):
            if var in mapping.counters:
                if LANE in mapping.counters[var].variables:
                    return None
                known[var] = converted(mapping.counters[var].expr(), element_type(var))
            elif var in self.out.names:
                if not self.out.names[var].is_scalar:
                    return None
                known[var] = self.out.names[var].expr
            elif var.same_as(LANE) or var in self.out.mutables or var in slow:
                return None
        if not at_any_cost and involves_floats(expr):
            return None
        found = substitute(expr, known) if known else expr
        if not at_any_cost and not self.out.scalars.is_legal(found):
            return None
        loads = collect(found, ir.TensorLoad) if mapping.conditions else []
        return found if all(_is_inside(load, mapping) for load in loads) else None

    def count(self, expr: ir.Expr, mapping: LaneMap) -> Affine:
        """A scalar integer as an affine form. Its loads are emitted now, and given names."""
        return self._with_loads_named(mapping.facts.exact(expr), mapping)

    def _with_loads_named(self, value: Affine, mapping: LaneMap) -> Affine:
        for atom, coefficient in list(value.terms.items()):
            if loads := collect(atom.expr, ir.TensorLoad):
                name = self.out.bind(f"{loads[-1].source.name}_value", atom.expr)
                mapping.facts.define(name, atom.expr)
                value += (Affine.of(name) - Affine({atom: 1})) * coefficient
        return value

    def _operation(self, expr: ir.Expr, mapping: LaneMap) -> LaneValue:
        if isinstance(expr, tirx.Cast):
            return self._cast(self.value(expr.value, mapping), expr, mapping)
        if isinstance(expr, tirx.Select):
            operands = self._guarded(expr.condition, [expr.true_value, expr.false_value], mapping)
            return self.apply(tirx.Select, operands, mapping)
        if isinstance(expr, tirx.And | tirx.Or):  # the left side may guard the right
            sides = [expr.b, None] if isinstance(expr, tirx.And) else [None, expr.b]
            return self.apply(type(expr), self._guarded(expr.a, sides, mapping), mapping)
        if name := maths_name(expr):

            def call(*args: ir.Expr) -> ir.Expr:
                return maths_call(name, *args, dtype=_like(expr, args[0]))

            operands = [self.value(arg, mapping) for arg in expr.args]
            cycles = _SLOW_CYCLES if name in FLOAT_FUNCTIONS else 1
            return self.apply(call, operands, mapping, cycles, on_scalars=False)
        if not hasattr(expr, "a"):
            raise error_at(self.out.span, "unsupported", f"a SIMD region cannot compute `{expr}`")
        operands = [self.value(operand, mapping) for operand in operands_of(expr)]
        cycles = _SLOW_CYCLES if isinstance(expr, _SLOW_NODES) else 1
        return self.apply(type(expr), operands, mapping, cycles)

    def _guarded(
        self, condition: ir.Expr, sides: list[ir.Expr | None], mapping: LaneMap
    ) -> list[LaneValue]:
        """A condition, then the values that are wanted where it holds and where it does not."""
        test = self.value(condition, mapping)
        lanes = [mapping, mapping]
        if collect([side for side in sides if side is not None], ir.TensorLoad):
            test = self.out.named("chosen", test)
            lanes = [mapping.when(test), mapping.when(self.apply(tirx.Not, [test], mapping, 0))]
        pairs = zip(sides, lanes, strict=True)
        return [test, *(self.value(side, within) for side, within in pairs if side is not None)]

    def apply(
        self,
        build: Any,
        operands: list[LaneValue],
        mapping: LaneMap,
        cycles: float = 1,
        *,
        on_scalars: bool = True,
    ) -> LaneValue:
        """`build(*operands)`, at the outermost level where all of them exist."""
        exprs = [operand.expr for operand in operands]
        if on_scalars and all(o.is_scalar and not element_type(o.expr).is_float for o in operands):
            return LaneValue(build(*exprs))
        level = max(operand.level for operand in operands)
        result = build(*mapping.vectors(operands))
        uniform = all(operand.is_scalar or operand.uniform for operand in operands)
        return LaneValue(self.out.costed(result, cycles), level, uniform)

    def _cast(self, value: LaneValue, like: ir.Expr, mapping: LaneMap) -> LaneValue:
        element = element_type(like)
        if element_type(value.expr) is element:
            return value

        def cast(operand: ir.Expr) -> ir.Expr:
            return tirx.Cast(_like(like, operand), operand)

        return self.apply(cast, [value], mapping, on_scalars=not element.is_float)

    def _split(self, value: Affine, mapping: LaneMap) -> _SplitIndex:
        scalar, by_lane, rest = Affine({}, value.constant), Affine(), Affine()
        for atom, coefficient in value.terms.items():
            term = Affine({atom: coefficient})
            if atom.variables == {LANE} and tabulate(term, {LANE: mapping.live}) is not None:
                by_lane += term
            elif (found := self.scalar(atom.expr, mapping)) is not None:
                scalar += self._with_loads_named(mapping.facts.affine(found), mapping) * coefficient
            else:
                rest += term
        return _SplitIndex(scalar, by_lane, rest)

    def _sum(self, value: Affine, mapping: LaneMap) -> LaneValue:
        return self._joined(self._split(value, mapping), mapping)

    def _joined(self, index: _SplitIndex, mapping: LaneMap) -> LaneValue:
        """The sum of the parts. Those that depend only on the lane come first, to be hoisted."""
        scalar, terms = index.scalar, {**index.by_lane.terms, **index.rest.terms}
        if terms.keys() == {Atom(LANE)}:
            ramp = tirx.Ramp(scalar.expr(), as_index(terms[Atom(LANE)]), mapping.lanes)
            return LaneValue(self.out.costed(ramp), mapping.level)
        parts = []
        for atom, coefficient in terms.items():
            compute = self.value if isinstance(atom.expr, LEAVES) else self._operation
            part = self._cast(compute(atom.expr, mapping), LANE, mapping)
            if coefficient != 1:
                part = self.apply(tirx.Mul, [part, LaneValue(as_index(coefficient))], mapping)
            parts.append(part)
        if scalar.known != 0 or not parts:
            parts.append(LaneValue(scalar.expr()))
        return reduce(lambda a, b: self.apply(tirx.Add, [a, b], mapping), parts)

    def _read(self, load: ir.TensorLoad, mapping: LaneMap) -> LaneValue:
        buffer = load.source
        if buffer in mapping.partials:
            return self.out.read(mapping.partials[buffer].mutable)
        if buffer in self.out.mutables:
            return self.out.read(buffer)
        found = self.scalar(load, mapping, at_any_cost=True) if is_variable(buffer) else None
        if found is not None:
            return LaneValue(self.out.bind(f"{buffer.name}_now", found))
        self.check(load.indices, mapping)
        regular = self._regular(buffer, load.indices, mapping)
        span, name = self.out.span, f"{buffer.name}_vec"
        if regular is None:
            offset, indices = self._irregular(buffer, load.indices, mapping)
            found = vector.gather(buffer, offset, indices, mapping.mask(), span)
            return LaneValue(self.out.bind(name, found), mapping.level)
        uniform = regular.pattern == vector.BROADCAST
        mask = None if uniform else mapping.tail_mask() if regular.is_inside else mapping.mask()
        offset = regular.offset.expr()
        found = vector.load(buffer, offset, mapping.lanes, mask, regular.pattern, span)
        return LaneValue(self.out.bind(name, found), mapping.level, uniform)

    def store(self, stmt: tirx.BufferStore, value: LaneValue, mapping: LaneMap) -> tirx.Stmt:
        buffer, lanes, span = stmt.buffer, mapping.vector(value), self.out.span
        self.check(stmt.indices, mapping)
        regular = self._regular(buffer, stmt.indices, mapping)
        is_single = len(mapping.live) == 1
        if regular is None or not (is_single or _is_one_to_one(regular.pattern, mapping)):
            offset, indices = self._irregular(buffer, stmt.indices, mapping)
            return vector.scatter(buffer, offset, indices, lanes, mapping.mask(), span)
        if is_single and not mapping.conditions:
            first = mapping.vectors([value])[0] if value.level is Level.SINGLE else lanes
            return vector.store_first(buffer, regular.offset.expr(), first, span)
        pattern = vector.CONTIGUOUS if is_single else regular.pattern
        return vector.store(buffer, regular.offset.expr(), lanes, mapping.mask(), pattern, span)

    def check(self, indices: Any, mapping: LaneMap, only_if: ir.Expr | None = None) -> None:
        """Emit the checks that `indices` ask for. They add nothing to the cost of a layout."""
        cost = self.out.cost
        if only_if is not None:
            mapping = mapping.when(self.value(only_if, mapping))

        def on_call(call: ir.Call, visitor: Any) -> None:
            visitor.default_visit(call)
            if is_checked(call):
                index, size = call.args
                lanes = self.vector(index, mapping)
                sizes = self.vector(converted(size, S32), mapping)
                span, mask = self.out.span, mapping.mask()
                self.out.emit(vector.check(lanes, sizes, mask, *subject_of(call), span))

        visit(indices, (ir.Call, on_call), (ir.TensorLoad, lambda _load, _visitor: None))
        self.out.cost = cost

    def _regular(
        self, buffer: ir.Var, indices: list[ir.Expr], mapping: LaneMap
    ) -> _RegularAccess | None:
        if scope_of(buffer) != UB:
            message = f"a SIMD region reaches only the UB, and `{buffer.name}` is not in it"
            raise error_at(self.out.span, "misplaced", message, help="copy it to `T.alloc_shared`")
        flat = mapping.facts.offset(indices, strides_of(buffer), mapping.counters)
        varying = flat.part(lambda atom: self.scalar(atom.expr, mapping) is None)
        found = tabulate(varying, {LANE: mapping.live})
        if found is None:
            self.out.cost += GATHER_CYCLES
            return None
        elements = np.broadcast_to(found, mapping.live.shape).astype(np.int32).astype(np.int64)
        first, size = int(elements[0]), element_type(buffer).bytes
        offset = self._split(flat - varying, mapping).scalar + first
        elements = elements - first
        pattern = fit_pattern(mapping.live, elements)
        is_aligned = offset.is_multiple_of(element_type(buffer).per_block)
        if offset.known is None or buffer in self.changed:  # or it is loaded before the loops
            element = element_type(buffer)
            self.out.cost += access_cycles(pattern, elements, element, mapping.lanes, is_aligned)
        if pattern is None:
            return None
        if not mapping.conditions:
            return _RegularAccess(offset, pattern, is_inside=True)
        (low, high), count = mapping.facts.extremes(offset), storage_bytes(buffer) // size
        if low < 0 or high >= count:  # lane 0 may be one that the conditions leave out
            return None
        is_inside = low + elements.min() >= 0 and high + elements.max() < count
        return _RegularAccess(offset, pattern, is_inside)

    def _irregular(
        self, buffer: ir.Var, indices: list[ir.Expr], mapping: LaneMap
    ) -> tuple[ir.Expr, ir.Expr]:
        """A scalar offset and a vector of indices, neither of them negative in an active lane."""
        offset, scalar, by_lane, rest = Affine(), Affine(), Affine(), Affine()
        for index, stride in zip(indices, map(int, strides_of(buffer)), strict=True):
            position = mapping.facts.affine(index, mapping.counters).modulo(S32.bits)
            parts = self._split(position, mapping)
            is_scalar = not parts.by_lane.terms and not mapping.conditions
            lowest = min(mapping.facts.extremes(part)[0] for part in (parts.scalar, parts.by_lane))
            if not parts.rest.terms and (is_scalar or lowest >= 0):
                offset += parts.scalar * stride
            else:
                scalar += parts.scalar * stride
            by_lane, rest = by_lane + parts.by_lane * stride, rest + parts.rest * stride
        lanes = self._joined(_SplitIndex(scalar, by_lane, rest), mapping)
        return offset.expr(), mapping.vector(lanes)


def _like(element: ir.Expr, lanes: ir.Expr) -> str:
    """The type with the first expression's element and the second's number of lanes."""
    name, count = element_type(element).name, vector.lanes_of(lanes)
    return name if count == 1 else vector.vector_type(name, count)


def _is_one_to_one(pattern: vector.Pattern, mapping: LaneMap) -> bool:
    """Whether each live lane has an element of its own, which a regular store needs."""
    elements = set(map(pattern.element, mapping.live.tolist()))
    return pattern.step != 0 and len(elements) == len(mapping.live)


def _is_inside(load: ir.TensorLoad, mapping: LaneMap) -> bool:
    axes = zip(map(mapping.facts.extremes, load.indices), load.source.shape, strict=True)
    return all(low >= 0 and high < int(extent) for (low, high), extent in axes)
