"""The faults that only a mesh can have."""

from ascend_lang.emulator.checks.gm_races import Conflict, Kind
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.mesh.messages import Signal, WindowStore
from ascend_lang.emulator.source import Location


def not_a_copy(name: str, is_flags: bool) -> Fault:
    """For an access to flags that is cached, or one to a peer's window that is no plain copy."""
    if is_flags:
        reason = f"`{name}` holds flags, which an access through a cache may see or leave stale"
        remedy = "use ReadGmByPassDCache and WriteGmByPassDCache"
        return Fault("race", reason, buffer=name, remedy=remedy)
    reason = f"`{name}` is on another device, which only a plain copy from the UB can reach"
    remedy = "let that device copy its data into this one's window"
    return Fault("out-of-bounds", reason, buffer=name, remedy=remedy)


def uncovered_read(reader: str, window: Buffer, address: int) -> Fault:
    return Fault(
        "race",
        f"{reader} reads bytes of `{window.name}` that no observed flag covers",
        buffer=window.name,
        element=window.element_at(address),
        notes=["so far, nothing in this launch has written them"],
        remedy="first wait for a signal that their sender gives after its copy",
    )


def early_signal(launch: LaunchState, signal: Signal, copy: Location, window: str | None) -> Fault:
    fault = Fault(
        "race",
        f"{launch.core_name(signal.core_id)} signals before its copy into `{window}` has drained",
        buffer=window,
        location=signal.task.location,
        other=copy,
        notes=[note_at("the copy", copy)],
        remedy="put PipeBarrier<PIPE_ALL>() between the copy and the signal",
    )
    return _blamed(fault, launch, signal.core_id)


def receiver_not_ready(
    launch: LaunchState, store: WindowStore, window: Buffer, device: int
) -> Fault:
    reason = f"before it has heard from device {device}, whose last launch may still be using it"
    remedy = "let the receiver signal when it starts, and wait for that before the first copy"
    return _bad_store(launch, store, window, device, reason, remedy)


def never_awaited(launch: LaunchState, store: WindowStore, window: Buffer, device: int) -> Fault:
    reason = f"and device {device} ends with no observed flag that covers the copy"
    remedy = "signal after the copy, and let the receiver wait for that signal"
    return _bad_store(launch, store, window, device, reason, remedy)


def overwrite(
    launch: LaunchState, store: WindowStore, window: Buffer, device: int, conflict: Conflict
) -> Fault:
    rival = launch.core_name(conflict.earlier.core_id)
    verb = "reads" if conflict.kind is Kind.READ else "writes"
    reason = f"and {rival} {verb} the same bytes, with no order between them"
    remedy = "give each sender its own part, and wait for a signal before using a part again"
    fault = _bad_store(launch, store, window, device, reason, remedy)
    fault.element = window.element_at(conflict.address)
    fault.other = launch.site(conflict.earlier.site)
    fault.notes.append(note_at("the other access", fault.other))
    return fault


def falling_flag(launch: LaunchState, signal: Signal, flag: str, old: int) -> Fault:
    sender = launch.core_name(signal.core_id)
    fault = Fault(
        "flag-misuse",
        f"{sender} lowers `{flag}` by {old - signal.value}, so a wait may miss the higher value",
        location=signal.task.location,
        remedy="flags only rise: signal each device's steps in increasing order",
    )
    return _blamed(fault, launch, signal.core_id)


def shared_flag(launch: LaunchState, signal: Signal, flag: str, earlier: Signal) -> Fault:
    first, second = launch.core_name(earlier.core_id), launch.core_name(signal.core_id)
    fault = Fault(
        "race",
        f"{first} and {second} both store to `{flag}`, with no order between them",
        location=signal.task.location,
        other=earlier.task.location,
        remedy="give each sending core its own flag",
    )
    return _blamed(fault, launch, signal.core_id)


def _bad_store(
    launch: LaunchState, store: WindowStore, window: Buffer, device: int, reason: str, remedy: str
) -> Fault:
    fault = Fault(
        "race",
        f"{launch.core_name(store.core_id)} writes `{window.name}` on device {device}, {reason}",
        buffer=window.name,
        element=window.element_at(int(store.region.starts[0])),
        location=store.task.location,
        remedy=remedy,
    )
    return _blamed(fault, launch, store.core_id)


def _blamed(fault: Fault, launch: LaunchState, core_id: int) -> Fault:
    fault.device, fault.core = launch.device_and_block(core_id)
    return fault
