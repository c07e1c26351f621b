"""Finding the SIMD regions of a kernel, and telling plain statements from intrinsics in them."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir import vector
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, view_bases
from ascend_lang.tir_passes.ir.maths import maths_name
from ascend_lang.tir_passes.ir.ops import op_name
from ascend_lang.tir_passes.ir.regions import SIMD, is_region
from ascend_lang.tir_passes.ir.remember import remembered
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, sequence, with_body
from ascend_lang.tir_passes.parallel.dependence import Context


def rewrite_regions(
    func: tirx.PrimFunc, rule: Callable[[tirx.Stmt, Context], tirx.Stmt]
) -> tirx.PrimFunc:
    """Replace the body of each SIMD region by `rule(body, context)`."""

    def rewritten(stmt: tirx.Stmt, context: Context) -> tirx.Stmt:
        def on_loop(loop: tirx.For, _mutator: Any) -> tirx.Stmt:
            return with_body(loop, rewritten(loop.body, context.inside(loop)))

        def on_attribute(attr: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
            if is_region(attr, SIMD):
                return with_body(attr, rule(attr.body, context))
            return attr if is_region(attr) else mutator.default_mutate(attr)

        return mutate(stmt, (tirx.For, on_loop), (tirx.AttrStmt, on_attribute))

    return with_body(func, rewritten(func.body, Context(view_bases(func.body))))


def with_buffers_first(body: tirx.Stmt) -> tirx.Stmt:
    """Declare UB buffers and views at the top, since the body of a loop may be emitted twice."""
    found = []

    def on_declaration(stmt: tirx.AllocBuffer | tirx.DeclBuffer) -> tirx.Stmt:
        if scope_of(stmt.buffer) != UB:
            return stmt
        found.append(stmt)
        return sequence([])

    rest = rewrite(body, ((tirx.AllocBuffer, tirx.DeclBuffer), on_declaration))
    return sequence([*found, rest])


@remembered
def has_intrinsics(node: Any) -> bool:
    """Whether `node`, whose tile operations are already loops, works on registers by itself."""
    found = collect(node, (ir.Call, ir.Var))
    return any(_is_foreign(n) if isinstance(n, ir.Call) else _lanes(n) > 1 for n in found)


def has_own_intrinsics(body: tirx.Stmt) -> bool:
    """Whether vector TIR holds the user's intrinsics, which the optimiser leaves as written."""
    return any(_is_foreign(c) and vector.op_name(c) is None for c in collect(body, ir.Call))


def _is_foreign(call: ir.Call) -> bool:
    return op_name(call) is not None and maths_name(call) is None


@remembered
def _lanes(var: ir.Var) -> int:
    if tirx.is_buffer_var(var):
        return int(var.dtype.lanes)
    return int(var.ty.dtype.lanes) if isinstance(var.ty, ir.PrimType) else 1
