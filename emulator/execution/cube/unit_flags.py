"""The flag that each 512 bytes of L0C have, with which a product hands its result to the fixpipe.

A product with a `unitFlag` waits until its part of L0C is empty, and the fixpipe until it is full.
A `unitFlag` of 3 then flips the flags, and 2 leaves them.
"""

import functools
from typing import NamedTuple

from ascend_lang.emulator.checks import nests
from ascend_lang.emulator.checks.pipes import Clock
from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.ops.cube.unit import FRACTAL_ROWS, L0C_ROW_BYTES, Strided
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import KIB, Pipe

_UNIT_BYTES = 512
_L0C_BYTES = 256 * KIB


class Handover(NamedTuple):
    units: int  # a bit for each
    clock: Clock  # what is complete once they have been handed on
    location: Location


class UnitFlagState:
    def __init__(self) -> None:
        self._full = 0
        self._for: dict[Pipe, list[Handover]] = {Pipe.M: [], Pipe.FIX: []}  # oldest first

    def wait(self, pipe: Pipe, where: Strided) -> Handover | None:
        """The latest handover that a task waits for. Tasks run in program order, so it is past."""
        units = _units(int(where.start.address), where.loops, where.run_bytes)
        name = where.start.buffer.name
        if pipe is Pipe.FIX and units & ~self._full:
            reason = f"the fixpipe waits for unit flags of `{name}` that no product has set"
            remedy = "give the last product into it a unitFlag of 3, and the same m and n"
            raise Fault("deadlock", reason, buffer=name, remedy=remedy)
        if pipe is Pipe.M and units & self._full:
            reason = f"a product waits for unit flags of `{name}` that the fixpipe has not cleared"
            remedy = "give a unitFlag of 3 only to the last product, and to the fixpipe after it"
            fault = Fault("deadlock", reason, buffer=name, remedy=remedy)
            raise cite(fault, "they were set at", self._filler(units & self._full))
        return next((each for each in reversed(self._for[pipe]) if each.units & units), None)

    def hand_on(self, pipe: Pipe, where: Strided, clock: Clock, at: Location) -> None:
        units = _units(int(where.start.address), where.loops, where.run_bytes)
        self._full ^= units
        log = self._for[Pipe.FIX if pipe is Pipe.M else Pipe.M]
        log[:] = [each._replace(units=left) for each in log if (left := each.units & ~units)]
        log.append(Handover(units, clock, at))

    def clear(self) -> None:
        self._full = 0

    def end(self) -> Fault | None:
        if not self._full:
            return None
        reason = "unit flags of L0C are still set when the kernel ends, which can hang the next"
        remedy = (
            "copy all of the product out with a unitFlag of 3, or clear them with SetFixPipeConfig"
        )
        return Fault("flag-misuse", reason, location=self._filler(self._full), remedy=remedy)

    def _filler(self, units: int) -> Location:
        return next(each.location for each in self._for[Pipe.FIX] if each.units & units)


@functools.lru_cache(maxsize=64)
def _units(start: int, loops: nests.Loops, run_bytes: int) -> int:
    """The units of whole fractals. An access outside L0C is reported later."""
    if run_bytes == L0C_ROW_BYTES:  # the fixpipe's, whose last loop is over rows
        *outer, (rows, step) = loops
        loops, run_bytes = tuple(outer), (rows + -rows % FRACTAL_ROWS) * step
    if start < 0 or start + nests.last_offset(loops) >= _L0C_BYTES:
        return 0
    units = 0
    for first in {*(start + nests.offsets(nests.Nest(loops, 1).simplified().loops)).tolist()}:
        units |= (1 << -(-run_bytes // _UNIT_BYTES)) - 1 << first // _UNIT_BYTES
    return units
