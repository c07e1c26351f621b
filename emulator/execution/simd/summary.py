"""What one call of a vector function did, as the rest of the core needs to know it."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Hashable, Sequence

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.barriers import Access, Hazard
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.local_races import Clash, Footprint
from ascend_lang.emulator.execution.simd.checked_unit import CheckedUnit
from ascend_lang.emulator.execution.simd.liveness import any_used
from ascend_lang.emulator.machine import Buffer


class Summary:
    def __init__(self, unit: CheckedUnit, verdicts: dict[Hashable, bool]) -> None:
        """`verdicts` keeps which loaded bytes were found to be used, across equal calls."""
        self.instructions = unit.instruction_counts()
        self.steps = unit.steps
        self.scalars = tuple(unit.scalars)
        self._call, self._rules = unit.call, unit.rules
        self._verdicts = {} if self.scalars else verdicts  # other data may take another path
        accesses = unit.order.accesses
        loads = (access for access in accesses if access.whole)
        self._load_numbers = {access: number for number, access in enumerate(loads)}
        self._blamed: dict[Hashable, Clash | None] = {}
        self._groups: dict[tuple[Buffer, bool], list[Access]] = {}
        for access in accesses:
            if access.counted:
                self._groups.setdefault((access.buffer, access.write), []).append(access)
        self.footprints = [
            Footprint(
                buffer,
                byte_sets.union(access.counted for access in group),
                write,
                functools.partial(self._blame, buffer, write),
            )
            for (buffer, write), group in self._groups.items()
        ]

    def first_real(self, hazards: Sequence[Hazard]) -> Hazard | None:
        """The first that is neither harmless nor ignored."""
        hazards = [hazard for hazard in hazards if hazard.code not in self._rules.ignore]
        index = self._first_used([(hazard.whole_load, hazard.bytes) for hazard in hazards])
        return None if index is None else hazards[index]

    def _blame(self, buffer: Buffer, write: bool, shared: ByteSet) -> Clash | None:
        key = (buffer, write, shared.start, shared.bits)
        if key not in self._blamed:
            met = [access for access in self._groups[buffer, write] if access.counted.meets(shared)]
            overlaps = [
                (access if access.whole else None, access.counted & shared) for access in met
            ]
            index = self._first_used(overlaps)
            found = None if index is None else Clash(met[index].location, overlaps[index][1])
            self._blamed[key] = found
        return self._blamed[key]

    def _first_used(self, overlaps: Sequence[tuple[Access | None, ByteSet]]) -> int | None:
        """The first overlap that matters. One that is given with an unmasked load may not."""
        certain = next((i for i, (load, _) in enumerate(overlaps) if load is None), None)
        doubtful = overlaps[:certain]
        if not doubtful or not self._any_used(doubtful):
            return certain
        if self._any_used(doubtful[:1]):
            return 0
        ends = range(1, len(doubtful) + 1)
        return bisect.bisect_left(ends, True, key=lambda end: self._any_used(doubtful[:end]))

    def _any_used(self, overlaps: Sequence[tuple[Access | None, ByteSet]]) -> bool:
        suspects: dict[int, ByteSet] = {}
        for load, shared in overlaps:
            assert load is not None
            number = self._load_numbers[load]
            suspects[number] = byte_sets.union([suspects.get(number, shared), shared])
        key = tuple((number, part.start, part.bits) for number, part in suspects.items())
        if key not in self._verdicts:
            self._verdicts[key] = any_used(self._call, self._rules, suspects, self.scalars)
        return self._verdicts[key]
