"""The scalars of a running program: plain numbers, and symbolic values that behave like them.

An integer is a Python int, and a float is a numpy scalar of its type. A `Symbolic` value goes
through the same Python operators, so translated code need not know which it has. The plain core has
one kind, `UndefinedScalar`. Fast mode adds `PerRow` and `Formula`.

Code that takes a `ScalarValue` uses operators or `lift` on it, never numpy. Where it needs the
number itself, `int(x)`, `if x` and `concretise(x)` give that.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, Union

import numpy as np

Number: TypeAlias = int | np.floating[Any]
IntegerValue: TypeAlias = Union[int, "Symbolic"]
ScalarValue: TypeAlias = Union[Number, "Symbolic"]
Change: TypeAlias = Callable[[ScalarValue], ScalarValue]  # what an atomic does to the old value

Result = TypeVar("Result")
_Other = TypeVar("_Other", bound=ScalarValue)

UNSET = 1  # the origin of whatever a variable or a register holds before its first write


def _binary(
    function: Callable[[Any, Any], Any], reflected: bool = False
) -> Callable[[Symbolic, _Other], _Other | IntegerValue]:
    """The method for one of Python's binary operators."""

    def method(self: Symbolic, other: _Other) -> _Other | IntegerValue:
        leader = other if isinstance(other, Symbolic) and other.rank > self.rank else self
        return leader.map(function, other, self) if reflected else leader.map(function, self, other)

    return method


class Symbolic:
    """A scalar that is not simply one number. Every operator on it becomes a call of `map`."""

    __slots__ = ()
    __array_ufunc__ = None  # numpy scalars must leave their operators to us
    rank = 0  # when two kinds meet in an operator, the `map` of the higher rank is used

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
        """`function(*operands)`, where `self` is among the operands."""
        raise NotImplementedError

    def concretise(self) -> Number:
        """The plain number, for a use that cannot be put off, such as a branch or an address."""
        raise NotImplementedError

    def is_ever_true(self) -> bool:
        """Whether it is defined and true, on any core."""
        return bool(self)

    def __bool__(self) -> bool:
        return bool(self.concretise())

    def __index__(self) -> int:
        return int(self.concretise())

    def __float__(self) -> float:
        return float(self.concretise())

    def __neg__(self) -> IntegerValue:
        return self.map(operator.neg, self)

    def __invert__(self) -> IntegerValue:
        return self.map(operator.invert, self)

    def __abs__(self) -> IntegerValue:
        return self.map(operator.abs, self)

    __add__, __radd__ = _binary(operator.add), _binary(operator.add, True)
    __sub__, __rsub__ = _binary(operator.sub), _binary(operator.sub, True)
    __mul__, __rmul__ = _binary(operator.mul), _binary(operator.mul, True)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _binary(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _binary(operator.floordiv), _binary(operator.floordiv, True)
    __mod__, __rmod__ = _binary(operator.mod), _binary(operator.mod, True)
    __and__, __rand__ = _binary(operator.and_), _binary(operator.and_, True)
    __or__, __ror__ = _binary(operator.or_), _binary(operator.or_, True)
    __xor__, __rxor__ = _binary(operator.xor), _binary(operator.xor, True)
    __lshift__, __rlshift__ = _binary(operator.lshift), _binary(operator.lshift, True)
    __rshift__, __rrshift__ = _binary(operator.rshift), _binary(operator.rshift, True)
    __lt__, __le__ = _binary(operator.lt), _binary(operator.le)
    __gt__, __ge__ = _binary(operator.gt), _binary(operator.ge)
    __eq__, __ne__ = _binary(operator.eq), _binary(operator.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__


class UndefinedUse(Exception):
    """An undefined scalar was needed as a number. The running core turns this into a fault."""

    def __init__(self, origin: int) -> None:
        super().__init__(origin)
        self.origin = origin


@dataclass(eq=False, slots=True)
class UndefinedScalar(Symbolic):
    """A scalar that was read from undefined memory, or computed from one."""

    value: Any  # what the bits happen to be
    origin: int  # it numbers the cause (see checks/undefined.py)

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
        is_choice = function is select
        if is_choice and not isinstance(operands[0], UndefinedScalar):
            return function(*operands)  # the side that is not chosen has no effect
        origin = max(x.origin for x in operands if isinstance(x, UndefinedScalar))
        return UndefinedScalar(function(*map(raw_value, operands)), origin)

    def concretise(self) -> Number:
        raise UndefinedUse(self.origin)

    def is_ever_true(self) -> bool:
        return False


def select(condition: ScalarValue, if_true: Result, if_false: Result) -> Result:
    return if_true if condition else if_false


def left_after(count: int, taken: int) -> int:
    return max(count - taken, 0)


def lift(function: Callable[..., Result], *operands: ScalarValue) -> Result | Symbolic:
    """Call a function of plain numbers on scalars that may be symbolic."""
    leader = None
    for operand in operands:
        if isinstance(operand, Symbolic) and (leader is None or operand.rank > leader.rank):
            leader = operand
    return function(*operands) if leader is None else leader.map(function, *operands)


def concretise(value: ScalarValue) -> Number:
    return value.concretise() if isinstance(value, Symbolic) else value


def is_ever_true(value: ScalarValue) -> bool:
    return value.is_ever_true() if isinstance(value, Symbolic) else bool(value)


def raw_value(value: Result | UndefinedScalar) -> Result:
    """What a scalar holds, whether or not it is defined."""
    return value.value if isinstance(value, UndefinedScalar) else value


def fingerprint(value: Hashable | list[Any]) -> Hashable:
    """A key that is equal only for the same bits: `==` takes -0.0 for 0.0, and NaN is not NaN."""
    if isinstance(value, np.generic):
        return value.tobytes()
    if isinstance(value, UndefinedScalar):
        return (UndefinedScalar, fingerprint(value.value), value.origin)
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return value
