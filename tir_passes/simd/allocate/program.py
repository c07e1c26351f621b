"""A SIMD function as instructions on virtual registers: legalisation's working form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.hardware.isa import Instruction


@dataclass(eq=False)
class Register:
    """A vector register, or a mask register if `element` is bool."""

    element: ElementType
    name: str | None = None
    depth: int = 0  # how many loops and branches enclose the step that writes it
    source: "Step | None" = None  # that step, unless several write it
    splat: ir.Expr | None = None  # the scalar that every lane holds, if there is one

    @property
    def is_mask(self) -> bool:
        return self.element is BOOL


class Operand(NamedTuple):
    """A register, whose bytes are read or written as `element`."""

    register: Register
    element: ElementType

    @classmethod
    def of(cls, register: Register) -> "Operand":
        return cls(register, register.element)

    def viewed_as(self, element: ElementType) -> "Operand":
        return Operand(self.register, element)


@dataclass(eq=False)
class Step:
    """`instruction<template>(outputs, args)`. An argument is an `Operand` or scalar TIR."""

    instruction: Instruction
    template: tuple[str, ...]
    outputs: tuple[Operand, ...]
    args: tuple[Any, ...]
    span: ir.Span | None = None
    pure: bool = True  # its outputs follow from its arguments alone
    has_effect: bool = False  # it stays even if nothing reads its outputs
    accumulates: bool = False  # it also reads its first output
    fusible: tuple[Operand, Operand] | None = None  # both operands as registers, if it may fuse

    def reads(self) -> list[Register]:
        operands = (*self.outputs[: self.accumulates], *self.args)
        return [arg.register for arg in operands if isinstance(arg, Operand)]

    def writes(self) -> list[Register]:
        return [output.register for output in self.outputs]

    def replace(self, registers: dict[Register, Register]) -> None:
        def replaced(arg: Any) -> Any:
            if isinstance(arg, Operand) and arg.register in registers:
                return Operand(registers[arg.register], arg.element)
            return arg

        self.outputs = tuple(map(replaced, self.outputs))
        self.args = tuple(map(replaced, self.args))


@dataclass(eq=False)
class Loop:
    header: tirx.For  # its body is ignored
    body: "Block" = field(default_factory=list)
    is_short: bool = False  # it cannot run more often than a 16-bit counter counts
    may_stream: bool = False  # it is innermost, repeats, and holds no barrier
    load_streams: int = 0
    store_streams: int = 0


@dataclass(eq=False)
class Branch:
    header: tirx.IfThenElse
    body: "Block" = field(default_factory=list)
    otherwise: "Block" = field(default_factory=list)


@dataclass(eq=False)
class Scalar:
    """A statement that touches no register."""

    stmt: tirx.Stmt


Block = list[Step | Loop | Branch | Scalar]


def assign(variable: ir.Expr, value: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    """`variable = value`. TIR has no mask or pointer type, so a call takes the variable's."""
    if isinstance(value, ir.Call):
        value = ir.Call(value.op, value.args, attrs=value.attrs, ret_ty=variable.ty)
    return tirx.BufferStore(variable.source, value, variable.indices, span)


def blocks(block: Block) -> Iterator[Block]:
    """`block` and every block inside it."""
    yield block
    for node in block:
        if isinstance(node, Loop | Branch):
            yield from blocks(node.body)
        if isinstance(node, Branch):
            yield from blocks(node.otherwise)


def steps(block: Block) -> Iterator[Step]:
    """Every step, in program order."""
    for node in block:
        if isinstance(node, Step):
            yield node
        elif not isinstance(node, Scalar):
            yield from steps(node.body)
            if isinstance(node, Branch):
                yield from steps(node.otherwise)
