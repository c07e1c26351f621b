"""Whether intrinsics fill a buffer in the same way in every iteration of a loop.

Which elements an intrinsic writes is hard to tell. But if it is always the same ones, and they
are written before they are read, then no iteration can see what an earlier one wrote.
"""

from collections.abc import Iterator
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.effects import is_memory
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import collect, free_variables, statements, variables

_Guarded = tuple[tirx.Stmt, tuple[ir.Expr, ...]]  # with the conditions and trip counts around it


def has_invariant_writes(loop: tirx.Stmt, names: set[ir.Var]) -> bool:
    """Whether only steady intrinsics touch a buffer and its views, before copies that read it."""
    if collect(loop.body, (tirx.Break, tirx.Continue)):
        return False
    leaves = list(_leaves(loop.body, ()))
    varying = _varying(loop, leaves)
    users = [leaf for leaf in leaves if _depends([leaf[0]], names)]
    while users and isinstance(op := tile_op(users[-1][0]), Copy) and op.dst.source not in names:
        users.pop()
    for stmt, guards in users:
        calls = [
            call
            for call in collect(stmt, ir.Call)
            if any(access.buffer in names for access in intrinsics.memory_accesses(call))
        ]
        if len(calls) != sum(var in names for var in collect(stmt, ir.Var)):
            return False
        for call in calls:
            (access,) = intrinsics.memory_accesses(call)
            masks = [arg for arg in call.args[2:] if str(arg.ty.dtype).startswith("bool")]
            if access.size is None or _depends([*guards, access.offset, *masks], varying):
                return False
    return True


def _leaves(body: tirx.Stmt, guards: tuple[ir.Expr, ...]) -> Iterator[_Guarded]:
    for stmt in statements(body):
        if isinstance(stmt, tirx.AttrStmt):
            yield from _leaves(stmt.body, guards)
        elif bodies := scalar_bodies(stmt, Facts()):
            guard = stmt.extent if isinstance(stmt, tirx.For) else stmt.condition
            for inner, _ in bodies:
                yield from _leaves(inner, (*guards, guard))
        elif not isinstance(stmt, tirx.DeclBuffer):
            yield stmt, guards


def _varying(loop: tirx.Stmt, leaves: list[_Guarded]) -> set[ir.Var]:
    """The variables and registers that may differ from one iteration to the next."""
    varying = {var for var in free_variables(loop) if tirx.is_buffer_var(var)}
    varying.update(filter(is_memory, variables(loop)))
    varying.update([loop.loop_var] if isinstance(loop, tirx.For) else [])
    settled = False
    while not settled:
        before = len(varying)
        for stmt, guards in leaves:
            if isinstance(stmt, tirx.Bind | tirx.BufferStore) and _depends(
                [stmt, *guards], varying
            ):
                varying.add(stmt.var if isinstance(stmt, tirx.Bind) else stmt.buffer)
        settled = len(varying) == before
    return varying


def _depends(nodes: list[Any], varying: set[ir.Var]) -> bool:
    return not varying.isdisjoint(variables(nodes))
