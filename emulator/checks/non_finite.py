"""Marks the NaNs and infinities that a kernel makes, to find out which of them matter.

Right code makes many that do not: in the lanes past a tile's end, on the side of a choice that is
not taken, or halfway through `1 / (1 + exp(-x))`. So each is marked as undefined data is, and
matters only if its mark reaches GM, a branch or an address. A mark goes away where the line that
made it gives a finite number again. See stopping.py for the search that uses this.
"""

import sys
from collections.abc import Sequence
from typing import Any, Literal, Protocol

import numpy as np

from ascend_lang.emulator.checks.undefined import Origins, TaintOrigin
from ascend_lang.emulator.faults import Fault, Ignored
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Taint, tidy

StopAt = Literal["nan", "non-finite"]
NON_FINITE = "non-finite"


class Unit(Protocol):
    """A core or its vector unit."""

    origins: Origins
    at: Location


class RanPast(Exception):
    """The run has come further than the one that it is compared with."""


class NonFiniteWatch:
    """Numbers the values as they are made, from 1, and marks those up to `last`."""

    def __init__(
        self,
        stop_at: StopAt,
        ignore: Ignored,
        is_emitted: bool,
        last: int = sys.maxsize,
        most_operations: int = sys.maxsize,
        stops: bool = False,
    ) -> None:
        """If it `stops`, value number `last` is a fault.

        In text that `is_emitted`, lines with no Python line are inside our own maths functions.
        """
        self._stop_at, self._ignore, self._is_emitted = stop_at, ignore, is_emitted
        self._last, self._most_operations, self._stops = last, most_operations, stops
        self._lines: set[str] = set()  # those that have made a value
        self.made = self.operations = 0
        self.latest: dict[object, Any] = {}  # the value that each operand in the text last had

    def marked(
        self,
        unit: Unit,
        name: str,
        result: Array,
        taint: Taint,
        operands: Sequence[Array],
        at: Location | None = None,
    ) -> Taint:
        """See `machine.Watch`."""
        self.operations += 1
        if self.operations > self._most_operations:
            raise RanPast
        at = at or unit.at
        if self._is_emitted and not at.origin:
            return taint
        line = at.origin or f"{at.file}:{at.line}"
        is_bad = np.isnan(result) if self._stop_at == "nan" else ~np.isfinite(result)
        if taint is not None:
            if line in self._lines:
                taint = tidy(taint * (is_bad | (taint != unit.origins.number(TaintOrigin(line)))))
            is_bad = is_bad if taint is None else is_bad & (taint == 0)
        if not is_bad.any() or self._ignore.covers(NON_FINITE, at):
            return taint
        is_nan = np.isnan(result)
        for operand in operands:
            axes = tuple(range(result.ndim, operand.ndim))
            had_nan, had_any = np.isnan(operand).any(axes), ~np.isfinite(operand).all(axes)
            is_bad = is_bad & ~np.where(is_nan, had_nan, had_any)
        numbers = self.made + np.cumsum(is_bad).reshape(is_bad.shape)
        self.made += int(is_bad.sum())
        if self._stops and self.made >= self._last:
            where = tuple(np.argwhere(is_bad & (numbers == self._last))[0])
            picked = [
                np.broadcast_to(x, is_bad.shape + x.shape[result.ndim :])[where].copy()
                for x in (result, *operands)
            ]
            raise _fault(name, picked[0], picked[1:], at)
        self._lines.add(line)
        marks = (is_bad & (numbers <= self._last)) * np.uint8(
            unit.origins.number(TaintOrigin(line))
        )
        return tidy(marks if taint is None else np.maximum(taint, marks))


def _fault(name: str, result: Any, operands: Sequence[Any], at: Location) -> Fault:
    listed = " and ".join(map(_text, operands))
    reason = f"{name} makes {result}" + f" from {listed}" * bool(operands)
    if np.isnan(result):
        remedy = "keep such operands from it, for instance with T.if_then_else or a small epsilon"
    else:
        remedy = "compute in a wider type, or scale or clamp the operands first"
    remedy += f'; if it is meant, pass ignore="{Ignored.entry(NON_FINITE, at)}"'
    return Fault(NON_FINITE, reason, location=at, remedy=remedy, operands=tuple(operands))


def _text(operand: Any) -> str:
    if operand.size == 1:
        return str(operand.flat[0])
    return f"{operand.size} values from {operand.min()} to {operand.max()}"
