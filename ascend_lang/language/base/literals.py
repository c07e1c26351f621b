"""Python numbers as values of the chip's types, and TIR's operators on them."""

import math
import operator
from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, F32, S32, S64, U64, ElementType
from ascend_lang.hardware.numbers import Number, larger, rounded, smaller
from ascend_lang.language.base.builder import mistake
from ascend_lang.tir_passes.ir.ops.maths import PYTHON_OPERATORS
from ascend_lang.tir_passes.ir.values import constant


def natural_type(number: Number) -> ElementType:
    """The type of a number that has no other operand to take one from."""
    if isinstance(number, bool):
        return BOOL
    if isinstance(number, float):
        return F32
    return next((t for t in (S32, S64) if t.lowest <= number <= t.highest), U64)


def literal(number: Number, element: ElementType, is_operand: bool = False) -> ir.Expr:
    """A number that takes the type of its destination, or of the other operand. It must fit."""
    if element.is_integer and isinstance(number, int) and element.wrap(number) != number:
        message = f"{number} does not fit {element} ({element.lowest} to {element.highest})"
        raise mistake("type-mismatch", message, help=_how_to_fit(number, element, is_operand))
    return cast_number(number, element)


def _how_to_fit(number: int, element: ElementType, is_operand: bool) -> str:
    low, high = min(number, element.lowest), max(number, element.highest)
    wider = next((t for t in (S32, S64, U64) if t.lowest <= low and high <= t.highest), None)
    if wider and is_operand:  # a cast around `i * 1024` would come too late: the product wraps
        return f"convert the other operand before any arithmetic, as in `T.{wider}(i) * 1024`"
    return f"use {wider or 'a float'} here, or keep only the low bits with `T.{element}({number})`"


def cast_number(number: Number, element: ElementType) -> ir.Expr:
    """What `T.cast` gives at run time."""
    if element is BOOL:
        return constant(number != 0, BOOL)
    if element.is_float:
        return constant(rounded(number, element), element)
    if isinstance(number, float):
        number = 0 if math.isnan(number) else max(element.lowest, min(element.highest, number))
    return constant(element.wrap(int(number)), element)


# What each binary node gives for two Python numbers, before the result is fitted to its type.
ON_NUMBERS: dict[type, Callable[[Any, Any], Any]] = {
    **PYTHON_OPERATORS,
    tirx.Div: operator.truediv,
    tirx.Max: larger,
    tirx.Min: smaller,
    tirx.LShift: lambda a, b: a << min(b, 64),  # a longer shift would only waste memory
}
