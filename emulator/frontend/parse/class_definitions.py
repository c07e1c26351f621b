"""Definitions of classes and enums. A class is outlined and laid out only when it is first used."""

import sys
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import names, outline, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, symbols
from ascend_lang.emulator.frontend.types.symbols import Class, ClassDefinition, Lazy, Template
from ascend_lang.emulator.frontend.types.values import Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Field, Type
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def define(p: Parser, template: list[symbols.TemplateParameter] | None) -> symbols.Symbol | None:
    """Parse `struct ... {...}` or `enum ... {...}`.

    If it only mentions a type, as `struct S* p` does, pass the keyword and give None.
    """
    if p.text == "enum":
        return _define_enum(p)
    start = p.index
    keyword = p.take()
    definition = ClassDefinition("(unnamed)", keyword.location, keyword.text, None)
    _layout_attributes(p, definition)
    path = [p.take()] if p.token.kind == "name" else []
    while path and p.accept("::"):
        path.append(p.identifier())
    name = path[-1] if path else None
    pattern = p.angles() if name and p.text == "<" else None
    p.accept("final")
    if p.accept(":"):
        definition.bases = p.skip_until("{", ";")
    if p.text != "{" and not (len(path) == 1 and p.text == ";"):
        p.seek(start + 1)
        return None
    if p.text == "{":
        definition.body = p.group("{")
        _layout_attributes(p, definition)
    if name is None and p.text == ";" and p.scope.owner:
        p.scope.owner.unnamed_member = keyword.location
    if (p.stream, start) not in p.scope.types_at:
        definition.name = name.text if name else definition.name
        home = p.detached(_home(p, path))
        home.index = start  # the position of its name, which its own body may use
        earlier = home.scope.symbols.get(definition.name)
        if pattern is None:
            p.scope.types_at[p.stream, start] = _declare(home, name, definition, template)
        elif isinstance(earlier, Template) and template is not None:
            earlier.specialisations.append(symbols.Specialisation(template, pattern, definition))
            return earlier
        else:
            raise invalid(f"`{definition.name}` is not a class template", keyword.location)
    return p.scope.types_at[p.stream, start]


def _define_enum(p: Parser) -> symbols.Symbol | None:
    start = p.index
    keyword = p.take()
    scoped = p.accept("class") or p.accept("struct")
    after_keyword = p.index
    name = p.take() if p.token.kind == "name" else None
    underlying = p.skip_until("{", ";") if p.accept(":") else None
    if p.text == ";" and name:  # a forward declaration; the definition will declare the name
        return Qualified(ctype.S32)
    if p.text != "{":
        p.seek(after_keyword)
        return None
    body = p.group("{")
    if (p.stream, start) not in p.scope.types_at:
        text = name.text if name else "(unnamed)"
        definition = symbols.EnumDefinition(text, scoped, underlying, body)
        enum = p.scope.types_at[p.stream, start] = Lazy(name or keyword, p.scope, definition)
        if name:
            p.declare(name, enum)
        for member in [] if scoped else [part.stream.tokens[part.start] for part in split(body)]:
            p.declare(
                member,
                Lazy(member, p.scope, symbols.EnumeratorDefinition((p.stream, start), member)),
            )
    return p.scope.types_at[p.stream, start]


def _home(p: Parser, path: list[Token]) -> symbols.Scope:
    """The scope that `struct A::B {...}` defines its class in."""
    if len(path) < 2:
        return p.scope
    outer = names.follow(p, path[:-1])
    if isinstance(outer, Qualified) and isinstance(outer.type, Class):
        _outline_members(p, outer.type, path[0].location)
        return outer.type.scope
    # If `A` is unknown, it may be a host library's.
    return outer if isinstance(outer, symbols.Scope) else symbols.Scope(p.scope)


def _layout_attributes(p: Parser, definition: ClassDefinition) -> None:
    while p.text in ("alignas", keywords.PACKED):
        if p.take().text == "alignas":
            definition.alignment = p.group("(")
        else:
            definition.packing = p.group("(")


def _declare(
    c: Checker,
    name: Token | None,
    definition: ClassDefinition,
    template: list[symbols.TemplateParameter] | None,
) -> symbols.Symbol:
    """Declare a class or a class template, or give an earlier declaration its definition."""
    earlier = c.scope.symbols.get(definition.name)
    if isinstance(earlier, Template) and isinstance(earlier.body, ClassDefinition) and template:
        if earlier.body.body is None:
            pairs = zip(earlier.parameters, template, strict=False)
            earlier.parameters = [replace(b, default=b.default or a.default) for a, b in pairs]
            earlier.body = definition
        if earlier.body is definition or definition.body is None:
            return earlier
    if isinstance(earlier, Qualified) and isinstance(earlier.type, Class):
        if earlier.type.definition.body is None:
            earlier.type.definition = definition
        if earlier.type.definition is definition or definition.body is None:
            return earlier
    symbol: symbols.Symbol
    if template is None:
        class_ = classes.create(definition, c.scope)
        symbol = Qualified(class_)
        if c.scope.prefix is not None and not c.stream.built_in:
            c.unit.classes.append(class_)
    else:
        symbol = Template(definition.name, template, c.scope, definition)
    if name:
        c.declare(name, symbol)
    return symbol


def _outline_members(c: Checker, class_: Class, at: Location) -> None:
    definition = class_.definition
    if class_.state != "declared" or definition.body is None:
        return
    class_.state = "outlined"
    inner = c.detached(class_.scope)
    try:
        with c.unit.instantiating(definition.body.end - definition.body.start, at):
            if definition.bases:
                class_.base = _base(inner, definition.bases)
            outline.outline(Parser(inner, definition.body))
    except SourceError:  # so that the next use fails in the same way
        class_.state, class_.members = "declared", []
        class_.scope.symbols.clear()
        class_.scope.types_at.clear()
        raise
    for member in class_.template.outside if class_.template else class_.outside:
        classes.attach(class_, member)


def _base(c: Checker, span: TokenSpan) -> Class:
    if len(split(span)) != 1:
        raise unsupported("a class with several bases", span.location)
    p = Parser(c, split(span)[0])
    if p.text in keywords.ACCESS_LEVELS:
        p.take()
    base = typenames.type_id(p).type
    p.finish()
    if not isinstance(base, Class):
        raise unsupported(f"deriving from `{base}`", span.location)
    classes.require_object(base, span.location)
    return base


def complete(c: Checker, class_: Type, at: Location) -> None:
    """If the type is a class, lay it out, unless that is under way or it has no definition."""
    if not isinstance(class_, Class):
        return
    _outline_members(c, class_, at)
    if class_.state != "outlined":
        return
    class_.state = "completing"
    try:
        with c.unit.instantiating(0, at):
            _lay_out(c.detached(class_.scope), class_)
        class_.state = "complete"
    finally:
        if class_.state != "complete":
            class_.state = "outlined"


def _alignment(c: Checker, span: TokenSpan | None, default: int) -> int:
    return parse_all(c, span, typenames.alignment_operand) if span else default


def _lay_out(c: Checker, class_: Class) -> None:
    definition = class_.definition
    if class_.unnamed_member:
        raise unsupported("an anonymous struct or union", class_.unnamed_member)
    for method in classes.methods(class_):
        if "virtual" in method.words:
            raise unsupported("a virtual function", method.name.location)
    packing = _alignment(c, definition.packing, sys.maxsize)
    fields: list[Field] = []
    end, alignment = 0, 1
    if base := class_.base:
        fields.append(Field(classes.BASE, base, 0))
        end, alignment = base.size * bool(base.members or base.base), base.alignment
    for member in class_.members:
        at = member.name.location
        if member.initializer and member.initializer.tokens[0].text == ":":
            raise unsupported("a bit-field", at)
        declared = typenames.declaration_in(c, member.specifiers, member.declarator)
        written = class_.member_types[member.name.text] = declared.type
        type_ = written.stored
        if not written.reference and written.space is not ctype.Space.LOCAL:
            raise invalid(f"a field cannot be `{written.space.qualifier}`", at)
        classes.require_object(type_, at)
        needed = max(declared.alignment, min(packing, ctype.alignment_of(type_)))
        offset = 0 if class_.is_union else ctype.round_up(end, needed)
        fields.append(Field(member.name.text, type_, offset))
        end, alignment = max(end, offset + ctype.size_of(type_)), max(alignment, needed)
    alignment = max(alignment, _alignment(c, definition.alignment, 1))
    class_.size, class_.alignment = ctype.round_up(max(end, 1), alignment), alignment
    class_.fields = tuple(fields)
    if class_.is_union:  # its only field is an integer that holds its bits
        plain = all(ctype.is_plain_data(written.type) for written in class_.member_types.values())
        if end not in ctype.UNSIGNED or not plain:
            what = "a union that holds pointers or does not have 1, 2, 4 or 8 bytes"
            raise unsupported(what, definition.location)
        class_.fields = (Field("(bits)", ctype.UNSIGNED[end], 0),)


def find_member(c: Checker, class_: Class, name: Token) -> symbols.Symbol | None:
    at = c.frame.call_site or name.location
    if class_.definition.body is None:
        raise invalid(f"`{class_}` is an incomplete type", at)
    _outline_members(c, class_, at)
    for owner in classes.with_bases(class_):
        if name.text in owner.scope.symbols:
            if name.text in owner.private and not _has_access(c, owner):
                raise invalid(f"`{name.text}` is not a public member of `{owner}`", at)
            return owner.scope.symbols[name.text]
    if class_.definition.body.stream.built_in and class_.members:
        raise unsupported(f"`{class_.name}::{name.text}`", at)
    return None


def _has_access(c: Checker, class_: Class) -> bool:
    """Whether the code here may use the class's private members. A class with friends is open."""
    inside = (scope.owner for scope in c.scope.outwards() if scope.owner)
    return class_.has_friends or any(class_ in classes.with_bases(owner) for owner in inside)
