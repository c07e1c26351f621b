"""What one call of a SIMD function did, as the rest of the core needs to know it."""

import bisect
import functools
from collections.abc import Hashable, Sequence

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.barriers import Hazard, VectorAccess
from ascend_lang.emulator.checks.byte_sets import ByteSet
from ascend_lang.emulator.checks.local_races import Clash, Footprint
from ascend_lang.emulator.execution.simd.checked_unit import CheckedUnit
from ascend_lang.emulator.execution.simd.dry_run import LivenessProbe
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.scalars import fingerprint

# The numbers of some unmasked loads, and bytes that they touch. Any other access has no number.
_Overlap = tuple[Sequence[int], ByteSet]


def _overlap(
    access: VectorAccess | None, shared: ByteSet, repeats: Sequence[int] | None = None
) -> _Overlap:
    return [access.number, *(repeats or ())] if access and access.unmasked else [], shared


class Summary:
    """Its counts, and its footprints for the race check between pipes."""

    def __init__(self, unit: CheckedUnit, liveness: dict[Hashable, bool]) -> None:
        """`liveness` keeps the answers of `any_used` from one call to an equal one."""
        self.instructions = unit.instruction_counts()
        self.steps = unit.steps
        self.scalars = tuple(unit.scalars)
        self._call, self._rules = unit.call, unit.rules
        self._liveness = {} if self.scalars else liveness  # other data may take another path
        self._blamed: dict[Hashable, Clash | None] = {}
        self._groups: dict[tuple[Buffer, bool], list[VectorAccess]] = {}
        for access in unit.order.distinct.values():
            if access.in_buffer:
                self._groups.setdefault((access.buffer, access.write), []).append(access)
        self.footprints = []
        for (buffer, write), group in self._groups.items():
            touched = byte_sets.union(access.in_buffer for access in group)
            blame = functools.partial(self._blame, buffer, write)
            self.footprints.append(Footprint(buffer, touched, write, blame))

    def first_real(self, hazards: Sequence[Hazard]) -> Hazard | None:
        """The first hazard that is not ignored, and is not only about lanes that go unused."""
        ignore = self._rules.ignore
        hazards = [each for each in hazards if not ignore.covers(each.code, each.later.location)]
        index = self._first_used(
            [_overlap(hazard.unmasked_load, hazard.bytes) for hazard in hazards]
        )
        return None if index is None else hazards[index]

    def _blame(self, buffer: Buffer, write: bool, shared: ByteSet) -> Clash | None:
        """See `Footprint.blame`."""
        key = (buffer, write, shared.start, shared.bits)
        if key not in self._blamed:
            met = [each for each in self._groups[buffer, write] if each.in_buffer.meets(shared)]
            overlaps = [_overlap(each, each.in_buffer & shared, each.repeats) for each in met]
            index = self._first_used(overlaps)
            found = None if index is None else Clash(met[index].location, overlaps[index][1])
            self._blamed[key] = found
        return self._blamed[key]

    def _first_used(self, overlaps: Sequence[_Overlap]) -> int | None:
        """The position of the first overlap that matters.

        An overlap that comes with an unmasked load matters only if the load's bytes are used.
        """
        certain = next((i for i, (loads, _) in enumerate(overlaps) if not loads), None)
        of_loads = overlaps[:certain]
        if not of_loads or not self._any_used(of_loads):
            return certain
        if self._any_used(of_loads[:1]):
            return 0
        ends = range(1, len(of_loads) + 1)
        return bisect.bisect_left(ends, True, key=lambda end: self._any_used(of_loads[:end]))

    def _any_used(self, overlaps: Sequence[_Overlap]) -> bool:
        suspects: dict[int, ByteSet] = {}
        for loads, shared in overlaps:
            for number in loads:
                suspects[number] = byte_sets.union([suspects.get(number, shared), shared])
        call = self._call
        parts = [(number, part.start, part.bits) for number, part in suspects.items()]
        key = (call.function, call.control, fingerprint(list(call.arguments)), *parts)
        if key not in self._liveness:
            self._liveness[key] = LivenessProbe(call, self._rules, self.scalars).any_used(suspects)
        return self._liveness[key]
