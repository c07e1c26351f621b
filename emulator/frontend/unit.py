"""One Ascend C source, and the typed trees of its kernels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ascend_lang.emulator.frontend import deferred, keywords, limits
from ascend_lang.emulator.frontend.functions import dispatch, instances
from ascend_lang.emulator.frontend.parse import expressions, names, outline
from ascend_lang.emulator.frontend.parse.parser import Parser
from ascend_lang.emulator.frontend.preprocess import launch_sites, lexer, preprocessor, tiling
from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.high_level import HighLevelSource
from ascend_lang.emulator.frontend.preprocess.includes import IncludePath
from ascend_lang.emulator.frontend.typecheck import checker, constants, initializers, signatures
from ascend_lang.emulator.frontend.types import classes, deduction, lookup, symbols
from ascend_lang.emulator.frontend.types.values import CValue, Qualified
from ascend_lang.emulator.frontend.vendor import not_emulated, predefined
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ops.overloads import CallRegistry
from ascend_lang.emulator.source import Location, SourceError, unsupported
from ascend_lang.hardware.target import Memory, Target


class Build(NamedTuple):
    """What a source is compiled with, besides macros."""

    includes: IncludePath = IncludePath()
    host_structs: Callable[[], str] | None = None  # gives C++, if the source registers no struct
    inputs: Sequence[tiling.TensorCodes] = ()
    outputs: Sequence[tiling.TensorCodes] = ()
    is_operator: bool = False
    has_auto_sync: bool = True  # whether the compiler adds flags around `GetValue` and `SetValue`


class TranslationUnit:
    """Reads a source. Its kernels are checked as they are asked for."""

    def __init__(
        self,
        source: str | Path,
        defines: Mapping[str, object] | None,
        library: CallRegistry,
        target: Target,
        build: Build | None = None,
        key: int | None = None,
        on_cube: bool = False,
    ) -> None:
        """`key` is the only tiling key that this reading of the source will be used for.

        Like the vendor's compiler, we read a source once for each kind of core that runs it.
        """
        self._on_cube = on_cube
        self._for_cube: TranslationUnit | None = None
        self.build = build = build or Build()
        self._read_again = partial(TranslationUnit, source, defines, library, target, build)
        self._directives = directives = tiling.Directives(key)
        self._keys: dict[symbols.FunctionDeclaration, dict[int, str]] = {}
        root = symbols.Scope(None, "", partial(predefined.supply, library, target))
        self._state = state = checker.UnitState(library, target, deferred, root)
        self._entries: dict[tuple[symbols.BoundSignature, int | None], tree.Function] = {}
        self._untyped: set[tree.Function] = set()  # kernels that do not say which cores run them
        self.static_ub_bytes: dict[tree.Function, int] = {}  # of each kernel's static arrays
        self._start = Location("<source>" if isinstance(source, str) else str(source), 1, 1)
        with limits.deep_stack():
            self._stream, self.inputs = preprocessor.preprocess(
                source, self._start, defines or {}, build.includes, directives, on_cube
            )
        self._may_use_cube = not_emulated.may_use_cube(self._stream.tokens)
        is_cube = constants.boolean(on_cube, self._start)
        root.symbols["__on_cube_core"] = CValue(is_cube, self._start, const=True)
        with self._within_limits():
            self._read_built_in_headers()
            self._offer(HighLevelSource(build.includes.toolkit))
            self._declare_key(key)
            if build.host_structs and not directives.registers_struct:
                tokens = lexer.tokens_of(build.host_structs(), "<tiling structs of op_host>")
                structs = Stream(tokens, self._start)
                structs.precedes_source = True
                self._read_library(structs)
            if tiling.DEFAULT_STRUCT not in root.symbols:
                root.on_demand[tiling.DEFAULT_STRUCT] = partial(tiling.refuse_reading, self._stream)
            outline.outline(self._parser(self._stream))
            self._kernels = [f for f in state.functions if "__global__" in f.words and f.body]
        if build.is_operator:
            self._demote_called_kernels()
        # Outside the kernels, the key may reach a constant or a type, which is worked out once.
        self._text_depends_on_key = directives.key_in_conditions or any(
            token.text == tiling.KEY for span in self._outside_kernels() for token in span.tokens
        )

    def check_all(self) -> None:
        """Check each device function that needs neither template arguments nor a tiling key."""
        with self._within_limits():
            self._check_all()
        for kernel in self._kernels if self._may_use_cube else ():
            if kernel.template is None and not self._keys_of(kernel):
                self.entry(f"{kernel.scope.prefix}{kernel.name.text}")

    @property
    def entry_names(self) -> list[str]:
        return list(dict.fromkeys(f"{k.scope.prefix}{k.name.text}" for k in self._kernels))

    def expanded_macros(self) -> frozenset[str]:
        """The macros that some of the code came out of."""
        return frozenset().union(*{token.hidden for token in self._stream.tokens})

    def tiling_keys(self, name: str) -> dict[int, str]:
        """The keys that a kernel is built for, each with its template arguments if it has any."""
        with self._within_limits():
            return self._keys_of(self._declarations(name)[0])

    def instances_named(self, name: str) -> list[str]:
        """A template kernel with the arguments that the file gives it, as in a launch."""
        kernel = self._declarations(name)[0]
        if not kernel.template:
            return [name]
        given = launch_sites.template_arguments(self._stream, kernel.name.text)
        return [f"{name}<{arguments}>" for arguments in dict.fromkeys(given)] or [name]

    def require_arguments(self, name: str) -> None:
        """For one of `instances_named`, whose arguments only the host may know."""
        kernel = self._declarations(name)[0]
        try:
            with self._within_limits():
                given = self._arguments_in(name, kernel.scope) if "<" in name else ()
        except SourceError:
            given = ()
        if not given and any(each.default is None for each in kernel.template or ()):
            reason = f"only host code knows the template arguments of `{kernel.name.text}`"
            raise unsupported(f"{reason}; add an explicit instantiation", kernel.name.location)

    def entry(self, name: str, key: int | None = None) -> tree.Function:
        """The kernel of that name, which may carry a namespace and template arguments."""
        keys = self.tiling_keys(name)
        if keys and not ("<" in name and any(keys.values())):
            key = tiling.chosen_key(name, keys, key)
            name += f"<{keys[key]}>" if keys[key] else ""
        if self._text_depends_on_key and key != self._directives.key:
            unit = self._read_again(key, self._on_cube)
            function = unit.entry(name, key)
            self.static_ub_bytes |= unit.static_ub_bytes
            return function
        with self._within_limits():
            function = self._entry(self._signature(name), key)
        return function if self._on_cube else self._with_cube_side(function, name, key)

    def _with_cube_side(self, kernel: tree.Function, name: str, key: int | None) -> tree.Function:
        """A kernel that names no type runs on the kinds of core that it has work for."""
        is_open = kernel in self._untyped and self._may_use_cube
        if kernel.on_cube or not (kernel.cores.cube or is_open):
            return kernel
        self._for_cube = self._for_cube or self._read_again(self._directives.key, True)
        on_cube = self._for_cube.entry(name, key)
        self.static_ub_bytes |= self._for_cube.static_ub_bytes
        if is_open:
            if not tree.uses_cube(tree.reachable(*on_cube.body)):
                return kernel
            kernel.cores = tree.MIXED if _uses_ub(kernel) else tree.CUBE_ONLY
        kernel.on_cube = on_cube
        return kernel

    def defaults(self, struct: ctype.Struct) -> tree.Aggregate:
        """A struct whose fields hold their initialisers, or else zero."""
        with self._within_limits():
            p = self._parser(self._stream)
            value = initializers.without_constructors(p, struct, self._start)
            constant = constants.evaluate(self._state, p.out.block, value)
        if not isinstance(constant, tree.Aggregate):
            raise unsupported(f"the initialisers of `{struct}` are not constants", self._start)
        return constant

    @contextmanager
    def _within_limits(self) -> Iterator[None]:
        """One job of the parser, with fresh budgets and the stack that its limits can need."""
        self._state.tokens = -limits.allowance(self._stream.length)
        self._state.steps = 0
        try:
            with limits.deep_stack():
                yield
        except RecursionError:
            raise unsupported("nested templates of nested code are too deep", self._start) from None

    def _parser(self, stream: Stream, scope: symbols.Scope | None = None) -> Parser:
        """A parser at the start of the stream, for a kernel of its own."""
        out = checker.TreeBuilder(checker.KernelState(), CodeContext.SCALAR)
        frame = checker.FunctionFrame(Qualified(ctype.VOID))
        start = checker.Checker(stream, 0, scope or self._state.root, self._state, out, frame)
        return Parser(start, TokenSpan(stream, 0, stream.length))

    def _read_built_in_headers(self) -> None:
        state = self._state
        for header in preprocessor.built_in_headers(self._stream, self._may_use_cube):
            outline.outline(self._parser(header))
        state.functions.clear()
        dim3 = state.root.symbols["dim3"]
        assert isinstance(dim3, Qualified)
        classes.completed(dim3.type)
        state.dim3 = dim3.type

    def _offer(self, source: HighLevelSource) -> None:
        """Declare each name of the high-level API when it is first looked up."""

        root = self._state.root
        namespace = lookup.own_symbol(root, "AscendC")
        assert isinstance(namespace, symbols.Scope)

        def declare(scope: symbols.Scope, name: str, text: str) -> None:
            if text:
                self._read_library(source.read(text))
            if name in source.shared and lookup.own_symbol(scope, name) is None:
                self._read_library(source.read(source.shared[name]))

        api = {**dict.fromkeys(source.shared, ""), **source.api}
        for scope, texts in ((namespace, api), (root, source.tiling_structs)):
            scope.on_demand = {name: partial(declare, scope, name, texts[name]) for name in texts}

    def _read_library(self, stream: Stream) -> None:
        """Outline declarations that are checked only where the source uses them."""
        state = self._state
        functions, classes = len(state.functions), len(state.classes)
        outline.outline(self._parser(stream))
        del state.functions[functions:], state.classes[classes:]

    def _demote_called_kernels(self) -> None:
        """An operator's build empties `__global__`, so its kernel may call a function with it."""
        called = {token.text for k in self._kernels if k.body for token in k.body.tokens}
        helpers = [kernel for kernel in self._kernels if kernel.name.text in called]
        if len(helpers) < len(self._kernels):
            for helper in helpers:
                helper.words -= {"__global__"}
                self._kernels.remove(helper)

    def _declare_key(self, key: int | None) -> None:
        constant = tree.Constant(ctype.U64, self._start, key or 0)
        self._state.root.symbols[tiling.KEY] = CValue(constant, self._start, const=True)

    def _outside_kernels(self) -> Iterator[TokenSpan]:
        start = 0
        for body in (kernel.body for kernel in self._kernels if kernel.body):
            yield TokenSpan(self._stream, start, body.start)
            start = body.end
        yield TokenSpan(self._stream, start, self._stream.length)

    def _keys_of(self, kernel: symbols.FunctionDeclaration) -> dict[int, str]:
        if kernel not in self._keys:
            build, p = self.build, self._parser(self._stream, kernel.scope)
            keys = (
                self._directives.template_keys(build.inputs, build.outputs)
                if kernel.template
                else {}
            )
            if not keys and kernel.body:
                spans = [
                    kernel.body,
                    *(self._outside_kernels() if self._text_depends_on_key else ()),
                ]
                tested = (key for span in spans for key in tiling.tested_keys(span))
                keys = {expressions.integer_in(p, key, "a tiling key"): "" for key in tested}
                keys.pop(tiling.NO_KEY, None)
            self._keys[kernel] = keys
        return self._keys[kernel]

    def _check_all(self) -> None:
        for declaration in self._kernels:
            if declaration.template is None and not self._keys_of(declaration):
                self._entry(self._plain_signature(declaration), None)
        declared = list(self._state.functions)
        for class_ in self._state.classes:
            body = class_.definition.body
            if body and any(token.text in keywords.DEVICE for token in body.tokens):
                classes.completed(class_)
                declared += classes.methods(class_)
        for declaration in declared:
            is_unused = declaration.body and declaration not in self._state.checked
            if "__global__" in declaration.words or self._is_in_library(declaration):
                continue
            if is_unused and declaration.template is None and declaration.words & keywords.DEVICE:
                self._check_unused(declaration)

    def _is_in_library(self, declaration: symbols.FunctionDeclaration) -> bool:
        """Whether it is from an include folder, of which a program uses only a part."""
        return declaration.name.location.file in self.inputs.library_files

    def _plain_signature(self, declaration: symbols.FunctionDeclaration) -> symbols.BoundSignature:
        """The signature of a function that is not a template."""
        p, at = self._parser(self._stream), declaration.name.location
        signature = signatures.signature_of(p, declaration, {}, at)
        overloaded = (declaration.owner or declaration).scope.symbols.get(declaration.name.text)
        if isinstance(overloaded, symbols.OverloadSet):
            signatures.definition(p, overloaded, signature, at)  # there must be just one
        return signature

    def _check_unused(self, declaration: symbols.FunctionDeclaration) -> None:
        p, at = self._parser(self._stream), declaration.name.location
        signature = self._plain_signature(declaration)
        if declaration.words & keywords.VECTOR_FUNCTIONS:
            if declaration.owner and "static" not in declaration.words:
                return  # it is checked where it is launched, with its object
            dispatch.entry_point(p, signature, at)
        elif context := signatures.context_of(declaration):
            is_method = "static" not in declaration.words
            try:
                instances.instance(p, signature, context, at, is_method)
            except SourceError:
                if context is not CodeContext.SCALAR or not self._suits_scope(signature, is_method):
                    raise

    def _suits_scope(self, signature: symbols.BoundSignature, is_method: bool) -> bool:
        """Whether an ordinary function is valid when a `__VEC_SCOPE__` calls it."""
        p, at = self._parser(self._stream), signature.declaration.name.location
        try:
            instances.instance(p, signature, CodeContext.SIMD, at, is_method)
        except SourceError:
            return False
        return True

    def _declarations(self, name: str) -> list[symbols.FunctionDeclaration]:
        """A kernel, and then its explicit specialisations."""
        wanted = name.partition("<")[0].strip().removeprefix("::")
        found = [k for k in self._kernels if f"{k.scope.prefix}{k.name.text}" == wanted]
        found = found or [k for k in self._kernels if k.name.text == wanted]
        primaries = [kernel for kernel in found if kernel.template != []]
        if len(primaries) != 1:
            problem = "more than one kernel" if primaries else "no kernel"
            listed = ", ".join(self.entry_names) or "none"
            raise LookupError(f"there is {problem} named `{wanted}`; the kernels are: {listed}")
        return list(dict.fromkeys((*primaries, *found)))

    def _signature(self, name: str) -> symbols.BoundSignature:
        declaration = (found := self._declarations(name))[0]
        p, at = self._parser(self._stream), declaration.name.location
        arguments = self._arguments_in(name, declaration.scope) if "<" in name else ()
        given = deduction.by_name(declaration.template or [], arguments, at)
        chosen = signatures.signature_of(p, declaration, given, at)
        return signatures.definition(
            p, symbols.OverloadSet(declaration.name.text, tuple(found)), chosen, at
        )

    def _arguments_in(self, name: str, scope: symbols.Scope) -> tuple[symbols.Argument, ...]:
        """The template arguments in a name such as `k<float, 8>`."""
        stream = Stream(lexer.tokens_of(name, "<kernel name>"), self._start)
        stream.follows_source = True
        p = self._parser(stream, scope)
        while p.text != "<":
            p.take()
        arguments = names.template_arguments(p)
        p.finish()
        return arguments or ()

    def _entry(self, signature: symbols.BoundSignature, key: int | None) -> tree.Function:
        if (signature, key) not in self._entries:
            self._declare_key(key)
            p = self._parser(self._stream)
            function = dispatch.entry_point(p, signature, signature.declaration.name.location)
            if p.out.kernel.recursive:
                _refuse_recursion(function, p.out.kernel.recursive)
            if not self.build.has_auto_sync:
                function.body.insert(0, tree.NoAutoSync(function.location))
            function.cores = p.out.kernel.cores or tree.VECTOR_ONLY
            if p.out.kernel.cores is None:
                self._untyped.add(function)
            self._entries[signature, key] = function
            self.static_ub_bytes[function] = p.out.kernel.static_arrays[ctype.Space.UB].size
        return self._entries[signature, key]


def _uses_ub(kernel: tree.Function) -> bool:
    return any(
        isinstance(node, tree.Launch)
        or (isinstance(node, tree.BufferStart) and node.memory is Memory.UB)
        or (
            isinstance(node, tree.BufferStart)
            and type(node.type) is ctype.Pointer
            and node.type.space is ctype.Space.UB
        )
        for node in tree.reachable(*kernel.body)
    )


def _refuse_recursion(entry: tree.Function, recursive: dict[tree.Function, Location]) -> None:
    """Recursion is fine in `constexpr` code, as long as none is left for run time."""
    reached = [entry]
    for function in reached:
        if function in recursive:
            reason = f"`{function.name}` calls itself at run time"
            if function.context is not CodeContext.SIMT:
                reason += ", which a device cannot do either"
            raise unsupported(reason, recursive[function])
        for node in tree.walk(*function.body):
            if isinstance(node, tree.Call | tree.Launch) and node.function not in reached:
                reached.append(node.function)
