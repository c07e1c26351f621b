"""The functions of numbers that kernels call."""

import builtins
import functools
import math
from collections.abc import Callable
from typing import Any

from ascend_lang.hardware.dtypes import BOOL, PAIRS, SMALL_RANGES
from ascend_lang.hardware.numbers import larger, smaller
from ascend_lang.language.base import arithmetic, small_types
from ascend_lang.language.base.builder import current_span, known_facts, mistake
from ascend_lang.language.base.choices import ByPosition, chosen
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import (
    DType,
    Value,
    cast,
    combine,
    expression,
    is_run_time,
    known_number,
    named,
    operand,
    scalar_dtype,
)
from ascend_lang.tir_passes.ir import values
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS

__all__ = [
    "And", "Not", "Or", "abs", "ceildiv", "clamp", "if_then_else", "infinity", "isfinite", "isinf",
    "isnan", "max", "max_value", "min", "min_value", "reinterpret", "truncdiv", "truncmod",
]  # fmt: skip


def reinterpret(value: Any, dtype: Any) -> Value:
    """The same bits as another type of the same size."""
    if isinstance(value, str):  # TVM puts the type first
        value, dtype = dtype, value
    source, target = Value(expression(value)), DType(dtype)
    if target.lanes == 1 and target.per_element > 1:
        raise mistake("type-mismatch", f"no other type has the size of {target}", help="use T.view")
    if target.bytes == 1 and (small := small_types.type_of(source.expr)) and small not in PAIRS:
        source = Value(small_types.encoded(source.expr, small))
    if source.dtype.bytes != target.bytes:
        sizes = f"{source.dtype} has {source.dtype.bytes} bytes and {target} has {target.bytes}"
        raise mistake("type-mismatch", f"T.reinterpret needs types of one size, but {sizes}")
    if source.dtype == target:
        return source
    if target.element.is_small and target.lanes == 1:
        return Value(small_types.decoded(reinterpret(source, "uint8").expr, target.element))
    name = values.tir_type(str(target))
    return Value(maths_call("reinterpret", source.expr, dtype=name, span=current_span()))


def if_then_else(condition: Any, then_value: Any, else_value: Any) -> Any:
    """One of two values, tiles or tuples. Only the chosen side's accesses must be in bounds."""
    if not any(isinstance(x, Value) for x in (condition, then_value, else_value)):
        return then_value if condition else else_value
    if isinstance(then_value, Tile | tuple) or isinstance(else_value, Tile | tuple):
        if not is_run_time(condition):
            return then_value if condition else else_value
        return chosen(ByPosition.of_condition(condition), [then_value, else_value])
    return Value(arithmetic.select(operand(condition), operand(then_value), operand(else_value)))


def _float_function(name: str, rewrite: Callable[..., Any]) -> Callable[..., Value]:
    def unary(x: Any) -> Value:
        return Value(arithmetic.float_function(name, expression(x)))

    def binary(x1: Any, x2: Any) -> Value:
        return Value(arithmetic.float_function(name, *arithmetic.unify(operand(x1), operand(x2))))

    function: Callable[..., Value] = unary if rewrite.__code__.co_argcount == 1 else binary
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}` of any floats, on every unit. docs/accuracy.md has its error."
    return function


# `T.exp` and its like, one for each `@float_function` in `numerics`.
FUNCTIONS = {name: _float_function(name, rewrite) for name, rewrite in FLOAT_FUNCTIONS.items()}


def abs(x: Any) -> Any:
    """The magnitude of `x`, in its own type."""
    return builtins.abs(x if isinstance(x, Value) else operand(x))


def _extreme(symbol: str, pick: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if isinstance(a, Value) or isinstance(b, Value):
        return combine(symbol, a, b)
    return pick(operand(a), operand(b))


def max(a: Any, b: Any, *others: Any) -> Any:
    """The largest operand, or NaN if any is NaN. `T.reduce_max` gives the largest of a tile."""
    return functools.reduce(functools.partial(_extreme, "max", larger), (b, *others), a)


def min(a: Any, b: Any, *others: Any) -> Any:
    """The smallest operand, or NaN if any is NaN. `T.reduce_min` gives the smallest of a tile."""
    return functools.reduce(functools.partial(_extreme, "min", smaller), (b, *others), a)


def clamp(x: Any, min_val: Any, max_val: Any) -> Any:
    """`x`, limited to the range from `min_val` to `max_val`."""
    return min(max(x, min_val), max_val)


def ceildiv(a: Any, b: Any) -> Any:
    """The quotient, rounded up. It is right up to the ends of an integer type."""
    if known_number(b) == 0:
        raise mistake("bad-argument", "T.ceildiv by zero")
    if not (isinstance(a, Value) or isinstance(b, Value)):
        return -(-operand(a) // operand(b))
    a, b = _in_one_type(a, b)
    if a.dtype.element.is_float:
        return -(-a // b)
    if a.dtype.element is BOOL:
        return a // b
    quotient = values.ceildiv(named(a, "dividend").expr, named(b, "divisor").expr)
    return Value(known_facts().simplify(quotient))


def truncdiv(a: Any, b: Any) -> Any:
    """Divide as C does, towards zero."""
    a, b = _in_one_type(a, b)
    if isinstance(a, Value) and a.dtype.element.is_float:
        return combine("truncdiv", a, b)
    return a // b + _is_floored(a, b)


def truncmod(a: Any, b: Any) -> Any:
    """The remainder of `truncdiv`, which has the sign of `a`."""
    a, b = _in_one_type(a, b)
    if isinstance(a, Value) and a.dtype.element.is_float:
        return combine("truncmod", a, b)
    return a % b - if_then_else(_is_floored(a, b), b, 0)


def _in_one_type(a: Any, b: Any) -> tuple[Any, Any]:
    if all(not isinstance(x, Value) and isinstance(operand(x), int) for x in (a, b)):
        return a, b
    left, right = arithmetic.unify(operand(a), operand(b))
    return Value(left), Value(right)


def _is_floored(a: Any, b: Any) -> Any:
    """Whether `a // b` is below the quotient rounded towards zero."""
    return (a % b != 0) & ((a < 0) ^ (b < 0))


def isnan(x: Any) -> Any:
    """Whether `x` is NaN."""
    return x != x


def isinf(x: Any) -> Value:
    """Whether `x` is an infinity of either sign."""
    return abs(cast(x, "float32")) == math.inf


def isfinite(x: Any) -> Value:
    """Whether `x` is neither an infinity nor NaN."""
    return abs(cast(x, "float32")) < math.inf


def Not(x: Any) -> Any:
    """`not x`, also for a run-time value."""
    return Value(arithmetic.logical_not(x.expr)) if isinstance(x, Value) else not x


def And(*conditions: Any) -> Any:
    """Whether all conditions hold. Unlike `and`, it evaluates every one."""
    return functools.reduce(lambda a, b: a & b, map(_truth, conditions))


def Or(*conditions: Any) -> Any:
    """Whether any condition holds. Unlike `or`, it evaluates every one."""
    return functools.reduce(lambda a, b: a | b, map(_truth, conditions))


def _truth(x: Any) -> Any:
    return Value(arithmetic.truth(x.expr)) if isinstance(x, Value) else bool(x)


def infinity(dtype: Any) -> Value:
    """Positive infinity, in a float type of 16 or 32 bits."""
    target = scalar_dtype(dtype)
    if not target.element.is_float or target.element.is_fp8:
        message = f"T.infinity needs a float of 16 or 32 bits, not {target}"
        raise mistake("bad-dtype", message, help="use T.max_value")
    return cast(math.inf, target)


def max_value(dtype: Any) -> Value:
    """The highest finite value of a type."""
    return _limit(dtype, 1)


def min_value(dtype: Any) -> Value:
    """The lowest finite value of a type."""
    return _limit(dtype, 0)


def _limit(dtype: Any, end: int) -> Value:
    element = scalar_dtype(dtype).element
    if element.is_small:
        return Value(expression(SMALL_RANGES[element][end]))
    return cast((element.lowest, element.highest)[end], dtype)
