"""The chip as a value: its cores, memories, pipes and copy routes.

The compiler and the emulator are each given a `Target`. docs/targets.md lists the parts.
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from ascend_lang.hardware.installation import attached_part

KIB = 1024


class Memory(enum.StrEnum):
    GM = "GM"  # global memory, which holds the tensors
    UB = "UB"  # the Unified Buffer, which holds one vector core's tiles
    L1 = "L1"  # a cube core's staging area for operands
    L0A = "L0A"  # the left operand of a product
    L0B = "L0B"  # the right operand
    L0A_MX = "L0A_MX"  # the scales of a block-scaled left operand
    L0B_MX = "L0B_MX"
    L0C = "L0C"  # the accumulators
    BT = "BT"  # the bias table, a row that the accumulators can start from
    FB = "FB"  # the fixpipe buffer, with a scale for each column of a result


class Pipe(enum.StrEnum):
    """A queue of instructions in a core. Pipes run side by side until a flag orders them."""

    S = "S"  # the scalar unit, which issues the work of all the others
    V = "V"  # the vector unit
    MTE2 = "MTE2"  # copies from GM
    MTE3 = "MTE3"  # copies from the UB
    MTE1 = "MTE1"  # copies from L1
    M = "M"  # the cube unit, which multiplies matrices
    FIX = "FIX"  # the fixpipe, which converts accumulators and copies them out of L0C

    @property
    def keeps_order(self) -> bool:
        """Whether each instruction sees the effects of those before it. Copies may overlap."""
        return self in (Pipe.S, Pipe.V)


@dataclass(frozen=True)
class MemorySpec:
    bytes: int | None  # None if it is too large to matter
    alignment: int  # of each row that a copy moves, in bytes
    is_shared: bool  # between the cores; if not, each has its own
    reserved_bytes: int = 0  # at its end, for register spills and the vendor's library
    simt_cache_bytes: int = 0  # the least that threads take from it, as their data cache
    is_cube: bool = False  # it belongs to a cube core, not to a vector core

    def aligned(self, size: int) -> int:
        """`size`, rounded up to the alignment."""
        return size + -size % self.alignment

    def usable_bytes(self, with_simt: bool = False) -> int:
        """How much a kernel may allocate."""
        assert self.bytes is not None, "a kernel allocates only in memories of known size"
        return self.bytes - self.reserved_bytes - self.simt_cache_bytes * with_simt


@dataclass(frozen=True)
class Route:
    """A direction in which DMA can copy. docs/cycle-model.md has the sources of the rates."""

    source: Memory
    destination: Memory
    pipe: Pipe
    bytes_per_cycle: float
    issue_cycles: int  # the least time from one copy to the next
    latency_cycles: int  # from the last byte's turn on the pipe until it has arrived


_GM = MemorySpec(None, 1, is_shared=True)
_UB = MemorySpec(256 * KIB, 32, is_shared=False, reserved_bytes=8 * KIB, simt_cache_bytes=32 * KIB)
_MEMORIES = MappingProxyType(
    {
        Memory.GM: _GM,
        Memory.UB: _UB,
        Memory.L1: MemorySpec(512 * KIB, 32, is_shared=False, is_cube=True),
        Memory.L0A: MemorySpec(64 * KIB, 512, is_shared=False, is_cube=True),
        Memory.L0B: MemorySpec(64 * KIB, 512, is_shared=False, is_cube=True),
        Memory.L0A_MX: MemorySpec(4 * KIB, 32, is_shared=False, is_cube=True),
        Memory.L0B_MX: MemorySpec(4 * KIB, 32, is_shared=False, is_cube=True),
        Memory.L0C: MemorySpec(256 * KIB, 64, is_shared=False, is_cube=True),
        Memory.BT: MemorySpec(4 * KIB, 64, is_shared=False, is_cube=True),
        Memory.FB: MemorySpec(4 * KIB, 64, is_shared=False, is_cube=True),
    }
)
_ROUTES = (
    Route(Memory.GM, Memory.UB, Pipe.MTE2, 100, issue_cycles=39, latency_cycles=600),
    Route(Memory.UB, Memory.GM, Pipe.MTE3, 100, issue_cycles=39, latency_cycles=280),
    Route(Memory.UB, Memory.UB, Pipe.V, 256, issue_cycles=39, latency_cycles=0),
    Route(Memory.UB, Memory.L1, Pipe.MTE3, 128, issue_cycles=39, latency_cycles=43),
    Route(Memory.GM, Memory.L1, Pipe.MTE2, 87, issue_cycles=64, latency_cycles=620),
    Route(Memory.L1, Memory.L0A, Pipe.MTE1, 256, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.L0B, Pipe.MTE1, 256, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.L0A_MX, Pipe.MTE1, 32, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.L0B_MX, Pipe.MTE1, 32, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.BT, Pipe.MTE1, 32, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.UB, Pipe.MTE1, 128, issue_cycles=2, latency_cycles=20),
    Route(Memory.L1, Memory.FB, Pipe.FIX, 32, issue_cycles=2, latency_cycles=20),
    Route(Memory.L0C, Memory.GM, Pipe.FIX, 100, issue_cycles=39, latency_cycles=200),
    Route(Memory.L0C, Memory.UB, Pipe.FIX, 128, issue_cycles=2, latency_cycles=58),
    Route(Memory.L0C, Memory.L1, Pipe.FIX, 128, issue_cycles=2, latency_cycles=58),
)
_VECTOR_CORES = {
    "Ascend950PR_9579": 56,
    "Ascend950PR_957b": 56,
    "Ascend950DT_9582": 64,
    "Ascend950PR_9582": 64,
    "Ascend950PR_9589": 64,
    "Ascend950PR_9599": 72,
}
MOST_VECTOR_CORES = max(_VECTOR_CORES.values())
PART_WITH_CORES = {cores: part for part, cores in _VECTOR_CORES.items()}  # one for each count
_DEFAULT_PART = "Ascend950PR_9589"
_DEFAULT_NAMES = (None, "auto", "ascend")  # the last two are tilelang's


@dataclass(frozen=True, init=False, repr=False)
class Target:
    """A part of the Ascend 950 family, by name: `Target("Ascend950PR_9579")`.

    Without a name, it is the attached device, or else the 950PR with 64 vector cores. Given a
    `Target`, it is an equal one.
    """

    name: str
    vector_cores: int
    cube_cores: int
    clock_mhz: int = 1650
    gm_bytes_per_second: float = 1.6e12  # shared by all cores
    l2_bytes: int = 128 * KIB * KIB
    l2_bytes_per_second: float = 5.2e12  # likewise
    pipes: tuple[Pipe, ...] = (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3)  # of a vector core
    cube_pipes: tuple[Pipe, ...] = (Pipe.S, Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX)
    routes: tuple[Route, ...] = _ROUTES
    vector_registers: int = 32
    vector_stack_bytes: int = 6 * KIB  # where the vendor's compiler spills vector registers
    mask_registers: int = 8
    unaligned_registers: int = 4  # for loads, and as many again for stores
    hardware_loop_depth: int = 4
    simt_registers: int = 32768  # of 32 bits, which the threads of a block divide among them
    most_registers_per_thread: int = 128
    thread_stack_bytes: int = 1152  # which takes what a thread's registers cannot hold
    scalar_stack_bytes: int = 32 * KIB

    def __init__(self, part: "str | Target | None" = None) -> None:
        if isinstance(part, Target):
            self._set(part.name, part.vector_cores)
        elif not isinstance(part, str | None):
            raise TypeError(f"a target is an `al.Target` or a part's name, not {part!r}")
        elif part in _DEFAULT_NAMES:
            self._set(*attached_part() or (_DEFAULT_PART, _VECTOR_CORES[_DEFAULT_PART]))
        elif part in _VECTOR_CORES:
            self._set(str(part), _VECTOR_CORES[part])
        elif (attached := attached_part()) and attached[0] == part:
            self._set(*attached)
        else:
            raise ValueError(f"unknown target {part!r}; the parts are {', '.join(_VECTOR_CORES)}")

    def _set(self, name: str, vector_cores: int) -> None:
        cores = min(vector_cores, MOST_VECTOR_CORES)  # the compiler's proofs rely on this bound
        vars(self).update(name=name, vector_cores=cores, cube_cores=cores // 2)

    @property
    def memories(self) -> Mapping[Memory, MemorySpec]:
        """The on-chip memories of a core."""
        return _MEMORIES

    def route(self, source: Memory, destination: Memory) -> Route | None:
        """How DMA copies between two memories, if it can."""
        ends = (source, destination)
        return next((each for each in self.routes if (each.source, each.destination) == ends), None)

    def routes_on(self, pipe: Pipe, with_cube: bool = False) -> list[Route]:
        """The routes of a pipe that reach one of the cube's memories, or those that do not."""
        cube = {memory for memory, spec in self.memories.items() if spec.is_cube}
        own = (each for each in self.routes if each.pipe is pipe)
        return [x for x in own if bool(cube & {x.source, x.destination}) == with_cube]

    def thread_registers(self, threads: int) -> int:
        """How many 32-bit registers a block of `threads` threads has in all."""
        return min(self.most_registers_per_thread * threads, self.simt_registers)

    def __repr__(self) -> str:
        return f"Target({self.name!r})"


def reported_target(name: str, vector_cores: int) -> Target:
    """A 950 as a device describes itself. The vendor has more parts than we list."""
    target = Target.__new__(Target)
    target._set(name, vector_cores)
    return target
