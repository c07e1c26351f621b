"""Calls that read or set a core's state: its CTRL register, its block, and its clock."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core
from ascend_lang.emulator.ops.control import GLOBAL_SATURATION, IEEE_FLOATS
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

# The first and last bit of each field of CTRL.
_FIELDS = {(6, 8), (9, 10), (45, 45), (48, 48), (50, 50), (53, 53), (59, 59), (60, 60)}

table = Table("", CodeContext.SCALAR)
constants = Table("", *CodeContext)


@table.define("AscendC::InitSocState asc_init", "()")
def _init(call: VendorCall) -> Instruction:
    def run(core: Core) -> None:
        core.control = core.control & IEEE_FLOATS | GLOBAL_SATURATION | 0x8
        core.atomic = None

    return Instruction(run)


def _field(call: VendorCall) -> tuple[int, int]:
    """The position and the mask of the bits that a call's template arguments name."""
    first, last = call["first"], call["last"]
    if (first, last) not in _FIELDS:
        call.refuse(f"cannot reach bits {first} to {last}, which are no field of CTRL")
    if last < 45:
        call.refuse("on the atomic mode is not emulated; use SetAtomicAdd and the like", True)
    return first, (1 << last - first + 1) - 1


@table.define("AscendC::SetCtrlSpr", "<int first, int last>(int64_t value)")
def _set_control(call: VendorCall) -> Instruction:
    first, ones = _field(call)
    known = call.operands["value"].value
    if isinstance(known, int) and not 0 <= known <= ones:
        call.refuse(f"cannot fit {known} into bits {first} to {call['last']}")

    def run(core: Core, value: Any) -> None:
        core.control = core.control & ~(ones << first) | (int(value) & ones) << first

    return Instruction(run)


@table.define("AscendC::GetCtrlSpr", "<int first, int last>() -> int64_t")
def _get_control(call: VendorCall) -> Instruction:
    first, ones = _field(call)
    return Instruction(lambda core: core.control >> first & ones)


@table.define("asc_get_ctrl", "() -> int64_t")
def _get_whole_control(call: VendorCall) -> Instruction:
    return Instruction(lambda core: core.control)


@table.define("asc_set_ctrl", "(uint64_t value)")
def _set_whole_control(call: VendorCall) -> Instruction:
    def run(core: Core, value: Any) -> None:
        core.control = int(value)

    return Instruction(run)


@table.define("AscendC::GetBlockIdx asc_get_block_idx get_block_idx", "() -> int64_t")
def _block_index(call: VendorCall) -> Instruction:
    return Instruction(lambda core: core.block_index)


@table.define("AscendC::GetBlockNum asc_get_block_num get_block_num", "() -> int64_t")
def _block_count(call: VendorCall) -> Instruction:
    return Instruction(lambda core: core.block_count)


@table.define("AscendC::GetSubBlockIdx asc_get_sub_block_id", "() -> int64_t")
def _sub_block(call: VendorCall) -> Instruction:
    """In a kernel that has no cube code, each block is one vector core."""
    return Instruction(lambda core: 0)


@table.define("AscendC::GetSystemCycle asc_get_system_cycle", "() -> int64_t")
@table.define("clock", "() -> uint64_t")
def _clock(call: VendorCall) -> Instruction:
    """A count of the emulator's steps: it only ever rises, but says nothing about time."""
    return Instruction(lambda core: core.steps)


@table.define("AscendC::GetSpr", "<SpecialPurposeReg register>() -> int64_t")
@table.define("asc_get_squeeze_status asc_get_ar_spr", "() -> int64_t")
def _squeezed_bytes(call: VendorCall) -> Instruction:
    return Instruction(lambda core: core.special.get("AR", 0))


def _constant(value: int) -> Instruction:
    return Instruction(lambda machine: value, constant=value)


@constants.define("AscendC::GetVecLen", "() -> uint32_t")
@constants.define("asc_get_vf_len", "() -> int64_t")
def _vector_length(call: VendorCall) -> Instruction:
    return _constant(REGISTER_BYTES)


@constants.define("AscendC::GetDataBlockSizeInBytes", "() -> int16_t")
def _block_bytes(call: VendorCall) -> Instruction:
    return _constant(BLOCK_BYTES)
