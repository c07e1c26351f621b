"""Branches that only some threads take, cut open where all of them must meet at a barrier."""

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.walk import is_index
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.ops import op_name
from ascend_lang.tir_passes.ir.traverse import sequence, statements, substitute, with_body
from ascend_lang.tir_passes.ir.values import as_index, element_type
from ascend_lang.tir_passes.simt import ops


def branch(
    condition: ir.Expr | None,
    then: tirx.Stmt,
    otherwise: tirx.Stmt | None = None,
    span: ir.Span | None = None,
) -> tirx.Stmt:
    """`if`, with the compiler's barriers outside it. A condition of None always holds.

    Needs: inner branches were built by this function too, and loops that hold a barrier run
    equally often in all threads.
    """
    if condition is None:
        return then
    otherwise = otherwise if statements(otherwise) else None
    if not ops.calls([then] if otherwise is None else [then, otherwise], ops.BARRIER):
        return tirx.IfThenElse(condition, then, otherwise, span)
    decision = []
    if not is_index(condition):
        taken = ir.Var("taken", "bool")
        decision, condition = [tirx.Bind(taken, condition, span)], taken
    return sequence(
        [*decision, _cut(condition, then, span), _cut(tirx.Not(condition), otherwise, span)]
    )


def _cut(condition: ir.Expr, body: tirx.Stmt | None, span: ir.Span | None) -> tirx.Stmt:
    result: list[tirx.Stmt] = []
    guarded: list[tirx.Stmt] = []
    variables: dict[ir.Var, ir.Expr] = {}  # names must outlive the piece that gives their value

    def end_piece() -> None:
        if guarded:
            result.append(tirx.IfThenElse(condition, sequence(guarded), None, span))
            guarded.clear()

    for original in statements(body):
        stmt = substitute(original, variables) if variables else original
        if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            result.append(stmt)
        elif isinstance(stmt, tirx.Bind):
            name, dtype = str(stmt.var.name), element_type(stmt.var).name
            variable = new_buffer(name, [1], dtype, VARIABLE, stmt.span)
            variables[stmt.var] = variable[0]
            result.append(tirx.AllocBuffer(variable, span=stmt.span))
            guarded.append(tirx.BufferStore(variable, stmt.value, [as_index(0)], stmt.span))
        elif ops.calls(stmt, ops.BARRIER):
            end_piece()
            is_barrier = op_name(stmt) == ops.BARRIER
            result.append(stmt if is_barrier else with_body(stmt, _cut(condition, stmt.body, span)))
        else:
            guarded.append(stmt)
    end_piece()
    return sequence(result)
