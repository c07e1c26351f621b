"""Where undefined data came from, and the report when it is used.

Each undefined byte, lane or scalar carries the number of its *origin*, from 1 to 255. A result
takes the highest origin among its operands.
"""

from typing import NamedTuple

import numpy as np

from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import PARTLY_DEFINED, Bytes

NEVER_WRITTEN = UNSET + 1
PAST_BUFFER = UNSET + 2
_UNNAMED = UNSET + 3  # for every new origin, once the numbers have run out
# No origin has this number. It is the highest, so marking bytes with it shows all that they reach.
MARKER = 255
# Nor has this. Fast mode marks with it the bytes that an earlier trip of a loop may have written.
# They keep it until they are written, and a load of them gives `MARKER`.
STALE = PARTLY_DEFINED.start - 1


class TaintOrigin(NamedTuple):
    cause: str
    location: Location | None = None  # the line that made the bytes undefined
    buffer: str | None = None  # the one that `load` read
    load: Location | None = None  # the first read of them
    remedy: str = "write it first (a clipped T.copy takes pad_value=), or mask those lanes out"


class Origins:
    """The numbers that taints and shadows hold, for one core."""

    def __init__(self) -> None:
        self._origins = [
            TaintOrigin("defined"),
            TaintOrigin("a register or variable that was never set"),
            TaintOrigin("UB that was never written"),
            TaintOrigin("bytes outside the buffer"),
            TaintOrigin("undefined memory"),
        ]
        self._numbers = {origin: number for number, origin in enumerate(self._origins)}

    def number(self, origin: TaintOrigin, otherwise: int = _UNNAMED) -> int:
        number = self._numbers.get(origin)
        if number is None:
            if len(self._origins) == STALE:
                return otherwise
            number = self._numbers[origin] = len(self._origins)
            self._origins.append(origin)
        return number

    def leftover(self, buffer: str, location: Location) -> int:
        """The origin of bytes that the text marks as undefined."""
        cause = f"what an earlier tile or buffer left in `{buffer}`"
        return self.number(TaintOrigin(cause, location))

    def unwritten_output(self, buffer: str, location: Location | None = None) -> int:
        return self.number(TaintOrigin(f"output `{buffer}`, before it is written", location))

    def loaded(self, number: int, buffer: Buffer, location: Location | None) -> int:
        """The origin of a value that a load has just read from undefined bytes."""
        if number in (0, UNSET) or number >= STALE:
            return number
        if (origin := self._origins[number]).load is not None:
            return number
        return self.number(origin._replace(buffer=buffer.name, load=location), otherwise=number)

    def all_loaded(self, taint: Bytes, buffer: Buffer, location: Location) -> Bytes:
        """`loaded`, for each entry of a taint."""
        numbers = np.zeros(256, np.uint8)
        for number in np.bincount(taint.ravel()).nonzero()[0].tolist():
            numbers[number] = self.loaded(number, buffer, location)
        return numbers[taint]

    def fault(self, number: int, use: str) -> Fault:
        """`use` completes "undefined data ...", as in "reaches GM"."""
        origin = self._origins[_UNNAMED if number >= STALE else number]
        reason = f"undefined data {use}"
        fault = Fault("uninitialized", reason, buffer=origin.buffer, remedy=origin.remedy)
        cite(fault, f"it comes from {origin.cause}", origin.location)
        if origin.load:
            cite(fault, f"it was first read from `{origin.buffer}` at", origin.load)
        return fault
