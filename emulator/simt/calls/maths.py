"""Float maths in SIMT functions.

The chip's own instructions promise 1 ulp; here they are rounded correctly. Where the vendor's
library builds a function from them in a way that loses accuracy, the loss is reproduced.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics import floats
from ascend_lang.emulator.ops.registry import Instruction, Table, VendorCall
from ascend_lang.emulator.simt.calls.elementwise import define, elementwise
from ascend_lang.emulator.simt.numbers import Function, divide, fmax, fmin, in_float32, on_arrays
from ascend_lang.hardware.dtypes import BF16, F16, F32

table = Table("", CodeContext.SIMT)

ONE, TWO = np.float32(1), np.float32(2)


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
    "cbrtf": floats.through_double(np.cbrt),
    "__saturatef": lambda x: fmin(fmax(x, np.float32(0)), ONE),
}
_fma = in_float32(floats.multiply_add)

define(table, "(float x) -> float", {f"{name}f": f for name, f in _UNARY.items()} | _FLOAT_ONLY)
define(table, "(float x) -> bool", {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite})
define(table, "(float x) -> int32_t", {"signbit": lambda x: np.signbit(x).astype(np.int32)})
define(table, "(float x, float y, float z) -> float", {"fmaf": _fma})
define(
    table,
    "(float x, float y) -> float",
    {
        "fmaxf": fmax,
        "fminf": fmin,
        "powf": _power,
        "fmodf": np.fmod,
        "copysignf": on_arrays(_copy_sign),
        "fdividef": divide,
        "__fdividef": divide,
        "atan2f": floats.through_double(np.arctan2),
        "hypotf": floats.through_double(np.hypot),
    },
)
define(table, "(float x, int32_t exponent) -> float", {"ldexpf": np.ldexp, "scalbnf": np.ldexp})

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
    "__hmax": fmax,
    "__hmin": fmin,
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
