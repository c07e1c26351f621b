"""Places in Ascend C text, and the error that points at one."""

import json
from typing import NamedTuple

from ascend_lang.tracebacks import ShortTraceback


class Location(NamedTuple):
    file: str
    line: int
    column: int
    text: str = ""  # the whole line
    origin: str | None = None  # the Python line it came from: "softmax.py:14 | T.copy(...)"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


BUILT_IN = Location("<built-in>", 1, 1)


class SourceError(ShortTraceback):
    """The text is invalid, or (if `unsupported`) uses something that is not emulated."""

    def __init__(self, reason: str, location: Location, unsupported: bool = False) -> None:
        super().__init__(reason, location, unsupported)
        self.reason = reason
        self.location = location
        self.unsupported = unsupported
        self.file, self.line, self.column = location.file, location.line, location.column
        self.notes: list[str] = []
        self.is_final = False  # so it is no substitution failure, after which another form may fit

    def __str__(self) -> str:
        lines = [f"{self.location}: {self._kind()}: {self.reason}", *_excerpt(self.location)]
        if self.location.origin:
            lines.append(f"  from {self.location.origin}")
        return "\n".join(lines + [f"  {note}" for note in self.notes])

    def _kind(self) -> str:
        return "not emulated" if self.unsupported else "invalid Ascend C"


class MissingHeaderError(SourceError):
    """The text may well be valid, but it needs a file that was not found."""

    def _kind(self) -> str:
        return "missing header"


def source_text(data: bytes) -> str:
    """UTF-8, unless the first bytes say UTF-16. Other encodings lose only non-ASCII characters."""
    return data.decode(json.detect_encoding(data), errors="replace")


def invalid(reason: str, location: Location) -> SourceError:
    return SourceError(reason, location)


def unsupported(reason: str, location: Location) -> SourceError:
    return SourceError(reason, location, unsupported=True)


def _excerpt(location: Location, width: int = 120) -> list[str]:
    """The part of the line around the column, with a caret under it."""
    if not location.text.strip():
        return []
    indent = len(location.text) - len(location.text.lstrip())
    start = max(indent, location.column - width + 20)
    shown = "".join(c if c.isprintable() else " " for c in location.text[start : start + width])
    return [f"  {shown.rstrip()}", f"  {' ' * (location.column - 1 - start)}^"]
