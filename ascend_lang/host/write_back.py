"""Changes to the caller's arrays, made all at once or not at all."""

import collections
import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from ascend_lang.host.arrays import Array, is_torch


class WriteBack:
    """Collects assignments until `apply`. Their values are read only then."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def assign(self, target: Array, values: Array, where: Any = ...) -> None:
        self._steps.append(functools.partial(operator.setitem, target, where, values))

    def count_write(self, argument: Any) -> None:
        """Raise a torch tensor's version counter, so that autograd notices the write."""
        if is_torch(argument) and not argument.is_inference():  # those have no version
            # Unlike `torch.autograd.graph.increment_version`, this step runs no Python.
            nothing = argument.detach().as_strided((0,), (1,)).view(sys.modules["torch"].uint8)
            self._steps.append(nothing.zero_)

    def apply(self) -> None:
        # Python handles signals only between bytecodes. This loop and all its steps are C,
        # so Ctrl-C arrives before the first step or after the last.
        collections.deque(map(operator.call, self._steps), maxlen=0)
