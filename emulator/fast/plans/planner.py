"""Runs a core's SIMD functions through plans, where they have one."""

from collections.abc import Callable, Container, Sequence

from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.execution.simd.interpreter import interpret, passed
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.execution.translate import places
from ascend_lang.emulator.fast.per_core import CoreGroup, agreed, spread
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.machine import Argument, BufferPointer


class Planner:
    def __init__(
        self, plans: PlanCache, interpreted: Container[int], fallbacks: dict[str, None]
    ) -> None:
        """The cores in `interpreted` use no plans. `fallbacks` is told why a function has none."""
        self._plans, self._interpreted, self._fallbacks = plans, interpreted, fallbacks

    def run(
        self, core: CoreState, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> tuple[VectorCall, Summary]:
        """A `SimdRunner`."""
        if core.core_id in self._interpreted:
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
            self._fallbacks[reason] = None
            if isinstance(core, CoreGroup):
                core.split_all()
            return interpret(core, function, call.arguments)
        plan, summary = outcome
        plan.run(core.ub, scalars)
        return call, summary


def _agreed(value: Argument) -> Argument:
    return passed(value if isinstance(value, BufferPointer) else places.map_scalars(agreed, value))
