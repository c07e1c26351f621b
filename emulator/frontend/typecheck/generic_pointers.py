"""Pointers in a source of SIMT kernels, where `T*` names no memory and may point into any.

The typed tree knows each pointer's memory. So such a pointer is taken to be into GM, and a
variable, a cast or a parameter follows the value that it is given instead.
"""

from dataclasses import replace

from ascend_lang.emulator.frontend.typecheck import conversions
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Invocation
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Pointer, Space


def following(written: Qualified, value: CValue) -> Qualified:
    """A pointer or reference type, moved to the memory that a value refers to."""
    if written.reference:
        is_bound = value.lvalue and value.type == written.type and written.space is Space.LOCAL
        return replace(written, space=tree.space_of(value.expr)) if is_bound else written
    given = conversions.decayed_type(value)
    if type(given) is Pointer and type(written.type) is Pointer and written.type.space is Space.GM:
        return replace(written, type=replace(written.type, space=given.space))
    return written


def disguised(call: Invocation) -> Invocation:
    """The call as overload resolution should see it: pointers are into GM, and places are local."""

    def stand_in(value: CValue) -> CValue:
        type_, at = conversions.decayed_type(value), value.location
        if type(type_) is Pointer and type_.space is not Space.GM and not value.assignable:
            return CValue(tree.Undefined(replace(type_, space=Space.GM), at), at)
        if type(type_) is Pointer and type_.space is not Space.GM:
            return CValue(tree.Variable(replace(type_, space=Space.GM), at, ""), at, True)
        if tree.is_in_memory(value.expr) and not isinstance(value.type, ctype.Array):
            return replace(value, expr=tree.Variable(value.type, at, ""))
        return value

    return replace(call, arguments=list(map(stand_in, call.arguments)))


def specialised(c: Checker, signature: BoundSignature, arguments: list[CValue]) -> BoundSignature:
    """The function's instance for the memories that these arguments refer to."""
    parameters = list(signature.parameters)
    for index, (parameter, value) in enumerate(zip(parameters, arguments, strict=False)):
        parameters[index] = parameter._replace(type=following(parameter.type, value))
    key = signature, *(parameter.type for parameter in parameters)
    return c.unit.signatures.setdefault(key, replace(signature, parameters=parameters))
