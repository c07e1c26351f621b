"""The program's own functions: their parameter and result types, and where their bodies are."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.preprocess.cursor import split, split_default
from ascend_lang.emulator.frontend.typecheck import templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import deduction, ordering, symbols, values
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import (
    Argument,
    BoundSignature,
    FunctionDeclaration,
    OverloadSet,
)
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

_DEVICE = keywords.DEVICE | {"constexpr", "default", "delete"}


def is_device(declaration: FunctionDeclaration) -> bool:
    return not declaration.words.isdisjoint(_DEVICE)


def context_of(declaration: FunctionDeclaration) -> CodeContext | None:
    """Where a function runs, or None if it can be called from anywhere."""
    homes = {keywords.CONTEXTS[word] for word in declaration.words if word in keywords.CONTEXTS}
    if declaration.parameters.stream.is_pure_simt and CodeContext.SCALAR in homes:
        return CodeContext.SIMT
    if len(homes) > 1:  # as in `__simt_vf__ __aicore__`
        homes.discard(CodeContext.SCALAR)
    return homes.pop() if len(homes) == 1 else None


def parameters_of(c: Checker, declaration: FunctionDeclaration) -> symbols.ParameterList:
    span = declaration.parameters
    if span not in c.unit.parameter_lists:
        listed, has_ellipsis = [], False
        for part in split(span):
            head, default = split_default(part)
            texts = [token.text for token in head.tokens]
            if texts == ["..."]:
                has_ellipsis = True
            elif texts != ["void"]:
                is_pack = "..." in texts[-2:] and texts[-1] not in (">", ")")
                listed.append(symbols.WrittenParameter(head, default, is_pack))
        c.unit.parameter_lists[span] = symbols.ParameterList(listed, has_ellipsis)
    return c.unit.parameter_lists[span]


def _adjusted(declared: Declaration) -> Qualified:
    """An array parameter becomes a pointer, as in C."""
    written, type_ = declared.type, declared.type.type
    if isinstance(type_, symbols.TemplatePattern) and type_.template is None:  # `T a[N]`
        item = type_.arguments[0]
        type_ = ctype.Array(item.type, values.UNSIZED) if isinstance(item, Qualified) else type_
    if isinstance(type_, ctype.Array) and not written.reference:
        return Qualified(ctype.Pointer(type_.item, written.space, written.const))
    return written


def patterns_of(c: Checker, declaration: FunctionDeclaration, at: Location) -> tuple[Argument, ...]:
    """The parameter types of a function template, with wildcards for its template parameters."""
    if declaration not in c.unit.patterns:
        inner = c.detached(
            deduction.with_wildcards(declaration.template or [], declaration.scope, at)
        )
        patterns: list[Argument] = []
        for span, _, is_pack in parameters_of(c, declaration).listed:
            try:
                if is_pack:
                    each, is_open = c.unit.parser.parameter_pack(inner, span)
                else:
                    each, is_open = [c.unit.parser.declaration(inner, span, named=True)], False
                patterns += map(_adjusted, each)
            except SourceError as error:  # such as `typename T::Item`
                if error.is_final:
                    raise
                patterns.append(Qualified(symbols.NOT_DEDUCED))
                is_open = is_pack
            if is_open:
                patterns[-1] = symbols.Expansion(patterns[-1])
        c.unit.patterns[declaration] = tuple(patterns)
    return c.unit.patterns[declaration]


def signature_of(
    c: Checker, declaration: FunctionDeclaration, given: Deduced, at: Location
) -> BoundSignature:
    """The declaration's parameter and result types, under these template arguments."""
    parameters, known = declaration.template or [], c.unit.signatures
    written = declaration, tuple(given), templates.key_of(parameters, tuple(given.values()))
    if written not in known:
        scope, arguments = templates.bind(c, parameters, declaration.scope, given, at)
        key = declaration, templates.key_of(parameters, arguments)
        if key not in known:
            signature = BoundSignature(declaration, scope, arguments, [], Qualified(ctype.VOID))
            with c.unit.instantiating(0, at):
                _add_parameters(c.detached(scope), signature)
                _add_result(c.detached(scope), signature)
            known[key] = signature
        known[written] = known[key]
    return known[written]


def _add_parameters(c: Checker, signature: BoundSignature) -> None:
    for span, default, is_pack in parameters_of(c, signature.declaration).listed:
        if is_pack:
            each, _ = c.unit.parser.parameter_pack(c, span)
            signature.pack_names += [token for token in span.tokens[-1:] if token.kind == "name"]
        else:
            each = [c.unit.parser.declaration(c, span, named=True)]
        for declared in each:
            type_ = _adjusted(declared)
            is_bad = type_.type == ctype.VOID or type_.space is not ctype.Space.LOCAL
            if is_bad and not type_.reference:
                raise invalid(f"a parameter cannot be `{type_}`", span.location)
            signature.parameters.append(
                symbols.SignatureParameter(declared.name, type_, default, is_pack)
            )


def _add_result(c: Checker, signature: BoundSignature) -> None:
    declaration = signature.declaration
    span = declaration.result
    if declaration.name.text in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR):
        return
    if declaration.closure and span.start == span.end:
        signature.result = Qualified(values.AUTO)
        return
    if span.start > declaration.parameters.start:  # `-> decltype(x + y)` may name the parameters
        c = c.detached(symbols.Scope(c.scope))
        at = span.location
        places = [replace(p.type, reference="&") for p in signature.parameters]
        declare_parameters(c, signature, [values.placeholder(type_, at) for type_ in places])
        if declaration.owner:
            this = Qualified(declaration.owner, declaration.is_const, reference="&")
            c.scope.symbols["this"] = values.placeholder(this, at)
    signature.result = c.unit.parser.declaration(c, span, named=False).type
    signature.reference = signature.result.reference


def declare_parameters(c: Checker, signature: BoundSignature, given: list[CValue]) -> None:
    """Make the name of each parameter stand for its value."""
    packs = {name.text: symbols.PackName([]) for name in signature.pack_names}
    for name in signature.pack_names:
        c.declare(name, packs[name.text])
    for parameter, value in zip(signature.parameters, given, strict=True):
        type_ = parameter.type
        value = replace(value, const=type_.const, expiring=False, declared=type_)
        if parameter.name and parameter.is_from_pack:
            packs[parameter.name.text].items.append(value)
        elif parameter.name:
            c.declare(parameter.name, value)


def is_same(a: BoundSignature, b: BoundSignature) -> bool:
    """Whether two declarations are of one function."""

    def shape(signature: BoundSignature) -> object:
        written = [parameter.type for parameter in signature.parameters]
        types = [t if t.reference else replace(t, const=False) for t in written]
        return types, signature.declaration.is_const, signature.declaration.template is None

    return a is b or shape(a) == shape(b)


def definition(
    c: Checker, functions: OverloadSet, chosen: BoundSignature, at: Location
) -> BoundSignature:
    """Where the chosen function's body is: a specialisation, itself, or a later definition."""
    if chosen.definition is None:
        bodies = [d for d in functions.declared if d.body and is_device(d)]
        defined = [found for d in bodies if (found := _as_chosen(c, d, chosen, at))]
        specialised = [s for s in defined if s.declaration.template == []]
        specialised += [s for s in defined if s.declaration.is_member_specialisation]
        if not defined:
            reason = f"`{functions.name}` is declared but never defined here, and no file is linked"
            raise unsupported(reason, at)
        if not specialised and len(defined) > 1:
            raise invalid(f"`{functions.name}` is defined more than once", at)
        chosen.definition = (specialised or defined)[0]
    return chosen.definition


def _as_chosen(
    c: Checker, declaration: FunctionDeclaration, chosen: BoundSignature, at: Location
) -> BoundSignature | None:
    """The declaration's signature, if it defines or specialises the chosen function."""
    own, template = chosen.declaration, declaration.template
    if declaration is own:
        return chosen
    if declaration.owner is not own.owner or (template is None) != (own.template is None):
        return None
    if template and not _is_same_template(c, declaration, own, at):
        return None
    try:
        given = {p.name: a for p, a in zip(template or [], chosen.arguments, strict=False)}
        other = signature_of(c, declaration, given, at)
        listed: tuple[Argument, ...] = ()
        if template == [] and declaration.specialised:
            inner = c.detached(declaration.scope)
            listed = c.unit.parser.template_arguments(inner, declaration.specialised)
    except SourceError as error:
        if error.is_final:
            raise
        return None
    fits = listed == deduction.flattened(chosen.arguments)[: len(listed)]
    return (
        other
        if fits and is_same(chosen, other) and chosen.is_built_in == other.is_built_in
        else None
    )


def _is_same_template(
    c: Checker, other: FunctionDeclaration, own: FunctionDeclaration, at: Location
) -> bool:
    """Whether `other` may be the definition of the template that `own` declares."""
    if own.body and not other.is_member_specialisation:
        return False
    if len(other.template or []) != len(own.template or []):
        return False
    a, b = ([ordering.bare(p) for p in patterns_of(c, each, at)] for each in (other, own))
    return ordering.covers(a, b) and ordering.covers(b, a)
