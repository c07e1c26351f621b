"""Implicit conversions, how good they are, and casts."""

from __future__ import annotations

import math
import re
from dataclasses import replace

from ascend_lang.emulator.frontend import classes, initializers, keywords, overloads, places
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import NULL, Braces, Class, Qualified, Rank, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Enum, Pointer, Scalar, Space, TensorHandle, Type
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def decayed_type(value: Value) -> Type:
    if isinstance(value.type, ctype.Array):
        return Pointer(value.type.item, places.space_of(value.expr), value.const)
    return value.type


def is_pointer(type_: Type) -> bool:
    """Whether it is a pointer in C++'s eyes, which a tensor is not."""
    return type(type_) is Pointer


def is_null(value: Value) -> bool:
    zero = isinstance(value.expr, tree.Constant) and value.expr.value == 0
    return value.type is NULL or (zero and promotion.is_integral(value.type))


def rank(p: Parser, value: Value, target: Type, construct: bool = True) -> Rank | None:
    """How well a value converts to a type without a cast, or None if it does not."""
    source = decayed_type(value)
    if source == target or (source == ctype.STRING and is_text(target)):
        return Rank.EXACT
    if isinstance(value.expr, Braces):
        return Rank.CONSTRUCTOR
    if isinstance(target, Scalar):
        if scalar := promotion.scalar_of(source):
            promoted = ctype.F64 if scalar == ctype.F32 else promotion.promote(scalar)
            return Rank.PROMOTION if target in (scalar, promoted) else Rank.CONVERSION
        return Rank.CONVERSION if target == ctype.BOOL and is_pointer(source) else None
    if type(target) is Pointer:
        if type(source) is not Pointer:
            return Rank.CONVERSION if is_null(value) else None
        drops = source.const > target.const or source.volatile > target.volatile
        if drops or source.space is not target.space:
            return None
        if source.pointee == target.pointee:
            return Rank.ADDS_CONST
        widens = target.pointee == ctype.VOID or classes.derives(source.pointee, target.pointee)
        return Rank.CONVERSION if widens else None
    if classes.derives(source, target):
        return Rank.CONVERSION
    constructors = classes.special(target, keywords.CONSTRUCTOR) if construct else None
    if constructors and overloads.converts(p, constructors, value):
        return Rank.CONSTRUCTOR
    return None


def is_text(type_: Type) -> bool:
    return type(type_) is Pointer and type_.pointee == ctype.S8 and type_.const


def implicit(p: Parser, value: Value, target: Type) -> tree.Expr:
    source = value.type
    if source == target:
        return places.load(p, value)
    if isinstance(source, Scalar) and isinstance(target, Scalar):
        return places.converted(places.load(p, value), target, value.location)
    if source == ctype.STRING and is_text(target):
        raise unsupported("a string that is not a constant", value.location)
    quality = rank(p, value, target)
    if quality is None:
        raise _no_conversion(value, target, "cannot convert")
    if quality is Rank.CONSTRUCTOR:
        return initializers.value_of(p, target, [value], value.location, direct=True)
    if isinstance(target, ctype.Struct):
        return places.load(p, places.as_base(value, target))
    if isinstance(target, Pointer) and is_null(value):
        return tree.Constant(target, value.location, 0)
    return _explicit(p, places.decayed(p, value), target)


def _no_conversion(value: Value, target: Type, verb: str) -> SourceError:
    members = value.type.scope.symbols if isinstance(value.type, Class) else ()
    if any(re.match(r"operator\w", name) for name in members):
        return unsupported("a conversion operator", value.location)
    return invalid(f"{verb} `{decayed_type(value)}` to `{target}`", value.location)


def condition(p: Parser, value: Value) -> tree.Expr:
    return implicit(p, value, ctype.BOOL)


def reference_rank(p: Parser, value: Value, target: Qualified, construct: bool) -> Rank | None:
    if _binds_directly(value, target):
        if value.type != target.type:
            return Rank.CONVERSION
        return Rank.ADDS_CONST if target.const > value.const else Rank.EXACT
    if target.reference == "&&":
        return None if value.lvalue else rank(p, value, target.type, construct)
    if not target.const or target.space is not Space.LOCAL:
        return None
    quality = Rank.EXACT if value.type == target.type else rank(p, value, target.type, construct)
    return None if quality is None else max(quality, Rank.ADDS_CONST)


def _binds_directly(value: Value, target: Qualified) -> bool:
    same = value.type == target.type or classes.derives(value.type, target.type)
    fits = value.const <= target.const and places.space_of(value.expr) is target.space
    return same and fits and value.lvalue and target.reference == "&"


def bind_reference(p: Parser, value: Value, target: Qualified) -> Value:
    """The place that a reference to `value` stands for."""
    if _binds_directly(value, target):
        place = value if value.type == target.type else places.as_base(value, target.type)
        return Value(place.expr, value.location, True, target.const)
    if reference_rank(p, value, target, construct=True) is None:
        what = "" if value.assignable else "a const " if value.lvalue else "a temporary "
        raise invalid(f"`{target}` cannot refer to {what}`{value.type}`", value.location)
    converted = p.out.reclaim(implicit(p, value, target.type))
    return places.materialised(p, Value(converted, value.location, const=target.const))


def refuse_narrowing(value: Value, target: Type) -> None:
    """Braces and template arguments may not lose information."""
    source = promotion.scalar_of(value.type)
    if source is None or not isinstance(target, Scalar) or source == target:
        return
    old, new = source.element, target.element
    if old.is_float and not new.is_float:
        keeps = False
    elif isinstance(value.expr, tree.Constant) and not isinstance(value.expr.value, str):
        number = value.expr.value
        fitted = nodes.fit(number, target)
        overflows = math.isinf(fitted) and not math.isinf(number)
        keeps = not overflows if old.is_float else fitted == number
    else:
        keeps = old.is_float == new.is_float
        keeps = keeps and new.lowest <= old.lowest and old.highest <= new.highest
    if not keeps:
        raise invalid(f"narrowing `{source}` to `{target}` here needs a cast", value.location)


def cast(p: Parser, value: Value, target: Qualified, kind: str, location: Location) -> Value:
    """`kind` is the cast's keyword, or "" for C's cast, which may do what any of them does."""
    type_ = target.type
    if type_ == ctype.VOID:
        discard(p, value)
        return Value(tree.Undefined(type_, location), location)
    if target.reference:
        return _cast_reference(p, value, target, kind, location)
    value = places.decayed(p, value)
    source = value.type
    if kind in ("", "static_cast"):
        if rank(p, value, type_) is not None:
            return Value(implicit(p, value, type_), location)
        if classes.special(type_, keywords.CONSTRUCTOR):
            return Value(initializers.value_of(p, type_, [value], location, direct=True), location)
    if not _can_cast(source, type_, kind):
        raise _no_conversion(
            replace(value, location=location), type_, f"{kind or 'a cast'} cannot convert"
        )
    return Value(_explicit(p, Value(value.expr, location, value.lvalue), type_), location)


def _can_cast(source: Type, target: Type, kind: str) -> bool:
    if isinstance(source, TensorHandle) or isinstance(target, TensorHandle):
        return False
    if isinstance(source, Pointer) and isinstance(target, Pointer):
        if source.space is not target.space:
            return False
        if kind == "const_cast":
            return source.pointee == target.pointee
        keeps_const = source.const <= target.const
        return not kind or (keeps_const and (kind != "static_cast" or source.pointee == ctype.VOID))
    if isinstance(source, Scalar | Enum) and isinstance(target, Scalar | Enum):
        return kind in ("", "static_cast") or (source == target and promotion.is_integral(source))
    if kind not in ("", "reinterpret_cast"):
        return False
    if isinstance(source, ctype.Register) and isinstance(target, ctype.Register):
        return source.count == target.count
    if isinstance(source, Pointer):
        return target in (ctype.U64, ctype.S64) or (not kind and promotion.is_integral(target))
    return isinstance(target, Pointer) and promotion.is_integral(source)


def _explicit(p: Parser, value: Value, target: Type) -> tree.Expr:
    location = value.location
    if isinstance(target, Pointer):
        if isinstance(value.type, Pointer):
            return _pointer_cast(p, value, target)
        return _from_address(places.load(p, value), target, location)
    expr = places.load(p, value)
    if isinstance(expr.type, Pointer):
        if target == ctype.BOOL and expr.type.space is Space.LOCAL:
            return places.converted(expr, ctype.BOOL, location)
        expr = address_bits(expr, location)
    if isinstance(target, Scalar | Enum):
        return places.converted(expr, target, location)
    return places.reinterpreted(expr, target, location)


def address_bits(pointer: tree.Expr, location: Location) -> tree.Expr:
    """A pointer as a uint64_t."""
    if isinstance(pointer, tree.Constant):
        return tree.Constant(ctype.U64, location, pointer.value)
    if isinstance(pointer, tree.Convert) and pointer.operand.type == ctype.U64:
        return pointer.operand
    if places.pointer_type(pointer).space is Space.LOCAL:
        raise unsupported("using the address of a variable as a number", location)
    return tree.Convert(ctype.U64, location, pointer)


def _from_address(address: tree.Expr, target: Pointer, location: Location) -> tree.Expr:
    """An integer as a pointer. If it came from one, as from `GetPhyAddr`, its buffer is kept."""
    match address:
        case tree.Convert(ctype.U64 | ctype.S64, _, tree.Expr(Pointer(space=space)) as pointer):
            if space is not target.space:
                raise invalid(
                    f"cannot convert a `{space.qualifier}` address to `{target}`", location
                )
            return places.retyped(pointer, target)
        case tree.Binary(_, _, "+", tree.Convert(ctype.U64, _, tree.Expr(Pointer())) as base, step):
            start = _from_address(base, Pointer(ctype.U8, target.space), location)
            count = places.converted(step, ctype.S64, location)
            return places.retyped(places.offset(start, count, location), target)
    if target.space is Space.LOCAL and target.pointee != ctype.VOID:
        raise invalid(f"`{target}` lacks an address space: `__gm__` or `__ubuf__`", location)
    return tree.Convert(target, location, places.converted(address, ctype.U64, location))


def _pointer_cast(p: Parser, value: Value, target: Pointer) -> tree.Expr:
    source = places.pointer_type(value.expr)
    if target.space is not Space.LOCAL or source.pointee == target.pointee:
        return places.retyped(places.load(p, value), target)
    object_ = places.dereference(value.expr, value.location)
    if classes.derives(source.pointee, target.pointee):
        base = places.address_of(places.as_base(object_, target.pointee))
        return places.retyped(places.load(p, Value(base, value.location)), target)
    is_struct = isinstance(source.pointee, ctype.Struct)
    if is_struct and set(ctype.part_types(source.pointee)) == {target.pointee}:  # as an array
        first = replace(object_, expr=places.part(object_.expr, 0, value.location))
        return places.retyped(
            places.load(p, Value(places.address_of(first), value.location)), target
        )
    if not isinstance(value.expr, tree.AddressOf):
        raise unsupported(f"casting `{source}` to `{target}`", value.location)
    return tree.AddressOf(target, value.location, _punned(object_, target.pointee))


def _punned(value: Value, target: Type) -> tree.Expr:
    """A variable, seen as another type."""
    source = value.type
    alike = type(source) is type(target) and isinstance(source, Scalar | ctype.Register)
    if not alike or ctype.size_of(source) != ctype.size_of(target):
        raise unsupported(f"viewing a `{source}` as a `{target}`", value.location)
    return places.reinterpreted(value.expr, target, value.location)


def _cast_reference(
    p: Parser, value: Value, target: Qualified, kind: str, location: Location
) -> Value:
    same = value.type == target.type
    if kind == "static_cast" or (same and not value.lvalue):
        place = bind_reference(p, value, target)
    elif not value.lvalue:
        raise invalid(f"a temporary cannot be cast to `{target}`", location)
    elif places.space_of(value.expr) is not target.space or (kind == "const_cast" and not same):
        raise invalid(f"{kind or 'a cast'} cannot convert this to `{target}`", location)
    elif target.space is not Space.LOCAL:
        pointer = places.pointing_to(places.address_of(value), target.type)
        place = places.dereference(pointer, location)
    else:
        place = value if same else Value(_punned(value, target.type), location)
    return Value(place.expr, location, True, target.const)


def discard(p: Parser, value: Value) -> None:
    """Keep only an expression's effects."""
    if isinstance(value.expr, Braces):
        places.load(p, value)
    expr = p.out.reclaim(value.expr)
    if (value.type == ctype.VOID and not isinstance(expr, tree.Undefined)) or (
        not value.lvalue and places.has_effects(expr)
    ):
        p.out.emit(tree.Evaluate(value.location, expr))
    elif value.lvalue and places.has_effects(expr):
        places.pinned(p, value, only_effects=True)
