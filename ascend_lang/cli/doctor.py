"""`ascend-lang doctor`."""

import argparse
import os
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ascend_lang.cli.errors import UsageError, UserError
from ascend_lang.device.launcher import Device
from ascend_lang.doctor import report
from ascend_lang.doctor.catalogue import PROBES, UNPROBED
from ascend_lang.doctor.machine import Finding, examine
from ascend_lang.doctor.outcomes import Outcome, outcome_of
from ascend_lang.errors import spelling_hint

_REPORT = "ascend-lang-doctor.json"
_WIDTH = max(map(len, PROBES)) + 2


def execute(options: argparse.Namespace) -> None:
    for name in options.probe:
        if name not in PROBES:
            hint = UNPROBED.get(name) or spelling_hint(name, PROBES)
            raise UsageError(f"there is no probe `{name}`. {hint or 'The manual lists them.'}")
    path = Path(options.output or _REPORT)
    found, devices = examine(options.timeout)
    _show_machine(found, devices)
    device = _chosen(devices, options.device)
    broken = [part for part, finding in found.items() if finding.state == "broken"]

    if device is None or found["compiler"].state != "found":
        reason = "there is no Ascend 950" if device is None else "there is no working compiler"
        device, outcomes = None, dict.fromkeys(PROBES, Outcome("not run", reason))
        print(f"\nNO PROBE RAN, because {reason}. None of our assumptions was tested.")
    else:
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UserError(f"cannot write the report to {path}; choose a file with -o")
        outcomes = _probe(device, found["torch_npu"].state == "found", options)
    outcomes |= {name: Outcome("not run", reason) for name, reason in UNPROBED.items()}
    if device:
        _show_totals(outcomes)

    if device or broken or options.output:
        text = report.as_json(options.release, found, devices, device, outcomes)
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path}. Please read it, and send it to us.")
    failed = [name for name, outcome in outcomes.items() if outcome.state == "failed"]
    problems = {"broken": broken, "probes that failed": failed}
    if broken or failed:
        raise UserError("; ".join(f"{k}: {', '.join(v)}" for k, v in problems.items() if v))


def _chosen(devices: Sequence[Device], number: int | None) -> Device | None:
    usable = {device.number: device for device in devices if device.vector_cores}
    if number is not None and number not in usable:
        known = f"these are: {', '.join(map(str, usable))}" if usable else "there is none"
        raise UsageError(f"device {number} is not an Ascend 950; {known}")
    return next(iter(usable.values()), None) if number is None else usable[number]


def _probe(device: Device, has_torch_npu: bool, options: argparse.Namespace) -> dict[str, Outcome]:
    print(f"\nProbes on device {device.number}")
    outcomes = {}
    for name, probe in PROBES.items():
        if options.probe and name not in options.probe:
            outcomes[name] = Outcome("not run", "it was not chosen")
            continue
        if probe.needs_torch_npu and not has_torch_npu:
            outcomes[name] = Outcome("not run", "it needs torch_npu")
        else:
            outcomes[name] = outcome_of(probe, device, options.timeout)
        _show(name, *outcomes[name])
    return outcomes


def _show_machine(found: Mapping[str, Finding], devices: Sequence[Device]) -> None:
    for part, (state, detail, place) in found.items():
        _show(part, state, f"{detail}\nat {place}" if place else detail)
    for number, name, cores in devices:
        _show(
            f"device {number}", "found", f"{name}, {f'{cores} vector cores' if cores else 'no 950'}"
        )
    if not devices:
        _show("devices", "absent", "")


def _show_totals(outcomes: Mapping[str, Outcome]) -> None:
    for name in UNPROBED:
        _show(name, *outcomes[name])
    totals = Counter(outcome.state for outcome in outcomes.values())
    heading = "" if totals["passed"] or totals["failed"] else "NO PROBE RAN: "
    counts = (f"{totals[state]} {state}" for state in ("passed", "failed", "not run"))
    print(f"\n{heading}{', '.join(counts)}")


def _show(name: str, state: str, detail: str) -> None:
    start = f"{name:{_WIDTH}}{state.upper() if state in ('broken', 'failed') else state:9}"
    print((start + textwrap.indent(detail, " " * len(start)).lstrip()).rstrip(), flush=True)
