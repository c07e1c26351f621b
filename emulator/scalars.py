"""Scalars that are more than a number.

An integer is a Python int and a float is a numpy scalar of its type. Two kinds of stand-in flow
through the same operators: `Undefined` here, and `PerCore` in `execution/lockstep.py`. `int(x)`,
`if x` and `settle(x)` turn either into a plain number.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

UNSET = 1  # the origin of whatever a variable or a register holds before its first write

_BINARY = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
)
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Lifted:
    """A stand-in for a number. Every operator on it becomes a call of `map`."""

    __slots__ = ()
    __array_ufunc__ = None  # numpy scalars must leave their operators to us
    rank = 0  # of two stand-ins, the higher one maps over the lower

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        """`function(*operands)`, where `self` is among the operands."""
        raise NotImplementedError

    def settle(self) -> Any:
        """The plain number, for a use that cannot be put off, such as a branch or an address."""
        raise NotImplementedError

    def is_ever_true(self) -> bool:
        """Whether it is defined and true, on any core."""
        return bool(self)

    def __bool__(self) -> bool:
        return bool(self.settle())

    def __index__(self) -> int:
        return int(self.settle())

    def __float__(self) -> float:
        return float(self.settle())

    def __neg__(self) -> Any:
        return self.map(operator.neg, self)

    def __invert__(self) -> Any:
        return self.map(operator.invert, self)

    def __abs__(self) -> Any:
        return self.map(operator.abs, self)


def _define_operator(name: str, reflected: bool) -> None:
    function = getattr(operator, f"__{name}__")

    def method(self: Lifted, other: Any) -> Any:
        leader = other if isinstance(other, Lifted) and other.rank > self.rank else self
        return leader.map(function, other, self) if reflected else leader.map(function, self, other)

    setattr(Lifted, f"__{'r' * reflected}{name}__", method)


for _name in _BINARY + _COMPARISONS:
    _define_operator(_name, reflected=False)
for _name in _BINARY:
    _define_operator(_name, reflected=True)


class UndefinedUse(Exception):
    """An undefined scalar was needed as a number. The running core turns this into a fault."""

    def __init__(self, origin: int) -> None:
        super().__init__(origin)
        self.origin = origin


class Undefined(Lifted):
    """A scalar that was read from undefined memory, or computed from one."""

    __slots__ = ("origin", "value")

    def __init__(self, value: Any, origin: int) -> None:
        self.value = value
        self.origin = origin

    def map(self, function: Callable[..., Any], *operands: Any) -> Any:
        if function is select and not isinstance(operands[0], Undefined):
            return select(*operands)  # the side that is not chosen has no effect
        origin = max(x.origin for x in operands if isinstance(x, Undefined))
        values = [x.value if isinstance(x, Undefined) else x for x in operands]
        return Undefined(function(*values), origin)

    def settle(self) -> Any:
        raise UndefinedUse(self.origin)

    def is_ever_true(self) -> bool:
        return False


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def lift(function: Callable[..., Any], *operands: Any) -> Any:
    """Call a function of plain numbers on scalars that may be stand-ins."""
    leader = None
    for operand in operands:
        if isinstance(operand, Lifted) and (leader is None or operand.rank > leader.rank):
            leader = operand
    return function(*operands) if leader is None else leader.map(function, *operands)


def settle(value: Any) -> Any:
    return value.settle() if isinstance(value, Lifted) else value


def is_ever_true(value: Any) -> bool:
    return value.is_ever_true() if isinstance(value, Lifted) else bool(value)
