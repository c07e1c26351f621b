"""Questions about the body of a SIMD region: its accesses, its intrinsics and its registers."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.ir.buffers import UB, is_memory, scope_of
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.checks import CHECK_RANGE, CHECKED
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence
from ascend_lang.tir_passes.ir.values import element_type


def tile_accesses(stmt: tirx.Stmt, context: Context) -> list[Access]:
    """What part of a region reads and writes in memory. Registers and variables are left out."""
    return [access for access in accesses(stmt, context) if is_memory(access.buffer)]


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


@memoised
def has_intrinsics(node: Any) -> bool:
    """Whether `node`, whose tile operations are already loops, works on registers by itself."""
    found = collect(node, (ir.Call, ir.Var))
    return any(_is_foreign(n) if isinstance(n, ir.Call) else _lanes(n) > 1 for n in found)


def has_own_intrinsics(body: tirx.Stmt) -> bool:
    """Whether vector TIR holds the user's intrinsics, which the optimiser leaves as written."""
    return any(_is_foreign(c) and vector.op_name(c) is None for c in collect(body, ir.Call))


def _is_foreign(call: ir.Call) -> bool:
    return op_name(call) not in (None, CHECKED, CHECK_RANGE) and maths_name(call) is None


def registers_of(var: ir.Var) -> int:
    """The vector registers that a name or a variable fills. Scalars, masks and tiles fill none."""
    if _lanes(var) == 1 or element_type(var) is BOOL:
        return 0
    return max(1, _lanes(var) // element_type(var).lanes)


@memoised
def _lanes(var: ir.Var) -> int:
    if tirx.is_buffer_var(var):
        return int(var.dtype.lanes)
    return int(var.ty.dtype.lanes) if isinstance(var.ty, ir.PrimType) else 1
