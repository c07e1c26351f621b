"""One Ascend C source, and the typed trees of its kernels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ascend_lang.emulator.frontend import (
    classes,
    evaluator,
    functions,
    headers,
    initializers,
    keywords,
    launches,
    lexer,
    limits,
    outline,
    overloads,
    templates,
    vendor_names,
)
from ascend_lang.emulator.frontend.cursor import Span, Stream
from ascend_lang.emulator.frontend.parser import Builder, Frame, Kernel, Parser, Translation
from ascend_lang.emulator.frontend.preprocessor import preprocess
from ascend_lang.emulator.frontend.symbols import (
    Argument,
    FunctionDeclaration,
    Functions,
    Qualified,
    Scope,
    Signature,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, VendorLibrary
from ascend_lang.emulator.source import Location, unsupported
from ascend_lang.hardware.target import Target


@cache
def _built_in_header(name: str) -> Stream:
    tokens = lexer.tokens_of(headers.read(name), f"<{name}>")
    return Stream(tokens, tokens[0].location, built_in=True)


class TranslationUnit:
    """Reads a source, and checks every device function in it that is not a template."""

    def __init__(
        self,
        source: str | Path,
        defines: Mapping[str, object] | None,
        library: VendorLibrary,
        target: Target,
    ) -> None:
        root = Scope(None, "", partial(vendor_names.supply, library))
        self._translation = translation = Translation(library, target, root)
        self._entries: dict[Signature, tree.Function] = {}
        self._by_name: dict[str, tree.Function] = {}
        self._start = Location("<source>" if isinstance(source, str) else str(source), 1, 1)
        with limits.deep_stack():
            self._stream = preprocess(source, defines or {})
        with self._working():
            for header in headers.DECLARATIONS:
                outline.outline(self._parser(_built_in_header(header)))
            translation.built_in = dict(root.symbols)
            translation.functions.clear()
            outline.outline(self._parser(self._stream))
            self._kernels = [f for f in translation.functions if "__global__" in f.words and f.body]
            self._check_all()

    @property
    def entry_names(self) -> list[str]:
        return list(dict.fromkeys(f"{k.scope.prefix}{k.name.text}" for k in self._kernels))

    def entry(self, name: str) -> tree.Function:
        """The kernel of that name, which may carry a namespace and template arguments."""
        if name not in self._by_name:
            with self._working():
                self._by_name[name] = self._entry(self._signature(name))
        return self._by_name[name]

    def defaults(self, struct: ctype.Struct) -> tree.Aggregate:
        """A struct whose fields hold their initialisers, or else zero."""
        with self._working():
            p = self._parser(self._stream)
            value = initializers.without_constructors(p, struct, self._start)
            constant = evaluator.evaluate(self._translation, p.out.block, value)
        if not isinstance(constant, tree.Aggregate):
            raise unsupported(f"the initialisers of `{struct}` are not constants", self._start)
        return constant

    @contextmanager
    def _working(self) -> Iterator[None]:
        """One job of the parser, with fresh budgets and the stack that its limits can need."""
        self._translation.tokens = -2 * self._stream.length  # its own text is not charged
        self._translation.steps = 0
        try:
            with limits.deep_stack():
                yield
        except RecursionError:
            raise unsupported("nested templates of nested code are too deep", self._start) from None

    def _parser(self, stream: Stream, scope: Scope | None = None) -> Parser:
        return Parser(
            Span(stream, 0, stream.length),
            scope or self._translation.root,
            self._translation,
            Builder(Kernel(), CodeContext.SCALAR),
            Frame(Qualified(ctype.VOID)),
        )

    def _check_all(self) -> None:
        translation = self._translation
        for declaration in self._kernels:
            if declaration.template is None:
                self._entry(self._plain_signature(declaration))
        declarations = list(translation.functions)
        for class_ in translation.classes:
            body = class_.definition.body
            if body and any(token.text in keywords.DEVICE for token in body.tokens):
                classes.complete(self._parser(self._stream), class_, class_.definition.location)
                declarations += classes.methods(class_)
        for declaration in declarations:
            is_unused = declaration.body and declaration not in translation.checked
            if is_unused and declaration.template is None and declaration.words & keywords.DEVICE:
                self._check_unused(declaration)

    def _plain_signature(self, declaration: FunctionDeclaration) -> Signature:
        p, at = self._parser(self._stream), declaration.name.location
        signature = overloads.signature_of(p, declaration, {}, at)
        overloaded = (declaration.owner or declaration).scope.symbols.get(declaration.name.text)
        if isinstance(overloaded, Functions):
            overloads.definition(p, overloaded, signature, at)  # there must be just one
        return signature

    def _check_unused(self, declaration: FunctionDeclaration) -> None:
        p, at = self._parser(self._stream), declaration.name.location
        signature = self._plain_signature(declaration)
        if declaration.words & keywords.VECTOR_FUNCTIONS:
            launches.entry_point(p, signature, at)
        elif context := functions.context_of(declaration):
            functions.instance(p, signature, context, at, "static" not in declaration.words)

    def _signature(self, name: str) -> Signature:
        wanted = name.partition("<")[0].strip().removeprefix("::")
        found = [k for k in self._kernels if f"{k.scope.prefix}{k.name.text}" == wanted]
        found = found or [k for k in self._kernels if k.name.text == wanted]
        primaries = [kernel for kernel in found if kernel.template != []]
        if len(primaries) != 1:
            problem = "more than one kernel" if primaries else "no kernel"
            listed = ", ".join(self.entry_names) or "none"
            raise LookupError(f"there is {problem} named `{wanted}`; the kernels are: {listed}")
        declaration = primaries[0]
        p, at = self._parser(self._stream), declaration.name.location
        arguments = self._template_arguments(name, declaration) if "<" in name else ()
        given = templates.by_name(declaration.template or [], arguments, at)
        chosen = overloads.signature_of(p, declaration, given, at)
        return overloads.definition(p, Functions(wanted, tuple(found)), chosen, at)

    def _template_arguments(self, name: str, kernel: FunctionDeclaration) -> tuple[Argument, ...]:
        tokens = lexer.tokens_of(name, "<kernel name>")
        stream = Stream(tokens, self._start)
        stream.sees_all = True
        p = self._parser(stream, kernel.scope)
        while p.text != "<":
            p.take()
        arguments = templates.parse_arguments(p)
        p.finish()
        return arguments

    def _entry(self, signature: Signature) -> tree.Function:
        if signature not in self._entries:
            p = self._parser(self._stream)
            function = launches.entry_point(p, signature, signature.declaration.name.location)
            if p.out.kernel.recursive:
                _refuse_recursion(function, p.out.kernel.recursive)
            self._entries[signature] = function
        return self._entries[signature]


def _refuse_recursion(entry: tree.Function, recursive: dict[tree.Function, Location]) -> None:
    """Recursion is fine in `constexpr` code, as long as none is left for run time."""
    reached = [entry]
    for function in reached:
        if function in recursive:
            raise unsupported(f"`{function.name}` calls itself at run time", recursive[function])
        for node in tree.walk(*function.body):
            if isinstance(node, tree.Call | tree.Launch) and node.function not in reached:
                reached.append(node.function)
