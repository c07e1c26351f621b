"""Flags and barriers between cores. execution/cube/signals.py describes the modes."""

from typing import Any

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Waiting
from ascend_lang.emulator.ops.cube.unit import PARTNER_IDS, PARTNER_MODE, BlockCore
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.scalar.sync import pipe_named
from ascend_lang.hardware.target import Pipe, Target

table = Table("", CodeContext.SCALAR, partial=True)

_MODES = {"inter": 0, "subblock": 1, "block": 2, "intra": PARTNER_MODE}  # as the C API names them
# The flags that the vendor's SyncAll uses.
_ALL_CUBES, _VECTOR_ARRIVES, _VECTOR_DEPARTS, _ALL_VECTORS = range(11, 15)


def _mode_and_pipe(call: VendorCall) -> tuple[int, Pipe]:
    if "pipe" in call.operands:
        return _MODES[call.name.split("_")[2]], pipe_named(call, call.constant("pipe"))
    if call["mode"] not in _MODES.values():
        call.refuse(f"has the modes 0, 1, 2 and 4, but no mode {call['mode']}")
    return call["mode"], pipe_named(call, call["pipe"])


def _c_names(verb: str) -> str:
    return " ".join(f"asc_sync_{scope}_{verb}" for scope in _MODES)


@table.define("AscendC::CrossCoreSetFlag", "<int mode, pipe_t pipe>(uint16_t id)")
@table.define(_c_names("arrive"), "(pipe_t pipe, uint16_t id)")
def _set(call: VendorCall) -> Instruction:
    mode, pipe = _mode_and_pipe(call)
    if pipe is Pipe.S and mode != PARTNER_MODE:
        call.refuse(f"does not take PIPE_S in mode {mode}: name another pipe, such as PIPE_MTE3")
    if mode == 0 and pipe in Target.pipes:
        return Instruction(
            lambda core, *given: core.synchronise("cross-core set", pipe, int(given[-1]))
        )
    return Instruction(
        lambda core, *given: core.cross_core_set(mode, pipe, int(given[-1])), uses_cube=True
    )


@table.define("AscendC::CrossCoreWaitFlag", "<int mode = 0, pipe_t pipe = PIPE_S>(uint16_t id)")
@table.define(_c_names("wait"), "(pipe_t pipe, uint16_t id)")
def _wait(call: VendorCall) -> Instruction:
    mode, pipe = _mode_and_pipe(call)

    def run(core: BlockCore, *given: Any) -> Waiting:
        wait = core.wait_for_partner if mode == PARTNER_MODE else core.cross_core_wait
        return wait(int(given[-1]), pipe)

    uses_cube = mode != 0 or pipe not in Target.pipes
    return Instruction(run, waits=True, waits_in_block=mode != 0, uses_cube=uses_cube)


@table.define("AscendC::SyncAll", "<bool vectorOnly = 1, SyncAllConfig config = ALL>()")
def _sync_all(call: VendorCall) -> Instruction:
    """Its `config` names the pipe whose work must be done first, and the pipe that then waits."""
    if not call["vectorOnly"]:
        return Instruction(_sync_both_kinds, waits=True, uses_cube=True)
    names = ["PIPE_ALL"] * 2 if call["config"] == "ALL" else list(call["config"].values())
    if not {"PIPE_ALL", "PIPE_MTE2", "PIPE_MTE3"}.issuperset(names):
        call.refuse("takes only PIPE_MTE2, PIPE_MTE3 and PIPE_ALL in its SyncAllConfig")
    trigger, waiter = (None if name == "PIPE_ALL" else pipe_named(call, name) for name in names)

    def run(core: BlockCore) -> Waiting:
        if not core.is_cube:
            core.synchronise("barrier", trigger)
            core.synchronise("cross-core set", trigger or Pipe.MTE3, _ALL_VECTORS)
            yield from core.cross_core_wait(_ALL_VECTORS, waiter or Pipe.S)

    return Instruction(run, waits=True)


def _sync_both_kinds(core: BlockCore) -> Waiting:
    """Each cube core gathers its vector cores, meets the other cube cores, and lets its own go."""
    core.synchronise("barrier", None)
    if not core.is_cube:
        core.cross_core_set(PARTNER_MODE, Pipe.MTE3, _VECTOR_ARRIVES)
        yield from core.wait_for_partner(_VECTOR_DEPARTS, Pipe.S)
        return
    partners = range(0, PARTNER_IDS * core.shape.vector, PARTNER_IDS)
    for first in partners:
        yield from core.wait_for_partner(first + _VECTOR_ARRIVES, Pipe.S)
    core.cross_core_set(0, Pipe.FIX, _ALL_CUBES)
    yield from core.cross_core_wait(_ALL_CUBES, Pipe.S)
    for first in partners:
        core.cross_core_set(PARTNER_MODE, Pipe.S, first + _VECTOR_DEPARTS)
