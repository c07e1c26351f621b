"""The plain records that the templates render."""

from dataclasses import dataclass, field
from typing import Any

# A kernel that reads or writes a tensor's elements starts with this macro.
NO_AUTO_SYNC = "ASCEND_LANG_NO_AUTO_SYNC"


@dataclass(frozen=True)
class Statement:
    """One line, or the head of a block such as `for (...)` with its body."""

    text: str
    body: "list[Statement] | None" = None
    otherwise: "list[Statement] | None" = None


@dataclass(frozen=True)
class PrintedFunction:
    name: str
    parameters: list[str]
    body: list[Statement]
    threads: int | None = None  # set for a SIMT function


@dataclass
class SourceFile:
    """What is gathered while a kernel is printed."""

    reserved_words: frozenset[str]  # what no variable may be called
    vector_functions: list[PrintedFunction] = field(default_factory=list)
    helpers: dict[str, str] = field(default_factory=dict)  # their text by name, callees first
    tiles: dict[tuple[str, int], list[Any]] = field(default_factory=dict)  # by name and length
    api_names: set[str] = field(default_factory=set)  # the calls and macros that it uses
