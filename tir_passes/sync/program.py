"""A kernel as the flag planner sees it: tasks on pipes, in bodies, loops and branches."""

from dataclasses import dataclass, field
from functools import cached_property

from tvm import ir, tirx

from ascend_lang.hardware.target import Pipe
from ascend_lang.tir_passes.analysis.boxes import Box
from ascend_lang.tir_passes.analysis.integers.facts import Facts, Index
from ascend_lang.tir_passes.ir.traverse import substitute


@dataclass(eq=False)
class Body:
    """Statements in order. Gap k lies before node k, and the last gap after all of them."""

    loops: tuple["Loop", ...]  # around it, the outermost first
    nodes: list["Node"] = field(default_factory=list)
    turn: ir.Expr | None = None  # how often it has run, if its buffers rotate
    copies: int = 1  # the most that one of its buffers has


@dataclass(eq=False)
class Task:
    stmt: tirx.Stmt
    uses: list["Use"] = field(default_factory=list)
    drains: tuple[Pipe, ...] = ()  # it is a barrier that the user wrote


@dataclass(eq=False)
class Loop:
    stmt: tirx.For | tirx.While
    may_skip: bool
    most_trips: int
    bodies: list[Body] = field(default_factory=list)  # just one
    variables: set[ir.Var] = field(default_factory=set)  # all that an iteration defines
    coordinates: tuple[ir.Expr, ...] = ()  # together, they differ between any two iterations
    period: int = 1  # of the indices by which the user rotates through a buffer

    @cached_property
    def _later_variables(self) -> dict[ir.Var, ir.Var]:
        return {var: ir.Var(f"{var.name}_later", var.ty) for var in self.variables}

    def in_later_iteration(self, value: Index) -> Index:
        """`value`, with variables of its own for all that an iteration defines."""
        return value if isinstance(value, int) else substitute(value, self._later_variables)


@dataclass(eq=False)
class Branch:
    stmt: tirx.Stmt
    bodies: list[Body]


Node = Task | Loop | Branch


@dataclass(frozen=True, eq=False)
class Storage:
    """A GM tensor, or one life of a UB buffer with all its copies."""

    addresses: range | None = None  # None in GM
    copies: int = 1
    ring: Body | None = None  # the body with each of whose runs the copies rotate

    def overlaps(self, other: "Storage") -> bool:
        mine, theirs = self.addresses, other.addresses
        if mine is None or theirs is None:
            return self is other
        return mine.start < theirs.stop and theirs.start < mine.stop


@dataclass(frozen=True, eq=False)
class Use:
    """One task's access to one piece of memory."""

    number: int
    pipe: Pipe
    storage: Storage
    box: Box
    writes: bool
    atomic: str | None  # the operation of an atomic store
    facts: Facts
    path: tuple[tuple[Body, int], ...]  # each body around the task, and the node that holds it

    @property
    def loops(self) -> tuple[Loop, ...]:
        """The loops whose iterations all meet the same copy of its buffer."""
        ring = self.storage.ring
        return self.path[-1][0].loops[len(ring.loops) if ring else 0 :]


@dataclass(frozen=True, eq=False)
class Sync:
    """A flag from one pipe to another, or a barrier if the two are the same.

    With a `distance`, the wait is for the flag that was set so many runs of the body earlier.
    That many flags are raised before the loop `scope`, and lowered after it.
    """

    source: Pipe
    target: Pipe
    body: Body
    set_gap: int
    wait_gap: int
    distance: int = 0
    scope: Loop | None = None
    turn: ir.Expr | None = None  # counts the runs of the body, where the distance is over 1

    @property
    def event(self) -> str:
        return f"{self.source}_{self.target}"

    @property
    def is_barrier(self) -> bool:
        return self.source == self.target
