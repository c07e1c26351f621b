"""The rule that the iterations of a `T.Parallel` loop are independent.

Two things are allowed to join iterations: a variable that they only combine values into, and a
plain store at indices read from memory, whose repeats are a fault when the kernel runs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes.analysis.accesses import Access, accesses, declared, stored
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import Overlap
from ascend_lang.tir_passes.analysis.updates import match_update
from ascend_lang.tir_passes.ir.buffers import LOCAL, VARIABLE, scope_of
from ascend_lang.tir_passes.ir.regions import PARALLEL
from ascend_lang.tir_passes.ir.spans import error_at, locations
from ascend_lang.tir_passes.ir.traverse import collect, same, uses, variables, visit
from ascend_lang.tir_passes.ir.values import known_int

SCAN = "scan"  # annotates a parallel loop that reads the running value of its accumulator


@dataclass(frozen=True)
class Context:
    """What the analysis of a statement needs to know about its surroundings."""

    bases: Mapping[ir.Var, ir.Var] = field(default_factory=dict)  # of each view
    facts: Facts = field(default_factory=Facts)
    promised: bool = True  # its parallel loops are the user's, and not ones that we are trying out

    def inside(self, loop: tirx.For) -> "Context":
        return replace(self, facts=self.facts.inside(loop))

    def on_trial(self) -> "Context":
        """The context for asking whether a loop of our own making may be parallel."""
        return replace(self, promised=False)

    def base(self, buffer: ir.Var) -> ir.Var:
        return self.bases.get(buffer, buffer)

    def overlap(self, stmt: tirx.Stmt) -> Overlap:
        """The setting for comparing `accesses(stmt)`."""
        written = {self.base(buffer) for buffer in stored(stmt)}
        views = {view for view, base in self.bases.items() if base in written}
        return Overlap(self.facts, declared(stmt) | written | views, self.promised)


@dataclass(frozen=True)
class Dependence:
    write: Access
    other: Access
    is_scatter: bool = False  # plain stores at indices that are read from memory


def is_variable(buffer: ir.Var) -> bool:
    return scope_of(buffer) in (VARIABLE, LOCAL)


def dependences(loop: tirx.For, context: Context) -> Iterator[Dependence]:
    """The pairs of accesses that may join two iterations of `loop`."""
    if known_int(loop.extent) in (0, 1):
        return
    private = {var for var in declared(loop) if tirx.is_buffer_var(var) and is_variable(var)}
    by_buffer: dict[ir.Var, list[Access]] = {}
    for access in accesses(loop):
        if access.buffer not in private and access.loops:
            by_buffer.setdefault(context.base(access.buffer), []).append(access)
    overlap = context.overlap(loop)
    for buffer, group in by_buffer.items():
        # Each lane or thread has its own copy of a variable, so even one iteration cannot set it.
        is_copied = scope_of(buffer) == VARIABLE
        if is_copied and (SCAN in loop.annotations or _only_combines(group)):
            continue
        if not is_copied and _is_one_private_element(group, overlap, loop):
            continue
        for position, write in enumerate(group):
            others = [a for k, a in enumerate(group) if k >= position or not a.writes]
            for other in others if write.writes else ():
                if is_copied or overlap.across_iterations(write, other, loop):
                    is_scatter = other.writes and same(list(write.indices), list(other.indices))
                    yield Dependence(write, other, is_scatter and _is_indirect(write, private))


def _is_one_private_element(group: list[Access], overlap: Overlap, loop: tirx.For) -> bool:
    """Whether all touch one element that no other iteration does, as a long `elif` chain may.

    One test then stands for every pair.
    """
    first, *others = group
    if len(others) < 2 or not any(access.writes for access in group):
        return False
    place = (first.buffer, *first.indices, *(each.loop_var for each in first.loops))
    if not all(same(place, (a.buffer, *a.indices, *(x.loop_var for x in a.loops))) for a in others):
        return False
    unguarded = replace(first, guards=())
    return not overlap.across_iterations(unguarded, unguarded, loop)


def _only_combines(group: list[Access]) -> bool:
    updates = [match_update(access.stmt) for access in group if access.writes]
    kinds = {update and update.kind for update in updates}
    return len(kinds) == 1 and None not in kinds and len(group) == 2 * len(updates)


def _is_indirect(access: Access, private: set[ir.Var]) -> bool:
    """Whether the index comes from memory, and may differ between iterations of the top loop."""
    indices = list(access.indices)
    varies = uses(indices, access.loops[0].loop_var) or not private.isdisjoint(variables(indices))
    return varies and bool(collect(indices, ir.TensorLoad))


def check_independent(stmt: tirx.Stmt, context: Context) -> None:
    """Raise unless every parallel loop under `stmt` is free of dependences.

    Needs: `isolate_reductions` has run.
    """

    def on_loop(loop: tirx.For, _visitor: Any) -> None:
        for found in dependences(loop, context) if loop.kind == PARALLEL else ():
            if not found.is_scatter:
                raise _refusal(loop, found)
        check_independent(loop.body, context.inside(loop))

    visit(stmt, (tirx.For, on_loop))


def _refusal(loop: tirx.For, found: Dependence) -> KernelError:
    write, other = found.write, found.other
    name, counter = write.buffer.name, loop.loop_var.name
    verb = "write" if other.writes else "read"
    what = f"`{name}`" if scope_of(write.buffer) == VARIABLE else f"an element of `{name}`"
    message = (
        f"the iterations of `T.Parallel` are not independent: {what} that is written "
        f"for one `{counter}` may be {'written' if other.writes else 'read'} for another"
    )
    if collect(list(write.indices), ir.TensorLoad):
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
