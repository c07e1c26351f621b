"""What every way to sort shares: the lines to be sorted, their keys, and writing the results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32, S32, ElementType
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.buffers import new_buffer
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.tile import Sort, tiles_of
from ascend_lang.tir_passes.ir.traverse import annotated, sequence
from ascend_lang.tir_passes.ir.values import as_index, constant, converted, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel
from ascend_lang.tir_passes.loops.operands import TileOperand, over

# Annotates the steps of a sort. Each gathers what the one before it stored, so if they were fused,
# every line would wait at a barrier of its own.
_UNFUSED = "unfused"

# Bits that a NaN's magnitude cannot be below, and that stand for every NaN. A narrower float has
# nothing in the lowest byte of a float32, and `simd/sorting/` drops that byte of its key.
_FIRST_NAN, _FIRST_NARROW_NAN = 0x7F80_0001, 0x7F80_0100

Line = Sequence[ir.Expr]  # picks one line: a position on each axis that is not sorted


@dataclass(frozen=True)
class Lines:
    """A sort's operands, each with its sorted axis last."""

    op: Sort
    src: TileOperand
    targets: list[TileOperand]  # the values, and the indices if they are wanted
    outer_limits: list[int]  # extents may be known only at run time, but these limits are fixed
    longest: int
    most_wanted: int
    scratch_scope: str

    @staticmethod
    def of(op: Sort, facts: Facts, scratch_scope: str) -> "Lines":
        pairs = zip(tiles_of(op).values(), op.axes, strict=True)
        src, *targets = (TileOperand.of(tile, axis).along(axis) for tile, axis in pairs)
        *outer, longest = src.limits(facts)
        most_wanted = min(longest, targets[0].limits(facts)[-1])
        return Lines(op, src, targets, outer, longest, most_wanted, scratch_scope)

    @property
    def count(self) -> int:
        """The most lines that there can be."""
        return math.prod(self.outer_limits)

    @property
    def registers(self) -> int:
        """How many the keys would fill."""
        return cdiv(self.count * self.longest, self.key_type.lanes)

    @property
    def length(self) -> ir.Expr:
        return self.src.extents[-1]

    @property
    def wanted(self) -> ir.Expr:
        """How many results each line gives."""
        return self.targets[0].extents[-1]

    def number(self, line: Line) -> ir.Expr:
        """The row that a line has in scratch buffers."""
        terms = (at * math.prod(self.outer_limits[k + 1 :]) for k, at in enumerate(line))
        return sum(terms, as_index(0))

    def scratch(self, role: str, width: int, element: ElementType) -> ir.Var:
        name, shape = f"{self.op.src.source.name}_{role}", (self.count, width)
        return new_buffer(name, shape, element.name, self.scratch_scope, self.op.span)

    def allocated(self, *buffers: ir.Var) -> tirx.Stmt:
        return sequence(tirx.AllocBuffer(buffer, span=self.op.span) for buffer in buffers)

    def store(self, scratch: ir.Var, line: Line, at: ir.Expr, value: ir.Expr) -> tirx.Stmt:
        value = converted(value, element_type(scratch))
        return tirx.BufferStore(scratch, value, [self.number(line), at], self.op.span)

    def each(self, extent: int | ir.Expr, body: Callable[[Line, ir.Expr], tirx.Stmt]) -> tirx.Stmt:
        """Parallel loops that run `body(line, j)` for every line, and each `j` below `extent`."""
        outer, span = self.src.extents[:-1], self.op.span
        if known_int(extent) == 1:
            nest = over(outer, lambda line: body(line, as_index(0)), span)
        else:
            nest = over([*outer, as_index(extent)], lambda at: body(at[:-1], at[-1]), span)
        return annotated(nest, {_UNFUSED: 1}) if is_parallel(nest) else nest

    def named(self, steps: list[tirx.Stmt], name: str, value: ir.Expr) -> ir.Var:
        """A name for `value`, whose binding is added to `steps`."""
        steps.append(tirx.Bind(var := ir.Var(name, value.ty), value, self.op.span))
        return var

    @property
    def is_float(self) -> bool:
        return self.src.element.is_float

    @property
    def key_type(self) -> ElementType:
        element = self.src.element
        return element if element.is_integer and element.bits >= S32.bits else S32

    def element(self, steps: list[tirx.Stmt], line: Line, position: ir.Expr) -> ir.Var:
        """One element of a line, by name. A float is widened to float32."""
        value = self.src.read([*line, position])
        return self.named(steps, "value", converted(value, F32) if self.is_float else value)

    def key(self, value: ir.Expr) -> ir.Expr:
        """An integer that is higher for an `element` that comes earlier, and equal for a tie."""
        if self.is_float:
            magnitude = maths_call("reinterpret", value, dtype=S32.name) & int(S32.highest)
            is_negative = value < constant(0, F32)  # which -0.0 and NaN are not
            nan = _FIRST_NAN if self.src.element is F32 else _FIRST_NARROW_NAN
            value = tirx.Select(is_negative, ~magnitude, tirx.min(magnitude, nan))
        key = converted(value, self.key_type)
        return key if self.op.descending else ~key

    def result(self, line: Line, rank: ir.Expr, position: ir.Expr) -> tirx.Stmt:
        """Write the element at `position` of a line as its result number `rank`."""
        steps: list[tirx.Stmt] = []
        position = self.named(steps, "position", converted(position, S32))
        pairs = zip(self.targets, (self.src.read([*line, position]), position), strict=False)
        writes = (target.write([*line, rank], value, self.op.span) for target, value in pairs)
        return sequence([*steps, *writes])
