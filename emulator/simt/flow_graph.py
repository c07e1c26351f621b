"""A SIMT function with its calls inlined and its control flow flattened into basic blocks.

Blocks are numbered in the order of the text. So a warp whose threads have diverged reconverges
if it always runs the lowest-numbered block that one of its threads is waiting at.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.simt.block import Slot, ThreadBlock
from ascend_lang.emulator.simt.lanes import Lanes
from ascend_lang.emulator.source import Location

# An expression or a statement, which runs for the block's active threads. The C type of the node
# that it was made from says which kind of `lanes.Value` it gives.
Evaluator: TypeAlias = Callable[[ThreadBlock], Any]
LanesEvaluator: TypeAlias = Callable[[ThreadBlock], Lanes]


class Cooperative(Instruction):
    """A call whose effect depends on which threads make it, so a `?:` around it must branch."""


@dataclass(eq=False)
class Label:
    """The number of a basic block, filled in when the translation gets there."""

    block: int = -1


@dataclass(frozen=True)
class Goto:
    target: Label
    polls: bool = False  # it repeats a loop that may be waiting for another warp


@dataclass(eq=False)
class Branch:
    condition: LanesEvaluator
    if_true: Label
    if_false: Label
    join: Label | None  # where both sides meet again; None if it decides how often a loop runs


@dataclass(frozen=True)
class SyncThreads:
    """`asc_syncthreads`. Threads go on to the next block."""


@dataclass(eq=False)
class BasicBlock:
    statements: list[tuple[Evaluator, Location]] = field(default_factory=list)
    exit: Goto | Branch | SyncThreads | None = None  # None ends the function
    location: Location | None = None  # of the exit


@dataclass(eq=False)
class FlowGraph:
    blocks: list[BasicBlock] = field(default_factory=lambda: [BasicBlock()])
    slots: list[Slot] = field(default_factory=list)  # the parameters come first
