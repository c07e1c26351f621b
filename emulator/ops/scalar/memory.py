"""Scalar access to GM: past the data cache, atomic, and flushing that cache."""

from typing import Any

import numpy as np

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, Core
from ascend_lang.emulator.numerics.atomics import UPDATES
from ascend_lang.emulator.numerics.elements import INTEGERS
from ascend_lang.emulator.ops.overloads import NO_EFFECT, Instruction, Table, VendorCall
from ascend_lang.emulator.ops.scalar.functions import on_scalars
from ascend_lang.emulator.scalars import lift, raw_value
from ascend_lang.hardware.dtypes import F32, S32, S64, U32, U64, ElementType

uncached = Table("", CodeContext.SCALAR)
table = Table("", CodeContext.SCALAR, partial=True)


@uncached.define("AscendC::ReadGmByPassDCache", "<T>(Gm<T> address) -> T")
def _read(call: VendorCall) -> Instruction:
    element = call.element(INTEGERS)
    return Instruction(lambda core, address: core.read_uncached(address, element))


@uncached.define("AscendC::WriteGmByPassDCache", "<T>(Gm<T> address, T value)")
@uncached.define("asc_store_dev", "(Gm<T> address, T value)")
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
    return _update(operation, call.element((U32, U64) if is_swap else (S32, U32, S64, U64, F32)))


_WORDS = (S32, U32, S64, U64)
_C_ATOMICS = {
    **dict.fromkeys(("add", "sub", "max", "min", "exch", "cas"), (*_WORDS, F32)),
    **dict.fromkeys(("and", "or", "xor"), _WORDS),
    **dict.fromkeys(("inc", "dec"), (U32, U64)),
}
_WITH_ONE_OPERAND = " ".join(f"asc_atomic_{name}" for name in _C_ATOMICS if name != "cas")


@table.define(_WITH_ONE_OPERAND, "(Gm<T> address, T value) -> T")
@table.define("asc_atomic_cas", "(Gm<T> address, T expected, T value) -> T")
def _c_atomic(call: VendorCall) -> Instruction:
    operation = call.name.removeprefix("asc_atomic_")
    return _update(operation, call.element(_C_ATOMICS[operation]))


def _update(operation: str, element: ElementType) -> Instruction:
    change = on_scalars(UPDATES[operation], element)

    def run(core: Core, address: BufferPointer, *operands: Any) -> Any:
        def changed(old: Any) -> Any:
            if core.watch and element.is_float and operation == "add":
                core.watch_atomic_add(*(np.asarray(raw_value(x)) for x in (old, *operands)))
            return lift(change, old, *operands)

        return core.update(address, element, changed)

    return Instruction(run)


_FLUSH_LINE = Instruction(lambda core, address: core.flush(address))
_FLUSH_ALL = Instruction(lambda core, *_: core.flush(None))
table.add("asc_dcci_single", "(Gm<void> address)", _FLUSH_LINE)
table.add("asc_dcci_entire_all asc_dcci_entire_out asc_dcci_entire_atomic", "()", _FLUSH_ALL)
table.add("asc_dci", "()", Instruction(lambda core: core.discard_cache()))


@table.define(
    "AscendC::DataCacheCleanAndInvalid",
    "<T, CacheLine lines, DcciDst memory = CACHELINE_ALL>(Global<T> tensor)",
)
def _flush(call: VendorCall) -> Instruction:
    if call["memory"] == "CACHELINE_UB":
        return NO_EFFECT
    return _FLUSH_LINE if call["lines"] == "SINGLE_CACHE_LINE" else _FLUSH_ALL


@table.define("AscendC::DataCachePreload", "(Global<uint64_t> tensor, int64_t offset)")
@table.define("asc_datacache_preload", "(Gm<uint64_t> address, int64_t offset)")
def _preload(call: VendorCall) -> Instruction:
    return Instruction(lambda core, address, offset: core.preload(address.moved(offset)))
