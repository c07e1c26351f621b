"""Finds the accesses to GM that must be complete before a statement lets others go on.

Such a statement is a *release*: a barrier over all cores, an arrival, a signal, or a write to a
tensor that other cores poll. It does not by itself complete the accesses of scalar code and of
threads. So it gets a `PipeUse` that stands for the other cores' accesses, and from there on these
are hazards like any other.

Sets of uses are integers, with a bit for each number.
"""

from collections.abc import Callable, Iterable
from functools import cache

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory, Pipe
from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.polling import WAITS, polled_tensors, runs_alone
from ascend_lang.tir_passes.ir.buffers import loads_and_stores
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.mesh import window_positions
from ascend_lang.tir_passes.ir.ops.lowered import ALL_CORES_BARRIER, CORE_ARRIVES, SIGNAL_MACRO
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.traverse import defined_variables, variables
from ascend_lang.tir_passes.sync.program import PipeStatement, PipeUse, Storage
from ascend_lang.tir_passes.sync.reader import Reader

_MOST_COMPARED = 16  # a use with more rivals is taken to meet one; this keeps the work linear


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
        self._nearby = cache(lambda: nearby_sets([use.access for use in self._uses]))
        self._meet, self._shared = cache(self._meet_across_cores), cache(self._shared_with)
        self._added: list[PipeUse] = []
        if self._scalar or self._threads:
            self._find_calls()
            self._find_polled_writes()
            program.uses += self._added

    def _such_that(self, test: Callable[[PipeUse], bool]) -> int:
        return _bits(filter(test, self._in_gm))

    def _find_calls(self) -> None:
        tasks = self._program.tasks
        waits = [task for task in tasks if task.call in WAITS]
        after_waits = waits[0].after if waits else 0
        in_step = all(map(self._is_met_in_step, waits))
        for task in tasks:
            template = attribute(task.stmt.value, "template") if task.call else ()
            if task.call in (ALL_CORES_BARRIER, CORE_ARRIVES, SIGNAL_MACRO):
                is_together = in_step and task.call == ALL_CORES_BARRIER
                later = self._all & (task.after if is_together else after_waits)
                pipe = Pipe(template[1].removeprefix("PIPE_")) if template else Pipe.S
                stores = self._aliased(self._scalar | self._threads, later)
                self._add(task, pipe, self._shared(later) | stores, later)
            elif task.call in ("PipeBarrier", "SetFlag"):
                for pipe, own in ((Pipe.S, self._scalar), (Pipe.V, self._threads)):
                    if template[0] == "PIPE_ALL" or template[0].startswith(f"HardEvent::{pipe}_"):
                        unordered = self._all & ~self._threads if pipe is Pipe.V else self._all
                        self._add(task, pipe, self._aliased(own, unordered & task.after), 0)

    def _is_met_in_step(self, wait: PipeStatement) -> bool:
        """Whether it is a barrier that every core passes equally often."""
        loops = wait.path[-1][0].loops
        if wait.call != ALL_CORES_BARRIER or len(loops) < len(wait.path) - 1:  # in a branch
            return False
        own = defined_variables(block_loop(self._func))
        return all(not n.may_break and own.isdisjoint(variables(n.stmt.extent)) for n in loops)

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
        data = self._shared(later) & ~sum(map(self._atomics_on_flags, tasks))
        for task in tasks:
            if any(use.access.writes and use.access.base in self.flags for use in task.uses):
                own = members(data & self._threads & _bits(task.uses))
                self.inside[task] = {self._uses[number].access.base for number in own}
                self._add(task, task.uses[0].pipe, data, later)

    def _atomics_on_flags(self, task: PipeStatement) -> int:
        """The uses of the flags that a region touches with nothing but atomics."""
        plain = {self._program.context.base(buffer) for buffer, _ in loads_and_stores(task.stmt)}
        return self._threads & _bits(u for u in task.uses if u.access.base in self.flags - plain)

    def _add(self, task: PipeStatement, pipe: Pipe, earlier: int, later: int) -> None:
        """Make `task` wait for the uses `earlier`, so that other cores can go on to `later`."""
        earlier &= task.before
        loads = earlier & self._scalar & ~self._writes
        overwritten = loads and loads & self._shared(later & self._scalar)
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

    def _aliased(self, uses: int, later: int) -> int:
        """The stores among `uses` that some `later` use may meet, if two arguments overlap.

        An order that the user asks for holds between all tensors.
        """
        kinds = {(self._uses[at].pipe, self._uses[at].storage) for at in members(later)}
        stores = (self._uses[at] for at in members(uses & self._writes))
        return _bits(use for use in stores if kinds - {(use.pipe, use.storage)})

    def _shared_with(self, later: int) -> int:
        """The uses of scalar code and threads that conflict with one of `later` on another core."""

        def conflicts(use: PipeUse) -> bool:
            rivals = later & self._nearby()[use.number]
            found = enumerate(members(rivals if use.access.writes else rivals & self._writes))
            return any(n == _MOST_COMPARED or self._meet(use, self._uses[at]) for n, at in found)

        if runs_alone(self._func):
            return 0
        return self._such_that(lambda use: use.pipe in (Pipe.S, Pipe.V) and conflicts(use))

    def _meet_across_cores(self, a: PipeUse, b: PipeUse) -> bool:
        windows = {self._func.params[at] for at in window_positions(self._func) or ()}
        return a.access.base in windows or may_overlap(a.access, b.access, block_loop(self._func))


def _bits(uses: Iterable[PipeUse]) -> int:
    return sum(1 << use.number for use in uses)
