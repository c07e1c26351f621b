"""Parses a function's body for one set of template arguments: inlined, or as a tree function."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import expressions, lambdas, statements
from ascend_lang.emulator.frontend.parse.declarations import member_initializers
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.typecheck import (
    constants,
    control_flow,
    conversions,
    initializers,
    places,
    signatures,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker, FunctionFrame, TreeBuilder
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Scope
from ascend_lang.emulator.frontend.types.values import AUTO, CValue, Qualified, void
from ascend_lang.emulator.frontend.vendor import vector_scopes
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, SourceError, invalid

_COST = 100  # of an instance beyond its body, in tokens, against the limit on instances


def passed(
    c: Checker, signature: BoundSignature, arguments: list[CValue], at: Location
) -> list[CValue]:
    """What each parameter gets: a converted value, or for a reference a place."""
    values = []
    for index, parameter in enumerate(signature.parameters):
        if index < len(arguments):
            argument = arguments[index]
        else:
            assert parameter.default is not None
            argument = parse_all(c, parameter.default, expressions.initializer, signature.scope)
        if parameter.type.reference:
            values.append(initializers.bind_reference(c, argument, parameter.type))
        else:
            type_ = parameter.type.type
            classes.refuse_destructor(type_, "an argument", at)
            expr = initializers.value_of(c, type_, [argument], argument.location, direct=False)
            values.append(CValue(expr, argument.location))
    for unnamed in arguments[len(values) :]:  # C's `...` takes these
        conversions.discard(c, unnamed)
    return values


def is_inlined(c: Checker, signature: BoundSignature) -> bool:
    """Whether a call is inlined.

    SIMD code is, because only loops without calls can be batched. Built-in code is, so that a
    fault in it points to the caller.
    """
    body = signature.declaration.body
    assert body is not None
    wanted = body.stream.built_in or c.out.context is CodeContext.SIMD
    return wanted and signature not in c.out.inlining and _returns_only_at_end(body)


def _returns_only_at_end(body: TokenSpan) -> bool:
    texts = [token.text for token in body.tokens]
    if "return" not in texts:
        return True
    first = body.start + texts.index("return")
    if body.stream.tokens[first - 1].text not in (";", "{", "}"):
        return False
    return Cursor(body.stream, first).skip_until(";", "}").end == body.end - 1


@contextmanager
def _entering(
    c: Checker, signature: BoundSignature, out: TreeBuilder, at: Location
) -> Iterator[Parser]:
    """A parser for the function's body. An error in there learns which call, `at`, needed it."""
    declaration, body = signature.declaration, signature.declaration.body
    assert body is not None
    c.unit.checked.add(declaration)
    call_site = at if signature.is_built_in else None
    frame = FunctionFrame(signature.result, signature, inlined=out is c.out, call_site=call_site)
    frame.origin = at.origin if frame.inlined else None
    start = Checker(body.stream, body.start, Scope(signature.scope), c.unit, out, frame)
    try:
        with c.unit.instantiating(body.end - body.start + _COST, at), out.unevaluated(False):
            yield Parser(start, body)
    except SourceError as error:
        error.is_final = True  # only a function's declaration can fail by substitution
        is_instance = signature.arguments or (declaration.owner and declaration.owner.arguments)
        if signature.is_built_in and not c.stream.built_in:
            moved = SourceError(error.reason, at, error.unsupported)
            moved.is_final = True
            raise moved from None
        if is_instance and len(error.notes) < 4:
            error.notes.append(f"in `{signature}`, which is needed at {at}")
        raise


def inline(
    c: Checker, signature: BoundSignature, values: list[CValue], this: CValue | None, at: Location
) -> CValue:
    with _entering(c, signature, c.out, at) as p:
        given = []
        for parameter, value in zip(signature.parameters, values, strict=True):
            if value.lvalue:
                value = places.stabilised(c, value)
            elif not (parameter.type.const and constants.is_constant(value.expr)):
                name = parameter.name.text if parameter.name else "(unnamed)"
                value = CValue(c.out.temporary(value.expr, name), at, True)
            given.append(value)
        signatures.declare_parameters(p, signature, given)
        c.out.inlining.append(signature)
        try:
            _body(p, signature, this and places.stabilised(c, this))
        finally:
            c.out.inlining.pop()
    if p.frame.returned is not None:
        returned = places.used_at(p.frame.returned, at)
        return replace(returned, expiring=p.frame.result.reference == "&&", declared=None)
    if signature.result.type not in (ctype.VOID, AUTO):
        raise invalid(f"`{signature}` never returns a value", signature.declaration.name.location)
    return void(at)


def _body(p: Parser, signature: BoundSignature, this: CValue | None) -> None:
    if this is not None and (closure := signature.declaration.closure):
        lambdas.enter(p, closure, this)
    elif this is not None:
        p.scope.symbols["this"] = replace(this, expiring=False, declared=None)
        if signature.declaration.name.text == keywords.CONSTRUCTOR:
            member_initializers(p, this, signature.declaration.initializers)
    statements.function_body(p)


def instance(
    c: Checker,
    signature: BoundSignature,
    context: CodeContext,
    at: Location,
    is_method: bool,
    wholes: tuple[ctype.Type | None, ...] = (),
) -> tree.Function:
    """The function's typed tree, which is built on first use.

    A reference to a base class is passed as a pointer to the whole object, so that the function
    may cast it down again. `wholes` has the type of that object for `this` and each reference.
    """
    kernel, declaration = c.out.kernel, signature.declaration
    written = [parameter.type for parameter in signature.parameters]
    if is_method and declaration.owner:
        written.insert(0, Qualified(declaration.owner, declaration.is_const, reference="&"))
    passed_as = [replace(t, type=w) if w else t for t, w in zip_longest(written, wholes)]
    key = signature, context, tuple(each.type for each in passed_as)
    if key in kernel.functions:
        return kernel.functions[key]
    location = declaration.name.location
    classes.refuse_destructor(signature.result.type, "a result", location)
    function = tree.Function(str(signature), location, context, [], signature.result.stored)
    kernel.functions[key] = function
    kernel.unfinished.append(function)
    names = [replace(declaration.name, text="this")] if is_method and declaration.owner else []
    with _entering(c, signature, TreeBuilder(kernel, context), at) as p:
        given = [
            _parameter(function, name, own, whole)
            for name, own, whole in zip(
                [*names, *(each.name for each in signature.parameters)],
                written,
                passed_as,
                strict=True,
            )
        ]
        this = given.pop(0) if names else None
        signatures.declare_parameters(p, signature, given)
        _body(p, signature, this)
    signature.reference = p.frame.result.reference
    _finish(function, p, "__global__" in declaration.words)
    kernel.unfinished.pop()
    return function


def _parameter(
    function: tree.Function, name: Token | None, written: Qualified, passed_as: Qualified
) -> CValue:
    """Add a parameter to the tree, and give what it stands for."""
    at = name.location if name else function.location
    classes.require_object(passed_as.stored, at)
    text = name.text if name else f"argument {len(function.parameters) + 1}"
    variable = tree.Variable(passed_as.stored, at, text)
    function.parameters.append(variable)
    if written.reference:
        return places.as_base(places.dereference(variable, at), written.type)
    return CValue(variable, at, True)


def _finish(function: tree.Function, c: Checker, is_kernel: bool) -> None:
    """Fill in what only the whole body decides: the result, core state and counted loops."""
    out, end = c.out, c.location
    function.result = ctype.VOID if c.frame.result.type == AUTO else c.frame.result.stored
    if function.result != ctype.VOID and not control_flow.always_returns(out.block):
        message = f"`{function.name}` ends without returning a value"
        out.emit(tree.Assert(end, constants.boolean(False, end), message))
    if out.state is not None and not is_kernel:
        function.parameters.append(out.state)
    elif out.state is not None:
        pointee = tree.pointer_type(out.state).pointee
        with out.collecting() as prologue:
            state = places.materialised(c, CValue(initializers.zero(pointee, end), end))
            out.emit(tree.Declare(end, out.state, places.pointer_to(c, state)))
        out.block[:0] = prologue
    for loop, variables in out.counted_loops:
        if any(variable.address_taken for variable in variables):
            loop.counter = loop.bound = None
    vector_scopes.drop_unused_results(out.block)
    function.body, function.reports = out.block, out.reports
