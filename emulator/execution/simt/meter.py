"""Counts what the warps of a SIMT function do, for the cycle model. It runs only when profiling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ascend_lang.emulator.checks.nests import Nest
from ascend_lang.emulator.execution.events import L2_LINE_BYTES, GmTraffic, SimtEvent, ThreadWork
from ascend_lang.emulator.execution.simt.events import AccessKind, ThreadAccess
from ascend_lang.emulator.execution.simt.lanes import Threads
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.programming_model import WARP_THREADS

_SUB_BANKS, _SUB_BANK_BYTES = 32, 8  # of the UB. Each serves a warp one word in a pass
_CACHE_LINES = 1024  # of the threads' cache of GM, which is taken to be direct-mapped
_OPERATIONS = (tree.Binary, tree.Unary, tree.Conditional, tree.Offset, tree.Intrinsic)
_FOLDED = (tree.Constant, tree.Convert, tree.Binary, tree.Unary, tree.Conditional)
_SCHEDULERS = 4  # each issues the operations of every fourth warp
_WIDE_DIVISIONS = 4  # what a division of 64-bit integers counts as
_TURNS_WITH_RESULT = 4  # that an atomic on GM counts as, if its result is used or has 64 bits
_LINE = Nest((), L2_LINE_BYTES)
_IDLE = -1  # in place of the address of a thread that takes no part


@dataclass
class Instructions:
    """What a warp issues for one basic block."""

    operations: int = 0
    divisions: int = 0  # of integers, by something other than a constant
    calls: int = 0  # those of the operations that are the vendor's functions
    load_depth: int = 0  # the longest chain of loads that each need the one before
    uses_atomic_result: bool = False
    _depths: dict[tree.Node, int] = field(default_factory=dict)  # the same, for each variable

    def add(self, value: tree.Expr, place: tree.Expr | None, counters: set[tree.Node]) -> None:
        """Count an expression, and the place that it is assigned to.

        The `counters` of unrolled loops become constants, and so does arithmetic on them.
        """
        constants = counters.copy()
        nodes = [*_issued(value), *(_issued(*tree.children(place)) if place else ())]
        for node in reversed(nodes):
            if isinstance(node, _FOLDED) and constants.issuperset(tree.children(node)):
                constants.add(node)
                continue
            depth = max((self._depths.get(x, 0) for x in tree.children(node)), default=0)
            if not isinstance(node, tree.Variable):
                self._depths[node] = depth + isinstance(node, tree.Deref | tree.Intrinsic)
            self.operations += isinstance(node, _OPERATIONS)
            if isinstance(node, tree.Intrinsic):
                self.calls += "atomic" not in node.name
                self.uses_atomic_result |= "atomic" in node.name and (node, place) != (value, None)
            self.divisions += _divisions(node)
            self.load_depth = max(self.load_depth, self._depths.get(node, 0))
        if isinstance(place, tree.Variable):
            self._depths[place] = self._depths.get(value, 0)


def _issued(*nodes: tree.Node) -> Iterator[tree.Node]:
    """As `tree.walk`, without the checks of indices, which only the emulator makes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        pending += [node.start] if isinstance(node, tree.Checked) else tree.children(node)


def _divisions(node: tree.Node) -> int:
    if not isinstance(node, tree.Binary) or node.operator not in ("/", "%"):
        return 0
    element = ctype.element_of(node.type)
    if element is None or not element.is_integer or isinstance(node.right, tree.Constant):
        return 0
    return _WIDE_DIVISIONS if element.is_wide else 1


class Meter:
    """Every count has an entry for each of the cores that run the function as one."""

    def __init__(self, cores: int, threads: int) -> None:
        self._traffic: list[GmTraffic] = []
        self._atomics: list[GmTraffic] = []
        self._buffers: set[Buffer] = set()  # in the UB
        self._pending: list[tuple[ThreadAccess, Integers]] = []  # this basic block's atomics on GM
        self._cores, self._threads = cores, threads
        warps = -(-threads // WARP_THREADS)
        self._counts = {name: np.zeros(cores, np.int64) for name in ThreadWork._fields}
        self._waits = np.zeros((cores, warps), np.int64)  # for GM, one after another
        self._operations = np.zeros_like(self._waits)
        self._misses = np.zeros_like(self._waits)  # in the running basic block
        self._cached = np.full((cores, _CACHE_LINES), _IDLE, np.int64)
        self._allocations: dict[object, int] = {}  # a number for each, in the order of use
        self.weight = 1.0  # in an estimate, how many trips the running one stands for
        self._weighed: list[Array] = []  # the counts when it was given

    def weigh(self, weight: float) -> None:
        """Count all that follows so many times."""
        counts = [self._waits, self._operations, *self._counts.values()]
        for count, before in zip(counts, self._weighed, strict=False):
            count += np.rint((count - before) * (self.weight - 1)).astype(np.int64)
        self.weight, self._weighed = weight, [count.copy() for count in counts]

    def event(self, steps: int, at: Location, name: str, blocks: Sequence[int]) -> SimtEvent:
        issued = [self._operations[:, n::_SCHEDULERS].sum(axis=1) for n in range(_SCHEDULERS)]
        self._counts["operations"] = _SCHEDULERS * np.max(issued, axis=0)
        self._counts["gm_waits"] = self._waits.max(axis=1)
        rows = np.transpose(list(self._counts.values())).tolist()
        work = {block: ThreadWork(*row) for block, row in zip(blocks, rows, strict=True)}
        return SimtEvent(
            steps, at, name, work, self._traffic, self._atomics, frozenset(self._buffers)
        )

    def basic_block(self, code: Instructions, active: Threads | None) -> None:
        """Some threads have run a basic block. A warp pays in full if any of its threads has."""
        warps: int | Array = self._waits.shape[1]
        if active is None:
            self._operations += code.operations
        else:
            busy = np.logical_or.reduceat(active, np.arange(0, self._threads, WARP_THREADS), -1)
            self._operations += busy * code.operations
            warps = busy.sum(axis=-1)
        self._counts["divisions"] += warps * code.divisions
        self._counts["calls"] += warps * code.calls
        self._waits += np.minimum(self._misses, code.load_depth)
        self._misses[:] = 0
        while self._pending:
            self._take_turns(*self._pending.pop(), code.uses_atomic_result)

    def _take_turns(self, access: ThreadAccess, addresses: Integers, has_result: bool) -> None:
        """A warp updates different addresses of a line in one turn, if no more is asked of it."""
        lines, turns = addresses // L2_LINE_BYTES, (addresses != _IDLE).astype(np.int64)
        if has_result or access.size == 8:
            turns *= _TURNS_WITH_RESULT
        else:
            turns *= (_distinct(addresses) == _IDLE) | (_distinct(lines) != _IDLE)
        self._counts["gm_atomics"] += np.count_nonzero(turns, axis=(1, 2))
        self._counts["gm_atomic_turns"] += turns.sum(axis=(1, 2))
        starts = lines.repeat(turns.ravel()) * L2_LINE_BYTES
        self._atomics.append(GmTraffic(access.buffer.allocation, starts, _LINE, True, self._cores))

    def barrier(self, cores: Array) -> None:
        """All warps now go on from where the slowest is."""
        met = np.broadcast_to(cores, (self._cores, 1))
        self._waits = np.where(met, self._waits.max(axis=1, keepdims=True), self._waits)
        self._counts["barriers"] += met[:, 0] * self._waits.shape[1]

    def access(self, access: ThreadAccess) -> None:
        addresses = self._by_warp(access)
        is_atomic, counts = access.kind is AccessKind.ATOMIC, self._counts
        if is_atomic and access.is_in_gm:
            self._pending.append((access, addresses))
        elif is_atomic:
            counts["ub_atomics"] += (addresses != _IDLE).sum(axis=(1, 2))
        if not access.is_in_gm:
            self._buffers.add(access.buffer)
            words = _distinct(addresses // _SUB_BANK_BYTES)
            banks = np.sort(np.where(words == _IDLE, _IDLE, words % _SUB_BANKS))
            counts["ub_passes"] += _longest_runs(banks).sum(axis=1)
            return
        counts["gm_bytes"] += (addresses != _IDLE).sum(axis=(1, 2)) * access.size
        lines = _distinct(addresses // L2_LINE_BYTES)
        moved = lines != _IDLE
        if access.is_cached and not access.write:
            moved &= ~self._look_up(access, lines, moved)
        if not access.write:
            self._misses += moved.any(axis=2)
        counts["gm_lines"] += moved.sum(axis=(1, 2))
        allocation, starts = access.buffer.allocation, lines[moved] * L2_LINE_BYTES
        traffic = GmTraffic(
            allocation, starts, _LINE, access.write, self._cores, weight=self.weight
        )
        self._traffic.append(traffic)

    def _by_warp(self, access: ThreadAccess) -> Integers:
        """The addresses as [core, warp, thread], sorted within each warp."""
        padded = np.full((self._cores, self._waits.shape[1] * WARP_THREADS), _IDLE, np.int64)
        active = True if access.threads is None else access.threads
        np.copyto(padded[:, : self._threads], access.addresses, where=active)
        return np.sort(padded.reshape(self._cores, -1, WARP_THREADS))

    def _look_up(self, access: ThreadAccess, lines: Integers, used: Array) -> Array:
        """Which of the lines the cache holds. Afterwards it holds them all."""
        number = self._allocations.setdefault(access.buffer.allocation, len(self._allocations))
        # Tensors begin at different places in the cache, and no two share a tag.
        tags = lines[used] + number * ((1 << 40) + _CACHE_LINES // 7)
        where = used.nonzero()[0], tags % _CACHE_LINES
        hits = np.zeros_like(used)
        hits[used] = self._cached[where] == tags
        self._cached[where] = tags
        return hits


def _distinct(ordered: Integers) -> Integers:
    """Sorted rows, with each value's repeats made idle."""
    return np.where(np.diff(ordered, prepend=_IDLE) != 0, ordered, _IDLE)


def _longest_runs(ordered: Integers) -> Integers:
    """For each sorted row, how often its commonest value occurs."""
    positions = np.arange(WARP_THREADS, dtype=np.int8)
    firsts = np.maximum.accumulate(positions * (_distinct(ordered) != _IDLE), axis=-1)
    longest: Integers = ((positions - firsts + 1) * (ordered != _IDLE)).max(axis=-1)
    return longest
