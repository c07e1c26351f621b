"""An upper bound on each loop's trip count, from the names, variables and conditions around it."""

from collections.abc import Iterator

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir.buffers import VARIABLE, scope_of
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, statements
from ascend_lang.tir_passes.ir.values import constant, element_type, known_int


def trip_limits(body: tirx.Stmt, facts: Facts) -> dict[ir.Var, int]:
    """By counter, for the loops whose extent is not a constant."""
    if all(known_int(loop.extent) is not None for loop in collect(body, tirx.For)):
        return {}
    ranges: dict[ir.Var, tuple[int, int]] = {}  # of all that is assigned to each variable
    for stmt, known in _with_facts(body, facts):
        if isinstance(stmt, tirx.BufferStore) and _is_integer_variable(stmt.buffer):
            ends = (*known.extremes(stmt.value), *ranges.get(stmt.buffer, ()))
            ranges[stmt.buffer] = min(ends), max(ends)

    def clamped(load: ir.TensorLoad) -> ir.Expr:
        if load.source not in ranges:
            return load
        low, high = (constant(end, element_type(load)) for end in ranges[load.source])
        return tirx.Min(tirx.Max(load, low), high)

    places = _with_facts(rewrite(body, (ir.TensorLoad, clamped)), facts)
    return {s.loop_var: known.highest(s.extent) for s, known in places if isinstance(s, tirx.For)}


def _is_integer_variable(buffer: ir.Var) -> bool:
    is_scalar = scope_of(buffer) == VARIABLE and buffer.dtype.lanes == 1
    return is_scalar and element_type(buffer).is_integer


def _with_facts(body: tirx.Stmt, facts: Facts) -> Iterator[tuple[tirx.Stmt, Facts]]:
    for stmt in statements(body):
        yield stmt, facts
        for inner, known in scalar_bodies(stmt, facts):
            yield from _with_facts(inner, known)
