"""Template arguments: parsing, deducing and binding them, and instantiating with them."""

from __future__ import annotations

from typing import cast

from ascend_lang.emulator.frontend import (
    classes,
    constants,
    expressions,
    names,
    typenames,
    vendor_names,
)
from ascend_lang.emulator.frontend.cursor import Span, split
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    AUTO,
    Argument,
    BuiltinTemplate,
    Class,
    ClassDefinition,
    Functions,
    Pattern,
    Placeholder,
    Qualified,
    Scope,
    Specialisation,
    Symbol,
    Template,
    TemplateParameter,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

Deduced = dict[str, Argument]


def parse_arguments(p: Parser) -> tuple[Argument, ...]:
    p.expect("<")
    p.descend()
    outer, p.in_angles = p.in_angles, True
    arguments: list[Argument] = []
    while not p.accept(">"):
        if arguments and not p.accept(","):
            raise p.expected("`,` or `>`")
        arguments.append(_argument(p))
    p.in_angles = outer
    p.nesting -= 1
    return tuple(arguments)


def _argument(p: Parser) -> Argument:
    if typenames.starts_type(p):
        return typenames.type_id(p)
    p.accept("&")  # the address of a constant stands for the constant
    start = p.index
    if start in p.names:
        symbol = names.parse(p)
        if isinstance(symbol, Functions) and p.text != "(":
            return symbol
        p.seek(start)
    value = expressions.conditional(p)
    if isinstance(value.type, Placeholder):
        return value.type
    return constants.require(value, "a template argument")


def arguments_in(p: Parser, span: Span) -> tuple[Argument, ...]:
    """Parse the arguments of a specialisation, which `span` holds without their brackets."""
    return parse_arguments(p.at(Span(span.stream, span.start - 1, span.end + 1)))


def bind(
    p: Parser,
    parameters: list[TemplateParameter],
    outer: Scope,
    given: Deduced,
    location: Location,
) -> tuple[Scope, tuple[Argument, ...]]:
    """A scope in which each parameter means its argument or its default, and those arguments."""
    scope = Scope(outer)
    arguments = []
    q = p.apart(scope)
    for parameter in parameters:
        argument = given.get(parameter.name)
        if argument is None:
            if parameter.default is None:
                raise invalid(f"template parameter `{parameter.name}` has no argument", location)
            default = q.at(parameter.default)
            default.in_angles = True
            argument = _argument(default)
            default.finish()
        symbol = scope.symbols[parameter.name] = _meaning(q, parameter, argument, location)
        converted = constants.known(symbol.expr) if isinstance(symbol, Value) else None
        arguments.append(argument if converted is None else converted)
    return scope, tuple(arguments)


def _meaning(
    p: Parser, parameter: TemplateParameter, argument: Argument, location: Location
) -> Symbol:
    if (parameter.type is None) != isinstance(argument, Qualified):
        wanted = "a value" if parameter.type else "a type"
        raise invalid(f"template parameter `{parameter.name}` takes {wanted}", location)
    if isinstance(argument, Qualified | Functions):
        return argument
    if isinstance(argument, Placeholder):
        return Value(tree.Undefined(argument, location), location)
    assert parameter.type is not None
    type_ = typenames.whole_type(p, parameter.type).type
    if isinstance(argument, ConstantStruct) and isinstance(type_, ctype.Pointer):
        type_ = type_.pointee
    value = Value(constants.expression(argument, location), location)
    return value if type_ is AUTO else Value(constants.exactly(p, value, type_), location)


def by_name(
    parameters: list[TemplateParameter], arguments: tuple[Argument, ...], location: Location
) -> Deduced:
    if any(parameter.is_pack for parameter in parameters):
        raise unsupported("a parameter pack or a template template parameter", location)
    if len(arguments) > len(parameters):
        raise invalid(
            f"{len(arguments)} template arguments are given, for {len(parameters)} parameters",
            location,
        )
    return {parameter.name: a for parameter, a in zip(parameters, arguments, strict=False)}


def with_placeholders(parameters: list[TemplateParameter], outer: Scope, at: Location) -> Scope:
    scope = Scope(outer)
    for parameter in parameters:
        placeholder = Placeholder(parameter.name)
        is_type = parameter.type is None
        scope.symbols[parameter.name] = (
            Qualified(placeholder) if is_type else Value(tree.Undefined(placeholder, at), at)
        )
    return scope


def is_open(pattern: object) -> bool:
    """Whether a placeholder occurs in it."""
    match pattern:
        case Qualified(inner) | ctype.Pointer(inner) | ctype.Array(inner):
            return is_open(inner)
    return isinstance(pattern, Placeholder | Pattern)


def detail(pattern: object) -> int:
    """How much a pattern asks for. Of two that match, the more detailed one is chosen."""
    match pattern:
        case Qualified(inner, const, reference=reference):
            return detail(inner) + (const and not reference)
        case ctype.Pointer(inner) | ctype.Array(inner):
            return 1 + detail(inner)
        case Pattern(arguments=arguments):
            return 1 + sum(map(detail, arguments))
    return 0 if isinstance(pattern, Placeholder) else 8


def deduce(pattern: Argument, actual: Argument, found: Deduced, exact: bool = True) -> bool:
    """Match `actual` against a pattern, adding to `found`. Unless `exact`, `const` may be added."""
    if isinstance(pattern, Placeholder):
        return found.setdefault(pattern.name, actual) == actual
    if not isinstance(pattern, Qualified) or not isinstance(actual, Qualified):
        return pattern == actual
    wanted, given = pattern.type, actual.type
    if isinstance(wanted, Placeholder):
        if exact and (pattern.const > actual.const or pattern.reference > actual.reference):
            return False
        if pattern.space not in (ctype.Space.LOCAL, actual.space):
            return False
        space = actual.space if pattern.space is ctype.Space.LOCAL else ctype.Space.LOCAL
        reference = "" if pattern.reference and exact else actual.reference
        rest = Qualified(given, actual.const and not pattern.const, False, space, reference)
        return found.setdefault(wanted.name, rest) == rest
    if exact and (pattern.const, pattern.reference) != (actual.const, actual.reference):
        return False
    if type(wanted) is ctype.Pointer and type(given) is ctype.Pointer:
        target = Qualified(given.pointee, given.const, space=given.space)
        inner = Qualified(wanted.pointee, wanted.const, space=wanted.space)
        return deduce(inner, target, found, exact)
    if isinstance(wanted, ctype.Array) and isinstance(given, ctype.Array):
        return deduce(Qualified(wanted.item), Qualified(given.item), found, exact)
    if isinstance(wanted, Pattern):
        arguments = _arguments_of(given, wanted.name)
        pairs = zip(wanted.arguments, arguments or (), strict=False)
        return arguments is not None and all(deduce(a, b, found) for a, b in pairs)
    return wanted == given


def _arguments_of(type_: ctype.Type, template: str) -> tuple[Argument, ...] | None:
    if isinstance(type_, ctype.Array):
        return (Qualified(type_.item), type_.length) if template == "[]" else None
    if isinstance(type_, Class):
        matches = [c for c in classes.lineage(type_) if c.template and c.name == template]
        return cast(tuple[Argument, ...], matches[0].arguments) if matches else None
    return vendor_names.arguments_of(type_, template)


def apply(
    p: Parser,
    template: Template | BuiltinTemplate,
    arguments: tuple[Argument, ...],
    location: Location,
) -> Symbol:
    if any(map(is_open, arguments)) and (
        isinstance(template, BuiltinTemplate) or isinstance(template.body, ClassDefinition)
    ):
        return Qualified(Pattern(template.name, arguments))
    if isinstance(template, BuiltinTemplate):
        return Qualified(template.apply(arguments, location))
    with p.translation.instantiating(0, location):
        given = by_name(template.parameters, arguments, location)
        scope, arguments = bind(p, template.parameters, template.scope, given, location)
        if arguments not in template.instances:
            template.instances[arguments] = _instantiate(p, template, scope, arguments, location)
    return template.instances[arguments]


def _instantiate(
    p: Parser, template: Template, scope: Scope, arguments: tuple[Argument, ...], at: Location
) -> Symbol:
    symbols = list(scope.symbols.values())
    body, best = template.body, -1
    for specialisation in template.specialisations:
        match = _match(p, template, specialisation, arguments, at)
        if match is not None and match[1] > best:
            body, (scope, best) = specialisation.body, match
    if not isinstance(body, ClassDefinition):
        return body(p.apart(scope))
    class_ = classes.create(body, scope)
    class_.template, class_.template_symbols = template, symbols
    class_.arguments = arguments
    return Qualified(class_)


def _match(
    p: Parser,
    template: Template,
    specialisation: Specialisation,
    arguments: tuple[Argument, ...],
    at: Location,
) -> tuple[Scope, int] | None:
    """The scope of the specialisation and a measure of its detail, if it fits the arguments."""
    parameters = specialisation.parameters
    q = p.apart(with_placeholders(parameters, template.scope, at))
    found: Deduced = {}
    score = 100 - len(parameters)
    for part, argument in zip(split(specialisation.pattern), arguments, strict=False):
        try:
            pattern_parser = q.at(part)
            pattern_parser.in_angles = True
            pattern = _argument(pattern_parser)
        except SourceError:
            continue  # nothing can be deduced from it; it is compared below
        if not deduce(pattern, argument, found):
            return None
        score += 100 * detail(pattern)
    try:
        scope, _ = bind(p, parameters, template.scope, found, at)
        written = arguments_in(p.apart(scope), specialisation.pattern)
    except SourceError as error:
        if error.unsupported:
            raise
        return None
    return (scope, score) if written == arguments[: len(written)] else None
