"""Fuses parallel loops over the same data, so that values pass between them in registers."""

from dataclasses import dataclass
from itertools import product

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32
from ascend_lang.tir_passes.analysis.accesses import element_accesses, stored
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.dependence import dependences
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, scope_of
from ascend_lang.tir_passes.ir.ops.checks import shows
from ascend_lang.tir_passes.ir.traverse import collect, same, sequence, with_body
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.loops import nests
from ascend_lang.tir_passes.simd.regions import has_intrinsics
from ascend_lang.tir_passes.simd.weight import weight

_MOST_STORES = 24  # in a fused loop: more would spill registers, and slow the analysis
_MOST_ROW_WEIGHT = 10  # of the work on each short row, past which it pays to do 64 rows at once
_LOOK_BACK = 48  # the most statements that a loop moves up, which keeps the work linear
_OUTPUT = ir.Var("output", "int32")  # stands for what is printed, which keeps its order


def fuse_loops(block: tirx.Stmt, context: Context) -> tirx.Stmt:
    done: list[tirx.Stmt] = []
    for stmt in traverse.statements(block):
        recent = done[-_LOOK_BACK:]
        fused = _fuse_with_earlier(recent, stmt, context) if _can_fuse(stmt) else None
        done[-_LOOK_BACK:] = fused or [*recent, stmt]
    return sequence(_fuse_inside(stmt, context) for stmt in done)


def _fuse_inside(stmt: tirx.Stmt, context: Context) -> tirx.Stmt:
    if isinstance(stmt, tirx.For):
        return with_body(stmt, fuse_loops(stmt.body, context.inside(stmt)))
    if isinstance(stmt, tirx.IfThenElse):
        return nests.with_branches(stmt, lambda side: fuse_loops(side, context))
    return stmt


def _can_fuse(stmt: tirx.Stmt) -> bool:
    if not nests.is_parallel(stmt) or stmt.annotations or has_intrinsics(stmt) or shows(stmt):
        return False
    return not collect(stmt.extent, ir.TensorLoad)


@dataclass(frozen=True)
class _UsesAndChanges:
    touches: set[ir.Var]
    changes: set[ir.Var]

    @staticmethod
    def of(stmt: tirx.Stmt, context: Context) -> "_UsesAndChanges":
        touches = set(map(context.base, traverse.variables(stmt)))
        changes = set(map(context.base, [*stored(stmt), *traverse.defined_variables(stmt)]))
        output = {_OUTPUT} if shows(stmt) else set()
        return _UsesAndChanges(touches | output, changes | output)

    def conflict(self, other: "_UsesAndChanges") -> bool:
        return bool(self.changes & other.touches or other.changes & self.touches)


def _fuse_with_earlier(
    earlier: list[tirx.Stmt], loop: tirx.For, context: Context
) -> list[tirx.Stmt] | None:
    """Move `loop` up into an earlier one, and with it the statements between that it needs."""
    moving = [_UsesAndChanges.of(loop, context)]
    above: list[tirx.Stmt] = []
    below: list[tirx.Stmt] = []
    for position, stmt in reversed(list(enumerate(earlier))):
        if has_intrinsics(stmt):
            return None
        effects = _UsesAndChanges.of(stmt, context)
        is_free = not any(effects.conflict(other) for other in moving[1:])
        if is_free and _can_fuse(stmt) and (fused := _fused(stmt, loop, context)) is not None:
            ahead = [*earlier[:position], *above]
            # The fused loop walks more buffers, so it may now join a still earlier one.
            return [*(_fuse_with_earlier(ahead, fused, context) or [*ahead, fused]), *below]
        if any(effects.conflict(other) for other in moving):
            moving.append(effects)
            above.insert(0, stmt)
        else:
            below.insert(0, stmt)
    return None


def _fused(first: tirx.For, second: tirx.For, context: Context) -> tirx.For | None:
    if len(collect([first, second], tirx.BufferStore)) > _MOST_STORES:
        return None
    if _scatters(second) and len(nests.parallel_loops(first)) > len(nests.parallel_loops(second)):
        return None  # each row would scatter one lane, behind a barrier of its own
    if _wastes_lanes(first, second) or _wastes_lanes(second, first):
        return None
    for a, b in product(_orders(first), _orders(second)):
        if same(a.extent, b.extent) and _walk_together(a, b):
            moved = traverse.substitute(b.body, {b.loop_var: a.loop_var})
            loop = with_body(a, sequence([a.body, moved]))
            found = dependences(loop, context.unpromised())
            if all(each.is_scatter and each.write.stmt.same_as(each.other.stmt) for each in found):
                return loop
    return None


def _wastes_lanes(loop: tirx.For, other: tirx.For) -> bool:
    """Whether `loop` has much work, and would fill few lanes if it shared the rows of `other`."""
    own, given = _row_lengths(loop), _row_lengths(other)
    if not nests.parallel_loops(loop.body):  # it would have a lane for each of a few rows
        return bool(given) and max(given) <= F32.lanes and weight(loop.body) > _MOST_ROW_WEIGHT
    return any(length < F32.lanes and 2 * length in given for length in own)  # it is over pairs


def _row_lengths(loop: tirx.For) -> list[int]:
    return [n for inner in nests.parallel_loops(loop.body) if (n := known_int(inner.extent))]


def _scatters(loop: tirx.For) -> bool:
    """Whether it stores at indices that it reads from memory."""
    stores = [access for access in element_accesses(loop) if access.writes]
    return any(collect(list(store.indices), ir.TensorLoad) for store in stores)


def _orders(loop: tirx.For) -> list[tirx.For]:
    """The nest of `loop` with each of its loops outermost, the given order first."""
    nest = nests.perfect_nest(loop)
    orders = ([head, *nest[:k], *nest[k + 1 :]] for k, head in enumerate(nest) if k)
    return [loop, *(nests.nested(order, nest[-1].body) for order in orders if _can_fuse(order[0]))]


def _walk_together(a: tirx.For, b: tirx.For) -> bool:
    """Whether the two counters move along the same axes of some buffer."""

    def axes(loop: tirx.For) -> set[tuple[ir.Var, int]]:
        return {
            (access.buffer, axis)
            for access in element_accesses(loop)
            for axis, index in enumerate(access.indices)
            if scope_of(access.buffer) == UB and traverse.uses(index, loop.loop_var)
        }

    return not axes(a).isdisjoint(axes(b))
