"""The language's functions that TIR has no node for.

The nodes mean what the language does. `Cast` rounds to nearest even, saturates to fp8 and from
float to integer, and wraps between integers. `Max` and `Min` return NaN if either side is NaN.
`Div` is only for floats; `FloorDiv`, `FloorMod` and the shifts only for integers. `Select` may
guard an access: only the side that it chooses has to be in bounds.
"""

from typing import Any

from tvm import ir

from ascend_lang.tir_passes.ir.ops import Effect, call, define_op, op_name

# One float operand. `round` takes ties to even.
FLOAT_FUNCTIONS = (
    *("exp", "exp2", "log", "log2", "sqrt", "rsqrt"),
    *("floor", "ceil", "round", "trunc"),
    *("sigmoid", "tanh", "erf"),
)
# `abs` and `neg` take any number, and wrap on integers. `fmax` and `fmin` skip a NaN operand.
# `reinterpret` keeps the bits of a value, in the call's type of the same size.
FUNCTIONS = (*FLOAT_FUNCTIONS, "abs", "neg", "fmax", "fmin", "reinterpret")

for _name in FUNCTIONS:
    define_op(_name, Effect.PURE)


def maths_call(
    name: str, *operands: ir.Expr, dtype: str | None = None, span: ir.Span | None = None
) -> ir.Call:
    """A call of one of `FUNCTIONS`, on scalars or vectors. Its type is its first operand's."""
    return call(name, dtype or str(operands[0].ty.dtype), operands, span)


def maths_name(node: Any) -> str | None:
    name = op_name(node)
    return name if name in FUNCTIONS else None
