"""Decides what a call means: one of the program's functions, a launch, or one of the vendor's."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.functions import instances
from ascend_lang.emulator.frontend.parse import expressions
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.typecheck import (
    constants,
    generic_pointers,
    initializers,
    overloads,
    places,
    signatures,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker, TreeBuilder
from ascend_lang.emulator.frontend.types import classes, lookup, symbols, values
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Invocation, OverloadSet
from ascend_lang.emulator.frontend.types.values import AUTO, CValue
from ascend_lang.emulator.frontend.vendor import builtin_calls, intrinsics, vector_scopes
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported
from ascend_lang.hardware.programming_model import MAX_THREADS

# The address spaces that a kernel's or a vector function's pointer parameters may have.
_PARAMETER_SPACES = {
    CodeContext.SCALAR: (Space.GM,),
    CodeContext.SIMD: (Space.UB,),
    CodeContext.SIMT: (Space.GM, Space.UB),
}


def call(c: Checker, call: Invocation) -> CValue:
    functions = lookup.with_associated(c.unit.root, call.functions, call.arguments)
    call.functions, at = functions, call.at
    vendor = intrinsics.candidates(c, call) if call.this is None else []
    if not functions.declared:
        return _call_vendor(c, vendor, call)
    owners = [each.owner for each in functions.declared if each.owner]
    if call.this is None and owners and isinstance(c.find("this"), CValue):
        call.this = places.this(c, at)
    if call.this and not (owners and classes.derives(call.this.type, owners[0])):
        call.this = None
    is_generic = c.stream.is_pure_simt
    try:
        chosen = overloads.choose(c, generic_pointers.disguised(call) if is_generic else call)
    except SourceError as error:
        if error.is_final or not vendor:
            raise
        return _call_vendor(c, vendor, call)
    if chosen.declaration.owner is None or "static" in chosen.declaration.words:
        call.this = None
    elif call.this is None and not c.out.is_unevaluated:
        raise invalid(f"`{functions.name}` is a method, and needs an object", at)
    if c.out.is_unevaluated and chosen.result.type != AUTO:
        return values.placeholder(chosen.result, at)
    defined = signatures.definition(c, functions, chosen, at)
    if not defined.declaration.words.isdisjoint(keywords.VECTOR_FUNCTIONS):
        return _launch(c, call, chosen, None)
    if not c.out.is_unevaluated:
        _require_callable(c, defined.declaration, at)
    if is_generic:
        chosen = generic_pointers.specialised(c, chosen, call.arguments)
        defined = generic_pointers.specialised(c, defined, call.arguments)
    given = [*call.arguments, call.this] if call.this else call.arguments
    if _may_be_constant(defined) and all(constants.is_constant(value.expr) for value in given):
        return _call_constexpr(c, call, chosen, defined)
    return _call_own(c, call, chosen, defined, instances.is_inlined(c, defined))


def _may_be_constant(function: BoundSignature) -> bool:
    closure = function.declaration.closure
    return "constexpr" in function.declaration.words and not (closure and closure.home)


def _call_constexpr(
    c: Checker, call: Invocation, chosen: BoundSignature, defined: BoundSignature
) -> CValue:
    """A call with constant arguments. Its result is a constant too, if it can be worked out."""
    if defined.constant and not call.arguments:
        return places.used_at(defined.constant, call.at)
    with c.out.collecting() as block:
        value = _call_own(c, call, chosen, defined, inline=False)
    if value.type == ctype.VOID or (value.lvalue and not value.const):
        c.out.block += block
        return value
    result = constants.constant_or(c, block, value.expr)
    if result is value.expr:
        return value
    if not call.arguments and call.this is None:
        defined.constant = CValue(result, call.at)
    return CValue(result, call.at)


def _call_vendor(c: Checker, full_names: list[str], call: Invocation) -> CValue:
    if not full_names:
        raise invalid(f"`{call.functions.name}` is not declared; it needs its namespace", call.at)
    if full_names[0] in keywords.VF_CALLS:
        return _vf_call(c, call)
    if handler := builtin_calls.HANDLERS.get(full_names[0]):
        return handler(c, call)
    return intrinsics.resolve(c, full_names, call)


def _require_callable(c: Checker, declaration: symbols.FunctionDeclaration, at: Location) -> None:
    name, home = declaration.name.text, signatures.context_of(declaration)
    if "__global__" in declaration.words:
        raise invalid(f"`{name}` is a kernel, which only the host can launch", at)
    runs_anywhere = not declaration.words.isdisjoint(("constexpr", "__callee__"))
    if home is None or runs_anywhere:
        return
    if home is CodeContext.SCALAR and vector_scopes.is_inside(c):
        return
    if home is not c.out.context:
        raise invalid(f"`{name}` belongs in {home.value}, and this is {c.out.context.value}", at)
    caller = c.frame.signature
    if caller and "__callee__" in caller.declaration.words:
        raise invalid(f"`{caller}` is `__callee__`, so `{name}` must be `__callee__` too", at)


def _call_own(
    c: Checker, call: Invocation, chosen: BoundSignature, defined: BoundSignature, inline: bool
) -> CValue:
    """`chosen` has the default arguments, and `defined` has the body."""
    this, at = call.this, call.at
    passed = instances.passed(c, chosen, call.arguments, at)
    if this is not None:
        assert defined.declaration.owner is not None
        this = this if this.lvalue else places.materialised(c, this)
        if tree.is_in_memory(this.expr):
            raise unsupported("calling a method of an object in GM or UB", at)
        this = places.as_base(this, defined.declaration.owner)
        this = replace(this, const=defined.declaration.is_const)
    if inline:
        return instances.inline(c, defined, passed, this, at)
    passed = [this, *passed] if this else passed
    passed = [places.as_derived(value)[-1] if value.lvalue else value for value in passed]
    wholes = tuple(value.type if value.lvalue else None for value in passed)
    function = instances.instance(c, defined, c.out.context, at, this is not None, wholes)
    given = [places.pointer_to(c, value) if value.lvalue else value.expr for value in passed]
    if function in c.out.kernel.unfinished:
        c.out.kernel.recursive[function] = at
    if function.result == AUTO:
        raise invalid(f"`{function.name}` is called before its result type is known", at)
    if len(function.parameters) > len(given):
        given.append(c.out.core_state(function.parameters[-1].type, at))
    result = tree.Call(function.result, at, function, given)
    if not defined.reference:
        return CValue(result, at)
    return replace(places.dereference(result, at), expiring=defined.reference == "&&")


def _vf_call(c: Checker, call: Invocation) -> CValue:
    """`asc_vf_call<function>(arguments...)`."""
    given, arguments, at = call.template_arguments, call.arguments, call.at
    if len(given) != 1 or not isinstance(target := given[0], OverloadSet) or not target.declared:
        raise invalid("`asc_vf_call` takes a vector function as its template argument", at)
    threads = None
    if "__simt_vf__" in target.declared[0].words:
        if not arguments:
            raise invalid("a SIMT vector function needs a `dim3` of threads first", at)
        threads, *arguments = arguments
    elif call.functions.name == "VF_CALL" and "__simd_vf__" not in target.declared[0].words:
        plain = Invocation(target, arguments, at)  # the vendor calls it inside a `__VEC_SCOPE__`
        chosen = overloads.choose(c, plain)
        return _launch_inlined(c, plain, chosen, signatures.definition(c, target, chosen, at), None)
    elif "__simd_vf__" not in target.declared[0].words:
        raise invalid(f"`{target.name}` is neither `__simd_vf__` nor `__simt_vf__`", at)
    inner = Invocation(target, arguments, at)
    return _launch(c, inner, overloads.choose(c, inner), threads)


def _launch(c: Checker, call: Invocation, chosen: BoundSignature, threads: CValue | None) -> CValue:
    defined, at = signatures.definition(c, call.functions, chosen, call.at), call.at
    if c.out.context is not CodeContext.SCALAR:
        raise invalid(f"`{defined}` cannot be launched from {c.out.context.value}", at)
    if defined.declaration.owner and "static" not in chosen.declaration.words:
        return _launch_method(c, call, chosen, defined)
    function = entry_point(c, defined, at)
    if function.context is CodeContext.SIMT and threads is None:
        raise invalid(f"`{defined}` must be launched with `asc_vf_call` and a `dim3`", at)
    extents = []
    if threads is not None:
        dim3 = initializers.convert(c, threads, c.unit.dim3)
        if not isinstance(dim3, tree.Aggregate) or places.has_effects(dim3):
            dim3 = c.out.temporary(dim3)
        extents = [places.part(dim3, axis, at) for axis in range(3)]
    passed = [value.expr for value in instances.passed(c, chosen, call.arguments, at)]
    return c.out.void_call(tree.Launch(at, function, passed, extents))


def _launch_method(
    c: Checker, call: Invocation, chosen: BoundSignature, defined: BoundSignature
) -> CValue:
    """A SIMD function that has an object. It reaches the fields as a `__VEC_SCOPE__` block does."""
    at, owner = call.at, defined.declaration.owner
    assert owner is not None
    if call.this is None or "__simd_vf__" not in defined.declaration.words:
        raise invalid(f"`{defined}` is a method, so it must be static to be launched like this", at)
    this = call.this if call.this.lvalue else places.materialised(c, call.this)
    this = places.stabilised(c, places.as_base(this, owner))
    this = replace(this, const=defined.declaration.is_const)
    return _launch_inlined(c, call, chosen, defined, this)


def _launch_inlined(
    c: Checker,
    call: Invocation,
    chosen: BoundSignature,
    defined: BoundSignature,
    this: CValue | None,
) -> CValue:
    """Launch a `__VEC_SCOPE__` that holds only this call."""
    at = call.at
    if c.out.context is not CodeContext.SCALAR:
        raise invalid(f"`{defined}` cannot be launched from {c.out.context.value}", at)
    passed = [
        places.stabilised(c, value) if value.lvalue else CValue(c.out.temporary(value.expr), at)
        for value in instances.passed(c, chosen, call.arguments, at)
    ]
    inner = Checker(
        c.stream, c.index, c.scope, c.unit, TreeBuilder(c.out.kernel, CodeContext.SIMD), c.frame
    )
    if not instances.is_inlined(inner, defined):
        raise unsupported(f"`{defined}` returns early, and is not a static `__simd_vf__`", at)
    instances.inline(inner, defined, passed, this, at)
    launch = vector_scopes.launch(inner, at, may_return=False)
    launch.function.name = str(defined)
    for place in launch.results:
        places.note_write(c, place)
    return c.out.void_call(launch)


def entry_point(c: Checker, signature: BoundSignature, at: Location) -> tree.Function:
    """The typed tree of a kernel or a vector function."""
    declaration = signature.declaration
    location = declaration.name.location
    context = signatures.context_of(declaration)
    if context is None:
        raise invalid(f"the qualifiers of `{signature}` contradict each other", location)
    if "__global__" in declaration.words:
        c.out.kernel.cores = _declared_cores(c, signature)
    if signature.result.type != ctype.VOID:
        raise invalid(f"`{signature}` must return void", location)
    for name, written, *_ in signature.parameters:
        classes.completed(written.type)
        for leaf in ctype.leaf_types(written.type):  # a launch may be given a dict for its target
            classes.completed(leaf.pointee if isinstance(leaf, ctype.Pointer) else leaf)
        if written.reference or not _can_be_passed(written.type, context):
            pointers = " and ".join(f"`{space.qualifier}`" for space in _PARAMETER_SPACES[context])
            problem = f"`{signature}` cannot take `{written}`: only scalars and {pointers} pointers"
            raise invalid(problem, name.location if name else location)
    function = instances.instance(c, signature, context, at, is_method=False)
    if declaration.max_threads:
        function.max_threads = _constants(c, signature, declaration.max_threads)[0]
        if not 0 < function.max_threads <= MAX_THREADS:
            raise invalid(f"`__launch_bounds__` must be 1 to {MAX_THREADS}", location)
    if context is CodeContext.SIMT and "__global__" in declaration.words:
        return _launcher(function)
    return function


def _launcher(threads: tree.Function) -> tree.Function:
    """The scalar code that starts a pure SIMT kernel on each core."""
    at, parameters = threads.location, [replace(each) for each in threads.parameters]
    body: tree.Block = [tree.Launch(at, threads, [*parameters], [])]
    return tree.Function(threads.name, at, CodeContext.SCALAR, parameters, ctype.VOID, body)


def _constants(c: Checker, signature: BoundSignature, span: TokenSpan) -> list[int]:
    inner = c.detached(signature.scope)
    return [expressions.integer_in(inner, part, "this") for part in split(span) or [span]]


def _declared_cores(c: Checker, signature: BoundSignature) -> tree.BlockShape | None:
    declaration = signature.declaration
    if not declaration.mix:
        is_cube, is_vector = (word in declaration.words for word in ("__cube__", "__vector__"))
        return tree.CUBE_ONLY if is_cube else tree.VECTOR_ONLY if is_vector else None
    counts = _constants(c, signature, declaration.mix)
    if counts not in ([0, 1], [1, 0], [1, 1], [1, 2]):
        problem = "`__mix__` takes (0, 1), (1, 0), (1, 1) or (1, 2) cube and vector cores"
        raise invalid(problem, declaration.name.location)
    return tree.BlockShape(*counts)


def _can_be_passed(type_: ctype.Type, context: CodeContext) -> bool:
    def fits(leaf: ctype.Type) -> bool:
        if isinstance(leaf, ctype.TensorHandle) and context is not CodeContext.SIMD:
            return False  # the vendor's own `Normalize` passes one to a SIMD function
        if isinstance(leaf, ctype.Pointer):
            return leaf.space in _PARAMETER_SPACES[context]
        return isinstance(leaf, ctype.Scalar | ctype.Enum)

    return all(map(fits, ctype.leaf_types(type_)))
