"""Binds a template's parameters, and instantiates class, alias and variable templates."""

from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.typecheck import constants
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, deduction, symbols
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import Argument, Scope, Template, TemplateParameter
from ascend_lang.emulator.frontend.types.values import AUTO, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct
from ascend_lang.emulator.source import Location, SourceError, invalid


def bind(
    c: Checker, parameters: list[TemplateParameter], outer: Scope, given: Deduced, at: Location
) -> tuple[Scope, tuple[Argument, ...]]:
    """A scope in which each parameter means its argument or its default, and those arguments."""
    scope = Scope(outer)
    arguments = []
    inner = c.detached(scope)
    for parameter in parameters:
        argument = given.get(parameter.name)
        if argument is None:
            if parameter.default is None:
                raise invalid(f"template parameter `{parameter.name}` has no argument", at)
            argument = c.unit.parser.template_argument(inner, parameter.default)
        symbol = scope.symbols[parameter.name] = _meaning(inner, parameter, argument, at)
        converted = constants.known(symbol.expr) if isinstance(symbol, CValue) else None
        arguments.append(argument if converted is None else converted)
    return scope, tuple(arguments)


def _meaning(
    c: Checker, parameter: TemplateParameter, argument: Argument, at: Location
) -> symbols.Symbol:
    if (parameter.type is None) != isinstance(argument, Qualified):
        wanted = "a value" if parameter.type else "a type"
        raise invalid(f"template parameter `{parameter.name}` takes {wanted}", at)
    if isinstance(argument, Qualified | symbols.OverloadSet):
        return argument
    if isinstance(argument, symbols.Wildcard):
        return CValue(tree.Undefined(argument, at), at)
    assert parameter.type is not None
    type_ = c.unit.parser.declaration(c, parameter.type, named=False).type.type
    if isinstance(argument, ConstantStruct) and isinstance(type_, ctype.Pointer):
        type_ = type_.pointee
    value = CValue(constants.expression(argument, at), at)
    return value if type_ is AUTO else CValue(constants.exactly(c, value, type_), at)


def specialises(c: Checker, span: TokenSpan | None, arguments: tuple[Argument, ...]) -> bool:
    """Whether the arguments begin with those that a specialisation lists in `span`."""
    parts = split(span) if span else []
    return tuple(c.unit.parser.template_argument(c, p) for p in parts) == arguments[: len(parts)]


def apply(
    c: Checker, template: symbols.AnyTemplate, arguments: tuple[Argument, ...], at: Location
) -> symbols.Symbol:
    """What `template<arguments>` means."""
    body = template.body if isinstance(template, Template) else None
    is_class = body is None or isinstance(body, symbols.ClassDefinition)
    if is_class and any(map(deduction.is_dependent, arguments)):
        return Qualified(symbols.TemplatePattern(template.name, arguments))
    if isinstance(template, symbols.BuiltinTemplate):
        return Qualified(template.apply(arguments, at))
    with c.unit.instantiating(0, at):
        given = deduction.by_name(template.parameters, arguments, at)
        scope, arguments = bind(c, template.parameters, template.scope, given, at)
        if arguments not in template.instances:
            template.instances[arguments] = _instantiate(c, template, scope, arguments, at)
    return template.instances[arguments]


def _instantiate(
    c: Checker, template: Template, scope: Scope, arguments: tuple[Argument, ...], at: Location
) -> symbols.Symbol:
    meanings = list(scope.symbols.values())
    body, best = template.body, -1
    for specialisation in template.specialisations:
        match = _match(c, template, specialisation, arguments, at)
        if match is not None and match[1] > best:
            body, (scope, best) = specialisation.body, match
    if not isinstance(body, symbols.ClassDefinition):
        return c.unit.parser.meaning(c.detached(scope), body)
    class_ = classes.create(body, scope)
    class_.template, class_.template_symbols = template, meanings
    class_.arguments = arguments
    return Qualified(class_)


def _match(
    c: Checker,
    template: Template,
    specialisation: symbols.Specialisation,
    arguments: tuple[Argument, ...],
    at: Location,
) -> tuple[Scope, int] | None:
    """The scope of the specialisation and how specific it is, if it fits the arguments."""
    parameters = specialisation.parameters
    inner = c.detached(deduction.with_wildcards(parameters, template.scope, at))
    found: Deduced = {}
    score = 100 - len(parameters)
    for part, argument in zip(split(specialisation.pattern), arguments, strict=False):
        try:
            pattern = c.unit.parser.template_argument(inner, part)
        except SourceError:
            continue  # nothing can be deduced from it; it is compared below
        if not deduction.deduce(pattern, argument, found):
            return None
        score += 100 * deduction.specificity(pattern)
    try:
        scope, _ = bind(c, parameters, template.scope, found, at)
        fits = specialises(c.detached(scope), specialisation.pattern, arguments)
    except SourceError as error:
        if error.unsupported:
            raise
        return None
    return (scope, score) if fits else None
