"""Choose the thread bits of each parallel loop and of each axis of a fragment.

A fragment stays in registers if each of its axes can have the same bits as every loop that indexes
it. One that cannot, because it is transposed, shifted or indexed at will, is kept in UB.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tvm import ir

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses
from ascend_lang.tir_passes.ir.buffers import GM, scope_of, static_shape
from ascend_lang.tir_passes.ir.traverse import uses
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simt.regions import ThreadRegion
from ascend_lang.tir_passes.simt.stack import private_bytes
from ascend_lang.tir_passes.simt.threads import Threads, bits_for, lowest, runs

_MOST_REPLICATED = 16  # the longest axis that every thread holds in full, so as to index it freely
_MOST_OUTPUTS = 16  # for each thread, before warps take whole rows of a reduction

Axis = Hashable  # a loop's counter, or a fragment and the number of one of its axes


@dataclass
class LoopConstraints:
    """What limits the thread bits that the parallel loops of a region can get, by counter."""

    extents: dict[ir.Var, int] = field(default_factory=dict)  # at most
    serial: set[ir.Var] = field(default_factory=set)  # they get no bits
    reduced: set[ir.Var] = field(default_factory=set)  # each bit costs a step of the exchange
    scanned: set[ir.Var] = field(default_factory=set)  # their bits must be a run within a warp
    nests: list[tuple[ir.Var, ...]] = field(default_factory=list)  # counters that run together


@dataclass(frozen=True)
class Layouts:
    """Masks of thread bits: of each parallel loop by its counter, and of each fragment's axes."""

    loops: dict[ir.Var, int]
    fragments: dict[ir.Var, tuple[int, ...]]  # those in registers

    def slots(self, fragment: ir.Var) -> list[int]:
        """The shape of one thread's part."""
        axes = zip(static_shape(fragment), self.fragments[fragment], strict=True)
        return [-(-extent >> mask.bit_count()) for extent, mask in axes]


def parallel_counters(access: Access) -> tuple[ir.Var, ...]:
    return tuple(loop.loop_var for loop in access.loops if is_parallel(loop))


def accesses_by_buffer(found: Iterable[Access]) -> dict[ir.Var, list[Access]]:
    groups = defaultdict(list)
    for access in found:
        groups[access.buffer].append(access)
    return groups


def lay_out(
    region: ThreadRegion, constraints: LoopConstraints, fragments: Iterable[ir.Var]
) -> Layouts:
    """Give bits to every loop, and to as many of `fragments` as possible."""
    wanted, found = list(fragments), element_accesses(region.body)
    by_buffer, nests = accesses_by_buffer(found), _by_contiguity(constraints.nests, found)
    while True:
        classes = _AxisClasses(constraints)
        for fragment in wanted:
            classes.admit(fragment, by_buffer[fragment])
        masks = _assign_bits(region.threads, classes, nests)
        layouts = Layouts(
            {counter: masks[classes.of(counter)] for counter in constraints.extents},
            {f: tuple(masks[classes.of(a)] for a in _axes(f)) for f in classes.fragments},
        )
        too_large = _too_large(layouts, found, private_bytes(region.target))
        if too_large is None:
            return layouts
        wanted = [fragment for fragment in wanted if not fragment.same_as(too_large)]


def _axes(fragment: ir.Var) -> tuple[Axis, ...]:
    return tuple((fragment, axis) for axis in range(len(fragment.shape)))


class _AxisClasses:
    """A union-find of the loops and axes that must have the same bits."""

    def __init__(self, constraints: LoopConstraints) -> None:
        self.constraints = constraints
        self.fragments: list[ir.Var] = []
        self.extents: dict[Axis, int] = dict(constraints.extents)
        self.serial: set[Axis] = set(constraints.serial)
        self._parents: dict[Axis, Axis] = {}
        # Each class's nests and fragments. Two loops or axes of one of these need distinct bits.
        self._groups: dict[Axis, set[Hashable]] = defaultdict(set)
        for number, nest in enumerate(constraints.nests):
            for counter in nest:
                self._groups[counter].add(number)

    def of(self, axis: Axis) -> Axis:
        while axis in self._parents:
            axis = self._parents[axis]
        return axis

    def admit(self, fragment: ir.Var, found: list[Access]) -> None:
        """Join each axis of a fragment with the loops that index it, unless that cannot be."""
        axes, shape = _axes(fragment), static_shape(fragment)
        joined: dict[Axis, set[Axis]] = {axis: set() for axis in axes}
        replicated = set()
        for access in found:
            counters = set(parallel_counters(access))
            for axis, extent, index in zip(axes, shape, access.indices, strict=True):
                if self._runs_along(index, access, extent):
                    counters.discard(index)
                    joined[axis].add(self.of(index))
                elif extent <= _MOST_REPLICATED:
                    replicated.add(axis)
                else:
                    return
            # Each thread that holds an element must be there when it is written.
            if access.writes and any(self.extents[counter] > 1 for counter in counters):
                return
        if not (_are_disjoint(joined.values()) and all(map(self._can_join, joined.values()))):
            return
        for axis, members in joined.items():
            self._groups[axis].add(fragment)
            self._join([*members, axis])
        self.fragments.append(fragment)
        self.extents.update(zip(axes, shape, strict=True))
        self.serial |= replicated

    def _can_join(self, classes: Iterable[Axis]) -> bool:
        return _are_disjoint(self._groups[each] for each in classes)

    def _join(self, classes: list[Axis]) -> None:
        *others, largest = sorted(classes, key=lambda each: len(self._groups[each]))
        for other in others:
            self._parents[other] = largest
            self._groups[largest] |= self._groups.pop(other)

    def _runs_along(self, index: ir.Expr, access: Access, extent: int) -> bool:
        """Whether the index is the counter of a parallel loop that is not known to be too long."""
        loops = filter(is_parallel, access.loops)
        counted = (loop for loop in loops if loop.loop_var.same_as(index))
        return any((known_int(loop.extent) or 0) <= extent for loop in counted)


def _are_disjoint(sets: Iterable[set[Hashable]]) -> bool:
    return all(a.isdisjoint(b) for a, b in itertools.combinations(sets, 2))


def _assign_bits(
    threads: Threads, classes: _AxisClasses, nests: list[tuple[Axis, ...]]
) -> dict[Axis, int]:
    """The mask of each class. Larger nests choose first, and in each the first loop does."""
    constraints = classes.constraints
    need: dict[Axis, int] = defaultdict(int)
    for axis, extent in classes.extents.items():
        need[classes.of(axis)] = max(need[classes.of(axis)], bits_for(extent))
    masks = dict.fromkeys(map(classes.of, classes.serial), 0)
    reduced = set(map(classes.of, constraints.reduced))
    scanned = set(map(classes.of, constraints.scanned))
    ordered = [*nests, *(_axes(fragment)[::-1] for fragment in classes.fragments)]
    groups = [[classes.of(axis) for axis in group] for group in ordered]
    neighbours: dict[Axis, set[Axis]] = defaultdict(set)
    for group in groups:
        for axis in group:
            neighbours[axis].update(group)

    for group in sorted(groups, key=lambda group: -sum(need[axis] for axis in group)):
        for position, axis in enumerate(group):
            if axis in masks:
                continue
            free = threads.workers
            for neighbour in neighbours[axis]:
                free &= ~masks.get(neighbour, 0)
            if axis in scanned:
                free = next(runs(free & threads.lanes), 0)
            count = min(need[axis], free.bit_count())
            if axis in reduced:  # it leaves bits to the outputs, but takes at least a warp
                kept = (a for a in group[position + 1 :] if a not in reduced and a not in masks)
                room = free.bit_count() + bits_for(_MOST_OUTPUTS) - sum(need[a] for a in kept)
                count = min(count, max(room, bits_for(WARP_THREADS)))
            masks[axis] = lowest(free, count)
    return masks


def _by_contiguity(nests: list[tuple[ir.Var, ...]], found: list[Access]) -> list[tuple[Axis, ...]]:
    """Each nest with its most contiguous loop first, so that neighbouring threads share it."""
    inside = defaultdict(list)
    for access in found:
        for counter in parallel_counters(access) if access.indices else ():
            inside[counter].append(access)
    return [_contiguous_first(nest, inside[nest[-1]]) for nest in nests]


def _contiguous_first(nest: tuple[ir.Var, ...], inside: list[Access]) -> tuple[Axis, ...]:
    """The counters of a nest, by their order in the access that uses most of them."""

    def weight(access: Access) -> tuple[int, bool]:
        indices = list(access.indices)
        return sum(uses(indices, counter) for counter in nest), scope_of(access.buffer) == GM

    indices = list(reversed(max(inside, key=weight).indices)) if inside else []

    def distance_from_last_axis(counter: ir.Var) -> int:
        return next((k for k, index in enumerate(indices) if uses(index, counter)), len(indices))

    innermost_first = nest[::-1]  # which settles ties
    return tuple(sorted(innermost_first, key=distance_from_last_axis))


def _too_large(layouts: Layouts, found: list[Access], room: int) -> ir.Var | None:
    """The largest of the first fragments that overfill a thread while they are live together."""
    sizes = {f: math.prod(layouts.slots(f)) * element_type(f).bytes for f in layouts.fragments}
    used = [access.buffer for access in found if access.buffer in sizes]
    last_use = {fragment: time for time, fragment in enumerate(used)}
    live: set[ir.Var] = set()
    for time, fragment in enumerate(used):
        live.add(fragment)
        if sum(sizes[each] for each in live) > room:
            return max((each for each in sizes if each in live), key=sizes.__getitem__)
        if last_use[fragment] == time:
            live.remove(fragment)
    return None
