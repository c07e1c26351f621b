"""Read placed TIR into the flag planner's program."""

from collections import defaultdict
from collections.abc import Mapping

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import BLOCK_BYTES, FLAG_IDS
from ascend_lang.hardware.target import Pipe
from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.clipping import in_gm
from ascend_lang.tir_passes.analysis.effects import Footprints, is_memory
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, storage_bytes
from ascend_lang.tir_passes.ir.calls import attribute, op_name, plain
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.lowered import ALL_CORES_BARRIER, API
from ascend_lang.tir_passes.ir.ops.notes import COORDINATES, coordinates_of
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import block_loop, is_region
from ascend_lang.tir_passes.ir.traverse import collect, statements, variables
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.memory.copies.bursts import (
    block_elements,
    has_aligned_rows,
    owns_blocks,
)
from ascend_lang.tir_passes.sync.program import (
    Body,
    Branch,
    Loop,
    Node,
    Storage,
    Task,
    Use,
)

_Path = tuple[tuple[Body, int], ...]
_Touch = tuple[ir.Var, Box, bool]  # a buffer, a part of it, and whether that is written
_UNBOUNDED = 2**31


class Reader:
    """`root` is the kernel of one core, and `uses` all its accesses in the order of the text."""

    def __init__(self, func: tirx.PrimFunc, atomic: Mapping[tirx.Stmt, str]) -> None:
        self.uses: list[Use] = []
        self.manual_ids: dict[str, set[int]] = defaultdict(set)  # by event
        self._footprints = Footprints(func)
        self._atomic = atomic
        self._storage: dict[ir.Var, Storage] = defaultdict(Storage)
        self._declared: list[_Touch] = []
        blocks = block_loop(func)
        self.root = self._body(blocks.body, Facts.of_kernel(func).inside(blocks), (), ())

    def _body(self, stmts: tirx.Stmt, facts: Facts, loops: tuple[Loop, ...], path: _Path) -> Body:
        body = Body(loops)
        for stmt in statements(stmts):
            if not self._take_note(stmt, body):
                body.nodes.append(self._node(stmt, facts, (*path, (body, len(body.nodes)))))
        return body

    def _take_note(self, stmt: tirx.Stmt, body: Body) -> bool:
        """Take in a statement that only informs this pass, if it is one."""
        name = op_name(stmt)
        if name == notes.TURN:
            (body.turn,) = stmt.value.args
        elif name == COORDINATES:
            body.loops[-1].coordinates = tuple(c for c, _ in coordinates_of(body.loops[-1].stmt))
        elif name == notes.ACCESSES:
            declared = notes.declared_accesses(stmt)
            self._declared = [
                (part.source, boxes.box_of(part), writes) for part, writes in declared
            ]
        return name in (notes.TURN, COORDINATES, notes.ACCESSES)

    def _node(self, stmt: tirx.Stmt, facts: Facts, path: _Path) -> Node:
        body, bodies = path[-1][0], scalar_bodies(stmt, facts)
        if isinstance(stmt, tirx.For | tirx.While):
            counted = isinstance(stmt, tirx.For)
            least, most = facts.extremes(stmt.extent) if counted else (0, _UNBOUNDED)
            loop = Loop(stmt, least < 1, most)
            loop.variables = {inner.loop_var for inner in collect(stmt, tirx.For)}
            loop.variables.update(bind.var for bind in collect(stmt, tirx.Bind))
            loop.bodies = [self._body(*bodies[0], (*body.loops, loop), path)]
            return loop
        if bodies:
            return Branch(stmt, [self._body(*arm, body.loops, path) for arm in bodies])
        if isinstance(stmt, tirx.AllocBuffer) and scope_of(stmt.buffer) == UB:
            self._allocate(stmt, body)
        pipe, touches = self._touches(stmt, facts)
        mode = self._atomic.get(stmt)
        task = Task(stmt, drains=self._manual_sync(stmt, facts))
        for buffer, box, writes in touches:
            base = self._footprints.base(buffer)
            box = self._footprints.box_in_base(buffer, box) or boxes.whole_box(base)
            atomic = mode if writes else None
            use = Use(len(self.uses), pipe, self._storage[base], box, writes, atomic, facts, path)
            self.uses.append(use)
            task.uses.append(use)
            _note_periods(use)
        return task

    def _allocate(self, allocation: tirx.AllocBuffer, body: Body) -> None:
        copies, size = notes.copies_of(allocation) or 1, storage_bytes(allocation.buffer)
        start = plain(allocation.annotations[notes.BASE])
        addresses = range(start, start + copies * (size + -size % BLOCK_BYTES))
        self._storage[allocation.buffer] = Storage(addresses, copies, body if copies > 1 else None)
        body.copies = max(body.copies, copies)

    def _touches(self, stmt: tirx.Stmt, facts: Facts) -> tuple[Pipe, list[_Touch]]:
        if is_region(stmt):
            declared, self._declared = self._declared, []
            known = {buffer for buffer, _, _ in declared}
            mentioned = dict.fromkeys(
                map(self._footprints.base, filter(is_memory, variables(stmt)))
            )
            own = [(var, boxes.whole_box(var), True) for var in mentioned if var not in known]
            return "V", [touch for touch in declared if touch[0] in mentioned] + own
        if isinstance(copy := tile_op(stmt), Copy):
            loads = in_gm(copy.src)
            written = _blocks_around(copy.dst, facts) if loads else boxes.box_of(copy.dst)
            source = copy.src.source, boxes.box_of(copy.src), False
            return "MTE2" if loads else "MTE3", [source, (copy.dst.source, written, True)]
        effects = self._footprints.of(stmt, facts)
        reads = [(access.buffer, access.box, False) for access in effects.reads]
        return "S", reads + [(access.buffer, access.box, True) for access in effects.writes]

    def _manual_sync(self, stmt: tirx.Stmt, facts: Facts) -> tuple[Pipe, ...]:
        """Keep clear of the ids of the user's own flags. Gives the pipes that a barrier drains."""
        if op_name(stmt) != API:
            return ()
        name, template = attribute(stmt.value, "name"), attribute(stmt.value, "template")
        if name in ("SetFlag", "WaitFlag"):
            least, most = facts.extremes(stmt.value.args[0])
            ids = range(max(least, 0), min(most + 1, FLAG_IDS))
            self.manual_ids[template[0].removeprefix("HardEvent::")].update(ids)
        if name == ALL_CORES_BARRIER or (name, template) == ("PipeBarrier", ("PIPE_ALL",)):
            return tuple(Pipe)
        return tuple(p for p in tuple(Pipe) if (name, template) == ("PipeBarrier", (f"PIPE_{p}",)))


def _blocks_around(tile: ir.TensorRegion, facts: Facts) -> Box:
    """All that a load into `tile` overwrites."""
    box, block = boxes.box_of(tile), block_elements(tile.source)
    if owns_blocks(tile, facts):
        return box
    if not has_aligned_rows(tile.source):
        return boxes.whole_box(tile.source)
    start, end = box[-1]
    return (*box[:-1], boxes.interval(start // block * block, (end + (block - 1)) // block * block))


def _note_periods(use: Use) -> None:
    """Find indices like `i % 2`, by which the user rotates through the parts of a buffer."""
    if use.storage.addresses is None:
        return
    starts = [axis.start for axis in use.box if not isinstance(axis.start, int)]
    for wrap in collect(starts, (tirx.FloorMod, ir.prim.BitwiseAnd)):
        period = (known_int(wrap.b) or 0) + isinstance(wrap, ir.prim.BitwiseAnd)
        for loop in use.loops:
            if isinstance(loop.stmt, tirx.For) and loop.stmt.loop_var in set(variables(wrap.a)):
                loop.period = max(loop.period, min(period, FLAG_IDS))
