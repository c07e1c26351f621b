"""What every operator and conversion has in common."""

from collections.abc import Callable
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.hardware.dtypes import ElementType

UNDEFINED_BEHAVIOUR = "undefined-behaviour"


class Operation:
    """An operator or a conversion, for operands of fixed types.

    A *number* is a Python int or bool, or a numpy scalar of a float type. Constants and scalar code
    hold numbers. Threads hold numpy values, which are arrays or scalars of the operand's own type.

    An operation says which operands C++ leaves undefined, and still has a result for them. Whether
    it really executes, and so whether that is a fault, is for the caller to decide.
    """

    can_fail = False  # whether `is_undefined` is ever true

    def __init__(self, result: ElementType, exact: Callable[..., Any]) -> None:
        """`exact` takes numbers or numpy values. On Python ints its result is not yet wrapped."""
        self.result = result
        self.exact = exact
        self.low, self.high = int(result.lowest), int(result.highest)
        self._is_bool = result.kind == "bool"

    def __call__(self, *numbers: Any) -> Any:
        """The result, as a number. Raises the `Fault` if C++ leaves it undefined."""
        if self.can_fail and self.is_undefined(*numbers):
            raise self.fault(*numbers)
        return self.value(*numbers)

    def value(self, *numbers: Any) -> Any:
        """The result, as a number, whether or not it is defined."""
        result = self.exact(*numbers)
        return bool(result) if self._is_bool else result

    def compute(self, *operands: Any) -> Any:
        """The result for numpy values, whether or not it is defined."""
        return self.exact(*operands)

    def is_undefined(self, *operands: Any) -> Any:
        """For numbers, or for each element of numpy values."""
        return False

    def explain(self, *numbers: Any) -> tuple[str, str]:
        """The reason and the remedy, for operands that are undefined."""
        raise NotImplementedError

    def fault(self, *numbers: Any) -> Fault:
        reason, remedy = self.explain(*numbers)
        return Fault(UNDEFINED_BEHAVIOUR, reason, remedy=remedy)


class IntegerOperation(Operation):
    """From integers to an integer, which keeps the low bits of the exact result."""

    def __init__(self, result: ElementType, exact: Callable[..., Any]) -> None:
        super().__init__(result, exact)
        # If the last operand and the exact result are in these, nothing is undefined or wraps.
        self.safe_operand, self.safe_result = (-(1 << 64), 1 << 64), (self.low, self.high)

    def __call__(self, *numbers: Any) -> Any:
        (least, most), (low, high) = self.safe_operand, self.safe_result
        if least <= numbers[-1] <= most and low <= (result := self.exact(*numbers)) <= high:
            return result
        return super().__call__(*numbers)

    def value(self, *numbers: Any) -> Any:
        return (self.compute(*numbers) - self.low) % (self.high - self.low + 1) + self.low
