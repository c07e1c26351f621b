"""The program's own functions: their signatures, the overload that a call picks, and its body."""

import math
from dataclasses import dataclass, replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split, split_default
from ascend_lang.emulator.frontend.typecheck import conversions, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.conversions import Rank
from ascend_lang.emulator.frontend.types import classes, deduction, lookup, symbols, values
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Invocation, OverloadSet
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space, Type
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def is_device(declaration: symbols.FunctionDeclaration) -> bool:
    return not declaration.words.isdisjoint(keywords.DEVICE | {"constexpr", "default", "delete"})


def context_of(declaration: symbols.FunctionDeclaration) -> CodeContext | None:
    """Where a function runs, or None if it can be called from anywhere."""
    homes = {keywords.CONTEXTS[word] for word in declaration.words if word in keywords.CONTEXTS}
    if len(homes) > 1:  # as in `__simt_vf__ __aicore__`
        homes.discard(CodeContext.SCALAR)
    return homes.pop() if len(homes) == 1 else None


def parameter_spans(
    declaration: symbols.FunctionDeclaration,
) -> list[tuple[TokenSpan, TokenSpan | None]]:
    """Each parameter's declaration and its default."""
    spans = []
    for part in split(declaration.parameters):
        head, default = split_default(part)
        if any(token.text == "..." for token in head.tokens):
            raise unsupported("a variadic function", head.location)
        if [token.text for token in part.tokens] != ["void"]:
            spans.append((head, default))
    return spans


def parameter(c: Checker, span: TokenSpan) -> Declaration:
    """One parameter. An array becomes a pointer, as in C."""
    declared = c.unit.parser.declaration(c, span, named=True)
    written = declared.type
    if isinstance(written.type, ctype.Array) and not written.reference:
        declared.type = Qualified(ctype.Pointer(written.type.item, written.space, written.const))
    return declared


def signature_of(
    c: Checker, declaration: symbols.FunctionDeclaration, given: Deduced, at: Location
) -> BoundSignature:
    """The declaration's parameter and result types, under these template arguments."""
    scope, arguments = templates.bind(c, declaration.template or [], declaration.scope, given, at)
    key = declaration, arguments
    if key not in c.unit.signatures:
        with c.unit.instantiating(0, at):
            parameters, result = _types(c.detached(scope), declaration)
        c.unit.signatures[key] = BoundSignature(declaration, scope, arguments, parameters, result)
    return c.unit.signatures[key]


def _types(
    c: Checker, declaration: symbols.FunctionDeclaration
) -> tuple[list[symbols.SignatureParameter], Qualified]:
    parameters = []
    for span, default in parameter_spans(declaration):
        declared = parameter(c, span)
        if not declared.type.reference:
            classes.require_object(declared.type.type, span.location)
            if declared.type.space is not ctype.Space.LOCAL:
                raise invalid(f"a parameter cannot be `{declared.type}`", span.location)
        parameters.append(symbols.SignatureParameter(declared.name, declared.type, default))
    if declaration.name.text in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR):
        return parameters, Qualified(ctype.VOID)
    scope = symbols.Scope(c.scope)  # for `-> decltype(x + y)`
    for name, written, _ in parameters:
        if name is not None:
            variable = tree.Variable(written.type, name.location, name.text)
            scope.symbols[name.text] = CValue(variable, name.location, True, written.const)
    is_trailing = declaration.result.start > declaration.parameters.start
    inner = c.detached(scope) if is_trailing else c
    return parameters, c.unit.parser.declaration(inner, declaration.result, named=False).type


def is_same(a: BoundSignature, b: BoundSignature) -> bool:
    """Whether two declarations are of one function."""

    def shape(signature: BoundSignature) -> object:
        written = [parameter.type for parameter in signature.parameters]
        types = [t if t.reference else replace(t, const=False) for t in written]
        return types, signature.declaration.is_const, signature.declaration.template is None

    return shape(a) == shape(b)


def definition(
    c: Checker, functions: OverloadSet, chosen: BoundSignature, at: Location
) -> BoundSignature:
    """Where the chosen function's body is: a specialisation, itself, or a later definition."""
    specialised, defined = [], []
    for declaration in functions.declared:
        if declaration.body is None or not is_device(declaration):
            continue
        if declaration is chosen.declaration:
            defined.append(chosen)
            continue
        try:
            template = declaration.template
            given = deduction.by_name(template, chosen.arguments, at) if template else {}
            other = signature_of(c, declaration, given, at)
        except SourceError:
            continue
        if not is_same(chosen, other) or chosen.is_built_in != other.is_built_in:
            continue
        if declaration.template == []:
            inner = c.detached(declaration.scope)
            if templates.specialises(inner, declaration.specialised, chosen.arguments):
                specialised.append(other)
        elif chosen.declaration.body is None or declaration.template is None:
            defined.append(other)
    if not specialised and len(defined) != 1:
        problem = "defined more than once" if defined else "declared but never defined"
        raise invalid(f"`{functions.name}` is {problem}", at)
    return (specialised or defined)[0]


@dataclass
class _Candidate:
    signature: BoundSignature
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


def choose(c: Checker, call: Invocation) -> BoundSignature:
    """The best function for the arguments."""
    functions, at = call.functions, call.at
    by_argument = any(isinstance(argument.type, symbols.Class) for argument in call.arguments)
    last = lookup.ANYWHERE if by_argument else functions.last_visible
    visible = (d for d in functions.declared if d.owner or d.position <= last)
    declared = [d for d in visible if is_device(d)]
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
    if not all(is_same(best[0].signature, other.signature) for other in best):
        lines = " and ".join(str(b.signature.declaration.name.location.line) for b in best[:2])
        raise invalid(f"the call to `{functions.name}` is ambiguous, between lines {lines}", at)
    if "delete" in best[0].signature.declaration.words:
        raise invalid(f"`{functions.name}` is deleted", at)
    return best[0].signature


def _converts(c: Checker, constructors: OverloadSet, value: CValue) -> bool:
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
    error = invalid(
        f"no form of `{call.functions.name}` takes {values.types_of(call.arguments)}", call.at
    )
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
    spans = parameter_spans(declaration)
    required = sum(default is None for _, default in spans)
    if not required <= len(arguments) <= len(spans):
        count = len(spans) if len(arguments) > len(spans) else required
        raise invalid(f"`{name}` takes {count} arguments, not {len(arguments)}", at)
    if declaration.template is None and call.functions.arguments is not None:
        raise invalid(f"`{name}` is not a template", at)
    given = deduction.by_name(declaration.template or [], call.template_arguments, at)
    specificity = _deduce(c, declaration, given, call)
    signature = signature_of(c, declaration, given, at)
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
            found = f"{kind}`{conversions.decayed_type(argument)}`"
            raise invalid(f"`{name}` takes `{wanted}` here, not a {found}", argument.location)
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
    spans = parameter_spans(declaration)
    for (span, _), argument in zip(spans, call.arguments, strict=False):
        try:
            pattern = parameter(inner, span).type
        except SourceError:
            continue  # such as `typename T::Item`, from which nothing can be deduced
        specificity += deduction.specificity(pattern)
        if not deduction.is_dependent(pattern) or isinstance(argument.expr, Braces):
            continue
        if not deduction.deduce(pattern, _deduced_from(argument, pattern), given, exact=False):
            name, type_ = declaration.name.text, conversions.decayed_type(argument)
            problem = f"the template arguments of `{name}` cannot be deduced from this `{type_}`"
            raise invalid(problem, argument.location)
    return specificity


def _deduced_from(argument: CValue, pattern: Qualified) -> Qualified:
    """The type that an argument offers for deduction. For `T&&`, an lvalue offers a reference."""
    if not pattern.reference:
        return Qualified(conversions.decayed_type(argument))
    is_forwarding = pattern.reference == "&&" and isinstance(pattern.type, symbols.Wildcard)
    offered = Qualified(argument.type, argument.const, space=tree.space_of(argument.expr))
    return replace(offered, reference="&") if is_forwarding and argument.lvalue else offered
