"""Binds a template's parameters, and instantiates class, alias and variable templates."""

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan
from ascend_lang.emulator.frontend.typecheck import constants
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, deduction, ordering, symbols
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import (
    NOT_DEDUCED,
    Argument,
    Expansion,
    Pack,
    Scope,
    Specialisation,
    Template,
    TemplateParameter,
)
from ascend_lang.emulator.frontend.types.values import AUTO, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct, Known
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

Arguments = tuple[Argument, ...]
_COMMON_TYPES: dict[str, ctype.Type] = {"int": ctype.S32, "bool": ctype.BOOL}  # to save a parse


def argument_of(value: CValue) -> Known:
    """A constant, as a template argument."""
    known = constants.require(value, "a template argument")
    if type(known) is int and value.type != ctype.S32:
        known = symbols.Number(known)
        known.type = value.type
    return known


def bind(
    c: Checker, parameters: list[TemplateParameter], outer: Scope, given: Deduced, at: Location
) -> tuple[Scope, Arguments]:
    """A scope in which each parameter means its argument or its default, and those arguments."""
    scope = Scope(outer)
    scope.is_pattern |= any(map(deduction.is_dependent, deduction.flattened([*given.values()])))
    arguments: list[Argument] = []
    for parameter in parameters:
        argument = given.get(parameter.name)
        symbol: symbols.Symbol
        if parameter.is_pack:
            symbol, argument = _bind_pack(c, scope, parameter, argument or Pack(()), at)
        else:
            if argument is None and parameter.default is None:
                raise invalid(f"template parameter `{parameter.name}` has no argument", at)
            if argument is None and parameter.default is not None:
                defaults = c.unit.parser.template_arguments(c.detached(scope), parameter.default)
                if len(defaults) != 1:
                    raise invalid(f"the default of `{parameter.name}` must be one argument", at)
                argument = defaults[0]
            assert argument is not None
            symbol, argument = _bind_one(c, scope, parameter, argument, at)
        scope.symbols[parameter.name] = symbol
        arguments.append(argument)
    return scope, tuple(arguments)


def _bind_pack(
    c: Checker, scope: Scope, parameter: TemplateParameter, pack: Argument, at: Location
) -> tuple[symbols.PackName, Pack]:
    assert isinstance(pack, Pack)
    limits.PACK_LENGTH.check(len(pack.items), at)
    c.unit.charge(len(pack.items) // 4, at)
    types: list[symbols.Symbol] = [item for item in pack.items if type(item) is Qualified]
    if len(types) == len(pack.items) and not (parameter.type or parameter.is_template):
        return symbols.PackName(types), pack
    name, items = symbols.PackName([]), list[Argument]()
    for item in pack.items:
        if name.is_open:
            raise invalid("nothing is deduced from a pack that is not last", at)
        name.is_open = isinstance(item, Expansion)
        one = item.pattern if isinstance(item, Expansion) else item
        symbol, argument = _bind_one(c, scope, parameter, one, at)
        name.items.append(symbol)
        items.append(Expansion(argument) if name.is_open else argument)
    return name, Pack(tuple(items))


def _bind_one(
    c: Checker, scope: Scope, parameter: TemplateParameter, argument: Argument, at: Location
) -> tuple[symbols.Symbol, Argument]:
    """What the parameter's name means, and the argument once it has the parameter's type."""
    if isinstance(argument, symbols.Wildcard):
        return deduction.wildcard_symbol(parameter, argument, at), argument
    if parameter.is_template:
        if isinstance(argument, Qualified) and isinstance(argument.type, symbols.Class):
            argument = argument.type.template or argument  # its name, inside its own body
        if isinstance(argument, symbols.AnyTemplate):
            return argument, argument
        if isinstance(argument, Qualified) and isinstance(argument.type, symbols.Wildcard):
            return argument, argument
    elif parameter.type is None:
        if isinstance(argument, Qualified):
            return argument, argument
    elif isinstance(argument, symbols.OverloadSet):
        return argument, argument
    elif isinstance(argument, Known):
        value = _converted(c, scope, parameter.type, argument, at)
        return value, argument_of(value)
    wanted = "a template" if parameter.is_template else "a value" if parameter.type else "a type"
    raise invalid(f"template parameter `{parameter.name}` takes {wanted}", at)


def _converted(
    c: Checker, scope: Scope, written: TokenSpan, argument: Known, at: Location
) -> CValue:
    type_ = _COMMON_TYPES.get(written.tokens[0].text) if written.end == written.start + 1 else None
    if type_ is ctype.S32 and type(argument) is int and abs(argument) < 2**31:
        return CValue(tree.Constant(type_, at, argument), at)
    if type_ is ctype.BOOL and type(argument) is bool:
        return CValue(tree.Constant(type_, at, argument), at)
    c = c.detached(scope)
    type_ = type_ or c.unit.parser.declaration(c, written, named=False).type.type
    if isinstance(argument, ConstantStruct) and isinstance(type_, ctype.Pointer):
        type_ = type_.pointee
    own = argument.type if isinstance(argument, symbols.Number) else None
    value = CValue(constants.expression(argument, at, own), at)
    if type_ == AUTO or type_ == value.type or deduction.is_dependent(type_):
        return value
    return CValue(constants.exactly(c, value, type_), at)


def key_of(parameters: list[TemplateParameter], arguments: Arguments) -> object:
    """What tells instances apart. For an `auto` parameter, `1`, `1u` and `true` all differ."""
    if not any(parameter.is_auto for parameter in parameters):
        return arguments
    flat = deduction.flattened(arguments)
    return arguments, tuple(a.type if isinstance(a, symbols.Number) else type(a) for a in flat)


def apply(
    c: Checker, template: symbols.AnyTemplate | symbols.Wildcard, given: Arguments, at: Location
) -> symbols.Symbol:
    """What `template<given>` means."""
    if isinstance(template, symbols.Wildcard) or any(map(deduction.is_dependent, given)):
        return _pattern(c, template, given, at)
    if isinstance(template, symbols.BuiltinTemplate):
        return Qualified(template.apply(given, at))
    written = key_of(template.parameters, given)
    if (instance := template.instances.get(written)) is None:
        with c.unit.instantiating(0, at):
            named = deduction.by_name(template.parameters, given, at)
            scope, bound = bind(c, template.parameters, template.scope, named, at)
            arguments = deduction.flattened(bound)
            key = key_of(template.parameters, arguments)
            if (instance := template.instances.get(key)) is None:
                instance = _instantiate(c, template, scope, arguments, at)
        template.instances[written] = template.instances[key] = instance
    return instance


def _pattern(
    c: Checker, template: symbols.AnyTemplate | symbols.Wildcard, given: Arguments, at: Location
) -> symbols.Symbol:
    """A template applied to arguments that are still to be deduced."""
    limits.PATTERN_SIZE.check(sum(1 for each in given for _ in deduction.wildcards(each)), at)
    if not isinstance(template, Template):
        return Qualified(symbols.TemplatePattern(template.name, given, template))
    if isinstance(template.body, symbols.VariableDefinition):
        return CValue(tree.Undefined(NOT_DEDUCED, at), at)
    with c.unit.instantiating(0, at):
        if isinstance(template.body, symbols.ClassDefinition):
            if len(given) < len(template.parameters) and not isinstance(given[-1], Expansion):
                named = deduction.by_name(template.parameters, given, at)  # add the defaults
                given = deduction.flattened(
                    bind(c, template.parameters, template.scope, named, at)[1]
                )
            return Qualified(symbols.TemplatePattern(template.name, given, template))
        named = deduction.by_name(template.parameters, given, at)
        scope, _ = bind(c, template.parameters, template.scope, named, at)
        return c.unit.parser.meaning(c.detached(scope), template.body)


def _instantiate(
    c: Checker, template: Template, scope: Scope, arguments: Arguments, at: Location
) -> symbols.Symbol:
    if isinstance(template.body, symbols.ClassDefinition):  # specialised once it is outlined
        class_ = classes.create(template.body, scope, c.unit.parser.class_loader(c, at))
        class_.template, class_.arguments = template, arguments
        return Qualified(class_)
    body: object = template.body
    if chosen := specialisation_for(c, template, arguments, at):
        body, scope = chosen[0].body, chosen[1]
    assert isinstance(body, symbols.Definition)
    return c.unit.parser.meaning(c.detached(scope), body)


def specialisation_for(
    c: Checker, template: Template, arguments: Arguments, at: Location
) -> tuple[Specialisation, Scope] | None:
    """The most specialised definition that fits the arguments, and the scope of its parameters."""
    fitting = {
        each: scope
        for each in template.specialisations
        if (scope := match(c, template, each.parameters, each.pattern, arguments, at))
    }
    for each in fitting:
        if type(each.body) is not type(template.body):
            problem = f"this is not the same kind of template as the `{template}` it specialises"
            raise invalid(problem, each.pattern.location)
    if len(fitting) < 2:
        return next(iter(fitting.items()), None)
    rivals = tuple(fitting)
    if rivals not in template.winners:
        template.winners[rivals] = _most_specialised(c, template, rivals, at)
    return template.winners[rivals], fitting[template.winners[rivals]]


def _most_specialised(
    c: Checker, template: Template, fitting: tuple[Specialisation, ...], at: Location
) -> Specialisation:
    shapes = {s: pattern_of(c, template, s.parameters, s.pattern, at) for s in fitting}
    best = [s for s in fitting if not s.parameters] or [
        s
        for s in fitting
        if not any(ordering.is_more_specialised(other, shapes[s]) for other in shapes.values())
    ]
    best = [
        s for s in best if not isinstance(s.body, symbols.ClassDefinition) or s.body.body
    ] or best[:1]
    if len(best) > 1:
        lines = " and ".join(str(each.pattern.location.line) for each in best[:2])
        problem = f"the specialisations of `{template}` on lines {lines} fit equally well"
        is_inexact = any(NOT_DEDUCED in deduction.wildcards(p) for s in best for p in shapes[s])
        raise (unsupported if is_inexact else invalid)(problem, at)
    return best[0]


def pattern_of(
    c: Checker, template: Template, own: list[TemplateParameter], span: TokenSpan, at: Location
) -> Arguments:
    """The arguments that a specialisation lists, with wildcards for its `own` parameters."""
    key = template, span
    if key not in c.unit.patterns:
        scope = deduction.with_wildcards(own, template.scope, at) if own else template.scope
        listed = c.unit.parser.template_arguments(c.detached(scope), span)
        c.unit.patterns[key] = _with_defaults(c, template, listed, at)
    return c.unit.patterns[key]


def _with_defaults(c: Checker, template: Template, listed: Arguments, at: Location) -> Arguments:
    is_variadic = any(isinstance(each, Expansion) for each in listed)
    if is_variadic or all(each.is_pack for each in template.parameters[len(listed) :]):
        return listed
    named = deduction.by_name(template.parameters, listed, at)
    return deduction.flattened(bind(c, template.parameters, template.scope, named, at)[1])


def match(
    c: Checker,
    template: Template,
    own: list[TemplateParameter],
    span: TokenSpan,
    arguments: Arguments,
    at: Location,
) -> Scope | None:
    """The scope of a specialisation's `own` parameters, if what it lists fits the arguments."""
    c.unit.charge(2, at)
    found: Deduced = {}
    try:
        patterns = pattern_of(c, template, own, span, at)
        if not ordering.covers(patterns, arguments, found):
            return None
        scope, _ = bind(c, own, template.scope, found, at)
        if all(map(deduction.is_exact, patterns)):
            return scope
        listed = c.unit.parser.template_arguments(c.detached(scope), span)
        return scope if _with_defaults(c, template, listed, at) == arguments else None
    except SourceError as error:
        if error.is_final or (error.unsupported and own):
            raise
        return None  # a substitution failure, or a specialisation for a type that we lack
