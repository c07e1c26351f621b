"""Structs, arrays and pointers as translated code holds them.

A struct or an array is a list, and a variable whose address is taken is a list of one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import Argument, Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import NULL_GM
from ascend_lang.emulator.scalars import IntegerValue
from ascend_lang.hardware.target import Memory


def unset_pointer(memory: Memory) -> BufferPointer:
    """What a pointer holds before its first write. Every access through it is out of bounds."""
    allocation = NULL_GM.buffer.allocation if memory is NULL_GM.buffer.memory else None
    return BufferPointer(Buffer("an unset pointer", 0, 0, 1, memory, allocation), 0)


def is_aggregate(type_: ctype.Type) -> bool:
    return isinstance(type_, ctype.Struct | ctype.Array)


def copied(value: Argument) -> Argument:
    return [copied(item) for item in value] if type(value) is list else value


def map_scalars(function: Callable[[Any], Any], value: Argument) -> Argument:
    """A copy of a value, with `function` applied to each scalar and each address in it."""
    if isinstance(value, BufferPointer):
        return BufferPointer(value.buffer, function(value.address))
    if isinstance(value, list):
        return [map_scalars(function, item) for item in value]
    return function(value)


def overwrite(target: list[Any], value: list[Any]) -> None:
    """Assign a struct or an array in place, so that pointers into it stay good."""
    for position, item in enumerate(value):
        if type(item) is list:
            overwrite(target[position], item)
        else:
            target[position] = item


def checked_index(index: IntegerValue, length: int) -> int:
    position = int(index)
    if not 0 <= position < length:
        reason = f"index {position} is outside a local array of {length} items"
        raise Fault("out-of-bounds", reason, element=position)
    return position


@dataclass(eq=False, slots=True)
class VariablePointer:
    """A pointer to a variable of the program, or to a part of one."""

    _holder: Any
    _position: int

    def moved(self, count: IntegerValue) -> "VariablePointer":
        return VariablePointer(self._holder, self._position + int(count))

    @property
    def value(self) -> Any:
        return self._holder[checked_index(self._position, len(self._holder))]

    @value.setter
    def value(self, value: Any) -> None:
        self._holder[checked_index(self._position, len(self._holder))] = value

    def punned(self, read: Callable[[Any], Any], write: Callable[[Any], Any]) -> "VariablePointer":
        """The same place, holding the same bits as another type."""
        return VariablePointer(_Punned(self._holder, read, write), self._position)

    def number(self) -> int:
        """The pointer as an integer, for comparisons. Only the null pointer is 0."""
        return id(self._holder) + self._position if len(self._holder) else 0


NULL_VARIABLE = VariablePointer((), 0)


@dataclass(eq=False)
class _Punned:
    """A view of a list whose items are converted on the way in and out."""

    _holder: Any
    _read: Callable[[Any], Any]
    _write: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self._holder)

    def __getitem__(self, position: int) -> Any:
        return self._read(self._holder[position])

    def __setitem__(self, position: int, value: Any) -> None:
        self._holder[position] = self._write(value)


def bytes_left(pointer: BufferPointer) -> IntegerValue:
    return pointer.buffer.end - pointer.buffer.slack - pointer.address


def gm_number(pointer: BufferPointer) -> IntegerValue:
    """A GM pointer as an integer."""
    return pointer.address + pointer.buffer.allocation.base
