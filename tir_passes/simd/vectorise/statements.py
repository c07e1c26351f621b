"""`AscendSimdVFLowerParallel`: turn the statements of a SIMD region into vector TIR."""

from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import is_variable
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.tabulate import tabulate
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import CHECK_RANGE, checked, subject_of
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    defined_variables,
    sequence,
    statements,
    uses,
)
from ascend_lang.tir_passes.ir.values import INDEX, constant, element_type
from ascend_lang.tir_passes.loops.nests import parallel_loops
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.scalars import ScalarDemand
from ascend_lang.tir_passes.simd.vectorise.accumulate import take
from ascend_lang.tir_passes.simd.vectorise.emitter import Cell, Emitter, Loop
from ascend_lang.tir_passes.simd.vectorise.expressions import Expressions
from ascend_lang.tir_passes.simd.vectorise.frame import Frame, Value
from ascend_lang.tir_passes.simd.vectorise.loops import LoopLowering
from ascend_lang.tir_passes.simd.vectorise.trip_limits import trip_limits
from ascend_lang.tir_passes.simd.vectorise.vector_bounds import VectorBounds


def vectorise(body: tirx.Stmt, context: Context, optimise: bool) -> tirx.Stmt:
    """Needs: tile operations are loops, reductions are isolated, and dependences are checked."""
    lowering = _Statements(body, context, optimise)
    lowering.block(body, Frame(context.facts))
    code = sequence(lowering.out.block)
    scratch = [buffer for buffer in lowering.bounds.scratch if uses(code, buffer)]
    return sequence([*(tirx.AllocBuffer(buffer, span=body.span) for buffer in scratch), code])


class _Statements:
    def __init__(self, body: tirx.Stmt, context: Context, optimise: bool) -> None:
        self.out = Emitter()
        self._demand = ScalarDemand.of(body)
        self._own = defined_variables(body)
        in_parallel = collect(parallel_loops(body), tirx.BufferStore)
        self._sites = {store: number for number, store in enumerate(in_parallel)}
        written = {context.base(buffer) for buffer in stored(body) if scope_of(buffer) == UB}
        changed = written | {view for view, base in context.bases.items() if base in written}
        self._expressions = Expressions(self.out, frozenset(changed))
        self.bounds = VectorBounds(self.out, self._expressions)
        limits = trip_limits(body, context.facts)
        self._loops = LoopLowering(
            self.out, self._expressions, self.bounds, limits, self.block, optimise
        )

    def block(self, block: tirx.Stmt | None, frame: Frame) -> None:
        for stmt in statements(block):
            self.out.span = stmt.span or self.out.span
            if isinstance(stmt, tirx.For):
                self._loops.lower(stmt, frame)
            elif isinstance(stmt, tirx.IfThenElse):
                self._branch(stmt, frame)
            elif isinstance(stmt, tirx.While | tirx.Break | tirx.Continue):
                keyword = type(stmt).__name__.lower()
                message = f"a SIMD region cannot hold `{keyword}`: the chip's loops are counted"
                raise error_at(stmt, "unsupported", message, help="use `for` with an `if` inside")
            elif isinstance(stmt, tirx.AllocBuffer):
                self._allocate(stmt, frame)
            elif op_name(stmt) == CHECK_RANGE:
                self._check_ends(stmt.value, frame)
            elif has_intrinsics(stmt) or not isinstance(stmt, tirx.Bind | tirx.BufferStore):
                self._pass_through(stmt, frame)
            elif isinstance(stmt, tirx.Bind):
                self._bind(stmt, frame)
            elif is_variable(stmt.buffer):
                self._assign(stmt, frame)
            else:
                self._store(stmt, frame)

    def _allocate(self, stmt: tirx.AllocBuffer, frame: Frame) -> None:
        buffer = stmt.buffer
        is_plain = scope_of(buffer) == VARIABLE and not has_intrinsics(stmt)
        if is_plain and buffer not in self._demand.variables:
            element = element_type(buffer)
            self.out.cells[buffer] = Cell(buffer.name, element, frame, Value(constant(0, element)))
        else:
            self.out.emit(stmt)

    def _check_ends(self, check: ir.Call, frame: Frame) -> None:
        start, length, size = check.args
        ends = [checked(end, size, *subject_of(check)) for end in (start, start + (length - 1))]
        self._expressions.check(ends, frame, length > 0)

    def _pass_through(self, stmt: tirx.Stmt, frame: Frame) -> None:
        found = self._expressions.scalar(stmt, replace(frame, conditions=()), at_any_cost=True)
        if found is None or frame.conditions:
            raise error_at(
                stmt,
                "unsupported",
                "this statement needs scalars, but depends on a value that `T.Parallel` "
                "computes in a vector register",
                help="store that value in a UB buffer, and read it from there",
            )
        self.out.emit(found)

    def _bind(self, stmt: tirx.Bind, frame: Frame) -> None:
        name, found = stmt.var, None
        is_required = name in self._demand.required
        if is_required or name in self._demand.preferred:
            found = self._expressions.scalar(stmt.value, frame, at_any_cost=is_required)
        value = self._expressions.value(stmt.value, frame) if found is None else Value(found)
        self.out.names[name] = self.out.named(name.name, value)

    def _assign(self, stmt: tirx.BufferStore, frame: Frame) -> None:
        variable, expressions = stmt.buffer, self._expressions
        if variable not in self._own:
            raise error_at(
                stmt,
                "misplaced",
                f"`{variable.name}` is declared outside this SIMD region, which can only read it",
                help="declare it inside the region, or keep the value in a UB buffer of shape (1,)",
            )
        if variable not in self.out.cells:
            self._pass_through(stmt, frame)
        elif variable in frame.partials and (update := match_update(stmt)) is not None:
            take(self.out, frame.partials[variable], expressions.vector(update.term, frame), frame)
        else:
            value = expressions.value(stmt.value, frame)
            mask = frame.mask_since(self.out.cells[variable].home)
            if mask is not None:
                old = frame.vector(self.out.read(variable))
                chosen = self.out.charge(tirx.Select(mask, frame.vector(value), old))
                value = Value(chosen, frame.level)
            self.out.write(variable, value)

    def _store(self, stmt: tirx.BufferStore, frame: Frame) -> None:
        store = self._expressions.store(stmt, self._expressions.value(stmt.value, frame), frame)
        call = store.value
        if vector.op_name(call) == "scatter" and stmt in self._sites:
            marked = ir.Call(
                call.op, call.args, {vector.SITE: self._sites[stmt]}, None, call.span, call.ty
            )
            store = tirx.Evaluate(marked, store.span)
        self.out.emit(store)

    def _branch(self, stmt: tirx.IfThenElse, frame: Frame) -> None:
        expressions, found = self._expressions, None
        if has_intrinsics(stmt) or not self._demand.variables.isdisjoint(stored(stmt)):
            found = expressions.scalar(stmt.condition, frame, at_any_cost=True)
        test = expressions.value(stmt.condition, frame) if found is None else Value(found)
        known = tabulate(test.expr, {}) if test.is_scalar else None
        if known is not None:
            self.block(stmt.then_case if known else stmt.else_case, frame)
            return
        test = self.out.named("condition", test)
        self._side(stmt.then_case, test, frame)
        if stmt.else_case is not None:
            self.out.span = stmt.span
            self._side(stmt.else_case, expressions.apply(tirx.Not, [test], frame), frame)

    def _side(self, body: tirx.Stmt, test: Value, frame: Frame) -> None:
        if not test.is_scalar:
            self.block(body, frame.when(test))
            return
        # A branch would cost the loops around it their hardware form. A loop of 0 or 1 does not.
        head = Loop("taken", Affine.of(tirx.Cast(INDEX, test.expr)), self.out.span, True, most=1)
        changes = self._loops.changed_cells(body, frame)
        self.out.repeat(head, frame, changes, lambda _trip, within: self.block(body, within))
