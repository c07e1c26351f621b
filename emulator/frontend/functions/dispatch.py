"""Decides what a call means: one of the program's functions, a launch, or one of the vendor's."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.functions import instances, launches
from ascend_lang.emulator.frontend.typecheck import (
    constants,
    evaluator,
    overloads,
    places,
    signatures,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, lookup
from ascend_lang.emulator.frontend.types.symbols import (
    BoundSignature,
    FunctionDeclaration,
    Invocation,
)
from ascend_lang.emulator.frontend.types.values import AUTO, CValue
from ascend_lang.emulator.frontend.vendor import builtin_calls, intrinsics
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


def call(c: Checker, call: Invocation) -> CValue:
    functions = call.functions = lookup.with_associated(call.functions, call.arguments)
    vendor = intrinsics.candidates(c, call) if call.this is None else []
    if not functions.declared:
        return _call_vendor(c, vendor, call)
    owner, at = functions.declared[0].owner, call.at
    if call.this is None and owner and isinstance(c.find("this"), CValue):
        call.this = places.this(c, at)
    if call.this and not (owner and classes.derives(call.this.type, owner)):
        call.this = None
    try:
        chosen = overloads.choose(c, call)
    except SourceError:
        if not vendor:
            raise
        return _call_vendor(c, vendor, call)
    defined = signatures.definition(c, functions, chosen, at)
    if owner is None or "static" in chosen.declaration.words:
        call.this = None
    elif call.this is None:
        raise invalid(f"`{functions.name}` is a method, and needs an object", at)
    if not defined.declaration.words.isdisjoint(keywords.VECTOR_FUNCTIONS):
        return launches.launch(c, call, chosen, None)
    _require_callable(c, defined.declaration, at)
    given = [*call.arguments, call.this] if call.this else call.arguments
    is_constexpr = "constexpr" in defined.declaration.words
    if is_constexpr and all(constants.is_constant(value.expr) for value in given):
        with c.out.collecting() as block:
            value = _call_own(c, call, chosen, defined, inline=False)
        if value.type == ctype.VOID:
            c.out.block += block
            return value
        result = evaluator.constant_or(c, block, value.expr)
        return value if result is value.expr else CValue(result, at)
    return _call_own(c, call, chosen, defined, instances.is_inlined(c, defined))


def _call_vendor(c: Checker, full_names: list[str], call: Invocation) -> CValue:
    if not full_names:
        raise invalid(f"`{call.functions.name}` is not declared; it needs its namespace", call.at)
    if full_names[0] in keywords.VF_CALLS:
        return launches.vf_call(c, call)
    if handler := builtin_calls.HANDLERS.get(full_names[0]):
        return handler(c, call)
    return intrinsics.resolve(c, full_names, call)


def _require_callable(c: Checker, declaration: FunctionDeclaration, at: Location) -> None:
    name, home = declaration.name.text, signatures.context_of(declaration)
    if "__global__" in declaration.words:
        raise invalid(f"`{name}` is a kernel, which only the host can launch", at)
    runs_anywhere = not declaration.words.isdisjoint(("constexpr", "__callee__"))
    if home and home is not c.out.context and not runs_anywhere:
        raise invalid(f"`{name}` belongs in {home.value}, and this is {c.out.context.value}", at)


def _call_own(
    c: Checker, call: Invocation, chosen: BoundSignature, defined: BoundSignature, inline: bool
) -> CValue:
    """`chosen` has the default arguments, and `defined` has the body."""
    this, at = call.this, call.at
    values = instances.passed(c, chosen, call.arguments, at)
    if this is not None:
        assert defined.declaration.owner is not None
        this = this if this.lvalue else places.materialised(c, this)
        if tree.is_in_memory(this.expr):
            raise unsupported("calling a method of an object in GM or UB", at)
        this = places.as_base(this, defined.declaration.owner)
        this = replace(this, const=defined.declaration.is_const)
    if inline:
        return instances.inline(c, defined, values, this, at)
    function = instances.instance(c, defined, c.out.context, at, is_method=this is not None)
    given = [
        places.pointer_to(c, value) if value.lvalue else value.expr
        for value in ([this] if this else []) + values
    ]
    if function in c.out.kernel.unfinished:
        c.out.kernel.recursive[function] = at
    if function.result == AUTO:
        raise invalid(f"`{function.name}` is called before its result type is known", at)
    if len(function.parameters) > len(given):
        given.append(c.out.core_state(function.parameters[-1].type, at))
    result = tree.Call(function.result, at, function, given)
    return places.dereference(result, at) if defined.result.reference else CValue(result, at)
