"""Evaluate index arithmetic for many values of its variables at once."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.ops.checks import is_checked
from ascend_lang.tir_passes.ir.ops.maths import PYTHON_OPERATORS, maths_name
from ascend_lang.tir_passes.ir.values import element_type

Table = NDArray[Any]

_BINARY: dict[type, Any] = {**PYTHON_OPERATORS, tirx.Min: np.minimum, tirx.Max: np.maximum}
_FUNCTIONS: dict[str | None, Callable[[Any], Any]] = {"abs": np.abs, "neg": np.negative}


class _NotIndexArithmeticError(Exception):
    pass


def tabulate(value: ir.Expr | Affine, tables: Mapping[ir.Var, Table]) -> Table | None:
    """`value` over the broadcast tables, or None if it needs memory, floats or other variables."""
    try:
        with np.errstate(all="ignore"):
            if not isinstance(value, Affine):
                return _evaluate(value, tables)
            value = value.modulo(64)
            terms = (_evaluate(a.expr, tables).astype(np.int64) * c for a, c in value.terms.items())
            return np.asarray(sum(terms, np.int64(value.constant)))
    except _NotIndexArithmeticError:
        return None


def _evaluate(expr: ir.Expr, tables: Mapping[ir.Var, Table]) -> Table:
    element = element_type(expr)
    if element.is_float:
        raise _NotIndexArithmeticError
    result: Any
    if isinstance(expr, tirx.IntImm):
        result = int(expr.value)
    elif isinstance(expr, ir.Var) and expr in tables:
        result = tables[expr]
    elif type(expr) in _BINARY:
        result = _BINARY[type(expr)](_evaluate(expr.a, tables), _evaluate(expr.b, tables))
    elif isinstance(expr, tirx.Not | tirx.BitwiseNot):
        result = ~_evaluate(expr.a, tables)
    elif isinstance(expr, tirx.Ramp):
        base, stride = _evaluate(expr.base, tables), _evaluate(expr.stride, tables)
        result = base + stride * np.arange(int(expr.lanes))
    elif isinstance(expr, tirx.Cast | tirx.Broadcast):
        result = _evaluate(expr.value, tables)
    elif isinstance(expr, tirx.Select):
        parts = (expr.condition, expr.true_value, expr.false_value)
        result = np.where(*(_evaluate(part, tables) for part in parts))
    elif is_checked(expr):
        result = _evaluate(expr.args[0], tables)
    elif maths_name(expr) in _FUNCTIONS:
        result = _FUNCTIONS[maths_name(expr)](_evaluate(expr.args[0], tables))
    else:
        raise _NotIndexArithmeticError
    return np.asarray(result).astype(element.numpy, copy=False)
