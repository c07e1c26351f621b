"""The timeline as a Chrome trace, which Perfetto opens: a process per core, a thread per pipe."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ascend_lang.emulator.timing.timeline import Machine, Placement, TimeSpan, blocks_per_round
from ascend_lang.hardware.target import Pipe, Target

MAX_EVENTS = 500_000  # beyond this, of blocks that do the same thing only the first is shown


def chrome_trace(name: str, machine: Machine, placements: Sequence[Placement]) -> dict[str, Any]:
    shown, target = placements, machine.target
    if sum(len(x.timeline.spans) + 2 * len(x.timeline.flags) for x in placements) > MAX_EVENTS:
        shown = list({id(x.timeline): x for x in reversed(placements)}.values())[::-1]
    events = [event for core in sorted({x.core for x in shown}) for event in _names(core, machine)]
    flow_ids = itertools.count()
    for placement in shown:
        events += _events(placement, target, flow_ids)
    about = {"kernel": name, "times": "estimated", "blocks": len(placements), "shown": len(shown)}
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": about}


def _thread(pipe: Pipe, target: Target) -> int:
    return [*dict.fromkeys((*target.pipes, *target.cube_pipes))].index(pipe)


def _names(core: int, machine: Machine) -> Iterator[dict[str, Any]]:
    group, slot = divmod(core, machine.shape.size)
    device, group = divmod(group, blocks_per_round(machine.target, machine.shape))
    name = f"device {device}, " * (len(machine.bandwidths) > 1) + f"core {group}"
    name += f": {machine.shape.core_name(slot)}" * bool(machine.shape.cube)
    yield {"ph": "M", "name": "process_name", "pid": core, "args": {"name": name}}
    for pipe in machine.pipes(core):
        names, thread = {"name": f"PIPE_{pipe.name}"}, _thread(pipe, machine.target)
        yield {"ph": "M", "name": "thread_name", "pid": core, "tid": thread, "args": names}


def _events(
    placement: Placement, target: Target, flow_ids: Iterator[int]
) -> Iterator[dict[str, Any]]:
    threads = {pipe: _thread(pipe, target) for pipe in placement.timeline.busy}

    def at(span: TimeSpan) -> dict[str, Any]:
        time = round((placement.start + span.start) / target.clock_mhz, 4)
        return {"pid": placement.core, "tid": threads[span.pipe], "ts": time}

    for span in placement.timeline.spans:
        location = span.location
        details = {"block": placement.block, "line": location.line, "source": location.text.strip()}
        if location.origin:
            details["python"] = location.origin
        duration = round((span.end - span.start) / target.clock_mhz, 4)
        yield {"ph": "X", "name": span.name, **at(span), "dur": duration, "args": details}
    for raised, awaited in placement.timeline.flags:
        name = f"{raised.pipe.name}_{awaited.pipe.name}"
        flow = {"name": name, "cat": "flag", "id": next(flow_ids)}
        # A flow begins inside a slice, and a flag is raised just as its pipe's last one ends.
        yield {"ph": "s", **flow, **at(raised), "ts": max(at(raised)["ts"] - 0.001, 0)}
        yield {"ph": "f", **flow, **at(awaited)}
