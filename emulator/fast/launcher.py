"""Runs a launch the fastest way that gives the plain executor's result.

An attempt starts from the caller's arrays and changes nothing outside itself. If it bails out, the
next attempt batches less. If it meets a fault, the next runs the first core that faults by itself,
so that the report is the plain executor's.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ascend_lang.emulator.device_rules import DeviceWarning, give_warnings
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.cube.scheduler import BlockScheduler
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.scheduler import CoreScheduler
from ascend_lang.emulator.fast.attempt import (
    ALL_CORES,
    CERTAIN_FAULTS,
    REFERENCE,
    Attempt,
    Compiled,
    Strategy,
)
from ascend_lang.emulator.fast.bail_out import BailOut, PlanFault, Split
from ascend_lang.emulator.fast.scheduler import GroupScheduler
from ascend_lang.emulator.fast.tile_loops import FEW_CORES
from ascend_lang.emulator.faults import Fault

_MAX_CUTS = 16
_MAX_REGROUPINGS = 3  # after that many attempts, cores run one at a time


def run_on_one_device(attempt: Attempt) -> None:
    entry = attempt.launch.entry
    if attempt.strategy is not REFERENCE and (reason := _why_cores_take_turns(attempt.launch)):
        attempt.note(reason, "this kernel runs one core at a time", entry.function.location)
    if entry.uses_cube:
        BlockScheduler(attempt.launch, attempt.run_simd).run()
    elif attempt.strategy.plain is ALL_CORES:
        make_core = functools.partial(PlainCore, attempt.launch, attempt.run_simd)
        CoreScheduler(attempt.launch, make_core).run()
    else:
        GroupScheduler(attempt).run()


def _why_cores_take_turns(launch: LaunchState) -> BailOut | None:
    entry = launch.entry
    if entry.uses_cube:
        return BailOut("it uses the cube")
    if launch.core_count <= FEW_CORES:
        return None
    if entry.polls:
        return BailOut("its cores wait for flags in GM", "use a barrier over all cores")
    if entry.depends_on_core_order or entry.takes_tickets:
        reason = "its threads print, or use GM in a way that depends on the order of cores"
        return BailOut(reason, "add up each core's share in the UB, and use an atomic copy")
    return None


def run_attempts(
    prepare: Callable[[], LaunchState],
    strategy: Strategy,
    compiled: Compiled,
    run: Callable[[Attempt], None] = run_on_one_device,
) -> Attempt:
    """`prepare` makes the launch anew, on fresh memory. Returns the attempt that ran to the end."""
    reasons: dict[str, None] = {}  # why the attempts so far were dropped

    def tried(strategy: Strategy) -> tuple[Attempt, BailOut | Fault | None]:
        attempt = Attempt(prepare(), strategy, compiled, reasons.copy())
        attempt.launch.progress.restart(" again, more carefully" if reasons else "")
        try:
            with np.errstate(all="ignore"):
                run(attempt)
        except (BailOut, Fault) as failure:
            return attempt, failure.with_traceback(None)
        finally:
            attempt.launch.progress.clear()
        return attempt, None

    for count in range(sys.maxsize):
        attempt, failure = tried(strategy)
        may_regroup, start = count < _MAX_REGROUPINGS, attempt.launch.entry.function.location
        if failure is None:
            break
        if isinstance(failure, Fault) and failure.code == "race" and attempt.precision.improves():
            continue
        if isinstance(failure, BailOut):
            strategy = _with_less_batching(attempt, failure, may_regroup)
        elif slower := _to_confirm(attempt, failure, may_regroup, lambda x: bool(tried(x)[1])):
            strategy, start = slower, failure.location or start
            failure = BailOut(f"batching suspected a fault ({failure.code})")
        else:
            with suppress(DeviceWarning):  # a filter may make it an error; the fault matters more
                _publish(attempt.launch)
            raise failure from None
        reasons[failure.as_fallback(f"the launch runs again {_manner(strategy)}", start)] = None
    _publish(attempt.launch)
    return attempt


def _with_less_batching(attempt: Attempt, bail_out: BailOut, may_regroup: bool) -> Strategy:
    strategy = attempt.strategy
    cuts = strategy.cuts | attempt.cuts
    if not strategy.batches_cores:
        return (
            Strategy()
            if isinstance(bail_out, Split) or strategy.plain is not ALL_CORES
            else REFERENCE
        )
    if isinstance(bail_out, Split) and may_regroup and len(strategy.cuts) < len(cuts) <= _MAX_CUTS:
        return strategy._replace(cuts=cuts)
    return strategy._replace(batches_cores=False)


def _to_confirm(
    attempt: Attempt, fault: Fault, may_regroup: bool, fails: Callable[[Strategy], bool]
) -> Strategy | None:
    """The strategy under which to look for a fault again. None if it stands as it is."""
    strategy, launch = attempt.strategy, attempt.launch
    core_id = launch.devices[fault.device or 0].first_core_id + (fault.core or 0)
    is_certain = fault.code in CERTAIN_FAULTS and not isinstance(fault, PlanFault)
    is_alone = len(attempt.suspects) <= 1
    if fault.code == "step-limit":  # it would take as long again, and say the same
        return None
    if launch.entry.uses_cube:
        return None if is_certain or strategy is REFERENCE else REFERENCE
    if is_alone and (is_certain or core_id in strategy.interpreted):
        return None
    if strategy.plain is ALL_CORES:
        return REFERENCE if strategy.interpreted else Strategy(interpreted=(core_id,))
    if launch.entry.meets_at_barriers or launch.schedule or not may_regroup:
        attempt.precision.may_overstate = False
        return Strategy()
    block = _first_failing(attempt, fails)
    alone = () if is_certain else (block,)
    return strategy._replace(
        plain=alone, interpreted=alone, cuts=strategy.cuts | {block, block + 1}
    )


def _first_failing(attempt: Attempt, fails: Callable[[Strategy], bool]) -> int:
    """Bisect the group that has faulted. The halves that are run add up to that group once."""
    culprits = attempt.culprits
    blocks = [x for x in culprits.core_ids if x in attempt.suspects] or attempt.suspects
    # An earlier block may still meet a fault later on. The next attempt shows that, and bisects.
    while len(blocks) > 1 and (attempt.strategy.cuts or not culprits.are_sure):
        low, high = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
        blocks = (
            low if fails(attempt.strategy._replace(blocks=range(low[0], low[-1] + 1))) else high
        )
    return blocks[0]


def _manner(strategy: Strategy) -> str:
    if strategy is REFERENCE:
        return "in reference mode"
    return "with its cores in several groups" if strategy.batches_cores else "one core at a time"


def _publish(launch: LaunchState) -> None:
    """Show what the last attempt printed, and its warnings."""
    launch.publish_output()
    give_warnings(launch.warnings.values(), launch.rules.ignore)
