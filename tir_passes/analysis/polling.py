"""How a core learns of another's progress: by a call that waits, or by polling a tensor."""

from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import is_written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.varying import ValueFlow
from ascend_lang.tir_passes.ir.buffers import GM, is_memory, is_on_chip, scope_of
from ascend_lang.tir_passes.ir.calls import calls_of, reads_state
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.lowered import called
from ascend_lang.tir_passes.ir.regions import BLOCKS, SIMT, block_loop, regions
from ascend_lang.tir_passes.ir.traverse import bodies, collect, header, variables
from ascend_lang.tir_passes.ir.values import known_int

WAITS = (lowered.ALL_CORES_BARRIER, lowered.CORE_WAITS, lowered.WAIT_MACRO)


class PolledTensors(NamedTuple):
    """The written tensors that cores may use as flags."""

    spun_on: set[ir.Var]  # their values decide when a loop ends
    counters: set[ir.Var]  # the result of an atomic on them is used


def runs_alone(func: tirx.PrimFunc) -> bool:
    """Whether one core has the tensors to itself. Other devices reach only windows, by copies."""
    return known_int(block_loop(func).extent) == 1


def meet_in_step(func: tirx.PrimFunc) -> bool:
    """Whether cores wait only at barriers, and always all at the same one in the same iteration."""
    blocks = block_loop(func)
    flow = ValueFlow(blocks.body)
    waits = [step for step in flow.steps if called(step.stmt) in WAITS]
    unknown = (step for step in flow.steps if _may_differ(step.stmt))
    varying = flow.affected_by([blocks.loop_var, *unknown])
    are_barriers = all(called(step.stmt) == lowered.ALL_CORES_BARRIER for step in waits)
    return are_barriers and varying.isdisjoint(step.control for step in waits)


def _may_differ(stmt: tirx.Stmt) -> bool:
    """Whether it may differ between cores by itself: it loads a value, or can leave a loop."""
    if isinstance(stmt, tirx.For | tirx.While) and collect(stmt, tirx.Break):
        return True
    return reads_state(header(stmt) if bodies(stmt) else stmt)


def polled_tensors(func: tirx.PrimFunc, context: Context) -> PolledTensors:
    if runs_alone(func):
        return PolledTensors(set(), set())
    loops = collect(func.body, tirx.While) + [
        loop
        for loop in collect(func.body, tirx.For)
        if loop.kind != BLOCKS and collect(loop, tirx.Break)
    ]
    tested = (var for loop in loops for var in _decide_exit(loop))
    spun_on = (var for var in tested if is_written(func.body, var, context))
    binds = (bind for region in regions(func.body, SIMT) for bind in collect(region, tirx.Bind))
    counters = (var for bind in binds for var in atomic_targets(bind))
    return PolledTensors(set(map(context.base, spun_on)), set(map(context.base, counters)))


def atomic_targets(code: tirx.Stmt) -> list[ir.Var]:
    """The tensors that threads update atomically. No other call of theirs takes their address."""
    buffers = (call.args[0] for call in calls_of(code, lowered.POINTER))
    return [buffer for buffer in buffers if scope_of(buffer) == GM]


def _decide_exit(loop: tirx.For | tirx.While) -> list[ir.Var]:
    """The tensors whose values, as read in a loop, may end it."""
    tensors = [var for var in variables(loop) if is_memory(var) and scope_of(var) == GM]
    if not tensors:
        return []
    flow = ValueFlow(loop)
    for step in flow.steps:  # one thread may poll, and pass the value on through the UB
        if isinstance(step.stmt, tirx.BufferStore) and is_on_chip(step.stmt.buffer):
            flow.connect(step.stmt.buffer, step.control, *variables(step.stmt.value))
    breaks = (step.control for step in flow.steps if isinstance(step.stmt, tirx.Break))
    sources = flow.sources([flow.steps[0], *breaks])
    return [tensor for tensor in tensors if tensor in sources]
