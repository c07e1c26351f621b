"""The caller's arrays as GM."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import Tensor, native, tensors_in
from ascend_lang.emulator.execution.memory import GlobalMemory
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, Pointer
from ascend_lang.emulator.values import POISON, Array

_ADDRESS_SPACING = 1 << 40


class Layout:
    """GM for one attempt at a launch. The caller's arrays do not change until `commit`.

    Arrays that share memory share it in GM too.
    """

    def __init__(self, arguments: Sequence[Any], ignore: Collection[str], flags: bool) -> None:
        self._ignore = ignore
        self._placed: list[tuple[Tensor, Buffer]] = []
        for number, group in enumerate(_sharing(tensors_in(arguments)), 1):
            self._place(group, number * _ADDRESS_SPACING, flags)
        self.buffers = [buffer for _, buffer in self._placed]
        self.arguments = [self._resolved(value) for value in arguments]

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            buffer = next(buffer for tensor, buffer in self._placed if tensor is value)
            return Pointer(buffer, buffer.start)
        return [self._resolved(item) for item in value] if type(value) is list else value

    def _place(self, group: list[Tensor], base: int, flags: bool) -> None:
        first = group[0]
        if all(_is_plain(tensor.array) for tensor in group):
            lowest = min(tensor.array.ctypes.data for tensor in group)
            starts = [tensor.array.ctypes.data - lowest for tensor in group]
        elif all(_is_same_view(tensor.array, first.array) for tensor in group):
            starts = [0] * len(group)
        else:  # no flat memory holds them all, which is fine so long as none is written
            for number, tensor in enumerate(group):
                self._place([tensor], base + number * (_ADDRESS_SPACING // len(group)), flags)
                self._placed[-1][1].memory.refusal = (
                    f"the kernel writes `{tensor.name}`, which overlaps "
                    f"`{group[not number].name}` with a different layout; pass a copy of one"
                )
            return
        memory = self._memory(group, starts, flags)
        memory.base = base
        if not any(tensor.array.flags.writeable for tensor in group):
            memory.refusal = f"the kernel writes `{first.name}`, but that array is read-only"
        elif _overlaps_itself(first.array):
            memory.refusal = (
                f"the kernel writes `{first.name}`, but its elements share memory; pass a copy"
            )
        for tensor, start in zip(group, starts, strict=True):
            array = tensor.array
            self._placed.append(
                (tensor, Buffer(tensor.name, start, array.nbytes, array.itemsize, memory))
            )

    def _memory(self, group: list[Tensor], starts: list[int], flags: bool) -> GlobalMemory:
        name = group[0].name
        undefined = all(tensor.is_output for tensor in group)
        if len(group) == 1 and not undefined:
            raw = _bytes_of(group[0].array)
            return GlobalMemory(name, raw, flags=flags, private=not _is_plain(group[0].array))
        size = max(start + tensor.array.nbytes for tensor, start in zip(group, starts, strict=True))
        in_place = len(group) == 1 and group[0].is_scratch and _is_plain(group[0].array)
        raw = _bytes_of(group[0].array) if in_place else np.empty(size, np.uint8)
        if not undefined:
            for tensor, start in zip(group, starts, strict=True):
                raw[start : start + tensor.array.nbytes] = _bytes_of(tensor.array)
        elif "uninitialized" in self._ignore or "unwritten-output" in self._ignore:
            raw[:] = POISON  # otherwise nobody can see what it held
        memory = GlobalMemory(name, raw, flags=flags, private=True)
        memory.starts_undefined = undefined
        return memory

    def unwritten_output(self) -> Fault | None:
        for tensor, buffer in self._placed:
            if tensor.is_output and buffer.size:
                gap = buffer.memory.races.first_unwritten(buffer.start, buffer.start + buffer.size)
                if gap is not None:
                    element = buffer.element_at(gap[0])
                    index = list(map(int, np.unravel_index(element, tensor.array.shape)))
                    return Fault(
                        "unwritten-output",
                        f"{-(-gap[1] // buffer.element_bytes)} of the {tensor.array.size} elements "
                        f"of `{buffer.name}` were never written; the first is {buffer.name}{index}",
                        buffer=buffer.name,
                        element=element,
                        remedy="write all of it, or pass in an array instead of returning one",
                    )
        return None

    def commit(self) -> None:
        for tensor, buffer in self._placed:
            array, memory = tensor.array, buffer.memory
            if (memory.version or memory.starts_undefined) and array.flags.writeable:
                raw = memory.readable()[buffer.start : buffer.start + buffer.size]
                if raw.ctypes.data != array.ctypes.data:
                    array[...] = raw.view(native(array.dtype)).reshape(array.shape)


def _is_plain(array: Array) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative


def _overlaps_itself(array: Array) -> bool:
    """As an expanded torch tensor does."""
    span = array.itemsize
    for stride, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and stride < span:
            return array.size > 0
        span += stride * (extent - 1)
    return False


def _is_same_view(a: Array, b: Array) -> bool:
    return (a.ctypes.data, a.shape, a.strides, a.dtype) == (
        b.ctypes.data,
        b.shape,
        b.strides,
        b.dtype,
    )


def _bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array, native(array.dtype)).reshape(-1).view(np.uint8)


def _sharing(tensors: list[Tensor]) -> list[list[Tensor]]:
    """The tensors, grouped so that no two groups have a byte in common."""
    groups: list[list[Tensor]] = []
    for tensor in tensors:
        met = [g for g in groups if any(np.shares_memory(tensor.array, t.array) for t in g)]
        groups = [g for g in groups if not any(g is other for other in met)]
        groups.append([*(member for group in met for member in group), tensor])
    return groups
