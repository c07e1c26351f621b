"""What names stand for, and the scopes that hold them. A `TokenSpan` here is not yet parsed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, TypeAlias

from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified, Reference
from ascend_lang.emulator.ir.calls import Known
from ascend_lang.emulator.ir.ctype import Opaque, Struct, Type
from ascend_lang.emulator.source import Location, SourceError, unsupported

_LONGEST_NAME = 240


def _cut(name: str) -> str:
    """The name of an instance, cut short. That of `Pair<T, T>` doubles with each level."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}...>"


class AliasDefinition(NamedTuple):
    """`using name = type`, or with a declarator `typedef type declarator`."""

    type: TokenSpan
    declarator: TokenSpan | None = None


class VariableDefinition(NamedTuple):
    specifiers: TokenSpan
    rest: TokenSpan  # the declarator and the initial value


class UsingDeclaration(NamedTuple):
    """`using a::b`, or `namespace name = a::b`."""

    target: TokenSpan
    is_namespace: bool = False


class EnumDefinition(NamedTuple):
    name: str
    scoped: bool
    underlying: TokenSpan | None
    body: TokenSpan


class EnumeratorDefinition(NamedTuple):
    """A member of an unscoped enum, as a name in the scope around the enum."""

    enum: tuple[Stream, int]  # its key in that scope's `types_at`
    name: Token


Definition: TypeAlias = (
    AliasDefinition | VariableDefinition | UsingDeclaration | EnumDefinition | EnumeratorDefinition
)


@dataclass(frozen=True)
class Wildcard(Opaque):
    """A template parameter, in a pattern from which it is to be deduced."""

    is_pack: bool = False


NOT_DEDUCED = Wildcard("(not deduced)")  # a part of a pattern such as `typename T::Item`


@dataclass(frozen=True)
class TemplatePattern(Opaque):
    """A template applied to wildcards, such as `LocalTensor<T>`. `T[N]` has no template."""

    arguments: tuple[Argument, ...]
    template: AnyTemplate | Wildcard | None = None


@dataclass(frozen=True)
class DeducedClass(Opaque):
    """A variable's type, if it names a template and leaves the arguments to the initial value."""

    template: AnyTemplate


@dataclass(frozen=True)
class NamedOnly(Opaque):
    """An element type that has no emulation. Code may still compare types with it."""

    def refusal(self, at: Location) -> SourceError:
        return unsupported(f"`{self}` is an element type that has no emulation", at)


@dataclass(frozen=True)
class Expansion:
    """A pattern followed by `...`, which matches any number of arguments."""

    pattern: Argument


@dataclass(frozen=True)
class Pack:
    """The arguments of a template's parameter pack."""

    items: tuple[Argument, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.items))


@dataclass(eq=False)
class PackName:
    """What the name of a pack stands for: types, constants or a function's parameters."""

    items: list[Symbol]
    is_open: bool = False  # in a pattern: its last item stands for any number of them


@dataclass(eq=False)
class PackCursor:
    """The item that the names of packs stand for, while the pattern before a `...` is parsed."""

    index: int = 0
    length: int | None = None  # known once a pack has been named
    is_open: bool = False


class Number(int):
    """An integer as a template argument. It keeps its type, for an `auto` parameter."""

    type: Type


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    type: TokenSpan | None  # None for `typename`, and for a template
    default: TokenSpan | None
    is_pack: bool = False
    is_template: bool = False

    @cached_property
    def is_auto(self) -> bool:
        return self.type is not None and any(token.text == "auto" for token in self.type.tokens)


@dataclass(eq=False)
class FunctionDeclaration:
    name: Token
    scope: Scope
    words: frozenset[str]  # `static`, `constexpr`, `__aicore__`...
    template: list[TemplateParameter] | None  # empty for `template <>`
    result: TokenSpan
    parameters: TokenSpan
    position: int  # see `Checker.position`
    specialised: TokenSpan | None = None  # the arguments in `template <> void f<int>()`
    is_const: bool = False
    needs_rvalue: bool = False  # a method with `&&` after its parameters
    initializers: TokenSpan | None = None  # a constructor's `: a(1), b{2}`
    body: TokenSpan | None = None
    max_threads: TokenSpan | None = None  # in `__launch_bounds__(...)`
    mix: TokenSpan | None = None  # the cube and vector cores in `__mix__(...)`
    owner: Class | None = None
    is_outside: bool = False  # a method, defined after its class
    is_member_specialisation: bool = False  # `template <> void S<int>::f() {...}`
    closure: Closure | None = None  # of a lambda


@dataclass(eq=False)
class Closure:
    """What a lambda has captured. `this` is a name like any other."""

    fields: dict[str, FieldDeclaration | list[FieldDeclaration]]  # a list for a pack
    home: object = None  # the function that it must be inlined in, if it has no fields to refer by


class WrittenParameter(NamedTuple):
    span: TokenSpan
    default: TokenSpan | None
    is_pack: bool


class ParameterList(NamedTuple):
    listed: list[WrittenParameter]
    has_ellipsis: bool  # C's `...`, which takes any further arguments


class SignatureParameter(NamedTuple):
    name: Token | None
    type: Qualified
    default: TokenSpan | None
    is_from_pack: bool = False


@dataclass(eq=False)
class BoundSignature:
    """A function with its template arguments bound."""

    declaration: FunctionDeclaration
    scope: Scope
    arguments: tuple[Argument, ...]
    parameters: list[SignatureParameter]
    result: Qualified
    pack_names: list[Token] = field(default_factory=list)  # of its parameter packs
    definition: BoundSignature | None = None  # the declaration with the body, once that is found
    reference: Reference = ""  # of the result. With `auto`, the body decides
    constant: CValue | None = None  # the result, if it is `constexpr` and takes nothing

    @property
    def is_built_in(self) -> bool:
        return self.declaration.parameters.stream.built_in

    def __str__(self) -> str:
        owner = self.declaration.owner
        name = f"{owner}::" * (owner is not None) + self.declaration.name.text
        return _cut(f"{name}<{', '.join(map(str, self.arguments))}>") if self.arguments else name


@dataclass(frozen=True)
class OverloadSet:
    """All the functions that a name may mean, and the template arguments written after it."""

    name: str
    declared: tuple[FunctionDeclaration, ...] = ()
    vendor: tuple[str, ...] = ()  # full names
    arguments: tuple[Argument, ...] | None = None
    last_visible: int = sys.maxsize  # declarations after this position are not candidates
    unqualified: bool = False  # so the arguments' namespaces are searched too
    imported: tuple[Lazy, ...] = ()  # `using a::name` declarations, which may add to it

    def __str__(self) -> str:
        return self.name


@dataclass(slots=True)
class Invocation:
    """A call as it is written, before an overload is chosen."""

    functions: OverloadSet
    arguments: list[CValue]
    at: Location
    this: CValue | None = None  # the object, for a method

    @property
    def template_arguments(self) -> tuple[Argument, ...]:
        return self.functions.arguments or ()


@dataclass(eq=False)
class ClassDefinition:
    name: str
    location: Location
    keyword: str  # `struct`, `class` or `union`
    body: TokenSpan | None  # None if it is only declared
    bases: TokenSpan | None = None
    alignment: TokenSpan | None = None
    packing: TokenSpan | None = None  # the most that a field is aligned to


@dataclass(eq=False)
class FieldDeclaration:
    name: Token
    specifiers: TokenSpan
    declarator: TokenSpan
    initializer: TokenSpan | None
    owner: Class


class ClassLoader(Protocol):
    """Reads a class's definition, as far as its uses need. Naming a class needs none of it."""

    def outline(self, class_: Class) -> None:
        """Find its bases, and enter its members into its scope."""

    def complete(self, class_: Class) -> None:
        """Lay it out too, unless that is under way or it has no definition."""


@dataclass(eq=False, kw_only=True)
class Class(Struct):
    """A struct, class or union of the program. Its base classes are its first fields."""

    definition: ClassDefinition = field(repr=False)
    scope: Scope = field(repr=False)
    loader: ClassLoader = field(repr=False)
    state: Literal["declared", "outlining", "outlined", "completing", "complete"] = "declared"
    template: Template | None = None
    specialisation: Specialisation | None = None  # which its definition comes from
    bases: list[Class] = field(default_factory=list)
    dependent_bases: list[Class] = field(default_factory=list)  # plain names skip these at first
    inherits_constructors: Class | None = None  # `using Base::Base;`
    is_plain: bool = True  # C could declare it
    data_size: int = 0  # the bytes that a class derived from it must leave alone
    members: list[FieldDeclaration] = field(default_factory=list, repr=False)
    member_types: dict[str, Qualified] = field(default_factory=dict, repr=False)
    private: set[str] = field(default_factory=set, repr=False)
    mutable: set[FieldDeclaration] = field(default_factory=set, repr=False)
    has_friends: bool = False
    is_constructed_in_place: bool | None = None  # these two are worked out on first use
    needs_destruction: bool | None = None
    # If it is an anonymous struct or union in a class, the hidden field that holds it.
    anonymous_field: FieldDeclaration | None = field(default=None, repr=False)
    outside: list[OutsideMember] = field(default_factory=list, repr=False)

    @property
    def is_union(self) -> bool:
        return self.definition.keyword == "union"

    @cached_property
    def _spelling(self) -> str:
        return _cut(super().__str__())

    def __str__(self) -> str:
        return self._spelling


@dataclass(eq=False)
class OutsideMember:
    """A method that is defined after its class, with its own names for the class's parameters."""

    declaration: FunctionDeclaration
    class_parameters: list[TemplateParameter]
    pattern: TokenSpan | None = None  # the `T, 1` in `void S<T, 1>::f()`


@dataclass(eq=False)
class Lazy:
    """A declaration that is parsed when device code first uses it, since it may be host code."""

    name: Token
    scope: Scope
    definition: Definition
    result: Symbol | None = None
    in_progress: bool = False


@dataclass(eq=False)
class Template:
    """A class, alias or variable template."""

    name: str
    parameters: list[TemplateParameter]
    scope: Scope
    body: ClassDefinition | Definition
    specialisations: list[Specialisation] = field(default_factory=list)
    outside: list[OutsideMember] = field(default_factory=list)
    guides: list[FunctionDeclaration] = field(default_factory=list)  # `S(T) -> S<T>;`
    winners: dict[object, Specialisation] = field(default_factory=dict)  # among those that all fit
    instances: dict[object, Symbol] = field(default_factory=dict, repr=False)  # by arguments

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class Specialisation:
    parameters: list[TemplateParameter]
    pattern: TokenSpan  # the `T, 1` in `template <typename T> struct S<T, 1>`
    body: ClassDefinition | Definition


@dataclass(frozen=True)
class BuiltinTemplate:
    name: str
    apply: Callable[[tuple[Argument, ...], Location], Type] = field(compare=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Unavailable:
    """A name that hides others but cannot be used, such as a variable that a lambda left out."""

    reason: str


@dataclass(frozen=True)
class BuiltinVariable:
    """A name whose value depends on where it is used, such as `threadIdx`."""

    name: str


@dataclass(eq=False)
class GlobalBuffer:
    """A `__ubuf__` variable outside functions. Each kernel that uses it gives it an address."""

    declaration: Declaration
    definition: VariableDefinition


@dataclass(eq=False, repr=False, slots=True)
class Scope:
    """The names of one namespace, class, block or template parameter list."""

    parent: Scope | None
    prefix: str | None = None  # "AscendC::", for a namespace
    vendor: Callable[[Scope, str], Symbol | None] | None = None  # supplies its built-in names
    owner: Class | None = None  # the class whose members these are
    symbols: dict[str, Symbol] = field(default_factory=dict)
    positions: dict[str, int] = field(default_factory=dict)  # where a namespace declared each name
    used: list[tuple[Scope, int]] = field(default_factory=list)  # `using namespace`, and where
    on_demand: dict[str, Callable[[], None]] = field(default_factory=dict)  # each declares its name
    types_at: dict[tuple[Stream, int], Symbol] = field(default_factory=dict)  # classes and enums
    cursor: PackCursor | None = None  # if it is the scope of a pack expansion
    is_pattern: bool = False  # some of the names here or further out are wildcards

    def __post_init__(self) -> None:
        self.is_pattern = self.parent is not None and self.parent.is_pattern

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def __str__(self) -> str:
        return (self.prefix or "").removesuffix("::")


AnyTemplate: TypeAlias = Template | BuiltinTemplate
Symbol: TypeAlias = (
    Qualified
    | CValue
    | OverloadSet
    | Scope
    | AnyTemplate
    | FieldDeclaration
    | Lazy
    | BuiltinVariable
    | GlobalBuffer
    | PackName
    | Unavailable
)
# Of a template. A wildcard for a type is inside a `Qualified`.
Argument: TypeAlias = Qualified | Known | OverloadSet | AnyTemplate | Pack | Wildcard | Expansion
