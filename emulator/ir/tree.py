"""The typed tree: a program with nothing left to resolve.

Templates are instantiated, constants folded, overloads chosen and conversions explicit. Methods
are free functions, references are `Space.LOCAL` pointers, and a union is an unsigned integer.
Expressions never assign: `++`, `+=` and the like have become `Assign` statements, and an
`Intrinsic` that writes an operand is always the whole value of a statement.

A *place* (`Variable`, `Member`, `Item`, `Deref`, `Reinterpret`) is read where it stands as a
value. Structs and arrays have value semantics: assigning, passing or returning one copies it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, dataclass_transform

from ascend_lang.emulator.device_rules import Report
from ascend_lang.emulator.ir.calls import CallParameter, CodeContext, OperandUse
from ascend_lang.emulator.ir.ctype import Pointer, Space, TensorHandle, Type
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Memory

ThreadVariable: TypeAlias = Literal["threadIdx", "blockDim", "blockIdx", "gridDim"]


@dataclass_transform(eq_default=False)
class Node:
    """An expression or a statement. Each subclass is a dataclass that compares by identity."""

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or else `dataclass` takes long to write one
        dataclass(eq=False)(cls)


class Expr(Node):
    type: Type
    location: Location


class Constant(Expr):
    """Already wrapped or rounded to its type. An enum is an int, and a null pointer is 0."""

    value: bool | int | float | str


class Variable(Expr):
    """A local or a parameter. Every use is this same object; names need not be unique."""

    name: str
    address_taken: bool = False  # it, or a part of it, is under an `AddressOf`


class Member(Expr):
    """A field of a struct value. (A field in GM or UB is a `Deref`.)"""

    base: Expr
    index: int


class Item(Expr):
    """An item of an array value. (An item in GM or UB is a `Deref`.)"""

    base: Expr
    index: Expr


class Deref(Expr):
    """`*pointer`. In GM and UB its type is always a scalar or an enum."""

    pointer: Expr


class Reinterpret(Expr):
    """The same bits as another type of equal size: a place if it is `(RegTensor<U>&)register`."""

    operand: Expr


class Words(Reinterpret):
    """One of the two registers that hold 64-bit lanes: 0 has their low words, and 1 their high."""

    index: int


class AddressOf(Expr):
    """A `Space.LOCAL` pointer to a `Variable`, a `Member` or an `Item`."""

    place: Expr


class Offset(Expr):
    """`pointer + count`, in units of the pointee. `count` has any integer type."""

    pointer: Expr
    count: Expr


class BufferStart(Expr):
    """A pointer to the start of a buffer of `size` bytes, at byte `address` of its type's memory.

    If `address` is a pointer, the buffer starts there, in that pointer's memory.
    Pointers derived from it keep the buffer, for its bounds and its name. A `size` of None is the
    dynamic region, which runs to the end of the memory.
    """

    name: str
    address: Expr
    size: Expr | None
    has_slack: bool = False  # `size` elements may be accessed, as after `SetBufferLen`
    memory: Memory | None = None  # of a `LocalTensor`, whose type is the same in every memory


class GmTable(Expr):
    """A pointer to a constant array in GM, such as `constexpr __gm__ int a[2] = {1, 2}`."""

    name: str
    data: bytes
    element_bytes: int


class BytesLeft(Expr):
    """The bytes from a pointer to the end of its buffer."""

    pointer: Expr


class Convert(Expr):
    """C's conversion between scalars, enums and pointers. Pointer to pointer keeps the buffer."""

    operand: Expr


class Unary(Expr):
    """The operand has the result's type, which for `!` is bool."""

    operator: Literal["-", "~", "!"]
    operand: Expr


class Binary(Expr):
    """`+ - * / % & | ^ << >>`, a comparison, or `&&` and `||` (on bools, short-circuit).

    Both operands have one scalar type, except for a shift's count. `semantics/` says what each
    operator does. Pointers are compared as integers, by `Convert`.
    """

    operator: str
    left: Expr
    right: Expr
    wraps: bool = False  # a signed `+`, `-` or `*` that the text computes as unsigned


class Conditional(Expr):
    condition: Expr
    if_true: Expr
    if_false: Expr


class Aggregate(Expr):
    """A struct or an array, with a value for every field or item."""

    items: list[Expr]


class Undefined(Expr):
    """What a variable, or a part of one, holds if it has no initialiser."""


class Call(Expr):
    """A call within one context. Vector functions are entered by `Launch`."""

    function: "Function"
    arguments: list[Expr]


class Intrinsic(Expr):
    """A vendor call. An argument whose parameter is not `OperandUse.READ` is a place."""

    name: str
    instruction: Any  # from the library's `ResolvedCall`
    parameters: tuple[CallParameter, ...]
    arguments: list[Expr]


class ThreadValue(Expr):
    """A SIMT built-in variable, such as `threadIdx.x`. `axis` is 0, 1 or 2."""

    name: ThreadVariable
    axis: int


class Axis(NamedTuple):
    """An axis of one of the user's buffers. With a negative `number`, `name` is a size's text."""

    name: str
    number: int


class Checked(Expr):
    """`start`, after checking that `length` indices from there are below `size`. All are int64."""

    axis: Axis
    start: Expr
    length: Expr
    size: Expr


class Stmt(Node):
    location: Location
    is_for_checks = False  # in `ASCEND_LANG_FOR_CHECKS`, which a device leaves out


Block: TypeAlias = list[Stmt]


class Declare(Stmt):
    variable: Variable
    value: Expr
    scope_end: Stmt | None = None  # the last statement of its block, unless that is the function


class Assign(Stmt):
    place: Expr
    value: Expr


class Evaluate(Stmt):
    value: Expr


class If(Stmt):
    condition: Expr
    then: Block
    otherwise: Block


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


class Break(Stmt):
    pass


class Continue(Stmt):
    pass


class Return(Stmt):
    value: Expr | None


class Launch(Stmt):
    """Scalar code runs a vector function. `threads` is a SIMT function's x, y and z, as uint32.

    A pure SIMT kernel is one such launch with no `threads`, since the host gives those.
    `results` are the outer places that a `__VEC_SCOPE__` writes. Its function returns their values.
    """

    function: "Function"
    arguments: list[Expr]
    threads: list[Expr]
    results: list[Expr] = field(default_factory=list)


class MarkUndefined(Stmt):
    """`ASCEND_LANG_UNDEFINED`: `count` elements, from `pointer` on, now count as never written."""

    pointer: Expr
    count: Expr


class NoAutoSync(Stmt):
    """`ASCEND_LANG_NO_AUTO_SYNC`: the kernel does not count on the compiler's automatic flags."""


class CheckLanes(Stmt):
    """`ASCEND_LANG_CHECK_LANES`, on a mask, the sizes, and the indices' one or two 32-bit words."""

    axis: Axis
    operands: list[Expr]


class Assert(Stmt):
    """One of the text's `assert` macros, a trap, or a check that the emulator adds."""

    condition: Expr
    message: str
    kind: Literal["macro", "trap", "check", "alignment"] = "check"


class Print(Stmt):
    """`printf`. The text is `format % values`, by Python's rules; the values are scalars."""

    format: str
    values: list[Expr]


class Show(Stmt):
    """`ASCEND_LANG_SHOW`, with a format or a number. See execution/showing.py.

    In SIMD code the operands are `parts` masks, and then as many registers for each value.
    """

    what: str | int
    operands: list[Expr]
    parts: int


class BlockShape(NamedTuple):
    """How many cores of each kind run a block."""

    cube: int
    vector: int

    @property
    def size(self) -> int:
        return self.cube + self.vector

    def core_name(self, slot: int) -> str:
        """A block's cube core comes first."""
        return "the cube core" if slot < self.cube else f"vector core {slot - self.cube}"


VECTOR_ONLY, CUBE_ONLY, MIXED = BlockShape(0, 1), BlockShape(1, 0), BlockShape(1, 2)


@dataclass(eq=False)
class Function:
    """One instance of a function. No function calls itself, even through others."""

    name: str  # for messages: "Kernel<float>::Process"
    location: Location
    context: CodeContext
    parameters: list[Variable]
    result: Type
    body: Block = field(default_factory=list, repr=False)
    is_scope: bool = False  # it is a `__VEC_SCOPE__` block, and its parameters are what that uses
    max_threads: int | None = None  # from `__launch_bounds__`
    reports: list[Report] = field(default_factory=list)  # on what only its text shows
    cores: BlockShape = VECTOR_ONLY  # of a kernel
    on_cube: "Function | None" = None  # a mixed kernel, as its cube core's compiler reads it


def uses_cube(nodes: Iterable[Node]) -> bool:
    """Whether they have one of the cube's calls, memories or flags."""
    return any(
        (isinstance(node, Intrinsic) and node.instruction.uses_cube)
        or (isinstance(node, BufferStart) and node.memory not in (None, Memory.UB))
        or (isinstance(node, Expr) and isinstance(node.type, Pointer) and node.type.space.is_cube)
        for node in nodes
    )


def pointer_type(pointer: Expr) -> Pointer:
    assert isinstance(pointer.type, Pointer)
    return pointer.type


def space_of(place: Node) -> Space:
    """The address space that a place lies in. Only a `Deref` can be outside `Space.LOCAL`."""
    return pointer_type(place.pointer).space if isinstance(place, Deref) else Space.LOCAL


def is_in_memory(place: Node) -> bool:
    return space_of(place) is not Space.LOCAL


def is_tensor_element(node: Node) -> bool:
    """Whether it is a place that `GetValue`, `SetValue` or `()` of a tensor names."""
    return isinstance(node, Deref) and isinstance(node.pointer.type, TensorHandle)


def points_to_gm(node: Expr) -> bool:
    return isinstance(node.type, Pointer) and node.type.space is Space.GM


def points_to_volatile_gm(node: Expr) -> bool:
    return points_to_gm(node) and pointer_type(node).volatile


def root_of(place: Expr) -> Variable | None:
    """The variable that a place is a part of, unless it is reached through a pointer."""
    while isinstance(place, Member | Item | Reinterpret):
        place = place.operand if isinstance(place, Reinterpret) else place.base
    return place if isinstance(place, Variable) else None


def written_places(nodes: Iterable[Node]) -> Iterator[Expr]:
    for node in nodes:
        if isinstance(node, Assign):
            yield node.place
        elif isinstance(node, Launch):
            yield from node.results
        elif isinstance(node, Intrinsic):
            for parameter, argument in zip(node.parameters, node.arguments, strict=True):
                if parameter.access is not OperandUse.READ:
                    yield argument


def as_choice(logical: Binary) -> Conditional:
    """`a && b` as `a ? b : false`, or `a || b` as `a ? true : b`."""
    decided = Constant(logical.type, logical.location, logical.operator == "||")
    sides = (decided, logical.right) if decided.value else (logical.right, decided)
    return Conditional(logical.type, logical.location, logical.left, *sides)


def children(node: Node) -> Iterator[Node]:
    """The expressions and statements directly under a node. Callees are not entered."""
    for name, value in vars(node).items():
        if isinstance(value, list):
            yield from value
        elif isinstance(value, Expr) and name not in ("counter", "bound"):  # in `condition` too
            yield value


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes and all that is under them, parents first."""
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(list(children(node))))


def reachable(*nodes: Node) -> Iterator[Node]:
    """As `walk`, and then the bodies of the functions that the nodes call, each once."""
    pending, entered = [nodes], set()
    while pending:
        for node in walk(*pending.pop()):
            yield node
            if isinstance(node, Call) and node.function not in entered:
                entered.add(node.function)
                pending.append(tuple(node.function.body))
