"""What names stand for, and the scopes that hold them. A `TokenSpan` here is not yet parsed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from ascend_lang.emulator.frontend.preprocess.cursor import Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified
from ascend_lang.emulator.ir.calls import Known
from ascend_lang.emulator.ir.ctype import Opaque, Struct, Type
from ascend_lang.emulator.source import Location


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


@dataclass(frozen=True)
class TemplatePattern(Opaque):
    """A template applied to wildcards, such as `LocalTensor<T>`."""

    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    type: TokenSpan | None  # None for `typename`
    default: TokenSpan | None
    is_pack: bool = False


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
    initializers: TokenSpan | None = None  # a constructor's `: a(1), b{2}`
    body: TokenSpan | None = None
    max_threads: TokenSpan | None = None  # in `__launch_bounds__(...)`
    mix: TokenSpan | None = None  # the cube and vector cores in `__mix__(...)`
    owner: Class | None = None
    is_outside: bool = False  # a method, defined after its class


class SignatureParameter(NamedTuple):
    name: Token | None
    type: Qualified
    default: TokenSpan | None


@dataclass(eq=False)
class BoundSignature:
    """A function with its template arguments bound."""

    declaration: FunctionDeclaration
    scope: Scope
    arguments: tuple[Argument, ...]
    parameters: list[SignatureParameter]
    result: Qualified

    @property
    def is_built_in(self) -> bool:
        return self.declaration.parameters.stream.built_in

    def __str__(self) -> str:
        owner = self.declaration.owner
        name = f"{owner}::" * (owner is not None) + self.declaration.name.text
        return f"{name}<{', '.join(map(str, self.arguments))}>" if self.arguments else name


@dataclass(frozen=True)
class OverloadSet:
    """All the functions that a name may mean, and the template arguments written after it."""

    name: str
    declared: tuple[FunctionDeclaration, ...] = ()
    vendor: tuple[str, ...] = ()  # full names
    arguments: tuple[Argument, ...] | None = None
    last_visible: int = sys.maxsize  # declarations after this position are not candidates
    unqualified: bool = False  # so the arguments' namespaces are searched too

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


@dataclass(eq=False, kw_only=True)
class Class(Struct):
    """A struct, class or union of the program. A base class is its first field."""

    definition: ClassDefinition = field(repr=False)
    scope: Scope = field(repr=False)
    state: Literal["declared", "outlined", "completing", "complete"] = "declared"
    template: Template | None = None
    base: Class | None = None
    members: list[FieldDeclaration] = field(default_factory=list, repr=False)
    member_types: dict[str, Qualified] = field(default_factory=dict, repr=False)
    private: set[str] = field(default_factory=set, repr=False)
    has_friends: bool = False
    is_constructed_in_place: bool | None = None  # these two are worked out on first use
    needs_destruction: bool | None = None
    unnamed_member: Location | None = None  # of an anonymous struct or union in it
    template_symbols: list[Symbol] = field(default_factory=list, repr=False)  # its arguments
    outside: list[OutsideMember] = field(default_factory=list, repr=False)

    @property
    def is_union(self) -> bool:
        return self.definition.keyword == "union"


@dataclass(eq=False)
class OutsideMember:
    """A method that is defined after its class, with its own names for the class's parameters."""

    declaration: FunctionDeclaration
    class_parameters: list[TemplateParameter]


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
    instances: dict[tuple[Argument, ...], Symbol] = field(default_factory=dict)


@dataclass(eq=False)
class Specialisation:
    parameters: list[TemplateParameter]
    pattern: TokenSpan  # the `T, 1` in `template <typename T> struct S<T, 1>`
    body: ClassDefinition | Definition


@dataclass(frozen=True)
class BuiltinTemplate:
    name: str
    apply: Callable[[tuple[Argument, ...], Location], Type]


@dataclass(frozen=True)
class BuiltinVariable:
    """A name whose value depends on where it is used, such as `threadIdx`."""

    name: str


@dataclass(eq=False)
class GlobalBuffer:
    """A `__ubuf__` variable outside functions. Each kernel that uses it gives it an address."""

    declaration: Declaration
    definition: VariableDefinition


@dataclass(eq=False, repr=False)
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
)
Argument: TypeAlias = Qualified | Known | OverloadSet | Wildcard  # of a template
