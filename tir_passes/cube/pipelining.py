"""Skews pipelined loops, so that the cube core and the vector cores work at the same time.

In attention, the cube multiplies, the vector cores take a softmax, and the cube multiplies again.
Each core works in order, so each would wait for the other. This pass cuts such a body into stages
where the work comes back, and runs each later stage some iterations behind:

    for step in range(n + 2):
        if step < n:    first product and softmax of iteration `step`
        if step >= 2:   second product of iteration `step - 2`

A tile that passes from one stage to another gets enough versions to last that long.
"""

from dataclasses import dataclass, field
from itertools import permutations

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis.accesses import written
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies, scalar_statements
from ascend_lang.tir_passes.ir import regions, traverse
from ascend_lang.tir_passes.ir.buffers import is_memory, is_on_chip, view_bases
from ascend_lang.tir_passes.ir.calls import op_name, plain
from ascend_lang.tir_passes.ir.cores import vector_cores_of
from ascend_lang.tir_passes.ir.ops import lowered, notes
from ascend_lang.tir_passes.ir.ops.cube import Transfer, cube_op
from ascend_lang.tir_passes.ir.ops.tile import tile_op
from ascend_lang.tir_passes.ir.regions import is_region, num_stages
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    defined_variables,
    free_variables,
    sequence,
    statements,
    variables,
    with_body,
)
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.options import Options


def skew_loops(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Needs: each allocation where its live range starts."""
    if not vector_cores_of(func):
        return func
    bases = view_bases(func)

    def block(body: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        return sequence(statement(stmt, facts) for stmt in statements(body))

    def statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if bodies := [block(*each) for each in scalar_bodies(stmt, facts)]:
            stmt = traverse.with_bodies(stmt, bodies)
        is_pipelined = isinstance(stmt, tirx.For) and num_stages(stmt) > 1
        return _Skew(stmt, bases).loop(facts) if is_pipelined else stmt

    return with_body(func, block(func.body, Facts.of_kernel(func)))


def _simple_statements(stmt: tirx.Stmt) -> list[tirx.Stmt]:
    return [each for each, _, _ in scalar_statements(stmt, Facts())]


def _runs_on_cube(stmt: tirx.Stmt) -> bool | None:
    """None for scalar code."""
    if isinstance(op := cube_op(stmt), Transfer):
        return op.route[0] is not Memory.UB
    return True if op else False if is_region(stmt) or tile_op(stmt) else None


def _cut(body: list[tirx.Stmt]) -> list[list[tirx.Stmt]]:
    """Start a stage wherever the core that first handed data over goes on with data that it got."""
    stages: list[list[tirx.Stmt]] = [[]]
    leader, is_back = None, False
    for stmt in body:
        parts = _simple_statements(stmt)
        if is_back and leader in map(_runs_on_cube, parts):
            stages.append([])
            is_back = False
        stages[-1].append(stmt)
        for part in parts:
            if isinstance(op := cube_op(part), Transfer) and op.is_hand_off:
                leader = _runs_on_cube(part) if leader is None else leader
                is_back = _runs_on_cube(part) != leader
    return stages


@dataclass
class _Stage:
    statements: list[tirx.Stmt]  # its own, after the scalar code of earlier stages
    uses: set[ir.Var] = field(default_factory=set)
    changes: set[ir.Var] = field(default_factory=set)


class _Skew:
    def __init__(self, loop: tirx.For, bases: dict[ir.Var, ir.Var]) -> None:
        self._loop, self._bases = loop, bases
        body = [stmt for stmt in statements(loop.body) if op_name(stmt) not in notes.HINTS]
        self._tiles = [s for s in body if isinstance(s, tirx.AllocBuffer) and is_on_chip(s.buffer)]
        self._stages = self._read([stmt for stmt in body if stmt not in self._tiles])

    def _based(self, found: list[ir.Var] | frozenset[ir.Var]) -> set[ir.Var]:
        return {self._bases.get(var, var) for var in found}

    def _read(self, body: list[tirx.Stmt]) -> list[_Stage]:
        """Scalar code that gives the same values whenever it runs is repeated in each stage."""
        own = defined_variables(self._loop)
        fixed_by_stage = self._based(written(self._loop)) - own
        stages, repeated = [], list[tirx.Stmt]()
        for part in _cut(body):
            stages.append(stage := _Stage(list(repeated)))
            for stmt in part:
                stage.statements.append(stmt)
                uses, changes = self._based(variables(stmt)), self._based(written(stmt))
                is_view = isinstance(stmt, tirx.DeclBuffer) and is_on_chip(stmt.buffer)
                is_scalar = not collect(stmt, (tirx.Evaluate, tirx.AttrStmt, tirx.DeclBuffer))
                on_chip = any(is_memory(var) and is_on_chip(var) for var in uses)
                if is_view or (is_scalar and not on_chip and fixed_by_stage.isdisjoint(uses)):
                    repeated.append(stmt)
                    continue
                stage.uses |= uses
                stage.changes |= changes | defined_variables(stmt)
                fixed_by_stage |= stage.changes
        return stages

    def _may_reorder(self) -> bool:
        """Whether nothing but the body's own tiles passes between stages."""
        calls = map(lowered.called, _simple_statements(self._loop.body))
        if collect(self._loop, tirx.Break) or set(calls) - {None, lowered.ASSERT_MACRO}:
            return False
        tiles = {allocation.buffer for allocation in self._tiles}
        return all(a.changes & b.uses <= tiles for a, b in permutations(self._stages, 2))

    def _users(self, allocation: tirx.AllocBuffer) -> list[int]:
        return [k for k, stage in enumerate(self._stages) if allocation.buffer in stage.uses] or [0]

    def loop(self, facts: Facts) -> tirx.Stmt:
        loop, cuts = self._loop, len(self._stages) - 1
        if not cuts or not self._may_reorder():
            return loop
        spans = {each: self._users(each)[-1] - self._users(each)[0] for each in self._tiles}
        crossing = {allocation: span for allocation, span in spans.items() if span}
        limits = [(n - 1) // span for a, span in crossing.items() if (n := notes.copies_of(a))]
        if not (lag := min([max((num_stages(loop) - 1) // cuts, 1), *limits])):
            return loop
        step, trips, names = ir.Var("step", loop.loop_var.ty, loop.span), loop.extent, []
        if not isinstance(trips, ir.Var | tirx.IntImm):
            names.append(tirx.Bind(ir.Var("trips", trips.ty), trips, loop.span))
            facts.define(trips := names[0].var, loop.extent)
        body = [
            traverse.annotated(each, {notes.COPIES: notes.copies_of(each) or span * lag + 1})
            for each, span in crossing.items()
        ]
        steps = trips + cuts * lag
        inside = facts.with_range(step, steps)
        for number, stage in enumerate(self._stages):
            own = [each for each in self._tiles if set(self._users(each)) == {number}]
            behind = number * lag
            arm = sequence([notes.lag(behind, loop.span), *_allocating(own, stage.statements)])
            tests = [step >= behind, step - behind < trips]
            tests = [test for test in tests if not inside.proves(test)] or tests
            arm = traverse.renamed(arm, {loop.loop_var: step - behind})
            body.append(tirx.IfThenElse(tirx.all(*tests), arm, None, loop.span))
        stages = {regions.NUM_STAGES: num_stages(loop)}
        return sequence([*names, regions.loop(step, steps, sequence(body), loop.span, **stages)])


def _allocating(tiles: list[tirx.AllocBuffer], body: list[tirx.Stmt]) -> list[tirx.Stmt]:
    """`body`, with each allocation just before the first statement that names its tile."""
    parts = []
    for stmt in body:
        named = set(variables(stmt))
        parts += [*(each for each in tiles if each.buffer in named), stmt]
        tiles = [each for each in tiles if each.buffer not in named]
    return parts


def address_late_stages(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Gives a stage that runs behind the versions of the tiles that its own iteration had.

    Needs: addresses, and flags, whose planner takes the two names for one tile.
    """

    def on_loop(loop: tirx.For) -> tirx.Stmt:
        body = statements(loop.body)
        rotating = [s for s in body if isinstance(s, tirx.AllocBuffer) and is_on_chip(s.buffer)]
        return with_body(loop, sequence(_with_own_versions(stmt, rotating) for stmt in body))

    return traverse.rewrite(func, (tirx.For, on_loop)) if vector_cores_of(func) else func


def _with_own_versions(stmt: tirx.Stmt, rotating: list[tirx.AllocBuffer]) -> tirx.Stmt:
    arm = statements(stmt.then_case) if isinstance(stmt, tirx.IfThenElse) else []
    if (note := next((each for each in arm if op_name(each) == notes.LAG), None)) is None:
        return stmt
    lag, names, earlier = int(note.value.args[0]), {}, []
    used = set(free_variables(stmt))
    for allocation in (each for each in rotating if lag and each.buffer in used):
        versions = plain(allocation.annotations[notes.COPIES])
        address = as_index(allocation.annotations[lowered.UB_ADDRESS])
        (turn,) = variables(address)
        address = traverse.substitute(address, {turn: turn + -lag % versions})
        names[allocation.buffer] = ir.Var(allocation.buffer.name, allocation.buffer.ty)
        annotations = {**allocation.annotations, lowered.UB_ADDRESS: address}
        earlier.append(tirx.AllocBuffer(names[allocation.buffer], annotations, allocation.span))
    rest = traverse.substitute(sequence(each for each in arm if each is not note), names)
    return traverse.with_bodies(stmt, [sequence([*earlier, rest]), sequence([])])
