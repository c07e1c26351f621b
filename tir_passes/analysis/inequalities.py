"""What follows from linear inequalities over the integers. Nothing here knows of types.

Unknowns are eliminated one by one (Fourier-Motzkin), rounding each inequality as integers allow.
The answers are safe and nearly always tight: a problem that grows too large is called solvable.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ascend_lang.tir_passes.analysis.affine import Affine, Atom, Range

Case = tuple[Affine, ...]  # each of these is at least 0
Clause = tuple[Case, ...]  # at least one of these holds

_Terms = tuple[tuple[int, int], ...]  # the number of each unknown, and its coefficient
_MOST_WORK = 1500  # rows that one problem may go through
_LARGEST_COEFFICIENT = 1 << 130  # a product of two 64-bit numbers fits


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

    def project(self, budget: "Problem", kept: int | None = None) -> None:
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


class Problem:
    """Clauses that all hold, on atoms that lie in the given ranges."""

    def __init__(self, ranges: Mapping[Atom, Range], clauses: Sequence[Clause]) -> None:
        self._numbers = {atom: number for number, atom in enumerate(ranges)}
        self._ranges = list(ranges.values())
        self._certain = [form for clause in clauses if len(clause) == 1 for form in clause[0]]
        self._choices = [clause for clause in clauses if len(clause) != 1]
        self._work_left = _MOST_WORK

    def allows(self, work: int) -> bool:
        self._work_left -= work
        return self._work_left >= 0

    def is_solvable(self) -> bool:
        return self._is_solvable(_System(self._ranges, {}), self._certain, self._choices)

    def _is_solvable(self, base: _System, case: Iterable[Affine], rest: Sequence[Clause]) -> bool:
        system = _System(base.ranges, base.rows)
        try:
            for form in case:
                system.add(self._terms(form), form.constant)
            _System(system.ranges, system.rows).project(self)
        except _Unsolvable:
            return False
        if not rest or not self.allows(len(system.ranges)):
            return True
        return any(self._is_solvable(system, each, rest[1:]) for each in rest[0])

    def highest(self, value: Affine, within: Range) -> int:
        """A limit on `value`, which is known to lie `within` a range. Choices are left out."""
        system, goal = _System([*self._ranges, within], {}), len(self._ranges)
        try:
            for form in self._certain:
                system.add(self._terms(form), form.constant)
            system.add(self._terms(value) | {goal: -1}, value.constant)
            system.project(self, goal)
        except _Unsolvable:  # code that never runs, of which anything may be said
            return within[1]
        return system.ranges[goal][1]

    def _terms(self, form: Affine) -> dict[int, int]:
        return {self._numbers[atom]: coefficient for atom, coefficient in form.terms.items()}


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
