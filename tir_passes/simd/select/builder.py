"""Emits steps: checked against the instruction table, each once, and as far out as it can go."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import tvm_ffi
from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.tir_passes.ir.buffers import VARIABLE, new_buffer
from ascend_lang.tir_passes.ir.traverse import collect, same
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate.program import (
    Block,
    Loop,
    Operand,
    Register,
    Scalar,
    Step,
)


@dataclass(eq=False)
class Scope:
    """The function's body, or that of a loop or branch that is being built."""

    block: Block
    loop: Loop | None = None
    after: Block = field(default_factory=list)  # what is to follow the loop
    values: dict[Hashable, Step] = field(default_factory=dict)
    loads: dict[Hashable, Step] = field(default_factory=dict)  # since the last store
    contents: dict[Register, Operand] = field(default_factory=dict)  # of mutable registers


class _ScalarKey:
    """Makes scalar TIR a dictionary key, by its structure."""

    def __init__(self, scalar: ir.Expr) -> None:
        self.scalar = scalar

    def __hash__(self) -> int:
        return int(tvm_ffi.structural_hash(self.scalar))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ScalarKey) and same(self.scalar, other.scalar)


def _key(arg: Any) -> Hashable:
    if isinstance(arg, Operand):
        return arg
    if isinstance(arg, tirx.FloatImm | tirx.IntImm):
        return repr(arg.value)  # tells -0.0 from 0.0
    return _ScalarKey(arg)


class Builder:
    def __init__(self, options: Options, taken_names: set[str]) -> None:
        self.options = options
        self.span: ir.Span | None = None
        self.scopes = [Scope([])]
        self.constants: dict[str, tuple[str, tuple[str, ...]]] = {}  # type and fields, by name
        self.variables: dict[tuple[str, str], ir.Var] = {}
        self.taken_names = taken_names
        self._depths: dict[ir.Var, int] = {}
        self._every_lane: Step | None = None
        self._narrowest = 8

    @property
    def depth(self) -> int:
        return len(self.scopes) - 1

    @contextmanager
    def inside(self, block: Block, loop: Loop | None = None) -> Iterator[Scope]:
        self.scopes.append(Scope(block, loop))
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
        if isinstance(arg, Operand):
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

    def append(self, node: Step | Scalar) -> None:
        self.scopes[-1].block.append(node)

    def compute(
        self,
        instruction: isa.Instruction,
        results: Sequence[ElementType],
        args: Sequence[Any],
        template: Sequence[str] = (),
    ) -> tuple[Operand, ...]:
        """The outputs of an instruction that touches no memory."""
        depths = [self.depth_of(arg) for arg in args]
        if None in depths:
            return self.emit(instruction, results, args, template).outputs
        depth = max(filter(None, depths), default=0)
        key = (instruction, *template, *results, *map(_key, args))
        scope = self.scopes[depth]
        if key not in scope.values:
            step = scope.values[key] = self.step(instruction, results, args, template, depth)
            if depth < self.depth and not any(depths):
                step.span = None  # a constant that many lines may share
            scope.block.append(step)
        return scope.values[key].outputs

    def load(
        self,
        instruction: isa.Instruction,
        results: Sequence[ElementType],
        args: Sequence[Any],
        template: Sequence[str] = (),
    ) -> tuple[Operand, ...]:
        """The outputs of an instruction that reads the UB."""
        if any(self.depth_of(arg) is None for arg in args):
            return self.emit(instruction, results, args, template).outputs
        key = (instruction, *template, *results, *map(_key, args))
        loads = self.scopes[-1].loads
        if key not in loads:
            loads[key] = self.emit(instruction, results, args, template)
        return loads[key].outputs

    def accumulate(
        self,
        instruction: isa.Instruction,
        start: Operand,
        args: Sequence[Any],
        template: Sequence[str] = (),
    ) -> Operand:
        """The output of an instruction that reads its destination, which first holds `start`."""
        (total,) = self.emit_move(start).outputs
        total.register.source = None
        step = self.emit(instruction, [start.element], args, template)
        step.outputs, step.accumulates = (total,), True
        return total

    def effect(
        self, instruction: isa.Instruction, args: Sequence[Any], template: Sequence[str] = ()
    ) -> None:
        """A store or a barrier."""
        self.emit(instruction, (), args, template)
        self.scopes[-1].loads.clear()

    def emit(
        self,
        instruction: isa.Instruction,
        results: Sequence[ElementType],
        args: Sequence[Any],
        template: Sequence[str] = (),
    ) -> Step:
        """A step that runs exactly here."""
        step = self.step(instruction, results, args, template, self.depth)
        step.pure = False
        self.append(step)
        return step

    def step(
        self,
        instruction: isa.Instruction,
        results: Sequence[ElementType],
        args: Sequence[Any],
        template: Sequence[str],
        depth: int,
    ) -> Step:
        """A step with fresh outputs, which is in no block yet."""
        sources = [arg.element for arg in args if isinstance(arg, Operand)]
        typed = [*results, *sources] if instruction in _TYPED_BY_RESULT else [*sources, *results]
        if typed and typed[0] not in instruction.types:
            raise CompilerBug(f"the chip has no {instruction.name} for {typed[0]}")
        step = Step(instruction, tuple(template), (), tuple(args), self.span)
        step.outputs = tuple(Operand.of(Register(result, None, depth, step)) for result in results)
        step.has_effect = not results
        return step

    def every_lane(self, element: ElementType) -> Operand:
        """The one mask of all lanes. It is made for the narrowest type that it serves."""
        if self._every_lane is None:
            self._every_lane = self.step(isa.CREATE_MASK, [BOOL], [], [], 0)
            self._every_lane.span = None
            self._every_lane.outputs[0].register.name = "all"
            self.scopes[0].block.insert(0, self._every_lane)
        if element.bytes <= self._narrowest:
            self._narrowest = element.bytes
            self._every_lane.template = (isa.UNSIGNED_OF_BYTES[element.bytes].c_name,)
        return self._every_lane.outputs[0]

    def read(self, variable: Register) -> Operand:
        """What a mutable register holds now. Allocation removes the copy where it can."""
        contents = self.scopes[-1].contents
        if variable not in contents:
            (contents[variable],) = self.emit_move(Operand.of(variable)).outputs
        return contents[variable]

    def write(self, variable: Register, value: Operand) -> None:
        source = value.register.source
        if source and value.register.splat is not None:
            step = self.emit(source.instruction, [source.outputs[0].element], source.args)
        else:
            step = self.emit_move(value)
        step.outputs = (Operand(variable, step.outputs[0].element),)
        self.scopes[-1].contents[variable] = value

    def emit_move(self, value: Operand) -> Step:
        moved = value if value.element in isa.MOVE.types else bytes_of(value)
        step = self.emit(isa.MOVE, [moved.element], [moved])
        step.outputs[0].register.element = value.element
        return step

    def variable(self, name: str, c_type: str, dtype: str = "uint64") -> ir.Expr:
        """The function's one variable of this name and type. It is no vector or mask."""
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


def bytes_of(operand: Operand) -> Operand:
    return operand.viewed_as(isa.UNSIGNED_OF_BYTES[operand.element.bytes])


# Their register arguments are indices or masks.
_TYPED_BY_RESULT = (isa.DUPLICATE, isa.LOAD, isa.GATHER, isa.GATHER_BLOCKS, isa.UNSQUEEZE)
