"""C's scalar arithmetic, where Python's differs. Each function also takes stand-ins."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.scalars import Lifted, lift
from ascend_lang.hardware.dtypes import ElementType

Unary = Callable[[Any], Any]

_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@functools.cache
def wrapper(element: ElementType) -> Unary:
    """The function that wraps an integer into a type."""
    low, high = int(element.lowest), int(element.highest)

    def wrap(value: Any) -> Any:
        if isinstance(value, Lifted):
            return value if value.within(low, high) else value.map(wrap, value)
        return value if low <= value <= high else (value - low) % (high - low + 1) + low

    return wrap


def quotient(a: Any, b: Any) -> Any:
    if isinstance(a, Lifted) or isinstance(b, Lifted):
        return lift(quotient, a, int(b) if getattr(b, "value", 1) == 0 else b)
    if b == 0:
        raise Fault("assert", "an integer is divided by zero")
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def remainder(a: Any, b: Any) -> Any:
    if isinstance(a, Lifted) or isinstance(b, Lifted):
        return lift(remainder, a, int(b) if getattr(b, "value", 1) == 0 else b)
    return a - b * quotient(a, b)


def shift_count(count: Any, bits: int) -> Any:
    """C leaves larger counts undefined. Like most processors, we use the low bits."""
    return count & (bits - 1)


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`?:` with no branch, so that cores stay together and an undefined condition is passed on."""
    if isinstance(condition, Lifted):
        return lift(choose, condition, if_true, if_false)
    return if_true if condition else if_false


def negation(value: Any) -> Any:
    return lift(operator.not_, value)


@functools.cache
def float_comparison(symbol: str) -> Callable[[Any, Any], Any]:
    compare = _COMPARE[symbol]
    return functools.partial(lift, lambda a, b: bool(compare(a, b)))


@functools.cache
def converter(source: ElementType, target: ElementType) -> Unary:
    """A conversion to bool, or to or from a float. Floats clamp to integers, and NaN gives 0."""

    def to_float(value: Any) -> Any:
        exact = np.asarray(value, source.numpy)
        return (exact.astype(np.float32) if source.bytes < 4 else exact).astype(target.numpy)[()]

    def to_integer(value: Any) -> int:
        real = float(value)
        return 0 if math.isnan(real) else int(min(max(real, target.lowest), target.highest))

    plain = bool if target.kind == "bool" else to_float if target.is_float else to_integer
    return functools.partial(lift, plain)


@functools.cache
def bit_cast(source: ElementType, target: ElementType) -> Unary:
    def cast(value: Any) -> Any:
        result = np.asarray(value, source.numpy).view(target.numpy)[()]
        return result if target.is_float else result.item()

    return functools.partial(lift, cast)
