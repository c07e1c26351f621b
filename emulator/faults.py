"""The error that a running program raises."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import PurePath
from typing import Any

from ascend_lang.emulator.source import Location
from ascend_lang.tracebacks import ShortTraceback

FAULT_CODES = (
    "out-of-bounds",
    "misaligned",
    "uninitialized",
    "undefined-behaviour",
    "non-finite",
    "unwritten-output",
    "race",
    "missing-barrier",
    "missing-flush",
    "flag-misuse",
    "deadlock",
    "step-limit",
    "assert",
)
"""Every `code` that a `Fault` can have."""
UNIGNORABLE = frozenset({"deadlock", "step-limit"})


class Ignored(frozenset[str]):
    """The reports to run past: `code` anywhere, `code@line`, or `code@file:line`."""

    @property
    def codes(self) -> set[str]:
        """Those that are ignored on at least one line."""
        return {entry.partition("@")[0] for entry in self}

    def covers(self, code: str, at: Location | None) -> bool:
        if code in self or at is None:
            return code in self
        return f"{code}@{at.line}" in self or self.entry(code, at) in self

    @staticmethod
    def entry(code: str, at: Location) -> str:
        return f"{code}@{PurePath(at.file).name}:{at.line}"


@dataclass(eq=False, repr=False)
class Fault(ShortTraceback):
    """The running program is at fault.

    A check may raise one that has no location or core; the core that was running adds them.
    """

    code: str
    reason: str
    _: KW_ONLY
    buffer: str | None = None
    element: int | None = None  # the first bad one, counted from the start of the buffer
    location: Location | None = None
    other: Location | None = None  # a race's earlier access, or where undefined data came from
    notes: list[str] = field(default_factory=list)
    remedy: str | None = None
    core: int | None = None
    device: int | None = None
    operands: tuple[Any, ...] = ()  # those from which a `non-finite` value was made
    # That core's buffers by name, as `numpy.ma` arrays that are masked where they are undefined.
    tiles: dict[str, Any] = field(default_factory=dict)

    @property
    def line(self) -> int | None:
        """The number of the line of Ascend C."""
        return self.location.line if self.location else None

    @property
    def python_line(self) -> str | None:
        """The line that the Ascend C came from, as `softmax.py:14 | T.copy(...)`."""
        return self.location.origin if self.location else None

    def __str__(self) -> str:
        lines = [f"fault[{self.code}]: {self.reason}"]
        if self.location:
            lines += quote(self.location)
        facts = {
            "device {}": self.device,
            "core {}": self.core,
            "buffer `{}`": self.buffer,
            "element {}": self.element,
        }
        known = [label.format(value) for label, value in facts.items() if value is not None]
        if known:
            lines.append("  " + ", ".join(known))
        lines += [f"  {line}" for note in self.notes for line in note.splitlines()]
        if self.remedy:
            lines.append(f"  help: {self.remedy}")
        return "\n".join(lines)


def quote(location: Location) -> list[str]:
    """A line of Ascend C, and under it the Python line that it came from."""
    lines = [f"  {location.file}:{location.line} | {location.text.strip()}"]
    if location.origin:
        lines.append(f"    from {location.origin}")
    return lines


def cite(fault: Fault, heading: str, other: Location | None) -> Fault:
    """Give a fault its `other` place, with a note that quotes that line."""
    fault.other = other
    fault.notes.append(note_at(heading, other))
    return fault


def note_at(heading: str, location: Location | None) -> str:
    """A note for a fault that points at a second line."""
    return "\n".join([f"{heading}:", *quote(location)]) if location else heading
