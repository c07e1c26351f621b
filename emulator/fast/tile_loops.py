"""Runs many trips of a tile loop side by side, as if each had a core of its own.

The first trips run one by one, until what they do to the UB and the flags repeats with some period
(2, with double buffering). The rest of the loop is cut into *stretches* of one period, and many
stretches then run in lockstep, each on a copy of the UB. That stands only if:

- they too repeat the pattern, so that the checks on one period hold for all;
- nothing that a stretch stores or leaves behind comes from the stretch before. Each starts with
  all the bytes that the loop writes undefined, so the check for undefined data decides this;
- no two of them meet in GM (see `trial.py`).

Otherwise the trial is dropped, having changed nothing, and the loop goes on one trip at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NoReturn

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.undefined import CARRIED
from ascend_lang.emulator.execution import global_access
from ascend_lang.emulator.execution.core import Core
from ascend_lang.emulator.execution.state import Touch
from ascend_lang.emulator.fast import per_core as lockstep
from ascend_lang.emulator.fast.deferred_gm import Trial
from ascend_lang.emulator.fast.per_core import Doubt, Linear, PerCore
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Pointer
from ascend_lang.emulator.memory.gm import UnifiedBuffer
from ascend_lang.emulator.scalars import UndefinedScalar, UndefinedUse
from ascend_lang.hardware.target import KIB

_MIN_TRIPS = 16
_MAX_PERIOD = 4
_MAX_PATTERN = 20_000  # entries; a trip that does more has little to gain
_MAX_MEMBERS = 2048
_UB_BYTES = 16384 * KIB  # over all members
_MIN_STRETCHES = 3

Body = Callable[..., None]  # `body(core, counter, *variables)` runs one trip


def watch(
    core: Core, body: Body, counter: Any, bound: Any, highest: int, *variables: Any
) -> Watcher | None:
    """Called before a loop that carries only its counter, whose type goes up to `highest`."""
    launch = core.launch
    if not launch.strategy.trips or core.trial or core.is_behind or body in launch.dependent_loops:
        return None
    bounds = lockstep.spread(core, bound)
    if type(counter) is not int or any(type(end) is not int for end in bounds):
        return None
    if min(bounds) - counter < _MIN_TRIPS or max(bounds) > highest:
        return None
    return Watcher(core, body, min(bounds) - 1, variables)  # the last tile is often clipped


class Watcher:
    def __init__(self, core: Core, body: Body, end: int, variables: Sequence[Any]) -> None:
        self._core, self._body, self._end, self._variables = core, body, end, variables
        self._is_outermost = core.pattern is None
        self._pattern = core.pattern = [] if core.pattern is None else core.pattern
        self._marks: list[int] | None = []  # where each trip's part of the pattern begins

    def begin_trip(self, counter: int) -> int:
        """The trip to run next, which is a later one if those before it have just been run."""
        if self._marks is None:
            return counter
        self._marks.append(len(self._pattern))
        period = self._period(self._marks)
        hopeless = len(self._marks) > 3 * _MAX_PERIOD or len(self._pattern) > _MAX_PATTERN
        if period is None and not hopeless:
            return counter
        marks, self._marks = self._marks, None
        if self._is_outermost:
            self._core.pattern = None
        if period is None:
            self._core.launch.dependent_loops.add(self._body)
            return counter
        return self._run_ahead(counter, period, self._pattern[marks[-1 - period] :])

    def _period(self, marks: list[int]) -> int | None:
        for period in range(1, min(_MAX_PERIOD, (len(marks) - 1) // 2) + 1):
            start, middle = marks[-1 - 2 * period], marks[-1 - period]
            if self._pattern[start:middle] == self._pattern[middle:]:
                return period
        return None

    def _run_ahead(self, counter: int, period: int, pattern: list[Hashable]) -> int:
        core = self._core
        most = min(_MAX_MEMBERS, _UB_BYTES // max(core.ub.data.shape[1], 1)) // len(core.members)
        written = byte_sets.union(
            byte_sets.ByteSet(entry.start, entry.bits)
            for entry in pattern
            if isinstance(entry, Touch) and entry.write
        )
        carried = written.flags(0, core.ub.data.shape[1]) * np.uint8(CARRIED)
        data = None
        while (stretches := min(most, (self._end - counter) // period)) >= _MIN_STRETCHES:
            if data is None:  # what the loop never writes stays the same for every trial
                data = np.tile(core.ub.data, (stretches, 1))
            shadow = np.maximum(core.ub.shadow, carried)
            shadow = shadow if len(shadow) == 1 else np.tile(shadow, (stretches, 1))
            trips = _Stretches(
                core, stretches, UnifiedBuffer(data[: stretches * len(core.members)], shadow)
            )
            try:
                trips.run(self._body, counter, period, self._variables, pattern)
            except (Doubt, Fault, UndefinedUse):
                core.launch.dependent_loops.add(self._body)
                break
            trips.commit()
            counter += stretches * period
        return counter


class _Stretches(Core):
    def __init__(self, core: Core, stretches: int, ub: UnifiedBuffer) -> None:
        super().__init__(core.launch, core.device, core.members)
        self._core = core
        self._trial = self.trial = Trial(len(ub.data))
        self.members, self.stretches = tuple(range(len(ub.data))), stretches
        self.agents = np.tile(core.agents, stretches)
        self.ub, self.origins = ub, core.origins.copy()
        self.pipes, self.ub_races = core.pipes.copy(), core.ub_races.copy()
        self.control, self.atomic, self.special = core.control, core.atomic, core.special.copy()
        self.pattern = []

    def run(
        self,
        body: Body,
        counter: int,
        period: int,
        variables: Sequence[Any],
        pattern: list[Hashable],
    ) -> None:
        core = self._core
        adopted = [self._adopted(variable) for variable in variables]
        for trip in range(counter, counter + period):
            body(self, lockstep.linear(self, trip, 0, period), *adopted)
            self.steps += 1
        state = (self.pattern, self.control, self.atomic, self.special, self.ub.data.shape[1])
        if state != (pattern, core.control, core.atomic, core.special, core.ub.data.shape[1]):
            raise Doubt("these trips differ from those before")
        if (self.ub.shadow == CARRIED).any():
            raise Doubt("a value is carried from trip to trip")
        steps = core.steps + core.vector_steps + self.stretches * (self.steps + self.vector_steps)
        if steps > self.rules.step_limit:
            raise Doubt("the step limit is near")

    def commit(self) -> None:
        core, stretches = self._core, self.stretches
        core.launch.ran_ahead = True
        for task, buffer, kind, region in self._trial.accesses:
            global_access.log(core, task, buffer, kind, region, self.agents)
        for memory, region, data in self._trial.stores:
            memory.store(region, data)
        cores = len(core.members)
        core.ub.data[...] = self.ub.data[-cores:]
        core.ub.shadow = self.ub.shadow[-cores:].copy()
        core.pipes, core.ub_races, core.origins = self.pipes, self.ub_races, self.origins
        if core.pattern is not None and self.pattern is not None:
            core.pattern += self.pattern * min(
                stretches, _MAX_PATTERN // (len(self.pattern) or 1) + 1
            )
        if core.events is not None and self.events is not None:
            starts = [core.steps + stretch * self.steps for stretch in range(stretches)]
            core.events += [
                e._replace(steps=start + e.steps) for start in starts for e in self.events
            ]
        core.instructions.update(self.instructions)
        core.steps += stretches * self.steps
        core.vector_steps += stretches * self.vector_steps
        core.effects += stretches * self.effects
        core.pause()

    def _adopted(self, value: Any) -> Any:
        """A variable of the enclosing code, as the same on every stretch."""
        if isinstance(value, Linear):
            return lockstep.linear(self, *value.terms)
        if isinstance(value, PerCore):
            return lockstep.per_core(self, value.values() * self.stretches)
        if isinstance(value, Pointer):
            return Pointer(value.buffer, self._adopted(value.address))
        return [self._adopted(item) for item in value] if type(value) is list else value

    def divide(self, labels: Sequence[Hashable]) -> None:
        if len(set(labels)) > 1:
            raise Doubt("the trips take different paths")

    def remember(self, values: list[Any]) -> Any:
        if len(self.blocks) > 1:
            raise Doubt("cores that split off later would need this scalar load")
        if any(isinstance(value, UndefinedScalar) and value.origin == CARRIED for value in values):
            raise Doubt("arithmetic on a carried value would go unchecked")
        return lockstep.per_core(self, values)

    def _refuse(self, *arguments: Any, **named: Any) -> NoReturn:
        raise Doubt("this has an effect that a trial cannot hold back")

    show = update = run_threads = cross_core_set = _refuse

    def write(self, pointer: Pointer, element: Any, value: Any) -> None:
        if pointer.buffer.memory is not None:
            self._refuse()
        super().write(pointer, element, value)
