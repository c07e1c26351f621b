"""What both APIs share: the ranges of a copy's fields, its padding, and its atomic mode."""

from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import AtomicOperation, Core, Padding
from ascend_lang.emulator.numerics.elements import of_width
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.scalars import concretise
from ascend_lang.hardware.dtypes import BF16, F16, F32, S8, S16, S32, ElementType

table = Table("", CodeContext.SCALAR, partial=True)

MAX_ROWS = 4095
MAX_ROW_BYTES = (1 << 21) - 1
MAX_GM_STRIDE = (1 << 40) - 1
_OPERATIONS: dict[str, AtomicOperation] = {"Add": "add", "Max": "max", "Min": "min"}
_ATOMIC_TYPES = {"int8": S8, "int16": S16, "int": S32, "float16": F16, "bfloat": BF16, "float": F32}


def within(name: str, value: Any, highest: int, lowest: int = 0) -> int:
    """A field of a copy's descriptor. The chip would drop the bits that do not fit."""
    number = int(value)
    if not lowest <= number <= highest:
        reason = f"a copy's {name} is {number}, outside the range {lowest} to {highest}"
        raise Fault("out-of-bounds", reason)
    return number


def element_bytes(value: Any, element: ElementType) -> bytes:
    return np.asarray(concretise(value)).astype(element.numpy).tobytes()


def pad_value(core: Core, element: ElementType, given: bytes | None) -> bytes | None:
    """A copy's own pad value, or else `SetPadValue`'s."""
    if given is None and "pad" in core.special:
        return core.special["pad"].to_bytes(8, "little")[: element.bytes]
    return given


def padding(
    core: Core, element: ElementType, left: Any, right: Any, value: bytes | None
) -> Padding:
    """Pads of `left` and `right` elements. Without a `value`, they take `SetPadValue`'s.

    The rest of a row's last block takes the same, unless the copy has neither pads nor a value.
    """
    most = element.per_block
    left, right = within("leftPadding", left, most), within("rightPadding", right, most)
    is_filled = left or right or value is not None
    value = pad_value(core, element, value)
    filler = value if is_filled else None
    return Padding(left * element.bytes, right * element.bytes, value, filler)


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


@table.define("AscendC::SetAtomicType", "<T>()")
def _set_atomic_type(call: VendorCall) -> Instruction:
    element = call.element(_ATOMIC_TYPES.values())

    def run(core: Core) -> None:
        core.atomic = core.atomic and (core.atomic[0], element)

    return Instruction(run)


table.add("AscendC::DisableDmaAtomic AscendC::SetAtomicNone", "()", _atomic_mode(None))
table.add("asc_set_atomic_none", "()", _atomic_mode(None))
for _operation in _OPERATIONS.values():
    for _name, _type in _ATOMIC_TYPES.items():
        table.add(f"asc_set_atomic_{_operation}_{_name}", "()", _atomic_mode((_operation, _type)))
