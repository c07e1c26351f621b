"""Order between the pipes of each row of a group, and races on the rows' own memories.

It answers what `PipeOrder` and `LocalRaces` do for one core, but only ever *suspects* a fault: the
plain core then decides, and writes the report.

Every event of the group has a *time*, whichever rows make it. All state is a time or a vector clock
for each row, and only grows. So the state that a chunk of a loop starts in is the running maximum
of what the chunks before it left, which `chained` uses to check them all at once.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.local_races import Footprint, race_between
from ascend_lang.emulator.checks.pipes import IN_ORDER, Clock, ClockTable, PipeTask
from ascend_lang.emulator.fast.bail_out import BailOut, Split
from ascend_lang.emulator.fast.rows import Rows
from ascend_lang.emulator.faults import Fault, Ignored
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.programming_model import FLAG_IDS, MUTEX_IDS
from ascend_lang.hardware.target import Memory, Pipe

# A time is a tick, shifted to leave room for the events of a batch's earlier chunks.
_SHIFT = 32
_MAX_PASSES = 4
_MAX_PARTS = 4  # see `Precision`
# A clock's entries are the pipes, this one (see pipes.py), and the number of one of `_tables`.
_SETTLED = -2


class _Access(NamedTuple):
    task: PipeTask
    footprint: Footprint


@dataclass
class Precision:
    """Two shortcuts that a kernel takes, until one draws a false suspicion of a race."""

    # Many classes of rows that make an access on one line are all given the union of their bytes.
    is_needed: bool = False
    is_lacking: bool = False
    # Ragged copies and loops take every row to touch as much as the longest does.
    may_overstate: bool = True

    def improves(self) -> bool:
        """After a suspicion: whether it is worth trying the same again."""
        if improves := self.is_lacking and not self.is_needed:
            self.is_needed = True
        return improves


class RowOrder:
    def __init__(
        self, pipes: tuple[Pipe, ...], rows: Rows, ignore: Ignored, precision: Precision
    ) -> None:
        self._pipes, self._ignore, self._precision = pipes, ignore, precision
        self._column = {pipe: column for column, pipe in enumerate(pipes)}
        self.tick = 0
        self.is_exact = True  # so far, all rows have the clocks of a plain core
        self.racing: Array | None = None  # for each row, whether it has the latest suspicion
        self._rows = rows
        self._mask: Array | None = None
        self._now: int | Integers = 0
        # As [entry, row], with one row while all agree, when a time is even a plain int.
        # A pipe's own clock is under its column.
        zeros = np.zeros((len(pipes) + 2, 1), np.int64)
        self._state: dict[Hashable, Any] = dict.fromkeys(range(len(pipes)), zeros)
        self._tables: list[ClockTable | None] = [None]
        self._logs: dict[tuple[Memory, int], dict[Hashable, _Access]] = {}  # oldest first
        self._raised: dict[tuple[Any, ...], None] = {}  # every flag and mutex that has been used
        # Accesses of different rows wait here, to be checked as one.
        self._pending: dict[Hashable, list[tuple[_Access, Array | None]]] = defaultdict(list)
        self._has_pending = np.zeros(rows.total, np.bool_)
        self._events: list[tuple[Callable[..., Any], Any, Array | None]] | None = None  # in a batch
        self._changed: set[Hashable] = set()

    def activate(self, rows: Rows) -> None:
        self._rows, self._mask = rows, None if rows.is_all else rows.mask()

    # What `PipeOrder` offers. A clock that it gives out holds for every active row.

    def issue(self, pipe: Pipe, location: Location) -> PipeTask:
        self._do(self._mask, RowOrder._mark, ("issued", pipe))
        after = self.drained(pipe) if pipe in IN_ORDER else self._clock(self._column[pipe])
        return PipeTask(pipe, self.tick, after, location)

    def drained(self, pipe: Pipe) -> Clock:
        return self._clock(self._column[pipe]).reaching(pipe, self.tick)

    def learn(self, pipe: Pipe, clock: Clock) -> None:
        if self._events is not None:
            raise BailOut("it waits for a whole pipe")
        number = next((n for n, x in enumerate(self._tables) if x is clock.remote), None)
        if number is None:
            last, number = self._tables[-1], len(self._tables)
            if last is not None and clock.remote is not None and (last > clock.remote).any():
                raise Split("cores leave barriers in another order than they reach them")
            self._tables.append(clock.remote)
        entries = np.array([*(tick << _SHIFT for tick in clock.local), number])[:, None]
        self._sync(RowOrder._learn, self._column[pipe], entries)

    def learn_table(self, pipe: Pipe, table: ClockTable, core_id: int) -> None:
        self.learn(pipe, Clock(self._pipes, tuple(table[core_id].tolist()), table))

    def barrier(self, pipe: Pipe | None) -> None:
        self._sync(RowOrder._barrier, None if pipe is None else self._column[pipe])

    def settle(self) -> None:
        self._sync(RowOrder._settle)

    @property
    def is_settled(self) -> bool:
        settled = self._state[self._column[Pipe.S]][_SETTLED]
        return not self._any(self._time(("issued", Pipe.S)) > settled)

    def busy_pipes(self) -> list[Pipe]:
        known = self._drained(self._column[Pipe.S])
        issued = {pipe: self._time(("issued", pipe)) for pipe in self._pipes}
        busy = [x for x, column in self._column.items() if self._any(issued[x] > known[column])]
        if busy and not self.is_exact:
            raise Split("a core may end while one of its pipes is busy")
        return busy

    def release(self, pipe: Pipe, buffer: int) -> None:
        self._sync(RowOrder._send, self._column[pipe], ("buffer", buffer))

    def acquire(self, pipe: Pipe, buffer: int) -> None:
        self._sync(RowOrder._receive, self._column[pipe], ("buffer", buffer))

    def set_flag(self, source: Pipe, target: Pipe, flag: int, at: Location) -> Fault | None:
        key = ("flag", self._column[source], self._column[target], flag)
        self._raised[key] = None
        return _misuse(self._sync(RowOrder._set_flag, key) or not 0 <= flag < FLAG_IDS)

    def wait_flag(self, source: Pipe, target: Pipe, flag: int) -> Fault | None:
        key = ("flag", self._column[source], self._column[target], flag)
        return _misuse(self._sync(RowOrder._wait_flag, key))

    def lock(self, pipe: Pipe, mutex: int, at: Location) -> Fault | None:
        self._raised["mutex", mutex] = None
        is_misused = self._sync(RowOrder._lock, self._column[pipe], ("mutex", mutex))
        return _misuse(is_misused or not 0 <= mutex < MUTEX_IDS)

    def unlock(self, pipe: Pipe, mutex: int) -> Fault | None:
        return _misuse(self._sync(RowOrder._unlock, self._column[pipe], ("mutex", mutex)))

    def end(self) -> Fault | None:
        self.check_pending()
        return _misuse(any(self._any(self._is_up(key)) for key in self._raised))

    # Accesses

    def record(self, task: PipeTask, footprints: Sequence[Footprint]) -> None:
        """Log a task's accesses. A race is raised by this call, or by a later one."""
        mask = self._mask
        if self._pending and (mask is None or self._has_pending[self._rows.index].any()):
            self.check_pending()
        self._has_pending[self._rows.index] = True
        for each in footprints:
            self._pending[task.pipe, each.buffer, each.write].append((_Access(task, each), mask))

    def check_pending(self) -> None:
        if not self._pending:
            return
        pending, self._pending = self._pending, defaultdict(list)
        self._has_pending[:] = False
        for parts in pending.values():
            if (
                len(parts) > _MAX_PARTS
                and parts[0][1] is not None
                and not self._precision.is_needed
            ):
                self._precision.is_lacking = True
                parts = [_merged(parts)]
            for (task, footprint), mask in parts:
                self._log(_Access(task._replace(tick=self.tick + 1), footprint), mask)

    def _log(self, access: _Access, mask: Array | None) -> None:
        task, (buffer, touched, write, blame) = access
        place = buffer.memory, self._column[task.pipe]
        key = (*place, write, touched.start, touched.bits)
        is_kept = write or task.pipe is not Pipe.S  # a scalar load is over at once
        if self._do(mask, RowOrder._access, access, key if is_kept else None):
            raise Fault("race", "two pipes may use the same bytes")
        if is_kept:
            log = self._logs.setdefault(place, {})
            old = log.pop(key, access).footprint
            if (
                old.blame is not blame and not self.is_exact
            ):  # other rows may still have the old one
                access = _Access(task, access.footprint._replace(blame=None))
            log[key] = access

    # Batches

    def for_batch(self, rows: Rows) -> "RowOrder":
        """For a batch of chunks, each of which starts as the active rows are now."""
        self.check_pending()
        twin = RowOrder(self._pipes, rows, self._ignore, self._precision)
        index, chunks = self._rows.index, rows.count // self._rows.count
        for key, times in self._state.items():
            is_shared = type(times) is int or times.shape[1] == 1
            twin._state[key] = times if is_shared else np.tile(times[:, index], chunks)
        twin._logs = {place: log.copy() for place, log in self._logs.items()}
        twin.tick, twin._tables, twin._raised = self.tick, self._tables, self._raised.copy()
        twin._events, twin.is_exact = [], False
        return twin

    def chained(self, batch: "RowOrder") -> "RowOrder":
        """The batch's order if its chunks run one after another. It raises unless that is safe.

        The batch has run each chunk as if it were the only one. Each pass here starts a chunk with
        what those before it knew in the last pass, so it follows flags across one more chunk.
        """
        batch.check_pending()
        events, cores = batch._events or [], self._rows.count
        chunks, start = batch._rows.total // cores, self.tick << _SHIFT
        chunk = np.arange(chunks).repeat(cores)
        is_last = chunk == chunks - 1  # its events keep the times that the batch gave them
        first, step = (
            start + np.where(is_last, 0, chunk * len(events)),
            np.where(is_last, 1 << _SHIFT, 1),
        )
        initial, state = self.for_batch(batch._rows), {}
        for key in batch._changed:
            times = np.atleast_2d(batch._state[key])
            state[key] = np.where(times > start, first + ((times - start) >> _SHIFT) * step, times)
        for _ in range(_MAX_PASSES):
            order = RowOrder(self._pipes, initial._rows, self._ignore, self._precision)
            order._state, order._logs = initial._state.copy(), batch._logs
            for key, times in state.items():
                left = np.broadcast_to(times, (len(times), len(chunk))).reshape(-1, chunks, cores)
                before = np.zeros_like(left)
                np.maximum.accumulate(left[:, :-1], axis=1, out=before[:, 1:])
                order._state[key] = np.maximum(before.reshape(len(times), -1), initial._time(key))
            is_suspect, order._now = False, first
            for action, operands, order._mask in events:
                order._now = order._now + step
                is_suspect |= bool(action(order, *operands))
            if not is_suspect:
                order.tick, order._raised = batch.tick, batch._raised
                return order
            state = {key: order._state[key] for key in state}
        raise Fault("race", "flags may not order the trips of a loop")

    def commit(self, chained: "RowOrder") -> None:
        """Go on from the end of a batch's last chunk."""
        rows, self.is_exact = self._rows, False
        self.tick, self._logs, self._raised = chained.tick, chained._logs, chained._raised
        for key in chained._changed:
            last = chained._state[key][:, -rows.count :]
            times = np.broadcast_to(self._time(key), (len(last), rows.total)).copy()
            times[:, rows.index] = last
            if (times == times[:, :1]).all():
                times = times[:, :1] if len(times) > 1 else times.item(0)
            self._state[key] = times

    # Events. Each acts on the rows in `_mask` at the time `_now`, and may return a suspicion.

    def _sync(self, action: Callable[..., Any], *operands: Any) -> bool:
        self.check_pending()
        return self._do(self._mask, action, *operands)

    def _do(self, mask: Array | None, action: Callable[..., Any], *operands: Any) -> bool:
        self.tick += 1
        self.is_exact &= mask is None
        outer, self._mask, self._now = self._mask, mask, self.tick << _SHIFT
        is_suspect = action(self, *operands)
        self._mask = outer
        if self._events is None:
            return bool(is_suspect)
        self._events.append((action, operands, mask))
        return False  # only `chained` can tell

    def _mark(self, key: Hashable) -> None:
        self._advance(key, self._now)

    def _learn(self, pipe: int, clock: Integers) -> None:
        """The scalar pipe issues the work of all the others, so holding it holds them too."""
        for each in range(len(self._pipes)) if self._pipes[pipe] is Pipe.S else (pipe,):
            self._advance(each, clock)

    def _send(self, pipe: int, key: Hashable) -> None:
        self._advance(key, self._drained(pipe))

    def _receive(self, pipe: int, key: Hashable) -> None:
        self._learn(pipe, self._time(key))

    def _barrier(self, pipe: int | None) -> None:
        if pipe is not None:
            return self._send(pipe, pipe)
        for each in range(len(self._pipes)):
            self._send(each, "all")
        return self._receive(self._column[Pipe.S], "all")

    def _settle(self) -> None:
        scalar = self._column[Pipe.S]
        self._advance(scalar, self._with_now(self._state[scalar], _SETTLED))

    def _set_flag(self, key: tuple[Any, ...]) -> bool:
        was_up = self._any(self._is_up(key))
        self._send(key[1], key)
        self._mark((key, "up"))
        return was_up

    def _wait_flag(self, key: tuple[Any, ...]) -> bool:
        was_down = self._any(self._time((key, "up")) <= self._time((key, "down")))
        self._receive(key[2], key)
        self._mark((key, "down"))
        return was_down

    def _lock(self, pipe: int, key: Hashable) -> bool:
        was_up, unlocked = self._any(self._is_up(key)), self._time((key, "down"))
        for other in range(len(self._pipes)):  # a mutex never makes a pipe wait for itself
            if other != pipe and (clock := self._state.get((key, other))) is not None:
                self._learn(pipe, clock * (clock[other] == unlocked))
        self._mark((key, "up"))
        self._mark((key, "up", pipe))
        return was_up

    def _unlock(self, pipe: int, key: Hashable) -> bool:
        was_free = self._any(self._time((key, "up", pipe)) <= self._time((key, "down")))
        self._send(pipe, (key, pipe))
        self._mark((key, "down"))
        return was_free

    def _access(self, access: _Access, key: Hashable) -> bool:
        is_checked = self._events is None and "race" not in self._ignore
        races = is_checked and self._races(*access)
        if key is not None:
            self._mark(key)
        return races

    def _races(self, task: PipeTask, now: Footprint) -> bool:
        own = self._column[task.pipe]
        known, least = self._state[own], self._least(own)
        for (memory, column), log in self._logs.items():
            if memory is not now.buffer.memory or (column == own and task.pipe in IN_ORDER):
                continue
            for key, (earlier, then) in reversed(log.items()):
                if earlier.tick <= least[column]:
                    break
                meets = (now.write or then.write) and now.bytes.meets(then.bytes)
                if meets and self._any(is_unordered := self._time(key) > known[column]):
                    race = race_between(earlier, then, task, now)
                    if race is not None and not self._ignore.covers("race", race.location):
                        rows = is_unordered & (True if self._mask is None else self._mask)
                        self.racing = np.broadcast_to(rows.ravel(), self._rows.total)
                        return True
        return False

    def _time(self, key: Hashable) -> Any:
        return self._state.get(key, 0)

    def _advance(self, key: Hashable, times: Any) -> None:
        self._changed.add(key)
        old, new = self._state.get(key, 0), times if self._mask is None else times * self._mask
        if type(old) is int is type(new):
            self._state[key] = max(old, new)
        else:
            self._state[key] = np.maximum(
                old, new if type(new) is int or new.ndim > 1 else new[None]
            )

    def _is_up(self, key: Hashable) -> Any:
        return self._time((key, "up")) > self._time((key, "down"))

    def _any(self, holds: bool | Array) -> bool:
        if isinstance(holds, bool):
            return holds
        return bool(np.count_nonzero(holds if self._mask is None else holds & self._mask))

    def _drained(self, pipe: int) -> Integers:
        return self._with_now(self._state[pipe], pipe)

    def _with_now(self, clock: Integers, entry: int) -> Integers:
        is_narrower = type(self._now) is not int and clock.shape[1] == 1
        clock = clock.repeat(self._rows.total, axis=1) if is_narrower else clock.copy()
        clock[entry] = self._now
        return clock

    def _least(self, pipe: int) -> list[int]:
        """The ticks that a pipe knows of in every active row, and then its table's number."""
        clock = self._state[pipe]
        if clock.shape[1] > 1:
            clock = clock if self._mask is None else clock.compress(self._mask, axis=1)
            clock = np.minimum.reduce(clock, axis=1)
        ticks: list[int] = (clock.ravel() >> _SHIFT).tolist()
        ticks[-1] = clock.item(-1)
        return ticks

    def _clock(self, pipe: int) -> Clock:
        *local, table = self._least(pipe)
        return Clock(self._pipes, tuple(local), self._tables[table])


def _merged(parts: Sequence[tuple[_Access, Array | None]]) -> tuple[_Access, Array]:
    task, footprint = parts[0][0]
    touched = byte_sets.union(access.footprint.bytes for access, _ in parts)
    rows = np.logical_or.reduce(np.array([mask for _, mask in parts]))
    return _Access(task, footprint._replace(bytes=touched, blame=None)), rows


def _misuse(is_suspect: bool) -> Fault | None:
    return Fault("flag-misuse", "a flag or a mutex may be misused") if is_suspect else None
