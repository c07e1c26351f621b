"""The words that name a kernel and its arguments: `FILE[:NAME] key=value ...`."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ascend_lang.cli.errors import UsageError, UserError


@dataclass(frozen=True)
class Request:
    path: Path
    name: str | None
    settings: dict[str, str]

    @classmethod
    def of(cls, kernel: str, words: Sequence[str], python_only: bool) -> "Request":
        """Either part of `kernel` may hold colons: `C:\\k.asc:ns::add<float>`."""
        match = re.fullmatch(r"(.*\.(?:py|asc|cpp)):(.*)", kernel, re.IGNORECASE)
        file, name = match.groups() if match else (kernel, None)
        request = cls(Path(file), name or None, _settings(words))
        if (request.is_python and not name) or (python_only and not request.is_python):
            raise UsageError(f"expected FILE.py:NAME, got {kernel!r}")
        if request.is_python or not request.path.is_dir():
            request.path.open("rb").close()  # reports a missing file before TVM is loaded
        return request

    @property
    def is_python(self) -> bool:
        return self.path.suffix.lower() == ".py"

    def require(self, keys: Iterable[str], owner: str) -> None:
        if missing := [key for key in keys if key not in self.settings]:
            raise UserError(f"`{owner}` needs {' '.join(f'{key}=...' for key in missing)}")

    def refuse_unknown(self, known: set[str], owner: str) -> None:
        if unknown := [key for key in self.settings if key not in known]:
            choices = f"; it takes {', '.join(sorted(known))}" if known else ""
            raise UserError(f"`{owner}` has no use for `{unknown[0]}`{choices}")


def _settings(words: Sequence[str]) -> dict[str, str]:
    settings = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or not key.isidentifier():
            raise UsageError(f"expected key=value, got {word!r}")
        if key in settings:
            raise UsageError(f"`{key}` is given twice")
        settings[key] = value
    return settings


def literal(text: str) -> Any:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return text


def number(text: str) -> Any:
    """Like `literal`, but `inf` and `nan` are floats too."""
    return float(text) if text.lstrip("+-") in ("inf", "nan") else literal(text)
