"""Which kinds of batching one attempt at a launch uses, and what it learns as it runs."""

import sys
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.execution.simd.interpreter import interpret
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.execution.translate.functions import Entry, PythonTranslator
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.blame import Culprits
from ascend_lang.emulator.fast.narrowing import Scratch
from ascend_lang.emulator.fast.order import Precision
from ascend_lang.emulator.fast.plans.cache import Outcome, PlanCache
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.fast.translate import RowTranslator
from ascend_lang.emulator.faults import FAULT_CODES
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.machine import Argument
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.options import LaunchOptions
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Memory

ALL_CORES = range(sys.maxsize)
# A group of one core finds these with the plain core's own checks, and so gives the same report.
CERTAIN_FAULTS = frozenset({"out-of-bounds", "misaligned", "undefined-behaviour", "assert"})


class Strategy(NamedTuple):
    batches_cores: bool = False  # see core.py
    batches_trips: bool = False  # see tile_loops.py
    plain: Container[int] = ALL_CORES  # the blocks that run on the plain core
    interpreted: Container[int] = ()  # the ids of the cores that use no plans for SIMD functions
    cuts: frozenset[int] = frozenset()  # the blocks that must start a group
    blocks: range = ALL_CORES  # those that run at all, in a search for the one that faults


REFERENCE = Strategy(interpreted=ALL_CORES)


def first_strategy(options: LaunchOptions, entry: Entry) -> Strategy:
    if options.is_reference:
        return REFERENCE
    if entry.polls or entry.takes_tickets or entry.uses_cube:
        return Strategy()
    return Strategy(
        batches_cores=options.blocks > 1 and not (entry.depends_on_core_order or options.schedule),
        # The checks are what proves trips independent, so none may be ignored.
        batches_trips=options.ignore.codes.isdisjoint(FAULT_CODES) and not entry.auto_syncs,
        plain=(),
    )


class Habits(NamedTuple):
    """What a tile loop has been seen to do. It guides the next batch, which checks it again."""

    written: dict[Memory, int]  # the bytes, as bits
    sizes: dict[Memory, int]  # how far it uses each memory
    classes: int  # how often a chunk has run on only some of its rows


class Compiled:
    """What fast mode keeps of a program between launches."""

    def __init__(self, plain: PythonTranslator) -> None:
        self.plans = PlanCache()
        self.habits: dict[tree.Loop, Habits] = {}
        self.precisions: dict[tree.Function, Precision] = {}
        self.translator = RowTranslator(plain)


class Attempt:
    """One run of a launch, from the caller's arrays, under one strategy."""

    def __init__(
        self,
        launch: LaunchState,
        strategy: Strategy,
        compiled: Compiled,
        fallbacks: dict[str, None],
    ) -> None:
        self.launch, self.strategy, self.compiled = launch, strategy, compiled
        self.fallbacks = fallbacks  # each reason why something was not batched
        self.precision = compiled.precisions.setdefault(launch.entry.function, Precision())
        self.scratch = Scratch()
        self.serial_loops: set[tree.Loop] = set()  # tile loops that could not be batched
        # For each allocation, the last core that updated floats in it since the last barrier.
        self.last_float_update: dict[GlobalMemory, int] = {}
        # If it fails: the blocks that were running, and those that had parted from the one before.
        self.suspects: Sequence[int] = ()
        self.cuts: set[int] = set()
        self.culprits = Culprits()

    @property
    def may_overstate(self) -> bool:
        """Whether all rows may be taken to do as much as the one that does the most."""
        return self.precision.may_overstate and not self.launch.profiling

    def note(self, reason: BailOut, outcome: str, location: Location) -> None:
        self.fallbacks[reason.as_fallback(outcome, location)] = None

    def note_interpreted(self, reason: BailOut, call: Location) -> None:
        self.note(reason, "this vector function runs one instruction at a time", call)

    def plan_for(
        self, core: CoreState, function: Callable[..., None], scalars: Evaluation
    ) -> tuple[VectorCall, Outcome]:
        """A group's plan. A profile cannot use masked loops, but says where a launch cannot."""
        plans, obstacle = self.compiled.plans, None
        call, outcome = plans.find(core, function, scalars, may_mask=True)
        if not isinstance(outcome, BailOut) and outcome[0].is_masked:
            if self.launch.entry.may_not_end:
                obstacle = BailOut("the kernel's steps are counted", "give every loop a counter")
            elif not self.precision.may_overstate:
                obstacle = BailOut("masks have drawn a false suspicion of a race")
            if obstacle or not self.may_overstate:
                call, outcome = plans.find(core, function, scalars)
        if reason := plans.why_traced_often(function, obstacle):
            self.note(reason, "this vector function is traced again for each length", core.at)
        return call, outcome

    def run_simd(
        self, core: CoreState, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> tuple[VectorCall, Summary]:
        """Run a plain core's SIMD function through its plan, if it has one."""
        if core.core_id in self.strategy.interpreted:
            return interpret(core, function, arguments)
        scalars = Evaluation(core, arguments)
        call, outcome = self.compiled.plans.find(core, function, scalars)
        if isinstance(outcome, BailOut):
            self.note_interpreted(outcome, core.at)
            return interpret(core, function, arguments)
        plan, summary = outcome
        plan.run(core.ub, plan.inputs(scalars, 1))
        return call, summary
