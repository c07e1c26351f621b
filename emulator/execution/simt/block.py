"""The state of one running thread block, on each core of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ascend_lang.emulator.execution.simt import lanes
from ascend_lang.emulator.execution.simt.lanes import Lanes, Threads, Value, VariablePath
from ascend_lang.emulator.execution.simt.races import AccessLog
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Array, Taint
from ascend_lang.hardware.programming_model import WARP_THREADS

if TYPE_CHECKING:  # loading a file imports this module for the threads' calls, but needs no core
    from ascend_lang.emulator.execution.simt.task import SimtTask
    from ascend_lang.emulator.execution.state import CoreState


@dataclass(eq=False)
class Slot:
    """A variable. Threads at the basic blocks after `first`, up to `last`, may still need it."""

    name: str
    first: int
    last: int = -1


class ThreadBlock:
    def __init__(
        self, slots: list[Slot], shape: tuple[int, int, int], task: "SimtTask", location: Location
    ) -> None:
        self.slots = slots
        self.task = task
        self.host = host = task.host
        self.threads = shape[0] * shape[1] * shape[2]
        self.warps = -(-self.threads // WARP_THREADS)
        self.cores = len(host.blocks)
        self.index = np.arange(self.threads, dtype=np.int32)
        self.zeros = np.zeros(self.threads, np.int64)  # adding them gives each thread its own copy
        self.builtins = _builtins(self.index.astype(np.uint32), shape, host)
        self.variables: list[Any] = [None] * len(slots)  # a `Value` for each slot, once it is set
        self.random = np.random.default_rng(host.launch.schedule) if host.launch.schedule else None
        self.log = AccessLog(self.threads, task)
        self.writes = 0  # grows whenever memory may have changed
        self.choices: list[tuple[Lanes, bool]] = []  # the sides of `?:` that are being evaluated
        self.last_printed: dict[tuple[int, int], str] = {}  # by core row and thread

        # The scheduler keeps these up to date.
        self.steps = 0  # basic blocks run
        self.location = location
        self.active: Threads | None = None  # None when every thread is running
        self.waiting_at: list[int] = []  # the basic blocks that the other threads wait at
        self.control_taint: Taint = None  # of the undefined conditions that the threads are under

    def assign(self, slot: int, value: Value) -> None:
        """Write a whole variable in the active threads."""
        if self.control_taint is not None:
            value = lanes.tainted(value, self.control_taint)
        if self.active is not None and self._is_live_in_others(slot):
            value = lanes.choose(self.active, value, self.variables[slot])
        self.variables[slot] = value

    def read(self, place: VariablePath) -> Value:
        value = self.variables[place.slot]
        for step in place.path:
            value = self.item(value, step, self.slots[place.slot].name)
        return value

    def write(self, place: VariablePath, value: Value) -> None:
        if not place.path:
            self.assign(place.slot, value)
            return
        threads = self.active if self._is_live_in_others(place.slot) else None
        value, old = lanes.tainted(value, self.control_taint), self.variables[place.slot]
        self.variables[place.slot] = self._replaced(old, place, 0, value, threads)

    def item(self, items: tuple[Value, ...], index: int | Lanes, name: str) -> Value:
        """An item of an array, which may be a different one in each thread."""
        if isinstance(index, int):
            return items[index]
        first, *others = self._positions(index, len(items), name)
        value = items[first]
        for position in others:
            value = lanes.choose(index.data == position, items[position], value)
        return value

    def require_defined(self, taint: Taint, use: str, target: Lanes | None = None) -> None:
        """Report an active thread whose value is undefined, for a use such as "reaches GM".

        `target` is the pointer that the value is stored through, if it is.
        """
        if taint is not None and np.count_nonzero(origins := lanes.among(taint, self.active)):
            where = self.first(origins)
            fault = self.host.origins.fault(int(self.spread(origins)[where]), use)
            self.report(fault, *where, target)

    def first(self, flags: Array) -> tuple[int, int]:
        """The row of the first core, and its first thread, where `flags` is not zero."""
        core, thread = np.argwhere(self.spread(flags))[0]
        return int(core), int(thread)

    def spread(self, data: ArrayLike) -> Array:
        """The data with an entry for every core and thread."""
        return np.broadcast_to(data, (self.cores, self.threads))

    def report(
        self, fault: Fault, core: int = 0, thread: int | None = None, pointer: Lanes | None = None
    ) -> None:
        """Raise a fault of one thread. It is about the element at `pointer`, if that is given."""
        # A race that is still in the log may be the cause of this fault.
        self.log.check()
        fault.location = fault.location or self.location
        if thread is not None:
            fault.notes.insert(0, f"in thread {thread}")
        if pointer and pointer.buffer:
            pointer.buffer.pinpoint(fault, int(self.spread(pointer.data)[core, thread]))
        self.task.report(fault, core)

    def _is_live_in_others(self, slot: int) -> bool:
        """Whether a write must spare other threads. If not, a shared value can stay a scalar."""
        if self.active is None or self.variables[slot] is None:
            return False
        live = self.slots[slot]
        return any(live.first < block <= live.last for block in self.waiting_at)

    def _replaced(
        self, old: Any, place: VariablePath, depth: int, new: Value, threads: Threads | None
    ) -> Value:
        if depth == len(place.path):
            return new if threads is None else lanes.choose(threads, new, old)
        index, items = place.path[depth], list(old)
        if isinstance(index, int):
            items[index] = self._replaced(items[index], place, depth + 1, new, threads)
            return tuple(items)
        for position in self._positions(index, len(items), self.slots[place.slot].name):
            here = lanes.among(index.data == position, threads) if index.data.ndim else threads
            items[position] = self._replaced(items[position], place, depth + 1, new, here)
        return tuple(items)

    def _positions(self, index: Lanes, length: int, name: str) -> list[int]:
        """The values that an index has in the active threads, in order."""
        self.require_defined(index.taint, "is used as an index")
        if index.data.ndim == 0:
            positions = [int(index.data)]
        else:
            used = self.spread(True if self.active is None else self.active)
            positions = np.unique(self.spread(index.data)[used]).tolist()
        if positions[0] < 0 or positions[-1] >= length:
            bad = positions[0] if positions[0] < 0 else positions[-1]
            reason = f"index {bad} is outside the thread's own array of {length} items"
            fault = Fault("out-of-bounds", reason, buffer=name, element=bad)
            self.report(fault, *self.first(lanes.among(index.data == bad, self.active)))
            raise fault  # there is no memory behind the array to go on with
        return positions


# An expression or a statement, which runs for the block's active threads. The C type of the node
# that it was made from says which kind of `lanes.Value` it gives.
Evaluator: TypeAlias = Callable[[ThreadBlock], Any]
LanesEvaluator: TypeAlias = Callable[[ThreadBlock], Lanes]


class Cooperative(Instruction):
    """A call whose effect depends on which threads make it, so a `?:` around it must branch."""


def _builtins(
    index: Array, shape: tuple[int, int, int], host: "CoreState"
) -> dict[tuple[str, int], Lanes]:
    cores, row = np.array(host.blocks, np.uint32), index // shape[0]
    grid = host.device.grid or (host.device.blocks, 1, 1)
    block = cores[0] if len(cores) == 1 else cores[:, None]
    zero = np.uint32(0)  # threads that agree on a value keep it as one number
    above = (block // grid[0] % grid[1], block // (grid[0] * grid[1]))
    values = {
        "threadIdx": (index % shape[0], row % shape[1], row // shape[1]),
        "blockDim": tuple(map(np.uint32, shape)),
        "blockIdx": (block % grid[0], *(above if grid[1:] != (1, 1) else (zero, zero))),
        "gridDim": tuple(map(np.uint32, grid)),
    }
    return {(name, axis): Lanes(xyz[axis]) for name, xyz in values.items() for axis in range(3)}
