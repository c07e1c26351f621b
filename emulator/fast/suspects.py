"""The plain core that follows batched ones, to confirm a fault and write its report."""

from collections.abc import Callable, Hashable, Sequence

from ascend_lang.emulator.checks.gm_races import Conflict, Kind
from ascend_lang.emulator.checks.pipes import PipeTask
from ascend_lang.emulator.execution.core import PlainCore
from ascend_lang.emulator.execution.launch import Device
from ascend_lang.emulator.execution.processor import VectorCall
from ascend_lang.emulator.execution.simd.interpreter import interpret, passed
from ascend_lang.emulator.execution.simd.summary import Summary
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.fast.attempt import Attempt
from ascend_lang.emulator.fast.bail_out import BailOut, PlanFault
from ascend_lang.emulator.fast.plans.formulas import Evaluation
from ascend_lang.emulator.machine import Argument, Buffer
from ascend_lang.emulator.memory.local import LocalMemory
from ascend_lang.emulator.scalars import fingerprint
from ascend_lang.emulator.values import Bytes

_KEPT_CALLS = 64


class SuspectCore(PlainCore):
    """A report needs the interpreter, which names the load of each undefined byte.

    But a loop mostly repeats a call, on other data that is undefined in the same places. A plan
    then gives the data, and the interpreter's earlier run gives the rest.
    """

    def __init__(self, attempt: Attempt, device: Device, blocks: tuple[int, ...]) -> None:
        super().__init__(attempt.launch, self._interpret_once, device, blocks)
        self._attempt = attempt
        self._interpreted: dict[Hashable, tuple[Bytes, VectorCall, Summary]] = {}

    def _interpret_once(
        self, core: CoreState, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> tuple[VectorCall, Summary]:
        ub, given = self.ub, fingerprint(list(map(passed, arguments)))
        key = function, self.control, self.at, given, hash(ub.shadow.tobytes())
        if (after := self._planned(function, arguments)) is None:
            return interpret(core, function, arguments)
        if kept := self._interpreted.get(repeat := (key, hash(after.shadow.tobytes()))):
            ub.data, ub.shadow = after.data, kept[0].copy()
            return kept[1:]
        call, summary = interpret(core, function, arguments)
        is_alike = not summary.scalars and ub.allocated == after.allocated
        if is_alike and len(self._interpreted) < _KEPT_CALLS:
            self._interpreted[repeat] = ub.shadow.copy(), call, summary
        return call, summary

    def _planned(
        self, function: Callable[..., None], arguments: Sequence[Argument]
    ) -> LocalMemory | None:
        """The UB as the call's plan leaves it, unless data decides which bytes that touches."""
        scalars = Evaluation(self, arguments)
        compiled = self._attempt.compiled
        twin = compiled.translator.twins.get(function, function)
        _, outcome = compiled.plans.find(self, twin, scalars, may_mask=True)
        if isinstance(outcome, BailOut) or not outcome[0].has_fixed_accesses:
            return None
        after = LocalMemory(self.ub.data.copy(), self.ub.shadow.copy())
        try:
            outcome[0].run(after, outcome[0].inputs(scalars, 1))
        except (BailOut, PlanFault):
            return None
        return after

    def finish(self) -> None:
        super().finish()
        self._attempt.precision.may_overstate = False  # which may have drawn the false suspicion

    def _report_gm_race(
        self, task: PipeTask, buffer: Buffer, kind: Kind, earlier: Conflict
    ) -> None:
        if earlier.kind is not Kind.WRITE and earlier.core_id != self.core_id:
            raise BailOut("which of several readers a race names depends on their order")
        super()._report_gm_race(task, buffer, kind, earlier)
