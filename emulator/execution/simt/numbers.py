"""Arithmetic that C's operators and the vendor's calls share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt.lanes import NotEmulated
from ascend_lang.emulator.numerics import floats
from ascend_lang.hardware.dtypes import ELEMENT_TYPES, F32, ElementType

Function = Callable[..., Any]


def element_of(dtype: np.dtype[Any]) -> ElementType:
    if dtype.name not in ELEMENT_TYPES:
        raise NotEmulated(f"{dtype.name} arithmetic in a SIMT function")
    return ELEMENT_TYPES[dtype.name]


def on_arrays(function: Function) -> Function:
    """Let a function of arrays take the scalars that stand for values which all threads share."""

    @functools.wraps(function)
    def apply(*operands: Any) -> Any:
        if all(operand.ndim for operand in operands):
            return function(*operands)
        result = function(*map(np.atleast_1d, operands))
        return result if any(operand.ndim for operand in operands) else result[0]

    return apply


def in_float32(function: Function) -> Function:
    """Let a function of float32s take 16-bit floats too, with one more rounding."""

    def apply(*operands: Any) -> Any:
        if operands[0].dtype == np.float32:
            return function(*operands)
        element = element_of(operands[0].dtype)
        return floats.narrow(function(*(floats.widen(x, element) for x in operands)), element)

    return on_arrays(apply)


def _skipping_nan(extreme: Function) -> Function:
    def apply(a: Any, b: Any) -> Any:
        result = extreme(a, b)
        if np.isnan(result).any():
            return np.where(np.isnan(a), b, np.where(np.isnan(b), a, result))
        return result

    return in_float32(apply)


fmax, fmin = _skipping_nan(floats.maximum), _skipping_nan(floats.minimum)
_divide = floats.flushing(np.divide, F32)


@on_arrays
def divide(a: Any, b: Any) -> Any:
    if a.dtype == np.float32:
        return _divide(a, b)
    element = element_of(a.dtype)
    quotient = np.divide(*(floats.flush(floats.widen(x, element), element) for x in (a, b)))
    return floats.narrow(floats.flush(quotient, element), element)
