"""How much the front end accepts. Text past a limit is refused as soon as it gets there."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ascend_lang.emulator.garbage import collector_paused
from ascend_lang.emulator.source import Location, unsupported


class Limit(NamedTuple):
    what: str
    most: int

    def check(self, amount: int, at: Location) -> None:
        if amount > self.most:
            reason = f"{self.what} is past the emulator's limit of {self.most:,}"
            error = unsupported(reason, at)
            error.is_final = True
            raise error


SOURCE_BYTES = Limit("the source's size in bytes", 4 * 1024 * 1024)  # with all that it includes
TOKENS = Limit("the number of tokens", 500_000)
MACRO_TOKENS = Limit("the number of tokens from macros", 200_000)
INSTANTIATED_TOKENS = Limit("the number of tokens in all instances", 200_000)  # and inlined calls
INCLUDE_DEPTH = Limit("the depth of includes", 32)
NESTING = Limit("nesting", 128)  # of brackets, statements or operators
MACRO_NESTING = Limit("the nesting of macros", 128)
IF_NESTING = Limit("the nesting of `#if`", 128)
INSTANTIATION_DEPTH = Limit("the depth of templates and calls", 512)
PACK_LENGTH = Limit("the length of a pack", 1024)
PATTERN_SIZE = Limit("the size of a template's pattern", 1024)  # in parameters, or tokens
CONSTEXPR_STEPS = Limit("the work of `constexpr` code", 400_000)
LOCAL_ITEMS = Limit("the number of items in one value", 65_536)  # scalars, outside UB and GM

_PYTHON_FRAMES = 20_000
_RECURSION_LIMIT_LOCK = threading.RLock()  # that limit belongs to the whole process


def allowance(source_tokens: int) -> int:
    """The tokens of instances that a source gets beyond the limit. A short bomb gets few."""
    return min(25 * source_tokens, 4_000_000)


@contextmanager
def deep_stack() -> Iterator[None]:
    """Raise Python's recursion limit, far enough to parse text that is within the limits above."""
    with _RECURSION_LIMIT_LOCK, collector_paused():
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
        try:
            yield
        finally:
            sys.setrecursionlimit(before)
