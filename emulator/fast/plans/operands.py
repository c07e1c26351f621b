"""How a batch of instructions finds its operands.

Every value in a plan is [core, instruction, lane], or broadcasts to that.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.checks.barriers import ScatterGroup
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.batches import Result
from ascend_lang.emulator.values import Array, Bytes, Mask, RegTensor, Value, tidy


class Results(list[Any]):
    """One run of a plan: for each batch so far, a tuple of values."""

    @functools.cached_property
    def scattered(self) -> dict[ScatterGroup, Bytes]:
        """For each group, 1 for each byte of UB that its scatters have written."""
        return {}


class ConstantOperand:
    """An operand that does not depend on UB."""

    sources: Sequence[int] = ()  # the batches whose results an operand reads

    def __init__(self, column: Sequence[Any]) -> None:
        first = self.value = column[0]
        if isinstance(first, RegTensor | Mask) and any(value is not first for value in column):
            self.value = first = _stacked(column)
        if (
            isinstance(first, RegTensor) and first.data.ndim == 1
        ):  # numpy is quicker on equal shapes
            self.value = RegTensor(first.data[None, None], first.taint)

    def fetch(self, results: Results) -> Any:
        return self.value


class Selection:
    """An operand that is some of the results of an earlier batch."""

    def __init__(self, column: Sequence[Result]) -> None:
        self.batch, self.result = column[0].batch.index, column[0].number
        self.sources = [self.batch]
        self.positions = positions = [value.position for value in column]
        self.available = available = len(column[0].batch.operands)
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
        taint = None if value.taint is None else tidy(pick(self.index, value.taint))
        return type(value)(pick(self.index, value.data), taint)


def pick(index: slice | Array, array: Array) -> Array:
    if array.ndim == 1 or array.shape[-2] == 1:  # it is the same for every instruction
        return array
    return array[..., index, :] if isinstance(index, slice) else array.take(index, axis=-2)


class Concatenation:
    """An operand that is some of the results of each of several batches."""

    def __init__(self, parts: Sequence[Selection]) -> None:
        self._parts, self.sources = parts, [part.batch for part in parts]
        self._counts = {(len(part.positions),) for part in parts}

    def fetch(self, results: Results) -> Any:
        values = [part.fetch(results) for part in self._parts]
        layouts = {(x.taint is None, x.data.dtype, x.data.shape) for x in values}
        is_defined, _, shape = layouts.pop()
        if is_defined and not layouts and {shape[1:-1]} == self._counts:  # as a loop's trips are
            return type(values[0])(np.concatenate([x.data for x in values], 1))
        if isinstance(values[0], Mask):
            width = max(x.data.shape[-1] for x in values)
            data = self._joined([x.active(width) for x in values])
        elif all(x.size == values[0].size for x in values):
            width, dtype = values[0].size, values[0].data.dtype
            data = self._joined([x.lanes(dtype) for x in values])
        else:
            raise BailOut("one line gives values of several sizes")
        if all(x.taint is None for x in values):
            return type(values[0])(data)
        clean = np.zeros(width, np.uint8)
        taints = [clean if x.taint is None else x.taint_of(width) for x in values]
        return type(values[0])(data, self._joined(taints))

    def _joined(self, arrays: Sequence[Array]) -> Array:
        cores = max(len(x) if x.ndim == 3 else 1 for x in arrays)
        shapes = [(cores, len(part.positions), arrays[0].shape[-1]) for part in self._parts]
        pairs = zip(arrays, shapes, strict=True)
        return np.concatenate([x if x.shape == s else np.broadcast_to(x, s) for x, s in pairs], 1)


def operand_for(column: Sequence[Any]) -> ConstantOperand | Selection | Concatenation:
    """`column` holds the operand for each instruction of a batch."""
    if type(column[0]) is not Result:
        return ConstantOperand(column)
    parts = [Selection(list(run)) for _, run in itertools.groupby(column, lambda x: x.batch)]
    return parts[0] if len(parts) == 1 else Concatenation(parts)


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
