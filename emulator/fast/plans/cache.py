"""The plans of a program's SIMD calls. Each is traced at first sight, and kept across launches.

A call is looked up by its function and by those of its arguments that are not inputs. That finds
either an outcome or a guard (see formulas.py), whose value for this call leads to the next entry.
Where the rows of a group need different entries, the look-up raises `Diverges`.
"""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.interpreter import passed
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.formulas import (
    Evaluation,
    MayFail,
    NeedsValues,
    Retrace,
    Term,
    first_of,
)
from ascend_lang.emulator.fast.plans.plan import VectorPlan
from ascend_lang.emulator.fast.plans.ragged_loops import MaskingTracer
from ascend_lang.emulator.fast.plans.runaways import require_end
from ascend_lang.emulator.fast.plans.tracer import TOO_LONG, History, Tracer
from ascend_lang.emulator.fast.rows import PerRow, agreed, in_one_buffer
from ascend_lang.emulator.machine import Argument
from ascend_lang.emulator.scalars import fingerprint

_KEPT_INSTRUCTIONS = 500_000  # about 100 MB
_ENTRY_WEIGHT = 50  # in instructions
_MANY_TRACES = 64  # of one function
_SPECIALISED = (
    "an argument decides much of its path, or where a gather or an unaligned access starts"
)
_OBSTACLE = "its order or its path depends on the count in a way that masks cannot express"

Outcome: TypeAlias = tuple[VectorPlan, Summary] | BailOut  # the second says why there is no plan


@dataclass(eq=False)
class _CacheEntry:
    outcome: Outcome | None = None
    guard: Term | None = None  # in place of an outcome
    checks: Sequence[Term] = ()

    @property
    def weight(self) -> int:
        if not isinstance(self.outcome, tuple):
            return _ENTRY_WEIGHT
        return _ENTRY_WEIGHT + self.outcome[0].instructions + len(self.checks)


class PlanCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _CacheEntry] = OrderedDict()  # the oldest use first
        self._histories: dict[Callable[..., None], History] = {}
        self._terms: weakref.WeakValueDictionary[Hashable, Term] = weakref.WeakValueDictionary()
        self._weight = 0
        self._lock = threading.Lock()

    def find(
        self,
        core: CoreState,
        function: Callable[..., None],
        scalars: Evaluation,
        may_mask: bool = False,
    ) -> tuple[VectorCall, Outcome]:
        """The call as the first active row makes it, and its plan.

        With `may_mask`, the summary may count more than a row does; see ragged_loops.py.
        """
        with self._lock:
            history = self._histories.get(function) or self._histories.setdefault(
                function, History()
            )
            while True:
                inputs = _inputs(history, scalars.arguments)
                values = tuple(
                    first_of(value) if position in inputs else agreed_argument(value)
                    for position, value in enumerate(scalars.arguments)
                )
                call = VectorCall(function, values, core.control, core.at)
                tracer = MaskingTracer if may_mask and not history.obstacle_to_masks else Tracer
                is_masking = tracer is MaskingTracer and history.masks_loops
                outcome: Outcome | None
                try:
                    outcome = self._outcome(call, inputs, scalars, core.rules, tracer)
                except Retrace:
                    continue
                except (MayFail, NeedsValues) as obstacle:
                    outcome = BailOut(_OBSTACLE) if is_masking else _learn(history, obstacle)
                if isinstance(outcome, BailOut) and outcome.reason == TOO_LONG:
                    limit = history.most_steps
                    history.long_runs += len(core.blocks)
                    if history.most_steps > limit:
                        continue
                if is_masking and isinstance(outcome, BailOut):
                    history.obstacle_to_masks = outcome
                elif outcome:
                    return call, outcome

    def why_traced_often(
        self, function: Callable[..., None], given: BailOut | None
    ) -> BailOut | None:
        """After `find`: why the function has many traces, if it has and masks cannot save them."""
        history = self._histories[function]
        if history.traces <= _MANY_TRACES:
            return None
        specialised = BailOut(_SPECIALISED) if history.specialised or history.need_numbers else None
        return given or history.obstacle_to_masks or specialised

    def _outcome(
        self,
        call: VectorCall,
        inputs: frozenset[int],
        scalars: Evaluation,
        rules: Rules,
        tracer: type[Tracer],
    ) -> Outcome:
        history = self._histories[call.function]
        known = [... if n in inputs else fingerprint(x) for n, x in enumerate(call.arguments)]
        # Traces that differ in their manner make different guards.
        masks = history.masks_loops and tracer is MaskingTracer
        manner = history.is_ragged, history.guards_choices, len(history.need_numbers), masks
        settings = call.control, rules.target.name, rules.ignore, history.most_steps, *manner
        key: Hashable
        key = root = (call.function, *settings, *known)
        while True:
            if (entry := self._entries.get(key)) is None:
                self._trace(root, tracer(call, inputs, rules, history, scalars, self._terms))
                key, history.traces = root, history.traces + 1
            elif entry.guard is not None:
                self._entries.move_to_end(key)
                key = (key, fingerprint(agreed(scalars.value(entry.guard))))
            else:
                break
        self._entries.move_to_end(key)
        for check in entry.checks:
            scalars.value(check)
        assert entry.outcome is not None
        return entry.outcome

    def _trace(self, key: Hashable, tracer: Tracer) -> None:
        """Enter the outcome for the first active row, and the guards that lead to it."""
        traced = tracer.trace()
        if tracer.is_too_long:
            require_end(tracer.call, tracer.rules)
        outcome = (
            traced
            if isinstance(traced, BailOut)
            else (VectorPlan(tracer.batches, tracer.is_masked), traced)
        )
        while self._entries and self._weight > _KEPT_INSTRUCTIONS:
            self._weight -= self._entries.popitem(last=False)[1].weight
        for guard in tracer.context.guards:
            self._keep(key, _CacheEntry(guard=guard))
            key = (key, fingerprint(tracer.context.scalars.first(guard)))
        self._keep(key, _CacheEntry(outcome, checks=tracer.context.checks))

    def _keep(self, key: Hashable, entry: _CacheEntry) -> None:
        if old := self._entries.pop(key, None):
            self._weight -= old.weight
        self._entries[key] = entry
        self._weight += entry.weight


def _learn(history: History, obstacle: MayFail | NeedsValues) -> BailOut | None:
    """Change how the function is traced, or else say why the call must be interpreted."""
    if isinstance(obstacle, NeedsValues):
        history.specialised |= obstacle.inputs
    elif history.guards_choices:
        return BailOut("an operation on its scalars may be undefined")
    else:
        history.guards_choices = True
    return None


def agreed_argument(value: Argument) -> Argument:
    """An argument as a SIMD function gets it. It must be the same on every active row."""
    return passed(places.map_scalars(agreed, in_one_buffer(value)))


def _inputs(history: History, arguments: Sequence[Argument]) -> frozenset[int]:
    """The positions of the scalars that a plan should take as inputs: those seen to vary."""
    inputs = []
    for position, value in enumerate(arguments):
        if position in history.specialised or not _is_number(value):
            continue
        mark = None if isinstance(value, PerRow) else fingerprint(value)
        if mark is None or history.first.setdefault(position, mark) != mark:
            history.varying.add(position)
        if position in history.varying:
            inputs.append(position)
    return frozenset(inputs)


def _is_number(value: Argument) -> bool:
    if isinstance(value, PerRow):
        return value.bounds is not None or all(map(_is_number, value.values))
    return type(value) in (int, bool) or isinstance(value, np.generic)
