"""Which kinds of batching one attempt at a launch uses, and what it learns as it runs."""

import sys
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.execution.simd.interpreter import interpret, passed
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.fast.per_core import CoreGroup, agreed, spread
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.faults import FAULT_CODES
from ascend_lang.emulator.machine import Argument, BufferPointer
from ascend_lang.emulator.memory.gm import GlobalMemory
from ascend_lang.emulator.options import LaunchOptions


class Strategy(NamedTuple):
    batches_cores: bool  # see lockstep.py
    batches_trips: bool  # see tile_loops.py
    interpreted: Container[int]  # the ids of the cores that use no plans for SIMD functions


REFERENCE = Strategy(batches_cores=False, batches_trips=False, interpreted=range(sys.maxsize))


def first_strategy(options: LaunchOptions, entry: Entry) -> Strategy:
    if options.is_reference:
        return REFERENCE
    if entry.uses_cube:
        return Strategy(batches_cores=False, batches_trips=False, interpreted=())
    return Strategy(
        batches_cores=options.blocks > 1 and not (entry.depends_on_core_order or options.schedule),
        # The checks are what proves trips independent, so none may be ignored.
        batches_trips=options.ignore.codes.isdisjoint(FAULT_CODES) and not entry.polls,
        interpreted=(),
    )


class Attempt:
    """One run of a launch, from the caller's arrays, under one strategy."""

    def __init__(
        self, launch: LaunchState, strategy: Strategy, plans: PlanCache, fallbacks: dict[str, None]
    ) -> None:
        self.launch = launch
        self.strategy = strategy
        self.fallbacks = fallbacks  # each reason why something was not batched
        self._plans = plans
        self.split_off: list[PlainCore] = []  # groups of cores that are not yet running
        self.serial_loops: set[object] = set()  # bodies of tile loops that could not be batched
        self.has_batched_trips = False
        # For each allocation, the last block that updated floats in it since the last barrier.
        self.last_float_update: dict[GlobalMemory, int] = {}

    def run_simd(
        self, core: CoreState, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> tuple[VectorCall, Summary]:
        """Run a SIMD function through its plan, if it has one."""
        if core.core_id in self.strategy.interpreted:
            return interpret(core, function, arguments)
        outcome, scalars = None, Evaluation(arguments)
        while outcome is None:
            inputs = self._plans.inputs(function, arguments)
            # Cores must agree on all but the inputs. For those, the call has the first core's.
            values = tuple(
                spread(value, 1)[0] if position in inputs else _agreed(value)
                for position, value in enumerate(arguments)
            )
            call = VectorCall(function, values, core.control, core.at)
            outcome = self._plans.find(call, inputs, scalars, core.rules)
        if isinstance(outcome, str):
            reason = f"the vector function called on line {core.at.line} is not batched: {outcome}"
            self.fallbacks[reason] = None
            if isinstance(core, CoreGroup):
                core.split_all()
            return interpret(core, function, call.arguments)
        plan, summary = outcome
        plan.run(core.ub, scalars)
        return call, summary


def _agreed(value: Argument) -> Argument:
    return passed(value if isinstance(value, BufferPointer) else places.map_scalars(agreed, value))
