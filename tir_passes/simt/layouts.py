"""Choose the thread bits of each parallel loop and of each axis of a fragment.

A fragment stays in registers if each of its axes can have the same bits as every loop that indexes
it. One that cannot, because it is transposed, shifted or indexed at will, is kept in UB.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from tvm import ir

from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.ir.buffers import GM, scope_of, static_shape
from ascend_lang.tir_passes.ir.traverse import uses
from ascend_lang.tir_passes.ir.values import element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.simt.threads import Threads, bits_for, lowest, runs

MOST_REPLICATED = 16  # the longest axis that every thread holds in full, so as to index it freely
MOST_OUTPUTS = 16  # for each thread, before warps take whole rows of a reduction
PRIVATE_BYTES = 1024  # of fragments in one thread; what spills must fit its stack of 1152 bytes

Axis = Hashable  # a loop's counter, or a fragment and the number of one of its axes


@dataclass
class Demands:
    """What the loops of a region ask of their bits, by counter."""

    extents: dict[ir.Var, int] = field(default_factory=dict)  # at most
    serial: set[ir.Var] = field(default_factory=set)
    reduced: set[ir.Var] = field(default_factory=set)
    scanned: set[ir.Var] = field(default_factory=set)  # their bits must be a run within a warp
    nests: list[tuple[ir.Var, ...]] = field(default_factory=list)  # counters that run together


@dataclass(frozen=True)
class Layouts:
    loops: dict[ir.Var, int]
    fragments: dict[ir.Var, tuple[int, ...]]  # those in registers

    def slots(self, fragment: ir.Var) -> list[int]:
        """The shape of one thread's part."""
        axes = zip(static_shape(fragment), self.fragments[fragment], strict=True)
        return [-(-extent >> mask.bit_count()) for extent, mask in axes]


def parallel_counters(access: Access) -> tuple[ir.Var, ...]:
    return tuple(loop.loop_var for loop in access.loops if is_parallel(loop))


def choose_layouts(
    threads: Threads, demands: Demands, found: list[Access], fragments: Iterable[ir.Var]
) -> Layouts:
    """Lay out as many of `fragments` as possible."""
    wanted = list(fragments)
    while True:
        classes = _Classes(demands)
        for fragment in wanted:
            classes.admit(fragment, [a for a in found if a.buffer.same_as(fragment)])
        masks = _assign_bits(threads, classes, found)
        layouts = Layouts(
            {counter: masks[classes.of(counter)] for counter in demands.extents},
            {f: tuple(masks[classes.of(a)] for a in _axes(f)) for f in classes.fragments},
        )
        too_large = _too_large(layouts, found)
        if too_large is None:
            return layouts
        wanted = [fragment for fragment in wanted if not fragment.same_as(too_large)]


def _axes(fragment: ir.Var) -> tuple[Axis, ...]:
    return tuple((fragment, axis) for axis in range(len(fragment.shape)))


class _Classes:
    """Loops and axes that must have the same bits."""

    def __init__(self, demands: Demands) -> None:
        self.demands = demands
        self.fragments: list[ir.Var] = []
        self.extents: dict[Axis, int] = dict(demands.extents)
        self.serial: set[Axis] = set(demands.serial)
        self.groups: list[tuple[Axis, ...]] = list(demands.nests)  # each needs distinct bits
        self._parents: dict[Axis, Axis] = {}

    def of(self, axis: Axis) -> Axis:
        while axis in self._parents:
            axis = self._parents[axis]
        return axis

    def admit(self, fragment: ir.Var, found: list[Access]) -> None:
        """Take a fragment in, unless it cannot agree with what is there."""
        axes, shape = _axes(fragment), static_shape(fragment)
        before, free = dict(self._parents), set()
        for access in found:
            counters = set(parallel_counters(access))
            for axis, extent, index in zip(axes, shape, access.indices, strict=True):
                if self._runs_along(index, access, extent):
                    counters.discard(index)
                    if self.of(index) is not (root := self.of(axis)):
                        self._parents[self.of(index)] = root
                elif extent <= MOST_REPLICATED:
                    free.add(axis)
                else:
                    self._parents = before
                    return
            # Each thread that holds an element must be there when it is written.
            if access.writes and any(self.extents[counter] > 1 for counter in counters):
                self._parents = before
                return
        if any(len(set(map(self.of, group))) < len(group) for group in (*self.groups, axes)):
            self._parents = before
            return
        self.fragments.append(fragment)
        self.extents.update(zip(axes, shape, strict=True))
        self.serial |= free
        self.groups.append(axes)

    def _runs_along(self, index: ir.Expr, access: Access, extent: int) -> bool:
        """Whether the index is the counter of a parallel loop that is not known to be too long."""
        loops = (
            loop for loop in access.loops if is_parallel(loop) and loop.loop_var.same_as(index)
        )
        return any((known_int(loop.extent) or 0) <= extent for loop in loops)


def _assign_bits(threads: Threads, classes: _Classes, found: list[Access]) -> dict[Axis, int]:
    """Larger nests choose first. In each, the lowest bits go to the most contiguous loop."""
    demands = classes.demands
    need: dict[Axis, int] = defaultdict(int)
    for axis, extent in classes.extents.items():
        need[classes.of(axis)] = max(need[classes.of(axis)], bits_for(extent))
    masks = dict.fromkeys(map(classes.of, classes.serial), 0)
    reduced, scanned = (set(map(classes.of, s)) for s in (demands.reduced, demands.scanned))
    ordered = [_contiguous_first(nest, found) for nest in demands.nests]
    ordered += [tuple(reversed(_axes(fragment))) for fragment in classes.fragments]
    groups = [[classes.of(axis) for axis in group] for group in ordered]

    for group in sorted(groups, key=lambda group: -sum(need[axis] for axis in group)):
        for position, axis in enumerate(group):
            if axis in masks:
                continue
            free = threads.workers
            for neighbour in (other for each in groups if axis in each for other in each):
                free &= ~masks.get(neighbour, 0)
            if axis in scanned:
                free = next(runs(free & threads.lanes), 0)
            count = min(need[axis], free.bit_count())
            if axis in reduced:
                kept = (a for a in group[position + 1 :] if a not in reduced and a not in masks)
                room = free.bit_count() + bits_for(MOST_OUTPUTS) - sum(need[a] for a in kept)
                count = min(count, max(room, bits_for(WARP_THREADS)))
            masks[axis] = lowest(free, count)
    return masks


def _contiguous_first(nest: tuple[ir.Var, ...], found: list[Access]) -> tuple[Axis, ...]:
    """The counters of a nest, by their order in the access that uses most of them."""

    def weight(access: Access) -> tuple[int, bool]:
        indices = list(access.indices)
        return sum(uses(indices, counter) for counter in nest), scope_of(access.buffer) == GM

    inside = [a for a in found if a.indices and nest[-1] in set(parallel_counters(a))]
    indices = list(reversed(max(inside, key=weight).indices)) if inside else []

    def distance_from_last_axis(counter: ir.Var) -> int:
        return next((k for k, index in enumerate(indices) if uses(index, counter)), len(indices))

    innermost_first = nest[::-1]  # which settles ties
    return tuple(sorted(innermost_first, key=distance_from_last_axis))


def _too_large(layouts: Layouts, found: list[Access]) -> ir.Var | None:
    """The largest of the fragments that overfill a thread while they are live together."""
    sizes = {f: math.prod(layouts.slots(f)) * element_type(f).bytes for f in layouts.fragments}
    if sum(sizes.values()) <= PRIVATE_BYTES:
        return None
    times = {f: [n for n, a in enumerate(found) if a.buffer.same_as(f)] for f in sizes}
    for start in sorted(used[0] for used in times.values() if used):
        live = [f for f, used in times.items() if used and used[0] <= start <= used[-1]]
        if sum(sizes[fragment] for fragment in live) > PRIVATE_BYTES:
            return max(live, key=sizes.__getitem__)
    return None
