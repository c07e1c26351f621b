"""Divergent branches, split around the barriers that every thread must reach.

`if c: a; barrier; b` becomes `if c: a`, then the barrier, then `if c: b`.
"""

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.walk import is_index
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer, view_address
from ascend_lang.tir_passes.ir.calls import calls_of, op_name
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, statements
from ascend_lang.tir_passes.ir.values import as_index, element_type

_EVERY_THREAD = "ascend.every_thread"


def in_every_thread(steps: list[tirx.Stmt]) -> tirx.Stmt:
    """Mark code around a barrier, so that it is moved out of branches along with that barrier."""
    return tirx.AttrStmt(0, _EVERY_THREAD, as_index(1), sequence(steps))


def without_marks(code: tirx.Stmt) -> tirx.Stmt:
    """Drop the marks of `in_every_thread`, once all the branches are built."""
    return traverse.rewrite(code, (tirx.AttrStmt, lambda s: s.body if _is_marked(s) else s))


def _is_marked(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.AttrStmt) and stmt.attr_key == _EVERY_THREAD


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
    if not calls_of([then] if otherwise is None else [then, otherwise], simt.BARRIER):
        return tirx.IfThenElse(condition, then, otherwise, span)
    decision = []
    if not is_index(condition):
        taken = ir.Var("taken", "bool")
        decision, condition = [tirx.Bind(taken, condition, span)], taken
    sides = _split(condition, then, span), _split(tirx.Not(condition), otherwise, span)
    return sequence([*decision, *sides])


def _split(condition: ir.Expr, body: tirx.Stmt | None, span: ir.Span | None) -> tirx.Stmt:
    result: list[tirx.Stmt] = []
    guarded: list[tirx.Stmt] = []
    variables: dict[ir.Var, ir.Expr] = {}  # for names, which must outlive their piece

    def end_piece() -> None:
        if guarded:
            result.append(tirx.IfThenElse(condition, sequence(guarded), None, span))
            guarded.clear()

    for original in statements(body):
        stmt = traverse.substitute(original, variables) if variables else original
        if isinstance(stmt, tirx.DeclBuffer) and view_address(stmt) is not None:
            message = "T.make_tensor is in a branch that only some threads take, with a barrier"
            raise error_at(stmt, "unsupported", message, help="make the tensor before the branch")
        if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
            result.append(stmt)
        elif isinstance(stmt, tirx.Bind):
            name, dtype = str(stmt.var.name), element_type(stmt.var).name
            variable = new_buffer(name, [1], dtype, VARIABLE, stmt.span)
            variables[stmt.var] = variable[0]
            result.append(tirx.AllocBuffer(variable, span=stmt.span))
            guarded.append(assign(variable, stmt.value, stmt.span))
        elif calls_of(stmt, simt.BARRIER):
            end_piece()
            if op_name(stmt) != simt.BARRIER and not _is_marked(stmt):  # a loop around one
                stmt = traverse.with_body(stmt, _split(condition, stmt.body, span))
            result.append(stmt)
        else:
            guarded.append(stmt)
    end_piece()
    return sequence(result)
