"""Runs a SIMD function a second time, without its data, to learn something about it."""

from collections.abc import Iterable

from ascend_lang.emulator.checks.undefined import Origins
from ascend_lang.emulator.execution.processor import Processor, Rules, VectorCall
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.machine import Accesses, BufferPointer
from ascend_lang.emulator.scalars import ScalarValue, Symbolic
from ascend_lang.hardware.dtypes import ElementType


class DryRun(Processor):
    """The parts of a `VectorUnit` that every such run has in common.

    The real run has made the checks and has had the effects, so this one has neither. Its scalar
    loads give what they gave then, so that it takes the same path.
    """

    def __init__(self, call: VectorCall, rules: Rules, scalars: Iterable[ScalarValue]) -> None:
        super().__init__(rules, call.location, Origins())
        self.control = call.control
        self._scalars = iter(scalars)

    def read(self, pointer: BufferPointer, element: ElementType) -> ScalarValue:
        return next(self._scalars, element.numpy.type(0) if element.is_float else 0)

    def write(self, pointer: BufferPointer, element: ElementType, value: ScalarValue) -> None: ...
    def require_aligned(self, pointer: BufferPointer, align: int) -> None: ...
    def barrier(self, earlier: Accesses, later: Accesses) -> None: ...
    def report(self, fault: Fault) -> None: ...
    def print(self, text: str | Symbolic) -> None: ...
