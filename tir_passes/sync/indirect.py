"""Accesses at indices that come from data, which no analysis can tell apart.

Left alone, a scatter would wait for each row before it stored the next. There are two remedies.

- The user promises that iterations do not meet, with `T.assume_no_conflict`.
- Without a promise, the kernel finds out as it runs. Each index has one of 64 bits, by a hash, and
  a word holds the bits of the copies under way. A copy waits only if its own bit is set. So of two
  copies to one row, the later still wins.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import U32, U64
from ascend_lang.tir_passes.analysis.access_index import members
from ascend_lang.tir_passes.analysis.accesses import changes_in
from ascend_lang.tir_passes.analysis.integers.affine import Atom
from ascend_lang.tir_passes.analysis.varying import FlowNode, ValueFlow
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer
from ascend_lang.tir_passes.ir.ops.lowered import api_stmt
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.traverse import defined_variables, free_variables, variables
from ascend_lang.tir_passes.ir.values import constant, converted
from ascend_lang.tir_passes.sync.hazards import PipeHazard
from ascend_lang.tir_passes.sync.program import AnyPipe, PipeLoop, PipeStatement, PipeUse, Storage
from ascend_lang.tir_passes.sync.reader import Reader

_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, which spreads indices of any regular step
_HASH_BITS = 6


class _Grid(NamedTuple):
    """A buffer cut into cells, of which a copy writes one that data picks."""

    storage: Storage
    buffer: ir.Var
    pipe: AnyPipe
    cell: tuple[tuple[int, int], ...]  # each axis that data indexes, and a cell's length on it


class IndirectAccesses:
    def __init__(self, func: tirx.PrimFunc, program: Reader) -> None:
        self._func, self._program = func, program
        self._varying, self._grid = cache(self._varying_in), cache(self._grid_of)

    def is_promised(self, earlier: PipeUse, later: PipeUse, loop: PipeLoop) -> bool:
        """Whether the user has said that the two do not meet in different iterations of `loop`."""
        shared = (a for (a, _), (b, _) in zip(earlier.path, later.path, strict=False) if a is b)
        for body, promise in ((each, promise) for each in shared for promise in each.promises):
            around = body.loops or later.all_loops[:1]
            if not (earlier.storage is later.storage and promise.tensor.same_as(later.access.base)):
                continue
            if promise.level is not None and loop not in around[promise.level : promise.level + 1]:
                continue
            is_picked = all(self._is_picked(use, loop) for use in (earlier, later))
            if is_picked or (promise.is_whole and loop in around):
                return True
        return False

    def between_scatters(
        self, hazards: Iterable[PipeHazard]
    ) -> tuple[list[PipeHazard], list[list[PipeHazard]]]:
        """The hazards that need flags or barriers, and groups that a word of bits can order."""
        groups: dict[_Grid | None, list[PipeHazard]] = defaultdict(list)
        for hazard in hazards:
            grid = self._grid(hazard.later) if hazard.earlier.pipe is hazard.later.pipe else None
            is_alike = grid and all(self._grid(use) == grid for use in self._uses_of(hazard))
            groups[grid if is_alike else None].append(hazard)
        return groups.pop(None, []), list(groups.values())

    def guard(self, group: Sequence[PipeHazard]) -> list[tirx.Stmt]:
        """Give each copy of a group its test. Returns what must come first in the kernel."""
        access = group[0].later.access
        span = access.stmt.span
        word = new_buffer(f"{access.buffer.name}_under_way", [1], U64.name, VARIABLE, span)
        for use in dict.fromkeys(use for hazard in group for use in self._uses_of(hazard)):
            grid, task = self._grid(use), _task_of(use)
            assert grid is not None
            starts = [use.access.box[axis].start for axis, _ in grid.cell]
            task.preamble += _barrier_if_repeated(word, starts, use.pipe, task.stmt.span)
        return [tirx.AllocBuffer(word, span=span), assign(word, constant(0, U64), span)]

    def _uses_of(self, hazard: PipeHazard) -> Iterator[PipeUse]:
        yield from (hazard.later, hazard.earlier)
        yield from (self._program.uses[number] for number in members(hazard.older))

    def _grid_of(self, use: PipeUse) -> _Grid | None:
        access, facts, cell = use.access, use.access.context.facts, []
        if use.releases or not (access.writes and isinstance(tile_op(access.stmt), Copy)):
            return None
        for axis, extent in enumerate(access.axis_extents or ()):
            if any(map(self._is_data, extent.start.terms)):
                length = max(facts.highest(extent.width), 1)
                cell += [(axis, length)] * facts.is_multiple(access.box[axis].start, length)
        return _Grid(use.storage, access.buffer, use.pipe, tuple(cell)) if cell else None

    def _is_picked(self, use: PipeUse, loop: PipeLoop) -> bool:
        """Whether it has an index that comes from data, and that changes as `loop` runs."""
        atoms = (atom for extent in use.access.axis_extents or () for atom in extent.start.terms)
        return any(self._is_data(atom) and self._varying(loop) & atom.variables for atom in atoms)

    def _is_data(self, atom: Atom) -> bool:
        return not self._from_data.isdisjoint(atom.variables)

    @cached_property
    def _from_data(self) -> set[FlowNode]:
        """Memory and variables, and the names that are computed from them."""
        body = self._func.body
        return ValueFlow(body).affected_by(filter(tirx.is_buffer_var, variables(body)))

    def _varying_in(self, loop: PipeLoop) -> set[FlowNode]:
        stmt, context = loop.stmt, self._program.context
        changing = [var for var in free_variables(stmt) if changes_in(stmt, var, context)]
        changing += filter(tirx.is_buffer_var, defined_variables(stmt))
        changing += [stmt.loop_var] if isinstance(stmt, tirx.For) else []
        return ValueFlow(stmt.body).affected_by(changing)


def _task_of(use: PipeUse) -> PipeStatement:
    body, at = use.path[-1]
    task = body.nodes[at]
    assert isinstance(task, PipeStatement)
    return task


def _barrier_if_repeated(
    word: ir.Var, starts: Sequence[ir.Expr], pipe: AnyPipe, span: ir.Span | None
) -> list[tirx.Stmt]:
    key = constant(0, U32)
    for start in starts:
        key = (key + converted(start, U32)) * constant(_GOLDEN, U32)
    place = converted(tirx.RShift(key, constant(U32.bits - _HASH_BITS, U32)), U64)
    bit, empty = ir.Var("row_bit", U64.name), constant(0, U64)
    wait = [api_stmt("PipeBarrier", [f"PIPE_{pipe}"], [], span), assign(word, empty, span)]
    return [
        tirx.Bind(bit, tirx.LShift(constant(1, U64), place), span),
        tirx.IfThenElse(tirx.NE(word[0] & bit, empty), tirx.SeqStmt(wait), None, span),
        assign(word, word[0] | bit, span),
    ]
