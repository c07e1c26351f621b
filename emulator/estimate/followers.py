"""Finds the blocks that do the same as one that runs, without running them."""

from typing import Any

import numpy as np

from ascend_lang.emulator.fast.rows import PerRow, RowGroup, per_row
from ascend_lang.emulator.values import Integers


class Followers(RowGroup):
    """The first of some blocks leads, and the block index has a value for each.

    Wherever the leader needs a value as one number, the blocks that hold another drop out. So those
    that are active at the end differ from it only in their addresses in GM.
    """

    def __init__(self, blocks: Integers) -> None:
        super().__init__(len(blocks))
        self._blocks, self.leader = blocks, int(blocks[0])
        self.block_index = per_row(self, blocks)
        # How far each block's value was from the leader's when it dropped out, as a share.
        self.distances = np.zeros(len(blocks))

    @property
    def blocks(self) -> Integers:
        return self._blocks[self.active.index]

    def diverge(self, labels: Integers) -> None:
        gaps = np.abs(labels - labels[0]) / np.abs(labels).max()
        self.distances[self.active.index] = gaps
        self.active = self.active.take(gaps == 0)

    def values(self, integer: Any) -> Integers:
        """A scalar's value in each active block."""
        if isinstance(integer, PerRow):
            return integer.on(self.active)
        return np.full(self.active.count, int(integer))
