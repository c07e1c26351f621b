"""The checks on every access to GM, whichever pipe makes it."""

from __future__ import annotations

import numpy as np

from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.checks.aliases import stale_read
from ascend_lang.emulator.checks.gm_races import Conflict, Integers, Kind, Region, stamps_of
from ascend_lang.emulator.checks.pipes import Task, ordering_remedy
from ascend_lang.emulator.execution.state import Gang
from ascend_lang.emulator.fast.deferred_gm import HeldAccess
from ascend_lang.emulator.fast.per_core import Doubt
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.memory.gm import GlobalMemory

_LARGEST_FLAG = 64  # bytes: a store no larger than this may be a signal to another core
_VERBS = {Kind.READ: "reads", Kind.WRITE: "writes", Kind.ATOMIC: "atomically updates"}


def region_in(
    buffer: Buffer, action: str, starts: Integers, rows: int, row_bytes: int, pitch: int
) -> Region:
    """Nothing is known of what lies outside a tensor, so an access there cannot be ignored."""
    for start in starts.tolist() if len(starts) == 1 else (int(starts.min()), int(starts.max())):
        address = bounds.first_outside(buffer, start, rows, row_bytes, pitch)
        if address is not None:
            raise bounds.out_of_bounds(action, buffer, address)
    if rows == 1 or pitch == row_bytes:
        return Region(starts, 1, rows * row_bytes, 0)
    return Region(starts, rows, row_bytes, pitch)


def log(
    gang: Gang,
    task: Task,
    buffer: Buffer,
    kind: Kind,
    region: Region,
    agents: Integers | None = None,
) -> None:
    """Record an access, with one agent for each start, and report its race if it has one."""
    memory: GlobalMemory = buffer.memory
    if kind is Kind.READ and memory.refusal and gang.watched is None:
        return  # nothing may write it, so nothing can race
    if gang.trial is not None:
        gang.trial.hold(HeldAccess(task, buffer, kind, region))
        return
    if kind is Kind.READ and gang.watched is not None:
        acquire(gang, task, memory, int(region.starts[0]))
        if region.rows * region.row_bytes <= _LARGEST_FLAG:
            return
    if kind is Kind.ATOMIC and (taint := memory.undefined_in(region)) is not None:
        origin = gang.origins.loaded(int(taint.max()), buffer, task.location)
        element = buffer.element_at(first_tainted(region, taint != 0))
        gang.report(gang.origins.fault(origin, "is updated atomically", buffer.name, element))
    stamps = stamps_of(
        gang.agents if agents is None else agents, task, gang.launch.site_number(task.location)
    )
    conflict = memory.races.record(kind, region, stamps, task)
    if conflict is not None:
        gang.report(_race(gang, task, buffer, kind, conflict))
        if gang.launch.strategy.lockstep:
            raise Doubt("an ignored race on GM makes the order of cores matter")
    if memory.aliases and kind is not Kind.READ:
        memory.aliases.write(buffer, region, stamps, task)
    elif memory.aliases and (missed := memory.aliases.missed_write(buffer, region)):
        writer, write = missed
        other = gang.launch.site(write.earlier.site)
        gang.report(stale_read(buffer, writer, write.address, task.location, other))
    if kind is not Kind.READ and gang.launch.polls:
        _release(gang, task, memory, kind, region)


def acquire(gang: Gang, task: Task, memory: GlobalMemory, address: int) -> None:
    """A core has read a flag, so it comes after whatever the flag's writers had completed."""
    if gang.watched is not None:
        gang.watched.setdefault(memory, memory.version)
    for agent, clock in memory.releases.get(address, {}).items():
        table = clock.shared([agent], gang.launch.agent_count)
        gang.pipes.learn_shared(task.pipe, table, int(gang.agents[0]))


def _release(gang: Gang, task: Task, memory: GlobalMemory, kind: Kind, region: Region) -> None:
    address = int(region.starts[0])
    if region.rows * region.row_bytes > _LARGEST_FLAG:
        memory.releases.pop(address, None)
        return
    if kind is Kind.WRITE:
        memory.releases[address] = {}
    clock = task.after
    if clock.local[task.pipe] == task.tick - 1:  # else an earlier copy may still be under way
        clock = clock.reaching(task.pipe, task.tick)
    memory.releases.setdefault(address, {})[int(gang.agents[0])] = clock


def require_core_order(gang: Gang, memory: GlobalMemory) -> None:
    """Float sums depend on their order, which in the reference is one core after another."""
    if gang.launch.strategy.lockstep:
        if gang.device.last_adder.get(memory, 0) > gang.members[0]:
            raise Doubt("cores take turns at atomic updates of floats")
        gang.device.last_adder[memory] = gang.members[-1]


def first_tainted(region: Region, flags: np.typing.NDArray[np.bool_]) -> int:
    """The address of the first true entry of [start, row, byte]."""
    start, row, byte = np.unravel_index(flags.argmax(), flags.shape)
    return int(region.starts[start] + row * region.pitch + byte)


def _race(gang: Gang, task: Task, buffer: Buffer, kind: Kind, conflict: Conflict) -> Fault:
    launch, earlier = gang.launch, conflict.earlier
    agent, other = int(gang.agents[0]), launch.site(earlier.site)
    if earlier.agent == agent:
        rival, remedy = f"its PIPE_{earlier.pipe.name}", ordering_remedy(earlier.pipe, task.pipe)
    else:
        rival = launch.agent_name(earlier.agent)
        remedy = "give each core its own elements, use atomic stores, or put SyncAll() between them"
        if launch.polls:
            remedy = "wait for a flag that the other core stores after its access has drained"
    if buffer.memory.aliases:
        remedy += f"; `{buffer.name}` overlaps another argument, so passing a copy may be enough"
    heading = f"the other access, by PIPE_{earlier.pipe.name} of {launch.agent_name(earlier.agent)}"
    return Fault(
        "race",
        f"{launch.agent_name(agent)} {_VERBS[kind]} `{buffer.name}` on PIPE_{task.pipe.name}, and "
        f"{rival} {_VERBS[conflict.kind]} the same bytes, with no order between them",
        buffer=buffer.name,
        element=buffer.element_at(conflict.address),
        location=task.location,
        other=other,
        notes=[note_at(heading, other)],
        remedy=remedy,
    )
