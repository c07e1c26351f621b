"""Loads and stores of GM that say whether to use the threads' cache."""

from ascend_lang.emulator.execution.simt import memory
from ascend_lang.emulator.execution.simt.block import Cooperative, ThreadBlock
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
