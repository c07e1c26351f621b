"""Definitions of classes and enums. A class is outlined and laid out only when it is first used."""

from dataclasses import dataclass, replace
from typing import cast

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_layout, names, outline, packs, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck import constants, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, deduction, lookup, ordering, symbols
from ascend_lang.emulator.frontend.types.symbols import Class, ClassDefinition, Lazy, Template
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype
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
    if (p.stream, start) not in p.scope.types_at:
        definition.name = name.text if name else definition.name
        home = p.detached(_home(p, path))
        home.index = start  # the position of its name, which its own body may use
        earlier = home.scope.symbols.get(definition.name)
        if pattern is None:
            symbol = p.scope.types_at[p.stream, start] = _declare(home, name, definition, template)
            if name is None and p.text == ";" and p.scope.owner:
                _add_anonymous(p, p.scope.owner, symbol, p.since(start))
        elif isinstance(earlier, Template) and template is not None:
            earlier.specialisations.append(symbols.Specialisation(template, pattern, definition))
            return earlier
        else:
            raise invalid(f"`{definition.name}` is not a class template", keyword.location)
    return p.scope.types_at[p.stream, start]


def _add_anonymous(p: Parser, owner: Class, symbol: symbols.Symbol, text: TokenSpan) -> None:
    """An anonymous struct or union is a hidden field, whose members the class names as its own."""
    assert isinstance(symbol, Qualified) and isinstance(symbol.type, Class)
    inner = symbol.type
    name = replace(p.token, text=f"(anonymous {len(owner.members)})")
    inner.anonymous_field = symbols.FieldDeclaration(name, text, p.since(p.index), None, owner)
    owner.members.append(inner.anonymous_field)
    for member in fields_of(inner):
        p.declare(member.name, member)


def fields_of(class_: Class) -> list[symbols.FieldDeclaration]:
    """The fields that a class names, with those of the anonymous structs and unions in it."""
    classes.outlined(class_)
    return [s for s in class_.scope.symbols.values() if isinstance(s, symbols.FieldDeclaration)]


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
        classes.outlined(outer.type)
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
        class_ = classes.create(definition, c.scope, Loader(c, definition.location))
        symbol = Qualified(class_)
        if c.scope.prefix is None and not c.scope.owner and definition.body:
            _hide_variables(c, class_, definition.body)
        if c.scope.prefix is not None and not c.stream.built_in:
            c.unit.classes.append(class_)
    else:
        symbol = Template(definition.name, template, c.scope, definition)
    if name:
        c.declare(name, symbol)
    return symbol


def _hide_variables(c: Checker, class_: Class, body: TokenSpan) -> None:
    """A class inside a function cannot use that function's variables."""
    assert class_.scope.parent is not None
    for name in {token.text for token in body.tokens if token.kind == "name"}:
        found = c.find(name)
        items = found.items if isinstance(found, symbols.PackName) else [found]
        if any(isinstance(each, CValue) and not constants.is_constant(each.expr) for each in items):
            hidden = symbols.Unavailable("belongs to the function around this class")
            class_.scope.parent.symbols.setdefault(name, hidden)


@dataclass
class Loader:
    """The `ClassLoader` of a class that was first named at `at`."""

    c: Checker
    at: Location

    def outline(self, class_: Class) -> None:
        if class_.state != "declared":
            return
        class_.state = "outlining"
        try:
            with self.c.unit.instantiating(0, self.at):
                is_defined = _outline_members(self.c, class_, self.at)
        except SourceError as error:  # start over, so that the next use fails in the same way
            class_.state, class_.members, class_.bases = "declared", [], []
            class_.scope.symbols.clear()
            class_.scope.types_at.clear()
            error.is_final |= not error.unsupported
            raise
        class_.state = "outlined" if is_defined else "declared"

    def complete(self, class_: Class) -> None:
        self.outline(class_)
        if class_.state != "outlined":
            return
        class_.state = "completing"
        try:
            with self.c.unit.instantiating(0, self.at):
                class_layout.lay_out(self.c.detached(class_.scope), class_)
            class_.state = "complete"
        finally:
            if class_.state != "complete":
                class_.state = "outlined"


def _outline_members(c: Checker, class_: Class, at: Location) -> bool:
    """Read the class's definition, if it has one."""
    if (template := class_.template) and not class_.scope.is_pattern:
        _specialise(c, class_, template, at)
    definition, inner = class_.definition, c.detached(class_.scope)
    if definition.body is None:
        return False
    if definition.bases and not class_.scope.is_pattern:
        _add_bases(inner, class_, definition.bases)
    outline.outline(Parser(inner, definition.body))
    for member in template.outside if template else class_.outside:
        attach(c, class_, member)
    return True


def _specialise(c: Checker, class_: Class, template: Template, at: Location) -> None:
    """Give an instance the definition that fits its arguments."""
    arguments = cast(templates.Arguments, class_.arguments)
    body, own_name = template.body, class_.scope.parent
    assert own_name is not None
    if chosen := templates.specialisation_for(c, template, arguments, at):
        class_.specialisation, own_name.parent = chosen
        body = chosen[0].body
    elif body is not class_.definition:  # it was named before the template was defined
        given = deduction.by_name(template.parameters, arguments, at)
        own_name.parent, _ = templates.bind(c, template.parameters, template.scope, given, at)
    assert isinstance(body, ClassDefinition)
    class_.definition = body


def _add_bases(c: Checker, class_: Class, span: TokenSpan) -> None:
    for part in split(span):
        p = Parser(c, part)
        if p.contains("virtual"):
            raise unsupported("a virtual base class", part.location)
        if p.text in keywords.ACCESS_LEVELS:
            p.take()
        if part.tokens[-1].text == "...":
            named, _ = packs.expand(p, TokenSpan(p.stream, p.index, p.end - 1), typenames.type_id)
        else:
            named = [typenames.type_id(p)]
            p.finish()
        for written in named:
            if (base := classes.outlined(written.type)) is None:
                raise unsupported(f"deriving from `{written.type}`", part.location)
            if base.state in ("declared", "outlining"):
                raise invalid(f"`{base}` is an incomplete type", part.location)
            class_.bases.append(base)
            if _names_parameter(class_, part):
                class_.dependent_bases.append(base)


def _names_parameter(class_: Class, span: TokenSpan) -> bool:
    """Whether the text names something that belongs to a template around the class."""
    scopes = [scope for scope in class_.scope.outwards() if scope.prefix is None]
    owners = [scope.owner for scope in scopes if scope.owner]
    if not any(
        o.template and (not o.specialisation or o.specialisation.parameters) for o in owners
    ):
        return False
    return any(token.text in scope.symbols for token in span.tokens for scope in scopes)


def attach(c: Checker, class_: Class, member: symbols.OutsideMember) -> None:
    """Add a method that is defined after the class, if it is for this instance."""
    if class_.state == "declared":
        class_.outside.append(member)
        return
    scope, at = symbols.Scope(class_.scope), member.declaration.name.location
    template, own = class_.template, member.class_parameters
    if template and member.pattern:
        arguments = cast(templates.Arguments, class_.arguments)
        bound = templates.match(c, template, own, member.pattern, arguments, at)
        if bound is None or (own and not _is_for_definition(c, class_, member, at)):
            return
        scope.symbols |= bound.symbols
    is_special = template is not None and not own
    function = replace(member.declaration, scope=scope, owner=class_, is_outside=True)
    function.is_member_specialisation = is_special
    lookup.declare_function(class_.scope, function)


def _is_for_definition(
    c: Checker, class_: Class, member: symbols.OutsideMember, at: Location
) -> bool:
    """Whether `S<...>::f` belongs to the primary template or specialisation that made the class."""
    template, chosen = class_.template, class_.specialisation
    assert template is not None and member.pattern is not None
    listed = templates.pattern_of(c, template, member.class_parameters, member.pattern, at)
    if chosen:
        made = templates.pattern_of(c, template, chosen.parameters, chosen.pattern, at)
    else:
        wildcards = [(symbols.Wildcard(p.name, p.is_pack), p) for p in template.parameters]
        plain = [(w if p.type else Qualified(w), p.is_pack) for w, p in wildcards]
        made = tuple(symbols.Expansion(each) if is_pack else each for each, is_pack in plain)
    return ordering.covers(listed, made) and ordering.covers(made, listed)


def find_member(c: Checker, class_: Class, name: Token) -> symbols.Symbol | None:
    at = c.frame.call_site or name.location
    owners = classes.with_bases(class_)
    if class_.definition.body is None:
        raise invalid(f"`{class_}` is an incomplete type", at)
    found = lookup.find_in(class_.scope, name.text)
    owner = next((each for each in owners if name.text in each.scope.symbols), None)
    if owner and name.text in owner.private and not _has_access(c, owner):
        raise invalid(f"`{name.text}` is not a public member of `{owner}`", at)
    if found is None and name.text == class_.name:
        return Qualified(class_)
    if found is None and class_.definition.body.stream.built_in and class_.members:
        raise unsupported(f"`{class_.name}::{name.text}`", at)
    return found


def _has_access(c: Checker, class_: Class) -> bool:
    """Whether the code here may use the class's private members. A class with friends is open."""
    inside = (scope.owner for scope in c.scope.outwards() if scope.owner)
    return class_.has_friends or any(class_ in classes.with_bases(owner) for owner in inside)
