"""C's operators and conversions, on every thread's value at once."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.simt import numbers
from ascend_lang.emulator.simt.lanes import UNSET_TAINT, Lanes
from ascend_lang.emulator.values import join, tidy

Operator = Callable[[Lanes, Lanes], Lanes]

UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "~": operator.inv, "!": np.logical_not}
_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def binary(symbol: str, dtype: np.dtype[Any]) -> Operator:
    """An operator on operands of this type. What C leaves undefined gives undefined lanes."""
    if symbol in _PLAIN:
        return _total(_PLAIN[symbol])
    if symbol in ("<<", ">>"):
        shift, width = operator.lshift if symbol == "<<" else operator.rshift, 8 * dtype.itemsize
        return _partial(lambda a, n: shift(a, n.astype(dtype)), lambda n: (n < 0) | (n >= width))
    if dtype.kind not in "iu":
        return _total(numbers.divide)
    return _partial(_truncating_divide if symbol == "/" else np.fmod, lambda n: n == 0)


def _truncating_divide(a: Any, b: Any) -> Any:
    return a // b if a.dtype.kind == "u" else (a - np.fmod(a, b)) // b


def _total(function: Callable[[Any, Any], Any]) -> Operator:
    def apply(a: Lanes, b: Lanes) -> Lanes:
        if a.taint is None and b.taint is None:
            return Lanes(function(a.data, b.data))
        return Lanes(function(a.data, b.data), join(a.taint, b.taint))

    return apply


def _partial(function: Callable[[Any, Any], Any], is_invalid: Callable[[Any], Any]) -> Operator:
    def apply(a: Lanes, b: Lanes) -> Lanes:
        invalid = is_invalid(b.data)
        undefined = tidy(invalid * UNSET_TAINT) if invalid.ndim or invalid else None
        return Lanes(function(a.data, b.data), join(a.taint, b.taint, undefined))

    return apply
