"""Reads TIR, once its buffers have addresses, into the flag planner's program.

By then the regions are lowered, so an earlier pass notes before each what it reads and writes.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import FLAG_IDS, PAIR_FLAG_IDS
from ascend_lang.hardware.target import Memory, Pipe, Target
from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.accesses import Access, accesses
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side, scalar_bodies
from ascend_lang.tir_passes.ir import fractals
from ascend_lang.tir_passes.ir.buffers import is_memory, is_on_chip, memory_of, placed_bytes
from ascend_lang.tir_passes.ir.calls import attribute, attributes, op_name, plain
from ascend_lang.tir_passes.ir.cores import is_for_cube
from ascend_lang.tir_passes.ir.mesh import MESH_PARAMETERS
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.ops.cube import CubeOp, Product, Transfer, cube_op
from ascend_lang.tir_passes.ir.ops.lowered import (
    ALL_CORES_BARRIER,
    API,
    CORE_ARRIVES,
    CORE_WAITS,
    VECTOR_PIPE_CALLS,
    called,
)
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import block_loop, is_region
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    defined_variables,
    free_variables,
    sequence,
    statements,
    variables,
)
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.memory.copies import bursts
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.sync import program

_Path = program.PipePath
_UNBOUNDED = 2**31
_LEAST_FRACTALS = 10  # in a result that the next product may add to without a barrier


class Reader:
    """`root` is the kernel of one core, and `uses` all its accesses in the order of the text."""

    def __init__(
        self, func: tirx.PrimFunc, atomic: Mapping[tirx.Stmt, str], target: Target
    ) -> None:
        self.uses: list[program.PipeUse] = []
        self.tasks: list[program.PipeStatement] = []
        self.manual_ids: dict[str, set[int]] = defaultdict(set)  # by event
        self._effects, self._target = EffectAnalysis(func), target
        self.context, self._atomic = self._effects.context, atomic
        self._storage: dict[ir.Var, program.Storage] = {}
        self._note: tirx.Stmt = sequence([])  # of what the next region reads and writes
        self._blocks = blocks = block_loop(func)
        self.root = self._body(blocks.body, Facts.of_kernel(func).inside(blocks), (), ())

    def _body(
        self, stmts: tirx.Stmt, facts: Facts, loops: tuple[program.PipeLoop, ...], path: _Path
    ) -> program.PipeBody:
        body = program.PipeBody(loops, len(self.uses))
        for stmt in statements(stmts):
            if not self._take_note(stmt, body):
                body.nodes.append(self._node(stmt, facts, (*path, (body, len(body.nodes)))))
        return body

    def _take_note(self, stmt: tirx.Stmt, body: program.PipeBody) -> bool:
        """Record a note that an earlier pass left for this one. False if `stmt` is no such note."""
        name = op_name(stmt)
        if name == notes.TURN:
            (body.turn,) = stmt.value.args
        elif name == notes.LAG:  # it stays, for `cube/pipelining.py`
            body.lag = int(stmt.value.args[0])
        elif name == notes.ACCESSES:
            self._note = stmt
        elif name == notes.NO_CONFLICT:
            tensor = self.context.base(stmt.value.args[0])
            body.promises.append(program.Promise(tensor, **attributes(stmt.value)))
        return name in (notes.TURN, notes.COORDINATES, notes.ACCESSES, notes.NO_CONFLICT)

    def _node(self, stmt: tirx.Stmt, facts: Facts, path: _Path) -> program.PipeNode:
        body, bodies = path[-1][0], scalar_bodies(stmt, facts)
        if isinstance(stmt, tirx.For | tirx.While):
            counted = isinstance(stmt, tirx.For)
            least, most = facts.extremes(stmt.extent) if counted else (0, _UNBOUNDED)
            least = min(least, 1) if collect(stmt, tirx.Break) else least
            loop, first = program.PipeLoop(stmt, least, most), len(self.uses)
            loop.bodies = [self._body(*bodies[0], (*body.loops, loop), path)]
            loop.numbers = range(first, len(self.uses))
            return loop
        if bodies:
            return program.PipeBranch(stmt, [self._body(*arm, body.loops, path) for arm in bodies])
        if isinstance(stmt, tirx.AllocBuffer) and is_on_chip(stmt.buffer):
            self._allocate(stmt, body)
        pipe, found = self._accesses(stmt, Context(self.context.bases, facts), body)
        drains = self._manual_sync(stmt, facts)
        self.tasks.append(task := program.PipeStatement(stmt, path, len(self.uses), drains=drains))
        for access in found:
            storage = self._storage.setdefault(access.base, program.Storage(_memory(access.base)))
            atomic = self._atomic.get(stmt) if access.writes else None
            atomic = _in_order_by_itself(stmt, access) or atomic
            use = program.PipeUse(len(self.uses), pipe, storage, access, atomic, path)
            use.needs_barrier = use.is_scalar_in_gm and access.writes
            self.uses.append(use)
            task.uses.append(use)
            _note_periods(use)
        return task

    def _allocate(self, allocation: tirx.AllocBuffer, body: program.PipeBody) -> None:
        buffer, versions = allocation.buffer, notes.copies_of(allocation) or 1
        memory, start = _memory(buffer), plain(allocation.annotations[notes.BASE])
        size = placed_bytes(buffer, self._target)
        addresses = range(start, start + versions * size)
        self._storage[buffer] = program.Storage(
            memory, addresses, versions, body if versions > 1 else None
        )
        body.versions = max(body.versions, versions)

    def _accesses(
        self, stmt: tirx.Stmt, context: Context, body: program.PipeBody
    ) -> tuple[program.AnyPipe, list[Access]]:
        """The pipe that runs a statement, and what it touches."""
        if is_region(stmt):
            return Pipe.V, self._of_region(stmt, context)
        if (op := cube_op(stmt)) is not None:
            return self._cube_pipe(op), [
                self._reached(op, each) for each in accesses(stmt, context)
            ]
        if isinstance(copy := tile_op(stmt), Copy):
            route = self._target.route(_memory(copy.src.source), _memory(copy.dst.source))
            assert route is not None, "a copy was not staged for DMA"
            *_, read, write = accesses(stmt, context)
            if is_on_chip(write.buffer):
                write = replace(write, footprint=_blocks_around(copy.dst, context.facts))
            return route.pipe, [self._comparable(read), self._comparable(write)]
        effects = self._effects.of(stmt, context.facts)
        found = effects.reads + effects.writes
        on_chip = [replace(each, context=context) for each in found if is_on_chip(each.buffer)]
        in_gm = self._in_gm(stmt, context, body) if len(on_chip) < len(found) else []
        return Pipe.V if called(stmt) in VECTOR_PIPE_CALLS else Pipe.S, on_chip + in_gm

    def _cube_pipe(self, op: CubeOp) -> program.AnyPipe:
        if isinstance(op, Product):
            return Pipe.M
        source = _memory(op.src.source) if isinstance(op, Transfer) else Memory.GM
        route = self._target.route(source, _memory(op.dst.source))
        assert route is not None, "the language allows only these routes"
        return program.CubePipe.MTE2 if route.pipe is Pipe.MTE2 else route.pipe

    def _reached(self, op: CubeOp, access: Access) -> Access:
        """An access of one of the cube's operations, with the padding that it also touches."""
        if is_on_chip(access.buffer):
            tiles = [op.dst] if access.writes else op.reads
            tile = next(each for each in tiles if each.source.same_as(access.buffer))
            access = replace(access, footprint=boxes.box_of(fractals.reach(op, tile)))
        return self._comparable(access)

    def _comparable(self, access: Access) -> Access:
        """A copy's box in the base buffer. A reshaped tensor keeps its own, which is smaller."""
        is_reshaped = not (is_on_chip(access.buffer) or access.has_base_layout)
        shape = variables(list(access.buffer.shape)) if is_reshaped else ()
        if is_reshaped and defined_variables(self._blocks).isdisjoint(shape):
            return access
        return access.with_box(access.base_box)

    def _in_gm(self, stmt: tirx.Stmt, context: Context, body: program.PipeBody) -> list[Access]:
        """The elements in GM that scalar code touches. Signals keep their own flags in order."""
        loops = (self._blocks, *(loop.stmt for loop in body.loops))
        path, guards = tuple((loop, 0) for loop in loops), tuple(context.facts.conditions)
        found = [
            replace(each, path=path, guards=guards)
            for each in accesses(stmt, context)
            if memory_of(each.buffer) is Memory.GM and each.base not in set(MESH_PARAMETERS)
        ]
        return [replace(each, buffer=each.base) if each.has_base_layout else each for each in found]

    def _of_region(self, region: tirx.AttrStmt, context: Context) -> list[Access]:
        """What its note declares, and all of each buffer that only the region itself uses."""
        declared, self._note = accesses(self._note, context), sequence([])
        used = dict.fromkeys(map(context.base, filter(is_memory, variables(region))))
        known = {access.buffer for access in declared}
        own = (buffer for buffer in used if buffer not in known)
        return [
            *(access for access in declared if access.buffer in used),
            *(Access(each, boxes.whole_box(each), True, region, region, context) for each in own),
        ]

    def _manual_sync(self, stmt: tirx.Stmt, facts: Facts) -> tuple[Pipe, ...]:
        """Record the ids of the user's own flags. For a barrier, give the pipes that it drains."""
        if op_name(stmt) != API:
            return ()
        name, template = attribute(stmt.value, "name"), attribute(stmt.value, "template")
        if name in ("SetFlag", "WaitFlag"):
            least, most = facts.extremes(stmt.value.args[0])
            ids = range(max(least, 0), min(most + 1, FLAG_IDS))
            self.manual_ids[template[0].removeprefix("HardEvent::")].update(ids)
        if name in (CORE_ARRIVES, CORE_WAITS):
            least, most = facts.extremes(stmt.value.args[0])
            self.manual_ids[CORE_WAITS].update(range(max(least, 0), min(most + 1, PAIR_FLAG_IDS)))
        drained = template if name == "PipeBarrier" and not is_for_cube(stmt) else ()
        if name == ALL_CORES_BARRIER or "PIPE_ALL" in drained:
            return self._target.pipes
        return tuple(pipe for pipe in self._target.pipes if f"PIPE_{pipe}" in drained)


def _in_order_by_itself(stmt: tirx.Stmt, access: Access) -> str | None:
    """Products of one shape need no barrier between them, unless the result is very small."""
    if isinstance(op := cube_op(stmt), Product) and memory_of(access.buffer) is Memory.L0C:
        m, n = (size // fractals.FRACTAL_ROWS for size in fractals.product_shape(op))
        if m * n >= _LEAST_FRACTALS:
            return f"{m} x {n}"
    return None


def _memory(buffer: ir.Var) -> Memory:
    memory = memory_of(buffer)
    assert memory is not None, "pipes share no registers"
    return memory


def _blocks_around(tile: ir.TensorRegion, facts: Facts) -> Box:
    """All that a load into `tile` overwrites."""
    box, block = boxes.box_of(tile), bursts.block_elements(tile.source)
    if bursts.owns_blocks(tile, facts):
        return box
    if not bursts.has_aligned_rows(tile.source):
        return boxes.whole_box(tile.source)
    start, end = box[-1]
    return (*box[:-1], boxes.interval(start // block * block, (end + (block - 1)) // block * block))


def _note_periods(use: program.PipeUse) -> None:
    """Find indices like `i % 2`, by which the user rotates through the parts of a buffer."""
    if use.storage.addresses is None:
        return
    starts = [axis.start for axis in use.access.box if not isinstance(axis.start, int)]
    for wrap in collect(starts, (tirx.FloorMod, ir.prim.BitwiseAnd)):
        period = (known_int(wrap.b) or 0) + isinstance(wrap, ir.prim.BitwiseAnd)
        for loop in use.loops:
            if isinstance(loop.stmt, tirx.For) and loop.stmt.loop_var in set(variables(wrap.a)):
                loop.period = max(loop.period, min(period, FLAG_IDS))


def declare_accesses(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    analysis = EffectAnalysis(func)

    def declare(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if not is_region(stmt):
            return stmt
        effects = analysis.of(stmt, facts)
        outer = set(map(analysis.context.base, free_variables(stmt))) - defined_variables(stmt)
        reads, writes = (
            [boxes.as_region(each.buffer, each.box) for each in found if each.buffer in outer]
            for found in (effects.reads, effects.writes)
        )
        return sequence([notes.accesses(reads, writes, stmt.span), stmt])

    return rewrite_scalar_side(func, declare)
