"""Floats, casts and maths in a thread's code, from the language's meaning to the vendor's.

Narrow floats are computed in float32 and rounded after each operation. The vendor's own casts
round to nearest even, and from float to 32 or 64 bits they clamp and turn NaN into 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import (
    BF16,
    BOOL,
    F32,
    S32,
    S64,
    STORAGE_TYPES,
    U8,
    U32,
    ElementType,
)
from ascend_lang.tir_passes.ir.lowered import api_call, helper_call
from ascend_lang.tir_passes.ir.maths import maths_call, maths_name
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import rewrite
from ascend_lang.tir_passes.ir.values import constant, converted, element_type
from ascend_lang.tir_passes.options import Precision

_ARITHMETIC = (tirx.Add, tirx.Sub, tirx.Mul, tirx.Div, tirx.Max, tirx.Min)
_COMPARISONS = (tirx.EQ, tirx.NE, tirx.LT, tirx.LE, tirx.GT, tirx.GE)
_VENDOR_FUNCTIONS = {
    "abs": "fabsf",
    "fmax": "fmaxf",
    "fmin": "fminf",
    "floor": "floorf",
    "ceil": "ceilf",
    "round": "rintf",
    "trunc": "truncf",
    "erf": "erff",
    "log": "logf",
    "exp": "expf",
    "sqrt": "sqrtf",
}
_SAME_BITS = {
    (F32, S32): "__float_as_int",
    (F32, U32): "__float_as_uint",
    (S32, F32): "__int_as_float",
    (U32, F32): "__uint_as_float",
}


def lower_floats(body: tirx.Stmt, precision: Precision) -> tirx.Stmt:
    rules = _Rules(exact=precision == "exact")
    body = rewrite(
        body,
        ((*_ARITHMETIC, *_COMPARISONS), rules.operator),
        (tirx.Cast, _conversion),
        (ir.Call, rules.function),
    )
    return rewrite(body, (tirx.FloatImm, _literal))


class _Rules:
    def __init__(self, exact: bool) -> None:
        self.exact = exact

    def operator(self, node: Any) -> ir.Expr:
        if not element_type(node.a).is_float:
            return node
        a, b = _cast(node.a, F32), _cast(node.b, F32)
        if isinstance(node, tirx.Max | tirx.Min):
            result = _helper(f"{type(node).__name__.lower()}_or_nan", a, b)
        else:
            result = (
                self._divide(a, b) if isinstance(node, tirx.Div) else type(node)(a, b, node.span)
            )
        return _cast(result, element_type(node))

    def function(self, node: ir.Call) -> ir.Expr:
        name = maths_name(node)
        if name is None:
            return node
        element = element_type(node)
        if name == "reinterpret":
            return _reinterpreted(node.args[0], element)
        if not element.is_float:
            return _on_integers(name, *node.args)
        return _cast(self._float32(name)(*(_cast(arg, F32) for arg in node.args)), element)

    def _float32(self, name: str) -> Callable[..., ir.Expr]:
        one = constant(1, F32)
        if self.exact and name in ("exp", "sqrt"):
            return lambda x: _helper(f"exact_{name}", x)
        if name in _VENDOR_FUNCTIONS:
            return lambda *operands: api_call(_VENDOR_FUNCTIONS[name], (), operands, F32.name)
        # The vendor's `tanhf` cancels near 0, and its `exp2f` and `log2f` miss whole results.
        return {
            "neg": lambda x: maths_call("neg", x),
            "rsqrt": lambda x: self._divide(one, self._float32("sqrt")(x)),
            "sigmoid": lambda x: _helper("exact_sigmoid" if self.exact else "sigmoid", x),
        }.get(name, lambda x: _helper(name, x))

    def _divide(self, a: ir.Expr, b: ir.Expr) -> ir.Expr:
        return _helper("exact_divide", a, b) if self.exact else tirx.Div(a, b)


def _helper(name: str, *operands: ir.Expr, result: ElementType = F32) -> ir.Expr:
    return helper_call(f"simt/{name}", result.name, operands)


def _on_integers(name: str, a: ir.Expr, *others: ir.Expr) -> ir.Expr:
    element = element_type(a)
    if name in ("fmax", "fmin"):
        return (tirx.Max if name == "fmax" else tirx.Min)(a, *others)
    if name == "neg":
        return tirx.Sub(constant(0, element), a)
    return helper_call("abs", element.name, [a]) if element.kind == "int" else a


def _is_fp8(element: ElementType) -> bool:
    return element.is_float and element.bytes == 1


def _conversion(cast: tirx.Cast) -> ir.Expr:
    for element in (element_type(cast.value), element_type(cast)):
        if element.name in STORAGE_TYPES:
            message = f"a thread cannot convert {element}"
            raise error_at(cast, "unsupported", message, help="use T.simd.vcvt in a T.SimdVF")
    return _cast(cast.value, element_type(cast))


def _cast(value: ir.Expr, target: ElementType) -> ir.Expr:
    source = element_type(value)
    if source is target or not (source.is_float or target.is_float):
        return converted(value, target)
    if isinstance(value, tirx.FloatImm) and target is F32:
        return constant(value.value, F32)
    if not source.is_float:
        return _from_integer(value, target)
    if source is not F32:
        wide = _helper("from_fp8", value) if _is_fp8(source) else converted(value, F32)
        return _cast(wide, target)
    if target is BOOL:
        return tirx.NE(value, constant(0, F32))
    if _is_fp8(target):
        return _helper("to_fp8", value, result=target)
    if target.is_float or target.bytes >= S32.bytes:
        return converted(value, target)
    low, high = (constant(limit, S32) for limit in (target.lowest, target.highest))
    raised = api_call("max", (), [converted(value, S32), low], S32.name)
    return converted(api_call("min", (), [raised, high], S32.name), target)


def _from_integer(value: ir.Expr, target: ElementType) -> ir.Expr:
    source = element_type(value)
    if source.bytes == 8 and target is BF16:
        name = "__ll2bfloat16_rn" if source is S64 else "__ull2bfloat16_rn"
        return api_call(name, (), [value], BF16.name)
    if source.bytes == 8 or _is_fp8(target):
        # Any integer that float32 rounds is beyond the range of the narrower types.
        return _cast(converted(value if source.bytes >= 4 else converted(value, S32), F32), target)
    return converted(value if source.bytes == 4 else converted(value, S32), target)


def _reinterpreted(value: ir.Expr, target: ElementType) -> ir.Expr:
    source = element_type(value)
    if source is target or (source.is_integer and target.is_integer):
        return converted(value, target)
    if (source, target) in _SAME_BITS:
        return api_call(_SAME_BITS[source, target], (), [value], target.name)
    return _helper("same_bits", value, result=target)


def _literal(number: tirx.FloatImm) -> ir.Expr:
    """No cast makes an 8-bit float, so a constant is given by its bits."""
    if not str(number.ty.dtype).startswith("float8"):
        return number
    element = element_type(number)
    bits = int(np.array(number.value, element.numpy).view(np.uint8))
    return _reinterpreted(constant(bits, U8), element)
