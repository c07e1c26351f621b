"""A local struct or array seen as other numbers, as when a kernel copies its tiling by words."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ascend_lang.emulator.execution.translate.places import VariablePointer
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.scalars import lift
from ascend_lang.emulator.semantics.conversions import bit_cast
from ascend_lang.hardware.dtypes import ElementType


class _Field(NamedTuple):
    """One scalar of the struct: its bytes, and the list that holds it."""

    start: int
    element: ElementType
    holder: list[Any]
    position: int


def as_words(pointer: VariablePointer, struct: ctype.Type, word: ElementType) -> VariablePointer:
    fields = sorted(_fields(pointer.value, struct, 0), key=lambda field: field.start)
    return VariablePointer(_Words(fields, word, ctype.size_of(struct) // word.bytes), 0)


def _fields(value: list[Any], type_: ctype.Type, start: int) -> Iterator[_Field]:
    for position, part in enumerate(ctype.part_types(type_)):
        offset = (
            type_.fields[position].offset
            if isinstance(type_, ctype.Struct)
            else position * ctype.size_of(part)
        )
        if element := ctype.element_of(part):
            yield _Field(start + offset, element, value, position)
        else:
            yield from _fields(value[position], part, start + offset)


class _Words:
    """The words of a struct. Padding reads as 0."""

    def __init__(self, fields: list[_Field], word: ElementType, length: int) -> None:
        self._fields = fields
        self._ends = [field.start + field.element.bytes for field in fields]
        self._word = word
        self._length = length
        # A field's value as we last stored it, and its bytes. A wide one is written in parts, and
        # is undefined until all of them are.
        self._stored: dict[int, tuple[Any, list[Any]]] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: int) -> Any:
        data: list[Any] = [0] * self._word.bytes
        for index, in_field, in_word in self._overlaps(position):
            data[in_word] = self._bytes(index)[in_field]
        return lift(partial(_joined, self._word), *data)

    def __setitem__(self, position: int, value: Any) -> None:
        written = _split(value, self._word)
        for index, in_field, in_word in self._overlaps(position):
            field, data = self._fields[index], self._bytes(index)
            data[in_field] = written[in_word]
            field.holder[field.position] = new = lift(partial(_joined, field.element), *data)
            self._stored[index] = new, data

    def _overlaps(self, position: int) -> Iterator[tuple[int, slice, slice]]:
        """Each field that shares bytes with the word, and where those lie in both."""
        start = position * self._word.bytes
        end = start + self._word.bytes
        index = bisect_right(self._ends, start)
        while index < len(self._fields) and (own := self._fields[index].start) < end:
            low, high = max(start, own), min(end, self._ends[index])
            yield index, slice(low - own, high - own), slice(low - start, high - start)
            index += 1

    def _bytes(self, index: int) -> list[Any]:
        field = self._fields[index]
        value = field.holder[field.position]
        stored, data = self._stored.get(index, (None, []))
        return data if stored is value else _split(value, field.element)


def _split(value: Any, element: ElementType) -> list[Any]:
    bits = lift(bit_cast(element, ctype.UNSIGNED[element.bytes].element), value)
    return [lift(partial(_byte, index), bits) for index in range(element.bytes)]


def _byte(index: int, bits: Any) -> Any:
    return bits >> 8 * index & 0xFF


def _joined(element: ElementType, *data: Any) -> Any:
    bits = sum(byte << 8 * index for index, byte in enumerate(data))
    return bit_cast(ctype.UNSIGNED[element.bytes].element, element)(bits)
