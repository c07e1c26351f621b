"""Linear facts about products of two run-time values, such as `tile * rows_per_tile`.

A bound on one factor is multiplied by the other. If `tile <= n // rows`, then `tile * rows <= n`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tvm import tirx

from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.linearise import Knowledge

_LARGEST_BOUND = 1 << 16  # a larger one only reflects the range of a type


class Product(NamedTuple):
    """`value` is `units * unit`, and `unit` is positive."""

    value: Affine
    units: Affine
    unit: Affine
    quotients: list[tuple[Affine, Affine]]  # known quotients by `unit`, with their dividends

    @property
    def forms(self) -> list[Affine]:
        return [self.units, self.unit, *(form for pair in self.quotients for form in pair)]

    def lemmas(self, highest: Callable[[Affine], int]) -> Iterator[Affine]:
        """Forms that are at least 0."""
        zero = Affine()
        bounds = [(-1, zero, zero), (1, zero, zero), *((1, *pair) for pair in self.quotients)]
        for sign, quotient, dividend in bounds:
            excess = highest(self.units * sign - quotient)
            if abs(excess) <= _LARGEST_BOUND:
                yield dividend + self.unit * excess - self.value * sign


def products_in(form: Affine, facts: Knowledge) -> list[Product]:
    """The parts of `form` that have a common factor, and are known not to wrap."""
    parts: dict[Affine, tuple[Affine, Affine]] = {}
    for atom, coefficient in form.terms.items():
        if isinstance(atom.expr, tirx.Mul) and facts.atom_range(atom) != atom.limits:
            a, b = facts.exact(atom.expr.a), facts.exact(atom.expr.b)
            for unit, other in {a: b, b: a}.items():
                value, count = parts.get(unit, (Affine(), Affine()))
                parts[unit] = value + Affine({atom: coefficient}), count + other * coefficient
    return [
        Product(value, count, unit, facts.quotients_by(unit))
        for unit, (value, count) in parts.items()
        if unit.terms and facts.extremes(unit)[0] > 0
    ]


def highest_product(a: Affine, b: Affine, facts: Knowledge) -> int | None:
    """A limit on `a * b`, if one is at most a quotient by the other."""
    limits = [
        facts.extremes(dividend + unit * facts.extremes(count - quotient)[1])[1]
        for unit, count in {a: b, b: a}.items()
        for quotient, dividend in facts.quotients_by(unit)
        if facts.extremes(unit)[0] > 0
    ]
    return min(limits, default=None)
