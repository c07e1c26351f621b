"""Runs a launch the fastest way that gives the reference's result.

An attempt starts from the caller's arrays and changes nothing outside itself. When a fast one meets
a fault or a doubt, the next one is more careful, so that every report comes from a core that ran
alone, one instruction at a time.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable

import numpy as np

from ascend_lang.emulator.execution.launch import REFERENCE, Launch, Strategy
from ascend_lang.emulator.execution.scheduler import Scheduler
from ascend_lang.emulator.fast.per_core import Doubt
from ascend_lang.emulator.faults import Fault


def run_here(launch: Launch) -> None:
    Scheduler(launch).run()


def run_attempts(
    prepare: Callable[[Strategy], Launch],
    strategy: Strategy,
    run: Callable[[Launch], None] = run_here,
) -> Launch:
    """`prepare` makes a launch, on fresh memory, for a strategy. Returns the one that ended."""
    fallbacks: dict[str, None] = {}
    while True:
        launch = prepare(strategy)
        launch.fallbacks.update(fallbacks)
        launch.progress.restart(" again, more carefully" if fallbacks else "")
        try:
            with np.errstate(all="ignore"):
                run(launch)
        except Doubt as doubt:
            fallbacks[str(doubt)] = None
            strategy = strategy._replace(lockstep=False) if strategy.lockstep else REFERENCE
        except Fault as fault:
            careful = _more_careful(launch, fault)
            if careful is None:
                _publish(launch)
                raise fault.with_traceback(None) from None
            fallbacks[f"a faster way suspected a fault ({fault.code})"] = None
            strategy = careful
        else:
            _publish(launch)
            return launch
        finally:
            launch.progress.clear()


def _more_careful(launch: Launch, fault: Fault) -> Strategy | None:
    """None if the fault stands as it is."""
    if fault.code == "step-limit":  # it would take as long again, and say the same
        return None
    if launch.strategy.lockstep or launch.ran_ahead:
        return Strategy(lockstep=False, trips=False, unplanned=())
    agent = launch.devices[fault.device or 0].first_agent + (fault.core or 0)
    if agent in launch.strategy.unplanned:
        return None
    return REFERENCE if launch.strategy.unplanned else Strategy(False, False, (agent,))


def _publish(launch: Launch) -> None:
    launch.progress.clear()
    if text := launch.output():
        sys.stdout.write(text)
    for message in launch.warnings:
        warnings.warn(message, RuntimeWarning, stacklevel=5)
