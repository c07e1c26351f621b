"""Whether intrinsics write the same elements of a buffer in every iteration of a loop.

Which elements an intrinsic writes is hard to tell. But if its address and masks are loop-invariant,
and the writes come before the reads, then no iteration can see what an earlier one wrote.
"""

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.varying import ValueFlow
from ascend_lang.tir_passes.ir.buffers import memory_of
from ascend_lang.tir_passes.ir.calls import calls_of
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import bodies, collect, free_variables, variables


def has_invariant_writes(loop: tirx.Stmt, names: set[ir.Var]) -> bool:
    """Whether `names`, a buffer and its views, are used only by such intrinsics, then copied."""
    if collect(loop.body, (tirx.Break, tirx.Continue)):
        return False
    flow = ValueFlow(loop.body)
    varying = flow.affected_by(_changing_inputs(loop))
    users = [
        step
        for step in flow.steps
        if not (bodies(step.stmt) or isinstance(step.stmt, tirx.DeclBuffer))
        and not names.isdisjoint(variables(step.stmt))
    ]
    while users and isinstance(op := tile_op(users[-1].stmt), Copy) and op.dst.source not in names:
        users.pop()
    for step in users:
        calls = calls_of(step.stmt, intrinsics.LOAD, intrinsics.STORE)
        calls = [call for call in calls if call.args[0] in names]
        mentions = sum(var in names for var in collect(step.stmt, ir.Var))
        if len(calls) != mentions or step.control in varying:
            return False
        for call in calls:
            access = intrinsics.memory_accesses(call)[0]  # any others move with it
            masks = [arg for arg in call.args[2:] if str(arg.ty.dtype).startswith("bool")]
            if access.size is None or not varying.isdisjoint(variables([access.offset, *masks])):
                return False
    return True


def _changing_inputs(loop: tirx.Stmt) -> list[ir.Var]:
    """What an iteration may find changed: the counter, memory, and variables from outside."""
    outer = set(free_variables(loop))
    buffers = filter(tirx.is_buffer_var, variables(loop))
    counter = [loop.loop_var] if isinstance(loop, tirx.For) else []
    return [*counter, *(buffer for buffer in buffers if buffer in outer or memory_of(buffer))]
