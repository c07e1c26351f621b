"""How a shard is cut into one part for each member of a group, and parts into tiles."""

from dataclasses import dataclass
from typing import Any

import ascend_lang.language as T
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.hardware.target import KIB

_TILE_BYTES = 32 * KIB
_SHORTEST_PART_BYTES = 16 * KIB
_BALANCED_BYTES = 1024 * KIB  # from this size on, every member owns an equal part


@dataclass(frozen=True)
class Split:
    """A shard as a matrix, whose columns the members own in order. One kernel serves all sizes."""

    members: int
    tile: tuple[int, int]
    flat: bool = False  # one row of any length; otherwise the columns divide evenly
    element_bytes: int = 1

    @classmethod
    def of_row(cls, members: int, element_bytes: int) -> "Split":
        return cls(members, (1, _TILE_BYTES // element_bytes), True, element_bytes)

    @classmethod
    def of_matrix(cls, rows: int, cols: int, members: int, element_bytes: int) -> "Split":
        """Tiles come in a few widths, so that few kernels are compiled."""
        width = elements = _TILE_BYTES // element_bytes
        while rows > 1 and width // 4 >= max(cols // members, REGISTER_BYTES // element_bytes):
            width //= 4
        return cls(members, (elements // width, width))

    def part(self, cols: Any) -> Any:
        """How many columns each member owns. A flat split leaves the last ones fewer, or none."""
        if not self.flat:
            return cols // self.members
        # A small tensor has few owners, since signals would cost more than short copies save.
        least = min(_SHORTEST_PART_BYTES, _BALANCED_BYTES // self.members) // BLOCK_BYTES
        block = BLOCK_BYTES // self.element_bytes
        return T.max(T.ceildiv(cols, self.members * block), least) * block
