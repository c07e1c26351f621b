"""An access to GM as one integer, its *stamp*. 0 stands for no access.

From the highest bits down, a stamp packs the core, the pipe, three marks, the line and the tick.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks.pipes import Clock, PipeTask
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.target import Pipe

_SITE_SHIFT, _MARK_SHIFT = 28, 41
_PIPE_SHIFT = _MARK_SHIFT + 3  # the pipe takes as many bits as the target's pipes need
_IS_CACHED, _NEEDS_BARRIER, _IS_FENCED = (bit << _MARK_SHIFT for bit in (1, 2, 4))
_TICK_MASK = (1 << _SITE_SHIFT) - 1
MAX_SITES = 1 << (_MARK_SHIFT - _SITE_SHIFT)


def stamps_of(core_ids: Integers, task: PipeTask, site: int) -> Integers:
    """The stamp of a task's access on each of some cores."""
    pipes = task.after.pipes
    marks = task.is_cached * _IS_CACHED | task.needs_barrier * _NEEDS_BARRIER
    marks |= task.is_fenced * _IS_FENCED
    common = pipes.index(task.pipe) << _PIPE_SHIFT | marks | site << _SITE_SHIFT | task.tick
    return core_ids << _core_shift(pipes) | common


def agents(stamps: Integers) -> Integers:
    """Numbers that are equal for the stamps of one pipe of one core."""
    return stamps >> _PIPE_SHIFT


def tick_of(stamp: int) -> int:
    return stamp & _TICK_MASK


def without_marks(stamps: Integers) -> Integers:
    return stamps & ~(_IS_CACHED | _NEEDS_BARRIER | _IS_FENCED)


def _core_shift(pipes: Sequence[Pipe]) -> int:
    return _PIPE_SHIFT + (len(pipes) - 1).bit_length()


class Stamps(NamedTuple):
    """Reads the fields of stamps. The marks are those of `PipeTask`."""

    packed: Integers
    pipes: tuple[Pipe, ...]

    @property
    def core_ids(self) -> Integers:
        return self.packed >> _core_shift(self.pipes)

    @property
    def columns(self) -> Integers:
        """The position of each one's pipe in a clock."""
        return (self.packed & (1 << _core_shift(self.pipes)) - 1) >> _PIPE_SHIFT

    @property
    def is_cached(self) -> Array:
        return self.packed & _IS_CACHED != 0

    @property
    def needs_barrier(self) -> Array:
        return self.packed & _NEEDS_BARRIER != 0

    @property
    def is_fenced(self) -> Array:
        return self.packed & _IS_FENCED != 0

    @property
    def sites(self) -> Integers:
        return self.packed >> _SITE_SHIFT & MAX_SITES - 1

    @property
    def ticks(self) -> Integers:
        return self.packed & _TICK_MASK

    def is_on(self, pipe: Pipe) -> Array:
        return self.columns == self.pipes.index(pipe)

    def known(self, clock: Clock, is_own: Array, columns: Integers | int) -> Integers:
        """A clock's entries for the stamps' cores. `is_own` says which are the clock's own core."""
        others = 0 if clock.remote is None else clock.remote[self.core_ids, columns]
        return np.where(is_own, np.array(clock.local)[columns], others)
