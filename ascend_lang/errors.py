"""The error that a wrong kernel raises, and the source positions that it carries."""

import difflib
import linecache
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ascend_lang.tracebacks import ShortTraceback


@dataclass(frozen=True)
class PythonLine:
    """A line of the user's Python."""

    file: str
    line: int
    text: str

    @classmethod
    def at(cls, file: str, line: int) -> "PythonLine":
        return cls(file, line, linecache.getline(file, line).strip())

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line} | {self.text}"


class KernelError(ShortTraceback, ValueError):
    """The kernel is wrong, or cannot be lowered.

    `code` is stable. `file`, `line` and `text` give the user's line, and are None when no line
    is at fault. `help` is a remedy.
    """

    def __init__(
        self,
        code: str,
        message: str,
        *,
        locations: Sequence[PythonLine] = (),
        details: Sequence[str] = (),
        help: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.locations = tuple(locations)  # the kernel's line first, then each macro's
        self.details = tuple(details)
        self.help = help

    @property
    def file(self) -> str | None:
        """The path of the file that holds the line at fault."""
        return self.locations[-1].file if self.locations else None

    @property
    def line(self) -> int | None:
        """The number of the line at fault. In a macro, it is the macro's line."""
        return self.locations[-1].line if self.locations else None

    @property
    def text(self) -> str | None:
        """The source of the line at fault."""
        return self.locations[-1].text if self.locations else None

    def __str__(self) -> str:
        lines = [*map(str, self.locations), *self.details]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n  ".join([f"error[{self.code}]: {self.message}", *lines])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.message), vars(self)


class MissingName(KernelError, AttributeError):
    """A name that we do not have. It is an `AttributeError` too, so `hasattr` keeps working."""


class CompilerBug(RuntimeError):
    """A pass broke its own contract. This is never the user's mistake."""


def spelling_hint(name: str, names: Iterable[str], prefix: str = "") -> str | None:
    """A hint that gives the nearest of `names`, if any is close to `name`."""
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.8)
    return f"did you mean `{prefix}{nearest[0]}`?" if nearest else None
