"""`AscendSimdVFLowerParallel`: turn the statements of a SIMD region into vector TIR."""

from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.tabulate import tabulate
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import CHECK_RANGE, SHOW, checked, show, subject_of
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, variables
from ascend_lang.tir_passes.ir.values import INDEX, constant, element_type
from ascend_lang.tir_passes.loops.nests import parallel_loops
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.loop_scalars import LoopScalars
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.scalars import ScalarDemand
from ascend_lang.tir_passes.simd.vectorise.accumulate import accumulate
from ascend_lang.tir_passes.simd.vectorise.emitter import LoopHead, VariableState, VectorEmitter
from ascend_lang.tir_passes.simd.vectorise.expressions import ExpressionVectoriser
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue
from ascend_lang.tir_passes.simd.vectorise.layout import trip_limits
from ascend_lang.tir_passes.simd.vectorise.loops import LoopVectoriser
from ascend_lang.tir_passes.simd.vectorise.masking import MaskingChoice
from ascend_lang.tir_passes.simd.vectorise.vector_bounds import VectorBounds


def vectorise(body: tirx.Stmt, context: Context, options: Options) -> tirx.Stmt:
    """Needs: no tile operations or jumps, isolated reductions, and checked dependences."""
    lowering = _StatementVectoriser(body, context, options)
    lowering.block(body, LaneMap(context.facts))
    code = sequence(lowering.out.block)
    scratch = lowering.bounds.scratch
    allocation = tirx.AllocBuffer(scratch, span=body.span) if traverse.uses(code, scratch) else None
    return sequence([allocation, code])


class _StatementVectoriser:
    def __init__(self, body: tirx.Stmt, context: Context, options: Options) -> None:
        self._demand = ScalarDemand.of(body, in_loops=False)
        self._own = traverse.defined_variables(body)
        in_parallel = collect(parallel_loops(body), tirx.BufferStore)
        self._sites = {store: number for number, store in enumerate(in_parallel)}
        written = {context.base(buffer) for buffer in stored(body) if scope_of(buffer) == UB}
        changed = written | {view for view, base in context.bases.items() if base in written}
        known = {*variables(body)} - changed - {*stored(sequence(collect(body, tirx.For)))}
        self.out = VectorEmitter(LoopScalars(is_steady=known.__contains__))
        self._expressions = ExpressionVectoriser(self.out, frozenset(changed))
        self.bounds = VectorBounds(self._expressions)
        limits = trip_limits(body, context.facts)
        self._masking = MaskingChoice(limits, self._demand.variables, options.fill_stacks)
        self._loops = LoopVectoriser(
            self.out,
            self._expressions,
            self.bounds,
            self._masking,
            limits,
            self.block,
            options.optimise,
        )

    def block(self, block: tirx.Stmt | None, mapping: LaneMap) -> None:
        for stmt in statements(block):
            self.out.span = stmt.span or self.out.span
            if isinstance(stmt, tirx.For):
                self._loops.lower(stmt, mapping)
            elif isinstance(stmt, tirx.IfThenElse):
                self._branch(stmt, mapping)
            elif isinstance(stmt, tirx.AllocBuffer):
                self._allocate(stmt, mapping)
            elif op_name(stmt) == CHECK_RANGE:
                self._check_ends(stmt.value, mapping)
            elif op_name(stmt) == SHOW:
                self._show(stmt.value, mapping)
            elif has_intrinsics(stmt) or not isinstance(stmt, tirx.Bind | tirx.BufferStore):
                self._pass_through(stmt, mapping)
            elif isinstance(stmt, tirx.Bind):
                self._bind(stmt, mapping)
            elif is_variable(stmt.buffer):
                self._assign(stmt, mapping)
            else:
                self._store(stmt, mapping)

    def _allocate(self, stmt: tirx.AllocBuffer, mapping: LaneMap) -> None:
        buffer = stmt.buffer
        is_plain = scope_of(buffer) == VARIABLE and not has_intrinsics(stmt)
        if is_plain and buffer not in self._demand.variables:
            element = element_type(buffer)
            zero = LaneValue(constant(0, element))
            self.out.mutables[buffer] = VariableState(buffer.name, element, mapping, zero)
        else:
            self.out.emit(stmt)

    def _check_ends(self, check: ir.Call, mapping: LaneMap) -> None:
        start, length, size = check.args
        ends = [checked(end, size, *subject_of(check)) for end in (start, start + (length - 1))]
        self._expressions.check(ends, mapping, length > 0)

    def _show(self, call: ir.Call, mapping: LaneMap) -> None:
        values = [self._expressions.vector(arg, mapping) for arg in call.args]
        mask = mapping.mask()
        operands = [*values, vector.all_lanes(mapping.lanes) if mask is None else mask]
        self.out.emit(show(attribute(call, "what"), operands, call.span))

    def _pass_through(self, stmt: tirx.Stmt, mapping: LaneMap) -> None:
        found = self._expressions.scalar(stmt, replace(mapping, conditions=()), at_any_cost=True)
        if found is None or mapping.conditions:
            message = (
                "this statement needs scalars, but depends on a value that `T.Parallel` "
                "computes in a vector register"
            )
            hint = "store that value in a UB buffer, and read it from there"
            raise error_at(stmt, "unsupported", message, help=hint)
        self.out.emit(found)

    def _bind(self, stmt: tirx.Bind, mapping: LaneMap) -> None:
        name, found = stmt.var, None
        is_required = name in self._demand.required
        if is_required or name in self._demand.preferred:
            found = self._expressions.scalar(stmt.value, mapping, at_any_cost=is_required)
        value = self._expressions.value(stmt.value, mapping) if found is None else LaneValue(found)
        self.out.names[name] = self.out.named(name.name, value)

    def _assign(self, stmt: tirx.BufferStore, mapping: LaneMap) -> None:
        variable, expressions = stmt.buffer, self._expressions
        if variable not in self._own:
            name = variable.name
            message = f"`{name}` is declared outside this SIMD region, which can only read it"
            hint = "declare it inside the region, or keep the value in a UB buffer of shape (1,)"
            raise error_at(stmt, "misplaced", message, help=hint)
        if variable not in self.out.mutables:
            self._pass_through(stmt, mapping)
        elif variable in mapping.partials and (update := match_update(stmt)) is not None:
            term = expressions.vector(update.term, mapping)
            accumulate(self.out, mapping.partials[variable], term, mapping)
        else:
            value = expressions.value(stmt.value, mapping)
            mask = mapping.mask_since(self.out.mutables[variable].home)
            if mask is not None:
                old = mapping.vector(self.out.read(variable))
                chosen = self.out.costed(tirx.Select(mask, mapping.vector(value), old))
                value = LaneValue(chosen, mapping.level)
            self.out.write(variable, value)

    def _store(self, stmt: tirx.BufferStore, mapping: LaneMap) -> None:
        store = self._expressions.store(stmt, self._expressions.value(stmt.value, mapping), mapping)
        call = store.value
        if vector.op_name(call) == "scatter" and stmt in self._sites:
            attrs = {vector.SITE: self._sites[stmt]}
            marked = ir.Call(call.op, call.args, attrs, None, call.span, call.ty)
            store = tirx.Evaluate(marked, store.span)
        self.out.emit(store)

    def _branch(self, stmt: tirx.IfThenElse, mapping: LaneMap) -> None:
        expressions, found = self._expressions, None
        if has_intrinsics(stmt) or not self._demand.variables.isdisjoint(stored(stmt)):
            found = expressions.scalar(stmt.condition, mapping, at_any_cost=True)
        test = expressions.value(stmt.condition, mapping) if found is None else LaneValue(found)
        known = tabulate(test.expr, {}) if test.is_scalar else None
        if known is not None:
            self.block(stmt.then_case if known else stmt.else_case, mapping)
            return
        varies = test.is_scalar and self.out.scalars.varies(test.expr)
        if varies and self._masking.suits_branch(stmt, mapping):
            test = LaneValue(mapping.vector(test), mapping.level, uniform=True)
        test = self.out.named("condition", test)
        self._side(stmt.then_case, test, mapping)
        if stmt.else_case is not None:
            self.out.span = stmt.span
            self._side(stmt.else_case, expressions.apply(tirx.Not, [test], mapping), mapping)

    def _side(self, body: tirx.Stmt, test: LaneValue, mapping: LaneMap) -> None:
        if not test.is_scalar:
            self.block(body, mapping.when(test))
            return
        # A hardware loop cannot hold a branch, but it can hold a loop of 0 or 1 trips.
        trips = Affine.of(tirx.Cast(INDEX, test.expr))
        head = LoopHead("taken", trips, self.out.span, independent=True, most=1)
        changes = self._loops.changed_mutables(body, mapping)
        self.out.repeat(head, mapping, changes, lambda _trip, within: self.block(body, within))
