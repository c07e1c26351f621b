"""Overload resolution: how well a value fits a parameter, and the function that a call picks."""

from dataclasses import dataclass
from typing import cast

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import call_deduction, conversions, signatures
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.conversions import Rank
from ascend_lang.emulator.frontend.types import (
    classes,
    deduction,
    lookup,
    ordering,
    symbols,
    values,
)
from ascend_lang.emulator.frontend.types.symbols import (
    BoundSignature,
    FunctionDeclaration,
    Invocation,
    OverloadSet,
)
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.source import SourceError, invalid, unsupported

# An argument's rank; then how far up its class's bases it goes, or that `const&` takes a temporary.
_Fit = tuple[Rank, int]


@dataclass
class _Candidate:
    signature: BoundSignature
    fits: list[_Fit]  # of the object, and then of each argument


def rank(c: Checker, value: CValue, target: Type, construct: bool = True) -> Rank | None:
    """How well a value converts to a type without a cast, or None if it does not.

    `construct` allows a constructor or a conversion operator. C++ never applies two in a row.
    """
    if isinstance(value.expr, Braces):
        return _list_rank(c, value.expr, target)
    standard = conversions.rank(value, target)
    if standard is not None or not construct:
        return standard
    constructors = classes.special_member(target, keywords.CONSTRUCTOR)
    if constructors and _converts(c, constructors, value):
        return Rank.CONSTRUCTOR
    return Rank.CONSTRUCTOR if conversions.operator_to(c, value, target) else None


def _list_rank(c: Checker, braces: Braces, target: Type) -> Rank | None:
    """How well a braced list initialises a type."""
    items = braces.items
    if isinstance(target, ctype.Scalar | ctype.Enum) or conversions.is_pointer(target):
        fits = len(items) < 2 and all(rank(c, item, target) is not None for item in items)
    elif constructors := classes.special_member(target, keywords.CONSTRUCTOR):
        call = Invocation(constructors, items, braces.location)
        is_copy = len(items) == 1 and classes.derives(items[0].type, target)
        fits = is_copy or any(accepts(c, each, call, True) for each in constructors.declared)
        fits = fits or cast(symbols.Class, target).inherits_constructors is not None
    elif isinstance(target, ctype.Array | ctype.Struct):
        classes.completed(ctype.innermost_item(target))
        fits = len(items) <= max(ctype.scalar_count(target), len(ctype.part_types(target)))
    else:
        fits = True
    return Rank.CONSTRUCTOR if fits else None


def reference_rank(c: Checker, value: CValue, target: Qualified, construct: bool) -> Rank | None:
    if binds_directly(value, target):
        if value.type != target.type:
            return Rank.CONVERSION
        return Rank.ADDS_CONST if target.const > value.const else Rank.EXACT
    if target.reference == "&&":
        is_related = value.lvalue and classes.derives(value.type, target.type)
        return None if is_related else rank(c, value, target.type, construct)
    if not target.const or target.space is not Space.LOCAL:
        return None
    quality = Rank.EXACT if value.type == target.type else rank(c, value, target.type, construct)
    return None if quality is None else max(quality, Rank.ADDS_CONST)


def binds_directly(value: CValue, target: Qualified) -> bool:
    """Whether the reference can refer to the value itself, and needs no temporary."""
    if not value.lvalue or value.const > target.const:
        return False
    if value.expiring != (target.reference == "&&") and not (value.expiring and target.const):
        return False
    return tree.space_of(value.expr) is target.space and classes.derives(value.type, target.type)


def choose(c: Checker, call: Invocation) -> BoundSignature:
    """The best function for the arguments."""
    functions, at = call.functions, call.at
    by_argument = any(isinstance(argument.type, symbols.Class) for argument in call.arguments)
    last = lookup.ANYWHERE if by_argument else functions.last_visible
    visible = (d for d in functions.declared if d.owner or d.position <= last)
    declared = [d for d in visible if c.out.is_unevaluated or signatures.is_device(d)]
    if any(each.needs_rvalue for each in declared):
        raise unsupported(f"`{functions.name}` has a form for temporary objects only", at)
    if not declared:
        raise invalid(f"`{functions.name}` is a host function: it lacks `__aicore__`", at)
    viable, errors = [], []
    for declaration in declared:
        if not declaration.is_outside and declaration.template != []:
            try:
                viable.append(_candidate(c, declaration, call))
            except SourceError as error:
                if error.is_final:
                    raise
                errors.append(error)
    if not viable:
        raise _no_match(call, errors)
    # The program's own beat the built-in ones, whose signatures only approximate the toolkit's.
    viable = [each for each in viable if not each.signature.is_built_in] or viable
    best = [a for a in viable if not any(b is not a and _beats(c, b, a, call) for b in viable)]
    best = best or viable
    if not all(signatures.is_same(best[0].signature, other.signature) for other in best):
        lines = " and ".join(str(b.signature.declaration.name.location.line) for b in best[:2])
        raise invalid(f"the call to `{functions.name}` is ambiguous, between lines {lines}", at)
    if "delete" in best[0].signature.declaration.words:
        raise invalid(f"`{functions.name}` is deleted", at)
    return best[0].signature


def accepts(
    c: Checker, declaration: FunctionDeclaration, call: Invocation, construct: bool
) -> bool:
    """Whether the function is viable for the call."""
    if declaration.is_outside:
        return False
    try:
        _candidate(c, declaration, call, construct)
    except SourceError as error:
        if error.is_final:
            raise
        return False
    return True


def has_constructor_for(c: Checker, type_: Type, value: CValue) -> bool:
    """Whether a constructor of the class takes the value as it is, with no conversion."""
    constructors = classes.special_member(type_, keywords.CONSTRUCTOR)
    if constructors is None:
        return False
    call = Invocation(constructors, [value], value.location)
    viable = (each for each in constructors.declared if accepts(c, each, call, construct=False))
    return any(_candidate(c, each, call).fits[1][0] <= Rank.ADDS_CONST for each in viable)


def _converts(c: Checker, constructors: OverloadSet, value: CValue) -> bool:
    """Whether a constructor makes an object out of the value, without being named."""
    call = Invocation(constructors, [value], value.location)
    implicit = (each for each in constructors.declared if "explicit" not in each.words)
    return any(accepts(c, declaration, call, construct=False) for declaration in implicit)


def _no_match(call: Invocation, errors: list[SourceError]) -> SourceError:
    serious = [error for error in errors if error.unsupported]
    if serious or len(errors) == 1:
        return (serious or errors)[0]
    error = invalid(
        f"no form of `{call.functions.name}` takes {values.types_of(call.arguments)}", call.at
    )
    error.notes += [f"one form fails because {each.reason}" for each in errors[:4]]
    return error


def _beats(c: Checker, a: _Candidate, b: _Candidate, call: Invocation) -> bool:
    x, y = a.signature.declaration, b.signature.declaration
    leads = [_lead(a, b, index) for index in range(len(a.fits))]
    if any(leads):
        return -1 not in leads
    if x.owner and y.owner and x.owner is not y.owner:  # one came with `using Base::name`
        return classes.derives(x.owner, y.owner)
    if not x.template or not y.template:
        return bool(y.template)
    patterns = (signatures.patterns_of(c, each, call.at) for each in (x, y))
    return ordering.is_better_function(next(patterns), next(patterns), len(call.arguments))


def _lead(a: _Candidate, b: _Candidate, index: int) -> int:
    """1 if an argument fits `a` better, and -1 if it fits `b` better.

    `const T&` is worse than another reference, but as good as a parameter that is no reference.
    """
    x, y = a.fits[index], b.fits[index]
    if index and {x[0], y[0]} == {Rank.EXACT, Rank.ADDS_CONST}:
        exact, other = (a, b) if x < y else (b, a)
        types = [each.signature.parameters[index - 1].type for each in (exact, other)]
        if types[1].reference and not types[0].reference:
            return 0
    return (x < y) - (x > y)


def _candidate(
    c: Checker, declaration: FunctionDeclaration, call: Invocation, construct: bool = True
) -> _Candidate:
    """How well one function fits the arguments. Raises the reason if it does not."""
    name, arguments, at, this = declaration.name.text, call.arguments, call.at, call.this
    listed, has_ellipsis = signatures.parameters_of(c, declaration)
    is_variadic = has_ellipsis or any(parameter.is_pack for parameter in listed)
    required = sum(not (parameter.default or parameter.is_pack) for parameter in listed)
    _require_count(name, call, required, len(arguments) if is_variadic else len(listed))
    if declaration.template is None and call.functions.arguments is not None:
        raise invalid(f"`{name}` is not a template", at)
    if c.scope.is_pattern and any(map(deduction.is_dependent, call.template_arguments)):
        raise invalid("nothing is deduced from a call", at)
    given = call_deduction.template_arguments(c, declaration, call)
    signature = signatures.signature_of(c, declaration, given, at)
    parameters = signature.parameters
    if is_variadic:
        required = sum(parameter.default is None for parameter in parameters)
        _require_count(name, call, required, len(arguments) if has_ellipsis else len(parameters))
    fits = [(Rank.EXACT, 0)]
    if this is not None and "static" not in declaration.words:
        if this.const and not declaration.is_const:
            raise invalid(f"`{name}` is not a const method, and this object is const", at)
        fits = [(Rank.ADDS_CONST if declaration.is_const > this.const else Rank.EXACT, 0)]
    for argument, parameter in zip(arguments, parameters, strict=False):
        fits.append(_fit(c, name, argument, parameter.type, construct))
    return _Candidate(signature, fits + [(Rank.ELLIPSIS, 0)] * (len(arguments) - len(parameters)))


def _require_count(name: str, call: Invocation, least: int, most: int) -> None:
    count = len(call.arguments)
    if not least <= count <= most:
        wanted = least if count < least else most
        raise invalid(f"`{name}` takes {wanted} arguments, not {count}", call.at)


def _fit(c: Checker, name: str, argument: CValue, wanted: Qualified, construct: bool) -> _Fit:
    if wanted.reference:
        quality = reference_rank(c, argument, wanted, construct)
    else:
        quality = rank(c, argument, wanted.type, construct)
    if quality is None:
        kind = "" if argument.assignable or not wanted.reference else "constant or temporary "
        found = f"{kind}`{conversions.decayed_type(argument)}`"
        raise invalid(f"`{name}` takes `{wanted}` here, not a {found}", argument.location)
    pair = argument.type, wanted.type
    source, target = (t.pointee if type(t) is ctype.Pointer else t for t in pair)
    if quality is Rank.CONVERSION and isinstance(source, symbols.Class):
        bases = classes.with_bases(source)
        return quality, bases.index(target) if target in bases else len(bases)
    return quality, 0
