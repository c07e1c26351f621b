"""The typed tree: a program with nothing left to resolve.

Templates are instantiated, constants folded, overloads chosen and conversions explicit. Methods
are free functions, references are `Space.LOCAL` pointers, and a union is an unsigned integer.
Expressions never assign: `++`, `+=` and the like have become `Assign` statements, and an
`Intrinsic` that writes an operand is always the whole value of a statement.

A *place* (`Variable`, `Member`, `Item`, `Deref`, `Reinterpret`) is read where it stands as a
value. Structs and arrays have value semantics: assigning, passing or returning one copies it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeAlias

from ascend_lang.emulator.ir.calls import CallParameter, CodeContext
from ascend_lang.emulator.ir.ctype import Type
from ascend_lang.emulator.source import Location


@dataclass(eq=False, slots=True)
class Expr:
    type: Type
    location: Location


@dataclass(eq=False, slots=True)
class Constant(Expr):
    """Already wrapped or rounded to its type. An enum is an int, and a null pointer is 0."""

    value: bool | int | float | str


@dataclass(eq=False, slots=True)
class Variable(Expr):
    """A local or a parameter. Every use is this same object; names need not be unique."""

    name: str
    address_taken: bool = False  # it, or a part of it, is under an `AddressOf`


@dataclass(eq=False, slots=True)
class Member(Expr):
    """A field of a struct value. (A field in GM or UB is a `Deref`.)"""

    base: Expr
    index: int


@dataclass(eq=False, slots=True)
class Item(Expr):
    """An item of an array value. (An item in GM or UB is a `Deref`.)"""

    base: Expr
    index: Expr


@dataclass(eq=False, slots=True)
class Deref(Expr):
    """`*pointer`. In GM and UB its type is always a scalar or an enum."""

    pointer: Expr


@dataclass(eq=False, slots=True)
class Reinterpret(Expr):
    """The same bits as another type of equal size: a place if it is `(RegTensor<U>&)register`."""

    operand: Expr


@dataclass(eq=False, slots=True)
class AddressOf(Expr):
    """A `Space.LOCAL` pointer to a `Variable`, a `Member` or an `Item`."""

    place: Expr


@dataclass(eq=False, slots=True)
class Offset(Expr):
    """`pointer + count`, in units of the pointee. `count` has any integer type."""

    pointer: Expr
    count: Expr


@dataclass(eq=False, slots=True)
class BufferStart(Expr):
    """A pointer to the start of a buffer of `size` bytes, at byte `address` of UB.

    Pointers derived from it keep the buffer, for its bounds and its name. A `size` of None is the
    dynamic region, which runs to the end of UB.
    """

    name: str
    address: Expr
    size: Expr | None


@dataclass(eq=False, slots=True)
class BytesLeft(Expr):
    """The bytes from a UB pointer to the end of its buffer."""

    pointer: Expr


@dataclass(eq=False, slots=True)
class Convert(Expr):
    """C's conversion between scalars, enums and pointers. Pointer to pointer keeps the buffer."""

    operand: Expr


@dataclass(eq=False, slots=True)
class Unary(Expr):
    """The operand has the result's type, which for `!` is bool."""

    operator: Literal["-", "~", "!"]
    operand: Expr


@dataclass(eq=False, slots=True)
class Binary(Expr):
    """`+ - * / % & | ^ << >>`, a comparison, or `&&` and `||` (on bools, short-circuit).

    Both operands have one scalar type, except for a shift's count. `semantics/` says what each
    operator does. Pointers are compared as integers, by `Convert`.
    """

    operator: str
    left: Expr
    right: Expr
    wraps: bool = False  # a signed `+`, `-` or `*` that the text computes as unsigned


@dataclass(eq=False, slots=True)
class Conditional(Expr):
    condition: Expr
    if_true: Expr
    if_false: Expr


@dataclass(eq=False, slots=True)
class Aggregate(Expr):
    """A struct or an array, with a value for every field or item."""

    items: list[Expr]


@dataclass(eq=False, slots=True)
class Undefined(Expr):
    """What a variable, or a part of one, holds if it has no initialiser."""


@dataclass(eq=False, slots=True)
class Call(Expr):
    """A call within one context. Vector functions are entered by `Launch`."""

    function: Function
    arguments: list[Expr]


@dataclass(eq=False, slots=True)
class Intrinsic(Expr):
    """A vendor call. An argument whose parameter is not `Access.READ` is a place."""

    name: str
    instruction: Any  # from the library's `Binding`
    parameters: tuple[CallParameter, ...]
    arguments: list[Expr]


@dataclass(eq=False, slots=True)
class ThreadValue(Expr):
    """A SIMT built-in variable, such as `threadIdx.x`. `axis` is 0, 1 or 2."""

    name: Literal["threadIdx", "blockDim", "blockIdx", "gridDim"]
    axis: int


class Axis(NamedTuple):
    """An axis of one of the user's buffers. With a negative `number`, `name` is a size's text."""

    name: str
    number: int


@dataclass(eq=False, slots=True)
class Checked(Expr):
    """`start`, after checking that `length` indices from there are below `size`. All are int64."""

    axis: Axis
    start: Expr
    length: Expr
    size: Expr


@dataclass(eq=False, slots=True)
class Stmt:
    location: Location


Block: TypeAlias = list[Stmt]


@dataclass(eq=False, slots=True)
class Declare(Stmt):
    variable: Variable
    value: Expr


@dataclass(eq=False, slots=True)
class Assign(Stmt):
    place: Expr
    value: Expr


@dataclass(eq=False, slots=True)
class Evaluate(Stmt):
    value: Expr


@dataclass(eq=False, slots=True)
class If(Stmt):
    condition: Expr
    then: Block
    otherwise: Block


@dataclass(eq=False, slots=True)
class Loop(Stmt):
    """`for (; condition; step) body`, which is every kind of loop. `Continue` goes to `step`.

    `counter` is set if the loop is `for (...; counter < bound; ++counter)`, where the body never
    writes the counter or `bound`, and `bound` reads no memory. `step` may hold a `Break`.
    """

    condition: Expr
    body: Block
    step: Block
    counter: Variable | None = None
    bound: Expr | None = None  # the right side of `condition`
    unroll: int | None = None  # from `#pragma unroll`; 0 asks for all of it


@dataclass(eq=False, slots=True)
class Break(Stmt):
    pass


@dataclass(eq=False, slots=True)
class Continue(Stmt):
    pass


@dataclass(eq=False, slots=True)
class Return(Stmt):
    value: Expr | None


@dataclass(eq=False, slots=True)
class Launch(Stmt):
    """Scalar code runs a vector function. `threads` is a SIMT function's x, y and z, as uint32."""

    function: Function
    arguments: list[Expr]
    threads: list[Expr]


@dataclass(eq=False, slots=True)
class MarkUndefined(Stmt):
    """`ASCEND_LANG_UNDEFINED`: `count` elements of UB, from `pointer` on, hold leftovers."""

    pointer: Expr
    count: Expr


@dataclass(eq=False, slots=True)
class CheckLanes(Stmt):
    """`ASCEND_LANG_CHECK_LANES`, on a mask, the sizes, and one or two words of the indices."""

    axis: Axis
    operands: list[Expr]


@dataclass(eq=False, slots=True)
class Assert(Stmt):
    condition: Expr
    message: str


@dataclass(eq=False, slots=True)
class Print(Stmt):
    """`printf`. The text is `format % values`, by Python's rules; the values are scalars."""

    format: str
    values: list[Expr]


@dataclass(eq=False, slots=True)
class Function:
    """One instance of a function. No function calls itself, even through others."""

    name: str  # for messages: "Kernel<float>::Process"
    location: Location
    context: CodeContext
    parameters: list[Variable]
    result: Type
    body: Block = field(default_factory=list, repr=False)
    max_threads: int | None = None  # from `__launch_bounds__`


def children(node: Expr | Stmt) -> Iterator[Expr | Stmt]:
    """The expressions and statements directly under a node. Callees are not entered."""
    for slot in fields(node):
        if slot.name in ("counter", "bound"):  # these repeat parts of a loop's condition
            continue
        value = getattr(node, slot.name)
        if isinstance(value, Expr | Stmt):
            yield value
        elif isinstance(value, list):
            yield from value


def walk(*nodes: Expr | Stmt) -> Iterator[Expr | Stmt]:
    """The nodes and all that is under them, parents first."""
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(list(children(node))))
