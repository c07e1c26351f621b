"""Replaces the scalar variables that a loop assigns by names, where their values have a formula.

After `p += 64` on each trip, `p` is its first value plus `64 * i`. A variable that each trip sets
before it reads it needs no more than a name.
"""

from collections import Counter
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, scope_of
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements
from ascend_lang.tir_passes.ir.values import constant, converted, element_type, known_int
from ascend_lang.tir_passes.simd.scalars import ScalarDemand


def substitute_inductions(body: tirx.Stmt) -> tirx.Stmt:
    """Only variables that would be scalars are replaced. The rest live in vector registers."""
    scalars = ScalarDemand.of(body).variables & traverse.defined_variables(body)
    if not scalars:
        return body
    reads = _reads(body)

    def on_loop(loop: tirx.For) -> tirx.Stmt:
        before: list[tirx.Stmt] = []
        after: list[tirx.Stmt] = []
        own_reads = _reads(loop)
        for variable in (each for each in stored(loop) if each in scalars):
            is_read_elsewhere = reads[variable] > own_reads[variable]
            loop = _without_variable(loop, variable, is_read_elsewhere, before, after)
        result = sequence([*before, loop, *after])
        reads.subtract(own_reads)
        reads.update(_reads(result))
        return result

    return rewrite(rewrite(body, (tirx.For, on_loop)), (tirx.SeqStmt, _with_known_starts))


def _with_known_starts(block: tirx.SeqStmt) -> tirx.Stmt:
    """A name for a variable that was set to a constant gets that, which bounds its formula."""
    known, parts = dict[ir.Var, ir.Expr](), []
    for stmt in statements(block):
        is_copy = isinstance(stmt, tirx.Bind) and isinstance(stmt.value, ir.TensorLoad)
        if is_copy and stmt.value.source in known:
            stmt = tirx.Bind(stmt.var, known[stmt.value.source], stmt.span)
        for variable in stored(stmt):
            known.pop(variable, None)
        is_set = isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == VARIABLE
        if is_set and isinstance(stmt.value, tirx.IntImm):
            known[stmt.buffer] = stmt.value
        parts.append(stmt)
    return sequence(parts)


def _reads(stmt: tirx.Stmt) -> Counter[ir.Var]:
    return Counter(load.source for load in collect(stmt, ir.TensorLoad))


def _without_variable(
    loop: tirx.For,
    variable: ir.Var,
    is_read_elsewhere: bool,
    before: list[tirx.Stmt],
    after: list[tirx.Stmt],
) -> tirx.For:
    """`loop` with no store to `variable`, or as it is. It may add to `before` and `after`."""
    parts, element, span = statements(loop.body), element_type(variable), loop.span
    if any(variable in stored(stmt) for stmt in parts if traverse.bodies(stmt)):
        return loop
    first = ir.Var(variable.name, element.name)
    body, last = _with_names(parts, variable, first)
    if not traverse.uses(body, first):
        is_needed = is_read_elsewhere or traverse.uses(loop.extent, variable)
        return loop if is_needed else traverse.with_body(loop, body)
    if not element.is_integer or variable in traverse.defined_variables(loop):
        return loop
    step = _step(traverse.with_body(loop, body), first, last)
    if step is None:
        return loop
    start = ir.Var(f"{variable.name}_start", element.name)
    before.append(tirx.Bind(start, variable[0], span))
    if reads_state(loop.extent):
        extent = ir.Var(f"{loop.loop_var.name}_extent", loop.extent.ty)
        before.append(tirx.Bind(extent, loop.extent, span))
        loop = traverse.with_header(loop, extent)

    def after_trips(trips: ir.Expr) -> ir.Expr:
        return Facts().simplify(start + converted(trips, element) * step)

    known = known_int(loop.extent)
    trips = (
        tirx.Max(loop.extent, loop.min)
        if known is None
        else constant(max(known, 0), element_type(loop.extent))
    )
    after.append(assign(variable, after_trips(trips), span))
    current = tirx.Bind(first, after_trips(loop.loop_var), span)
    return traverse.with_body(loop, sequence([current, body]))


def _with_names(
    parts: list[tirx.Stmt], variable: ir.Var, first: ir.Var
) -> tuple[tirx.Stmt, ir.Var]:
    """A loop's body with a name for each value of `variable`, and the name of the last one."""
    current, done = first, []

    def on_load(load: ir.TensorLoad) -> Any:
        return current if load.source.same_as(variable) else load

    for stmt in parts:
        if traverse.uses(stmt, variable):
            stmt = rewrite(stmt, (ir.TensorLoad, on_load))
        if isinstance(stmt, tirx.BufferStore) and stmt.buffer.same_as(variable):
            current = ir.Var(variable.name, first.ty)
            done.append(tirx.Bind(current, stmt.value, stmt.span))
        elif not (isinstance(stmt, tirx.AllocBuffer) and stmt.buffer.same_as(variable)):
            done.append(stmt)
    return sequence(done), current


def _step(loop: tirx.For, first: ir.Var, last: ir.Var) -> ir.Expr | None:
    """`last - first`, if that is the same on every trip."""
    element, forms = element_type(first), dict[ir.Var, Affine]()
    for stmt in statements(loop.body):
        is_name = isinstance(stmt, tirx.Bind) and stmt.var.ty.dtype.lanes == 1
        if is_name and element_type(stmt.var) is element and not reads_state(stmt.value):
            forms[stmt.var] = Facts().affine(stmt.value, forms)
    step = (forms.get(last, Affine.of(last)) - Affine.of(first)).expr(element)
    changing = {first, *traverse.defined_variables(loop)}
    is_steady = not reads_state(step) and changing.isdisjoint(traverse.variables(step))
    return step if is_steady else None
