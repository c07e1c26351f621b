"""Formulas and types as host C++, for bundles and exported projects. See `files/formulas.h.j2`."""

from collections.abc import Callable

from ascend_lang.cli.errors import UserError
from ascend_lang.hardware.dtypes import BF16, E4M3, E5M2, F16, F32, STORAGE_TYPES, ElementType
from ascend_lang.runtime.formulas import Formula
from ascend_lang.templates import literals

_FLOATS = {F32: "Float32", F16: "Float16", BF16: "BFloat16", E4M3: "E4M3", E5M2: "E5M2"}


def formula_type(element: ElementType) -> str:
    """The template argument by which `formulas.h` knows a type."""
    if element.name in STORAGE_TYPES:
        raise UserError(f"host code cannot compute a {element}; pass it in a tensor")
    return f"Formula::{_FLOATS[element]}" if element.is_float else element.c_name


def host_literal(value: float, element: ElementType) -> str:
    """A number that `element` holds. A narrow float is written as the float that equals it."""
    return literals.number(value, F32 if element.is_float else element)


def host_expression(
    formula: Formula, spell: Callable[[Formula], str], namespace: str = "Formula"
) -> str:
    """`formula` as calls of the functions in `namespace`. `spell` gives the C++ of a symbol."""
    if formula.op == "symbol":
        return spell(formula)
    if formula.op == "constant":
        return host_literal(formula.value, formula.element)
    if formula.op == "opaque":
        raise UserError(f"`{formula}` is computed only inside a kernel; pass its value instead")
    function = formula.op.title().replace("_", "")
    operands = ", ".join(host_expression(each, spell, namespace) for each in formula.operands)
    return f"{namespace}::{function}<{formula_type(formula.element)}>({operands})"
