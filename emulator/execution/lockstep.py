"""Scalars that differ between cores running in lockstep.

The fast mode runs the scalar code of many cores once. Where such a scalar has to become a number,
as in a branch, the cores that disagree with the first one leave for gangs of their own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.scalars import Lifted, Undefined, lift, settle

_MONOTONIC = frozenset({operator.lt, operator.le, operator.gt, operator.ge})


class Doubt(Exception):
    """A fast way of running cannot promise the reference's result. The launch starts again."""


class Gang(Protocol):
    members: tuple[int, ...]  # block indices, ascending

    def divide(self, labels: Sequence[Hashable]) -> None:
        """Keep the members that have the first label; those with each other label leave."""


class PerCore(Lifted):
    __slots__ = ("_members", "_values", "gang")
    rank = 1

    def __init__(self, gang: Gang, values: list[Any]) -> None:
        self.gang = gang
        self._members = gang.members
        self._values = values

    def values(self) -> list[Any]:
        """One for each core that is still in the gang."""
        if self._members is not self.gang.members:
            by_core = dict(zip(self._members, self._values, strict=True))
            self._members = self.gang.members
            self._values = [by_core[core] for core in self._members]
        return self._values

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        rows = zip(*[spread(self.gang, operand) for operand in operands], strict=True)
        return per_core(self.gang, [lift(function, *row) for row in rows])

    def agreed(self) -> Any:
        """The first core's value, once the cores that hold another have left."""
        values = self.values()
        self.gang.divide([fingerprint(value) for value in values])
        return values[0]

    def settle(self) -> Any:
        return settle(self.agreed())


class Linear(PerCore):
    """`base + step * block index`. Most per-core integers are, and need no list."""

    __slots__ = ("base", "step")

    def __init__(self, gang: Gang, base: int, step: int) -> None:
        self.gang = gang
        self.base = base
        self.step = step

    def values(self) -> list[Any]:
        return [self.base + self.step * core for core in self.gang.members]

    def ends(self) -> tuple[int, int]:
        members = self.gang.members
        return self.base + self.step * members[0], self.base + self.step * members[-1]

    def within(self, low: int, high: int) -> bool:
        first, last = self.ends()
        return low <= first <= high and low <= last <= high

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        if len(operands) != 2:
            return super().map(function, *operands)
        left, right = operands
        if type(left) not in (int, Linear) or type(right) not in (int, Linear):
            return super().map(function, left, right)
        a, b = (left, 0) if type(left) is int else (left.base, left.step)
        c, d = (right, 0) if type(right) is int else (right.base, right.step)
        if function is operator.add or function is operator.sub:
            return linear(self.gang, function(a, c), function(b, d))
        if function is operator.mul and not (b and d):
            return linear(self.gang, a * c, a * d + b * c)
        if function in _MONOTONIC:
            first, last = self.gang.members[0], self.gang.members[-1]
            outcome = function(a + b * first, c + d * first)
            if outcome == function(a + b * last, c + d * last):
                return outcome
        return super().map(function, left, right)


def linear(gang: Gang, base: int, step: int) -> Any:
    if step and len(gang.members) > 1:
        return Linear(gang, base, step)
    return base + step * gang.members[0]


def per_core(gang: Gang, values: list[Any]) -> Any:
    """The simplest scalar that has these values."""
    first, members = values[0], gang.members
    if len(values) == 1:
        return first
    if all(type(value) is int for value in values):
        step = (values[1] - first) // (members[1] - members[0])
        guess = linear(gang, first - step * members[0], step)
        return guess if spread(gang, guess) == values else PerCore(gang, values)
    return first if len(set(map(fingerprint, values))) == 1 else PerCore(gang, values)


def spread(gang: Gang, value: Any) -> list[Any]:
    return value.values() if isinstance(value, PerCore) else [value] * len(gang.members)


def addresses(gang: Gang, value: Any) -> list[int]:
    """An address for each core. It must be defined."""
    if isinstance(value, Linear):
        return value.values()
    return [int(address) for address in spread(gang, value)]


def as_array(gang: Gang, value: PerCore) -> NDArray[Any]:
    values = [settle(item) for item in spread(gang, value)]
    big = type(values[0]) is int and max(values) > np.iinfo(np.int64).max
    return np.array(values, np.uint64 if big else None)


def agreed(value: Any) -> Any:
    """A scalar that is the same on every core, though it may be undefined."""
    return value.agreed() if isinstance(value, PerCore) else value


def fingerprint(value: Any) -> Hashable:
    """Equal only for the same bits: == takes -0.0 for 0.0, and no NaN for itself."""
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, Undefined):
        return (Undefined, fingerprint(value.value), value.origin)
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return value
