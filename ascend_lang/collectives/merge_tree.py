"""Who sends its attention state to whom."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class MergeTree:
    root: int
    children: dict[int, list[int]]  # of each device, in the order in which it merges them

    @classmethod
    def of(cls, devices: int, root: int, topology: str) -> "MergeTree":
        """A tree of ceil(log2(devices)) rounds, each of which joins adjacent runs of devices."""
        if topology not in ("linear", "ring"):
            raise ValueError(f'`topology` must be "linear" or "ring", got {topology!r}')
        # A ring is cut opposite the root, which keeps the longest hop shortest.
        first = (root - (devices - 1) // 2) % devices if topology == "ring" else 0
        tree = cls(root, {device: [] for device in range(devices)})
        tree._gather([(first + k) % devices for k in range(devices)], root)
        return tree

    def _gather(self, run: Sequence[int], holder: int) -> None:
        if len(run) == 1:
            return
        left, right = run[: (len(run) + 1) // 2], run[(len(run) + 1) // 2 :]
        near, far, sender = (left, right, right[0]) if holder in left else (right, left, left[-1])
        self._gather(near, holder)
        self._gather(far, sender)
        self.children[holder].append(sender)

    def parent(self, device: int) -> int | None:
        return next((p for p, children in self.children.items() if device in children), None)

    def leaf_of(self, device: int) -> int | None:
        """The first child, if it merges nothing itself. Its state can travel as it is."""
        return next((c for c in self.children[device][:1] if not self.children[c]), None)

    def branches_of(self, device: int) -> list[int]:
        """The other children."""
        return [child for child in self.children[device] if child != self.leaf_of(device)]
