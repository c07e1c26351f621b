"""Decide how many copies each UB buffer has, and where they lie.

Needs: each `AllocBuffer` where its buffer's life starts.
Leaves: every UB allocation outside the regions, with an address that selects this iteration's
copy. Buffers overlap only if they are never live together.
"""

from dataclasses import dataclass, field
from itertools import count

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.target import KIB, Memory, MemorySpec
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side, scalar_bodies, with_bodies
from ascend_lang.tir_passes.ir.buffers import (
    UB,
    VARIABLE,
    new_buffer,
    scope_of,
    storage_bytes,
    view_bases,
    whole,
)
from ascend_lang.tir_passes.ir.calls import op_name
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.lowered import UB_ADDRESS, UB_BYTES
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import SIMT, block_loop, is_region, num_stages, regions
from ascend_lang.tir_passes.ir.signature import kernel_name
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    rewrite,
    same,
    sequence,
    statements,
    variables,
    with_body,
)
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.memory.first_fit import Life, busiest_moment, extent, first_fit
from ascend_lang.tir_passes.options import Options


@dataclass(eq=False)
class _Tenant:
    """One life of one buffer."""

    allocation: tirx.AllocBuffer
    loops: tuple[tirx.Stmt, ...]  # around it, within one core
    first: int
    last: int
    copy_bytes: int  # of one copy, aligned
    body_steps: list[int]  # the first and last step of the body that allocates it
    copied: bool = False  # by DMA
    starts_defined: bool | None = None  # its first use overwrites or forgets all of it
    address: int = field(default=0, init=False)

    @property
    def buffer(self) -> ir.Var:
        return self.allocation.buffer

    @property
    def pipelines(self) -> list[tirx.For]:
        return [loop for loop in self.loops if isinstance(loop, tirx.For) and num_stages(loop) > 1]

    @property
    def copies(self) -> int:
        if not self.loops:
            return 1
        stages = num_stages(self.pipelines[-1]) if self.copied and self.pipelines else 1
        return notes.copies_of(self.allocation) or stages

    @property
    def life(self) -> Life:
        # While one iteration works, others are filling or emptying their own copies.
        first, last = self.body_steps if self.copies > 1 else (self.first, self.last)
        return Life(self.copies * self.copy_bytes, first, last)

    @property
    def origin(self) -> tuple[object, ...]:
        """Equal for all lives of one of the user's buffers."""
        return self.buffer.name, *locations(self.allocation)

    def slows(self, other: "_Tenant") -> bool:
        """Whether sharing memory with `other` would stall a pipeline."""
        pipeline = set(self.pipelines).intersection(other.pipelines)
        return bool(pipeline) and (self.copied or other.copied) and self.origin != other.origin


def plan_ub(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    func = rewrite_scalar_side(func, _allocate_outside)
    memory, has_simt = options.target.memories[Memory.UB], bool(regions(func.body, SIMT))
    tenants = _survey(func, memory)
    lives = [tenant.life for tenant in tenants]
    room = memory.usable_bytes(has_simt)
    addresses = first_fit(
        lives, lambda j, k: lives[j].meets(lives[k]) or tenants[j].slows(tenants[k])
    )
    if extent(lives, addresses) > room:
        addresses = first_fit(lives, lambda j, k: lives[j].meets(lives[k]))
    needed = extent(lives, addresses)
    if needed > room:
        raise _overflow(func, tenants, needed, room)
    for tenant, address in zip(tenants, addresses, strict=True):
        tenant.address = address
    blocks = block_loop(func)
    body = _Placer(tenants).block(blocks.body, None, [])
    return with_body(func, with_body(blocks, body)).with_attr(UB_BYTES, needed)


def _is_ub_allocation(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.AllocBuffer) and scope_of(stmt.buffer) == UB


def _allocate_outside(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
    inner = (
        list(filter(_is_ub_allocation, collect(stmt, tirx.AllocBuffer))) if is_region(stmt) else []
    )
    if not inner:
        return stmt
    region = rewrite(
        stmt, (tirx.AllocBuffer, lambda s: sequence([]) if _is_ub_allocation(s) else s)
    )
    # Nothing but this region uses them, so further copies would gain nothing.
    return sequence(
        [*(tirx.AllocBuffer(s.buffer, {notes.COPIES: 1}, s.span) for s in inner), region]
    )


def _survey(func: tirx.PrimFunc, memory: MemorySpec) -> list[_Tenant]:
    """Every UB buffer that is used, with the steps of the program that it lives through."""
    bases, steps = view_bases(func), count()
    tenants: dict[ir.Var, _Tenant] = {}

    def walk(body: tirx.Stmt, loops: tuple[tirx.Stmt, ...]) -> set[ir.Var]:
        body_steps, own, used = [next(steps)], set(), set()
        for stmt in statements(body):
            step, bodies = next(steps), scalar_bodies(stmt, Facts())
            if _is_ub_allocation(stmt):
                own.add(stmt.buffer)
                size = memory.aligned(storage_bytes(stmt.buffer))
                tenants[stmt.buffer] = _Tenant(stmt, loops, step, step, size, body_steps)
                continue
            inner = (*loops, stmt) if isinstance(stmt, tirx.For | tirx.While) else loops
            uses = {var for nested, _ in bodies for var in walk(nested, inner)}
            if not bodies and not isinstance(stmt, tirx.DeclBuffer):
                uses = {bases.get(var, var) for var in variables(stmt)}.intersection(tenants)
            for var in uses if isinstance(tile_op(stmt), Copy) else ():
                tenants[var].copied = True
            end = next(steps)
            for var in uses & own:
                tenants[var].last = end
                if tenants[var].starts_defined is None:
                    tenants[var].starts_defined = _replaces_all(stmt, var)
            used |= uses
        body_steps.append(next(steps))
        return used

    walk(block_loop(func).body, ())
    return list(tenants.values())


def _replaces_all(stmt: tirx.Stmt, buffer: ir.Var) -> bool:
    if isinstance(copy := tile_op(stmt), Copy):
        return same(copy.dst, whole(buffer))
    return op_name(stmt) == notes.FORGET and same(stmt.value.args[0], whole(buffer))


class _Placer:
    """Writes the plan into the TIR."""

    def __init__(self, tenants: list[_Tenant]) -> None:
        self._tenants = {tenant.buffer: tenant for tenant in tenants}

    def block(
        self, body: tirx.Stmt, counter: ir.Var | None, before_loops: list[tirx.Stmt], depth: int = 0
    ) -> tirx.Stmt:
        """`counter` already counts the runs of this body, if there is one that does."""
        parts, stmts = [], statements(body)
        own = [self._tenants[stmt.buffer] for stmt in stmts if _is_ub_allocation(stmt)]
        if rotating := [tenant for tenant in own if tenant.copies > 1]:
            span = rotating[0].loops[-1].span
            if counter is None:
                turns, counter = (
                    new_buffer("turns", [1], "uint32", VARIABLE, span),
                    ir.Var("turn", "uint32"),
                )
                before_loops += [
                    tirx.AllocBuffer(turns, span=span),
                    tirx.BufferStore(turns, tirx.const(0, "uint32"), [0], span=span),
                ]
                parts += [
                    tirx.Bind(counter, turns[0], span),
                    tirx.BufferStore(turns, counter + 1, [0], span=span),
                ]
            parts.append(notes.turn(counter, span))
        for stmt in stmts:
            if _is_ub_allocation(stmt):
                parts += self._allocate(self._tenants[stmt.buffer], counter)
            elif bodies := scalar_bodies(stmt, Facts()):
                repeats = isinstance(stmt, tirx.For | tirx.While)
                outermost = repeats and depth == 0
                counts = stmt.loop_var if outermost and isinstance(stmt, tirx.For) else None
                setup = [] if outermost else before_loops
                placed = [
                    self.block(nested, counts, setup, depth + repeats) for nested, _ in bodies
                ]
                parts += [*(setup if outermost else ()), with_bodies(stmt, placed)]
            else:
                parts.append(stmt)
        return sequence(parts)

    def _allocate(self, tenant: _Tenant, turn: ir.Var | None) -> list[tirx.Stmt]:
        address, span = as_index(tenant.address), tenant.allocation.span
        if tenant.copies > 1:
            assert turn is not None
            address = notes.in_turn(turn, tenant.copies) * tenant.copy_bytes + tenant.address
        annotations = {UB_ADDRESS: address, notes.BASE: tenant.address, notes.COPIES: tenant.copies}
        allocation = tirx.AllocBuffer(tenant.buffer, annotations, span)
        if tenant.starts_defined is not False or not (
            tenant.loops or self._follows_another(tenant)
        ):
            return [allocation]
        return [allocation, notes.forget(whole(tenant.buffer), span)]

    def _follows_another(self, tenant: _Tenant) -> bool:
        return any(
            other.first < tenant.first
            and other.address < tenant.address + tenant.life.size
            and tenant.address < other.address + other.life.size
            for other in self._tenants.values()
        )


def _size(size: int) -> str:
    return f"{size / KIB:.2f}".rstrip("0").rstrip(".") + " KiB" if size >= KIB else f"{size} B"


def _overflow(func: tirx.PrimFunc, tenants: list[_Tenant], needed: int, room: int) -> KernelError:
    together = [tenants[k] for k in busiest_moment([tenant.life for tenant in tenants])]
    ranked = sorted(tenants, key=lambda tenant: (tenant not in together, -tenant.life.size))
    listed: dict[tuple[object, ...], str] = {}
    for tenant in ranked:
        copies = f"{tenant.copies} copies" if tenant.copies > 1 else "1 copy"
        entry = f"`{tenant.buffer.name}`: {_size(tenant.life.size)}"
        entry += f" ({copies} of {_size(tenant.copy_bytes)})"
        entry += "" if tenant in together else ", live at another time"
        listed.setdefault(
            tenant.origin, ", at ".join([entry, *map(str, locations(tenant.allocation)[-1:])])
        )
    remedies = [f"free {_size(needed - room)} with smaller tiles"]
    if any(tenant.copies > 1 for tenant in together):
        remedies.append("keep fewer copies, with `num_stages` or T.annotate_buffer_versions")
    limit = f"{_size(room)} with SIMT" if regions(func.body, SIMT) else _size(room)
    return error_at(
        ranked[0].allocation,
        "ub-overflow",
        f"`{kernel_name(func)}` needs {_size(needed)} of UB; this chip offers {limit}",
        details=list(listed.values()),
        help=", or ".join(remedies),
    )
