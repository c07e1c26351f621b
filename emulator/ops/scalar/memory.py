"""Scalar loads and stores of GM that go past the data cache."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core, Pointer
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import S8, S16, S32, S64, U8, U16, U32, U64

table = Table("", CodeContext.SCALAR)

_INTEGERS = (S8, U8, S16, U16, S32, U32, S64, U64)


@table.define("AscendC::ReadGmByPassDCache", "<T>(Gm<T> address) -> T")
def _read(call: VendorCall) -> Instruction:
    element = call.element(_INTEGERS)
    return Instruction(lambda core, address: core.read_uncached(address, element))


@table.define("AscendC::WriteGmByPassDCache", "<T>(Gm<T> address, T value)")
def _write(call: VendorCall) -> Instruction:
    element = call.element(_INTEGERS)

    def run(core: Core, address: Pointer, value: Any) -> None:
        core.write_uncached(address, element, value)

    return Instruction(run)
