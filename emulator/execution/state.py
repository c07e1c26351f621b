"""The state of a core, or of several cores that have made the same decisions so far.

A generator cannot be copied, so cores that leave a gang take a copy of its state and run the kernel
again from the top. They skip every *effect* (an access, a flag, a vector call) until they have
caught up. A method with an effect therefore settles its operands first, then asks `catching_up`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ascend_lang.emulator.checks.local_races import Footprint, UbRaces
from ascend_lang.emulator.checks.pipes import Pipes, Task
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.events import Event
from ascend_lang.emulator.execution.launch import Device, Launch
from ascend_lang.emulator.execution.processor import Processor
from ascend_lang.emulator.fast import per_core as lockstep
from ascend_lang.emulator.fast.deferred_gm import Trial
from ascend_lang.emulator.machine import Pipe
from ascend_lang.emulator.memory.gm import UnifiedBuffer

_STEPS_BETWEEN_PAUSES = 5_000
_MAX_READINGS = 4096


class Touch(NamedTuple):
    """An entry of a gang's pattern: some bytes of UB. No pipe takes part in marking leftovers."""

    pipe: Pipe | None
    write: bool
    start: int
    bits: int


class Watched(Protocol):
    """What a polling loop reads. Its version grows with every write."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> int: ...


class Gang(Processor):
    def __init__(self, launch: Launch, device: Device, members: tuple[int, ...]) -> None:
        super().__init__(launch.rules, launch.entry.function.location)
        self.launch = launch
        self.device = device
        self.checkpoint = 0
        self.ub = UnifiedBuffer.empty(len(members))
        self.pipes = Pipes()
        self.ub_races = UbRaces()
        self.origins = Origins()
        self.events: list[Event] | None = [] if launch.profiling else None
        self.arrivals: Counter[int] = Counter()  # by cross-core flag
        self.departures: Counter[int] = Counter()
        self.vector_steps = 0  # they count towards the limit too
        self.changes = 0  # effects that could end a polling loop
        self.watched: dict[Watched, int] | None = None  # what such a loop has read, and when
        self.effects = 0
        self._inherited_effects = 0
        self._readings: list[dict[int, Any]] = []  # each scalar load's value, by core
        self._readings_used = 0
        self.instructions: Counter[str] = Counter()  # kept when profiling; an offshoot starts anew
        self.stretches = 1
        self.pattern: list[Hashable] | None = None  # kept while `trips.py` looks for a period
        self.trial: Trial | None = None
        self._set_members(members)

    def _set_members(self, members: tuple[int, ...]) -> None:
        self.members = self.blocks = members
        self.agents = np.array(members, np.int64) + self.device.first_agent

    @property
    def block_index(self) -> Any:
        return lockstep.linear(self, 0, 1)

    @property
    def block_count(self) -> int:
        return self.device.blocks

    def divide(self, labels: Sequence[Hashable]) -> None:
        rows: dict[Hashable, list[int]] = {}
        for row, label in enumerate(labels):
            rows.setdefault(label, []).append(row)
        kept, *leaving = rows.values()
        if leaving:
            self.launch.spawned += [self._offshoot(group) for group in leaving]  # type: ignore[misc]
            self.ub = self.ub.of_cores(kept)
            self._set_members(tuple(self.members[row] for row in kept))

    def disband(self) -> None:
        self.divide(self.members)

    def _offshoot(self, rows: list[int]) -> Self:
        twin = type(self)(self.launch, self.device, tuple(self.members[row] for row in rows))
        twin.ub = self.ub.of_cores(rows)
        twin.pipes, twin.ub_races = self.pipes.copy(), self.ub_races.copy()
        twin.origins = self.origins.copy()
        twin.events = None if self.events is None else self.events.copy()
        twin.arrivals, twin.departures = self.arrivals.copy(), self.departures.copy()
        twin.vector_steps = self.vector_steps
        twin._inherited_effects = max(self.effects, self._inherited_effects)
        twin._readings = self._readings.copy()
        return twin

    @property
    def is_behind(self) -> bool:
        """Whether the next effect is one to skip."""
        return self.effects < self._inherited_effects

    def catching_up(self) -> bool:
        """Count an effect, and say whether it happened before this gang split off."""
        self.effects += 1
        return self.effects <= self._inherited_effects

    def before_reading(self) -> None:
        if len(self._readings) >= _MAX_READINGS:
            self.disband()  # a lone core has nobody to keep them for

    def remember(self, values: list[Any]) -> Any:
        """Make a scalar of what each core has just loaded."""
        if len(values) > 1:
            self._readings.append(dict(zip(self.members, values, strict=True)))
            self._readings_used += 1
        return lockstep.per_core(self, values)

    def recall(self) -> Any:
        """The scalar load that is being skipped."""
        reading = self._readings[self._readings_used]
        self._readings_used += 1
        return lockstep.per_core(self, [reading[core] for core in self.members])

    def pause(self) -> None:
        allowed = self.rules.step_limit - self.vector_steps
        if self.steps > allowed:
            raise self.runaway()
        self.checkpoint = min(self.steps + _STEPS_BETWEEN_PAUSES, allowed)
        self.launch.progress.update()

    def print(self, text: Any) -> None:
        if not self.catching_up():
            self.show(text)

    def show(self, text: Any) -> None:
        for agent, own in zip(self.agents.tolist(), lockstep.spread(self, text), strict=True):
            # Text made from undefined values is itself an Undefined. Printing it does no harm.
            self.launch.printed.setdefault(agent, []).append(getattr(own, "value", own))

    def log_ub(self, task: Task, footprints: Sequence[Footprint]) -> None:
        if self.pattern is not None:
            self.pattern += [
                Touch(task.pipe, f.write, f.bytes.start, f.bytes.bits) for f in footprints
            ]
        if race := self.ub_races.record(task, footprints):
            self.report(race)
