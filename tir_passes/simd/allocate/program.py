"""The machine form of a SIMD function: loops and branches around ops on virtual registers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.hardware.isa import INTEGERS, IRREGULAR, MASKS, VectorInstruction
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.ops.lowered import CHECK_LANES_MACRO, SHOW_MACRO
from ascend_lang.tir_passes.ir.values import as_index, known_int

MAX_HARDWARE_TRIPS = 65535  # a hardware loop has a 16-bit counter
CHECK_LANES = VectorInstruction("CheckLanes", IRREGULAR, INTEGERS)  # only the emulator runs it
SHOW = VectorInstruction("Show", IRREGULAR, MASKS)  # likewise
FOR_THE_EMULATOR = {CHECK_LANES: CHECK_LANES_MACRO, SHOW: SHOW_MACRO}


@dataclass(eq=False)
class VirtualRegister:
    """A vector register, or a mask register if `element` is bool."""

    element: ElementType
    name: str | None = None
    depth: int = 0  # how many loops and branches enclose the op that writes it
    source: "MachineOp | None" = None  # that op, unless several write it
    splat: ir.Expr | None = None  # the scalar that every lane holds, if there is one

    @property
    def is_mask(self) -> bool:
        return self.element is BOOL

    @property
    def is_constant(self) -> bool:
        """Whether its one op reads no register and no memory, and so can be repeated anywhere."""
        return self.source is not None and self.source.pure and not self.source.reads()


class RegisterOperand(NamedTuple):
    """A register, whose bytes are read or written as `element`."""

    register: VirtualRegister
    element: ElementType

    @classmethod
    def of(cls, register: VirtualRegister) -> "RegisterOperand":
        return cls(register, register.element)

    def viewed_as(self, element: ElementType) -> "RegisterOperand":
        return RegisterOperand(self.register, element)


@dataclass(eq=False)
class MachineOp:
    """`instruction<template>(outputs, args)`. An argument is a `RegisterOperand` or scalar TIR."""

    instruction: VectorInstruction
    template: tuple[str, ...]
    outputs: tuple[RegisterOperand, ...]
    args: tuple[Any, ...]
    span: ir.Span | None = None
    pure: bool = True  # its outputs follow from its arguments alone
    has_effect: bool = False  # it stays even if nothing reads its outputs
    accumulates: bool = False  # it also reads its first output
    # The two operands of an op that may fuse, with a scalar as the register that it fills.
    fusible: tuple[RegisterOperand, RegisterOperand] | None = None

    def reads(self) -> list[VirtualRegister]:
        operands = (*self.outputs[: self.accumulates], *self.args)
        return [arg.register for arg in operands if isinstance(arg, RegisterOperand)]

    def writes(self) -> list[VirtualRegister]:
        return [output.register for output in self.outputs]

    def replace(self, registers: dict[VirtualRegister, VirtualRegister]) -> None:
        def replaced(arg: Any) -> Any:
            if isinstance(arg, RegisterOperand) and arg.register in registers:
                return RegisterOperand(registers[arg.register], arg.element)
            return arg

        self.outputs = tuple(map(replaced, self.outputs))
        self.args = tuple(map(replaced, self.args))


@dataclass(eq=False)
class MachineLoop:
    header: tirx.For  # its body is ignored
    body: "Block" = field(default_factory=list)
    is_hardware_loop: bool = False  # it takes at most `MAX_HARDWARE_TRIPS`
    may_stream: bool = False  # it is innermost, has a constant extent, and holds no barrier
    # How many unaligned loads and stores carry their state from one trip to the next.
    load_streams: int = 0
    store_streams: int = 0


@dataclass(eq=False)
class MachineBranch:
    header: tirx.IfThenElse
    body: "Block" = field(default_factory=list)
    otherwise: "Block" = field(default_factory=list)


Block = list[MachineOp | MachineLoop | MachineBranch | tirx.Stmt]  # a `Stmt` touches no register


@dataclass
class MachineFunction:
    taken_names: set[str]  # of the scalars and buffers that it uses
    body: Block = field(default_factory=list)
    constants: dict[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)  # type, fields
    variables: dict[tuple[str, str], ir.Var] = field(default_factory=dict)  # by name and C type

    def variable(self, name: str, c_type: str, dtype: str = "uint64") -> ir.Expr:
        """The function's one variable of this name and type. It is not a vector or a mask."""
        if (name, c_type) not in self.variables:
            self.variables[name, c_type] = new_buffer(name, (1,), dtype, VARIABLE)
        return self.variables[name, c_type][0]

    def constant(self, stem: str, c_type: str, fields: Sequence[str]) -> str:
        """The name of a compile-time struct, for use as a template argument."""
        name = f"k{stem}"
        while name in self.taken_names:
            name += "_"
        self.constants[name] = (c_type, tuple(fields))
        return name


def is_condition(extent: ir.Expr) -> bool:
    """Whether a loop's extent is a bool, so that the loop stands for a branch."""
    return isinstance(extent, tirx.Cast) and str(extent.value.ty.dtype) == "bool"


def clamped(count: ir.Expr, most: int) -> ir.Expr:
    """A scalar count, brought into 0 to `most`."""
    known = known_int(count)
    if known is not None:
        return as_index(min(max(known, 0), most))
    return tirx.Min(tirx.Max(count, as_index(0)), as_index(most))


def assign(variable: ir.Expr, value: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    """`variable = value`. TIR has no mask or pointer type, so a call takes the variable's."""
    if isinstance(value, ir.Call):
        value = ir.Call(value.op, value.args, attrs=value.attrs, ret_ty=variable.ty)
    return tirx.BufferStore(variable.source, value, variable.indices, span)


def bodies(node: object) -> list[Block]:
    """The blocks that a loop or a branch holds."""
    if isinstance(node, MachineBranch):
        return [node.body, node.otherwise]
    return [node.body] if isinstance(node, MachineLoop) else []


def blocks(block: Block) -> Iterator[Block]:
    """`block` and every block inside it."""
    yield block
    for node in block:
        for body in bodies(node):
            yield from blocks(body)


def ops_in(block: Block) -> Iterator[MachineOp]:
    """Every op, in program order."""
    for node in block:
        if isinstance(node, MachineOp):
            yield node
        for body in bodies(node):
            yield from ops_in(body)
