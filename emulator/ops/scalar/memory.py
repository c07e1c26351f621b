"""Scalar access to GM: past the data cache, atomic, and flushing that cache."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, Core
from ascend_lang.emulator.numerics.atomics import UPDATES
from ascend_lang.emulator.numerics.elements import INTEGERS
from ascend_lang.emulator.ops.overloads import NO_EFFECT, Instruction, Table, VendorCall
from ascend_lang.emulator.ops.scalar.functions import on_scalars
from ascend_lang.emulator.scalars import lift
from ascend_lang.hardware.dtypes import F32, S32, S64, U32, U64

uncached = Table("", CodeContext.SCALAR)
table = Table("", CodeContext.SCALAR, partial=True)


@uncached.define("AscendC::ReadGmByPassDCache", "<T>(Gm<T> address) -> T")
def _read(call: VendorCall) -> Instruction:
    element = call.element(INTEGERS)
    return Instruction(lambda core, address: core.read_uncached(address, element))


@uncached.define("AscendC::WriteGmByPassDCache", "<T>(Gm<T> address, T value)")
def _write(call: VendorCall) -> Instruction:
    element = call.element(INTEGERS)
    return Instruction(lambda core, address, value: core.write_uncached(address, element, value))


@table.define(
    "AscendC::AtomicAdd AscendC::AtomicMax AscendC::AtomicMin AscendC::AtomicExch",
    "<T>(Gm<T> address, T value) -> T",
)
@table.define("AscendC::AtomicCas", "<T>(Gm<T> address, T expected, T value) -> T")
def _atomic(call: VendorCall) -> Instruction:
    operation = call.name.removeprefix("Atomic").lower()
    is_swap = operation in ("exch", "cas")
    element = call.element((U32, U64) if is_swap else (S32, U32, S64, U64, F32))
    change = on_scalars(UPDATES[operation], element)

    def run(core: Core, address: BufferPointer, *operands: Any) -> Any:
        return core.update(address, element, lambda old: lift(change, old, *operands))

    return Instruction(run)


# The scalar unit's cache is not modelled: its accesses go straight to GM.
_FLUSH = "<T, CacheLine line, DcciDst where = CACHELINE_ALL>(Global<T> tensor)"
table.add("AscendC::DataCacheCleanAndInvalid", _FLUSH, NO_EFFECT)
