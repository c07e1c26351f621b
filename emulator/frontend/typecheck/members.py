"""The fields of objects, and `this`."""

from ascend_lang.emulator.frontend.typecheck import places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import Class, FieldDeclaration
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.source import Location, invalid


def used_at(value: CValue, location: Location) -> CValue:
    """What a name stands for, at one of its uses. A fault in memory then points to that use."""
    expr = value.expr
    if isinstance(expr, tree.Deref):
        expr = tree.Deref(expr.type, location, expr.pointer)
    return CValue(expr, location, value.lvalue, value.const)


def this(c: Checker, location: Location) -> CValue:
    found = c.find("this")
    if not isinstance(found, CValue):
        raise invalid("this needs an object, and there is no `this` here", location)
    return used_at(found, location)


def field(object_: CValue, member: FieldDeclaration, location: Location) -> CValue:
    owner = member.owner
    if not classes.derives(object_.type, owner) or owner.state != "complete":
        raise invalid(f"`{member.name.text}` needs an object of type `{owner}`", location)
    whole = places.as_base(object_, owner).expr
    written = owner.member_types[member.name.text]
    if owner.is_union:
        expr = places.union_member(whole, written.type, location)
    else:
        expr = places.part(whole, owner.members.index(member) + (owner.base is not None), location)
    if written.reference:
        return places.dereference(expr, location)
    return CValue(expr, location, object_.lvalue, written.const or object_.const)


def has_access(c: Checker, class_: Class) -> bool:
    """Whether the code here may use the class's private members. A class with friends is open."""
    inside = (scope.owner for scope in c.scope.outwards() if scope.owner)
    return class_.has_friends or any(class_ in classes.with_bases(owner) for owner in inside)
