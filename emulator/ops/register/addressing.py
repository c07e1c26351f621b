"""The ways in which a load or a store is given its address."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.machine import BufferPointer, VectorUnit
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.ops.register.entries import RegisterCall, RegisterTable

table = RegisterTable()

# Takes the pointer and any offset or stride. Returns the address, and the pointer's next value.
Locate: TypeAlias = Callable[..., tuple[BufferPointer, BufferPointer]]


class Addressing(NamedTuple):
    locate: Locate
    advances: bool = False  # the pointer variable is written

    @property
    def access(self) -> dict[str, OperandUse]:
        return {"address": OperandUse.UPDATE} if self.advances else {}


def _at_pointer(pointer: BufferPointer) -> tuple[BufferPointer, BufferPointer]:
    return pointer, pointer


def _at_address_register(
    pointer: BufferPointer, offset: int | None
) -> tuple[BufferPointer, BufferPointer]:
    if offset is None:
        raise Fault("uninitialized", "this AddrReg has not been given a value by CreateAddrReg")
    return pointer.moved(offset), pointer


def addressing(call: RegisterCall, stride_bytes: int) -> Addressing:
    """By the call's `offset` or `stride` operand, whose unit is `stride_bytes`."""
    if "offset" in call.operands:
        return Addressing(_at_address_register)
    if "stride" not in call.operands:
        return Addressing(_at_pointer)
    if call["post"] == "POST_MODE_UPDATE":
        return Addressing(lambda p, stride: (p, p.moved(int(stride) * stride_bytes)), True)
    return Addressing(lambda p, stride: (p.moved(int(stride) * stride_bytes), p))


_COUNTERS = [f"uint16_t index{i}, uint32_t stride{i}" for i in range(4)]


@table.define(
    "CreateAddrReg",
    *(f"<T>({', '.join(_COUNTERS[:n])}) -> AddrReg" for n in (1, 2, 3, 4)),
    sampled=True,
)
def _create_address(call: RegisterCall) -> Instruction:
    """An offset for loads and stores, with a stride for each of the up to four nearest loops."""
    width = call.element().bytes

    def run(unit: VectorUnit, *terms: Any) -> int:
        return width * sum(int(i) * int(n) for i, n in zip(terms[::2], terms[1::2], strict=True))

    return Instruction(run, (costs.NO_PORT,), counts_loops=True)
