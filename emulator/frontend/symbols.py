"""What names stand for, and the scopes that hold them."""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from ascend_lang.emulator.frontend.cursor import Span
from ascend_lang.emulator.frontend.lexer import Token
from ascend_lang.emulator.ir.calls import Known
from ascend_lang.emulator.ir.ctype import Opaque, Space, Struct, Type
from ascend_lang.emulator.ir.tree import Expr
from ascend_lang.emulator.source import Location

if TYPE_CHECKING:
    from ascend_lang.emulator.frontend.parser import Parser

AUTO = Opaque("auto")
NULL = Opaque("nullptr_t")


@dataclass(frozen=True, slots=True)
class Qualified:
    """A type as it is written, with what the typed tree leaves out."""

    type: Type
    const: bool = False
    volatile: bool = False
    space: Space = Space.LOCAL
    reference: Literal["", "&", "&&"] = ""

    def __str__(self) -> str:
        words = ("const" * self.const, self.space.qualifier, f"{self.type}{self.reference}")
        return " ".join(word for word in words if word)


@dataclass(slots=True)
class Value:
    """A checked expression. It may be a whole struct or array in GM or UB, until it is loaded."""

    expr: Expr
    location: Location
    lvalue: bool = False
    const: bool = False

    @property
    def type(self) -> Type:
        return self.expr.type

    @property
    def assignable(self) -> bool:
        return self.lvalue and not self.const


@dataclass(eq=False, slots=True)
class Braces(Expr):
    """`{a, b}` or `{.x = a}`, until the type that it initialises is known."""

    items: list[Value]
    designators: list[Token | None]


@dataclass(eq=False, slots=True)
class UnionPart(Expr):
    """A struct or an array inside a union, until one of its scalars is picked."""

    bits: Expr  # the union's
    shift: Expr  # of the part's lowest bit


@dataclass(frozen=True)
class Placeholder(Opaque):
    """A template parameter, in a pattern from which it is to be deduced."""


@dataclass(frozen=True)
class Pattern(Opaque):
    """A template applied to placeholders, such as `LocalTensor<T>`."""

    arguments: tuple[Argument, ...]


@dataclass(frozen=True)
class TemplateParameter:
    name: str
    type: Span | None  # None for `typename`
    default: Span | None
    is_pack: bool = False


@dataclass(eq=False)
class FunctionDeclaration:
    name: Token
    scope: Scope
    words: frozenset[str]  # `static`, `constexpr`, `__aicore__`...
    template: list[TemplateParameter] | None
    result: Span
    parameters: Span
    position: int
    specialised: Span | None = None  # the arguments in `template <> void f<int>()`
    is_const: bool = False
    initializers: Span | None = None
    body: Span | None = None
    max_threads: Span | None = None
    mix: Span | None = None  # the cube and vector cores in `__mix__(...)`
    owner: Class | None = None
    is_outside: bool = False  # a method, defined after its class


class SignatureParameter(NamedTuple):
    name: Token | None
    type: Qualified
    default: Span | None


@dataclass(eq=False)
class Signature:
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


class Rank(enum.IntEnum):
    """How well an argument fits a parameter. Lower is better."""

    EXACT = 0
    ADDS_CONST = 1
    PROMOTION = 2
    CONVERSION = 3
    CONSTRUCTOR = 4


@dataclass(frozen=True)
class Functions:
    """All the functions that a name may mean, and the template arguments written after it."""

    name: str
    declared: tuple[FunctionDeclaration, ...] = ()
    vendor: tuple[str, ...] = ()  # full names
    arguments: tuple[Argument, ...] | None = None
    horizon: int = sys.maxsize  # declarations after this position are not candidates
    unqualified: bool = False  # so the arguments' namespaces are searched too

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False)
class ClassDefinition:
    name: str
    location: Location
    keyword: str
    body: Span | None
    bases: Span | None = None
    alignment: Span | None = None
    packing: Span | None = None  # the most that a field is aligned to


@dataclass(eq=False)
class FieldDeclaration:
    name: Token
    specifiers: Span
    declarator: Span
    initializer: Span | None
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
    needs_place: bool | None = None  # these two are worked out on first use
    needs_destruction: bool | None = None
    unnamed_member: Location | None = None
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
class Template:
    """A class, alias or variable template."""

    name: str
    parameters: list[TemplateParameter]
    scope: Scope
    body: ClassDefinition | Callable[[Parser], Symbol]
    specialisations: list[Specialisation] = field(default_factory=list)
    outside: list[OutsideMember] = field(default_factory=list)
    instances: dict[tuple[Argument, ...], Symbol] = field(default_factory=dict)


@dataclass(eq=False)
class Specialisation:
    parameters: list[TemplateParameter]
    pattern: Span
    body: ClassDefinition | Callable[[Parser], Symbol]


@dataclass(frozen=True)
class BuiltinTemplate:
    name: str
    apply: Callable[[tuple[Argument, ...], Location], Type]


@dataclass(eq=False)
class Lazy:
    """A declaration that is checked when device code first uses it, since host code may own it."""

    name: Token
    scope: Scope
    check: Callable[[Parser], Symbol]
    is_type: bool = False  # an alias, which C++ lets a file repeat
    result: Symbol | None = None
    in_progress: bool = False


@dataclass(frozen=True)
class Computed:
    """A name whose value depends on where it is used, such as `threadIdx`."""

    value: Callable[[Parser, Location], Value]


class Scope:
    def __init__(
        self,
        parent: Scope | None,
        prefix: str | None = None,
        vendor: Callable[[Scope, str], Symbol | None] | None = None,
    ) -> None:
        self.parent = parent
        self.prefix = prefix  # "AscendC::", for a namespace
        self.vendor = vendor  # supplies a namespace's built-in names
        self.owner: Class | None = None  # the class whose members these are
        self.symbols: dict[str, Symbol] = {}
        self.positions: dict[str, int] = {}  # where a namespace's names were declared
        self.used: list[tuple[Scope, int]] = []  # by `using namespace`, with its position
        self.types_at: dict[int, Symbol] = {}  # classes and enums, by where they are defined

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def __str__(self) -> str:
        return (self.prefix or "").removesuffix("::")


Symbol: TypeAlias = (
    Qualified
    | Value
    | Functions
    | Scope
    | Template
    | BuiltinTemplate
    | FieldDeclaration
    | Lazy
    | Computed
)
Argument: TypeAlias = Qualified | Known | Functions | Placeholder  # of a template
