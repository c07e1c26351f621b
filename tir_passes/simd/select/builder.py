"""Emits ops, sharing common subexpressions and hoisting loop invariants."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import tvm_ffi
from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, U64, ElementType
from ascend_lang.hardware.isa import VectorInstruction
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.traverse import collect, same
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate import program
from ascend_lang.tir_passes.simd.allocate.program import MachineOp, RegisterOperand
from ascend_lang.tir_passes.simd.loop_scalars import LoopScalars

Results = Sequence[ElementType]  # the types of an op's outputs
Args = Sequence[Any]  # registers and scalar TIR
Template = Sequence[str]  # C++ template arguments
Parts = tuple[RegisterOperand, ...]


@dataclass(eq=False)
class OpenBlock:
    """The function's body, or that of a loop or branch that is being built."""

    block: program.Block
    loop: program.MachineLoop | None = None
    after: program.Block = field(default_factory=list)  # what is to follow the loop
    values: dict[Hashable, MachineOp] = field(default_factory=dict)  # pure ops, by their operands
    loads: dict[Hashable, MachineOp] = field(default_factory=dict)  # since the last store
    # What each mutable register is known to hold.
    contents: dict[program.VirtualRegister, RegisterOperand] = field(default_factory=dict)


class _ScalarKey:
    """Makes scalar TIR a dictionary key, by its structure."""

    def __init__(self, scalar: ir.Expr) -> None:
        self.scalar = scalar

    def __hash__(self) -> int:
        return int(tvm_ffi.structural_hash(self.scalar))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ScalarKey) and same(self.scalar, other.scalar)


def _key(arg: Any) -> Hashable:
    if isinstance(arg, RegisterOperand):
        return arg
    if isinstance(arg, tirx.FloatImm | tirx.IntImm):
        return repr(arg.value)  # tells -0.0 from 0.0
    return _ScalarKey(arg)


class MachineBuilder:
    """Appends ops to a function, after checking their types against the instruction table."""

    def __init__(
        self, function: program.MachineFunction, options: Options, span: ir.Span | None
    ) -> None:
        self.function = function
        self.options = options
        self.span = span  # of the statement that is being selected
        self.facts = Facts()  # and what holds there
        self.scalars = LoopScalars()
        self.scopes = [OpenBlock(function.body)]
        self._depths: dict[ir.Var, int] = {}
        self._all_lanes: MachineOp | None = None
        self._narrowest = U64

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    @contextmanager
    def inside(
        self, block: program.Block, loop: program.MachineLoop | None = None
    ) -> Iterator[OpenBlock]:
        self.scopes.append(OpenBlock(block, loop))
        if loop:
            self.define(loop.header.loop_var)
        yield self.scopes[-1]
        self.scopes.pop()
        self.scopes[-1].loads.clear()
        self.scopes[-1].contents.clear()

    def define(self, scalar: ir.Var) -> None:
        """Note that nothing which uses `scalar` may move out of the current scope."""
        self._depths[scalar] = self.depth

    def depth_of(self, arg: Any) -> int | None:
        """The outermost scope where an argument has its value.

        None if it has to stay put, because it reads memory or may divide by zero.
        """
        if isinstance(arg, RegisterOperand):
            return arg.register.depth
        if isinstance(arg, tirx.FloatImm | tirx.IntImm):
            return 0
        depth = 0
        for node in collect(arg, (ir.Var, ir.TensorLoad, tirx.FloorDiv, tirx.FloorMod)):
            if isinstance(node, ir.Var):
                depth = max(depth, self._depths.get(node, 0))
            elif isinstance(node, ir.TensorLoad) or not isinstance(node.b, tirx.IntImm):
                return None
        return depth

    def append(self, node: MachineOp | tirx.Stmt) -> None:
        self.scopes[-1].block.append(node)

    def compute(
        self, instruction: VectorInstruction, results: Results, args: Args, template: Template = ()
    ) -> Parts:
        """The outputs of an instruction that touches no memory."""
        depths = [self.depth_of(arg) for arg in args]
        if None in depths:
            return self.emit(instruction, results, args, template).outputs
        depth = max(filter(None, depths), default=0)
        key = (instruction, *template, *results, *map(_key, args))
        scope = self.scopes[depth]
        if key not in scope.values:
            op = scope.values[key] = self.new_op(instruction, results, args, template, depth)
            if depth < self.depth and not any(depths):
                op.span = None  # a constant that many lines may share
            scope.block.append(op)
        return scope.values[key].outputs

    def load(
        self, instruction: VectorInstruction, results: Results, args: Args, template: Template = ()
    ) -> Parts:
        """The outputs of an instruction that reads the UB. A repeated load is shared."""
        if any(self.depth_of(arg) is None for arg in args):
            return self.emit(instruction, results, args, template).outputs
        key = (instruction, *template, *results, *map(_key, args))
        loads = self.scopes[-1].loads
        if key not in loads:
            loads[key] = self.emit(instruction, results, args, template)
        return loads[key].outputs

    def accumulate(
        self,
        instruction: VectorInstruction,
        start: RegisterOperand,
        args: Args,
        template: Template = (),
    ) -> RegisterOperand:
        """The output of an instruction that reads its destination, which first holds `start`."""
        (total,) = self.emit_move(start).outputs
        total.register.source = None
        op = self.emit(instruction, [start.element], args, template)
        op.outputs, op.accumulates = (total,), True
        return total

    def effect(self, instruction: VectorInstruction, args: Args, template: Template = ()) -> None:
        """A store or a barrier."""
        self.emit(instruction, (), args, template)
        self.scopes[-1].loads.clear()

    def emit(
        self, instruction: VectorInstruction, results: Results, args: Args, template: Template = ()
    ) -> MachineOp:
        """An op that is neither shared nor hoisted."""
        op = self.new_op(instruction, results, args, template, self.depth)
        op.pure = False
        self.append(op)
        return op

    def new_op(
        self,
        instruction: VectorInstruction,
        results: Results,
        args: Args,
        template: Template,
        depth: int,
    ) -> MachineOp:
        """An op with fresh outputs, which is in no block yet."""
        sources = [arg.element for arg in args if isinstance(arg, RegisterOperand)]
        typed = [*results, *sources] if instruction in _TYPED_BY_RESULT else [*sources, *results]
        if typed and typed[0] not in instruction.types:
            raise CompilerBug(f"the chip has no {instruction.name} for {typed[0]}")
        op = MachineOp(instruction, tuple(template), (), tuple(args), self.span)
        registers = [program.VirtualRegister(result, None, depth, op) for result in results]
        op.outputs = tuple(map(RegisterOperand.of, registers))
        op.has_effect = not results
        return op

    def all_lanes(self, element: ElementType) -> RegisterOperand:
        """The one mask of all lanes. It is made for the narrowest type that it serves."""
        if self._all_lanes is None:
            self._all_lanes = self.new_op(isa.CREATE_MASK, [BOOL], [], [], 0)
            self._all_lanes.span = None
            self._all_lanes.outputs[0].register.name = "all"
            self.scopes[0].block.insert(0, self._all_lanes)
        if element.bytes <= self._narrowest.bytes:
            self._narrowest = element
            self._all_lanes.template = (element.unsigned.c_name,)
        return self._all_lanes.outputs[0]

    def read(self, variable: program.VirtualRegister) -> RegisterOperand:
        """What a mutable register holds now. Allocation removes the copy where it can."""
        contents = self.scopes[-1].contents
        if variable not in contents:
            (contents[variable],) = self.emit_move(RegisterOperand.of(variable)).outputs
        return contents[variable]

    def write(self, variable: program.VirtualRegister, value: RegisterOperand) -> None:
        source = value.register.source
        if source and value.register.splat is not None:
            op = self.emit(source.instruction, [source.outputs[0].element], source.args)
        else:
            op = self.emit_move(value)
        op.outputs = (RegisterOperand(variable, op.outputs[0].element),)
        self.scopes[-1].contents[variable] = value

    def emit_move(self, value: RegisterOperand) -> MachineOp:
        element = value.element
        moved = value if element in isa.MOVE.types else value.viewed_as(element.unsigned)
        op = self.emit(isa.MOVE, [moved.element], [moved])
        op.outputs[0].register.element = element
        return op


# Their row's types are those of the result, as their register operands are indices or masks.
_TYPED_BY_RESULT = (isa.DUPLICATE, isa.LOAD, isa.GATHER, isa.GATHER_BLOCKS, isa.UNSQUEEZE)
