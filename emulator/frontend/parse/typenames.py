"""Parses types: specifiers, then a declarator."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, names, packs
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import spell
from ascend_lang.emulator.frontend.typecheck import constants, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, deduction, symbols, values
from ascend_lang.emulator.frontend.types.values import AUTO, UNSIZED, CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.source import Location, invalid, unsupported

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
_NOT_IN_NAMES = keywords.ASSIGNMENTS | {"?", "*", "++", "--"}


def starts_type(p: Parser, is_statement: bool = False) -> bool:
    """Whether a type starts here, and not an expression such as `T(x)`.

    A statement that can be read either way is a declaration.
    """

    def _is_cast(after: Cursor) -> bool:
        return _is_construction(after) and not (is_statement and is_name_in_parentheses(after))

    start = p.index
    if p.text in keywords.RESERVED and p.text not in ("typename", "decltype"):
        is_cast = p.text in keywords.FUNDAMENTAL and _is_cast(Cursor(p.stream, start + 1))
        return p.text in keywords.STARTS_TYPE and not is_cast
    if (p.token.kind != "name" and p.text != "::") or p.text in keywords.TYPE_QUERIES:
        return False
    p.accept("typename")
    is_type = isinstance(names.parse(p), Qualified | symbols.AnyTemplate)
    is_cast = is_type and _is_cast(p)
    p.seek(start)
    return is_type and not is_cast


def _is_construction(p: Cursor) -> bool:
    """Whether what follows a type gives it arguments, and is no declarator."""
    if p.text != "(":
        return p.text == "{"
    is_pointer = p.peek().text in ("*", "&") and _is_function_declarator(p)
    return not (is_pointer or _is_nested_declarator(p))


def specifiers(p: Parser, may_deduce: bool = False) -> Declaration:
    """Parse what a declaration's declarators share, such as `static const __ubuf__ float`.

    With `may_deduce`, a template may be named without arguments, for a variable to deduce them.
    """
    at = p.location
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
        elif text == "auto" and (invented := p.find(auto_name(p.index))):
            if isinstance(invented, symbols.PackName):
                invented = packs.item_of(p, invented, p.token)
            assert isinstance(invented, Qualified)
            base = invented
            p.take()
        elif text in keywords.FUNDAMENTAL and base is None:
            fundamental.append(p.take().text)
        elif base is not None or fundamental:
            break
        elif text in keywords.TYPE_KEYS:
            defined = class_definitions.define(p, None)
            symbol = defined and p.force(defined)
            base = symbol if isinstance(symbol, Qualified) else None
        else:
            base = _named_type(p, may_deduce)
    base = base or Qualified(_fundamental(fundamental, at))
    if words:
        space = _space(words | {base.space.qualifier}, at)
        const = base.const or (not base.reference and "const" in words)
        volatile = base.volatile or "volatile" in words
        base = Qualified(base.type, const, volatile, space, base.reference)
    return Declaration(base, frozenset(words), alignment=alignment)


def _space(words: set[str], at: Location) -> Space:
    named = [word for word in keywords.SPACES if word in words]
    if len(named) > 1:
        raise invalid(f"a type cannot be in both `{named[0]}` and `{named[1]}`", at)
    return keywords.SPACES[named[0]] if named else Space.LOCAL


def auto_name(index: int) -> str:
    """The template parameter that an `auto` among a lambda's parameters stands for."""
    return f"(auto at {index})"


def _named_type(p: Parser, may_deduce: bool) -> Qualified:
    is_name = p.token.kind == "name" and p.text not in keywords.RESERVED
    if not is_name and p.text not in ("::", "decltype"):
        raise p.expected("a type")
    start, at = p.index, p.location
    symbol = names.parse(p)
    if isinstance(symbol, symbols.AnyTemplate) and may_deduce:
        return Qualified(symbols.DeducedClass(symbol.name, symbol))
    if isinstance(symbol, symbols.AnyTemplate):  # every argument may have a default
        symbol = templates.apply(p, symbol, (), at)
    if not isinstance(symbol, Qualified):
        raise invalid(f"`{spell(p.since(start).tokens)}` is not a type", at)
    return symbol


def _fundamental(words: list[str], at: Location) -> Type:
    if plain := _PLAIN.get(" ".join(sorted(words))):
        return plain
    size = " ".join(word for word in words if word not in ("int", "signed", "unsigned"))
    signs = words.count("signed") + words.count("unsigned")
    if size not in _INTEGERS or signs > 1 or words.count("int") > (size != "char"):
        raise invalid(f"`{' '.join(words)}` is not a type", at)
    return _INTEGERS[size]["unsigned" in words]


def decltype(p: Parser) -> Qualified:
    p.take()
    inside = p.group("(")
    if [token.text for token in inside.tokens] == ["auto"]:
        return Qualified(values.DECLTYPE_AUTO)
    with p.out.collecting(), p.out.unevaluated():
        value = parse_all(p, inside, expressions.expression)
    if deduction.is_dependent(value.type):
        return Qualified(symbols.NOT_DEDUCED)
    return declared_type(value, inside)


def declared_type(value: CValue, span: TokenSpan) -> Qualified:
    """What `decltype` gives: the declared type of a name or a member, or else a category."""
    cursor, outermost = Cursor(span.stream, span.start), []
    while cursor.index < span.end:
        outermost.append(cursor.text)
        cursor.skip()
    is_name = span.tokens[-1].kind == "name" or span.tokens[-1].text == ">"
    if not is_name or not _NOT_IN_NAMES.isdisjoint(outermost) or outermost[0] == "(":
        return values.category_of(value)
    return value.declared or Qualified(value.type, const=value.const)


def _alignas(p: Parser) -> int:
    p.take()
    return parse_all(p, p.group("("), alignment_operand)


def alignment_operand(p: Parser) -> int:
    """What `alignas` takes: a type or a number."""
    at = p.location
    if starts_type(p):
        type_ = type_id(p).type
        classes.require_object(type_, at)
        amount = ctype.alignment_of(type_)
    else:
        amount = constants.integer(expressions.conditional(p), "an alignment")
    if amount <= 0 or amount & (amount - 1):
        raise invalid(f"an alignment must be a power of two, not {amount}", at)
    return amount


def declarator(p: Parser, base: Declaration, named: bool = True) -> Declaration:
    """Parse the stars, the name (if there is one) and the array bounds of one declared thing."""
    type_ = _indirections(p, base.type)
    if named and p.index < p.end:
        p.accept("...")
    inner = p.group("(") if p.text == "(" and _is_nested_declarator(p) else None
    if named and inner is None and is_name_in_parentheses(p):
        inner = p.group("(")
    if p.text == "(" and p.index < p.end and (not named or _is_function_declarator(p)):
        raise unsupported("a pointer to a function, or a function's type", p.location)
    name = None
    if named and inner is None and p.token.kind == "name" and p.text not in keywords.RESERVED:
        name = p.take()
        if p.text == "<" and p.scope.prefix is None and p.index < p.end:
            p.skip_angles()  # a variable template's specialisation
    type_ = _bounds(p, type_)
    alignment = base.alignment
    while p.text == "alignas":
        alignment = max(alignment, _alignas(p))
    result = Declaration(type_, base.words, name, alignment)
    if inner is not None:
        return parse_all(p, inner, lambda q: declarator(q, result, named))
    return result


def is_name_in_parentheses(p: Cursor) -> bool:
    """The `(x)` of `int (x) = 3;`, which declares `x`."""
    is_name = p.text == "(" and p.peek().kind == "name" and p.peek(2).text == ")"
    return is_name and p.peek(3).text in ("=", ";") and p.peek().text not in keywords.RESERVED


def _is_nested_declarator(p: Cursor) -> bool:
    """`(&name)[4]` or `(*name)[4]`."""
    after = p.stream.tokens[p.stream.closer[p.index] + 1]
    return p.peek().text in ("*", "&") and after.text == "["


def _is_function_declarator(p: Cursor) -> bool:
    """`(*name)(int)`, `(&name)(int)` or `(Class::*name)(int)`."""
    return p.stream.tokens[p.stream.closer[p.index] + 1].text == "("


def _indirections(p: Parser, type_: Qualified) -> Qualified:
    for _ in range(8):
        if p.index == p.end:
            break
        if p.text == "*":
            if type_.reference:
                raise invalid("there are no pointers to references", p.location)
            p.take()
            pointer = ctype.Pointer(type_.type, type_.space, type_.const, type_.volatile)
            if p.stream.is_pure_simt and type_.space is Space.LOCAL:  # see `generic_pointers`
                pointer = replace(pointer, space=Space.GM)
            words = set()
            while p.text in keywords.QUALIFIERS:
                words.add(p.take().text)
            space = _space(words, p.location)
            type_ = Qualified(pointer, "const" in words, "volatile" in words, space)
        elif p.text in ("&", "&&"):
            if type_.type == ctype.VOID:
                raise invalid("there are no references to `void`", p.location)
            lvalue = "&" in (p.take().text, type_.reference)
            type_ = replace(type_, reference="&" if lvalue else "&&")
    return type_


def _bounds(p: Parser, item: Qualified) -> Qualified:
    if p.text != "[":
        return item
    at = p.location
    q = p.inside("[")
    bound = expressions.constant(q) if q.index < q.end else None
    q.finish()
    p.descend()
    item = _bounds(p, item)
    p.nesting -= 1
    if bound is not None and isinstance(bound.type, symbols.Wildcard):
        return replace(item, type=symbols.TemplatePattern("[]", (Qualified(item.type), bound.type)))
    length = UNSIZED if bound is None else constants.integer(bound, "an array's length")
    if bound is not None and length < 0:  # 0 is an extension, which the vendor uses
        raise invalid(f"an array cannot have {length} items", at)
    is_unsized = isinstance(item.type, ctype.Array) and item.type.length == UNSIZED
    if item.reference or item.type in (ctype.VOID, AUTO) or is_unsized:
        raise invalid(f"there are no arrays of `{item}`", at)
    return replace(item, type=ctype.Array(item.type, length))


def declaration(p: Parser, named: bool = True) -> Declaration:
    """Specifiers and one declarator."""
    return declarator(p, specifiers(p), named)


def type_id(p: Parser) -> Qualified:
    return declaration(p, named=False).type


def declaration_in(c: Checker, shared: TokenSpan, own: TokenSpan) -> Declaration:
    """One of the things that `int a, *b` declares, from its specifiers and its own declarator."""
    base = parse_all(c, shared, specifiers)
    return parse_all(c, own, lambda p: declarator(p, base))
