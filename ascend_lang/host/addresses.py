"""Finds the arrays that hold given addresses, so that the emulator never follows a bad one."""

import gc
import inspect
import sys
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

_LOWEST_ADDRESS = 1 << 16  # no system maps memory below it


def owners_of(addresses: Collection[int]) -> dict[int, Any]:
    """For each address that has one, a flat array or CPU tensor of the allocation around it."""
    missing = sorted({each for each in addresses if each >= _LOWEST_ADDRESS})
    owners: dict[int, Any] = {}
    for candidate in _reachable_objects() if missing else ():
        start, end, owner = _allocation(candidate)
        found = slice(bisect_left(missing, start), bisect_left(missing, end))
        owners |= dict.fromkeys(missing[found], owner)
        del missing[found]
        if not missing:
            break
    return owners


def _reachable_objects() -> Iterator[Any]:
    """All that the calling functions can reach, the nearest first."""
    queue, seen, frame = deque[Any](), set[int](), inspect.currentframe()
    while frame := frame and frame.f_back:
        queue += [*frame.f_locals.values(), frame.f_globals]
    while queue:
        if id(found := queue.popleft()) not in seen:
            seen.add(id(found))
            queue += gc.get_referents(found)
            yield found


def _allocation(value: Any) -> tuple[int, int, Any]:
    """The bounds of the memory behind an array, and a view of it all. Others have none."""
    torch = sys.modules.get("torch")
    if issubclass(type(value), np.ndarray) and not value.dtype.hasobject:
        while isinstance(value.base, np.ndarray):
            value = value.base
        if value.flags.forc:
            return *byte_bounds(value), np.asarray(value).ravel("K")
    elif torch and type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cpu:
        with suppress(RuntimeError):  # as for a sparse tensor, which has no storage
            storage = value.untyped_storage()
            whole = value.detach().as_strided([storage.nbytes() // value.itemsize], [1], 0)
            return storage.data_ptr(), storage.data_ptr() + storage.nbytes(), whole
    return 0, 0, None
