"""The stores and reloads that a function needs when it has more live values than registers."""

from collections import defaultdict

from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.timing.stream import Item, ListedInstruction, ListedValue
from ascend_lang.hardware.target import Target


def with_spills(items: list[Item], target: Target) -> list[Item]:
    """Allocate registers in program order, spilling the value whose next use is furthest."""
    uses: dict[ListedValue, list[int]] = defaultdict(list)  # the next one is at the end
    for index in reversed(range(len(items))):
        if isinstance(item := items[index], ListedInstruction):
            for value in dict.fromkeys(item.reads):
                uses[value].append(index)

    result: list[Item] = []
    files: list[dict[ListedValue, None]] = [{}, {}]  # the values in vector and in mask registers
    capacities = (target.vector_registers, target.mask_registers)
    saved: dict[ListedValue, ListedValue] = {}  # the copy in UB of each value that has one

    def place(value: ListedValue, operation: ListedInstruction) -> None:
        held = files[value.is_mask]
        if len(held) == capacities[value.is_mask]:
            victim = max(held, key=lambda other: uses[other][-1])
            del held[victim]
            if victim not in saved:
                saved[victim] = ListedValue()
                ends = (victim,), (saved[victim],)
                result.append(ListedInstruction("spill", costs.STORE, *ends, operation.loop))
        held[value] = None

    for item in items:
        if isinstance(item, ListedInstruction):
            reads = dict.fromkeys(item.reads)
            for value in reads:
                if value in saved and value not in files[value.is_mask]:
                    place(value, item)
                    ends = (saved[value],), (value,)
                    result.append(ListedInstruction("reload", costs.LOAD, *ends, item.loop))
            for value in reads:
                uses[value].pop()
                if not uses[value]:
                    files[value.is_mask].pop(value, None)
            for value in item.writes:
                if uses.get(value):
                    place(value, item)
        result.append(item)
    return result
