"""What follows from linear inequalities over the integers. Nothing here knows of types.

Unknowns are eliminated one by one (Fourier-Motzkin), rounding each inequality as integers allow.
The answers are safe and nearly always tight: a problem that grows too large is called solvable.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom, Range

Case = tuple[Affine, ...]  # each of these is at least 0
Clause = tuple[Case, ...]  # at least one of these holds

_Terms = tuple[tuple[int, int], ...]  # the number of each unknown, and its coefficient
_Rows = tuple[tuple[_Terms, int], ...]  # each with its constant
_MOST_REMEMBERED = 2048
_MOST_WORK = 5000  # rows that one problem may go through
_LARGEST_COEFFICIENT = 1 << 130  # a product of two 64-bit numbers fits


class Premise(NamedTuple):
    """What a loop, a condition or a name adds to a proof: clauses, and their atoms' ranges."""

    clauses: Sequence[Clause]
    ranges: Mapping[Atom, Range]


def joined(premises: Sequence[Premise]) -> Premise:
    if len(premises) == 1:
        return premises[0]
    ranges: dict[Atom, Range] = {}
    for premise in premises:
        for atom, (low, high) in premise.ranges.items():
            old = ranges.get(atom, (low, high))
            ranges[atom] = max(low, old[0]), min(high, old[1])
    clauses = {id(clause): clause for premise in premises for clause in premise.clauses}
    return Premise(list(clauses.values()), ranges)


class _Unsolvable(Exception):
    pass


class _System:
    """Inequalities `terms + constant >= 0`, on unknowns that each have a range."""

    def __init__(self, ranges: Iterable[Range], rows: Mapping[_Terms, int]) -> None:
        self.ranges = list(ranges)
        self.rows = dict(rows)

    def add(self, terms: Mapping[int, int], constant: int) -> None:
        least = most = constant
        for unknown, coefficient in terms.items():
            low, high = self.ranges[unknown]
            least += coefficient * (low if coefficient > 0 else high)
            most += coefficient * (high if coefficient > 0 else low)
        if most < 0:
            raise _Unsolvable
        if least >= 0:
            return
        unit = math.gcd(*terms.values())
        row = tuple(sorted((unknown, c // unit) for unknown, c in terms.items() if c))
        constant //= unit
        if len(row) > 1:
            if all(abs(coefficient) < _LARGEST_COEFFICIENT for _, coefficient in row):
                self.rows[row] = min(constant, self.rows.get(row, constant))
            return
        ((unknown, sign),) = row
        low, high = self.ranges[unknown]
        self.ranges[unknown] = (-constant, high) if sign > 0 else (low, constant)

    def with_rows(self, rows: _Rows) -> "_System":
        system = _System(self.ranges, self.rows)
        for terms, constant in rows:
            system.add(dict(terms), constant)
        return system

    def project(self, budget: "_Budget", kept: int | None = None) -> None:
        """Eliminate all unknowns but `kept`, whose range then says what the rows did."""
        while self.rows and budget.allows(len(self.rows) + len(self.rows) ** 2 // 16):
            self._eliminate(*self._easiest(kept))

    def _easiest(self, kept: int | None) -> tuple[int, _Terms | None]:
        """An unknown, and an equation that gives its value if there is one.

        Coefficients of 1 come first, since eliminating those loses nothing.
        """
        signs: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([1], [1]))
        for row, constant in self.rows.items():
            is_equation = self.rows.get(_negated(row)) == -constant
            for unknown, coefficient in row:
                if unknown == kept:
                    continue
                if is_equation and abs(coefficient) == 1:
                    return unknown, row
                signs[unknown][coefficient < 0].append(abs(coefficient))

        def cost(unknown: int) -> tuple[int, int]:
            below, above = signs[unknown]
            return min(max(below), max(above)), len(below) * len(above)

        return min(signs, key=cost), None

    def _eliminate(self, unknown: int, equation: _Terms | None) -> None:
        low, high = self.ranges[unknown]
        rows = {((unknown, 1),): -low, ((unknown, -1),): high} | self.rows
        sides: tuple[list[Any], list[Any]] = [], []
        self.rows = {}
        for row, constant in rows.items():
            terms = dict(row)
            if coefficient := terms.pop(unknown, 0):
                is_given = equation is None or row in (equation, _negated(equation))
                sides[coefficient < 0].append((abs(coefficient), terms, constant, is_given))
            else:
                self.rows[row] = constant
        for a, first, first_constant, first_is_given in sides[0]:
            for b, second, second_constant, second_is_given in sides[1]:
                if first_is_given or second_is_given:
                    both = first.keys() | second.keys()
                    terms = {k: b * first.get(k, 0) + a * second.get(k, 0) for k in both}
                    self.add(terms, b * first_constant + a * second_constant)


def _negated(row: _Terms) -> _Terms:
    return tuple((unknown, -coefficient) for unknown, coefficient in row)


class _Budget:
    def __init__(self) -> None:
        self._left = _MOST_WORK

    def allows(self, work: int) -> bool:
        self._left -= work
        return self._left >= 0


class Problem:
    """Clauses that all hold, on atoms that lie in the given ranges.

    Atoms become numbers, so that the many passes that meet one problem share its answer.
    """

    def __init__(self, ranges: Mapping[Atom, Range], clauses: Sequence[Clause]) -> None:
        self._numbers = {atom: number for number, atom in enumerate(ranges)}
        self._ranges = tuple(ranges.values())
        self._certain = self._rows(form for each in clauses if len(each) == 1 for form in each[0])
        self._choices = [clause for clause in clauses if len(clause) != 1]

    def is_solvable(self) -> bool:
        choices = tuple(tuple(map(self._rows, clause)) for clause in self._choices)
        return _is_solvable(self._ranges, self._certain, choices)

    def highest(self, value: Affine, within: Range) -> int:
        """A limit on `value`, which is known to lie `within` a range. Choices are left out."""
        ((terms, constant),) = self._rows([value])
        is_reached = (*terms, (len(self._ranges), -1)), constant
        return _highest_of_last((*self._ranges, within), (*self._certain, is_reached))

    def _rows(self, forms: Iterable[Affine]) -> _Rows:
        return tuple(
            (tuple((self._numbers[atom], c) for atom, c in form.terms.items()), form.constant)
            for form in forms
        )


@lru_cache(maxsize=_MOST_REMEMBERED)
def _is_solvable(
    ranges: tuple[Range, ...], rows: _Rows, choices: tuple[tuple[_Rows, ...], ...]
) -> bool:
    budget = _Budget()

    def search(base: _System, case: _Rows, rest: Sequence[Sequence[_Rows]]) -> bool:
        try:
            system = base.with_rows(case)
            _System(system.ranges, system.rows).project(budget)
        except _Unsolvable:
            return False
        if not rest or not budget.allows(len(ranges)):
            return True
        return any(search(system, each, rest[1:]) for each in rest[0])

    return search(_System(ranges, {}), rows, choices)


@lru_cache(maxsize=_MOST_REMEMBERED)
def _highest_of_last(ranges: tuple[Range, ...], rows: _Rows) -> int:
    try:
        system = _System(ranges, {}).with_rows(rows)
        system.project(_Budget(), kept=len(ranges) - 1)
    except _Unsolvable:  # code that never runs, of which anything may be said
        return ranges[-1][1]
    return system.ranges[-1][1]


Term = tuple[int, int, int]  # a coefficient, and the inclusive limits of its integer variable


def can_reach(terms: Iterable[Term], low: int, high: int) -> bool:
    """Whether the terms can sum to a value from `low` to `high`. A long search answers yes."""
    merged: dict[int, tuple[int, int]] = {}
    for coefficient, first, last in terms:
        if first > last:
            return False
        if coefficient < 0:
            coefficient, first, last = -coefficient, -last, -first
        if coefficient:
            before = merged.get(coefficient, (0, 0))
            merged[coefficient] = before[0] + first, before[1] + last
    ordered = sorted(((c, *limits) for c, limits in merged.items()), reverse=True)
    searches: list[tuple[Any, int, int]] = [(ordered, low, high)]
    for _ in range(2000):
        if not searches:
            return False
        remaining, low, high = searches.pop()
        if not remaining:
            if low <= 0 <= high:
                return True
            continue
        unit = math.gcd(*(c for c, _, _ in remaining))
        if high // unit * unit < low:
            continue
        (coefficient, first, last), *rest = remaining
        least, most = sum(c * a for c, a, _ in rest), sum(c * b for c, _, b in rest)
        first = max(first, -((most - low) // coefficient))
        last = min(last, (high - least) // coefficient)
        if last - first > 2000:
            return True
        steps = range(first * coefficient, last * coefficient + 1, coefficient)
        searches += [(rest, low - step, high - step) for step in steps]
    return True
