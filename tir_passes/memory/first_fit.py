"""Give addresses to blocks of memory, so that only those that may share do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Life:
    """`size` bytes that are needed from step `first` to step `last`."""

    size: int
    first: int
    last: int

    def meets(self, other: "Life") -> bool:
        return self.first <= other.last and other.first <= self.last


def busiest_moment(lives: Sequence[Life]) -> list[int]:
    """The positions of the lives that together need most. No plan can take less."""
    moments = (
        [k for k, life in enumerate(lives) if life.first <= at.first <= life.last] for at in lives
    )
    return max(moments, key=lambda alive: sum(lives[k].size for k in alive), default=[])


def extent(lives: Sequence[Life], addresses: Sequence[int]) -> int:
    return max((a + life.size for a, life in zip(addresses, lives, strict=True)), default=0)


def first_fit(lives: Sequence[Life], clash: Callable[[int, int], bool]) -> list[int]:
    """An address for each life. Those for whose positions `clash` holds do not overlap."""
    positions = range(len(lives))
    rivals = [[j for j in positions if j != k and clash(j, k)] for k in positions]
    orders = (
        positions,
        sorted(positions, key=lambda k: -lives[k].size),
        sorted(positions, key=lambda k: lives[k].first - lives[k].last),
        sorted(positions, key=lambda k: -lives[k].last),
    )
    plans = (_in_order(lives, rivals, order) for order in orders)
    return min(plans, key=lambda addresses: extent(lives, addresses))


def _in_order(lives: Sequence[Life], rivals: list[list[int]], order: Sequence[int]) -> list[int]:
    addresses: dict[int, int] = {}
    for k in order:
        address = 0
        for start, size in sorted(
            (addresses[j], lives[j].size) for j in rivals[k] if j in addresses
        ):
            if address + lives[k].size <= start:
                break
            address = max(address, start + size)
        addresses[k] = address
    return [addresses[k] for k in range(len(lives))]
