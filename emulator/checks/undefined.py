"""Where undefined data came from, and the report when it is used."""

from __future__ import annotations

from typing import NamedTuple

from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.source import Location

NEVER_WRITTEN = UNSET + 1
PAST_BUFFER = UNSET + 2
_UNNAMED = UNSET + 3  # stands in once the 8-bit numbers have run out
CARRIED = 255  # see execution/trips.py; as the highest origin, it hides every other


class Origin(NamedTuple):
    cause: str
    location: Location | None = None  # the line that made the bytes undefined
    buffer: str | None = None  # set with `load`
    load: Location | None = None  # the first read of them


class Origins:
    """The numbers that taints and shadows hold, for one core."""

    def __init__(self) -> None:
        self._origins = [
            Origin("defined"),
            Origin("a register or variable that was never set"),
            Origin("UB that was never written"),
            Origin("bytes outside the buffer"),
            Origin("undefined memory"),
        ]
        self._numbers = {origin: number for number, origin in enumerate(self._origins)}

    def copy(self) -> Origins:
        twin = Origins()
        twin._origins, twin._numbers = self._origins.copy(), self._numbers.copy()
        return twin

    def number(self, origin: Origin, otherwise: int = _UNNAMED) -> int:
        number = self._numbers.get(origin)
        if number is None:
            if len(self._origins) == CARRIED:
                return otherwise
            number = self._numbers[origin] = len(self._origins)
            self._origins.append(origin)
        return number

    def loaded(self, number: int, buffer: Buffer, location: Location | None) -> int:
        """The origin of a value that a load has just read from undefined bytes."""
        if number in (0, UNSET, CARRIED) or (origin := self._origins[number]).load is not None:
            return number
        return self.number(origin._replace(buffer=buffer.name, load=location), otherwise=number)

    def fault(
        self, number: int, use: str, buffer: str | None = None, element: int | None = None
    ) -> Fault:
        """`use` completes "undefined data ...", as in "reaches GM"."""
        origin = self._origins[_UNNAMED if number == CARRIED else number]
        notes = [note_at(f"it comes from {origin.cause}", origin.location)]
        if origin.load:
            notes.append(note_at(f"it was first read from `{origin.buffer}` at", origin.load))
        return Fault(
            "uninitialized",
            f"undefined data {use}",
            buffer=buffer or origin.buffer,
            element=element,
            other=origin.load or origin.location,
            notes=notes,
            remedy="write it first (a clipped T.copy takes pad_value=), or mask those lanes out",
        )
