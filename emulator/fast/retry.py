"""Runs a launch the fastest way that gives the plain executor's result.

An attempt starts from the caller's arrays and changes nothing outside itself. If it bails out or
meets a fault, the next attempt batches less. So a report comes from a core that ran alone, one
instruction at a time.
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
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.lockstep import LockstepScheduler
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.fast.strategy import REFERENCE, Attempt, Strategy
from ascend_lang.emulator.faults import Fault


def run_on_one_device(attempt: Attempt) -> None:
    if attempt.launch.entry.uses_cube:
        if attempt.strategy is not REFERENCE:
            attempt.fallbacks["a kernel that uses the cube runs one core at a time"] = None
        BlockScheduler(attempt.launch, attempt.run_simd).run()
    elif attempt.strategy.batches_cores or attempt.strategy.batches_trips:
        LockstepScheduler(attempt).run()
    else:
        make_core = functools.partial(PlainCore, attempt.launch, attempt.run_simd)
        CoreScheduler(attempt.launch, make_core).run()


def run_attempts(
    prepare: Callable[[], LaunchState],
    strategy: Strategy,
    plans: PlanCache,
    run: Callable[[Attempt], None] = run_on_one_device,
) -> Attempt:
    """`prepare` makes the launch anew, on fresh memory. Returns the attempt that ran to the end."""
    reasons: dict[str, None] = {}  # why the attempts so far were dropped
    while True:
        launch = prepare()
        attempt = Attempt(launch, strategy, plans, reasons.copy())
        launch.progress.restart(" again, more carefully" if reasons else "")
        try:
            with np.errstate(all="ignore"):
                run(attempt)
        except BailOut as bail_out:
            reasons[str(bail_out)] = None
            one_core = strategy._replace(batches_cores=False)
            strategy = one_core if strategy.batches_cores else REFERENCE
        except Fault as fault:
            slower = _strategy_to_confirm(attempt, fault)
            if slower is None:
                with suppress(
                    DeviceWarning
                ):  # a filter may make it an error, but the fault matters more
                    _publish(launch)
                raise fault.with_traceback(None) from None
            reasons[f"a faster way suspected a fault ({fault.code})"] = None
            strategy = slower
        else:
            _publish(launch)
            return attempt
        finally:
            launch.progress.clear()


def _strategy_to_confirm(attempt: Attempt, fault: Fault) -> Strategy | None:
    """The strategy under which to look for a fault again. None if it stands as it is."""
    strategy = attempt.strategy
    if fault.code == "step-limit":  # it would take as long again, and say the same
        return None
    if strategy.batches_cores or attempt.has_batched_trips:
        return Strategy(batches_cores=False, batches_trips=False, interpreted=())
    if attempt.launch.entry.uses_cube:
        return None if strategy is REFERENCE else REFERENCE
    core_id = attempt.launch.devices[fault.device or 0].first_core_id + (fault.core or 0)
    if core_id in strategy.interpreted:
        return None
    if strategy.interpreted:  # the fault has moved to another core
        return REFERENCE
    return Strategy(batches_cores=False, batches_trips=False, interpreted=(core_id,))


def _publish(launch: LaunchState) -> None:
    """Show what the last attempt printed, and its warnings."""
    launch.progress.clear()
    if text := launch.output():
        sys.stdout.write(text)
    give_warnings(launch.warnings.values(), launch.rules.ignore)
