"""The plans of a program's vector calls, made at first sight and kept across launches."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.formulas import Pinned
from ascend_lang.emulator.execution.lockstep import Linear, PerCore, fingerprint
from ascend_lang.emulator.execution.plan import Plan
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.execution.summary import Summary
from ascend_lang.emulator.execution.tracing import TracingUnit, Untraceable
from ascend_lang.emulator.execution.vector_unit import VectorCall
from ascend_lang.emulator.faults import Fault

_KEPT_INSTRUCTIONS = 200_000  # about 50 MB
_ENTRY_WEIGHT = 50  # in instructions


class Trace:
    """What is known about a call before it runs."""

    def __init__(self) -> None:
        self.verdicts: dict[Hashable, bool] = {}  # see Summary
        self.outcome: tuple[Plan, Summary] | str | None = None  # a string says why there is no plan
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

    def find(self, call: VectorCall, rules: Rules, planned: bool) -> Trace | None:
        """With `planned`, the trace has an outcome. None asks for the call with fewer inputs."""
        key = (call.key, rules.ignore)
        with self._lock:
            trace = self._traces.get(key) or Trace()
            if planned and trace.outcome is None:
                try:
                    trace.outcome = _plan(call, rules, trace.verdicts)
                except Pinned as pinned:
                    self._histories[call.function].pinned |= pinned.positions
                    return None
            self._keep(key, trace)
        return trace

    def _keep(self, key: Hashable, trace: Trace) -> None:
        """Make it the newest, and let the oldest go."""
        if self._traces.pop(key, None):
            self._weight -= trace.weight
        while self._traces and self._weight > _KEPT_INSTRUCTIONS:
            self._weight -= self._traces.popitem(last=False)[1].weight
        if isinstance(trace.outcome, tuple):
            trace.weight = _ENTRY_WEIGHT + trace.outcome[0].instructions
        self._traces[key] = trace
        self._weight += trace.weight


def _is_number(value: Any) -> bool:
    if isinstance(value, PerCore):
        return isinstance(value, Linear) or all(map(_is_number, value.values()))
    return type(value) in (int, bool) or isinstance(value, np.generic)


def _plan(
    call: VectorCall, rules: Rules, verdicts: dict[Hashable, bool]
) -> tuple[Plan, Summary] | str:
    unit = TracingUnit(call, rules)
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
    if call.inputs:  # without a plan, every value has to be known
        raise Pinned(call.inputs)
    return reason
