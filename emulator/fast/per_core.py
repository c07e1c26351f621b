"""Scalars that differ between cores running in lockstep.

The fast mode runs the scalar code of many cores once. Where such a scalar has to become a number,
as in a branch, the cores that disagree with the first one leave for gangs of their own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.scalars import Symbolic, UndefinedScalar, concretise, is_ever_true, lift
from ascend_lang.emulator.semantics.operation import Operation
from ascend_lang.emulator.semantics.operators import COMPARISONS, quotient, remainder

_COMPARISONS = frozenset(COMPARISONS.values())
_FAR = 1 << 60  # outside every memory, and safe to add to in 64 bits

Terms: TypeAlias = tuple[int, int, int]


class Doubt(Exception):
    """A fast way of running cannot promise the reference's result. The launch starts again."""


class Gang(Protocol):
    """A member is a block, or in `trips.py` a block on one of several stretches of a loop."""

    members: tuple[int, ...]
    blocks: tuple[int, ...]  # ascending
    stretches: int  # the members are all the blocks on the first stretch, then on the next

    def divide(self, labels: Sequence[Hashable]) -> None:
        """Keep the members that have the first label; those with each other label leave."""


class PerCore(Symbolic):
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

    def concretise(self) -> Any:
        return concretise(self.agreed())

    def is_ever_true(self) -> bool:
        return any(map(is_ever_true, self.values()))


class Linear(PerCore):
    """`base + step * block + leap * stretch`. Most per-core integers are, and need no list."""

    __slots__ = ("terms",)

    def __init__(self, gang: Gang, terms: Terms) -> None:
        self.gang = gang
        self.terms = terms

    def values(self) -> list[Any]:
        base, step, leap = self.terms
        blocks, stretches = self.gang.blocks, range(self.gang.stretches)
        return [base + step * block + leap * stretch for stretch in stretches for block in blocks]

    def within(self, low: int, high: int) -> bool:
        least, most = _extremes(self.gang, self.terms)
        return low <= least and most <= high

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        if all(type(x) in (int, Linear) for x in operands):
            terms = [(x, 0, 0) if type(x) is int else x.terms for x in operands]
            if not isinstance(function, Operation):
                if (result := _combined(self.gang, function, *terms)) is not None:
                    return result
            elif _fits(result := _combined(self.gang, function.exact, *terms), function):
                return result
        return super().map(function, *operands)


def _fits(result: Any, operation: Operation) -> bool:
    if isinstance(result, Linear):
        return result.within(operation.low, operation.high)
    return result is not None and operation.low <= result <= operation.high


def _combined(gang: Gang, function: Callable[..., Any], *operands: Terms) -> Any:
    """The result of an operator on linear values, or None if it takes a list."""
    if function is operator.pos or function is operator.neg:
        return linear(gang, *map(function, operands[0]))
    if len(operands) != 2:
        return None
    (a, b, c), (x, y, z) = operands
    if function is operator.add or function is operator.sub:
        return linear(gang, function(a, x), function(b, y), function(c, z))
    if function is operator.mul and not ((b or c) and (y or z)):
        return linear(gang, a * x, a * y + b * x, a * z + c * x)
    if function in _COMPARISONS:
        least, most = _extremes(gang, (a - x, b - y, c - z))
        outcomes = {function(d, 0) for d in (least, most, min(max(0, least), most))}
        return outcomes.pop() if len(outcomes) == 1 else None
    divides = x > 0 and not (y or z or b % x or c % x)
    if function in (quotient, remainder) and divides and _extremes(gang, (a, b, c))[0] >= 0:
        return linear(gang, a // x, b // x, c // x) if function is quotient else a % x
    return None


def _extremes(gang: Gang, terms: Terms) -> tuple[int, int]:
    base, step, leap = terms
    first, last = base + step * gang.blocks[0], base + step * gang.blocks[-1]
    far = leap * (gang.stretches - 1)
    return min(first, last) + min(far, 0), max(first, last) + max(far, 0)


def linear(gang: Gang, base: int, step: int, leap: int = 0) -> Any:
    if len(gang.blocks) == 1:
        base, step = base + step * gang.blocks[0], 0
    return Linear(gang, (base, step, leap)) if step or leap else base


def per_core(gang: Gang, values: list[Any]) -> Any:
    """The simplest scalar that has these values."""
    first, blocks = values[0], gang.blocks
    if len(values) == 1:
        return first
    if all(type(value) is int for value in values):
        step = (values[1] - first) // (blocks[1] - blocks[0]) if len(blocks) > 1 else 0
        leap = values[len(blocks)] - first if gang.stretches > 1 else 0
        guess = linear(gang, first - step * blocks[0], step, leap)
        return guess if spread(gang, guess) == values else PerCore(gang, values)
    return first if len(set(map(fingerprint, values))) == 1 else PerCore(gang, values)


def spread(gang: Gang, value: Any) -> list[Any]:
    return value.values() if isinstance(value, PerCore) else [value] * len(gang.members)


def addresses(gang: Gang, value: Any) -> NDArray[np.int64]:
    """An address for each member. It must be defined."""
    if isinstance(value, Linear) and value.within(-_FAR, _FAR):
        base, step, leap = value.terms
        blocks = gang.blocks
        first = base + step * blocks[0] + step * (np.array(blocks) - blocks[0])
        return (
            (np.arange(gang.stretches)[:, None] * leap + first).ravel()
            if gang.stretches > 1
            else first
        )
    return np.array([min(max(int(address), -_FAR), _FAR) for address in spread(gang, value)])


def as_array(gang: Gang, value: PerCore) -> NDArray[Any]:
    values = [concretise(item) for item in spread(gang, value)]
    big = type(values[0]) is int and max(values) > np.iinfo(np.int64).max
    return np.array(values, np.uint64 if big else None)


def agreed(value: Any) -> Any:
    """A scalar that is the same on every core, though it may be undefined."""
    return value.agreed() if isinstance(value, PerCore) else value


def fingerprint(value: Any) -> Hashable:
    """Equal only for the same bits: == takes -0.0 for 0.0, and no NaN for itself."""
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, UndefinedScalar):
        return (UndefinedScalar, fingerprint(value.value), value.origin)
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return value
