"""What the type checker asks about a vendor call, and the answer that it expects."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ascend_lang.emulator.ir.ctype import Enum, Scalar, Type


class CodeContext(enum.Enum):
    """The kind of code that a function holds."""

    SCALAR = "scalar code"  # __global__, __aicore__
    SIMD = "a SIMD vector function"  # __simd_vf__, __simd_callee__
    SIMT = "a SIMT vector function"  # __simt_vf__, __simt_callee__


@dataclass(frozen=True)
class Enumerator:
    type: Enum
    name: str
    value: int

    def __str__(self) -> str:
        return f"{self.type}::{self.name}" if self.type.scoped else self.name


@dataclass(frozen=True)
class ConstantStruct:
    """A constant struct, such as a `CastTrait`."""

    type: Type
    fields: tuple[tuple[str, "Known"], ...]

    def __getitem__(self, name: str) -> "Known":
        return dict(self.fields)[name]

    def __str__(self) -> str:
        return "{" + ", ".join(str(value) for _, value in self.fields) + "}"


Known: TypeAlias = bool | int | float | str | Enumerator | ConstantStruct  # at compile time
TemplateArgument: TypeAlias = Type | Known


@dataclass(frozen=True)
class Operand:
    type: Type  # arrays have decayed to pointers
    assignable: bool  # it may bind to a non-const reference
    value: Known | None  # if it is a constant


@dataclass(frozen=True)
class CallSite:
    name: str  # in full, aliases resolved: "AscendC::Reg::Add", "asc_add"
    template_arguments: tuple[TemplateArgument, ...]
    operands: tuple[Operand, ...]
    context: CodeContext


class OperandUse(enum.Enum):
    """What a call does with one of its arguments."""

    READ = "read"  # by value: the checker converts the argument to the parameter's type
    WRITE = "write"  # by reference: the argument must be assignable and of exactly that type
    UPDATE = "update"  # as WRITE, and the old value is read


@dataclass(frozen=True)
class CallParameter:
    type: Type
    access: OperandUse = OperandUse.READ


@dataclass(frozen=True)
class ResolvedCall:
    instruction: Any  # the library's own; the front end only passes it on to `tree.Intrinsic`
    parameters: tuple[CallParameter, ...]  # one for each operand
    result: Type
    value: Known | None = None  # set for a constexpr call, which is then replaced by it
    loop_counters: int = 0  # it also reads those of this many enclosing loops, innermost first
    counts_loops: bool = False  # it takes pairs of an index and a stride, one for each nearest loop


class CallError(Exception):
    """The call fits no form. The checker adds the location and raises a `SourceError`."""

    def __init__(self, reason: str, unsupported: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.unsupported = unsupported


# What a name of the library is: a type, a constant, a typed number, or a struct template.
Declared: TypeAlias = Type | Known | tuple[Scalar, int | float] | Callable[..., Type]
