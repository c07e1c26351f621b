"""Sorts a namespace or a class into declarations, without looking into types or bodies.

Only qualified names and `static_assert` are looked up, so host code passes through untouched.
"""

from dataclasses import dataclass, field, replace
from itertools import count, islice

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, names
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan, split, split_default
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types import classes, lookup, symbols
from ascend_lang.emulator.frontend.types.values import Qualified
from ascend_lang.emulator.source import SourceError, invalid, unsupported

_DECLARATION_COST = 10  # in tokens, against the limit on instances


@dataclass
class _Head:
    """A declaration, up to and including the name that it declares."""

    start: int
    templates: list[list[symbols.TemplateParameter]]  # one list for each `template <...>`
    words: set[str] = field(default_factory=set)  # its specifiers, stars and ampersands
    path: list[Token] = field(default_factory=list)  # the name, with its qualifiers
    arguments: TokenSpan | None = None  # the template arguments after the name
    name_start: int = 0
    owner_arguments: TokenSpan | None = None  # those after the qualifier before it
    types: list[Token] = field(default_factory=list)  # the names before it
    parenthesised: dict[str, TokenSpan] = field(default_factory=dict)  # as in `__mix__(0, 1)`


def outline(p: Parser) -> None:
    """Enter every declaration up to the parser's end into its scope."""
    owner = p.scope.owner
    hidden = owner is not None and owner.definition.keyword == "class"
    while p.index < p.end:
        if owner and p.text in keywords.ACCESS_LEVELS:
            hidden = p.take().text != "public"
            p.expect(":")
            continue
        before = len(p.scope.symbols)
        p.unit.charge(_DECLARATION_COST * (owner is not None), p.location)
        declaration(p)
        if owner and hidden:
            added = islice(reversed(p.scope.symbols), len(p.scope.symbols) - before)
            owner.private.update(added)


def declaration(p: Parser) -> None:
    if p.accept(";"):
        return
    if p.text == "extern" and p.peek().kind == "string":
        p.seek(p.index + 2)
        if p.text == "{":
            outline(p.inside("{"))
            return
    if p.text == "namespace" or (p.text == "inline" and p.peek().text == "namespace"):
        _namespace(p)
        return
    if p.accept("static_assert"):
        _static_assert(p)
        p.expect(";")
        return
    templates = []
    while p.accept("template"):
        if p.text != "<":  # an explicit instantiation
            p.skip_until(";")
            return
        templates.append([_template_parameter(part) for part in split(p.angles())])
    if p.accept("using"):
        _using(p, templates)
    else:
        _named_declaration(p, templates)


def _static_assert(p: Parser) -> None:
    if p.scope.is_pattern:
        p.group("(")
        return
    try:
        expressions.static_assert(p)
    except SourceError as error:
        if not error.unsupported or p.scope.prefix is None:  # otherwise it is about host code
            raise


def _template_parameter(span: TokenSpan) -> symbols.TemplateParameter:
    head, default = split_default(span)
    tokens = head.tokens
    if not tokens:
        raise Cursor(span.stream, span.start).expected("a template parameter")
    named = len(tokens) > 1 and tokens[-1].kind == "name" and tokens[-2].text != "::"
    named = named and tokens[-1].text not in keywords.RESERVED
    name = tokens[-1].text if named else f"(parameter at {span.start})"
    is_pack = len(tokens) > named and tokens[-1 - named].text == "..."
    written = head._replace(end=head.end - named - is_pack)
    is_template = tokens[0].text == "template"
    if is_template or [token.text for token in written.tokens] in (["typename"], ["class"]):
        return symbols.TemplateParameter(name, None, default, is_pack, is_template)
    return symbols.TemplateParameter(name, written, default, is_pack)


def _namespace(p: Parser) -> None:
    is_inline = p.accept("inline")
    p.take()
    if p.peek().text == "=":
        alias = p.identifier()
        p.take()
        target = symbols.UsingDeclaration(p.skip_until(";"), is_namespace=True)
        p.declare(alias, symbols.Lazy(alias, p.scope, target))
        return
    if p.scope.prefix is None:
        raise invalid("a namespace cannot be defined here", p.location)
    scope = p.scope
    while p.text != "{":
        name = p.identifier()
        inner = lookup.own_symbol(scope, name.text)
        if not isinstance(inner, symbols.Scope):
            inner = symbols.Scope(scope, f"{scope.prefix}{name.text}::")
            lookup.declare(scope, name, inner, p.position)
        if is_inline:
            scope.used.append((inner, lookup.BUILT_IN))
        scope = inner
        p.accept("::")
    outline(Parser(p, p.group("{"), scope))


def _using(p: Parser, templates: list[list[symbols.TemplateParameter]]) -> None:
    if p.accept("namespace"):
        p.scope.used.append((names.namespace(p, p.skip_until(";")), p.position))
    elif p.peek().text == "=":
        name = p.identifier()
        p.take()
        alias = symbols.AliasDefinition(p.skip_until(";"))
        if templates:
            p.declare(name, symbols.Template(name.text, templates[0], p.scope, alias))
        else:
            p.declare(name, symbols.Lazy(name, p.scope, alias))
    else:
        p.accept("typename")
        target = p.skip_until(";")
        for part in split(target):
            _using_declaration(p, part)
    p.expect(";")


def _using_declaration(p: Parser, target: TokenSpan) -> None:
    """`using a::name`."""
    texts = [token.text for token in target.tokens]
    if texts[-1:] == ["..."]:
        raise unsupported("`using` with a pack", target.location)
    name = p.stream.tokens[target.end - 1]
    if "operator" in texts:
        name = names.operator_name(Cursor(p.stream, target.start + texts.index("operator")))
    elif name.kind != "name":
        raise p.expected("a name")
    elif p.scope.owner and p.scope.owner.bases and name.text in texts[:-1]:  # `Base::Base`
        base = parse_all(p, target._replace(end=target.end - 2), names.parse)
        if isinstance(base, Qualified) and base.type in p.scope.owner.bases:
            p.scope.owner.inherits_constructors = classes.outlined(base.type)
            return
    using = symbols.Lazy(name, p.scope, symbols.UsingDeclaration(target))
    lookup.declare_using(p.scope, using, p.position)


def _named_declaration(p: Parser, templates: list[list[symbols.TemplateParameter]]) -> None:
    if p.scope.owner and p.text == "friend" and p.peek().text in keywords.TYPE_KEYS:
        p.scope.owner.has_friends = True
        p.skip_until(";")
        return
    head = _head(p, templates)
    if p.scope.owner and "friend" in head.words:
        p.scope.owner.has_friends = True
        if p.text != "(" or len(head.path) > 1:
            p.skip_until(";")
            return
    if not head.path or (p.text == "(" and p.peek().text in ("*", "&")):
        if not head.types and not head.path:
            raise p.expected("a declaration")
        p.skip_until(";")  # only a type, or a pointer to a function, which is the host's
    elif p.text == "(" and "typedef" not in head.words and not _is_construction(p, head):
        _function(p, head)
    else:
        _variables(p, head)


def _head(p: Parser, templates: list[list[symbols.TemplateParameter]]) -> _Head:
    head = _Head(p.index, templates)
    outermost = templates[0] if templates else None
    while True:
        token, text = p.token, p.text
        if text in keywords.WITH_ARGUMENTS:
            head.words.add(p.take().text)
            head.parenthesised[text] = p.group("(")
        elif text in keywords.SPECIFIERS or text in ("*", "&", "&&"):
            head.words.add(p.take().text)
        elif text in keywords.TYPE_KEYS and class_definitions.define(p, outermost):
            head.types.append(token)
        elif text in keywords.FUNDAMENTAL or text == "decltype":
            head.types += [*head.path[:1], p.take()]
            head.path = []
            if text == "decltype":
                p.group("(")
                if p.text == "::":
                    _declared_name(p, head)
                    head.path = []
        elif p.token.kind == "name" or text in ("::", "~"):
            head.types += head.path[:1]
            _declared_name(p, head)
        else:
            return head


def _declared_name(p: Parser, head: _Head) -> None:
    head.name_start, head.path = p.index, []
    p.accept("::")
    while True:
        p.accept("template")
        if p.text == "operator":
            name = names.operator_name(p)
        elif p.accept("~"):
            name = replace(p.identifier(), text=keywords.DESTRUCTOR)
        elif p.text in keywords.RESERVED:
            raise p.expected("a declaration")
        else:
            name = p.identifier()
        head.path.append(name)
        head.owner_arguments = head.arguments if len(head.path) > 1 else None
        head.arguments = p.angles() if p.text == "<" else None
        if not p.accept("::"):
            return


def _is_construction(p: Parser, head: _Head) -> bool:
    """Whether `T name(...)` gives arguments to a constant rather than parameters to a function."""
    if not head.words & {"const", "constexpr"} or head.words & keywords.DEVICE or p.scope.owner:
        return False
    after = p.stream.tokens[p.stream.closer[p.index] + 1].text
    first, second = p.peek(1), p.peek(2)
    typed = first.text in keywords.STARTS_TYPE or first.kind == second.kind == "name"
    return after in (";", ",") and first.text != ")" and not typed


def _function(p: Parser, head: _Head) -> None:
    name = head.path[-1]
    for token in head.types[:-1]:
        if token.text == "__aicpu__":
            raise unsupported("`__aicpu__` code runs on the AI CPU", token.location)
        if token.text.startswith("__"):
            raise invalid(f"`{token.text}` is not a qualifier", token.location)
    owner = None if "friend" in head.words else p.scope.owner
    enclosing = head.path[-2].text if len(head.path) > 1 else owner and owner.name
    if name.text == enclosing:
        name = replace(name, text=keywords.CONSTRUCTOR)
    function = symbols.FunctionDeclaration(
        name,
        p.scope,
        frozenset(head.words),
        head.templates[-1] if head.templates else None,
        TokenSpan(p.stream, head.start, head.name_start),
        p.group("("),
        p.position,
        head.arguments,
        max_threads=head.parenthesised.get("__launch_bounds__"),
        mix=head.parenthesised.get("__mix__"),
        owner=owner,
    )
    if name.text.startswith("operator "):  # a conversion: its name is its result
        first = next(i for i in count(head.name_start) if p.stream.tokens[i].text == "operator")
        function.result = TokenSpan(p.stream, first + 1, function.parameters.start - 1)
    function_tail(p, function, is_macro=not head.types and not head.words and owner is None)
    earlier = p.scope.symbols.get(name.text)
    if len(head.path) > 1:
        _define_outside(p, head, function)
    elif isinstance(earlier, symbols.Template) and not head.types and not function.body:
        earlier.guides.append(function)
    elif "friend" in head.words:
        if function.body:
            lookup.declare_function(lookup.namespace_of(p.scope), function)
    else:
        lookup.declare_function(p.scope, function)
        if owner is None:
            p.unit.functions.append(function)
        elif name.text in owner.private:  # it may be public too, and we keep only names
            owner.private.remove(name.text)


def function_tail(p: Parser, function: symbols.FunctionDeclaration, is_macro: bool) -> None:
    """Parse what follows the parameters. `is_macro` is for `NAME(...)` with no type before it."""
    while p.text in ("const", "noexcept", "throw", "override", "final", "&", "&&", "try"):
        function.is_const |= p.text == "const"
        function.needs_rvalue |= p.take().text == "&&"
        if p.text == "(":
            p.skip()
    if p.accept("->"):
        function.result = p.skip_until("{", ";", "=")
    if p.accept("="):
        function.words |= {p.take().text}  # `default`, `delete` or `0`
    elif p.accept(":"):
        start = p.index
        while True:
            p.skip_until("(", "{")
            p.skip()
            p.accept("...")
            if not p.accept(","):
                break
        function.initializers = p.since(start)
    if p.text == "{":
        function.body = p.group("{")
        while p.accept("catch"):
            p.group("(")
            p.group("{")
    elif (p.text == "," and not function.words & keywords.DEVICE) or (is_macro and p.text == "."):
        p.skip_until(";")
    elif not is_macro:  # a macro from a host header that was not read needs no semicolon
        p.expect(";")


def _define_outside(p: Parser, head: _Head, function: symbols.FunctionDeclaration) -> None:
    """Attach `void Owner::name(...) {...}` to its class or namespace."""
    target = names.follow(p, head.path[:-1])
    if isinstance(target, symbols.Scope):
        function.scope = target
        lookup.declare_function(target, function)
        p.unit.functions.append(function)
    elif isinstance(target, symbols.Template) and head.owner_arguments:
        own, *rest = head.templates or [[]]
        function.template = rest[0] if rest else None
        target.outside.append(symbols.OutsideMember(function, own, head.owner_arguments))
        instances = {
            each.type: None for each in target.instances.values() if isinstance(each, Qualified)
        }
        for instance in instances:
            if isinstance(instance, symbols.Class) and instance.state != "declared":
                class_definitions.attach(p, instance, target.outside[-1])
    elif isinstance(target, Qualified) and isinstance(target.type, symbols.Class):
        class_definitions.attach(p, target.type, symbols.OutsideMember(function, []))
    elif function.words & keywords.DEVICE:
        if len(head.path) > 2 and head.templates:
            what = "defining a method of a nested class outside the template around it"
            raise unsupported(what, function.name.location)
        raise invalid(f"`{head.path[-2].text}` is not a class", head.path[-2].location)


def _variables(p: Parser, head: _Head) -> None:
    unknown = [token for token in head.types if token.text not in keywords.RESERVED]
    if not head.types and head.path[-1].text.isupper() and p.accept(";"):
        return  # a macro from a host header
    if not head.types or len(unknown) > 1:
        raise invalid("expected a declaration", p.stream.tokens[head.start].location)
    start = head.name_start
    while _is_part_of_declarator(p.stream.tokens, start - 1, head.start):
        start -= 1
    specifiers = TokenSpan(p.stream, head.start, start)
    while True:
        p.skip_until("=", "{", "(", ",", ";", ":", "alignas")
        while p.accept("alignas"):
            p.group("(")
            p.skip_until("=", "{", "(", ",", ";")
        declarator = p.since(start)
        initializer = p.skip_until(",", ";")
        if len(head.path) == 1:
            _variable(p, head, specifiers, declarator, initializer)
        if p.take().text == ";":
            return
        start = p.index
        while p.text in ("*", "&", "const"):
            p.take()
        head.path[-1] = p.identifier()


def _is_part_of_declarator(tokens: list[Token], index: int, first: int) -> bool:
    """Whether the token at `index` is a star or an ampersand, or a qualifier after one."""
    while index > first and tokens[index].text in ("const", "volatile"):
        index -= 1
    return index > first and tokens[index].text in ("*", "&", "&&")


def _variable(
    p: Parser, head: _Head, specifiers: TokenSpan, declarator: TokenSpan, initializer: TokenSpan
) -> None:
    name, owner = head.path[-1], p.scope.owner
    if "typedef" in head.words:
        alias = symbols.AliasDefinition(specifiers, declarator)
        existing = p.scope.symbols.get(name.text)
        if not (isinstance(existing, Qualified) and head.types[0].text in keywords.TYPE_KEYS):
            p.declare(name, symbols.Lazy(name, p.scope, alias))
        return
    if owner and "static" not in head.words:
        given = initializer if initializer.start < initializer.end else None
        owner.members.append(symbols.FieldDeclaration(name, specifiers, declarator, given, owner))
        p.declare(name, owner.members[-1])
        return
    variable = symbols.VariableDefinition(specifiers, declarator._replace(end=initializer.end))
    earlier = p.scope.symbols.get(name.text)
    if head.templates and head.arguments and isinstance(earlier, symbols.Template):
        specialisation = symbols.Specialisation(head.templates[0], head.arguments, variable)
        earlier.specialisations.append(specialisation)
    elif head.templates:
        p.declare(name, symbols.Template(name.text, head.templates[0], p.scope, variable))
    elif earlier is None or isinstance(earlier, symbols.OverloadSet) or "constexpr" in head.words:
        p.declare(name, symbols.Lazy(name, p.scope, variable))
