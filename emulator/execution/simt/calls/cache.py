"""The threads' cache of GM: loads and stores that say whether to use it, and invalidation."""

from ascend_lang.emulator.execution.simt import memory
from ascend_lang.emulator.execution.simt.block import Cooperative, ThreadBlock
from ascend_lang.emulator.execution.simt.events import Invalidation
from ascend_lang.emulator.execution.simt.lanes import Lanes
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics.elements import INTEGERS
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.hardware.dtypes import BF16, F16, F32

table = Table("", CodeContext.SIMT)

_TYPES = (*INTEGERS, F16, BF16, F32)


@table.define("asc_ldca asc_ldcg", "(Gm<T> address) -> T")
def _load(call: VendorCall) -> Instruction:
    dtype, bypass = call.element(_TYPES).numpy, call.name == "asc_ldcg"
    return Cooperative(lambda block, address: memory.load(block, address, dtype, False, bypass))


@table.define("asc_stwt asc_stcg", "(Gm<T> address, T value)")
def _store(call: VendorCall) -> Instruction:
    call.element(_TYPES)
    bypass = call.name == "asc_stcg"

    def run(block: ThreadBlock, address: Lanes, value: Lanes) -> None:
        memory.store(block, address, value, False, bypass)

    return Cooperative(run)


@table.define("asc_dcci_single asc_dcci_entire", "(Gm<void> address)")
def _invalidate(call: VendorCall) -> Instruction:
    is_single = call.name == "asc_dcci_single"

    def run(block: ThreadBlock, address: Lanes) -> None:
        if address.buffer is None:
            memory.refuse_null(block, address)
        block.require_defined(address.taint, "is used as an address")
        buffer = address.buffer if is_single else None
        block.log.events.append(Invalidation(block.active, buffer, address.data))

    return Cooperative(run)
