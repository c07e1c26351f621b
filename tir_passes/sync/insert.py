"""Order a core's accesses with flags, barriers and fences, wherever two touch the same memory.

Needs: UB addresses, as shared addresses make hazards that names do not show.
Leaves: every flag lowered at the end, on every path; none that the others imply.
"""

from functools import partial

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.atomics import find_atomic_stores
from ascend_lang.tir_passes.ir.cores import for_cube, vector_cores_of
from ascend_lang.tir_passes.ir.ops.lowered import (
    ATOMIC_OFF,
    CORE_ARRIVES,
    CORE_WAITS,
    PAIR_MODE,
    api_stmt,
)
from ascend_lang.tir_passes.ir.ops.notes import in_turn
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK
from ascend_lang.tir_passes.ir.traverse import sequence, with_bodies, with_body
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.sync.checker import OrderChecker
from ascend_lang.tir_passes.sync.fences import add_thread_fences
from ascend_lang.tir_passes.sync.hazards import find_hazards
from ascend_lang.tir_passes.sync.ids import assign_ids
from ascend_lang.tir_passes.sync.indirect import IndirectAccesses
from ascend_lang.tir_passes.sync.placement import candidates
from ascend_lang.tir_passes.sync.program import (
    CUBE_PIPES,
    AnyPipe,
    PipeBody,
    PipeLoop,
    PipeStatement,
    PipeSync,
    SyncPlaces,
)
from ascend_lang.tir_passes.sync.reader import Reader
from ascend_lang.tir_passes.sync.releases import Releases

_SECOND_CORE = 16  # what the cube core adds to a flag's id, to mean its second vector core


def insert_flags(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    atomic = find_atomic_stores(func)
    program = Reader(func, atomic.operations, options.target)
    releases = Releases(func, program)
    indirect = IndirectAccesses(func, program)
    hazards, scatters = indirect.between_scatters(find_hazards(program.uses, indirect.is_promised))
    add_thread_fences(program, hazards, releases)
    checker = partial(OrderChecker, program.root, program.uses, pipes=options.target.pipes)
    ids = assign_ids(program.root, candidates(hazards), checker(hazards), program.manual_ids)
    unordered = [group for group in scatters if not checker(group).holds(ids)]
    words = [stmt for group in unordered for stmt in indirect.guard(group)]
    blocks = block_loop(func)
    # The mode outlives the kernel, and would reach the next one's stores.
    switch_off = api_stmt(ATOMIC_OFF, span=blocks.span) if atomic.left_on else None
    on_cube_too = for_cube(switch_off) if switch_off and vector_cores_of(func) else None
    body = sequence([*words, _Writer(ids).body(program.root), switch_off, on_cube_too])
    return with_body(func, with_body(blocks, body))


def _flag(name: str, flag: PipeSync, number: int | ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    pipe = flag.source if name == "SetFlag" else flag.target
    if not flag.crosses_cores:
        return _on(pipe, api_stmt(name, [f"HardEvent::{flag.event}"], [number], span))
    # The cube core makes this call once for each vector core.
    number = SUB_BLOCK * _SECOND_CORE + number if pipe in CUBE_PIPES else number
    name = CORE_ARRIVES if name == "SetFlag" else CORE_WAITS
    return _on(pipe, api_stmt(name, [PAIR_MODE, f"PIPE_{pipe}"], [number], span))


def _on(pipe: AnyPipe, stmt: tirx.Stmt) -> tirx.Stmt:
    return for_cube(stmt) if pipe in CUBE_PIPES else stmt


class _Writer:
    """Writes a program back as TIR. Within a gap, every set comes before any wait."""

    def __init__(self, ids: dict[PipeSync, range]) -> None:
        self._ids, self._places = ids, SyncPlaces(ids)

    def body(self, body: PipeBody) -> tirx.Stmt:
        parts: list[tirx.Stmt] = []
        for gap, node in enumerate(body.nodes):
            span = node.stmt.span
            waits = self._places.waits[body].get(gap, ())
            if any(sync.is_data_barrier for sync in waits):
                parts.append(api_stmt("DataSyncBarrier", ["MemDsbT::DDR"], [], span))
            parts += self._sets_in(body, gap)
            for sync in waits:
                if not sync.is_barrier:
                    parts.append(_flag("WaitFlag", sync, self._id(sync), span))
                elif not sync.is_data_barrier:
                    barrier = api_stmt("PipeBarrier", [f"PIPE_{sync.source}"], [], span)
                    parts.append(_on(sync.source, barrier))
            if isinstance(node, PipeStatement):
                parts += [*node.preamble, node.stmt]
                continue
            carried = self._places.carried[node] if isinstance(node, PipeLoop) else []
            each = [(flag, number) for flag in carried for number in self._raised(flag)]
            parts += [_flag("SetFlag", flag, number, span) for flag, number in each]
            parts.append(with_bodies(node.stmt, [self.body(inner) for inner in node.bodies]))
            parts += [_flag("WaitFlag", flag, number, span) for flag, number in each]
        return sequence([*parts, *self._sets_in(body, len(body.nodes))])

    def _raised(self, flag: PipeSync) -> list[int]:
        """The ids to set before a flag's loop. One that is a counter is set several times."""
        return list(self._ids[flag]) * (flag.distance if flag.crosses_cores else 1)

    def _sets_in(self, body: PipeBody, gap: int) -> list[tirx.Stmt]:
        flags = [sync for sync in self._places.sets[body].get(gap, ()) if not sync.is_barrier]
        span = body.nodes[max(gap - 1, 0)].stmt.span if flags else None
        return [_flag("SetFlag", flag, self._id(flag), span) for flag in flags]

    def _id(self, flag: PipeSync) -> int | ir.Expr:
        ids, turn = self._ids[flag], flag.turn if flag.distance else flag.body.turn
        if len(ids) == 1 or turn is None:
            return ids.start
        return in_turn(turn, len(ids)) + ids.start
