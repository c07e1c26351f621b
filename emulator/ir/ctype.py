"""The C types of the typed tree. They compare by value, except structs and enums."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.hardware import dtypes
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.hardware.target import Memory


class Space(enum.Enum):
    """An address space: the qualifier that names it in the text, and the memory that it lies in."""

    LOCAL = "", None  # a variable of the program, or a part of one
    GM = "__gm__", Memory.GM
    UB = "__ubuf__", Memory.UB
    L1 = "__cbuf__", Memory.L1
    L0A = "__ca__", Memory.L0A
    L0B = "__cb__", Memory.L0B
    L0C = "__cc__", Memory.L0C
    BT = "__biasbuf__", Memory.BT
    FB = "__fbuf__", Memory.FB

    def __init__(self, qualifier: str, memory: Memory | None) -> None:
        self.qualifier = qualifier
        self.memory = memory
        self.is_cube = memory not in (None, Memory.GM, Memory.UB)


@dataclass(frozen=True)
class Void:
    def __str__(self) -> str:
        return "void"


@dataclass(frozen=True)
class Scalar:
    element: ElementType

    def __str__(self) -> str:
        return self.element.c_name


@dataclass(frozen=True, eq=False)
class Enum:
    """At run time, an enum's value is a plain integer."""

    name: str  # unqualified: "HardEvent"
    underlying: Scalar
    scoped: bool
    members: dict[str, int] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Pointer:
    pointee: "Type"
    space: Space
    const: bool = False
    volatile: bool = False

    def __str__(self) -> str:
        words = ("const" * self.const, self.space.qualifier, f"{self.pointee}*")
        return " ".join(word for word in words if word)


@dataclass(frozen=True)
class TensorHandle(Pointer):
    """A `GlobalTensor`, or in any other memory a `LocalTensor`. At run time it is a pointer."""

    def __str__(self) -> str:
        return f"{'Global' if self.space is Space.GM else 'Local'}Tensor<{self.pointee}>"


@dataclass(frozen=True)
class Array:
    item: "Type"
    length: int

    def __str__(self) -> str:
        return f"{self.item}[{self.length}]"


@dataclass(frozen=True)
class Field:
    name: str
    type: "Type"
    offset: int
    default: Any = None  # a `calls.Known`, in the vendor's structs


@dataclass(eq=False)
class Struct:
    name: str  # unqualified: "DataCopyExtParams"
    arguments: tuple[object, ...] = ()  # of the template that it came from
    fields: tuple[Field, ...] = field(default=(), repr=False)
    size: int = 1
    alignment: int = 1

    @cached_property
    def scalar_count(self) -> int:
        return max(1, sum(scalar_count(member.type) for member in self.fields))

    def __str__(self) -> str:
        arguments = ", ".join(map(str, self.arguments))
        return f"{self.name}<{arguments}>" if arguments else self.name


@dataclass(frozen=True)
class Register:
    """`RegTensor<T>`; `count` is 2 with `RegTraitNumTwo`."""

    element: ElementType
    count: int = 1

    def __str__(self) -> str:
        return f"RegTensor<{self.element.c_name}{', RegTraitNumTwo' * (self.count == 2)}>"


@dataclass(frozen=True)
class Opaque:
    """A register that has no element type, or another value that only vendor calls look into."""

    name: str

    def __str__(self) -> str:
        return self.name


Type: TypeAlias = Void | Scalar | Enum | Pointer | Array | Struct | Register | Opaque

VOID = Void()
BOOL = Scalar(dtypes.BOOL)
S8, S16, S32, S64 = map(Scalar, (dtypes.S8, dtypes.S16, dtypes.S32, dtypes.S64))
U8, U16, U32, U64 = map(Scalar, (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.U64))
F16, BF16, F32 = map(Scalar, (dtypes.F16, dtypes.BF16, dtypes.F32))
F64 = Scalar(ElementType("float64", "double", "float", np.dtype(np.float64)))
UNSIGNED = {1: U8, 2: U16, 4: U32, 8: U64}  # by size

MASK = Opaque("MaskReg")
ADDRESS_REGISTER = Opaque("AddrReg")
UNALIGNED = Opaque("UnalignReg")  # the vendor's `UnalignRegForLoad` and `...ForStore` are this type
STRING = Opaque("string literal")
BRACES = Opaque("braced list")  # an argument written `{...}`; it takes its parameter's type

POINTER_BYTES = 8


def element_of(type_: Type) -> ElementType | None:
    """How a number or an enum is held. None for any other type."""
    if isinstance(type_, Scalar):
        return type_.element
    return type_.underlying.element if isinstance(type_, Enum) else None


def size_of(type_: Type) -> int:
    match type_:
        case Scalar(element) | Enum(underlying=Scalar(element)):
            return element.bytes
        case Array(item, length):
            return size_of(item) * length
        case Struct():
            return type_.size
        case Register(count=count):
            return REGISTER_BYTES * count
        case Void():
            return 1
    return REGISTER_BYTES // 8 if type_ == MASK else POINTER_BYTES


def alignment_of(type_: Type) -> int:
    item = innermost_item(type_)
    return item.alignment if isinstance(item, Struct) else size_of(item)


def part_types(type_: Type) -> list[Type]:
    """The types of a struct's fields or of an array's items."""
    if isinstance(type_, Array):
        return [type_.item] * type_.length
    return [member.type for member in type_.fields] if isinstance(type_, Struct) else []


def scalar_count(type_: Type) -> int:
    if isinstance(type_, Array):
        return type_.length * scalar_count(type_.item)
    return type_.scalar_count if isinstance(type_, Struct) else 1


def is_register(type_: Type) -> bool:
    """Whether it lives in the SIMD unit."""
    specials = (MASK, ADDRESS_REGISTER, UNALIGNED)
    return isinstance(type_, Register) or type_ in specials


def innermost_item(type_: Type) -> Type:
    """`T` for `T[2][3]`, and for `T` itself."""
    return innermost_item(type_.item) if isinstance(type_, Array) else type_


def leaf_types(type_: Type) -> Iterator[Type]:
    """The types that it is made of, inside all structs and arrays."""
    if isinstance(item := innermost_item(type_), Struct):
        for member in item.fields:
            yield from leaf_types(member.type)
    else:
        yield item


def is_plain_data(type_: Type) -> bool:
    """Whether it is made of numbers alone."""
    return all(isinstance(leaf, Scalar | Enum) for leaf in leaf_types(type_))


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def struct_of(
    name: str, members: Iterable[tuple[str, Type, object]], arguments: tuple[object, ...] = ()
) -> Struct:
    """A struct with C's layout, from each member's name, type and default value (or None)."""
    fields, end, alignment = [], 0, 1
    for member, type_, default in members:
        offset = round_up(end, alignment_of(type_))
        fields.append(Field(member, type_, offset, default))
        end = offset + size_of(type_)
        alignment = max(alignment, alignment_of(type_))
    return Struct(name, arguments, tuple(fields), round_up(max(end, 1), alignment), alignment)
