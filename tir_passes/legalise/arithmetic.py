"""The language's operators on every type. What the table lacks is done in a wider type."""

import math
import operator
from collections.abc import Callable

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F16, F32, S16, U8, ElementType
from ascend_lang.tir_passes.legalise.builder import Builder
from ascend_lang.tir_passes.legalise.casts import Value, convert
from ascend_lang.tir_passes.legalise.masks import Mask
from ascend_lang.tir_passes.legalise.vectors import Vector

Binary = Callable[[Value, Value], Value]


def _working_type(instruction: isa.Instruction, element: ElementType) -> ElementType:
    """float32 has over twice the precision of the narrower floats, so rounding twice is safe."""
    if element is BOOL:
        return U8 if U8 in instruction.types else S16
    if element in instruction.types:
        return element
    return F32 if element.is_float else S16


def _widened(instruction: isa.Instruction, function: Binary) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        working = _working_type(instruction, a.element)
        return convert(function(convert(a, working), convert(b, working)), a.element)

    return apply


def _or_on_masks(logic: Binary, function: Binary) -> Binary:
    return lambda a, b: logic(a, b) if isinstance(a, Mask) else function(a, b)


# On bools these act as numpy's do.
add = _or_on_masks(operator.or_, _widened(isa.ADD, operator.add))
subtract = _or_on_masks(operator.xor, _widened(isa.SUB, operator.sub))
multiply = _or_on_masks(operator.and_, _widened(isa.MUL, operator.mul))
maximum = _or_on_masks(operator.or_, _widened(isa.MAX, lambda a, b: a.maximum(b)))
minimum = _or_on_masks(operator.and_, _widened(isa.MIN, lambda a, b: a.minimum(b)))


def compare(mode: str, a: Value, b: Value) -> Mask:
    working = _working_type(isa.COMPARE, a.element)
    return convert(a, working).compare(mode, convert(b, working))


def _skipping_nan(function: Binary) -> Binary:
    def apply(a: Value, b: Value) -> Value:
        result = function(a, b)
        if not a.element.is_float:
            return result
        for x, other in ((a, b), (b, a)):
            if x.number is None or math.isnan(x.number):
                result = result.where(compare("EQ", x, x), other)
        return result

    return apply


fmax, fmin = _skipping_nan(maximum), _skipping_nan(minimum)


def negate(value: Value) -> Value:
    element = value.element
    if element is BOOL:
        return value
    if value.number is not None:
        return value.like(-value.number)
    if element in isa.INT64:
        return value.like(0) - value
    if element in isa.NEG.types:
        return value.apply(isa.NEG)
    if element.is_integer:
        return value.signed().apply(isa.NEG).viewed_as(element)
    return (value.unsigned() ^ (1 << (element.bits - 1))).viewed_as(element)


def absolute(value: Value) -> Value:
    element = value.element
    if element.kind in ("uint", "bool"):
        return value
    if element in isa.INT64:
        return value.maximum(negate(value))
    if element in isa.ABS.types:
        return value.apply(isa.ABS)
    return (value.unsigned() & ((1 << (element.bits - 1)) - 1)).viewed_as(element)


def exact_template(code: Builder, instruction: isa.Instruction, element: ElementType) -> list[str]:
    precision = isa.EXACT_FORMS[instruction]
    fields = ["Reg::MaskMergeMode::ZEROING", *precision.fields]
    return [element.c_name, "&" + code.constant(precision.name, f"Reg::{precision.c_type}", fields)]


def special(instruction: isa.Instruction, value: Vector, *others: Vector) -> Vector:
    """Div, Exp, Ln or Sqrt, at the compilation's precision."""
    code = value.code
    if code.options.precision != "exact":
        return value.apply(instruction, *others)
    template = exact_template(code, instruction, value.element)
    return value.apply(instruction, *others, template=template)


def divide(a: Vector, b: Vector) -> Vector:
    is_fast = a.code.options.precision == "fast"
    # The chip's float16 division would flush every quotient below 6e-5 to zero.
    working = F16 if a.element is F16 and is_fast else F32
    top, bottom = convert(a, working), convert(b, working)
    number = bottom.number
    if working is F32 and number and _has_exact_reciprocal(number):
        quotient = top * (1 / number)
    elif working is F32 and is_fast and (number or bottom.depth < top.depth):
        quotient = top * (1 / number if number else special(isa.DIV, bottom.like(1), bottom))
    else:
        quotient = special(isa.DIV, top, bottom)
    return convert(quotient, a.element)


def _has_exact_reciprocal(number: float) -> bool:
    fraction, exponent = math.frexp(abs(number))
    return fraction == 0.5 and abs(exponent) < 126
