"""Parses types: specifiers, then a declarator."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ascend_lang.emulator.frontend import (
    classes,
    constants,
    enums,
    expressions,
    keywords,
    names,
    templates,
)
from ascend_lang.emulator.frontend.cursor import Span
from ascend_lang.emulator.frontend.lexer import Token, spell
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    AUTO,
    BuiltinTemplate,
    Class,
    Pattern,
    Placeholder,
    Qualified,
    Template,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.source import Location, invalid, unsupported

UNSIZED = -1  # the length of `T name[]`

_SPACES = {"__gm__": Space.GM, "__ubuf__": Space.UB}
_PLAIN: dict[str, Type] = {
    "void": ctype.VOID,
    "bool": ctype.BOOL,
    "float": ctype.F32,
    "double": ctype.F64,
    "double long": ctype.F64,
    "auto": AUTO,
}
_INTEGERS = {
    "char": (ctype.S8, ctype.U8),
    "short": (ctype.S16, ctype.U16),
    "": (ctype.S32, ctype.U32),
    "long": (ctype.S64, ctype.U64),
    "long long": (ctype.S64, ctype.U64),
}


@dataclass
class Declared:
    type: Qualified
    words: frozenset[str]
    name: Token | None = None
    alignment: int = 1


def starts_type(p: Parser) -> bool:
    """Whether a type starts here, and not an expression such as `T(x)`."""
    if p.text in keywords.RESERVED:
        is_cast = p.text in keywords.FUNDAMENTAL and p.peek().text in ("(", "{")
        return p.text in keywords.STARTS_TYPE and not is_cast
    if p.token.kind != "name" and p.text != "::":
        return False
    start = p.index
    is_type = isinstance(names.parse(p), Qualified | Template | BuiltinTemplate)
    is_cast = p.text == "{" or (p.text == "(" and not _is_nested_declarator(p))
    p.seek(start)
    return is_type and not is_cast


def specifiers(p: Parser) -> Declared:
    location = p.location
    words: set[str] = set()
    fundamental: list[str] = []
    base: Qualified | None = None
    alignment = 1
    while True:
        text = p.text
        if text == "alignas":
            alignment = max(alignment, _alignas(p))
        elif text in keywords.WITH_ARGUMENTS:
            p.take()
            p.group("(")
        elif text in keywords.SPECIFIERS:
            if text in keywords.CUBE_SPACES:
                raise unsupported(f"`{text}` memory belongs to the cube unit", p.location)
            words.add(p.take().text)
        elif text in keywords.FUNDAMENTAL and base is None:
            fundamental.append(p.take().text)
        elif base is not None or fundamental:
            break
        elif text in keywords.TYPE_KEYS:
            defined = enums.define(p) if text == "enum" else classes.define(p, None)
            symbol = defined and names.force(p, defined)
            base = symbol if isinstance(symbol, Qualified) else None
        else:
            base = _decltype(p) if text == "decltype" else _named_type(p)
    base = base or Qualified(_fundamental(fundamental, location))
    complete(p, base.type, location)
    if words:
        spaces = [space for word, space in _SPACES.items() if word in words]
        if len({*spaces, base.space} - {Space.LOCAL}) > 1:
            raise invalid("a type cannot be in both `__gm__` and `__ubuf__`", location)
        const = base.const or (not base.reference and "const" in words)
        volatile = base.volatile or "volatile" in words
        base = Qualified(base.type, const, volatile, (*spaces, base.space)[0], base.reference)
    return Declared(base, frozenset(words), alignment=alignment)


def _named_type(p: Parser) -> Qualified:
    if (p.token.kind != "name" and p.text != "::") or p.text in keywords.RESERVED:
        raise p.expected("a type")
    start, location = p.index, p.location
    symbol = names.parse(p)
    if isinstance(symbol, Template | BuiltinTemplate):  # every argument may have a default
        symbol = templates.apply(p, symbol, (), location)
    if not isinstance(symbol, Qualified):
        raise invalid(f"`{spell(p.since(start).tokens)}` is not a type", location)
    return symbol


def _fundamental(words: list[str], location: Location) -> Type:
    if plain := _PLAIN.get(" ".join(sorted(words))):
        return plain
    size = " ".join(word for word in words if word not in ("int", "signed", "unsigned"))
    signs = words.count("signed") + words.count("unsigned")
    if size not in _INTEGERS or signs > 1 or words.count("int") > (size != "char"):
        raise invalid(f"`{' '.join(words)}` is not a type", location)
    return _INTEGERS[size]["unsigned" in words]


def _decltype(p: Parser) -> Qualified:
    p.take()
    inside = p.group("(")
    if [token.text for token in inside.tokens] == ["auto"]:
        raise unsupported("`decltype(auto)`", inside.location)
    value = expressions.unevaluated(p.at(inside))
    is_variable = isinstance(value.expr, tree.Variable | tree.Member | tree.Constant)
    return Qualified(value.type, const=value.const and is_variable)


def _alignas(p: Parser) -> int:
    p.take()
    return alignment_in(p.at(p.group("(")))


def alignment_in(p: Parser) -> int:
    location = p.location
    if starts_type(p):
        amount = ctype.alignment_of(type_id(p).type)
    else:
        amount = constants.integer(expressions.conditional(p), "an alignment")
    p.finish()
    if amount <= 0 or amount & (amount - 1):
        raise invalid(f"an alignment must be a power of two, not {amount}", location)
    return amount


def declarator(p: Parser, base: Declared, named: bool = True) -> Declared:
    """Parse the stars, the name (if there is one) and the array bounds of one declared thing."""
    type_ = _indirections(p, base.type)
    inner = p.group("(") if p.text == "(" and _is_nested_declarator(p) else None
    name = None
    if named and inner is None and p.token.kind == "name" and p.text not in keywords.RESERVED:
        name = p.take()
        if p.text == "<" and p.scope.prefix is None and p.index < p.end:
            p.skip_angles()  # a variable template's specialisation
    type_ = _bounds(p, type_)
    alignment = base.alignment
    while p.text == "alignas":
        alignment = max(alignment, _alignas(p))
    result = Declared(type_, base.words, name, alignment)
    if inner is not None:
        q = p.at(inner)
        result = declarator(q, result, named)
        q.finish()
    return result


def _is_nested_declarator(p: Parser) -> bool:
    """`(&name)[4]` or `(*name)[4]`."""
    after = p.stream.tokens[p.stream.closer[p.index] + 1]
    return p.peek().text in ("*", "&") and after.text == "["


def _indirections(p: Parser, type_: Qualified) -> Qualified:
    for _ in range(8):
        if p.text == "*":
            if type_.reference:
                raise invalid("there are no pointers to references", p.location)
            p.take()
            pointer = ctype.Pointer(type_.type, type_.space, type_.const, type_.volatile)
            words = set()
            while p.text in keywords.QUALIFIERS:
                words.add(p.take().text)
            space = next((space for word, space in _SPACES.items() if word in words), Space.LOCAL)
            type_ = Qualified(pointer, "const" in words, "volatile" in words, space)
        elif p.text in ("&", "&&"):
            lvalue = "&" in (p.take().text, type_.reference)
            type_ = replace(type_, reference="&" if lvalue else "&&")
    return type_


def _bounds(p: Parser, item: Qualified) -> Qualified:
    if p.text != "[":
        return item
    location = p.location
    q = p.at(p.group("["))
    bound = expressions.conditional(q) if q.index < q.end else None
    q.finish()
    p.descend()
    item = _bounds(p, item)
    p.nesting -= 1
    if bound is not None and isinstance(bound.type, Placeholder):
        return replace(item, type=Pattern("[]", (Qualified(item.type), bound.type)))
    length = UNSIZED if bound is None else constants.integer(bound, "an array's length")
    if bound is not None and length <= 0:
        raise invalid(f"an array cannot have {length} items", location)
    is_unsized = isinstance(item.type, ctype.Array) and item.type.length == UNSIZED
    if item.reference or item.type in (ctype.VOID, AUTO) or is_unsized:
        raise invalid(f"there are no arrays of `{item}`", location)
    return replace(item, type=ctype.Array(item.type, length))


def type_id(p: Parser) -> Qualified:
    return declarator(p, specifiers(p), named=False).type


def whole_type(p: Parser, span: Span) -> Qualified:
    q = p.at(span)
    type_ = type_id(q)
    q.finish()
    return type_


def specifiers_in(p: Parser, span: Span) -> Declared:
    q = p.at(span)
    base = specifiers(q)
    q.finish()
    return base


def declared(p: Parser, specifiers: Span, rest: Span) -> Declared:
    q = p.at(rest)
    result = declarator(q, specifiers_in(p, specifiers))
    q.finish()
    return result


def declared_type(p: Parser, specifiers: Span, declarator: Span) -> Qualified:
    return declared(p, specifiers, declarator).type


def complete(p: Parser, type_: Type, location: Location) -> None:
    if isinstance(type_, Class):
        classes.complete(p, type_, location)


def require_object(type_: Type, location: Location) -> None:
    """Check that the type has a size."""
    while isinstance(type_, ctype.Array) and type_.length != UNSIZED:
        type_ = type_.item
    incomplete = isinstance(type_, Class) and type_.state != "complete"
    sizeless = isinstance(type_, ctype.Void | ctype.Array | Placeholder | Pattern)
    if incomplete or sizeless or type_ in (AUTO, ctype.BRACES):
        raise invalid(f"`{type_}` is an incomplete type", location)
