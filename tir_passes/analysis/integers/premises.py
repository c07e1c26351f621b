"""Premises: the inequalities that a loop, a condition or a name adds to a proof."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ascend_lang.tir_passes.analysis.integers.affine import Atom, Range
from ascend_lang.tir_passes.analysis.integers.inequalities import Clause


@dataclass(frozen=True)
class Premise:
    """Clauses, with the ranges of their atoms and the clauses that define those atoms."""

    clauses: Sequence[Clause]
    ranges: Mapping[Atom, Range]


def first_sharing(premises: list[Premise], atoms: set[Atom]) -> Premise | None:
    return next((each for each in premises if not atoms.isdisjoint(each.ranges)), None)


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
