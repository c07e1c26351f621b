"""Operations on numbers: TIR's own nodes, and our calls for what it has no node for.

The nodes mean what the language does. `Cast` rounds to nearest even, saturates to fp8 and from
float to integer, and wraps between integers. `Max` and `Min` return NaN if either side is NaN.
`Div` is only for floats; `FloorDiv`, `FloorMod` and the shifts only for integers. `Select` may
guard an access: only the side that it chooses has to be in bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.ir.calls import Effect, call, define_op, op_name

# These take one float. `round` takes ties to even.
ROUNDINGS = ("floor", "ceil", "round", "trunc")
# `//`, `%`, `truncdiv` and `truncmod` of two floats.
FLOAT_DIVISIONS = ("float_floor_div", "float_floor_mod", "float_trunc_div", "fmod")

COMPARISONS = {name: getattr(tirx, name.upper()) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
NODES = {
    "add": tirx.Add,
    "sub": tirx.Sub,
    "mul": tirx.Mul,
    "div": tirx.Div,
    "floor_div": tirx.FloorDiv,
    "floor_mod": tirx.FloorMod,
    "max": tirx.Max,
    "min": tirx.Min,
    "and": tirx.And,
    "or": tirx.Or,
    "not": tirx.Not,
    "bit_and": tirx.BitwiseAnd,
    "bit_or": tirx.BitwiseOr,
    "bit_xor": tirx.BitwiseXor,
    "bit_not": tirx.BitwiseNot,
    "shift_left": tirx.LShift,
    "shift_right": tirx.RShift,
    "cast": tirx.Cast,
    "select": tirx.Select,
    **COMPARISONS,
}
# Python's operator for each binary node that has one.
PYTHON_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Mul: operator.mul,
    tirx.FloorDiv: operator.floordiv,
    tirx.FloorMod: operator.mod,
    **{node: getattr(operator, name) for name, node in COMPARISONS.items()},
    tirx.And: operator.and_,
    tirx.Or: operator.or_,
    tirx.BitwiseAnd: operator.and_,
    tirx.BitwiseOr: operator.or_,
    tirx.BitwiseXor: operator.xor,
    tirx.LShift: operator.lshift,
    tirx.RShift: operator.rshift,
}
_NODE_NAMES = {node: name for name, node in NODES.items()}
_FUNCTIONS: set[str] = set()


def define_function(name: str) -> str:
    """Make `name` an operation, if it is none yet."""
    if name not in NODES and name not in _FUNCTIONS:
        _FUNCTIONS.add(define_op(name, Effect.PURE))
    return name


# `abs` and `neg` take any number, and wrap on integers. `fmax` and `fmin` skip a NaN operand.
# `reinterpret` keeps the bits of a value, in the call's type of the same size.
for _name in (*FLOAT_DIVISIONS, "abs", "neg", "fmax", "fmin", "reinterpret"):
    define_function(_name)
WITH_HALF = define_function("with_half")  # a byte, with a 4-bit code in the half that an index has
KEEP_INFINITY = define_function("keep_infinity")  # a float32 that is a value of e5m2, as e5m2


def maths_call(
    name: str, *operands: ir.Expr, dtype: str | None = None, span: ir.Span | None = None
) -> ir.Call:
    """A call of a function, on scalars or vectors. Its type is its first operand's."""
    return call(name, dtype or str(operands[0].ty.dtype), operands, span)


def maths_name(node: Any) -> str | None:
    name = op_name(node)
    return name if name in _FUNCTIONS else None


def operation_name(node: Any) -> str | None:
    """The name of a node in `NODES`, or of the function that it calls."""
    return _NODE_NAMES.get(type(node)) or maths_name(node)


def operands_of(node: ir.Expr) -> list[ir.Expr]:
    """The operands of an operation. A condition comes after the values that it selects."""
    if isinstance(node, ir.Call):
        return list(node.args)
    if isinstance(node, tirx.Select):
        return [node.true_value, node.false_value, node.condition]
    if isinstance(node, tirx.Cast):
        return [node.value]
    return [node.a] if isinstance(node, tirx.Not | tirx.BitwiseNot) else [node.a, node.b]


def operation(name: str, operands: Sequence[ir.Expr], result: ElementType) -> ir.Expr:
    """The scalar node or call with this name and these operands."""
    if name == "cast":
        return tirx.Cast(result.name, *operands)
    if name == "select":
        return tirx.Select(operands[2], *operands[:2])
    if name in NODES:
        return NODES[name](*operands)
    return maths_call(name, *operands, dtype=result.name)
