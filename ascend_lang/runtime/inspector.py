"""Builds arrays from what the emulator shows for `T.inspect`, and calls the user's function."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ascend_lang.host.arrays import Array

_FIRST_ROW = -1  # starts a call. Any other row starts with the position of a tile's argument


class Inspector:
    """An observer for `emulator.observing`. `inspections` are those of `ir/inspections.py`."""

    def __init__(self, inspections: Sequence[Any]) -> None:
        self._inspections = inspections
        self._open: dict[int, tuple[list[Any], int]] = {}  # by site: arguments, elements to come

    def __call__(self, site: int, columns: Sequence[Any]) -> None:
        """`columns` are masked arrays, with an entry for each lane or thread."""
        function, shown = self._inspections[site]
        if (position := int(columns[0][0])) == _FIRST_ROW:
            for row in zip(*columns[1:], columns[0], strict=True):
                numbers = iter(row)
                arguments = [_argument(each, numbers) for each in shown]
                pairs = zip(arguments, shown, strict=True)
                self._open[site] = arguments, sum(a.size for a, s in pairs if s.kind == "tile")
                self._call_if_complete(site, function)
        elif site in self._open:
            (arguments, missing), (*index, values) = self._open[site], columns[1:]
            tile = arguments[position]
            tile[tuple(axis.data for axis in index)] = _typed(values, tile.dtype)
            self._open[site] = arguments, missing - len(values)
            self._call_if_complete(site, function)

    def _call_if_complete(self, site: int, function: Any) -> None:
        if self._open[site][1] <= 0:
            function(*self._open.pop(site)[0])


def _argument(shown: Any, numbers: Iterator[Any]) -> Any:
    """From the first row of a call. A tile is still empty."""
    if shown.kind == "constant":
        return shown.constant
    dtype = shown.element.numpy
    if shown.kind == "scalar":
        return value if (value := next(numbers)) is np.ma.masked else value.astype(dtype)
    if shown.kind == "tile":
        shape = [max(int(next(numbers)), 0) for _ in shown.shape]
        return masked(np.zeros(shape, dtype), True)
    values = list(itertools.islice(numbers, math.prod(shown.shape)))
    data = np.array([0 if value is np.ma.masked else value for value in values]).astype(dtype)
    return masked(data, [value is np.ma.masked for value in values]).reshape(shown.shape)


def _typed(values: Any, dtype: np.dtype[Any]) -> Any:
    with np.errstate(all="ignore"):
        return masked(values.filled(0).astype(dtype), values.mask)


def masked(data: Array, mask: Any) -> Any:
    return np.ma.MaskedArray(data, mask, fill_value=data.dtype.type(0))
