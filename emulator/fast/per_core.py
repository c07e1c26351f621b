"""Scalars that differ between the cores of a group, such as `GetBlockIdx() * 100`.

Operators on them give more of them. Where one has to become a number, as in a branch, the group
splits: the cores that disagree with the first one leave for groups of their own.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator import scalars
from ascend_lang.emulator.scalars import IntegerValue, Number, Result, ScalarValue, Symbolic, lift
from ascend_lang.emulator.semantics.operators import COMPARISONS, Operation, quotient, remainder
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.dtypes import S64

_COMPARISONS = frozenset(COMPARISONS.values())

Terms: TypeAlias = tuple[int, int, int]  # see `Linear`


class CoreGroup:
    """Cores that run their scalar code as one.

    Its data has a *row* for each block. In a batch of trips (see tile_loops.py) it has one for each
    block in each chunk of the loop: all the blocks in the first chunk, then all in the next.
    """

    blocks: tuple[int, ...]  # ascending
    chunks = 1

    @property
    def rows(self) -> int:
        return len(self.blocks) * self.chunks

    def split(self, labels: Sequence[Hashable]) -> None:
        """Keep the rows that have the first label. Those with each other label form a new group."""
        raise NotImplementedError

    def split_all(self) -> None:
        """Keep only the first row."""
        self.split(range(self.rows))


class PerCore(Symbolic):
    """A value for each row of a group. Each is a number or an `UndefinedScalar`."""

    __slots__ = ("_blocks", "_values", "group")
    rank = 1

    def __init__(self, group: CoreGroup, values: list[Any]) -> None:
        self.group = group
        self._blocks = group.blocks
        self._values = values

    def values(self) -> list[Any]:
        """One for each row that is still in the group."""
        if self._blocks is not self.group.blocks:
            by_block = dict(zip(self._blocks, self._values, strict=True))
            self._blocks = self.group.blocks
            self._values = [by_block[block] for block in self._blocks]
        return self._values

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
        count = self.group.rows
        rows = zip(*[spread(operand, count) for operand in operands], strict=True)
        return per_core(self.group, [lift(function, *row) for row in rows])

    def agreed(self) -> ScalarValue:
        """The first core's value, once the cores that hold another have left the group."""
        values = self.values()
        self.group.split([scalars.fingerprint(value) for value in values])
        return values[0]

    def concretise(self) -> Number:
        return scalars.concretise(self.agreed())

    def is_ever_true(self) -> bool:
        return any(map(scalars.is_ever_true, self.values()))


class Linear(PerCore):
    """`base + per_block * block + per_chunk * chunk`, which `terms` has in that order.

    Most integers that differ between cores have this form, and so need no list.
    """

    __slots__ = ("terms",)

    def __init__(self, group: CoreGroup, terms: Terms) -> None:
        self.group = group
        self.terms = terms

    def values(self) -> list[int]:
        base, per_block, per_chunk = self.terms
        blocks, chunks = self.group.blocks, range(self.group.chunks)
        return [
            base + per_block * block + per_chunk * chunk for chunk in chunks for block in blocks
        ]

    def as_addresses(self) -> Integers:
        """`values`, without a Python loop. They must fit 64 bits."""
        base, per_block, per_chunk = self.terms
        blocks, chunks = self.group.blocks, self.group.chunks
        first = base + per_block * blocks[0] + per_block * (np.array(blocks) - blocks[0])
        return (np.arange(chunks)[:, None] * per_chunk + first).ravel() if chunks > 1 else first

    def within(self, low: int, high: int) -> bool:
        least, most = _extremes(self.group, self.terms)
        return low <= least and most <= high

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        """The result stays linear if the operator allows that, and if no value wraps."""
        if all(type(x) in (int, Linear) for x in operands):
            terms = [(x, 0, 0) if type(x) is int else x.terms for x in operands]
            if not isinstance(function, Operation):
                if (result := _combined(self.group, function, *terms)) is not None:
                    return result
            elif _fits(result := _combined(self.group, function.exact, *terms), function):
                return result
        return super().map(function, *operands)


def _fits(result: IntegerValue | None, operation: Operation) -> bool:
    if isinstance(result, Linear):
        return result.within(operation.low, operation.high)
    return isinstance(result, int) and operation.low <= result <= operation.high


def _combined(
    group: CoreGroup, function: Callable[..., Any], *operands: Terms
) -> IntegerValue | None:
    """The result of an operator on linear values, or None if that is not linear."""
    if function is operator.pos or function is operator.neg:
        return linear(group, *map(function, operands[0]))
    if len(operands) != 2:
        return None
    (a, b, c), (x, y, z) = operands
    if function is operator.add or function is operator.sub:
        return linear(group, function(a, x), function(b, y), function(c, z))
    if function is operator.mul and not ((b or c) and (y or z)):
        return linear(group, a * x, a * y + b * x, a * z + c * x)
    if function in _COMPARISONS:
        least, most = _extremes(group, (a - x, b - y, c - z))
        outcomes = {function(d, 0) for d in (least, most, min(max(0, least), most))}
        return outcomes.pop() if len(outcomes) == 1 else None
    divides = x > 0 and not (y or z or b % x or c % x)
    if function in (quotient, remainder) and divides and _extremes(group, (a, b, c))[0] >= 0:
        return linear(group, a // x, b // x, c // x) if function is quotient else a % x
    return None


def _extremes(group: CoreGroup, terms: Terms) -> tuple[int, int]:
    base, per_block, per_chunk = terms
    first, last = base + per_block * group.blocks[0], base + per_block * group.blocks[-1]
    far = per_chunk * (group.chunks - 1)
    return min(first, last) + min(far, 0), max(first, last) + max(far, 0)


def linear(group: CoreGroup, base: int, per_block: int, per_chunk: int = 0) -> IntegerValue:
    if len(group.blocks) == 1:
        base, per_block = base + per_block * group.blocks[0], 0
    return Linear(group, (base, per_block, per_chunk)) if per_block or per_chunk else base


def per_core(group: CoreGroup, values: list[Any]) -> Any:
    """The simplest scalar that has these values, one for each row."""
    first, blocks = values[0], group.blocks
    if len(values) == 1:
        return first
    if all(type(value) is int for value in values):
        per_block = (values[1] - first) // (blocks[1] - blocks[0]) if len(blocks) > 1 else 0
        per_chunk = values[len(blocks)] - first if group.chunks > 1 else 0
        guess = linear(group, first - per_block * blocks[0], per_block, per_chunk)
        return guess if spread(guess, len(values)) == values else PerCore(group, values)
    return first if len(set(map(scalars.fingerprint, values))) == 1 else PerCore(group, values)


def spread(value: Result | Symbolic, rows: int) -> list[Result | Symbolic]:
    """A scalar's value in each row of its group."""
    return value.values() if isinstance(value, PerCore) else [value] * rows


def as_array(value: ScalarValue) -> ScalarValue | Array:
    """An array in place of a scalar that differs between cores. It must be defined."""
    if not isinstance(value, PerCore):
        return value
    values = [scalars.concretise(item) for item in value.values()]
    is_big = type(values[0]) is int and max(values) > S64.highest
    return np.array(values, np.uint64 if is_big else None)


def agreed(value: ScalarValue) -> ScalarValue:
    """A scalar that is the same on every core, after splitting its group. It may be undefined."""
    return value.agreed() if isinstance(value, PerCore) else value
