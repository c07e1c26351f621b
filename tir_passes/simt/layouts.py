"""Choose the thread bits of each parallel loop and of each axis of a fragment.

A fragment stays in registers if each of its axes can have the same bits as every loop that indexes
it. One that cannot, because it is transposed, shifted or indexed at will, is kept in UB.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from tvm import ir

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses
from ascend_lang.tir_passes.ir.buffers import is_fragment, is_memory, static_shape
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simt.costs import NestWork
from ascend_lang.tir_passes.simt.regions import ThreadRegion
from ascend_lang.tir_passes.simt.stack import private_bytes
from ascend_lang.tir_passes.simt.threads import Threads, bits_for, lowest, runs

_MOST_REPLICATED = 16  # the longest axis that every thread holds in full, so as to index it freely
_MOST_OUTPUTS = 16  # for each thread, before warps take whole rows of a reduction
_SMALL_BLOCK = 256  # threads
_LEAST_GAIN = 1.1  # for leaving the usual layout, which neighbouring loops probably have too

Axis = Hashable  # a loop's counter, or a fragment and the number of one of its axes


@dataclass
class LoopConstraints:
    """What limits the thread bits that the parallel loops of a region can get, by counter."""

    extents: dict[ir.Var, int] = field(default_factory=dict)  # at most
    serial: set[ir.Var] = field(default_factory=set)  # they get no bits
    reduced: set[ir.Var] = field(default_factory=set)  # each bit costs a step of the exchange
    along_rows: set[ir.Var] = field(default_factory=set)  # those of a `T.reduce` of the last axis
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
    by_buffer = accesses_by_buffer(found)
    while True:
        classes = _AxisClasses(constraints)
        for fragment in wanted:
            classes.admit(fragment, by_buffer[fragment])
        masks = _BitChooser(region.threads, classes, found).choose()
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


class _BitChooser:
    """Gives each class its mask. Larger nests choose first, each the layout that costs least."""

    def __init__(self, threads: Threads, classes: _AxisClasses, found: list[Access]) -> None:
        self.threads, self.classes, self.constraints = threads, classes, classes.constraints
        constraints = classes.constraints
        self.need: dict[Axis, int] = defaultdict(int)
        for axis, extent in classes.extents.items():
            self.need[classes.of(axis)] = max(self.need[classes.of(axis)], bits_for(extent))
        self.masks = dict.fromkeys(map(classes.of, classes.serial), 0)
        self.reduced, self.along_rows, self.scanned = (
            set(map(classes.of, counters))
            for counters in (constraints.reduced, constraints.along_rows, constraints.scanned)
        )
        ordered = [*constraints.nests, *map(_axes, classes.fragments)]
        self.groups = [[classes.of(axis) for axis in reversed(group)] for group in ordered]
        self.neighbours: dict[Axis, set[Axis]] = defaultdict(set)
        for group in self.groups:
            for axis in group:
                self.neighbours[axis].update(group)

        in_registers = set(classes.fragments)
        nests = {nest: NestWork(nest) for nest in constraints.nests}
        for access in found:
            buffer, nest = access.buffer, parallel_counters(access)
            if nest and (is_memory(buffer) or is_fragment(buffer)) and buffer not in in_registers:
                nests.setdefault(nest, NestWork(nest)).add(access)
        self.work: dict[Axis, list[NestWork]] = defaultdict(list)
        for nest, work in nests.items():
            for counter in nest:
                self.work[classes.of(counter)].append(work)

    def choose(self) -> dict[Axis, int]:
        for group in sorted(self.groups, key=lambda group: -sum(self.need[a] for a in group)):
            if not (waiting := [axis for axis in group if axis not in self.masks]):
                continue
            usual = self._in_order(waiting)
            best = min(self._alternatives(waiting, usual), key=self._cost, default=usual)
            self.masks |= best if self._cost(best) * _LEAST_GAIN < self._cost(usual) else usual
        return self.masks

    def _alternatives(self, axes: list[Axis], usual: dict[Axis, int]) -> Iterator[dict[Axis, int]]:
        """Each axis in turn takes the lowest bits: as many as it can, and then fewer and fewer."""
        spans_warps = any(usual[axis] & ~self.threads.lanes for axis in self.along_rows & {*axes})
        if spans_warps and self.threads.count <= _SMALL_BLOCK:
            return  # barriers are cheap here, and the user sets their number with `batch`
        for first in axes:
            order = [first, *(axis for axis in axes if axis != first)]
            for most in range(min(self.need[first], self.threads.workers.bit_count()), -1, -1):
                yield self._in_order(order, most)

    def _in_order(self, axes: list[Axis], most: int | None = None) -> dict[Axis, int]:
        """Each axis takes the lowest bits that are left, and the first at most `most` of them."""
        masks: dict[Axis, int] = {}
        for position, axis in enumerate(axes):
            free = self.threads.workers
            for neighbour in self.neighbours[axis]:
                free &= ~masks.get(neighbour, self.masks.get(neighbour, 0))
            if axis in self.scanned:
                free = next(runs(free & self.threads.lanes), 0)
            count = min(self.need[axis], free.bit_count())
            if most is not None and not position:
                count = min(count, most)
            elif axis in self.reduced:  # it leaves bits to the outputs, but takes at least a warp
                kept = sum(self.need[a] for a in axes[position + 1 :] if a not in self.reduced)
                room = free.bit_count() + bits_for(_MOST_OUTPUTS) - kept
                count = min(count, max(room, bits_for(WARP_THREADS)))
            masks[axis] = lowest(free, count)
        return masks

    def _cost(self, choice: dict[Axis, int]) -> int:
        """Of the nests that it bears on. Their other loops take the bits that would be left."""
        known, total = self.constraints, 0
        for work in {work for axis in choice for work in self.work[axis]}:
            masks = [choice.get(a, self.masks.get(a)) for a in map(self.classes.of, work.counters)]
            free = self.threads.workers & ~sum(filter(None, masks))
            for at in reversed([at for at, mask in enumerate(masks) if mask is None]):
                masks[at] = taken = lowest(free, self.need[self.classes.of(work.counters[at])])
                free &= ~taken
            bits = tuple(mask or 0 for mask in masks)
            total += work.cost(bits, known.extents, known.reduced, known.scanned, self.threads)
        return total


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
