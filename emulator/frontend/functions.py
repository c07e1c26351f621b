"""Calls to the program's own functions, and the instances that they need."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ascend_lang.emulator.frontend import (
    classes,
    constants,
    conversions,
    evaluator,
    expressions,
    initializers,
    keywords,
    launches,
    members,
    names,
    overloads,
    places,
    statements,
    vendor_calls,
)
from ascend_lang.emulator.frontend.cursor import Cursor, Span
from ascend_lang.emulator.frontend.parser import Builder, Frame, Parser
from ascend_lang.emulator.frontend.symbols import (
    AUTO,
    Class,
    FunctionDeclaration,
    Functions,
    Qualified,
    Scope,
    Signature,
    Value,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def with_associated(functions: Functions, arguments: list[Value]) -> Functions:
    """Add the functions of that name from the namespaces of the arguments' classes."""
    declared = dict.fromkeys(functions.declared)
    if not functions.unqualified or any(declaration.owner for declaration in declared):
        return functions
    for argument in arguments:
        if isinstance(argument.type, Class):
            namespace = next(s for s in argument.type.scope.outwards() if s.prefix is not None)
            found = namespace.symbols.get(functions.name)
            declared |= dict.fromkeys(found.declared if isinstance(found, Functions) else ())
    return replace(functions, declared=tuple(declared))


def call(
    p: Parser, functions: Functions, arguments: list[Value], at: Location, this: Value | None = None
) -> Value:
    functions = with_associated(functions, arguments)
    vendor = vendor_calls.candidates(p, functions, arguments) if this is None else []
    if not functions.declared:
        return vendor_calls.call(p, functions, vendor, arguments, at)
    owner = functions.declared[0].owner
    if this is None and owner and isinstance(names.find(p, "this"), Value):
        this = members.this(p, at)
    if this and not (owner and classes.derives(this.type, owner)):
        this = None
    try:
        chosen = overloads.choose(p, functions, arguments, at, this)
    except SourceError:
        if not vendor:
            raise
        return vendor_calls.call(p, functions, vendor, arguments, at)
    defined = overloads.definition(p, functions, chosen, at)
    if owner is None or "static" in chosen.declaration.words:
        this = None
    elif this is None:
        raise invalid(f"`{functions.name}` is a method, and needs an object", at)
    if not defined.declaration.words.isdisjoint(keywords.VECTOR_FUNCTIONS):
        return launches.launch(p, chosen, defined, arguments, None, at)
    _require_callable(p, defined.declaration, at)
    given = [*arguments, *([this] if this else [])]
    if "constexpr" in defined.declaration.words and all(
        constants.is_constant(v.expr) for v in given
    ):
        with p.out.aside() as block:
            value = _call(p, chosen, defined, arguments, this, at, inline=False)
        if value.type == ctype.VOID:
            p.out.block += block
            return value
        result = constant_or(p, block, value.expr)
        return value if result is value.expr else Value(result, at)
    return _call(p, chosen, defined, arguments, this, at, _is_inlined(p, defined))


def constant_or(p: Parser, block: tree.Block, value: tree.Expr) -> tree.Expr:
    """The value as a constant if that can be worked out now. Otherwise emit `block` for it."""
    if not block and not isinstance(value, tree.Call):
        return value
    constant = evaluator.evaluate(p.translation, block, value)
    if constant is None:
        p.out.block += block
    return constant or value


def context_of(declaration: FunctionDeclaration) -> CodeContext | None:
    """Where a function runs, or None if it can be called from anywhere."""
    homes = {keywords.CONTEXTS[word] for word in declaration.words if word in keywords.CONTEXTS}
    if len(homes) > 1:  # as in `__simt_vf__ __aicore__`
        homes.discard(CodeContext.SCALAR)
    return homes.pop() if len(homes) == 1 else None


def _require_callable(p: Parser, declaration: FunctionDeclaration, at: Location) -> None:
    name, home = declaration.name.text, context_of(declaration)
    if "__global__" in declaration.words:
        raise invalid(f"`{name}` is a kernel, which only the host can launch", at)
    if home not in (None, p.out.context) and declaration.words.isdisjoint(
        ("constexpr", "__callee__")
    ):
        assert home is not None
        raise invalid(f"`{name}` belongs in {home.value}, and this is {p.out.context.value}", at)


def _is_inlined(p: Parser, signature: Signature) -> bool:
    """Flat SIMD code can be batched, and a fault in built-in code should point to the caller."""
    body = signature.declaration.body
    assert body is not None
    wanted = body.stream.built_in or p.out.context is CodeContext.SIMD
    return wanted and signature not in p.out.inlining and _returns_only_at_end(body)


def _returns_only_at_end(body: Span) -> bool:
    returns = [
        index for index, token in enumerate(body.tokens, body.start) if token.text == "return"
    ]
    if not returns:
        return True
    first = returns[0]
    if body.stream.tokens[first - 1].text not in (";", "{", "}"):
        return False
    return Cursor(body.stream, first).skip_until(";", "}").end == body.end - 1


def passed(p: Parser, signature: Signature, arguments: list[Value], at: Location) -> list[Value]:
    """What each parameter gets: a converted value, or for a reference a place."""
    values = []
    for index, parameter in enumerate(signature.parameters):
        if index < len(arguments):
            argument = arguments[index]
        else:
            assert parameter.default is not None
            q = p.at(parameter.default, signature.scope)
            argument = expressions.initializer(q)
            q.finish()
        if parameter.type.reference:
            values.append(conversions.bind_reference(p, argument, parameter.type))
        else:
            type_ = parameter.type.type
            initializers.refuse_destructor(type_, "an argument", at)
            expr = initializers.value_of(p, type_, [argument], argument.location, direct=False)
            values.append(Value(expr, argument.location))
    return values


def _call(
    p: Parser,
    chosen: Signature,
    defined: Signature,
    arguments: list[Value],
    this: Value | None,
    at: Location,
    inline: bool,
) -> Value:
    values = passed(p, chosen, arguments, at)
    if this is not None:
        assert defined.declaration.owner is not None
        this = this if this.lvalue else places.materialised(p, this)
        if places.space_of(this.expr) is not ctype.Space.LOCAL:
            raise unsupported("calling a method of an object in GM or UB", at)
        this = replace(
            places.as_base(this, defined.declaration.owner), const=defined.declaration.is_const
        )
    if inline:
        return _inline(p, defined, values, this, at)
    function = instance(p, defined, p.out.context, at, is_method=this is not None)
    given = [
        places.load(p, Value(places.address_of(value), at)) if value.lvalue else value.expr
        for value in ([this] if this else []) + values
    ]
    if function in p.out.kernel.unfinished:
        p.out.kernel.recursive[function] = at
    if function.result == AUTO:
        raise invalid(f"`{function.name}` is called before its result type is known", at)
    if len(function.parameters) > len(given):
        given.append(p.out.core_state(function.parameters[-1].type, at))
    result = tree.Call(function.result, at, function, given)
    return places.dereference(result, at) if defined.result.reference else Value(result, at)


@contextmanager
def _entering(p: Parser, signature: Signature, at: Location) -> Iterator[Span]:
    declaration = signature.declaration
    assert declaration.body is not None
    p.translation.checked.add(declaration)
    try:
        with p.translation.instantiating(declaration.body.end - declaration.body.start, at):
            yield declaration.body
    except SourceError as error:
        is_instance = signature.arguments or (declaration.owner and declaration.owner.arguments)
        if signature.is_built_in and not p.stream.built_in:
            raise SourceError(error.reason, at, error.unsupported) from None
        if is_instance and len(error.notes) < 4:
            error.notes.append(f"in `{signature}`, which is needed at {at}")
        raise


def _inline(
    p: Parser, signature: Signature, values: list[Value], this: Value | None, at: Location
) -> Value:
    with _entering(p, signature, at) as body:
        site = at if signature.is_built_in else None
        frame = Frame(signature.result, signature, inlined=True, site=site)
        q = Parser(body, Scope(signature.scope), p.translation, p.out, frame)
        for parameter, value in zip(signature.parameters, values, strict=True):
            if value.lvalue:
                value = places.pinned(p, value)
            elif not (parameter.type.const and constants.is_constant(value.expr)):
                name = parameter.name.text if parameter.name else "(unnamed)"
                value = Value(p.out.temporary(value.expr, name), at, True)
            if parameter.name:
                names.declare(q, parameter.name, replace(value, const=parameter.type.const))
        p.out.inlining.append(signature)
        _body(q, signature, this and places.pinned(p, this))
        p.out.inlining.pop()
    if frame.returned is not None:
        return members.used_at(frame.returned, at)
    if signature.result.type not in (ctype.VOID, AUTO):
        raise invalid(f"`{signature}` never returns a value", signature.declaration.name.location)
    return Value(tree.Undefined(ctype.VOID, at), at)


def _body(p: Parser, signature: Signature, this: Value | None) -> None:
    if this is not None:
        p.scope.symbols["this"] = this
        if signature.declaration.name.text == keywords.CONSTRUCTOR:
            initializers.run_member_initializers(p, this, signature.declaration.initializers)
    statements.function_body(p)


def _stored_type(written: Qualified) -> ctype.Type:
    if written.reference and written.type != AUTO:
        return ctype.Pointer(written.type, written.space, written.const)
    return written.type


def instance(
    p: Parser, signature: Signature, context: CodeContext, at: Location, is_method: bool = False
) -> tree.Function:
    """The function's typed tree, which is built on first use."""
    kernel, declaration = p.out.kernel, signature.declaration
    if (signature, context) in kernel.functions:
        return kernel.functions[signature, context]
    location = declaration.name.location
    initializers.refuse_destructor(signature.result.type, "a result", location)
    function = tree.Function(str(signature), location, context, [], _stored_type(signature.result))
    kernel.functions[signature, context] = function
    kernel.unfinished.append(function)
    with _entering(p, signature, at) as body:
        out = Builder(kernel, context)
        frame = Frame(signature.result, signature, site=at if signature.is_built_in else None)
        q = Parser(body, Scope(signature.scope), p.translation, out, frame)

        def parameter(name: str, written: Qualified, where: Location) -> Value:
            variable = tree.Variable(_stored_type(written), where, name)
            function.parameters.append(variable)
            if written.reference:
                return places.dereference(variable, where)
            return Value(variable, where, True, written.const)

        this = None
        if is_method and declaration.owner:
            own = Qualified(declaration.owner, declaration.is_const, reference="&")
            this = parameter("this", own, location)
        for index, (name, written, _) in enumerate(signature.parameters):
            if name is None:
                parameter(f"argument {index + 1}", written, location)
            else:
                names.declare(q, name, parameter(name.text, written, name.location))
        _body(q, signature, this)
    _finish(function, q, "__global__" in declaration.words)
    kernel.unfinished.pop()
    return function


def _finish(function: tree.Function, p: Parser, is_kernel: bool) -> None:
    out, end = p.out, p.location
    function.result = ctype.VOID if p.frame.result.type == AUTO else _stored_type(p.frame.result)
    if function.result != ctype.VOID and not statements.always_returns(out.block):
        message = f"`{function.name}` ends without returning a value"
        out.emit(tree.Assert(end, tree.Constant(ctype.BOOL, end, False), message))
    if out.state is not None and not is_kernel:
        function.parameters.append(out.state)
    elif out.state is not None:
        pointee = places.pointer_type(out.state).pointee
        with out.aside() as prologue:
            state = places.materialised(p, Value(initializers.zero(pointee, end), end))
            out.emit(
                tree.Declare(end, out.state, places.load(p, Value(places.address_of(state), end)))
            )
        out.block[:0] = prologue
    for loop, variables in out.counted_loops:
        if any(variable.address_taken for variable in variables):
            loop.counter = loop.bound = None
    function.body = out.block
