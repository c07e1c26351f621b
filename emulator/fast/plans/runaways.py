"""Finds a SIMD function that never ends, far sooner than interpreting it would."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from ascend_lang.emulator.execution.processor import Rules, VectorCall
from ascend_lang.emulator.execution.simd.dry_run import DryRun
from ascend_lang.emulator.faults import Fault, note_at
from ascend_lang.emulator.scalars import UndefinedUse
from ascend_lang.emulator.values import Placeholder


def require_end(call: VectorCall, rules: Rules) -> None:
    """Raise `step-limit` if the call reaches that limit whatever its data is."""
    counter = _StepCounter(call, rules, ())
    try:
        with suppress(_DependsOnData, UndefinedUse):
            counter.run()
    except Fault as fault:
        if fault.code == "step-limit":
            fault.location = counter.at
            fault.notes.append(note_at("the vector function is called at", call.location))
            raise


class _DependsOnData(Exception):
    pass


class _AnyValue(Placeholder):
    def apply(self, function: Callable[..., Any], arguments: tuple[Any, ...], results: int) -> Any:
        return self if results == 1 else (self,) * results


class _StepCounter(DryRun):
    def _any_value(self, *operands: object) -> _AnyValue:
        return _AnyValue()

    def _give_up(self, *operands: object, **named: object) -> NoReturn:
        raise _DependsOnData

    load = store = gather = scatter = _any_value
    read = number = enter_branch = _give_up
    special = property(_give_up)
