"""`LocalTensor` and `GlobalTensor`. Both are plain pointers in the typed tree."""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    constants,
    conversions,
    not_emulated,
    operators,
    places,
    vendor_names,
)
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Argument, Qualified, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, Enumerator
from ascend_lang.emulator.ir.ctype import Pointer, Space, TensorHandle
from ascend_lang.emulator.source import Location, invalid, unsupported

_UB_POSITIONS = ("VECIN", "VECOUT", "VECCALC")


def construct(p: Parser, type_: TensorHandle, arguments: list[Value], at: Location) -> tree.Expr:
    """`LocalTensor<T>(position, address, elements)`, or a tensor that is not yet set."""
    if not arguments:
        return tree.Undefined(type_, at)
    if type_.space is Space.GM or len(arguments) != 3:
        given = ", ".join(str(argument.type) for argument in arguments)
        raise invalid(f"`{type_}` cannot be made from ({given})", at)
    _require_scalar_code(p, type_, at)
    position_type = vendor_names.built_in_type(p, "AscendC::TPosition")
    position = constants.known(conversions.implicit(p, arguments[0], position_type))
    if not isinstance(position, Enumerator):
        raise unsupported("a `TPosition` that is not a constant", arguments[0].location)
    if position.name not in _UB_POSITIONS:
        raise unsupported(f"`{position}` is the cube unit's memory", arguments[0].location)
    address, count = (conversions.implicit(p, value, ctype.U32) for value in arguments[1:])
    each = tree.Constant(ctype.U64, at, ctype.size_of(type_.pointee))
    size = places.folded("*", places.converted(count, ctype.U64, at), each, at)
    return tree.BufferStart(type_, at, p.out.label, address, size)


def _require_scalar_code(p: Parser, type_: ctype.Type, at: Location) -> None:
    if p.out.context is not CodeContext.SCALAR:
        raise invalid(f"a `{type_}` cannot be used in {p.out.context.value}", at)


def _pointer(p: Parser, tensor: Value, offset: list[Value], at: Location) -> tree.Expr:
    expr = operators.advanced(p, tensor, offset[0], at) if offset else places.load(p, tensor)
    type_ = places.pointer_type(expr)
    return places.retyped(expr, Pointer(type_.pointee, type_.space))


def element(p: Parser, tensor: Value, arguments: list[Value], at: Location) -> Value:
    """`tensor(index)`."""
    if len(arguments) != 1:
        raise invalid("a tensor's `()` takes one index", at)
    return places.dereference(_pointer(p, tensor, arguments, at), at)


def call(
    p: Parser,
    tensor: Value,
    method: str,
    given: tuple[Argument, ...],
    arguments: list[Value],
    at: Location,
) -> Value:
    type_ = places.pointer_type(tensor.expr)
    _require_scalar_code(p, type_, at)
    is_local = type_.space is Space.UB
    nothing = Value(tree.Undefined(ctype.VOID, at), at)
    match method, given, arguments:
        case "GetPhyAddr", (), [] | [_]:
            pointer = _pointer(p, tensor, arguments, at)
            if is_local:
                return Value(conversions.address_bits(pointer, at), at)
            return Value(
                places.retyped(pointer, Pointer(type_.pointee, Space.GM, not arguments)), at
            )
        case "GetValue", (), [_]:
            return Value(element(p, tensor, arguments, at).expr, at)
        case "SetValue", () | (Qualified(),), [index, value]:
            operators.assign(p, "=", element(p, tensor, [index], at), value, at)
            return nothing
        case "ReinterpretCast", (Qualified(ctype.Scalar() as item),), []:
            return Value(
                places.retyped(places.load(p, tensor), TensorHandle(item, type_.space)), at
            )
        case "GetSize" | "GetLength", (), [] if is_local:
            left: tree.Expr = tree.BytesLeft(ctype.U32, at, places.load(p, tensor))
            each = ctype.size_of(type_.pointee) if method == "GetSize" else 1
            return Value(places.folded("/", left, tree.Constant(ctype.U32, at, each), at), at)
        case "SetGlobalBuffer", (), [pointer_value, *size] if not is_local and len(size) < 2:
            start = conversions.implicit(p, pointer_value, Pointer(type_.pointee, Space.GM))
            for value in size:  # the device does not check accesses against it
                conversions.discard(p, Value(conversions.implicit(p, value, ctype.U64), at))
            operators.assign(p, "=", tensor, Value(places.retyped(start, type_), at), at)
            return nothing
        case "SetL2CacheHint", _, [_] if not is_local:
            return nothing  # it changes only speed
    if method in ("GetPhyAddr", "GetValue", "SetValue", "ReinterpretCast", "SetGlobalBuffer"):
        raise invalid(f"`{type_}` has no `{method}` with these arguments", at)
    if method in not_emulated.TENSOR_METHODS:
        raise unsupported(f"`{type_}::{method}`", at)
    raise invalid(f"`{type_}` has no method `{method}`", at)
