"""Put scalar code in the form that flags can be placed in.

Leaves: outside regions, only a `Bind`, a store or a plain call reads memory, so that the scalar
pipe's reads are statements of their own. No store reads the tensor that it writes, so that a
barrier fits in between. A loop that may need flags or barriers is left only at the end of its
body, where the iteration has passed them all.
"""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index, scalar_bodies
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import GM, is_memory, scope_of, view_bases
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, with_bodies, with_body
from ascend_lang.tir_passes.ir.values import constant
from ascend_lang.tir_passes.loops.jumps import with_one_exit
from ascend_lang.tir_passes.loops.tile_loops import with_scalars_named
from ascend_lang.tir_passes.options import Options


def simplify_scalar_flow(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    return with_body(func, _block(func.body, Context(view_bases(func))))


def _block(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    return sequence(part for stmt in statements(body) for part in _statement(stmt, context))


def _statement(stmt: tirx.Stmt, context: Context) -> list[tirx.Stmt]:
    if isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == GM:
        return _with_loads_first(stmt, context)
    if isinstance(copy := tile_op(stmt), Copy):
        # Clipping repeats each index, so one that reads memory is read once, before the copy.
        names, named = with_scalars_named(copy, lambda index: not is_index(index), _reads_memory)
        return [*names, named.stmt()] if names else [stmt]
    bodies = [_block(body, context) for body, _ in scalar_bodies(stmt, Facts())]
    if not bodies:
        return [stmt]
    stmt = with_bodies(stmt, bodies)
    if isinstance(stmt, tirx.While) and _reads_memory(stmt.condition):
        stmt = _with_test_in_body(stmt)
    if isinstance(stmt, tirx.For | tirx.While) and not _is_arithmetic(stmt.body):
        stmt = with_one_exit(stmt)
    if isinstance(stmt, tirx.IfThenElse) and _reads_memory(stmt.condition):
        read = _named("taken", stmt.condition, stmt.span)
        return [read, traverse.with_header(stmt, read.var)]
    if isinstance(stmt, tirx.For) and collect(stmt.extent, ir.TensorLoad):
        read = _named("trips", stmt.extent, stmt.span)
        return [read, traverse.with_header(stmt, read.var)]
    return [stmt]


def _with_loads_first(store: tirx.BufferStore, context: Context) -> list[tirx.Stmt]:
    """`H[k] += 1` as `value = H[k] + 1`, and then `H[k] = value`."""
    names: list[tirx.Stmt] = []

    def operand(name: str, value: ir.Expr) -> ir.Expr:
        sources = {context.base(load.source) for load in collect(value, ir.TensorLoad)}
        if context.base(store.buffer) not in sources:
            return value
        names.append(_named(name, value, store.span))
        return names[-1].var

    value, indices = operand("value", store.value), [operand("index", i) for i in store.indices]
    return [*names, tirx.BufferStore(store.buffer, value, indices, store.span) if names else store]


def _reads_memory(node: Any) -> bool:
    return any(is_memory(load.source) for load in collect(node, ir.TensorLoad))


def _named(name: str, value: ir.Expr, span: ir.Span | None) -> tirx.Bind:
    return tirx.Bind(ir.Var(name, str(value.ty.dtype)), value, span)


def _with_test_in_body(loop: tirx.While) -> tirx.Stmt:
    done = _named("done", tirx.Not(loop.condition), loop.span)
    leave = tirx.IfThenElse(done.var, tirx.Break(loop.span), None, loop.span)
    return tirx.While(constant(True, BOOL), sequence([done, leave, loop.body]), loop.span)


def _is_arithmetic(body: tirx.Stmt) -> bool:
    """Whether `body` has no region, copy, call or store to GM, and so no flag or barrier."""
    return GM not in map(scope_of, stored(body)) and not any(
        is_region(s) or op_name(s) for s in collect(body, (tirx.AttrStmt, tirx.Evaluate))
    )
