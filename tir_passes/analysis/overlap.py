"""Whether two accesses can touch one element, in the same or in different iterations of a loop.

Linear indices are decided by a small integer search. What that leaves open is decided by listing
every iteration. Anything still unknown counts as overlapping.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom, atom_of
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.inequalities import can_reach
from ascend_lang.tir_passes.analysis.integers.tabulate import Table, tabulate
from ascend_lang.tir_passes.ir.buffers import strides_of
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import converted, element_type, known_int

_MOST_LISTED = 1 << 21
_FEWEST_LISTED = 256
_LONG_LOOP = 1 << 12
_OPEN_ENDED = 1 << 24  # a longer range only reflects the type of a run-time value


@dataclass(frozen=True)
class Axis:
    """One coordinate of two accesses, each of which covers `width` units from there."""

    positions: tuple[Affine, Affine]
    widths: tuple[int, int] = (1, 1)
    modulus: int = 1 << 32  # indices wrap, so positions this far apart are one place


@dataclass(frozen=True)
class Overlap:
    """The setting for comparing accesses that were collected from one loop or block."""

    outer: Facts
    changing: Collection[ir.Var]  # counters, names and buffers whose values vary inside it
    promised: bool = False  # the user has called the iterations independent

    def in_any_iterations(self, a: Access, b: Access) -> bool:
        return self._meet(a, b, None)

    def across_iterations(self, a: Access, b: Access, loop: tirx.For) -> bool:
        """Whether they meet in two different iterations of `loop`, which is around both."""
        return self._meet(a, b, loop.loop_var)

    def varies(self, atom: Atom) -> bool:
        return any(var in self.changing for var in atom.variables)

    def _meet(self, a: Access, b: Access, counter: ir.Var | None) -> bool:
        around = self._around(a), self._around(b)
        axes = list(_axes(a, b, around))
        is_guarded = bool(a.guards or b.guards)
        if axes and any(self.apart(axis, around, counter, is_guarded) for axis in axes):
            return False
        return not axes or self._meet_when_listed((a, b), axes, around, counter)

    def _around(self, access: Access) -> Facts:
        facts = self.outer
        for loop in access.loops:
            facts = facts.with_range(loop.loop_var, loop.extent)
        return facts

    def apart(
        self, axis: Axis, around: tuple[Facts, Facts], counter: ir.Var | None, guarded: bool = False
    ) -> bool:
        """Whether two positions provably differ, if `counter` does when one is given."""
        first, second = axis.positions
        moving = [first.part(self.varies), second.part(self.varies)]
        fixed = (first - moving[0]) - (second - moving[1])
        low, high = 1 - axis.widths[0] - fixed.constant, axis.widths[1] - 1 - fixed.constant
        gaps = [(0, 0, 0)]
        if counter is not None:
            step = first.terms.get(atom_of(counter), 0)
            if step and step == second.terms.get(atom_of(counter), 0):
                last = around[0].highest(counter)
                gaps = [(step, 1, last), (-step, 1, last)]
                moving = [part - Affine.of(counter) * step for part in moving]
        terms, open_ended = [], [True] * (gaps[0][2] > _OPEN_ENDED)
        parts = (fixed, self.outer), (moving[0], around[0]), (moving[1] * -1, around[1])
        for part, facts in parts:
            for atom, coefficient in part.terms.items():
                least, most = facts.extremes(Affine({atom: 1}))
                terms.append((coefficient, least, most))
                if most - least > _OPEN_ENDED:
                    open_ended.append(atom.is_variable and atom.expr in facts.extents)
        # A counter without a limit must leave the buffer, and be reported, before its index can
        # wrap round to it again. Under the user's promise, a wrap by run-time values is a race.
        wraps = 0
        if not (open_ended and (self.promised or (all(open_ended) and not guarded))):
            reach = sum(abs(c) * max(-least, most) for c, least, most in [*terms, gaps[0]])
            wraps = (reach + max(-low, high)) // axis.modulus
        terms.append((axis.modulus if wraps else 0, -wraps, wraps))
        if not any(can_reach([*terms, gap], low, high) for gap in gaps):
            return True
        # Run-time extents: `a[j]` ends before `a[n + j]` begins.
        return any(self._ends_before(axis, around, k, wraps > 0) for k in (0, 1))

    def _ends_before(self, axis: Axis, around: tuple[Facts, Facts], k: int, wraps: bool) -> bool:
        own, other = axis.positions[k], axis.positions[1 - k]
        last = self._highest(own + (axis.widths[k] - 1), around[k])
        negated_first = self._highest(other * -1, around[1 - k])
        if not (last and negated_first and self.outer.highest(last + negated_first) < 0):
            return False
        span = around[1 - k].highest(other) + axis.widths[1 - k] + around[k].highest(own * -1)
        return not wraps or span <= axis.modulus

    def _highest(self, value: Affine, facts: Facts) -> Affine | None:
        """The highest value over the inner loops, in terms of what does not change."""
        for var in reversed(list(facts.extents)):
            if var not in self.outer.extents:
                value = facts.over_loop(value, var)
        return None if any(map(self.varies, value.terms)) else value

    def _meet_when_listed(
        self,
        pair: tuple[Access, Access],
        axes: list[Axis],
        around: tuple[Facts, Facts],
        counter: ir.Var | None,
    ) -> bool:
        listable = [p for axis in axes if (p := self._listable(axis, around)) is not None]
        mentioned = [
            self._mentioned(access, [axis[k] for axis in listable], around[k], counter)
            for k, access in enumerate(pair)
        ]
        shared = [var for var in self.outer.extents if var in mentioned[0] | mentioned[1]]
        rows = []
        for k, access in enumerate(pair):
            own = [loop.loop_var for loop in access.loops if loop.loop_var in mentioned[k]]
            tables = _iterations(access, [*shared, *own], around[k], self.promised)
            if tables is None:
                return True
            keys = [tables[var] for var in shared]
            listed = (tabulate(axis[k], tables) for axis in listable)
            keys += [found.astype(np.int32) for found in listed if found is not None]
            rows.append(_columns([tables[counter] if counter is not None else k, *keys], tables))
        if rows[0].shape[0] != rows[1].shape[0]:
            return True
        return _share_a_key(rows[0], rows[1])

    def _listable(self, axis: Axis, around: tuple[Facts, Facts]) -> tuple[Affine, Affine] | None:
        """The two positions without their common fixed part, if they depend only on counters."""
        first, second = axis.positions
        common = first.part(lambda a: not self.varies(a) and first.terms[a] == second.terms.get(a))
        positions = first - common, second - common
        for position, facts in zip(positions, around, strict=True):
            zeros = {var: np.zeros(1, np.int64) for var in facts.extents}
            if axis.widths != (1, 1) or tabulate(position, zeros) is None:
                return None
        return positions

    def _mentioned(
        self, access: Access, positions: list[Affine], facts: Facts, counter: ir.Var | None
    ) -> set[ir.Var]:
        """The counters that decide where the access lands, and whether it happens."""
        found = {var for position in positions for var in position.variables}
        found |= set() if counter is None else {counter}
        # Guards and extents only rule iterations out, so those that need a long list are ignored.
        short = facts.extents.keys() - {
            v for v in self.outer.extents if facts.highest(v) > _LONG_LOOP
        }
        for guard in access.guards:
            if (used := set(variables(guard))) <= short:
                found |= used
        for var, extent in reversed(list(facts.extents.items())):
            if var in found and var not in self.outer.extents:
                found |= extent.variables & short
        return found


def _axes(a: Access, b: Access, around: tuple[Facts, Facts]) -> Iterator[Axis]:
    if a.buffer.same_as(b.buffer):
        for first, second in zip(a.indices, b.indices, strict=True):
            bits = max(min(element_type(first).bits, element_type(second).bits), 32)
            yield Axis((around[0].affine(first), around[1].affine(second)), modulus=1 << bits)
            if bits > S32.bits:  # the low words stay linear where an int32 part may wrap
                first, second = converted(first, S32), converted(second, S32)
                yield Axis((around[0].affine(first), around[1].affine(second)))
    elif all(known_int(n) is not None for access in (a, b) for n in strides_of(access.buffer)):
        # Two views of one buffer, compared in units that both element sizes are multiples of.
        sizes = element_type(a.buffer).bytes, element_type(b.buffer).bytes
        widths = sizes[0] // min(sizes), sizes[1] // min(sizes)
        first = around[0].offset(a.indices, strides_of(a.buffer)) * widths[0]
        second = around[1].offset(b.indices, strides_of(b.buffer)) * widths[1]
        yield Axis((first, second), widths)


def _iterations(
    access: Access, counters: list[ir.Var], facts: Facts, promised: bool
) -> dict[ir.Var, Table] | None:
    """The counters' values in each iteration where the access may happen, unless too many."""
    counts = [facts.highest(var) + 1 for var in counters]
    # A loop with a run-time extent has shown any repeats well after it has passed every element.
    enough = max(
        _FEWEST_LISTED, 2 * math.prod(known_int(n) or _MOST_LISTED for n in access.buffer.shape)
    )
    for loop in access.loops if promised or not access.guards else ():
        for position, var in enumerate(counters):
            if var.same_as(loop.loop_var) and known_int(loop.extent) is None:
                counts[position] = min(counts[position], enough)
    if math.prod(counts) > _MOST_LISTED:
        return None
    grids = np.indices(counts).reshape(len(counts), math.prod(counts))
    tables = dict(zip(counters, grids, strict=True))
    happens = np.ones(math.prod(counts), np.bool_)
    for var in counters:
        if (extent := tabulate(facts.extents[var], tables)) is not None:
            happens &= tables[var] < extent
    for guard in access.guards:
        if (holds := tabulate(guard, tables)) is not None:
            happens &= holds
    return {var: table[happens] for var, table in tables.items()}


def _columns(values: list[Table | int], tables: dict[ir.Var, Table]) -> Table:
    count = len(next(iter(tables.values()))) if tables else 1
    return np.stack([np.broadcast_to(np.asarray(value, np.int64), count) for value in values])


def _share_a_key(first: Table, second: Table) -> bool:
    """Whether a column of each agrees in every row but the top one, and differs there."""
    both = np.concatenate([first, second], axis=1)
    if not first.size or not second.size:
        return False
    order = np.lexsort(both)
    both, from_first = both[:, order], order < first.shape[1]
    starts = np.flatnonzero(np.r_[True, (both[1:, 1:] != both[1:, :-1]).any(axis=0)])
    has_both = np.logical_or.reduceat(from_first, starts) & np.logical_or.reduceat(
        ~from_first, starts
    )
    differs = np.minimum.reduceat(both[0], starts) != np.maximum.reduceat(both[0], starts)
    return bool((has_both & differs).any())
