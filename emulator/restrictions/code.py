"""A function of a kernel, as the checks see it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ascend_lang.emulator.ir import tree
from ascend_lang.hardware.target import Target


class Code(NamedTuple):
    function: tree.Function
    is_entry: bool  # the kernel, or a vector function that it launches
    nodes_of: Mapping[tree.Function, Sequence[tree.Node]]  # for all that the kernel reaches
    target: Target

    @property
    def nodes(self) -> Sequence[tree.Node]:
        """The function's own statements and expressions, parents first."""
        return self.nodes_of[self.function]
