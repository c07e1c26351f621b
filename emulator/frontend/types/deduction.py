"""Deduces template arguments, by matching types against patterns that hold wildcards."""

from typing import cast

from ascend_lang.emulator.frontend.types import builtin_templates, classes, symbols
from ascend_lang.emulator.frontend.types.symbols import Argument, Scope, TemplateParameter
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, invalid, unsupported

Deduced = dict[str, Argument]  # by the name of the template parameter


def by_name(
    parameters: list[TemplateParameter], arguments: tuple[Argument, ...], at: Location
) -> Deduced:
    """Pair the arguments that are written with the first parameters."""
    if any(parameter.is_pack for parameter in parameters):
        raise unsupported("a parameter pack or a template template parameter", at)
    if len(arguments) > len(parameters):
        problem = f"{len(arguments)} template arguments are given, for {len(parameters)} parameters"
        raise invalid(problem, at)
    return {parameter.name: a for parameter, a in zip(parameters, arguments, strict=False)}


def with_wildcards(parameters: list[TemplateParameter], outer: Scope, at: Location) -> Scope:
    """A scope in which parsing a type gives a pattern: each parameter means a wildcard."""
    scope = Scope(outer)
    for parameter in parameters:
        wildcard = symbols.Wildcard(parameter.name)
        value = CValue(tree.Undefined(wildcard, at), at)
        scope.symbols[parameter.name] = Qualified(wildcard) if parameter.type is None else value
    return scope


def is_dependent(pattern: object) -> bool:
    """Whether a wildcard occurs in it."""
    match pattern:
        case Qualified(inner) | ctype.Pointer(inner) | ctype.Array(inner):
            return is_dependent(inner)
    return isinstance(pattern, symbols.Wildcard | symbols.TemplatePattern)


def specificity(pattern: object) -> int:
    """How much a pattern asks for. Of two that match, the more specific one is chosen."""
    match pattern:
        case Qualified(inner, const, reference=reference):
            return specificity(inner) + (const and not reference)
        case ctype.Pointer(inner) | ctype.Array(inner):
            return 1 + specificity(inner)
        case symbols.TemplatePattern(arguments=arguments):
            return 1 + sum(map(specificity, arguments))
    return 0 if isinstance(pattern, symbols.Wildcard) else 8


def deduce(pattern: Argument, actual: Argument, found: Deduced, exact: bool = True) -> bool:
    """Match `actual` against a pattern, adding to `found`. Unless `exact`, `const` may be added."""
    if isinstance(pattern, symbols.Wildcard):
        return found.setdefault(pattern.name, actual) == actual
    if not isinstance(pattern, Qualified) or not isinstance(actual, Qualified):
        return pattern == actual
    wanted, given = pattern.type, actual.type
    if isinstance(wanted, symbols.Wildcard):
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
    if isinstance(wanted, symbols.TemplatePattern):
        arguments = _arguments_of(given, wanted.name)
        pairs = zip(wanted.arguments, arguments or (), strict=False)
        return arguments is not None and all(deduce(a, b, found) for a, b in pairs)
    return wanted == given


def _arguments_of(type_: ctype.Type, template: str) -> tuple[Argument, ...] | None:
    """The arguments that make the type from that template. An array is from the template `[]`."""
    if isinstance(type_, ctype.Array):
        return (Qualified(type_.item), type_.length) if template == "[]" else None
    if isinstance(type_, symbols.Class):
        matches = [c for c in classes.with_bases(type_) if c.template and c.name == template]
        return cast(tuple[Argument, ...], matches[0].arguments) if matches else None
    return builtin_templates.arguments_of(type_, template)
