"""Finding the SIMD regions of a kernel, and telling plain statements from intrinsics in them."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir import vector
from ascend_lang.tir_passes.ir.buffers import view_bases
from ascend_lang.tir_passes.ir.maths import maths_name
from ascend_lang.tir_passes.ir.regions import SIMD, is_region
from ascend_lang.tir_passes.ir.traverse import collect, mutate, with_body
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


def has_intrinsics(node: Any) -> bool:
    """Whether `node`, whose tile operations are already loops, works on registers by itself."""
    for found in collect(node, (ir.Call, ir.Var)):
        if isinstance(found, ir.Call):
            if maths_name(found) is None:
                return True
        elif _lanes(found) > 1:
            return True
    return False


def has_own_intrinsics(body: tirx.Stmt) -> bool:
    """Whether vector TIR holds the user's intrinsics, which the optimiser leaves as written."""
    calls = collect(body, ir.Call)
    return any(maths_name(call) is None and vector.op_name(call) is None for call in calls)


def _lanes(var: ir.Var) -> int:
    if tirx.is_buffer_var(var):
        return int(var.dtype.lanes)
    return int(var.ty.dtype.lanes) if isinstance(var.ty, ir.PrimType) else 1
