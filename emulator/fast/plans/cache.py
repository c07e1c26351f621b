"""The plans of a program's SIMD calls. Each is traced at first sight, and kept across launches.

A call is looked up by its function and by those of its arguments that are not inputs. That finds
either an outcome or a guard (see formulas.py), whose value for this call leads to the next entry.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.fast.per_core import Linear, PerCore, agreed
from ascend_lang.emulator.fast.plans.formulas import Evaluation, Formula, NeedsValues, Retrace
from ascend_lang.emulator.fast.plans.plan import VectorPlan
from ascend_lang.emulator.fast.plans.tracer import Tracer, Untraceable
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Argument
from ascend_lang.emulator.ops.overloads import Instruction
from ascend_lang.emulator.scalars import fingerprint

_KEPT_INSTRUCTIONS = 200_000  # about 50 MB
_ENTRY_WEIGHT = 50  # in instructions


Outcome: TypeAlias = tuple[VectorPlan, Summary] | str  # a string says why there is no plan


@dataclass(eq=False)
class _CacheEntry:
    outcome: Outcome | None = None
    guard: Formula | None = None  # in place of an outcome
    checks: Sequence[Formula] = ()

    @property
    def weight(self) -> int:
        if not isinstance(self.outcome, tuple):
            return _ENTRY_WEIGHT
        return _ENTRY_WEIGHT + self.outcome[0].instructions + len(self.checks)


class _History:
    """The scalar arguments that a function has been called with, by position."""

    def __init__(self) -> None:
        self.first: dict[int, Hashable] = {}
        self.varying: set[int] = set()
        self.specialised: set[int] = set()  # each of their values needs a trace of its own


class PlanCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, _CacheEntry] = OrderedDict()  # the oldest use first
        self._histories: dict[Callable[..., None], _History] = {}
        self._need_numbers: set[Instruction] = set()  # see `Tracer`
        self._weight = 0
        self._lock = threading.Lock()

    def inputs(
        self, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> frozenset[int]:
        """The positions of the scalars that a plan should take as inputs: those seen to vary."""
        history = self._histories.get(function) or self._histories.setdefault(function, _History())
        inputs = []
        for position, value in enumerate(arguments):
            if position in history.specialised or not _is_number(value):
                continue
            mark = None if isinstance(value, PerCore) else fingerprint(value)
            if mark is None or history.first.setdefault(position, mark) != mark:
                history.varying.add(position)
            if position in history.varying:
                inputs.append(position)
        return frozenset(inputs)

    def find(
        self, call: VectorCall, inputs: frozenset[int], scalars: Evaluation, rules: Rules
    ) -> Outcome | None:
        """None if tracing has learnt something, and the caller must start again from `inputs`.

        `scalars` may differ between cores. Those that need another plan leave their group.
        """
        with self._lock:
            try:
                entry = self._entry(call, inputs, scalars, rules)
                for check in entry.checks:
                    scalars.value(check)
            except Retrace:
                return None
            except NeedsValues as need:
                self._histories[call.function].specialised |= need.positions
                return None
        return entry.outcome

    def _entry(
        self, call: VectorCall, inputs: frozenset[int], scalars: Evaluation, rules: Rules
    ) -> _CacheEntry:
        known = [... if n in inputs else fingerprint(x) for n, x in enumerate(call.arguments)]
        root: Hashable = (call.function, call.control, rules.target.name, rules.ignore, *known)
        key, entry = root, self._entries.get(root)
        while entry is not None and entry.guard is not None:
            key = self._past_guard(key, entry, scalars)
            entry = self._entries.get(key)
        if entry is None:
            tracer = Tracer(call, inputs, rules, self._need_numbers)
            entry = _CacheEntry(_plan(tracer), checks=tracer.context.checks)
            key = root
            for guard in tracer.context.guards:
                key = self._past_guard(key, _CacheEntry(guard=guard), scalars)
        self._keep(key, entry)
        return entry

    def _past_guard(self, key: Hashable, entry: _CacheEntry, scalars: Evaluation) -> Hashable:
        """The key that a guard's entry leads to."""
        assert entry.guard is not None
        self._keep(key, entry)
        return key, fingerprint(agreed(scalars.value(entry.guard)))

    def _keep(self, key: Hashable, entry: _CacheEntry) -> None:
        """Make an entry the newest, and drop the oldest ones if the cache is full."""
        if old := self._entries.pop(key, None):
            self._weight -= old.weight
        while self._entries and self._weight > _KEPT_INSTRUCTIONS:
            self._weight -= self._entries.popitem(last=False)[1].weight
        self._entries[key] = entry
        self._weight += entry.weight


def _is_number(value: Argument) -> bool:
    if isinstance(value, PerCore):
        return isinstance(value, Linear) or all(map(_is_number, value.values()))
    return type(value) in (int, bool) or isinstance(value, np.generic)


def _plan(tracer: Tracer) -> Outcome:
    try:
        tracer.trace()
    except Untraceable as obstacle:
        reason = str(obstacle)
    except Fault as fault:  # the interpreter will meet it too, and describe it better
        reason = f"it may fault ({fault.code})"
    else:
        summary = Summary(tracer, {})
        if not summary.first_real(tracer.order.hazards):
            return VectorPlan(tracer.batches), summary
        reason = "it may lack a barrier"
    if tracer.inputs:  # the interpreter needs every argument's value
        raise NeedsValues(tracer.inputs)
    return reason
