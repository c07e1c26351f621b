"""What only a compiler can say about types: `offsetof`, and the built-ins under the type traits."""

from collections.abc import Callable

from ascend_lang.emulator.frontend import keywords, limits
from ascend_lang.emulator.frontend.parse import (
    class_definitions,
    expressions,
    names,
    packs,
    typenames,
)
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck import constants, overloads
from ascend_lang.emulator.frontend.types import classes, deduction, symbols, values
from ascend_lang.emulator.frontend.types.symbols import Class
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, invalid, unsupported

FIELD_POINTER = ctype.Opaque("pointer to a field")
METHOD_POINTER = ctype.Opaque("pointer to a method")


def _is_class(type_: Qualified) -> bool:
    is_class = isinstance(type_.type, ctype.Struct | ctype.TensorHandle)
    return (is_class or ctype.is_register(type_.type)) and not type_.reference


def _is_union(type_: Qualified) -> bool:
    return isinstance(type_.type, Class) and type_.type.is_union and not type_.reference


def _is_empty(type_: Qualified) -> bool:
    return isinstance(type_.type, Class) and not type_.reference and classes.is_empty(type_.type)


_OF_ONE_TYPE: dict[str, Callable[[Qualified], bool]] = {
    "__is_class": lambda type_: _is_class(type_) and not _is_union(type_),
    "__is_union": _is_union,
    "__is_enum": lambda type_: isinstance(type_.type, ctype.Enum) and not type_.reference,
    "__is_empty": _is_empty,
    "__is_member_function_pointer": lambda type_: type_.type == METHOD_POINTER,
}


def parse(outer: Parser) -> CValue:
    """One of `keywords.TYPE_QUERIES`, with its operands."""
    name = outer.take()
    p, at = outer.inside("("), name.location
    if name.text == "__integer_pack":
        return _integer_pack(p, name)
    first = typenames.type_id(p)
    if deduction.is_dependent(first):
        return CValue(tree.Undefined(symbols.NOT_DEDUCED, at), at)
    if name.text in _OF_ONE_TYPE:
        p.finish()
        return CValue(constants.boolean(_OF_ONE_TYPE[name.text](first), at), at)
    p.expect(",")
    if name.text.endswith("offsetof"):
        return CValue(tree.Constant(ctype.U64, at, _offset(p, first.type)), at)
    second = typenames.type_id(p)
    p.finish()
    if name.text == "__is_base_of":
        holds = _is_class(first) and _is_class(second) and classes.derives(second.type, first.type)
    else:
        holds = _is_convertible(p, first, second, at)
    return CValue(constants.boolean(holds, at), at)


def _integer_pack(p: Parser, name: Token) -> CValue:
    """`__integer_pack(N)...` expands to 0, 1 and so on up to `N - 1`."""
    count = expressions.constant(p)
    p.finish()
    length, at = constants.integer(count, "the length of a sequence"), name.location
    limits.PACK_LENGTH.check(length, at)
    return CValue(tree.Constant(count.type, at, packs.index_in(p, length, name)), at)


def _is_convertible(p: Parser, source: Qualified, target: Qualified, at: Location) -> bool:
    if ctype.VOID in (source.type, target.type):
        return source.type == target.type
    value = values.placeholder(source, at)
    if target.reference:
        return overloads.reference_rank(p, value, target, construct=True) is not None
    return overloads.rank(p, value, target.type) is not None


def _offset(p: Parser, type_: ctype.Type) -> int:
    """The offset of a member such as `a.b[2]`."""
    classes.require_object(type_, p.location)
    offset = 0
    while True:
        start, type_ = _field(p, type_, p.identifier())
        offset += start
        while p.text == "[" and isinstance(type_, ctype.Array):
            type_ = type_.item
            offset += expressions.integer_in(p, p.group("["), "this index") * ctype.size_of(type_)
        if not p.accept("."):
            p.finish()
            return offset


def _field(p: Parser, whole: ctype.Type, name: Token) -> tuple[int, ctype.Type]:
    """The offset and the type of a field, which may be a base's."""
    offset = 0
    if isinstance(whole, Class):
        member = class_definitions.find_member(p, whole, name)
        if isinstance(member, symbols.FieldDeclaration):
            if member.owner.anonymous_field:
                raise unsupported("`offsetof` in an anonymous struct or union", name.location)
            for index in classes.path_to(whole, member.owner, name.location):
                assert isinstance(whole, Class)
                offset, whole = offset + whole.fields[index].offset, whole.bases[index]
            if member.owner.is_union:
                return offset, member.owner.member_types[name.text].type
    for field in whole.fields if isinstance(whole, ctype.Struct) else ():
        if field.name == name.text:
            return offset + field.offset, field.type
    raise invalid(f"`{whole}` has no field `{name.text}`", name.location)


def member_pointer(p: Parser, at: Location) -> CValue | None:
    """What follows `&`, if that is `Class::member`. Only its type may be asked for."""
    start = p.index
    if p.token.kind != "name" or p.text in keywords.RESERVED or p.peek().text not in ("::", "<"):
        return None
    symbol = names.parse(p)
    is_method = isinstance(symbol, symbols.OverloadSet) and any(d.owner for d in symbol.declared)
    if p.text in ("(", "[", ".", "->") or not (
        is_method or isinstance(symbol, symbols.FieldDeclaration)
    ):
        p.seek(start)
        return None
    if not p.out.is_unevaluated:
        raise unsupported("a pointer to a member", at)
    return CValue(tree.Undefined(METHOD_POINTER if is_method else FIELD_POINTER, at), at)
