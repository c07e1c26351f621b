"""Casts: C's, the named ones of C++, and `T(x)`."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import (
    conversions,
    evaluator,
    initializers,
    overloads,
    places,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Enum, Pointer, Scalar, Space, TensorHandle, Type
from ascend_lang.emulator.semantics import promotion
from ascend_lang.emulator.source import Location, invalid


def cast(c: Checker, value: CValue, target: Qualified, kind: str, location: Location) -> CValue:
    """`kind` is the cast's keyword, or "" for C's cast, which may do what any of them does."""
    type_ = target.type
    if type_ == ctype.VOID:
        conversions.discard(c, value)
        return CValue(tree.Undefined(type_, location), location)
    if target.reference:
        return _cast_reference(c, value, target, kind, location)
    value = places.decayed(c, value)
    source = value.type
    if kind in ("", "static_cast"):
        if overloads.rank(c, value, type_) is not None:
            return CValue(initializers.convert(c, value, type_), location)
        if classes.special_member(type_, keywords.CONSTRUCTOR):
            return CValue(initializers.value_of(c, type_, [value], location, direct=True), location)
    if not _can_cast(source, type_, kind):
        raise conversions.no_conversion(
            replace(value, location=location), type_, f"{kind or 'a cast'} cannot convert"
        )
    return CValue(
        conversions.explicit(c, CValue(value.expr, location, value.lvalue), type_), location
    )


def construction(c: Checker, type_: Qualified, given: list[CValue], location: Location) -> CValue:
    """`T(a, b)` or `T{a, b}`. With one argument in parentheses, it is C's cast."""
    is_cast = len(given) == 1 and not isinstance(given[0].expr, Braces)
    if is_cast and not isinstance(type_.type, ctype.Struct):
        return cast(c, given[0], type_, "", location)
    classes.refuse_destructor(type_.type, "a temporary", location)
    with c.out.collecting() as block:
        value = initializers.value_of(c, type_.type, given, location, direct=True)
    return CValue(evaluator.constant_or(c, block, value), location)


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


def _cast_reference(
    c: Checker, value: CValue, target: Qualified, kind: str, location: Location
) -> CValue:
    same = value.type == target.type
    if kind == "static_cast" or (same and not value.lvalue):
        place = initializers.bind_reference(c, value, target)
    elif not value.lvalue:
        raise invalid(f"a temporary cannot be cast to `{target}`", location)
    elif tree.space_of(value.expr) is not target.space or (kind == "const_cast" and not same):
        raise invalid(f"{kind or 'a cast'} cannot convert this to `{target}`", location)
    elif target.space is not Space.LOCAL:
        pointer = places.pointing_to(places.address_of(value), target.type)
        place = places.dereference(pointer, location)
    else:
        place = value if same else CValue(conversions.punned(value, target.type), location)
    return CValue(place.expr, location, True, target.const)
