"""The buffers that a core has declared in its own memories, for `Fault.tiles`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Memory


class DeclaredTiles:
    def __init__(self) -> None:
        # Both are in the order of the latest declarations.
        self._all: dict[Buffer, tuple[np.dtype[Any], Location]] = {}
        self._in_scope: dict[tuple[str, Location], Buffer] = {}

    def declare(self, buffer: Buffer, dtype: np.dtype[Any], at: Location) -> None:
        """A line that runs again is in a loop, and what its last trip declared has ended."""
        while (buffer.name, at) in self._in_scope:
            self._in_scope.popitem()
        self._all.pop(buffer, None)
        self._all[buffer], self._in_scope[buffer.name, at] = (dtype, at), buffer

    def extend(self, later: "DeclaredTiles") -> None:
        for buffer, details in later._all.items():
            self.declare(buffer, *details)

    def arrays(self, memories: Mapping[Memory, LocalMemory]) -> dict[str, Any]:
        """A flat copy of each that still has its room, masked where it is undefined."""
        arrays, in_scope, buffers = {}, set(self._in_scope.values()), list(self._all)
        for position, (buffer, (dtype, _)) in enumerate(self._all.items(), 1):
            if buffer not in in_scope or any(_overlap(buffer, x) for x in buffers[position:]):
                continue
            memory, count = memories[buffer.memory], (buffer.size - buffer.slack) // dtype.itemsize
            where = slice(buffer.start, buffer.start + count * dtype.itemsize)
            memory.reserve(where.stop)
            undefined = memory.shadow[0, where].reshape(-1, dtype.itemsize).any(axis=1)
            data = memory.data[0, where].copy().view(dtype)
            arrays[buffer.name] = np.ma.MaskedArray(data, undefined, fill_value=dtype.type(0))
        return arrays


def _overlap(a: Buffer, b: Buffer) -> bool:
    return a.memory is b.memory and a.start < b.end and b.start < a.end
