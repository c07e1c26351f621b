"""Expands definitions for the scalar unit and threads: inline, or as C++ functions."""

from collections.abc import Callable, Sequence

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.ir.ops.lowered import function_call
from ascend_lang.tir_passes.ir.traverse import substitute
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.numerics import ComputeUnit, OperandInfo, definition


def expand(
    name: str,
    operands: Sequence[ir.Expr],
    result: ElementType,
    unit: ComputeUnit,
    lower: Callable[[ir.Expr], ir.Expr],
) -> ir.Expr:
    """An operation on lowered operands, by its definition, which goes through `lower`.

    The result is one expression, so it can stand in a guarded operand or a loop's condition.
    """
    constants = [x if isinstance(x, tirx.IntImm | tirx.FloatImm) else None for x in operands]
    general = tuple(OperandInfo(element_type(x)) for x in operands)
    known = tuple(
        operand if x is None else OperandInfo(operand.element, x.value)
        for operand, x in zip(general, constants, strict=True)
    )
    found = definition(name, known, result, unit)
    if found.is_plain:
        literals = {p: x for p, x in zip(found.parameters, constants, strict=True) if x is not None}
        body = lower(substitute(found.body, literals) if literals else found.body)
        return substitute(body, dict(zip(found.parameters, operands, strict=True)))
    found = definition(name, general, result, unit)
    if result.is_float and unit.precision != "default":  # a library may mix precisions
        name = f"{name}_{unit.precision}"
    return function_call(name, found.parameters, lower(found.body), operands)
