"""The plans of a program's vector calls, made at first sight and kept across launches."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable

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


class Traces:
    def __init__(self) -> None:
        self._traces: OrderedDict[Hashable, Trace] = OrderedDict()
        self._weight = 0
        self._lock = threading.Lock()

    def find(self, call: VectorCall, rules: Rules, planned: bool) -> Trace:
        """With `planned`, the trace has an outcome."""
        key = (call.key, rules.ignore)
        with self._lock:
            trace = self._traces.pop(key, None)
            if trace is None:
                trace = Trace()
            else:
                self._weight -= trace.weight
            if planned and trace.outcome is None:
                trace.outcome = outcome = _plan(call, rules, trace.verdicts)
                trace.weight += 0 if isinstance(outcome, str) else outcome[0].instructions
            while self._traces and self._weight > _KEPT_INSTRUCTIONS:
                self._weight -= self._traces.popitem(last=False)[1].weight
            self._traces[key] = trace
            self._weight += trace.weight
        return trace


def _plan(
    call: VectorCall, rules: Rules, verdicts: dict[Hashable, bool]
) -> tuple[Plan, Summary] | str:
    unit = TracingUnit(call, rules)
    try:
        unit.run()
    except Untraceable as reason:
        return str(reason)
    except Fault as fault:  # a real run will meet it too, and describe it better
        return f"it may fault ({fault.code})"
    summary = Summary(unit, verdicts)
    if "missing-barrier" not in rules.ignore and summary.first_real(unit.order.hazards):
        return "it may lack a barrier"
    return Plan(unit.batches), summary
