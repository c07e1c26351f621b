"""Decides how many versions each on-chip buffer has, and gives them addresses.

With two versions, a loop can load the next tile into one while it computes on the other.

Needs: each `AllocBuffer` where its buffer's live range starts.
Leaves: every such allocation outside the regions, with an address that selects this iteration's
version. Buffers overlap only if they are never live together.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, permutations, product

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side, scalar_bodies
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import (
    VARIABLE,
    assign,
    is_on_chip,
    memory_of,
    new_buffer,
    placed_bytes,
    view_bases,
    whole,
)
from ascend_lang.tir_passes.ir.calls import op_name, plain
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.cube import cube_op
from ascend_lang.tir_passes.ir.ops.lowered import UB_ADDRESS, UB_BYTES
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import SIMT, block_loop, is_region, num_stages, regions
from ascend_lang.tir_passes.ir.signature import kernel_name
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.memory.first_fit import (
    LiveRange,
    busiest_moment,
    bytes_used,
    first_fit,
    live_together,
)
from ascend_lang.tir_passes.options import Options

# These are too small for `num_stages`. In any loop, their tiles have two versions if those fit.
_INNERMOST = (Memory.L0A, Memory.L0B, Memory.L0C, Memory.BT)


@dataclass(eq=False)
class _LiveBuffer:
    """One live range of one buffer. Steps number the statements of the kernel in order."""

    allocation: tirx.AllocBuffer
    loops: tuple[tirx.Stmt, ...]  # around it, within one core
    first: int
    last: int
    version_bytes: int  # of one version, aligned
    body_steps: list[int]  # the first and last step of the body that allocates it
    copied: bool = False  # by DMA
    starts_defined: bool | None = None  # its first use overwrites or forgets all of it
    by_cube: bool = False  # one of the cube's operations writes it
    is_doubled: bool = False  # see `_INNERMOST`
    address: int = field(default=0, init=False)

    @property
    def buffer(self) -> ir.Var:
        return self.allocation.buffer

    @property
    def memory(self) -> Memory | None:
        return memory_of(self.buffer)

    @property
    def pipelines(self) -> list[tirx.For]:
        return [loop for loop in self.loops if isinstance(loop, tirx.For) and num_stages(loop) > 1]

    @property
    def versions(self) -> int:
        if not self.loops:
            return 1
        stages = num_stages(self.pipelines[-1]) if self.copied and self.pipelines else 1
        stages = 1 + self.is_doubled if self.memory in _INNERMOST else stages
        return notes.copies_of(self.allocation) or stages

    @property
    def live_range(self) -> LiveRange:
        # While one iteration works, others are filling or emptying their own versions.
        first, last = self.body_steps if self.versions > 1 else (self.first, self.last)
        return LiveRange(self.versions * self.version_bytes, first, last)

    @cached_property
    def origin(self) -> tuple[object, ...]:
        """Equal for all live ranges of one of the user's buffers."""
        return self.buffer.name, *locations(self.allocation)


def plan_ub(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    func = rewrite_scalar_side(func, _allocate_outside)
    buffers, has_simt = _live_buffers(func, options.target), bool(regions(func.body, SIMT))
    used = {Memory.UB: 0}
    for memory, spec in options.target.memories.items():
        if own := [live for live in buffers if live.memory is memory]:
            used[memory] = _place(func, own, spec.usable_bytes(has_simt))
    blocks = block_loop(func)
    body = _AddressWriter(buffers).block(blocks.body, None, [])
    func = traverse.with_body(func, traverse.with_body(blocks, body))
    return func.with_attr(UB_BYTES, used[Memory.UB])


def _place(func: tirx.PrimFunc, buffers: list[_LiveBuffer], room: int) -> int:
    """Give the buffers of one memory the fastest plan that fits. Returns the bytes it takes."""
    may_double = buffers[0].memory in _INNERMOST
    for keeps_apart, doubles in product((True, False), (True, False) if may_double else (False,)):
        for live in buffers:
            live.is_doubled = doubles
        ranges = [live.live_range for live in buffers]
        rivals = live_together(ranges)
        rivals = _also_within_pipelines(rivals, buffers) if keeps_apart else rivals
        addresses = first_fit(ranges, rivals)
        if (needed := bytes_used(ranges, addresses)) <= room:
            for live, address in zip(buffers, addresses, strict=True):
                live.address = address
            return needed
    raise _overflow(func, buffers, needed, room)


def _also_within_pipelines(rivals: list[set[int]], buffers: list[_LiveBuffer]) -> list[set[int]]:
    """Add the pairs that would stall a pipelined loop if they shared memory: one is used by DMA."""
    in_pipeline: dict[tirx.For, list[int]] = defaultdict(list)
    for position, live in enumerate(buffers):
        if loops := live.loops if live.memory in _INNERMOST else live.pipelines:
            in_pipeline[loops[0]].append(position)
    more = [set(each) for each in rivals]
    for positions in in_pipeline.values():
        for j, k in permutations(positions, 2):
            is_other = buffers[j].memory in _INNERMOST or buffers[j].origin != buffers[k].origin
            if (buffers[j].copied or buffers[k].copied) and is_other:
                more[j].add(k)
    return more


def _is_allocation(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.AllocBuffer) and is_on_chip(stmt.buffer)


def _allocate_outside(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
    allocations = traverse.collect(stmt, tirx.AllocBuffer) if is_region(stmt) else []
    if not (inner := list(filter(_is_allocation, allocations))):
        return stmt
    # Nothing but this region uses them, so further versions would gain nothing.
    outside = [traverse.annotated(each, {notes.COPIES: 1}) for each in inner]
    rule = tirx.AllocBuffer, lambda each: traverse.sequence([]) if _is_allocation(each) else each
    return traverse.sequence([*outside, traverse.rewrite(stmt, rule)])


def _live_buffers(func: tirx.PrimFunc, target: Target) -> list[_LiveBuffer]:
    """Every on-chip buffer that is used, with the steps of the program at which it is live."""
    bases, steps = view_bases(func), count()
    buffers: dict[ir.Var, _LiveBuffer] = {}

    def walk(body: tirx.Stmt, loops: tuple[tirx.Stmt, ...]) -> set[ir.Var]:
        body_steps, own, used = [next(steps)], set(), set()
        for stmt in traverse.statements(body):
            step, bodies = next(steps), scalar_bodies(stmt, Facts())
            if _is_allocation(stmt):
                own.add(stmt.buffer)
                size = placed_bytes(stmt.buffer, target)
                buffers[stmt.buffer] = _LiveBuffer(stmt, loops, step, step, size, body_steps)
                continue
            inner = (*loops, stmt) if isinstance(stmt, tirx.For | tirx.While) else loops
            uses = {var for nested, _ in bodies for var in walk(nested, inner)}
            if not bodies and not isinstance(stmt, tirx.DeclBuffer):
                uses = {bases.get(var, var) for var in traverse.variables(stmt)} & buffers.keys()
            op = cube_op(stmt)
            for var in uses if op or isinstance(tile_op(stmt), Copy) else ():
                buffers[var].copied = True
            if op and (written := bases.get(op.dst.source, op.dst.source)) in buffers:
                buffers[written].by_cube = True
            end = next(steps)
            for var in uses & own:
                buffers[var].last = end
                if buffers[var].starts_defined is None:
                    buffers[var].starts_defined = _replaces_all(stmt, var)
            used |= uses
        body_steps.append(next(steps))
        return used

    walk(block_loop(func).body, ())
    return list(buffers.values())


def _replaces_all(stmt: tirx.Stmt, buffer: ir.Var) -> bool:
    if isinstance(copy := tile_op(stmt), Copy):
        return traverse.same(copy.dst, whole(buffer))
    return op_name(stmt) == notes.FORGET and traverse.same(stmt.value.args[0], whole(buffer))


class _AddressWriter:
    """Writes the plan into the TIR."""

    def __init__(self, buffers: list[_LiveBuffer]) -> None:
        self._buffers = {live.buffer: live for live in buffers}

    def block(
        self, body: tirx.Stmt, counter: ir.Var | None, before_loops: list[tirx.Stmt], depth: int = 0
    ) -> tirx.Stmt:
        """`counter` already counts the runs of this body, if there is one that does."""
        parts, stmts = [], traverse.statements(body)
        own = [self._buffers[stmt.buffer] for stmt in stmts if _is_allocation(stmt)]
        if rotating := [live for live in own if live.versions > 1]:
            span = rotating[0].loops[-1].span
            if counter is None:
                turns = new_buffer("turns", [1], "uint32", VARIABLE, span)
                counter, zero = ir.Var("turn", "uint32"), tirx.const(0, "uint32")
                before_loops += [tirx.AllocBuffer(turns, span=span), assign(turns, zero, span)]
                parts += [tirx.Bind(counter, turns[0], span), assign(turns, counter + 1, span)]
            parts.append(notes.turn(counter, span))
        for stmt in stmts:
            if _is_allocation(stmt):
                parts += self._allocate(self._buffers[stmt.buffer], counter)
            elif bodies := scalar_bodies(stmt, Facts()):
                repeats = isinstance(stmt, tirx.For | tirx.While)
                outermost = repeats and depth == 0
                counts = stmt.loop_var if outermost and isinstance(stmt, tirx.For) else None
                setup = [] if outermost else before_loops
                placed = [self.block(inner, counts, setup, depth + repeats) for inner, _ in bodies]
                parts += [*(setup if outermost else ()), traverse.with_bodies(stmt, placed)]
            else:
                parts.append(stmt)
        return traverse.sequence(parts)

    def _allocate(self, live: _LiveBuffer, turn: ir.Var | None) -> list[tirx.Stmt]:
        address, span = as_index(live.address), live.allocation.span
        if live.versions > 1:
            assert turn is not None
            address = notes.in_turn(turn, live.versions) * live.version_bytes + live.address
        annotations = {UB_ADDRESS: address, notes.BASE: live.address, notes.COPIES: live.versions}
        allocation = tirx.AllocBuffer(live.buffer, annotations, span)
        # A vector core cannot mark what another core may already be writing.
        is_marked = live.starts_defined is False and live.memory is Memory.UB and not live.by_cube
        if not is_marked or not (live.loops or self._follows_another(live)):
            return [allocation]
        return [allocation, notes.forget(whole(live.buffer), span)]

    def _follows_another(self, live: _LiveBuffer) -> bool:
        return any(
            other.first < live.first
            and other.memory is live.memory
            and other.address < live.address + live.live_range.size
            and live.address < other.address + other.live_range.size
            for other in self._buffers.values()
        )


def _size(size: int) -> str:
    return f"{size / KIB:.2f}".rstrip("0").rstrip(".") + " KiB" if size >= KIB else f"{size} B"


def _overflow(
    func: tirx.PrimFunc, buffers: list[_LiveBuffer], needed: int, room: int
) -> KernelError:
    together = [buffers[k] for k in busiest_moment([live.live_range for live in buffers])]
    ranked = sorted(buffers, key=lambda live: (live not in together, -live.live_range.size))
    listed: dict[tuple[object, ...], str] = {}
    for live in ranked:
        versions = f"{live.versions} copies" if live.versions > 1 else "1 copy"
        entry = f"`{live.buffer.name}`: {_size(live.live_range.size)}"
        entry += f" ({versions} of {_size(live.version_bytes)})"
        entry += "" if live in together else ", live at another time"
        entry += "".join(f", at {line}" for line in locations(live.allocation)[-1:])
        listed.setdefault(live.origin, entry)
    spills = [
        live for live in ranked if live in together and notes.SPILL in live.allocation.annotations
    ]
    tiles = sum(live.live_range.size for live in together if live not in spills)
    culprit, details, remedies = ranked[0], list(listed.values()), []
    if spills and tiles <= room:
        culprit = spills[0]
        contents, remedy = plain(culprit.allocation.annotations[notes.SPILL])
        details.insert(0, f"{_size(culprit.live_range.size)} of it is for {contents}")
        remedies.append(remedy)
    if tiles >= needed - room or not remedies:
        remedies.append(f"free {_size(needed - room)} with smaller tiles")
    if any(live.versions > 1 for live in together):
        remedies.append("keep fewer copies, with `num_stages` or T.annotate_buffer_versions")
    in_ub = (memory := culprit.memory) is Memory.UB
    limit = f"{_size(room)} with SIMT" if in_ub and regions(func.body, SIMT) else _size(room)
    return error_at(
        culprit.allocation,
        "ub-overflow" if in_ub else "cube-overflow",
        f"`{kernel_name(func)}` needs {_size(needed)} of {memory}; this chip offers {limit}",
        details=details,
        help=", or ".join(remedies),
    )
