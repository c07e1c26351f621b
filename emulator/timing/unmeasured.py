"""What a launch does that no published measurement covers, so that its price is a guess."""

from collections.abc import Iterable, Iterator, Sequence

from ascend_lang.emulator.execution import events
from ascend_lang.emulator.timing.vector import VectorTiming
from ascend_lang.hardware.target import Memory, Target

SCALAR_ARITHMETIC = "the prices of operations in scalar code"
_MEASURED_FAMILY = "Ascend950PR"


def unmeasured_in(
    logs: Sequence[events.EventLog], functions: Iterable[VectorTiming], target: Target
) -> tuple[str, ...]:
    found = {what for log in logs for event in log.events for what in _in_event(event)}
    found.update(what for timing in functions for what in timing.unmeasured)
    if not target.name.startswith(_MEASURED_FAMILY):
        found.add(f"the clock and the bandwidth of an {target.name}")
    return tuple(sorted(found))


def _in_event(event: events.Event) -> Iterator[str]:
    match event:
        case events.CopyEvent(is_remote=True) | events.SignalEvent(is_remote=True):
            yield "the links between devices"
        case events.CopyEvent(has_loops=True):
            yield "copies with loops, or along N axes"
        case events.CopyEvent(gm_runs=runs) if runs:
            if runs.run_bytes < min(events.L2_LINE_BYTES, runs.size):
                yield f"copies in bursts of under {events.L2_LINE_BYTES} bytes"
        case events.CopyEvent() if event.route.destination is Memory.UB:
            yield "copies within the UB"
        case events.LoadEvent():
            yield "scalar loads from GM"
        case events.SyncEvent(kind="cross-core wait"):
            yield "barriers over all cores"
        case events.SimtEvent():
            if any(work.calls for work in event.work.values()):
                yield "maths and warp functions in threads"
