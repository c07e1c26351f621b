"""Finds the accesses to GM that must be complete before a statement lets others go on.

Such a statement is a *release*: a barrier over all cores, an arrival, a signal, or a write to a
tensor that other cores poll. It does not by itself complete the accesses of scalar code and of
threads. So it gets a `PipeUse` that stands for the other cores' accesses, and from there on these
are hazards like any other.

Sets of uses are integers, with a bit for each number.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory, Pipe
from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.polling import WAITS, meet_in_step, polled_tensors, runs_alone
from ascend_lang.tir_passes.ir.buffers import loads_and_stores
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.ops.lowered import ALL_CORES_BARRIER, CORE_ARRIVES, SIGNAL_MACRO
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.sync.hazards import MOST_COMPARED
from ascend_lang.tir_passes.sync.program import AnyPipe, PipeStatement, PipeUse, Storage
from ascend_lang.tir_passes.sync.reader import Reader


class Releases:
    """Adds the uses of all releases to a program."""

    def __init__(self, func: tirx.PrimFunc, program: Reader) -> None:
        self.flags: set[ir.Var] = set()  # the tensors that are polled
        # For each region that writes to one of them, the tensors that it hands over itself.
        self.inside: dict[PipeStatement, set[ir.Var]] = {}
        self._func, self._program, self._uses = func, program, program.uses
        self._in_gm = [use for use in program.uses if use.storage.memory is Memory.GM]
        self._scalar = self._such_that(lambda use: use.pipe is Pipe.S)
        self._threads = self._such_that(lambda use: use.pipe is Pipe.V)
        self._writes = self._such_that(lambda use: use.access.writes)
        self._all = _bits(self._in_gm)
        self._open = -1  # the uses that no barrier outside all loops and branches has released
        self._nearby = cache(lambda: nearby_sets([use.access for use in self._uses]))
        self._meet, self._shared = cache(self._meet_across_cores), cache(self._shared_with)
        self._added: list[PipeUse] = []
        if self._scalar or self._threads:
            self._find_calls()
            self._find_drains()
            self._find_polled_writes()
            program.uses += self._added

    def _such_that(self, test: Callable[[PipeUse], bool]) -> int:
        return _bits(filter(test, self._in_gm))

    def _find_calls(self) -> None:
        tasks = self._program.tasks
        waits = [task for task in tasks if task.call in WAITS]
        after_waits = waits[0].after if waits else 0
        in_step = bool(waits) and meet_in_step(self._func)
        for task in tasks:
            if task.call in (ALL_CORES_BARRIER, CORE_ARRIVES, SIGNAL_MACRO):
                is_together = in_step and task.call == ALL_CORES_BARRIER
                later = self._all & (task.after if is_together else after_waits)
                template = attribute(task.stmt.value, "template")  # an arrival's ends in its pipe
                pipe = Pipe(template[-1].removeprefix("PIPE_")) if template else Pipe.S
                own = (self._scalar | self._threads) & self._open & task.before
                self._add(task, pipe, self._shared(own, later), later)
                if task.call == ALL_CORES_BARRIER and len(task.path) == 1:
                    self._open = task.after

    def _find_drains(self) -> None:
        """The user's barrier on all pipes also orders tensors that are passed the same array."""
        by_tensor: dict[Storage, int] = defaultdict(int)
        for use in self._in_gm:
            by_tensor[use.storage] |= 1 << use.number
        for task, following in pairwise(self._program.tasks):
            is_drain = task.call == "PipeBarrier" and Pipe.S in task.drains
            if is_drain and following.call != SIGNAL_MACRO:
                rivalled = sum(own for own in by_tensor.values() if self._all & task.after & ~own)
                self._add(task, Pipe.S, (self._scalar | self._threads) & self._writes & rivalled, 0)

    def _find_polled_writes(self) -> None:
        spun_on, counters = polled_tensors(self._func, self._program.context)
        self.flags = spun_on | counters
        tasks = [t for t in self._program.tasks if any(u.access.base in self.flags for u in t.uses)]
        if not tasks:
            return
        # A counter cannot make a core wait. It only tells the last one that the data is there.
        later = (self._all if spun_on else self._all & ~self._writes) & tasks[0].after
        for task in self._program.tasks:  # what follows a barrier is ordered by that barrier
            is_barrier = task.call == ALL_CORES_BARRIER and len(task.path) == 1
            if is_barrier and not task.after & _bits(tasks[-1].uses):
                later &= task.before
        own = (self._scalar | self._threads) & ~sum(map(self._atomics_on_flags, tasks))
        data = self._shared(own, later)
        for task in tasks:
            if any(use.access.writes and use.access.base in self.flags for use in task.uses):
                inside = members(data & self._threads & _bits(task.uses))
                self.inside[task] = {self._uses[number].access.base for number in inside}
                self._add(task, task.uses[0].pipe, data, later)

    def _atomics_on_flags(self, task: PipeStatement) -> int:
        """The uses of the flags that a region touches with nothing but atomics."""
        plain = {self._program.context.base(buffer) for buffer, _ in loads_and_stores(task.stmt)}
        return self._threads & _bits(u for u in task.uses if u.access.base in self.flags - plain)

    def _add(self, task: PipeStatement, pipe: AnyPipe, earlier: int, later: int) -> None:
        """Make `task` wait for the uses `earlier`, so that other cores can go on to `later`."""
        earlier &= task.before
        loads = earlier & self._scalar & ~self._writes
        overwritten = self._shared(loads, later & self._scalar)
        for number in members(overwritten):
            self._uses[number].needs_barrier = True
        if pipe is Pipe.S:  # any other write waits for a scalar load by the release alone
            earlier &= ~loads | overwritten
        if earlier:
            number, last = len(self._uses) + len(self._added), self._uses[earlier.bit_length() - 1]
            use = PipeUse(number, pipe, Storage(Memory.GM), last.access, None, task.path)
            use.releases = earlier
            self._added.append(use)
            task.releases.append(use)

    def _shared_with(self, uses: int, later: int) -> int:
        """Those of `uses` that conflict with one of `later` on another core."""

        def conflicts(use: PipeUse) -> bool:
            rivals = later & self._nearby()[use.number]
            found = enumerate(members(rivals if use.access.writes else rivals & self._writes))
            return any(n == MOST_COMPARED or self._meet(use, self._uses[at]) for n, at in found)

        if runs_alone(self._func):
            return 0
        return _bits(filter(conflicts, (self._uses[at] for at in members(uses))))

    def _meet_across_cores(self, a: PipeUse, b: PipeUse) -> bool:
        return may_overlap(a.access, b.access, block_loop(self._func))


def _bits(uses: Iterable[PipeUse]) -> int:
    return sum(1 << use.number for use in uses)
