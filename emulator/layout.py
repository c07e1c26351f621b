"""The caller's arrays as GM."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import TensorArgument, tensors_in
from ascend_lang.emulator.checks.aliases import Aliases
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import PAGED_BYTES, GlobalMemory, PagedMemory
from ascend_lang.emulator.values import POISON
from ascend_lang.hardware.target import Memory
from ascend_lang.host.arrays import bytes_from, is_same_view, overlap, refusal_to_write
from ascend_lang.host.write_back import WriteBack

_ADDRESS_SPACING = 1 << 40  # between allocations, for a kernel that casts a pointer to an integer
_ABOVE_HOST = 1 << 57  # a reachable array keeps its address on the host, and the others lie past it


class GmLayout:
    """GM for one attempt at a launch. The caller's arrays change only through `commit`.

    Arrays that share memory share it in GM too. Where no flat memory can hold them all, each gets
    its own, and none may be written.
    """

    def __init__(
        self,
        arguments: Sequence[Any],
        ignore: Collection[str],
        may_hold_flags: bool,
        reachable: Sequence[TensorArgument] = (),
    ) -> None:
        self._ignore, self._may_hold_flags = ignore, may_hold_flags
        self._reachable = set(reachable)
        self.placed: list[tuple[TensorArgument, Buffer]] = []
        for group in _sharing([*tensors_in(arguments), *reachable]):
            if all(t.is_in_place for t in group) or all(_is_same(t, group[0]) for t in group):
                self._place(group)
                continue
            for tensor in group:
                other = next(t for t in group if t is not tensor and overlap(t.array, tensor.array))
                self._place([tensor]).refusal = (
                    f"the kernel writes `{tensor.name}`, which overlaps `{other.name}` with a "
                    "different layout; pass a copy of one"
                )
        addresses = {id(t): buffer.allocation.base + buffer.start for t, buffer in self.placed}
        for table in (tensor for tensor, _ in self.placed if tensor.members):
            table.array[-len(table.members) :] = [addresses[id(t)] for t in table.members]
        self.buffers = [buffer for _, buffer in self.placed]
        self.arguments = [self._resolved(value) for value in arguments]

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, TensorArgument):
            buffer = next(buffer for tensor, buffer in self.placed if tensor is value)
            return BufferPointer(buffer, buffer.start)
        return [self._resolved(item) for item in value] if type(value) is list else value

    def _place(self, group: list[TensorArgument]) -> GlobalMemory:
        """Put tensors that share bytes into one allocation, at their own distances."""
        lowest = min(tensor.address for tensor in group)
        memory = self._memory(group, max(t.address - lowest + t.span for t in group))
        own = (len(self.placed) + 1) * _ADDRESS_SPACING + _ABOVE_HOST * bool(self._reachable)
        memory.base = own if self._reachable.isdisjoint(group) else lowest
        refusals = {
            tensor.name: f"the kernel writes `{tensor.name}`, but {reason}"
            for tensor in group
            if (reason := refusal_to_write(tensor.argument, tensor.array))
        }
        if len(refusals) == len(group):
            memory.refusal = "; or ".join(refusals.values())
        elif len(group) > 1:
            unordered = [tensor.name for tensor in group if tensor.has_unordered_reads]
            prompt = [tensor.name for tensor in group if tensor.has_prompt_loads]
            memory.aliases = Aliases(memory.size, refusals, unordered, prompt)
        for tensor in group:
            start, element_bytes = tensor.address - lowest, tensor.array.itemsize
            buffer = Buffer(tensor.name, start, tensor.span, element_bytes, Memory.GM, memory)
            self.placed.append((tensor, buffer))
        return memory

    def _memory(self, group: list[TensorArgument], size: int) -> GlobalMemory:
        first, name = min(group, key=lambda tensor: tensor.address), group[0].name
        flags = self._may_hold_flags
        if all(tensor.is_output for tensor in group):
            is_ours = len(group) == 1 and first.is_scratch and first.is_in_place
            raw = bytes_from(first.array, size) if is_ours else np.zeros(size, np.uint8)
            if "uninitialized" in self._ignore or "unwritten-output" in self._ignore:
                raw[:] = POISON  # only then can a kernel or a caller see unwritten bytes
            memory = GlobalMemory(name, raw, may_hold_flags=flags, private=True)
            memory.starts_undefined = True
            return memory
        if first.is_in_place:
            raw, has_gaps = bytes_from(first.array, size), any(t.has_gaps for t in group)
            if has_gaps or size > PAGED_BYTES:
                return PagedMemory(name, raw, may_hold_flags=flags, has_gaps=has_gaps)
            return GlobalMemory(name, raw, may_hold_flags=flags)
        return GlobalMemory(name, first.copy_as_in_gm(), may_hold_flags=flags, private=True)

    def unwritten_output(self) -> Fault | None:
        for tensor, buffer in self.placed:
            is_result = tensor.is_output and not tensor.is_workspace
            if is_result and buffer.size and (missing := _unwritten(tensor, buffer)):
                element, count = missing
                index = list(map(int, np.unravel_index(element, tensor.array.shape)))
                return Fault(
                    "unwritten-output",
                    f"{count} of the {tensor.array.size} elements of `{buffer.name}` were never "
                    f"written; the first is {buffer.name}{index}",
                    buffer=buffer.name,
                    element=element,
                    remedy="write all of it, or pass in an array instead of returning one",
                )
        return None

    def changed(self) -> Iterator[tuple[TensorArgument, Buffer]]:
        """The tensors whose memory the launch has written."""
        for tensor, buffer in self.placed:
            if buffer.size and (buffer.allocation.version or buffer.allocation.starts_undefined):
                yield tensor, buffer

    def commit(self, write_back: WriteBack) -> None:
        for tensor, buffer in self.changed():
            write_back.count_write(tensor.argument)
            if refusal_to_write(tensor.argument, tensor.array):
                continue  # it changes through an alias
            memory, start, end = buffer.allocation, buffer.start, buffer.end
            if isinstance(memory, PagedMemory):
                memory.write_back(write_back, bytes_from(tensor.array, buffer.size), start)
            elif (raw := memory.readable()[start:end]).ctypes.data != tensor.address:
                write_back.assign(tensor.array, tensor.elements_in(raw))


def _unwritten(tensor: TensorArgument, buffer: Buffer) -> tuple[int, int] | None:
    """The first element that was not written in full, in row-major order, and how many were not."""
    races, size = buffer.allocation.races, buffer.element_bytes
    if tensor.strides is None:
        gap = races.first_unwritten(buffer.start, buffer.end)
        return gap and (buffer.element_at(gap[0]), -(-gap[1] // size))
    axes: Sequence[Any] = np.indices(tensor.array.shape, sparse=True)
    starts = buffer.start + sum(axis * step for axis, step in zip(axes, tensor.steps, strict=True))
    missing = np.flatnonzero(np.any([races.unwritten(starts + at) for at in range(size)], axis=0))
    return (int(missing[0]), len(missing)) if len(missing) else None


def _is_same(a: TensorArgument, b: TensorArgument) -> bool:
    """Whether these are one view, which both parameters lay out alike."""
    is_alike = (a.steps, a.array.dtype.isnative) == (b.steps, b.array.dtype.isnative)
    return is_alike and is_same_view(a.array, b.array)


def _sharing(tensors: list[TensorArgument]) -> list[list[TensorArgument]]:
    """The tensors, grouped so that no two groups have a byte in common."""
    groups: list[list[TensorArgument]] = []
    for tensor in tensors:
        met = [g for g in groups if any(overlap(tensor.array, t.array) for t in g)]
        groups = [g for g in groups if not any(g is other for other in met)]
        groups.append([*(member for group in met for member in group), tensor])
    return groups
