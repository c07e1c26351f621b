"""Chooses among the program's own functions of one name."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ascend_lang.emulator.frontend import conversions, keywords, places, templates, typenames
from ascend_lang.emulator.frontend.cursor import Cursor, Span, split
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import (
    Argument,
    Braces,
    Class,
    FunctionDeclaration,
    Functions,
    Placeholder,
    Qualified,
    Rank,
    Scope,
    Signature,
    SignatureParameter,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


@dataclass
class _Candidate:
    signature: Signature
    ranks: list[Rank]
    detail: float  # breaks ties: a plain function, then the more specialised template


def is_device(declaration: FunctionDeclaration) -> bool:
    return not declaration.words.isdisjoint(keywords.DEVICE | {"constexpr", "default", "delete"})


def choose(
    p: Parser, functions: Functions, arguments: list[Value], at: Location, this: Value | None = None
) -> Signature:
    """The best function for the arguments."""
    by_argument = any(isinstance(argument.type, Class) for argument in arguments)
    visible = (
        d for d in functions.declared if by_argument or d.owner or d.position <= functions.horizon
    )
    declared = [d for d in visible if is_device(d)]
    if not declared:
        raise invalid(f"`{functions.name}` is a host function: it lacks `__aicore__`", at)
    viable, errors = [], []
    for declaration in declared:
        if not declaration.is_outside and declaration.template != []:
            try:
                viable.append(_candidate(p, declaration, functions.arguments, arguments, at, this))
            except SourceError as error:
                errors.append(error)
    if not viable:
        raise _no_match(functions, arguments, errors, at)
    # Ours stand in for the toolkit's, whose exact signatures the program may not clash with.
    viable = [c for c in viable if not c.signature.is_built_in] or viable
    best = [a for a in viable if not any(_beats(b, a) for b in viable)]
    if not all(_same(best[0].signature, other.signature) for other in best):
        lines = " and ".join(str(c.signature.declaration.name.location.line) for c in best[:2])
        raise invalid(f"the call to `{functions.name}` is ambiguous, between lines {lines}", at)
    if "delete" in best[0].signature.declaration.words:
        raise invalid(f"`{functions.name}` is deleted", at)
    return best[0].signature


def converts(p: Parser, constructors: Functions, value: Value) -> bool:
    """Whether a constructor makes an object out of the value, without being named."""
    for declaration in constructors.declared:
        if "explicit" not in declaration.words and not declaration.is_outside:
            try:
                _candidate(p, declaration, None, [value], value.location, None, construct=False)
            except SourceError:
                continue
            return True
    return False


def _no_match(
    functions: Functions, arguments: list[Value], errors: list[SourceError], at: Location
) -> SourceError:
    serious = [error for error in errors if error.unsupported]
    if serious or len(errors) == 1:
        return (serious or errors)[0]
    given = ", ".join(str(argument.type) for argument in arguments)
    error = invalid(f"no form of `{functions.name}` takes ({given})", at)
    error.notes += [f"one form fails because {each.reason}" for each in errors[:4]]
    return error


def _beats(a: _Candidate, b: _Candidate) -> bool:
    if a.ranks == b.ranks:
        return a.detail > b.detail
    return all(x <= y for x, y in zip(a.ranks, b.ranks, strict=True))


def _same(a: Signature, b: Signature) -> bool:
    def shape(signature: Signature) -> object:
        types = [
            t if t.reference else replace(t, const=False)
            for t in (parameter.type for parameter in signature.parameters)
        ]
        return types, signature.declaration.is_const, signature.declaration.template is None

    return shape(a) == shape(b)


def _candidate(
    p: Parser,
    declaration: FunctionDeclaration,
    explicit: tuple[Argument, ...] | None,
    arguments: list[Value],
    at: Location,
    this: Value | None,
    construct: bool = True,
) -> _Candidate:
    name = declaration.name.text
    spans = _parameter_spans(declaration)
    required = sum(default is None for _, default in spans)
    if not required <= len(arguments) <= len(spans):
        count = len(spans) if len(arguments) > len(spans) else required
        raise invalid(f"`{name}` takes {count} arguments, not {len(arguments)}", at)
    if declaration.template is None and explicit is not None:
        raise invalid(f"`{name}` is not a template", at)
    given = templates.by_name(declaration.template or [], explicit or (), at)
    detail = _deduce(p, declaration, given, arguments, at) if declaration.template else float("inf")
    signature = signature_of(p, declaration, given, at)
    ranks = [Rank.EXACT]
    if this is not None and "static" not in declaration.words:
        if this.const and not declaration.is_const:
            raise invalid(f"`{name}` is not a const method, and this object is const", at)
        ranks = [Rank.ADDS_CONST if declaration.is_const > this.const else Rank.EXACT]
    for argument, parameter in zip(arguments, signature.parameters, strict=False):
        wanted = parameter.type
        if wanted.reference:
            rank = conversions.reference_rank(p, argument, wanted, construct)
        else:
            rank = conversions.rank(p, argument, wanted.type, construct)
        if rank is None:
            kind = "" if argument.assignable or not wanted.reference else "constant or temporary "
            raise invalid(
                f"`{name}` takes `{wanted}` here, not a {kind}"
                f"`{conversions.decayed_type(argument)}`",
                argument.location,
            )
        ranks.append(rank)
    return _Candidate(signature, ranks, detail)


def _parameter_spans(declaration: FunctionDeclaration) -> list[tuple[Span, Span | None]]:
    """Each parameter's declaration and its default."""
    spans = []
    for part in split(declaration.parameters):
        head = Cursor(part.stream, part.start).skip_until("=", end=part.end)
        if any(token.text == "..." for token in head.tokens):
            raise unsupported("a variadic function", head.location)
        if [token.text for token in part.tokens] != ["void"]:
            spans.append((head, part._replace(start=head.end + 1) if head != part else None))
    return spans


def _parameter(p: Parser, span: Span) -> typenames.Declared:
    q = p.at(span)
    declared = typenames.declarator(q, typenames.specifiers(q))
    q.finish()
    written = declared.type
    if isinstance(written.type, ctype.Array) and not written.reference:
        declared.type = Qualified(ctype.Pointer(written.type.item, written.space, written.const))
    return declared


def _deduce(
    p: Parser,
    declaration: FunctionDeclaration,
    given: templates.Deduced,
    arguments: list[Value],
    at: Location,
) -> int:
    """Add to `given` what the arguments imply, and measure how specialised the template is."""
    open_parameters = [t for t in declaration.template or [] if t.name not in given]
    scope = templates.with_placeholders(open_parameters, declaration.scope, at)
    explicit = [t for t in declaration.template or [] if t.name in given]
    scope.symbols |= templates.bind(p, explicit, declaration.scope, given, at)[0].symbols
    q = p.apart(scope)
    detail = 0
    for (span, _), argument in zip(_parameter_spans(declaration), arguments, strict=False):
        try:
            pattern = _parameter(q, span).type
        except SourceError:
            continue  # such as `typename T::Item`, from which nothing can be deduced
        detail += templates.detail(pattern)
        if not templates.is_open(pattern) or isinstance(argument.expr, Braces):
            continue
        if not templates.deduce(pattern, _deduced_from(argument, pattern), given, exact=False):
            raise invalid(
                f"the template arguments of `{declaration.name.text}` cannot be deduced from this"
                f" `{conversions.decayed_type(argument)}`",
                argument.location,
            )
    return detail


def _deduced_from(argument: Value, pattern: Qualified) -> Qualified:
    if not pattern.reference:
        return Qualified(conversions.decayed_type(argument))
    forwards = (
        pattern.reference == "&&" and isinstance(pattern.type, Placeholder) and argument.lvalue
    )
    return Qualified(
        argument.type,
        argument.const,
        False,
        places.space_of(argument.expr),
        "&" if forwards else "",
    )


def signature_of(
    p: Parser, declaration: FunctionDeclaration, given: templates.Deduced, at: Location
) -> Signature:
    """The declaration's parameter and result types, under these template arguments."""
    scope, arguments = templates.bind(p, declaration.template or [], declaration.scope, given, at)
    key = declaration, arguments
    if key not in p.translation.signatures:
        with p.translation.instantiating(0, at):
            parameters, result = _types(p.apart(scope), declaration)
        p.translation.signatures[key] = Signature(declaration, scope, arguments, parameters, result)
    return p.translation.signatures[key]


def _types(
    p: Parser, declaration: FunctionDeclaration
) -> tuple[list[SignatureParameter], Qualified]:
    parameters = []
    for span, default in _parameter_spans(declaration):
        declared = _parameter(p, span)
        if not declared.type.reference:
            typenames.require_object(declared.type.type, span.location)
            if declared.type.space is not ctype.Space.LOCAL:
                raise invalid(f"a parameter cannot be `{declared.type}`", span.location)
        parameters.append(SignatureParameter(declared.name, declared.type, default))
    if declaration.name.text in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR):
        return parameters, Qualified(ctype.VOID)
    scope = Scope(p.scope)  # for `-> decltype(x + y)`
    for name, written, _ in parameters:
        if name is not None:
            variable = tree.Variable(written.type, name.location, name.text)
            scope.symbols[name.text] = Value(variable, name.location, True, written.const)
    is_trailing = declaration.result.start > declaration.parameters.start
    return parameters, typenames.whole_type(
        p.apart(scope) if is_trailing else p, declaration.result
    )


def definition(p: Parser, functions: Functions, chosen: Signature, at: Location) -> Signature:
    """Where the chosen function's body is: a specialisation, itself, or a later definition."""
    specialised, defined = [], []
    for declaration in functions.declared:
        if declaration.body is None or not is_device(declaration):
            continue
        if declaration is chosen.declaration:
            defined.append(chosen)
            continue
        try:
            given = (
                templates.by_name(declaration.template or [], chosen.arguments, at)
                if declaration.template
                else {}
            )
            other = signature_of(p, declaration, given, at)
        except SourceError:
            continue
        if not _same(chosen, other) or chosen.is_built_in != other.is_built_in:
            continue
        if declaration.template == []:
            span = declaration.specialised
            written = templates.arguments_in(p.apart(declaration.scope), span) if span else ()
            if written == chosen.arguments[: len(written)]:
                specialised.append(other)
        elif chosen.declaration.body is None or declaration.template is None:
            defined.append(other)
    if not specialised and len(defined) != 1:
        problem = "defined more than once" if defined else "declared but never defined"
        raise invalid(f"`{functions.name}` is {problem}", at)
    return (specialised or defined)[0]
