"""A function of a kernel, as the checks see it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ascend_lang.emulator.ir import tree
from ascend_lang.hardware.target import Target

_INLINED_PER_NODE = 50


class Code(NamedTuple):
    function: tree.Function
    is_entry: bool  # the kernel, or a vector function that it launches
    nodes_of: Mapping[tree.Function, Sequence[tree.Node]]  # the kernel, then all that it reaches
    target: Target

    @property
    def is_kernel(self) -> bool:
        return self.function is next(iter(self.nodes_of))

    @property
    def nodes(self) -> Sequence[tree.Node]:
        """The function's own statements and expressions, parents first."""
        return self.nodes_of[self.function]


class InliningBudget:
    """Keeps a walk that follows calls linear, though calls can double with each level of helpers.

    Each function is entered once, and again while the walk is within a multiple of their size.
    """

    def __init__(self, code: Code) -> None:
        self._nodes_of = code.nodes_of
        self._entered: set[tree.Function] = set()
        self._left = _INLINED_PER_NODE * len(code.nodes)

    def allows(self, function: tree.Function) -> bool:
        size = len(self._nodes_of[function])
        if function not in self._entered:
            self._entered.add(function)
            self._left += _INLINED_PER_NODE * size
        if size > self._left:
            return False
        self._left -= size
        return True
