"""Questions about the body of a SIMD region: its accesses, its intrinsics and its registers."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index
from ascend_lang.tir_passes.ir.buffers import UB, is_memory, loads_and_stores, scope_of
from ascend_lang.tir_passes.ir.calls import calls_of, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import intrinsics, vector
from ascend_lang.tir_passes.ir.ops.checks import CHECK_RANGE, CHECKED, SHOW
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.traverse import collect, mutate, rewrite, sequence, substitute, uses
from ascend_lang.tir_passes.ir.values import element_type, known_int

_INDEX_NODES = (
    *(tirx.Add, tirx.Sub, tirx.Mul, tirx.FloorDiv, tirx.FloorMod, tirx.Min, tirx.Max, tirx.Cast),
    *(tirx.EQ, tirx.NE, tirx.LT, tirx.LE, tirx.GT, tirx.GE, tirx.And, tirx.Or, tirx.Not),
)


def tile_accesses(stmt: tirx.Stmt, context: Context) -> list[Access]:
    """What part of a region reads and writes in memory. Registers and variables are left out."""
    found = accesses(stmt, context, inline=bool(calls_of(stmt, intrinsics.STORE)))
    return [access for access in found if is_memory(access.buffer)]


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
    return any(_is_foreign(n) if isinstance(n, ir.Call) else lanes_in(n) > 1 for n in found)


def has_own_intrinsics(body: tirx.Stmt) -> bool:
    """Whether vector TIR holds the user's intrinsics, which the optimiser leaves as written."""
    return any(_is_foreign(c) and vector.op_name(c) is None for c in collect(body, ir.Call))


def _is_foreign(call: ir.Call) -> bool:
    return op_name(call) not in (None, CHECKED, CHECK_RANGE, SHOW) and maths_name(call) is None


def registers_of(var: ir.Var) -> int:
    """The vector registers that a name or a variable fills. Scalars, masks and tiles fill none."""
    if lanes_in(var) == 1 or element_type(var) is BOOL:
        return 0
    return max(1, lanes_in(var) // element_type(var).lanes)


@memoised
def lanes_in(var: ir.Var) -> int:
    """The lanes of a name, or of each element of a buffer."""
    if tirx.is_buffer_var(var):
        return int(var.dtype.lanes)
    return int(var.ty.dtype.lanes) if isinstance(var.ty, ir.PrimType) else 1


def holds_registers(buffer: ir.Var) -> bool:
    return int(buffer.dtype.lanes) > 1


def must_unroll(loop: tirx.For) -> bool:
    """Whether a loop runs at most once, or indexes registers, which have no run-time index."""
    if (extent := known_int(loop.extent)) is None:
        return False
    in_registers = (node for buffer, node in loads_and_stores(loop.body) if holds_registers(buffer))
    return extent <= 1 or any(uses(list(node.indices), loop.loop_var) for node in in_registers)


def unrolled_trip(loop: tirx.For, iteration: int) -> tirx.Stmt:
    """A copy of a loop's body for one iteration, with fresh scalars and folded indices."""
    body, counter = loop.body, loop.loop_var
    scalars = [bind.var for bind in collect(body, tirx.Bind) if vector.lanes_of(bind.var) == 1]
    scalars += [inner.loop_var for inner in collect(body, tirx.For)]
    mapping = {var: ir.Var(var.name, var.ty) for var in scalars}
    for allocation in collect(body, tirx.AllocBuffer):
        if not holds_registers(allocation.buffer):
            mapping[allocation.buffer] = ir.Var(allocation.buffer.name, allocation.buffer.ty)
    mapping[counter] = tirx.const(iteration, counter.ty.dtype)
    simplify = Facts().simplify

    def folded(node: ir.Expr, mutator: Any) -> ir.Expr:
        return simplify(node) if is_index(node) else mutator.default_mutate(node)

    return mutate(substitute(body, mapping), (_INDEX_NODES, folded))
