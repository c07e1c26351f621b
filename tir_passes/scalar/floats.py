"""Floats, casts and maths in scalar code and in threads, from the language's meaning to C's."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, S64, U8, U16, U32, U64, ElementType
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import maths
from ascend_lang.tir_passes.ir.ops.lowered import api_call, helper_call
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT, is_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import mutate, rewrite, with_body
from ascend_lang.tir_passes.ir.values import constant, converted, element_type
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS, ComputeUnit
from ascend_lang.tir_passes.numerics.casts import TRUNCATE
from ascend_lang.tir_passes.numerics.outline import expand
from ascend_lang.tir_passes.options import Options, Precision

Native = Callable[..., ir.Expr]
Casts = dict[tuple[ElementType, ElementType], Native]  # by source and target

_FLOAT_NODES = tuple(
    maths.NODES[name] for name in ("add", "sub", "mul", "div", "max", "min", *maths.COMPARISONS)
)
_THREAD_FUNCTIONS = {
    "abs": "fabsf",
    "fmax": "fmaxf",
    "fmin": "fminf",
    "fma": "fmaf",
    "floor": "floorf",
    "ceil": "ceilf",
    "round": "rintf",
    "trunc": "truncf",
    "exact_log": "logf",
    "flushing_exp": "expf",
    "flushing_sqrt": "sqrtf",
}
# Unlike C's casts, these clamp and turn NaN into 0.
_THREAD_TRUNCATIONS = {
    S32: "__float2int_rz",
    U32: "__float2uint_rz",
    S64: "__float2ll_rz",
    U64: "__float2ull_rz",
}
_THREAD_VIEWS = {
    (F32, S32): "__float_as_int",
    (F32, U32): "__float_as_uint",
    (S32, F32): "__int_as_float",
    (U32, F32): "__uint_as_float",
    (U16, F16): "__ushort_as_half",
}


def lower_scalars(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: what each unit has for floats, and generated functions for what it lacks."""
    return _lowering(None, options.precision).run(func)


def _api(name: str, result: ElementType = F32) -> Native:
    return lambda *operands: api_call(name, (), operands, result.name)


def _helper(name: str, result: ElementType = F32) -> Native:
    return lambda *operands: helper_call(name, result.name, operands)


def _operator(name: str) -> Native:
    return lambda *operands: maths.operation(name, operands, F32)


def _c_casts(*pairs: tuple[ElementType, ElementType]) -> Casts:
    pairs += ((F16, F32), (F32, F16), (S32, F32), (S64, F32))
    return {(source, target): partial(converted, element=target) for source, target in pairs}


# What is native, by kind of region: on the scalar unit (None), in the scalar code of a SIMD
# function, and in a thread.
_OPERATORS = {name: _operator(name) for name in ("add", "sub", "mul", "neg", *maths.COMPARISONS)}
_ON_FLOAT32: dict[str | None, dict[str, Native]] = {
    None: {**_OPERATORS, "exact_div": _operator("div"), "exact_sqrt": _helper("sqrt")},
    SIMD: {**_OPERATORS, "exact_div": _operator("div"), "flushing_div": _operator("div")},
    SIMT: {
        **_OPERATORS,
        "flushing_div": _operator("div"),
        **{name: _api(call) for name, call in _THREAD_FUNCTIONS.items()},
    },
}
# Outside threads, the vendor's compiler refuses a C++ cast between a float and an unsigned integer,
# and any to or from bfloat16 or fp8. `numerics/casts.py` builds those from the signed casts.
_CASTS: dict[str | None, Casts] = {
    None: {**_c_casts(), **{(fp8, F32): _api("Cast") for fp8 in isa.FP8}},
    SIMD: _c_casts(),
    SIMT: {
        **_c_casts((BF16, F32), (F32, BF16), (U32, F32), (U64, F32)),
        **{(F32, whole): _api(call, whole) for whole, call in _THREAD_TRUNCATIONS.items()},
        **{(F32, fp8): _helper("simt/to_fp8", fp8) for fp8 in isa.FP8},
    },
}


class _FloatLowering:
    """For the code of one kind of region, or with `region` None for what is outside them."""

    def __init__(self, region: str | None, precision: Precision) -> None:
        self._region = region
        self._unit = ComputeUnit(precision, frozenset(_ON_FLOAT32[region]))
        self._definition = memoised(self.run)

    def run(self, node: Any) -> Any:
        return rewrite(self._operations(node), (tirx.FloatImm, self._literal))

    def _operations(self, node: Any) -> Any:
        return mutate(
            node,
            (tirx.AttrStmt, self._enter),
            ((*_FLOAT_NODES, tirx.Cast, ir.Call), self._operation),
            (ir.Var, lambda var, _: var),  # a tensor's sizes stay as they are declared
        )

    def _enter(self, stmt: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        if not is_region(stmt):
            return mutator.default_mutate(stmt)
        return with_body(stmt, _lowering(stmt.attr_key, self._unit.precision).run(stmt.body))

    def _operation(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        if (name := maths.operation_name(node)) is None:
            return mutator.default_mutate(node)
        operands, result = maths.operands_of(node), element_type(node)
        source = element_type(operands[0])
        if not (isinstance(node, ir.Call) or source.is_float or result.is_float):
            return mutator.default_mutate(node)
        self._check(node, name)
        operands = [mutator.mutate(operand) for operand in operands]
        if name == "reinterpret":
            return self._reinterpreted(operands[0], result)
        if name == TRUNCATE or (name == "cast" and source is result):
            return converted(operands[0], result)
        if name == "cast" and isinstance(operands[0], tirx.FloatImm) and result is F32:
            return constant(operands[0].value, F32)
        if name == "cast" and (source, result) in _CASTS[self._region]:
            return _CASTS[self._region][source, result](*operands)
        if source is F32 and name in self._unit.native:
            return _ON_FLOAT32[self._region][name](*operands)
        return expand(name, operands, result, self._unit, self._definition)

    def _check(self, node: ir.Expr, name: str) -> None:
        if self._region == SIMD and name in FLOAT_FUNCTIONS and name not in maths.ROUNDINGS:
            message = f"a SIMD function cannot compute T.{name} of a scalar operand or loop bound"
            hint = "compute the value before the region, and keep it in a T.alloc_var"
            raise error_at(node, "unsupported", message, help=hint)

    def _reinterpreted(self, value: ir.Expr, target: ElementType) -> ir.Expr:
        source = element_type(value)
        if source is target or (source.is_integer and target.is_integer):
            return converted(value, target)
        if self._region != SIMT:
            return _helper("bit_cast", target)(value)
        if (source, target) in _THREAD_VIEWS:
            return _api(_THREAD_VIEWS[source, target], target)(value)
        return _helper("simt/same_bits", target)(value)

    def _literal(self, number: tirx.FloatImm) -> ir.Expr:
        """No cast makes an 8-bit float, so a constant is given by its bits."""
        element = element_type(number)
        if not element.is_fp8:
            return number
        bits = int(np.array(number.value, element.numpy).view(np.uint8))
        return self._reinterpreted(constant(bits, U8), element)


_lowering = cache(_FloatLowering)  # so that each generated function is lowered only once
