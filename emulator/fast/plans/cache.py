"""The plans of a program's vector calls, made at first sight and kept across launches."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.simd.checked_unit import VectorCall
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.fast.per_core import Linear, PerCore, agreed, fingerprint
from ascend_lang.emulator.fast.plans.formulas import Evaluation, Formula, Pinned, Steered
from ascend_lang.emulator.fast.plans.plan import Plan
from ascend_lang.emulator.fast.plans.tracer import TracingUnit, Untraceable
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ops.registry import Instruction

_KEPT_INSTRUCTIONS = 200_000  # about 50 MB
_ENTRY_WEIGHT = 50  # in instructions


class Trace:
    """What is known about a call before it runs."""

    def __init__(self) -> None:
        self.verdicts: dict[Hashable, bool] = {}  # see Summary
        self.outcome: tuple[Plan, Summary] | str | None = None  # a string says why there is no plan
        self.guard: Formula | None = None  # if set, its value leads on to another trace
        self.checks: list[Formula] = []
        self.weight = _ENTRY_WEIGHT


class _History:
    """The scalar arguments that a function has been called with, by position."""

    def __init__(self) -> None:
        self.first: dict[int, Hashable] = {}
        self.varying: set[int] = set()
        self.pinned: set[int] = set()


class Traces:
    def __init__(self) -> None:
        self._traces: OrderedDict[Hashable, Trace] = OrderedDict()
        self._histories: dict[Callable[..., Any], _History] = {}
        self._steered: set[Instruction] = set()
        self._weight = 0
        self._lock = threading.Lock()

    def inputs(self, function: Callable[..., Any], arguments: Sequence[Any]) -> frozenset[int]:
        """The positions of the arguments that a plan should take as inputs (see formulas.py)."""
        history = self._histories.get(function) or self._histories.setdefault(function, _History())
        inputs = []
        for position, value in enumerate(arguments):
            if position in history.pinned or not _is_number(value):
                continue
            mark = None if isinstance(value, PerCore) else fingerprint(value)
            if mark is None or history.first.setdefault(position, mark) != mark:
                history.varying.add(position)
            if position in history.varying:
                inputs.append(position)
        return frozenset(inputs)

    def find(
        self, call: VectorCall, scalars: Evaluation, rules: Rules, planned: bool
    ) -> Trace | None:
        """With `planned`, the trace has an outcome. None asks for the call to be made anew.

        `scalars` may differ between cores. Those that need another trace leave their gang.
        """
        with self._lock:
            try:
                trace = self._find(call, scalars, rules, planned)
                for check in trace.checks:
                    scalars.value(check)
            except Steered:
                return None
            except Pinned as pinned:
                self._histories[call.function].pinned |= pinned.positions
                return None
        return trace

    def _find(self, call: VectorCall, scalars: Evaluation, rules: Rules, planned: bool) -> Trace:
        root: Hashable = (call.key, rules.ignore)
        key, trace = root, self._traces.get(root) or Trace()
        while trace.guard is not None:
            key = self._past_guard(key, trace, scalars)
            trace = self._traces.get(key) or Trace()
        if planned and trace.outcome is None:
            unit = TracingUnit(call, rules, self._steered)
            outcome = _plan(unit, trace.verdicts)
            key = root
            for guard in unit.guards:
                fork = Trace()
                fork.guard = guard
                key = self._past_guard(key, fork, scalars)
            trace.outcome, trace.checks = outcome, unit.checks
        self._keep(key, trace)
        return trace

    def _past_guard(self, key: Hashable, fork: Trace, scalars: Evaluation) -> Hashable:
        assert fork.guard is not None
        self._keep(key, fork)
        return key, fingerprint(agreed(scalars.value(fork.guard)))

    def _keep(self, key: Hashable, trace: Trace) -> None:
        """Make it the newest, and let the oldest go."""
        if old := self._traces.pop(key, None):
            self._weight -= old.weight
        while self._traces and self._weight > _KEPT_INSTRUCTIONS:
            self._weight -= self._traces.popitem(last=False)[1].weight
        if isinstance(trace.outcome, tuple):
            trace.weight = _ENTRY_WEIGHT + trace.outcome[0].instructions + len(trace.checks)
        self._traces[key] = trace
        self._weight += trace.weight


def _is_number(value: Any) -> bool:
    if isinstance(value, PerCore):
        return isinstance(value, Linear) or all(map(_is_number, value.values()))
    return type(value) in (int, bool) or isinstance(value, np.generic)


def _plan(unit: TracingUnit, verdicts: dict[Hashable, bool]) -> tuple[Plan, Summary] | str:
    try:
        unit.run()
    except Untraceable as obstacle:
        reason = str(obstacle)
    except Fault as fault:  # a real run will meet it too, and describe it better
        reason = f"it may fault ({fault.code})"
    else:
        summary = Summary(unit, verdicts)
        if not summary.first_real(unit.order.hazards):
            return Plan(unit.batches), summary
        reason = "it may lack a barrier"
    if unit.call.inputs:  # without a plan, every value has to be known
        raise Pinned(unit.call.inputs)
    return reason
