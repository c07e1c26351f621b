"""Flags between cores. Each core has a counter for each id, which a wait takes one from.

| Mode | When all of these have set it | the counter of these goes up |
| 0    | the cores of one kind         | the same                     |
| 1    | a block's vector cores        | the same                     |
| 2    | a block's cores of one kind   | its cores of the other kind  |
| 4    | one core                      | one core of the other kind   |

Mode 4 has its own counters. The cube core reaches the second vector core with ids from 16.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.checks.pipes import ClockTable
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.tree import BlockShape
from ascend_lang.emulator.ops.cube.unit import PARTNER_IDS, PARTNER_MODE, require
from ascend_lang.emulator.source import Location

MARK_AS_MIXED = "mark the kernel `__mix__(1, 2)`"


class CounterId(NamedTuple):
    core_id: int
    flag: int
    is_partner: bool  # it is one of mode 4


class Path(NamedTuple):
    name: Hashable  # the same in every block
    is_global: bool
    senders: Sequence[int]
    counters: Sequence[CounterId]


@dataclass(eq=False)
class Signal:
    """One step of some counters, and all that its senders had completed."""

    name: Hashable  # what tells it from the others of its block
    is_global: bool
    clocks: ClockTable
    location: Location
    missing: int  # senders


class Signals:
    """Those of one device."""

    def __init__(self) -> None:
        self.counters: defaultdict[CounterId, deque[Signal]] = defaultdict(deque)
        self.incomplete: dict[Hashable, Signal] = {}
        self._sets: Counter[Hashable] = Counter()

    def send(
        self, core_id: int, path: Path, clocks: ClockTable, at: Location
    ) -> tuple[Signal, int]:
        """Returns the signal, and the highest count that it has brought a counter to."""
        self._sets[core_id, path.name] += 1
        name = path.name, self._sets[core_id, path.name]
        key = name, path.senders[0]
        new = Signal(name, path.is_global, clocks, at, len(path.senders))
        signal = self.incomplete.setdefault(key, new)
        np.maximum(signal.clocks, clocks, out=signal.clocks)
        signal.missing -= 1
        if signal.missing:
            return signal, 0
        del self.incomplete[key]
        for counter in path.counters:
            self.counters[counter].append(signal)
        return signal, max(len(self.counters[counter]) for counter in path.counters)


def path_of(mode: int, flag: int, core_id: int, shape: BlockShape, cores: range) -> Path:
    """The way of a flag that a core sets. `cores` has the ids of all its device's."""
    slot = (core_id - cores.start) % shape.size
    first, is_cube = core_id - slot, slot < shape.cube
    cube, vector = range(first, first + shape.cube), range(first + shape.cube, first + shape.size)
    senders: Sequence[int] = cube if is_cube else vector
    receivers: Sequence[int] = vector if is_cube else cube
    name, own_flag = (mode, is_cube, flag), flag
    if mode == 0:
        senders = receivers = [
            x for x in cores if ((x - first) % shape.size < shape.cube) == is_cube
        ]
    else:
        reason = f"cross-core mode {mode} needs a block with both kinds of core"
        require(cube and vector, reason, MARK_AS_MIXED)
    if mode == 1:
        require(not is_cube, "cross-core mode 1 is for the vector cores")
        receivers = vector
    elif mode == PARTNER_MODE and is_cube:
        sub_block, own_flag = divmod(flag, PARTNER_IDS)
        if sub_block >= shape.vector:
            reason = f"in mode 4, this cube core's flag ids end at {PARTNER_IDS * shape.vector - 1}"
            raise Fault("flag-misuse", f"{reason}, so there is no flag {flag}")
        receivers = [vector[sub_block]]
    elif mode == PARTNER_MODE:
        senders, own_flag = [core_id], flag + PARTNER_IDS * vector.index(core_id)
        name = mode, is_cube, own_flag
    counters = [CounterId(each, own_flag, mode == PARTNER_MODE) for each in receivers]
    return Path(name, mode == 0, senders, counters)
