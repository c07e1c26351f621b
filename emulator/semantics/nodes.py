"""The operation that a node of the typed tree stands for, and its value on constants."""

from typing import TypeAlias, cast

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.semantics import conversions, operators
from ascend_lang.emulator.semantics.operators import Operation
from ascend_lang.hardware.dtypes import S64, U64, ElementType

Constant: TypeAlias = bool | int | float  # as `tree.Constant` holds it
Node: TypeAlias = tree.Unary | tree.Binary | tree.Convert | tree.Reinterpret


def operands_of(node: Node) -> tuple[tree.Expr, ...]:
    return (node.left, node.right) if isinstance(node, tree.Binary) else (node.operand,)


def is_on_numbers(node: Node) -> bool:
    """Whether it has an operation. Pointers and registers have none, and nor do `&&` and `||`."""
    is_logical = isinstance(node, tree.Binary) and node.operator in ("&&", "||")
    return not is_logical and all(ctype.element_of(x.type) for x in (node, *operands_of(node)))


def operation_of(node: Node) -> Operation:
    source, target = _element(operands_of(node)[0].type), _element(node.type)
    match node:
        case tree.Unary():
            return operators.unary(node.operator, source)
        case tree.Binary():
            return operators.binary(node.operator, source, node.wraps)
        case tree.Convert():
            return conversions.conversion(source, target)
    return conversions.bit_cast(source, target)


def evaluate(node: Node, *constants: Constant) -> Constant | None:
    """The node's value for these values of its operands. Raises the `Fault` if it is undefined.

    None for a NaN whose bits a Python float would not keep.
    """
    elements = [_element(operand.type) for operand in operands_of(node)]
    if not (elements[0].is_float or _element(node.type).is_float):  # the commonest, in one step
        return cast(int, operation_of(node)(*constants))
    with np.errstate(all="ignore"):
        result = operation_of(node)(*map(_number, constants, elements))
        if isinstance(result, int):
            return result
        is_kept = type(result)(float(result)).tobytes() == result.tobytes()
        return float(result) if is_kept or not isinstance(node, tree.Reinterpret) else None


def folded(node: Node) -> tree.Expr:
    """The node's value, if it has constant operands. What is undefined is left for run time."""
    constants = _constant_operands(node)
    try:
        value = evaluate(node, *constants) if constants else None
    except Fault:
        return node
    return node if value is None else tree.Constant(node.type, node.location, value)


def why_not_folded(expr: tree.Expr) -> str | None:
    """The undefined behaviour that keeps an expression from being a constant, if there is any."""
    for node in tree.walk(expr):
        if isinstance(node, Node) and (constants := _constant_operands(node)):
            try:
                evaluate(node, *constants)
            except Fault as fault:
                return fault.reason
    return None


def fit(value: Constant, type_: ctype.Scalar | ctype.Enum) -> Constant:
    """A Python number as a constant of the type, whether or not that conversion is defined."""
    source = ctype.F64.element if isinstance(value, float) else U64 if value > 0 else S64
    with np.errstate(all="ignore"):
        result = conversions.conversion(source, _element(type_)).value(_number(value, source))
        return result if isinstance(result, int) else float(result)


def _constant_operands(node: Node) -> list[Constant]:
    """Empty unless the node is an operation on numbers that are all known."""
    values = []
    for operand in operands_of(node):
        if not isinstance(operand, tree.Constant) or isinstance(operand.value, str):
            return []
        values.append(operand.value)
    return values if is_on_numbers(node) else []


def _element(type_: ctype.Type) -> ElementType:
    element = ctype.element_of(type_)
    assert element is not None
    return element


def _number(constant: Constant, element: ElementType) -> object:
    return element.numpy.type(constant) if element.is_float else constant
