"""How the steps of a plan read and write the UB of many cores, and its shadow."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks.undefined import MARKER, STALE
from ascend_lang.emulator.memory.gm import as_nest
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.values import UNSIGNED, Array, Bytes, Mask, RegTensor, Taint
from ascend_lang.hardware.dtypes import U8


class Addresses:
    """`size` bytes at each of some addresses. A nest of loops makes them a strided view."""

    def __init__(self, starts: Sequence[int], size: int) -> None:
        self.starts = np.array(starts)
        self.size = size
        self.low, self.high = min(starts), max(starts) + size
        self._nest = as_nest(self.starts)
        self._word = UNSIGNED[math.gcd(size, 4)]  # numpy is slow over many short runs of bytes

    def read(self, memory: Bytes, copy: bool) -> Array:
        """[core, instruction, word]. Without `copy`, it may be a view."""
        if self._nest is None:
            parts = _parts_of(memory, self.size)[:, self.starts, None]
            return np.ascontiguousarray(parts).view(self._word)
        view = self._view(memory)
        return (view.copy() if copy else view).reshape(len(memory), len(self.starts), -1)

    def write(self, memory: Bytes, value: Array | int) -> None:
        """`value` is bytes that broadcast to [core, instruction, byte], or 0."""
        if self._nest is None:
            parts = _parts_of(memory, self.size)
            whole = np.empty((len(memory), len(self.starts), self.size), np.uint8)
            whole[...] = value
            parts[:, self.starts] = whole.view(parts.dtype)[..., 0]
        elif isinstance(value, int):
            self._view(memory)[...] = value
        else:
            words = (value if value.strides[-1] == 1 else value.copy()).view(self._word)
            words = words.reshape((1,) * (3 - words.ndim) + words.shape)
            nest = self._nest[0] if words.shape[1] > 1 else (1,) * len(self._nest[0])
            self._view(memory)[...] = words.reshape(len(words), *nest, -1)

    def _view(self, memory: Bytes) -> Array:
        assert self._nest is not None
        counts, strides = self._nest
        word = self._word.itemsize
        shape = (len(memory), *counts, self.size // word)
        steps = (memory.strides[0], *strides, word)
        return np.ndarray(shape, self._word, memory, self.starts[0], steps)


class RowAddresses(NamedTuple):
    """As `Addresses`, with other ones on each core."""

    starts: Array  # [core, instruction]
    size: int

    def read(self, memory: Bytes, copy: bool) -> Bytes:
        return _parts_of(memory, self.size)[self._index(memory)][..., None].view(np.uint8)

    def write(self, memory: Bytes, value: Bytes) -> None:
        parts = _parts_of(memory, self.size)
        parts[self._index(memory)] = value.view(parts.dtype)[..., 0]

    def _index(self, memory: Bytes) -> tuple[Array, Array]:
        return np.arange(len(memory))[:, None], self.starts


def loaded_taint(shadow: Bytes) -> Taint:
    """The taint of a load, which may change `shadow`. See `STALE`."""
    highest = shadow.max()
    if highest >= STALE:
        shadow[shadow == STALE] = MARKER
    return shadow if highest else None


def _parts_of(memory: Bytes, size: int) -> Array:
    """A view, as [core, address], whose items are the `size` bytes at every address."""
    shape = (len(memory), memory.shape[1] - size + 1)
    return np.ndarray(shape, part_type(size), memory, 0, (memory.strides[0], 1))


@functools.cache
def part_type(size: int) -> np.dtype[Any]:
    return UNSIGNED.get(size) or np.dtype((np.void, size))


def store_under(
    ub: LocalMemory, addresses: Addresses | RowAddresses, data: Bytes, taint: Taint, mask: Mask
) -> None:
    """A store whose mask is computed. The mask has an entry for each equal part of the bytes."""
    width = addresses.size // mask.data.shape[-1]
    word = UNSIGNED[math.gcd(width, 8)]
    active = mask.data if width == word.itemsize else mask.data.repeat(width // word.itemsize, -1)
    merged = addresses.read(ub.data, copy=True).view(word)
    np.copyto(merged, data.view(word), where=active)
    addresses.write(ub.data, merged.view(np.uint8))
    old = addresses.read(ub.shadow, copy=False)
    if taint is None and mask.taint is None and not old.max():
        return
    new = word.type(0) if taint is None else np.ascontiguousarray(taint).view(word)
    shadow = np.ascontiguousarray(np.where(active, new, old.view(word))).view(np.uint8)
    if mask.taint is not None:
        unsure = np.repeat(mask.taint, width, axis=-1)
        is_carried = (shadow == STALE) & (unsure != 0)  # the old byte is now part of a result
        shadow = np.where(is_carried, np.uint8(MARKER), np.maximum(shadow, unsure))
    elif not (shadow != old.view(np.uint8)).any():
        return
    unshare_shadow_for(ub, shadow)
    addresses.write(ub.shadow, shadow)


def bytes_of(value: RegTensor) -> Array:
    data = value.lanes(U8.numpy)
    return data if data.strides[-1] == 1 else np.ascontiguousarray(data)


def unshare_shadow_for(ub: LocalMemory, *inputs: Array | None) -> None:
    """Give each core its own shadow, if what is about to be written differs between them."""
    if any(array is not None and array.ndim == 3 and len(array) > 1 for array in inputs):
        ub.unshare_shadow()
