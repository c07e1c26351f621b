"""Statements that guide other compilers and cannot change a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascend_lang.language.base.builder import mistake
from ascend_lang.language.base.value import known_number

__all__ = ["assume"]


def assume(condition: Any) -> None:
    """A promise about run-time values. We generate code that is right without it."""
    if known_number(condition) == 0:
        raise mistake("assertion", "T.assume is given a condition that is false")


@contextmanager
def scheduling_group(*_: Any, **__: Any) -> Iterator[None]:
    """Groups statements for a scheduler. Ours follows their dependences alone."""
    yield


def ignored(*_: Any, **__: Any) -> None:
    """A hint about layouts, dependences or another compiler's passes. Ours works those out."""


class Layout:
    """A layout for `T.annotate_layout`, which ignores it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass
