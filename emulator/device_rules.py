"""Reports on valid C++ that a device or its compiler refuses, or may get wrong."""

import copy
import inspect
import warnings
from collections.abc import Iterable

from ascend_lang.emulator.faults import Ignored, quote
from ascend_lang.emulator.source import Location, SourceError

RULE_CODES = (
    "reserved-memory",
    "unfinished-work",
    "uncached-signal",
    "scalar-in-vector-loop",
    "varying-bound",
    "wide-division",
    "vector-stack",
    "thread-stack",
    "scalar-stack",
    "scalar-cast",
    "struct-copy",
    "print-format",
    "scalar-print",
    "unpaired-flag",
    "address-register",
    "register-index",
    "register-overlap",
    "unaligned-registers",
    "merging-duplicate",
    "tensor-overlap",
)
"""Every `code` that a `DeviceRuleError` or a `DeviceWarning` can have."""


class Report(SourceError):
    """The text breaks the rule `code`."""

    def __init__(self, code: str, reason: str, location: Location, remedy: str) -> None:
        super().__init__(reason, location)
        self.args = code, reason, location, remedy
        self.code, self.remedy, self.python_line = code, remedy, location.origin

    def __str__(self) -> str:
        kind = "warning" if isinstance(self, Warning) else "error"
        notes = [f"  {line}" for note in self.notes for line in note.splitlines()]
        heading = f"{kind}[{self.code}]: {self.reason}"
        return "\n".join([heading, *quote(self.location), *notes, f"  help: {self.remedy}"])


class DeviceRuleError(Report):
    """The device's compiler refuses the text, or the device cannot hold it."""


class DeviceWarning(Report, UserWarning, RuntimeWarning):
    """The text may fail on a device, but the evidence is too thin to refuse it.

    Where a filter turns it into an error, it is caught like any other `SourceError`.
    """


def give_warnings(found: Iterable[DeviceWarning], ignore: Ignored) -> None:
    """Warn in the order of the text, at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("ascend_lang."):
        level, frame = level + 1, frame.f_back
    for warning in sorted(found, key=lambda each: (each.file, each.line, each.code)):
        if not ignore.covers(warning.code, warning.location):
            warnings.warn(copy.copy(warning), stacklevel=level)  # a filter may raise it
