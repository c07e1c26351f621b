"""The rule that the iterations of a `T.Parallel` loop are independent.

There are two exceptions. One is a reduction: a variable that iterations only combine values into.
The other is a scatter: a plain store at indices read from memory. If those repeat, the emulator
reports a race.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.affine import atom_of
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import LOCAL, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.values import constant, known_int

SCAN = "scan"  # annotates a parallel loop that reads the running value of its accumulator


@dataclass(frozen=True)
class Dependence:
    write: Access
    other: Access
    is_scatter: bool = False  # plain stores at indices that are read from memory


def is_variable(buffer: ir.Var) -> bool:
    return scope_of(buffer) in (VARIABLE, LOCAL)


def dependences(loop: tirx.For, context: Context) -> Iterator[Dependence]:
    """The loop-carried dependences of `loop`: pairs of accesses that may meet across iterations."""
    if known_int(loop.extent) in (0, 1):
        return
    private = {
        v for v in traverse.defined_variables(loop) if tirx.is_buffer_var(v) and is_variable(v)
    }
    by_buffer: dict[ir.Var, list[Access]] = defaultdict(list)
    for access in element_accesses(loop, context):
        if access.buffer not in private and access.loops:
            by_buffer[access.base].append(access)
    for buffer, group in by_buffer.items():
        if not any(access.writes for access in group):
            continue
        if scope_of(buffer) != VARIABLE:
            pairs = _meeting_pairs(group, loop)
        elif SCAN in loop.annotations or _only_combines(group):
            continue
        else:  # each lane or thread has its own copy of a variable, so no iteration may set it
            pairs = _pairs(group, [range(len(group))] * len(group))
        for write, other in pairs:
            is_scatter = other.writes and traverse.same(list(write.indices), list(other.indices))
            yield Dependence(write, other, is_scatter and _is_indirect(write, private))


def _pairs(group: list[Access], rivals: Iterable[Iterable[int]]) -> Iterator[tuple[Access, Access]]:
    """Each write with each of its rivals, given by position. Two writes are paired only once."""
    for position, (write, own) in enumerate(zip(group, rivals, strict=True)):
        for at in own if write.writes else ():
            if at >= position or not group[at].writes:
                yield write, group[at]


def _meeting_pairs(group: list[Access], loop: tirx.For) -> Iterator[tuple[Access, Access]]:
    """The pairs, at least one a write, that may touch one element in different iterations.

    Accesses with the same indices are first tested as one, whatever conditions they are under.
    """
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for position, access in enumerate(group):
        alike[access.buffer, *map(atom_of, access.indices), *access.loops].append(position)
    sets = list(alike.values())
    set_number = {position: number for number, each in enumerate(sets) for position in each}
    samples = [_under_any_guards([group[position] for position in each]) for each in sets]
    nearby = nearby_sets(samples)

    @cache
    def meeting(number: int) -> list[int]:
        met = (k for k in members(nearby[number]) if may_overlap(samples[number], samples[k], loop))
        return sorted(position for k in met for position in sets[k])

    rivals = (meeting(set_number[at]) if each.writes else () for at, each in enumerate(group))
    for write, other in _pairs(group, rivals):
        if not (write.guards or other.guards) or may_overlap(write, other, loop):
            yield write, other


def _under_any_guards(alike: list[Access]) -> Access:
    """An access that may happen wherever one of these does, but is not sure to."""
    if len(alike) == 1 or not any(access.guards for access in alike):
        return alike[0]
    return replace(alike[0], guards=(constant(True, BOOL),))


def _only_combines(group: list[Access]) -> bool:
    updates = [match_update(access.stmt) for access in group if access.writes]
    kinds = {update and update.kind for update in updates}
    return len(kinds) == 1 and None not in kinds and len(group) == 2 * len(updates)


def _is_indirect(access: Access, private: set[ir.Var]) -> bool:
    """Whether the index comes from memory, and may differ between iterations of the top loop."""
    indices = list(access.indices)
    used = set(traverse.variables(indices))
    varies = access.loops[0].loop_var in used or not private.isdisjoint(used)
    return varies and bool(traverse.collect(indices, ir.TensorLoad))


def check_independent(stmt: tirx.Stmt, context: Context) -> None:
    """Raise unless every parallel loop under `stmt` is free of dependences.

    Needs: `isolate_reductions` has run.
    """

    def on_loop(loop: tirx.For, _visitor: Any) -> None:
        for found in dependences(loop, context) if loop.kind == PARALLEL else ():
            if not found.is_scatter:
                raise _refusal(loop, found)
        check_independent(loop.body, context.inside(loop))

    traverse.visit(stmt, (tirx.For, on_loop))


def _refusal(loop: tirx.For, found: Dependence) -> KernelError:
    write, other = found.write, found.other
    name, counter = write.buffer.name, loop.loop_var.name
    verb = "write" if other.writes else "read"
    what = f"`{name}`" if scope_of(write.buffer) == VARIABLE else f"an element of `{name}`"
    message = (
        f"the iterations of `T.Parallel` are not independent: {what} that is written "
        f"for one `{counter}` may be {'written' if other.writes else 'read'} for another"
    )
    if traverse.collect(list(write.indices), ir.TensorLoad):
        remedy = "indices read from memory may repeat: use a serial loop for this update"
    elif other.writes or other.stmt.same_as(write.stmt):
        remedy = (
            "write to another buffer, or use a serial loop; only `t += x`, `t = T.max(t, x)`, "
            "`T.min` and the bit operations may combine iterations"
        )
    else:
        remedy = "split the loop in two, write to another buffer, or use a serial loop"
    places = [] if other.stmt.same_as(write.stmt) else locations(other.stmt)[-1:]
    details = [f"the other {verb} is on line {place.line}" for place in places]
    return error_at(write.stmt, "dependence", message, help=remedy, details=details)
