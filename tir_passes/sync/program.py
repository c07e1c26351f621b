"""A kernel as the flag planner sees it: tasks on pipes, in bodies, loops and branches."""

import enum
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.target import Memory, Pipe
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.ir.ops.lowered import called


class CubePipe(enum.Enum):
    """A pipe of the cube core that has a namesake in the vector cores."""

    MTE2 = "MTE2"

    @property
    def keeps_order(self) -> bool:
        return False

    def __str__(self) -> str:
        return self.value


# The planner sees a block as one core with all these pipes. Its two vector cores run the same code,
# so one set of pipes stands for both. The cube's scalar code reads nothing that the kernel writes.
AnyPipe = Pipe | CubePipe
CUBE_PIPES: tuple[AnyPipe, ...] = (CubePipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX)


class Promise(NamedTuple):
    """A `T.assume_no_conflict`."""

    tensor: ir.Var
    is_whole: bool  # it names the tensor, and not a slice
    level: int | None = None  # the one loop around it that it is about, from the outermost


@dataclass(eq=False)
class PipeBody:
    """Statements in order. Gap k lies before node k, and the last gap after all of them."""

    loops: tuple["PipeLoop", ...]  # around it, the outermost first
    position: int  # how many uses come before it in the text
    nodes: list["PipeNode"] = field(default_factory=list)
    turn: ir.Expr | None = None  # how often it has run, if its buffers rotate through versions
    versions: int = 1  # the most that one of its buffers has
    lag: int = 0  # how many turns the tiles of the body around it are behind, in this one
    promises: list[Promise] = field(default_factory=list)


PipePath = tuple[tuple[PipeBody, int], ...]  # each body around a task, and the node that holds it


@dataclass(eq=False)
class PipeStatement:
    stmt: tirx.Stmt
    path: PipePath
    position: int  # how many uses come before it in the text
    uses: list["PipeUse"] = field(default_factory=list)
    releases: list["PipeUse"] = field(default_factory=list)  # see `releases.py`
    drains: tuple[Pipe, ...] = ()  # the pipes that it waits for, if it is the user's barrier
    preamble: list[tirx.Stmt] = field(default_factory=list)  # see `indirect.py`

    @property
    def call(self) -> str | None:
        """The name of the vendor's function that it calls."""
        return called(self.stmt)

    @property
    def before(self) -> int:
        """The uses that may run before it, with a bit for each number."""
        loops = self.path[-1][0].loops
        found = (1 << (loops[0].numbers.stop if loops else self.position)) - 1
        for (body, at), (inner, _) in pairwise(self.path):
            if not body.loops and isinstance(branch := body.nodes[at], PipeBranch):
                found -= (1 << inner.position) - (1 << branch.bodies[0].position)  # its other arm
        return found

    @property
    def after(self) -> int:
        """Its own uses, and those that may run after it."""
        loops = self.path[-1][0].loops
        return -1 << (loops[0].numbers.start if loops else self.position)


@dataclass(eq=False)
class PipeLoop:
    stmt: tirx.For | tirx.While
    least_trips: int
    most_trips: int
    numbers: range = range(0)  # of the uses in it
    bodies: list[PipeBody] = field(default_factory=list)  # just one
    period: int = 1  # 2 if the user indexes a buffer by `i % 2`, and so on


@dataclass(eq=False)
class PipeBranch:
    stmt: tirx.Stmt
    bodies: list[PipeBody]


PipeNode = PipeStatement | PipeLoop | PipeBranch


@dataclass(frozen=True, eq=False)
class Storage:
    """A GM tensor, or one live range of a UB buffer with all its versions."""

    memory: Memory
    addresses: range | None = None  # None if the host places it
    versions: int = 1
    ring: PipeBody | None = None  # the versions rotate by one each time that this body runs

    def overlaps(self, other: "Storage") -> bool:
        mine, theirs = self.addresses, other.addresses
        if mine is None or theirs is None:
            return self is other
        return self.memory is other.memory and mine.start < theirs.stop and theirs.start < mine.stop


@dataclass(eq=False)
class PipeUse:
    """One task's access to one piece of memory."""

    number: int
    pipe: AnyPipe
    storage: Storage
    access: Access  # to a box of a base buffer or of a tensor's view, or to an element in GM
    # Two uses need no order if this is equal: stores with one atomic operation, or products that
    # the cube keeps in order by itself.
    atomic: str | None
    path: PipePath
    # Whether it is a scalar access to GM that only a `DataSyncBarrier` ends, and no flag.
    needs_barrier: bool = False
    releases: int = 0  # if it stands for the accesses of other cores: the uses that those follow

    @property
    def is_scalar_in_gm(self) -> bool:
        return self.pipe is Pipe.S and self.storage.memory is Memory.GM

    def compares_by_index(self, earlier: "PipeUse") -> bool:
        """False for two buffers at the same addresses, and for a release: those always meet."""
        is_gm = self.storage.memory is Memory.GM
        return self.storage is earlier.storage or (is_gm and not self.releases)

    @property
    def lag(self) -> int:
        """How many turns ago its version of a rotating buffer was the newest."""
        steps = pairwise(body for body, _ in self.path)
        return next((inner.lag for outer, inner in steps if outer is self.storage.ring), 0)

    @property
    def all_loops(self) -> tuple[PipeLoop, ...]:
        return self.path[-1][0].loops

    @property
    def loops(self) -> tuple[PipeLoop, ...]:
        """The loops whose iterations all use the same version of its buffer."""
        ring = self.storage.ring
        return self.all_loops[len(ring.loops) if ring else 0 :]


@dataclass(frozen=True, eq=False)
class PipeSync:
    """A flag from one pipe to another, or a barrier if the two are the same.

    With a `distance`, the wait is for the flag that was set so many runs of the body earlier.
    That many flags are raised before the loop `scope`, and lowered after it.

    The scalar pipe's barrier is a `DataSyncBarrier`. It is the first thing in its gap.
    """

    source: AnyPipe
    target: AnyPipe
    body: PipeBody
    set_gap: int
    wait_gap: int
    distance: int = 0
    scope: PipeLoop | None = None
    turn: ir.Expr | None = None  # counts the runs of the body, where the distance is over 1
    since: int | None = None  # the first gap after what it orders, if that is before `set_gap`

    @property
    def crosses_cores(self) -> bool:
        """Whether it joins the cube core and the vector cores. Such a flag is a counter."""
        return (self.source in CUBE_PIPES) != (self.target in CUBE_PIPES)

    @property
    def event(self) -> str:
        """Flags with the same event take their ids from one pool."""
        side = "cube" if self.source in CUBE_PIPES else "vector"
        return f"{side} " * self.crosses_cores + f"{self.source}_{self.target}"

    @property
    def is_barrier(self) -> bool:
        return self.source is self.target

    @property
    def is_data_barrier(self) -> bool:
        return self.source is self.target is Pipe.S


class SyncPlaces:
    """Flags and barriers, by the gaps where they are set and awaited, and by their `scope`."""

    def __init__(self, syncs: Iterable[PipeSync]) -> None:
        self.sets: dict[PipeBody, dict[int, list[PipeSync]]] = defaultdict(dict)
        self.waits: dict[PipeBody, dict[int, list[PipeSync]]] = defaultdict(dict)
        self.carried: dict[PipeLoop | None, list[PipeSync]] = defaultdict(list)
        for sync in sorted(syncs, key=lambda sync: not sync.is_data_barrier):
            self.sets[sync.body].setdefault(sync.set_gap, []).append(sync)
            self.waits[sync.body].setdefault(sync.wait_gap, []).append(sync)
            self.carried[sync.scope].append(sync)
