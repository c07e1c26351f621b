"""Flags, barriers and mutexes between the pipes of a core."""

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core
from ascend_lang.emulator.ops.overloads import Instruction, Run, Table, VendorCall
from ascend_lang.emulator.scalars import IntegerValue
from ascend_lang.hardware.programming_model import MUTEX_IDS
from ascend_lang.hardware.target import Pipe, Target

table = Table("", CodeContext.SCALAR, partial=True)


def pipe_named(call: VendorCall, name: str) -> Pipe:
    name = name.removeprefix("PIPE_")
    if name == "ALL":
        call.refuse("needs one pipe, not PIPE_ALL")
    return Pipe[name]


def _on(run: Run, *pipes: Pipe | None) -> Instruction:
    return Instruction(run, uses_cube=any(pipe not in (*Target.pipes, None) for pipe in pipes))


def _given(call: VendorCall, name: str) -> str:
    """The C++ API gives a pipe as a template argument, and the C API as an operand."""
    return call.constant(name) if name in call.operands else call[name]


@table.define("AscendC::SetFlag AscendC::WaitFlag", "<HardEvent event>(int32_t id)")
@table.define(
    "asc_sync_notify asc_sync_wait set_flag wait_flag", "(pipe_t source, pipe_t target, int32_t id)"
)
def _flag(call: VendorCall) -> Instruction:
    if "event" in call.arguments:
        names = call["event"].split("_")
    else:
        names = [call.constant("source"), call.constant("target")]
    source, target = (pipe_named(call, name) for name in names)
    if source is target is Pipe.FIX and "event" in call.arguments:  # the vendor makes it a barrier
        return _on(lambda core, _: core.synchronise("barrier", source), source)
    if source is target:
        call.refuse("needs two different pipes; PipeBarrier orders one pipe")
    kind = "wait" if "wait" in call.name.lower() else "set"
    return _on(
        lambda core, *given: core.synchronise(kind, source, int(given[-1]), target), source, target
    )


@table.define("AscendC::PipeBarrier", "<pipe_t pipe>()")
@table.define("asc_sync_pipe pipe_barrier", "(pipe_t pipe)")
def _pipe_barrier(call: VendorCall) -> Instruction:
    name = _given(call, "pipe")
    if name == "PIPE_S":
        call.refuse("does not take PIPE_S: scalar code already runs in order")
    if name == "PIPE_V" and "pipe" in call.operands:  # `PipeBarrier` leaves the instruction out
        call.refuse("does not take PIPE_V on a 950: remove it, as that pipe already runs in order")
    pipe = None if name == "PIPE_ALL" else pipe_named(call, name)
    return _on(lambda core, *_: core.synchronise("barrier", pipe), pipe)


_DRAIN = Instruction(lambda core: core.synchronise("barrier", None))
table.add("asc_sync asc_sync_vec", "()", _DRAIN)


@table.define("AscendC::DataSyncBarrier", "<MemDsbT kind>()")
@table.define("asc_sync_data_barrier", "(mem_dsb_t kind)")
def _data_barrier(call: VendorCall) -> Instruction:
    kind = _given(call, "kind").removeprefix("DSB_")

    def run(core: Core, *_: object) -> None:
        if kind in ("ALL", "UB"):  # no pipe gets more work until the scalar accesses there are done
            core.synchronise("drain", Pipe.S)
        if kind in ("ALL", "DDR"):
            core.synchronise("data barrier", Pipe.S)

    return Instruction(run)


@table.define("AscendC::Mutex::Lock AscendC::Mutex::Unlock", "<pipe_t pipe>(uint8_t id)")
@table.define(
    "asc_lock asc_unlock",
    "(pipe_t pipe, uint8_t id)",
    "(pipe_t pipe, uint8_t id, ascMutexExecuteMode mode)",
)
def _mutex(call: VendorCall) -> Instruction:
    pipe = pipe_named(call, _given(call, "pipe"))
    kind = "unlock" if call.name.lower().endswith("unlock") else "lock"
    if "mode" in call.operands and call.constant("mode") != "ASC_LOCK_BLOCK":
        call.refuse("without blocking is not emulated", unsupported=True)
    position = list(call.operands).index("id")
    return _on(lambda core, *given: core.synchronise(kind, pipe, int(given[position])), pipe)


def _take_mutex(core: Core) -> int:
    taken = core.special.get("mutexes", 0)
    lowest = ~taken & taken + 1
    if lowest >> MUTEX_IDS:
        raise Fault("flag-misuse", f"all {MUTEX_IDS} mutexes are allocated")
    core.special["mutexes"] = taken | lowest
    return lowest.bit_length() - 1


def _release_mutex(core: Core, number: IntegerValue) -> None:
    core.special["mutexes"] = core.special.get("mutexes", 0) & ~(1 << int(number))


table.add("AscendC::AllocMutexID", "() -> uint8_t", Instruction(_take_mutex))
table.add("AscendC::ReleaseMutexID", "(uint8_t id)", Instruction(_release_mutex))


@table.define("asc_sync_mte2 asc_sync_mte3", "(int32_t id)")
def _after_copies(call: VendorCall) -> Instruction:
    """The vector pipe and both pipes of copies wait for one of the latter."""
    source = Pipe[call.name.removeprefix("asc_sync_").upper()]
    targets = [pipe for pipe in (Pipe.MTE2, Pipe.MTE3, Pipe.V) if pipe is not source]

    def run(core: Core, number: IntegerValue) -> None:
        for target in targets:
            core.synchronise("set", source, int(number), target)
            core.synchronise("wait", source, int(number), target)
        core.synchronise("barrier", source)

    return Instruction(run)


@table.define("__acquire_buffer __release_buffer", "<pipe_t pipe>(uint32_t id)")
def _queue_buffer(call: VendorCall) -> Instruction:
    """What `queues.h` orders its buffers with."""
    pipe = pipe_named(call, call["pipe"])
    kind = "acquire" if call.name == "__acquire_buffer" else "release"
    return _on(lambda core, number: core.synchronise(kind, pipe, int(number)), pipe)
