"""Which kinds of batching one attempt at a launch uses, and what it learns as it runs."""

import sys
from collections.abc import Container
from typing import NamedTuple

from ascend_lang.emulator.execution.core import PlainCore, SimdRunner
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.simd.interpreter import interpret
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.fast.plans.planner import Planner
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
    return Strategy(
        batches_cores=options.blocks > 1 and not (entry.depends_on_core_order or options.schedule),
        # The checks are what proves trips independent, so none may be ignored.
        batches_trips=not (options.ignore or entry.polls),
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
        planner = Planner(plans, strategy.interpreted, fallbacks)
        self.run_simd: SimdRunner = interpret if strategy is REFERENCE else planner.run
        self.split_off: list[PlainCore] = []  # groups of cores that are not yet running
        self.serial_loops: set[object] = set()  # bodies of tile loops that could not be batched
        self.has_batched_trips = False
        # For each allocation, the last block that updated floats in it since the last barrier.
        self.last_float_update: dict[GlobalMemory, int] = {}
