"""The cycles that one call of a vector function takes.

Instructions enter a window in order, as fast as the loops around them can turn. Each leaves it
once its operands are ready and its ports are free, the oldest first.
"""

import heapq
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import Accesses
from ascend_lang.emulator.ops.costs import Port
from ascend_lang.emulator.timing import stream
from ascend_lang.emulator.timing.parameters import (
    DISPATCH_WIDTH,
    SCALAR_LOAD_CYCLES,
    SCALAR_OPERATION_CYCLES,
    TRIP_CYCLES,
    Fitted,
)
from ascend_lang.emulator.timing.spills import with_spills
from ascend_lang.emulator.timing.stream import ListedInstruction, ListedValue
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.hardware.target import Target

_ACCESS_OF = {Port.LOAD: Accesses.VEC_LOAD, Port.STORE: Accesses.VEC_STORE}
_SATURATED = 0.8  # a resource that is this busy is taken to be the limit

_SCALAR_WORK = "scalar work in a vector function"
_ADDRESSING = ("+", "-", "*", "<<")  # the loop's hardware steps addresses that use only these
_UNMEASURED_INSTRUCTIONS = {
    "spill": "register spills",
    **dict.fromkeys(("Load", "Store", "LoadUnAlign"), "unaligned loads and stores"),
    **dict.fromkeys(("Sort", "Sort32", "MrgSort"), "the sorting instructions"),
}

_Needs = list[tuple[Port, int, int]]  # an instruction's ports: which, how many, for how many cycles


@dataclass
class LoopTiming:
    """Totals over one call. Instructions and cycles leave out those of the loops inside."""

    trips: int = 0
    cycles: float = 0
    instructions: Counter[str] = field(default_factory=Counter)


@dataclass
class VectorTiming:
    cycles: float
    bound: str  # what limits it, in words
    loops: dict[tree.Loop | None, LoopTiming]  # None is the code outside every loop
    unmeasured: set[str]  # what it does that no published measurement covers


def is_hardware_loop(loop: tree.Loop, target: Target) -> bool:
    """Whether the chip runs it without setting it up anew for every trip."""
    if loop.counter is None or loop.counter.type != ctype.U16:
        return False
    branches = (tree.If, tree.Conditional, tree.Break, tree.Continue, tree.Return)
    if any(isinstance(node, branches) for node in tree.walk(*loop.body)):
        return False
    return _depth(loop) <= target.hardware_loop_depth


def _depth(loop: tree.Loop) -> int:
    return 1 + max((_depth(x) for x in loop.body if isinstance(x, tree.Loop)), default=0)


def _scalar_operations(loop: tree.Loop) -> int:
    """Those that each trip must work out anew, apart from its addresses and its inner loops."""
    assigned = (x.place for x in tree.walk(*loop.body, *loop.step) if isinstance(x, tree.Assign))
    varying: set[tree.Node] = {*assigned}
    own = (x for x in loop.body if not isinstance(x, tree.Loop) and not x.is_for_checks)
    nodes, count = list(tree.walk(*own)), 0
    for declaration in (x for x in nodes if isinstance(x, tree.Declare)):
        if not varying.isdisjoint(tree.walk(declaration.value)):
            varying.add(declaration.variable)
    for node in nodes:
        is_binary = isinstance(node, tree.Binary) and node.operator not in _ADDRESSING
        if is_binary or isinstance(node, tree.Conditional):
            count += not varying.isdisjoint(tree.walk(node))
    return count


def time_stream(items: list[stream.Item], target: Target, fitted: Fitted) -> VectorTiming:
    pipeline = _Pipeline(target, fitted)
    for item in with_spills(items, target):
        if isinstance(item, ListedInstruction):
            pipeline.issue(item)
        elif isinstance(item, stream.MemoryBarrier):
            pipeline.barrier(item)
        elif isinstance(item, stream.LoopEvent):
            pipeline.loop_event(item)
        elif isinstance(item, stream.ScalarLoad):
            pipeline.scalar_load()
        else:
            pipeline.unmeasured.add(item.what)
    return pipeline.timing()


class _Pipeline:
    def __init__(self, target: Target, fitted: Fitted) -> None:
        self._target, self._fitted = target, fitted
        self.unmeasured: set[str] = set()
        self._dispatched = 0.0  # when the last instruction entered the window
        self._sequenced = 0.0  # when the last loop or trip began
        self._window: list[int] = []  # when each instruction in it will issue
        self._ready: dict[ListedValue, int] = {}  # when each can be read
        self._taken: dict[Port, dict[int, int]] = {port: defaultdict(int) for port in Port}
        self._finished = dict.fromkeys(_ACCESS_OF, 0)  # the last load, and the last store
        self._held = dict.fromkeys(_ACCESS_OF, 0.0)  # by barriers, until then
        self._unpaired: int | None = None  # the address of a load that waits for a neighbour
        self._has_pair = False  # of loads with no conflict, since the last store
        self._end = 0.0
        self._demand: Counter[Port] = Counter()  # cycles of use
        self._loop_cycles = self._barrier_cycles = 0.0
        self._trip_cycles: dict[tree.Loop, float] = {}
        self._loops: dict[tree.Loop | None, LoopTiming] = defaultdict(LoopTiming)

    def loop_event(self, event: stream.LoopEvent) -> None:
        loop, fitted = event.loop, self._fitted
        if loop not in self._trip_cycles:
            each = TRIP_CYCLES + (0 if is_hardware_loop(loop, self._target) else fitted.loop)
            self._trip_cycles[loop] = 0 if loop.unroll == 0 else each / (loop.unroll or 1)
            if loop.unroll != 0 and (operations := _scalar_operations(loop)):
                self._trip_cycles[loop] += operations * SCALAR_OPERATION_CYCLES
                self.unmeasured.add(_SCALAR_WORK)
        if event.is_entry:
            cycles = 0 if loop.unroll == 0 else fitted.loop
        else:
            cycles = self._trip_cycles[loop]
            self._loops[loop].trips += 1
        if cycles:
            self._loop_cycles += cycles
            self._dispatched = self._sequenced = max(self._sequenced + cycles, self._dispatched)

    def scalar_load(self) -> None:
        """Later instructions enter the window only once the value has come."""
        self.unmeasured.add(_SCALAR_WORK)
        self._loop_cycles += SCALAR_LOAD_CYCLES
        self._dispatched += SCALAR_LOAD_CYCLES

    def barrier(self, barrier: stream.MemoryBarrier) -> None:
        done = [self._finished[port] for port, kind in _ACCESS_OF.items() if kind & barrier.earlier]
        release = max([self._dispatched, *done]) + self._fitted.barrier
        self._barrier_cycles += self._fitted.barrier
        for port, kind in _ACCESS_OF.items():
            if kind & barrier.later:
                self._held[port] = max(self._held[port], release)

    def issue(self, operation: ListedInstruction) -> None:
        port, latency = operation.cost.port, operation.cost.latency
        self._dispatched += 1 / DISPATCH_WIDTH
        if len(self._window) == self._fitted.window:
            self._dispatched = max(self._dispatched, heapq.heappop(self._window))
        earliest = max(self._dispatched, self._held.get(port, 0) if port else 0)
        for value in operation.reads:
            earliest = max(earliest, self._ready.get(value, 0))
        needs = _needs(operation, self._conflict(operation))
        start = self._reserve(needs, math.ceil(earliest - 1e-9))
        heapq.heappush(self._window, start)
        finish = start + latency
        for value in operation.writes:
            self._ready[value] = finish
        if port is not None and port in self._finished:
            self._finished[port] = max(self._finished[port], finish)
        loop = self._loops[operation.loop]
        loop.instructions[operation.name] += 1
        if finish > self._end:
            loop.cycles += finish - self._end
            self._end = finish

    def _conflict(self, operation: ListedInstruction) -> int:
        """The UB accesses that it wastes. Neighbouring loads go to the UB as a pair.

        One must try again if they share any bank. If they do not, they leave no load to go with
        the next store, which then has its cycle to itself.
        """
        first, self._unpaired = self._unpaired, None
        if operation.cost.port is Port.STORE:
            is_alone, self._has_pair = self._has_pair and first is None, False
            return self._fitted.conflict * is_alone
        if operation.cost.port is not Port.LOAD or not operation.bank:
            return 0
        if first is None:
            self._unpaired = operation.address
            return 0
        self._has_pair = (operation.address - first) % (2 * REGISTER_BYTES) == REGISTER_BYTES
        return 0 if self._has_pair else self._fitted.conflict

    def _reserve(self, needs: _Needs, start: int) -> int:
        """Take the ports at the first cycle when all are free."""
        taken = self._taken
        while any(
            taken[port].get(cycle, 0) + count > port.count
            for port, count, cycles in needs
            for cycle in range(start, start + cycles)
        ):
            start += 1
        for port, count, cycles in needs:
            self._demand[port] += count * cycles
            for cycle in range(start, start + cycles):
                taken[port][cycle] += count
        return start

    def timing(self) -> VectorTiming:
        cycles = self._fitted.call + max(self._end, self._dispatched)
        shares = {f"{port.label} ports": n / port.count for port, n in self._demand.items()}
        shares |= {"loop overhead": self._loop_cycles, "starting the call": self._fitted.call}
        bound = max(shares, key=shares.__getitem__)
        if shares[bound] < _SATURATED * (cycles - self._fitted.call):
            waits_on_barriers = self._barrier_cycles > cycles / 4
            bound = "LocalMemBar" if waits_on_barriers else "latency of dependent instructions"
        names = {name for loop in self._loops.values() for name in loop.instructions}
        self.unmeasured.update(what for x, what in _UNMEASURED_INSTRUCTIONS.items() if x in names)
        return VectorTiming(cycles, bound, dict(self._loops), self.unmeasured)


def _needs(operation: ListedInstruction, retries: int) -> _Needs:
    port, occupancy = operation.cost.port, operation.cost.occupancy
    if port is None:
        return []
    if port is Port.SPECIAL or port is Port.CROSS_LANE:  # these issue through an arithmetic port
        return [(port, 1, occupancy), (Port.ALU, 1, 1)]
    if port is Port.ALU:
        return [(port, 1, occupancy)]
    count = port.count if occupancy > 1 else 1  # only plain loads go two at a time
    needs: _Needs = [(port, count, occupancy), (Port.UB, count, occupancy + retries)]
    return [*needs, (operation.bank, 1, occupancy)] if operation.bank else needs
