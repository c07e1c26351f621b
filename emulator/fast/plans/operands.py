"""How a batch of instructions finds its operands, and its bytes in UB.

Every value in a plan is [core, instruction, lane], or broadcasts to that.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.fast.plans.tracer import Traced
from ascend_lang.emulator.memory.gm import as_nest
from ascend_lang.emulator.memory.local import Bytes
from ascend_lang.emulator.values import UNSIGNED, Array, Mask, RegTensor, Value, tidy


class Results(list[Any]):
    """One run of a plan: for each batch so far, a tuple of values."""

    scattered: Bytes | None = None  # 1 for each byte of UB that a `disjoint` scatter has written


class ConstantOperand:
    """An operand that does not depend on UB."""

    def __init__(self, column: Sequence[Any]) -> None:
        first = self.value = column[0]
        if isinstance(first, RegTensor | Mask) and any(value is not first for value in column):
            self.value = _stacked(column)

    def fetch(self, results: Results) -> Any:
        return self.value


class Selection:
    """An operand that is some of the results of an earlier batch."""

    def __init__(self, source: tuple[int, int], positions: Sequence[int], available: int) -> None:
        self.batch, self.result = source
        self.positions = positions
        first, count = positions[0], len(positions)
        step = positions[1] - first if count > 1 else 0
        self.index: slice | Array | None = np.array(positions)  # None takes them all
        if step >= 0 and all(at == first + n * step for n, at in enumerate(positions)):
            self.index = slice(first, positions[-1] + 1, step or 1)
            if first == 0 and (count == available if step else available == 1):
                self.index = None

    def fetch(self, results: Results) -> Any:
        value = results[self.batch][self.result]
        if self.index is None:
            return value
        taint = None if value.taint is None else tidy(_pick(value.taint, self.index))
        return type(value)(_pick(value.data, self.index), taint)


def _pick(array: Array, index: slice | Array) -> Array:
    if array.ndim == 1 or array.shape[-2] == 1:  # it is the same for every instruction
        return array
    return array[..., index, :] if isinstance(index, slice) else array.take(index, axis=-2)


PlanOperand: TypeAlias = ConstantOperand | Selection


def operand_for(column: Sequence[Any], sizes: Sequence[int]) -> PlanOperand:
    """`column` holds the operand for each instruction of a batch; `sizes`, each batch's length."""
    first = column[0]
    if not isinstance(first, Traced):
        return ConstantOperand(column)
    return Selection(first.source, [value.position for value in column], sizes[first.source[0]])


def _stacked(column: Sequence[Value]) -> Value:
    """The registers or masks of a batch's instructions, as one value."""
    kind, data = type(column[0]), np.stack([value.data for value in column])
    taints = [value.taint for value in column if value.taint is not None]
    if not taints:
        same = (data.view(np.uint8) == data[0].view(np.uint8)).all()
        return column[0] if same else kind(data)
    width = max(taint.shape[-1] for taint in taints)
    stacked = np.zeros((len(column), width), np.uint8)
    for row, value in zip(stacked, column, strict=True):
        if value.taint is not None:
            row[:] = value.taint_of(width)
    return kind(data, stacked)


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
            return np.ascontiguousarray(parts_of(memory, self.size)[:, self.starts, None]).view(
                self._word
            )
        view = self._view(memory)
        return (view.copy() if copy else view).reshape(len(memory), len(self.starts), -1)

    def write(self, memory: Bytes, value: Array | int) -> None:
        """`value` is bytes that broadcast to [core, instruction, byte], or 0."""
        if self._nest is None:
            parts = parts_of(memory, self.size)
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
        return np.ndarray(
            shape, self._word, memory, self.starts[0], (memory.strides[0], *strides, word)
        )


def parts_of(memory: Bytes, size: int) -> Array:
    """A view, as [core, address], whose items are the `size` bytes at every address."""
    shape = (len(memory), memory.shape[1] - size + 1)
    return np.ndarray(shape, _part_type(size), memory, 0, (memory.strides[0], 1))


@functools.cache
def _part_type(size: int) -> np.dtype[Any]:
    return UNSIGNED.get(size) or np.dtype((np.void, size))
