"""Reports on valid C++ that a device or its compiler refuses, or may get wrong."""

import copy
import inspect
import warnings
from collections.abc import Container, Iterable
from typing import TypeAlias

from ascend_lang.emulator.faults import quote
from ascend_lang.emulator.source import Location, SourceError

RULE_CODES = (
    "reserved-memory",
    "scalar-in-vector-loop",
    "varying-bound",
    "vector-stack",
    "thread-stack",
    "scalar-stack",
    "scalar-cast",
    "struct-copy",
    "print-format",
)


class DeviceRuleError(SourceError):
    """The device's compiler refuses the text, or the device cannot hold it."""

    def __init__(self, code: str, reason: str, location: Location, remedy: str) -> None:
        super().__init__(reason, location)
        self.args = code, reason, location, remedy
        self.code, self.remedy, self.python_line = code, remedy, location.origin

    def __str__(self) -> str:
        return _message("error", self)


class DeviceWarning(UserWarning, RuntimeWarning):
    """The text may fail on a device, but the evidence is too thin to refuse it."""

    def __init__(self, code: str, reason: str, location: Location, remedy: str) -> None:
        super().__init__(code, reason, location, remedy)
        self.code, self.reason, self.location, self.remedy = code, reason, location, remedy
        self.file, self.line, self.python_line = location.file, location.line, location.origin
        self.notes: list[str] = []

    def __str__(self) -> str:
        return _message("warning", self)


Report: TypeAlias = DeviceRuleError | DeviceWarning


def _message(kind: str, report: Report) -> str:
    notes = [f"  {line}" for note in report.notes for line in note.splitlines()]
    heading = f"{kind}[{report.code}]: {report.reason}"
    return "\n".join([heading, *quote(report.location), *notes, f"  help: {report.remedy}"])


def give_warnings(found: Iterable[DeviceWarning], ignore: Container[str]) -> None:
    """Warn in the order of the text, at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("ascend_lang."):
        level, frame = level + 1, frame.f_back
    for warning in sorted(found, key=lambda each: (each.file, each.line, each.code)):
        if warning.code not in ignore:
            warnings.warn(copy.copy(warning), stacklevel=level)  # a filter may raise it
