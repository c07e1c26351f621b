"""C++'s operators, and the operands for which C++17 leaves each undefined."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.hardware.dtypes import BOOL, ElementType

Function = Callable[..., Any]

UNDEFINED_BEHAVIOUR = "undefined-behaviour"

COMPARISONS: dict[str, Function] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
ARITHMETIC: dict[str, Function] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE: dict[str, Function] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


class Operation:
    """An operator or a conversion, for operands of fixed types.

    A *number* is a Python int or bool, or a numpy scalar of a float type. Constants and scalar code
    hold numbers. Threads hold numpy values, which are arrays or scalars of the operand's own type.

    An operation says which operands C++ leaves undefined, and still has a result for them. Whether
    it really executes, and so whether that is a fault, is for the caller to decide.
    """

    can_fail = False  # whether `is_undefined` is ever true

    def __init__(self, result: ElementType, exact: Function) -> None:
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

    def __init__(self, result: ElementType, exact: Function) -> None:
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


def quotient(a: Any, b: Any) -> Any:
    """Rounded towards zero, where Python and numpy round down."""
    floor = a // b
    return floor + ((floor < 0) & (floor * b != a))


def remainder(a: Any, b: Any) -> Any:
    return a - b * quotient(a, b)


class SignedArithmetic(IntegerOperation):
    """Undefined if the result does not fit its type. It then wraps."""

    can_fail = True

    def __init__(self, result: ElementType, exact: Function, spelling: str) -> None:
        super().__init__(result, exact)
        self._spelling = spelling

    def is_undefined(self, *operands: Any) -> Any:
        # Wrapping moves a result by at least 2**bits, far more than a double's rounding does.
        wrapped = self.value if isinstance(operands[0], int) else self.compute
        return abs(self.exact(*[x * 1.0 for x in operands]) - wrapped(*operands)) > self.high

    def explain(self, *numbers: Any) -> tuple[str, str]:
        name = self.result.c_name
        remedy = f"if it is meant to wrap, cast the operands to u{name} and the result back"
        if not self.result.is_wide:
            remedy += "; otherwise cast an operand to int64_t"
        return f"`{self._spelling.format(*numbers)}` overflows {name}", remedy


class Division(IntegerOperation):
    """`/` or `%` of integers. A divisor of 0 gives 0, and the lowest value over -1 wraps."""

    can_fail = True

    def __init__(self, result: ElementType, exact: Function, symbol: str) -> None:
        super().__init__(result, exact)
        self._symbol = symbol
        self.safe_operand = 1, self.high

    def compute(self, *operands: Any) -> Any:
        a, b = operands
        return self.exact(a, b + (b == 0)) * (b != 0)

    def is_undefined(self, *operands: Any) -> Any:
        a, b = operands
        return (b == 0) | ((b == -1) & (a == self.low))

    def explain(self, *numbers: Any) -> tuple[str, str]:
        a, b = numbers
        problem = f"has a quotient that overflows {self.result.c_name}" if b else "divides by zero"
        return f"`{a} {self._symbol} {b}` {problem}", f"test for a divisor of {b} first"


class Shift(IntegerOperation):
    """The count may have any integer type. Of one that is out of range, the low bits are used.

    A signed left shift may move a bit into the sign, as in `1 << 31`, but none past it.
    """

    can_fail = True

    def __init__(self, result: ElementType, symbol: str) -> None:
        super().__init__(result, operator.lshift if symbol == "<<" else operator.rshift)
        self._symbol = symbol
        self._last_bit = result.bits - 1
        self._may_overflow = symbol == "<<" and result.kind == "int"
        self.safe_operand = 0, self._last_bit
        self.safe_result = 0 if symbol == "<<" else self.low, self.high

    def _count(self, count: Any) -> Any:
        count = count & self._last_bit
        return count if isinstance(count, int) else count.astype(self.result.numpy)

    def compute(self, *operands: Any) -> Any:
        a, count = operands
        return self.exact(a, self._count(count))

    def is_undefined(self, *operands: Any) -> Any:
        a, count = operands
        too_far = (count < 0) | (count > self._last_bit)
        if not self._may_overflow:
            return too_far
        return too_far | (a < 0) | (a >> self._last_bit - self._count(count) > 1)

    def explain(self, *numbers: Any) -> tuple[str, str]:
        a, count = numbers
        shift, name = f"`{a} {self._symbol} {count}`", self.result.c_name
        if not 0 <= count <= self._last_bit:
            return (
                f"{shift} has a count outside 0 to {self._last_bit}, the bits of {name}",
                f"test the count first, or mask it with `& {self._last_bit}`",
            )
        problem = f"shifts a negative {name} left" if a < 0 else f"overflows {name}"
        return f"{shift} {problem}", f"cast the left side to u{name} and the result back"


def _total(element: ElementType, exact: Function) -> Operation:
    """Arithmetic that is defined for all operands."""
    return Operation(element, exact) if element.is_float else IntegerOperation(element, exact)


@functools.cache
def unary(symbol: str, element: ElementType) -> Operation:
    """`-`, `~`, `!` or `abs`."""
    if symbol == "!":
        return Operation(BOOL, functools.partial(operator.eq, False))
    if symbol == "~":
        return IntegerOperation(element, operator.invert)
    exact = operator.neg if symbol == "-" else operator.abs
    if element.kind == "int" and not element.is_narrow:  # a narrower one is computed as an int
        return SignedArithmetic(element, exact, symbol + "({})")
    return _total(element, exact)


@functools.cache
def binary(symbol: str, element: ElementType, wraps: bool = False) -> Operation:
    """`element` is the left operand's type. With `wraps`, signed `+`, `-` and `*` cannot fail."""
    if symbol in COMPARISONS:
        return Operation(BOOL, COMPARISONS[symbol])
    if symbol in BITWISE:
        return IntegerOperation(element, BITWISE[symbol])
    if symbol in ARITHMETIC:
        if element.kind == "int" and not wraps:
            return SignedArithmetic(element, ARITHMETIC[symbol], f"{{}} {symbol} {{}}")
        return _total(element, ARITHMETIC[symbol])
    if symbol in ("<<", ">>"):
        return Shift(element, symbol)
    if element.is_float:
        return Operation(element, operator.truediv)
    return Division(element, quotient if symbol == "/" else remainder, symbol)
