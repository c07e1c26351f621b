"""Parses a function's body for one set of template arguments: inlined, or as a tree function."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, statements
from ascend_lang.emulator.frontend.parse.declarations import member_initializers
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan
from ascend_lang.emulator.frontend.typecheck import constants, control_flow, initializers, places
from ascend_lang.emulator.frontend.typecheck.checker import Checker, FunctionFrame, TreeBuilder
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Scope
from ascend_lang.emulator.frontend.types.values import AUTO, CValue, Qualified, void
from ascend_lang.emulator.frontend.vendor import vector_scopes
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, SourceError, invalid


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
        with c.unit.instantiating(body.end - body.start, at):
            yield Parser(start, body)
    except SourceError as error:
        is_instance = signature.arguments or (declaration.owner and declaration.owner.arguments)
        if signature.is_built_in and not c.stream.built_in:
            raise SourceError(error.reason, at, error.unsupported) from None
        if is_instance and len(error.notes) < 4:
            error.notes.append(f"in `{signature}`, which is needed at {at}")
        raise


def inline(
    c: Checker, signature: BoundSignature, values: list[CValue], this: CValue | None, at: Location
) -> CValue:
    with _entering(c, signature, c.out, at) as p:
        for parameter, value in zip(signature.parameters, values, strict=True):
            if value.lvalue:
                value = places.stabilised(c, value)
            elif not (parameter.type.const and constants.is_constant(value.expr)):
                name = parameter.name.text if parameter.name else "(unnamed)"
                value = CValue(c.out.temporary(value.expr, name), at, True)
            if parameter.name:
                p.declare(parameter.name, replace(value, const=parameter.type.const))
        c.out.inlining.append(signature)
        _body(p, signature, this and places.stabilised(c, this))
        c.out.inlining.pop()
    if p.frame.returned is not None:
        return places.used_at(p.frame.returned, at)
    if signature.result.type not in (ctype.VOID, AUTO):
        raise invalid(f"`{signature}` never returns a value", signature.declaration.name.location)
    return void(at)


def _body(p: Parser, signature: BoundSignature, this: CValue | None) -> None:
    if this is not None:
        p.scope.symbols["this"] = this
        if signature.declaration.name.text == keywords.CONSTRUCTOR:
            member_initializers(p, this, signature.declaration.initializers)
    statements.function_body(p)


def instance(
    c: Checker, signature: BoundSignature, context: CodeContext, at: Location, is_method: bool
) -> tree.Function:
    """The function's typed tree, which is built on first use."""
    kernel, declaration = c.out.kernel, signature.declaration
    if (signature, context) in kernel.functions:
        return kernel.functions[signature, context]
    location = declaration.name.location
    classes.refuse_destructor(signature.result.type, "a result", location)
    function = tree.Function(str(signature), location, context, [], signature.result.stored)
    kernel.functions[signature, context] = function
    kernel.unfinished.append(function)
    if context is CodeContext.SIMT:
        class_definitions.complete(c, c.unit.dim3, at)  # the type of `threadIdx`
    with _entering(c, signature, TreeBuilder(kernel, context), at) as p:

        def parameter(name: str, written: Qualified, where: Location) -> CValue:
            variable = tree.Variable(written.stored, where, name)
            function.parameters.append(variable)
            if written.reference:
                return places.dereference(variable, where)
            return CValue(variable, where, True, written.const)

        this = None
        if is_method and declaration.owner:
            own = Qualified(declaration.owner, declaration.is_const, reference="&")
            this = parameter("this", own, location)
        for index, (name, written, _) in enumerate(signature.parameters):
            if name is None:
                parameter(f"argument {index + 1}", written, location)
            else:
                p.declare(name, parameter(name.text, written, name.location))
        _body(p, signature, this)
    _finish(function, p, "__global__" in declaration.words)
    kernel.unfinished.pop()
    return function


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
