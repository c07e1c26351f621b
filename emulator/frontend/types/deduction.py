"""Deduces template arguments, by matching types against patterns that hold wildcards."""

from collections.abc import Iterator, Sequence
from typing import cast

from ascend_lang.emulator.frontend.types import builtin_templates, classes, symbols
from ascend_lang.emulator.frontend.types.symbols import (
    NOT_DEDUCED,
    Argument,
    Expansion,
    Pack,
    Scope,
    TemplateParameter,
    TemplatePattern,
    Wildcard,
)
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, invalid

Deduced = dict[str, Argument]  # by the name of the template parameter


def by_name(
    parameters: list[TemplateParameter], arguments: tuple[Argument, ...], at: Location
) -> Deduced:
    """Pair the arguments that are written with the first parameters. A pack takes all the rest."""
    given: Deduced = {}
    for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=False)):
        if parameter.is_pack:
            return given | {parameter.name: Pack(arguments[index:])}
        given[parameter.name] = argument
    if len(arguments) > len(parameters):
        problem = f"{len(arguments)} template arguments are given, for {len(parameters)} parameters"
        raise invalid(problem, at)
    return given


def flattened(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
    """The arguments as they would be written, with each pack's items in its place."""
    return tuple(a for each in arguments for a in (each.items if type(each) is Pack else (each,)))


def with_wildcards(parameters: list[TemplateParameter], outer: Scope, at: Location) -> Scope:
    """A scope in which parsing a type gives a pattern: each parameter means a wildcard."""
    scope = Scope(outer)
    scope.is_pattern = True
    for parameter in parameters:
        symbol = wildcard_symbol(parameter, Wildcard(parameter.name, parameter.is_pack), at)
        is_pack = parameter.is_pack
        scope.symbols[parameter.name] = symbols.PackName([symbol], True) if is_pack else symbol
    return scope


def wildcard_symbol(
    parameter: TemplateParameter, wildcard: Wildcard, at: Location
) -> symbols.Symbol:
    return CValue(tree.Undefined(wildcard, at), at) if parameter.type else Qualified(wildcard)


def wildcards(pattern: object) -> Iterator[Wildcard]:
    match pattern:
        case Qualified(inner) | ctype.Pointer(inner) | ctype.Array(inner) | Expansion(inner):
            yield from wildcards(inner)
        case TemplatePattern(_, arguments, template):
            for each in (template, *arguments):
                yield from wildcards(each)
        case Wildcard():
            yield pattern


def is_dependent(pattern: object) -> bool:
    """Whether a wildcard occurs in it."""
    if type(pattern) is Qualified:
        pattern = pattern.type
    if type(pattern) is ctype.Pointer:
        return is_dependent(pattern.pointee)
    if type(pattern) is ctype.Array:
        return is_dependent(pattern.item)
    return type(pattern) in (Wildcard, TemplatePattern, Expansion)


def is_exact(pattern: Argument) -> bool:
    """Whether what matches the pattern is sure to be what substituting into its text gives."""
    if isinstance(pattern, Expansion):
        return is_exact(pattern.pattern)
    inner = pattern.type if isinstance(pattern, Qualified) else pattern
    if isinstance(inner, TemplatePattern):
        is_last = not any(isinstance(each, Expansion) for each in inner.arguments[:-1])
        is_own = isinstance(inner.template, symbols.Template)
        return is_own and is_last and all(map(is_exact, inner.arguments))
    return isinstance(inner, Wildcard) and inner is not NOT_DEDUCED


def deduce_list(patterns: Sequence[Argument], actual: Sequence[Argument], found: Deduced) -> bool:
    """Match argument lists. Arguments past the last pattern are the caller's to check."""
    for index, pattern in enumerate(patterns):
        if isinstance(pattern, Expansion):  # nothing is deduced from one that is not last
            return index + 1 < len(patterns) or deduce_each(pattern, actual[index:], found)
        if index >= len(actual) or isinstance(actual[index], Expansion):
            return False
        if not deduce(pattern, actual[index], found):
            return False
    return True


def deduce_each(
    expansion: Expansion, actual: Sequence[Argument], found: Deduced, exact: bool = True
) -> bool:
    """Match each of `actual` against the pattern. The packs in it get an item from each."""
    names = {wildcard.name for wildcard in wildcards(expansion) if wildcard.is_pack}
    match expansion.pattern:
        case Qualified(Wildcard(is_pack=True) as pack, False, False, ctype.Space.LOCAL, ""):
            if Expansion not in map(type, actual):  # the commonest case, `T...`, in one step
                return _record(pack, Pack(tuple(actual)), found)
    earlier = {name: found.pop(name) for name in names if name in found}
    items: dict[str, list[Argument]] = {name: [] for name in names}
    for each in actual:
        one = each.pattern if isinstance(each, Expansion) else each
        if not deduce(expansion.pattern, one, found, exact):
            return False
        for name in names & found.keys():
            items[name].append(found.pop(name))
    found |= {name: Pack(tuple(each)) for name, each in items.items()}
    return all(found[name] == pack for name, pack in earlier.items())


def _record(wildcard: Wildcard, actual: Argument, found: Deduced) -> bool:
    return wildcard is NOT_DEDUCED or found.setdefault(wildcard.name, actual) == actual


def deduce(pattern: Argument, actual: Argument, found: Deduced, exact: bool = True) -> bool:
    """Match `actual` against a pattern, adding to `found`.

    Unless `exact`, as in a call, `const` may be added and a class may stand for its base.
    """
    if isinstance(pattern, Wildcard):
        return _record(pattern, actual, found)
    if not isinstance(pattern, Qualified):
        return pattern == actual
    wanted = pattern.type
    if not isinstance(actual, Qualified):  # a template, for a template template parameter
        return isinstance(wanted, Wildcard) and _record(wanted, actual, found)
    if isinstance(wanted, Wildcard):
        rest = _without_qualifiers(actual, pattern, exact)
        return wanted is NOT_DEDUCED or (rest is not None and _record(wanted, rest, found))
    if exact and _qualifiers(pattern) != _qualifiers(actual):
        return False
    given = actual.type
    if type(wanted) is ctype.Pointer and type(given) is ctype.Pointer:
        return deduce(_pointee(wanted), _pointee(given), found, exact)
    if isinstance(wanted, ctype.Array) and isinstance(given, ctype.Array):
        fits = wanted.length == given.length
        return fits and deduce(Qualified(wanted.item), Qualified(given.item), found, exact)
    if not isinstance(wanted, TemplatePattern):
        return wanted == given
    is_class = isinstance(given, symbols.Class) and not exact
    for type_ in classes.with_bases(cast(symbols.Class, given)) if is_class else [given]:
        trial = dict(found)
        if _deduce_instance(wanted, type_, trial):
            found |= trial
            return True
    return False


def _qualifiers(type_: Qualified) -> tuple[bool, bool, ctype.Space, str]:
    return type_.const, type_.volatile, type_.space, type_.reference


def _pointee(pointer: ctype.Pointer) -> Qualified:
    return Qualified(pointer.pointee, pointer.const, pointer.volatile, pointer.space)


def _without_qualifiers(actual: Qualified, pattern: Qualified, exact: bool) -> Qualified | None:
    """What `T` is if `pattern`, such as `const T&`, is to be `actual`."""
    if _qualifiers(pattern) == (False, False, ctype.Space.LOCAL, ""):
        return actual
    adds = pattern.const > actual.const or pattern.volatile > actual.volatile
    if exact and (adds or pattern.reference not in ("", actual.reference)):
        return None
    if exact and actual.reference and not pattern.reference and (pattern.const or pattern.volatile):
        return None  # a reference to const is not itself const
    if pattern.space not in (ctype.Space.LOCAL, actual.space):
        return None
    return Qualified(
        actual.type,
        actual.const and not pattern.const,
        actual.volatile and not pattern.volatile,
        actual.space if pattern.space is ctype.Space.LOCAL else ctype.Space.LOCAL,
        "" if pattern.reference and exact else actual.reference,
    )


def _deduce_instance(pattern: TemplatePattern, type_: ctype.Type, found: Deduced) -> bool:
    """Match a type against a template's name and arguments."""
    wanted = pattern.template
    template: object
    if isinstance(type_, symbols.Class):
        template, arguments = type_.template, cast(tuple[Argument, ...], type_.arguments)
        if template is None:
            return False
    elif isinstance(type_, TemplatePattern):
        template, arguments = type_.template, type_.arguments
    elif isinstance(type_, ctype.Array):
        template, arguments = None, (Qualified(type_.item), type_.length)
    elif instance := builtin_templates.instance_of(type_):
        template, arguments = instance
    else:
        return False
    is_variadic = any(isinstance(each, Expansion) for each in pattern.arguments)
    # `F<T>` fits `S<int, 0>` if the rest are defaults. Substituting into the pattern checks that.
    has_defaults = not (isinstance(wanted, symbols.Template) or isinstance(type_, TemplatePattern))
    if len(arguments) > len(pattern.arguments) and not (is_variadic or has_defaults):
        return False
    if isinstance(wanted, Wildcard):
        named = Qualified(template) if isinstance(template, Wildcard) else template
        if named is None or not _record(wanted, cast(Argument, named), found):
            return False
    elif wanted != template:
        return False
    return deduce_list(pattern.arguments, arguments, found)
