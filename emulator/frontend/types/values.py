"""Types as they are written, and expressions once they are checked."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Opaque, Pointer, Space, Type
from ascend_lang.emulator.source import Location

AUTO = Opaque("auto")
DECLTYPE_AUTO = Opaque("auto")  # equal to `AUTO`, and told apart with `is`
NULL = Opaque("nullptr_t")
UNSIZED = -1  # the length of `T name[]`
Reference: TypeAlias = Literal["", "&", "&&"]


@dataclass(frozen=True, slots=True)
class Qualified:
    """A type as it is written, with the qualifiers that the typed tree leaves out."""

    type: Type
    const: bool = False
    volatile: bool = False
    space: Space = Space.LOCAL
    reference: Reference = ""

    @property
    def stored(self) -> Type:
        """The type in the typed tree, where a reference is a pointer."""
        if self.reference and self.type != AUTO:
            return Pointer(self.type, self.space, self.const)
        return self.type

    def __hash__(self) -> int:
        return hash(self.type)  # long lists of types are hashed often, and qualifiers seldom differ

    def __str__(self) -> str:
        words = ("const" * self.const, self.space.qualifier, f"{self.type}{self.reference}")
        return " ".join(word for word in words if word)


@dataclass
class Declaration:
    """A parsed declaration, without its initial value."""

    type: Qualified
    words: frozenset[str]  # its specifiers: `static`, `constexpr`, `__ubuf__`...
    name: Token | None = None
    alignment: int = 1


@dataclass(slots=True)
class CValue:
    """A checked expression. It may be a whole struct or array in GM or UB, until it is loaded."""

    expr: tree.Expr
    location: Location
    lvalue: bool = False
    const: bool = False
    expiring: bool = False  # a place that `&&` binds to and `&` does not, as from `std::move`
    declared: Qualified | None = None  # for `decltype`, where the above do not tell it

    @property
    def type(self) -> Type:
        return self.expr.type

    @property
    def assignable(self) -> bool:
        return self.lvalue and not self.const


Arguments: TypeAlias = list[CValue] | None  # of an initialisation: None in `T x;`


def types_of(arguments: list[CValue]) -> str:
    """For a message: `(int32_t, float)`."""
    return f"({', '.join(str(argument.type) for argument in arguments)})"


def void(at: Location) -> CValue:
    """What an expression with no value gives."""
    return CValue(tree.Undefined(ctype.VOID, at), at)


def placeholder(type_: Qualified, at: Location) -> CValue:
    """A value of that type, for code that is checked but never runs, as in `decltype`."""
    if not type_.reference:
        return CValue(tree.Undefined(type_.type, at), at)
    place = tree.Deref(type_.type, at, tree.Undefined(type_.stored, at))
    return CValue(place, at, True, type_.const, expiring=type_.reference == "&&")


def category_of(value: CValue) -> Qualified:
    """What `decltype` gives for an expression that is not just a name."""
    if not value.lvalue:
        return Qualified(value.type)
    reference: Reference = "&&" if value.expiring else "&"
    return Qualified(value.type, value.const, False, tree.space_of(value.expr), reference)


class Braces(tree.Expr):
    """`{a, b}` or `{.x = a}`, until the type that it initialises is known."""

    items: list[CValue]
    designators: list[Token | None]


class UnionPart(tree.Expr):
    """A struct or an array inside a union, until one of its scalars is picked."""

    bits: tree.Expr  # the union's
    shift: tree.Expr  # of the part's lowest bit
