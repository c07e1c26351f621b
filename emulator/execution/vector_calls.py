"""A core hands a vector function to its vector pipe."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ascend_lang.emulator import simt
from ascend_lang.emulator.execution import events
from ascend_lang.emulator.execution.simd.checked_unit import VectorCall
from ascend_lang.emulator.execution.simd.interpreter import DirectUnit
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import Gang
from ascend_lang.emulator.execution.threads import ThreadTask
from ascend_lang.emulator.fast import per_core as lockstep
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Pipe, Pointer
from ascend_lang.hardware.programming_model import WARP_THREADS


def run_simd(
    gang: Gang,
    function: Callable[..., None],
    arguments: Sequence[Any],
    control: int,
    special: dict[str, int],
) -> None:
    launch = gang.launch
    if gang.is_behind:
        gang.catching_up()
        return
    planned = int(gang.agents[0]) not in launch.strategy.unplanned
    trace, scalars = None, Evaluation(arguments)
    while trace is None:
        inputs = launch.traces.inputs(function, arguments) if planned else frozenset()
        call = _call(gang, function, arguments, control, inputs)
        trace = launch.traces.find(call, scalars, gang.rules, planned)
    outcome = trace.outcome if planned else None
    if isinstance(outcome, str):
        reason = f"the vector function called on line {gang.at.line} is not batched: {outcome}"
        launch.fallbacks[reason] = None
        gang.disband()
    gang.catching_up()
    if isinstance(outcome, tuple):
        plan, summary = outcome
        plan.run(gang, gang.ub, scalars)
    else:
        summary = _run_directly(gang, call, special, trace.verdicts)
    gang.log_ub(gang.pipes.issue(Pipe.V, gang.at), summary.footprints)
    _charge(gang, summary.steps)
    if gang.events is not None:
        size = summary.instructions.total()
        gang.events.append(events.VectorTask(gang.steps, call, size, summary.scalars))
        for name, count in summary.instructions.items():
            gang.instructions[name] += count * len(gang.members)


def _call(
    gang: Gang,
    function: Callable[..., None],
    arguments: Sequence[Any],
    control: int,
    inputs: frozenset[int],
) -> VectorCall:
    """Cores must agree on all but the inputs, for which the call holds the first core's values."""
    values = [
        lockstep.spread(gang, value)[0] if position in inputs else _agreed(value)
        for position, value in enumerate(arguments)
    ]
    marks = [... if n in inputs else lockstep.fingerprint(value) for n, value in enumerate(values)]
    return VectorCall(
        function, tuple(values), control, gang.at, (function, control, *marks), inputs
    )


def _run_directly(
    gang: Gang, call: VectorCall, special: dict[str, int], verdicts: dict[Hashable, bool]
) -> Summary:
    unit = DirectUnit(call, gang.rules, gang.ub, gang.origins, special, gang.show)
    unit.run()
    summary = Summary(unit, verdicts)
    with unit.reporting():
        if hazard := summary.first_real(unit.order.hazards):
            raise hazard.fault()
    return summary


def run_simt(
    gang: Gang,
    function: tree.Function,
    threads: Sequence[Any],
    arguments: Sequence[Any],
    control: int,
) -> None:
    x, y, z = map(int, threads)
    if gang.catching_up():
        return
    task = ThreadTask(gang, control)
    barriers, steps = simt.run(function, (x, y, z), [_per_core(gang, a) for a in arguments], task)
    task.finish()
    gang.launch.progress.copied_bytes += task.gm_bytes
    gang.launch.barriers += barriers
    _charge(gang, steps)
    if gang.events is not None:
        operations = steps * -(-x * y * z // WARP_THREADS)
        gm_bytes = task.gm_bytes // len(gang.members)
        gang.events.append(
            events.ThreadTask(gang.steps, gang.at, function.name, operations, gm_bytes)
        )


def _charge(gang: Gang, steps: int) -> None:
    if gang.launch.entry.may_run_on:  # then the step limit must allow for what its trips cost
        gang.checkpoint -= steps
        gang.vector_steps += steps
    gang.changes += 1
    gang.launch.progress.update()


def _agreed(value: Any) -> Any:
    if isinstance(value, Pointer):
        return value if type(value.address) is int else Pointer(value.buffer, int(value.address))
    return list(map(_agreed, value)) if isinstance(value, list) else lockstep.agreed(value)


def _per_core(gang: Gang, value: Any) -> Any:
    """An argument with an array, over the cores, for each scalar that differs between them."""
    if isinstance(value, Pointer):
        return Pointer(value.buffer, _per_core(gang, value.address))
    if isinstance(value, list):
        return [_per_core(gang, item) for item in value]
    return lockstep.as_array(gang, value) if isinstance(value, lockstep.PerCore) else value
