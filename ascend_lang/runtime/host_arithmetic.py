"""Evaluates the expressions that a launch needs: shapes, strides and the number of blocks."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL
from ascend_lang.language.base.literals import ON_NUMBERS
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops.maths import maths_name
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import element_type

_FUNCTIONS: dict[str | None, Callable[[Any], Any]] = {
    "abs": abs,
    "neg": operator.neg,
    **{name: getattr(np, name) for name in ("floor", "ceil", "round", "trunc", "sqrt", "log2")},
}


def evaluate(expr: ir.Expr, values: Mapping[ir.Var, Any], checked: bool = True) -> Any:
    """The value that the kernel would compute. Where that wraps, or has none, a `ValueError`.

    Unless `checked`, integers have no limits.
    """
    return _evaluate(expr, tuple(values[var] for var in variables(expr)), checked)


@memoised
def _evaluate(expr: ir.Expr, numbers: tuple[Any, ...], checked: bool) -> Any:
    values = dict(zip(variables(expr), numbers, strict=True))

    def value_of(node: ir.Expr) -> Any:
        element, value = element_type(node), unrounded(node)
        if element.is_float:
            return element.numpy.type(value)
        if element is BOOL:
            return bool(value)
        if checked and not element.lowest <= int(value) <= element.highest:
            hint = '; declare its sizes with `T.dynamic(name, "int64")`' * (not element.is_wide)
            raise OverflowError(f"`{node}` is {int(value)}, which does not fit {element}{hint}")
        return int(value)

    def unrounded(node: Any) -> Any:
        match node:
            case ir.Var():
                return values[node]
            case tirx.IntImm() | tirx.FloatImm():
                return node.value
            case tirx.Cast():
                return value_of(node.value)
            case tirx.Select():
                return value_of(node.true_value if value_of(node.condition) else node.false_value)
            case tirx.And():
                return value_of(node.a) and value_of(node.b)
            case tirx.Or():
                return value_of(node.a) or value_of(node.b)
            case tirx.Not():
                return not value_of(node.a)
            case tirx.BitwiseNot():
                element = element_type(node)
                return element.lowest + element.highest - value_of(node.a)
        if type(node) in ON_NUMBERS:
            return ON_NUMBERS[type(node)](value_of(node.a), value_of(node.b))
        if (function := _FUNCTIONS.get(maths_name(node))) is None:
            raise ValueError(f"`{node}` is computed only inside a kernel; pass its value instead")
        return function(value_of(node.args[0]))

    try:
        with np.errstate(all="ignore"):
            return value_of(expr)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"cannot work out `{expr}` for these arguments: {error}") from None
