"""A SIMT function with its calls inlined and its control flow flattened into basic blocks.

Blocks are numbered in the order of the text. So a warp whose threads have parted ways meets again
if it always runs the lowest-numbered block that one of its threads is waiting at.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from ascend_lang.emulator.ops.registry import Instruction
from ascend_lang.emulator.source import Location

if TYPE_CHECKING:
    from ascend_lang.emulator.simt.block import ThreadBlock

Evaluator: TypeAlias = Callable[["ThreadBlock"], Any]  # runs for the block's active threads


class Cooperative(Instruction):
    """A call for which it matters which threads make it, so that it may not run speculatively."""


@dataclass(eq=False)
class Label:
    """The number of a basic block, filled in when the translation gets there."""

    block: int = -1


@dataclass(frozen=True)
class Jump:
    target: Label
    polls: bool = False  # it repeats a loop that may be waiting for another warp


@dataclass(eq=False)
class Branch:
    condition: Evaluator
    if_true: Label
    if_false: Label
    join: Label | None  # where both sides meet again; None if it decides how often a loop runs


@dataclass(frozen=True)
class Barrier:
    """`asc_syncthreads`. Threads go on to the next block."""


@dataclass(eq=False)
class BasicBlock:
    statements: list[tuple[Evaluator, Location]] = field(default_factory=list)
    exit: Jump | Branch | Barrier | None = None  # None ends the function
    location: Location | None = None  # of the exit


@dataclass(eq=False)
class Scope:
    """Threads waiting at a block after `first`, up to `last`, may still need these variables."""

    first: int
    last: int = -1


@dataclass(eq=False)
class Program:
    blocks: list[BasicBlock] = field(default_factory=lambda: [BasicBlock()])
    scopes: list[Scope] = field(default_factory=list)  # by slot; the parameters come first
    names: list[str] = field(default_factory=list)  # by slot
