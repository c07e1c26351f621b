"""Scalar loads and stores of a core's own memories, which come in long runs.

Nothing can order the accesses of a run against another pipe, so the race check takes them together.
Each place in the text gets a *window* on its buffer, which collects the elements that it touches.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL
from ascend_lang.emulator.fast.rows import PerRow, bounds_of, current, from_elements, in_one_buffer
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Buffer, BufferPointer
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, Symbolic
from ascend_lang.emulator.values import UNSIGNED, Array
from ascend_lang.hardware.dtypes import ElementType


@dataclass(eq=False, slots=True)
class _Window:
    task: PipeTask
    buffer: Buffer
    element: ElementType
    write: bool
    data: Array  # as [row, element], like the shadow
    shadow: Array
    touched: set[int] = field(default_factory=set)
    # For a single row, and a pointer to the buffer's start: its data and shadow, quick to index.
    pointer: BufferPointer | None = None
    items: Any = None
    origins: Any = None
    length: int = 0


class LocalScalars:
    def __init__(self, core: Any) -> None:
        self._core = core
        self._windows: dict[tree.Deref, _Window] = {}
        self._opened: list[_Window] = []

    def load(self, place: tree.Deref, pointer: BufferPointer, index: Any) -> ScalarValue:
        w: Any = self._windows.get(place)
        is_open = w is not None and w.pointer is pointer and type(index) is int
        if is_open and 0 <= index < w.length and not w.origins[index]:
            self._core.steps += STEPS_PER_CALL
            w.touched.add(index)
            return w.items[index]
        return self._core.by_class(self._load, place, pointer, index)

    def store(
        self, place: tree.Deref, pointer: BufferPointer, index: Any, value: ScalarValue
    ) -> None:
        w: Any = self._windows.get(place)
        is_open = w is not None and w.pointer is pointer and type(index) is int
        if is_open and 0 <= index < w.length and not isinstance(value, Symbolic):
            self._core.steps += STEPS_PER_CALL
            w.touched.add(index)
            w.items[index], w.origins[index] = value, 0
            return
        self._core.by_class(self._store, place, pointer, index, value)

    def close(self) -> None:
        """End the run. This must come before any other use of the memories or the pipes."""
        if not self._opened:
            return
        opened, self._windows, self._opened = self._opened, {}, []
        for window in (each for each in opened if each.touched):
            size = window.element.bytes
            addresses = window.buffer.start + np.fromiter(window.touched, np.int64) * size
            footprint = Footprint(window.buffer, byte_sets.scattered(addresses, size), window.write)
            self._core.record(window.task, window.buffer.memory, [footprint])

    def _load(self, place: tree.Deref, pointer: BufferPointer, index: IntegerValue) -> ScalarValue:
        core, element = self._core, _element(place)
        window, rows, elements = self._locate(place, pointer, index, write=False)
        if window is None or window.shadow[rows % len(window.shadow), elements].any():
            read = core.read_element if tree.is_tensor_element(place) else core.read
            return read(pointer.moved(index * element.bytes), element)
        self._count(window, elements)
        values = window.data[rows, elements]
        return from_elements(core, values)

    def _store(
        self, place: tree.Deref, pointer: BufferPointer, index: IntegerValue, value: ScalarValue
    ) -> None:
        core, element, value = self._core, _element(place), current(value)
        window, rows, elements = self._locate(place, pointer, index, write=True)
        if window is None or (isinstance(value, Symbolic) and not bounds_of(value)):
            write = core.write_element if tree.is_tensor_element(place) else core.write
            return write(pointer.moved(index * element.bytes), element, value)
        self._count(window, elements)
        window.data[rows, elements] = value.values if isinstance(value, PerRow) else value
        window.shadow[rows, elements] = 0

    def _count(self, window: _Window, elements: Array) -> None:
        self._core.steps += STEPS_PER_CALL
        window.touched.update(elements.tolist())

    def _locate(
        self, place: tree.Deref, pointer: BufferPointer, index: IntegerValue, write: bool
    ) -> tuple[_Window | None, Array, Array]:
        """The window, and each active row's element in it. No window if the access may fault."""
        core, size = self._core, _element(place).bytes
        pointer = in_one_buffer(pointer)
        buffer, rows = pointer.buffer, core.active.index
        offset = current(pointer.address - buffer.start)
        index = current(index + offset // size if type(offset) is not int or offset else index)
        low, high = bounds_of(index) or (-1, -1)
        is_aligned = buffer.start % size == 0 and bounds_of(offset % size) == (0, 0)
        if not (is_aligned and low >= 0 and high < buffer.size // size and core.holds(buffer)):
            return None, rows, rows
        window = self._windows.get(place)
        if window is None or window.buffer != buffer:
            window = self._open(place, buffer, write)
        if len(rows) == 1 and offset == 0:
            window.pointer = pointer
        return window, rows, index.values if isinstance(index, PerRow) else np.array([index])

    def _open(self, place: tree.Deref, buffer: Buffer, write: bool) -> _Window:
        core, element = self._core, _element(place)
        memory = core.memories[buffer.memory]
        if buffer.end > memory.allocated or len(memory.shadow) < len(memory.data):
            self.close()  # their arrays are about to be replaced
            memory.reserve(buffer.end)
            memory.unshare_shadow()
        task = core.scalar_task(buffer, write, tree.is_tensor_element(place))
        span = slice(buffer.start, buffer.end - buffer.size % element.bytes)
        data = memory.data[:, span].view(element.numpy)
        shadow = memory.shadow[:, span].view(UNSIGNED[element.bytes])
        window = self._windows[place] = _Window(task, buffer, element, write, data, shadow)
        row = core.active.index[0]
        window.items = data[row] if element.is_float else data[row].data
        window.origins, window.length = shadow[row].data, data.shape[1]
        self._opened.append(window)
        return window


def _element(place: tree.Deref) -> ElementType:
    element = ctype.element_of(place.type)
    assert element is not None
    return element
