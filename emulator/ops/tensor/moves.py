"""Moves of bytes between values of any size, which carry the taint of each byte along."""

from collections.abc import Callable, Sequence

import numpy as np

from ascend_lang.emulator.ops.register.datapath import byte_taints, unpacked_taint
from ascend_lang.emulator.values import UNSIGNED, Array, RegTensor, pure


def side_by_side(arrays: Sequence[Array]) -> Array:
    """The lanes of several arrays in a row, whatever their batch axes."""
    batch = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    return np.concatenate([np.broadcast_to(x, (*batch, x.shape[-1])) for x in arrays], axis=-1)


def moved(width: int, move: Callable[[Array], Array], *values: RegTensor) -> RegTensor:
    """Apply a function that only moves and zeroes lanes to some values' lanes in a row."""
    data = move(side_by_side([value.lanes(UNSIGNED[width]) for value in values]))
    data = np.ascontiguousarray(data)
    if all(value.taint is None for value in values):
        return RegTensor(data)
    taints = move(side_by_side([byte_taints(value, width) for value in values]))
    return RegTensor(data, unpacked_taint(taints))


@pure
def transposed(width: int, rows: int, *values: RegTensor) -> RegTensor:
    """The values in a row are a matrix with this many rows. With 2, their lanes interleave."""

    def transpose(lanes: Array) -> Array:
        return lanes.reshape(*lanes.shape[:-1], rows, -1).swapaxes(-1, -2).reshape(lanes.shape)

    return moved(width, transpose, *values)


@pure
def sliced(width: int, start: int, stop: int | None, step: int, value: RegTensor) -> RegTensor:
    return moved(width, lambda lanes: lanes[..., start:stop:step], value)


@pure
def repeated(width: int, times: int, value: RegTensor) -> RegTensor:
    """Each lane, this many times."""
    return moved(width, lambda lanes: np.repeat(lanes, times, axis=-1), value)
