"""The batches of instructions that a trace gives, and their order in a plan."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from ascend_lang.emulator.checks.barriers import VectorAccess
from ascend_lang.emulator.fast.plans.formulas import Term
from ascend_lang.emulator.source import Location
from ascend_lang.emulator.values import Mask, RegTensor

# A "choice" computes what a variable holds after a ragged loop, and is left out if nothing uses it.
BatchKind: TypeAlias = Literal[
    "compute", "choice", "input", "load", "store", "gather", "scatter", "row load", "row store"
]
Details: TypeAlias = tuple[Any, ...]  # what the instructions of a batch share; see steps.py

_MIN_MERGED = 8  # batches of one line


@dataclass(eq=False, slots=True)
class Batch:
    """Instructions that can run as one call of numpy."""

    index: int
    kind: BatchKind
    details: Details
    location: Location  # of the first
    operands: list[list[Any]] = field(default_factory=list)  # for each instruction
    accesses: list[VectorAccess] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    # For stores: how many a later one replaces exactly, and whether any other access overlaps one.
    overwritten: int = 0
    is_followed: bool = False

    def last_result(self, number: int = 0) -> "Result":
        return Result(self, number, len(self.operands) - 1)

    def sources(self) -> list["Batch"]:
        """Those that its first instruction takes results from."""
        return [operand.batch for operand in self.operands[0] if type(operand) is Result]


class Result(NamedTuple):
    """One of the results of the instruction at `position` in a batch."""

    batch: Batch
    number: int
    position: int


def operand_key(operand: Any) -> Hashable:
    """Instructions whose operands have equal keys can be in one batch."""
    if type(operand) is Result:
        return operand[:2]
    if isinstance(operand, RegTensor | Mask):  # constants of one shape are stacked
        return operand.data.dtype, operand.data.shape
    return (operand,)


def regrouped(batches: Sequence[Batch]) -> list[Batch]:
    """The batches in an order to run them in, without the stores that nothing sees.

    In a loop that carries a value, each trip has batches of its own, also for what only follows
    from that value and ends in a store. Those are put off until the end, and merged line by line.
    """
    live: list[Batch] = []
    used: set[Batch] = set()
    for batch in reversed(batches):
        is_seen = batch.is_followed or batch.overwritten < len(batch.operands)
        if batch in used or (is_seen and batch.kind != "choice"):
            live.append(batch)
            used.update(batch.sources())
    live.reverse()
    needed: set[Batch] = set()  # those that must stay in their places
    bits: dict[Hashable, int] = {}  # one for each instruction in the text
    flows: dict[Batch, int] = {}  # the instructions that each batch's results flow through
    for batch in reversed(live):
        is_last_store = batch.kind == "store" and not (batch.is_followed or batch.overwritten)
        own = bits.setdefault((batch.location, batch.details), 1 << len(bits))
        later = flows.pop(batch, 0)
        if batch in needed or own & later or not (is_last_store or batch.kind == "compute"):
            needed.update([batch, *batch.sources()])
            continue
        for source in batch.sources():
            flows[source] = flows.get(source, 0) | later | own
    lines = Counter((x.location, x.details) for x in live if x not in needed)
    if max(lines.values(), default=0) >= _MIN_MERGED:
        live = [x for x in live if x in needed] + _merged([x for x in live if x not in needed])
    for index, batch in enumerate(live):
        batch.index = index
    return live


def _merged(batches: Sequence[Batch]) -> list[Batch]:
    merged: dict[Hashable, Batch] = {}
    moved: dict[Batch, tuple[Batch, int]] = {}  # to which batch, and from which position on

    def new(operand: Any) -> Any:
        if type(operand) is not Result or operand.batch not in moved:
            return operand
        batch, start = moved[operand.batch]
        return Result(batch, operand.number, start + operand.position)

    def key(operand: Any) -> Hashable:
        if type(operand) is not Result or operand.batch in moved:
            return operand_key(new(operand))
        return operand.batch.location, operand.batch.details, operand.number

    for batch in batches:
        alike = (batch.kind, batch.details, batch.location, *map(key, batch.operands[0]))
        into = merged.setdefault(alike, replace(batch, operands=[], accesses=[]))
        moved[batch] = into, len(into.operands)
        into.operands += [list(map(new, operands)) for operands in batch.operands]
        into.accesses += batch.accesses
    return list(merged.values())
