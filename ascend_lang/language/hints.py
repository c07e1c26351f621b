"""Promises, and hints that guide only other compilers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.tile import PickedRows, as_tile
from ascend_lang.language.base.value import known_number, whole_number
from ascend_lang.tir_passes.ir.buffers import GM
from ascend_lang.tir_passes.ir.ops.notes import no_conflict

__all__ = ["assume", "assume_no_conflict"]


def assume(condition: Any) -> None:
    """A promise about run-time values. We generate code that is right without it."""
    if known_number(condition) == 0:
        raise mistake("assertion", "T.assume is given a condition that is false")


def assume_no_conflict(
    a: Any,
    b: Any = None,
    *,
    level: int | None = None,
    cross: bool | None = None,
    group: str | None = None,
) -> None:
    """Promise that iterations touch different parts of the tensor `a`, so that they may overlap.

    It holds for the accesses in the block where it stands. `level` limits it to one of the loops
    around, where 0 is the outermost. The emulator reports a broken promise as a `race`.

    Promises about two regions (`b`, `group`) or about one iteration (`cross=False`) are ignored.
    """
    tile = a.tile if isinstance(a, PickedRows) else as_tile(a, "what T.assume_no_conflict is given")
    depth = None if level is None else whole_number(level, "`level`", least=-1)
    builder = current()
    is_about_iterations = (b is None or b is a) and not group and cross is not False and depth != -1
    if is_about_iterations and tile.scope == GM and builder.region is None:
        is_whole = tile.is_whole and tile is a
        builder.emit(no_conflict(tile.buffer, is_whole, depth, builder.span))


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
