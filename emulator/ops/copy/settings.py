"""A core's settings for the copies that follow: the value of pads, and the atomic mode."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import AtomicOperation, Core
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops.copy.descriptor import element_bytes
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import BF16, F16, F32, S8, S16, S32, ElementType

table = Table("", CodeContext.SCALAR, partial=True)

_OPERATIONS: dict[str, AtomicOperation] = {"Add": "add", "Max": "max", "Min": "min"}
_ATOMIC_TYPES = {"int8": S8, "int16": S16, "int": S32, "float16": F16, "bfloat": BF16, "float": F32}
_C_ATOMIC_MODES = {
    f"asc_set_atomic_{operation}_{name}": (operation, element)
    for operation in _OPERATIONS.values()
    for name, element in _ATOMIC_TYPES.items()
}


@table.define("AscendC::SetPadValue", "<T, TPosition position = MAX>(T value)")
@table.define("asc_set_copy_pad_val", "(T value)")
def _set_pad_value(call: VendorCall) -> Instruction:
    element = call.element(of_width(1, 2, 4))

    def run(core: Core, value: Any) -> None:
        core.special["pad"] = int.from_bytes(element_bytes(value, element), "little")

    return Instruction(run)


def _atomic_mode(mode: tuple[AtomicOperation, ElementType] | None) -> Instruction:
    def run(core: Core) -> None:
        core.atomic = mode

    return Instruction(run)


@table.define("AscendC::SetAtomicAdd AscendC::SetAtomicMax AscendC::SetAtomicMin", "<T>()")
def _set_atomic(call: VendorCall) -> Instruction:
    operation = _OPERATIONS[call.name.removeprefix("SetAtomic")]
    return _atomic_mode((operation, call.element(_ATOMIC_TYPES.values())))


@table.define(" ".join(_C_ATOMIC_MODES), "()")
def _set_atomic_by_name(call: VendorCall) -> Instruction:
    return _atomic_mode(_C_ATOMIC_MODES[call.name])


@table.define("AscendC::DisableDmaAtomic AscendC::SetAtomicNone asc_set_atomic_none", "()")
def _unset_atomic(call: VendorCall) -> Instruction:
    return _atomic_mode(None)
