"""The cycles that one call of a SIMT function takes, if GM's bandwidth does not hold it up."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ascend_lang.emulator.execution.events import L2_LINE_BYTES, EventLog, SimtEvent, ThreadWork
from ascend_lang.emulator.timing.parameters import WARP_OPERATION_CYCLES, Fitted


def cycles_on_core(work: ThreadWork, fitted: Fitted) -> dict[str, float]:
    """By cause. Arithmetic overlaps with accesses to the UB, so only the larger counts."""
    arithmetic = work.operations * WARP_OPERATION_CYCLES + work.divisions * fitted.division
    in_ub = work.ub_passes * fitted.ub_pass
    return {
        "starting the call": fitted.threads_call,
        "barriers": work.barriers * fitted.threads_barrier,
        "atomics on the UB": work.ub_atomics * fitted.ub_atomic,
        **({"UB accesses": in_ub} if in_ub > arithmetic else {"arithmetic": arithmetic}),
    }


def cycles_in_gm(work: ThreadWork, fitted: Fitted) -> dict[str, float]:
    """Under the name of the larger cause. The two partly overlap.

    Warps wait for GM side by side, so only the longest series of waits counts. That is why more
    threads hide more latency. Lines pass one at a time, so scattered accesses cost more.
    """
    waits = work.gm_waits * fitted.threads_wait
    lines = work.gm_lines * fitted.gm_line
    return {"the latency of GM" if waits > lines else "lines of GM": math.hypot(waits, lines)}


def atomic_cycles(work: ThreadWork, fitted: Fitted) -> tuple[float, float]:
    """How long its atomics on GM hold the core and the line, if they are all at one line."""
    at_line = work.gm_atomic_turns * fitted.gm_atomic
    return at_line + work.gm_atomics * fitted.gm_atomic_issue, at_line


def busiest_line_share(logs: Sequence[EventLog]) -> float:
    """The share of all atomics' turns that are at one line. Only turns at the same line queue."""
    calls = (event for log in logs for event in log.events if isinstance(event, SimtEvent))
    starts = defaultdict(list)
    for traffic in {each for event in calls for each in event.atomics}:
        starts[traffic.allocation].append(traffic.starts)
    turns = [np.bincount(np.concatenate(own) // L2_LINE_BYTES, None, 1) for own in starts.values()]
    return float(max((x.max() for x in turns), default=0) / max(sum(x.sum() for x in turns), 1))
