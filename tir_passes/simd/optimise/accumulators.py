"""Makes reductions cheaper: one that only feeds another joins it, and extremes stay in 16 bits."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, F16, F32, S16, ElementType
from ascend_lang.tir_passes.analysis.accesses import is_written, stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import SCAN
from ascend_lang.tir_passes.analysis.updates import combine, is_identity, match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, scope_of
from ascend_lang.tir_passes.ir.ops.maths import maths_call, maths_name
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, uses
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel, perfect_nest
from ascend_lang.tir_passes.loops.reductions import Accumulator

_EXTREMES = ("max", "min")
_LONG_ROW = 512  # a signed extreme has to be widened to cross lanes, which only a long row repays


@dataclass(frozen=True)
class _Reduction:
    """A variable that starts as the identity, and that only one parallel loop combines into."""

    variable: ir.Var
    kind: LaneReduction
    start: list[tirx.Stmt]  # its declaration, and its first value
    loop: tirx.For
    terms: dict[tirx.BufferStore, ir.Expr]

    def with_updates(self, update: Callable[[ir.Expr, ir.Span], tirx.Stmt]) -> tirx.Stmt:
        def on_store(store: tirx.BufferStore, _mutator: object) -> tirx.Stmt:
            return update(self.terms[store], store.span) if store in self.terms else store

        return traverse.mutate(self.loop, (tirx.BufferStore, on_store))


def simplify_reductions(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    def on_loop(loop: tirx.For) -> tirx.Stmt:
        return traverse.with_body(loop, _joined(loop.body)) if _is_plain(loop) else loop

    joined = rewrite(body, (tirx.For, on_loop))
    return rewrite(joined, (tirx.SeqStmt, lambda block: _narrowed(block, context)))


def _is_variable(var: ir.Var) -> bool:
    return tirx.is_buffer_var(var) and scope_of(var) == VARIABLE


def _is_plain(stmt: tirx.Stmt) -> bool:
    loops = collect(stmt, tirx.For)
    return is_parallel(stmt) and not any(SCAN in loop.annotations for loop in loops)


def _reductions(body: list[tirx.Stmt]) -> Iterator[_Reduction]:
    users: dict[ir.Var, list[tirx.Stmt]] = {}
    for stmt in body:
        for variable in filter(_is_variable, traverse.variables(stmt)):
            users.setdefault(variable, []).append(stmt)
    for variable, found in users.items():
        if len(found) < 3 or any(variable in stored(later) for later in found[3:]):
            continue
        declaration, first, loop = found[:3]
        is_new = isinstance(declaration, tirx.AllocBuffer) and isinstance(first, tirx.BufferStore)
        if not is_new or not first.buffer.same_as(variable) or not _is_plain(loop):
            continue
        stores = [s for s in collect(loop, tirx.BufferStore) if s.buffer.same_as(variable)]
        reads = [load for load in collect(loop, ir.TensorLoad) if load.source.same_as(variable)]
        updates = {store: update for store in stores if (update := match_update(store))}
        kinds = {update.kind for update in updates.values()}
        is_plain = len(reads) == len(updates) == len(stores) and len(kinds) == 1
        if is_plain and is_identity(kind := kinds.pop(), first.value):
            terms = {store: update.term for store, update in updates.items()}
            if all(element_type(term) is element_type(variable) for term in terms.values()):
                yield _Reduction(variable, kind, [declaration, first], loop, terms)


def _joined(block: tirx.Stmt) -> tirx.Stmt:
    """The body of a parallel loop, in which rows' totals are not made just to be added up."""
    body, own = statements(block), traverse.defined_variables(block)
    for inner in _reductions(body):
        holders, steps = [inner.variable], []
        for stmt in body[body.index(inner.loop) + 1 :]:
            if any(uses(stmt, holder) for holder in holders):
                steps.append(stmt)
                if isinstance(stmt, tirx.Bind) and _is_held(stmt.value, holders, inner.kind):
                    holders.append(stmt.var)
        if len(steps) != len(holders) or not isinstance(last := steps[-1], tirx.BufferStore):
            continue
        update, outer = match_update(last), last.buffer
        if not update or update.kind != inner.kind or not _is_variable(outer) or outer in own:
            continue
        if _is_held(update.term, holders, inner.kind) and update.term.ty == outer[0].ty:
            merged = inner.with_updates(Accumulator(outer, inner.kind, last.span).take)
            kept = [stmt for stmt in body if stmt not in (*inner.start, *steps)]
            return _joined(sequence(merged if s.same_as(inner.loop) else s for s in kept))
    return block


def _is_held(value: ir.Expr, holders: list[ir.Var], kind: LaneReduction) -> bool:
    """Whether `value` is what one of `holders` has. Widening an extreme does not change it."""
    value = value.value if kind in _EXTREMES and _is_widening(value) else value
    name = value.source if isinstance(value, ir.TensorLoad) else value
    return any(map(name.same_as, holders))


def _is_widening(value: ir.Expr) -> bool:
    is_cast = isinstance(value, tirx.Cast) and element_type(value) is F32
    return is_cast and element_type(value.value) in (F16, BF16)


def _narrowed(block: tirx.Stmt, context: Context) -> tirx.Stmt:
    """Find extremes of 16-bit floats without widening each one."""
    body = statements(block)
    for found in _reductions(body):
        if found.kind in _EXTREMES and (steps := _in_16_bits(found, context)) is not None:
            at = body.index(found.loop)
            return _narrowed(sequence([*body[:at], *steps, *body[at + 1 :]]), context)
    return block


def _in_16_bits(found: _Reduction, context: Context) -> list[tirx.Stmt] | None:
    """Magnitudes are compared as integers, which the chip can reduce. NaN is then the largest."""
    binds = {bind.var: bind.value for bind in collect(found.loop, tirx.Bind)}

    def source(term: ir.Expr, is_magnitude: bool = False) -> tuple[ir.Expr, bool]:
        if maths_name(term) == "abs":
            return source(term.args[0], True)
        if _is_widening(term):
            return source(term.value, is_magnitude)
        if term in binds and element_type(term) is F32:
            read = filter(tirx.is_buffer_var, traverse.variables(binds[term]))
            if not any(is_written(found.loop, buffer, context=context) for buffer in read):
                return source(binds[term], is_magnitude)
        return term, is_magnitude

    sources = {term: source(term) for term in found.terms.values()}
    forms = {(element_type(value), is_magnitude) for value, is_magnitude in sources.values()}
    (element, is_magnitude), wide = next(iter(forms)), element_type(found.variable)
    if len(forms) > 1 or element not in (F16, BF16):
        return None
    nest = perfect_nest(found.loop)
    length = math.prod(_LONG_ROW if (n := known_int(each.extent)) is None else n for each in nest)
    if found.kind != "max" if is_magnitude else wide is element or length < _LONG_ROW:
        return None
    name, span = f"{found.variable.name}_narrow", found.loop.span
    total = Accumulator.new(name, found.kind, S16 if is_magnitude else element, span)

    def take(term: ir.Expr, at: ir.Span) -> tirx.Stmt:
        value = sources[term][0]
        if is_magnitude:
            value = tirx.BitwiseAnd(_as(S16, value), constant(S16.highest, S16))
        return total.take(value, at)

    result = total.value
    is_certain = all((known_int(each.extent) or 0) > 0 for each in nest)
    if is_magnitude and not (is_certain and found.terms.keys() & statements(nest[-1].body)):
        # With no term at all, the result is minus infinity, whose bits are a negative integer.
        lowest = np.array(-math.inf, element.numpy).view(np.int16)
        result = combine("max", result, constant(int(lowest), S16))
    finish = assign(found.variable, converted(_as(element, result), wide), span)
    return [total.start(), found.with_updates(take), finish]


def _as(element: ElementType, value: ir.Expr) -> ir.Expr:
    is_same = element_type(value) is element
    return value if is_same else maths_call("reinterpret", value, dtype=element.name)
