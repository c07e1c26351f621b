"""Runs a SIMD function without its data, to list the chip's instructions and their dependences."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.execution.events import SimdEvent
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.simd.dry_run import DryRun
from ascend_lang.emulator.faults import FAULT_CODES, Ignored
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.machine import Accesses, BufferPointer, ContiguousParts, IndexedParts
from ascend_lang.emulator.ops.costs import Cost, Port
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import ScalarValue, UndefinedScalar
from ascend_lang.emulator.timing.parameters import UNKNOWN_INDEX_CYCLES
from ascend_lang.emulator.values import Array, Mask, Placeholder, RegTensor, first_lanes
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.hardware.target import Target


@dataclass(eq=False, slots=True)
class ListedValue(Placeholder):
    """What a register holds. `known` has the lanes, if they do not depend on UB."""

    known: RegTensor | Mask | None = None
    is_mask: bool = False

    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        return self if results == 1 else (self,) * results


@dataclass(slots=True)
class ListedInstruction:
    """One of the chip's instructions."""

    name: str  # of the call that it is part of
    cost: Cost
    reads: tuple[ListedValue, ...]
    writes: tuple[ListedValue, ...]
    loop: tree.Loop | None  # the innermost one around it
    bank: Port | None = None  # the half of UB's banks that an aligned access keeps to
    address: int = 0  # of such an access


class MemoryBarrier(NamedTuple):
    earlier: Accesses
    later: Accesses


class LoopEvent(NamedTuple):
    loop: tree.Loop
    is_entry: bool  # otherwise, the start of a trip


class ScalarLoad:
    """Scalar code in the function reads the UB."""


class Unmeasured(NamedTuple):
    what: str


Item: TypeAlias = ListedInstruction | MemoryBarrier | LoopEvent | ScalarLoad | Unmeasured

_UNKNOWN = ListedValue()
_NO_STEP_LIMIT = 1 << 62
_SHORT_SEQUENCE = 4  # instructions
_BANKS = 16  # of the UB. Bits 8:5 of an address choose one, and each serves one access a cycle
_SUB_BANK_BYTES = 8  # a gather or a scatter of elements reaches the quarters of a bank separately


def stream_of(event: SimdEvent, target: Target) -> list[Item]:
    unit = _ListingUnit(event, Rules(target, Ignored(FAULT_CODES), _NO_STEP_LIMIT))
    with np.errstate(all="ignore"):
        unit.run()
    return unit.items


class _SpecialRegisters(Counter[str]):
    """The special registers. What they hold only moves addresses, so each starts at 0."""

    def __contains__(self, name: object) -> bool:
        return True

    def pop(self, name: str, default: Any = 0) -> Any:
        return super().pop(name, 0)


class _ListingUnit(DryRun):
    def __init__(self, event: SimdEvent, rules: Rules) -> None:
        super().__init__(event.call, rules, event.scalars)
        self.special = _SpecialRegisters()
        self.items: list[Item] = []
        self._loops: dict[tree.Intrinsic, tree.Loop] = {}
        self._entered: set[tree.Loop] = set()
        # What the access of the running instruction has shown about the UB's banks.
        self._bank: Port | None = None
        self._address = self._conflict_cycles = 0

    def enter_loop(self, loop: tree.Loop) -> None:
        self.items.append(LoopEvent(loop, True))
        if loop not in self._entered:  # an outer loop is entered first, so an inner one wins
            self._entered.add(loop)
            calls = (node for node in tree.walk(*loop.body) if isinstance(node, tree.Intrinsic))
            self._loops.update(dict.fromkeys(calls, loop))

    def next_trip(self, loop: tree.Loop) -> None:
        self.items.append(LoopEvent(loop, False))

    def execute(self, node: tree.Intrinsic, *operands: Any) -> Any:
        written = [x.type for x in node.parameters if x.access is not OperandUse.READ]
        if node.type != ctype.VOID:
            written.append(node.type)
        masks = [type_ == ctype.MASK for type_ in written]
        return self._list(node.instruction, operands, masks, self._loops.get(node))

    def perform(self, instruction: Instruction, *operands: Any) -> Any:
        return self._list(instruction, operands, [False], None)

    def _list(
        self,
        instruction: Instruction,
        operands: tuple[Any, ...],
        masks: list[bool],
        loop: tree.Loop | None,
    ) -> Any:
        """Run and list an instruction. `masks` says which of its results are masks."""
        self._bank, self._conflict_cycles = None, 0
        reads = tuple(x for x in operands if type(x) is ListedValue)
        known = [x.known or x if type(x) is ListedValue else x for x in operands]
        result = instruction.run(self, *known)
        results = [
            ListedValue(None if isinstance(x, ListedValue) else x, is_mask)
            if isinstance(x, ListedValue | RegTensor | Mask)
            else x
            for x, is_mask in zip(result if len(masks) > 1 else (result,), masks, strict=False)
        ]
        written = tuple(x for x in results if type(x) is ListedValue)
        ends = deque([reads] * instruction.chains)  # what the next step of each chain reads
        if len(instruction.steps) > _SHORT_SEQUENCE:
            self.items.append(Unmeasured(f"the library's long sequence for `{instruction.name}`"))
        for number, cost in enumerate(instruction.steps, 1):
            reads, writes = ends.popleft(), written
            if number < len(instruction.steps):
                writes = (ListedValue(),)
            elif number > 1:  # the last step joins the chains
                reads += tuple(value for end in ends for value in end)
            operation = ListedInstruction(instruction.name, cost, reads, writes, loop)
            if cost.port is Port.LOAD or cost.port is Port.STORE:
                operation.bank, operation.address = self._bank, self._address
                if (extra := self._conflict_cycles - cost.occupancy) > 0:
                    operation.cost = Cost(cost.port, cost.occupancy + extra, cost.latency + extra)
            self.items.append(operation)
            ends.append(writes)
        return tuple(results) if len(masks) > 1 else next(iter(results), None)

    def read(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        self.items.append(ScalarLoad())
        return super().read(pointer, element)

    def load(self, pointer: BufferPointer, size: int, align: int) -> ListedValue:
        self._address = int(pointer.address)
        self._bank = _half_of_banks(self._address, size)
        return _UNKNOWN

    def store(self, where: ContiguousParts, value: object) -> None:
        self._bank = _half_of_banks(int(where.start.address), where.size)

    def gather(self, where: IndexedParts) -> ListedValue:
        if isinstance(where.offsets, RegTensor):
            if not isinstance(where.mask, Mask):
                where = where._replace(mask=first_lanes(where.lanes, where.lanes))
            self._conflict_cycles = _conflict_cycles(where.addresses(), where.size)
        elif where.size < BLOCK_BYTES:
            self._conflict_cycles = UNKNOWN_INDEX_CYCLES
            self.items.append(Unmeasured("bank conflicts at indices that come from data"))
        return _UNKNOWN

    def scatter(self, where: IndexedParts, value: object) -> None:
        self.gather(where)

    def barrier(self, earlier: Accesses, later: Accesses) -> None:
        self.items.append(MemoryBarrier(earlier, later))

    def number(self, value: object) -> int:
        return int(next(self._scalars, 0))

    def enter_branch(self, condition: UndefinedScalar) -> bool:
        return bool(condition.value)

    def leave_branch(self, *assigned: Any) -> Iterable[Any]:
        return list(assigned)


def _half_of_banks(address: int, size: int) -> Port | None:
    """The eight banks that a whole register's access uses, or mostly uses."""
    if size != REGISTER_BYTES:
        return None
    return Port.ODD_BANKS if (address + size // 2) // REGISTER_BYTES % 2 else Port.EVEN_BANKS


def _conflict_cycles(addresses: Array, size: int) -> int:
    """The most rows of one bank that an access to these addresses needs."""
    unit = BLOCK_BYTES if size >= BLOCK_BYTES else _SUB_BANK_BYTES
    words = np.unique(addresses // unit)
    return int(np.bincount(words % (_BANKS * BLOCK_BYTES // unit), minlength=1).max())
