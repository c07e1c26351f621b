"""The cores of a block that has a cube core, without data."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ascend_lang.emulator.estimate.cores import BlindCore
from ascend_lang.emulator.execution import events
from ascend_lang.emulator.execution.cube.cores import BlockCore
from ascend_lang.emulator.execution.cube.tasks import forward_nest
from ascend_lang.emulator.fast.rows import agreed
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Argument, BufferPointer
from ascend_lang.emulator.ops.cube.unit import Strided, Tracked
from ascend_lang.emulator.scalars import UNSET, IntegerValue, fingerprint
from ascend_lang.emulator.values import Bytes
from ascend_lang.hardware.target import Memory


class BlindBlockCore(BlindCore, BlockCore):
    """A call of the cube's runs on zeros at first sight, which shows the bytes that it touches."""

    _call: tuple[tree.Intrinsic, tuple[Any, ...]]  # the running one, and its operands

    def execute(self, node: tree.Intrinsic, *operands: Any) -> Any:
        self._call = node, operands
        return super().execute(node, *operands)

    def _start(self, *arguments: Any) -> Any:
        super()._start(*arguments)
        event, (node, operands) = self.events[-1], self._call
        assert isinstance(event, events.CubeEvent)
        key: list[Hashable] = [node, *self.special.items()]
        base = None  # the address of its operand in GM
        for operand in operands:
            if type(operand) is not BufferPointer:
                key.append(operand if type(operand) is int else _marked(operand))
            elif operand.buffer.memory is Memory.GM:
                key.append(operand.buffer)
                base = self._addresses(operand)[0]
            else:
                key += operand.buffer, int(operand.address)
        known = self._sampling.cube_traffic
        is_new = (whole := tuple(key)) not in known
        self.events[-1] = event._replace(traffic=known.setdefault(whole, []), base=base)
        return _OnZeros(known[whole], 0 if base is None else base) if is_new else None

    def run_vector(self, function: Callable[..., None], *arguments: Argument) -> None:
        if self._does(is_cube_work=False):
            super().run_vector(function, *arguments)

    def peek(self, *operands: object) -> None:
        pass


def _marked(operand: Any) -> Hashable:
    return tuple(map(_marked, operand)) if type(operand) is list else fingerprint(agreed(operand))


class _OnZeros:
    """See `unit.Task`. It notes each access, with an address in GM as an offset from `base`."""

    def __init__(self, traffic: list[events.Traffic], base: IntegerValue) -> None:
        self._traffic, self._base = traffic, base

    def read(self, where: Strided, align: int = 0) -> Tracked:
        return Tracked(self._touched(where, write=False))

    def write(self, where: Strided, value: Tracked, sub_block: int = 0) -> None:
        self._touched(where, write=True)

    def update(self, where: Strided, align: int) -> tuple[Bytes, Bytes]:
        data = self._touched(where, write=True)
        return data, data

    def undefined(self, cause: str) -> int:
        return UNSET

    def _touched(self, where: Strided, write: bool) -> Bytes:
        buffer, address = where.start
        offset = int(address - self._base if buffer.memory is Memory.GM else address)
        self._traffic.append(events.Traffic(buffer, offset, forward_nest(where), write))
        return np.zeros((*(count for count, _ in where.loops), where.run_bytes), np.uint8)
