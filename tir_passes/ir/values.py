"""Types and constants of TIR expressions."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import ALL_TYPES, ElementType
from ascend_lang.tir_passes.ir.remember import remembered

INDEX = "int32"


@remembered
def element_type(node: ir.Expr) -> ElementType:
    """The type of a scalar, of one lane of a vector, or of one element of a buffer."""
    dtype = node.dtype if tirx.is_buffer_var(node) else node.ty.dtype
    return ALL_TYPES[str(dtype if dtype.lanes == 1 else dtype.with_lanes(1))]


def constant(value: float, element: ElementType) -> ir.Expr:
    """A literal. A float must already be a value of its type."""
    if element.is_float:
        return tirx.FloatImm(element.name, float(value))
    return tirx.const(int(value), element.name)


def as_index(value: int | ir.Expr) -> ir.Expr:
    return tirx.IntImm(INDEX, value) if isinstance(value, int) else value


def known_int(value: Any) -> int | None:
    """The value of an integer literal, or None for anything else."""
    if type(value) is tirx.IntImm:
        return int(value.value)
    return value if isinstance(value, int) else None


def converted(value: ir.Expr, element: ElementType) -> ir.Expr:
    """A scalar as `element`, by the language's cast."""
    if element_type(value) is element:
        return value
    return tirx.Cast(element.name, value, value.span)
