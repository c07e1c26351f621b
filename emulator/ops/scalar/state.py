"""Calls that read or set a core's state: its CTRL register, its block, and its clock."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core
from ascend_lang.emulator.ops.control import GLOBAL_SATURATION, IEEE_FLOATS, LOOP_SIZES, VECTOR_MASK
from ascend_lang.emulator.ops.overloads import NO_EFFECT, Instruction, Run, Table, VendorCall
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES

# The first and last bit of each field of CTRL.
_FIELDS = {(6, 8), (9, 10), (45, 45), (48, 48), (50, 50), (53, 53), (59, 59), (60, 60)}

table = Table("", CodeContext.SCALAR)
constants = Table("", *CodeContext)


def _initialise(core: Core) -> None:
    core.control = core.control & IEEE_FLOATS | GLOBAL_SATURATION | 0x8
    core.atomic = None
    for register in (VECTOR_MASK, *LOOP_SIZES):
        core.special.pop(register, None)


def _set_whole_control(core: Core, value: Any) -> None:
    core.control = int(value)


def _index_among_its_kind(core: Core) -> Any:
    if core.sub_blocks == 1:
        return core.block_index
    return core.block_index * core.sub_blocks + core.sub_block


def _constant(value: int) -> Instruction:
    return Instruction(lambda machine: value, constant=value)


# The calls that take no operand and give an int64.
_READINGS: dict[str, Run] = {
    "asc_get_ctrl get_ctrl": lambda core: core.control,
    "asc_get_block_idx get_block_idx": lambda core: core.block_index,
    "AscendC::GetBlockIdx": _index_among_its_kind,
    "AscendC::GetBlockNum asc_get_block_num get_block_num": lambda core: core.block_count,
    "AscendC::GetSubBlockIdx asc_get_sub_block_id get_subblockid": lambda core: core.sub_block,
    "AscendC::GetSubBlockNum asc_get_sub_block_num get_subblockdim": lambda core: core.sub_blocks,
    "AscendC::GetTaskRatio AscendC::GetTaskRation": lambda core: core.sub_blocks,
}
for _names, _read in _READINGS.items():
    table.add(_names, "() -> int64_t", Instruction(_read))

# A count of the emulator's steps: it only ever rises, but says nothing about time.
_CLOCK = Instruction(lambda core: core.steps)
table.add("AscendC::GetSystemCycle asc_get_system_cycle", "() -> int64_t", _CLOCK)
table.add("clock", "() -> uint64_t", _CLOCK)
_SQUEEZED_BYTES = Instruction(lambda core: core.special.get("AR", 0))
table.add("AscendC::GetSpr", "<SpecialPurposeReg register>() -> int64_t", _SQUEEZED_BYTES)
table.add("asc_get_squeeze_status asc_get_ar_spr", "() -> int64_t", _SQUEEZED_BYTES)

table.add("AscendC::InitSocState asc_init", "()", Instruction(_initialise))
table.add("asc_set_ctrl set_ctrl", "(uint64_t value)", Instruction(_set_whole_control))
table.add("AscendC::GetRuntimeUBSize", "() -> uint32_t", Instruction(lambda core: core.ub_bytes))
# Instructions are not fetched from any cache here, and a delay changes no result.
table.add("AscendC::ICachePreLoad", "(int64_t length)", NO_EFFECT)
table.add("AscendC::GetICachePreloadStatus", "() -> int64_t", Instruction(lambda core: 0))
table.add("AscendC::Nop", "<int cycles = 1>()", NO_EFFECT)

constants.add("AscendC::GetVecLen", "() -> uint32_t", _constant(REGISTER_BYTES))
constants.add("asc_get_vf_len", "() -> int64_t", _constant(REGISTER_BYTES))
constants.add("AscendC::GetDataBlockSizeInBytes", "() -> int16_t", _constant(BLOCK_BYTES))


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


@table.define("AscendC::ResetCtrlSpr", "<int first, int last>()")
def _reset_control(call: VendorCall) -> Instruction:
    first, ones = _field(call)

    def run(core: Core) -> None:
        core.control = core.control & ~(ones << first) | GLOBAL_SATURATION & ones << first

    return Instruction(run)
