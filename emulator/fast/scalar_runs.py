"""Scalar loads and stores, which come in long runs.

Nothing can order the accesses of a run against another pipe or core, so the checks take them
together. Each place in the text gets a *window* on its buffer, which collects the elements that it
touches. Only a group of one core has windows on GM.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.gm_races import Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.processor import STEPS_PER_CALL
from ascend_lang.emulator.fast.rows import PerRow, bounds_of, current, from_elements, in_one_buffer
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import PagedMemory
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, Symbolic
from ascend_lang.emulator.values import UNSIGNED, Array
from ascend_lang.hardware.dtypes import ElementType


@dataclass(eq=False, slots=True)
class _Window:
    task: PipeTask
    buffer: Buffer
    element: ElementType
    write: bool
    data: Array  # as [row, element]
    shadow: Array | None  # the same, or None in GM
    touched: set[int] = field(default_factory=set)
    # For a single row, and a pointer to the buffer's start: its data and shadow, quick to index.
    pointer: BufferPointer | None = None
    items: Any = None
    origins: Any = None
    length: int = 0


class ScalarRuns:
    def __init__(self, core: Any) -> None:
        self._core = core
        # One place may have both, as in `x[i] += 1`.
        self._loads: dict[tree.Deref, _Window] = {}
        self._stores: dict[tree.Deref, _Window] = {}
        self._opened: list[_Window] = []
        self.is_in_gm = False  # some of those are
        # For the elements of a tensor, by their size: 0 if one is known to be defined.
        self._origins: dict[tuple[Buffer, int], dict[int, int]] = {}

    def load(self, place: tree.Deref, pointer: BufferPointer, index: Any) -> ScalarValue:
        w: Any = self._loads.get(place)
        is_open = w is not None and w.pointer is pointer and type(index) is int
        if is_open and 0 <= index < w.length and not w.origins[index]:
            self._core.steps += STEPS_PER_CALL
            w.touched.add(index)
            return w.items[index]
        return self._core.by_class(self._load, place, pointer, index)

    def store(
        self, place: tree.Deref, pointer: BufferPointer, index: Any, value: ScalarValue
    ) -> None:
        w: Any = self._stores.get(place)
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
        core, opened = self._core, [each for each in self._opened if each.touched]
        self._loads, self._stores, self._opened, self.is_in_gm = {}, {}, [], False
        # Loads come first, since a store would hide from them what they may have missed.
        for window in sorted(opened, key=lambda each: each.write):
            task, buffer, size = window.task, window.buffer, window.element.bytes
            addresses = buffer.start + np.fromiter(window.touched, np.int64) * size
            if window.shadow is None:
                task = task._replace(is_cached=True, needs_barrier=True)
                kind, ids = Kind.WRITE if window.write else Kind.READ, core.core_ids
                core.log_gm(
                    task, buffer, kind, Region(addresses, 1, size, 0), ids.repeat(len(addresses))
                )
            else:
                footprint = Footprint(buffer, byte_sets.scattered(addresses, size), window.write)
                core.record(task, buffer.memory, [footprint])

    def _load(self, place: tree.Deref, pointer: BufferPointer, index: IntegerValue) -> ScalarValue:
        core, element = self._core, _element(place)
        window, rows, elements = self._locate(place, pointer, index, write=False)
        if window is None or (
            window.origins[int(elements[0])]
            if window.shadow is None
            else window.shadow[rows, elements].any()
        ):
            read = core.read_element if tree.is_tensor_element(place) else core.read
            value: ScalarValue = read(pointer.moved(index * element.bytes), element)
            if window and window.shadow is None and not isinstance(value, Symbolic):
                window.origins[int(elements[0])] = 0
            return value
        self._count(window, elements)
        core.log_load(window.buffer, window.buffer.start + elements * element.bytes, cached=True)
        return from_elements(core, window.data[rows, elements])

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
        if window.shadow is None:
            window.origins[int(elements[0])] = 0
        else:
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
        is_local = core.is_local(buffer)
        if not (core.holds(buffer) if is_local else self._may_open_in_gm(buffer, write)):
            return None, rows, rows
        offset = current(pointer.address - buffer.start)
        index = current(index + offset // size if type(offset) is not int or offset else index)
        low, high = bounds_of(index) or (-1, -1)
        is_aligned = buffer.start % size == 0 and bounds_of(offset % size) == (0, 0)
        if not (is_aligned and low >= 0 and high < buffer.size // size):
            return None, rows, rows
        window = (self._stores if write else self._loads).get(place)
        if window is None or window.buffer != buffer:
            window = self._open(place, buffer, write)
        if len(rows) == 1 and offset == 0 and (is_local or write or core.events is None):
            window.pointer = pointer
        return window, rows, index.values if isinstance(index, PerRow) else np.array([index])

    def _may_open_in_gm(self, buffer: Buffer, write: bool) -> bool:
        """A window needs all of a tensor's bytes, which a large one copies only page by page."""
        allocation = buffer.allocation
        if self._core.everyone.count > 1 or allocation.aliases or (write and allocation.refusal):
            return False
        return not (isinstance(allocation, PagedMemory) and (write or allocation.version))

    def _open(self, place: tree.Deref, buffer: Buffer, write: bool) -> _Window:
        core, element, shadow = self._core, _element(place), None
        span = slice(buffer.start, buffer.end - buffer.size % element.bytes)
        if allocation := buffer.allocation:
            if write and not allocation.version:
                self.close()  # the first write may replace the arrays
            raw = (allocation.writable() if write else allocation.readable())[None]
        else:
            memory = core.memories[buffer.memory]
            if buffer.end > memory.allocated or len(memory.shadow) < len(memory.data):
                self.close()  # their arrays are about to be replaced
                memory.reserve(buffer.end)
                memory.unshare_shadow()
            raw, shadow = memory.data, memory.shadow[:, span].view(UNSIGNED[element.bytes])
        task = core.scalar_task(buffer, write, tree.is_tensor_element(place))
        data, row = raw[:, span].view(element.numpy), core.active.index[0]
        window = _Window(task, buffer, element, write, data, shadow)
        (self._stores if write else self._loads)[place] = window
        window.items = data[row] if element.is_float else _integers(data[row])
        window.length = data.shape[1]
        if shadow is None:
            unknown: Any = defaultdict(itertools.repeat(int(allocation.starts_undefined)).__next__)
            window.origins = self._origins.setdefault((buffer, element.bytes), unknown)
        else:
            window.origins = shadow[row].data
        self._opened.append(window)
        self.is_in_gm |= shadow is None
        return window


def _integers(elements: Array) -> Any:
    """Its items are Python's ints. The cast allows for an array that is not aligned."""
    raw: Any = elements.data.cast("B")
    return raw.cast(elements.dtype.char)


def _element(place: tree.Deref) -> ElementType:
    element = ctype.element_of(place.type)
    assert element is not None
    return element
