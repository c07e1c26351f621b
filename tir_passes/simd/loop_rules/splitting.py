"""Moves a loop out of its vector function, if that is the only way to keep the rules for loops.

The loop becomes scalar code, and its body becomes vector functions, in which its counter is an
invariant. This works for any loop, but each call has a cost, so it is the last resort.
"""

from collections.abc import Iterator
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.tir_passes.analysis.accesses import stored, written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, view_bases
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import intrinsics, notes, vector
from ascend_lang.tir_passes.ir.regions import SIMD, is_region, loop, regions, simd_region
from ascend_lang.tir_passes.ir.traverse import sequence, statements, variables
from ascend_lang.tir_passes.loops.nests import with_fresh_names
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate.program import is_condition
from ascend_lang.tir_passes.simd.loop_rules import hoisting
from ascend_lang.tir_passes.simd.loop_rules.handover import hand_over_registers
from ascend_lang.tir_passes.simd.loop_scalars import LoopScalars, ScalarKind, with_register_operand
from ascend_lang.tir_passes.simd.regions import holds_registers, must_unroll, unrolled_trip

_MOVES_OUT = "moves_out"  # annotates a loop, between the two steps of this pass


def split_functions(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Needs: vector TIR, without its barriers.

    Leaves: in the loops of a region, only invariant bounds and the scalars that selection can deal
    with; and no 64-bit division in a region.
    """
    if not regions(func.body, SIMD):
        return func
    bases = view_bases(func.body)
    note = None  # of what the next region reads and writes

    def on_statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        nonlocal note
        if op_name(stmt) == notes.ACCESSES:
            note = stmt
        if not is_region(stmt, SIMD):
            return stmt
        context = Context(bases, facts)
        body = sequence(_marked(stmt.body, context))
        if not any(map(_is_moved_out, statements(body))) and not hoisting.has_wide_division(body):
            return traverse.with_body(stmt, body)
        code = hand_over_registers(_split(body, context, stmt.span), stmt.span)
        return _with_notes(code, note, context)

    return rewrite_scalar_side(func, on_statement, SIMD)


def _marked(body: tirx.Stmt, context: Context) -> Iterator[tirx.Stmt]:
    """The statements of `body`, which no loop of a function encloses, with the loops marked."""
    for stmt in statements(body):
        divides = hoisting.has_wide_division(stmt)
        if not isinstance(stmt, tirx.For):
            if _is_scalar(stmt) and isinstance(stmt, tirx.Bind):
                context.facts.define(stmt.var, stmt.value)
            is_hidden = divides and not _is_scalar(stmt)
            yield from hoisting.with_wide_divisions_named(stmt) if is_hidden else [stmt]
        elif not divides and _keeps_rules(stmt, LoopScalars()):
            yield stmt
        elif any(map(must_unroll, traverse.collect(stmt, tirx.For))):
            yield from _marked(traverse.rewrite(stmt, (tirx.For, _unrolled)), context)
        else:
            *names, stmt = hoisting.with_wide_divisions_named(stmt)
            *invariants, rest = statements(hoisting.with_invariants_first(stmt, context))
            yield from names
            if _keeps_rules(rest, LoopScalars()) and not hoisting.has_wide_division(rest):
                yield from (*invariants, rest)
            else:
                inner = sequence(_marked(stmt.body, context.inside(stmt)))
                yield traverse.annotated(traverse.with_body(stmt, inner), {_MOVES_OUT: 1})


def _unrolled(head: tirx.For) -> tirx.Stmt:
    if not must_unroll(head):
        return head
    return sequence(with_fresh_names(unrolled_trip(head, at)) for at in range(int(head.extent)))


def _keeps_rules(head: tirx.For, scalars: LoopScalars) -> bool:
    if scalars.varies(head.extent):
        return False
    with scalars.inside(head.loop_var, head.extent):
        return all(_is_allowed(stmt, scalars) for stmt in statements(head.body))


def _is_allowed(stmt: tirx.Stmt, scalars: LoopScalars) -> bool:
    if isinstance(stmt, tirx.For):
        return _keeps_rules(stmt, scalars)
    if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
        return True
    if not _is_scalar(stmt):
        return _has_usable_scalars(stmt.value, scalars)
    is_name = isinstance(stmt, tirx.Bind)
    return is_name and scalars.define(stmt.var, stmt.value) <= ScalarKind.VECTOR


def _has_usable_scalars(value: ir.Expr, scalars: LoopScalars) -> bool:
    """Whether each scalar operand in a vector expression is legal, or can be a register instead."""
    for node in traverse.collect(value, (tirx.Broadcast, tirx.Ramp, ir.Call)):
        for operand in _scalar_operands(node):
            kind = scalars.kind(operand)
            if kind is ScalarKind.OUTSIDE or (
                kind is ScalarKind.VECTOR and not _takes_register(node)
            ):
                return False
    return True


def _scalar_operands(node: Any) -> list[ir.Expr]:
    if isinstance(node, tirx.Broadcast):
        return [node.value]
    if isinstance(node, tirx.Ramp):
        return [node.base, node.stride]
    if vector.op_name(node) is None and op_name(node) not in intrinsics.OPS:
        return []
    return [arg for arg in node.args if not tirx.is_buffer_var(arg) and vector.lanes_of(arg) == 1]


def _takes_register(node: ir.Expr) -> bool:
    if op_name(node) != intrinsics.COMPUTE:
        return not isinstance(node, ir.Call) or vector.op_name(node) == "first_lanes"
    is_mask = intrinsics.instruction_of(node) is isa.UPDATE_MASK
    return is_mask or with_register_operand(node) is not None


def _is_scalar(stmt: tirx.Stmt) -> bool:
    """Whether a statement that has no body leaves the vector unit alone."""
    if isinstance(stmt, tirx.Bind):
        return vector.lanes_of(stmt.var) == 1
    is_of_buffer = isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer | tirx.BufferStore)
    return is_of_buffer and not holds_registers(stmt.buffer)


def _is_moved_out(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.For) and _MOVES_OUT in stmt.annotations


def _split(body: tirx.Stmt, context: Context, span: ir.Span | None) -> tirx.Stmt:
    """Scalar code that calls a region for each run of vector statements.

    A scalar statement goes before the run that it stands in, unless it depends on that run.
    """
    done: list[tirx.Stmt] = []
    run: list[tirx.Stmt] = []
    used, changed = set[ir.Var](), set[ir.Var]()  # by the run

    def end_run() -> None:
        if run:
            done.append(simd_region(sequence(run), span))
        for each in (run, used, changed):
            each.clear()

    for stmt in statements(body):
        if _is_moved_out(stmt):
            end_run()
            done.append(_scalar_loop(stmt, _split(stmt.body, context, span)))
        elif not _is_scalar(stmt):
            run.append(stmt)
            used.update(variables(stmt))
            changed.update(map(context.base, written(stmt)))
        elif isinstance(stmt, tirx.AllocBuffer) and scope_of(stmt.buffer) == UB:
            done.append(traverse.annotated(stmt, {notes.COPIES: 1}))
        else:
            if changed.intersection(map(context.base, variables(stmt))) or used & set(stored(stmt)):
                end_run()
            done.append(stmt)
    end_run()
    return sequence(done)


def _scalar_loop(head: tirx.For, body: tirx.Stmt) -> tirx.Stmt:
    if is_condition(head.extent) and not traverse.uses(body, head.loop_var):
        return tirx.IfThenElse(head.extent.value, body, None, head.span)
    return loop(head.loop_var, head.extent, body, head.span)


def _with_notes(code: tirx.Stmt, note: tirx.Stmt | None, context: Context) -> tirx.Stmt:
    """Give each region its share of what the `note` declares for the whole."""
    declared = [] if note is None else notes.declared_accesses(note)

    def on_region(region: tirx.AttrStmt) -> tirx.Stmt:
        used, changed = (set(map(context.base, each(region))) for each in (variables, written))
        reads = [box for box, writes in declared if not writes and box.source in used]
        writes = [box for box, writes in declared if writes and box.source in changed]
        return sequence([notes.accesses(reads, writes, region.span), region])

    return traverse.rewrite(code, (tirx.AttrStmt, on_region))
