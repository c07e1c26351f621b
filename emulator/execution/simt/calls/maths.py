"""Float maths, integer maths and bit counting in SIMT functions.

The chip's own instructions promise 1 ulp; here they are rounded correctly. Where the vendor's
library builds a function from them in a way that loses accuracy, the loss is reproduced.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt import checked, numbers
from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.lanes import Lanes, bits_of
from ascend_lang.emulator.execution.simt.numbers import Function, divide, in_float32, on_arrays
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.numerics.integers import high_product
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.ops.scalar.functions import check_extreme
from ascend_lang.emulator.semantics import operators
from ascend_lang.emulator.values import join
from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, S64, U32, U64, ElementType

table = Table("", CodeContext.SIMT)

ONE, TWO = np.float32(1), np.float32(2)


def elementwise(function: Callable[..., Any]) -> Instruction:
    """A call in which each thread computes from its own operands alone."""

    def run(block: ThreadBlock, *operands: Lanes) -> Lanes:
        data = function(*[operand.data for operand in operands])
        return Lanes(data, join(*[operand.taint for operand in operands]))

    return Instruction(run)


def _define(signature: str, functions: dict[str, Function]) -> None:
    for name, function in functions.items():
        table.add(name, signature, elementwise(function))


def _from_math(function: Callable[[float], float]) -> Function:
    in_double = np.vectorize(function, otypes=[np.float64])
    return lambda x: in_double(x.astype(np.float64)).astype(np.float32)


def _flushing(function: Function) -> Function:
    return on_arrays(floats.flushing(function, F32))


def _copy_sign(x: Any, y: Any) -> Any:
    """Unlike C's, the vendor's goes by a comparison: -0 counts as positive, and NaN as negative."""
    return np.where(y >= 0, np.abs(x), -np.abs(x))


_exp, _sqrt = _flushing(floats.through_double(np.exp)), _flushing(np.sqrt)
_log, _power = floats.through_double(np.log), _flushing(floats.through_double(np.power))

_UNARY: dict[str, Function] = {
    "exp": _exp,
    "exp2": lambda x: _power(TWO, x),
    "exp10": lambda x: _power(np.float32(10), x),
    "log": _log,
    "log2": lambda x: divide(_log(x), _log(TWO)),
    "log10": lambda x: divide(_log(x), _log(np.float32(10))),
    "sqrt": _sqrt,
    "rsqrt": lambda x: divide(ONE, _sqrt(x)),
    "tanh": lambda x: ONE - divide(TWO, _exp(TWO * x) + ONE),
    "sin": floats.through_double(np.sin),
    "cos": floats.through_double(np.cos),
    "floor": np.floor,
    "ceil": np.ceil,
    "rint": np.rint,
    "trunc": np.trunc,
}
_FLOAT_ONLY: dict[str, Function] = {
    "fabsf": np.abs,
    "sqrt": _sqrt,
    "roundf": floats.TO_INTEGRAL["CAST_ROUND"],
    "nearbyintf": np.rint,
    "expm1f": lambda x: _exp(x) - ONE,
    "log1pf": lambda x: _log(ONE + x),
    "erff": _from_math(math.erf),
    "erfcf": _from_math(math.erfc),
    "tanf": floats.through_double(np.tan),
    "asinf": floats.through_double(np.arcsin),
    "acosf": floats.through_double(np.arccos),
    "atanf": floats.through_double(np.arctan),
    "sinhf": floats.through_double(np.sinh),
    "coshf": floats.through_double(np.cosh),
    "asinhf": floats.through_double(np.arcsinh),
    "acoshf": floats.through_double(np.arccosh),
    "atanhf": lambda x: _log(divide(ONE + x, ONE - x)) / TWO,
    "cbrtf": floats.through_double(np.cbrt),
    "__saturatef": lambda x: numbers.fmin(numbers.fmax(x, np.float32(0)), ONE),
}
_BINARY: dict[str, Function] = {
    "fmaxf": numbers.fmax,
    "fminf": numbers.fmin,
    "powf": _power,
    "fmodf": np.fmod,
    "copysignf": on_arrays(_copy_sign),
    "fdividef": divide,
    "__fdividef": divide,
    "atan2f": floats.through_double(np.arctan2),
    "hypotf": floats.through_double(np.hypot),
}

_define("(float x) -> float", {f"{name}f": f for name, f in _UNARY.items()} | _FLOAT_ONLY)
_define("(float x) -> bool", {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite})
_define("(float x) -> int32_t", {"signbit": lambda x: np.signbit(x).astype(np.int32)})
_define("(float x, float y, float z) -> float", {"fmaf": in_float32(floats.multiply_add)})
_define("(float x, float y) -> float", _BINARY)
_define("(float x, int32_t exponent) -> float", {"ldexpf": np.ldexp, "scalbnf": np.ldexp})

_HALF_UNARY = {f"h{name}": in_float32(function) for name, function in _UNARY.items()} | {
    "hrcp": lambda x: divide(x.dtype.type(1), x),
    "__habs": np.abs,
    "__hneg": operator.neg,
}
_HALF_TESTS: dict[str, Function] = {"__hisnan": np.isnan, "__hisinf": np.isinf}
_HALF_BINARY: dict[str, Function] = {
    "__hadd": operator.add,
    "__hsub": operator.sub,
    "__hmul": operator.mul,
    "__hdiv": divide,
    "__hmax": numbers.fmax,
    "__hmin": numbers.fmin,
    "__hmax_nan": in_float32(floats.maximum),
    "__hmin_nan": in_float32(floats.minimum),
}
_HALF_COMPARISONS = {
    f"__h{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
} | {"__hne": lambda a, b: (a < b) | (a > b)}
_HALF: dict[str, Any] = _HALF_UNARY | _HALF_TESTS | _HALF_BINARY | _HALF_COMPARISONS


@table.define(" ".join(_HALF_UNARY), "(T x) -> T")
@table.define(" ".join(_HALF_TESTS), "(T x) -> bool")
@table.define(" ".join(_HALF_BINARY), "(T x, T y) -> T")
@table.define(" ".join(_HALF_COMPARISONS), "(T x, T y) -> bool")
def _half(call: VendorCall) -> Instruction:
    call.element((F16, BF16))
    return elementwise(_HALF[call.name])


@table.define("__hfma", "(T x, T y, T z) -> T")
def _half_fma(call: VendorCall) -> Instruction:
    element = call.element((F16, BF16))

    def fused(*operands: Any) -> Any:
        exact = floats.multiply_add_to_odd(*(floats.widen(x, element) for x in operands))
        return floats.narrow(exact, element)

    return elementwise(on_arrays(fused))


@table.define("max min", "(T x, T y) -> T")
def _extreme(call: VendorCall) -> Instruction:
    check_extreme(call)
    return elementwise(np.maximum if call.name == "max" else np.minimum)


_MAGNITUDE = functools.partial(checked.apply, operators.unary("abs", S64))
table.add("labs llabs", "(int64_t x) -> int64_t", Instruction(_MAGNITUDE))


@table.define("abs", "(T x) -> T")
def _magnitude(call: VendorCall) -> Instruction:
    if call.element() not in (S32, S64, F32):
        call.refuse("is only emulated for int32_t, int64_t and float", unsupported=True)
    if call.element() is F32:
        return elementwise(np.abs)
    return Instruction(functools.partial(checked.apply, operators.unary("abs", call.element())))


def _ones(bits: Any) -> Any:
    return np.bitwise_count(bits).astype(np.int32)


def _leading_zeros(x: Any) -> Any:
    bits, width = bits_of(x), 8 * x.dtype.itemsize
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift % width
    return width - _ones(bits)


def _first_one(x: Any) -> Any:
    bits = bits_of(x)
    return _ones(bits ^ (bits - 1)) * (bits != 0)


def _reversed(x: Any) -> Any:
    width = 8 * x.dtype.itemsize
    return sum(((x >> bit & 1) << width - 1 - bit for bit in range(width)), x.dtype.type(0))


_COUNTS = {
    "__popc": (_ones, (U32, U64)),
    "__clz": (_leading_zeros, (S32, S64)),
    "__ffs": (_first_one, (S32, S64)),
    "__brev": (_reversed, (U32, U64)),
}


@table.define("__popc __clz __ffs", "(T x) -> int32_t")
@table.define("__brev", "(T x) -> T")
def _count(call: VendorCall) -> Instruction:
    function, allowed = _COUNTS[call.name]
    call.element(allowed)
    return elementwise(function)


_OF_TWO_INTEGERS: dict[ElementType, dict[str, Any]] = {
    S32: {"__mulhi": high_product},
    U32: {"__umulhi": high_product, "umax": np.maximum, "umin": np.minimum},
    S64: {"__mul64hi": high_product, "llmax": np.maximum, "llmin": np.minimum},
    U64: {"__umul64hi": high_product, "ullmax": np.maximum, "ullmin": np.minimum},
}
for _element, _functions in _OF_TWO_INTEGERS.items():
    _define("(T x, T y) -> T".replace("T", _element.c_name), _functions)
