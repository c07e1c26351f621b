"""The one test of whether two accesses can touch the same memory.

It tries three methods, the cheapest first. Whatever none of them rules out counts as overlapping.

1. A search for integers that bring the two positions together on one axis. It knows strides, so
   it tells `x[2 * i]` from `x[2 * j + 1]`.
2. A proof from the `Facts` at both places. It knows run-time sizes and conditions, so it tells
   `x[j]`, with `j < n`, from `x[n + k]`.
3. A list of every iteration, for indices that are not linear, such as `x[i ^ 1]`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.accesses import Access, changes_in
from ascend_lang.tir_passes.analysis.enumeration import meet_in_some_iteration
from ascend_lang.tir_passes.analysis.footprints import Element, Extent, LaneBytes, index_extent
from ascend_lang.tir_passes.analysis.integers.affine import FAR, Affine, Atom, atom_of
from ascend_lang.tir_passes.analysis.integers.atoms import clauses_of
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.inequalities import Clause, Term, can_reach
from ascend_lang.tir_passes.ir.buffers import ADDRESSED
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops.notes import coordinates_of
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.traverse import defined_variables, same, substitute
from ascend_lang.tir_passes.ir.values import converted, element_type

# How many iterations of a loop after the first access the second may come.
Distances = Sequence[range]
ANY_DISTANCE: Distances = (range(-8 * FAR, 8 * FAR),)
OTHER_ITERATION: Distances = (range(1, 8 * FAR), range(-8 * FAR, 0))

_OPEN_ENDED = 1 << 24  # a longer range only reflects the type of a run-time value


def may_overlap(
    a: Access, b: Access, loop: tirx.Stmt | None = None, distances: Distances = OTHER_ITERATION
) -> bool:
    """Whether two accesses may share a byte, in one iteration of every loop around both.

    With a `loop`, they are `distances` apart in it, and in any iterations of the loops inside it.
    """
    if not a.base.same_as(b.base):
        return False
    axes = _paired_extents(a, b)
    if not axes:
        return True
    pair, open_axes = _Pair(a, b, loop, distances), []
    if pair.promised and a.base.same_as(ADDRESSED) and not a.buffer.same_as(b.buffer):
        return False
    for first, second in axes:
        if not (difference := pair.difference(first, second)).can_vanish():
            return False
        open_axes.append((first, second, difference))
    if pair.is_proved_apart(open_axes):
        return False
    if loop is None or not pair.are_elements:
        return True
    return meet_in_some_iteration((a, b), axes, pair.varies, pair.distinct_counter, pair.promised)


def _paired_extents(a: Access, b: Access) -> list[tuple[Extent, Extent]]:
    """The coordinates in which both accesses can be given. To be apart in one is enough."""
    if not (a.buffer.same_as(b.buffer) and a.axis_extents and b.axis_extents):
        return [(a.byte_extent, b.byte_extent)] if a.byte_extent and b.byte_extent else []
    axes = list(zip(a.axis_extents, b.axis_extents, strict=True))
    if isinstance(a.footprint, Element) and isinstance(b.footprint, Element):
        # The low word of an int64 index stays linear even if an int32 part of it may wrap.
        for i, j in zip(a.indices, b.indices, strict=True):
            if element_type(i).is_wide and element_type(j).is_wide:
                first = index_extent(converted(i, S32), a.context.facts)
                axes.append((first, index_extent(converted(j, S32), b.context.facts)))
    return axes


@dataclass(frozen=True)
class _Difference:
    """The first access's position on an axis less the second's, as a sum of bounded integers."""

    terms: list[Term]
    gaps: list[Term]  # one of these is added: the distance in the loop, times the common step
    touching: tuple[int, int]  # the range of the sum in which the accesses overlap
    wraps: Term  # the modulus, and how often the sum may pass it
    needs_proof: bool  # the ranges of the terms alone do not tell all that is known

    def can_vanish(self) -> bool:
        return any(can_reach([*self.terms, self.wraps, gap], *self.touching) for gap in self.gaps)


@dataclass(frozen=True)
class _Pair:
    a: Access
    b: Access
    loop: tirx.Stmt | None
    distances: Distances

    @property
    def are_elements(self) -> bool:
        return isinstance(self.a.footprint, Element) and isinstance(self.b.footprint, Element)

    @property
    def promised(self) -> bool:
        """Whether the loop is the user's `T.Parallel`, in which a meeting is a race of theirs."""
        is_parallel = isinstance(self.loop, tirx.For) and self.loop.kind == PARALLEL
        return is_parallel and self.a.context.promised

    @property
    def counter(self) -> ir.Var | None:
        return self.loop.loop_var if isinstance(self.loop, tirx.For) else None

    @property
    def distinct_counter(self) -> ir.Var | None:
        """The loop's counter, if it is sure to differ between the two."""
        return None if any(0 in each for each in self.distances) else self.counter

    def varies(self, var: ir.Var) -> bool:
        """Whether a variable or a buffer may hold different values at the two accesses."""
        if self.loop is None:
            return bool(tirx.is_buffer_var(var))
        return changes_in(self.loop, var, self.a.context)

    def difference(self, first: Extent, second: Extent) -> _Difference:
        here, there = self.a.context.facts, self.b.context.facts
        gaps, step = self._gaps(first.start, second.start)
        ours, theirs = dict(first.start.terms), dict(second.start.terms)
        if step:
            del ours[atom_of(self.counter)], theirs[atom_of(self.counter)]
        for atom in ours.keys() & theirs.keys():
            if not any(map(self.varies, atom.variables)):
                ours[atom] -= theirs.pop(atom)
        atoms = [(atom, factor, here) for atom, factor in ours.items() if factor]
        atoms += [(atom, -factor, there) for atom, factor in theirs.items()]
        terms = [(factor, *facts.extremes(Affine({atom: 1}))) for atom, factor, facts in atoms]
        counted = [
            facts.extents[atom.expr] * abs(factor)
            for atom, factor, facts in atoms
            if atom.is_variable and atom.expr in facts.extents
            if isinstance(self.a.footprint, LaneBytes)  # a scalar loop may break before its end
        ]
        # For each value without a real limit: whether it is a loop's counter, or where one ends.
        unlimited = [True] * any(most - least > _OPEN_ENDED for _, least, most in gaps) + [
            (atom.is_variable and atom.expr in facts.extents)
            or (
                Affine({atom: abs(factor)}) in counted and not any(map(self.varies, atom.variables))
            )
            for (atom, factor, facts), (_, least, most) in zip(atoms, terms, strict=True)
            if most - least > _OPEN_ENDED
        ]
        terms += [(stride, 0, count - 1) for stride, count in first.repeats]
        terms += [(-stride, 0, count - 1) for stride, count in second.repeats]
        offset = first.start.constant - second.start.constant
        low, high = 1 - here.highest(first.width) - offset, there.highest(second.width) - 1 - offset
        modulus, wraps = min(first.modulus or second.modulus, second.modulus or first.modulus), 0
        if modulus and not self._cannot_wrap(unlimited):
            reach = sum(abs(c) * max(-least, most) for c, least, most in [*terms, *gaps[:1]])
            wraps = (reach + max(-low, high)) // modulus
        if self.are_elements or first.modulus:
            needs_proof = any(_is_known_at_run_time(atom, facts) for atom, _, facts in atoms)
        else:
            needs_proof = any(form.terms for each in (first, second) for form in each.hull)
        wrapping = (modulus if wraps else 0, -wraps, wraps)
        return _Difference(terms, gaps, (low, high), wrapping, needs_proof)

    def _gaps(self, first: Affine, second: Affine) -> tuple[list[Term], int]:
        """The terms that stand for the counter, if both move with it by one step, and that step."""
        counter = self.counter
        if counter is not None and self.distances is not ANY_DISTANCE:
            step = first.terms.get(atom_of(counter), 0)
            if step and step == second.terms.get(atom_of(counter), 0):
                last = max(each.context.facts.highest(counter) for each in (self.a, self.b))
                spans = ((max(d.start, -last), min(d.stop - 1, last)) for d in self.distances)
                return [(-step, *span) for span in spans], step
        return [(0, 0, 0)], 0

    def _cannot_wrap(self, unlimited: list[bool]) -> bool:
        """Whether an index that is only limited by its type may be taken not to wrap.

        A counter would walk out of the buffer, and be reported, long before it wrapped, unless a
        guard skips those iterations. In the user's own parallel loop, any other wrap is a race.
        """
        if self.are_elements and self.promised:
            return bool(unlimited)
        return bool(unlimited) and all(unlimited) and not (self.a.guards or self.b.guards)

    def is_proved_apart(self, axes: list[tuple[Extent, Extent, _Difference]]) -> bool:
        """Whether the facts contradict that the two meet on every axis at once."""
        meeting: list[Clause] = []
        for first, second, difference in axes:
            atoms = (atom for form in (*first.hull, *second.hull) for atom in form.terms)
            if not difference.needs_proof or any(reads_state(atom.expr) for atom in atoms):
                continue
            start, end, other_start, other_end = *first.hull, *map(self._at_second, second.hull)
            if start == other_start:
                continue
            modulus, least, most = difference.wraps
            shift = Affine({Atom(ir.Var("wraps", "int64"), (least, most)): modulus} if most else {})
            lengths = end - start, other_end - other_start
            inside = end + shift - other_start, other_end - start - shift
            meeting.append((tuple(form - 1 for form in (*lengths, *inside)),))
        if not meeting:
            return False
        facts = _facts_at_both(self.a.context.facts, self.b.context.facts, self.loop)
        return facts.refutes([*meeting, *self._distance_clauses(facts)])

    def _at_second(self, form: Affine) -> Affine:
        rename = _renaming(self.loop)
        terms = (Affine.of(rename(atom.expr)) * factor for atom, factor in form.terms.items())
        return sum(terms, Affine.of(form.constant))

    def _distance_clauses(self, facts: Facts) -> list[Clause]:
        if self.distinct_counter is None:
            return []
        counter, rename = Affine.of(self.distinct_counter), _renaming(self.loop)
        gap = self._at_second(counter) - counter
        in_range: Clause = tuple((gap - d.start, gap * -1 + (d.stop - 1)) for d in self.distances)
        if changes := [tirx.NE(each, rename(each)) for each, _ in coordinates_of(self.loop)]:
            return [in_range, *clauses_of(tirx.any(*changes), facts, lasting=True)]
        return [in_range]


def _is_known_at_run_time(atom: Atom, facts: Facts) -> bool:
    """Whether it depends on more than the counters of loops with constant extents."""
    extents = facts.extents
    return any(var not in extents or extents[var].terms for var in atom.variables)


@memoised
def _renaming(loop: tirx.Stmt | None) -> Callable[[ir.Expr], ir.Expr]:
    """Gives an expression as it is in another iteration: with new variables for the loop's own."""
    if loop is None:
        return lambda expr: expr
    fresh = {var: ir.Var(f"{var.name}_later", var.ty) for var in defined_variables(loop)}
    return memoised(lambda expr: substitute(expr, fresh))


@lru_cache(maxsize=64)
def _facts_at_both(first: Facts, second: Facts, loop: tirx.Stmt | None) -> Facts:
    """What holds at two places together. The second is in another iteration of `loop`."""
    if loop is None and first is second:
        return first
    facts, rename = first, _renaming(loop)
    for var, extent in second.extents.items():
        if rename(var) not in facts.extents:
            facts = facts.with_range(rename(var), rename(extent.expr(element_type(var))))
    for condition in map(rename, second.conditions):
        if not any(same(condition, known) for known in first.conditions):
            facts = facts.assuming(condition)
    return facts
