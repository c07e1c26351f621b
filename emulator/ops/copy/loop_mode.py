"""Loop mode: two loops that the chip puts around every later copy between GM and the UB.

Each direction has its own registers, which are kept in `Core.special` (see `control.LOOP_SIZES`).
"""

from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import BufferPointer, CopyLoop, CopyShape, Core
from ascend_lang.emulator.ops.copy.descriptor import MAX_GM_STRIDE, within
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.hardware.target import Memory

table = Table("", CodeContext.SCALAR)

_DIRECTIONS = ("ub2gm", "gm2ub")  # by `DataCopyMVType`
_MAX_FIELD = (1 << 21) - 1  # a trip count, or a stride in the UB
_SIZES = ("loop1Size", "loop2Size")
_STRIDES = {loop: (f"{loop}SrcStride", f"{loop}DstStride") for loop in ("loop1", "loop2")}


def copy(core: Core, target: BufferPointer, source: BufferPointer, shape: CopyShape) -> None:
    """`Core.copy`, inside the loops that are set for its direction."""
    is_load, is_store = source.buffer.memory is Memory.GM, target.buffer.memory is Memory.GM
    direction = _DIRECTIONS[is_load]
    if is_load != is_store and f"{direction} loop1Size" in core.special:
        loops = (_loop(core, direction, loop) for loop in ("loop2", "loop1"))
        shape = shape._replace(loops=tuple(filter(None, loops)))
    core.copy(target, source, shape)


def _loop(core: Core, direction: str, loop: str) -> CopyLoop | None:
    """None for a loop of one trip, whose strides may be anything."""
    count = within(f"{loop}Size", core.special[f"{direction} {loop}Size"], _MAX_FIELD)
    if count <= 1:
        return None if count else CopyLoop(0, 0, 0)
    steps = []
    for name, side in zip(_STRIDES[loop], direction.split("2"), strict=True):
        step = core.special.get(f"{direction} {name}", 0)
        steps.append(within(name, step, MAX_GM_STRIDE if side == "gm" else _MAX_FIELD))
        if side == "ub" and step % BLOCK_BYTES:
            reason = f"a copy's {name} is {step} bytes, and must be a multiple of {BLOCK_BYTES}"
            core.report(Fault("misaligned", reason))
    return CopyLoop(count, target_step=steps[1], source_step=steps[0])


def _set(core: Core, direction: str, names: tuple[str, ...], values: Any) -> None:
    for name, value in zip(names, values, strict=True):
        core.special[f"{direction} {name}"] = int(value)
    if all(core.special.get(f"{direction} {name}") == 1 for name in _SIZES):
        for name in _SIZES:
            del core.special[f"{direction} {name}"]


def _set_all(core: Core, params: list[Any], kind: Any) -> None:
    names = (*_SIZES, *_STRIDES["loop1"], *_STRIDES["loop2"])
    _set(core, _DIRECTIONS[bool(kind)], names, params)


_RESET = Instruction(lambda core, kind: _set(core, _DIRECTIONS[bool(kind)], _SIZES, (1, 1)))
table.add(
    "AscendC::SetLoopModePara",
    "(LoopModeParams params, DataCopyMVType type)",
    Instruction(_set_all),
)
table.add("AscendC::ResetLoopModePara", "(DataCopyMVType type)", _RESET)


@table.define("asc_set_gm2ub_loop_size asc_set_ub2gm_loop_size", "(uint64_t inner, uint64_t outer)")
@table.define(
    " ".join(f"asc_set_{way}_{loop}_stride" for way in _DIRECTIONS for loop in _STRIDES),
    "(uint64_t srcStride, uint64_t dstStride)",
)
def _set_pair(call: VendorCall) -> Instruction:
    direction, loop = call.name.split("_")[2:4]
    names = _STRIDES.get(loop, _SIZES)
    return Instruction(lambda core, *values: _set(core, direction, names, values))
