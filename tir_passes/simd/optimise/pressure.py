"""Estimate how many vector registers a piece of vector TIR keeps alive."""

from collections.abc import Callable

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.ir.traverse import statements, variables
from ascend_lang.tir_passes.ir.values import element_type


def registers_of(var: ir.Var) -> int:
    """What a name or a mutable register takes. Scalars, masks and UB buffers take none."""
    dtype = var.dtype if tirx.is_buffer_var(var) else var.ty.dtype
    if dtype.lanes == 1 or element_type(var) is BOOL:
        return 0
    return max(1, int(dtype.lanes) // element_type(var).lanes)


def masks_of(var: ir.Var) -> int:
    return int(element_type(var) is BOOL)


def peak(block: tirx.Stmt, size: Callable[[ir.Var], int]) -> int:
    """The most that the block's own names hold at once."""
    body = statements(block)
    last_use = {var: position for position, stmt in enumerate(body) for var in variables(stmt)}
    alive: set[ir.Var] = set()
    most = 0
    for position, stmt in enumerate(body):
        inner = peak(stmt.body, size) if isinstance(stmt, tirx.For) else 0
        most = max(most, sum(map(size, alive)) + inner)
        if isinstance(stmt, tirx.Bind | tirx.AllocBuffer):
            alive.add(stmt.var if isinstance(stmt, tirx.Bind) else stmt.buffer)
        alive = {var for var in alive if last_use[var] > position}
    return most
