"""Runs a probe in a process of its own, so that a hang or a fault spoils no other."""

import contextlib
import tempfile
from typing import Literal, NamedTuple

from ascend_lang.device.child import Child, ChildError
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.launcher import Device
from ascend_lang.doctor.probe import Probe


class Outcome(NamedTuple):
    state: Literal["passed", "failed", "not run"]
    detail: str = ""


def outcome_of(probe: Probe, device: Device, seconds: float) -> Outcome:
    # An empty cache makes the compiler work each time, and keeps probes out of the user's own.
    with (
        tempfile.TemporaryDirectory(prefix="ascend-lang-") as cache,
        contextlib.closing(Child({"ASCEND_LANG_CACHE_DIR": cache})) as child,
    ):
        try:
            child.call(probe.check, device, seconds=seconds)
        except (AssertionError, ChildError, DeviceError) as error:
            return Outcome("failed", str(error))
    if probe.prints not in child.output:
        return Outcome("failed", f"it did not print {probe.prints!r}")
    return Outcome("passed")
