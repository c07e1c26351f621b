"""Decide whether a set of flags puts every hazard in order, on every path through the kernel.

This runs the program on sets. For each pipe, and each raised flag, it keeps the accesses that
may still be unfinished as far as that pipe or flag can tell. An access is one bit for each age:
in this iteration, or so many iterations ago of some loop or ring of copies.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ascend_lang.tir_passes.ir.pipes import PIPES, Pipe
from ascend_lang.tir_passes.schedule.flags.hazards import Hazard
from ascend_lang.tir_passes.schedule.flags.program import (
    Body,
    Branch,
    Loop,
    Sync,
    Task,
    Use,
)

# One set for each pipe, and a queue of sets for each flag that is up.
_State = dict[Pipe | Sync, tuple[int, ...]]


class _Unordered(Exception):
    pass


class Ordering:
    def __init__(self, root: Body, uses: Sequence[Use], hazards: Iterable[Hazard]) -> None:
        self._root, self._width = root, len(uses)
        self._members: dict[Loop | Body, int] = defaultdict(int)
        self._oldest: dict[Loop | Body, int] = defaultdict(lambda: 1)
        hazards = list(hazards)
        for hazard in hazards:
            level = hazard.loop or hazard.body
            self._oldest[level] = max(self._oldest[level], hazard.distance)
        self._ages = max(self._oldest.values(), default=1)
        depth = max((len(use.path[-1][0].loops) for use in uses), default=0)
        every_age = sum(1 << plane * self._width for plane in range(1 + (depth + 1) * self._ages))
        self._on_pipe = {
            pipe: every_age * sum(1 << use.number for use in uses if use.pipe == pipe)
            for pipe in PIPES
        }
        self._tracked = {hazard.earlier.number for hazard in hazards}
        for use in uses:
            for loop in use.loops:
                self._members[loop] |= 1 << use.number
            if use.storage.ring is not None:
                self._members[use.storage.ring] |= 1 << use.number
        self._must_follow = [0] * len(uses)
        for hazard in hazards:
            ages = every_age if hazard.earlier.storage is not hazard.later.storage else 0
            ages = ages or self._ages_of(hazard)
            self._must_follow[hazard.later.number] |= ages << hazard.earlier.number
        self._gaps: dict[tuple[Body, int], tuple[list[Sync], list[Sync]]] = {}
        self._scoped: dict[Loop | None, list[Sync]] = {}

    def _shift(self, level: Loop | Body, age: int) -> int:
        """Where the bits of accesses of that age start."""
        depth = len(level.bodies[0].loops) if isinstance(level, Loop) else 0
        return (depth * self._ages + age) * self._width

    def _ages_of(self, hazard: Hazard) -> int:
        if not hazard.distance:
            return 1
        level = hazard.loop or hazard.body
        ages = range(hazard.distance, self._oldest[level] + 1)
        return sum(1 << self._shift(level, age) for age in ages)

    def holds(self, syncs: Iterable[Sync]) -> bool:
        self._gaps, self._scoped = defaultdict(lambda: ([], [])), defaultdict(list)
        for sync in syncs:
            self._gaps[sync.body, sync.set_gap][0].append(sync)
            self._gaps[sync.body, sync.wait_gap][1].append(sync)
            self._scoped[sync.scope].append(sync)
        try:
            self._body(self._root, dict.fromkeys(PIPES, (0,)))
        except _Unordered:
            return False
        return True

    def _body(self, body: Body, state: _State) -> _State:
        state = self._aged(body, state) if body in self._members else dict(state)
        for gap in range(len(body.nodes) + 1):
            sets, waits = self._gaps.get((body, gap), ((), ()))
            for sync in sets:
                self._set(sync, state)
            for sync in waits:
                self._wait(sync, state)
            node = body.nodes[gap] if gap < len(body.nodes) else None
            if isinstance(node, Task):
                state = self._task(node, state)
            elif isinstance(node, Branch):
                state = _either([self._body(arm, state) for arm in node.bodies])
            elif isinstance(node, Loop):
                state = self._loop(node, state)
        return state

    def _set(self, sync: Sync, state: _State) -> None:
        unfinished = state[sync.source][0] & ~self._on_pipe[sync.source]
        if sync.is_barrier:
            state[sync.source] = (unfinished,)
        else:
            state[sync] = (*state.get(sync, ()), unfinished)

    def _wait(self, sync: Sync, state: _State) -> None:
        if sync.is_barrier:
            return
        unfinished, *queue = state.pop(sync)
        if queue:
            state[sync] = tuple(queue)
        # The scalar pipe issues everything, so what it has seen end, all later work has too.
        for pipe in PIPES if sync.target == "S" else (sync.target,):
            own = state[pipe][0] & self._on_pipe["S"]
            state[pipe] = (state[pipe][0] & unfinished | (own if sync.target == "S" else 0),)

    def _task(self, task: Task, state: _State) -> _State:
        if task.drains == PIPES:
            state.update(dict.fromkeys(PIPES, (0,)))
        for pipe in task.drains:
            state[pipe] = (state[pipe][0] & ~self._on_pipe[pipe],)
        started = 0
        for use in task.uses:
            if state[use.pipe][0] & self._must_follow[use.number]:
                raise _Unordered
            started |= (use.number in self._tracked) << use.number
        if not started:
            return state
        return {key: tuple(each | started for each in sets) for key, sets in state.items()}

    def _loop(self, loop: Loop, state: _State) -> _State:
        carried = self._scoped.get(loop, ())
        for sync in carried:
            for _ in range(sync.distance):
                self._set(sync, state)
        exits = [state] if loop.may_skip else []
        seen: list[_State] = []
        while len(seen) < loop.most_trips and state not in seen:
            seen.append(state)
            exits.append(self._body(loop.bodies[0], state))
            state = self._aged(loop, exits[-1])
        for done in exits:
            for sync in carried:
                for _ in range(sync.distance):
                    self._wait(sync, done)
        return self._left(loop, _either(exits))

    def _aged(self, level: Loop | Body, state: _State) -> _State:
        """The state one iteration later. The oldest age stands for all beyond it."""
        members, oldest = self._members.get(level, 0), self._oldest[level]
        younger = sum(members << self._shift(level, age) for age in range(1, oldest))
        staying, first = ~(members | younger), self._shift(level, 1)
        return {
            key: tuple(
                each & staying | (each & members) << first | (each & younger) << self._width
                for each in sets
            )
            for key, sets in state.items()
        }

    def _left(self, loop: Loop, state: _State) -> _State:
        """After a loop, all its iterations count as part of the one around it."""
        members = self._members.get(loop, 0)
        shifts = [self._shift(loop, age) for age in range(1, self._oldest[loop] + 1)]

        def flattened(each: int) -> int:
            for shift in shifts:
                each = each & ~(members << shift) | (each >> shift) & members
            return each

        return {key: tuple(map(flattened, sets)) for key, sets in state.items()}


def _either(states: list[_State]) -> _State:
    """What may be unfinished after any one of several paths."""
    merged = dict(states[0])
    for state in states[1:]:
        for key, sets in state.items():
            merged[key] = tuple(a | b for a, b in zip(merged[key], sets, strict=True))
    return merged
