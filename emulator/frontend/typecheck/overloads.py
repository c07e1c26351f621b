"""Overload resolution: chooses among the program's own functions of one name."""

import math
from dataclasses import dataclass

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import conversions, signatures, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.conversions import Rank
from ascend_lang.emulator.frontend.types import classes, deduction, lookup, symbols
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import Invocation
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified, types_of
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.source import SourceError, invalid


@dataclass
class _Candidate:
    signature: symbols.BoundSignature
    ranks: list[Rank]
    specificity: float  # breaks ties: a plain function, then the more specialised template


def rank(c: Checker, value: CValue, target: Type, construct: bool = True) -> Rank | None:
    """How well a value converts to a type without a cast, or None if it does not.

    `construct` allows a converting constructor. C++ never applies two in a row.
    """
    if isinstance(value.expr, Braces):
        return Rank.CONSTRUCTOR
    standard = conversions.rank(value, target)
    if standard is not None or not construct:
        return standard
    constructors = classes.special_member(target, keywords.CONSTRUCTOR)
    return Rank.CONSTRUCTOR if constructors and _converts(c, constructors, value) else None


def reference_rank(c: Checker, value: CValue, target: Qualified, construct: bool) -> Rank | None:
    if binds_directly(value, target):
        if value.type != target.type:
            return Rank.CONVERSION
        return Rank.ADDS_CONST if target.const > value.const else Rank.EXACT
    if target.reference == "&&":
        return None if value.lvalue else rank(c, value, target.type, construct)
    if not target.const or target.space is not Space.LOCAL:
        return None
    quality = Rank.EXACT if value.type == target.type else rank(c, value, target.type, construct)
    return None if quality is None else max(quality, Rank.ADDS_CONST)


def binds_directly(value: CValue, target: Qualified) -> bool:
    """Whether the reference can refer to the value itself, and needs no temporary."""
    same = classes.derives(value.type, target.type)
    fits = value.const <= target.const and tree.space_of(value.expr) is target.space
    return same and fits and value.lvalue and target.reference == "&"


def choose(c: Checker, call: Invocation) -> symbols.BoundSignature:
    """The best function for the arguments."""
    functions, at = call.functions, call.at
    by_argument = any(isinstance(argument.type, symbols.Class) for argument in call.arguments)
    last = lookup.ANYWHERE if by_argument else functions.last_visible
    visible = (d for d in functions.declared if d.owner or d.position <= last)
    declared = [d for d in visible if signatures.is_device(d)]
    if not declared:
        raise invalid(f"`{functions.name}` is a host function: it lacks `__aicore__`", at)
    viable, errors = [], []
    for declaration in declared:
        if not declaration.is_outside and declaration.template != []:
            try:
                viable.append(_candidate(c, declaration, call))
            except SourceError as error:
                errors.append(error)
    if not viable:
        raise _no_match(call, errors)
    # The program's own beat the built-in ones, whose signatures only approximate the toolkit's.
    viable = [each for each in viable if not each.signature.is_built_in] or viable
    best = [a for a in viable if not any(_beats(b, a) for b in viable)]
    if not all(signatures.is_same(best[0].signature, other.signature) for other in best):
        lines = " and ".join(str(b.signature.declaration.name.location.line) for b in best[:2])
        raise invalid(f"the call to `{functions.name}` is ambiguous, between lines {lines}", at)
    if "delete" in best[0].signature.declaration.words:
        raise invalid(f"`{functions.name}` is deleted", at)
    return best[0].signature


def _converts(c: Checker, constructors: symbols.OverloadSet, value: CValue) -> bool:
    """Whether a constructor makes an object out of the value, without being named."""
    call = Invocation(constructors, [value], value.location)
    for declaration in constructors.declared:
        if "explicit" not in declaration.words and not declaration.is_outside:
            try:
                _candidate(c, declaration, call, construct=False)
            except SourceError:
                continue
            return True
    return False


def _no_match(call: Invocation, errors: list[SourceError]) -> SourceError:
    serious = [error for error in errors if error.unsupported]
    if serious or len(errors) == 1:
        return (serious or errors)[0]
    error = invalid(f"no form of `{call.functions.name}` takes {types_of(call.arguments)}", call.at)
    error.notes += [f"one form fails because {each.reason}" for each in errors[:4]]
    return error


def _beats(a: _Candidate, b: _Candidate) -> bool:
    if a.ranks == b.ranks:
        return a.specificity > b.specificity
    return all(x <= y for x, y in zip(a.ranks, b.ranks, strict=True))


def _candidate(
    c: Checker, declaration: symbols.FunctionDeclaration, call: Invocation, construct: bool = True
) -> _Candidate:
    """How well one function fits the arguments. Raises the reason if it does not."""
    name, arguments, at, this = declaration.name.text, call.arguments, call.at, call.this
    spans = signatures.parameter_spans(declaration)
    required = sum(default is None for _, default in spans)
    if not required <= len(arguments) <= len(spans):
        count = len(spans) if len(arguments) > len(spans) else required
        raise invalid(f"`{name}` takes {count} arguments, not {len(arguments)}", at)
    if declaration.template is None and call.functions.arguments is not None:
        raise invalid(f"`{name}` is not a template", at)
    given = deduction.by_name(declaration.template or [], call.template_arguments, at)
    specificity = _deduce(c, declaration, given, call)
    signature = signatures.signature_of(c, declaration, given, at)
    ranks = [Rank.EXACT]
    if this is not None and "static" not in declaration.words:
        if this.const and not declaration.is_const:
            raise invalid(f"`{name}` is not a const method, and this object is const", at)
        ranks = [Rank.ADDS_CONST if declaration.is_const > this.const else Rank.EXACT]
    for argument, parameter in zip(arguments, signature.parameters, strict=False):
        wanted = parameter.type
        if wanted.reference:
            quality = reference_rank(c, argument, wanted, construct)
        else:
            quality = rank(c, argument, wanted.type, construct)
        if quality is None:
            kind = "" if argument.assignable or not wanted.reference else "constant or temporary "
            raise invalid(
                f"`{name}` takes `{wanted}` here, not a {kind}"
                f"`{conversions.decayed_type(argument)}`",
                argument.location,
            )
        ranks.append(quality)
    return _Candidate(signature, ranks, specificity)


def _deduce(
    c: Checker, declaration: symbols.FunctionDeclaration, given: Deduced, call: Invocation
) -> float:
    """Add to `given` what the arguments imply, and measure how specialised the template is."""
    if not declaration.template:
        return math.inf
    open_parameters = [t for t in declaration.template if t.name not in given]
    scope = deduction.with_wildcards(open_parameters, declaration.scope, call.at)
    explicit = [t for t in declaration.template if t.name in given]
    scope.symbols |= templates.bind(c, explicit, declaration.scope, given, call.at)[0].symbols
    inner = c.detached(scope)
    specificity = 0
    spans = signatures.parameter_spans(declaration)
    for (span, _), argument in zip(spans, call.arguments, strict=False):
        try:
            pattern = signatures.parameter(inner, span).type
        except SourceError:
            continue  # such as `typename T::Item`, from which nothing can be deduced
        specificity += deduction.specificity(pattern)
        if not deduction.is_dependent(pattern) or isinstance(argument.expr, Braces):
            continue
        if not deduction.deduce(pattern, _deduced_from(argument, pattern), given, exact=False):
            raise invalid(
                f"the template arguments of `{declaration.name.text}` cannot be deduced from this"
                f" `{conversions.decayed_type(argument)}`",
                argument.location,
            )
    return specificity


def _deduced_from(argument: CValue, pattern: Qualified) -> Qualified:
    """The type that an argument offers for deduction. For `T&&`, an lvalue offers a reference."""
    if not pattern.reference:
        return Qualified(conversions.decayed_type(argument))
    forwards = (
        pattern.reference == "&&" and isinstance(pattern.type, symbols.Wildcard) and argument.lvalue
    )
    space = tree.space_of(argument.expr)
    return Qualified(argument.type, argument.const, False, space, "&" if forwards else "")
