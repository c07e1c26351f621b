"""The parameter and result types of the program's functions, and where their bodies are."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split, split_default
from ascend_lang.emulator.frontend.typecheck import templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, deduction
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import (
    BoundSignature,
    FunctionDeclaration,
    OverloadSet,
    Scope,
    SignatureParameter,
)
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def is_device(declaration: FunctionDeclaration) -> bool:
    return not declaration.words.isdisjoint(keywords.DEVICE | {"constexpr", "default", "delete"})


def context_of(declaration: FunctionDeclaration) -> CodeContext | None:
    """Where a function runs, or None if it can be called from anywhere."""
    homes = {keywords.CONTEXTS[word] for word in declaration.words if word in keywords.CONTEXTS}
    if len(homes) > 1:  # as in `__simt_vf__ __aicore__`
        homes.discard(CodeContext.SCALAR)
    return homes.pop() if len(homes) == 1 else None


def parameter_spans(declaration: FunctionDeclaration) -> list[tuple[TokenSpan, TokenSpan | None]]:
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
    c: Checker, declaration: FunctionDeclaration, given: Deduced, at: Location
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
    c: Checker, declaration: FunctionDeclaration
) -> tuple[list[SignatureParameter], Qualified]:
    parameters = []
    for span, default in parameter_spans(declaration):
        declared = parameter(c, span)
        if not declared.type.reference:
            classes.require_object(declared.type.type, span.location)
            if declared.type.space is not ctype.Space.LOCAL:
                raise invalid(f"a parameter cannot be `{declared.type}`", span.location)
        parameters.append(SignatureParameter(declared.name, declared.type, default))
    if declaration.name.text in (keywords.CONSTRUCTOR, keywords.DESTRUCTOR):
        return parameters, Qualified(ctype.VOID)
    scope = Scope(c.scope)  # for `-> decltype(x + y)`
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
        types = [
            t if t.reference else replace(t, const=False)
            for t in (parameter.type for parameter in signature.parameters)
        ]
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
