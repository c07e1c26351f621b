"""Structs, arrays and pointers as translated code holds them.

A struct or an array is a list, and a variable whose address is taken is a list of one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, Pointer
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.hardware.chip import UB_PHYSICAL_BYTES

WHOLE_UB = Buffer("UB", 0, UB_PHYSICAL_BYTES, 1)
_NOWHERE = GlobalMemory("nullptr", np.empty(0, np.uint8), flags=False)
NULL_GM = Pointer(Buffer("nullptr", 0, 0, 1, _NOWHERE), 0)
_UNSET_UB = Pointer(Buffer("an unset pointer", 0, 0, 1), 0)
_UNSET_GM = Pointer(Buffer("an unset pointer", 0, 0, 1, _NOWHERE), 0)


def unset_pointer(in_gm: bool) -> Pointer:
    return _UNSET_GM if in_gm else _UNSET_UB


def copied(value: Any) -> Any:
    return [copied(item) for item in value] if type(value) is list else value


def overwrite(target: list[Any], value: list[Any]) -> None:
    """Assign a struct or an array in place, so that pointers into it stay good."""
    for position, item in enumerate(value):
        if type(item) is list:
            overwrite(target[position], item)
        else:
            target[position] = item


def checked_index(index: Any, length: int) -> int:
    position = int(index)
    if not 0 <= position < length:
        reason = f"index {position} is outside a local array of {length} items"
        raise Fault("out-of-bounds", reason, element=position)
    return position


class Reference:
    """A pointer to a variable of the program, or to a part of one."""

    __slots__ = ("_holder", "_position")

    def __init__(self, holder: Any, position: Any) -> None:
        self._holder = holder
        self._position = position

    def moved(self, count: Any) -> Reference:
        return Reference(self._holder, self._position + int(count))

    @property
    def value(self) -> Any:
        return self._holder[checked_index(self._position, len(self._holder))]

    @value.setter
    def value(self, value: Any) -> None:
        self._holder[checked_index(self._position, len(self._holder))] = value

    def punned(self, read: Callable[[Any], Any], write: Callable[[Any], Any]) -> Reference:
        """The same place, holding the same bits as another type."""
        return Reference(_Punned(self._holder, read, write), self._position)

    def number(self) -> int:
        return id(self._holder) + self._position if len(self._holder) else 0


NULL_REFERENCE = Reference((), 0)


class _Punned:
    def __init__(
        self, holder: Any, read: Callable[[Any], Any], write: Callable[[Any], Any]
    ) -> None:
        self._holder, self._read, self._write = holder, read, write

    def __len__(self) -> int:
        return len(self._holder)

    def __getitem__(self, position: int) -> Any:
        return self._read(self._holder[position])

    def __setitem__(self, position: int, value: Any) -> None:
        self._holder[position] = self._write(value)


def bytes_left(pointer: Pointer) -> Any:
    return pointer.buffer.start + pointer.buffer.size - pointer.address


def gm_number(pointer: Pointer) -> Any:
    """A GM pointer as an integer."""
    return pointer.address + pointer.buffer.memory.base


def gm_pointer(tensors: Sequence[Buffer], number: Any) -> Pointer:
    """The pointer that an integer stands for: into the tensor that is nearest below it."""
    address = int(number)
    below = [buffer for buffer in tensors if buffer.memory.base + buffer.start <= address]
    if not below:
        return NULL_GM.moved(address)
    buffer = max(below, key=lambda found: (found.memory.base + found.start, found.size))
    return Pointer(buffer, address - buffer.memory.base)
