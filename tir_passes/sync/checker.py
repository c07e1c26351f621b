"""Decides whether a set of flags puts every hazard in order, on every path through the kernel.

This is a forward data-flow analysis. For each pipe, and for each raised flag, the state is the set
of accesses that may still be unfinished when that pipe goes on, or when that flag is awaited.

A set is an integer. It has a plane of bits for each age, with one bit for each access. Age 0 is
this iteration, and the others are so many iterations ago of a loop or of a ring of versions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce

from ascend_lang.hardware.programming_model import FLAG_IDS
from ascend_lang.hardware.target import Pipe
from ascend_lang.tir_passes.sync.hazards import PipeHazard
from ascend_lang.tir_passes.sync.program import (
    CUBE_PIPES,
    AnyPipe,
    PipeBody,
    PipeBranch,
    PipeLoop,
    PipeStatement,
    PipeSync,
    PipeUse,
    SyncPlaces,
)

# A set for each pipe, and for each flag that is up, with its place in that flag's queue.
_State = dict[AnyPipe | tuple[PipeSync, int], int]

_LOOK_BACK = 8  # statements
_SHORT_LOOP = 32  # accesses


class _Unordered(Exception):
    pass


class OrderChecker:
    def __init__(
        self,
        root: PipeBody,
        uses: Sequence[PipeUse],
        hazards: Sequence[PipeHazard],
        pipes: Sequence[Pipe],
    ) -> None:
        """`pipes` are those of a vector core."""
        has_cube = any(use.pipe in CUBE_PIPES for use in uses)
        self._root, self._width, self._vector_pipes = root, len(uses), pipes
        self._pipes = (*pipes, *(CUBE_PIPES if has_cube else ()))
        self._members: dict[PipeLoop | PipeBody, int] = defaultdict(int)
        self._oldest: dict[PipeLoop | PipeBody, int] = defaultdict(lambda: 1)
        for hazard in hazards:
            level = hazard.loop or hazard.body
            self._oldest[level] = max(self._oldest[level], hazard.distance)
        self._ages = max(self._oldest.values(), default=1)
        depth = max((len(use.all_loops) for use in uses), default=0)
        every_age = sum(1 << plane * self._width for plane in range(1 + (depth + 1) * self._ages))
        self._on_pipe = {
            pipe: every_age * sum(1 << use.number for use in uses if use.pipe is pipe)
            for pipe in self._pipes
        }
        self._on_cube = sum(self._on_pipe.get(pipe, 0) for pipe in CUBE_PIPES)
        self._need_barrier = every_age * sum(1 << use.number for use in uses if use.needs_barrier)
        self._sizes = Counter(loop for use in uses for loop in use.all_loops)
        self._outer_loops = {loop for use in uses for loop in use.all_loops[:-1]}
        self._positions = {body.nodes[at]: (body, at) for use in uses for body, at in use.path}
        for use in uses:
            for loop in use.loops:
                self._members[loop] |= 1 << use.number
            if use.storage.ring is not None:
                self._members[use.storage.ring] |= 1 << use.number
        self._must_follow = [0] * len(uses)
        self._tracked = 0  # the uses that some other must follow
        for hazard in hazards:
            is_one_buffer = hazard.later.compares_by_index(hazard.earlier)
            ages = self._ages_of(hazard) if is_one_buffer else every_age
            earlier = 1 << hazard.earlier.number | hazard.older
            self._must_follow[hazard.later.number] |= ages * earlier
            self._tracked |= earlier
        self._places = SyncPlaces([])
        self._heads: dict[PipeLoop, _State] = {}
        self._left_out: PipeSync | None = None

    def _shift(self, level: PipeLoop | PipeBody, age: int) -> int:
        """Where the bits of accesses of that age start."""
        depth = len(level.bodies[0].loops) if isinstance(level, PipeLoop) else 0
        return (depth * self._ages + age) * self._width

    def _ages_of(self, hazard: PipeHazard) -> int:
        if not hazard.distance:
            return 1
        level = hazard.loop or hazard.body
        ages = range(hazard.distance, self._oldest[level] + 1)
        return sum(1 << self._shift(level, age) for age in ages)

    def holds(self, syncs: Iterable[PipeSync]) -> bool:
        """Whether these flags and barriers order every hazard."""
        self._places = SyncPlaces(syncs)
        return self._is_ordered(self._root, range(len(self._root.nodes) + 1))

    def plainly_needed(self, syncs: Sequence[PipeSync]) -> set[PipeSync]:
        """Those without which a hazard is unordered even among the few statements around them."""
        self._places = SyncPlaces(syncs)
        needed = set()
        for sync in syncs:
            self._left_out = sync
            if (around := self._surroundings(sync)) and not self._is_ordered(*around):
                needed.add(sync)
        self._left_out = None
        return needed

    def _surroundings(self, sync: PipeSync) -> tuple[PipeBody, range] | None:
        """The outermost short loop around a flag, or else its own gaps, and a few gaps before."""
        short = (each for each in sync.body.loops if self._sizes[each] <= _SHORT_LOOP)
        if loop := next(short, None):
            body, at = self._positions[loop]
            return body, range(max(at - _LOOK_BACK, 0), at + 1)
        first = sync.set_gap if sync.since is None else sync.since
        gaps = range(max(first - _LOOK_BACK, 0), sync.wait_gap + 1)
        return None if sync.distance else (sync.body, gaps)

    def _is_ordered(self, body: PipeBody, gaps: range) -> bool:
        """Run part of a body, with nothing unfinished at its start."""
        self._heads = {}
        carried = (sync for loop in body.loops for sync in self._places.carried[loop])
        carried = (sync for sync in carried if sync is not self._left_out)
        raised = [(sync, place) for sync in carried for place in range(sync.distance)]
        try:
            self._run(body, gaps, dict.fromkeys([*self._pipes, *raised], 0))
        except _Unordered:
            return False
        return True

    def _body(self, body: PipeBody, state: _State) -> _State:
        state = self._aged(body, state) if body in self._members else dict(state)
        return self._run(body, range(len(body.nodes) + 1), state)

    def _run(self, body: PipeBody, gaps: range, state: _State) -> _State:
        """Go through these gaps of a body, each with the node that follows it."""
        sets, waits = self._places.sets[body], self._places.waits[body]
        for gap in gaps:
            for sync in sets.get(gap, ()):
                self._set(sync, max(sync.distance - 1, 0), state)
            for sync in waits.get(gap, ()):
                self._wait(sync, state)
            node = body.nodes[gap] if gap < len(body.nodes) else None
            if isinstance(node, PipeStatement):
                has_effect = node.uses or node.releases or node.drains
                state = self._task(node, state) if has_effect else state
            elif isinstance(node, PipeBranch):
                state = reduce(_either, (self._body(arm, state) for arm in node.bodies))
            elif isinstance(node, PipeLoop):
                state = self._loop(node, state)
        return state

    def _set(self, sync: PipeSync, place: int, state: _State) -> None:
        if sync is self._left_out:
            return
        ended = self._on_pipe[sync.source] & (-1 if sync.is_barrier else ~self._need_barrier)
        state[sync.source if sync.is_barrier else (sync, place)] = state[sync.source] & ~ended

    def _wait(self, sync: PipeSync, state: _State) -> None:
        if (sync, 0) not in state:  # a barrier, or a flag from before the part that is run
            return
        unfinished, place = state.pop((sync, 0)), 1
        while (sync, place) in state:
            state[sync, place - 1] = state.pop((sync, place))
            place += 1
        if sync.target is not Pipe.S:
            state[sync.target] &= unfinished
            return
        # The scalar pipe issues everything, so what it has seen end, all later work has too.
        for pipe in self._vector_pipes:
            state[pipe] &= unfinished | self._on_pipe[Pipe.S]

    def _task(self, task: PipeStatement, state: _State) -> _State:
        for pipe in task.drains:
            if task.drains != self._vector_pipes:
                state[pipe] &= ~self._on_pipe[pipe]
            else:  # only a `DataSyncBarrier` ends the scalar pipe's accesses to GM
                left = self._on_pipe[pipe] if pipe is Pipe.S else self._need_barrier
                state[pipe] = state[Pipe.S] & left | state[pipe] & self._on_cube
        started = 0
        for use in task.releases + task.uses:
            if state[use.pipe] & self._must_follow[use.number]:
                raise _Unordered
            started |= self._tracked & 1 << use.number
        return {key: each | started for key, each in state.items()} if started else state

    def _loop(self, loop: PipeLoop, entry: _State) -> _State:
        carried = [(sync, k) for sync in self._places.carried[loop] for k in range(sync.distance)]
        for sync, place in carried:
            self._set(sync, place, entry)
        # To keep the work linear in the depth of a nest, only its innermost loops are unrolled.
        is_short = loop.most_trips <= FLAG_IDS and loop not in self._outer_loops
        exits = self._each_end(loop, entry) if is_short else [self._any_end(loop, entry)]
        exits += [entry] if loop.least_trips < 1 else []
        for state in exits:
            for sync, _ in carried:
                self._wait(sync, state)
        return self._left(loop, reduce(_either, exits))

    def _each_end(self, loop: PipeLoop, entry: _State) -> list[_State]:
        """The state after each iteration that may be the last."""
        ends = [self._body(loop.bodies[0], entry)]
        while len(ends) < loop.most_trips:
            ends.append(self._body(loop.bodies[0], self._aged(loop, ends[-1])))
        return ends[max(loop.least_trips - 1, 0) :]

    def _any_end(self, loop: PipeLoop, entry: _State) -> _State:
        """A state that holds after the last iteration, whichever that is."""
        # Starting from the last visit's result keeps the work linear in the depth of the nest.
        body, head = loop.bodies[0], _either(entry, self._heads.get(loop, entry))
        while True:
            end = self._body(body, head)
            again = _either(head, self._aged(loop, end))
            if loop.most_trips < 2 or again == head:
                break
            head = again
        self._heads[loop] = head
        # A flag between two iterations that surely run also orders what came before the loop.
        waits = () if loop in self._outer_loops else self._places.waits[body].values()
        farthest = max((sync.distance for syncs in waits for sync in syncs), default=0)
        for _ in range(min(loop.least_trips - 1, farthest)):
            end = self._body(body, self._aged(loop, end))
        return end

    def _aged(self, level: PipeLoop | PipeBody, state: _State) -> _State:
        """The state one iteration later. The oldest age stands for all beyond it."""
        members, oldest = self._members.get(level, 0), self._oldest[level]
        younger = sum(members << self._shift(level, age) for age in range(1, oldest))
        staying, first = ~(members | younger), self._shift(level, 1)
        return {
            key: each & staying | (each & members) << first | (each & younger) << self._width
            for key, each in state.items()
        }

    def _left(self, loop: PipeLoop, state: _State) -> _State:
        """The state after a loop: accesses of any of its iterations have age 0 again."""
        members = self._members.get(loop, 0)
        for age in range(1, self._oldest[loop] + 1):
            shift = self._shift(loop, age)
            others = ~(members << shift)
            state = {key: each & others | (each >> shift) & members for key, each in state.items()}
        return state


def _either(a: _State, b: _State) -> _State:
    """What may be unfinished after one of two paths."""
    return {key: each | b[key] for key, each in a.items()}
