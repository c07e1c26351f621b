"""Divides a kernel between a block's cube core and its two vector cores.

Each core runs its own scalar code. So each side keeps its own calls, with the loops, branches and
values that those depend on. A value that both need is worked out twice.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.analysis.accesses import written
from ascend_lang.tir_passes.analysis.clipping import in_gm
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.varying import FlowNode, FlowStep, ValueFlow, assigned_by
from ascend_lang.tir_passes.analysis.walk import Path, rewrite_scalar_side, scalar_statements
from ascend_lang.tir_passes.ir import cores, traverse
from ascend_lang.tir_passes.ir.buffers import is_memory, memory_of, view_bases
from ascend_lang.tir_passes.ir.calls import attribute
from ascend_lang.tir_passes.ir.mesh import window_positions
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.cube import Transfer, cube_op, cube_ops_in
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt, called
from ascend_lang.tir_passes.ir.ops.tile import tile_op
from ascend_lang.tir_passes.ir.regions import block_loop, is_region
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, statements, variables, with_body
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.options import Options

_MODE_SWITCHES = (*lowered.ATOMIC_SWITCHES.values(), lowered.ATOMIC_OFF)


class _ScalarCode:
    """The scalar side of one block, and what each of its statements depends on."""

    def __init__(self, body: tirx.Stmt) -> None:
        self.body, self._flow = body, ValueFlow(body)
        self._steps = {step.stmt: step for step in self._flow.steps}
        self.simple = [(stmt, path) for stmt, _, path in scalar_statements(body, Facts())]
        for stmt, path in self.simple:
            if isinstance(stmt, tirx.Break | tirx.Continue):
                loop = next(x for x, _ in reversed(path) if not isinstance(x, tirx.IfThenElse))
                self._flow.connect(self._steps[loop], *self._controls(path))
            elif isinstance(stmt, tirx.DeclBuffer):
                self._flow.connect(stmt.buffer, *variables([stmt.data, *stmt.buffer.shape]))
            elif isinstance(stmt, tirx.AllocBuffer) and lowered.UB_ADDRESS in stmt.annotations:
                address = as_index(stmt.annotations[lowered.UB_ADDRESS])
                self._flow.connect(stmt.buffer, *variables(address))

    def _controls(self, path: Path) -> list[FlowStep]:
        return [self._steps[outer] for outer, _ in path]

    def inputs(self, stmt: tirx.Stmt, path: Path) -> list[FlowNode]:
        """What decides whether a statement runs, and the values in it. Tiles do not count."""
        values = [var for var in variables(stmt) if not is_memory(var)]
        loaded = [load.source for load in traverse.collect(stmt, ir.TensorLoad)]
        return [*self._controls(path), *values, *loaded]

    @cached_property
    def per_vector_core(self) -> set[FlowNode]:
        """What may differ between the two vector cores."""
        return self._flow.affected_by([SUB_BLOCK])

    def beyond_cube(self, tensors: Iterable[ir.Var]) -> set[FlowNode]:
        """What is worked out from the UB, or from one of `tensors`."""
        tiles = [v for v in variables(self.body) if is_memory(v) and memory_of(v) is Memory.UB]
        return self._flow.affected_by([*tiles, *tensors])

    def sliced(self, keeps: Callable[[tirx.Stmt], bool]) -> tirx.Stmt:
        """Only the statements with an effect that pass this test, and all that they need."""
        kept = [(stmt, path) for stmt, path in self.simple if _has_effect(stmt) and keeps(stmt)]
        roots = [node for stmt, path in kept for node in (*self._controls(path), *variables(stmt))]
        needed, tasks = self._flow.sources(roots), {stmt for stmt, _ in kept}

        def block(body: tirx.Stmt | None) -> tirx.Stmt:
            return sequence(map(statement, statements(body)))

        def statement(stmt: tirx.Stmt) -> tirx.Stmt | None:
            if bodies := [block(body) for body in traverse.bodies(stmt)]:
                stmt = traverse.with_bodies(stmt, bodies)
                is_loop = not isinstance(stmt, tirx.IfThenElse)
                inside = (each for body in bodies for each, *_ in scalar_statements(body, Facts()))
                return stmt if any(not (is_loop and _is_jump(each)) for each in inside) else None
            return stmt if stmt in tasks or _is_jump(stmt) or _defined(stmt) in needed else None

        return block(self.body)

    def for_each_vector_core(self, count: int) -> tirx.Stmt:
        """The code, with what depends on the vector core's number written out for each one."""
        names: list[dict[ir.Var, ir.Expr]] = [{SUB_BLOCK: as_index(k)} for k in range(count)]
        varying = self.per_vector_core

        def block(body: tirx.Stmt | None) -> tirx.Stmt:
            return sequence(map(statement, statements(body)))

        def statement(stmt: tirx.Stmt) -> tirx.Stmt:
            bodies = traverse.bodies(stmt)
            if bodies and self._steps[stmt] not in varying:
                return traverse.with_bodies(stmt, list(map(block, bodies)))
            if not bodies and varying.isdisjoint(variables(stmt)):
                return stmt
            copies = sequence(traverse.renamed(stmt, each) for each in names)
            return traverse.rewrite(copies, ((tirx.Add, tirx.Mul, tirx.EQ, tirx.NE), _folded))

        return block(self.body)


def _folded(node: ir.Expr) -> ir.Expr:
    is_constant = known_int(node.a) is not None and known_int(node.b) is not None
    return Facts().simplify(node) if is_constant else node


def _is_jump(stmt: tirx.Stmt) -> bool:
    return isinstance(stmt, tirx.Break | tirx.Continue)


def _defined(stmt: tirx.Stmt) -> ir.Var | None:
    """The name, variable or buffer that a statement with no other effect gives a value."""
    return (
        stmt.buffer if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer) else assigned_by(stmt)
    )


def _has_effect(stmt: tirx.Stmt) -> bool:
    return _defined(stmt) is None and not _is_jump(stmt)


def _changed_tensors(func: tirx.PrimFunc) -> list[ir.Var]:
    bases = view_bases(func)
    changed = {bases.get(buffer, buffer) for buffer in written(func.body) if is_memory(buffer)}
    return [buffer for buffer in changed if memory_of(buffer) is Memory.GM]


def count_vector_cores(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Notes how many vector cores of a block have work, and refuses what the cube cannot follow."""
    if not cores.uses_cube(func):
        return func
    if window_positions(func) is not None:
        message = "a kernel that uses the cube cannot also communicate over a mesh"
        raise error_at(block_loop(func), "unsupported", message, help="launch two kernels")
    code = _ScalarCode(block_loop(func).body)
    unknown, has_work = code.beyond_cube(_changed_tensors(func)), False
    for stmt, path in code.simple:
        op, inputs = cube_op(stmt), code.inputs(stmt, path)
        route = op.route if isinstance(op, Transfer) else (None, None)
        is_own = isinstance(op, Transfer) and op.is_hand_off and op.split is None
        is_barrier = called(stmt) == lowered.ALL_CORES_BARRIER
        by_cube = is_barrier or cores.is_for_cube(stmt) or (op and route[0] is not Memory.UB)
        if by_cube and not unknown.isdisjoint(inputs):
            message = (
                "the cube core runs this, but it depends on the UB or on a tensor that changes"
            )
            hint = (
                "work out its indices and conditions from tensors that the kernel only reads, "
                "or gather the data in a UB tile and copy that"
            )
            raise error_at(stmt, "misplaced", message, help=hint)
        if (op or by_cube) and not is_own and not code.per_vector_core.isdisjoint(inputs):
            message = "this runs once for both vector cores, so it cannot depend on their number"
            hint = "only a T.copy to or from the UB may depend on the vector core's number"
            raise error_at(stmt, "misplaced", message, help=hint)
        has_work |= is_barrier or is_region(stmt) or _uses_vector_pipes(stmt)
    ops = cube_ops_in(func.body)
    splits = any(isinstance(op, Transfer) and op.split is not None for op in ops)
    takes_both = splits or traverse.uses(func.body, SUB_BLOCK)
    count = VECTORS_PER_CUBE if takes_both else int(has_work)
    func = func.with_attr(cores.VECTOR_CORES, count)
    if not count or not any(in_gm(op.dst) for op in ops):
        return func
    hidden = unknown | code.per_vector_core
    shared = {
        s
        for s, path in code.simple
        if _concerns_stores(s) and hidden.isdisjoint(code.inputs(s, path))
    }
    return rewrite_scalar_side(
        func, lambda s, _: sequence([s, cores.for_cube(s)]) if s in shared else s
    )


def _concerns_stores(stmt: tirx.Stmt) -> bool:
    """Whether it switches stores to be atomic, or waits for them. Then both sides must run it."""
    is_drain = called(stmt) == "PipeBarrier" and "PIPE_ALL" in attribute(stmt.value, "template")
    return is_drain or called(stmt) in _MODE_SWITCHES


def _uses_vector_pipes(stmt: tirx.Stmt) -> bool:
    if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer) or not _has_effect(stmt):
        return any(memory_of(x.source) is Memory.UB for x in traverse.collect(stmt, ir.TensorLoad))
    if tile_op(stmt) is not None or isinstance(stmt, tirx.BufferStore):
        return True
    words = _pipe_words(stmt) if called(stmt) is not None and not cores.is_for_cube(stmt) else []
    if any("MTE3" in word or "V" in word.split("_") for word in words):
        return True
    return any(is_memory(var) and memory_of(var) is Memory.UB for var in variables(stmt))


def _pipe_words(stmt: tirx.Stmt) -> list[str]:
    return [word.rpartition(":")[2] for word in attribute(stmt.value, "template", ())]


def _joins_all_cores(stmt: tirx.Stmt) -> bool:
    """Whether every vector core of the launch must make this call, even one without work."""
    if called(stmt) in (lowered.CORE_ARRIVES, lowered.CORE_WAITS):
        return (
            not cores.is_for_cube(stmt)
            and attribute(stmt.value, "template")[0] == lowered.ALL_CORES_MODE
        )
    return called(stmt) == lowered.ALL_CORES_BARRIER


def split_cores(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Needs: the vendor's calls, of which those of the cube core are marked."""
    if (vector_cores := cores.vector_cores_of(func)) is None:
        return func
    blocks = block_loop(func)
    code = _ScalarCode(traverse.rewrite(blocks.body, (tirx.Evaluate, _with_the_cube)))
    if not vector_cores:
        return with_body(func, with_body(blocks, code.sliced(lambda _: True)))
    cube = code.sliced(lambda s: cores.is_for_cube(s) or called(s) == lowered.ALL_CORES_BARRIER)
    cube = _ScalarCode(cube).for_each_vector_core(vector_cores)
    vector = code.sliced(lambda stmt: not cores.is_for_cube(stmt))
    if vector_cores < VECTORS_PER_CUBE:
        idle = code.sliced(_joins_all_cores)
        vector = tirx.IfThenElse(tirx.EQ(SUB_BLOCK, 0), vector, idle if statements(idle) else None)
    sides = (cores.CUBE_SIDE, cube), (cores.VECTOR_SIDE, vector)
    body = sequence(tirx.AttrStmt(0, key, as_index(1), side) for key, side in sides)
    return with_body(func, with_body(blocks, body))


def _with_the_cube(stmt: tirx.Evaluate) -> tirx.Stmt:
    """A barrier over all cores must be told that there are cube cores too."""
    if called(stmt) != lowered.ALL_CORES_BARRIER:
        return stmt
    return api_stmt(lowered.ALL_CORES_BARRIER, ["false"], [], stmt.span)
