"""What a core holds, and the race checks that its accesses go through, whichever pipe makes them.

Data has a leading axis of cores. Its length is 1 in this package. Fast mode runs several cores as
one, and so shares the code that moves and checks data.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from ascend_lang.emulator.checks import bounds
from ascend_lang.emulator.checks.auto_sync import TensorUses
from ascend_lang.emulator.checks.caches import SCALAR_LINE_BYTES
from ascend_lang.emulator.checks.coherence import GmAccess, Hazard
from ascend_lang.emulator.checks.coherence_reports import coherence_fault, completion
from ascend_lang.emulator.checks.gm_races import Conflict, GmRaces, Kind, Region, Track
from ascend_lang.emulator.checks.local_races import Footprint, LocalRaces
from ascend_lang.emulator.checks.pipes import PipeOrder, PipeTask, ordering_remedy
from ascend_lang.emulator.checks.stamps import Stamps, stamps_of
from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.execution.events import Event, SyncEvent
from ascend_lang.emulator.execution.gm_caches import GmCaches, PollingLoop, line_of
from ascend_lang.emulator.execution.launch import Device, LaunchState
from ascend_lang.emulator.execution.processor import Processor
from ascend_lang.emulator.execution.showing import Request, Rows, rows_of
from ascend_lang.emulator.execution.tiles import DeclaredTiles
from ascend_lang.emulator.faults import Fault, cite
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import AtomicOperation, Buffer, BufferPointer
from ascend_lang.emulator.memory.gm import NULL_GM, GlobalMemory
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.ops.control import GLOBAL_SATURATION
from ascend_lang.emulator.scalars import IntegerValue, Result, Symbolic, raw_value
from ascend_lang.emulator.values import Array, Bytes, Integers
from ascend_lang.hardware.dtypes import U8, ElementType
from ascend_lang.hardware.target import KIB, Memory, Pipe

_STEPS_BETWEEN_PAUSES = 5_000
_AUTOMATIC_FLAG = -1  # the id of the flags that the vendor's compiler adds
_LARGEST_FLAG = 64  # bytes: a store no larger than this may be a signal to another core


class Watched(Protocol):
    """What a polling loop reads. Its version grows with every write."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> int: ...


class CoreState(Processor):
    # Its place in its block, which only a block with a cube core has several cores in.
    is_cube, slot, sub_block, sub_blocks = False, 0, 0, 1

    def __init__(self, launch: LaunchState, device: Device, blocks: tuple[int, ...]) -> None:
        super().__init__(launch.rules, launch.entry.function.location, Origins())
        self.launch = launch
        self.device = device
        self.target = target = launch.rules.target
        self.blocks = blocks
        self.core_ids = (
            np.array(blocks, np.int64) * launch.shape.size + device.first_core_id + self.slot
        )
        self.checkpoint = 0

        own = [x for x, spec in target.memories.items() if not (spec.is_shared or spec.is_cube)]
        self.memories = {memory: LocalMemory.empty(len(blocks)) for memory in own}
        self.races = {memory: LocalRaces(target.pipes) for memory in own}
        self.tiles = DeclaredTiles()
        self.pipes = PipeOrder(target.pipes)
        self.tensor_uses = TensorUses()
        self._is_on_tensors = False
        self.caches = GmCaches(self.core_ids)
        # Scalar loads and atomics since the last `DataSyncBarrier`; see `log_overdue`.
        self.unsettled: list[tuple[GmRaces, Track, Region, Integers]] = []
        self.control = GLOBAL_SATURATION  # the documented default
        self.atomic: tuple[AtomicOperation, ElementType] | None = None
        self.special: dict[str, int] = {}

        self.changes = 0  # effects that could end a polling loop
        self.watched: dict[Watched, int] | None = None  # the versions that such a loop has read
        self.loop = PollingLoop(invalidates=True)  # the innermost, while `watched` is not None
        self.events: list[Event] | None = [] if launch.profiling else None
        self.instructions: Counter[str] = Counter()  # kept when profiling

    @property
    def core_id(self) -> int:
        """The id of the first core."""
        return int(self.core_ids[0])

    @property
    def ub(self) -> LocalMemory:
        """The memory that the vector unit works on."""
        return self.memories[Memory.UB]

    @property
    def ub_bytes(self) -> int:
        return self.target.memories[Memory.UB].usable_bytes(self.launch.entry.uses_simt)

    def is_local(self, buffer: Buffer) -> bool:
        """Whether a buffer lies in one of the core's own memories."""
        return buffer.memory in self.memories

    def on_each_core(self, value: Result | Symbolic) -> list[Result | Symbolic]:
        """A scalar's values along the axis of cores."""
        return [value]

    def pause(self) -> None:
        allowed = self.rules.step_limit - self.vector_steps
        if self.steps > allowed:
            super().pause()  # it raises
        self.checkpoint = min(self.steps + _STEPS_BETWEEN_PAUSES, allowed)
        self.launch.progress.update()

    def count_arithmetic(self, steps: int) -> None:
        """These steps are for the cycle model, so they bring the step limit no nearer."""
        self.steps += steps
        self.vector_steps -= steps

    def warn(self, code: str, reason: str, remedy: str) -> None:
        self.launch.warn(DeviceWarning(code, reason, self.at, remedy))

    def output(self, text: str | Symbolic | Request | Rows) -> None:
        """Keep what any unit of the core prints. Printing an undefined value is no fault."""
        each: list[str | Rows]
        if isinstance(text, Request):
            operands = [self.on_each_core(operand) for operand in (None, *text.operands)]
            each = [rows_of(Request(text.node, own[1:])) for own in zip(*operands, strict=True)]
        elif isinstance(text, Rows):
            each = [text]
        else:
            each = [str(raw_value(own)) for own in self.on_each_core(text)]
        for core_id, own in zip(self.core_ids.tolist(), each, strict=True):
            self.launch.printed.setdefault(core_id, []).append(own)

    def gm_pointer_at(self, number: IntegerValue) -> BufferPointer:
        """The GM pointer that an integer stands for.

        It is into the tensor with the most bytes from there on, or else into the nearest below it.
        """
        address = int(number)
        below = [t for t in self.device.tensors if t.allocation.base + t.start <= address]
        if not below:
            return NULL_GM.moved(address)
        buffer = max(below, key=lambda t: (t.allocation.base + t.end, t.start))
        return BufferPointer(buffer, address - buffer.allocation.base)

    def gm_table(self, name: str, data: bytes, element_bytes: int) -> BufferPointer:
        """A pointer to a constant array that the program itself has in GM."""
        if (name, data) not in (tables := self.device.tables):
            memory = GlobalMemory(name, np.frombuffer(data, np.uint8), may_hold_flags=False)
            memory.refusal = f"the kernel writes `{name}`, which is a constant"
            tables[name, data] = Buffer(name, 0, len(data), element_bytes, Memory.GM, memory)
        return BufferPointer(tables[name, data], 0)

    def declare(
        self,
        name: str,
        memory: Memory,
        address: IntegerValue,
        size: IntegerValue | None,
        pointee: ctype.Type,
        has_slack: bool = False,
    ) -> BufferPointer:
        """A buffer in one of the core's own memories. With no size, it takes all that is left."""
        spec, start = self.target.memories[memory], int(address)
        limit = spec.usable_bytes(self.launch.entry.uses_simt)
        end, element_bytes = limit if size is None else start + int(size), ctype.size_of(pointee)
        buffer = Buffer(name, start, end - start, element_bytes, memory)
        self.require_aligned(BufferPointer(buffer, start), spec.alignment)
        if start < 0 or end > limit:
            bounds.require_in_memory(f"`{name}` takes up", buffer, start, end, self.target)
            assert spec.bytes is not None
            reserved = f"the last {(spec.bytes - limit) // KIB} KiB of {memory}, which are reserved"
            remedy = f"keep every buffer within the first {limit:,} bytes"
            self.warn("reserved-memory", f"`{name}` reaches into {reserved}", remedy)
        local = self.memories[memory]
        local.declared_end = max(local.declared_end, end)
        if has_slack:
            slack = max(0, min(buffer.size * (element_bytes - 1), limit - end))
            buffer = buffer._replace(size=buffer.size + slack, slack=slack)
        element = ctype.element_of(ctype.innermost_item(pointee)) or U8
        self.tiles.declare(buffer, element.numpy, self.at)
        return BufferPointer(buffer, start)

    def reach(
        self, action: str, buffer: Buffer, start: int, rows: int, row_bytes: int, pitch: int
    ) -> LocalMemory:
        """The memory of a local buffer, with these rows checked for bounds, and allocated."""
        if (address := bounds.first_outside(buffer, start, rows, row_bytes, pitch)) is not None:
            self.report(bounds.out_of_bounds(action, buffer, address))
        memory, end = self.memories[buffer.memory], start + (rows - 1) * pitch + row_bytes
        bounds.require_in_memory(action, buffer, start, end, self.target)
        memory.reserve(end)
        return memory

    def on_tensors(self, effect: Callable[..., Result], *operands: object) -> Result:
        """Make an effect as a call on tensors, which gets the compiler's automatic flags."""
        self._is_on_tensors = self.launch.entry.auto_syncs
        result = effect(*operands)
        self._is_on_tensors = False
        return result

    def _auto_synced(self, task: PipeTask, buffer: Buffer, write: bool) -> PipeTask:
        """The task, after the flags that the compiler puts right before this use of a tensor."""
        for pipe in self.tensor_uses.record(task, buffer, write):
            task = task._replace(after=task.after.join(self.pipes.drained(pipe)))
            self.hold_for(task.pipe, pipe)
        return task

    def hold_for(self, waiting: Pipe, awaited: Pipe) -> None:
        """A flag between two pipes that the vendor's compiler or library sets and waits for."""
        self.pipes.learn(waiting, self.pipes.drained(awaited))
        if self.events is not None:
            flag = SyncEvent(self.steps, self.at, "set", awaited, _AUTOMATIC_FLAG, waiting)
            self.events += [flag, flag._replace(kind="wait")]

    def log_local(self, task: PipeTask, memory: Memory, footprints: Sequence[Footprint]) -> None:
        """Record a task's accesses to one of the core's own memories, and report their race."""
        for footprint in footprints if self._is_on_tensors else ():
            task = self._auto_synced(task, footprint.buffer, footprint.write)
        if race := self.races[memory].record(task, footprints, self.rules.ignore):
            self.report(race)

    def log_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, by: Integers | None = None
    ) -> None:
        """Record an access to GM, and report its race. `by` has the core id of each start."""
        if kind is Kind.READ and buffer.allocation.refusal and self.watched is None:
            return  # nothing may write it, so nothing can race
        if self._is_on_tensors:
            task = self._auto_synced(task, buffer, kind.writes)
        self._record_gm(task, buffer, kind, region, self.core_ids if by is None else by)

    def log_overdue(self) -> None:
        """Log the unsettled accesses again, on tracks of their own, as the core meets the others.

        A track keeps only the latest two cores, whose accesses may be complete while ours are not.
        """
        for log, track, region, stamps in self.unsettled:
            ours = np.isin(Stamps(stamps, self.target.pipes).core_ids, self.core_ids)
            region = region._replace(starts=region.starts[ours])
            log.add(track._replace(is_overdue=True), region, stamps[ours])
        self.unsettled = []

    def report_hazards(self, hazards: Iterable[Hazard], access: GmAccess, buffer: Buffer) -> None:
        aliases = buffer.allocation.aliases
        for hazard in hazards:
            if not (aliases and aliases.has_ended(hazard, buffer)):
                self.report(coherence_fault(hazard, access, buffer, self.launch))

    def store_gm(self, buffer: Buffer, region: Region, data: Bytes) -> None:
        """Write a copy's [core, row, byte] to GM, as the atomic mode says."""
        if self.atomic is None:
            buffer.allocation.store(region, data)
            return
        first, size = int(region.starts[0]), self.atomic[1].bytes
        if region.row_bytes % size or first % size:
            raise bounds.misaligned(buffer, first + region.row_bytes, size)
        if self.watch and self.atomic[0] == "add":
            buffer.allocation.load(region, old := np.empty_like(data))
            self.watch_atomic_add(*(each.view(self.atomic[1].numpy) for each in (old, data)))
        buffer.allocation.combine(region, data, *self.atomic)

    def watch_atomic_add(self, old: Array, added: Array) -> None:
        """The sum is made in GM, so a mark on it has been used at once."""
        assert self.watch is not None
        taint = self.watch.marked(self, "an atomic add", old + added, None, [old, added])
        if taint is not None:
            raise self.origins.fault(int(taint.max()), "reaches GM")

    def acquire(self, task: PipeTask, allocation: GlobalMemory, address: int) -> None:
        """The task reads a flag, so it comes after whatever the flag's writers had completed."""
        if self.watched is not None:
            self.watched.setdefault(allocation, allocation.version)
        for writer, clock in allocation.releases.get(address, {}).items():
            table = clock.as_table([writer], self.launch.core_count)
            self.pipes.learn_table(task.pipe, table, self.core_id)

    def _release(
        self, task: PipeTask, allocation: GlobalMemory, kind: Kind, region: Region
    ) -> None:
        """The task may be writing a flag: leave its clock for the cores that `acquire` it."""
        address = int(region.starts[0])
        if region.rows * region.row_bytes > _LARGEST_FLAG:
            allocation.releases.pop(address, None)
            return
        if kind is Kind.WRITE:
            allocation.releases[address] = {}
        clock = task.after
        if clock.tick_of(task.pipe) == task.tick - 1:  # else an earlier copy may still be under way
            clock = clock.reaching(task.pipe, task.tick)
        allocation.releases.setdefault(address, {})[self.core_id] = clock

    def _record_gm(
        self, task: PipeTask, buffer: Buffer, kind: Kind, region: Region, core_ids: Integers
    ) -> None:
        allocation: GlobalMemory = buffer.allocation
        access = GmAccess(allocation.races, kind, region, core_ids, task)
        if kind is Kind.READ and self.watched is not None:
            self.acquire(task, allocation, int(region.starts[0]))
            if region.rows * region.row_bytes <= _LARGEST_FLAG:
                return self._poll_flag(access, buffer)
        if kind is Kind.ATOMIC and (taint := allocation.undefined_in(region)) is not None:
            origin = self.origins.loaded(int(taint.max()), buffer, task.location)
            fault = self.origins.fault(origin, "is updated atomically")
            self.report(buffer.pinpoint(fault, region.first_address(taint != 0)))
        self._check_order(access, buffer)
        if (aliases := allocation.aliases) and kind.writes:
            aliases.write(buffer, region, self.stamps(access), task)
        elif aliases:
            aliases.read(buffer, self.launch.site_number(task.location))
            if race := aliases.stale_read(buffer, region, task, self.launch.site):
                self.report(race)
        entry = self.launch.entry
        if (kind.writes and entry.polls) or (kind is Kind.ATOMIC and entry.takes_tickets):
            self._release(task, allocation, kind, region)
        return None

    def stamps(self, access: GmAccess) -> Integers:
        return stamps_of(
            access.core_ids, access.task, self.launch.site_number(access.task.location)
        )

    def _check_order(self, access: GmAccess, buffer: Buffer) -> None:
        """Log an access. Report its race, or else what it lacks to be coherent."""
        log, kind, region, _, task = access
        cache, stamps = self.caches.scalar if task.is_cached else None, self.stamps(access)
        hazards = list(access.incomplete())
        if cache and not kind.writes:
            hazards += access.stale(cache)
        entry = self.launch.entry
        if task.is_n_dimensional and (entry.meets_at_barriers or entry.polls):  # else it is a race
            hazards += access.stale(self.caches.n_dimensional)
            self.caches.n_dimensional_read(access)
        if (conflict := log.record(kind, region, stamps, task)) is not None:
            self._report_gm_race(task, buffer, kind, conflict)
        if kind.writes and not (cache and self.caches.is_dirty(access)):  # once is enough
            hazards += access.overwritten_lines(cache)
        self.report_hazards(hazards, access, buffer)
        if cache:
            self.caches.scalar_access(access, buffer)
        if task.pipe is Pipe.S and kind is not Kind.WRITE and self.launch.entry.meets_at_barriers:
            self.unsettled.append((log, Track.of(kind, task), region, stamps))

    def _poll_flag(self, access: GmAccess, buffer: Buffer) -> None:
        """A read that is meant to overlap another core's write, so only its own core binds it.

        Once the loop is over, the core reads data, and the others' writes must be complete too.
        """
        log, _, region, core_ids, task = access
        loop, cache, address = self.loop, self.caches.scalar, int(region.starts[0])
        line = line_of(log, address)
        is_stuck = task.is_cached and loop.looks_again(line, address, task.location)
        hazards = [
            h for h in access.incomplete() if loop.is_over or h.earlier.core_id == self.core_id
        ]
        if task.is_cached and (is_stuck or loop.is_over):
            hazards += access.stale(cache)
        self.report_hazards([*hazards, *access.unseen_flags(is_stuck)], access, buffer)
        whole_line = Region(np.array([line[1]]), 1, SCALAR_LINE_BYTES, 0)
        log.observe(region, whole_line, self.core_id, self.target.pipes)
        if task.pipe is Pipe.S:
            log.add(Track.of(Kind.POLL, task), region, self.stamps(access))
        if task.is_cached:
            # The loop invalidates the line until it holds the value that was just read.
            if not (is_stuck or loop.is_over or line in self.caches.dirty[self.core_id]):
                cache.invalidate(log, region.starts, core_ids)
            cache.access(log, region, core_ids, task._replace(after=self.pipes.drained(Pipe.S)))

    def _report_gm_race(
        self, task: PipeTask, buffer: Buffer, kind: Kind, earlier: Conflict
    ) -> None:
        launch = self.launch
        rival = launch.core_name(earlier.core_id)
        heading = f"the other access, by PIPE_{earlier.pipe.name} of {rival}"
        remedy = (
            "give each core its own elements, use atomic stores (T.atomic_add), "
            "or put SyncAll() between them (T.sync_all)"
        )
        if earlier.core_id == self.core_id:
            rival = f"its PIPE_{earlier.pipe.name}"
            remedy = ordering_remedy(earlier.pipe, task.pipe)
        elif launch.entry.polls:
            remedy = "let the other core signal once its access has finished, and wait for that"
        if step := completion(earlier, task, earlier.core_id == self.core_id):
            remedy += f"; to order them, first {step}"
        if buffer.allocation.aliases:
            remedy += (
                f"; `{buffer.name}` overlaps another argument, so passing a copy may be enough"
            )
        reason = (
            f"{launch.core_name(self.core_id)} {kind.value} `{buffer.name}` on "
            f"PIPE_{task.pipe.name}, and {rival} {earlier.kind.value} the same bytes, with no "
            "order between them"
        )
        fault = Fault("race", reason, location=task.location, remedy=remedy)
        cite(fault, heading, launch.site(earlier.site))
        self.report(buffer.pinpoint(fault, earlier.address))
