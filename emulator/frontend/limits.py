"""How much the front end accepts. Text past a limit is refused as soon as it gets there."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ascend_lang.emulator.source import Location, SourceError, unsupported

SOURCE_BYTES = 4 * 1024 * 1024  # a file and all that it includes
TOKENS = 500_000
MACRO_TOKENS = 200_000  # handled while expanding macros
INSTANTIATED_TOKENS = 200_000  # parsed for templates and inlining, beyond the source's own
INCLUDE_DEPTH = 32
NESTING = 128  # brackets, statements, macro arguments or operators within one another
INSTANTIATION_DEPTH = 128  # templates, constants and calls that each need the next
CONSTEXPR_STEPS = 200_000
LOCAL_ITEMS = 65_536  # scalars in one variable outside UB and GM

_PYTHON_FRAMES = 10_000
_RECURSION_LIMIT_LOCK = threading.RLock()  # that limit belongs to the whole process


@contextmanager
def deep_stack() -> Iterator[None]:
    """Raise Python's recursion limit, far enough to parse text that is within the limits above."""
    with _RECURSION_LIMIT_LOCK:
        before = sys.getrecursionlimit()
        sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
        try:
            yield
        finally:
            sys.setrecursionlimit(before)


def exceeded(what: str, limit: int, location: Location) -> SourceError:
    return unsupported(f"{what} is past the emulator's limit of {limit:,}", location)
